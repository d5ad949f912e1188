"""What a model remembers of its training table, and the encoding of new tables to match."""

from collections.abc import Container, Mapping, Sequence, Set
from typing import Any

import numpy as np
from scipy import sparse

from .._core.caching import cached_property
from .._core.messages import quote
from .column import TypedColumn
from .containers import InputTable, open_column, open_features
from .csc import canonical_csc
from .encoded import ENGINE_DTYPES, Encoded, engine_matrix
from .feature import Feature, Features, LevelValue
from .levels import code_dtype, level_codes, match_levels, without_arff_mark
from .names import Names
from .numeric import rounded_to, to_numbers
from .parsing import parse_like
from .single_times import microseconds_of
from .spellings import Spellings, is_spelled
from .unseen import UnseenLevels

_FLOATS = frozenset([float, np.float64, np.float32])
_INTEGERS = frozenset([int, bool, np.int64, np.int32])
_LEVEL_TYPES: dict[str, tuple[type, ...]] = {"text": (str,), "number": (int, float), "boolean": (bool,)}


class Schema:
    """The columns of a training table. It never changes, so threads may share one.

    Attributes
    ----------
    features : sequence of Feature
    names : tuple of str or None
        The column names, if they were all strings.
    blank : frozenset of int
        The columns that had no value at all, and so accept any kind later.
    """

    def __init__(self, features: Features, named: bool, blank: frozenset[int]) -> None:
        self.features = features
        self.names = features.headers if named else None
        self.blank = blank
        self._names = Names(features.n_columns, features.headers, named)
        # The columns that a numeric matrix cannot supply as they are.
        self._converted = [
            position
            for position, feature in features.described.items()
            if feature.levels is not None or feature.kind not in ("number", "boolean")
        ]
        # An array with this many columns needs no conversion and no check of names. -1 matches none.
        self._plain_width = features.n_columns if not (named or self._converted) else -1

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.features, self.names is not None, self.blank)  # without the caches

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self._contents() == other._contents()

    def _contents(self) -> tuple[Any, ...]:
        return vars(self.features), self.names, self.blank

    @cached_property
    def n_levels(self) -> np.ndarray:
        """Each column's number of levels as int32, or -1 where it is not levels."""
        counts = np.full(len(self.features), -1, np.int32)
        for position, feature in self.features.described.items():
            if feature.levels is not None:
                counts[position] = len(feature.levels)
        return counts

    @cached_property
    def ordered(self) -> np.ndarray:
        """Whether each column is levels with a meaningful order."""
        ordered = np.zeros(len(self.features), bool)
        for position, feature in self.features.described.items():
            ordered[position] = feature.ordered
        return ordered

    @cached_property
    def _code_of(self) -> dict[int, dict[LevelValue, int]]:
        return {j: level_codes(self.features[j].levels or ()) for j in self._converted}

    @cached_property
    def _level_types(self) -> dict[int, tuple[type, ...]]:
        return {j: _LEVEL_TYPES.get(self.features[j].kind, ()) for j in self._converted}

    @cached_property
    def _times(self) -> dict[int, Feature]:
        """The columns of dates, times or durations that are not levels."""
        return {j: self.features[j] for j in self._converted if self.features[j].levels is None}

    @cached_property
    def _spellings(self) -> dict[int, Spellings]:
        return {j: Spellings(self.features[j], code_of) for j, code_of in self._code_of.items()}

    def position(self, feature: str | int) -> int:
        """The position of a column given by name or by position."""
        return self._names.find(feature, "feature")

    def encode(
        self,
        X: Any,
        *,
        on_unseen: str,
        owner: str,
        tested: Set[int] | None = None,
        optional: Set[int] = frozenset(),
    ) -> Encoded:
        """Encode new rows as the training rows were. `owner` names the estimator in messages.

        If `tested` is given, the columns at other positions may hold anything, and may be encoded as missing.
        A dict may leave out the key of an `optional` column to say that its value is missing.
        """
        unseen = UnseenLevels(on_unseen, owner)
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype in ENGINE_DTYPES and X.flags.aligned:
            n_rows, n_columns = X.shape
            if n_rows and n_columns == self._plain_width:
                return Encoded(n_rows, n_columns, X, {})
        if isinstance(X, Encoded):
            return X

        table, n_columns = open_features(X, keys_optional=True), len(self.features)
        matrix, needed = table.matrix, range(n_columns) if tested is None else tested
        source_of: Mapping[int, int] | Sequence[int]
        if table.is_dicts:
            source_of = self._names.locate_keys(table.names(), needed)
            if table.n_rows > 1 or len(source_of) < len(needed):
                self._require_keys(table, source_of, set(needed) - optional - self.blank, owner)
            needed = source_of.keys()
        elif (located := self._names.locate_in(table.names(), owner)) is None:
            source_of = range(n_columns)
        else:
            source_of = located
            matrix = canonical_csc(matrix[:, located]) if sparse.issparse(matrix) else None
        if tested is not None and table.only_row is not None:
            sources = {position: source_of[position] for position in sorted(needed)}
            encoded = self._encode_row(table, sources, unseen)
        else:
            encoded = self._encode_table(table, matrix, source_of, needed, unseen)
        unseen.report(table.n_rows)
        return encoded

    def encode_part(self, table: InputTable, tested: Container[int], unseen: UnseenLevels) -> Encoded:
        """Encode one batch of a stream, as `table_of` gives it."""
        return self._encode_table(table, None, range(len(self.features)), tested, unseen)

    def table_of(self, n_rows: int, columns: Mapping[int, TypedColumn]) -> InputTable:
        """A table with the training columns, of which those that are not given by position are blank."""

        def read(position: int, subject: str) -> TypedColumn:
            return columns[position] if position in columns else TypedColumn.blank(n_rows)

        return InputTable(n_rows, len(self.features), read, None, self._names.headers, self._names.named)

    def locate(self, given: Names, owner: str) -> Sequence[int]:
        """The position of each training column among those `given`."""
        return self._names.locate_in(given, owner) or range(len(self.features))

    def _encode_table(
        self,
        table: InputTable,
        matrix: Any,
        source_of: Mapping[int, int] | Sequence[int],
        needed: Container[int],
        unseen: UnseenLevels,
    ) -> Encoded:
        n_columns = len(self.features)
        columns = {
            position: self._encode_column(table.column(source_of[position]), position, unseen)
            if position in needed
            else self._missing(position, table.n_rows)
            for position in (range(n_columns) if matrix is None else self._converted)
        }
        return Encoded(table.n_rows, n_columns, None if matrix is None else engine_matrix(matrix), columns)

    def sources_in(self, table: InputTable) -> dict[int, int]:
        """The position of each training column in a table that `encode` accepts. Dicts may lack some."""
        every = range(len(self.features))
        if table.is_dicts:
            return self._names.locate_keys(table.names(), every)
        return dict(enumerate(self._names.match(table.names()) or every))

    def _require_keys(self, table: InputTable, sources: dict[int, int], needed: set[int], owner: str) -> None:
        """Refuse dicts of which any lacks the key of a needed column."""
        for position in sorted(needed):
            row = table.row_without(sources[position]) if position in sources else 0
            if row is not None:
                raise ValueError(
                    f"Row {row} of X has no key {self.features[position].name!r}, which {owner} needs "
                    f"and which had no missing values in training. The keys in X are "
                    f"{quote(list(table.headers or ()))}. Give None for a value that is missing."
                )

    def _encode_row(self, table: InputTable, sources: dict[int, int], unseen: UnseenLevels) -> Encoded:
        """A table of one row, as a matrix of float64 in which a missing level is NaN too.

        Most cells are encoded alone, which spares them the arrays that a column would need.
        """
        assert table.only_row is not None
        row = np.full(len(self.features), np.nan)
        for position, source in sources.items():
            if (value := self._encode_cell(position, table.only_row(source))) is None:
                value = self._encode_column(table.column(source), position, unseen)[0]
                if self.features[position].levels is not None and value < 0:
                    continue
            row[position] = value
        return Encoded(1, len(self.features), row[None], {})

    def _encode_cell(self, position: int, cell: Any) -> float | None:
        """The number or code of a missing value, a plain number or time or a known level; or else None."""
        cls = type(cell)
        if cell is None or (cls is float and cell != cell):
            return np.nan
        if position in self._times:
            return microseconds_of(cell, self._times[position])
        if position in self._code_of:
            return self._code_of[position].get(cell) if cls in self._level_types[position] else None
        return float(cell) if cls in _FLOATS or (cls in _INTEGERS and -(2**63) <= cell < 2**63) else None

    def encode_some(self, X: Any, positions: Sequence[int], owner: str) -> Encoded:
        """Rows that have just the columns at `positions`, in that order. The others are missing."""
        table = open_features(X)
        if table.n_columns != len(positions):
            raise ValueError(f"X has {table.n_columns} columns for {len(positions)} features. Give one each.")
        columns = dict.fromkeys(range(len(self.features)), np.broadcast_to(np.nan, table.n_rows))
        for source, position in enumerate(positions):
            column = table.column(source)
            if self.features[position].kind == "text":  # Otherwise numbers would pass as unseen levels.
                self._check_kind(column, position, owner)
            columns[position] = self._encode_column(column, position, UnseenLevels("ignore", owner))
        return Encoded(table.n_rows, len(self.features), None, columns)

    def encode_values(self, position: int, values: list[Any], argument: str) -> np.ndarray:
        """A few values of one column, as the float64 numbers or codes that the engine compares."""
        column = open_column(values, argument).read(0, argument)
        encoded = self._encode_column(column, position, UnseenLevels("ignore", "the model")).astype(float)
        unknown = np.isnan(encoded) if self.features[position].levels is None else encoded < 0
        if unknown.any():
            raise ValueError(
                f"{argument} gives {quote(values[int(unknown.argmax())])}, which is not a value of column "
                f"{self.features[position].name!r}. Give values like those it was fitted on."
            )
        return encoded

    def _encode_column(self, column: TypedColumn, position: int, unseen: UnseenLevels) -> np.ndarray:
        feature = self.features[position]
        if column.is_strings and feature.kind != "text" and position not in self.blank:
            column = parse_like(feature, column)
        elif column.kind == feature.kind == "text" and "bytes" in (column.source, feature.source):
            column = column if "?" in self._code_of[position] else without_arff_mark(column)
        if is_spelled(column, feature) and position not in self.blank:
            codes, rows = self._spellings[position].match(column)
        elif _type_name(column) != _type_name(feature):
            self._check_kind(column, position, unseen.owner)
            return self._missing(position, len(column))
        elif feature.levels is None:
            return to_numbers(column)
        else:
            codes, rows = match_levels(rounded_to(feature.dtype, column), self._code_of[position])
        unseen.add(position, feature.name, column, rows)
        return codes

    def _check_kind(self, column: TypedColumn, position: int, owner: str) -> None:
        feature = self.features[position]
        if _type_name(column) != _type_name(feature) and position not in self.blank and not column.is_blank():
            example = column.point_to(column.first_known_row())
            raise ValueError(
                f"Column {feature.name!r} holds {_type_name(column)}, such as {example}, but {owner} was "
                f"fitted on {_type_name(feature)} there. Convert it to {_type_name(feature)}."
            )

    def _missing(self, position: int, n_rows: int) -> np.ndarray:
        """A column with no value in any row. All its rows share one cell."""
        levels = self.features[position].levels
        cell = np.array(np.nan) if levels is None else np.array(-1, code_dtype(len(levels)))
        return np.ndarray(n_rows, cell.dtype, cell, strides=(0,))


def _type_name(values: TypedColumn | Feature) -> str:
    """What a message calls the values. Kinds with the same name are interchangeable at predict."""
    if values.kind in ("date", "datetime"):
        return f"dates {'without' if values.time_zone is None else 'with'} a time zone"
    return {"text": "text", "duration": "durations", "time": "times of day"}.get(values.kind, "numbers")
