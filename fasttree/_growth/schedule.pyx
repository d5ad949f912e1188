"""Growth: the order in which nodes are split, and on which threads.

A node too large to be any one thread's share is split by all of them, a column each. Below that, every task
is a subtree. A large one is split only once, and its two children go back to the pool as new tasks.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from fasttree._columns.node cimport free_node
from fasttree._columns.stats cimport Targets
from fasttree._core.memory cimport extend
from fasttree._growth.packed_subtrees cimport grow_packed
from fasttree._growth.worker cimport Task, Worker, priority_of
from fasttree._search.context cimport Context
from fasttree._search.strategy cimport is_worth_threads, should_pack

from queue import SimpleQueue

import numpy as np


@cython.final
cdef class Growth:
    """The workers of one tree. The leader grows its top, with the help of one more worker for each thread.

    If it is `alone`, the leader grows all of it, and the pool's other threads are free to grow other trees.
    """

    def __cinit__(
        self, Context context not None, Targets targets not None, double rows_per_weight, bint alone
    ):
        arguments = context, targets, rows_per_weight
        helpers = [Worker(*arguments) for _ in range(0 if alone else context.pool.n_helpers)]
        self.context, self.leader, self.idle = context, Worker(*arguments, helpers), SimpleQueue()
        self.arenas = [(<Worker>worker).arena for worker in (self.leader, *helpers)]
        for helper in helpers:
            self.idle.put(helper)

    cdef run(self):
        """Grow the tree of the leader's `current` task."""
        cdef Tasks stack = Tasks(), subtrees = Tasks()
        cdef Py_ssize_t n_rows = self.leader.current.node.n, n_threads = self.context.pool.size
        cdef bint is_shared = self.leader.helpers is not None and is_worth_threads(
            self.context, n_rows, self.context.n_columns
        )
        cdef Py_ssize_t share = 5 * n_rows // (4 * n_threads)  # one thread's, and a little more
        stack.push(&self.leader.current)
        if self.context.params.max_leaves:
            return BestFirst(self.leader).grow(stack, self.context.params.max_leaves)
        with nogil:
            while stack.n:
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
    cdef const Task* task = &stack.items[stack.n - 1]
    cdef bint has_split = task.split != NULL or task.tree_node.split != NULL
    if has_split or not should_pack(worker.context, worker.targets, task.node):
        return step(worker, stack)
    worker.current = stack.pop()
    return grow_packed(worker)


cdef inline int step(Worker worker, Tasks stack) except -1 nogil:
    """Finish the task on top as a leaf, or replace it by its two halves with the lighter on top."""
    worker.current = stack.pop()
    if worker.current.split == NULL:
        worker.find_split(&worker.current)
    if worker.current.split != NULL:
        worker.partition()
        stack.push(&worker.halves[1])
        stack.push(&worker.halves[0])
    return 0


cdef class BestFirst:
    """Always splits the leaf that gains most. The local search extends its two steps, to record them."""

    def __init__(self, Worker worker not None):
        self.worker = worker

    cdef int grow(self, Tasks leaves, int64_t max_leaves) except -1:
        """Grow on from some leaves, which are the first to arrive. Each split's halves come next."""
        cdef Py_ssize_t i, n_leaves = leaves.n
        cdef Tasks heap = Tasks()
        self.n_arrived = 0
        with nogil:
            for i in range(n_leaves):
                if n_leaves >= max_leaves:
                    leaves.items[i].node.n_segments = 0
                enqueue(self, &leaves.items[i], heap)
            while heap.n and n_leaves < max_leaves:
                n_leaves += 1
                self.worker.current, self.worker.is_last_split = heap.pop_first(), n_leaves == max_leaves
                self.partition()
                enqueue(self, &self.worker.halves[0], heap)
                enqueue(self, &self.worker.halves[1], heap)
        return 0

    cdef int find_split(self, Task* task) except -1 nogil:
        return self.worker.find_split(task)

    cdef int partition(self) except -1 nogil:
        return self.worker.partition()


cdef int enqueue(BestFirst self, Task* task, Tasks heap) except -1 nogil:
    """Measure a new leaf and, if it has a split, let it wait for its turn."""
    task.arrival = self.n_arrived
    self.n_arrived += 1
    self.find_split(task)
    if task.split != NULL:
        task.priority = priority_of(task.split.gain, task.tree_node.weight * task.tree_node.impurity)
        heap.insert(task)
    return 0


def best_first_splits(tree, Py_ssize_t max_leaves):
    """The nodes of a finished tree that `BestFirst` would have split."""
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

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.n):
            free_node(self.items[i].node)
        free(self.buffer.data)

    cdef int push(self, Task* task) except -1 nogil:
        """Take over the task's node."""
        self.items = <Task*>extend(&self.buffer, self.n + 1, sizeof(Task))
        self.items[self.n], task.node = task[0], NULL
        self.n += 1
        return 0

    cdef Task pop(self) noexcept nogil:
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
