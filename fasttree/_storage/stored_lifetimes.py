"""A survival model's `Lifetimes` to and from their key in the stored state."""

from typing import Any

import numpy as np

from .._input.lifetimes import Lifetimes
from .typed_values import read_column, read_fields, require


def dump_lifetimes(lifetimes: Lifetimes) -> dict[str, Any]:
    return {
        "times": lifetimes.times,
        "events": lifetimes.events,
        "weights": None if (lifetimes.weights == 1).all() else lifetimes.weights,
        "are_durations": lifetimes.are_durations,
    }


def load_lifetimes(stored: Any, n_rows: int) -> Lifetimes:
    times, events, weights, are_durations = read_fields(
        stored, "lifetimes", "times", "events", "weights", "are_durations"
    )
    require(type(are_durations) is bool, "lifetimes.are_durations", are_durations, "true or false")
    times = _read_amounts(times, "lifetimes.times", n_rows)
    weights = np.ones(n_rows) if weights is None else _read_amounts(weights, "lifetimes.weights", n_rows)
    require(weights.any(), "lifetimes.weights", weights, "positive in some row")
    return Lifetimes(
        times, np.array(read_column(events, "lifetimes.events", bool, n_rows)), weights, are_durations
    )


def _read_amounts(cells: Any, what: str, length: int) -> np.ndarray:
    amounts = np.array(read_column(cells, what, np.float64, length))
    require((np.isfinite(amounts) & (amounts >= 0)).all(), what, cells, "finite and not negative")
    return amounts
