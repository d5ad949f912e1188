"""The warning or error for levels that training did not see."""

from dataclasses import dataclass

import numpy as np

from .._core.messages import quote, warn
from .column import TypedColumn

_ON_UNSEEN = ("warn", "ignore", "error")


@dataclass
class _Found:
    example: str
    n_rows: int = 0


class UnseenLevels:
    """Counts them over all the batches of a table, so that each column gets one message."""

    def __init__(self, on_unseen: str, owner: str) -> None:
        if on_unseen not in _ON_UNSEEN:
            raise ValueError(f"on_unseen is {quote(on_unseen)}. Give 'warn', 'ignore' or 'error'.")
        self._on_unseen, self.owner = on_unseen, owner
        self._found: dict[int, _Found] = {}

    def add(self, position: int, name: str, column: TypedColumn, rows: np.ndarray) -> None:
        if len(rows) and self._on_unseen != "ignore":
            example = f"Column {name!r} holds {column.point_to(rows[0])}"
            self._found.setdefault(position, _Found(example)).n_rows += len(rows)

    def report(self, n_rows: int) -> None:
        for position in sorted(self._found):
            found = self._found[position]
            problem = (
                f"{found.example}, a level that {self.owner} did not see in training "
                f"({found.n_rows} of {n_rows} rows have such a level)."
            )
            if self._on_unseen == "error":
                raise ValueError(
                    f"{problem} Correct it, or set on_unseen='warn' to treat unseen levels as missing."
                )
            warn(f"{problem} Unseen levels are treated as missing; set on_unseen='ignore' to silence this.")
