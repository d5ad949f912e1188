"""`X` with its `y`, `sample_weight` and `groups`, any of which may be the name of one of its columns."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from narwhals.stable.v2 import dependencies, to_native

from .collecting import collect
from .column import TypedColumn
from .containers import InputTable, check_names, from_frame, open_features, open_table
from .names import Names
from .schema import Schema
from .streams import Stream, is_stream, open_stream

ARGUMENTS = "y", "sample_weight", "groups"  # in the order in which the functions here take them


class ColumnNames(tuple[str, ...]):
    """The names of several columns that make up one argument. A plain tuple of strings would be labels."""


def _names_in(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value if isinstance(value, ColumnNames) else ()


class Selection(NamedTuple):
    """The columns that a fitted model reads. `owner` names the estimator in messages."""

    schema: Schema
    positions: Set[int]
    owner: str


def resolved(
    X: Any, *others: Any, selection: Selection | None = None, report: Callable[[int], None] = lambda n: None
) -> tuple[Any, ...]:
    """The arguments as tables and columns that can be read more than once. A stream is read here.

    Without a `selection`, every column that is not named is a feature.
    """
    if is_stream(X):
        return _collected(open_stream(X), others, selection, report)
    if not any(map(_names_in, others)):
        return X, *others
    X = to_native(X, pass_through=True)
    if dependencies.is_pandas_dataframe(X) or dependencies.is_dask_dataframe(X):
        return _from_indexed(X, others, selection)
    table = open_features(X) if not hasattr(type(X), "__dask_graph__") else None
    headers = () if table is None else table.headers or ()
    features = _features(headers, others, selection)
    assert table is not None
    position_of = {header: position for position, header in enumerate(headers)}

    def view(names: Sequence[str]) -> InputTable:
        positions = [position_of[name] for name in names]
        return replace(
            from_frame(table.n_rows, names, lambda j, subject: table.read(positions[j], subject)),
            is_dicts=table.is_dicts,
            row_without=lambda j: table.row_without(positions[j]),
        )

    return view(features), *(view(_names_in(value)) if _names_in(value) else value for value in others)


def whole(X: Any) -> Any:
    """`X` in memory, with all of its columns that are of supported types."""
    if not is_stream(X):
        return X
    stream = open_stream(X)
    check_names(stream.names)
    subjects = {name: f"Column {name!r}" for name in stream.names}
    n_rows, columns = collect(stream, subjects, subjects, lambda n: None)
    return _table_of(n_rows, stream.names, columns)


def selected(stream: Stream, others: Sequence[Any], selection: Selection) -> dict[int, str]:
    """The name in the stream of the column at each position that is selected."""
    features = _features(stream.names, others, selection)
    located = selection.schema.locate(Names(len(features), features, True), selection.owner)
    return {position: features[located[position]] for position in sorted(selection.positions)}


def named_subjects(others: Sequence[Any]) -> dict[str, str]:
    """Each column that is named, with the argument that names it."""
    return {
        name: argument
        for argument, value in zip(ARGUMENTS, others, strict=False)
        for name in _names_in(value)
    }


def _features(headers: Sequence[str], others: Sequence[Any], selection: Selection | None) -> tuple[str, ...]:
    """Check the names, and return the columns that are left. A fitted model keeps any that it has."""
    check_names(headers)
    named = named_subjects(others)
    for name, argument in named.items():
        if not headers:
            raise ValueError(
                f"{argument} names the column {name!r}, but X has no column names. Give its values."
            )
        Names(len(headers), tuple(headers), True).find(name, argument)
    kept = () if selection is None else selection.schema.names or ()
    return tuple(header for header in headers if header not in named or header in kept)


def _from_indexed(frame: Any, others: Sequence[Any], selection: Selection | None) -> tuple[Any, ...]:
    """A pandas or Dask frame is divided by its own means, which keep its index and its partitions."""
    label_of = {str(label): label for label in frame.columns}
    features = set(_features([str(label) for label in frame.columns], others, selection))
    X = frame.drop(columns=[label for name, label in label_of.items() if name not in features])

    def take(value: Any) -> Any:
        labels = [label_of[name] for name in _names_in(value)]
        return frame[labels[0] if isinstance(value, str) else labels] if labels else value

    return X, *map(take, others)


def _collected(
    stream: Stream, others: Sequence[Any], selection: Selection | None, report: Callable[[int], None]
) -> tuple[Any, ...]:
    for argument, value in zip(ARGUMENTS, others, strict=False):
        if is_stream(value):
            open_table(value, argument)  # This refuses it, before the rows are read.
    if selection is None:
        name_at = dict(enumerate(_features(stream.names, others, None)))
    else:
        name_at = selected(stream, others, selection)
    subjects = {name: f"Column {name!r}" for name in name_at.values()} | named_subjects(others)
    n_rows, columns = collect(stream, subjects, (), report)
    if selection is None:
        X = _table_of(n_rows, list(name_at.values()), columns)
    else:
        X = selection.schema.table_of(n_rows, {j: columns[name] for j, name in name_at.items() if n_rows})
    open_features(X)
    named = {name: columns[name].widened() for name in named_subjects(others)}
    return X, *(_table_of(n_rows, _names_in(value), named) if _names_in(value) else value for value in others)


def _table_of(n_rows: int, names: Sequence[str], columns: dict[str, TypedColumn]) -> InputTable:
    def read(position: int, subject: str) -> TypedColumn:
        return columns[names[position]] if names[position] in columns else TypedColumn.blank(n_rows)

    return from_frame(n_rows, names, read)
