"""Builds an ONNX graph from expressions, naming the values in between."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

ML_DOMAIN = "ai.onnx.ml"
MAX_BYTES = 2**31 - 2**20  # A protocol buffer holds less than 2 GiB, and the operators take some of that.
_IR_VERSIONS = {4: 9, 5: 10}  # the first that has each version of the ML operators


def describe(name: str, dtype: Any, *shape: int | str | None) -> ValueInfoProto:
    """An input or an output. A string in `shape` names a length, and None leaves one open."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


class Graph:
    """`names` gives names that nothing else has. A graph and those inside it share them."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[NodeProto] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, outputs: list[str] | None = None, **attributes: Any) -> str:
        """Add an operator and return its first output. An input is a value's name, or else a constant."""
        named = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = outputs or [next(self.names)]
        self._nodes.append(helper.make_node(operator, named, outputs, **attributes))
        return outputs[0]

    def constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), next(self.names)))
        return self._constants[-1].name

    def take(self, vector: Any, positions: str) -> str:
        """The cells of a vector. Runtimes do this faster than they do the more general Gather."""
        return self.add("GatherElements", vector, positions)

    def look_up(self, name: str, keys: np.ndarray, values: np.ndarray, default: float) -> str:
        """The value of each key, from a hash table."""
        tensors = {
            "keys_tensor": keys,
            "values_tensor": values,
            "default_tensor": np.array([default], values.dtype),
        }
        attributes = {attribute: numpy_helper.from_array(array) for attribute, array in tensors.items()}
        return self.add("LabelEncoder", name, domain=ML_DOMAIN, **attributes)

    def filled(self, shape: str, value: float) -> str:
        return self.add("Expand", value, shape)

    def finish(self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)


def finish_model(
    graph: Graph, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto], *, ml_version: int
) -> ModelProto:
    return helper.make_model(
        graph.finish("fasttree", inputs, outputs),
        ir_version=_IR_VERSIONS[ml_version],
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(ML_DOMAIN, ml_version)],
        producer_name="fasttree",
    )
