"""The report's one table of leaves, which is that of `validate`, `drift` or `rules`."""

from collections.abc import Container
from functools import partial
from typing import Any

import numpy as np

from ..._core.messages import show_rate
from ..._model.empty_leaves import with_empty_leaves
from ..._model.model import Model
from ..._model.row_sources import RowSource, ratio
from ..._tables import note_of
from ..captions import weight_note
from ..display_options import Display
from ..drift import count_by_node, drift
from ..formatting import printable
from ..node_predictions import class_names
from ..node_sums import NodeSums, as_listed
from ..pictures.colour_scales import ValueScale, show_count
from ..rule_table import rules
from ..survival_figures import is_survival, time_unit
from ..validation import validate
from .markup import Column, note, number_column, records, section, text_column

_SEARCH = '<input id="filter" type="search" placeholder="Filter rules" aria-label="Filter rules">'


def why_not_validated(model: Model, display: Display) -> str:
    """Why labelled rows get only the table of `rules`, or "" if they get that of `validate`."""
    if model.n_outputs > 1:
        return "The leaves of a tree with several outputs have no intervals."
    if model.classes and display.positive is None:
        return "Give pos_label to see one class's rate in each leaf, in training and held out."
    if model.n_leaves > (display.max_leaves or model.n_leaves):
        return "The tree has too many leaves to validate each here. Raise max_leaves, or prune it."
    return ""


def rule_section(model: Model, summary: NodeSums | None, display: Display, linked: Container[int]) -> str:
    """`linked` has the ids of the nodes that the page's tree shows."""
    found = rules(model, summary, display)

    def show_outputs(value: Any) -> str:
        values = value if isinstance(value, list) else [value]
        return "; ".join(printable(str(v)) if model.classes else f"{v:.6g}" for v in values)

    def column(name: str, values: Any) -> Column:
        if isinstance(values[0], list) or (name == "prediction" and model.classes):
            return text_column(name, map(show_outputs, values))
        if name == "median":
            unit, unit_name = time_unit(model)
            times = (
                values / np.timedelta64(1, "us") if unit_name else np.where(np.isinf(values), np.nan, values)
            )
            return number_column(f"{name} {unit_name}".rstrip(), times / unit, "{:,.6g}".format)
        form = {"support": "{:.2%}", "confidence": "{:.1%}", "lift": "{:.2f}"}.get(name, "{:.6g}")
        return number_column(name, values, show_count if name == "n" else form.format)

    remarks = [f"Counted on the {'training' if summary is None else 'held-out'} rows."]
    if display.positive is not None:
        remarks.append(f"Confidence and lift are those of {model.view(class_names)[0][display.positive]}.")
    if len(found["node"]) < model.n_leaves:
        remarks.append(f"The {len(found['node']):,} rules with most support, of {model.n_leaves:,}.")
    remarks.append("" if summary is None else why_not_validated(model, display))
    figures = [column(name, values) for name, values in found.items() if name not in ("node", "rule")]
    return section("rules", "Rules", _listing(found, figures, remarks, linked))


def drift_section(model: Model, rows: RowSource, display: Display, linked: Container[int]) -> str:
    model = as_listed(model, display.max_leaves)
    summary = count_by_node(model, rows)
    found = drift(model, summary, display)
    remarks = [f"On the {summary.n_rows:,} rows given.", note_of(found)]
    if len(found["node"]) > (display.max_leaves or np.inf):
        remarks.append(f"These are the {display.max_leaves:,} leaves that add most to it.")
        kept = np.sort(np.argsort(-found["psi"], kind="stable")[: display.max_leaves])
        found.update({name: values[kept] for name, values in found.items()})
    figures = [
        number_column("Share in training", found["share_train"], show_rate),
        number_column(f"Share of the {summary.counted} given", found["share"], show_rate),
        number_column("PSI", found["psi"], "{:.4f}".format),
    ]
    return section("drift", "Drift in each leaf", _listing(found, figures, remarks, linked))


def validation_section(
    model: Model, rows: RowSource, summary: NodeSums, display: Display, linked: Container[int], cases: bool
) -> str:
    model, positive = with_empty_leaves(model), display.positive
    found = validate(model, rows, summary, positive, display, cases=cases)
    nodes, estimates = found["node"], found["estimate"]
    trained = np.where(found["n_train"] > 0, _training_figures(model, nodes, positive), np.nan)
    show = ValueScale(estimates).show if positive is None else show_rate
    measure = "rate" if model.classes else "quantile" if model.criterion.uses_medians else "mean"
    measure = "hazard" if is_survival(model) else measure
    strays = (estimates < found["low"]) | (estimates > found["high"])
    source = "Re-estimation" if model.history.is_reestimated else "Training"

    def show_interval(low: float, high: float, is_stray: bool) -> str:
        return f"{'* ' if is_stray else ''}{show(low)} to {show(high)}"

    figures = []
    if positive is not None:
        names = model.view(class_names)[0]
        figures.append(text_column("Predicts", (names[label] for label in model.labels(nodes)[:, 0])))
    if not np.allclose(trained, estimates, rtol=1e-9, atol=0):
        figures.append(number_column("Estimate", estimates, show))
    figures += [
        number_column(f"{source} rows", found["n_train"], show_count),
        number_column(f"{source} {measure}", trained, show),
        number_column(f"Held-out {measure}", found["observed"], show),
        number_column("95% interval", found["low"], show_interval, found["high"], strays),
        number_column("Held-out rows", found["n"], show_count),
        *[number_column("Held-out weight", found["weight"], show_count)] * summary.is_weighted,
        number_column("Actual", found["actual"], _show_total),
        number_column("Expected", found["expected"], _show_total),
        number_column("Actual / expected", found["ratio"], "{:.2f}".format),
        number_column("Lift", found["lift"], "{:.2f}".format),
        number_column(f"{summary.counted.title()} so far", found["cum_share"], "{:.1%}".format),
        number_column(
            f"{'Total' if positive is None else 'Caught'} so far", found["cum_capture"], "{:.1%}".format
        ),
    ]
    if positive is not None:
        subject = f"The rate of {model.view(class_names)[0][positive]}"
    else:
        subject = "The relative hazard" if is_survival(model) else "The target"
    remarks = [
        f"{subject} in each leaf, highest estimate first.",
        "A star marks an interval that does not hold the leaf's estimate." * bool(strays.any()),
        weight_note(model),
        "A row's weight includes its exposure, and the totals are of events." * is_survival(model),
    ]
    return section("validation", "Validation of each leaf", _listing(found, figures, remarks, linked))


def _listing(found: Any, figures: list[Column], remarks: list[str], linked: Container[int]) -> str:
    nodes = number_column("Node", found["node"], partial(link_to_node, linked))
    listed = records([nodes, text_column("Rule", found["rule"]), *figures])
    return f'{note(" ".join(filter(None, remarks)))}<p class="controls">{_SEARCH}</p>{listed}'


def link_to_node(linked: Container[int], node: int) -> str:
    return f'<a href="#node-{node}">{node}</a>' if node in linked else str(node)


def _show_total(total: float) -> str:
    return "-" * bool(total < 0) + show_count(abs(total))


def _training_figures(model: Model, nodes: np.ndarray, positive: int | None) -> np.ndarray:
    """Each node's own estimate or rate, before any constraint, shrinkage, prior or smoothing."""
    tree = model.tree
    if positive is None:
        return (tree.unconstrained if model.criterion.uses_medians else tree.means)[nodes, 0]
    events = np.concatenate([tree.class_weights(batch)[:, positive] for batch in tree.batches(nodes)])
    return ratio(events, tree.nodes["weight"][nodes])
