"""Columns from pandas, polars and Arrow.

narwhals recognises these libraries and converts any other to one of them, but each is read here through its
own interface. narwhals' `to_numpy` rounds an integer column with nulls to floats, it has no accessor for the
codes of a dictionary-encoded column, and its wrappers slow the prediction of a single row.
A library is imported only by the function that is given one of its objects, so none needs another.
"""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any
from uuid import UUID

import numpy as np

from .._core.messages import unsupported_type
from .column import TypedColumn
from .feature import zone_name
from .growing_array import GrowingArray
from .levels import code_dtype, factorize
from .objects import from_array, from_objects, with_mask

_EXTENSIONS = ("arrow.uuid", "pandas.interval", "pandas.period")


def from_pandas(series: Any, subject: str) -> TypedColumn:
    """Read a Series or an Index."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.to_numpy(), subject)
    array = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        categories = from_pandas(dtype.categories, f"The list of categories of {subject}")
        _check_codes(array.codes, len(categories), subject)
        return _categorical(categories, array.codes, declared=True, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype) or getattr(dtype, "storage", "").startswith("pyarrow"):
        return from_arrow(array.__arrow_array__(), subject)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return TypedColumn("datetime", array.tz_convert(None).to_numpy(), time_zone=zone_name(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        return TypedColumn("datetime", array.to_timestamp().to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # Int64, Float32, boolean...
        if not (mask := array.isna()).any():
            return from_array(array.to_numpy(dtype.numpy_dtype), subject)
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return from_array(values, subject, mask)
    cells = np.asarray(array)
    if cells.dtype == object:
        try:
            # Given nothing but strings, pandas 2 compares them only up to a NUL. The None prevents that.
            codes, distinct = pd.factorize(np.append(cells, np.array([None])))
        except TypeError:  # an unhashable cell, which `from_array` will name
            return from_array(cells, subject)
        if set(map(type, distinct)) == {str}:
            return TypedColumn("text", distinct, codes=codes[:-1])
    return from_array(cells, subject)


def from_polars(series: Any, subject: str) -> TypedColumn:
    import polars as pl

    if pl.__version__.startswith(("0.", "1.0.")):  # Their `to_numpy` can crash under NumPy 2.
        raise ImportError(
            f"{subject} comes from polars {pl.__version__}, but fasttree needs 1.1 or later. "
            "Run: pip install --upgrade polars"
        )
    dtype = series.dtype
    if dtype == pl.String or dtype == pl.Categorical or dtype == pl.Enum:
        return _polars_text(series)
    if dtype in (pl.Object, pl.Binary, pl.Null, pl.Decimal) or str(dtype) in ("Int128", "UInt128"):
        return from_objects(series.to_list(), subject)
    if dtype.is_integer() or dtype == pl.Boolean:
        if not series.null_count():
            return from_array(series.to_numpy(), subject)
        return with_mask(from_array(series.drop_nulls().to_numpy(), subject), series.is_null().to_numpy())
    if dtype.is_float() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        column = from_array(series.to_numpy(), subject)
        column.time_zone = getattr(dtype, "time_zone", None)
        return column
    if dtype == pl.Time:
        return TypedColumn("time", series.to_physical().cast(pl.Duration("ns")).to_numpy())
    if hasattr(dtype, "ext_name") and dtype.ext_name() in _EXTENSIONS:
        return _from_extension(
            dtype.ext_name(), dtype.ext_metadata(), series.ext.storage().to_list(), subject
        )
    raise unsupported_type(subject, dtype)


def _polars_text(series: Any) -> TypedColumn:
    """A Categorical shares its dictionary with other columns, so its codes are numbered afresh."""
    import polars as pl

    dtype = series.dtype
    series = series.cast(pl.Categorical) if dtype == pl.String else series
    codes = series.to_physical()
    codes = (codes.cast(pl.Int64).fill_null(-1) if codes.null_count() else codes).to_numpy()
    if dtype == pl.Enum:
        texts = np.array(dtype.categories.to_list(), object)
        return TypedColumn(
            "text", texts, codes=codes.astype(code_dtype(len(texts))), categorical=True, declared=True
        )
    codes = codes.astype(np.intp, copy=False)
    row_of = np.full(codes.max(initial=0) + 2, -1, np.intp)  # The last place is for the code -1.
    row_of[codes] = np.arange(len(codes))
    used = np.flatnonzero(row_of[:-1] >= 0)
    texts = np.array(series.gather(row_of[used]).cast(pl.String).to_list(), object)
    new_codes = np.full(len(row_of), -1, code_dtype(len(texts)))
    new_codes[used] = np.arange(len(used))
    return TypedColumn("text", texts, codes=new_codes.take(codes), categorical=dtype != pl.String)


def from_arrow(array: Any, subject: str) -> TypedColumn:
    """Read an Array or a ChunkedArray."""
    import pyarrow as pa

    types, dtype = pa.types, array.type
    if has_dictionary(dtype):
        encoded = DictionaryColumn(subject)
        encoded.add(array)
        return encoded.finished()
    array = _one_chunk(array)
    if getattr(dtype, "extension_name", None) in _EXTENSIONS:
        metadata = dtype.__arrow_ext_serialize__() if isinstance(dtype, pa.ExtensionType) else ""
        return _from_extension(dtype.extension_name, metadata, array.storage.to_pylist(), subject)
    if types.is_null(dtype):
        return from_objects(array.to_pylist(), subject)
    if types.is_time(dtype):  # NumPy has no times of day, so these become durations since midnight.
        durations = array.cast(pa.time64("ns")).view(pa.duration("ns"))
        return TypedColumn("time", durations.to_numpy(zero_copy_only=False))
    if not types.is_primitive(dtype) or types.is_interval(dtype):
        raise unsupported_type(subject, dtype)
    mask = None
    if array.null_count and (types.is_integer(dtype) or types.is_boolean(dtype)):  # These have no NaN.
        mask = array.is_null().to_numpy(zero_copy_only=False)
        array = array.fill_null(False if types.is_boolean(dtype) else 0)
    column = from_array(array.to_numpy(zero_copy_only=False), subject, mask)
    column.time_zone = getattr(dtype, "tz", None)
    if types.is_date(dtype):
        column.kind = "date"
    return column


def has_dictionary(dtype: Any) -> bool:
    """Whether an Arrow type has one, or is given one so that each value becomes a Python object only once."""
    return any(word in str(dtype).partition("<")[0] for word in ("dictionary", "string", "binary", "decimal"))


class DictionaryColumn:
    """Joins the chunks of a column that `has_dictionary`. They are kept as codes into their own dictionaries.

    Arrow's `unify_dictionaries` fails if a dictionary holds a null, or if they outgrow the type of the codes.
    """

    def __init__(self, subject: str) -> None:
        self._subject, self._codes = subject, GrowingArray()
        self._dictionaries: list[Any] = []
        self._starts: list[int] = []  # the first row of each dictionary

    def add(self, array: Any) -> None:
        import pyarrow as pa

        self._type = array.type
        if pa.types.is_decimal(array.type) and array.type.bit_width < 128:
            array = array.cast(pa.decimal128(array.type.precision, array.type.scale))
        if not pa.types.is_dictionary(array.type):
            array = _with_dictionary(array)
        for chunk in getattr(array, "chunks", [array]) or [pa.nulls(0, array.type)]:
            if not self._dictionaries or not chunk.dictionary.equals(self._dictionaries[-1]):
                self._dictionaries.append(chunk.dictionary)
                self._starts.append(len(self._codes))
            codes = _arrow_codes(chunk.indices)
            _check_codes(codes, len(chunk.dictionary), self._subject, len(self._codes))
            self._codes.extend(codes)

    def finished(self) -> TypedColumn:
        import pyarrow as pa

        levels, codes = self._levels(pa.chunked_array(self._dictionaries)), self._codes.finished()
        if len(self._dictionaries) > 1:  # A value that is in several dictionaries gets the code of its first.
            _, first, same = np.unique(factorize(levels)[1], return_index=True, return_inverse=True)
            codes = self._renumbered(codes, _codes_among(levels)[first[same]], len(levels.values))
        else:
            codes = _recoded(codes, levels)
        if pa.types.is_dictionary(self._type):
            ordered = self._type.ordered
            return replace(levels, codes=codes, categorical=True, declared=ordered, ordered=ordered)
        if levels.kind == "text":
            return replace(levels, codes=codes)
        return _decimals(levels.values, codes)

    def _levels(self, values: Any) -> TypedColumn:
        import pyarrow as pa

        if not has_dictionary(values.type) or pa.types.is_dictionary(values.type):
            return from_arrow(values, self._subject)
        encoded = _with_dictionary(values)
        distinct, codes = encoded.dictionary.to_pylist(), _arrow_codes(encoded.indices)
        if "string" in str(values.type):
            return TypedColumn("text", np.array(distinct, object), codes=codes)
        levels = from_objects(distinct, self._subject)
        return replace(levels, codes=_recoded(codes, levels))

    def _renumbered(self, codes: np.ndarray, new_codes: np.ndarray, n_levels: int) -> np.ndarray:
        """`new_codes` has one for each value of each dictionary in turn."""
        result = np.empty(len(codes), code_dtype(n_levels))
        by_dictionary = np.split(new_codes, np.cumsum(list(map(len, self._dictionaries[:-1]))))
        for (start, stop), own in zip(pairwise([*self._starts, len(codes)]), by_dictionary, strict=True):
            result[start:stop] = np.append(own, np.int8(-1)).astype(result.dtype).take(codes[start:stop])
        return result


def _with_dictionary(array: Any) -> Any:
    """One dictionary-encoded array. Arrow cannot join no chunks of such a type."""
    import pyarrow as pa

    encoded = (array if len(array) else pa.nulls(0, array.type)).dictionary_encode()
    if not hasattr(encoded, "chunks") or encoded.num_chunks == 1:
        return _one_chunk(encoded)
    indices = pa.concat_arrays([chunk.indices for chunk in encoded.chunks])  # The chunks share a dictionary.
    return pa.DictionaryArray.from_arrays(indices, encoded.chunks[-1].dictionary, safe=False)


def _decimals(values: np.ndarray, codes: np.ndarray) -> TypedColumn:
    """Decimals as the plain numbers that they will be read as, unless that would merge some."""
    plain = from_objects([int(value) if value == int(value) else float(value) for value in values], "")
    if plain.values.dtype.kind not in "if" or len(np.unique(plain.values)) < len(values):
        plain.values = values
    column = TypedColumn("number", np.append(plain.values, [0])[codes], dtype=np.dtype(float))
    column.mask = codes < 0 if codes.min(initial=0) < 0 else None
    return column


def _from_extension(name: str, metadata: str | bytes, stored: list[Any], subject: str) -> TypedColumn:
    """UUIDs, periods or intervals, from the plain values in which Arrow and polars keep them."""
    if name == "arrow.uuid":
        uuids = {cell: cell and UUID(bytes=cell) for cell in set(stored)}
        return from_objects([uuids[cell] for cell in stored], subject)
    import pandas as pd

    details = json.loads(metadata)
    if name == "pandas.period":
        ordinals = np.array([pd.NaT.value if cell is None else cell for cell in stored], np.int64)
        return from_pandas(pd.PeriodIndex.from_ordinals(ordinals, freq=details["freq"]), subject)
    ends = [cell and (cell["left"], cell["right"]) for cell in stored]
    return from_pandas(pd.IntervalIndex.from_tuples(ends, closed=details["closed"]), subject)


def _check_codes(codes: np.ndarray, n_levels: int, subject: str, first_row: int = 0) -> None:
    if len(codes) and not -1 <= codes.min() <= codes.max() < n_levels:
        row = int(((codes < -1) | (codes >= n_levels)).argmax())
        raise ValueError(
            f"{subject} has the code {codes[row]} at row {first_row + row}, but {n_levels} categories. "
            "Build it again from its values."
        )


def _categorical(levels: TypedColumn, codes: np.ndarray, *, declared: bool, ordered: bool) -> TypedColumn:
    """The column whose row `i` is the row `codes[i]` of `levels`, or missing at -1."""
    return replace(
        levels, codes=_recoded(codes, levels), categorical=True, declared=declared, ordered=ordered
    )


def _recoded(rows: np.ndarray, levels: TypedColumn) -> np.ndarray:
    """Where these rows of `levels` are in its `values`, or -1 for a missing value or a row of -1."""
    inner = _codes_among(levels)
    return rows if np.array_equal(inner, np.arange(len(inner))) else np.append(inner, np.int8(-1))[rows]


def _codes_among(levels: TypedColumn) -> np.ndarray:
    return np.where(levels.missing(), -1, np.arange(len(levels))) if levels.codes is None else levels.codes


def _one_chunk(array: Any) -> Any:
    if not hasattr(array, "chunks"):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _arrow_codes(indices: Any) -> np.ndarray:
    if indices.null_count:
        indices = (indices if indices.type == "int32" else indices.cast("int64", safe=False)).fill_null(-1)
    codes = indices.to_numpy()
    return codes if codes.dtype.kind == "i" else codes.astype(np.intp)
