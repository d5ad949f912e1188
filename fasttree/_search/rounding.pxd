from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport NodeStats, Targets
from fasttree._criterion cimport Criterion
from fasttree._simd.kernels cimport CUT_BITS, MAX_SCREENED_TARGETS, ScreenedNode


cdef extern from *:
    # A key keeps 13 bits of its bound, so 14 of the root. The rest of this share is for float32.
    const double KEY_MARGIN "8e-5"


cdef struct Errors:
    # Sums over some rows, where u is a row's integer weight and e is how far that was rounded.
    double inverse_weights  # of 1 / u
    double weight_errors    # of e**2 / u


cdef struct Rounding:
    # How rows become 32-bit integers. Each scale multiplies a real number.
    double weight_scale, target_scale
    double square_scale  # This one multiplies the square of an integer target, over its integer weight.
    double squares       # No less than sum(u * (target - centre)**2), in those integers.
    Errors errors
    double[MAX_SCREENED_TARGETS] centres


cdef struct Conversion:
    # A cut whose key has the bound B gains at most unit * (sqrt(B) * (1 + margin) + error)**2.
    double unit, margin, error
    double excess  # how far a bound from logarithms may be above the gain


cdef void round_for_histograms(Rounding* rounding, const Node* node, const NodeStats* stats) noexcept nogil
cdef void write_entries(
    const Rounding* rounding, Targets targets, const Node* node, Py_ssize_t start, Py_ssize_t n,
    Py_ssize_t output, int sign, uint32_t* entries, Errors* errors,
) noexcept nogil
cdef void write_payloads(
    Rounding* rounding, Targets targets, const Node* node, const NodeStats* stats, int32_t* payloads
) noexcept nogil
cdef Conversion describe_node(
    ScreenedNode* screened, const Rounding* rounding, const Node* node, const NodeStats* stats,
    Targets targets, Criterion criterion,
) noexcept nogil


cdef inline bint rounds_weights(const Node* node) noexcept nogil:
    """Histograms take counts as they are, and the sum of 1 / u is then at most the number of rows."""
    return node.weights != NULL and not node.has_counts


cdef inline float bound_of(int32_t key) noexcept nogil:
    cdef float bound
    key &= ~CUT_BITS
    memcpy(&bound, &key, sizeof(float))
    return bound


cdef inline int32_t key_of_bound(double exact) noexcept nogil:
    cdef float bound = <float>min(max(exact, 0.0), 1e37)
    cdef int32_t key
    memcpy(&key, &bound, sizeof(float))
    return key & ~CUT_BITS
