"""Pairs a table's rows with their targets and weights, and leaves out the rows that are empty."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core.messages import NoRows
from .column import TypedColumn
from .containers import InputTable, open_features
from .indexes import check_indexes
from .targets import open_target, read_outputs, read_weights


def open_labelled(X: Any, y: Any, sample_weight: Any, n_rows: int) -> tuple[InputTable, np.ndarray | None]:
    """The target and the weights of the `n_rows` rows of `X`.

    An empty row, as spreadsheets write them, is absent: it gets a weight of 0 and another row's target.
    """
    check_indexes({"X": X, "y": y, "sample_weight": sample_weight})
    target = open_target(y, n_rows)
    if target.matrix is not None and not (target.matrix.dtype.kind == "f" and np.isnan(target.matrix.max())):
        return target, read_weights(sample_weight, n_rows)
    columns = [column for _, column in read_outputs(target)]
    if (empty := _empty_rows(X, columns)) is not None:
        if empty.all():
            raise NoRows("Every row of X and y is empty. Give at least one with a target.")
        stand_ins = np.where(empty, empty.argmin(), np.arange(n_rows))
        columns, target.matrix = [column.take(stand_ins) for column in columns], None
    target.read = lambda output, _: columns[output]
    return target, read_weights(sample_weight, n_rows, empty)


def find_empty_rows(X: Any, y: Any, n_rows: int) -> np.ndarray | None:
    """A mask of the rows in which the target and every cell are missing or blank; None if there are none."""
    return _empty_rows(X, [column for _, column in read_outputs(open_target(y, n_rows))])


def _empty_rows(X: Any, outputs: list[TypedColumn]) -> np.ndarray | None:
    """`X` is read only if some row lacks its target, so a clean table costs nothing more."""
    empty = _all_blank(outputs, len(outputs[0]))
    if not empty.any():
        return None
    table = open_features(X, keys_optional=True)
    if table.n_columns == 1:  # One blank string beside another may be a level and its class.
        empty &= np.logical_and.reduce([column.missing() for column in outputs])
    empty &= blank_rows(table)
    return empty if empty.any() else None


def blank_rows(X: Any) -> np.ndarray:
    """A mask of the rows in which every cell is missing or blank."""
    table = open_features(X, keys_optional=True)
    return _all_blank(map(table.column, range(table.n_columns)), table.n_rows)


def _all_blank(columns: Iterable[TypedColumn], n_rows: int) -> np.ndarray:
    blank = np.ones(n_rows, bool)
    for column in columns:
        blank &= _blank_cells(column)
        if not blank.any():
            break
    return blank


def _blank_cells(column: TypedColumn) -> np.ndarray:
    if column.kind != "text":
        return column.missing()
    mark = "?" if column.source == "bytes" else ""
    is_blank = [not isinstance(text, str) or text.strip() in ("", mark) for text in column.values]
    return np.array([*is_blank, True])[column.codes] if any(is_blank) else column.missing()
