"""A dataset's columns, and the samples of its rows on which trees are grown or searched."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fasttree._columns.node cimport Node, Segment, Strided, bare_node, column_codes, view_of
from fasttree._columns.partition cimport copy_node
from fasttree._columns.presort cimport Presorted
from fasttree._columns.shared cimport SharedColumns
from fasttree._columns.stats cimport Targets
from fasttree._core.arena cimport GrowingNode, NodeArena, blank_node, flatten, unflatten
from fasttree._core.enums cimport LEFT, RIGHT, SURROGATE
from fasttree._core.table cimport TableView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport Criterion
from fasttree._growth.local.rows cimport Rows, own
from fasttree._growth.schedule cimport Growth
from fasttree._growth.worker cimport Task, Worker
from fasttree._search.context cimport SHARE_COLUMNS, Context, count_use
from fasttree._search.strategy cimport max_codes, may_share_columns, may_weigh_by_class, may_widen_columns

from dataclasses import replace

import numpy as np

from fasttree._growth.local.search import LocalSearch
from fasttree._growth.params import UNLIMITED


@cython.final
cdef class Builder:
    """Puts a dataset's columns in order once, and grows trees on its rows or on samples of them.

    A sample is a count for each of the table's rows, by which its weight is multiplied.
    """

    cdef TableView table
    cdef ThreadPool pool
    cdef Targets targets
    cdef Criterion criterion
    cdef SharedColumns shared  # The columns are held in one of these two ways, and the other is None.
    cdef Presorted presorted
    cdef const int32_t[::1] rows
    cdef const double[::1] weights  # by the table's row; None if nodes need none
    cdef double rows_per_weight     # turns a leaf's weight into rows of progress

    def __cinit__(self, dataset, params, ThreadPool pool not None, Builder like=None):
        """A builder `like` this one, whose dataset has the same table and rows, lends its columns."""
        cdef Py_ssize_t j, n_rows = len(dataset.rows), n_classes = dataset.n_classes
        self.table, self.pool, self.rows_per_weight = dataset.table, pool, n_rows / dataset.total_weight
        max_count = n_rows if dataset.weights is None and params.class_factor is None else 0
        self.criterion = params.criterion.compile(
            max_count=max_count, n_outputs=dataset.n_outputs, negligible=params.negligible,
            allows_any_zeros=params.allows_any_zeros,
        )
        cdef Context context = self.context_for(params)
        by_class = weights_by_class(dataset) if may_weigh_by_class(context) else None
        self.targets = Targets(dataset.target, n_classes, by_class, params.class_factor)
        self.rows, self.weights = dataset.rows, dataset.weights if by_class is None else None
        if like is not None:
            self.shared, self.presorted = like.shared, like.presorted
        elif may_share_columns(context, self.targets):
            count_use(context, SHARE_COLUMNS)
            self.shared = SharedColumns(
                self.table, pool, params.n_levels, may_widen_columns(context), context.instruction_set
            )
        else:
            limits = np.int32([max_codes(context, j, n_rows, n_classes) for j in range(context.n_columns)])
            self.presorted = Presorted(self.table, self.rows, self.weights, pool, limits)

    cdef Context context_for(self, params, has_gaps=None):
        return Context(params, self.criterion, self.pool, self.table, has_gaps, self.shared)

    cdef Node root(self) except *:
        """All the rows, in arrays that the caller must not change. With shared codes it has no weights."""
        cdef Node root = bare_node(<int32_t*>&self.rows[0], NULL, self.rows.shape[0])
        if self.shared is None and self.presorted is None:
            raise ValueError("This builder has been used up.")
        if self.shared is None:
            return self.presorted.root[0]
        root.codes, root.code_rows = &self.shared.codes, root.rows
        root.segments, root.n_segments = self.shared.segments, self.shared.n_segments
        return root

    cdef int take_sample(
        self, Worker worker, const uint32_t[::1] counts, const double[::1] factors
    ) except -1:
        """Give the worker's `current` task a node of its own, with these counts or with None all the rows."""
        cdef Node root = self.root()
        cdef uint8_t[::1] sides = None if counts is None else np.empty(root.n, np.uint8)
        cdef Py_ssize_t i, row
        cdef uint32_t most = counts is None
        cdef uint64_t total = 0
        cdef bint is_weighted
        cdef Node* node
        if counts is not None and len(counts) != self.table.n_rows:
            raise ValueError(f"There are {len(counts)} counts for {self.table.n_rows} rows.")
        if factors is not None and len(factors) != self.table.n_rows:
            raise ValueError(f"There are {len(factors)} factors for {self.table.n_rows} rows.")
        with nogil:
            for i in range(0 if counts is None else root.n):
                sides[i], most = LEFT if counts[root.rows[i]] else RIGHT, max(most, counts[root.rows[i]])
                total += counts[root.rows[i]]
            if most == 0:
                raise ValueError("The sample has no row of any weight.")
            is_weighted = self.weights is not None or most > 1 or factors is not None
            if counts is None:
                worker.current.node = copy_node(&root, True, is_weighted)
            else:
                worker.copy_left(&root, &sides[0], is_weighted, &worker.current.node)
            node = worker.current.node
            for i in range(node.n if is_weighted else 0):
                row = node.rows[i]
                node.weights[i] = self.weight_of(row) * (1 if counts is None else counts[row])
                if factors is not None:
                    node.weights[i] *= factors[row]
            node.has_counts = (
                most > 1 and total < 1 << 30 and self.shared is not None and self.weights is None
                and factors is None and self.targets.class_weight == self.targets.class_factor == NULL
            )
        return 0

    cdef inline double weight_of(self, Py_ssize_t row) noexcept nogil:
        if self.targets.class_weight != NULL:
            return self.targets.class_weight[self.targets.labels[row]]
        return 1 if self.weights is None else self.weights[row]

    def gaps(self):
        """The columns that have both known and missing values. Ask before the builder is used up."""
        cdef Node root = self.root()
        return frozenset(np.flatnonzero(find_gaps(&root, self.table)).tolist())

    def grow(
        self, params, const uint32_t[::1] counts=None, bint for_scoring=False, *,
        const double[::1] factors=None, bint alone=False, uint8_t[::1] in_pure_leaf=None,
    ):
        """Grow a tree, and return its arrays. Without `counts`, it may use up the builder.

        With counts, the columns are only read, so any number of threads may each grow a tree `alone`. The
        rows' weights are then also multiplied by any `factors`. A tree grown `for_scoring` has only the
        surrogates that the dataset's own rows could need. If it is grown `alone`, it sets
        `in_pure_leaf` for rows of the table whose leaf has just one target.
        """
        cdef Node all_rows = self.root()
        cdef Presorted presorted = self.presorted
        has_gaps = find_gaps(&all_rows, self.table) if for_scoring and params.missing == SURROGATE else None
        cdef Context context = self.context_for(params, has_gaps)
        cdef Growth growth = Growth(context, self.targets, self.rows_per_weight, alone)
        cdef Task* task = &growth.leader.current
        cdef GrowingNode root = blank_node()
        task[0] = Task(NULL, &root, NULL, 0, 0, 0, params.seed, params.lower, params.upper, 0, 0)
        if params.first_split is not None:
            unflatten(params.first_split.nodes, params.first_split.levels, growth.leader.arena, &root)
        if counts is not None or presorted is None:
            self.take_sample(growth.leader, counts, factors)
        elif params.max_depth == 0:
            task.node = copy_node(&all_rows, False, False)
        else:
            self.presorted, task.node, presorted.root = None, presorted.root, NULL
        if in_pure_leaf is not None:
            if len(in_pure_leaf) != self.table.n_rows:
                raise ValueError(f"There are {len(in_pure_leaf)} marks for {self.table.n_rows} rows.")
            growth.leader.in_pure_leaf = &in_pure_leaf[0]
        n_values, arenas = growth.leader.n_values, growth.arenas
        growth.run()
        growth = presorted = None  # The columns and the scratch are freed before the arrays are made.
        if counts is None and params.max_depth:
            self.shared = None
        return flatten(&root, arenas, n_values, not self.targets.n_classes and n_values == 1)

    def local_search(self, params, const uint32_t[::1] counts=None, **objective):
        """A search over a sample of the rows, or over all. The columns stay as they are."""
        # Its growth is always best first, and does not stop early for the sake of pruning.
        params = replace(params, max_leaves=params.max_leaves or UNLIMITED, stop_loss=0.0, stop_errors=0.0)
        cdef Context context = self.context_for(params)
        helpers = [Worker(context, self.targets, 0) for _ in range(self.pool.n_helpers)]
        cdef Worker worker = Worker(context, self.targets, 0, helpers)
        return LocalSearch(self.rows_for(worker, counts), self.presorted, self.table, params, **objective)

    cdef Rows rows_for(self, Worker worker, const uint32_t[::1] counts):
        """A node that is only read, or copied."""
        cdef Rows rows = own(worker, 0)
        if counts is None and self.presorted is not None:
            rows.node = view_of(self.presorted.root)
        else:
            self.take_sample(worker, counts, None)
            rows.node, worker.current.node = worker.current.node, NULL
        return rows

    def best_stumps(self, params):
        """The best split of the whole dataset on each column that has one, and the score that ranks it.

        Each split is given as the arrays of a stump, in which only the root is filled in. A score is a gain
        ratio, or else in the units of the stump's gain.
        """
        cdef Worker worker = Worker(self.context_for(params), self.targets, 0)
        cdef Rows rows = self.rows_for(worker, None)
        cdef const Node* root = rows.node
        cdef GrowingNode stump = blank_node()
        cdef NodeArena arena
        cdef Py_ssize_t i
        worker.measure(root)
        if worker.summary.stats.is_pure:
            return []
        worker.splitter.start(root, &worker.summary.stats, root.n_segments, 0, -INFINITY, INFINITY)
        stumps, unit = [], 1 if params.ranks_by_ratio else worker.summary.stats.gain_unit
        for i in range(root.n_segments):
            arena = NodeArena()
            with nogil:
                stump.split = worker.splitter.best_split_of(i, arena)
            if stump.split != NULL:
                score = worker.splitter.candidates[i].score * unit
                stumps.append((flatten(&stump, [arena], 0, False), score))
        return stumps


cdef weights_by_class(dataset):
    """The weight of a row of each class, if the rows have weights and these depend on nothing else."""
    if dataset.weights is None or not dataset.n_classes or dataset.n_outputs > 1:
        return None
    cdef const int32_t[::1] rows = dataset.rows
    cdef const int32_t[:, ::1] labels = dataset.target
    cdef const double[::1] weights = dataset.weights
    cdef double[::1] by_class = np.zeros(dataset.n_classes)
    cdef Py_ssize_t i, label
    for i in range(rows.shape[0]):
        label = labels[rows[i], 0]
        if by_class[label] != 0 and by_class[label] != weights[rows[i]]:
            return None
        by_class[label] = weights[rows[i]]
    return by_class


cdef find_gaps(const Node* root, TableView table):
    cdef uint8_t[::1] has_gaps = np.zeros(table.n_columns, np.uint8)
    cdef const Segment* segment
    cdef Strided column
    cdef Py_ssize_t i, row, n_missing
    for i in range(root.n_segments):
        segment = &root.segments[i]
        has_gaps[segment.column] = (
            segment.n_known < segment.length if segment.dictionary == NULL else segment.dictionary.has_missing
        )
        # Rows of no weight have codes too.
        if has_gaps[segment.column] and root.codes != NULL and root.n < table.n_rows:
            column, n_missing = column_codes(root, i, 1), 0
            for row in range(root.n):
                n_missing += column.codes[root.rows[row] * column.stride] == segment.dictionary.n_known
            has_gaps[segment.column] = 0 < n_missing < root.n
    return has_gaps
