"""Typed values out of stored data, which is never trusted."""

import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from .._core.messages import quote

TIME_UNIT = r"\[([1-9]\d{0,5})?[a-zA-Z]{1,2}\]"  # NumPy accepts a step of 0, and later divides by it
_DIGITS = re.compile(r"-?[0-9]{1,4300}")  # This is Python's limit for converting a string to an integer.
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}  # strict JSON has none, and null stands for NaN
_CELL_TYPES: dict[str, set[type]] = {"b": {bool}, "i": {int}, "f": {float, int, str, type(None)}}
_CELL_NAMES = {"b": "booleans", "i": "integers", "f": "numbers"}


def damaged(fault: str) -> ValueError:
    return ValueError(f"The saved model is damaged: {fault}. Save the model again.")


def require(valid: object, what: str, value: Any, expected: str) -> None:
    if not valid:
        raise damaged(f"{what} is {quote(value)}, but must be {expected}")


def is_int(value: Any, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high


def is_list(values: Any, *types: type) -> bool:
    return type(values) is list and set(map(type, values)) <= set(types)


def dump_integer(value: Any) -> Any:
    """Write an integer that a JSON reader might round as {"int": digits}. Other values are unchanged."""
    return {"int": str(value)} if type(value) is int and abs(value) >= 2**53 else value


def dump_integers(values: list[Any]) -> list[Any]:
    return list(map(dump_integer, values))


def read_integer(stored: Any) -> Any:
    """The value that `dump_integer` was given."""
    match stored:
        case {"int": str(digits)} if len(stored) == 1 and _DIGITS.fullmatch(digits):
            return int(digits)
    return stored


def read_integers(stored: Any, what: str) -> list[Any]:
    """The list that `dump_integers` was given."""
    require(type(stored) is list, what, stored, "a list")
    values = list(map(read_integer, stored))
    require(dump_integers(values) == stored, what, stored, 'written with {"int": digits} from 2**53 up')
    return values


def read_object(stored: Any, what: str, keys: Collection[str]) -> dict[str, Any]:
    """A dict that has exactly these keys."""
    require(type(stored) is dict, what, stored, "an object")
    for key in keys:
        if key not in stored:
            raise damaged(f"{what} has no {key!r}")
    for key in stored:
        if key not in keys:
            raise damaged(f"{what} has the unknown key {quote(key)}")
    return stored


def read_fields(stored: Any, what: str, *keys: str) -> list[Any]:
    """The values, in the order given, of a dict that has exactly these keys."""
    stored = read_object(stored, what, keys)
    return [stored[key] for key in keys]


def read_column(cells: Any, what: str, dtype: Any, length: int | None = None) -> np.ndarray:
    """A list, or a pickle's array, as a one-dimensional array that holds it exactly."""
    dtype = np.dtype(dtype)
    column = None
    if isinstance(cells, np.ndarray):
        if cells.ndim == 1 and cells.dtype.kind == dtype.kind and np.can_cast(cells.dtype, dtype):
            column = np.asarray(cells, dtype)
    elif type(cells) is list and (types := set(map(type, cells))) <= _CELL_TYPES[dtype.kind]:
        try:
            if str in types:
                cells = [_INFINITIES[cell] if type(cell) is str else cell for cell in cells]
            column = np.array(cells, dtype)
        except (KeyError, OverflowError):
            column = None
    if column is None:
        raise damaged(f"{what} must be a list of {_CELL_NAMES[dtype.kind]} that fit in {dtype}")
    if length is not None and len(column) != length:
        raise damaged(f"{what} has {len(column)} entries, but must have {length}")
    return column


def read_structs(stored: Any, what: str, fields: tuple[str, ...], dtype: np.dtype) -> np.ndarray:
    """An object of equally long columns as a new structured array."""
    stored = read_object(stored, what, fields)
    first = read_column(stored[fields[0]], f"{what}.{fields[0]}", dtype[fields[0]])
    rows = np.zeros(len(first), dtype)
    rows[fields[0]] = first
    for field in fields[1:]:
        rows[field] = read_column(stored[field], f"{what}.{field}", dtype[field], len(rows))
    return rows


def read_choice(state: dict[str, Any], key: str, options: tuple[Any, ...]) -> Any:
    value = state[key]
    require(type(value) in map(type, options) and value in options, key, value, f"one of {list(options)}")
    return value
