cimport cython
from libc.stdint cimport int64_t

from fasttree._columns.stats cimport NodeStats
from fasttree._core.memory cimport Buffer
from fasttree._criterion cimport Criterion
from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Subtree
from fasttree._growth.worker cimport Worker
from fasttree._splitter cimport Splitter


@cython.final
cdef class Preference(Criterion):
    cdef double least_gain


@cython.final
cdef class Refitter:
    cdef Worker worker
    cdef Preference criterion
    cdef Splitter splitter
    cdef NodeStats stats
    cdef int64_t[3] total
    cdef Buffer differences
    cdef Subtree propose(self, Rows rows, Subtree tree, Subtree left, Subtree right, double least_gain)
