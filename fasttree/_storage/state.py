"""A `Model` to and from its stored state: JSON types, with one-dimensional arrays for the long lists."""

from typing import Any

import numpy as np

from .._core.arena import COUNT, LEVEL, NODE, SURROGATE
from .._forest.forest_model import Forest
from .._input import Classes, Schema
from .._model.model import Model
from .._model.tree import Tree
from .estimators import ESTIMATORS, Capabilities
from .migrations import VERSION, migrate
from .soundness import build_tree
from .stored_forest import dump_forest, load_forest
from .stored_history import dump_history, load_history
from .stored_means import dump_observed, load_observed
from .stored_output import dump_output, load_output, load_outputs
from .stored_schema import dump_schema, load_schema
from .typed_values import damaged, read_column, read_object, read_structs, require

# The fields are spelled out so that no change to the engine's structs can change the format unnoticed.
_CONDITION = "kind", "n_children", "feature", "threshold"
_STRUCT_ARRAYS = {
    "nodes": (NODE, (*_CONDITION, "is_fine", "missing", "n_rows", "weight", "impurity", "gain")),
    "levels": (LEVEL, ("node", "rank", "code", "branch")),
    "surrogates": (SURROGATE, ("node", "kind", "feature", "threshold", "flipped", "agreement", "adjusted")),
    "counts": (COUNT, ("node", "label", "weight")),
}
_MODEL_KEYS = (
    *("schema", "classes", "criterion", "criterion_parameter", "max_features", "laplace", "risk", "prior"),
    *("costs", "class_factor", "ccp_alpha", "shrinkage", "cross_validation", "edits", "values"),
    *("means", "unconstrained", "gaps", "target_name", "is_class_weighted", "cutoff", "class_totals"),
    *("level_order", "advised_prune", "lifetimes"),
    *_STRUCT_ARRAYS,
)


def dump_pickled(model: Model | Forest) -> dict[str, Any]:
    return {"version": VERSION, "model": dump_model(model)}


def load_pickled(state: Any, estimator: str) -> Model | Forest:
    stored = read_object(migrate(state), "the pickle", ("version", "model"))["model"]
    return load_model(stored, ESTIMATORS[estimator])


def dump_model(model: Model | Forest) -> dict[str, Any]:
    if isinstance(model, Forest):
        return dump_forest(model)
    tree = model.tree
    return {
        "schema": dump_schema(model.schema),
        **dump_output(model.output),
        **dump_history(model.history),
        **{
            name: {field: np.ascontiguousarray(getattr(tree, name)[field]) for field in fields}
            for name, (_, fields) in _STRUCT_ARRAYS.items()
        },
        "values": [np.ascontiguousarray(column) for column in tree.values.T],
        **dump_observed(tree, model.criterion),
    }


def load_model(state: Any, estimator: Capabilities) -> Model | Forest:
    """Anything that the estimator could not use is a ValueError."""
    if estimator.is_forest:
        return load_forest(state, estimator)
    state = read_object(state, "model", _MODEL_KEYS)
    schema, classes = load_schema(state["schema"]), load_outputs(state["classes"], estimator)
    tree = _load_tree(state, schema, classes, estimator)
    output = load_output(state, tree, classes, estimator, int(tree.nodes["n_rows"][tree.is_leaf].sum()))
    tree = load_observed(state, tree, output.criterion)
    return Model(schema, tree, output, load_history(state, schema, tree, estimator))


def _load_tree(
    state: dict[str, Any], schema: Schema, classes: tuple[Classes, ...], estimator: Capabilities
) -> Tree:
    nodes, *others = (
        read_structs(state[name], name, fields, dtype) for name, (dtype, fields) in _STRUCT_ARRAYS.items()
    )
    require(type(state["values"]) is list, "values", state["values"], "a list")
    columns = [read_column(cells, "values", np.float64, len(nodes)) for cells in state["values"]]
    may_be_monotonic = estimator.is_monotonic and [len(output.labels) for output in classes] == [2]
    if len(columns) > may_be_monotonic if classes else not columns:
        raise damaged(f"this {estimator.name} cannot have {len(columns)} lists of values")
    values = np.column_stack(columns) if columns else np.empty((len(nodes), 0))
    return build_tree([nodes, values, *others], schema, classes, estimator)
