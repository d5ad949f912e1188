"""The sample that each of a forest's trees is grown on, which its seed alone decides."""

import threading
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._core.caching import cached_property
from .._core.messages import warn
from .compaction import narrowed

_FEW_DRAWS = 10
_OF_THREAD = threading.local()


def draw_seeds(random_state: Any, n_samples: int) -> list[int]:
    return check_random_state(random_state).randint(2**31 - 1, size=n_samples).tolist()


def seeded(seed: int) -> np.random.RandomState:
    """This thread's generator, seeded afresh. To make a new one takes as long as to grow a small tree."""
    if not hasattr(_OF_THREAD, "random"):
        _OF_THREAD.random = np.random.RandomState()
    _OF_THREAD.random.seed(seed)
    return _OF_THREAD.random


def most_draws(n_rows: int) -> int:
    return min(max(100 * n_rows, 10**7), 2**31 - 1)


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws `n_drawn` of a table's rows with replacement, in proportion to any weights.

    If `n_drawn` is None, a sample has each row once. A row of weight 0 is in none, and is never out of bag.
    """

    n_rows: int
    n_drawn: int | None
    weights: np.ndarray | None

    @classmethod
    def of(cls, n_rows: int, weights: np.ndarray | None, bootstrap: bool, size: float | None) -> "Sampler":
        """`size` is `max_samples`: a number of rows, or a share of their weight."""
        if not bootstrap:
            return cls(n_rows, None, None if weights is None or weights.all() else narrowed(weights > 0))
        n_present = n_rows if weights is None else int(np.count_nonzero(weights))
        n_drawn: float = n_present if size is None else size
        if size is not None and not isinstance(size, Integral):
            with np.errstate(over="ignore"):
                n_drawn = max(size * (n_rows if weights is None else weights.sum()), 1)
            if n_drawn < _FEW_DRAWS <= size * n_present:
                warn(
                    f"max_samples={size} is a share of the rows' total weight, so each tree gets only "
                    f"{int(n_drawn)} rows. Give a number of rows."
                )
        if n_drawn > most_draws(n_rows):
            raise ValueError(
                f"max_samples={size} would draw more than {most_draws(n_rows):,} rows for each tree. "
                "Give a smaller number of rows. A float is a share of the rows' total weight."
            )
        return cls(n_rows, int(n_drawn), None if weights is None else narrowed(weights))

    def is_like(self, other: "Sampler") -> bool:
        if (self.n_rows, self.n_drawn) != (other.n_rows, other.n_drawn):
            return False
        if self.weights is None or other.weights is None:
            return self.weights is other.weights
        return np.array_equal(self.weights, other.weights)

    @cached_property
    def is_present(self) -> np.ndarray:
        return np.ones(self.n_rows, bool) if self.weights is None else self.weights > 0

    @cached_property
    def _present_rows(self) -> np.ndarray | None:
        """None if they are all the rows."""
        return None if self.weights is None or self.weights.all() else np.flatnonzero(self.weights)

    @cached_property
    def _cumulative(self) -> np.ndarray | None:
        """The share of the weight up to each row that is present, or None if those all weigh alike."""
        if self.weights is None or np.ptp(weights := self.weights[self.is_present].astype(float)) == 0:
            return None
        totals = (weights / weights.max()).cumsum()
        return totals / totals[-1]

    def rows(self, seed: int) -> np.ndarray:
        """A sample's rows, with their repeats. They are those that scikit-learn draws for that seed."""
        present = self._present_rows
        n_present = self.n_rows if present is None else len(present)
        if self.n_drawn is None:
            drawn = np.arange(n_present)
        elif self._cumulative is None:
            drawn = seeded(seed).randint(0, n_present, self.n_drawn)
        else:  # A search for sorted numbers is several times as quick.
            shares = np.sort(seeded(seed).random_sample(self.n_drawn))
            drawn = self._cumulative.searchsorted(shares, "right")
        return drawn if present is None else present[drawn]

    def counts(self, seed: int) -> np.ndarray:
        if self.n_drawn is None:
            return self.is_present.astype(np.uint32)
        return np.bincount(self.rows(seed), minlength=self.n_rows).astype(np.uint32)

    def out_of_bag(self, seed: int) -> np.ndarray:
        return np.flatnonzero(self.is_present & (self.counts(seed) == 0)).astype(np.int32)
