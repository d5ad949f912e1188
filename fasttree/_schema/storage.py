"""Schemas and class labels to and from strict JSON types. Loading trusts nothing."""

import math
import re
from typing import Any, get_args

import numpy as np

from .feature import Feature, Features, Kind, column_name
from .messages import quote

_DTYPES = (
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_LEVEL_TYPES = {"text": (str,), "boolean": (bool,), "number": (int, float)}
_LABEL_TYPES = {"b": (bool,), "f": (float, int), "O": (str, int), "T": (str,), "U": (str,)}
_LABEL_DTYPE = re.compile(r"b1|[iu][1248]|f(2|4|8|12|16)|O|T|U\d{1,6}|[mM]8\[\d{0,6}[a-zA-Z]{1,2}\]")
_INT32_MAX = 2**31 - 1


def dump_schema(features: Features, named: bool, blank: frozenset[int]) -> dict[str, Any]:
    """Columns absent from "features" are plain values of "dtype", so a wide array costs a few bytes."""
    return {
        "n_columns": features.n_columns,
        "headers": None if features.headers is None else list(features.headers),
        "named": named,
        "dtype": features.dtype,
        "blank": sorted(blank),
        "features": [_dump_feature(*entry) for entry in sorted(features.described.items())],
    }


def load_schema(record: Any) -> tuple[Features, bool, frozenset[int]]:
    n_columns, headers, named, dtype, blank, entries = _fields(
        record, "schema", "n_columns", "headers", "named", "dtype", "blank", "features"
    )
    _require(_is_int(n_columns, 1, _INT32_MAX), "n_columns", n_columns, "a positive integer")
    if headers is not None:
        valid = _is_list(headers, str) and len(set(headers)) == len(headers) == n_columns
        _require(valid, "headers", headers, f"{n_columns} distinct strings")
        headers = tuple(headers)
    _require(named is False or (named is True and headers), "named", named, "false, or true with headers")
    _require(dtype in _DTYPES, "dtype", dtype, f"one of {_DTYPES}")
    valid = _is_list(blank, int) and all(0 <= position < n_columns for position in blank)
    _require(valid, "blank", blank, "a list of column positions")
    _require(_is_list(entries, dict), "features", entries, "a list of objects")
    described = dict(_load_feature(entry, n_columns, headers) for entry in entries)
    _require(len(described) == len(entries), "features", entries, "free of repeated positions")
    return Features(n_columns, headers, dtype, described), named, frozenset(blank)


def _dump_feature(position: int, feature: Feature) -> dict[str, Any]:
    levels = feature.levels
    return {
        "position": position,
        "kind": feature.kind,
        "levels": None if levels is None else [str(v) if v in (math.inf, -math.inf) else v for v in levels],
        "ordered": feature.ordered,
        "dtype": feature.dtype,
        "time_zone": feature.time_zone,
    }


def _load_feature(record: Any, n_columns: int, headers: tuple[str, ...] | None) -> tuple[int, Feature]:
    position, kind, levels, ordered, dtype, zone = _fields(
        record, "feature", "position", "kind", "levels", "ordered", "dtype", "time_zone"
    )
    _require(_is_int(position, 0, n_columns - 1), "position", position, f"from 0 to {n_columns - 1}")
    name = column_name(headers, position)
    where = f"of column {name!r}"
    _require(kind in get_args(Kind), f"kind {where}", kind, f"one of {get_args(Kind)}")
    _require(dtype in _DTYPES, f"dtype {where}", dtype, f"one of {_DTYPES}")
    valid = zone is None or (type(zone) is str and kind == "datetime")
    _require(valid, f"time_zone {where}", zone, "null, or a string for datetimes")
    valid = ordered is False or (ordered is True and levels is not None)
    _require(valid, f"ordered {where}", ordered, "false, or true with levels")
    if levels is not None or kind == "text":
        _require(type(levels) is list, f"levels {where}", levels, "a list")
        if kind != "text":
            levels = [float(level) if level in ("inf", "-inf") else level for level in levels]
        valid = _is_list(levels, *_LEVEL_TYPES.get(kind, (int, float)))
        valid = valid and len({level for level in levels if level == level}) == len(levels)
        _require(valid, f"levels {where}", levels, f"distinct values of the kind {kind!r}")
        levels = tuple(levels)
    return position, Feature(name, kind, levels, ordered, dtype, zone)


def dump_classes(labels: np.ndarray, tie_order: np.ndarray, n_declared: int) -> dict[str, Any]:
    dtype = labels.dtype
    if dtype.kind in "mM":
        labels = labels.view(np.int64)
    return {
        "labels": (labels.astype(np.float64) if dtype.kind == "f" else labels).tolist(),
        "dtype": dtype.kind if dtype.kind in "OT" else dtype.str[1:],
        "tie_order": tie_order.tolist(),
        "n_declared": n_declared,
    }


def load_classes(record: Any) -> tuple[np.ndarray, np.ndarray, int]:
    values, name, tie_order, n_declared = _fields(
        record, "classes", "labels", "dtype", "tie_order", "n_declared"
    )
    _require(type(name) is str and _LABEL_DTYPE.fullmatch(name), "dtype of labels", name, "a NumPy type code")
    valid = _is_list(values, *_LABEL_TYPES.get(name[0], (int,)))
    valid = valid and len({type(value) is str for value in values}) == 1
    _require(valid, "labels", values, f"a non-empty list of values of type {name}")
    labels = _exact_labels(values, name)
    if labels is None:
        raise _invalid("labels", values, f"distinct, ascending, and held exactly by the type {name}")
    valid = _is_list(tie_order, int) and sorted(tie_order) == list(range(len(labels)))
    _require(valid, "tie_order", tie_order, f"an ordering of the {len(labels)} labels")
    _require(_is_int(n_declared, len(labels), _INT32_MAX), "n_declared", n_declared, f"{len(labels)} or more")
    return labels, np.array(tie_order, np.intp), n_declared


def _exact_labels(values: list[Any], name: str) -> np.ndarray | None:
    try:
        with np.errstate(over="ignore"):
            stored = np.array(values, np.int64 if name[0] in "mM" else name)
        labels = stored.view(name) if name[0] in "mM" else stored
    except (OverflowError, TypeError, ValueError):
        return None
    if stored.tolist() != values or (name[0] in "fmM" and not np.isfinite(labels).all()):
        return None
    return labels if (labels[:-1] < labels[1:]).all() else None


def _fields(record: Any, what: str, *keys: str) -> list[Any]:
    _require(
        isinstance(record, dict) and set(record) == set(keys), what, record, f"an object with keys {keys}"
    )
    return [record[key] for key in keys]


def _is_int(value: Any, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high


def _is_list(values: Any, *types: type) -> bool:
    return type(values) is list and set(map(type, values)) <= set(types)


def _require(valid: object, what: str, value: Any, expected: str) -> None:
    if not valid:
        raise _invalid(what, value, expected)


def _invalid(what: str, value: Any, expected: str) -> ValueError:
    return ValueError(
        f"The saved model is damaged: {what} is {quote(value)}, but must be {expected}. Save the model again."
    )
