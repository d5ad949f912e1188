"""Everything that a forest's `fit` learns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.caching import cached_property
from .._core.table import TableView
from .._input import Schema
from .._input.lifetimes import Lifetimes
from .._model.censoring import kaplan_meier
from .._model.hazards import Hazards, hazards_of
from .._model.history import History
from .._model.model import Fitted, Model
from .._model.output import Output
from .compact import CompactTree, expand
from .compaction import narrowed
from .forest_predictor import ForestPredictor
from .sampling import Sampler


class Member(NamedTuple):
    """A tree, and what gives the sample that it was grown on."""

    tree: CompactTree
    seed: int
    sampler: Sampler


class OutOfBag(NamedTuple):
    estimates: np.ndarray  # for each training row, from the trees that lack it; NaN if there are none
    score: float


@dataclass(frozen=True, eq=False)
class Forest(Fitted):
    """Trees that share a schema and an output. It never changes, so threads may share one."""

    schema: Schema
    members: tuple[Member, ...]
    output: Output
    history: History
    out_of_bag: OutOfBag | None = None

    def model_of(self, position: int) -> Model:
        """One of the trees, in full."""
        tree = expand(self.members[position].tree, self.n_columns, self.output)
        output = self.output
        if isinstance(output, Hazards):
            output = replace(output, lifetimes=self._lifetimes_of(position, slice(None)))
        return Model(self.schema, tree, output, self.history)

    def _lifetimes_of(self, position: int, part: slice | np.ndarray) -> Lifetimes:
        """Some of a survival tree's rows, each of which weighs as often as it was drawn."""
        rows, draws = self.members[position].tree.rows[part], self._draws
        lifetimes = hazards_of(self).lifetimes.take(rows)
        return replace(lifetimes, weights=draws[position][part].astype(float)) if draws else lifetimes

    @cached_property
    def _draws(self) -> list[np.ndarray]:
        """How often each survival tree's `rows` were drawn. Without a bootstrap the list is empty."""
        drawn = (member for member in self.members if member.sampler.n_drawn is not None)
        return [narrowed(sampler.counts(seed)[tree.rows]) for tree, seed, sampler in drawn]

    def models(self) -> Iterator[Model]:
        return map(self.model_of, range(len(self.members)))

    @cached_property
    def tested_columns(self) -> frozenset[int]:
        is_tested = np.zeros(self.n_columns, bool)
        for member in self.members:
            is_tested[member.tree.features] = True
        return frozenset(np.flatnonzero(is_tested).tolist())

    @cached_property
    def root_estimates(self) -> np.ndarray:
        return np.mean([model.root_estimates for model in self.models()], axis=0)

    @cached_property
    def importances(self) -> np.ndarray:
        """The mean of the trees' own, leaving out those whose splits gain nothing."""
        totals = sum((model.tree.importances for model in self.models()), np.zeros(self.n_columns))
        return totals / totals.sum() if totals.any() else totals

    @cached_property
    def predictor(self) -> ForestPredictor:
        trees = [member.tree for member in self.members]
        return ForestPredictor(trees, self.n_columns, self.n_classes, self.n_outputs)

    def estimates(self, table: TableView, n_threads: int) -> np.ndarray:
        """Each row's mean, over the trees, of its estimates or of its probabilities of all the classes."""
        sums = self.predictor.sums(table, n_threads)
        sums /= len(self.members)
        return sums

    def survival(self, table: TableView, times: np.ndarray, n_threads: int) -> np.ndarray:
        """Rows x the ascending times of the mean of the trees' curves, which are found as they are needed."""
        sums, first_leaf = np.zeros((table.n_rows, len(times))), 0
        for position, leaves in enumerate(self.predictor.leaves(table, n_threads).T):
            n_rows = self.members[position].tree.n_rows.astype(np.intp)
            reached, inverse = np.unique(leaves - first_leaf, return_inverse=True)
            sizes, stops = n_rows[reached], n_rows[reached].cumsum()
            part = np.arange(stops[-1]) + (n_rows.cumsum()[reached] - stops).repeat(sizes)
            sums += kaplan_meier(self._lifetimes_of(position, part), stops - sizes, stops, times)[0][inverse]
            first_leaf += len(n_rows)
        return sums / len(self.members)

    def leaf_ids(self, table: TableView, n_threads: int) -> np.ndarray:
        """Rows x trees of the ids that the rows' leaves have in their own trees."""
        return self._ids_of_leaves[self.predictor.leaves(table, n_threads)]

    @cached_property
    def _ids_of_leaves(self) -> np.ndarray:
        return np.concatenate([member.tree.leaves for member in self.members])
