"""Makes a node of a fitted tree split as told, and grows the subtrees below it again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arena import LEVEL
from .._core.enums import Algorithm, Kind, Missing, Route
from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.dataset import Dataset
from .._growth.params import TreeParams
from .._learners.in_memory import MemoryGrower
from .._learners.learner import Learner
from .._model.growing import grow, tree_in_target_units
from .._model.model import Model
from .._model.tree import Tree
from .._model.tree_edits import cut, replace_subtrees, subtree, with_fields
from .._pruning.cost_complexity import PruningPath, added_leaves, beyond_room, ended
from .._pruning.losses import risks
from .stumps import best_stumps, branches_of, gain_of, make_stump, params_for, parts_at


def force_split(
    learner: Learner, model: Model, dataset: Dataset, node: int, column: int, at: Any, pool: ThreadPool
) -> Tree:
    """The model's tree, with `node` split on `column` and the subtrees below it grown and pruned again."""
    params = params_for(learner, model, dataset)
    tree, growing = model.tree, learner.growing_rows(dataset)
    part = reaching = parts_at(tree, dataset, [node])[0]
    if growing is not None:
        if node and model.history.is_reestimated:
            raise ValueError(
                "Under prune='reduced_error', force_split holds rows out, but reestimated has counted them "
                "all. Force the split first, and re-estimate afterwards."
            )
        part = reaching.part(np.bincount(growing, minlength=dataset.table.n_rows))
    _check_training_rows(model, node, part)
    model.criterion.check_training_targets(dataset.target, dataset.weights)
    if at is None and (params.n_levels[column] < 0 or params.missing in (Missing.LEARN, Missing.SURROGATE)):
        best = learner.place_thresholds(
            _best_stump(model, part, params, column, pool), MemoryGrower(dataset, pool)
        )
        kind, threshold = best.nodes["kind"][0], best.nodes["threshold"][0]
        left = best.levels["code"][best.levels["branch"] == 0]
    else:
        kind, threshold, left = _read_condition(model, params, column, at)
    stump = _stump(part, params, column, kind, threshold, left, _means_missing(model, column, at))
    if params.missing == Missing.LEARN:
        stump = _with_better_side(stump, part, params, pool)
    n_outside = int(tree.is_leaf.sum() - tree.is_leaf[node : tree.nodes["end"][node]].sum())
    lower, upper = _monotonic_bounds(model, node, params)
    params = replace(
        params,
        first_split=stump,
        max_depth=max(params.max_depth - int(tree.depths[node]), 1),
        max_leaves=params.max_leaves and max(params.max_leaves - n_outside, 2),
        lower=lower / dataset.target_unit,
        upper=upper / dataset.target_unit,
    )
    # The new subtree is not pruned to any alpha yet.
    unpruned = replace(model, output=model.output.as_grown(), history=model.history.unpruned())
    grown = replace(unpruned, tree=grow(Builder(part, params, pool), part, params))
    gains = grown.tree.nodes["gain"].copy()
    gains[0] = _first_gain(grown)
    regrown = tree_in_target_units(with_fields(grown.tree, gain=gains), dataset, model.criterion)
    if model.criterion.needs_positive:
        regrown = _with_inherited_estimates(regrown, tree, node)
    inner = [child for child in regrown.children(0) if not regrown.is_leaf[child]]
    pruned = {
        child: learner.prune(
            replace(unpruned, tree=subtree(regrown, child)), MemoryGrower(rows, pool, growing=growing)
        )
        for child, rows in zip(inner, parts_at(regrown, reaching, inner), strict=True)
    }
    replacement = replace(unpruned, tree=replace_subtrees(regrown, pruned))
    return replace_subtrees(tree, {node: _prune_replacement(model, node, replacement)})


def _prune_replacement(model: Model, node: int, regrown: Model) -> Tree:
    """Prune a tree that will replace a node's subtree as the model was pruned, but keep its first split.

    It is pruned to the model's alpha. An edit that had no alpha cannot be repeated on new nodes, so after one
    the weakest links also go until there are no more leaves than the node had.
    """
    alpha, limited = max(model.history.ccp_alpha, model.history.edited_alpha), model.history.is_cut_freely
    tree = regrown.tree
    if not (alpha or limited):
        return tree
    is_ended, alphas = np.zeros(len(tree), bool), np.full(len(tree), np.inf)
    for child in tree.children(0):
        if not tree.is_leaf[child]:
            path = PruningPath(replace(regrown, tree=subtree(tree, child)))
            span = slice(child, tree.nodes["end"][child])
            share = tree.nodes["weight"][child] / model.tree.nodes["weight"][0]
            is_ended[span], alphas[span] = ended(path.alphas, alpha / share), path.alphas * share
    if limited:
        room = added_leaves(model)[node : model.tree.nodes["end"][node]].sum()
        is_ended[1:] |= beyond_room(alphas, added_leaves(regrown), room)[1:]
    return cut(tree, is_ended)


def _with_inherited_estimates(regrown: Tree, tree: Tree, node: int) -> Tree:
    """An output that is 0 in all the node's rows keeps the node's estimate, which came from above it."""
    is_zero = regrown.means[0] <= 0
    values = np.where(is_zero, tree.values[node], regrown.values)
    unconstrained = np.where(is_zero, tree.unconstrained[node], regrown.unconstrained)
    return regrown.replace(values=values).with_observed(regrown.means, unconstrained)


def _check_training_rows(model: Model, node: int, part: Dataset) -> None:
    """Below the root, other rows would give counts that disagree with those of the node's ancestors."""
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


def _best_stump(model: Model, part: Dataset, params: TreeParams, column: int, pool: ThreadPool) -> Tree:
    for stump in best_stumps(part, params, pool):
        if stump.nodes["feature"][0] == column:
            return stump
    name = model.schema.features[column].name
    raise ValueError(
        f"Column {name!r} has no split at that node within the limits. Give `at`, or another column."
    )


def _with_better_side(stump: Tree, part: Dataset, params: TreeParams, pool: ThreadPool) -> Tree:
    """Send the missing rows to the side where they gain more. They go right on a tie, or if it is empty."""
    branches = branches_of(stump, part)
    left, right = (with_fields(stump, missing=np.array([side, Route.STOP, Route.STOP])) for side in (0, 1))
    if branches.min() >= 0 or branches.max() == 0:
        return right
    left_gain, right_gain = (gain_of(side, part, params, pool) for side in (left, right))
    return left if left_gain > right_gain * (1 + 1e-12) else right


def _first_gain(model: Model) -> float:
    """The loss that the root's split removes. The engine does not evaluate a forced split."""
    losses = risks(model.by_impurity())
    return max(float(losses[0] - losses[list(model.tree.children(0))].sum()), 0)


def _means_missing(model: Model, column: int, at: Any) -> bool:
    """A column may have a level of that name."""
    return isinstance(at, str) and at == "missing" and at not in (model.schema.features[column].levels or ())


def _read_condition(model: Model, params: TreeParams, column: int, at: Any) -> tuple[Kind, float, np.ndarray]:
    """The kind of split that `at` describes, and its threshold or the codes that go left."""
    feature = model.schema.features[column]
    if at is None:
        return Kind.MULTIWAY, np.nan, np.empty(0)
    if _means_missing(model, column, at):
        n_levels = params.n_levels[column]
        return (
            (Kind.THRESHOLD, np.inf, np.empty(0))
            if n_levels < 0
            else (Kind.SUBSET, np.nan, np.arange(n_levels))
        )
    several = isinstance(at, Iterable) and not isinstance(at, str | bytes) and getattr(at, "ndim", 1) > 0
    values = model.schema.encode_values(column, list(at) if several else [at], "at")
    if params.n_levels[column] >= 0:
        return (
            Kind.ONE_LEVEL if params.algorithm == Algorithm.C45 and len(values) == 1 else Kind.SUBSET,
            np.nan,
            values,
        )
    if several and not (feature.levels is not None or feature.kind == "boolean"):
        raise ValueError(f"at is {at!r}, but column {feature.name!r} has no levels. Give one threshold.")
    if several and len(np.unique(values)) != values.max() + 1:
        raise ValueError(
            f"at is {at!r}, but column {feature.name!r} is ordered. Give all its levels up to some point."
        )
    return Kind.THRESHOLD, float(values.max()), np.empty(0)


def _stump(
    part: Dataset,
    params: TreeParams,
    column: int,
    kind: int,
    threshold: float,
    left: np.ndarray,
    parts_missing: bool,
) -> Tree:
    """The split as `TreeParams.first_split`: its condition, missing route and branch weights."""
    values, weights = part.table.read(column)[part.rows], part.weights_of(part.rows)
    known = values == values
    has_missing, values, weights = not known.all(), values[known], weights[known]
    if kind == Kind.THRESHOLD:
        codes, branches = np.empty(0), values > threshold
    elif kind == Kind.MULTIWAY:
        codes, branches = np.unique(values, return_inverse=True)
    else:
        codes = left if kind == Kind.ONE_LEVEL else np.arange(params.n_levels[column])
        branches = ~np.isin(values, left)
    levels = np.zeros(len(codes), LEVEL)
    levels["code"] = codes
    levels["branch"] = np.arange(len(codes)) if kind == Kind.MULTIWAY else ~np.isin(codes, left)
    shares = np.bincount(branches, weights, 0 if kind == Kind.MULTIWAY else 2).astype(float)
    divides = params.missing == Missing.FRACTIONS and not parts_missing
    missing = Route.DIVIDE if divides else Route.STOP if kind == Kind.MULTIWAY else 1
    if has_missing and kind == Kind.MULTIWAY and missing == Route.STOP:
        missing, shares = len(shares), np.append(shares, 1)
    elif has_missing and (parts_missing or params.missing in (Missing.LEARN, Missing.OWN_BRANCH)):
        shares[1] += 1  # The missing rows alone may form the right side.
    if len(shares) < 2 or not shares.all():
        name = part.schema.features[column].name
        raise ValueError(
            f"That split of column {name!r} leaves one side with no rows. Give another `at` or column."
        )
    stump = make_stump(part.table.n_columns, column, kind, threshold, levels, missing, shares)
    is_fine = _fineness(values, threshold) if kind == Kind.THRESHOLD else 0
    return with_fields(stump, is_fine=np.append(is_fine, np.zeros(len(shares))))


def _fineness(values: np.ndarray, threshold: float) -> int:
    """The `is_fine` of a threshold among known values, as `Tree` defines it."""
    right = values > threshold
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32).astype(float)
        return 1 if ((narrow > threshold) != right).any() else 2 * (np.float32(threshold) in narrow[right])


def _monotonic_bounds(model: Model, node: int, params: TreeParams) -> tuple[float, float]:
    """The range in which a node's leaves keep every constrained split above it monotonic."""
    tree, lower, upper = model.tree, -np.inf, np.inf
    while node and params.direction is not None:
        parent, branch = int(tree.parents[node]), int(tree.branches[node])
        sibling = list(tree.children(parent))[1 - branch]
        span = slice(sibling, tree.nodes["end"][sibling])
        # Shrinkage mixes the inner nodes' values into the leaves'.
        others = tree.values[span] if model.output.shrinkage else tree.values[span][tree.is_leaf[span]]
        rise = params.direction[tree.nodes["feature"][parent]] * (1 if branch else -1)
        if rise > 0:
            lower = max(lower, others.max())
        elif rise < 0:
            upper = min(upper, others.min())
        node = parent
    return lower, upper
