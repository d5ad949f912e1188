"""A Dask collection and its targets, as the rows that a fitted model's views and edits read."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.table import TableView
from .._model.known_targets import read_like_training
from .._model.model import Fitted
from .._model.row_sources import LabelledRows, Sums
from .partition_rows import (
    check_differences,
    compare_indexes,
    merge_differences,
    read_partition_weights,
    without_empty_rows,
)
from .partitions import by_rows, partitions
from .strings import explaining_conversion


class LabelledPartitions:
    """A `RowSource`. Each call of `reduce` is one pass, and only sums leave the workers."""

    def __init__(self, model: Fitted, owner: str, on_unseen: str, X: Any, y: Any, sample_weight: Any) -> None:
        from .passes import Passes  # which imports Dask

        self._passes = Passes(partitions(by_rows(X, "X"), y, sample_weight))
        self._passes.read_with(_read_labelled, model, owner, on_unseen)

    def reduce(self, summarize: Callable[[LabelledRows], Sums], merge: Callable[..., Sums]) -> Sums:
        merged, differences = self._passes.reduce(_summarize, partial(_merge, merge), summarize, merge)
        check_differences(differences)
        if merged is None:
            raise ValueError("X has no rows with a non-zero sample_weight. Give at least one.")
        return merged


# A partition's rows or their summary, or None if it has no rows; and the result of `compare_indexes`.
_Part = tuple[Any, Counter[tuple[str, str]]]


def _read_labelled(
    X: Any, y: Any, sample_weight: Any, number: int, model: Fitted, owner: str, on_unseen: str
) -> _Part:
    differences = compare_indexes(X, y, sample_weight)
    with explaining_conversion(X=X, y=y, sample_weight=sample_weight):
        X, y, sample_weight = without_empty_rows(X, y, sample_weight)
        if not read_partition_weights(X.shape[0], sample_weight).any():
            return None, differences
        encoded = model.encode(X, on_unseen, owner)
        targets, weights = read_like_training(model, encoded.n_rows, y, sample_weight, X)
    return LabelledRows(TableView(encoded, model.schema.n_levels), targets, weights), differences


def _summarize(part: _Part, summarize: Callable[[LabelledRows], Sums], merge: Callable[..., Sums]) -> _Part:
    """Merging a summary with nothing is what makes it small, if it is not so already."""
    rows, differences = part
    return None if rows is None else merge(summarize(rows)), differences


def _merge(merge: Callable[..., Sums], *parts: _Part) -> _Part:
    summaries = [summary for summary, _ in parts if summary is not None]
    return merge(*summaries) if summaries else None, merge_differences(part[1] for part in parts)
