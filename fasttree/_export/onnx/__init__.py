"""A model as an ONNX graph. Importing this needs the `onnx` extra.

A tree's graph is a Loop that moves every row one step down. `TreeEnsemble` cannot divide a row, and its nodes
form a tree, so each surrogate would need its own copy of both subtrees. Only a forest of thresholds uses it.
"""

from onnx import ModelProto

from ..._forest.forest_model import Forest
from ..._model.model import Model
from .forest_graph import forest_to_onnx
from .model_graph import tree_to_onnx


def to_onnx(model: Model | Forest) -> ModelProto:
    return forest_to_onnx(model) if isinstance(model, Forest) else tree_to_onnx(model)
