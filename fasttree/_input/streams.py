"""A table that is not in memory, as a stream of Arrow batches that is read once.

Each library's own reader gives the batches, in the order in which it would collect the rows.
"""

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import narwhals
from narwhals.stable.v2 import dependencies

from .._core.messages import unsupported_type

BATCH_ROWS = 2**17  # A reader is asked for batches of so many rows, and smaller ones are joined.
_IS_STREAM: dict[type, bool] = {}  # Asking narwhals each time would slow the prediction of one row.


@dataclass(frozen=True)
class Stream:
    """A source of rows, of which so far only the names have been read.

    Attributes
    ----------
    start : callable
        Takes the names of some columns, and returns record batches that have at least those.
    enums : frozenset of str
        The dictionary-encoded columns that list their levels in an order which does not rank them.
    """

    names: tuple[str, ...]
    start: Callable[[list[str]], Generator[Any, None, None]]
    enums: frozenset[str] = frozenset()

    def batches(self, names: Sequence[str]) -> Generator[Any, None, None]:
        """Arrow tables of these columns, none of which is empty. Close this if it is not read to its end."""
        arrow, waiting, n_rows = _import_arrow(), [], 0
        # Without a column, some readers would lose the number of rows.
        with closing(self.start(list(names or self.names[:1]))) as batches:
            for batch in batches:
                for first in range(0, len(batch), 2 * BATCH_ROWS):
                    waiting.append(batch.slice(first, 2 * BATCH_ROWS))
                    n_rows += len(waiting[-1])
                    if 2 * n_rows >= BATCH_ROWS:
                        yield arrow.Table.from_batches(waiting)
                        waiting, n_rows = [], 0
        if waiting:
            yield arrow.Table.from_batches(waiting)


def is_stream(data: Any) -> bool:
    """Whether `data` is a table that can be read only as a stream. Frames offer one too, but need not be."""
    if not (hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "collect_schema")):
        return _is_scanned(data)
    if isinstance(data, narwhals.DataFrame | narwhals.LazyFrame | narwhals.Series):
        return is_stream(data.to_native())
    if type(data) not in _IS_STREAM:
        arrow = dependencies.get_pyarrow()
        _IS_STREAM[type(data)] = dependencies.is_polars_lazyframe(data) or not (
            dependencies.is_into_dataframe(data)
            or dependencies.is_into_series(data)
            or (arrow and isinstance(data, arrow.RecordBatch))
        )
    return _IS_STREAM[type(data)]


def open_stream(data: Any) -> Stream:
    arrow = _import_arrow()
    data = narwhals.to_native(data, pass_through=True)
    if dependencies.is_polars_lazyframe(data):
        return _from_polars(data)
    if narwhals.dependencies.is_duckdb_relation(data):
        return _from_duckdb(data)
    if _is_scanned(data) and hasattr(data, "scanner"):
        return Stream(tuple(data.schema.names), lambda names: _scan(data, names))
    # A Scanner has chosen its columns already, and a bare stream cannot choose any.
    reader = data.to_reader() if _is_scanned(data) else data
    if not isinstance(reader, arrow.RecordBatchReader):
        reader = arrow.RecordBatchReader.from_stream(reader)
    return Stream(tuple(reader.schema.names), lambda names: _read(reader))


def _import_arrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(
            "A table that is not in memory needs pyarrow. "
            'In the clone of fasttree, run: pip install ".[arrow]".'
        ) from error
    return pyarrow


def _is_scanned(data: Any) -> bool:
    module = sys.modules.get("pyarrow.dataset")
    return module is not None and isinstance(data, module.Dataset | module.Scanner)


def _read(reader: Any) -> Generator[Any, None, None]:
    """An open reader would keep a DuckDB connection from running other queries."""
    with reader:
        yield from reader


def _scan(dataset: Any, names: list[str]) -> Generator[Any, None, None]:
    """With threads, a scanner reads up to a gigabyte ahead, whatever its own limits on that are."""
    scanner = dataset.scanner(
        names, batch_size=BATCH_ROWS, batch_readahead=1, fragment_readahead=1, use_threads=False
    )
    return _read(scanner.to_reader())


def _from_duckdb(relation: Any) -> Stream:
    def start(names: list[str]) -> Generator[Any, None, None]:
        selected = relation.project(", ".join('"' + name.replace('"', '""') + '"' for name in names))
        return _read(_import_arrow().RecordBatchReader.from_stream(selected))

    return Stream(tuple(relation.columns), start)


def _from_polars(frame: Any) -> Stream:
    import polars as pl

    # Before this version, a query that fails just stops giving batches.
    if tuple(map(int, pl.__version__.split(".")[:2])) < (1, 37):
        raise ImportError(
            f"X is a LazyFrame of polars {pl.__version__}, but fasttree needs 1.37 or later for that. "
            "Run: pip install --upgrade polars"
        )
    schema = frame.collect_schema()

    def select(name: str) -> Any:
        """A name such as "*" would be a pattern to polars. Arrow has neither objects nor 128-bit integers."""
        if schema[name] == pl.Object:
            raise unsupported_type(f"Column {name!r} of a LazyFrame", schema[name])
        column = pl.nth(position_of[name])
        return column.cast(pl.Decimal(38, 0)) if str(schema[name]).endswith("Int128") else column

    def start(names: list[str]) -> Generator[Any, None, None]:
        for batch in frame.select(map(select, names)).collect_batches(chunk_size=BATCH_ROWS):
            yield from batch.to_arrow(compat_level=pl.CompatLevel.newest()).to_batches()

    position_of = {name: position for position, name in enumerate(schema)}
    return Stream(tuple(schema), start, frozenset(name for name in schema if schema[name] == pl.Enum))
