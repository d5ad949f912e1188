"""A table, its target and its weights as matching partitions."""

from numbers import Real
from typing import Any

import numpy as np

from .._core.messages import check_length
from .._model.known_targets import Target
from . import is_dask
from .projection import can_project, projected


def is_frame(collection: Any) -> bool:
    return not hasattr(type(collection), "chunks")  # Ask the type: a frame may have a column named so.


def by_rows(collection: Any, argument: str) -> Any:
    """The collection with whole rows in each partition."""
    ndim = collection.ndim if hasattr(type(collection), "ndim") else 0
    if ndim != 2 and (argument == "X" or ndim != 1):
        wanted = "DataFrame or a two-dimensional" if argument == "X" else "Series or a one-dimensional"
        raise TypeError(
            f"{argument} is a Dask {type(collection).__name__} with ndim={ndim}. Give a {wanted} Array."
        )
    if is_frame(collection):
        return collection
    if not isinstance(collection._meta, np.ndarray):
        raise TypeError(f"{argument} has chunks of {type(collection._meta).__name__}. Give NumPy chunks.")
    return collection.rechunk({1: -1}) if ndim == 2 and collection.numblocks[1] > 1 else collection


def partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Each partition's delayed rows, targets and weights. `X` has been through `by_rows`."""
    named = {"X": X} if y is Target.UNKNOWN else {"X": X, "y": _partitioned_like(X, y, "y")}
    if not (sample_weight is None or isinstance(sample_weight, Real)):
        named["sample_weight"] = _partitioned_like(X, sample_weight, "sample_weight")
    collections = list(named.values())
    parts = projected(*collections) if can_project(*collections) else list(map(_delayed, collections))
    for argument, own in zip(named, parts, strict=True):
        if len(own) != len(parts[0]):
            raise ValueError(
                f"X has {len(parts[0])} partitions but {argument} has {len(own)}. "
                "Take both from one collection."
            )
    if "y" not in named:
        parts.insert(1, [y] * len(parts[0]))
    if "sample_weight" not in named:
        parts.append([sample_weight] * len(parts[0]))
    return list(zip(*parts, strict=True))


def _partitioned_like(X: Any, values: Any, argument: str) -> Any:
    sizes = None if is_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]
    if sizes is not None and isinstance(values, np.ndarray) and values.ndim:
        import dask.array as da

        check_length(argument, len(values), sum(sizes))
        values = da.from_array(values, (sizes, *values.shape[1:]))
    if not is_dask(values):
        raise TypeError(
            f"X is a Dask collection but {argument} is a {type(values).__name__}. "
            f"Give {argument} as a Dask Series or Array partitioned like X."
        )
    values = by_rows(values, argument)
    if sizes is not None and not is_frame(values) and not np.isnan(values.shape[0]):
        check_length(argument, values.shape[0], sum(sizes))
        values = values if values.chunks[0] == sizes else values.rechunk({0: sizes})
    return values


def _delayed(collection: Any) -> list[Any]:
    # Unoptimised, so that X and y keep their partitions and share the tasks that read them.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if is_frame(collection) else list(parts.ravel())
