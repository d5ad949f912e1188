"""A forest's tree in the fewest bytes: its conditions and its leaves, from which the rest follows."""

from typing import NamedTuple

import numpy as np

from .._core.arena import COUNT, LEVEL, NODE, SURROGATE
from .._core.enums import Kind
from .._model.output import Output
from .._model.topology import find_parents, link, sum_upwards
from .._model.tree import LEAF_FIELDS, Tree
from .._model.tree_edits import with_fields
from .compaction import FINE_SHIFT, IS_SPLIT, IS_SUBSET, MISSING_RIGHT, NOTHING, gather_fields, narrowed


class LeafTargets(NamedTuple):
    """A few targets of equal weight that stand for each leaf's, unless its value is its one target."""

    sizes: np.ndarray  # for each node
    values: np.ndarray


class CompactTree(NamedTuple):
    """Flat arrays in pre-order, each in the smallest type that holds it exactly."""

    flags: np.ndarray  # for each node
    # For each split. A subset has the threshold 0.
    features: np.ndarray
    thresholds: np.ndarray
    # For each subset, how many levels it lists. Each is twice its code, plus its branch.
    n_levels: np.ndarray
    levels: np.ndarray
    # For each leaf. Only a regression has weights and impurities, and only classes have counts.
    n_rows: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    impurities: np.ndarray
    n_counts: np.ndarray
    n_targets: np.ndarray  # See `LeafTargets`. It is empty if no leaf has any.
    targets: np.ndarray
    # For each count.
    labels: np.ndarray
    label_weights: np.ndarray
    # For each split, unless the leaves tell them. `observed` is for each node, if the tree has it.
    inner_values: np.ndarray
    inner_impurities: np.ndarray
    gains: np.ndarray
    observed: np.ndarray
    rows: np.ndarray = NOTHING  # a survival tree's training rows, by leaf and then by time

    @property
    def leaves(self) -> np.ndarray:
        """The position of each leaf among the nodes."""
        return np.flatnonzero(self.flags & IS_SPLIT == 0)


def compact(tree: Tree, targets: LeafTargets | None, *, follows_from_means: bool) -> CompactTree:
    """If `follows_from_means`, a regression's impurities are variances, and its gains are in their unit."""
    nodes, is_regression = tree.nodes, not tree.n_classes
    arrays, leaves = gather_fields(nodes)
    if tree.values.size:
        arrays["values"] = tree.values.take(leaves, axis=0)
    if len(tree.levels):
        arrays["n_levels"] = np.bincount(tree.levels["node"])[np.flatnonzero(arrays["flags"] & IS_SUBSET)]
        arrays["levels"] = 2 * tree.levels["code"].astype(np.int64) + tree.levels["branch"]
    if targets is not None:
        arrays |= {"n_targets": targets.sizes[leaves], "targets": targets.values}
    if not is_regression:
        del arrays["weights"], arrays["impurities"]
        arrays |= {"labels": tree.counts["label"], "label_weights": tree.counts["weight"]}
        arrays["n_counts"] = np.bincount(tree.counts["node"], minlength=len(tree))[leaves]
    if tree.values.size and not (is_regression and follows_from_means and tree.observed is None):
        splits = np.flatnonzero(arrays["flags"])
        arrays["inner_values"] = tree.values[splits]
        if is_regression:
            arrays |= {"inner_impurities": nodes["impurity"][splits], "gains": nodes["gain"][splits]}
        if tree.observed is not None:
            arrays["observed"] = tree.observed
    return CompactTree(*(narrowed(arrays.get(field, NOTHING)) for field in CompactTree._fields))


def expand(tree: CompactTree, n_columns: int, output: Output) -> Tree:
    """The tree in full. What is summed from the leaves may differ in its last bits from what was grown."""
    n_classes = sum(len(classes.labels) for classes in output.classes)
    full = Tree.of(full_arrays(tree, len(output.classes)), n_columns, n_classes)
    if len(tree.observed):
        full = full.replace(observed=tree.observed.astype(float).reshape(len(full), 2, -1))
    if not n_classes:
        return full

    def impurity(weights: np.ndarray) -> np.ndarray:
        shares = weights / (weights.sum(axis=1, keepdims=True) / output.n_outputs)
        return output.criterion.of_classes.terms(shares).sum(axis=1) / output.n_outputs

    impurities = full.each_node(impurity)
    losses = full.nodes["weight"] * impurities
    gains = losses - np.bincount(full.parents[1:], losses[1:], len(full))
    return with_fields(full, impurity=impurities, gain=np.where(full.is_leaf, 0, gains.clip(min=0)))


def full_arrays(tree: CompactTree, n_class_outputs: int) -> list[np.ndarray]:
    """The five arrays of a `Tree`, but without the impurities and gains of classes."""
    splits, leaves = np.flatnonzero(tree.flags & IS_SPLIT), tree.leaves
    nodes = _conditions(tree, splits)
    parents = find_parents(nodes)[0]

    def summed(at_leaves: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(nodes), *at_leaves.shape[1:]))
        sums[leaves] = at_leaves
        sum_upwards(parents, sums.reshape(len(nodes), -1))
        return sums

    counts = np.zeros(len(tree.labels), COUNT)
    weights = tree.weights
    if n_class_outputs:
        counts["node"] = leaves.repeat(tree.n_counts.astype(np.intp))
        counts["label"], counts["weight"] = tree.labels, tree.label_weights
        weights = np.bincount(counts["node"], counts["weight"], len(nodes))[leaves] / n_class_outputs
    nodes["n_rows"], nodes["weight"] = summed(tree.n_rows).clip(max=2**31 - 1), summed(weights)
    values = np.zeros((len(nodes), len(tree.values) // len(leaves)))
    values[leaves] = tree.values.reshape(len(leaves), values.shape[1])
    if len(tree.inner_values):
        values[splits] = tree.inner_values.reshape(len(splits), -1)
    if not n_class_outputs:
        nodes["impurity"][leaves] = tree.impurities
        if len(tree.gains):
            nodes["impurity"][splits], nodes["gain"][splits] = tree.inner_impurities, tree.gains
        else:
            _pool_variances(nodes, values, parents, splits)
    return [nodes, values, _listed_levels(tree), np.empty(0, SURROGATE), counts]


def _conditions(tree: CompactTree, splits: np.ndarray) -> np.ndarray:
    nodes, flags = np.zeros(len(tree.flags), NODE), tree.flags[splits]
    is_subset = flags & IS_SUBSET > 0
    at_splits = {
        "kind": np.where(is_subset, Kind.SUBSET, Kind.THRESHOLD),
        "n_children": 2,
        "feature": tree.features,
        "threshold": np.where(is_subset, np.nan, tree.thresholds.astype(float)),
        "missing": flags & MISSING_RIGHT > 0,
        "gain": 0,
    }
    for field, at_leaves in LEAF_FIELDS.items():
        nodes[field] = at_leaves
        nodes[field][splits] = at_splits[field]
    nodes["is_fine"] = tree.flags >> FINE_SHIFT
    link(nodes)
    return nodes


def _listed_levels(tree: CompactTree) -> np.ndarray:
    levels = np.zeros(len(tree.levels), LEVEL)
    levels["node"] = np.flatnonzero(tree.flags & IS_SUBSET).repeat(tree.n_levels.astype(np.intp))
    levels["code"], levels["branch"] = np.divmod(tree.levels, 2)
    return levels


def _pool_variances(nodes: np.ndarray, values: np.ndarray, parents: np.ndarray, splits: np.ndarray) -> None:
    """Give the splits their means, gains and variances."""
    exponent = np.frexp(nodes["weight"][0])[1]
    shares = np.ldexp(nodes["weight"], -exponent)  # This is exact, and keeps the sums from overflowing.
    sums = values * shares[:, None]
    sum_upwards(parents, sums)
    values[splits] = sums[splits] / shares[splits, None]
    between = shares[1:] * ((values[1:] - values[parents[1:]]) ** 2).mean(axis=1)
    gains = np.bincount(parents[1:], between, len(nodes)).astype(float)
    losses = gains + shares * nodes["impurity"]
    sum_upwards(parents, losses[:, None])
    nodes["gain"], nodes["impurity"][splits] = np.ldexp(gains, exponent), losses[splits] / shares[splits]
