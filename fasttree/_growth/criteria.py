"""The registry of criteria. Every layer above the engine learns what a criterion is from here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from .. import _criterion  # type: ignore[attr-defined]


class ClassImpurity(NamedTuple):
    """An impurity as functions of one output's class shares, which have a row for each node."""

    terms: Callable[[np.ndarray], np.ndarray]  # what each class adds to the impurity
    losses: Callable[[np.ndarray], np.ndarray]  # what a row of each class loses. The mean is the impurity.


def brier_scores(shares: np.ndarray) -> np.ndarray:
    return 1 - 2 * shares + np.einsum("ij,ij->i", shares, shares)[:, None]


_GINI = ClassImpurity(lambda shares: shares * (1 - shares), brier_scores)
_ENTROPY = ClassImpurity(
    lambda shares: -xlogy(shares, shares) / np.log(2),
    lambda shares: -np.log2(np.maximum(shares, np.finfo(float).tiny)),
)


def _rows_for_quantile(quantile: float) -> float:
    """A leaf needs some rows beyond its quantile. The rounding is for 1 - 0.9, which is under 0.1."""
    return 1 if quantile == 0.5 else round(2 / min(quantile, 1 - quantile), 6)


class Score(NamedTuple):
    """What `scores` adds to its usual measures under a criterion: a multiple of the mean loss."""

    name: str
    title: str  # in the report, with a place for any parameter
    factor: float


class Entry(NamedTuple):
    compiled: Callable[..., Any]  # its class in `_criterion.pyx`
    label: str  # what its loss is called in charts and messages
    of_classes: ClassImpurity | None = None  # None for a regression
    parameter: str | None = None  # the estimator's parameter that it takes, if any
    fewest_rows: Callable[[Any], float] = lambda parameter: 1  # in a leaf
    is_variance: bool = False  # whether a node's impurity is the variance of its targets
    score: Score | None = None

    @property
    def for_classes(self) -> bool:
        return self.of_classes is not None


CRITERIA = {
    "gini": Entry(_criterion.Gini, "Gini impurity", _GINI),
    "entropy": Entry(_criterion.Entropy, "entropy", _ENTROPY),
    "squared_error": Entry(_criterion.SquaredError, "mean squared error", is_variance=True),
    "absolute_error": Entry(partial(_criterion.Quantile, quantile=0.5, scale=2), "mean absolute error"),
    "quantile": Entry(
        _criterion.Quantile,
        "mean pinball loss",
        parameter="quantile",
        fewest_rows=_rows_for_quantile,
        score=Score("pinball_loss", "Mean pinball loss at {:g}", 1),
    ),
    "poisson": Entry(
        _criterion.Poisson,
        "half Poisson deviance",
        score=Score("poisson_deviance", "Mean Poisson deviance", 2),
    ),
    "tweedie": Entry(
        _criterion.Tweedie,
        "half Tweedie deviance",
        parameter="power",
        score=Score("tweedie_deviance", "Mean Tweedie deviance at power {:g}", 2),
    ),
    "gamma": Entry(
        partial(_criterion.Tweedie, power=2),
        "half gamma deviance",
        score=Score("gamma_deviance", "Mean gamma deviance", 2),
    ),
}


# The same names for type checkers, which cannot read the registry.
Impurity = Literal["gini", "entropy"]
Loss = Literal["squared_error", "absolute_error", "quantile", "poisson", "tweedie", "gamma"]


def criterion_names(*, for_classes: bool) -> tuple[str, ...]:
    """The criteria for classification, or those for regression."""
    return tuple(name for name, entry in CRITERIA.items() if entry.for_classes == for_classes)


@dataclass(frozen=True)
class Criterion:
    """A name in `CRITERIA`, with the value of its parameter if it takes one."""

    name: str
    parameter: float | None = None

    @property
    def entry(self) -> Entry:
        return CRITERIA[self.name]

    @property
    def of_classes(self) -> ClassImpurity:
        assert self.entry.of_classes is not None
        return self.entry.of_classes

    def compile(self, **settings: Any) -> Any:
        """The engine's object. It ignores settings that it does not use. A bad parameter is a ValueError."""
        if self.entry.parameter is not None:
            settings[self.entry.parameter] = self.parameter
        return self.entry.compiled(**settings)

    @property
    def uses_medians(self) -> bool:
        return self.compile().uses_medians

    @property
    def quantile(self) -> float | None:
        """The quantile that leaves estimate, or None if they estimate means or rates."""
        return self.compile().quantile if self.uses_medians else None

    @property
    def needs_positive(self) -> bool:
        return self.compile().needs_positive

    def is_out_of_range(self, targets: np.ndarray) -> np.ndarray:
        """Whether each target has no loss, under a criterion that `needs_positive`."""
        return targets <= 0 if self.compile().refuses_zero else targets < 0

    def check_targets(self, targets: np.ndarray, weights: np.ndarray | None) -> None:
        """Refuse targets (rows x outputs) outside the criterion's range, except in rows of weight 0."""
        if not self.needs_positive:
            return
        lowest = targets.min(axis=1)
        outside = self.is_out_of_range(lowest)
        rows = np.flatnonzero(outside if weights is None else outside & (weights > 0))
        if len(rows):
            fault = "not positive" if self.compile().refuses_zero else "negative"
            raise ValueError(
                f"Some value(s) of y are {fault} which is not allowed for {self.name.title()} regression: "
                f"{lowest[rows[0]]} at row {rows[0]}. Drop such rows, or use another criterion."
            )

    def check_training_targets(self, targets: np.ndarray, weights: np.ndarray | None) -> None:
        """Training may also need a positive mean. The targets in rows of weight 0 must have been cleared."""
        self.check_targets(targets, weights)
        if self.needs_positive and not (is_positive := targets.any(axis=0)).all():
            cure = f"Drop column {is_positive.argmin()} of y, or use" if is_positive.any() else "Use"
            raise ValueError(
                f"Sum of y is not positive which is necessary for {self.name.title()} regression. "
                f"{cure} another criterion."
            )
