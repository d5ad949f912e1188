"""The tree as text, one line a node."""

import math
from collections.abc import Iterator

import numpy as np

from .._core.enums import Route
from .._model.empty_leaves import with_empty_leaves
from .._model.model import Model
from .captions import text_notes
from .display_options import Display
from .node_predictions import describe_moves, describe_predictions
from .node_table import describe_conditions, impurities
from .reachable_values import ReachableValues
from .shown_nodes import ShownNode, ShownTree, node_figures
from .wording import Wording

_ROUTES = {int(Route.DIVIDE): "is divided among the branches", int(Route.STOP): "stops here"}


def to_text(model: Model, display: Display) -> str:
    lines = _lines(with_empty_leaves(model, display.max_depth), display)
    return "\n".join([*lines, *text_notes(model, display)])


def _lines(model: Model, display: Display) -> Iterator[str]:
    """The nodes' lines, straight from the arrays, which takes half the time of a `ShownTree`."""
    tree, reachable, wording = model.tree, ReachableValues(model), Wording(model, display)
    ids, _, _, n_below, _ = model.view(node_figures)
    nodes = np.flatnonzero(tree.depths <= (math.inf if display.max_depth is None else display.max_depth))
    depths, fields = tree.depths[nodes].tolist(), tree.nodes[nodes]
    for node, depth, lead, condition, size, prediction, move in zip(
        nodes.tolist(),
        depths,
        _leads(depths, (fields["end"] == tree.nodes["end"][tree.parents[nodes]]).tolist()),
        describe_conditions(nodes, reachable, wording),
        _describe_sizes(
            model, nodes, fields["n_rows"].tolist(), model.output.row_weights(tree)[nodes].tolist(), display
        ),
        describe_predictions(model, nodes, display.positive),
        describe_moves(model, nodes, display.positive),
        strict=True,
    ):
        line = f"{lead}[{ids[node]}] {condition}: {size} -> {prediction}{move and ', '}{move}"
        if n_below[node] and (route := _describe_missing(model, reachable, wording, node)):
            line += f"; {route}"
        yield (
            f"{line} ... {n_below[node]:,} more nodes"
            if depth == display.max_depth and n_below[node]
            else line
        )


def _leads(depths: list[int], is_last: list[bool]) -> list[str]:
    """What starts the line of each node in pre-order, given whether it is its parent's last child."""
    leads, indents = [""], {0: ""}
    for depth, last in zip(depths[1:], is_last[1:], strict=True):
        indent = indents[depth - 1]
        leads.append(indent + ("`- " if last else "|- "))
        indents[depth] = indent + ("   " if last else "|  ")
    return leads


def describe_items(shown: ShownTree, display: Display) -> Iterator[tuple[ShownNode, str, str, str]]:
    """Each item with its condition, its size (and on request its impurity and gain), and its prediction."""
    model, items = shown.model, shown.items
    wording, nodes = Wording(model, display), np.array([item.node for item in items])
    conditions = [
        "all rows" if item.condition is None else wording.describe(item.condition) for item in items
    ]
    sizes = _describe_sizes(
        model, nodes, [item.n_rows for item in items], [item.weight for item in items], display
    )
    distinct, inverse = np.unique(nodes, return_inverse=True)
    predictions = np.array(describe_predictions(model, distinct, display.positive), object)[inverse]
    return zip(items, conditions, sizes, predictions.tolist(), strict=True)


def _describe_sizes(
    model: Model, nodes: np.ndarray, n_rows: list[int], weights: list[float], display: Display
) -> list[str]:
    """Each line's rows, their weight where that differs, and on request its node's impurity and gain."""
    sizes = [
        f"n={n}" if n == w else _describe_weight(model, n, w) for n, w in zip(n_rows, weights, strict=True)
    ]
    if display.impurity:
        form = ".3g" if model.classes else ".6g"
        for name, figures in zip((model.criterion.name, "gain"), impurities(model), strict=True):
            sizes = [
                f"{size}, {name}={figure:{form}}" if weight and not math.isnan(figure) else size
                for size, weight, figure in zip(sizes, weights, figures[nodes].tolist(), strict=True)
            ]
    return sizes


def _describe_weight(model: Model, n_rows: int, weight: float) -> str:
    """C4.5 counts cases, which may be fractions."""
    shown = f"{weight:.0f}" if 1e5 <= weight < 1e15 else f"{weight:.6g}"
    return f"n={shown}" if model.history.counts_cases else f"n={n_rows}, weight={shown}"


def describe_missing(shown: ShownTree, node: int, display: Display) -> str:
    """What an inner node does with a missing value, unless a child's condition or a caption says so."""
    return _describe_missing(shown.model, shown.reachable, Wording(shown.model, display), node)


def _describe_missing(model: Model, reachable: ReachableValues, wording: Wording, node: int) -> str:
    splits = reachable.splits
    route, column = splits.missing[node], splits.columns[node]
    if route >= 0 and not splits.has_surrogates[node]:
        return ""
    arriving = reachable.at(node, column)
    unlisted = splits.has_unlisted(node, arriving.codes or frozenset())
    if not (unlisted or (arriving.missing and wording.shows_missing(column))):
        return ""
    subject = f"a missing {'or other ' * unlisted}{wording.name(column)}"
    if route < 0:
        return f"{subject} {_ROUTES[route]}"
    ids = model.ids.of_node[splits[node].children].tolist()
    routes = [
        f"[{ids[0]}] if {wording.describe(left)}, [{ids[1]}] if {wording.describe(right)}"
        for left, right in reachable.surrogates(node)
    ]
    return f"{subject} goes to {', else '.join(routes)}, else [{ids[route]}]"
