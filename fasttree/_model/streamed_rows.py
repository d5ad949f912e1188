"""A fitted model's pass over a stream, which reads the tested columns and holds one batch at a time."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._core.messages import NoRows, check_length
from .._core.table import TableView
from .._input import Encoded
from .._input.column import TypedColumn
from .._input.containers import InputTable, from_frame, open_features, open_table
from .._input.frames import from_arrow
from .._input.named_columns import ARGUMENTS, Selection, named_subjects, selected
from .._input.streams import open_stream
from .._input.targets import open_target, read_outputs
from .._input.unseen import UnseenLevels
from .known_targets import Target, read_like_training
from .model import Fitted
from .row_sources import LabelledRows, Sums


class StreamedRows:
    """A `RowSource` that allows one pass. `others` are any `y` and `sample_weight`, or their names."""

    def __init__(self, model: Fitted, owner: str, on_unseen: str, X: Any, *others: Any) -> None:
        self._model, self._stream, self._others = model, open_stream(X), others
        self._unseen = UnseenLevels(on_unseen, owner)
        self._name_at = selected(self._stream, others, Selection(model.schema, model.tested_columns, owner))
        self._given = {  # the arguments that have a value for each row, which are cut to match the batches
            argument: _read_given(values, argument)
            for argument, values in zip(ARGUMENTS, others, strict=False)
            if argument == "y" or values is not None
            if not isinstance(values, str | Target) and (argument == "y" or not isinstance(values, Real))
        }

    def map(self, predict: Callable[[Encoded], Any]) -> Any:
        """The predictions for all the batches, end to end. Each is an array, or a list of them."""
        with closing(self._batches()) as batches:
            parts = [predict(encoded) for encoded, *_ in batches]
        if isinstance(parts[0], list):
            return [np.concatenate(own) for own in zip(*parts, strict=True)]
        return np.concatenate(parts)

    def reduce(self, summarize: Callable[[LabelledRows], Sums], merge: Callable[..., Sums]) -> Sums:
        merged: list[Sums] = []
        with closing(self._batches()) as batches:
            for encoded, table, y, sample_weight in batches:
                try:
                    labels = read_like_training(self._model, encoded.n_rows, y, sample_weight, table)
                except NoRows as error:
                    nothing = error
                    continue
                rows = LabelledRows(TableView(encoded, self._model.schema.n_levels), *labels)
                merged = [merge(*merged, summarize(rows))]
        if not merged:
            raise nothing
        return merged[0]

    def _batches(self) -> Generator[tuple[Any, ...], None, None]:
        """Each batch as it is encoded, as it was read, and then its part of each of the other arguments."""
        schema, n_rows = self._model.schema, 0
        n_given = min((len(columns[0]) for columns in self._given.values()), default=np.inf)
        names = dict.fromkeys([*self._name_at.values(), *named_subjects(self._others)])
        with closing(self._stream.batches(list(names))) as batches:
            for batch in batches:
                start, n_rows = n_rows, n_rows + len(batch)
                if n_rows > n_given:  # The rows are still counted, for the message.
                    continue
                columns = {
                    j: _read(batch, name, f"Column {name!r}", start) for j, name in self._name_at.items()
                }
                table = schema.table_of(len(batch), columns)
                others = (
                    self._part(*named, batch, start) for named in zip(ARGUMENTS, self._others, strict=False)
                )
                yield schema.encode_part(table, columns.keys(), self._unseen), table, *others
        open_features(schema.table_of(min(n_rows, 1), {}))  # This refuses a stream with no rows.
        for argument, given in self._given.items():
            check_length(argument, len(given[0]), n_rows)
        self._unseen.report(n_rows)

    def _part(self, argument: str, values: Any, batch: Any, start: int) -> Any:
        if isinstance(values, str):
            columns = [_read(batch, values, argument, start)]
        elif argument in self._given:
            rows = slice(start, start + len(batch))
            columns = [replace(column.take(rows), first_row=start) for column in self._given[argument]]
        else:
            return values
        table: InputTable = from_frame(len(batch), range(len(columns)), lambda j, _: columns[j])
        table.first_row = start
        return table


def _read(batch: Any, name: str, subject: str, start: int) -> TypedColumn:
    return replace(from_arrow(batch[name], subject), first_row=start)


def _read_given(values: Any, argument: str) -> list[TypedColumn]:
    table = open_target(values, None) if argument == "y" else open_table(values, argument, vectors=True)
    return [column for _, column in read_outputs(table, argument)]
