"""Numeric targets and sample weights, and the checks that every kind of target needs."""

import numbers
from typing import Any

import numpy as np
from scipy import sparse

from .._core.messages import NoRows, check_length
from .column import TypedColumn
from .containers import InputTable, open_table
from .numeric import to_numbers


def read_numbers(y: Any, n_rows: int | None) -> np.ndarray:
    """A regression target as finite float64, C-contiguous, of shape (n_rows, n_outputs)."""
    table = open_target(y, n_rows)
    values = _as_floats(table, "y")
    if not np.isfinite(values).all():
        row, output = np.argwhere(~np.isfinite(values))[0].tolist()
        raise bad_target(_output_name(table, output, "y"), table.first_row + row, values[row, output])
    return values


def read_weights(
    sample_weight: Any, n_rows: int | None, absent: np.ndarray | None = None
) -> np.ndarray | None:
    """Weights as contiguous 1-D float64: finite, none negative, and not all zero. The `absent` rows get 0."""
    if sample_weight is None:
        return None if absent is None else (~absent).astype(float)
    if isinstance(sample_weight, np.ndarray) and sample_weight.ndim == 0:
        sample_weight = sample_weight.item()
    if isinstance(sample_weight, numbers.Real):
        if n_rows is None:
            raise ValueError(f"sample_weight is the single number {sample_weight}. Give one for each row.")
        sample_weight = np.full(n_rows, float(sample_weight))
    table = open_table(sample_weight, "sample_weight", vectors=True)
    if table.n_columns != 1 or sparse.issparse(table.matrix):
        raise ValueError(
            f"Sample weights must be 1D array or scalar, but sample_weight has shape "
            f"{(table.n_rows, table.n_columns)}. Give one weight for each row."
        )
    check_length("sample_weight", table.n_rows, n_rows)
    if table.n_rows == 0:
        raise ValueError("sample_weight is empty. Give at least one row.")
    weights = _as_floats(table, "sample_weight").reshape(-1)
    weights = weights if absent is None else np.where(absent, 0.0, weights)
    heaviest = weights.max()
    if not (weights.min() >= 0 and heaviest < np.inf):
        row = int(((weights >= 0) & (weights < np.inf)).argmin())
        raise ValueError(
            f"sample_weight holds {weights[row]} at row {table.first_row + row}. "
            "Give finite, non-negative weights, with 0 to leave a row out."
        )
    if heaviest == 0:
        raise NoRows("sample_weight is zero in every row. Give at least one row a positive weight.")
    return weights


def clear_absent_rows(targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Set the targets of rows of weight 0 to 0, so that a huge one cannot set the scale of the losses."""
    return targets if weights is None or weights.all() else np.where(weights[:, None] > 0, targets, 0.0)


def open_target(y: Any, n_rows: int | None) -> InputTable:
    """`y` as a table with one column for each output."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.dtype.names:
        raise ValueError(
            f"y is a structured array, with the fields {list(y.dtype.names)}. If they are an event and its "
            "time, use SurvivalTree or SurvivalForest. If they are separate outputs, give a 2-D array or a "
            "dataframe."
        )
    table = open_table(y, "y", vectors=True)
    table.given = table.given if table is y else y
    if sparse.issparse(table.matrix):
        raise TypeError("y is sparse, but dense data is required. Convert it with y.toarray().")
    check_length("y", table.n_rows, n_rows)
    if table.n_rows == 0 or table.n_columns == 0:
        shape = (table.n_rows, table.n_columns)
        raise ValueError(f"y is empty (shape={shape}). Give at least one row and one output.")
    return table


def target_name(y: Any) -> str | None:
    """The name of a series, or of a frame's only column, if it is text."""
    if isinstance(y, InputTable):
        return y.name(0) if y.named and y.n_columns == 1 else None
    names = getattr(y, "column_names" if hasattr(type(y), "column_names") else "columns", None)
    name = getattr(y, "name", None) if names is None else names[0] if len(names) == 1 else None
    is_array = hasattr(type(y), "chunks")  # A Dask array's name is only the key of its tasks.
    return str(name) if isinstance(name, str) and name and not is_array else None


def read_outputs(table: InputTable, argument: str = "y") -> list[tuple[str, TypedColumn]]:
    """Each column of a target, with its name in messages."""
    subjects = [_output_name(table, output, argument) for output in range(table.n_columns)]
    return [(subject, table.read(output, subject)) for output, subject in enumerate(subjects)]


def _output_name(table: InputTable, output: int, argument: str) -> str:
    if table.n_columns == 1:
        return argument
    return f"{argument} (column {repr(table.name(output)) if table.named else output})"


def bad_target(subject: str, row: int, value: float) -> ValueError:
    """The error for a target that is NaN, standing for any missing value, or infinite."""
    found = "NaN, a missing value," if np.isnan(value) else f"infinity ({value})"
    return ValueError(f"Input {subject} contains {found} at row {row}. Drop that row or give it a target.")


def _as_floats(table: InputTable, argument: str) -> np.ndarray:
    if table.matrix is not None:
        values = np.ascontiguousarray(table.matrix, np.float64)
    else:
        columns = [_numbers(column, subject) for subject, column in read_outputs(table, argument)]
        stacked = columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)
        values = np.ascontiguousarray(stacked, np.float64)
    return values if values.flags.aligned else values.copy()


def _numbers(column: TypedColumn, subject: str) -> np.ndarray:
    if column.kind in ("number", "boolean"):
        return to_numbers(column)
    if column.is_blank():
        return np.full(len(column), np.nan)
    raise ValueError(
        f"{subject} must be numbers, but holds the {column.kind} "
        f"{column.point_to(column.first_known_row())}. Convert it to numbers."
    )
