"""Passes over the partitions, as graphs of plain tasks that Dask can run on any worker, and run again."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import uuid4

import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.core import get_dependencies
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Alias, DataNode, Task, TaskRef

_FAN_IN = 4  # One task merges this many results.
_MAX_FUSED = 16  # If a partition takes more tasks than this, they may gain from running side by side.
_SPLITTING = "split-shuffle"  # Dask knows that tasks of this name are quick, and leaves them by their data.
_EMPTY = HighLevelGraph({}, {})


class Shard(NamedTuple):
    """A part of a pass's result. `select` takes it from a result, or is None for all of it."""

    select: Callable[[Any], Any] | None
    finish: Callable[[Any], Any]


def _current_client() -> Any:
    """The client that `compute` would use, or None if that is a local scheduler."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


class Passes:
    """Each pass calls a `function(X, y, weights, *shared)` on every partition.

    After `read_with`, it is `function(rows, *shared)` instead. Where the rows are None, so is the result.
    The call and the tasks that make its partition are fused into one. Otherwise an idle worker
    could take the call, and the partition would cross the network.
    """

    def __init__(self, parts: list[tuple[Any, Any, Any]]) -> None:
        """Each of the `parts` is a partition's X, y and weights, delayed or plain."""
        delayed = [[value for value in part if isinstance(value, Delayed)] for part in parts]
        graphs = {id(value.dask): value.dask for part in delayed for value in part}
        self._graph = HighLevelGraph.merge(*graphs.values())
        self._arguments = [
            [TaskRef(value.key) if isinstance(value, Delayed) else value for value in part] for part in parts
        ]
        self._producers: list[list[Any]] = [[] for _ in parts]
        self._kept: list[Any] = []
        if not any(layer.annotations for layer in self._graph.layers.values()):  # Fusing would lose them.
            tasks = dict(self._graph)
            self._producers = _producers(tasks, [[value.key for value in part] for part in delayed])
            for producer in (producer for producers in self._producers for producer in producers):
                del tasks[producer.key]
            self._graph = HighLevelGraph.merge(tasks)

    def __len__(self) -> int:
        return len(self._arguments)

    def workers(self) -> dict[str, dict[str, Any]]:
        """The cluster's workers by address. A local scheduler has none."""
        client = _current_client()
        return {} if client is None else client.scheduler_info(n_workers=-1)["workers"]

    @property
    def is_kept(self) -> bool:
        return bool(self._kept)

    def read_with(self, read: Callable[..., Any], *shared: Any) -> None:
        """From now on, a partition's rows are `read(X, y, weights, its number, *shared)`."""
        name, data = _name(read.__name__), DataNode(_name("shared"), shared)
        self._graph = _with_layer(self._graph, [data])
        for i, arguments in enumerate(self._arguments):
            self._producers[i].append(Task((name, i), _call, read, data.ref(), *arguments, i))
            self._arguments[i] = [TaskRef((name, i))]

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Meanwhile the cluster holds each partition's rows. Dask reads them again if a worker is lost."""
        tasks = [Task.fuse(*producers) for producers in self._producers]
        keys = [task.key for task in tasks]
        self._kept = _current_client().get(_with_layer(self._graph, tasks), keys, sync=False)
        try:
            yield
        finally:
            kept, self._kept = self._kept, []
            for future in kept:
                future.release()

    def map(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        """The result for each partition."""
        graph, keys = self._calls(function, shared)
        return list(_get(graph, keys))

    def map_watched(
        self, watch: Callable[[Any], None], function: Callable[..., Any], *shared: Any
    ) -> list[Any]:
        """Like `map`, but `watch` is given each result as soon as it is ready."""
        (graph, keys), client = self._calls(function, shared), _current_client()
        if client is None:
            own = set(keys)
            with Callback(posttask=lambda key, result, *_: watch(result) if key in own else None):
                return list(_get(graph, keys))
        from distributed import as_completed

        futures, results = client.get(graph, keys, sync=False), {}
        try:
            for future in as_completed(futures):
                results[future.key] = future.result()
                watch(results[future.key])
            return [results[key] for key in keys]
        finally:
            for future in futures:
                future.release()

    def reduce(self, function: Callable[..., Any], merge: Callable[..., Any], *shared: Any) -> Any:
        """The results that are not None merged, a few at a time and in any order; None if there are none."""
        return self.reduce_in_shards(function, merge, [Shard(None, _same)], shared)[0]

    def reduce_in_shards(
        self,
        function: Callable[..., Any],
        merge: Callable[..., Any],
        shards: list[Shard],
        shared: tuple[Any, ...],
        among: slice = slice(None),
    ) -> list[Any]:
        """Like `reduce`, over the partitions `among`, but the shards are merged and finished side by side."""
        (graph, keys), client = self._calls(function, shared, among), _current_client()
        merge, futures = partial(_merge_given, merge), set[Any]()
        try:
            if client is not None and len(keys) > _FAN_IN:
                futures.update(client.get(graph, keys, sync=False))
                _merge_in_place(client, futures, merge)
                graph, tasks, results = _EMPTY, list[Any](), list(futures)
            else:
                tasks, results = _merge_tasks(map(TaskRef, keys), merge)
            selecting, finishing, keys = _name(_SPLITTING), _name("finish"), []
            for number, (select, finish) in enumerate(shards):
                pieces = _pieces((selecting, number), select, results) if select else []
                merges, merged = _merge_tasks([piece.ref() for piece in pieces] or results, merge)
                tasks += [*pieces, *merges, Task((finishing, number), _finish, finish, merge, *merged)]
                keys.append(tasks[-1].key)
            return list(_get(_with_layer(graph, tasks), keys))
        finally:  # After Ctrl-C or an error, a traceback would hold the futures and keep the workers busy.
            for future in futures:
                future.release()

    def shuffle(self, split: Callable[..., Any], finishers: list[partial[Any]], *shared: Any) -> list[Any]:
        """`split` cuts each partition into a piece for each finisher. Returns each `finisher(*pieces)`."""
        graph, keys = self._calls(split, shared)
        taking, finishing = _name(_SPLITTING), _name(finishers[0].func.__name__)
        pieces, batches = [], []
        for batch, finisher in enumerate(finishers):
            own = _pieces((taking, batch), itemgetter(batch), map(TaskRef, keys))
            batches.append(Task((finishing, batch), finisher, *(piece.ref() for piece in own)))
            pieces += own
        graph, workers = _with_layer(graph, pieces), list(self.workers())
        for batch, task in enumerate(batches):
            # Every batch has pieces everywhere, so left to itself Dask may give them all to one worker.
            placement = (
                {"workers": [workers[batch % len(workers)]], "allow_other_workers": True} if workers else None
            )
            graph = _with_layer(graph, [task], placement)
        return list(_get(graph, [task.key for task in batches]))

    def _calls(
        self, function: Callable[..., Any], shared: Any, among: slice = slice(None)
    ) -> tuple[HighLevelGraph, list[Any]]:
        name, data = _name(function.__name__), DataNode(_name("shared"), shared)  # sent once to each worker
        calls = []
        for i in range(len(self))[among]:
            arguments = [self._kept[i]] if self._kept else self._arguments[i]
            call = Task((name, i), _call, function, data.ref(), *arguments)
            calls.append(call if self._kept else Task.fuse(*self._producers[i], call))
        graph = _with_layer(_EMPTY if self._kept else self._graph, [data, *calls])
        return graph, [call.key for call in calls]


def _pieces(key: tuple[str, int], select: Callable[[Any], Any], results: Iterable[Any]) -> list[Any]:
    return [Task((*key, i), _call, select, (), result) for i, result in enumerate(results)]


def _call(function: Callable[..., Any], shared: tuple[Any, ...], *partition: Any) -> Any:
    return None if partition[0] is None else function(*partition, *shared)


def _merge_given(merge: Callable[..., Any], *results: Any) -> Any:
    given = [result for result in results if result is not None]
    return merge(*given) if given else None


def _finish(finish: Callable[[Any], Any], merge: Callable[..., Any], *results: Any) -> Any:
    return finish(merge(*results))


def _same(result: Any) -> Any:
    return result


def _name(prefix: str) -> str:
    return f"{prefix}-{uuid4().hex}"


def _get(graph: Any, keys: Any) -> Any:
    return (get_scheduler() or dask.threaded.get)(graph, keys)


def _with_layer(graph: HighLevelGraph, tasks: list[Any], annotations: Any = None) -> HighLevelGraph:
    name, layer = _name("layer"), MaterializedLayer({task.key: task for task in tasks}, annotations)
    return HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: set(graph.layers)})


def _producers(tasks: dict[Any, Any], outputs: list[list[Any]]) -> list[list[Any]]:
    """For each partition, given its keys, the tasks that lead to it and to nothing else."""
    needs = {key: get_dependencies(tasks, key) for key in tasks}
    uses = Counter(key for keys in (*needs.values(), *outputs) for key in keys)

    def producers_of(keys: list[Any]) -> list[Any]:
        waiting, own_uses, producers = list(keys), Counter[Any](), list[Any]()
        while waiting and len(producers) <= _MAX_FUSED:
            key = waiting.pop()
            own_uses[key] += 1
            is_task = isinstance(tasks.get(key), Task | Alias) and tasks[key].key == key
            if is_task and own_uses[key] == uses[key]:
                producers.append(tasks[key])
                waiting += needs[key]
        return [] if waiting else producers

    return list(map(producers_of, outputs))


def _merge_tasks(results: Iterable[Any], merge: Callable[..., Any]) -> tuple[list[Any], list[Any]]:
    """A tree of tasks, and the few results that are left for one last merge."""
    waiting, tasks, name = list(results), list[Any](), _name("merge")
    while len(waiting) > _FAN_IN:
        tasks.append(Task((name, len(tasks)), merge, *waiting[:_FAN_IN]))
        waiting = [*waiting[_FAN_IN:], tasks[-1].ref()]
    return tasks, waiting


def _merge_in_place(client: Any, futures: set[Any], merge: Callable[..., Any]) -> None:
    """Replace the futures by one for each worker. A fixed tree of merges would move half the results."""
    from distributed import as_completed

    held = defaultdict[str, list[Any]](list)

    def merge_group(group: list[Any]) -> None:
        merged = client.submit(merge, *group, key=_name("merge"), priority=1)
        futures.difference_update(group)
        futures.add(merged)
        group[:] = [merged]

    for finished in as_completed(futures).batches():
        holders = client.who_has(finished)
        for future in finished:
            if future.status == "error":
                future.result()
            group = held[min(holders.get(future.key, ()), default="lost")]
            group.append(future)
            if len(group) == _FAN_IN:
                merge_group(group)
    for group in held.values():
        if group[1:]:
            merge_group(group)
