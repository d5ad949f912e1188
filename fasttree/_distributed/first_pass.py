"""Schema inference, the first pass: it finds the table's levels, classes and totals.

The partitions send every level and class, and a thin sample of the numbers. The learner reads that sample as
it would any table, so the schema, the checks and the warnings are the in-memory ones.
"""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.messages import warn
from .._core.progress import Report, progress_bar
from .._core.table import check_row_count
from .._growth.criteria import Criterion
from .._growth.dataset import Dataset
from .._input import Schema, read_labels, read_levels, read_numbers
from .._input.advice import check_unparsed
from .._input.containers import open_features, open_table
from .._input.counters import warn_of_counters
from .._input.target_advice import HugeValues
from .._input.targets import clear_absent_rows
from .._input.training_table import listed_columns
from .._learners.learner import Learner
from .._pruning.case_counts import are_whole, may_be_counts
from .column_summary import ColumnSummary, one_of_each, summarize_column
from .partition_rows import (
    TableSummary,
    check_differences,
    compare_indexes,
    merge_differences,
    read_partition_weights,
    without_empty_rows,
)
from .partitions import is_frame
from .strings import converted_objects, explaining_conversion

if TYPE_CHECKING:
    from .passes import Passes

_SAMPLED_ROWS = 4096


@dataclass
class PartitionSummary:
    """What one partition holds. A regression's rows count as one class."""

    sample: Any  # a few of its rows
    columns: list[ColumnSummary]
    cells: list[Any]  # for each column, those in its summary's rows
    targets: Any  # one for each class, or the least and the greatest
    n_rows: np.ndarray  # of each class, with non-zero weight
    weights: np.ndarray
    max_weight: float
    mean: float
    length: int  # with the rows of weight 0
    has_empty_rows: bool
    are_weights_whole: bool
    index_differences: Counter[tuple[str, str]]
    huge: HugeValues  # Whether they matter depends on the whole table.


def infer_schema(learner: Learner, X: Any, passes: "Passes", weighted: bool) -> TableSummary:
    header = open_table(X._meta if is_frame(X) else np.empty((0, X.shape[1])), "X")
    chosen = listed_columns(learner.options.categorical_features, header)
    listed = np.isin(np.arange(header.n_columns), list(chosen))
    with progress_bar(learner.options.verbose, "Reading") as report:
        every = _summarize_partitions(passes, listed | (learner.levels == "all"), learner.criterion, report)
    parts = [part for part in every if part is not None]
    check_differences(merge_differences(part.index_differences for part in parts))
    n_rows = int(sum(part.n_rows.sum() for part in parts))
    if n_rows == 0:
        which = " with a non-zero sample_weight" if parts else ""
        raise ValueError(f"X has no rows{which}. Give at least one.")
    check_row_count(n_rows)
    table, targets = _sample_table(X, parts, n_rows)
    dataset = learner.read(table, targets, None)
    _check_whole_columns(dataset.schema, parts, listed, n_rows)
    _warn_if_converted(table, targets, listed | (dataset.schema.n_levels < 0))
    if learner.compares_losses(dataset):
        max((part.huge for part in parts), key=lambda huge: list(map(bool, huge))).report()
    lengths = [0 if part is None else part.length for part in every]
    return _summarize_table(parts, dataset, learner, weighted, lengths)


def _summarize_partitions(
    passes: "Passes", as_levels: np.ndarray, criterion: Criterion, report: Report
) -> list[PartitionSummary | None]:
    """A column that is numbers in one partition and words in another is levels, which a second pass lists."""
    lengths = []

    def count(part: PartitionSummary | None) -> None:
        lengths.append(0 if part is None else part.length)
        report(sum(lengths))

    every = passes.map_watched(count, _summarize_partition, as_levels, criterion, len(passes))
    by_column = zip(*(part.columns for part in every if part is not None), strict=True)
    is_mixed = np.array([len({own.kind for own in columns} - {None}) > 1 for columns in by_column])
    if not is_mixed.any():
        return every
    return passes.map(_summarize_partition, as_levels | is_mixed, criterion, len(passes))


def _check_whole_columns(
    schema: Schema, parts: list[PartitionSummary], listed: np.ndarray, n_rows: int
) -> None:
    """Make the checks that depend on how often values occur, which the sample does not show."""
    ranges = {}
    for j in np.flatnonzero(~listed).tolist():
        feature, columns = schema.features[j], [part.columns[j] for part in parts if part.n_rows.any()]
        if feature.kind == "text":
            listing = [part for part in parts if part.columns[j].counts is not None]
            cells = open_table(_concatenate([part.cells[j] for part in listing]), "X", vectors=True).column(0)
            if cells.is_strings and not cells.categorical:
                counts = np.hstack([np.asarray(part.columns[j].counts) for part in listing])
                check_unparsed(cells, feature.name, counts)
        elif all(own.counted for own in columns):
            ends = np.array([own.counted for own in columns])
            ranges[feature.name] = ends.min(), ends.max()
    warn_of_counters(ranges, n_rows, len(listed))


def _summarize_table(
    parts: list[PartitionSummary], dataset: Dataset, learner: Learner, weighted: bool, lengths: list[int]
) -> TableSummary:
    counts, weights = np.zeros((2, max(dataset.n_classes, 1)))
    for part in parts:
        labels = dataset.classes[0].encode(part.targets) if dataset.classes else [0]
        np.add.at(counts, labels, part.n_rows)
        np.add.at(weights, labels, part.weights)
    mean = sum(part.mean * (part.weights.sum() / weights.sum()) for part in parts) / dataset.target_unit
    low, high = (0.0, 1.0) if dataset.classes else (float(dataset.target.min()), float(dataset.target.max()))
    are_counts = all(part.are_weights_whole for part in parts) and may_be_counts(
        weights.sum(), int(counts.sum()), dataset
    )
    heaviest = max(part.max_weight for part in parts)
    factors = learner.row_factors(dataset.classes, counts, weights, heaviest) if dataset.classes else None
    class_totals = weights / heaviest if learner.weighs_classes else None
    if factors is not None:
        counts, weights, weighted = counts * (factors > 0), weights * factors, True
    weight_unit = 2.0 ** (int(np.frexp(heaviest)[1]) - 1) if learner.relative_weights else 1.0
    n_levels = dataset.schema.n_levels
    return TableSummary(
        dataset.schema,
        dataset.classes,
        n_outputs=1,
        n_rows=int(counts.sum()),
        total_weight=float(weights.sum()) / weight_unit,
        weight_unit=weight_unit,
        target_unit=dataset.target_unit,
        class_weights=weights / weight_unit,
        class_totals=class_totals,
        row_factors=factors,
        weighted=weighted,
        may_be_counts=are_counts,
        class_rows=counts.astype(np.int64),
        target_mean=min(max(mean, low), high),
        target_spread=high - low,
        spans=np.array([(*_span(dataset.table.read(j)), n) for j, n in enumerate(n_levels)]),
        row_bytes=sum(dataset.encoded.column(j).itemsize for j in range(len(n_levels))),
        lengths=lengths,
        has_empty_rows=any(part.has_empty_rows for part in parts),
        weights_by_level={
            j: _weigh_levels(dataset.schema, parts, j) for j in np.flatnonzero(n_levels > 0).tolist()
        },
    )


def _weigh_levels(schema: Schema, parts: list[PartitionSummary], column: int) -> np.ndarray:
    listing = [part for part in parts if part.columns[column].weights is not None]
    totals = np.zeros(schema.n_levels[column] + 1)  # The last is for missing values.
    if listing:
        cells = _concatenate([part.cells[column] for part in listing])
        codes = schema.encode_some(open_table(cells, "X", vectors=True), [column], "fit").column(column)
        np.add.at(
            totals,
            np.nan_to_num(codes, nan=-1).astype(np.intp),
            np.hstack([np.asarray(part.columns[column].weights) for part in listing]),
        )
    return totals[:-1]


def _span(values: np.ndarray) -> tuple[float, float]:
    """What a column's first bins cover. Outliers would leave most of them empty, so they are left out."""
    finite = np.sort(values[np.isfinite(values)])
    outliers = len(finite) // 2000
    return (finite[outliers], finite[-1 - outliers]) if len(finite) else (0.0, 0.0)


def _sample_table(X: Any, parts: list[PartitionSummary], n_rows: int) -> tuple[Any, Any]:
    """A small X and y with every level and class that the partitions hold."""
    columns, sample = [], _concatenate([part.sample for part in parts])
    for j in range(sample.shape[1]):
        cells = _concatenate([_column(sample, j), *(part.cells[j] for part in parts)])
        has_levels = any(part.columns[j].counts is not None for part in parts)
        columns.append(_distinct(cells, "X") if has_levels else cells)
    columns.append(_distinct(_concatenate([part.targets for part in parts]), "y"))
    # It is twice as long as any list of levels, so that only a true identifier looks like one.
    longest = max(map(len, columns))
    rows = np.arange(max(longest, min(2 * longest + 2, n_rows)))
    *columns, targets = (_take(cells, rows % len(cells)) for cells in columns)
    if not is_frame(X):
        return np.column_stack(columns), targets
    import pandas as pd

    return pd.concat(columns, axis=1).set_axis(X.columns, axis=1), targets


def _warn_if_converted(table: Any, targets: Any, skipped: np.ndarray) -> None:
    """Warn of text that Dask probably made, except in the columns that are parsed or are meant as levels."""
    if message := converted_objects(table, "X", np.flatnonzero(skipped)):
        warn(f"{message} If text is what you mean, list the column in categorical_features.")
    if message := converted_objects(targets, "y"):
        warn(f"{message} If text is what you mean, give y.astype('category').")


def _summarize_partition(
    X: Any, y: Any, sample_weight: Any, as_levels: np.ndarray, criterion: Criterion, n_partitions: int
) -> PartitionSummary | None:
    """`as_levels` marks the columns that are read as levels whatever their type."""
    differences, n_given = compare_indexes(X, y, sample_weight), X.shape[0]
    with explaining_conversion(sample_weight=sample_weight):
        X, y, sample_weight = without_empty_rows(X, y, sample_weight)
        weights = read_partition_weights(X.shape[0], sample_weight)
    if len(weights) == 0:
        return None
    table, present, y = open_features(X), np.flatnonzero(weights), _one_column(y)
    sampled = present[:: max(50, len(present) // max(8, _SAMPLED_ROWS // n_partitions))]
    columns = [
        summarize_column(table.column(j), table.name(j), weights, listed)
        for j, listed in enumerate(as_levels)
    ]
    if criterion.entry.for_classes:
        codes = read_levels(y, "y", None)
        # Refuse missing labels now, and a continuous target before all its values are sent as classes.
        read_labels(y if codes.min() < 0 else _take(y, np.arange(min(len(codes), 20))), None)
        rows = one_of_each(codes)
        counts, totals = (np.bincount(codes, each)[codes[rows]] for each in (weights > 0, weights))
        targets, mean, huge = _take(y, rows), 0.0, HugeValues.of(None, weights)
    else:
        with explaining_conversion(y=y):
            values = clear_absent_rows(read_numbers(y, None), weights)
        criterion.check_targets(values, weights)
        counts, totals = np.array([len(present)]), weights.sum(keepdims=True)
        mean = float((values[:, 0] * (weights / totals)).sum()) if len(present) else 0.0
        ends = [values[present].min(), values[present].max()] if len(present) else []
        targets, huge = np.array(ends), HugeValues.of(values, weights)
    return PartitionSummary(
        _take(X, sampled),
        columns,
        [_take(_column(X, j), own.rows) for j, own in enumerate(columns)],
        targets,
        counts,
        totals,
        weights.max(),
        mean,
        len(weights),
        len(weights) < n_given,
        are_whole(weights),
        differences,
        huge,
    )


def _one_column(y: Any) -> Any:
    if y.ndim == 1:
        return y
    if y.shape[1] != 1:
        raise ValueError(f"y has {y.shape[1]} columns, but training on a Dask collection takes one output.")
    return _column(y, 0)


def _column(table: Any, position: int) -> Any:
    return table[:, position] if isinstance(table, np.ndarray) else table.iloc[:, position]


def _take(cells: Any, rows: np.ndarray) -> Any:
    return cells[rows] if isinstance(cells, np.ndarray) else cells.iloc[rows].reset_index(drop=True)


def _distinct(cells: Any, argument: str) -> Any:
    return _take(cells, one_of_each(read_levels(cells, argument, None)))


def _concatenate(pieces: list[Any]) -> Any:
    """Join the pieces as `compute` would, which unites their categories."""
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    from dask.dataframe.dispatch import concat

    return concat(pieces, uniform=True)
