"""A tree's ONNX graph, and its outputs."""

import numpy as np
from onnx import ModelProto, ValueInfoProto

from ..._input import Feature
from ..._model.model import Model
from .descent import Parts, descend
from .graph import MAX_BYTES, Graph, describe, finish_model
from .inputs import describe_inputs, open_graph
from .outputs import describe_proba, first_best, label_tensors
from .steps import Steps


def tree_to_onnx(model: Model) -> ModelProto:
    steps, features = Steps(model), model.schema.features
    _check_size(model, steps, [features[column] for column in steps.columns])
    graph, names, values = open_graph(model, steps.columns)
    parts = descend(graph, steps, values)
    if not model.classes:
        outputs = [_answer(graph, "prediction", model.estimates(steps.ends), parts.step)]
    elif model.tree.divides:
        shape = graph.add("Shape", names[steps.columns[0]])
        outputs = _divided_outputs(graph, model, steps.ends, parts, shape)
    else:
        labels = _of_outputs(model, model.labels(steps.ends))
        graph.add("Gather", model.estimates(steps.ends), parts.step, outputs=["proba"])
        outputs = [_answer(graph, "prediction", labels, parts.step), describe_proba(model)]
    return finish_model(graph, describe_inputs(features, names, set(steps.columns)), outputs, ml_version=4)


def _check_size(model: Model, steps: Steps, features: list[Feature]) -> None:
    def size(values: tuple | list) -> int:
        return sum(len(value.encode()) + 6 if isinstance(value, str) else 8 for value in values)

    n_ends, width = len(steps.ends), model.tree.n_classes or model.n_outputs
    levels = sum(size(feature.levels) + 8 * len(feature.levels) for feature in features if feature.levels)
    longest_labels = sum(max(size([label]) for label in classes.labels.tolist()) for classes in model.classes)
    width *= 1 + model.output.normalizes  # The scores that rank the classes are then stored too.
    table = sum(field.nbytes for field in steps.table.values())
    total = table + 16 * len(steps.by_level) + levels + n_ends * (8 * width + longest_labels)
    if total > MAX_BYTES:
        raise ValueError(
            f"This tree would take {total / 2**30:.1f} GiB in ONNX, which holds less than 2: it has "
            f"{n_ends:,} leaves of {width:,} numbers each. Prune it, or limit it with max_leaf_nodes."
        )


def _of_outputs(model: Model, codes: np.ndarray) -> np.ndarray:
    """The labels of rows x outputs of codes. If any output has text, all are written as text."""
    outputs = label_tensors(model)
    return np.column_stack([labels[column] for labels, column in zip(outputs, codes.T, strict=True)])


def _answer(graph: Graph, name: str, answers: np.ndarray, positions: str) -> ValueInfoProto:
    """An output that has some of the rows of `answers`. It is a vector if they have one column."""
    width = answers.shape[1]
    if width > 1:  # ONNX Runtime gathers only the first string of each row, so this takes single cells.
        starts = graph.add("Mul", graph.add("Unsqueeze", positions, [1]), width)
        positions = graph.add("Add", starts, np.arange(width))
    graph.add("Gather", answers.ravel(), positions, outputs=[name])
    return describe(name, answers.dtype, *(("N", width) if width > 1 else ("N",)))


def _divided_outputs(
    graph: Graph, model: Model, ends: np.ndarray, parts: Parts, shape: str
) -> list[ValueInfoProto]:
    """C4.5's outputs. `shape` is that of an input."""
    sums = _sum_parts(graph, model.terms(ends), parts, shape)
    if model.output.normalizes:
        graph.add("Div", sums, graph.add("ReduceSum", sums, [1]), outputs=["proba"])
    else:
        graph.add("Identity", sums, outputs=["proba"])
    scores, order, tolerance = model.probabilities.ranking(model.tree, ends)
    totals = sums if np.array_equal(scores, model.terms(ends)) else _sum_parts(graph, scores, parts, shape)
    code = first_best(graph, totals, order, tolerance)
    # A row that reaches its end whole has that end's class, with no allowance for rounding.
    end, share = (graph.add("Slice", name, [0], shape) for name in (parts.step, parts.share))
    of_end = graph.take(model.labels(ends)[:, 0].astype("i8"), end)
    code = graph.add("Where", graph.add("Equal", share, 1.0), of_end, code)
    return [_answer(graph, "prediction", label_tensors(model)[0][:, None], code), describe_proba(model)]


def _sum_parts(graph: Graph, of_ends: np.ndarray, parts: Parts, shape: str) -> str:
    """For each row, the sum over its parts of the part's share times its end's row of `of_ends`."""
    share, row = (graph.add("Unsqueeze", name, [1]) for name in (parts.share, parts.row))
    terms = graph.add("Mul", graph.add("Gather", of_ends, parts.step), share)
    zeros = graph.filled(graph.add("Concat", shape, [of_ends.shape[1]], axis=0), 0.0)
    rows = graph.add("Expand", row, graph.add("Shape", terms))
    return graph.add("ScatterElements", zeros, rows, terms, axis=0, reduction="add")
