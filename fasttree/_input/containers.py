"""Any container as a shape, names and columns that are read on demand."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import narwhals
import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2 import dependencies
from scipy import sparse

from .._core.messages import check_length, complex_data, quote
from .._core.table import check_row_count
from .column import TypedColumn
from .csc import INT32_MAX, canonical_csc
from .feature import column_name
from .frames import from_arrow, from_pandas, from_polars
from .indexes import check_indexes
from .names import Names
from .objects import MixedKinds, from_array, from_mixed, from_objects
from .streams import is_stream

_SMALL = 1 << 16  # cells; copying so few costs less than asking pandas for each column


@dataclass(slots=True)
class InputTable:
    """The user's table. A column is read, and its type found, only when it is asked for.

    Attributes
    ----------
    read : callable
        Takes a position and the words that name the column in a message; returns the column.
    matrix : ndarray, csc_array or None
        The whole table, if it is real numbers of one type with no mask.
    headers : tuple of str or None
        A frame's column labels as text; "x3" for the label 3 of a frame that is merely numbered.
    named : bool
        Whether the labels were all strings, which scikit-learn asks of feature names.
    is_dicts : bool
        Whether it came as dicts, which need not have every training column.
    row_without : callable
        Takes a position and returns the first row that lacks that key, which only a list of dicts can have.
    only_row : callable or None
        For a table of one row, takes a position and returns that cell as a Python object. That is much
        quicker than `read`, but it can be trusted only if it is text, a number or None.
    given : object or None
        For a target, the user's own container.
    first_row : int
        As in `TypedColumn`.
    """

    n_rows: int
    n_columns: int
    read: Callable[[int, str], TypedColumn]
    matrix: Any = None
    headers: tuple[str, ...] | None = None
    named: bool = False
    is_dicts: bool = False
    row_without: Callable[[int], int | None] = lambda position: None
    only_row: Callable[[int], Any] | None = None
    given: Any = None
    first_row: int = 0

    def names(self) -> Names:
        return Names(self.n_columns, self.headers, self.named)

    def name(self, position: int) -> str:
        return column_name(self.headers, position)

    def column(self, position: int, subject: str | None = None) -> TypedColumn:
        """Like `read`, except that strings mixed with other values are no error: all are read as text."""
        subject = subject or f"Column {self.name(position)!r}"
        try:
            return self.read(position, subject)
        except MixedKinds as error:
            if error.cells is None:
                raise
            return from_mixed(error.cells, subject)


def open_features(X: Any, *, keys_optional: bool = False) -> InputTable:
    """`X` as a table with at least one row and one column, and no name used twice.

    With `keys_optional`, dicts may have no key at all.
    """
    table = open_table(X, "X")
    shape = (table.n_rows, table.n_columns)
    if 0 in shape[: 1 if keys_optional and table.is_dicts else 2]:
        what, cure = ("sample(s)", "row") if table.n_rows == 0 else ("feature(s)", "column")
        raise ValueError(
            f"Found X with 0 {what} (shape={shape}) while a minimum of 1 is required. "
            f"Give at least one {cure}."
        )
    check_row_count(table.n_rows)
    if table.n_columns > INT32_MAX:
        raise ValueError(f"X has {table.n_columns:,} columns, over the limit of {INT32_MAX:,}. Give fewer.")
    check_names(table.headers or ())
    return table


def check_names(headers: Sequence[str]) -> None:
    if len(set(headers)) < len(headers):
        name, count = Counter(headers).most_common(1)[0]
        raise ValueError(f"X has {count} columns named {name!r}. Give each column its own name.")


def open_column(data: Any, argument: str, n_rows: int | None = None) -> InputTable:
    """A table of just one column, which is not empty."""
    table = open_table(data, argument, vectors=True)
    if table.n_columns != 1 or table.n_rows == 0:
        shape = (table.n_rows, table.n_columns)
        raise ValueError(f"{argument} has shape {shape}. Give one column, with an entry for each row.")
    check_length(argument, table.n_rows, n_rows)
    return table


def open_table(data: Any, argument: str, *, vectors: bool = False) -> InputTable:
    """Any 2-D container. With `vectors`, 1-D data is accepted too, as one column."""
    if isinstance(data, np.ndarray):
        return _from_array(data, argument, vectors)
    if isinstance(data, InputTable):
        return data
    if isinstance(data, list | tuple | range):
        return _from_rows(data, argument, vectors)
    if isinstance(data, Mapping) and not (vectors or sparse.issparse(data)):  # A DOK matrix is a dict.
        return _from_dict(data, argument)
    if isinstance(data, narwhals.LazyFrame):
        raise _lazy(data, argument)
    if isinstance(data, narwhals.DataFrame | narwhals.Series):  # the stable versions' classes inherit these
        data = data.to_native()
    if dependencies.is_pandas_dataframe(data):
        return _from_pandas(data, argument)
    if dependencies.is_polars_dataframe(data):
        return _from_polars(data)
    arrow = dependencies.get_pyarrow()
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        return from_frame(len(data), data.schema.names, lambda j, subject: from_arrow(data[j], subject))
    if sparse.issparse(data):
        return _from_sparse(data, argument)

    if reader := _series_reader(data):
        if not vectors:
            raise _wrong_shape(argument, (len(data),), vectors)
        return InputTable(len(data), 1, lambda _, subject: reader(data, subject))
    if hasattr(data, "__dask_graph__"):
        raise TypeError(
            f"{argument} is a Dask collection, which this method does not take, or takes only if X is one "
            "too. Call its compute() if it fits in memory."
        )
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame) or is_stream(data):
        raise _lazy(data, argument)
    if isinstance(frame, nw.DataFrame):  # Modin, cuDF and whatever else narwhals knows
        pandas_like = frame.implementation.is_pandas_like()
        return open_table(frame.to_pandas() if pandas_like else frame.to_arrow(), argument)
    array = np.asarray(data)
    if array.ndim == 0:
        raise TypeError(
            f"{argument} is {quote(data)}, of type {type(data).__name__}. "
            "Give an array, a list or a dataframe."
        )
    return _from_array(array, argument, vectors)


def _series_reader(data: Any) -> Callable[[Any, str], TypedColumn] | None:
    if pandas := dependencies.get_pandas():
        if isinstance(data, pandas.Series | pandas.Index):
            return from_pandas
        if isinstance(data, pandas.api.extensions.ExtensionArray):
            return lambda array, subject: from_pandas(pandas.Series(array, copy=False), subject)
    if dependencies.is_polars_series(data):
        return from_polars
    if (arrow := dependencies.get_pyarrow()) and isinstance(data, arrow.Array | arrow.ChunkedArray):
        return from_arrow
    return None


def _lazy(data: Any, argument: str) -> TypeError:
    if argument != "X":
        return TypeError(
            f"{argument} is a lazy {type(data).__name__}, whose rows need not come in the order of those of "
            f"X. Make it a column of X, and give that column's name as {argument}."
        )
    return TypeError(
        f"{argument} is a lazy {type(data).__name__}. Collect it into memory first, or give its rows as "
        "an Arrow stream, such as a pyarrow RecordBatchReader."
    )


def _wrong_shape(argument: str, shape: tuple[int, ...], vectors: bool) -> ValueError:
    if vectors:
        return ValueError(f"{argument} has shape {shape}. Give it one entry for each row.")
    message = f"Expected 2D array, got {len(shape)}D array instead: {argument} has shape {shape}. "
    if len(shape) == 1:
        return ValueError(
            f"{message}Reshape your data with array.reshape(-1, 1) or series.to_frame() if it is one "
            "column, or with array.reshape(1, -1) if it is one row."
        )
    return ValueError(f"{message}Reshape your data to (rows, columns).")


def from_frame(n_rows: int, labels: Sequence[Any], read: Callable[[int, str], TypedColumn]) -> InputTable:
    named = all(isinstance(label, str) for label in labels)
    numbered = not named and set(labels) == set(range(len(labels)))
    headers = tuple(f"x{label}" for label in labels) if numbered else tuple(map(str, labels))
    return InputTable(n_rows, len(labels), read, None, headers, named)


def _from_array(array: np.ndarray, argument: str, vectors: bool) -> InputTable:
    masked = isinstance(array, np.ma.MaskedArray)
    if array.dtype.names is not None and array.ndim == 1:
        fields = array.dtype.names
        if all(array.dtype[field].ndim == 0 for field in fields):
            return from_frame(len(array), fields, lambda j, subject: from_array(array[fields[j]], subject))
    if type(array) is not np.ndarray and not (masked and np.ma.is_masked(array)):
        array, masked = np.asarray(array), False  # a view without the subclass: memmap, matrix
    if array.ndim == 1 and vectors:
        array = array[:, None]
    if array.ndim != 2:
        raise _wrong_shape(argument, array.shape, vectors)
    matrix = array if array.dtype.kind in "biuf" and not masked else None
    return InputTable(len(array), array.shape[1], lambda j, subject: from_array(array[:, j], subject), matrix)


def _is_row(cls: type) -> bool:
    return hasattr(cls, "__len__") and not issubclass(cls, str | bytes | Mapping | set | frozenset)


def _from_rows(rows: Sequence[Any], argument: str, vectors: bool) -> InputTable:
    if len(rows) == 0:
        return InputTable(0, int(vectors), lambda *_: TypedColumn.blank(0))
    if isinstance(rows[0], Mapping) and not vectors:
        return _from_cells(rows[0]) if len(rows) == 1 else _from_records(rows, argument)
    types = set(map(type, rows))
    if types == {np.ndarray} and len({(row.dtype, row.shape) for row in rows}) == 1:
        return _from_array(np.array(rows), argument, vectors)
    if not _is_row(type(rows[0])):
        if not vectors:
            raise _wrong_shape(argument, (len(rows),), vectors)
        return InputTable(len(rows), 1, lambda _, subject: from_objects(rows, subject))
    width = len(rows[0])
    if not all(map(_is_row, types)) or len(set(map(len, rows))) > 1:
        at = next(i for i, row in enumerate(rows) if not _is_row(type(row)) or len(row) != width)
        raise ValueError(
            f"Row {at} of {argument} is {quote(rows[at])}, but row 0 has {width} values. "
            "Give every row the same length, with None or NaN for a missing value."
        )
    columns = list(zip(*rows, strict=True))
    return InputTable(len(rows), width, lambda j, subject: from_objects(columns[j], subject))


def _from_dict(data: Mapping[Any, Any], argument: str) -> InputTable:
    """A dict of columns if every value is one, and otherwise one row."""
    if data and all(isinstance(value, Mapping) for value in data.values()):
        # These columns are dicts by row label, as pandas' `to_dict` and `to_json` write them by default.
        labels = dict.fromkeys(chain.from_iterable(data.values()))
        data = {key: list(map(column.get, labels)) for key, column in data.items()}
    if data and all(_is_row(type(value)) for value in data.values()):
        return _from_columns(data, argument)
    return _from_cells(data)


def _from_cells(row: Mapping[Any, Any]) -> InputTable:
    cells = list(row.values())
    table = from_frame(1, list(row), lambda j, subject: from_objects(cells[j : j + 1], subject))
    table.is_dicts, table.only_row = True, cells.__getitem__
    return table


def _from_records(records: Sequence[Any], argument: str) -> InputTable:
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ValueError(
                f"Row {row} of {argument} is {quote(record)}, but row 0 is a dict. Give a dict for every row."
            )
    keys = list(dict.fromkeys(chain.from_iterable(records)))

    def read(position: int, subject: str) -> TypedColumn:
        key = keys[position]
        return from_objects([record.get(key) for record in records], subject)

    def row_without(position: int) -> int | None:
        key = keys[position]
        return next((row for row, record in enumerate(records) if key not in record), None)

    return replace(from_frame(len(records), keys, read), is_dicts=True, row_without=row_without)


def _from_columns(data: Mapping[Any, Any], argument: str) -> InputTable:
    check_indexes({argument: data})
    labels, columns = list(data), list(data.values())
    n_rows = len(columns[0])
    for label, column in data.items():
        if len(column) != n_rows:
            raise ValueError(
                f"Column {label!r} of {argument} has {len(column)} values, but column {labels[0]!r} has "
                f"{n_rows}. Give every column the same length, with None for a missing value."
            )

    def read(position: int, subject: str) -> TypedColumn:
        if isinstance(columns[position], list | tuple):
            return from_objects(columns[position], subject)
        return open_column(columns[position], subject).read(0, subject)

    return replace(from_frame(n_rows, labels, read), is_dicts=True)


def _from_polars(frame: Any) -> InputTable:
    def only_row(position: int) -> Any:
        series = frame.to_series(position)
        # Python cannot hold every date that polars can.
        return series if series.dtype.is_temporal() or series.dtype.is_nested() else series.item()

    table = from_frame(len(frame), frame.columns, lambda j, name: from_polars(frame.to_series(j), name))
    table.only_row = only_row if table.n_rows == 1 else None
    return table


def _from_sparse(data: Any, argument: str) -> InputTable:
    if data.ndim != 2:
        raise _wrong_shape(argument, data.shape, False)
    if data.dtype.kind == "c":
        raise complex_data(argument)
    matrix = canonical_csc(data, argument)

    def read(position: int, subject: str) -> TypedColumn:
        stored = slice(matrix.indptr[position], matrix.indptr[position + 1])
        values = np.zeros(matrix.shape[0], matrix.dtype)
        values[matrix.indices[stored]] = matrix.data[stored]
        return from_array(values, subject)

    return InputTable(matrix.shape[0], matrix.shape[1], read, matrix)


def _from_pandas(frame: Any, argument: str) -> InputTable:
    import pandas as pd

    labels = frame.columns.tolist()
    if len(frame) == 1:
        table = from_frame(1, labels, lambda j, subject: from_pandas(frame.iloc[:, j], subject))
        table.only_row = frame.to_numpy(object)[0].item
        return table
    series: list[Any] = []

    def read(position: int, subject: str) -> TypedColumn:
        if not series:
            series.extend(column for _, column in frame.items())
        return from_pandas(series[position], subject)

    table = from_frame(len(frame), labels, read)
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) != 1 or frame.empty or (dtype := dtypes.pop()).kind not in "biuf":
        return table
    if isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0:
        stored = _from_sparse(frame.sparse.to_coo(), argument)
        table.matrix, table.read = stored.matrix, stored.read
    elif isinstance(dtype, np.dtype) and (frame.size <= _SMALL or _is_one_array(frame)):
        table.matrix = frame.to_numpy()
        table.read = _from_array(table.matrix, argument, False).read
    return table


def _is_one_array(frame: Any) -> bool:
    """Whether `frame.to_numpy()` is a view. Converting only the first row shows that without a copy."""
    return np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
