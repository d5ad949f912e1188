"""What every part of one tree's growth needs to know. It is made once, and never changes."""

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from fasttree._columns.shared cimport SharedColumns
from fasttree._core.table cimport TableView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport Criterion
from fasttree._simd.kernels cimport kernels_for


@cython.final
cdef class Context:
    """Any number of threads may read it."""

    def __cinit__(
        self, params, Criterion criterion not None, ThreadPool pool not None, TableView table=None,
        const uint8_t[::1] has_gaps=None, SharedColumns shared=None,
    ):
        cdef const int32_t[::1] n_levels = params.n_levels
        cdef const int8_t[::1] direction = params.direction
        cdef int64_t[::1] uses = params.tuning.uses
        self.shared = shared
        if uses is not None:
            self.uses = &uses[0]
        self.params, self.tuning = vars(params), vars(params.tuning)
        self.instruction_set = params.tuning.instruction_set
        self.kernels, self.criterion, self.pool = kernels_for(self.instruction_set), criterion, pool
        self.n_columns, self.n_levels = len(n_levels), &n_levels[0]
        self.columns = NULL if table is None else table.columns
        if direction is not None:
            self.direction = &direction[0]
        if has_gaps is not None:
            self.has_gaps = &has_gaps[0]
        self.arrays = table, n_levels, direction, has_gaps, uses
