# How a node sends a row to a child: one definition for growing, pruning and predicting.
from libc.stdint cimport int16_t, int32_t

from fasttree._core.enums cimport EMPTY, ONE_LEVEL, SUBSET, THRESHOLD, UNDECIDED
from fasttree._core.table cimport ColumnView, value_of


cdef struct Level:
    int32_t node
    int32_t rank  # 0 for the node's own condition, then 1 and up for its surrogates
    int32_t code
    int32_t branch


cdef struct Condition:
    double threshold
    const Level* levels  # by ascending code
    int32_t n_levels
    int32_t feature
    int32_t kind
    int16_t flipped      # A surrogate may send its low values right.
    int16_t is_fine      # Whether float32 can apply the threshold; `Tree` defines the values.


cdef struct Surrogate:
    Condition condition
    double agreement, adjusted


cdef struct Split:
    Condition condition
    const Surrogate* surrogates
    int32_t n_surrogates
    int32_t n_children
    int32_t missing   # the branch of a row that no condition can place, or DIVIDE or STOP
    int32_t position  # the first position on the right of a threshold that a scan found; otherwise -1
    double gain


cdef inline int32_t apply_condition(const Condition* condition, double value) noexcept nogil:
    cdef const Level* level = condition.levels
    cdef Py_ssize_t n = condition.n_levels
    if value != value:
        return UNDECIDED
    if condition.kind == THRESHOLD:
        return (value > condition.threshold) ^ condition.flipped
    while n > 1:  # A mask takes the place of a branch, which would be mispredicted.
        level += n // 2 & -<Py_ssize_t>(level[n // 2].code <= value)
        n -= n // 2
    if n and level.code == value:
        return level.branch
    return UNDECIDED if condition.kind == SUBSET else 1 if condition.kind == ONE_LEVEL else EMPTY


cdef inline int32_t fall_back(const Split* split, const ColumnView* columns, Py_ssize_t row) noexcept nogil:
    """Place a row that the node's own condition could not."""
    cdef const Condition* condition
    cdef int32_t i, branch
    for i in range(split.n_surrogates):
        condition = &split.surrogates[i].condition
        branch = apply_condition(condition, value_of(&columns[condition.feature], row))
        if branch != UNDECIDED:
            return branch
    return split.missing


cdef inline int32_t choose_branch(
    const Split* split, const ColumnView* columns, Py_ssize_t row
) noexcept nogil:
    cdef int32_t branch = apply_condition(&split.condition, value_of(&columns[split.condition.feature], row))
    return fall_back(split, columns, row) if branch == UNDECIDED else branch
