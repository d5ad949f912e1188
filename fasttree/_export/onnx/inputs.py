"""The inputs of a model's ONNX graph, and how the graph reads them."""

from itertools import count

import numpy as np
from onnx import ValueInfoProto, helper

from ..._input.feature import Feature, Features
from ..._model.model import Fitted
from .graph import Graph, describe

# A sparse matrix may have millions of columns, and a runtime spends time on each input, used or not.
_MOST_UNNAMED = 10_000


def open_graph(model: Fitted, columns: list[int]) -> tuple[Graph, dict[int, str], list[str]]:
    """A new graph, the name of each of its inputs, and these columns as the engine sees them."""
    features, prefix = model.schema.features, "ft"
    names = _input_names(features, columns, ("prediction", "proba") if model.classes else ("prediction",))
    while any(name.startswith(prefix) for name in names.values()):
        prefix += "_"
    graph = Graph(f"{prefix}{number}" for number in count())
    return graph, names, [_read(graph, features[column], names[column]) for column in columns]


def _input_names(features: Features, needed: list[int], outputs: tuple[str, ...]) -> dict[int, str]:
    """The name of each column's input. It does not depend on the tree, so that a refit keeps it."""
    if features.headers is None and len(features) > _MOST_UNNAMED:
        return {column: features[column].name for column in needed}
    names = {column: feature.name for column, feature in enumerate(features)}
    forbidden = {"", *outputs}
    taken = {*forbidden, *names.values()}
    for column, own in names.items():
        name = own.encode(errors="backslashreplace").decode()  # UTF-8 has no lone surrogates.
        if name != own or name in forbidden:
            while name in taken:
                name += "_"
            taken.add(name)
            names[column] = name
    return names


def describe_inputs(features: Features, names: dict[int, str], needed: set[int]) -> list[ValueInfoProto]:
    inputs = []
    for column, name in names.items():
        given = describe(name, _input_type(features[column]), "N")
        if column not in needed:  # It may be left out. A default would make ONNX Runtime log a warning.
            given = helper.make_value_info(name, helper.make_optional_type_proto(given.type))
        inputs.append(given)
    return inputs


def _read(graph: Graph, feature: Feature, name: str) -> str:
    """An input as the engine sees it. A level becomes its code, and any other value of its column NaN."""
    if feature.levels is None:
        return name
    levels: np.ndarray = np.array(feature.levels, _input_type(feature))
    if feature.kind != "text" and len(np.unique(levels)) < len(levels):
        raise ValueError(
            f"Column {feature.name!r} has levels that are the same as doubles, which is how ONNX takes them. "
            "Convert the column to text and fit again."
        )
    if not len(levels):  # Only a lone root's input can be an empty column.
        return graph.filled(graph.add("Shape", name), np.nan)
    if feature.dtype in ("float16", "float32"):
        name = _rounded(graph, name, np.finfo(feature.dtype))
    return graph.look_up(name, levels, np.arange(len(levels), dtype="f8"), np.nan)


def _input_type(feature: Feature) -> type:
    return object if feature.kind == "text" else np.float64


def _rounded(graph: Graph, name: str, narrow: np.finfo) -> str:
    """Doubles rounded to the nearest values of a narrower type, with ties to even.

    Cast would not do: ONNX Runtime goes to float16 by way of float32, and so rounds twice.
    """
    scaled = graph.add("Mul", name, 2.0 ** (52 - narrow.nmant) + 1)  # Veltkamp's splitting
    normal = graph.add("Sub", scaled, graph.add("Sub", scaled, name))
    spacing = float(narrow.smallest_subnormal)
    subnormal = graph.add("Mul", graph.add("Round", graph.add("Div", name, spacing)), spacing)
    size = graph.add("Abs", name)
    finite = graph.add("Where", graph.add("Less", size, float(narrow.smallest_normal)), subnormal, normal)
    overflows = graph.add("GreaterOrEqual", size, (float(narrow.max) + 2.0**narrow.maxexp) / 2)
    return graph.add("Where", overflows, graph.add("Mul", name, np.inf), finite)
