"""A survival target: for each row a time, and whether the event happened then or the row was censored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.messages import quote
from .column import TypedColumn
from .containers import InputTable, open_column, open_table
from .named_columns import ColumnNames
from .numeric import to_numbers
from .targets import bad_target, read_outputs


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Each array has an entry for each row. Times that were durations are in microseconds."""

    times: np.ndarray
    events: np.ndarray
    weights: np.ndarray
    are_durations: bool = False

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> "Lifetimes":
        return replace(self, times=self.times[rows], events=self.events[rows], weights=self.weights[rows])

    def in_order(self) -> np.ndarray:
        """The rows by time. One that is censored at an event's time was still at risk, so it comes later."""
        return np.lexsort((~self.events, self.times))

    def check_kind(self, are_durations: bool, subject: str) -> None:
        if are_durations != self.are_durations:
            found, fitted = ("durations", "numbers") if are_durations else ("numbers", "durations")
            raise ValueError(f"{subject} holds {found}, but the model was fitted on {fitted}. Give {fitted}.")


def as_two_columns(y: Any) -> Any:
    """`y` in a form that the readers of other targets take. They refuse a structured array."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        return open_table(y, "y")
    are_names = isinstance(y, tuple | list) and len(y) == 2 and all(isinstance(name, str) for name in y)
    if are_names and y[0] == y[1]:
        raise ValueError(f"y names the column {y[0]!r} twice. Name the time and then the event.")
    return ColumnNames(y) if are_names else y


def read_lifetimes(y: InputTable, weights: np.ndarray | None) -> Lifetimes:
    if y.n_columns != 2:
        raise ValueError(
            f"y has {y.n_columns} column{'s' * (y.n_columns != 1)}, but a survival model needs a time and an "
            'event. Give a table of the two, or their names in X, such as ("days", "died").'
        )
    # The event is the boolean column, or else the one of zeros and ones, or else the second.
    time, event = sorted(
        read_outputs(y), key=lambda own: (own[1].kind == "boolean", _is_binary(own[1]).all())
    )
    if not _is_binary(event[1]).all() and _count_values(time[1]) < _count_values(event[1]):
        time, event = event, time  # This only decides which of them the error names.
    events, times = _read_events(*event), _read_times(*time)
    for row in np.flatnonzero(~((times >= 0) & (times < np.inf)))[:1].tolist():
        if times[row] < 0:
            raise ValueError(
                f"{time[0]} has the negative time {time[1].point_to(row)}. Drop or correct that row."
            )
        raise bad_target(time[0], row, times[row])
    return Lifetimes(
        times, events, np.ones(len(times)) if weights is None else weights, time[1].kind == "duration"
    )


def _is_binary(column: TypedColumn) -> np.ndarray:
    """Whether each cell is 0, 1 or missing."""
    if column.kind not in ("number", "boolean"):
        return column.missing()
    values = to_numbers(column)
    return (values == 0) | (values == 1) | (values != values)


def _count_values(column: TypedColumn) -> int:
    return len(set(column.values.tolist()))


def _read_events(subject: str, column: TypedColumn) -> np.ndarray:
    if not (is_binary := _is_binary(column)).all():
        raise ValueError(
            f"{subject} holds the {column.kind} {column.point_to(int(is_binary.argmin()))}, but an event is "
            "True or 1, and a censored row is False or 0. Compare the column with its value for an event, as "
            "in status == 2."
        )
    if (missing := column.missing()).any():
        raise bad_target(subject, int(missing.argmax()), np.nan)
    return to_numbers(column) == 1


def _read_times(subject: str, column: TypedColumn) -> np.ndarray:
    if column.kind not in ("number", "duration") and not column.is_blank():
        cure = "Convert it." if column.kind == "text" else "Subtract each row's start."
        raise ValueError(
            f"{subject} holds the {column.kind} {column.point_to(column.first_known_row())}, but times are "
            f"numbers or durations. {cure}"
        )
    return np.full(len(column), np.nan) if column.is_blank() else to_numbers(column).astype(float)


def read_asked_times(times: Any, like: Lifetimes) -> np.ndarray:
    """The argument of `predict_survival`, which may be a single time."""
    column = open_column(times if np.ndim(times) else [times], "times").read(0, "times")
    values = _read_times("times", column)
    if np.isnan(values).any():
        raise ValueError(f"times is {quote(times)}. Give at least one time, and none that is missing.")
    like.check_kind(column.kind == "duration", "times")
    return values
