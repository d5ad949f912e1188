"""A model's `History` to and from its keys in the stored state."""

from typing import Any

import numpy as np

from .._input import Schema
from .._model.history import History
from .._model.tree import Tree
from .._tables import Columns
from .estimators import Capabilities
from .parameters import dump_value, load_value
from .typed_values import is_int, is_list, read_choice, read_column, read_fields, read_object, require

_PRUNING_TABLE = {
    "ccp_alpha": np.float64,
    "cp": np.float64,
    "n_leaves": np.int64,
    "train_loss": np.float64,
    "cv_loss": np.float64,
    "cv_se": np.float64,
    "chosen": np.bool_,
}


def dump_history(history: History) -> dict[str, Any]:
    table = history.cross_validation
    return {
        "target_name": history.target_name,
        "gaps": None if history.gaps is None else sorted(history.gaps),
        "is_class_weighted": history.is_class_weighted,
        "class_totals": history.class_totals,
        "level_order": [
            {"column": column, "codes": codes.tolist()} for column, codes in history.level_order.items()
        ],
        "advised_prune": history.advised_prune,
        "max_features": history.max_features,
        "risk": str(history.risk),
        "ccp_alpha": dump_value(float(history.ccp_alpha)),
        "cross_validation": None if table is None else {name: table[name] for name in _PRUNING_TABLE},
        "edits": [{key: dump_value(value) for key, value in edit.items()} for edit in history.edits],
    }


def load_history(state: dict[str, Any], schema: Schema, tree: Tree, estimator: Capabilities) -> History:
    """No format stores what the edits left behind, so it is worked out from their log."""
    max_features = state["max_features"]
    target_name = state["target_name"]
    edits = _load_edits(state["edits"])
    valid = max_features is None or (type(max_features) is int and max_features > 0)
    require(valid, "max_features", max_features, "null or a positive integer")
    require(target_name is None or type(target_name) is str, "target_name", target_name, "null or text")
    n_options = 1 + estimator.weighs_classes
    alphas = [_read_alpha(edit.get("ccp_alpha", 0), "the ccp_alpha of an edit") for edit in edits]
    return History(
        target_name=target_name,
        gaps=_load_gaps(state["gaps"], tree.n_columns),
        counts_cases=estimator.counts_cases,
        is_class_weighted=read_choice(state, "is_class_weighted", (False, True)[:n_options]),
        class_totals=_load_class_totals(state["class_totals"], tree.n_classes),
        level_order=_load_level_order(state["level_order"], schema),
        advised_prune=read_choice(state, "advised_prune", (None, "cv", "error_based")),
        max_features=max_features,
        risk=read_choice(state, "risk", ("impurity", "error")[:n_options]),
        ccp_alpha=_read_alpha(load_value(state["ccp_alpha"], "ccp_alpha"), "ccp_alpha"),
        cross_validation=_load_pruning_table(state["cross_validation"]),
        edits=edits,
        edited_alpha=max(alphas, default=0.0),
        is_cut_freely=any(
            edit["edit"] in ("snip", "simplified") or "held_out_rows" in edit for edit in edits
        ),
        is_reestimated=any(edit["edit"] == "reestimated" for edit in edits),
    )


def _load_gaps(columns: Any, n_columns: int) -> frozenset[int] | None:
    if columns is None:
        return None
    valid = is_list(columns, int) and all(0 <= column < n_columns for column in columns)
    require(valid, "gaps", columns, "null or a list of column positions")
    return frozenset(columns)


def _load_class_totals(cells: Any, n_classes: int) -> np.ndarray | None:
    if cells is None:
        return None
    require(n_classes, "class_totals", cells, "null for this model")
    totals = np.array(read_column(cells, "class_totals", np.float64, n_classes))
    require((np.isfinite(totals) & (totals >= 0)).all(), "class_totals", cells, "finite and not negative")
    return totals


def _load_level_order(stored: Any, schema: Schema) -> dict[int, np.ndarray]:
    require(is_list(stored, dict), "level_order", stored, "a list of objects")
    order = {}
    for entry in stored:
        column, cells = read_fields(entry, "an entry of level_order", "column", "codes")
        valid = is_int(column, 0, len(schema.features) - 1) and schema.n_levels[column] > 0
        require(valid, "level_order.column", column, "the position of a column of levels")
        codes = np.array(read_column(cells, "level_order.codes", np.int32, int(schema.n_levels[column])))
        require(
            np.array_equal(np.sort(codes), np.arange(len(codes))),
            "level_order.codes",
            cells,
            "each code once",
        )
        order[column] = codes
    return order


def _read_alpha(alpha: Any, what: str) -> float:
    valid = (isinstance(alpha, float) and alpha >= 0) or is_int(alpha, 0, 2**1023)
    require(valid, what, alpha, "a number of at least 0")
    return float(alpha)


def _load_pruning_table(stored: Any) -> Columns | None:
    if stored is None:
        return None
    stored = read_object(stored, "cross_validation", _PRUNING_TABLE)
    n_rows = len(read_column(stored["chosen"], "cross_validation.chosen", bool))
    table = Columns(
        (name, np.array(read_column(stored[name], f"cross_validation.{name}", dtype, n_rows)))
        for name, dtype in _PRUNING_TABLE.items()
    )
    alphas, sizes = table["ccp_alpha"], table["n_leaves"]
    require(table["chosen"].sum() == 1, "cross_validation.chosen", stored["chosen"], "true in one row")
    valid = (alphas >= 0).all() and (alphas[1:] <= alphas[:-1]).all()
    require(valid, "cross_validation.ccp_alpha", stored["ccp_alpha"], "descending and not negative")
    valid = sizes[0] == 1 and (sizes[1:] >= sizes[:-1]).all()
    require(valid, "cross_validation.n_leaves", stored["n_leaves"], "ascending from 1")
    return table


def _load_edits(edits: Any) -> tuple[dict[str, Any], ...]:
    valid = type(edits) is list and all(
        type(edit) is dict and type(edit.get("edit")) is str for edit in edits
    )
    require(valid, "edits", edits, "a list of objects that each name an edit")
    return tuple({key: load_value(value, "an edit") for key, value in edit.items()} for edit in edits)
