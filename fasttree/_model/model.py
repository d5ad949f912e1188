"""Everything that `fit` learns: a tree, the output that makes predictions of it, and a history."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from .._core.caching import cached_property
from .._growth.criteria import Criterion
from .._growth.dataset import DatasetSummary
from .._input import Classes, Encoded, Schema
from .history import History
from .ids import NodeIds
from .output import Nodes, Output
from .probabilities import Probabilities
from .tree import Tree

View = TypeVar("View")


class Fitted(ABC):
    """What a tree's model and a forest's both have: the columns that they read, and their output."""

    schema: Schema
    output: Output
    history: History

    @property
    @abstractmethod
    def tested_columns(self) -> frozenset[int]: ...

    @property
    @abstractmethod
    def root_estimates(self) -> np.ndarray:
        """What would be estimated if there were no splits, as one row."""

    @property
    def root_labels(self) -> np.ndarray:
        return self.probabilities.decide(self.root_estimates)

    def view(self, make: Callable[[Self], View]) -> View:
        """The result of `make(self)`, which is cached."""
        views = vars(self).setdefault("_views", {})
        if make not in views:
            views[make] = make(self)
        return views[make]

    @property
    def n_columns(self) -> int:
        return len(self.schema.features)

    @property
    def n_classes(self) -> int:
        """The number of all the outputs' classes."""
        return sum(len(output.labels) for output in self.classes)

    @property
    def criterion(self) -> Criterion:
        return self.output.criterion

    @property
    def n_outputs(self) -> int:
        return self.output.n_outputs

    @property
    def classes(self) -> tuple[Classes, ...]:
        """One for each output. It is empty for regression."""
        return self.output.classes

    @property
    def probabilities(self) -> Probabilities:
        """The output of a model that has classes."""
        assert isinstance(self.output, Probabilities)
        return self.output

    def encode(self, X: Any, on_unseen: str, owner: str, *, every_column: bool = False) -> Encoded:
        """Encode the columns of `X` that are tested, or all of them. `owner` is named in messages."""
        tested = None if every_column else self.tested_columns
        optional = self.history.gaps or frozenset()
        return self.schema.encode(X, on_unseen=on_unseen, owner=owner, tested=tested, optional=optional)

    def check_targets(self, targets: np.ndarray, weights: np.ndarray) -> None:
        """Refuse the targets of `read_like_training` that the model could not have been fitted on."""
        if self.classes and targets.min() < 0:
            row = targets.min(axis=1).argmin()
            raise ValueError(f"y has a label at row {row} that is not in classes_. Drop such rows.")
        self.criterion.check_targets(targets, weights)


@dataclass(frozen=True, eq=False)
class Model(Fitted):
    """A model never changes, so threads may share one. It caches what its output makes of its tree."""

    schema: Schema
    tree: Tree
    output: Output
    history: History = field(default_factory=History)

    def __post_init__(self) -> None:
        if self.output.shrinkage:
            self.tree.check_not_wide("shrinkage", "set shrinkage=0")

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.schema, self.tree, self.output, self.history)  # without the cached values

    def with_history(self, **fields: Any) -> "Model":
        return replace(self, history=replace(self.history, **fields))

    def with_level_order(self, summary: DatasetSummary) -> "Model":
        """Record the tested columns' heaviest levels, which a view names if it shortens a list."""
        order = {
            column: np.argsort(-summary.level_weights(column), kind="stable").astype(np.int32)
            for column in sorted(self.tested_columns)
            if self.schema.n_levels[column] > 2
        }
        return self.with_history(level_order=order) if order else self

    def with_shrinkage(self, shrinkage: float) -> "Model":
        if shrinkage == self.output.shrinkage:
            return self
        return replace(self, output=replace(self.output, shrinkage=shrinkage))

    def edited(self, tree: Tree, edit: str, **details: Any) -> "Model":
        """The model with the tree that an edit has made."""
        return replace(self, tree=tree, history=self.history.after(edit, **details))

    def cut_to(self, tree: Tree, edit: str, **details: Any) -> "Model":
        """The same, for an edit that cuts the tree back and has no alpha."""
        return self.edited(tree, edit, **details).with_history(is_cut_freely=True)

    def by_impurity(self) -> "Model":
        """The same tree as a model that is yet to be pruned, and whose risk is its impurity."""
        return replace(self, history=replace(self.history.unpruned(), risk="impurity"))

    @property
    def tested_columns(self) -> frozenset[int]:
        return self.tree.tested_columns

    @property
    def root_estimates(self) -> np.ndarray:
        return self.estimates(np.zeros(1, np.intp))

    @property
    def root_labels(self) -> np.ndarray:
        return self.labels(np.zeros(1, np.intp))

    @cached_property
    def ids(self) -> NodeIds:
        return NodeIds(self.tree, self.schema.n_levels)

    @property
    def n_leaves(self) -> int:
        """The number of leaves, including those of empty branches."""
        return int(self.tree.is_leaf.sum() + self.ids.n_empty.sum())

    def sizes(self, nodes: Nodes) -> np.ndarray:
        """The nodes' training rows, or C4.5's cases."""
        own = self.tree.nodes[nodes]
        return own["weight"].copy() if self.history.counts_cases else own["n_rows"].astype(np.int64)

    def estimates(self, nodes: Nodes) -> np.ndarray:
        """For a whole row at each node, its estimate of each output, or its class probabilities."""
        return self.output.finish(self.terms(nodes))

    def terms(self, nodes: Nodes) -> np.ndarray:
        """The output's `terms`. Like its votes and labels, they are cached unless the tree is wide."""
        return self.output.terms(self.tree, nodes) if self.tree.is_wide else _rows(self._all_terms, nodes)

    def votes(self, nodes: Nodes) -> Any:
        if self.tree.is_wide:
            return self.probabilities.votes(self.tree, nodes)
        return _rows(self._all_votes, nodes)

    def labels(self, nodes: Nodes) -> np.ndarray:
        """For a whole row at each node, the position in `classes_` of each output's predicted class."""
        if self.tree.is_wide:
            return self.probabilities.labels(self.tree, nodes)
        return _rows(self._all_labels, nodes)

    @cached_property
    def answers(self) -> np.ndarray | None:
        """What `predict` gives at each node, if that is one number as wide as `intp`.

        The predictor can then write it directly, in place of the node's position.
        """
        if self.tree.divides or self.n_outputs > 1 or self.tree.is_wide:
            return None
        source = self.classes[0].labels if self.classes else self._all_terms[:, 0]
        if source.dtype.kind not in "iuf" or source.itemsize != np.dtype(np.intp).itemsize:
            return None
        return source.take(self._all_labels[:, 0]) if self.classes else np.ascontiguousarray(source)

    @cached_property
    def _all_terms(self) -> np.ndarray:
        return self.output.terms(self.tree, slice(None))

    @cached_property
    def _all_votes(self) -> np.ndarray:
        return self.probabilities.votes(self.tree, slice(None))

    @cached_property
    def _all_labels(self) -> np.ndarray:
        return self.probabilities.labels(self.tree, slice(None))


def _rows(array: np.ndarray, nodes: Nodes) -> np.ndarray:
    return array[nodes] if isinstance(nodes, slice) else array.take(nodes, axis=0)  # `take` is much faster.
