"""The report's section on the result of `stability`."""

from collections.abc import Container
from functools import partial
from typing import Any

import numpy as np

from ..._core.messages import quote, show_rate
from ..._model.model import Model
from ..._tables import note_of
from ..formatting import column_names, printable, show_rounded
from ..pictures.colour_scales import show_count
from .leaf_tables import link_to_node
from .markup import note, number_column, section, table, text_column

_MOST_COLUMNS = 20
_DIGITS = 4  # of a threshold


def check_stability(model: Model, result: Any) -> None:
    if not (isinstance(result, dict) and result.keys() >= {"splits", "features", "changed"}):
        raise TypeError(f"stability is {quote(result)}. Give the result of this tree's method stability.")
    nodes, splits = np.flatnonzero(~model.tree.is_leaf), result["splits"]
    names = column_names(model.schema.features, model.tree.nodes["feature"][nodes])
    if list(splits["feature"]) != names or not np.array_equal(splits["node"], model.ids.of_node[nodes]):
        raise ValueError("stability describes a tree with other splits. Call stability on this one.")


def stability_section(model: Model, result: Any, linked: Container[int]) -> str:
    """Only the splits that the page's tree shows are listed."""
    remark = (
        "The tree was fitted again, at its own size, on bootstrap samples of its rows. "
        f"{note_of(result['splits'])} {_describe_changes(model, result['changed'])}"
    )
    both = f"<div>{_splits(model, result['splits'], linked)}</div><div>{_features(result['features'])}</div>"
    return section("stability", "Stability", f'{note(remark)}<div class="pair">{both}</div>')


def _describe_changes(model: Model, changed: np.ndarray) -> str:
    if model.classes:
        return f"On average, a refit predicts another class for {show_rate(changed.mean())} of the rows."
    means = "; ".join(map(show_count, np.atleast_1d(changed.mean(axis=0))))
    return f"On average, the refits' estimates for a row have a standard deviation of {means}."


def _splits(model: Model, splits: Any, linked: Container[int]) -> str:
    shown = np.flatnonzero([node in linked for node in splits["node"]])
    if not len(shown):
        return note("The tree has no splits.")
    ids, conditions, same, lows, highs = (
        np.asarray(splits[name])[shown] for name in ("node", "condition", "same_feature", "low", "high")
    )

    def show_range(column: int, *ends: float) -> str:
        feature = model.schema.features[column]
        texts = dict.fromkeys(
            show_rounded(feature, end, _DIGITS, [other for other in ends if other != end]) for end in ends
        )
        return "" if np.isnan(ends[0]) else " to ".join(texts)

    columns = model.tree.nodes["feature"][~model.tree.is_leaf][shown].tolist()
    listed = [
        number_column("Node", ids, partial(link_to_node, linked)),
        text_column("Split", conditions),
        number_column("Same column", same, show_rate),
        text_column("90% of thresholds", map(show_range, columns, lows.tolist(), highs.tolist())),
    ]
    return f'<div class="scroll tall">{table(listed)}</div>'


def _features(features: Any) -> str:
    used, at_root = np.asarray(features["used"]), np.asarray(features["at_root"])
    order = np.lexsort((-at_root, -used))[: np.count_nonzero(used)]
    shown = order[:_MOST_COLUMNS]
    columns = [
        text_column("Column", (printable(features["feature"][column]) for column in shown)),
        number_column("Used", used[shown], show_rate),
        number_column("At the root", at_root[shown], show_rate),
    ]
    return table(columns) + note(
        f"The refits use {len(order) - len(shown):,} more columns." * (len(order) > len(shown))
    )
