"""A `Forest` to and from its stored state. Each of the trees' arrays is stored end to end for all of them."""

from itertools import groupby
from typing import Any

import numpy as np

from .._forest.compact import CompactTree, full_arrays
from .._forest.compaction import IS_SPLIT, IS_SUBSET
from .._forest.distributions import MOST_TARGETS
from .._forest.forest_model import Forest, Member, OutOfBag
from .._forest.sampling import Sampler, most_draws
from .._input import Classes, Schema
from .._model.tree import Tree
from .estimators import Capabilities
from .parameters import dump_value, load_value
from .soundness import build_tree
from .stored_history import dump_history, load_history
from .stored_output import dump_output, load_output, load_outputs
from .stored_schema import dump_schema, load_schema
from .typed_values import damaged, is_int, read_column, read_fields, read_object, require

# The names are spelled out so that no change to `CompactTree` can change the format unnoticed.
_WHOLE = "flags", "features", "n_levels", "levels", "n_rows", "n_counts", "n_targets", "labels", "rows"
_REAL = (
    *("thresholds", "values", "weights", "impurities", "targets", "label_weights"),
    *("inner_values", "inner_impurities", "gains", "observed"),
)
_KEYS = (
    *("schema", "classes", "criterion", "criterion_parameter", "max_features", "laplace", "risk", "prior"),
    *("costs", "class_factor", "ccp_alpha", "shrinkage", "cross_validation", "edits", "gaps", "target_name"),
    *("is_class_weighted", "cutoff", "class_totals", "level_order", "advised_prune", "lifetimes"),
    *("n_outputs", "seeds", "samplers", "oob_score", "lengths", "arrays"),
)
_NOTHING = np.empty(0, np.uint8)


def dump_forest(forest: Forest) -> dict[str, Any]:
    trees, out_of_bag = [member.tree for member in forest.members], forest.out_of_bag
    runs = [
        (sampler, len(list(run))) for sampler, run in groupby(member.sampler for member in forest.members)
    ]
    arrays = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in _WHOLE + _REAL}
    arrays["row_weights"] = np.concatenate([_NOTHING, *(s.weights for s, _ in runs if s.weights is not None)])
    arrays["oob_estimates"] = _NOTHING if out_of_bag is None else out_of_bag.estimates.ravel()
    return {
        "schema": dump_schema(forest.schema),
        **dump_output(forest.output),
        **dump_history(forest.history),
        "n_outputs": forest.n_outputs,
        "seeds": [member.seed for member in forest.members],
        "samplers": [
            {
                "n_trees": n_trees,
                "n_rows": s.n_rows,
                "n_drawn": s.n_drawn,
                "is_weighted": s.weights is not None,
            }
            for s, n_trees in runs
        ],
        "oob_score": None if out_of_bag is None else dump_value(out_of_bag.score),
        "lengths": {name: [len(getattr(tree, name)) for tree in trees] for name in _WHOLE + _REAL},
        "arrays": arrays,
    }


def load_forest(state: Any, estimator: Capabilities) -> Forest:
    """Each tree is checked as a lone one is. Anything that the estimator could not use is a ValueError."""
    state = read_object(state, "model", _KEYS)
    schema, classes = load_schema(state["schema"]), load_outputs(state["classes"], estimator)
    arrays, n_outputs = _load_arrays(state["arrays"]), state["n_outputs"]
    valid = is_int(n_outputs, 1, 2**31) and (not classes or n_outputs == len(classes))
    require(valid, "n_outputs", n_outputs, "the number of outputs")
    seeds = read_column(state["seeds"], "seeds", np.int64)
    require(len(seeds) and 0 <= seeds.min() <= seeds.max() < 2**32, "seeds", state["seeds"], "32-bit seeds")
    lengths = read_object(state["lengths"], "lengths", _WHOLE + _REAL)
    parts = {name: _parts(arrays[name], lengths[name], name, len(seeds)) for name in lengths}
    trees = [CompactTree(**{name: own[i] for name, own in parts.items()}) for i in range(len(seeds))]
    for tree in trees:
        full = _checked(tree, schema, classes, n_outputs, estimator)
    samplers = _load_samplers(state["samplers"], arrays["row_weights"], len(trees))
    for tree, sampler in zip(trees, samplers, strict=True):
        n_listed = tree.n_rows.sum() * estimator.is_survival
        if len(tree.rows) != n_listed or (
            n_listed and not (tree.rows.max() < sampler.n_rows and sampler is samplers[0])
        ):
            raise damaged("rows must list the training rows of each leaf of a survival tree, and no others")
    return Forest(
        schema,
        tuple(map(Member, trees, seeds.tolist(), samplers)),
        load_output(state, full, classes, estimator, samplers[0].n_rows),
        load_history(state, schema, full, estimator),
        _load_out_of_bag(state, arrays["oob_estimates"], samplers[0].n_rows, full.n_classes or n_outputs),
    )


def _load_arrays(stored: Any) -> dict[str, np.ndarray]:
    arrays = read_object(stored, "arrays", (*_WHOLE, *_REAL, "row_weights", "oob_estimates"))
    for name, array in arrays.items():
        types = ("u1",) if name == "flags" else ("u1", "u2", "u4", *("f4", "f8") * (name not in _WHOLE))
        if not (isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.str[1:] in types):
            raise damaged(f"{name} must be an array of one of the types {', '.join(types)}")
    return arrays


def _parts(array: np.ndarray, stored: Any, name: str, n_parts: int) -> list[np.ndarray]:
    lengths = read_column(stored, f"lengths.{name}", np.int64, n_parts)
    if not (0 <= lengths.min() <= lengths.max() <= len(array) and lengths.sum() == len(array)):
        raise damaged(f"the lengths of {name} do not add up to its {len(array)} entries")
    return np.split(array, lengths.cumsum()[:-1])


def _checked(
    tree: CompactTree, schema: Schema, classes: tuple[Classes, ...], n_outputs: int, estimator: Capabilities
) -> Tree:
    _check_lengths(tree, [len(output.labels) for output in classes], n_outputs)
    for name in "features", "labels", "n_rows":
        if getattr(tree, name).max(initial=0) >= 2**31:
            raise damaged(f"{name} has a number that is too large")
    if tree.n_targets.max(initial=0) > MOST_TARGETS or not np.isfinite(tree.targets).all():
        raise damaged(f"a leaf must keep at most {MOST_TARGETS} targets, all finite")
    if not np.isfinite(tree.observed).all():
        raise damaged("observed has a number that is not finite")
    try:
        with np.errstate(all="ignore"):  # What comes of damaged numbers is refused below.
            arrays = full_arrays(tree, len(classes))
    except ValueError as error:
        raise damaged(str(error)) from None
    full = build_tree(arrays, schema, classes, estimator)
    if not ((full.nodes["weight"] > 0) & np.isfinite(full.nodes["weight"])).all():
        raise damaged("a node's weight is 0 or infinite")
    return full


def _check_lengths(tree: CompactTree, n_classes: list[int], n_outputs: int) -> None:
    n_splits = np.count_nonzero(tree.flags & IS_SPLIT)
    n_leaves, n_counts = n_splits + 1, int(tree.n_counts.sum())
    is_monotonic = n_classes == [2] and len(tree.values) > 0
    is_in_full = is_monotonic or (not n_classes and len(tree.gains) > 0)
    width = is_monotonic if n_classes else n_outputs
    expected = {
        "flags": n_splits + n_leaves,
        **dict.fromkeys(("features", "thresholds"), n_splits),
        "n_levels": np.count_nonzero(tree.flags & IS_SUBSET),
        "levels": int(tree.n_levels.sum()),
        "n_rows": n_leaves,
        "values": n_leaves * width,
        **dict.fromkeys(("weights", "impurities"), 0 if n_classes else n_leaves),
        "n_counts": n_leaves if n_classes else 0,
        "n_targets": n_leaves if len(tree.n_targets) and not n_classes else 0,
        "targets": int(tree.n_targets.sum()),
        **dict.fromkeys(("labels", "label_weights"), n_counts),
        "inner_values": n_splits * width * is_in_full,
        **dict.fromkeys(("inner_impurities", "gains"), n_splits * (is_in_full and not n_classes)),
        "observed": 2 * len(tree.flags) * n_outputs if len(tree.observed) and not n_classes else 0,
    }
    for name, length in expected.items():
        if len(getattr(tree, name)) != length:
            raise damaged(f"a tree's {name} has {len(getattr(tree, name))} entries, but must have {length}")


def _load_samplers(stored: Any, weights: np.ndarray, n_members: int) -> list[Sampler]:
    """One for each tree."""
    require(type(stored) is list, "samplers", stored, "a list")
    samplers: list[Sampler] = []
    for entry in stored:
        fields = read_fields(entry, "a sampler", "n_trees", "n_rows", "n_drawn", "is_weighted")
        n_trees, n_rows, n_drawn, is_weighted = fields
        valid = is_int(n_trees, 1, n_members - len(samplers)) and is_int(n_rows, 1, 2**31 - 1)
        valid = valid and (n_drawn is None or is_int(n_drawn, 1, most_draws(n_rows)))
        require(valid and type(is_weighted) is bool, "a sampler", entry, "some trees' numbers of rows")
        own, weights = (weights[:n_rows], weights[n_rows:]) if is_weighted else (None, weights)
        if own is not None and not (
            len(own) == n_rows and 0 <= own.min() <= own.max() < np.inf and own.any()
        ):
            raise damaged("row_weights must have a finite weight for each row, and not only zeros")
        samplers += [Sampler(n_rows, n_drawn, own)] * n_trees
    if len(samplers) != n_members or len(weights):
        raise damaged("the samplers do not match the trees and row_weights")
    return samplers


def _load_out_of_bag(state: dict[str, Any], cells: np.ndarray, n_rows: int, width: int) -> OutOfBag | None:
    score = load_value(state["oob_score"], "oob_score")
    require(score is None or type(score) in (int, float), "oob_score", score, "null or a number")
    if len(cells) != (0 if score is None else n_rows * width):
        raise damaged("oob_estimates does not match oob_score and the number of rows")
    return None if score is None else OutOfBag(cells.astype(float).reshape(n_rows, width), score)
