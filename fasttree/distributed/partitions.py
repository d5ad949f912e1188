"""A table, its target and its weights as matching partitions, and passes over them."""

from collections import defaultdict
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from .._schema.messages import check_length
from . import is_dask

_FAN_IN = 4


def is_frame(collection: Any) -> bool:
    return not hasattr(type(collection), "chunks")  # a frame itself has an attribute for each column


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


def current_client() -> Any:
    """The client that `compute` would use, or None if that is a local scheduler."""
    from dask.base import get_scheduler

    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def current_workers() -> dict[str, dict[str, Any]]:
    """By address; none with a local scheduler."""
    client = current_client()
    return {} if client is None else client.scheduler_info(n_workers=-1)["workers"]


class Partitions:
    """Each pass is a graph of plain tasks, so Dask can place any of them anywhere, and redo it."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        self.X = by_rows(X, "X")
        tables = _delayed(self.X)
        targets = self._beside(y, "y", len(tables))
        weights = self._beside(sample_weight, "sample_weight", len(tables))
        self._parts = list(zip(tables, targets, weights, strict=True))

    def __len__(self) -> int:
        return len(self._parts)

    def _beside(self, values: Any, argument: str, n_parts: int) -> list[Any]:
        if argument == "sample_weight" and (values is None or isinstance(values, Real)):
            return [values] * n_parts
        sizes = None if is_frame(self.X) or np.isnan(self.X.shape[0]) else self.X.chunks[0]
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
        parts = _delayed(values)
        if len(parts) != n_parts:
            raise ValueError(
                f"X has {n_parts} partitions but {argument} has {len(parts)}. Take both from one collection."
            )
        return parts

    def map(self, function: Callable[..., Any], request: Any) -> list[Any]:
        """Delayed calls of `function(X, y, weights, request)`, one a partition."""
        import dask

        shared, call = dask.delayed(request, traverse=False), dask.delayed(function)
        return [call(*part, shared) for part in self._parts]

    def reduce(self, function: Callable[..., Any], request: Any, merge: Callable[..., Any]) -> Any:
        """Run a pass, merging its results a few at a time and in any order."""
        import dask

        results, client = self.map(function, request), current_client()
        if client is not None and len(results) > _FAN_IN:
            results = _merge_in_place(client, results, merge)
        while True:
            results = [
                dask.delayed(merge)(*results[i : i + _FAN_IN]) for i in range(0, len(results), _FAN_IN)
            ]
            if len(results) == 1:
                return results[0].compute()


def _merge_in_place(client: Any, results: list[Any], merge: Callable[..., Any]) -> list[Any]:
    """One future for each worker, of all that it computed. A fixed tree of merges would move half of them."""
    from distributed import as_completed

    held = defaultdict[str, list[Any]](list)
    for futures in as_completed(client.compute(results)).batches():
        holders = client.who_has(futures)
        for future in futures:
            if future.status == "error":
                future.result()
            group = held[min(holders.get(future.key, ()), default="lost")]
            group.append(future)
            if len(group) == _FAN_IN:
                group[:] = [client.submit(merge, *group, pure=False, priority=1)]
    return [client.submit(merge, *group, pure=False) if group[1:] else group[0] for group in held.values()]


def _delayed(collection: Any) -> list[Any]:
    # Unoptimised, so that X and y keep their partitions and share the tasks that read them.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if is_frame(collection) else list(parts.ravel())
