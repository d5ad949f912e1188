cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fasttree._columns.node cimport Dictionary
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._core.memory cimport Buffer
from fasttree._criterion cimport Cut
from fasttree._search.scanner cimport ColumnScanner, Window


@cython.final
cdef class CodeScanner(ColumnScanner):
    cdef ColumnSorter sorter
    cdef Buffer code_buffer, value_buffer, listed_buffer, excess_buffer
    cdef Py_ssize_t n_sorted  # the values that it has sorted for this node

    # The selected column, if the node has shared codes.
    cdef Py_ssize_t index
    cdef const Dictionary* dictionary
    cdef Window window
    cdef uint8_t* codes  # by row id
    cdef Py_ssize_t gathered_index, read_index  # the columns whose codes, and whose values or indices, are at hand

    # The same, if it is coarse.
    cdef Dictionary window_dictionary  # Of the window's codes, with one more for the rows on each side of it.
    cdef uint8_t[256] is_open          # by bin of the histogram: whether a cut in it or just after it may win
    cdef uint32_t* listed              # the sorted indices of the open bins that span several values
    cdef bint is_refined

    cdef const Cut* try_one_cut(self, double gain_to_beat) except NULL nogil
    cdef int sort_column(self, Py_ssize_t index, uint32_t* indices) except -1 nogil
