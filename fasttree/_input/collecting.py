"""Collects a stream's columns, a batch at a time, in about the room that the engine needs for them.

Each comes out as `from_arrow` would read the whole of it.
"""

from collections.abc import Callable, Container
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from .column import TypedColumn
from .frames import DictionaryColumn, from_arrow, has_dictionary
from .growing_array import GrowingArray
from .streams import Stream


class _Collector(Protocol):
    def add(self, array: Any) -> None: ...
    def finished(self) -> TypedColumn: ...


class _Values:
    """Numbers, booleans and times."""

    def __init__(self, subject: str) -> None:
        self._subject, self._values, self._mask = subject, GrowingArray(), GrowingArray()

    def add(self, array: Any) -> None:
        column = from_arrow(array, self._subject)
        if column.mask is not None or len(self._mask):
            self._mask.extend(np.zeros(len(self._values) - len(self._mask), bool))
            self._mask.extend(column.missing())
        self._values.extend(column.values)
        self._empty = replace(column, values=column.values[:0].copy(), mask=None)

    def finished(self) -> TypedColumn:
        mask = self._mask.finished() if len(self._mask) else None
        return replace(self._empty, values=self._values.finished(), mask=mask, dtype=self._empty.values.dtype)


class _Chunks:
    """A rare type, such as a UUID or an interval, which is kept as it comes."""

    def __init__(self, subject: str) -> None:
        self._subject, self._chunks = subject, list[Any]()

    def add(self, array: Any) -> None:
        if not self._chunks:
            from_arrow(array[:1], self._subject)  # This refuses an unsupported type at once.
        self._chunks += array.chunks

    def finished(self) -> TypedColumn:
        import pyarrow as pa

        return from_arrow(pa.chunked_array(self._chunks), self._subject)


def collect(
    stream: Stream, subjects: dict[str, str], optional: Container[str], report: Callable[[int], None]
) -> tuple[int, dict[str, TypedColumn]]:
    """The number of rows, and the columns that `subjects` lists with their names in messages.

    An `optional` column is left out if its type is not supported. `report` is told of the rows so far.
    """
    import pyarrow as pa

    collectors: dict[str, _Collector] = {}
    n_rows = 0
    with closing(stream.batches(list(subjects))) as batches:
        for batch in batches:
            if not n_rows:
                collectors = {name: _collector(batch[name].type, subjects[name]) for name in subjects}
            for name in list(collectors):
                try:
                    collectors[name].add(batch[name])
                except TypeError:
                    if name not in optional:
                        raise
                    del collectors[name]
            n_rows += len(batch)
            report(n_rows)
    batch = None
    columns = {name: collectors.pop(name).finished() for name in list(collectors)}
    for name in stream.enums & columns.keys():
        columns[name].declared, columns[name].ordered = True, False
    pa.default_memory_pool().release_unused()
    return n_rows, columns


def _collector(dtype: Any, subject: str) -> _Collector:
    import pyarrow as pa

    if has_dictionary(dtype):
        return DictionaryColumn(subject)
    is_plain = pa.types.is_primitive(dtype) and not pa.types.is_null(dtype)
    return _Values(subject) if is_plain else _Chunks(subject)
