"""The methods of any regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._input import read_numbers
from .._input.targets import clear_absent_rows
from .base import Estimator, M


class Regressor(RegressorMixin, Estimator[M]):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination of `predict`, as `r2_score` gives it, averaged over outputs."""
        return self._score(_r2, X, y, sample_weight)


def as_targets(estimates: np.ndarray) -> np.ndarray:
    """What `predict` gives for rows x outputs of estimates."""
    return estimates[:, 0] if estimates.shape[1] == 1 else estimates


def _r2(y: Any, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    values = clear_absent_rows(read_numbers(y, len(predicted)), weights)
    return r2_score(values, predicted, sample_weight=weights)
