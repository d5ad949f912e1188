"""The two steps of growth: find a node's split, and partition its rows into two halves.

A multiway split is partitioned in halves too, again and again, until each part is one branch. So all the
algorithms share one partition, and only a few copies of a divided row are ever alive at once. Where
rows are divided, the branches that will be leaves are finished first, and the halving passes over them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free

from fasttree._columns.node cimport Node, drop_empty_segments, free_node, view_of
from fasttree._columns.partition cimport Partition, Partitioner
from fasttree._columns.shared cimport finish_segment, read_cells, with_own_segments
from fasttree._columns.sides cimport Halves, mark_sides
from fasttree._columns.stats cimport NodeStats, NodeSummary, Targets, impurity_of, is_pure, scalar_sum
from fasttree._core.arena cimport Count, GrowingNode, NodeArena, children_of, counts_of
from fasttree._core.enums cimport DIVIDE, LEARN, LEFT, SURROGATE, UNKNOWN, WEIGHT
from fasttree._core.memory cimport fetch_add, reserve
from fasttree._core.split cimport Split, fall_back
from fasttree._core.table cimport ColumnView, prefetch_cells
from fasttree._core.thread_pool cimport PerThread, check_interrupt
from fasttree._growth.branches cimport BranchRows
from fasttree._growth.surrogates cimport SurrogateSearch
from fasttree._search.code_scanner cimport CodeScanner
from fasttree._search.context cimport SORT_SUBTREES, Context, Params, count_use
from fasttree._search.level_counts cimport count_levels, hand_down_levels
from fasttree._search.node_histograms cimport hand_down
from fasttree._search.scanner cimport ColumnScanner
from fasttree._search.screen cimport Screen
from fasttree._search.strategy cimport has_screen, is_worth_threads, max_refinement

from fasttree._growth.multiway import C45Splitter, ID3Splitter
from fasttree._search.medians import MedianScanner

SPLITTERS = Splitter, ID3Splitter, C45Splitter  # in the order of `Algorithm`


cdef enum:
    PREFETCHED_ROWS = 64


@cython.final
cdef class Worker:
    """One thread's tools. It owns every node that its fields point to, so a failure leaks none.

    With `helpers`, which are one worker for each of the pool's threads, it shares a large node among them.
    """

    def __cinit__(
        self, Context context not None, Targets targets not None, double rows_per_weight, helpers=()
    ):
        scanner_type = MedianScanner if context.criterion.uses_medians else ColumnScanner
        screen = None
        if has_screen(context, targets):
            scanner_type, screen = CodeScanner, Screen(context, targets, len(helpers) > 0)
        self.context, self.targets, self.rows_per_weight = context, targets, rows_per_weight
        self.summary = NodeSummary(targets, context.pool, context.instruction_set)
        self.surrogates = SurrogateSearch(context)
        scanner = scanner_type(context, context.criterion)
        splitters = [(<Worker>helper).splitter for helper in helpers]
        self.splitter = SPLITTERS[<int>context.params.algorithm](context, scanner, splitters, screen)
        self.partitioner = Partitioner(context.instruction_set, context.tuning.max_cached_rows)
        self.helpers = PerThread([(<Worker>helper).partitioner for helper in helpers]) if helpers else None
        self.arena, self.branch_rows = NodeArena(), BranchRows()
        # Classes need an estimate only for a monotonic constraint to move.
        self.n_values = context.direction != NULL if targets.n_classes else targets.n_outputs

    def __dealloc__(self):
        self.release()
        free(self.sides.data)

    cdef void release(self) noexcept nogil:
        free_node(self.current.node)
        free_node(self.halves[0].node)
        free_node(self.halves[1].node)
        free_node(self.moving.left)
        free_node(self.moving.right)
        self.current.node = self.halves[0].node = self.halves[1].node = NULL
        self.moving.left = self.moving.right = NULL

    cdef int measure(self, const Node* node) except -1 nogil:
        """Fill in `summary.stats`."""
        self.summary.summarize(node)
        return 0 if self.summary.stats.is_pure else self.context.criterion.measure(self.summary)

    cdef int examine(self, Task* task) except -1 nogil:
        """Fill in the task's tree node, and give the task a split unless it is a leaf."""
        cdef const NodeStats* stats = &self.summary.stats
        cdef GrowingNode* tree_node = task.tree_node
        cdef const Params* params = &self.context.params
        cdef Py_ssize_t i
        self.splitter.scanner.node = NULL  # Another node may now have the address of the one last searched.
        self.measure(task.node)
        tree_node.n_rows, tree_node.weight = task.node.n, stats.sample_weight
        tree_node.impurity = impurity_of(stats)
        if tree_node.split != NULL:  # The split was forced.
            task.split = tree_node.split
        elif (
            task.node.n_segments and not stats.is_pure and is_large_enough(self, task.node, task.depth)
            and may_survive_pruning(params, stats)
        ):
            if not evaluate_features(self, task):
                sort_node(self, task)
                evaluate_features(self, task)
            self.splitter.choose(self.arena, &task.split)
        store_estimates(self, task)
        if task.split != NULL:
            return 0
        for i in range(task.node.n if stats.is_pure and self.in_pure_leaf != NULL else 0):
            self.in_pure_leaf[task.node.rows[i]] = True
        return report_leaf(self)

    cdef int find_split(self, Task* task) except -1 nogil:
        """Examine a task, and make it ready for `partition` or, if it is a leaf, free its rows."""
        self.examine(task)
        if task.split != NULL:
            task.first, task.stop = 0, task.split.n_children
        else:
            free_node(task.node)
            task.node = NULL
        return 0

    cdef int partition(self) except -1 nogil:
        """Turn `current`, which has a split, into `halves`. Depth-first growth gets the lighter first."""
        cdef Task* task = &self.current
        cdef uint8_t* sides = <uint8_t*>reserve(&self.sides, task.node.n + 8, 1)
        if make_halves(self, sides) and not self.context.params.max_leaves:
            self.halves[0], self.halves[1] = self.halves[1], self.halves[0]
        if task.node.n > PREFETCHED_ROWS and self.context.shared is None:
            prefetch_rows(self, self.halves[0].node)
            prefetch_rows(self, self.halves[1].node)
        free_node(task.node)
        task.node = NULL
        return 0

    cdef int bound_estimates(self, const Task* task, Task* halves) except -1 nogil:
        """Under a monotonic split, the mean of the children's estimates parts their subtrees' ranges."""
        cdef int side, direction = self.context.direction[task.split.condition.feature]
        cdef double middle = 0
        if not direction:
            return 0
        for side in range(2):
            self.measure(halves[side].node)
            middle += node_estimate(&self.summary.stats, 0) / 2
        halves[direction < 0].upper = halves[direction > 0].lower = min(max(middle, task.lower), task.upper)
        return 0

    cdef int copy_left(
        self, const Node* node, const uint8_t* sides, bint weighted, Node** result
    ) except -1 nogil:
        """Copy the rows that `sides` marks LEFT into a node of their own."""
        self.moving.parent = node
        self.partitioner.copy_rows(&self.moving, sides, LEFT, LEFT, weighted)
        move_segments(self)
        result[0], self.moving.left = self.moving.left, NULL
        return 0

    cdef int split_by(
        self, const Node* node, const uint8_t* sides, int32_t depth, Node** left, Node** right
    ) except -1 nogil:
        """Partition a node in place, into children at `depth`. One that cannot be split gets no columns."""
        self.moving.parent = node
        self.partitioner.split_rows(&self.moving, sides)
        if not may_split(self, self.moving.left, depth):
            self.moving.left.n_segments = 0
        if not may_split(self, self.moving.right, depth):
            self.moving.right.n_segments = 0
        move_segments(self)
        left[0], right[0] = self.moving.left, self.moving.right
        self.moving.left = self.moving.right = NULL
        return 0


cdef inline int report_leaf(Worker self) except -1 nogil:
    """Count the rows of the node last measured as done."""
    # `rows_per_weight` is infinite if C4.5 is given almost no weight at all.
    self.rows_done += min(self.summary.stats.sample_weight * self.rows_per_weight, 2.0 ** 31)
    if self.rows_done >= 256:  # The threads share the counter, so it is not updated for every leaf.
        fetch_add(&self.context.pool.progress, <int64_t>self.rows_done)
        self.rows_done -= <int64_t>self.rows_done
    return check_interrupt(self.context.pool, &self.work_done, self.summary.stats.n_rows + 32)


cdef inline int store_estimates(Worker self, const Task* task) except -1 nogil:
    """Keep the node's estimates as observed, and its class counts if it may end up a leaf."""
    cdef const NodeStats* stats = &self.summary.stats
    cdef GrowingNode* tree_node = task.tree_node
    cdef double* values = &tree_node.contents.value
    cdef Py_ssize_t i
    if stats.is_classification and (task.split == NULL or self.context.params.max_leaves):
        tree_node.n_counts = stats.n_targets
        self.arena.n_counts += stats.n_targets
    if stats.is_classification or self.n_values > 1:
        values = <double*>self.arena.take(self.n_values * sizeof(double) + tree_node.n_counts * sizeof(Count))
        tree_node.contents.values = values
    for i in range(self.n_values):
        values[i] = node_estimate(stats, i)
    for i in range(tree_node.n_counts):
        counts_of(tree_node, self.n_values)[i] = Count(stats.class_weights[i], 0, stats.labels[i])
    return 0


cdef inline double node_estimate(const NodeStats* stats, Py_ssize_t output) noexcept nogil:
    """A regression's estimate, or the share of the label 1, which is the last class if it is present."""
    if not stats.is_classification:
        return stats.estimates[output]
    return <double>scalar_sum(stats, stats.total) / stats.total[WEIGHT] * stats.labels[stats.n_targets - 1]


cdef inline bint may_split(Worker self, const Node* node, int32_t depth) noexcept nogil:
    """Whether the node is impure and within the limits. If not, its columns need not be partitioned."""
    return is_large_enough(self, node, depth) and not is_pure(self.targets, node)


cdef inline bint is_large_enough(Worker self, const Node* node, int32_t depth) noexcept nogil:
    cdef const Params* params = &self.context.params
    cdef Py_ssize_t i
    cdef double weight = node.n
    if not within_limits(params, depth, node.n):
        return False
    if node.weights != NULL:
        weight = 0
        for i in range(node.n):
            weight += node.weights[i]
            if weight >= params.min_split_weight:
                break
    return weight >= params.min_split_weight


cdef inline int evaluate_features(Worker self, const Task* task) except -1 nogil:
    """Search the node last measured. False if it had better be sorted first."""
    cdef const Node* node = task.node
    count_levels(self.context, self.targets, task.node, self.helpers is not None)
    self.splitter.start(node, &self.summary.stats, node.n_segments, task.seed, task.lower, task.upper)
    return self.splitter.evaluate_features(-INFINITY, max_refinement(self.context, node, task.depth))


cdef int sort_node(Worker self, Task* task) except -1 nogil:
    """Give a node of shared codes segments of its own. Its rows keep their ids, so its summary holds."""
    cdef Py_ssize_t i, n_segments = task.node.n_segments
    count_use(self.context, SORT_SUBTREES)
    self.moving.parent, self.moving.left = task.node, with_own_segments(task.node)
    read_cells(self.moving.left, self.context.columns, self.context.pool)
    if self.helpers is not None and is_worth_threads(self.context, task.node.n, n_segments):
        self.context.pool.run(sort_on_thread, <void*>self, n_segments)
    else:
        for i in range(n_segments):
            sort_segment(self, self.splitter, i)
    drop_empty_segments(self.moving.left)
    free_node(task.node)
    task.node, self.moving.left = self.moving.left, NULL
    return 0


cdef int sort_on_thread(void* worker, int thread, Py_ssize_t index) except -1 nogil:
    return sort_segment(<Worker>worker, <Splitter>(<Worker>worker).splitter.helpers.items[thread], index)


cdef inline int sort_segment(Worker self, Splitter splitter, Py_ssize_t index) except -1 nogil:
    return finish_segment(
        self.moving.left, self.moving.parent, index, self.context.columns,
        (<CodeScanner>splitter.scanner).encoder,
    )


cdef inline void prefetch_rows(Worker self, const Node* node) noexcept nogil:
    """Start fetching a small subtree's rows, if each row's cells lie side by side in the table.

    Its thresholds will read some cell of many of them, and would otherwise wait for each in turn.
    """
    if node.n <= PREFETCHED_ROWS and node.n_segments:
        prefetch_cells(self.context.columns, self.context.n_columns, node.rows, node.n)


cdef int make_halves(Worker self, uint8_t* sides) except -1 nogil:
    """Part the task's branches at the middle one. Returns whether the first half is the heavier."""
    cdef const Task* task = &self.current
    cdef const Node* node = task.node
    cdef Split* split = task.split
    cdef const ColumnView* columns = self.context.columns
    cdef const uint8_t* codes = NULL
    cdef int32_t middle = (task.first + task.stop) // 2
    cdef Py_ssize_t i
    task.tree_node.split = split
    self.halves[0], self.halves[1] = half_of(task, task.first, middle), half_of(task, middle, task.stop)
    if node.codes != NULL:
        codes = (<CodeScanner>self.splitter.scanner).gathered(node, split.condition.feature)
    cdef Halves halves = Halves(
        self.halves[0].first, self.halves[0].stop, self.halves[1].first, self.halves[1].stop
    )
    cdef bint some_unknown = mark_sides(node, split, halves, columns, codes, sides)
    if some_unknown and split.missing == DIVIDE:
        return divide_rows(self, sides)
    if self.context.params.missing == SURROGATE:
        self.surrogates.complete(split, node, sides, self.arena)
    for i in range(node.n if some_unknown else 0):
        if sides[i] == UNKNOWN:
            sides[i] = fall_back(split, columns, node.rows[i]) >= middle
    split_in_place(self, sides)
    if self.context.params.missing == LEARN and not some_unknown:
        split.missing = default_side(self.halves[0].node.n, self.halves[1].node.n)
    if self.context.direction != NULL:
        self.bound_estimates(task, self.halves)
    return self.halves[0].node.n > self.halves[1].node.n


cdef inline Task half_of(const Task* task, int32_t first, int32_t stop) noexcept nogil:
    """The task of some branches, less the finished ones at each end."""
    cdef Task half = task[0]
    while is_finished(task.split, first):
        first += 1
    while is_finished(task.split, stop - 1):
        stop -= 1
    half.node, half.first, half.stop = NULL, first, stop
    return make_child(task, first) if stop - first == 1 else half


cdef inline bint is_finished(const Split* split, int32_t branch) noexcept nogil:
    return children_of(split)[branch].n_rows != 0


cdef inline double share_of(const Split* split, const Task* half) noexcept nogil:
    cdef double share = 0
    cdef int32_t i
    for i in range(half.first, half.stop):
        share += 0 if is_finished(split, i) else children_of(split)[i].contents.share
    return share


cdef int split_in_place(Worker self, const uint8_t* sides) except -1 nogil:
    self.moving.parent = self.current.node
    self.partitioner.split_rows(&self.moving, sides)
    drop_segments_if_leaf(self, &self.halves[0], self.moving.left)
    drop_segments_if_leaf(self, &self.halves[1], self.moving.right)
    move_segments(self)
    self.halves[0].node, self.halves[1].node = self.moving.left, self.moving.right
    self.moving.left = self.moving.right = NULL
    return 0


cdef int divide_rows(Worker self, const uint8_t* sides) except -1 nogil:
    """Give each half its own rows and all the missing ones. Returns whether the first half is the heavier."""
    cdef const Task* task = &self.current
    cdef Py_ssize_t i, n_missing = 0
    cdef int side
    if task.stop - task.first == task.split.n_children > 2:
        finish_leaves(self)
    for i in range(task.node.n):
        n_missing += sides[i] == UNKNOWN
    for side in range(2):
        # If most rows are missing, a copy for several branches would be hardly smaller than the node itself.
        if self.halves[side].split != NULL and 2 * n_missing > task.node.n:
            self.halves[side].node = view_of(task.node)
        else:
            copy_half(self, sides, side)
    return share_of(task.split, &self.halves[0]) > share_of(task.split, &self.halves[1])


cdef int finish_leaves(Worker self) except -1 nogil:
    """Finish the branches that cannot be split, from their class weights alone.

    A branch at either end of a half is left to the partition, so that the halves and their marks stay valid.
    """
    cdef const Task* task = &self.current
    cdef const Node* merged = &self.branch_rows.merged
    cdef const NodeStats* stats = &self.summary.stats
    cdef Task leaf
    cdef int32_t branch, n_rows
    cdef double share
    self.branch_rows.group(task.node, task.split, self.context.columns, self.targets.labels)
    for branch in range(task.first + 1, task.stop - 1):
        if branch + 1 == self.halves[0].stop or branch == self.halves[1].first:
            continue
        leaf = half_of(task, branch, branch + 1)
        share = leaf.tree_node.contents.share
        n_rows = self.branch_rows.merge(branch, share if share > self.context.params.negligible else 0)
        if not may_split(self, merged, leaf.depth):
            self.measure(merged)
            leaf.tree_node.n_rows, leaf.tree_node.weight = n_rows, stats.sample_weight
            leaf.tree_node.impurity = impurity_of(stats)
            store_estimates(self, &leaf)
            report_leaf(self)
    return 0


cdef int copy_half(Worker self, const uint8_t* sides, int side) except -1 nogil:
    """Copy one side's rows and the missing ones, which take their share once the half is one branch."""
    cdef Task* half = &self.halves[side]
    cdef double share = half.tree_node.contents.share if half.split == NULL else 1
    cdef bint takes_missing = share > self.context.params.negligible
    cdef Py_ssize_t i
    self.moving.parent = self.current.node
    self.partitioner.copy_rows(&self.moving, sides, side, UNKNOWN if takes_missing else side, takes_missing)
    if takes_missing and share != 1:
        for i in range(self.moving.parent.n):
            if sides[i] == UNKNOWN:
                self.moving.left.weights[self.moving.renumbering.new_id[i]] *= share
    drop_segments_if_leaf(self, half, self.moving.left)
    move_segments(self)
    half.node, self.moving.left = self.moving.left, NULL
    return 0


cdef inline void drop_segments_if_leaf(Worker self, const Task* half, Node* node) noexcept nogil:
    if half.split == NULL and (self.is_last_split or not may_split(self, node, half.depth)):
        node.n_segments = 0


cdef struct SegmentJob:
    void** partitioners
    const Partition* partition


cdef int move_on_thread(void* context, int thread, Py_ssize_t index) except -1 nogil:
    cdef const SegmentJob* job = <SegmentJob*>context
    return (<Partitioner>job.partitioners[thread]).move_segments(job.partition, index, index + 1)


cdef inline int hand_down_counts(Worker self, Node* parent) except -1 nogil:
    cdef Node* left = self.moving.left
    cdef Node* right = self.moving.right
    if parent.histograms != NULL:
        hand_down(self.context, self.targets, parent, left, right, self.helpers is not None)
    if parent.level_counts != NULL:
        hand_down_levels(self.context, self.targets, parent, left, right, self.helpers is not None)
    return 0


cdef int move_segments(Worker self) except -1 nogil:
    """Finish a partition whose rows have moved."""
    cdef const Node* parent = self.moving.parent
    cdef Py_ssize_t stop, start = 0
    cdef SegmentJob job
    if parent.codes != NULL:  # Shared segments stay where they are.
        return 0 if self.moving.right == NULL else hand_down_counts(self, <Node*>parent)
    if self.moving.left.n_segments == 0 and (self.moving.right == NULL or self.moving.right.n_segments == 0):
        return 0
    if self.helpers is not None and is_worth_threads(self.context, parent.n, parent.n_segments):
        job = SegmentJob(self.helpers.items, &self.moving)
        self.context.pool.run(move_on_thread, &job, parent.n_segments)
    else:
        while start < parent.n_segments:  # About a million cells are moved between checks for Ctrl-C.
            stop = min(start + 1 + 1000000 // parent.n, parent.n_segments)
            self.partitioner.move_segments(&self.moving, start, stop)
            check_interrupt(self.context.pool, &self.work_done, (stop - start) * parent.n)
            start = stop
    drop_empty_segments(self.moving.left)
    if self.moving.right != NULL:
        drop_empty_segments(self.moving.right)
    return 0
