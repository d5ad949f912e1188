from libc.stdint cimport uint64_t

from fasttree._columns cimport Node
from fasttree._splitter cimport Splitter
from fasttree._stats cimport Stats


cdef int survey(
    Splitter splitter, const Node* node, const Stats* stats, uint64_t seed, double lower, double upper
) except -1 nogil
