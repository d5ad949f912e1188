"""Sends rows down a finished tree.

One row's descent is a chain of reads, each of which waits for the one before. So 64 rows descend at once,
each in a *lane*. A *sweep* moves every lane a few steps down plain thresholds, with no conditional jump.
Between sweeps, each lane that has stalled is served singly: its row is taken past a full split, or, if it
has reached its end, the lane gets the next row.
"""

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._core.arena cimport NodeRow, SurrogateRow
from fasttree._core.cells cimport are_dense, copy_rows
from fasttree._core.enums cimport DIVIDE, LEAF, SUBSET, THRESHOLD
from fasttree._core.memory cimport allocate, lowest_bit, prefetch
from fasttree._core.split cimport Condition, Level, Split, Surrogate, choose_branch
from fasttree._core.table cimport FLOAT32, FLOAT64, ColumnView, TableView, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt

import numpy as np


cdef extern from *:
    bint unlikely(bint condition) nogil  # Cython defines it for every compiler.


cdef enum:
    LANES = 64       # A mask has one bit for each lane.
    GROUP = 8        # So many lanes are swept together, with their steps in registers.
    CACHE_LINE = 64  # in bytes
    TASK_ROWS = 32768
    COPIED_ROWS = 1024
    MAX_COPIED_COLUMNS = 128
    COLUMNS_PER_STEP = 4  # So many cells can be copied in the time that a copy saves on one step.


cdef struct Descent:
    # What the threads of one call to `descend` share.
    void* predictor
    void* pool
    const Step* root
    const ColumnView* columns
    const int32_t* rows        # NULL for all
    Py_ssize_t n_rows
    const Py_ssize_t* answers  # what to report for each node, or NULL for its position
    Py_ssize_t* ends
    bint heaviest
    int matrix_type            # the `CellType` of a table that is one dense matrix, and otherwise -1
    Py_ssize_t column_step     # the bytes from one column of that matrix to the next
    int sweep_depth
    bint copies_rows


cdef struct Lanes:
    # Even a lane that is not live holds a valid row and step, so a sweep need not skip it.
    Py_ssize_t[LANES] rows
    const Step* steps[LANES]
    const char* cells[LANES]  # each row's first cell, in a dense matrix
    uint64_t live             # the lanes whose rows have not yet reached their ends
    const char* fetched       # The matrix has been prefetched up to here,
    const char* wanted        # and should be up to here.


ctypedef fused Cell:
    float
    double
    ColumnView  # for any table that is not one matrix of floats


@cython.final
cdef class Predictor:
    """A valid tree's conditions, laid out for speed. Any number of threads may use it at once."""

    def __cinit__(
        self, const NodeRow[::1] nodes, const Level[::1] levels, const SurrogateRow[::1] surrogates,
        Py_ssize_t n_columns,
    ):
        cdef Py_ssize_t i, n = len(nodes), n_splits = 0, n_children = 0, level = 0, surrogate = 0
        cdef const NodeRow* node
        cdef const SurrogateRow* row
        cdef Split* split
        cdef Condition condition
        cdef double threshold_visits = 0, level_visits = 0
        self.nodes, self.levels, self.n_columns = nodes, levels, n_columns
        self.steps = <Step*>allocate(n, sizeof(Step))
        self.if_missing = <int32_t*>allocate(n, sizeof(int32_t))
        self.split_index = <int32_t*>allocate(n, sizeof(int32_t))
        self.surrogates = <Surrogate*>allocate(len(surrogates), sizeof(Surrogate))
        # These are sized for the worst case, since pages that are never written cost nothing.
        self.splits = <FullSplit*>allocate(n // 2 + 1 + len(levels), sizeof(FullSplit))
        self.children = <int32_t*>allocate(n, sizeof(int32_t))
        for i in range(n):
            node = &nodes[i]
            self.steps[i], self.if_missing[i], self.split_index[i] = make_step(NAN, 0, 0), i, -1
            if node.kind == LEAF:
                continue
            if node.kind == THRESHOLD:
                threshold_visits += node.n_rows
                self.steps[i] = make_step(node.threshold, node.feature, nodes[i + 1].end - i)
                if node.missing >= 0 and (surrogate == len(surrogates) or surrogates[surrogate].node != i):
                    self.if_missing[i] = self.child_at(i, node.missing)
                    continue
            else:
                level_visits += node.n_rows
                self.tests_levels = True
            condition = Condition(node.threshold, NULL, 0, node.feature, node.kind, False, False)
            level = take_levels(levels, level, i, 0, &condition)
            self.splits[n_splits] = FullSplit(
                Split(condition, self.surrogates + surrogate, 0, node.n_children, node.missing, -1, 0),
                n_children,
                list_children(&nodes[0], i, self.children + n_children),
                NULL,
                0,
            )
            split = &self.splits[n_splits].split
            while surrogate < len(surrogates) and surrogates[surrogate].node == i:
                row = &surrogates[surrogate]
                split.n_surrogates += 1
                condition = Condition(row.threshold, NULL, 0, row.feature, row.kind, row.flipped, False)
                level = take_levels(levels, level, i, split.n_surrogates, &condition)
                self.surrogates[surrogate] = Surrogate(condition, 0, 0)
                surrogate += 1
            self.split_index[i] = n_splits
            n_children += node.n_children
            n_splits += 1
        tabulate_subsets(self, n_splits)
        # A lane stalls at each condition on levels and at its leaf. A sweep is as deep as the mean run of
        # thresholds that the training rows met between stalls, but at most 10, so that few steps are wasted.
        cdef double mean_run = threshold_visits / (level_visits + max(nodes[0].n_rows, 1))
        self.mean_depth = (threshold_visits + level_visits) / max(nodes[0].n_rows, 1)
        self.sweep_depth = <int>min(max(mean_run + 0.5, 0.0), 10.0)

    def __dealloc__(self):
        free(self.steps)
        free(self.if_missing)
        free(self.split_index)
        free(self.splits)
        free(self.surrogates)
        free(self.children)
        free(self.branch_tables)

    cdef int check(self, TableView table) except -1:
        if table.n_columns != self.n_columns:
            raise ValueError(f"X has {table.n_columns} columns, but the tree was grown on {self.n_columns}.")
        return 0

    cdef bint is_leaf(self, Py_ssize_t node) noexcept nogil:
        return ends_at(self, node)

    cdef int32_t branch_at(
        self, int32_t node, const ColumnView* columns, Py_ssize_t row, bint heaviest
    ) noexcept nogil:
        """The branch that a row takes at an inner node, or STOP, EMPTY or (unless `heaviest`) DIVIDE."""
        cdef double value
        if self.split_index[node] < 0:
            value = value_of(&columns[self.steps[node].feature], row)
            return self.nodes[node].missing if value != value else value > self.steps[node].threshold
        cdef const FullSplit* full = &self.splits[self.split_index[node]]
        cdef int32_t branch = choose_branch(&full.split, columns, row)
        return full.heaviest if heaviest and branch == DIVIDE else branch

    cdef int32_t child_at(self, int32_t node, int32_t branch) noexcept nogil:
        if self.split_index[node] < 0:
            return node + 1 + (self.steps[node].skip // sizeof(Step) if branch else 0)
        return self.children[self.splits[self.split_index[node]].first_child + branch]

    def descend(
        self, TableView table not None, int n_threads=1, bint heaviest=True, const int32_t[::1] rows=None,
        const Py_ssize_t[::1] answers=None,
    ):
        """The node at which each row, or each of `rows`, ends; or that node's entry in `answers`.

        A divided row takes the `heaviest` branch, or else stops.
        """
        self.check(table)
        if answers is not None and len(answers) != len(self.nodes):
            raise ValueError(f"Got {len(answers)} answers for {len(self.nodes)} nodes. Give one each.")
        result = np.empty(table.n_rows, np.intp)
        cdef Py_ssize_t[::1] ends = result
        cdef ThreadPool pool = ThreadPool.__new__(ThreadPool, n_threads)
        cdef int matrix_type = <int>table.columns.type if table.is_matrix else -1
        cdef Descent descent = Descent(
            <void*>self, <void*>pool, self.steps, table.columns, NULL, table.n_rows, NULL, &ends[0], heaviest,
            matrix_type, table.column_step, self.sweep_depth, False,
        )
        if rows is not None:
            descent.rows, descent.n_rows = &rows[0], len(rows)
        descent.copies_rows = (
            matrix_type not in (FLOAT32, FLOAT64) and descent.n_rows >= LANES
            and are_dense(table.columns, self.n_columns)
            and self.n_columns <= min(COLUMNS_PER_STEP * self.mean_depth, <double>MAX_COPIED_COLUMNS)
        )
        if answers is not None:
            descent.answers = &answers[0]
        with pool:
            with nogil:
                pool.run(descend_task, &descent, (descent.n_rows + TASK_ROWS - 1) // TASK_ROWS)
        return result if rows is None else result[rows]


cdef inline bint ends_at(Predictor self, Py_ssize_t node) noexcept nogil:
    """Whether a node is a leaf. Unlike the method that other modules call, this can be inlined."""
    return self.steps[node].skip < 0 and not (self.tests_levels and self.split_index[node] >= 0)


cdef inline Step make_step(double threshold, int32_t feature, Py_ssize_t jump) noexcept:
    """The step of a node whose second child is `jump` nodes on."""
    cdef float low = -INFINITY if threshold < -FLT_MAX else INFINITY if threshold > FLT_MAX else threshold
    cdef uint32_t bits
    memcpy(&bits, &low, 4)
    # If it was rounded up, take the next float down: its bits are 1 less if positive, and 1 more if negative.
    bits += (low > threshold) * (2 * (bits >> 31) - 1)
    memcpy(&low, &bits, 4)
    return Step(threshold, (jump - 1) * <Py_ssize_t>sizeof(Step), low, feature)


cdef int32_t list_children(const NodeRow* nodes, int32_t node, int32_t* children) noexcept:
    """Write a node's children, and return its heaviest branch. The first wins a tie, up to rounding."""
    cdef int32_t branch, heaviest = 0
    for branch in range(nodes[node].n_children):
        children[branch] = nodes[children[branch - 1]].end if branch else node + 1
        if nodes[children[branch]].weight > nodes[children[heaviest]].weight * (1 + 1e-12):
            heaviest = branch
    return heaviest


cdef Py_ssize_t take_levels(
    const Level[::1] levels, Py_ssize_t start, int32_t node, int32_t rank, Condition* condition
) noexcept:
    """Give a condition its levels, which begin at `start` if it has any. Returns where they stop."""
    cdef Py_ssize_t stop = start
    while stop < len(levels) and levels[stop].node == node and levels[stop].rank == rank:
        stop += 1
    if stop > start:
        condition.levels, condition.n_levels = &levels[start], stop - start
    return stop


cdef inline Py_ssize_t count_codes(const Split* split) noexcept:
    """The size of a subset's table, or 0 if it has none. One is no larger than the list of its levels."""
    cdef const Condition* condition = &split.condition
    if condition.kind != SUBSET or split.n_surrogates or split.missing < 0 or split.n_children != 2:
        return 0
    if not condition.n_levels:
        return 0
    cdef Py_ssize_t n_codes = <Py_ssize_t>condition.levels[condition.n_levels - 1].code + 1
    return n_codes if n_codes < (condition.n_levels + 2) * <Py_ssize_t>sizeof(Level) else 0


cdef int tabulate_subsets(Predictor self, Py_ssize_t n_splits) except -1:
    """Give subsets tables of their levels' branches, to look up in place of a bisection."""
    cdef Py_ssize_t i, k, size = 0
    cdef FullSplit* full
    for i in range(n_splits):
        size += count_codes(&self.splits[i].split) + 1
    cdef uint8_t* table = <uint8_t*>allocate(size, 1)
    self.branch_tables = table
    for i in range(n_splits):
        full = &self.splits[i]
        full.n_codes = count_codes(&full.split)
        if full.n_codes:
            full.by_code = <uint8_t*>memset(table, full.split.missing, full.n_codes + 1)
            for k in range(full.split.condition.n_levels):
                table[full.split.condition.levels[k].code] = full.split.condition.levels[k].branch
            table += full.n_codes + 1
    return 0


cdef int descend_task(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef const Descent* descent = <Descent*>context
    cdef Py_ssize_t start = task * TASK_ROWS, stop = min(start + TASK_ROWS, descent.n_rows)
    if task:  # On a shallow tree, one task is too little work for `check_interrupt` ever to poll.
        (<ThreadPool>descent.pool).poll()
    if descent.copies_rows:
        return descend_copies(<Predictor>descent.predictor, descent, start, stop)
    return descend_rows(<Predictor>descent.predictor, descent, start, stop)


cdef int descend_copies(
    Predictor predictor, const Descent* shared, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Copy blocks of the rows to a matrix, in which a step need not branch on its column's type."""
    cdef Py_ssize_t i, j, n, width = predictor.n_columns
    cdef ColumnView[MAX_COPIED_COLUMNS] columns
    cdef Py_ssize_t[COPIED_ROWS] ends
    cdef Descent descent = shared[0]
    cdef double* cells = <double*>allocate(COPIED_ROWS, width * sizeof(double))
    for j in range(width):
        columns[j] = ColumnView(<char*>(cells + j), width * sizeof(double), NULL, COPIED_ROWS, FLOAT64, False)
    descent.columns, descent.rows, descent.ends = &columns[0], NULL, &ends[0]
    descent.matrix_type, descent.column_step = FLOAT64, sizeof(double)
    try:
        while start < stop:
            n = min(stop - start, <Py_ssize_t>COPIED_ROWS)
            copy_rows(shared.columns, width, shared.rows, start, n, cells)
            descend_rows(predictor, &descent, 0, n)
            for i in range(n):
                shared.ends[start + i if shared.rows == NULL else shared.rows[start + i]] = ends[i]
            start += n
    finally:
        free(cells)
    return 0


cdef int descend_rows(
    Predictor predictor, const Descent* shared, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    cdef Descent own = shared[0]  # No store can alias a copy, so its fields need not be read again.
    cdef const Descent* descent = &own
    cdef Py_ssize_t lane, node, row_step = descent.columns.stride
    cdef int32_t child
    cdef uint64_t stalled
    cdef int64_t work_done = 0
    cdef Lanes lanes
    lanes.live = 0
    lanes.fetched = lanes.wanted = descent.columns.cells
    for lane in range(LANES):
        start_row(&lanes, lane, descent, min(start, stop - 1))
        lanes.live |= <uint64_t>(start < stop) << lane
        start += start < stop
    # Rows taken in order are prefetched whole, unless they are so wide that most cells would go unread.
    cdef bint by_column = descent.rows == NULL and 0 < row_step <= 8 and predictor.n_columns <= 64
    cdef bint by_row = descent.rows == NULL and descent.matrix_type >= 0 and 8 < row_step <= 4 * CACHE_LINE
    cdef Py_ssize_t ahead = start
    while lanes.live:
        while by_column and ahead < min(start + LANES, stop - 16):
            prefetch_16_rows(descent.columns, predictor.n_columns, ahead)
            ahead += 16
        if by_row:
            lanes.fetched = max(lanes.fetched, descent.columns.cells + min(start, stop - 1) * row_step)
            lanes.wanted = descent.columns.cells + min(start + LANES, stop - 1) * row_step
        if descent.sweep_depth == 0:
            stalled = lanes.live
        elif descent.matrix_type == FLOAT32:
            stalled = sweep(<float*>NULL, predictor.if_missing, descent, &lanes)
        elif descent.matrix_type == FLOAT64:
            stalled = sweep(<double*>NULL, predictor.if_missing, descent, &lanes)
        else:
            stalled = sweep(<ColumnView*>NULL, predictor.if_missing, descent, &lanes)
        while stalled:
            lane = lowest_bit(stalled)
            stalled &= stalled - 1
            node = lanes.steps[lane] - descent.root
            if not ends_at(predictor, node):
                child = next_node(predictor, descent, node, lanes.rows[lane])
                if child >= 0:
                    node = child
                    if not ends_at(predictor, node):
                        lanes.steps[lane] = descent.root + node
                        continue
            descent.ends[lanes.rows[lane]] = node if descent.answers == NULL else descent.answers[node]
            if start < stop:
                start_row(&lanes, lane, descent, start)
                start += 1
            else:
                lanes.live ^= <uint64_t>1 << lane
        check_interrupt(<ThreadPool>descent.pool, &work_done, 4 * LANES)
    return 0


cdef inline int32_t next_node(
    Predictor predictor, const Descent* descent, int32_t node, Py_ssize_t row
) noexcept nogil:
    """The child to which an inner node sends a row, or -1 if the row stops there."""
    cdef const FullSplit* full
    cdef double value
    if predictor.split_index[node] >= 0:
        full = &predictor.splits[predictor.split_index[node]]
        if full.by_code != NULL:
            value = value_of(&descent.columns[full.split.condition.feature], row)
            value = value if 0 <= value < full.n_codes else full.n_codes
            return predictor.children[full.first_child + full.by_code[<int32_t>value]]
    cdef int32_t branch = predictor.branch_at(node, descent.columns, row, descent.heaviest)
    return predictor.child_at(node, branch) if branch >= 0 else -1


cdef inline void prefetch_16_rows(const ColumnView* columns, Py_ssize_t n, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        if columns[j].rows == NULL:
            prefetch(columns[j].cells + row * columns[j].stride)
            prefetch(columns[j].cells + (row + 8) * columns[j].stride)


cdef inline void start_row(Lanes* lanes, int lane, const Descent* descent, Py_ssize_t i) noexcept nogil:
    """Put the descent's `i`-th row at the root."""
    cdef Py_ssize_t row = i if descent.rows == NULL else descent.rows[i]
    lanes.rows[lane], lanes.steps[lane] = row, descent.root
    if descent.matrix_type >= 0:
        lanes.cells[lane] = descent.columns.cells + row * descent.columns.stride


cdef inline uint64_t sweep(
    Cell* cell_type, const int32_t* if_missing, const Descent* descent, Lanes* lanes
) noexcept nogil:
    """Move each row `sweep_depth` steps down, and return the mask of the live lanes that have stalled.

    `cell_type` only selects the specialisation.
    """
    cdef const Step* step
    cdef const char* fetched = lanes.fetched
    cdef const Step* steps[GROUP]
    cdef Py_ssize_t i, group, first, node, is_low, column_step = descent.column_step
    cdef uint64_t stalled = 0
    cdef double value
    cdef int _
    for group in range(LANES // GROUP):
        first = group * GROUP
        if <uint8_t>(lanes.live >> first) == 0:
            continue
        for i in range(GROUP):
            steps[i] = lanes.steps[first + i]
        for _ in range(descent.sweep_depth):
            # Prefetch two lines at a time, since a burst would fill the CPU's queue of loads.
            if Cell is not ColumnView and lanes.wanted - fetched > CACHE_LINE:
                prefetch(fetched)
                prefetch(fetched + CACHE_LINE)
                fetched += 2 * CACHE_LINE
            for i in range(GROUP):
                step = steps[i]
                if Cell is ColumnView:
                    value = value_of(&descent.columns[step.feature], lanes.rows[first + i])
                else:
                    value = (<const Cell*>(lanes.cells[first + i] + step.feature * column_step))[0]
                if unlikely(value != value):
                    node = step - descent.root
                    steps[i] = descent.root + if_missing[node]
                    stalled |= <uint64_t>(steps[i] == step) << (first + i)
                    continue
                if Cell is float:
                    is_low = <float>value <= step.threshold32
                else:
                    is_low = value <= step.threshold
                # `is_low - 1` has no bit set for a low value, and every bit for a high one.
                steps[i] = <const Step*>(<const char*>(step + 1) + (step.skip & (is_low - 1)))
        for i in range(GROUP):
            lanes.steps[first + i] = steps[i]
            stalled |= <uint64_t>(steps[i].skip < 0) << (first + i)
    lanes.fetched = fetched
    return stalled & lanes.live
