"""Targets and weights given to a fitted model, in the terms of its tree."""

from enum import Enum
from typing import Any

import numpy as np

from .._input import read_known_labels, read_numbers
from .._input.empty_rows import open_labelled
from .._input.indexes import check_indexes
from .._input.lifetimes import read_lifetimes
from .._input.targets import clear_absent_rows, read_weights
from .hazards import Hazards
from .model import Fitted


class Target(Enum):
    """What stands for `y` where a method takes none. None is what a user gives by mistake."""

    UNKNOWN = "unknown"


def read_like_training(
    model: Fitted, n_rows: int, y: Any, sample_weight: Any, X: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The targets (rows x outputs) and weights. A class is the tree's label for it, or -1 if it is unseen.

    `X` is the table as it was given. It is read only for its index and its empty rows. For
    `Target.UNKNOWN` there is one output, which is 0 in every row.
    """
    if y is Target.UNKNOWN:
        check_indexes({"X": X, "sample_weight": sample_weight})
        weights = read_weights(sample_weight, n_rows)
        return np.zeros((n_rows, 1), np.int32), np.ones(n_rows) if weights is None else weights
    y, weights = open_labelled(X, y, sample_weight, n_rows)
    if isinstance(model.output, Hazards):
        return model.output.as_rates(read_lifetimes(y, weights))
    if model.classes:
        targets = read_known_labels(y, n_rows, model.classes)
        targets += (targets >= 0) * model.probabilities.first_labels
    else:
        targets = read_numbers(y, n_rows)
        if targets.shape[1] != model.n_outputs:
            raise ValueError(
                f"y has {targets.shape[1]} columns, but the model was fitted on {model.n_outputs}."
            )
    if not model.classes:
        targets = clear_absent_rows(targets, weights)
    return targets, np.ones(n_rows) if weights is None else weights
