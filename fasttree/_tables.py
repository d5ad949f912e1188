"""The tables that a model reports."""

from typing import Any

import numpy as np

_SHOWN_ROWS = 60


class Columns(dict[str, Any]):
    """A dict of equal-length columns that prints as a table. pandas and polars make a frame of it."""

    def __repr__(self) -> str:
        n_rows = len(next(iter(self.values()), ()))
        half = _SHOWN_ROWS // 2
        shown = [*range(half), None, *range(n_rows - half, n_rows)] if n_rows > _SHOWN_ROWS else range(n_rows)
        columns = []
        for name, values in self.items():
            cells = [name, *("..." if row is None else _show(values[row]) for row in shown)]
            align = str.ljust if n_rows and isinstance(values[0], str) else str.rjust
            width = max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        return "\n".join(lines + [f"({n_rows:,} rows)"] * (n_rows > _SHOWN_ROWS))


def _show(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    return text if (text := str(value)).isprintable() else repr(text)
