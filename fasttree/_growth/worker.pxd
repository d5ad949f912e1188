cimport cython
from libc.math cimport frexp, ldexp, rint
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fasttree._columns.node cimport Node
from fasttree._columns.partition cimport Partition, Partitioner
from fasttree._columns.stats cimport NodeStats, NodeSummary, Targets
from fasttree._core.arena cimport GrowingNode, NodeArena, children_of
from fasttree._core.enums cimport TARGET, WEIGHT
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport Buffer
from fasttree._core.split cimport Split
from fasttree._core.thread_pool cimport PerThread
from fasttree._criterion cimport TIE_TOLERANCE
from fasttree._growth.branches cimport BranchRows
from fasttree._growth.surrogates cimport SurrogateSearch
from fasttree._search.context cimport Context, Params
from fasttree._splitter cimport Splitter


cdef struct Task:
    # A node that needs a split; or, once it has one, the rows of branches `first` up to `stop` to partition.
    Node* node  # The task owns it.
    GrowingNode* tree_node
    Split* split
    int32_t first, stop
    int32_t depth
    uint64_t seed
    double lower, upper  # monotonic bounds on the estimates
    double priority      # Best-first growth goes by this gain,
    int64_t arrival      # and then by the order of arrival.


@cython.final
cdef class Worker:
    cdef Context context
    cdef Targets targets
    cdef NodeSummary summary
    cdef Splitter splitter
    cdef SurrogateSearch surrogates
    cdef BranchRows branch_rows
    cdef Partitioner partitioner
    cdef PerThread helpers  # the partitioners among which a large node's columns are shared; may be None
    cdef NodeArena arena
    cdef Py_ssize_t n_values  # the estimates that each node stores
    cdef Task current
    cdef Task[2] halves  # what `partition` made of `current`
    cdef bint is_last_split  # Best-first growth will not split the halves, so they need no columns.
    cdef Partition moving
    cdef Buffer sides
    cdef uint8_t* in_pure_leaf  # by the table's row; may be NULL
    cdef double rows_per_weight, rows_done
    cdef int64_t work_done

    cdef void release(self) noexcept nogil
    cdef int measure(self, const Node* node) except -1 nogil
    cdef int examine(self, Task* task) except -1 nogil
    cdef int find_split(self, Task* task) except -1 nogil
    cdef int partition(self) except -1 nogil
    cdef int bound_estimates(self, const Task* task, Task* halves) except -1 nogil
    cdef int copy_left(
        self, const Node* node, const uint8_t* sides, bint weighted, Node** result
    ) except -1 nogil
    cdef int split_by(
        self, const Node* node, const uint8_t* sides, int32_t depth, Node** left, Node** right
    ) except -1 nogil


cdef inline Task make_child(const Task* task, int32_t branch) noexcept nogil:
    """The task of one branch of a split, without its rows."""
    return Task(
        NULL, &children_of(task.split)[branch], NULL, branch, branch + 1, task.depth + 1,
        mix(task.seed, branch), task.lower, task.upper, task.priority, task.arrival,
    )


cdef inline bint within_limits(const Params* params, int64_t depth, int64_t n_rows) noexcept nogil:
    """Whether a node is shallow enough and large enough to split."""
    return depth < params.max_depth and n_rows >= params.min_split_rows


cdef inline bint may_survive_pruning(const Params* params, const NodeStats* stats) noexcept nogil:
    """False where pruning would be sure to remove whatever grew below a measured node."""
    cdef int64_t heaviest = 0
    cdef Py_ssize_t k
    if params.stop_errors > 0:
        for k in range(stats.n_targets):
            heaviest = max(heaviest, stats.total[TARGET + k])
        if (stats.total[WEIGHT] - heaviest) * stats.weight_unit < params.stop_errors:
            return False
    return not (params.stop_loss > 0 and stats.loss * stats.gain_unit < params.stop_loss)


cdef inline int32_t default_side(int64_t n_left, int64_t n_right) noexcept nogil:
    """A split that met no missing value sends one to its larger side, and right on a tie."""
    return n_right >= n_left


cdef inline double priority_of(double gain, double loss) noexcept nogil:
    """A leaf's rank in best-first growth: its gain to 32 bits, so that rounding does not decide a tie."""
    cdef int exponent
    cdef double digits = rint(ldexp(frexp(gain, &exponent), 32))
    return ldexp(digits, exponent - 32) if gain > TIE_TOLERANCE * loss else 0
