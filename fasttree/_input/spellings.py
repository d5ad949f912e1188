"""Matching values to the text levels that spell them, and finding text that differs only in spelling.

The number 7 is spelled "7" or "007", a UUID in upper or lower case, and an interval with "18" or "18.0".
Each such form of value has a parser, which gives one key for all the spellings of a value, or None for
text that spells no value of that form.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from .._core.messages import quote
from .column import TypedColumn
from .feature import Feature
from .levels import factorize, plain_values, recode
from .numeric import dtype_name
from .parsing import NUMBER

_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_INVISIBLE = re.compile(r"[\0\u00ad\u200b\ufeff]|\x1b\[[\d;]*m")  # the last is a terminal's colour code
_UNSEEN, _AMBIGUOUS = -1, -2


def _boolean(text: str) -> bool | None:
    return {"false": False, "true": True}.get(text.strip().lower())


def _exact_number(text: str) -> Decimal | None:
    return Decimal(text) if NUMBER.fullmatch(text.strip()) else None


def _rounded_number(dtype: type[np.floating], text: str) -> float | None:
    with np.errstate(over="ignore"):
        return float(dtype(float(text))) if NUMBER.fullmatch(text.strip()) else None


def _number_or_boolean(text: str) -> Decimal | str | None:
    return _exact_number(text) if _boolean(text) is None else text.strip().lower()


def _uuid(text: str) -> str:
    """A UUID's 16 bytes, decoded as any bytes are, since that is how some containers hold one."""
    try:
        return UUID(text).bytes.decode(errors="backslashreplace")
    except ValueError:
        return text


def _interval(text: str) -> tuple[Any, ...] | None:
    found = _INTERVAL.fullmatch(text)
    return found and (found[1], _endpoint(found[2]), _endpoint(found[3]), found[4])


def _endpoint(text: str) -> Any:
    for parse in int, float, datetime.fromisoformat:
        try:
            return parse(text)
        except ValueError:
            continue
    return text


_PARSERS: dict[str, Callable[[str], Any]] = {
    "bool": _boolean,
    "integer": _exact_number,
    "float16": partial(_rounded_number, np.float16),
    "float32": partial(_rounded_number, np.float32),
    "float64": partial(_rounded_number, np.float64),
    "mixed": _number_or_boolean,
    "uuid": _uuid,
    "interval": _interval,
}


def is_spelled(column: TypedColumn, feature: Feature) -> bool:
    """Whether the column's values may be levels of `feature` without being the same text."""
    if feature.kind != "text":
        return False
    if column.kind == "text":
        return column.source in _PARSERS or feature.source in _PARSERS
    return column.kind in ("number", "boolean")


class Spellings:
    """A text feature's levels by the values that they spell. Each form is parsed when it is first needed."""

    def __init__(self, feature: Feature, code_of: dict[Any, int]) -> None:
        self._feature = feature
        self._code_of = code_of
        self._by_form: dict[str, dict[Any, list[int]]] = {}

    def match(self, column: TypedColumn) -> tuple[np.ndarray, np.ndarray]:
        """Like `match_levels`. A value that several levels spell is an error."""
        dictionary, codes = factorize(column)
        values = plain_values(dictionary, column.kind)
        candidates = [self._candidates(value, column) for value in values]
        table = [_AMBIGUOUS if len(found) > 1 else found[0] if found else _UNSEEN for found in candidates]
        matched = recode(codes, table, len(self._code_of))
        if _AMBIGUOUS in table and len(rows := np.flatnonzero(matched == _AMBIGUOUS)):
            found, levels = candidates[codes[rows[0]]], self._feature.levels or ()
            raise ValueError(
                f"Column {self._feature.name!r} holds {column.point_to(rows[0])}, "
                f"which could be any of the levels {quote([levels[code] for code in found])}. "
                "Give the column as text, spelled as it was in training."
            )
        return matched, np.flatnonzero((matched < 0) & (codes >= 0))

    def _candidates(self, value: Any, column: TypedColumn) -> Sequence[int]:
        """The codes of the levels that spell `value`."""
        if column.kind == "text":
            if value in self._code_of:
                return [self._code_of[value]]
            form = str(column.source if column.source in _PARSERS else self._feature.source)
            value = _PARSERS[form](value)
        elif column.kind == "boolean":
            form = "bool"
        else:
            form = "integer" if isinstance(value, int) else dtype_name(column.values.dtype)
        if form not in self._by_form:
            self._by_form[form] = self._parse_levels(_PARSERS[form])
        return self._by_form[form].get(value, ())

    def _parse_levels(self, parse: Callable[[str], Any]) -> dict[Any, list[int]]:
        codes_of: dict[Any, list[int]] = {}
        for level, code in self._code_of.items():
            if (key := parse(level)) is not None:
                codes_of.setdefault(key, []).append(code)
        return codes_of


def plain_spelling(text: str) -> str:
    """What is the same in two texts that differ only in case, spacing or typography."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    return text.casefold().removesuffix(".") if len(text) > 1 else text  # One-letter codes use both cases.


def spelled_alike(levels: Sequence[str], codes: np.ndarray, cure: str) -> str | None:
    """The end of a message, if a person would read two of the levels as one."""
    if (whole := "".join(levels)).isascii() and whole.isprintable():  # A rougher key clears these at once.
        keys = "\n".join(levels).lower().replace(" ", "").replace(".", "").split("\n")
        if len(set(keys)) == len(levels):
            return None
    first_of: dict[str, int] = {}
    for code, level in enumerate(levels):
        first = first_of.setdefault(plain_spelling(level), code)
        if first != code:
            show = ascii if unicodedata.normalize("NFC", levels[first]) == level else quote
            one, other = (f"{show(levels[c])} (row {int((codes == c).argmax())})" for c in (first, code))
            return (
                f"holds both {one} and {other}, which differ only in case, spacing or typography but count "
                f"as different. Spell them alike, or {cure} if both are meant."
            )
    return None
