"""The training rows, as the engine reads them."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._columns.presort import order_rows
from .._core.caching import cached_property
from .._core.table import TableView
from .._input import Classes, Encoded, Schema
from .criteria import Criterion
from .measuring import weigh_levels


@dataclass(eq=False)
class DatasetSummary:
    """What is known of the training rows as a whole, whether or not they are in memory."""

    schema: Schema
    classes: tuple[Classes, ...]
    n_outputs: int
    n_rows: int  # with non-zero weight
    total_weight: float  # in multiples of `weight_unit`
    weight_unit: float
    target_unit: float
    class_weights: np.ndarray  # the total weight of each class
    # The same before `class_weight`, in any unit. It is known only where that applies to one output.
    class_totals: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def n_classes(self) -> int:
        return sum(len(output.labels) for output in self.classes)

    def level_weights(self, column: int) -> np.ndarray:
        """The weight, in any unit, of each of a column's levels. Only a summary of known rows has them."""
        raise NotImplementedError

    def rescale_loss(self, loss: Any, criterion: Criterion, power: int) -> Any:
        """Convert a loss from the dataset's units to the user's, or with `power` -1 the other way."""
        if self.target_unit == 1:
            return loss
        # The factor target_unit**degree may overflow where the result does not, so it is never formed.
        exponent = power * np.log2(self.target_unit) * criterion.compile().degree
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(loss * 2 ** (exponent % 1), int(exponent // 1))


class Dataset(DatasetSummary):
    """A table with its targets and weights.

    Attributes
    ----------
    target : ndarray, rows x outputs
        float64 multiples of `target_unit`, or int32 labels that number all outputs' classes end to end.
    rows : ndarray
        The rows of non-zero weight, in the root's order. For one output, that groups them by class.
    weights : ndarray or None
        In multiples of `weight_unit`, or None if every one of `rows` weighs 1. Unless `relative` is true,
        weights count cases, so they are not rescaled.
    """

    def __init__(
        self,
        schema: Schema,
        encoded: Encoded,
        target: np.ndarray,
        classes: tuple[Classes, ...],
        weights: np.ndarray | None,
        *,
        relative: bool = True,
    ) -> None:
        self.schema, self.encoded, self.target, self.classes = schema, encoded, target, classes
        self.table, self.n_outputs = TableView(encoded, schema.n_levels), target.shape[1]
        self.weight_unit = self.target_unit = 1.0
        if weights is not None and relative:
            weights, self.weight_unit = rescaled(weights)
        if not classes:
            self.target, self.target_unit = rescaled(target)
        if len(classes) == 1:
            self.rows = order_rows(target[:, 0], self.n_classes, weights)
        elif weights is None:
            self.rows = np.arange(len(target), dtype=np.int32)
        else:
            self.rows = np.flatnonzero(weights > 0).astype(np.int32)
        if weights is not None:
            heaviest = float(weights.max())
            if (relative or heaviest == 1) and np.count_nonzero(weights == heaviest) == len(self.rows):
                self.weight_unit, weights = self.weight_unit * heaviest, None
        self.weights, self.training_rows, self.n_rows = weights, self.rows, len(self.rows)
        self.total_weight = float(self.n_rows if weights is None else weights.sum())

    @cached_property
    def class_weights(self) -> np.ndarray:
        weights = self.weights_of(self.training_rows).repeat(self.n_outputs)
        return np.bincount(self.target[self.training_rows].ravel(), weights, self.n_classes)

    def level_weights(self, column: int) -> np.ndarray:
        is_plain = self.weights is None and self.n_rows == self.table.n_rows
        weights = None if is_plain else np.bincount(self.rows, self.weights_of(self.rows), self.table.n_rows)
        return weigh_levels(self.table, column, self.schema.n_levels[column], weights)

    @property
    def strata(self) -> np.ndarray | None:
        """Each of the table's rows' group, if folds should have the groups in equal shares."""
        return self.target[:, 0] if len(self.classes) == 1 else None

    def for_fold(self, train: np.ndarray) -> "Dataset":
        """The dataset as a fold sees it, if its targets or weights are learnt from the training rows."""
        return self

    def part(self, shares: np.ndarray) -> "Dataset":
        """A dataset in which each row's weight is multiplied by its share. `training_rows` stays the same."""
        part = copy(self)
        part.rows = self.rows[shares[self.rows] > 0]
        if (shares[part.rows] != 1).any():
            part.weights = shares * (1.0 if self.weights is None else self.weights)
        part.n_rows, part.total_weight = len(part.rows), part.weight_of(part.rows)
        return part

    def unweighted(self) -> "Dataset":
        """A dataset in which each of the same rows weighs 1."""
        other = copy(self)
        vars(other).pop("class_weights", None)
        other.weights, other.weight_unit, other.total_weight = None, 1.0, float(self.n_rows)
        return other

    def target_as_given(self) -> np.ndarray:
        return self.target if self.target_unit == 1 else self.target * self.target_unit

    def weights_by_row(self) -> np.ndarray | None:
        """The weight of each of the table's rows as it was given, or None if all are 1."""
        if self.weights is None and self.weight_unit == 1 and self.n_rows == self.table.n_rows:
            return None
        weights = np.zeros(self.table.n_rows)
        weights[self.rows] = self.weights_of(self.rows) * self.weight_unit
        return weights

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """The weights of some of `self.rows`, in multiples of `weight_unit`."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def weight_of(self, rows: np.ndarray) -> float:
        return float(self.weights_of(rows).sum())

    def split_weight(self, rows: np.ndarray, class_factor: np.ndarray | None) -> float:
        """The total weight of `rows`, as it counts in choosing splits."""
        if class_factor is None:
            return self.weight_of(rows)
        return float(self.weights_of(rows) @ class_factor[self.target[rows, 0]])

    def mask_of(self, rows: np.ndarray | None) -> np.ndarray | None:
        if rows is None:
            return None
        mask = np.zeros(self.table.n_rows, np.uint32)
        mask[rows] = True
        return mask


def unit_of(values: np.ndarray) -> float:
    """1, or for extreme values a power of two that keeps their squares from overflowing or underflowing."""
    size = max(values.max(), -values.min())
    return 1.0 if size == 0 or 1e-50 < size < 1e50 else 2.0 ** (int(np.frexp(size)[1]) - 1)


def rescaled(values: np.ndarray) -> tuple[np.ndarray, float]:
    unit = unit_of(values)
    return values if unit == 1 else values / unit, unit
