"""Lazy predictions for a Dask collection, partitioned as it is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._export.shap import ShapValues, shown_columns
from .._forest.forest_model import Forest
from .._input.containers import open_table
from .._input.empty_rows import blank_rows
from .._model.model import Fitted
from . import is_dask
from .partitions import by_rows, is_frame
from .strings import explaining_conversion


@dataclass(frozen=True)
class _Method:
    """A prediction method, with its result for no rows and the names of that result's columns."""

    function: Callable[[Any], np.ndarray]
    name: str
    empty: np.ndarray
    columns: np.ndarray | None = None


def map_rows(function: Callable[[Any], np.ndarray], name: str, model: Fitted, X: Any) -> Any:
    """Apply `function`, which is the model's prediction method `name`, to each partition.

    An array gives an array, and a frame gives a Series or a DataFrame with its index.
    """
    return _map(_method_of(function, name, model), X)


def _map(method: _Method, X: Any) -> Any:
    import dask

    X = by_rows(X, "X")
    shared, empty = dask.delayed(method, traverse=False), method.empty
    if is_frame(X):
        return X.map_partitions(
            _predict_frame, shared, meta=_predict_frame(X._meta, method), enforce_metadata=False
        )
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.map_blocks(_predict, shared, dtype=empty.dtype, meta=empty, **shape)


def lazy_columns(function: Callable[[Any], np.ndarray], name: str, labels: np.ndarray, X: Any) -> Any:
    """Apply `function`, which gives a column of numbers for each label, to each partition."""
    return _map(_Method(function, name, np.empty((0, len(labels))), labels), X)


def lazy_shap_values(function: Callable[[Any], Any], model: Fitted, X: Any) -> ShapValues:
    """Apply `function`, which is the model's `shap_values`, to each partition."""
    X = by_rows(X, "X")
    names, _ = shown_columns(model, open_table(X._meta if is_frame(X) else np.empty((0, X.shape[1])), "X"))
    shape = (len(names) + 1, model.n_classes or model.n_outputs)
    method = _Method(partial(_side_by_side, function), "shap_values", np.empty((0, shape[0] * shape[1])))
    flat = _map(method, X)
    flat = flat.to_dask_array() if is_frame(flat) else flat
    both = flat.map_blocks(_unflatten, shape, new_axis=2, chunks=(flat.chunks[0], *zip(shape)), dtype=float)
    both = both if model.classes or model.n_outputs > 1 else both[:, :, 0]
    data = X.to_dask_array() if is_frame(X) else X
    return ShapValues(values=both[:, :-1], base_values=both[:, -1], data=data, feature_names=names)


def _side_by_side(function: Callable[[Any], Any], rows: Any) -> np.ndarray:
    """The values and then the base values, with all of a row's in one row, as a frame can hold them."""
    result = function(rows)
    return np.hstack([array.reshape(len(array), -1) for array in (result.values, result.base_values)])


def _unflatten(block: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return block.reshape(len(block), *shape)


@contextmanager
def computed(X: Any, predicted: Any, y: Any, sample_weight: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """What `score` compares, in memory, whichever of them are Dask collections.

    In place of a collection `X` comes a narrow table that has its index, and is missing in its empty rows.
    """
    X = _map(_Method(_nan_if_blank, "blank", np.empty((0, 2))), X) if is_dask(X) else X
    given = {"X": X, "predicted": predicted, "y": y, "sample_weight": sample_weight}
    lazy = {name: values for name, values in given.items() if is_dask(values)}
    if lazy:
        import dask

        (lazy,) = dask.compute(lazy)
    with explaining_conversion(**lazy):
        yield tuple((given | lazy).values())


def _nan_if_blank(rows: Any) -> np.ndarray:
    return np.where(blank_rows(rows), np.nan, 0.0)[:, None].repeat(2, axis=1)


def _method_of(function: Callable[[Any], np.ndarray], name: str, model: Fitted) -> _Method:
    if name == "apply":
        return _Method(
            function, name, np.empty((0, len(model.members)) if isinstance(model, Forest) else 0, np.intp)
        )
    if not model.classes:
        return _Method(function, name, np.empty(0 if model.n_outputs == 1 else (0, model.n_outputs)))
    if model.n_outputs > 1:
        raise ValueError(
            f"{name} on a Dask collection needs one output, but the model has {model.n_outputs}. "
            "Call it on each partition with map_partitions."
        )
    labels = model.classes[0].labels
    if name == "predict":
        return _Method(function, name, labels[:0])
    return _Method(function, name, np.empty((0, len(labels))), labels)


def _predict(rows: Any, method: _Method) -> np.ndarray:
    return method.function(rows) if rows.shape[0] else method.empty


def _predict_frame(rows: Any, method: _Method) -> Any:
    import pandas as pd

    with explaining_conversion(X=rows):
        results = _predict(rows, method)
    if results.ndim == 2:
        return pd.DataFrame(results, rows.index, method.columns)
    dtype = object if results.dtype.kind in "OUT" else None
    return pd.Series(results, rows.index, dtype, name="leaf" if method.name == "apply" else "prediction")
