"""A forest's ONNX graph.

A forest of thresholds is one `TreeEnsemble`. That operator has a mode for levels too, but ONNX Runtime
unrolls it by copying subtrees, which takes memory that grows exponentially with depth. So if a forest has
splits on levels, each tree is a Loop, as a lone tree is.
"""

from functools import reduce

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, numpy_helper

from ..._forest.forest_model import Forest
from ..._model.model import Model
from .descent import descend
from .graph import MAX_BYTES, ML_DOMAIN, Graph, describe, finish_model
from .inputs import describe_inputs, open_graph
from .outputs import describe_proba, first_best, label_tensors
from .steps import Steps

_BYTES_A_NODE = 80  # A step of a Loop takes this many, and one of `TreeEnsemble` fewer.
_SUM = 1  # among the operator's aggregate functions


def forest_to_onnx(forest: Forest) -> ModelProto:
    _check_size(forest)
    columns = sorted(forest.tested_columns) or [0]  # Even lone roots need the number of rows.
    graph, names, values = open_graph(forest, columns)
    has_subsets = any(len(member.tree.levels) for member in forest.members)
    add_up = _sum_of_loops if has_subsets else _sum_of_ensemble
    sums = add_up(graph, forest, dict(zip(columns, values, strict=True)))
    inputs, n_trees = describe_inputs(forest.schema.features, names, set(columns)), float(len(forest.members))
    if forest.classes:
        outputs = [_labels(graph, forest, graph.add("Div", sums, n_trees, outputs=["proba"]))]
        outputs.append(describe_proba(forest))
    else:
        outputs = [_prediction(graph, forest, graph.add("Div", sums, n_trees), np.dtype(float))]
    return finish_model(graph, inputs, outputs, ml_version=4 if has_subsets else 5)


def _check_size(forest: Forest) -> None:
    n_nodes = sum(len(member.tree.flags) for member in forest.members)
    n_levels = sum(len(member.tree.levels) for member in forest.members)
    total = n_nodes * (_BYTES_A_NODE + 4 * (forest.n_classes or forest.n_outputs)) + 16 * n_levels
    if total > MAX_BYTES:
        raise ValueError(
            f"This forest could take {total / 2**30:.1f} GiB in ONNX, which holds less than 2: it has "
            f"{n_nodes:,} nodes. Use fewer trees, or limit them with min_samples_leaf."
        )


def _sum_of_loops(graph: Graph, forest: Forest, value_of: dict[int, str]) -> str:
    def estimates(model: Model) -> str:
        steps = Steps(model, min(value_of))
        ends = descend(graph, steps, [value_of[column] for column in steps.columns]).step
        return graph.add("Gather", model.estimates(steps.ends), ends)

    return reduce(lambda total, more: graph.add("Add", total, more), map(estimates, forest.models()))


def _sum_of_ensemble(graph: Graph, forest: Forest, value_of: dict[int, str]) -> str:
    """A leaf of the operator adds one number to one sum. If ours need more, it gives their positions."""
    table = graph.add("Concat", *(graph.add("Unsqueeze", value, [1]) for value in value_of.values()), axis=1)
    # ONNX Runtime 1.22 takes a root for a leaf if its children, a leaf and a split, have the same number.
    # With two unused leaves in front, the leaf's number is always the greater.
    leaves = [np.zeros((2, forest.n_classes or forest.n_outputs))]
    nodes, roots, n_splits, n_leaves = [], [], 0, 2
    for model in forest.models():
        own, terms = _nodes(model, np.array(list(value_of)), n_splits, n_leaves)
        nodes.append(own)
        leaves.append(terms)
        roots.append(n_splits)
        n_splits, n_leaves = n_splits + len(own["splits"]), n_leaves + len(terms)
    terms = np.concatenate(leaves)
    is_direct = np.count_nonzero(terms, axis=1).max() <= 1
    if is_direct:
        targets, weights = (terms != 0).argmax(axis=1), terms.sum(axis=1)
    else:
        targets = np.append(0, np.arange(len(roots))).repeat(list(map(len, leaves)))
        weights = np.arange(n_leaves, dtype=float)
    fields = {f"nodes_{name}": np.concatenate([own[name] for own in nodes]) for name in nodes[0]}
    result = graph.add(
        "TreeEnsemble",
        table,
        domain=ML_DOMAIN,
        n_targets=terms.shape[1] if is_direct else len(roots),
        aggregate_function=_SUM,
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.zeros(n_splits, np.uint8)),  # "at most" is mode 0
        nodes_splits=numpy_helper.from_array(fields.pop("nodes_splits")),
        leaf_targetids=targets.tolist(),
        leaf_weights=numpy_helper.from_array(weights),
        **{name: field.astype(int).tolist() for name, field in fields.items()},
    )
    if is_direct:
        return result
    by_tree = graph.add("Gather", terms, graph.add("Cast", result, to=TensorProto.INT64))
    return graph.add("ReduceSum", by_tree, [1], keepdims=0)


def _nodes(
    model: Model, columns: np.ndarray, first_split: int, first_leaf: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A tree's part of the operator's lists, and its leaves' terms. A lone root becomes a needless split."""
    nodes, is_leaf = model.tree.nodes, model.tree.is_leaf
    terms = model.estimates(np.flatnonzero(is_leaf))
    if len(nodes) == 1:
        nodes, is_leaf, terms = nodes.repeat(3), np.array([False, True, True]), terms.repeat(2, axis=0)
        nodes["threshold"], nodes["end"] = 0, [3, 2, 3]
    splits = np.flatnonzero(~is_leaf)
    ids = np.where(is_leaf, first_leaf + is_leaf.cumsum(), first_split + (~is_leaf).cumsum()) - 1
    left, right = splits + 1, nodes["end"][splits + 1]
    return {
        "featureids": columns.searchsorted(nodes["feature"][splits]),
        "splits": nodes["threshold"][splits],
        "missing_value_tracks_true": nodes["missing"][splits] == 0,
        "truenodeids": ids[left],
        "trueleafs": is_leaf[left],
        "falsenodeids": ids[right],
        "falseleafs": is_leaf[right],
    }, terms


def _labels(graph: Graph, forest: Forest, proba: str) -> ValueInfoProto:
    output, labels = forest.probabilities, np.concatenate(label_tensors(forest))
    best = [
        graph.add("Unsqueeze", first_best(graph, proba, first + classes.tie_order, output.tie_tolerance), [1])
        for classes, first in zip(forest.classes, output.first_labels, strict=True)
    ]
    return _prediction(
        graph, forest, graph.add("Gather", labels, graph.add("Concat", *best, axis=1)), labels.dtype
    )


def _prediction(graph: Graph, forest: Forest, by_output: str, dtype: np.dtype) -> ValueInfoProto:
    if forest.n_outputs > 1:
        graph.add("Identity", by_output, outputs=["prediction"])
        return describe("prediction", dtype, "N", forest.n_outputs)
    graph.add("Squeeze", by_output, [1], outputs=["prediction"])
    return describe("prediction", dtype, "N")
