"""Rows with their targets, as a fitted model's views and edits read them, and sums over groups of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .._core.table import TableView
from .._growth.dataset import unit_of
from .._input.lifetimes import Lifetimes
from .model import Fitted
from .tree import Tree

Sums = TypeVar("Sums")
_BATCH_ROWS = 2**16


class LabelledRows(NamedTuple):
    """Rows in memory, as `read_like_training` gives their targets and weights. Some weight is positive."""

    table: TableView
    targets: np.ndarray
    weights: np.ndarray
    n_threads: int = 1
    lifetimes: Lifetimes | None = None  # for a survival model

    def reduce(self, summarize: Callable[["LabelledRows"], Sums], merge: Callable[..., Sums]) -> Sums:
        return summarize(self)

    def gaps(self, columns: Iterable[int]) -> frozenset[int]:
        """Those of the columns that have a missing value in a row of positive weight."""
        found = filter(self.table.has_missing, columns)
        if self.weights.all():
            return frozenset(found)
        return frozenset(j for j in found if np.isnan(self.table.read(j)[self.weights > 0]).any())

    def descend(self, tree: Tree) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of the rows that have weight, with the node at which each ends or is first divided."""
        size = max(_BATCH_ROWS, 4 * len(tree))  # so that the work for each node is a small part of a batch's
        for start in range(0, len(self.weights), size):
            present = (start + np.flatnonzero(self.weights[start : start + size])).astype(np.int32)
            if len(present):
                yield present, tree.predictor.descend(self.table, self.n_threads, False, present)


class RowSource(Protocol):
    """`LabelledRows`, or a Dask collection's partitions."""

    def reduce(self, summarize: Callable[[LabelledRows], Sums], merge: Callable[..., Sums]) -> Sums:
        """Summarize each part of the rows. `merge` takes one or more summaries, and changes none of them."""


class Summary(NamedTuple, Generic[Sums]):
    """Some sums over rows, and what a pass learns about those rows in any case.

    The type of `sums` has a static method `merge(parts, factors)`, which gives the sums of several parts once
    the weights in each are multiplied by its factor. `sums` may also be a list of such things.
    """

    sums: Sums
    unit: float  # of the weights in `sums`. It keeps their totals and squares finite.
    n_rows: int  # of positive weight
    heaviest: float
    has_whole_weights: bool
    gaps: frozenset[int]  # the tested columns that have a missing value

    @property
    def is_weighted(self) -> bool:
        """Whether a share of the weight may differ from that share of the rows."""
        return not (self.has_whole_weights and self.heaviest == 1)

    @property
    def counted(self) -> str:
        """The word for what a share is of."""
        return "weight" if self.is_weighted else "rows"


def summarize(model: Tree | Fitted, add_up: Callable[[LabelledRows], Sums], rows: RowSource) -> Summary[Sums]:
    """One pass, in which `add_up` gives the sums of each part of the rows."""
    return rows.reduce(partial(summarize_part, model.tested_columns, add_up), merge_summaries)


def summarize_part(
    tested: frozenset[int], add_up: Callable[[LabelledRows], Sums], rows: LabelledRows
) -> Summary[Sums]:
    weights, unit = rows.weights, unit_of(rows.weights)
    sums = add_up(rows if unit == 1 else rows._replace(weights=weights / unit))
    n_rows, are_whole = int(np.count_nonzero(weights)), np.array_equal(weights, weights.round())
    return Summary(sums, unit, n_rows, weights.max(), are_whole, rows.gaps(tested))


def merge_summaries(*parts: Summary[Any]) -> Summary[Any]:
    sums, units, n_rows, heaviest, are_whole, gaps = zip(*parts, strict=True)
    unit, factors = in_one_unit(units)
    merged = _merge_sums(sums, factors)
    return Summary(merged, unit, sum(n_rows), max(heaviest), all(are_whole), frozenset().union(*gaps))


def _merge_sums(parts: Sequence[Any], factors: Sequence[float]) -> Any:
    if isinstance(parts[0], list):
        return [_merge_sums(own, factors) for own in zip(*parts, strict=True)]
    return parts[0].merge(parts, factors)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is nothing."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def in_one_unit(units: Sequence[float]) -> tuple[float, list[float]]:
    """The unit of the whole, and the factor that converts each part's figures to it."""
    return max(units), [unit / max(units) for unit in units]


def group_means(groups: np.ndarray, n_groups: int, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Groups x outputs, from rows x outputs and each row's share of its group. An empty group has 0."""
    means = np.zeros((n_groups, values.shape[1]))
    for mean, own in zip(means.T, values.T, strict=True):
        # The second step takes out the rounding, so that equal values give exactly that value.
        mean += np.bincount(groups, shares * own, n_groups)
        mean += np.bincount(groups, shares * (own - mean[groups]), n_groups)
    return means
