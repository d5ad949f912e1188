"""The classes among the outputs of a model's ONNX graph."""

import numpy as np
from onnx import TensorProto, ValueInfoProto

from ..._input.numeric import as_reals
from ..._model.model import Fitted
from .graph import Graph, describe


def label_tensors(model: Fitted) -> list[np.ndarray]:
    """Each output's classes in a type that ONNX has. If any output has text, all are written as text."""
    outputs = [_as_tensor(classes.labels) for classes in model.classes]
    if any(labels.dtype == object for labels in outputs):
        return [np.array(list(map(str, labels)), object) for labels in outputs]
    return outputs


def _as_tensor(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "mM":
        return as_reals(labels).astype("f8")
    if labels.dtype.kind == "O" and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    return labels if labels.dtype.kind in "biuf" else np.array(list(map(str, labels)), object)


def describe_proba(model: Fitted) -> ValueInfoProto:
    return describe("proba", "f8", "N", model.n_classes)


def first_best(graph: Graph, scores: str, order: np.ndarray, tolerance: float) -> str:
    """For each row, the first column in `order` whose score is within `tolerance` of their highest."""
    scores = graph.add("Gather", scores, order.astype("i8"), axis=1)
    is_tied = graph.add(
        "GreaterOrEqual", scores, graph.add("Sub", graph.add("ReduceMax", scores, [1]), tolerance)
    )
    first = graph.add("ArgMax", graph.add("Cast", is_tied, to=TensorProto.INT32), axis=1, keepdims=0)
    return graph.take(order.astype("i8"), first)
