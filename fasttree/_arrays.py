"""`tree_`: a two-way tree as scikit-learn's per-node arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ._core.caching import cached_property
from ._core.enums import Route
from ._core.table import TableView
from ._model.model import Model
from ._model.predict import decision_path, predict_estimates
from ._model.tree_edits import with_fields
from ._storage import dump_pickled, load_pickled


def _read_only(array: np.ndarray) -> np.ndarray:
    """A copy, so that nothing done to it can reach the tree."""
    array = np.array(array)
    array.flags.writeable = False
    return array


class TreeArrays:
    """A fitted CART tree in scikit-learn's terms: read-only arrays with an entry for each node, in pre-order.

    `children_left` and `children_right` are -1 at a leaf, and `feature` and `threshold` are -2.
    `split_kind` is -1 at a leaf, 0 at a numeric split and 1 at a categorical one, where `threshold` is NaN.
    `value` has shape (nodes, outputs, most classes) and holds class fractions or estimates.
    """

    def __init__(self, model: Model) -> None:
        self._model = replace(model)  # The original caches this view, and a cycle would delay freeing both.
        self._nodes, self._is_leaf = model.tree.nodes, model.tree.is_leaf
        self.node_count = self.capacity = len(model.tree)
        self.n_features, self.n_outputs = model.tree.n_columns, model.n_outputs
        sizes = [len(classes.labels) for classes in model.classes] or [1] * model.n_outputs
        self.n_classes, self.max_n_classes = _read_only(np.array(sizes, np.intp)), max(sizes)
        self.n_leaves = int(self._is_leaf.sum())

    def __reduce__(self) -> tuple[Any, ...]:
        estimator = "CARTClassifier" if self._model.classes else "CARTRegressor"
        return _restore, (dump_pickled(self._model), estimator)

    @property
    def max_depth(self) -> int:
        return int(self._model.tree.depths.max())

    @cached_property
    def children_left(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -1, np.arange(1, len(self._nodes) + 1)))

    @cached_property
    def children_right(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -1, np.roll(self._nodes["end"], -1).astype(np.intp)))

    @cached_property
    def feature(self) -> np.ndarray:
        return _read_only(np.where(self._is_leaf, -2, self._nodes["feature"].astype(np.intp)))

    @cached_property
    def split_kind(self) -> np.ndarray:
        on_levels = self._model.schema.n_levels[self._nodes["feature"]] >= 0
        return _read_only(np.where(self._is_leaf, -1, on_levels).astype(np.int8))

    @cached_property
    def threshold(self) -> np.ndarray:
        thresholds = np.where(self.split_kind == 0, self._nodes["threshold"], np.nan)
        return _read_only(np.where(self._is_leaf, -2, thresholds))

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
        for output, columns in enumerate(self._model.probabilities.label_ranges):
            value[:, output, : self.n_classes[output]] = estimates[:, columns]
        return _read_only(value)

    def _open(self, X: Any) -> TableView:
        return TableView(self._model.encode(X, "ignore", "tree_"), self._model.schema.n_levels)

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row."""
        return self._model.tree.predictor.descend(self._open(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's entry of `value`, without the axis of outputs if there is just one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        return decision_path(self._model, self._open(X))

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Each column's gain, as a share of all or else per unit of the root's weight."""
        if normalize:
            return self._model.tree.importances
        return self._model.tree.gain_by_column / self._nodes["weight"][0]

    def compute_partial_dependence(self, X: Any, target_features: Any, out: np.ndarray) -> None:
        """Add to `out` the mean estimate at each row of `X`, a grid of values of the `target_features`.

        At a split on any other column, a row is divided as the training rows were.
        """
        tree, schema = self._model.tree, self._model.schema
        # These are positions by contract, so `position` is called only to raise its error.
        columns = [int(j) if 0 <= j < self.n_features else schema.position(j) for j in target_features]
        grid = schema.encode_some(X, columns, "tree_")
        tree = with_fields(tree, missing=np.where(self._is_leaf, Route.STOP, Route.DIVIDE))
        tree = tree.replace(levels=tree.levels[tree.levels["rank"] == 0], surrogates=tree.surrogates[:0])
        table = TableView(grid, schema.n_levels)
        out += predict_estimates(replace(self._model, tree=tree), table, 1)[:, 0]

    def compute_node_depths(self) -> np.ndarray:
        """Each node's depth, the root's being 1 as in scikit-learn."""
        return self._model.tree.depths.astype(np.int64) + 1


def _restore(state: Any, estimator: str) -> TreeArrays:
    """Unpickle a `tree_`, with the same checks as for an estimator. Released pickles name this function."""
    model = load_pickled(state, estimator)
    assert isinstance(model, Model)
    return TreeArrays(model)
