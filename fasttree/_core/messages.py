"""Warnings that point at the user's line, and wording that several errors share."""

import reprlib
import sys
import warnings
from types import FrameType

import numpy as np

_OWN_FRAMES = __name__.partition(".")[0], "contextlib"
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


class NoRows(ValueError):
    """Every row is empty or has a weight of 0. That is no error in one batch of a table."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that is attributed to the nearest caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_FRAMES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quote(value: object) -> str:
    """A repr short enough for a message, without NumPy's wrapper around numbers and strings."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    return _BRIEF.repr(value)


def check_length(name: str, length: int, n_rows: int | None) -> None:
    if n_rows is not None and length != n_rows:
        raise ValueError(f"{name} has {length} entries but X has {n_rows} rows. Give one for each row.")


def complex_data(subject: str) -> ValueError:
    return ValueError(
        f"Complex data not supported: {subject} holds complex numbers. Give their real parts or magnitudes."
    )


def unsupported_type(subject: str, dtype: object) -> TypeError:
    return TypeError(
        f"{subject} has the unsupported type {dtype}. "
        "Convert it to numbers, booleans, text, dates, times or durations, or leave it out."
    )


def show_rate(rate: float) -> str:
    """A percentage, which is never rounded to 0% or to 100%."""
    if not 1e-12 < rate < 1 - 1e-12:
        return f"{abs(rate):.0%}"
    if rate < 0.01:
        return np.format_float_positional(100 * rate, 2, fractional=False, trim="-") + "%"
    return ">99.9%" if rate >= 0.9995 else f"{rate:.1%}"
