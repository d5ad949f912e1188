"""A tree's splits as a table of steps, each of which reads one value of a row."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.enums import Route
from ..._model.conditions import Split, Splits, Test
from ..._model.model import Model


class Step(NamedTuple):
    """A step reads its `input`. `next` has the steps for a value up to `threshold`, a greater one and NaN.

    If `fork` is not -1, a copy of the row also goes there. `shares` multiply the row's share and the copy's.
    """

    next: tuple[int, ...]
    input: int = 0
    threshold: float = math.inf
    key: float = math.nan
    fork: int = -1
    shares: tuple[float, float] = (1.0, 0.0)


class Steps:
    """The first steps are the ends, at which a row stays. The table's size is linear in the tree's.

    Attributes
    ----------
    ends : ndarray
        The node whose answer each end gives.
    columns : list of int
        The column of each input.
    first : int
        The step at which rows start.
    table : dict
        For each field of `Step`, an array with a row for each step.
    by_level : dict
        The step for each level that a condition lists, by the sum of its code and the condition's `key`. It
        overrides `next`. A step that lists no levels has the key NaN.
    """

    def __init__(self, model: Model, any_column: int = 0) -> None:
        splits, is_end = Splits(model.tree, model.schema), model.tree.is_leaf.copy()
        inner = splits.bottom_up()
        for node, split in inner.items():
            is_end[node] = split.missing == Route.STOP or split.test.others == Route.EMPTY
        self.ends = np.flatnonzero(is_end)
        # Even a lone root needs a column, for the number of rows.
        self.columns = sorted(model.tree.tested_columns) or [any_column]
        self.by_level: dict[float, int] = {}
        self._input_of = {column: position for position, column in enumerate(self.columns)}
        self._most_levels = int(model.schema.n_levels.max())
        self._steps = [Step((end,) * 3) for end in range(len(self.ends))]
        entry = {node: end for end, node in enumerate(self.ends.tolist())}
        for node, split in inner.items():
            children = [entry[child] for child in split.children]
            entry[node] = self._add_node(split, splits.surrogates(node), children, entry.get(node, -1))
        self.first = entry[0]
        self.table = dict(zip(Step._fields, map(np.array, zip(*self._steps, strict=True)), strict=True))

    def _add(self, step: Step) -> int:
        self._steps.append(step)
        return len(self._steps) - 1

    def _add_node(self, split: Split, surrogates: list[Test], children: list[int], end: int) -> int:
        """Add a node's steps, last first, and return the one at which a row enters it."""
        targets = dict(enumerate(children)) | {Route.STOP: end, Route.EMPTY: end}
        if split.missing == Route.DIVIDE:
            targets[Route.DIVIDE], _ = self._add_forks(list(zip(children, split.shares, strict=True)))
        targets[Route.UNDECIDED] = targets[split.missing]
        for test in reversed([split.test, *surrogates]):
            targets[Route.UNDECIDED] = self._add_test(test, targets)
        return targets[Route.UNDECIDED]

    def _add_test(self, test: Test, targets: dict[int, int]) -> int:
        unplaced, position = targets[Route.UNDECIDED], self._input_of[test.column]
        if test.threshold is not None:
            following = targets[test.flipped], targets[1 - test.flipped], unplaced
            return self._add(Step(following, position, test.threshold))
        key, others = float(len(self._steps) * self._most_levels), targets[test.others]
        for branch, codes in enumerate(test.codes):
            self.by_level.update((key + code, targets[branch]) for code in codes)
        return self._add(Step((others, others, unplaced), position, key=key))

    def _add_forks(self, parts: list[tuple[int, float]]) -> tuple[int, float]:
        """Divide a row among many (step, share) pairs by halving them, so that no part takes many steps."""
        if len(parts) == 1:
            return parts[0]
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        (kept, kept_share), (copied, copied_share) = map(self._add_forks, halves)
        return self._add(Step((kept,) * 3, fork=copied, shares=(kept_share, copied_share))), 1.0
