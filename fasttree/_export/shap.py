"""A model's Shapley values, in the form that the shap library takes."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._core.table import TableView
from .._forest.forest_model import Forest
from .._input import Feature
from .._input.containers import InputTable, open_features
from .._input.numeric import to_numbers
from .._input.parsing import parse_like
from .._model.model import Fitted, Model
from .._model.shapley import Explainer
from .._model.tree import Tree

_ROUNDING = 1e-12  # A node whose children have all but this share of its weight has lost none.


class ShapValues(Bunch):
    @property
    def values(self) -> np.ndarray:
        """In a plain Bunch, this attribute would be the method of a dict."""
        return self["values"]


def shap_values(model: Model | Forest, X: Any, table: TableView, n_threads: int) -> Bunch:
    """The values for the columns of `X`, in its order. `table` is `X` as it is encoded for the model."""
    given = open_features(X, keys_optional=True)
    names, positions = shown_columns(model, given)
    if isinstance(model, Forest):
        values, base_values = _mean_over_trees(model, table, n_threads)
    else:
        values, base_values = _in_training_order(model, table, n_threads)
    if positions != list(range(model.n_columns)):
        values = values[:, positions]
        values[:, np.less(positions, 0)] = 0
    features = [None if position < 0 else model.schema.features[position] for position in positions]
    return ShapValues(
        values=values, base_values=base_values, data=_data(given, features), feature_names=names
    )


def shown_columns(model: Fitted, given: InputTable) -> tuple[list[str], list[int]]:
    """The name of each column of the result, and its position in training or -1.

    They are those of the table, and then any tested ones that dicts leave out.
    """
    sources, features = model.schema.sources_in(given), model.schema.features
    position_of = {source: position for position, source in sources.items()}
    positions = [position_of.get(source, -1) for source in range(given.n_columns)]
    positions += sorted(model.tested_columns - sources.keys())
    names = [
        given.name(j) if position < 0 else features[position].name for j, position in enumerate(positions)
    ]
    return names, positions


def _data(given: InputTable, features: list[Feature | None]) -> np.ndarray:
    """The rows in the form that shap's plots take: numbers, or objects if some columns are text."""
    if given.matrix is not None:
        return given.matrix.toarray() if sparse.issparse(given.matrix) else np.array(given.matrix)
    columns = [np.full(given.n_rows, np.nan)] * len(features)
    for source in range(given.n_columns):
        with suppress(TypeError, ValueError):  # A column that the tree does not test may hold anything.
            column, feature = given.column(source), features[source]
            if column.is_strings and feature is not None and feature.kind != "text":
                column = parse_like(feature, column)
            is_text = column.kind == "text"
            columns[source] = (
                np.append(column.values, "missing")[column.codes] if is_text else to_numbers(column)
            )
    return np.column_stack(columns) if columns else np.empty((given.n_rows, 0))


def _mean_over_trees(forest: Forest, table: TableView, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    by_tree = (_in_training_order(model, table, n_threads) for model in forest.models())
    values, base_values = next(by_tree)
    for more_values, more_base_values in by_tree:
        values += more_values
        base_values += more_base_values
    return values / len(forest.members), base_values / len(forest.members)


def _in_training_order(model: Model, table: TableView, n_threads: int) -> tuple[np.ndarray, np.ndarray]:
    tree, rows = model.tree, np.arange(table.n_rows)
    tree.check_not_wide("shap_values", "use explain")
    values, base_values = _explain(tree, model.estimates(slice(None)), table, rows, n_threads)
    if model.output.normalizes and model.classes[0].n_declared > tree.n_classes:
        # A divided row's terms are mixed first, and only then scaled to add up to 1.
        divided = rows[~tree.is_leaf[tree.predictor.descend(table, n_threads, False)]]
        parts, bases = _explain(tree, model.terms(slice(None)), table, divided, n_threads)
        totals = (parts.sum(axis=1) + bases).sum(axis=1)
        values[divided], base_values[divided] = parts / totals[:, None, None], bases / totals[:, None]
    if not model.classes and model.n_outputs == 1:
        return values[:, :, 0], base_values[:, 0]
    return values, base_values


def _explain(
    tree: Tree, estimates: np.ndarray, table: TableView, rows: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' Shapley values, and for each the mean estimate that they start from."""
    weights, parents = tree.nodes["weight"], np.maximum(tree.parents, 0)
    shares = 1 / np.maximum(tree.nodes["n_children"][parents], 1)  # if re-estimation left the parent no row
    np.divide(weights, weights[parents], out=shares, where=weights[parents] > 0)
    own_shares = 1 - np.bincount(parents[1:], shares[1:], len(tree)).astype(float)
    own_shares[own_shares < _ROUNDING] = 0
    values = Explainer(tree, shares, own_shares, estimates).explain(table, rows, n_threads)
    return values, np.tile((own_shares * weights / weights[0]) @ estimates, (len(rows), 1))
