"""Upper bounds on a column's best gain that cost much less than its scan.

They have no branch that depends on the data, and keep no record of where the best cut is. Only the
column with the highest bound, and any whose bound then still clears the bar, is really scanned.
"""

cimport cython
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, llabs

from fasttree._columns cimport ROW, Segment
from fasttree._memory cimport bit_length, reserve
from fasttree._stats cimport ENTROPY, GINI, POISSON, SLOTS, Stats, sieve_factor


cdef extern from "_tally.h" nogil:
    float ft_bound_codes(Tally* tally, const uint8_t* codes, int n_known, int* n_missing, bint avx2)


# Above these sizes it is quicker to bound a block of rows at a time.
cdef enum:
    MOST_CLASS_ROWS = 160
    MOST_VALUE_ROWS = 2048
    BLOCK = 64


@cython.final
cdef class Screen:
    """For unweighted nodes with one output. One thread uses it at a time."""

    def __dealloc__(self):
        free(self.rows.data)

    cdef int prepare(self, const Stats* stats, int64_t min_rows, bint learns_missing) except -1 nogil:
        cdef Py_ssize_t i, n = stats.n
        cdef bint classes = stats.amount == NULL, plain = stats.mass == NULL and stats.n_outputs == 1
        cdef double factor, spread = 0
        self.n, self.learns_missing = n, learns_missing
        self.takes_sorted = plain and stats.is_pair and n <= (MOST_CLASS_ROWS if classes else MOST_VALUE_ROWS)
        self.takes_codes = plain and classes and stats.n_slots <= MAX_CLASSES
        if self.takes_codes:
            self.tally.n_classes, self.tally.n_rows, self.tally.class_end = stats.n_slots, n, stats.slot_end
            self.tally.min_rows = min(min_rows, n)
            for i in range(stats.n_slots):
                self.tally.total[i] = stats.total[SLOTS + i]
                self.tally.scale[i] = 1 if stats.criterion == GINI else <double>n / stats.total[SLOTS + i]
                spread += <double>self.tally.scale[i] * self.tally.total[i] * self.tally.total[i]
            self.blur = 4e-7 * sqrt(spread / (n - 1))  # what rounding can do to the bound's square root
        self.takes_blocks = plain and stats.is_pair and not classes and not self.takes_sorted
        if self.takes_blocks:
            return round_leans(self, stats)
        if not self.takes_sorted:
            return 0
        # A running sum of `leans` is the lean of `_pairs`; for a target, that over the number of rows.
        cdef int64_t total = stats.total[SLOTS + stats.n_slots - 1]
        self.leans = <int64_t*>reserve(&self.rows, 2 * n, 8)
        self.factors = <double*>(self.leans + n)
        factor = 1 / sieve_factor(stats, n, total)
        if classes:
            for i in range(n):
                self.leans[i] = (n if i >= stats.slot_end[0] else 0) - total
        else:
            factor *= n * n
            total //= n
            for i in range(n):
                self.leans[i] = stats.amount[i] - total
        if stats.criterion == ENTROPY or stats.criterion == POISSON:
            factor *= 1 + 1e-9
        for i in range(1, n):
            self.factors[i] = factor / (i * (n - i)) if min_rows <= min(i, n - i) else 0
        return 0

    cdef double bound(self, const Segment* segment) noexcept nogil:
        """For an ordered column; infinite if there is no quick bound."""
        cdef const uint32_t* entries = <const uint32_t*>segment.data
        cdef Py_ssize_t i
        cdef int64_t running = 0
        cdef double lean, best = 0
        cdef int n_missing = 0, n_classes = self.tally.n_classes
        if segment.dictionary != NULL:
            # This costs so much a code, which a handful of rows does not repay.
            if not self.takes_codes or 3 * self.n * n_classes * n_classes < segment.dictionary.n_known:
                return INFINITY
            best = ft_bound_codes(
                &self.tally, <uint8_t*>entries, segment.dictionary.n_known, &n_missing, self.avx2
            )
            best = sqrt(best) * (1 + 1e-5) + self.blur
            return best * best * self.n if self.learns_missing or not n_missing else INFINITY
        if self.takes_blocks and segment.n_known == self.n:
            return bound_by_blocks(self, entries)
        if not self.takes_sorted or segment.n_known < self.n:
            return INFINITY
        for i in range(1, self.n):
            running += self.leans[entries[i - 1] & ROW]
            lean = running & (<int32_t>entries[i] >> 31)
            best = max(lean * lean * self.factors[i], best)
        return best


cdef int round_leans(Screen self, const Stats* stats) except -1 nogil:
    """Round a large node's leans to 16 bits, so that four times as many stay in the cache."""
    cdef int64_t mean = stats.total[SLOTS] // self.n, spread = 0
    cdef Py_ssize_t i
    self.coarse = <int16_t*>reserve(&self.rows, self.n, sizeof(int16_t))
    for i in range(self.n):
        spread |= llabs(stats.amount[i] - mean)
    cdef int shift = max(bit_length(spread) - 14, 1)
    for i in range(self.n):
        self.coarse[i] = (stats.amount[i] - mean + (<int64_t>1 << (shift - 1))) >> shift
    self.coarse_factor = ldexp(
        <double>self.n * self.n, 2 * shift
    ) / sieve_factor(stats, self.n, stats.total[SLOTS])
    return 0


cdef double bound_by_blocks(Screen self, const uint32_t* entries) noexcept nogil:
    """Each lean was rounded by less than 1, so a sum of them is off by less than its number of rows.

    Each half of the column is summed from its own end, to keep that small beside what it is divided by.
    """
    cdef const int16_t* coarse = self.coarse
    cdef Py_ssize_t i, start, stop, step, n = self.n
    cdef int64_t running, low, high
    cdef double lean, best = 0
    for step in range(1, -2, -2):
        running = stop = 0
        while stop < n // 2:
            start, stop = stop, min(stop + 1 + min(stop // 8, <Py_ssize_t>BLOCK - 1), n // 2)
            low = high = running
            for i in range(start, stop):
                running += coarse[entries[i * step] & ROW]
                low, high = min(low, running), max(high, running)
            lean = max(high, -low) + stop
            best = max(lean * lean / (<double>(start + 1) * (n - start - 1)), best)
        entries += (n - 1) * step
    return best * self.coarse_factor * (1 + 1e-9)
