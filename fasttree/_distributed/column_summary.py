"""What the first pass learns of one column of one partition."""

import re
from typing import NamedTuple

import numpy as np

from .._input.column import TypedColumn
from .._input.counters import counted_range
from .._input.levels import factorize
from .._input.numeric import check_precision, to_numbers
from .._input.parsing import parse_if_plain

_DIGITS = re.compile(r"\d+")


class ColumnSummary(NamedTuple):
    """The `rows` are those whose cells must join the sample for it to be read as the whole column would be.

    Attributes
    ----------
    kind : str or None
        "levels", or else the kind of the values, with dates as datetimes. It is None if there are no values.
    counts : ndarray or None
        For levels there is a row for each, and this is how many rows have that level.
    counted : pair of floats, or None
        The result of `counted_range`.
    weights : ndarray or None
        The total weight of the rows that `counts` counts.
    """

    kind: str | None
    rows: np.ndarray
    counts: np.ndarray | None = None
    counted: tuple[float, float] | None = None
    weights: np.ndarray | None = None


def summarize_column(column: TypedColumn, name: str, weights: np.ndarray, as_levels: bool) -> ColumnSummary:
    """With `as_levels`, every value is listed whatever its type."""
    present = weights > 0
    is_text = column.is_strings and not (as_levels or column.categorical)
    parsed = parse_if_plain(column, name, present) if is_text else None
    if parsed is None and (as_levels or column.codes is not None):
        rows = np.flatnonzero(present)
        codes = factorize(column)[1][rows]
        firsts = one_of_each(codes)
        places = codes + np.intp(1)
        counts, totals = (np.bincount(places, each)[places[firsts]] for each in (None, weights[rows]))
        return ColumnSummary(None if column.is_blank() else "levels", rows[firsts], counts, None, totals)
    if parsed is None:  # A sample must not look blank unless the column is.
        rows = column.missing().argmin(axis=0, keepdims=True)
    else:  # How text is parsed depends only on which forms it takes: marks, fractions, times, zones.
        forms = np.unique([_DIGITS.sub("0", text) for text in column.values], return_inverse=True)[1]
        rows = np.flatnonzero(present)[one_of_each(np.append(forms, np.intp(-1))[column.codes][present])]
        column = parsed
    check_precision(column, name, present)
    counted = counted_range(to_numbers(column), present) if column.kind == "number" else None
    kind = "datetime" if column.kind == "date" else column.kind
    return ColumnSummary(None if column.is_blank() else kind, rows, None, counted)


def one_of_each(codes: np.ndarray) -> np.ndarray:
    """A position of each code that occurs, -1 included."""
    positions = np.full(int(codes.max(initial=-1)) + 2, -1)
    positions[codes] = np.arange(len(codes))
    return positions[positions >= 0]
