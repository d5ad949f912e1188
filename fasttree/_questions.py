"""Takes the engine back to one node of a fitted tree: what else could it split on, and what if it did?"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ._builder import Builder
from ._crew import Crew
from ._draft import COUNT, LEVEL, NODE, SURROGATE
from ._fitted import Fitted
from ._growing import grow, in_target_units
from ._model import Model
from ._plan import UNLIMITED, Missing, Plan, Sample
from ._surgery import graft, subtree, with_fields
from ._tables import Columns
from ._tree import DIVIDE, STOP, Kind, Tree
from ._walk import Walk
from .export.conditions import branch_conditions, printable, surrogate_conditions
from .pruning.losses import risks


def competitors(estimator: Fitted, sample: Sample, node: int, crew: Crew) -> Columns:
    model, plan = estimator._model, _plan_for(estimator, sample)
    tree, features = model.tree, model.schema.features
    part = _parts(tree, sample, [node])[0]
    if not len(part.rows):
        raise ValueError(f"No row of X reaches node {model.ids.of_node[node]}. Give rows that do.")
    rows: list[tuple[str, str, str, float, float]] = []

    def add(role: str, source: Model, at: int, gain: float) -> None:
        gain = part.rescale_loss(gain / _weight(part, plan), plan.criterion, 1)
        rows.append(
            (role, features[source.tree.nodes["feature"][at]].name, _describe(source, at), gain, np.nan)
        )

    stumps = [estimator._place_thresholds(stump, sample) for stump in _best_stumps(part, plan, crew)]
    if not tree.is_leaf[node]:
        own = _stump_of(tree, node)
        same = [stump for stump in stumps if _sends_alike(stump, own, part)]
        stumps = [stump for stump in stumps if stump not in same]
        add("chosen", model, node, same[0].nodes["gain"][0] if same else _gain_of(own, part, plan, crew))
    for stump in stumps:
        add("competitor", replace(model, tree=stump), 0, stump.nodes["gain"][0])
    for (left, _), surrogate in zip(surrogate_conditions(model, node), tree.surrogates_of(node), strict=True):
        rows.append(
            ("surrogate", features[left.column].name, left.describe(model), np.nan, surrogate["agreement"])
        )
    role, feature, condition, gain, agreement = ([row[i] for row in rows] for i in range(5))
    return Columns(
        role=role,
        feature=feature,
        condition=condition,
        gain=np.array(gain, float),
        agreement=np.array(agreement, float),
    )


def force_split(estimator: Fitted, sample: Sample, node: int, column: int, at: Any, crew: Crew) -> Tree:
    model, plan = estimator._model, _plan_for(estimator, sample)
    tree, growing = model.tree, estimator._growing_rows(sample)
    reaching = _parts(tree, sample, [node])[0]
    part = (
        reaching if growing is None else reaching.part(np.isin(np.arange(sample.table.n_rows), growing) * 1.0)
    )
    _check_training_rows(model, node, part)
    if (at is None and plan.n_levels[column] < 0) or (
        at is None and plan.missing in (Missing.LEARN, Missing.SURROGATE)
    ):
        stump = estimator._place_thresholds(_best_stump(model, part, plan, column, crew), sample)
        at_nodes = stump.nodes[0]
        stump = _stump(
            part,
            plan,
            column,
            at_nodes["kind"],
            at_nodes["threshold"],
            stump.levels["code"][stump.levels["branch"] == 0],
        )
    else:
        stump = _stump(part, plan, column, *_read_test(model, plan, column, at))
    if plan.missing == Missing.LEARN:
        stump = _with_better_side(stump, part, plan, crew)
    n_outside = int(tree.is_leaf.sum() - tree.is_leaf[node : tree.nodes["end"][node]].sum())
    lower, upper = _bounds(tree, node, plan)
    plan = replace(
        plan,
        first_split=stump,
        max_depth=max(plan.max_depth - int(tree.depths[node]), 1),
        max_leaves=plan.max_leaves and max(plan.max_leaves - n_outside, 2),
        lower=lower / sample.target_unit,
        upper=upper / sample.target_unit,
    )
    bare = replace(model, ccp_alpha=0.0, cross_validation=None)
    grown = replace(bare, tree=grow(Builder(part, plan, crew), part, plan))
    gains = grown.tree.nodes["gain"].copy()
    gains[0] = _first_gain(grown)
    scion = in_target_units(replace(grown, tree=with_fields(grown.tree, gain=gains)), sample).tree
    forks = [child for child in scion.children(0) if not scion.is_leaf[child]]
    pruned = {
        child: estimator._cut_back(replace(bare, tree=subtree(scion, child)), rows, growing, crew)
        for child, rows in zip(forks, _parts(scion, reaching, forks), strict=True)
    }
    return graft(tree, {node: graft(scion, pruned)})


def _plan_for(estimator: Fitted, sample: Sample) -> Plan:
    model, plan = estimator._model, estimator._plan(sample)
    if plan.criterion.name.lower() != model.criterion or (
        model.classes and (plan.direction is not None) != bool(model.tree.values.shape[1])
    ):
        raise ValueError("criterion or monotonic_cst has changed since fit. Change it back, or fit again.")
    return replace(plan, class_factor=model.class_factor)


def _parts(tree: Tree, sample: Sample, nodes: list[int]) -> list[Sample]:
    """The rows, or parts of rows, that reach each of the nodes."""
    batches = Walk(tree.router, sample.table).batches(sample.rows.astype(np.intp))
    visits = np.concatenate([batch[np.isin(batch["node"], nodes)] for batch in batches])
    reaching = (visits[visits["node"] == node] for node in nodes)
    return [
        sample.part(np.bincount(rows["row"], rows["share"], sample.table.n_rows).astype(float))
        for rows in reaching
    ]


def _weight(part: Sample, plan: Plan) -> float:
    if plan.class_factor is None:
        return part.total_weight
    return float(part.weights_of(part.rows) @ plan.class_factor[part.target[part.rows, 0]])


def _check_training_rows(model: Model, node: int, part: Sample) -> None:
    tree, weights = model.tree, part.weights_of(part.rows) * part.weight_unit
    same = np.isclose(weights.sum(), tree.nodes["weight"][node], rtol=1e-5, atol=0)
    if same and model.classes:
        found = np.bincount(part.target[part.rows].ravel(), weights.repeat(model.n_outputs), tree.n_classes)
        same = np.allclose(found, tree.class_weights(np.array([node]))[0], rtol=0, atol=1e-5 * weights.sum())
    if not same and (node > 0 or not len(weights)):
        raise ValueError(
            f"Node {model.ids.of_node[node]} was grown on a weight of {tree.nodes['weight'][node]:g}, but X, "
            f"y and sample_weight bring it others, of weight {weights.sum():g}. Give the training rows."
        )


def _best_stumps(part: Sample, plan: Plan, crew: Crew) -> list[Tree]:
    """Each column's best split, best first."""
    plan = replace(plan, max_features=UNLIMITED, random_cuts=False, min_gain=0.0)
    rated = sorted(Builder(part, plan, crew).rate_columns(plan), key=lambda pair: -float(f"{pair[1]:.11g}"))
    return [Tree(*arrays, part.table.n_columns, part.n_classes) for arrays, _ in rated]


def _best_stump(model: Model, part: Sample, plan: Plan, column: int, crew: Crew) -> Tree:
    for stump in _best_stumps(part, plan, crew):
        if stump.nodes["feature"][0] == column:
            return stump
    name = model.schema.features[column].name
    raise ValueError(
        f"Column {name!r} offers no split at that node within the limits. Give `at`, or another column."
    )


def _stump_of(tree: Tree, node: int) -> Tree:
    """A node's own test, without surrogates."""
    record = tree.nodes[node]
    return _make_stump(
        tree.n_columns,
        record["feature"],
        record["kind"],
        record["threshold"],
        tree.levels_of(node),
        record["missing"],
        np.ones(record["n_children"]),
    )


def _make_stump(
    n_columns: int,
    column: int,
    kind: int,
    threshold: float,
    levels: np.ndarray,
    missing: int,
    shares: np.ndarray,
) -> Tree:
    nodes, levels = np.zeros(1 + len(shares), NODE), levels.copy()
    nodes[["feature", "kind", "threshold", "missing", "n_children"]][0] = (
        column,
        kind,
        threshold,
        missing,
        len(shares),
    )
    nodes["weight"], levels["node"] = [1, *shares / max(shares.sum(), 1e-300)], 0
    return Tree(
        nodes, np.empty((len(nodes), 0)), levels, np.empty(0, SURROGATE), np.empty(0, COUNT), n_columns, 0
    )


def _branches(stump: Tree, part: Sample) -> np.ndarray:
    """Each row's branch by the test alone; -1 where that does not decide."""
    bare = with_fields(stump, missing=np.full(len(stump), STOP))
    return bare.router.descend(part.table)[part.rows] - 1


def _sends_alike(stump: Tree, other: Tree, part: Sample) -> bool:
    return stump.nodes["feature"][0] == other.nodes["feature"][0] and np.array_equal(
        _branches(stump, part), _branches(other, part)
    )


def _gain_of(stump: Tree, part: Sample, plan: Plan, crew: Crew) -> float:
    """The loss that a given split removes from these rows, in the sample's units."""
    branches, missing = _branches(stump, part), stump.nodes["missing"][0]
    if missing >= 0 and plan.missing != Missing.SURROGATE:
        branches[branches < 0] = missing

    def loss(rows: np.ndarray) -> float:
        shares = np.bincount(part.rows[rows], minlength=part.table.n_rows).astype(float)
        side, leaf = part.part(shares), replace(plan, max_depth=0)
        return float(grow(Builder(side, leaf, crew), side, leaf).nodes["impurity"][0]) * _weight(side, plan)

    sides = np.unique(branches[branches >= 0])
    return (
        max(loss(branches >= 0) - sum(loss(branches == side) for side in sides), 0) if len(sides) > 1 else 0.0
    )


def _with_better_side(stump: Tree, part: Sample, plan: Plan, crew: Crew) -> Tree:
    """Send the missing rows where they gain most; right on a tie, or if the right has no others."""
    branches = _branches(stump, part)
    left, right = (with_fields(stump, missing=np.array([side, STOP, STOP])) for side in (0, 1))
    if branches.min() >= 0 or branches.max() == 0:
        return right
    return (
        left if _gain_of(left, part, plan, crew) > _gain_of(right, part, plan, crew) * (1 + 1e-12) else right
    )


def _first_gain(model: Model) -> float:
    losses = risks(replace(model, risk="impurity"))
    return max(float(losses[0] - losses[list(model.tree.children(0))].sum()), 0)


def _read_test(model: Model, plan: Plan, column: int, at: Any) -> tuple[Kind, float, np.ndarray]:
    """The kind of test that `at` describes, and its threshold or the codes that go left."""
    feature = model.schema.features[column]
    if at is None:
        return Kind.MULTIWAY, np.nan, np.empty(0)
    several = isinstance(at, Iterable) and not isinstance(at, str | bytes) and getattr(at, "ndim", 1) > 0
    values = model.schema.encode_values(column, list(at) if several else [at], "at")
    if plan.n_levels[column] >= 0:
        return Kind.ONE_LEVEL if model.divides and len(values) == 1 else Kind.SUBSET, np.nan, values
    if several and not (feature.levels is not None or feature.kind == "boolean"):
        raise ValueError(f"at is {at!r}, but column {feature.name!r} has no levels. Give one threshold.")
    if several and len(np.unique(values)) != values.max() + 1:
        raise ValueError(
            f"at is {at!r}, but column {feature.name!r} is ordered. Give all its levels up to some point."
        )
    return Kind.THRESHOLD, float(values.max()), np.empty(0)


def _stump(part: Sample, plan: Plan, column: int, kind: int, threshold: float, left: np.ndarray) -> Tree:
    """A test as the engine takes it for a first split, with its route for missing values and its shares."""
    values, weights = part.table.read(column)[part.rows], part.weights_of(part.rows)
    known = values == values
    has_missing, values, weights = not known.all(), values[known], weights[known]
    codes, branches = np.empty(0), values > threshold
    if kind == Kind.MULTIWAY:
        codes, branches = np.unique(values, return_inverse=True)
    elif kind != Kind.THRESHOLD:
        codes, branches = (
            left if kind == Kind.ONE_LEVEL else np.arange(plan.n_levels[column]),
            ~np.isin(values, left),
        )
    levels = np.zeros(len(codes), LEVEL)
    levels["code"], levels["branch"] = (
        codes,
        np.arange(len(codes)) if kind == Kind.MULTIWAY else ~np.isin(codes, left),
    )
    shares = np.bincount(branches, weights, 0 if kind == Kind.MULTIWAY else 2).astype(float)
    missing = DIVIDE if plan.missing == Missing.FRACTIONS else STOP if kind == Kind.MULTIWAY else 1
    if has_missing and kind == Kind.MULTIWAY and missing == STOP:
        missing, shares = len(shares), np.append(shares, 1)
    elif has_missing and plan.missing in (Missing.LEARN, Missing.OWN_BRANCH):
        shares[1] += 1  # the missing rows can make up the right side
    if len(shares) < 2 or not shares.all():
        name = part.schema.features[column].name
        raise ValueError(
            f"That split of column {name!r} leaves one side with no rows. Give another `at` or column."
        )
    stump = _make_stump(part.table.n_columns, column, kind, threshold, levels, missing, shares)
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32).astype(float)
        is_fine = (
            1
            if ((narrow > threshold) != branches).any()
            else 2 * (np.float32(threshold) in narrow[branches > 0])
        )
    is_fine *= int(kind == Kind.THRESHOLD)
    return with_fields(stump, is_fine=np.append(is_fine, np.zeros(len(shares))))


def _bounds(tree: Tree, node: int, plan: Plan) -> tuple[float, float]:
    """The range in which a node's leaves keep every constrained split above it monotonic."""
    lower, upper = -np.inf, np.inf
    while node and plan.direction is not None:
        parent, branch = int(tree.parents[node]), int(tree.branches[node])
        sibling = list(tree.children(parent))[1 - branch]
        span = slice(sibling, tree.nodes["end"][sibling])
        others = tree.values[span][tree.is_leaf[span]]
        rise = plan.direction[tree.nodes["feature"][parent]] * (1 if branch else -1)
        if rise > 0:
            lower = max(lower, others.max())
        elif rise < 0:
            upper = min(upper, others.min())
        node = parent
    return lower, upper


def _describe(model: Model, node: int) -> str:
    record = model.tree.nodes[node]
    if record["kind"] == Kind.MULTIWAY:
        return f"each level of {printable(model.schema.features[record['feature']].name)}"
    return branch_conditions(model, node)[0].describe(model)
