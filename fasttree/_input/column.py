"""One typed column, the form that every container is read into."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.messages import quote
from .feature import Feature, ValueKind


@dataclass(slots=True)
class TypedColumn:
    """The user's values at their full precision, before they are converted to numbers or levels.

    Attributes
    ----------
    values : ndarray
        Real numbers, datetime64 (UTC if zone-aware), timedelta64 (since midnight for times of day), or
        objects: strings, or numbers that no NumPy type holds exactly. NaN and NaT are missing.
    mask : ndarray of bool or None
        Marks further `values` as missing, for types that have no NaN.
    codes : ndarray or None
        Set if the column is dictionary-encoded, as text and categoricals are. Row `i` then holds
        `values[codes[i]]`, or is missing if its code is -1. Some `values` may be repeated or unused.
    categorical : bool
        Whether the user's type is a categorical one.
    declared : bool
        Whether `values` lists the levels that the user declared, in their order.
    source : str or None
        As in `Feature`, or "mixed" for the text of a column that has other values among its strings.
    dtype : dtype or None
        The user's type of integers that are stored in a narrower one.
    first_row : int
        Where the column starts in the user's table, if it is one batch of that.
    """

    kind: ValueKind
    values: np.ndarray
    mask: np.ndarray | None = None
    codes: np.ndarray | None = None
    categorical: bool = False
    declared: bool = False
    ordered: bool = False
    time_zone: str | None = None
    source: str | None = None
    dtype: np.dtype | None = None
    first_row: int = 0

    @classmethod
    def blank(cls, n_rows: int) -> "TypedColumn":
        return cls("number", np.full(n_rows, np.nan))

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def missing(self) -> np.ndarray:
        """The mask of rows that have no value."""
        if self.codes is not None:
            return self.codes < 0
        if self.values.dtype.kind in "fmM":
            missing = np.isnan(self.values)
            return missing if self.mask is None else missing | self.mask
        return np.zeros(len(self), bool) if self.mask is None else self.mask

    def is_blank(self) -> bool:
        """Whether every row is missing. The first row nearly always settles it."""
        if self.codes is not None:
            if self.codes[0] >= 0:
                return False
        elif self.mask is None and self.values[0] == self.values[0]:
            return False
        return bool(self.missing().all())

    @property
    def is_strings(self) -> bool:
        """Whether this is text that could spell numbers or times, as bytes, UUIDs and intervals cannot."""
        return self.kind == "text" and self.source in (None, "mixed")

    def take(self, rows: np.ndarray | slice) -> "TypedColumn":
        if self.codes is not None:
            return replace(self, codes=self.codes[rows])
        return replace(self, values=self.values[rows], mask=None if self.mask is None else self.mask[rows])

    def widened(self) -> "TypedColumn":
        """The column in the user's own type."""
        return (
            self if self.dtype is None else replace(self, values=self.values.astype(self.dtype, copy=False))
        )

    def show(self, row: int) -> str:
        """The value in a row, as a message gives it."""
        value = self.values[row if self.codes is None else self.codes[row]]
        if self.kind == "time":
            return Feature("", "time").show(value / np.timedelta64(1, "us"))
        return quote(value) if self.kind == "text" else str(value)

    def point_to(self, row: int) -> str:
        return f"{self.show(row)} at row {self.first_row + row}"

    def first_known_row(self) -> int:
        return int(self.missing().argmin())
