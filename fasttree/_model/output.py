"""A model's output turns what the nodes of a tree hold into predictions.

It holds no tree, so any number of trees can share one. A row's estimate is `finish` of a weighted mean of
`terms`, over the nodes at which its parts end. Usually there is one part, but C4.5 may divide a row.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from .._growth.criteria import Criterion
from .._input import Classes
from .tree import Tree

Nodes = np.ndarray | slice
Risk = Literal["impurity", "error"]  # what a classifier loses: its impurity, or the cost of its mistakes


@dataclass(frozen=True, eq=False, kw_only=True)
class Output(ABC):
    """What `Numbers` and `Probabilities` have in common.

    Attributes
    ----------
    criterion : Criterion
        What the nodes' `impurity` measures.
    classes : tuple of Classes
        One for each column of `y`. It is empty for regression.
    class_factor : ndarray or None
        What multiplied each class's weight when splits were chosen, and so is part of `impurity`.
    shrinkage : float
        How far a node's estimates are drawn towards its ancestors'. The tree's own arrays stay as observed.
    """

    criterion: Criterion
    n_outputs: int
    classes: tuple[Classes, ...] = ()
    class_factor: np.ndarray | None = None
    shrinkage: float = 0.0

    @abstractmethod
    def terms(self, tree: Tree, nodes: Nodes) -> np.ndarray:
        """A row for each node, with a column for each output or for every output's classes."""

    @property
    def normalizes(self) -> bool:
        """Whether `finish` divides each row by its total. Otherwise it changes nothing."""
        return False

    def finish(self, sums: np.ndarray) -> np.ndarray:
        return sums / sums.sum(axis=1, keepdims=True) if self.normalizes else sums

    def as_grown(self) -> Self:
        """The output without what is applied after pruning."""
        return replace(self, shrinkage=0.0)

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that an edit has set, which an older stored model does not list."""
        return {}

    def split_weights(self, tree: Tree) -> np.ndarray:
        """Each node's weight as it counted in choosing splits."""
        if self.class_factor is None:
            return tree.nodes["weight"]
        counts = tree.counts
        return tree.totals(counts["node"], counts["weight"] * self.class_factor[counts["label"]])

    def row_weights(self, tree: Tree) -> np.ndarray:
        """The weight of each node's rows, which a survival tree's own weights multiply by their exposure."""
        return tree.nodes["weight"]

    def training_losses(self, tree: Tree, risk: Risk) -> np.ndarray:
        """The total, over each node's own rows, of the loss that cross-validation measures."""
        return tree.nodes["weight"] * tree.nodes["impurity"]

    def loss_weights(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weights that rows have in a loss."""
        return weights

    def strata(self, targets: np.ndarray) -> list[Nodes]:
        """The groups of rows whose shares of a loss are fixed, and so add nothing to its standard error."""
        return [slice(None)]

    @property
    def dearest_mistake(self) -> float:
        """The most that a mistake costs, for each unit of the weight by which splits are chosen."""
        return 1.0

    @property
    def objective(self) -> dict[str, Any]:
        """What the engine's local search needs, besides the risk, to weigh a tree as pruning does."""
        return {}

    def loss_name(self, risk: Risk) -> str:
        return self.criterion.entry.label

    def notes(self, names: Sequence[str], positive: int | None) -> list[str]:
        """Sentences on how the estimates come about. `names` are the classes, and `positive` is one shown."""
        return [f"The estimates have a shrinkage of {self.shrinkage:g}."] if self.shrinkage else []


@dataclass(frozen=True, eq=False, kw_only=True)
class Numbers(Output):
    """A regression's output."""

    def terms(self, tree: Tree, nodes: Nodes) -> np.ndarray:
        return tree.shrunk(tree.values, self.shrinkage)[nodes]
