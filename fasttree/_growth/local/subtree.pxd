cimport cython

from fasttree._core.arena cimport NodeArena
from fasttree._core.split cimport Split


@cython.final
cdef class Rule:
    cdef Split split
    cdef NodeArena arena  # It holds the split's levels.


@cython.final
cdef class Leaf:
    cdef double* estimates     # the mean of each output, or the loss of a row of each class
    cdef double risk           # what the search minimises: `loss`, or the cost of the mistakes
    cdef double loss           # the weight times the impurity
    cdef double noise          # the mean gain of a random split, in the units of `risk`
    cdef Py_ssize_t position   # in the finished tree's arrays
    cdef double weight
    cdef Py_ssize_t n_rows
    cdef double* n_positive    # as in `NodeStats`; it follows `estimates` in memory


@cython.final
cdef class Subtree:
    cdef Leaf leaf
    cdef Rule rule  # None at a leaf
    cdef Subtree left, right
    cdef double penalty, objective
    cdef Py_ssize_t n_leaves
    cdef Py_ssize_t[3] settled  # for each kind of pass, the most leaves with which it has found no gain here


cdef Rule rule_of(const Split* split, NodeArena arena)
cdef Subtree leaf_tree(Leaf leaf)
cdef Subtree join(Leaf leaf, Rule rule, double penalty, Subtree left, Subtree right)
cdef list prunings(Subtree tree, Py_ssize_t max_leaves)
cdef list leaf_positions(Subtree tree, list positions)
