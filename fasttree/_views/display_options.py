"""What a caller asks of a view of the tree."""

from dataclasses import dataclass, replace

import numpy as np

from .._model.model import Fitted, Model

_RARE_SHARE = 0.25


@dataclass(frozen=True)
class Display:
    """The options that the views share. Each view reads those that apply to it.

    Attributes
    ----------
    max_depth, max_leaves, max_levels : int or None
        Limits on what is shown.
    positive : int or None
        The position in `classes_` of the `pos_label` that the caller gave.
    impurity : bool
        Whether to show each node's impurity and each split's gain.
    precision : int or None
        The significant digits of thresholds. None means exact in text, and four in pictures.
    gaps : frozenset of int, or None
        The columns for which "or missing" is written. None means all.
    """

    max_depth: int | None = None
    max_leaves: int | None = None
    max_levels: int | None = None
    positive: int | None = None
    impurity: bool = False
    precision: int | None = None
    gaps: frozenset[int] | None = None

    def with_gaps(self, columns: frozenset[int]) -> "Display":
        """The options for showing rows that have gaps in these columns."""
        return self if self.gaps is None else replace(self, gaps=self.gaps | columns)


def class_of_interest(model: Fitted, positive: int | None) -> int | None:
    """`positive` if it is given. Otherwise, of two classes, that of the cut-off or else the rarer one.

    The second class wins a tie.
    """
    if positive is not None or not (model.classes and model.probabilities.is_binary):
        return positive
    if model.probabilities.favoured is not None:
        return model.probabilities.favoured
    first, second = _class_totals(model)
    return int(second <= first * (1 + 1e-9))


def leading_class(model: Model, positive: int | None) -> int | None:
    """The class of interest if it is rare or was asked for. Otherwise a node leads with its prediction."""
    found = class_of_interest(model, positive)
    if found is None or positive is not None or model.probabilities.favoured is not None:
        return found
    totals = _class_totals(model)
    return found if totals[found] < _RARE_SHARE * totals.sum() else None


def _class_totals(model: Fitted) -> np.ndarray:
    """An older file has only the totals that include `class_weight`."""
    if model.history.class_totals is not None:
        return model.history.class_totals
    return (
        model.tree.class_weights(np.zeros(1, np.intp))[0]
        if isinstance(model, Model)
        else model.root_estimates[0]
    )
