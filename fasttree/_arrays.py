"""`tree_`: a two-way tree as scikit-learn's per-node arrays."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ._model import Model
from ._tree import Kind


def _read_only(array: np.ndarray) -> np.ndarray:
    """A copy, so that nothing done to it can reach the tree."""
    array = np.array(array)
    array.flags.writeable = False
    return array


class TreeArrays:
    """A fitted CART tree in scikit-learn's terms: read-only arrays with one entry a node, in pre-order.

    `children_left` and `children_right` are -1 at a leaf, and `feature` and `threshold` are -2.
    `threshold` is NaN at a categorical split. `value` has shape (nodes, outputs, most classes) and holds
    class fractions or estimates.
    """

    def __init__(self, model: Model) -> None:
        self._model = replace(model)  # the model holds this view, and a cycle would delay freeing both
        self._nodes, self._is_leaf = model.tree.nodes, model.tree.is_leaf
        self.node_count = self.capacity = len(model.tree)
        self.n_features, self.n_outputs = model.tree.n_columns, model.n_outputs
        sizes = [len(classes.labels) for classes in model.classes] or [1] * model.n_outputs
        self.n_classes, self.max_n_classes = _read_only(np.array(sizes, np.intp)), max(sizes)
        self.n_leaves = int(self._is_leaf.sum())

    @property
    def max_depth(self) -> int:
        return int(self._model.tree.depths.max())

    @cached_property
    def children_left(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -1, np.arange(1, self.node_count + 1)))

    @cached_property
    def children_right(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -1, self._nodes["end"][self.children_left].astype(np.intp)))

    @cached_property
    def feature(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -2, self._nodes["feature"].astype(np.intp)))

    @cached_property
    def threshold(self) -> np.ndarray:
        nodes = self._nodes
        numeric = (nodes["kind"] == Kind.THRESHOLD) & (self._model.schema.n_levels[nodes["feature"]] < 0)
        return _read_only(np.where(self._is_leaf, -2, np.where(numeric, nodes["threshold"], np.nan)))

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        return _read_only((self._nodes["missing"] == 0).astype(np.uint8))

    @cached_property
    def impurity(self) -> np.ndarray:
        return _read_only(self._nodes["impurity"])

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return _read_only(self._nodes["n_rows"].astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        return _read_only(self._nodes["weight"])

    @cached_property
    def value(self) -> np.ndarray:
        estimates = self._model.estimates(slice(None))
        if not self._model.classes:
            return _read_only(estimates[:, :, None])
        value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        for output, columns in enumerate(self._model.outputs):
            value[:, output, : self.n_classes[output]] = estimates[:, columns]
        return _read_only(value)

    def compute_node_depths(self) -> np.ndarray:
        """Each node's depth, the root's being 1 as in scikit-learn."""
        return self._model.tree.depths.astype(np.int64) + 1
