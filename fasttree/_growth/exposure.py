"""Censored times as a Poisson regression (LeBlanc and Crowley 1992).

If hazards are proportional, a row's expected events are its relative hazard times its exposure, which is the
cumulative hazard of all the rows at its time. So its target is events per exposure, and its weight is the
exposure.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._input import Encoded, Schema
from .._input.lifetimes import Lifetimes
from .dataset import Dataset, rescaled

# A row that is censored before the first event has no exposure. It gets this share of the least that others
# have, so that it still counts as a row.
_NEGLIGIBLE = 1e-6


class Baseline(NamedTuple):
    """The Nelson-Aalen cumulative hazard, at each time of an event."""

    times: np.ndarray
    hazards: np.ndarray

    @classmethod
    def of(cls, lifetimes: Lifetimes) -> "Baseline":
        times, ranks = np.unique(lifetimes.times, return_inverse=True)
        weights = rescaled(lifetimes.weights)[0]
        at_risk = np.bincount(ranks, weights)[::-1].cumsum()[::-1]
        events = np.bincount(ranks, weights * lifetimes.events)
        if not (has_event := events > 0).any():  # A fold may lack the only event.
            return cls(times[:1], np.ones(1))
        return cls(times[has_event], (events[has_event] / at_risk[has_event]).cumsum())

    def exposures(self, lifetimes: Lifetimes) -> np.ndarray:
        """A new row's event may come before any that the baseline knows, and then counts as at the first."""
        n_passed = np.maximum(self.times.searchsorted(lifetimes.times, "right"), lifetimes.events)
        return np.append(_NEGLIGIBLE * self.hazards[0], self.hazards)[n_passed]

    def as_rates(self, lifetimes: Lifetimes) -> tuple[np.ndarray, np.ndarray]:
        """The regression's targets, as one output, and its weights."""
        exposures = self.exposures(lifetimes)
        rates = (lifetimes.events & (lifetimes.weights > 0)) / exposures
        return rates[:, None], lifetimes.weights * exposures


class SurvivalDataset(Dataset):
    def __init__(self, schema: Schema, encoded: Encoded, lifetimes: Lifetimes, baseline: Baseline) -> None:
        weights, unit = rescaled(lifetimes.weights)  # Every fold has this unit, whatever its baseline.
        rates, exposures = baseline.as_rates(replace(lifetimes, weights=weights))
        super().__init__(schema, encoded, rates, (), exposures, relative=False)
        self.lifetimes, self._baseline, self.weight_unit = lifetimes, baseline, unit

    @property
    def strata(self) -> np.ndarray:
        return self.lifetimes.events.astype(np.int32)

    def for_fold(self, train: np.ndarray) -> Dataset:
        return SurvivalDataset(
            self.schema, self.encoded, self.lifetimes, Baseline.of(self.lifetimes.take(train))
        )

    def unweighted(self) -> Dataset:
        """The rows keep their exposure."""
        lifetimes = replace(self.lifetimes, weights=np.sign(self.lifetimes.weights))
        return SurvivalDataset(self.schema, self.encoded, lifetimes, self._baseline)

    def weights_by_row(self) -> np.ndarray | None:
        return None if (self.lifetimes.weights == 1).all() else self.lifetimes.weights
