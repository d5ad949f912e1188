"""Sends rows down all the trees of a forest, and sums what their leaves hold.

One descent is a chain of reads, each of which waits for the one before. So a batch of visits, each of one row
to one tree, descends a step at a time. The visits are taken tree by tree, so that many rows use a tree
while it is in the cache, and a lone row has all the trees in one batch. A row's terms are added in the order
of the trees, whatever the batch.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from fasttree._core.cells cimport are_dense, copy_rows
from fasttree._core.memory cimport allocate, prefetch
from fasttree._core.table cimport FLOAT32, FLOAT64, UINT8, ColumnView, TableView, value_of
from fasttree._core.thread_pool cimport ThreadPool, check_interrupt

import numpy as np

from fasttree._forest.compaction import IS_SPLIT, IS_SUBSET, MISSING_RIGHT


cdef enum:
    BATCH = 256       # visits
    FIRST_STEPS = 8   # After so many steps, the visits that have reached their leaves are dropped,
    LATER_STEPS = 3   # and again after each so many more.
    TASK_ROWS = 16384
    TASK_CELLS = 1 << 19  # A task has no more than these, so that its rows stay in the cache.
    CELLS_PER_TREE = 16  # A row is copied if it has no more columns than this for each tree.

cdef int64_t QUIET_NAN = 0x7FF8000000000000


cdef struct Matrix:
    # Some rows of a table, from `first_row` on. The steps are in bytes.
    int type  # a `CellType`, or -1 if the table must be read through its columns
    const char* cells
    Py_ssize_t first_row, row_step, column_step


cdef struct Descent:
    # What the threads of one call share. It fills in either `sums` or `leaves`, by the table's row.
    Trees trees
    void* pool
    const ColumnView* columns
    Py_ssize_t n_columns
    Matrix matrix
    const int32_t* rows      # NULL for all
    Py_ssize_t n_rows, task_rows, first_tree, stop_tree
    double* sums
    Py_ssize_t* leaves


cdef struct Visit:
    Py_ssize_t offset  # of its row in the matrix
    uint32_t node
    int32_t place      # in the batch as that began


ctypedef fused Cell:
    float
    double
    uint8_t
    ColumnView  # for any other table


@cython.final
cdef class ForestPredictor:
    """Valid compact trees, laid out for speed. Any number of threads may use it at once."""

    def __cinit__(self, trees, Py_ssize_t n_columns, Py_ssize_t n_classes, Py_ssize_t n_outputs):
        cdef Py_ssize_t n_nodes = sum([len(tree.flags) for tree in trees])
        if n_nodes > INT32_MAX:
            raise MemoryError(f"The forest has {n_nodes:,} nodes, too many to number. Use fewer trees.")
        self.n_trees, self.n_columns, self.arrays = len(trees), n_columns, []
        self.trees.width = n_classes or n_outputs
        self.trees.levels = <uint32_t*>self.keep([tree.levels for tree in trees], np.uint32)
        self.trees.level_starts = <int64_t*>self.keep(starts_of([tree.n_levels for tree in trees]), np.int64)
        cdef int64_t[::1] steps = np.empty(n_nodes * sizeof(Step) // 8, np.int64)
        cdef int32_t[::1] leaves = np.empty(n_nodes, np.int32)
        self.arrays += [steps, leaves]
        self.trees.steps, self.trees.leaves = <Step*>&steps[0], &leaves[0]
        self.trees.roots = <int32_t*>self.keep([write_steps(trees, <Step*>&steps[0], &leaves[0])], np.int32)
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


cdef write_steps(trees, Step* steps, int32_t* leaves):
    """Fill in the steps and their leaves, and return each tree's root."""
    cdef int32_t[::1] roots = np.empty(len(trees), np.int32)
    cdef const uint8_t[::1] flags
    cdef const int32_t[::1] features
    cdef const double[::1] thresholds
    cdef int32_t[::1] pending  # the nodes that come next in pre-order, as a stack
    cdef Py_ssize_t t, i, node, split, height, n_nodes = 0, n_leaves = 0
    cdef int64_t subset = QUIET_NAN
    cdef uint8_t is_split = IS_SPLIT, is_subset = IS_SUBSET, missing_right = MISSING_RIGHT
    for t, tree in enumerate(trees):
        flags, features = tree.flags, tree.features.astype(np.int32)
        thresholds = tree.thresholds.astype(float)
        pending, height, split = np.empty(len(flags) + 1, np.int32), 1, 0
        roots[t] = pending[0] = n_nodes
        n_nodes += 1
        for i in range(len(flags)):
            height, node = height - 1, pending[height - 1]
            if not flags[i] & is_split:
                steps[node], leaves[node] = Step(INFINITY, 0, node), n_leaves
                n_leaves += 1
                continue
            steps[node] = Step(thresholds[split], features[split], n_nodes)
            leaves[node] = MISSING_GOES_RIGHT if flags[i] & missing_right else MISSING_GOES_LEFT
            if flags[i] & is_subset:
                memcpy(&steps[node].threshold, &subset, 8)
                subset += 1
            pending[height], pending[height + 1] = n_nodes + 1, n_nodes
            height, split, n_nodes = height + 2, split + 1, n_nodes + 2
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
    cdef const ColumnView* first = table.columns
    cdef Matrix matrix = Matrix(-1, NULL, 0, 1, 0)
    if table.is_matrix and first.type in (FLOAT32, FLOAT64, UINT8):
        matrix = Matrix(first.type, first.cells, 0, first.stride, table.column_step)
    return Descent(
        predictor.trees, NULL, table.columns, table.n_columns, matrix, NULL, table.n_rows, 0, 0,
        predictor.n_trees, NULL, NULL,
    )


cdef inline bint copies_rows(const Descent* descent) noexcept nogil:
    """Dense columns of several types are copied to a matrix, to spare a mispredicted branch at each step."""
    return (
        descent.matrix.type < 0 and descent.rows == NULL and descent.n_rows > 1
        and descent.n_columns <= CELLS_PER_TREE * (descent.stop_tree - descent.first_tree)
        and are_dense(descent.columns, descent.n_columns)
    )


cdef int run(Descent* descent, ThreadPool pool) except -1:
    cdef Py_ssize_t most = min(TASK_CELLS // descent.n_columns + 1, <Py_ssize_t>TASK_ROWS)
    cdef Py_ssize_t n_rounds = descent.n_rows // (most * pool.size) + 1  # of a task for each thread
    descent.pool, descent.task_rows = <void*>pool, descent.n_rows // (n_rounds * pool.size) + 1
    with nogil:
        return pool.run(descend_task, descent, (descent.n_rows + descent.task_rows - 1) // descent.task_rows)


cdef int descend_task(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef Descent descent = (<Descent*>context)[0]
    cdef Py_ssize_t start = task * descent.task_rows, stop = min(start + descent.task_rows, descent.n_rows)
    if task:  # In a small forest, one task is too little work for `check_interrupt` ever to poll.
        (<ThreadPool>descent.pool).poll()
    if not copies_rows(&descent):
        return descend_rows(&descent, start, stop)
    cdef size_t row_size = descent.n_columns * sizeof(double)
    cdef double* cells = <double*>allocate(stop - start, row_size)
    try:
        copy_rows(descent.columns, descent.n_columns, NULL, start, stop - start, cells)
        descent.matrix = Matrix(FLOAT64, <char*>cells, start, row_size, sizeof(double))
        return descend_rows(&descent, start, stop)
    finally:
        free(cells)


cdef int descend_rows(const Descent* shared, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef Descent descent = shared[0]  # No store can alias a copy.
    cdef Py_ssize_t i, n, position = start, tree = descent.first_tree
    cdef Visit[BATCH] visits
    cdef int32_t[BATCH] rows, trees, leaves
    cdef int64_t work_done = 0
    while tree < descent.stop_tree:
        n = 0
        while n < BATCH and tree < descent.stop_tree:
            rows[n], trees[n] = position if descent.rows == NULL else descent.rows[position], tree
            visits[n].offset = (rows[n] - descent.matrix.first_row) * descent.matrix.row_step
            visits[n].node, visits[n].place = descent.trees.roots[tree], n
            n, position = n + 1, position + 1
            if position == stop:
                position, tree = start, tree + 1
        descend(&descent, visits, n, leaves)
        if descent.sums != NULL:
            add_terms(&descent.trees, rows, leaves, n, descent.sums)
        for i in range(n if descent.leaves != NULL else 0):
            descent.leaves[rows[i] * descent.stop_tree + trees[i]] = leaves[i]
        check_interrupt(<ThreadPool>descent.pool, &work_done, 32 * n)
    return 0


cdef inline void descend(const Descent* descent, Visit* visits, Py_ssize_t n, int32_t* leaves) noexcept nogil:
    cdef Py_ssize_t i, n_left, n_open = n
    cdef int n_steps = FIRST_STEPS
    cdef Visit visit
    while n_open:
        if descent.matrix.type == FLOAT32:
            sweep(<float*>NULL, descent, visits, n_open, n_steps)
        elif descent.matrix.type == FLOAT64:
            sweep(<double*>NULL, descent, visits, n_open, n_steps)
        elif descent.matrix.type == UINT8:
            sweep(<uint8_t*>NULL, descent, visits, n_open, n_steps)
        else:
            sweep(<ColumnView*>NULL, descent, visits, n_open, n_steps)
        n_left = 0
        for i in range(n_open):
            visit = visits[i]
            visits[n_left], leaves[visit.place] = visit, visit.node
            n_left += not is_leaf(&descent.trees, visit.node)
        n_open, n_steps = n_left, LATER_STEPS
    for i in range(n):
        leaves[i] = descent.trees.leaves[leaves[i]]


cdef inline void sweep(
    Cell* cell_type, const Descent* descent, Visit* visits, Py_ssize_t n, int n_steps
) noexcept nogil:
    """Move each visit some steps down, with no branch on a known number. `cell_type` selects a version."""
    cdef Trees trees = descent.trees
    cdef Matrix matrix = descent.matrix
    cdef Py_ssize_t i, feature
    cdef double value
    cdef int _
    for _ in range(n_steps):
        for i in range(n):
            feature = trees.steps[visits[i].node].feature
            if Cell is ColumnView:
                value = value_of(&descent.columns[feature], visits[i].offset)
            else:
                value = (<const Cell*>(matrix.cells + visits[i].offset + feature * matrix.column_step))[0]
            visits[i].node = child_of(&trees, visits[i].node, value)
            prefetch(&trees.steps[visits[i].node])


cdef inline void add_terms(
    const Trees* trees, const int32_t* rows, const int32_t* leaves, Py_ssize_t n, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, k, width = trees.width
    cdef int32_t[BATCH] classes
    if trees.values != NULL:
        for i in range(n):
            for k in range(width):
                sums[rows[i] * width + k] += trees.values[leaves[i] * width + k]
        return
    for i in range(n):  # These reads overlap, as they could not behind the branch below.
        classes[i] = trees.classes[leaves[i]]
    for i in range(n):
        if classes[i] >= 0:
            sums[rows[i] * width + classes[i]] += 1
            continue
        for k in range(trees.starts[~classes[i]], trees.starts[~classes[i] + 1]):
            sums[rows[i] * width + trees.labels[k]] += trees.shares[k]
