"""Reads a partition as numbers, once the schema is known."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._growth.dataset import DatasetSummary
from .._input import Encoded, read_known_labels, read_numbers, read_weights
from .._input.empty_rows import find_empty_rows
from .._input.encoded import engine_array, engine_matrix
from .._input.indexes import indexes_of, reordered
from .._input.targets import clear_absent_rows
from .._model.known_targets import Target
from .hashed_folds import HashedFolds


def check_unchanged(as_before: bool | np.bool) -> None:
    if not as_before:
        raise ValueError(
            "The Dask collection changed between two passes over it. It must give the same rows each time "
            "it is computed: persist it, or seed whatever is random in it."
        )


def compare_indexes(X: Any, y: Any, sample_weight: Any) -> Counter[tuple[str, str]]:
    """For each two arguments whose indexes differ in a partition, the difference of their labels' hashes."""
    indexes, differences = indexes_of({"X": X, "y": y, "sample_weight": sample_weight}), Counter[Any]()
    for pair in combinations(indexes, 2):
        if not indexes[pair[0]].equals(indexes[pair[1]]):
            from pandas.util import hash_pandas_object

            one, other = (int(hash_pandas_object(indexes[name]).to_numpy().sum()) for name in pair)
            differences[pair] = one - other
    return differences


def merge_differences(parts: Iterable[Counter[tuple[str, str]]]) -> Counter[tuple[str, str]]:
    total = Counter[tuple[str, str]]()
    for differences in parts:
        total.update(differences)
    return total


def check_differences(total: Counter[tuple[str, str]]) -> None:
    """The differences of all the partitions cancel if the labels are the same, in another order."""
    for pair, difference in total.items():
        if difference % 2**64 == 0:
            raise reordered(*pair)


def without_empty_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """A partition's three parts, less the rows in which the target and every cell are missing."""
    n_rows = X.shape[0]
    for argument, values in ("y", y), ("sample_weight", sample_weight):
        if hasattr(values, "__len__") and len(values) != n_rows:
            raise ValueError(
                f"A partition of X has {n_rows} rows, but that of {argument} has {len(values)}. "
                "Take both from one collection."
            )
    if n_rows == 0 or y is Target.UNKNOWN or (empty := find_empty_rows(X, y, n_rows)) is None:
        return X, y, sample_weight
    return X[~empty], y[~empty], sample_weight[~empty] if hasattr(sample_weight, "__len__") else sample_weight


def read_partition_weights(n_rows: int, sample_weight: Any) -> np.ndarray:
    """A partition's weights, all of which may be zero."""
    if n_rows == 0 or sample_weight is None:
        return np.ones(n_rows)
    weights = read_weights(sample_weight, n_rows) if np.any(np.asarray(sample_weight) != 0) else None
    return np.zeros(n_rows) if weights is None else weights


@dataclass(eq=False)
class TableSummary(DatasetSummary):
    """All that the client and the workers know of the whole table. Weights and targets are in its units."""

    row_factors: np.ndarray | None  # what multiplies the weights of each class, as `class_weight` does
    weighted: bool
    may_be_counts: bool
    class_rows: np.ndarray  # how many rows of non-zero weight each class has
    target_mean: float
    target_spread: float
    spans: np.ndarray  # each column's least and greatest value, outliers aside, and its levels or -1
    row_bytes: int
    lengths: list[int]  # of the partitions, with the rows of weight 0 but not the empty ones
    has_empty_rows: bool
    weights_by_level: dict[int, np.ndarray]  # by column, without `class_weight`

    def level_weights(self, column: int) -> np.ndarray:
        return self.weights_by_level[column]


@dataclass(frozen=True)
class Partition:
    """A partition as the engine reads it.

    Attributes
    ----------
    folds : ndarray or None
        The fold that holds each row out, if there are any.
    first_row : int
        How many rows the partitions before it have.
    ends : dict
        A cache of the node at which each row ends in each tree that is being grown. See `Router`.
    """

    encoded: Encoded
    target: np.ndarray
    weights: np.ndarray | None
    folds: np.ndarray | None = None
    first_row: int = 0
    ends: dict[int, tuple[str, np.ndarray]] = field(default_factory=dict)

    def __sizeof__(self) -> int:
        """Dask uses this size to place tasks, and to decide what to spill to disk."""
        arrays = [self.encoded.matrix, *self.encoded.columns.values(), self.target, self.weights, self.folds]
        return sum(array.nbytes for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.encoded, self.target, self.weights, self.folds, self.first_row)

    def present_rows(self) -> np.ndarray:
        """The rows of non-zero weight."""
        if self.weights is None:
            return np.arange(self.encoded.n_rows, dtype=np.int32)
        return np.flatnonzero(self.weights).astype(np.int32)


def _received(
    encoded: Encoded, target: np.ndarray, weights: np.ndarray | None, folds: np.ndarray | None, first_row: int
) -> Partition:
    """Arrays from another worker lie wherever the message put them, but the engine needs them aligned."""
    encoded = replace(
        encoded,
        matrix=None if encoded.matrix is None else engine_matrix(encoded.matrix),
        columns={position: engine_array(column) for position, column in encoded.columns.items()},
    )
    return Partition(
        encoded, engine_array(target), None if weights is None else engine_array(weights), folds, first_row
    )


def read_partition(
    X: Any,
    y: Any,
    sample_weight: Any,
    number: int,
    summary: TableSummary,
    folds: HashedFolds | None,
    columns: list[int] | None,
) -> Partition | None:
    """The partition with this number, or None if it is empty. With `columns`, `X` has only those."""
    if X.shape[0] > summary.lengths[number]:
        X, y, sample_weight = without_empty_rows(X, y, sample_weight)
    n_rows, weights = X.shape[0], None
    check_unchanged(n_rows == summary.lengths[number])
    if n_rows == 0:
        return None
    if columns is None:
        encoded = summary.schema.encode(X, on_unseen="ignore", owner="fit")
    else:
        encoded = summary.schema.encode_some(X, columns, "fit")
    if summary.weighted:
        weights = read_partition_weights(n_rows, sample_weight) / summary.weight_unit
    if summary.classes:
        target = read_known_labels(y, n_rows, summary.classes)
        check_unchanged(target.min() >= 0)
    else:
        target = clear_absent_rows(read_numbers(y, n_rows), weights) / summary.target_unit
    if weights is not None and summary.row_factors is not None:
        weights *= summary.row_factors[target[:, 0]]
    first_row = sum(summary.lengths[:number])
    held_out_by = None if folds is None else folds.of_rows(first_row, n_rows)
    return Partition(encoded, target, weights, held_out_by, first_row)
