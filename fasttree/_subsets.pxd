cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fasttree._memory cimport Buffer
from fasttree._scan cimport Cut, Scan
from fasttree._sort cimport Ranked
from fasttree._stats cimport Stats


# In a subset's Cut, `low` is the ordering tried (or one of these) and `high` how many groups go left.
cdef enum:
    EVERY_SUBSET = -1  # `high` is a bit mask of groups instead
    SHUFFLED = -2
    MAX_EXHAUSTIVE = 10


@cython.final
cdef class SubsetSearch:
    cdef Buffer ranked, ordered, positions, axis, sides
    cdef Ranked* order(
        self, const Stats* stats, const int64_t* sums, Py_ssize_t n, int which, uint64_t seed
    ) except NULL nogil
    cdef int scan_orders(self, Scan* scan, const int64_t* sums, Py_ssize_t n) except -1 nogil
    cdef int scan_shuffled(self, Scan* scan, const int64_t* sums, Py_ssize_t n, uint64_t seed) except -1 nogil
    cdef uint8_t* sides_of(
        self, const Stats* stats, const int64_t* sums, Py_ssize_t n, const Cut* cut, uint64_t seed
    ) except NULL nogil


cdef void scan_every_subset(Scan* scan, const int64_t* sums, Py_ssize_t n) noexcept nogil
