"""The tree as a table, one row a node."""

import numpy as np

from .._core.messages import warn
from .._model.empty_leaves import with_empty_leaves
from .._model.model import Model
from .._model.row_sources import ratio
from .._tables import Columns
from .display_options import Display
from .formatting import column_names
from .node_predictions import moved_column, predictions_at
from .reachable_values import ReachableValues
from .survival_figures import survival_columns
from .wording import Wording


def nodes(model: Model, display: Display) -> Columns:
    model = with_empty_leaves(model)
    tree, everything = model.tree, np.arange(len(model.tree))
    impurity, gain = impurities(model)
    conditions = describe_conditions(everything, ReachableValues(model), Wording(model, display))
    return Columns(
        node=everything,
        parent=tree.parents.astype(np.intp),
        depth=tree.depths.astype(np.intp),
        feature=column_names(model.schema.features, tree.nodes["feature"]),
        condition=np.array(conditions, object),
        n=model.sizes(everything),
        impurity=impurity,
        gain=gain,
        prediction=predictions_at(model, everything),
        **survival_columns(model, everything),
        **moved_column(model, everything),
        **_class_counts(model),
    )


def impurities(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Each stored node's impurity, and how far below it its children's weighted mean lies.

    Both are NaN at a node with no rows, and the gain is NaN at a leaf.
    """
    tree = model.tree
    weights, parents = model.output.split_weights(tree), tree.parents[1:]
    impurity = np.where(tree.nodes["weight"] > 0, np.maximum(tree.nodes["impurity"], 0) + 0.0, np.nan)
    shares = ratio(weights[1:], np.bincount(parents, weights[1:], len(tree))[parents])
    with np.errstate(invalid="ignore", under="ignore"):  # An extreme target's impurity may be infinite.
        gain = impurity - np.bincount(parents, np.where(shares > 0, shares * impurity[1:], 0), len(tree))
        gain[gain < 1e-14 * impurity] = 0  # What is left of a split that gains nothing is rounding.
    return impurity, np.where(tree.is_leaf, np.nan, gain)


def describe_conditions(nodes: np.ndarray, reachable: ReachableValues, wording: Wording) -> list[str]:
    """The condition that leads to each of the ascending `nodes`, which are the tree down to some depth."""
    tree = reachable.splits.tree
    texts = ["all rows"] * len(tree)
    for node in np.flatnonzero(np.bincount(tree.parents[nodes[1:]])).tolist():
        for child, condition in reachable.branches(node).items():
            texts[child] = wording.describe(condition)
    return [texts[node] for node in nodes.tolist()]


def _class_counts(model: Model) -> dict[str, np.ndarray]:
    """Each class's weight in each node. No other column's name starts with "n_"."""
    tree = model.tree
    if not model.classes:
        return {}
    if tree.is_wide:
        warn(
            f"nodes() leaves out the classes' counts, as {len(tree):,} nodes by {tree.n_classes:,} classes "
            "are too many. To get them, make the tree smaller with pruned(n_leaves=...)."
        )
        return {}
    prefixes = ["n_"] if model.n_outputs == 1 else [f"n_{output}_" for output in range(model.n_outputs)]
    names = [
        f"{p}{label}" for p, classes in zip(prefixes, model.classes, strict=True) for label in classes.labels
    ]
    return dict(zip(names, tree.class_weights(slice(None)).T.copy(), strict=True))
