"""Kaplan-Meier curves and Harrell's concordance. The rows are `Lifetimes`, sorted by `in_order`."""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport uint8_t

import numpy as np


def kaplan_meier(
    lifetimes, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] stops, const double[::1] asked
):
    """For each range of rows, its survival at the ascending times `asked`, and its median time.

    Only each range by itself must be in order. A median that is not reached is infinite.
    """
    cdef const double[::1] times = lifetimes.times, weights = lifetimes.weights
    cdef const uint8_t[::1] events = lifetimes.events.view(np.uint8)
    cdef double[:, ::1] curves = np.empty((len(starts), len(asked)))
    cdef double[::1] medians = np.full(len(starts), INFINITY), later = np.empty(len(times))
    cdef Py_ssize_t group, i, k
    cdef double survival, at_risk
    with nogil:
        for group in range(starts.shape[0]):
            at_risk, survival, k = 0, 1, 0
            for i in range(stops[group] - 1, starts[group] - 1, -1):  # From the end, so that nothing cancels.
                later[i] = at_risk
                at_risk += weights[i]
            for i in range(starts[group], stops[group]):
                while k < asked.shape[0] and asked[k] < times[i]:
                    curves[group, k] = survival
                    k += 1
                if events[i] and weights[i] > 0:  # Tied events' factors multiply to that of their total.
                    survival *= later[i] / (later[i] + weights[i])
                    if survival <= 0.5 + 1e-12:
                        medians[group] = min(medians[group], times[i])
            for i in range(k, asked.shape[0]):
                curves[group, i] = survival
    return np.asarray(curves), np.asarray(medians)


def count_concordant(lifetimes, const Py_ssize_t[::1] ranks):
    """The concordance of ranked risks, or NaN if no two rows can be compared.

    An event is compared with the rows that outlasted it, which a Fenwick tree sums by rank.
    """
    cdef const double[::1] times = lifetimes.times, weights = lifetimes.weights
    cdef const uint8_t[::1] events = lifetimes.events.view(np.uint8)
    cdef Py_ssize_t i, place, n = len(times), first_added = n
    cdef double[::1] sums = np.zeros(n + 1)
    cdef double concordant = 0, compared = 0, total = 0, below, up_to
    with nogil:
        for i in range(n - 1, -1, -1):
            # Events at one time are not compared with each other.
            while first_added > i + 1 and (times[first_added - 1] > times[i] or not events[first_added - 1]):
                first_added -= 1
                total, place = total + weights[first_added], ranks[first_added] + 1
                while place <= n:
                    sums[place] += weights[first_added]
                    place += place & -place
            if events[i]:
                below, up_to = sum_below(&sums[0], ranks[i]), sum_below(&sums[0], ranks[i] + 1)
                concordant += weights[i] * (below + up_to) / 2
                compared += weights[i] * total
    return concordant / compared if compared > 0 else NAN


cdef inline double sum_below(const double* sums, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += sums[rank]
        rank &= rank - 1
    return total
