"""What the compiled code and `NodeIds` assume of a tree without checking. Stored trees must pass here."""

import numpy as np

from .._core.enums import Kind, Route
from .._input import Classes, Schema
from .._model.tree import Tree
from .estimators import Capabilities
from .typed_values import damaged


def build_tree(
    arrays: list[np.ndarray], schema: Schema, classes: tuple[Classes, ...], estimator: Capabilities
) -> Tree:
    """The tree of (nodes, values, levels, surrogates, counts), if that estimator can safely use it."""
    nodes, values, *_ = arrays
    _each(nodes["n_children"] >= 0, "node", "has a negative number of children")
    n_classes = sum(len(output.labels) for output in classes)
    try:
        tree = Tree.of(arrays, len(schema.features), n_classes)
    except ValueError as error:
        raise damaged(str(error)) from None
    _check_nodes(tree, estimator)
    n_listed = sum(feature.levels is not None for feature in schema.features.described.values())
    if estimator.missing == "level" and n_listed < tree.n_columns:
        raise damaged(f"a column has no levels, but {estimator.name} reads every column as levels")
    _check_surrogates(tree, estimator)
    _check_levels(tree, _check_conditions(tree, schema))
    _check_counts(tree, classes, estimator)
    _each(np.isfinite(values).sum(axis=1) == values.shape[1], "node", "has a value that is not finite")
    if classes:
        _each(((values < 0) | (values > 1)).sum(axis=1) == 0, "node", "has a value that is not a share")
    return tree


def _each(valid: np.ndarray, subject: str, fault: str, numbers: np.ndarray | None = None) -> None:
    """Name the first row that is not valid, by its position or else by its entry in `numbers`."""
    if not valid.all():
        row = int(valid.argmin())
        raise damaged(f"{subject} {row if numbers is None else numbers[row]} {fault}")


def _within(values: np.ndarray, stop: np.ndarray | int) -> np.ndarray:
    return (values >= 0) & (values < stop)


def _check_nodes(tree: Tree, estimator: Capabilities) -> None:
    nodes, leaf = tree.nodes, tree.is_leaf
    kind, n_children, missing = (np.array(nodes[field]) for field in ("kind", "n_children", "missing"))
    multiway, known = kind == Kind.MULTIWAY, _within(kind, 1 + estimator.last_kind)
    _each(known, "node", f"has a kind that {estimator.name} does not use")
    fitting = np.where(kind == Kind.LEAF, leaf, np.where(multiway, ~leaf, n_children == 2))
    _each(fitting, "node", "has the wrong number of children for its kind")
    blank = (nodes["feature"] == -1) & np.isnan(nodes["threshold"]) & (missing == Route.STOP)
    _each(~leaf | blank, "node", "is a leaf, yet has a test")
    if estimator.missing == "divided":
        routed = (missing == Route.DIVIDE) | (~multiway & (missing == 1))  # as after `at="missing"`
    elif estimator.missing == "side":
        routed = _within(missing, 2)
    else:
        routed = (missing == Route.STOP) | np.where(multiway, missing == n_children - 1, _within(missing, 2))
    _each(leaf | routed, "node", f"sends missing values where {estimator.name} cannot")
    _each(_within(nodes["is_fine"], 3), "node", "has an is_fine other than 0, 1 or 2")
    for field in "weight", "n_rows":
        _each(nodes[field] >= 0, "node", f"has a {field} that is negative or absent")
    for field in "impurity", "gain":
        _each(~np.isnan(nodes[field]), "node", f"has no {field}")
    _each(nodes["weight"][:1] > 0, "node", "has no weight")
    _each(nodes["weight"] / 2 <= nodes["weight"][np.maximum(tree.parents, 0)], "node", "outweighs its parent")


def _check_owners(rows: np.ndarray, subject: str, may_own: np.ndarray, owner: str) -> None:
    owners = rows["node"]
    _each(_within(owners, len(may_own)), subject, "names a node that does not exist")
    _each(may_own[owners], subject, f"names a node that is not {owner}")
    _each(np.diff(owners, prepend=0) >= 0, subject, "is out of order")


def _check_surrogates(tree: Tree, estimator: Capabilities) -> None:
    rows = tree.surrogates
    _check_owners(rows, "surrogate", ~tree.is_leaf & (estimator.missing == "side"), "a CART split")
    threshold = rows["kind"] == Kind.THRESHOLD
    _each(threshold | (rows["kind"] == Kind.SUBSET), "surrogate", "is neither a threshold nor a subset")
    _each(_within(rows["flipped"], 1 + threshold), "surrogate", "cannot be flipped like that")
    _each(np.isfinite(rows["agreement"]) & np.isfinite(rows["adjusted"]), "surrogate", "has no agreement")


def _check_conditions(tree: Tree, schema: Schema) -> np.ndarray:
    """Check the conditions, and return how many levels each node, and then each surrogate, may list."""
    # `schema.n_levels` is avoided, because a damaged file could make it gigabytes long.
    described = sorted(schema.features.described.items())
    positions = np.array([position for position, _ in described] + [tree.n_columns])
    sizes = np.array([-1 if f.levels is None else len(f.levels) for _, f in described] + [-1])
    ordered = np.array([feature.ordered for _, feature in described] + [False])
    choices = []
    for subject, rows in ("node", tree.nodes), ("surrogate", tree.surrogates):
        kind, feature = np.array(rows["kind"]), np.array(rows["feature"])
        by_order, by_level = kind == Kind.THRESHOLD, kind > Kind.THRESHOLD
        _each(
            (kind == Kind.LEAF) | _within(feature, tree.n_columns),
            subject,
            "tests a column that does not exist",
        )
        entry = np.searchsorted(positions, feature)
        entry[positions[entry] != feature] = -1
        n_levels = sizes[entry]
        _each(~by_order | (n_levels < 0) | ordered[entry], subject, "has a threshold on levels with no order")
        _each(~by_level | (n_levels > 0), subject, "tests the levels of a column that has none")
        _each(by_order != np.isnan(rows["threshold"]), subject, "must have a threshold just if its kind does")
        choices.append(np.where(by_level, n_levels, 0))
    return np.concatenate(choices)


def _check_levels(tree: Tree, n_choices: np.ndarray) -> None:
    rows, nodes, subject = tree.levels, tree.nodes, "listed level"
    _check_owners(rows, subject, ~tree.is_leaf, "a split")
    node, rank, code, branch = (rows[field].astype(np.int64) for field in ("node", "rank", "code", "branch"))
    n_surrogates = np.bincount(tree.surrogates["node"], minlength=len(tree))
    _each(_within(rank, n_surrogates[node] + 1), subject, "names a surrogate that does not exist")
    test = np.where(rank == 0, node, len(tree) + (n_surrogates.cumsum() - n_surrogates)[node] + rank - 1)
    _each(_within(code, n_choices[test]), subject, "is not a level that its test can list")
    ascending = np.diff(rank << 32 | code, prepend=-1) > 0
    _each(ascending | (np.diff(node, prepend=-1) > 0), subject, "is out of order")
    kind, place = nodes["kind"][node], np.arange(len(rows)) - np.searchsorted(node, node)
    valid = np.where(kind == Kind.MULTIWAY, branch == place, _within(branch, 2 - (kind == Kind.ONE_LEVEL)))
    _each(valid, subject, "takes the wrong branch")
    n_listed, kind = np.bincount(node[rank == 0], minlength=len(tree)), nodes["kind"]
    # At least one, because the predictor relies on a listed level for each node with one child.
    expected = np.where(kind == Kind.MULTIWAY, nodes["n_children"] - (nodes["missing"] >= 0), 1)
    valid = (kind <= Kind.SUBSET) | ((n_listed == expected) & (n_listed > 0))
    _each(valid, "node", "lists the wrong number of levels")


def _check_counts(tree: Tree, classes: tuple[Classes, ...], estimator: Capabilities) -> None:
    rows = tree.counts
    _check_owners(rows, "count", tree.is_leaf | (estimator.missing == "level"), "a leaf")
    _each(_within(rows["label"], tree.n_classes), "count", "names a class that does not exist")
    _each(rows["weight"] >= 0, "count", "has a weight that is negative or absent")
    stops = np.cumsum([len(output.labels) for output in classes])
    output_of = np.searchsorted(stops, rows["label"], side="right")
    leaves = np.flatnonzero(tree.is_leaf)
    weights = tree.nodes["weight"][leaves]
    for output in range(len(classes)):
        own = rows[output_of == output]
        totals = np.bincount(own["node"], own["weight"], len(tree))[leaves]
        _each((totals > 0) == (weights > 0), "node", "has counts that do not match its weight", leaves)
    if classes:  # A node of no weight predicts as the nearest ancestor with weight does, which needs counts.
        held = tree.summed(np.bincount(rows["node"], rows["weight"] > 0, len(tree)).astype(float))
        _each((tree.nodes["weight"] == 0) | (held > 0), "node", "has no counts under it")
