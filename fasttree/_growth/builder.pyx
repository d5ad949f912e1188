"""Growth: the order in which nodes are split, and on which threads.

A node too large to be any one thread's share is split by all of them, a column each. Below that, every task
is a subtree. A large one is split only once, and its two children go back to the pool as new tasks.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free

from fasttree._columns.node cimport Node, Segment, Strided, bare_node, column_codes, free_node, view_of
from fasttree._columns.partition cimport copy_node
from fasttree._columns.presort cimport Presorted
from fasttree._columns.shared cimport SharedColumns
from fasttree._columns.stats cimport Targets
from fasttree._core.arena cimport GrowingNode, NodeArena, blank_node, flatten, unflatten
from fasttree._core.enums cimport LEFT, RIGHT, SURROGATE
from fasttree._core.memory cimport Buffer, extend, fetch_add
from fasttree._core.table cimport TableView
from fasttree._core.thread_pool cimport ThreadPool
from fasttree._criterion cimport Criterion
from fasttree._growth.local.rows cimport Rows, own
from fasttree._growth.worker cimport Task, Worker, priority_of
from fasttree._search.context cimport PACK_SUBTREES, SHARE_COLUMNS, Context, count_use
from fasttree._search.strategy cimport is_worth_threads, max_codes, may_share_columns, may_weigh_by_class, may_widen_columns, should_pack

from queue import SimpleQueue

import numpy as np

from fasttree._growth.local.search import LocalSearch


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

    def __cinit__(self, dataset, params, ThreadPool pool not None):
        cdef Py_ssize_t j, n_rows = len(dataset.rows), n_classes = dataset.n_classes
        self.table, self.pool, self.rows_per_weight = dataset.table, pool, n_rows / dataset.total_weight
        max_count = n_rows if dataset.weights is None and params.class_factor is None else 0
        self.criterion = params.criterion.compile(
            max_count=max_count, n_outputs=dataset.n_outputs, negligible=params.negligible
        )
        cdef Context context = self.context_for(params)
        by_class = weights_by_class(dataset) if may_weigh_by_class(context) else None
        self.targets = Targets(dataset.target, n_classes, by_class, params.class_factor)
        self.rows, self.weights = dataset.rows, dataset.weights if by_class is None else None
        if may_share_columns(context, self.targets, n_rows):
            count_use(context, SHARE_COLUMNS)
            self.shared = SharedColumns(self.table, pool, params.n_levels, may_widen_columns(context), context.instruction_set)
        else:
            limits = np.int32([max_codes(context, j, n_rows, n_classes) for j in range(context.n_columns)])
            self.presorted = Presorted(self.table, self.rows, self.weights, pool, limits)

    cdef Context context_for(self, params, has_gaps=None):
        return Context(params, self.criterion, self.pool, self.table, has_gaps, self.shared)

    cdef Node root(self) except *:
        """All the rows, in arrays that are not the caller's to change. With shared codes it has no weights."""
        cdef Node root = bare_node(<int32_t*>&self.rows[0], NULL, self.rows.shape[0])
        if self.shared is None and self.presorted is None:
            raise ValueError("This builder has been used up.")
        if self.shared is None:
            return self.presorted.root[0]
        root.codes, root.code_rows = &self.shared.codes, root.rows
        root.segments, root.n_segments = self.shared.segments, self.shared.n_segments
        return root

    cdef int take_sample(self, Worker worker, const uint32_t[::1] counts) except -1:
        """Give the worker's `current` task a node of its own, with these counts or with None all the rows."""
        cdef Node root = self.root()
        cdef uint8_t[::1] sides = None if counts is None else np.empty(root.n, np.uint8)
        cdef Py_ssize_t i
        cdef uint32_t most = 1
        cdef bint is_weighted
        cdef Node* node
        with nogil:
            for i in range(0 if counts is None else root.n):
                sides[i], most = LEFT if counts[root.rows[i]] else RIGHT, max(most, counts[root.rows[i]])
            is_weighted = self.weights is not None or most > 1
            if counts is None:
                worker.current.node = copy_node(&root, True, is_weighted)
            else:
                worker.copy_left(&root, &sides[0], is_weighted, &worker.current.node)
            node = worker.current.node
            for i in range(node.n if is_weighted else 0):
                node.weights[i] = self.weight_of(node.rows[i]) * (1 if counts is None else counts[node.rows[i]])
        return 0

    cdef inline double weight_of(self, Py_ssize_t row) noexcept nogil:
        if self.targets.class_weight != NULL:
            return self.targets.class_weight[self.targets.labels[row]]
        return 1 if self.weights is None else self.weights[row]

    def gaps(self):
        """The columns that have both known and missing values. Ask before the builder is used up."""
        cdef Node root = self.root()
        return frozenset(np.flatnonzero(find_gaps(&root, self.table)).tolist())

    def grow(self, params, const uint32_t[::1] counts=None, bint for_scoring=False):
        """Grow a tree, and return its arrays. Without `counts`, it may use up the builder.

        Shared codes are only read, so any number of threads may grow trees on them at once. A tree grown
        `for_scoring` has only the surrogates that the dataset's own rows could need.
        """
        cdef Node all_rows = self.root()
        cdef Presorted presorted = self.presorted
        has_gaps = find_gaps(&all_rows, self.table) if for_scoring and params.missing == SURROGATE else None
        cdef Growth growth = Growth(self, self.context_for(params, has_gaps))
        cdef Task* task = &growth.leader.current
        cdef GrowingNode root = blank_node()
        task[0] = Task(NULL, &root, NULL, 0, 0, 0, params.seed, params.lower, params.upper, 0, 0)
        if params.first_split is not None:
            unflatten(params.first_split.nodes, params.first_split.levels, growth.leader.arena, &root)
        if counts is not None or presorted is None:
            self.take_sample(growth.leader, counts)
        elif params.max_depth == 0:
            task.node = copy_node(&all_rows, False, False)
        else:
            self.presorted, task.node, presorted.root = None, presorted.root, NULL
        n_values, arenas = growth.leader.n_values, growth.arenas
        growth.run()
        growth = presorted = None  # The columns and the scratch are freed before the arrays are made.
        if counts is None and params.max_depth:
            self.shared = None
        return flatten(&root, arenas, n_values, not self.targets.n_classes and n_values == 1)

    def local_search(self, params, const uint32_t[::1] counts=None, **objective):
        """A search over a sample of the rows, or over all. The columns stay as they are."""
        cdef Context context = self.context_for(params)
        helpers = [Worker(context, self.targets, 0) for _ in range(self.pool.n_helpers)]
        cdef Worker worker = Worker(context, self.targets, 0, helpers)
        return LocalSearch(worker, self.rows_for(worker, counts), self.presorted, self.table, params, **objective)

    cdef Rows rows_for(self, Worker worker, const uint32_t[::1] counts):
        """A node that is only read, or copied."""
        cdef Rows rows = own(NULL, 0)
        if counts is None and self.presorted is not None:
            rows.node = view_of(self.presorted.root)
        else:
            self.take_sample(worker, counts)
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
        if has_gaps[segment.column] and root.codes != NULL and root.n < table.n_rows:  # Rows of no weight have codes too.
            column, n_missing = column_codes(root, i, 1), 0
            for row in range(root.n):
                n_missing += column.codes[root.rows[row] * column.stride] == segment.dictionary.n_known
            has_gaps[segment.column] = 0 < n_missing < root.n
    return has_gaps


@cython.final
cdef class Growth:
    """The workers of one tree. The leader grows its top, with the help of one more worker for each thread."""

    cdef Context context
    cdef Worker leader
    cdef list arenas
    cdef object idle  # a queue of the workers that have no subtree
    cdef Py_ssize_t max_subtree_rows

    def __cinit__(self, Builder builder, Context context):
        arguments = context, builder.targets, builder.rows_per_weight
        helpers = [Worker(*arguments) for _ in range(context.pool.n_helpers)]
        self.context, self.leader, self.idle = context, Worker(*arguments, helpers), SimpleQueue()
        self.arenas = [(<Worker>worker).arena for worker in (self.leader, *helpers)]
        for helper in helpers:
            self.idle.put(helper)

    cdef run(self):
        """Grow the tree of the leader's `current` task."""
        cdef Tasks stack = Tasks(), subtrees = Tasks()
        cdef Py_ssize_t n_rows = self.leader.current.node.n, n_threads = self.context.pool.size
        cdef bint is_shared = is_worth_threads(self.context, n_rows, self.context.n_columns)
        cdef Py_ssize_t share = 5 * n_rows // (4 * n_threads)  # one thread's, and a little more
        with nogil:
            if self.context.params.max_leaves:
                grow_best_first(self.leader, stack)
            else:
                stack.push(&self.leader.current)
            while stack.n and not self.context.params.max_leaves:
                if is_shared and stack.items[stack.n - 1].node.n <= share:
                    self.leader.current = stack.pop()
                    subtrees.push(&self.leader.current)
                else:
                    advance(self.leader, stack)
        self.leader = None  # Its scratch is as large as the root.
        if subtrees.n:
            # Each thread gets some 32 tasks, so that all end together; but none is too small to be worth one.
            fewest = self.context.tuning.min_parallel_cells // self.context.n_columns // 4
            self.max_subtree_rows = max(n_rows // (32 * n_threads), fewest)
            self.context.pool.finish(self.grow_subtree, one_stack_each(subtrees))

    def grow_subtree(self, Tasks stack):
        """Grow the stack's one subtree, or if it is large return its two halves."""
        cdef Worker worker = self.idle.get()
        cdef bint is_large = stack.items[0].node.n > self.max_subtree_rows
        try:
            with nogil:
                advance(worker, stack)
                while stack.n and not is_large:
                    advance(worker, stack)
        finally:
            worker.release()
            self.idle.put(worker)
        return one_stack_each(stack)


cdef int advance(Worker worker, Tasks stack) except -1 nogil:
    """Take one step with the task on top; or, if it is to be packed, grow all of its subtree."""
    cdef Py_ssize_t below = stack.n - 1
    cdef Task* task = &stack.items[below]
    cdef bint has_split = task.split != NULL or task.tree_node.split != NULL
    if has_split or not should_pack(worker.context, task.node):
        return step(worker, stack)
    count_use(worker.context, PACK_SUBTREES)
    worker.unpacked = view_of(task.node)
    task.node, worker.unpacked = worker.unpacked, task.node
    if task.node.block != NULL:
        fetch_add(task.node.block, -1)
    worker.splitter.rank_matrix.pack(task.node)
    while stack.n > below:
        step(worker, stack)
    free_node(worker.unpacked)
    worker.unpacked = NULL
    return 0


cdef inline int step(Worker worker, Tasks stack) except -1 nogil:
    """Split the task on top, and leave its lighter half on top in its place."""
    worker.current = stack.pop()
    if worker.current.split == NULL:
        worker.find_split(&worker.current)
    if worker.current.split != NULL:
        worker.partition()
        stack.push(&worker.halves[1])
        stack.push(&worker.halves[0])
    return 0


cdef int grow_best_first(Worker worker, Tasks heap) except -1 nogil:
    """Always split the leaf that gains most, starting from the worker's `current` task."""
    cdef int64_t n_leaves = 1, max_leaves = worker.context.params.max_leaves
    cdef int side
    cdef Task* half
    worker.find_split(&worker.current)
    while worker.current.split != NULL:
        worker.partition()
        n_leaves += 1
        for side in range(2):
            half = &worker.halves[side]
            if n_leaves == max_leaves:
                half.node.n_segments = 0
            worker.find_split(half)
            if half.split != NULL:
                half.priority = priority_of(half.split.gain, half.tree_node.weight * half.tree_node.impurity)
                half.arrival = 2 * n_leaves + side
                heap.insert(half)
        if n_leaves == max_leaves or heap.n == 0:
            break
        worker.current = heap.pop_first()
    return 0


def best_first_splits(tree, Py_ssize_t max_leaves):
    """The nodes of a finished tree that `grow_best_first` would have split."""
    cdef Tasks heap = Tasks()
    cdef Task task
    task.node = NULL
    by_arrival, chosen = [], []
    while len(chosen) + 1 < max_leaves:
        for node in tree.children(chosen[len(chosen) - 1]) if chosen else [0]:
            if not tree.is_leaf[node]:
                gain, weight, impurity = tree.nodes[["gain", "weight", "impurity"]][node].tolist()
                task.priority, task.arrival = priority_of(gain, weight * impurity), len(by_arrival)
                by_arrival.append(node)
                heap.insert(&task)
        if heap.n == 0:
            break
        chosen.append(by_arrival[heap.pop_first().arrival])
    return chosen


cdef inline bint is_ahead(const Task* task, const Task* other) noexcept nogil:
    return task.arrival < other.arrival if task.priority == other.priority else task.priority > other.priority


@cython.final
cdef class Tasks:
    """A stack of tasks, or a binary heap with the highest priority first. It owns their nodes."""

    cdef Buffer buffer
    cdef Task* items
    cdef Py_ssize_t n

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.n):
            free_node(self.items[i].node)
        free(self.buffer.data)

    cdef inline int push(self, Task* task) except -1 nogil:
        """Take over the task's node."""
        self.items = <Task*>extend(&self.buffer, self.n + 1, sizeof(Task))
        self.items[self.n], task.node = task[0], NULL
        self.n += 1
        return 0

    cdef inline Task pop(self) noexcept nogil:
        self.n -= 1
        return self.items[self.n]

    cdef int insert(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i = self.n
        self.push(task)
        while i and is_ahead(&self.items[i], &self.items[(i - 1) // 2]):
            self.items[i], self.items[(i - 1) // 2] = self.items[(i - 1) // 2], self.items[i]
            i = (i - 1) // 2
        return 0

    cdef Task pop_first(self) noexcept nogil:
        cdef Task first = self.items[0]
        cdef Py_ssize_t i = 0, child = 1
        self.items[0] = self.pop()
        while child < self.n:
            child += child + 1 < self.n and is_ahead(&self.items[child + 1], &self.items[child])
            if not is_ahead(&self.items[child], &self.items[i]):
                break
            self.items[i], self.items[child] = self.items[child], self.items[i]
            i, child = child, 2 * child + 1
        return first


cdef list one_stack_each(Tasks tasks):
    """Move each task to a stack of its own, largest first."""
    cdef Tasks stack
    cdef Py_ssize_t i
    sizes, stacks = [], []
    for i in range(tasks.n):
        stack = Tasks()
        sizes.append(-tasks.items[i].node.n)
        stack.push(&tasks.items[i])
        stacks.append(stack)
    return [stacks[i] for i in np.argsort(sizes)]
