"""Fits a model again on bootstrap samples of its training rows, whose columns are put in order only once."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.dataset import Dataset
from .._growth.params import TreeParams
from .._learners.in_memory import MemoryGrower
from .._learners.learner import Learner
from .._model.growing import estimated, tree_of
from .._model.model import Model
from .._model.tree import Tree
from .._model.tree_edits import cut
from .._pruning.cost_complexity import PruningPath, added_leaves, beyond_room
from .stumps import params_for


class Resampler:
    """Gives models like `model`, in the dataset's units, from any number of threads at once."""

    def __init__(self, learner: Learner, model: Model, dataset: Dataset, pool: ThreadPool) -> None:
        self._learner, self._model, self._rows = learner, model, np.sort(dataset.rows)
        self._cases = _whole_cases(dataset, self._rows) if model.history.counts_cases else None
        self._dataset = dataset if self._cases is None else dataset.unweighted()
        params = params_for(learner, model, self._dataset)
        self._plan = replace(learner.plan(self._dataset), params=params)
        self._builder = Builder(self._dataset, params, pool)
        self.needs_all_threads = learner.options.search == "local"  # A search shares its work among them.

    def refit(self, seed: int) -> Model:
        """It has the model's output, and so its shrinkage, and at most as many leaves."""
        counts = self._draw(np.random.default_rng(seed))
        sample = self._dataset.part(counts)
        growing = self._learner.growing_rows(sample)
        if growing is not None:
            counts = counts * np.asarray(sample.mask_of(growing))
        tree = self._grow(replace(self._params_for(sample), seed=seed), counts)
        history = replace(self._plan.history, risk=self._model.history.risk)
        grown = Model(self._model.schema, tree, self._model.output.as_grown(), history)
        tree = self._learner.prune(grown, MemoryGrower(sample, ThreadPool(), growing=growing))
        tree = _cut_to_size(grown if tree is grown.tree else replace(grown, tree=tree), self._model.n_leaves)
        return replace(grown, tree=tree, output=self._model.output)

    def _draw(self, random: np.random.Generator) -> np.ndarray:
        """How often each of the table's rows is in a sample."""
        counts, n = np.zeros(self._dataset.table.n_rows, np.uint32), len(self._rows)
        if self._cases is None:
            counts[self._rows] = np.bincount(random.integers(n, size=n), minlength=n)
        else:
            counts[self._rows] = random.multinomial(int(self._cases.sum()), self._cases / self._cases.sum())
        return counts

    def _params_for(self, sample: Dataset) -> TreeParams:
        """The engine counts a row once however often it is drawn, so limits on rows shrink in proportion."""
        plan, share = self._plan, sample.n_rows / len(self._rows)
        if plan.limits is None:
            return replace(plan.params, min_split_rows=max(round(plan.params.min_split_rows * share), 2))
        split, leaf = (max(round(n * share), 1) if isinstance(n, Integral) else n for n in plan.limits[:2])
        weight = sample.split_weight(sample.rows, plan.params.class_factor)
        limits = plan.limits._replace(min_split_rows=split, min_leaf_rows=leaf)
        return limits.applied(plan.params, sample.n_rows, weight)

    def _grow(self, params: TreeParams, counts: np.ndarray) -> Tree:
        if self.needs_all_threads:
            params, model = replace(params, max_leaves=self._model.n_leaves), self._model
            search = self._builder.local_search(
                params, counts, risk=model.history.risk, **model.output.objective
            )
            arrays = search.run()
        else:
            arrays = self._builder.grow(params, counts, alone=True)
        return estimated(tree_of(arrays, self._dataset), self._dataset, params, counts)


def _whole_cases(dataset: Dataset, rows: np.ndarray) -> np.ndarray | None:
    """The rows' weights, if they can stand for repeated rows, each of which is then drawn by itself."""
    cases = dataset.weights_of(rows)
    are_repeats = dataset.weights is not None and np.array_equal(cases, cases.round()) and cases.sum() < 2**31
    return cases if are_repeats else None


def _cut_to_size(model: Model, n_leaves: int) -> Tree:
    if model.n_leaves <= n_leaves:
        return model.tree
    return cut(model.tree, beyond_room(PruningPath(model).alphas, added_leaves(model), n_leaves - 1))
