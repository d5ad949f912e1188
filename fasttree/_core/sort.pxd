from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from fasttree._core.thread_pool cimport ThreadPool


# An item to sort is a uint64, with a 32-bit key above a 32-bit id.
cdef extern from *:
    const uint32_t MISSING_KEY "0xFFFFFFFFu"


cdef struct Ranked:
    double key
    Py_ssize_t id


cdef void sort_items(uint64_t* items, uint64_t* spare, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t spread_keys(
    const uint32_t* keys, Py_ssize_t n, uint64_t* items, uint32_t* ends
) except -1 nogil
cdef int sort_ranked(Ranked* items, Ranked* spare, Py_ssize_t n, ThreadPool pool) except -1 nogil


cdef enum:
    MAX_BUCKETS = 4100


cdef inline uint32_t float32_key(float value) noexcept nogil:
    """An integer that sorts as the value does, with NaN last.

    Adding 0 turns -0 into +0. Flipping a positive number's sign bit, and all the bits of a negative one, then
    puts the bit patterns in numeric order.
    """
    cdef uint32_t bits
    value += <float>0
    memcpy(&bits, &value, 4)
    return MISSING_KEY if value != value else bits ^ ((<uint32_t>0 - (bits >> 31)) | 0x80000000U)


cdef inline uint64_t float64_key(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits ^ ((<uint64_t>0 - (bits >> 63)) | (<uint64_t>1 << 63))


cdef inline double float64_value(uint64_t key) noexcept nogil:
    cdef uint64_t bits = key ^ (((key >> 63) - 1) | (<uint64_t>1 << 63))
    cdef double value
    memcpy(&value, &bits, 8)
    return value
