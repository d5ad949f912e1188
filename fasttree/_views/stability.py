"""How far the splits and the predictions of a tree recur when it is fitted again on bootstrap samples."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .._core.thread_pool import ThreadPool
from .._editing.resampling import Resampler
from .._growth.dataset import Dataset
from .._model.conditions import Split, Splits
from .._model.model import Model
from .._model.predict import predict_estimates, predict_labels
from .._tables import Columns, with_note
from .display_options import Display
from .formatting import column_names
from .node_table import describe_conditions
from .reachable_values import ReachableValues
from .wording import Wording

_REFITS_FOR_EACH_THREAD = 8  # The predictions of so many are held at once.


class _Refit(NamedTuple):
    thresholds: dict[int, float]  # by each node of the model whose column it splits at the same place
    columns: np.ndarray  # those that it splits on
    root_column: int  # -1 if it has no split
    predictions: np.ndarray  # rows x outputs of estimates, or for classes whether each row's have changed


def stability(
    model: Model, dataset: Dataset, resampler: Resampler, seeds: list[int], pool: ThreadPool, display: Display
) -> Bunch:
    thresholds: dict[int, list[float]] = defaultdict(list)
    used, at_root = np.zeros((2, model.n_columns))
    mean = squares = np.zeros(())
    for count, refit in enumerate(_refits(model, dataset, resampler, seeds, pool), 1):
        for node, threshold in refit.thresholds.items():
            thresholds[node].append(threshold)
        used[refit.columns] += 1
        at_root[refit.root_column] += refit.root_column >= 0
        if model.classes:
            mean = mean + refit.predictions
        else:  # This is Welford's update.
            step = refit.predictions - mean
            mean = mean + step / count
            squares = squares + step * (refit.predictions - mean)
    n = len(seeds)
    changed = mean / n if model.classes else np.sqrt(squares / n) * dataset.target_unit
    names = column_names(model.schema.features, np.arange(model.n_columns))
    return Bunch(
        splits=with_note(_split_table(model, thresholds, n, display), f"The shares are of {n:,} refits."),
        features=Columns(feature=names, used=used / n, at_root=at_root / n),
        changed=changed[:, 0] if changed.shape[1:] == (1,) else changed,
    )


def _refits(
    model: Model, dataset: Dataset, resampler: Resampler, seeds: list[int], pool: ThreadPool
) -> Iterator[_Refit]:
    """They come in the order of their seeds, so that no sum depends on the threads."""
    table, split_at = dataset.table, cache(Splits(model.tree, model.schema).__getitem__)
    labels = predict_labels(model, table, 1) if model.classes else None
    level_weights = cache(dataset.level_weights)

    def compare(seed: int) -> _Refit:
        refit = resampler.refit(seed)
        tree, splits, thresholds = refit.tree, Splits(refit.tree, refit.schema), {}
        pending = [(0, 0)]
        while pending:
            node, other = pending.pop()
            if not model.tree.is_leaf[node] and split_at(node).test.column == splits.columns[other]:
                split = splits[other]
                thresholds[node] = np.nan if split.test.threshold is None else split.test.threshold
                pending += _paired_children(split_at(node), split, level_weights)
        if labels is None:
            predictions = predict_estimates(refit, table, 1)
        else:
            predictions = (predict_labels(refit, table, 1) != labels).any(axis=1)
        return _Refit(thresholds, tree.nodes["feature"][~tree.is_leaf], splits.columns[0], predictions)

    size = _REFITS_FOR_EACH_THREAD * pool.size
    for start in range(0, len(seeds), size):
        some = seeds[start : start + size]
        yield from map(compare, some) if resampler.needs_all_threads else pool.map(compare, some)


def _paired_children(
    split: Split, other: Split, level_weights: Callable[[int], np.ndarray]
) -> Iterable[tuple[int, int]]:
    """The children that are at the same place, under two splits of one column.

    The branches that share the most weight of levels are paired first. A last branch that lists none is for
    missing values or for all the other levels, and goes with the other split's last.
    """
    if split.test.threshold is not None:
        return zip(split.children, other.children, strict=True)
    child_of = {
        code: child for child, own in zip(other.children, other.test.codes, strict=True) for code in own
    }
    shared: dict[tuple[int, int], float] = defaultdict(float)
    weights = level_weights(split.test.column)
    for child, own in zip(split.children, split.test.codes, strict=True):
        for code in child_of.keys() & own:
            shared[child, child_of[code]] += weights[code]
    candidates = sorted(shared, key=shared.__getitem__, reverse=True)
    if not (split.test.codes[-1] or other.test.codes[-1]):
        candidates.append((split.children[-1], other.children[-1]))
    pairs, taken = dict[int, int](), set()
    for child, match in candidates:
        if child not in pairs and match not in taken:
            pairs[child] = match
            taken.add(match)
    return pairs.items()


def _split_table(
    model: Model, thresholds: dict[int, list[float]], n_refits: int, display: Display
) -> Columns:
    tree = model.tree
    nodes, columns = np.flatnonzero(~tree.is_leaf), tree.nodes["feature"]
    conditions = describe_conditions(np.arange(len(tree)), ReachableValues(model), Wording(model, display))
    same, ranges = np.zeros(len(tree)), np.full((len(tree), 2), np.nan)
    for node, found in thresholds.items():
        same[node] = len(found) / n_refits
        if model.schema.n_levels[columns[node]] < 0:  # Interpolation would fail beside an infinite threshold.
            n_outside = len(found) // 20
            ranges[node] = np.sort(found)[[n_outside, -1 - n_outside]]
    return Columns(
        node=model.ids.of_node[nodes],
        feature=column_names(model.schema.features, columns[nodes]),
        condition=np.array(conditions, object)[nodes + 1],
        same_feature=same[nodes],
        low=ranges[nodes, 0],
        high=ranges[nodes, 1],
    )
