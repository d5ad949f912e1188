"""Columns as the numbers that the engine compares, and what is lost on the way."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .column import TypedColumn
from .encoded import engine_array

_EXACT = 2**53  # float64 holds every integer up to here
_MAX_MERGED = 0.01  # of the rows
_MICROSECONDS_PER = {"W": 604_800e6, "D": 86_400e6, "h": 3_600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1.0}
_PER_MICROSECOND = {"ns": 10**3, "ps": 10**6, "fs": 10**9, "as": 10**12}


def to_numbers(column: TypedColumn) -> np.ndarray:
    """A column that is not text as an engine array, with NaN where it is missing."""
    values = as_reals(column.values)
    if column.codes is not None:
        return np.append(values.astype(np.float64), np.nan)[column.codes]
    if column.mask is not None:
        values = values.astype(np.result_type(values.dtype, np.float32))
        values[column.mask] = np.nan
    return values


def rounded_to(dtype: str, column: TypedColumn) -> TypedColumn:
    """Floats as the narrower type that a column had in training, in which 0.7 is the level that it shows."""
    if dtype not in ("float16", "float32") or column.values.dtype.kind != "f":
        return column
    with np.errstate(over="ignore", under="ignore"):
        return replace(column, values=column.values.astype(dtype))


def as_reals(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "mM":
        return _microseconds(values)
    if values.dtype.kind == "O":
        return np.fromiter(map(to_float, values), np.float64, len(values))
    return engine_array(values)


def to_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def dtype_name(dtype: np.dtype) -> str:
    """The name of a dtype in a `Feature`, which is the same on every platform."""
    if dtype.kind == "b":
        return "bool"
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        return "float64"
    return {"i": "int", "u": "uint", "f": "float"}[dtype.kind] + str(8 * dtype.itemsize)


def _microseconds(values: np.ndarray) -> np.ndarray:
    """Convert to microseconds, so that an instant gives the same float whatever its unit."""
    unit, step = np.datetime_data(values.dtype)
    if step != 1 or unit in ("Y", "M", "generic"):
        unit = "s" if unit in ("Y", "M", "generic") else unit
        values = values.astype(f"{values.dtype.kind}8[{unit}]")
    ticks = values.view(np.int64)
    result: np.ndarray
    if unit in _MICROSECONDS_PER:
        result = ticks * _MICROSECONDS_PER[unit]
    else:  # The ticks may exceed 2**53, so they are divided as integers before anything is rounded.
        divisor = _PER_MICROSECOND[unit]
        whole = ticks // divisor
        result = whole + (ticks - whole * divisor) / divisor
    result[np.isnat(values)] = np.nan
    return result


def may_merge(values: np.ndarray) -> bool:
    """False if float64 surely tells all these values apart. It sorts nothing, and reads no float."""
    dtype = values.dtype
    if dtype.kind in "iu" and dtype.itemsize == 8 and values.size:
        # The OR of the values is in [0, 2**53) only if each value is, so one pass settles the usual case.
        if 0 <= np.bitwise_or.reduce(values, axis=None) < _EXACT:
            return False
        return bool(values.max() > _EXACT or values.min() < -_EXACT)
    if dtype.kind in "mM":
        unit = np.datetime_data(dtype)[0]
        ticks = values[~np.isnat(values)].view(np.int64)
        if unit in _PER_MICROSECOND:
            return bool((ticks % _PER_MICROSECOND[unit]).any())
        return unit == "us" and may_merge(ticks)
    return dtype.kind == "O" or dtype.itemsize > 8


def check_precision(column: TypedColumn, name: str, present: np.ndarray | None) -> None:
    """Refuse a column in which more than a few of the `present` values are the same float64 as another."""
    if not may_merge(column.values):
        return
    known = ~column.missing() if present is None else ~column.missing() & present
    distinct, counts = np.unique(
        column.values[known if column.codes is None else column.codes[known]], return_counts=True
    )
    rounded = as_reals(distinct).astype(np.float64)
    merged = np.flatnonzero(rounded[1:] == rounded[:-1])
    if counts[np.union1d(merged, merged + 1)].sum() > _MAX_MERGED * counts.sum():
        cure = "Subtract an offset first, or round the values"
        if distinct.dtype.kind in "iu":
            cure = "Subtract an offset first, or list the column in categorical_features"
        raise ValueError(
            f"Column {name!r} holds distinct values, such as {distinct[merged[0]]!s} and "
            f"{distinct[merged[0] + 1]!s}, that merge as 64-bit floats, so no split could part them. {cure}."
        )
