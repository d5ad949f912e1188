# Where the threshold lies between the greatest value on the left, `low`, and the least on the right, `high`.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, rint
from libc.stdint cimport uint64_t

from fasttree._core.split cimport Condition


cdef extern from *:
    """
    static const double FT_POWERS_OF_TEN[] = {
        1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
        1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21,
    };
    """
    const double* POWERS_OF_TEN "FT_POWERS_OF_TEN"


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A number t with low <= t < high, or infinity if `high` is missing."""
    cdef double middle = low / 2 + high / 2
    if high != high:
        return INFINITY
    if <float>low != low or <float>high != high:
        middle = nearest_decimal(middle, low, high)
    return middle if low <= middle < high else low


cdef inline double nearest_decimal(double middle, double low, double high) noexcept nogil:
    """The midpoint of 0.1 and 0.2 as 0.15, so that the threshold that people read is the one applied.

    It is rounded to 14 digits, if that moves it by no more than the two values' own rounding.
    """
    cdef double size = max(fabs(low), fabs(high))
    if not 1e-8 < size < 1e13:  # Beyond these, `scale` is not an exact power of ten.
        return middle
    cdef int i, n_digits = 0
    for i in range(20):  # A logarithm and a power would take as long as the rest of a small node's split.
        n_digits += size >= POWERS_OF_TEN[i + 1]
    cdef double scale = POWERS_OF_TEN[29 - n_digits]
    cdef double decimal = rint(middle * scale) / scale
    return decimal if fabs(decimal - middle) <= 3e-16 * size and low <= decimal < high else middle


cdef inline double random_share(uint64_t seed) noexcept nogil:
    return (seed >> 11) * 2.0 ** -53


cdef inline double random_threshold(double least, double greatest, double share) noexcept nogil:
    """Uniform from the least value up to, but not including, the greatest."""
    cdef double threshold = max(least, -DBL_MAX) * (1 - share) + min(greatest, DBL_MAX) * share
    return threshold if least <= threshold < greatest else least


cdef inline void set_threshold(Condition* condition, double threshold, float low, float high) noexcept nogil:
    """Also set `is_fine`, as `Tree` defines it, from the two values rounded to float32."""
    condition.threshold = threshold
    condition.is_fine = 1 if low > threshold or high <= threshold else 2 if <float>threshold == high else 0
