"""Text that stands for numbers or times.

A CSV reader leaves a whole column as text for the sake of one odd cell, and JSON has no other form for a
date. Only spellings that have a single reading are parsed: plain decimal numbers, and ISO 8601.

Where a function takes `counts`, it says how many rows each cell stands for. None means one each.
"""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from .._core.messages import quote
from .column import TypedColumn
from .feature import Feature
from .levels import count_rows
from .objects import from_objects

# Among numbers or times these stand for a missing value, in any case and with any spaces around them.
MARKS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", ".", "-"])

# Python's parsers take more than these do, such as "1_000", or "2024-01-31-07" for seven o'clock.
NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,4})?|inf|infinity)", re.ASCII | re.IGNORECASE)
_DATE = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d-?\d?)(?P<time>[Tt ]\d.*)?", re.ASCII)
_AMOUNT = r"-?\d+(\.\d+)?"
_DURATION = re.compile(
    rf"(?P<sign>[+-]?)P(?=.)((?P<weeks>{_AMOUNT})W)?((?P<days>{_AMOUNT})D)?"
    rf"(T(?=.)((?P<hours>{_AMOUNT})H)?((?P<minutes>{_AMOUNT})M)?((?P<seconds>{_AMOUNT})S)?)?",
    re.ASCII,
)
WHOLE_NUMBER = re.compile(r"[+-]?\d+", re.ASCII)
PADDED_NUMBER = re.compile(r"[+-]?0\d+(\.\d*)?([eE][+-]?\d+)?", re.ASCII)


def _number(text: str) -> int | float:
    if not NUMBER.fullmatch(text):
        raise ValueError(text)
    number = float(text)
    return int(text) if abs(number) >= 2**53 and WHOLE_NUMBER.fullmatch(text) else number


def _boolean(text: str) -> float:
    return float(text.lower() == "true") if text.lower() in ("true", "false") else _number(text)


def _datetime(text: str) -> date:
    if not (found := _DATE.fullmatch(text)):
        raise ValueError(text)
    return datetime.fromisoformat(text) if found["time"] else date.fromisoformat(text)


def _time_of_day(text: str) -> time:
    if (parsed := time.fromisoformat(text)).tzinfo is not None:  # Such times have no order without a date.
        raise ValueError(text)
    return parsed


def _duration(text: str) -> timedelta:
    """Neither Python nor NumPy parses these. Years and months are refused, as they have no fixed length."""
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError(text)
    amounts = found.groupdict("0")
    sign = -1 if amounts.pop("sign") == "-" else 1
    return sign * timedelta(**{unit: float(amount) for unit, amount in amounts.items()})


# For each kind of column: its parser, what a message calls its values, and how to write one.
_DATES = _datetime, "dates", "ISO 8601 text, such as 2013-01-31 or 2013-01-31T05:15:00"
_FORMATS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "number": (_number, "numbers", "a plain decimal number, such as -1234.5"),
    "boolean": (_boolean, "booleans", "true or false"),
    "date": _DATES,
    "datetime": _DATES,
    "time": (_time_of_day, "times of day", "ISO 8601 text, such as 05:15:00, with no time zone"),
    "duration": (_duration, "durations", "ISO 8601 text, such as P2DT5H15M"),
}


def parse_like(feature: Feature, column: TypedColumn) -> TypedColumn:
    """Read text as the numbers or times that the column held in training."""
    (parse, noun, example), parsed = _FORMATS[feature.kind], {}
    for code, text in unmarked_texts(column, np.flatnonzero(count_rows(column.codes, len(column.values)))):
        try:
            parsed[code] = parse(text)
        except (ValueError, OverflowError):
            row = int(np.argmax(column.codes == code))
            raise ValueError(
                f"Column {feature.name!r} holds text, such as {column.point_to(row)}, but it was "
                f"fitted on {noun}. Give {example}, or None for a missing value."
            ) from None
    return _column_of(parsed, column, feature.name)


def parse_one(feature: Feature, text: str) -> Any:
    """The value that `parse_like` would read, or None if it must settle what the text is."""
    try:
        return _FORMATS[feature.kind][0](text)
    except (ValueError, OverflowError):
        return None


def parse_if_plain(column: TypedColumn, name: str, counts: np.ndarray | None) -> TypedColumn | None:
    """A training column as numbers or dates, if every cell but the marks is one and they are not codes."""
    n_values = len(column.values)
    used = range(n_values) if counts is None else np.flatnonzero(count_rows(column.codes, n_values, counts))
    for parse in _number, _datetime:
        try:
            parsed = {code: parse(text) for code, text in unmarked_texts(column, used)}
        except ValueError:
            continue
        texts = [column.values[code].strip() for code in parsed]
        if parse is _number and are_codes(texts, has_marks=len(texts) < len(used)):
            return None
        return _column_of(parsed, column, name)
    return None


def are_codes(numbers: list[str], *, has_marks: bool) -> bool:
    """Whole numbers that are text for no visible reason were probably made so on purpose."""
    return (
        (not has_marks and all(map(WHOLE_NUMBER.fullmatch, numbers)))
        or any(map(PADDED_NUMBER.fullmatch, numbers))
        or all(map(str.isalpha, numbers))  # There is no number at all, unless it is "inf".
    )


def is_plain(text: str) -> bool:
    """Whether the text is a plain decimal number or an ISO 8601 date."""
    try:
        return bool(NUMBER.fullmatch(text) or _datetime(text))
    except ValueError:
        return False


def unmarked_texts(column: TypedColumn, codes: range | np.ndarray) -> Iterator[tuple[int, str]]:
    """Each of these codes whose text is no mark, with that text less the spaces around it."""
    for code in codes:
        text = column.values[code].strip()
        if text.lower() not in MARKS:
            yield code, text


def _column_of(parsed: dict[int, Any], column: TypedColumn, name: str) -> TypedColumn:
    """The rows of a text column, given the value of each code that is not missing."""
    code_by_zone = {getattr(value, "tzinfo", None) is not None: code for code, value in parsed.items()}
    if len(code_by_zone) > 1:
        zoned, naive = (quote(column.values[code_by_zone[has_zone]]) for has_zone in (True, False))
        raise ValueError(
            f"Column {name!r} mixes times with and without a time zone, such as {zoned} and {naive}. "
            "Give a time zone to all or to none."
        )
    # The code -1 selects the last of these values, which is missing.
    values = from_objects([*map(parsed.get, range(len(column.values))), None], f"Column {name!r}")
    rows = values.take(np.asarray(column.codes))
    rows.source, rows.first_row = "text", column.first_row
    rows.time_zone = values.time_zone and "UTC"  # The offsets may differ from row to row.
    return rows
