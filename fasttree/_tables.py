"""The tables that a model reports."""

from html import escape
from typing import Any

import numpy as np

_SHOWN_ROWS = 60


class Columns(dict[str, Any]):
    """A dict of equal-length columns that prints as a table. pandas and polars make a frame of it."""

    _note = ""  # a sentence that is printed below the table

    def __repr__(self) -> str:
        columns = []
        for cells, is_text in self._shown():
            width = max(map(len, cells))
            columns.append([cell.ljust(width) if is_text else cell.rjust(width) for cell in cells])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        return "\n".join(lines + self._footer())

    def _repr_html_(self) -> str:
        columns = [
            [
                f'<{tag} style="text-align:{"left" if is_text else "right"}">{escape(cell)}</{tag}>'
                for tag, cell in zip(["th"] + ["td"] * len(cells), cells, strict=False)
            ]
            for cells, is_text in self._shown()
        ]
        rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
        # The classes keep a notebook from typesetting what lies between two dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>{escape(" ".join(self._footer()))}'
        )

    @property
    def _n_rows(self) -> int:
        return len(next(iter(self.values()), ()))

    def _shown(self) -> list[tuple[list[str], bool]]:
        """For each column, its heading and cells, and whether it is text. A long table loses its middle."""
        n_rows, half = self._n_rows, _SHOWN_ROWS // 2
        shown = [*range(half), None, *range(n_rows - half, n_rows)] if n_rows > _SHOWN_ROWS else range(n_rows)
        return [
            (
                [_show(name), *("..." if row is None else _show(values[row]) for row in shown)],
                any(isinstance(values[row], str) for row in shown if row is not None),
            )
            for name, values in self.items()
        ]

    def _footer(self) -> list[str]:
        return [f"({self._n_rows:,} rows)"] * (self._n_rows > _SHOWN_ROWS) + [self._note] * bool(self._note)


def with_note(table: Columns, note: str) -> Columns:
    """Add a sentence to those that are printed below the table."""
    table._note = f"{table._note} {note}".lstrip()
    return table


def note_of(table: Any) -> str:
    """Those sentences. A table that a user has rebuilt has none."""
    return getattr(table, "_note", "")


def _show(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_show, value))}]"
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    if isinstance(value, np.timedelta64) and not np.isnat(value):
        value = value.item()  # NumPy would print a count of microseconds.
    return text if (text := str(value)).isprintable() else repr(text)
