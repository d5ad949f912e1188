"""Everything that a forest's `fit` learns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.caching import cached_property
from .._core.table import TableView
from .._input import Schema
from .._model.history import History
from .._model.model import Fitted, Model
from .._model.output import Output
from .compact import CompactTree, expand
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
        return Model(self.schema, tree, self.output, self.history)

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

    def leaf_ids(self, table: TableView, n_threads: int) -> np.ndarray:
        """Rows x trees of the ids that the rows' leaves have in their own trees."""
        return self._ids_of_leaves[self.predictor.leaves(table, n_threads)]

    @cached_property
    def _ids_of_leaves(self) -> np.ndarray:
        return np.concatenate([member.tree.leaves for member in self.members])
