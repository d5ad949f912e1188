"""Sends rows down all the trees of a forest, and sums what their leaves hold.

One descent is a chain of reads, each of which waits for the one before. So a batch of visits, each of one row
to one tree, descends a step at a time. The visits are taken tree by tree, so that many rows use a tree
while it is in the cache, and a lone row has all the trees in one batch. A row's terms are added in the order
of the trees, whatever the batch.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fasttree._core.table cimport FLOAT32, FLOAT64, UINT8, ColumnView, TableView, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt

import numpy as np

from fasttree._forest.compact import IS_SPLIT, IS_SUBSET, MISSING_RIGHT


cdef enum:
    BATCH = 512       # visits
    SWEEP_STEPS = 4   # After so many steps, the visits that have reached their leaves are dropped.
    TASK_ROWS = 8192

cdef int64_t QUIET_NAN = 0x7FF8000000000000


cdef struct Descent:
    # What the threads of one call share. It fills in either `sums` or `leaves`, by the table's row.
    Trees trees
    void* pool
    const ColumnView* columns
    int matrix_type          # the `CellType` of a table that is one dense matrix, and otherwise -1
    Py_ssize_t column_step   # the bytes from one column of that matrix to the next
    const int32_t* rows      # NULL for all
    Py_ssize_t n_rows, task_rows, first_tree, stop_tree
    double* sums
    Py_ssize_t* leaves


cdef struct Visit:
    int32_t node, row, place  # The place is its position in the batch as that began.


ctypedef fused Cell:
    float
    double
    uint8_t
    ColumnView  # for any other table


@cython.final
cdef class ForestPredictor:
    """Valid compact trees, laid out for speed. Any number of threads may use it at once."""

    def __cinit__(self, trees, Py_ssize_t n_columns, Py_ssize_t n_classes, Py_ssize_t n_outputs):
        cdef Py_ssize_t n_steps = 1 + sum([len(tree.features) for tree in trees])
        if n_steps + len(trees) > INT32_MAX:
            raise MemoryError(f"The forest has {n_steps:,} splits, too many to number. Use fewer trees.")
        self.n_trees, self.n_columns, self.arrays = len(trees), n_columns, []
        self.trees.width = n_classes or n_outputs
        self.trees.levels = <uint32_t*>self.keep([tree.levels for tree in trees], np.uint32)
        self.trees.level_starts = <int64_t*>self.keep(starts_of([tree.n_levels for tree in trees]), np.int64)
        steps = np.zeros(n_steps * sizeof(Step) // 8, np.int64)
        self.arrays.append(steps)
        cdef int64_t[::1] words = steps
        self.trees.steps = <Step*>&words[0]
        self.trees.roots = <int32_t*>self.keep([write_steps(trees, <Step*>&words[0])], np.int32)
        if not n_classes:
            self.trees.values = <double*>self.keep([tree.values for tree in trees], np.float64)
            return
        classes, sizes, labels, shares = class_shares(trees, n_outputs)
        self.trees.classes = <int32_t*>self.keep(classes, np.int32)
        self.trees.starts = <int64_t*>self.keep(starts_of(sizes), np.int64)
        self.trees.labels = <int32_t*>self.keep(labels, np.int32)
        self.trees.shares = <double*>self.keep(shares, np.float64)

    cdef const void* keep(self, parts, dtype) except NULL:
        """The address of some arrays, end to end. A spare entry gives one even to none."""
        self.arrays.append(np.concatenate([*parts, [0]], dtype=dtype, casting="unsafe"))
        cdef const uint8_t[::1] memory = self.arrays[len(self.arrays) - 1].view(np.uint8)
        return &memory[0]

    cdef int check(self, TableView table) except -1:
        if table.n_columns != self.n_columns:
            raise ValueError(f"X has {table.n_columns} columns, but the forest has {self.n_columns}.")
        return 0

    def sums(self, TableView table not None, int n_threads):
        """For each row, the sum of its leaves' terms."""
        result = np.zeros((table.n_rows, self.trees.width))
        cdef double[:, ::1] sums = result
        cdef Descent descent = descent_of(self, table)
        descent.sums = &sums[0, 0]
        with ThreadPool.__new__(ThreadPool, n_threads) as pool:
            run(&descent, pool)
        return result

    def add_tree(self, TableView table not None, Py_ssize_t tree, const int32_t[::1] rows, sums, pool):
        """Add one tree's terms to the sums of some of the table's rows, each of which is listed once."""
        cdef double[:, ::1] view = sums
        cdef Descent descent = descent_of(self, table)
        if sums.shape != (table.n_rows, self.trees.width) or not 0 <= tree < self.n_trees:
            raise ValueError(f"Cannot add tree {tree} to sums of the shape {sums.shape}.")
        descent.sums, descent.rows, descent.n_rows = &view[0, 0], &rows[0] if len(rows) else NULL, len(rows)
        descent.first_tree, descent.stop_tree = tree, tree + 1
        run(&descent, pool)

    def leaves(self, TableView table not None, int n_threads):
        """Rows x trees of leaves, which are counted through the whole forest."""
        result = np.empty((table.n_rows, self.n_trees), np.intp)
        cdef Py_ssize_t[:, ::1] leaves = result
        cdef Descent descent = descent_of(self, table)
        descent.leaves = &leaves[0, 0]
        with ThreadPool.__new__(ThreadPool, n_threads) as pool:
            run(&descent, pool)
        return result


cdef list starts_of(list sizes):
    return [[0], np.concatenate(sizes).cumsum(dtype=np.int64)]


cdef write_steps(trees, Step* steps):
    """Fill in the steps after the first, and return each tree's root."""
    cdef int32_t[::1] roots = np.empty(len(trees), np.int32)
    cdef const uint8_t[::1] flags
    cdef const int32_t[::1] features
    cdef const double[::1] thresholds
    cdef size_t[::1] pending  # where to write the next nodes' numbers, as a stack
    cdef Py_ssize_t t, i, height, first, n_steps = 1, n_leaves = 0
    cdef int64_t subset = QUIET_NAN
    cdef uint8_t is_split = IS_SPLIT, is_subset = IS_SUBSET, missing_right = MISSING_RIGHT
    cdef Step* step
    for t, tree in enumerate(trees):
        flags, features = tree.flags, tree.features.astype(np.int32)
        thresholds = tree.thresholds.astype(float)
        pending, height, first = np.empty(len(flags) + 1, np.uintp), 1, n_steps
        pending[0] = <size_t>&roots[t]
        for i in range(len(flags)):
            height -= 1
            if not flags[i] & is_split:
                (<int32_t*>pending[height])[0] = ~n_leaves
                n_leaves += 1
                continue
            (<int32_t*>pending[height])[0], step = n_steps, &steps[n_steps]
            step.threshold, step.feature = thresholds[n_steps - first], features[n_steps - first]
            step.children[2] = flags[i] & missing_right != 0
            if flags[i] & is_subset:
                memcpy(&step.threshold, &subset, 8)
                subset += 1
            pending[height], pending[height + 1] = <size_t>&step.children[1], <size_t>&step.children[0]
            height, n_steps = height + 2, n_steps + 1
        for i in range(first, n_steps):
            steps[i].children[2] = steps[i].children[steps[i].children[2]]
    return np.asarray(roots)


cdef tuple class_shares(trees, Py_ssize_t n_outputs):
    """For each tree, its part of `Trees.classes`, and its mixed leaves' sizes, labels and shares."""
    cdef Py_ssize_t n_mixed = 0
    parts = []
    for tree in trees:
        sizes, labels, weights = tree.n_counts.astype(np.intp), tree.labels, tree.label_weights.astype(float)
        if len(tree.values):  # A monotonic tree has the second class's share.
            second = tree.values.astype(float)
            sizes, labels = np.full(len(second), 2), np.tile([0, 1], len(second))
            weights = np.column_stack([1 - second, second]).ravel()
        starts, is_mixed = sizes.cumsum() - sizes, sizes > 1
        shares = weights / (np.add.reduceat(weights, starts) / n_outputs).repeat(sizes)
        classes = np.where(is_mixed, -(n_mixed + is_mixed.cumsum()), labels[starts].astype(np.int64))
        is_kept = is_mixed.repeat(sizes)
        parts.append((classes.astype(np.int32), sizes[is_mixed], labels[is_kept], shares[is_kept]))
        n_mixed += is_mixed.sum()
    return tuple(map(list, zip(*parts)))


cdef Descent descent_of(ForestPredictor predictor, TableView table) except *:
    """All the rows, through all the trees."""
    predictor.check(table)
    return Descent(
        predictor.trees, NULL, table.columns, <int>table.columns.type if table.is_matrix else -1,
        table.column_step, NULL, table.n_rows, 0, 0, predictor.n_trees, NULL, NULL,
    )


cdef int run(Descent* descent, ThreadPool pool) except -1:
    cdef Py_ssize_t n_rounds = descent.n_rows // (TASK_ROWS * pool.size) + 1  # of a task for each thread
    descent.pool, descent.task_rows = <void*>pool, descent.n_rows // (n_rounds * pool.size) + 1
    with nogil:
        return pool.run(descend_task, descent, (descent.n_rows + descent.task_rows - 1) // descent.task_rows)


cdef int descend_task(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef Descent descent = (<Descent*>context)[0]  # No store can alias a copy.
    cdef Py_ssize_t start = task * descent.task_rows, stop = min(start + descent.task_rows, descent.n_rows)
    cdef Py_ssize_t i, n, position = start, tree = descent.first_tree
    cdef Visit[BATCH] visits
    cdef int32_t[BATCH] rows, trees, ends
    cdef int64_t work_done = 0
    if task:  # In a small forest, one task is too little work for `check_interrupt` ever to poll.
        (<ThreadPool>descent.pool).poll()
    while tree < descent.stop_tree:
        n = 0
        while n < BATCH and tree < descent.stop_tree:
            rows[n], trees[n] = position if descent.rows == NULL else descent.rows[position], tree
            visits[n] = Visit(descent.trees.roots[tree], rows[n], n)
            n, position = n + 1, position + 1
            if position == stop:
                position, tree = start, tree + 1
        descend(&descent, visits, n, ends)
        if descent.sums != NULL:
            add_terms(&descent.trees, rows, ends, n, descent.sums)
        for i in range(n if descent.leaves != NULL else 0):
            descent.leaves[rows[i] * descent.stop_tree + trees[i]] = ~ends[i]
        check_interrupt(<ThreadPool>descent.pool, &work_done, 32 * n)
    return 0


cdef inline void descend(const Descent* descent, Visit* visits, Py_ssize_t n, int32_t* ends) noexcept nogil:
    cdef Py_ssize_t i, n_open
    cdef Visit visit
    while n:
        if descent.matrix_type == FLOAT32:
            sweep(<float*>NULL, descent, visits, n)
        elif descent.matrix_type == FLOAT64:
            sweep(<double*>NULL, descent, visits, n)
        elif descent.matrix_type == UINT8:
            sweep(<uint8_t*>NULL, descent, visits, n)
        else:
            sweep(<ColumnView*>NULL, descent, visits, n)
        n_open = 0
        for i in range(n):
            visit = visits[i]
            visits[n_open], ends[visit.place] = visit, visit.node
            n_open += visit.node >= 0
        n = n_open


cdef inline void sweep(Cell* cell_type, const Descent* descent, Visit* visits, Py_ssize_t n) noexcept nogil:
    """Move each visit a few steps down, with no branch on its values. `cell_type` selects a version."""
    cdef const char* cells = descent.columns.cells
    cdef Py_ssize_t i, row_step = descent.columns.stride, column_step = descent.column_step
    cdef const Step* step
    cdef int32_t node, at_leaf
    cdef double value
    cdef int _
    for _ in range(SWEEP_STEPS):
        for i in range(n):
            node = visits[i].node
            at_leaf = -<int32_t>(node < 0)  # -1 has every bit set.
            step = &descent.trees.steps[node & ~at_leaf]
            if Cell is ColumnView:
                value = value_of(&descent.columns[step.feature], visits[i].row)
            else:
                value = (<const Cell*>(cells + visits[i].row * row_step + step.feature * column_step))[0]
            visits[i].node = child_of(&descent.trees, step, value) | node & at_leaf


cdef inline void add_terms(
    const Trees* trees, const int32_t* rows, const int32_t* ends, Py_ssize_t n, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, k, width = trees.width
    cdef int32_t[BATCH] classes
    if trees.values != NULL:
        for i in range(n):
            for k in range(width):
                sums[rows[i] * width + k] += trees.values[~ends[i] * width + k]
        return
    for i in range(n):  # These reads overlap, as they could not behind the branch below.
        classes[i] = trees.classes[~ends[i]]
    for i in range(n):
        if classes[i] >= 0:
            sums[rows[i] * width + classes[i]] += 1
            continue
        for k in range(trees.starts[~classes[i]], trees.starts[~classes[i] + 1]):
            sums[rows[i] * width + trees.labels[k]] += trees.shares[k]
