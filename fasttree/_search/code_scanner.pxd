cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fasttree._columns.encoding cimport ColumnEncoder
from fasttree._columns.node cimport Dictionary, Node
from fasttree._core.memory cimport Buffer
from fasttree._criterion cimport Cut
from fasttree._search.scanner cimport BYTE_CODES, ColumnScanner, Window


cdef struct Gathered:
    uint8_t* codes  # by row id
    int32_t column  # -1 if there are none


@cython.final
cdef class CodeScanner(ColumnScanner):
    cdef ColumnEncoder encoder
    cdef Buffer code_buffer, index_buffer, id_buffer, excess_buffer
    cdef Gathered latest
    cdef Gathered kept  # These are from an earlier column that had a cut, and so may be the winner.

    # The selected column, if the node has shared codes.
    cdef Py_ssize_t index
    cdef const Dictionary* dictionary  # NULL if the base class scans the column
    cdef Window window
    cdef bint counts_levels  # It has too many levels for codes, and its histogram's positions are the levels.

    # The same, if it is coarse.
    cdef int32_t* ids               # the rows of the bins that have one code each
    cdef Py_ssize_t n_ids
    cdef uint8_t[BYTE_CODES] state  # of the bin that ends with each code
    cdef uint32_t* listed           # the sorted indices of the LISTED bins
    cdef bint is_refined            # The scan under way reads `listed`.

    cdef const Cut* try_one_cut(self, double gain_to_beat) except NULL nogil
    cdef const uint8_t* gathered(self, const Node* node, int32_t column) noexcept nogil
