"""A classifier's target: its classes, and each row's code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.messages import quote, warn
from .column import TypedColumn
from .containers import InputTable
from .feature import LevelValue
from .levels import (
    count_rows,
    declared_values,
    factorize,
    level_codes,
    match_levels,
    plain_values,
    without_arff_mark,
)
from .numeric import as_reals
from .objects import from_array, from_objects, text_of
from .spellings import plain_spelling, spelled_alike
from .targets import bad_target, open_target, read_outputs

_TINY_TARGET = 20  # rows; with no more than these, many classes are unremarkable


@dataclass(frozen=True, eq=False)
class Classes:
    """One output of a classifier.

    Attributes
    ----------
    labels : ndarray
        The sorted labels seen: `classes_`.
    tie_order : ndarray
        Indices into `labels`, in the order that settles ties: declared order, or else sorted.
    n_declared : int
        The number of declared levels, seen or not, or else of labels.
    """

    labels: np.ndarray
    tie_order: np.ndarray
    n_declared: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Classes) and self._contents() == other._contents()

    def _contents(self) -> tuple[Any, ...]:
        return self.labels.dtype, self.labels.tolist(), self.tie_order.tolist(), self.n_declared

    def encode(self, y: Any) -> np.ndarray:
        """The int32 codes of one output's labels, with -1 for any not in `labels`."""
        return read_known_labels(y, None, [self])[:, 0]

    def find(self, names: Iterable[Any]) -> list[int]:
        """The code of the class that each key of a parameter names, or -1. Keys are read as labels are."""
        code_of = self._code_of()
        for code, label in enumerate(self.labels.tolist()):
            if isinstance(label, str):  # The integer 7 also names the label "7", unless "07" is one too.
                with suppress(ValueError):
                    code_of[int(label)] = -1 if int(label) in code_of else code
        return [int(self._match(from_objects([name], "A class's name"), code_of)[0]) for name in names]

    def check_spelling(self, subject: str, unknown: Iterable[Any]) -> None:
        """Refuse the first of some values that name no class, if it is a class in another spelling."""
        if not (unknown := list(unknown)):
            return
        label_of = {plain_spelling(text_of(label)).casefold(): label for label in self.labels.tolist()}
        for value in unknown:
            if (label := label_of.get(plain_spelling(text_of(value)).casefold())) is not None:
                raise ValueError(
                    f"{subject} has {quote(value)}, which is not a class, but differs from the class "
                    f"{quote(label)} only in its spelling or type. Give it as it is in classes_."
                )

    def _code_of(self) -> dict[LevelValue, int]:
        known = from_array(self.labels, "classes_")
        return level_codes(plain_values(known.values, known.kind))

    def _read(self, subject: str, column: TypedColumn) -> np.ndarray:
        """The codes of a column of labels, with -1 for any that is no class however it is spelled."""
        codes = self._match(column)
        if column.kind == "text" and not column.categorical and codes.min() < 0:
            self.check_spelling(subject, column.values[np.unique(np.asarray(column.codes)[codes < 0])])
        return codes

    def _match(self, column: TypedColumn, code_of: dict[LevelValue, int] | None = None) -> np.ndarray:
        if (column.values.dtype.kind in "mM") != (self.labels.dtype.kind in "mM"):
            return np.full(len(column), -1, np.int32)  # a date is not the number that encodes it
        return match_levels(column, code_of or self._code_of())[0].astype(np.int32)


def read_labels(y: Any, n_rows: int | None) -> tuple[list[Classes], np.ndarray]:
    """Each output's classes, and C-contiguous int32 codes of shape (n_rows, n_outputs)."""
    table = open_target(y, n_rows)
    text_dtype = _text_dtype(table.given)
    outputs = []
    codes = np.empty((table.n_rows, table.n_columns), np.int32)
    for output, (subject, column) in enumerate(_read_outputs(table, table.n_columns)):
        classes, codes[:, output] = _learn_classes(column, subject, text_dtype)
        if column.kind == "text" and not column.categorical:
            cure = "give the target a categorical type"
            if problem := spelled_alike(classes.labels.tolist(), codes[:, output], cure):
                raise ValueError(f"{subject} {problem}")
        n_classes = len(classes.labels)
        if table.n_rows > _TINY_TARGET and n_classes > round(table.n_rows / 2):
            warn(
                "The number of unique classes is greater than 50% of the number of samples: "
                f"{subject} has {n_classes} classes in {table.n_rows} rows. "
                "If it is a quantity, use CARTRegressor; if it is an identifier, choose another target."
            )
        outputs.append(classes)
    return outputs, codes


def read_known_labels(y: Any, n_rows: int | None, outputs: Sequence[Classes]) -> np.ndarray:
    """Rows x outputs of int32 codes into known classes, with -1 for any other label."""
    given = _read_outputs(open_target(y, n_rows), len(outputs))
    return np.column_stack([classes._read(*named) for classes, named in zip(outputs, given, strict=True)])


def labels_agree(y: Any, predicted: np.ndarray, outputs: Sequence[Classes]) -> np.ndarray:
    """Whether each row of `y` has the label that was predicted, from these classes, in every output."""
    predictions = open_target(predicted, None)
    agree = np.ones(predictions.n_rows, bool)
    for output, (subject, given) in enumerate(_read_outputs(open_target(y, len(agree)), len(outputs))):
        known, prediction = outputs[output], predictions.read(output, "The prediction")
        has_fractions = known.labels.dtype.kind == "f" and (known.labels % 1).any()
        classes, codes = _learn_classes(replace(given, categorical=has_fractions), subject, object)
        if (given.kind == "text") != (prediction.kind == "text"):
            raise ValueError(
                f"Mix of label input types: {subject} holds {given.show(0)}, but the model "
                f"predicts labels such as {prediction.show(0)}. Give labels like classes_."
            )
        known._read(subject, given)  # This refuses a class in another spelling.
        agree &= classes._match(prediction) == codes
    return agree


def _read_outputs(table: InputTable, n_outputs: int) -> Iterator[tuple[str, TypedColumn]]:
    """The name of each output in messages, and its labels, of which none may be missing."""
    if table.n_columns != n_outputs:
        expected = "one is" if n_outputs == 1 else f"{n_outputs} are"
        raise ValueError(
            f"y has {table.n_columns} columns where {expected} expected. Give one label a row and output."
        )
    for subject, column in read_outputs(table):
        column = without_arff_mark(column) if column.source == "bytes" else column
        if (missing := column.missing()).any():
            raise bad_target(subject, column.first_row + int(missing.argmax()), np.nan)
        yield subject, column


def _learn_classes(column: TypedColumn, subject: str, text_dtype: Any) -> tuple[Classes, np.ndarray]:
    if column.kind == "time" or column.time_zone is not None:
        found = "times of day" if column.kind == "time" else "datetimes with a time zone"
        raise TypeError(f"Unknown label type: {subject} holds {found}. Convert the labels to strings.")
    labels, codes = factorize(column)
    if column.codes is not None:  # The column's own dictionary may be unsorted and have unused values.
        used = count_rows(codes, len(labels)).nonzero()[0]
        rank = np.zeros(len(labels), np.int32)
        labels, rank[used] = np.unique(labels[used], return_inverse=True)
        codes = rank.take(codes)
    if column.kind == "text":
        labels = labels.astype(text_dtype)
    elif labels.dtype.kind in "fO":
        labels = _numeric_labels(labels, codes, subject, column.categorical)
    if not labels.dtype.isnative:
        labels = labels.astype(labels.dtype.newbyteorder("="))
    if not column.declared:
        return Classes(labels, np.arange(len(labels)), len(labels)), codes
    place = level_codes(declared_values(column))
    tie_order = np.argsort([place[label] for label in plain_values(labels, column.kind)])
    return Classes(labels, tie_order, len(place)), codes


def _text_dtype(y: Any) -> Any:
    """The type that NumPy gives these strings, and so the one that scikit-learn's `classes_` has."""
    if isinstance(y, np.ndarray) and y.dtype.kind in "UT":
        return y.dtype if y.dtype.kind == "U" else "T"
    is_bytes = isinstance(y, np.ndarray) and y.dtype.kind == "S"
    return str if is_bytes or isinstance(y, list | tuple) else object


def _numeric_labels(labels: np.ndarray, codes: np.ndarray, subject: str, categorical: bool) -> np.ndarray:
    """Refuse labels that are quantities, and give Decimals and their like a type that can be saved."""
    values = as_reals(labels)
    are_fractions = values != np.trunc(values)
    invalid = ~np.isfinite(values) | (are_fractions & (not categorical))
    if invalid.any():
        row = int(invalid[codes].argmax())
        value = values[codes[row]]
        if np.isinf(value):
            raise bad_target(subject, row, value)
        raise ValueError(
            f"Unknown label type: continuous. {subject} holds {quote(value)} at row {row}, but a classifier "
            "needs discrete classes. Use CARTRegressor for a quantity, or give the labels a categorical type."
        )
    if are_fractions.any():
        return values
    return from_objects(list(map(int, labels)), subject).values if labels.dtype == object else labels
