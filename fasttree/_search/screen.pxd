cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttree._columns.stats cimport Targets
from fasttree._core.memory cimport Buffer
from fasttree._search.context cimport Context
from fasttree._search.node_histograms cimport Lanes
from fasttree._search.rounding cimport Conversion, Rounding
from fasttree._search.scanner cimport BYTE_CODES, NodeSearch, Window
from fasttree._simd.kernels cimport LaneBounds, LeftSums, ScreenedNode


@cython.final
cdef class Screen:
    cdef Context context
    cdef Targets targets
    cdef bint has_helpers
    cdef LeftSums* left
    cdef Buffer left_buffer, bound_buffer, code_buffer, lane_buffer, group_buffer, window_buffer
    cdef Buffer histogram_buffer, payloads

    # The node last bounded.
    cdef const NodeSearch* search
    cdef Lanes lanes
    cdef Py_ssize_t n_lanes, n_coarse_bins
    cdef Py_ssize_t n_keyed  # No group after so many is coarse or wide.
    cdef ScreenedNode screened
    cdef Rounding rounding   # of its rows, if they are sorted and not counted
    cdef Conversion conversion
    cdef LaneBounds* bounds   # by group
    cdef int32_t* by_code     # for each coarse or wide group, the keys of its bins
    cdef int32_t* contenders  # the lanes last listed
    cdef uint8_t[BYTE_CODES] in_window

    cdef int bound(self, NodeSearch* search, const int32_t* drawn, Py_ssize_t n_drawn) except -1 nogil
    cdef int32_t expected_key(self) noexcept nogil
    cdef int32_t key_of(self, double gain) noexcept nogil
    cdef Py_ssize_t list_contenders(self, int32_t least_key) noexcept nogil
    cdef bint sorts_more_than(
        self, double max_sorts, Py_ssize_t n_contenders, int32_t least_key
    ) noexcept nogil
    cdef bint take_window(self, Py_ssize_t lane, int32_t least_key, Window* window) noexcept nogil
