"""Columns from NumPy arrays and from sequences of Python objects, typed by their values.

Throughout, `subject` is how a message names the column: "Column 'age'", "y".
"""

import numbers
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from .._core.messages import complex_data, quote, unsupported_type
from .column import TypedColumn
from .feature import SOURCES, ValueKind, zone_name

_KINDS: tuple[tuple[Any, ValueKind], ...] = (  # subclasses first: a bool and a timedelta64 are also integers
    ((str, bytes, UUID), "text"),
    ((bool, np.bool_), "boolean"),
    ((timedelta, np.timedelta64), "duration"),
    ((float, int, numbers.Real, Decimal), "number"),
    ((date, np.datetime64), "datetime"),
    (time, "time"),
)
_NOUNS = {
    "text": "text",
    "boolean": "numbers",
    "number": "numbers",
    "datetime": "dates",
    "duration": "durations",
    "time": "times of day",
}


class MixedKinds(ValueError):
    """A column holds values of several kinds. The error keeps the cells if some are text."""

    cells: Sequence[Any] | None


def from_array(values: np.ndarray, subject: str, mask: np.ndarray | None = None) -> TypedColumn:
    """Read a 1-D array of any dtype, masked or not. `mask` marks missing values in a plain numeric one."""
    code = values.dtype.kind
    if code in "OUST":
        return from_objects(values.tolist(), subject)
    if isinstance(values, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
        values = np.asarray(values.data)
    if code in "iuf":
        return TypedColumn("number", values, mask)
    if code == "b":
        return TypedColumn("boolean", values, mask)
    if code in "mM":
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if code == "m":
            return TypedColumn("duration", values, mask)
        whole_days = np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D")
        return TypedColumn("date" if whole_days else "datetime", values, mask)
    raise complex_data(subject) if code == "c" else unsupported_type(subject, values.dtype)


def from_objects(cells: Sequence[Any], subject: str) -> TypedColumn:
    types = set(map(type, cells))
    if types <= {float, type(None)}:
        return TypedColumn("number", np.array(cells, np.float64))
    if types == {bool}:
        return TypedColumn("boolean", np.array(cells, bool))
    if types == {int}:
        return TypedColumn("number", _exact_numbers(cells, types))
    if type(np.ma.masked) in types:
        return from_objects([None if cell is np.ma.masked else cell for cell in cells], subject)
    if types & {bytearray, memoryview}:  # as database drivers give binary columns
        return from_objects([bytes(c) if type(c) in (bytearray, memoryview) else c for c in cells], subject)
    if (pandas := sys.modules.get("pandas")) and pandas.Period in types:
        # A period stands for its start, as it does in a column of periods.
        starts = {cell: cell.to_timestamp() for cell in {c for c in cells if type(c) is pandas.Period}}
        return from_objects([starts[c] if type(c) is pandas.Period else c for c in cells], subject)

    nulls = _null_types()
    kinds = {cls: _kind(cls, cells, subject) for cls in types - nulls}
    if "text" in kinds.values():
        return _text(cells, kinds, nulls, subject)

    mask = np.array([type(cell) in nulls or cell != cell for cell in cells], bool)
    known = [cell for cell, is_missing in zip(cells, mask.tolist(), strict=True) if not is_missing]
    if not known:
        return TypedColumn.blank(len(cells))
    types = set(map(type, known))
    found = {kinds[cls] for cls in types}
    time_zone = None
    if found == {"boolean"}:
        values = np.array(known, bool)
    elif found <= {"boolean", "number"}:
        values = _exact_numbers(known, types)
    elif found == {"duration"}:
        values = np.array([_to_timedelta64(cell) for cell in known])
    elif found == {"datetime"}:
        time_zone = _time_zone(cells, mask, subject)
        values = np.array([_to_datetime64(cell) for cell in known])
    elif found == {"time"}:
        _refuse_zones(cells, subject)
        return with_mask(TypedColumn("time", np.array(list(map(since_midnight, known)), "m8[us]")), mask)
    else:
        raise _mixed(cells, kinds, subject)
    column = TypedColumn("number", values) if values.dtype == object else from_array(values, subject)
    column.time_zone = time_zone
    return with_mask(column, mask)


def from_mixed(cells: Sequence[Any], subject: str) -> TypedColumn:
    """The text of a column that has other values among its strings, as a spreadsheet's 12 and "12A"."""
    nulls = _null_types()
    texts = [None if type(cell) in nulls or cell != cell else text_of(cell) for cell in cells]
    return replace(from_objects(texts, subject), source="mixed")


def text_of(value: Any) -> str:
    """A value as a person would type it. A whole number is the same whatever its type."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return str.__str__(value)  # which gives the value of an enum of strings, and not its name
    return str(value).removesuffix(".0") if isinstance(value, numbers.Real) else str(value)


def with_mask(known: TypedColumn, mask: np.ndarray) -> TypedColumn:
    """Spread a column of the known values over the rows where `mask` is false."""
    if len(known) < len(mask):
        values = np.zeros(len(mask), known.values.dtype)
        values[~mask] = known.values
        known.values, known.mask = values, mask
    return known


def _null_types() -> set[type]:
    nulls: set[type] = {type(None)}
    if pandas := sys.modules.get("pandas"):
        nulls |= {type(pandas.NA), type(pandas.NaT)}
    return nulls


def _kind(cls: type, cells: Sequence[Any], subject: str) -> ValueKind:
    for bases, kind in _KINDS:
        if issubclass(cls, bases):
            return kind
    if (pandas := sys.modules.get("pandas")) and issubclass(cls, pandas.Interval):
        return "text"  # the bins of `pandas.cut`
    if issubclass(cls, numbers.Complex):
        raise complex_data(subject)
    row = list(map(type, cells)).index(cls)
    raise TypeError(
        f"{subject} holds {quote(cells[row])}, of type {cls.__name__}, at row {row}. Each value of the "
        "argument must be a string, a number, a boolean, a date, a time or a duration. Convert it or "
        "leave it out."
    )


def _text(cells: Sequence[Any], kinds: dict[type, ValueKind], nulls: set[type], subject: str) -> TypedColumn:
    """Dictionary-encode text. The Python loop runs once for each distinct value, not for each row."""
    code_of: dict[Any, int] = dict.fromkeys(cells, -1)
    texts: list[str] = []
    for cell in code_of:
        if type(cell) in nulls or cell != cell:
            continue
        if kinds[type(cell)] != "text":
            raise _mixed(cells, kinds, subject)
        code_of[cell] = len(texts)
        texts.append(text_of(cell))
    codes = np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells))
    sources = {_source(cls) for cls, kind in kinds.items() if kind == "text"}
    source = next((name for name in SOURCES if name in sources), None)
    return TypedColumn("text", np.array(texts, object), codes=codes, source=source)


def _source(cls: type) -> str | None:
    if issubclass(cls, str):
        return None
    return "bytes" if issubclass(cls, bytes) else "uuid" if issubclass(cls, UUID) else "interval"


def _mixed(cells: Sequence[Any], kinds: dict[type, ValueKind], subject: str) -> MixedKinds:
    """The error for a column of two kinds. It names the first cell of the rarer kind."""
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(cells):
        if type(cell) in kinds and cell == cell:
            rows.setdefault(_NOUNS[kinds[type(cell)]], []).append(row)
    usual, *_, rare = sorted(rows, key=lambda noun: -len(rows[noun]))
    row = rows[rare][0]
    error = MixedKinds(
        f"{subject} mixes {rare} with {usual}: row {row} holds {quote(cells[row])}. "
        "Convert the values to one type, with None or NaN for those that are missing."
    )
    error.cells = cells if "text" in rows else None
    return error


def _exact_numbers(cells: Sequence[Any], types: set[type]) -> np.ndarray:
    """Numbers in the NumPy type that holds them all exactly, or else as Python objects."""
    if len(types) == 1 and issubclass(next(iter(types)), np.number):
        return np.array(cells)
    if all(issubclass(cls, int | np.integer | np.bool_) for cls in types):
        integers = cells if types == {int} else list(map(int, cells))
        try:
            return np.array(integers, np.int64)
        except OverflowError:
            return np.array(integers, np.uint64 if min(integers) >= 0 and max(integers) < 2**64 else object)
    plain = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    exact = all(isinstance(cell, float) or (isinstance(cell, int) and abs(cell) <= 2**53) for cell in plain)
    return np.array(plain, np.float64 if exact else object)


def _time_zone(cells: Sequence[Any], mask: np.ndarray, subject: str) -> str | None:
    """The first cell's zone. The cells may have different zones, but either all have one or none does."""
    first, *others = np.flatnonzero(~mask).tolist()
    zone = getattr(cells[first], "tzinfo", None)
    for row in others:
        if (getattr(cells[row], "tzinfo", None) is None) != (zone is None):
            raise ValueError(
                f"{subject} mixes datetimes with and without a time zone: row {first} holds {cells[first]} "
                f"and row {row} holds {cells[row]}. Give a time zone to all or to none."
            )
    return None if zone is None else zone_name(zone)


def _to_datetime64(cell: Any) -> np.datetime64:
    if hasattr(cell, "to_datetime64"):  # a pandas Timestamp, which may have nanoseconds
        return cell.to_datetime64()
    if isinstance(cell, datetime) and (offset := cell.utcoffset()) is not None:
        return np.datetime64(cell.replace(tzinfo=None)) - np.timedelta64(offset)
    return np.datetime64(cell)


def _refuse_zones(cells: Sequence[Any], subject: str) -> None:
    for row, cell in enumerate(cells):
        if isinstance(cell, time) and cell.tzinfo is not None:
            raise TypeError(
                f"{subject} holds {cell} at row {row}, a time of day with a time zone, and such times have "
                "no order without a date. Convert the column to one zone, and then remove the zone."
            )


def since_midnight(cell: time) -> int:
    return ((cell.hour * 60 + cell.minute) * 60 + cell.second) * 1_000_000 + cell.microsecond


def _to_timedelta64(cell: Any) -> np.timedelta64:
    return cell.to_timedelta64() if hasattr(cell, "to_timedelta64") else np.timedelta64(cell)
