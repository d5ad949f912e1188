"""Sends rows down a finished tree."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from fasttree._crew cimport Crew
from fasttree._draft cimport NodeRow, SurrogateRow
from fasttree._fork cimport DIVIDE, LEAF, THRESHOLD, Fork, Level, Surrogate, Test, choose_branch
from fasttree._memory cimport allocate
from fasttree._table cimport FLOAT32, FLOAT64, Column, Table, value_of

import numpy as np


cdef enum:
    BATCH = 64  # rows in step, so that one's wait for memory hides the others'
    TASK_ROWS = 32768


cdef struct Descent:
    void* router
    void* crew
    const Column* columns
    const int32_t* rows  # NULL for all
    Py_ssize_t n_rows
    Py_ssize_t* ends
    bint heaviest
    int type                # of the cells, if the table is one dense matrix
    Py_ssize_t column_step  # and then the bytes from one column to the next
    int n_sweeps


ctypedef fused Cell:
    float
    double
    Column  # any table


@cython.final
cdef class Router:
    """A valid tree's tests, laid out for speed. Any number of threads may use it at once."""

    def __cinit__(
        self, const NodeRow[::1] nodes, const Level[::1] levels, const SurrogateRow[::1] surrogates,
        Py_ssize_t n_columns,
    ):
        cdef Py_ssize_t i, n = len(nodes), n_forks = 0, n_children = 0, level = 0, surrogate = 0
        cdef int32_t child, branch, heaviest
        cdef const NodeRow* node
        cdef const SurrogateRow* row
        cdef Fork* fork
        cdef double levels_down = 0, n_plain = 0
        self.nodes, self.levels, self.n_columns = nodes, levels, n_columns
        self.steps = <Step*>allocate(n, sizeof(Step))
        self.fork_index = <int32_t*>allocate(n, sizeof(int32_t))
        self.surrogates = <Surrogate*>allocate(len(surrogates), sizeof(Surrogate))
        # Sized for the worst case: pages that are never written cost nothing.
        self.forks = <Fork*>allocate(n // 2 + 1 + len(levels), sizeof(Fork))
        self.heaviest = <int32_t*>allocate(n, sizeof(int32_t))
        self.children = <int32_t*>allocate(n, sizeof(int32_t))
        for i in range(n):
            node = &nodes[i]
            self.steps[i], self.fork_index[i] = Step(NAN, 0, 0), -1
            if node.kind == LEAF:
                continue
            levels_down += node.n_rows
            n_plain += node.n_rows * (node.kind == THRESHOLD)
            self.steps[i] = Step(
                node.threshold if node.kind == THRESHOLD else NAN, node.feature, nodes[i + 1].end - i
            )
            if node.kind == THRESHOLD and node.missing >= 0 and not (
                surrogate < len(surrogates) and surrogates[surrogate].node == i
            ):
                continue
            fork = &self.forks[n_forks]
            fork[0] = Fork(
                Test(node.threshold, NULL, 0, node.feature, node.kind, False, False),
                self.surrogates + surrogate, 0, node.n_children, node.missing, n_children, 0,
            )
            level = take_levels(levels, level, i, 0, &fork.test)
            while surrogate < len(surrogates) and surrogates[surrogate].node == i:
                row = &surrogates[surrogate]
                self.surrogates[surrogate] = Surrogate(
                    Test(row.threshold, NULL, 0, row.feature, row.kind, row.flipped, False), 0, 0
                )
                fork.n_surrogates += 1
                level = take_levels(levels, level, i, fork.n_surrogates, &self.surrogates[surrogate].test)
                surrogate += 1
            child = heaviest = i + 1
            self.heaviest[n_forks] = 0
            for branch in range(node.n_children):
                self.children[n_children + branch] = child
                if nodes[child].weight > nodes[heaviest].weight * (1 + 1e-12):
                    heaviest, self.heaviest[n_forks] = child, branch
                child = nodes[child].end
            self.fork_index[i] = n_forks
            n_children += node.n_children
            n_forks += 1
        # About as many as the thresholds that a training row met in a row, up to a depth that most reach.
        self.n_sweeps = <int>min(
            max(n_plain / (levels_down - n_plain + max(nodes[0].n_rows, 1)) + 0.5, 0.0), 10.0
        )

    def __dealloc__(self):
        free(self.steps)
        free(self.fork_index)
        free(self.forks)
        free(self.surrogates)
        free(self.children)
        free(self.heaviest)

    cdef int check(self, Table table) except -1:
        if table.n_columns != self.n_columns:
            raise ValueError(f"X has {table.n_columns} columns, but the tree was grown on {self.n_columns}.")
        return 0

    cdef int32_t branch_at(self, int32_t node, const Column* columns, Py_ssize_t row) noexcept nogil:
        """The branch that a row takes at an inner node, or DIVIDE, STOP or EMPTY."""
        cdef double value
        if self.fork_index[node] >= 0:
            return choose_branch(&self.forks[self.fork_index[node]], columns, row)
        value = value_of(&columns[self.steps[node].feature], row)
        return self.nodes[node].missing if value != value else value > self.steps[node].threshold

    cdef int32_t child_at(self, int32_t node, int32_t branch) noexcept nogil:
        if self.fork_index[node] < 0:
            return node + (self.steps[node].jump if branch else 1)
        return self.children[self.forks[self.fork_index[node]].position + branch]

    cdef double share_at(self, int32_t node, int32_t child) noexcept nogil:
        """The part of a divided row that goes to a child."""
        return self.nodes[child].weight / self.nodes[node].weight

    cdef int32_t next_node(
        self, int32_t node, const Column* columns, Py_ssize_t row, bint heaviest
    ) noexcept nogil:
        """Where a row goes next; `node` if it stays."""
        if self.steps[node].jump == 0:
            return node
        cdef int32_t branch = self.branch_at(node, columns, row)
        if branch == DIVIDE and heaviest:
            branch = self.heaviest[self.fork_index[node]]
        return node if branch < 0 else self.child_at(node, branch)

    def descend(
        self, Table table not None, int n_threads=1, bint heaviest=True, const int32_t[::1] rows=None
    ):
        """The node at which each row, or each of `rows`, ends.

        A divided row takes the `heaviest` branch, or else stops.
        """
        self.check(table)
        result = np.empty(table.n_rows, np.intp)
        cdef Py_ssize_t[::1] ends = result
        cdef Descent descent = Descent(
            <void*>self, NULL, table.columns, NULL, table.n_rows, &ends[0], heaviest, -1, table.column_step,
            self.n_sweeps,
        )
        if rows is not None:
            descent.rows, descent.n_rows = &rows[0], len(rows)
        if table.is_matrix:
            descent.type = table.columns.type
        cdef Crew crew
        if descent.n_rows <= TASK_ROWS:
            with nogil:
                descend_rows(self, &descent, 0, descent.n_rows)
        else:
            with Crew(n_threads) as crew:
                descent.crew = <void*>crew
                with nogil:
                    crew.run(descend_task, &descent, (descent.n_rows + TASK_ROWS - 1) // TASK_ROWS)
        return result if rows is None else result[rows]


cdef Py_ssize_t take_levels(
    const Level[::1] levels, Py_ssize_t start, int32_t node, int32_t rank, Test* test
) noexcept:
    """Give a test its levels, which begin at `start` if it has any. Returns where they stop."""
    cdef Py_ssize_t stop = start
    while stop < len(levels) and levels[stop].node == node and levels[stop].rank == rank:
        stop += 1
    if stop > start:
        test.levels, test.n_levels = &levels[start], stop - start
    return stop


cdef int descend_task(void* context, int thread, Py_ssize_t task) except -1 nogil:
    cdef const Descent* descent = <Descent*>context
    descend_rows(
        <Router>descent.router, descent, task * TASK_ROWS, min((task + 1) * TASK_ROWS, descent.n_rows)
    )
    return (<Crew>descent.crew).poll()


cdef void descend_rows(
    Router router, const Descent* descent, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Sweep a batch of rows down plain thresholds a few levels at a time. Between sweeps, take rows past
    any other kind of node, and replace those that have arrived."""
    cdef const Step* steps = router.steps
    cdef Py_ssize_t[BATCH] rows, nodes
    cdef Py_ssize_t i, node, n_before, n = 0
    cdef int _
    cdef bint arrived
    while n or start < stop:
        while n < BATCH and start < stop:
            rows[n], nodes[n] = start if descent.rows == NULL else descent.rows[start], 0
            n, start = n + 1, start + 1
        for _ in range(descent.n_sweeps):
            if descent.type == FLOAT32:
                sweep(<float*>NULL, steps, descent, rows, nodes, n)
            elif descent.type == FLOAT64:
                sweep(<double*>NULL, steps, descent, rows, nodes, n)
            else:
                sweep(<Column*>NULL, steps, descent, rows, nodes, n)
        n_before, n = n, 0
        for i in range(n_before):
            node = nodes[i]
            arrived = steps[node].jump == 0
            if not arrived:
                node = router.next_node(node, descent.columns, rows[i], descent.heaviest)
                arrived = (node == nodes[i]) | (steps[node].jump == 0)
            descent.ends[rows[i]] = node
            rows[n], nodes[n] = rows[i], node
            n += not arrived


cdef inline void sweep(
    Cell* kind, const Step* steps, const Descent* descent, const Py_ssize_t* rows, Py_ssize_t* nodes,
    Py_ssize_t n,
) noexcept nogil:
    """Move each row down one level, with no branch. A NaN on either side of the test holds it back."""
    cdef const Column* columns = descent.columns
    cdef const char* cells = columns.cells
    cdef Py_ssize_t i, row_step = columns.stride, column_step = descent.column_step
    cdef const Step* step
    cdef double value
    for i in range(n):
        step = &steps[nodes[i]]
        if Cell is Column:
            value = value_of(&columns[step.feature], rows[i])
        else:
            value = (<const Cell*>(cells + rows[i] * row_step + step.feature * column_step))[0]
        nodes[i] += (step.threshold >= value) + (step.jump & -<int32_t>(value > step.threshold))
