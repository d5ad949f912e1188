"""Reading the training table: which columns are numbers and which are levels."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np

from .._core.messages import quote
from .._core.thread_start import CheckedExecutor
from .advice import check_levels, check_text, check_unparsed
from .column import TypedColumn
from .containers import InputTable, open_column, open_features
from .counters import counted_range, possible_counters, warn_of_counters
from .encoded import Encoded, engine_matrix
from .feature import Feature, Features
from .levels import factorize, learn_levels, without_arff_mark
from .numeric import check_precision, dtype_name, may_merge, to_numbers
from .parsing import parse_if_plain
from .schema import Schema

LevelRule = Literal["typed", "booleans", "all"]
_MIN_THREADED_ROWS = 50_000


def read_levels(values: Any, argument: str, n_rows: int | None) -> np.ndarray:
    """One column of anything as int64 codes, equal where its values are, and -1 where one is missing."""
    column = open_column(values, argument).column(0, argument)
    if n_rows not in (None, len(column)):
        raise ValueError(f"{argument} has {len(column)} values but y has {n_rows}. Give one for each label.")
    return factorize(column)[1].astype(np.int64)


def read_groups(groups: Any, present: np.ndarray) -> np.ndarray:
    """Each row's group, in an array that a splitter can sort. Every `present` row must have one."""
    values, codes = factorize(open_column(groups, "groups", len(present)).column(0, "groups"))
    if (lacking := (codes < 0) & present).any():
        raise ValueError(
            f"groups has a missing value at row {lacking.argmax()}. Give each such row a group of its own if "
            "they are unrelated, or one group for them all if they may be related."
        )
    return values[np.where(codes < 0, codes.max(), codes)]


def read_table(
    X: Any,
    *,
    categorical_features: Any = "from_dtype",
    levels: LevelRule = "typed",
    present: np.ndarray | None = None,
    n_threads: int = 1,
    report: Callable[[int], None] = lambda n_rows: None,
) -> tuple[Schema, Encoded]:
    """Learn a table's schema and encode it.

    Parameters
    ----------
    X : table
        Never modified, and copied only where the engine cannot read it as it is.
    categorical_features : "from_dtype", or a list of names, of positions or of booleans
        Columns to read as levels, besides text and categoricals.
    levels : {"typed", "booleans", "all"}
        Which other columns are levels: none (CART), booleans (C4.5) or all (ID3).
    present : ndarray of bool, optional
        The rows of non-zero weight. An undeclared level seen only in other rows is encoded as missing.
    n_threads : int
        How many columns of a long table to read at once. Arrow and polars hash text without the GIL.
    report : callable
        Is told after each column how many rows' worth have been read.
    """
    table = open_features(X)
    present = None if present is None or present.all() else present
    listed = listed_columns(categorical_features, table)

    matrix = table.matrix
    positions: Sequence[int]
    if matrix is None or levels == "all" or (levels == "booleans" and matrix.dtype == bool):
        matrix, positions, dtype, blank = None, range(table.n_columns), "float64", set()
    else:
        positions, dtype, blank = sorted(listed), dtype_name(matrix.dtype), _blank_columns(matrix)
        for position in _columns_that_may_merge(matrix):
            if position not in listed:
                check_precision(table.column(position), table.name(position), present)
        matrix = engine_matrix(matrix)

    described, columns = {}, {}
    for position, column in zip(positions, _columns(table, positions, n_threads), strict=True):
        name = table.name(position)
        if column.source == "bytes":
            column = without_arff_mark(column)
        elif column.is_strings and not (column.categorical or position in listed):
            column = _parsed(column, name, present)
        if column.is_blank():
            blank.add(position)
            column = column if column.declared else TypedColumn.blank(table.n_rows)
        described[position], columns[position] = _read_column(
            column, name, position in listed, levels, present
        )
        report(table.n_rows * len(columns) // len(positions))
    report(table.n_rows)
    features = Features(table.n_columns, table.headers, dtype, described)
    encoded = Encoded(table.n_rows, table.n_columns, matrix, columns)
    _check_for_counters(features, encoded, present)
    return Schema(features, table.named, frozenset(blank)), encoded


def _parsed(column: TypedColumn, name: str, present: np.ndarray | None) -> TypedColumn:
    """The numbers or dates that a column of strings spells, or else the strings."""
    if (parsed := parse_if_plain(column, name, present)) is not None:
        return parsed
    check_unparsed(column, name, present)
    return column


def _columns(table: InputTable, positions: Sequence[int], n_threads: int) -> Iterable[TypedColumn]:
    if n_threads == 1 or table.n_rows < _MIN_THREADED_ROWS:
        return map(table.column, positions)
    with CheckedExecutor(n_threads, "fasttree") as threads:
        return list(threads.map(table.column, positions))


def _read_column(
    column: TypedColumn, name: str, listed: bool, rule: LevelRule, present: np.ndarray | None
) -> tuple[Feature, np.ndarray]:
    kind, is_dictionary = column.kind, column.codes is not None
    dtype = dtype_name(column.dtype or column.values.dtype)
    source = None if column.source == "mixed" else column.source
    if not (is_dictionary or listed or rule == "all" or (rule == "booleans" and kind == "boolean")):
        check_precision(column, name, present)
        return Feature(name, kind, None, False, dtype, column.time_zone, source), to_numbers(column)
    levels, codes = learn_levels(column, present)
    feature = Feature(name, kind, levels, column.ordered, dtype, column.time_zone, source)
    is_exact = kind == "text" or column.values.dtype.kind in "biu" or all(type(v) is int for v in levels)
    if not is_exact:
        check_precision(column, name, present)
    if kind == "text" and not (listed or column.categorical):
        check_text(feature, codes, present)
    elif not (column.ordered and rule == "typed"):  # CART splits ordered levels as it does numbers
        check_levels(feature, codes, present, for_id3=rule == "all" and not is_dictionary)
    return feature, codes


def _check_for_counters(features: Features, encoded: Encoded, present: np.ndarray | None) -> None:
    n_rows = encoded.n_rows if present is None else int(present.sum())
    in_matrix = () if encoded.matrix is None else possible_counters(encoded.matrix)
    ranges = {}
    for position, values in chain(in_matrix, encoded.columns.items()):
        feature = features.described.get(position)
        is_numeric = feature is None or (feature.kind == "number" and feature.levels is None)
        if is_numeric and (ends := counted_range(values, present, n_rows)):
            ranges[features[position].name] = ends
    warn_of_counters(ranges, n_rows, encoded.n_columns)


def listed_columns(chosen: Any, table: InputTable) -> set[int]:
    """The positions that `categorical_features` selects."""
    if chosen is None or (isinstance(chosen, str) and chosen == "from_dtype"):
        return set()
    if isinstance(chosen, str | bytes | dict) or not np.iterable(chosen):
        raise ValueError(
            f"categorical_features is {quote(chosen)}. "
            "Give 'from_dtype', or a list of column names, of positions, or of one boolean for each column."
        )
    keys = list(chosen)
    if keys and set(map(type, keys)) <= {bool, np.bool_}:
        if len(keys) != table.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(keys)} entries but X has {table.n_columns} "
                "columns. Give one boolean for each column."
            )
        return set(np.flatnonzero(keys).tolist())
    names = table.names()
    return {names.find(key, "categorical_features") for key in keys}


def _columns_that_may_merge(matrix: Any) -> Iterable[int]:
    if isinstance(matrix, np.ndarray):
        return range(matrix.shape[1]) if may_merge(matrix) else ()
    return np.flatnonzero(np.diff(matrix.indptr)).tolist() if may_merge(matrix.data) else ()


def _blank_columns(matrix: Any) -> set[int]:
    """The columns that are all NaN. Each is read only about as far as its first number."""
    if matrix.dtype.kind != "f":
        return set()
    n_rows = matrix.shape[0]
    if not isinstance(matrix, np.ndarray):
        full = np.flatnonzero(np.diff(matrix.indptr) == n_rows)
        candidates = full[np.isnan(matrix.data[matrix.indptr[full]])].tolist()
        return {j for j in candidates if np.isnan(matrix.data[matrix.indptr[j] :][:n_rows]).all()}
    blank = np.isnan(matrix[0]).nonzero()[0]
    start = 1  # Each step reads up to three times the rows read so far, but at most about 2**18 cells.
    while len(blank) and start < n_rows:
        stop = start + min(3 * start, 1 + 2**18 // len(blank))
        blank = blank[np.isnan(matrix[start:stop, blank]).all(axis=0)]
        start = stop
    return set(blank.tolist())
