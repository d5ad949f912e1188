"""A model as a real scikit-learn estimator, where one can express it."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .._arrays import TreeArrays
from .._core.enums import Kind, Route
from .._model.model import Model
from .scikit_levels import count_levels, give_encoder, kept_levels, left_levels, refusal

_NODE_FIELDS = {
    "left_child": "children_left",
    "right_child": "children_right",
    **{name: name for name in ("feature", "impurity", "missing_go_to_left")},
    **{name: name for name in ("n_node_samples", "weighted_n_node_samples")},
}


def to_sklearn(model: Model, parameters: dict[str, Any]) -> DecisionTreeClassifier | DecisionTreeRegressor:
    """`parameters` are the estimator's own. Those that scikit-learn shares are carried over."""
    _check_splits(model)
    _check_columns(model)
    estimator = DecisionTreeClassifier() if model.classes else DecisionTreeRegressor()
    shared = {name: deepcopy(parameters[name]) for name in estimator.get_params() if name in parameters}
    if isinstance(shared.get("monotonic_cst"), dict):
        directions = {model.schema.position(key): value for key, value in shared["monotonic_cst"].items()}
        shared["monotonic_cst"] = [directions.get(column, 0) for column in range(model.tree.n_columns)]
    # Where scikit-learn lacks the criterion, the parameter keeps its default, "squared_error" for regression,
    # because `predict` accepts NaN only under a criterion that it knows. The impurities remain the model's.
    known = estimator._parameter_constraints["criterion"][0].options
    shared["criterion"] = model.criterion.name if model.criterion.name in known else estimator.criterion
    estimator.set_params(**shared | {"ccp_alpha": model.history.ccp_alpha})

    arrays, kept = TreeArrays(model), kept_levels(model, "categorical_features" in estimator.get_params())
    estimator.tree_ = _rebuilt(model, arrays, kept)
    estimator.n_features_in_, estimator.n_outputs_ = arrays.n_features, arrays.n_outputs
    estimator.max_features_ = model.history.max_features or arrays.n_features
    give_encoder(estimator, model, kept)
    if model.schema.names is not None:
        estimator.feature_names_in_ = np.array(model.schema.names, object)
    if model.classes:
        labels, sizes = [output.labels.copy() for output in model.classes], arrays.n_classes.copy()
        estimator.classes_, estimator.n_classes_ = (
            (labels, sizes) if len(labels) > 1 else (labels[0], sizes[0])
        )
    return estimator


def _check_splits(model: Model) -> None:
    tree = model.tree
    nodes = tree.nodes
    for marked, reason, cure in (
        (nodes["kind"] == Kind.MULTIWAY, "has a branch for each level of {}", "Fit CARTClassifier"),
        (
            nodes["missing"] == Route.DIVIDE,
            "divides a row that lacks {} among its branches",
            "Fit CARTClassifier",
        ),
        (
            np.bincount(tree.surrogates["node"], minlength=len(tree)) > 0,
            "has surrogates for {}",
            "Fit with missing='learn' or max_surrogates=0",
        ),
        (
            nodes["is_fine"] == 1,
            "parts values of {} that float32, in which scikit-learn reads X, cannot keep on their sides",
            "Convert that column to float32 or subtract an offset, and fit again",
        ),
    ):
        if marked.any():
            node = int(marked.argmax())
            name = model.schema.features[int(nodes["feature"][node])].name
            raise refusal(f"node {model.ids.of_node[node]} {reason.format(repr(name))}", cure)


def _check_columns(model: Model) -> None:
    """scikit-learn reads every column, whether or not the tree tests it."""
    for feature in model.schema.features.described.values():
        is_converted = feature.levels is not None and feature.source is not None
        if is_converted or feature.kind not in ("number", "boolean", "text"):
            held = f"levels that were {feature.source} values" if is_converted else f"{feature.kind}s"
            raise refusal(
                f"column {feature.name!r} holds {held}, and scikit-learn reads only numbers and strings",
                "Drop that column or encode it as numbers, and fit again",
            )


def _thresholds(model: Model, arrays: TreeArrays) -> np.ndarray:
    """Thresholds for rows that scikit-learn has rounded to float32.

    The value 0.3 rounds up, and must still go left of the threshold 0.3, so the threshold is rounded up too.
    """
    columns, inverse = np.unique(np.maximum(arrays.feature, 0), return_inverse=True)
    narrow = np.array([model.schema.features[column].dtype == "float32" for column in columns.tolist()])
    with np.errstate(over="ignore"):
        raised = np.maximum(arrays.threshold, arrays.threshold.astype(np.float32))
    return np.where(narrow[inverse] | (model.tree.nodes["is_fine"] != 0), arrays.threshold, raised)


def _values(model: Model, arrays: TreeArrays) -> np.ndarray:
    """The nodes' estimates. scikit-learn predicts their argmax, so that must be the model's class."""
    values = np.array(arrays.value)
    if not model.classes:
        return values
    labels = model.labels(slice(None))
    node, output = np.nonzero((values.argmax(axis=2) != labels) & model.tree.is_leaf[:, None])
    label, highest = labels[node, output], values[node, output].max(axis=1)
    not_highest = highest - values[node, output, label] > 1e-11
    if not_highest.any():
        raise refusal(
            f"node {node[not_highest.argmax()]} predicts a class that is not its most probable",
            "Use CARTClassifier with class_weight in place of costs, and without with_cutoff (apply the "
            "cut-off to predict_proba instead)",
        )
    values[node, output, label] = np.nextafter(highest, 1)  # a tie that declared order or rounding settled
    return values


def _rebuilt(model: Model, arrays: TreeArrays, kept: dict[int, np.ndarray]) -> Any:
    # Private to scikit-learn, and so imported only here: a change there must not break `import fasttree`.
    from sklearn.tree._tree import NODE_DTYPE, Tree

    nodes, values = np.zeros(arrays.node_count, NODE_DTYPE), _values(model, arrays)
    nodes["threshold"] = _thresholds(model, arrays)
    for field, attribute in _NODE_FIELDS.items():
        nodes[field] = getattr(arrays, attribute)
    sizes = [arrays.n_features, arrays.n_classes.copy(), arrays.n_outputs]
    if "split_kind" in NODE_DTYPE.names:  # from 1.10, which also counts each column's levels, -1 for numbers
        nodes["split_kind"] = arrays.split_kind
        nodes["left_cat_bitset"] = left_levels(model, kept)
        sizes.append(count_levels(model, kept))
    tree = Tree(*sizes)
    tree.__setstate__(
        {"max_depth": arrays.max_depth, "node_count": arrays.node_count, "nodes": nodes, "values": values}
    )
    return tree
