"""Each leaf's estimate beside what other rows show there: a gains table with confidence intervals."""

import numpy as np

from .._core.messages import quote, warn
from .._growth.dataset import unit_of
from .._model.model import Model
from .._model.row_sources import RowSource, ratio
from .._tables import Columns
from .display_options import Display, class_of_interest
from .intervals import Interval, Tally, effective_rows, mean_interval, rate_interval
from .node_sums import NodeSums, Sample, node_totals
from .quantiles import group_quantiles
from .rule_table import describe_ends


def validate(
    model: Model, rows: RowSource, summary: NodeSums, positive: int | None, display: Display, *, cases: bool
) -> Columns:
    """The model is `as_listed`, with all its leaves, and `summary` describes `rows` at its nodes.

    With `cases`, weights that are whole numbers count repeated rows.
    """
    tree, sums, (sizes, weights, divided) = model.tree, summary.sums, node_totals(model, summary)
    if isinstance(sums, Sample):
        means, (low, high) = np.where(weights > 0, sums.means[:, 0], np.nan), mean_interval(sums)
    else:
        case_unit = summary.unit if cases and summary.has_whole_weights else None
        events, means, (low, high) = _rates(sums.ends, len(tree), positive, case_unit)
    nodes = np.append(np.flatnonzero(tree.is_leaf), np.flatnonzero(~tree.is_leaf & (sizes > 0)))
    texts = describe_ends(model, nodes, divided, display.with_gaps(summary.gaps))
    estimates = np.concatenate([model.estimates(batch)[:, positive or 0] for batch in tree.batches(nodes)])
    order = np.argsort(-estimates, kind="stable")
    nodes, estimates = nodes[order], estimates[order]

    scaled = means[nodes] / unit_of(np.nan_to_num(means))  # so that totals stay finite
    shares, totals = weights[nodes].cumsum(), (weights[nodes] * np.nan_to_num(scaled)).cumsum()
    total = totals[-1] or np.nan
    observed, lift = means, scaled * (shares[-1] / total)
    if model.criterion.uses_medians:
        n = len(tree)  # The group after the nodes' own has all the rows.
        observed, low, high = group_quantiles(model, rows, np.array([np.arange(n), np.full(n, n)]))
        lift = observed[nodes] / (observed[n] or np.nan)
    with np.errstate(all="ignore"):  # An estimate may be 0, and a total may overflow.
        actual = weights * np.nan_to_num(means) if isinstance(sums, Sample) else events
        weight, actual = weights[nodes] * summary.unit, actual[nodes] * summary.unit
        expected, over_expected = weight * estimates, means[nodes] / estimates
    return Columns(
        node=model.ids.of_node[nodes],
        rule=texts[order],
        n_train=model.sizes(nodes) * tree.is_leaf[nodes],
        estimate=estimates,
        n=sizes[nodes],
        observed=observed[nodes],
        low=low[nodes],
        high=high[nodes],
        lift=lift,
        cum_share=shares / shares[-1],
        cum_capture=totals / total,
        weight=weight,
        actual=actual,
        expected=expected,
        ratio=over_expected,
    )


def checked_class(model: Model, display: Display) -> int | None:
    """The class whose rate `validate` is to show, or None for a regression."""
    if model.n_outputs > 1:
        raise ValueError(f"validate takes one output, but the model has {model.n_outputs}. Use rules(X, y).")
    if not model.classes:
        return None
    positive, names = class_of_interest(model, display.positive), quote(model.classes[0].labels.tolist())
    if positive is None:
        raise ValueError(f"validate needs a pos_label unless there are two classes. Give one of {names}.")
    return positive


def check_labels(model: Model, summary: NodeSums) -> None:
    if isinstance(summary.sums, Sample):
        return
    ends, names = summary.sums.ends, quote(model.classes[0].labels.tolist())
    n_unknown = round(ends["parts"][ends["label"] < 0].sum())
    if n_unknown == summary.n_rows:
        raise ValueError(f"No label in y is one of {names}. Give rows labelled like the training rows.")
    if n_unknown:
        warn(f"{n_unknown:,} labels in y are none of {names}. They count as not being pos_label.")


def _rates(
    ends: np.ndarray, n_nodes: int, label: int | None, case_unit: float | None
) -> tuple[np.ndarray, np.ndarray, Interval]:
    """Each node's weight of a class, its rate and an interval. With a `case_unit`, weights count rows."""
    marked, whole = (
        Tally(*(np.bincount(own["node"], own[field], n_nodes) for field in ("weight", "squares", "parts")))
        for own in (ends[ends["label"] == label], ends)
    )
    # The number of whole, unweighted rows that would give the rate as precisely.
    if case_unit is None:
        n = effective_rows(marked, whole)
    else:
        squares = np.bincount(ends["node"], ends["case_squares"], n_nodes)
        n = ratio(whole.weight, squares) * whole.weight * case_unit
    rates = np.minimum(ratio(marked.weight, whole.weight), 1)
    return marked.weight, rates, rate_interval(rates, n)
