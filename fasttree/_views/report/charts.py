"""The report's charts of held-out rows: gains, ROC and calibration."""

import math

import numpy as np

from ..._core.messages import show_rate
from ..._model.model import Model
from ..._model.row_sources import RowSource
from ..node_predictions import class_names
from ..node_sums import Sample
from ..pictures.colour_scales import ValueScale, class_colours
from ..pictures.colours import BLUE, INK
from ..pictures.line_chart import Axis, Chart, Dot, Line
from ..quantiles import group_quantiles
from ..scores import Outcomes, cumulative_shares

_MOST_DOTS = 20
_DOTS_NOTE = "A dot is the rows with one estimate, or with similar ones. Larger dots have more {}."


def class_charts(
    model: Model, output: int, outcomes: Outcomes, positive: int | None, counted: str
) -> list[Chart]:
    """The charts of the class of interest, or of each of the commonest classes against the rest.

    `counted` is the word for what a share is of: "rows" or "weight".
    """
    y, predicted, weights, probabilities, _ = outcomes
    colours = class_colours(model, output) if positive is None else {positive: BLUE}
    labels = [label for label in colours if 0 < np.count_nonzero(y == label) < len(y)]
    if not labels:
        return []
    threshold = None if positive is None else model.probabilities.threshold(positive)
    rule = "the tree" if threshold is None else f"cut-off {show_rate(threshold)}:"
    gains = Chart(
        "Gains", _shares(f"share of {counted}, likeliest first"), _shares("share of the class caught")
    )
    gains.notes += ["A dot marks the tree's own predictions of a class."] * (len(labels) > 1)
    roc, dots = Chart("ROC", _shares("false positive rate"), _shares("true positive rate (recall)")), []
    for label in labels:
        name, colour = model.view(class_names)[output][label], colours[label]
        estimates, amounts, curve = probabilities[:, label], outcomes.amounts(label), outcomes.curve(label)
        gains.lines.append(Line(curve.flagged, curve.true_positives, colour, name))
        roc.lines.append(
            Line(curve.false_positives, curve.true_positives, colour, f"{name}, AUC {curve.auc:.3f}")
        )
        flagged, alarms, recall = (float(np.average(predicted == label, weights=own)) for own in amounts)
        for chart, x, tip in [
            (
                gains,
                flagged,
                f"flags {show_rate(flagged)} of {counted} and catches {show_rate(recall)} of {name}",
            ),
            (roc, alarms, f"flags {show_rate(recall)} of {name} and {show_rate(alarms)} of the rest"),
        ]:
            dot = Dot(x, recall, colour, tip, radius=4.5)
            chart.dots.append(dot if len(labels) > 1 else dot._replace(colour=INK, name=f"{rule} {tip}"))
        dots += _calibration_dots(estimates, y == label, weights, colour, name, counted)
    gains.add_diagonal("chance")
    roc.add_diagonal("chance")
    # The rates of a rare class would huddle in a corner if the axes went to 100%.
    top = min(1.08 * max(threshold or 0, *(max(dot.x, dot.y) for dot in dots)), 1)
    x_axis, y_axis = _shares("predicted probability", top), _shares("observed rate", top)
    calibration = Chart("Calibration", x_axis, y_axis, [_DOTS_NOTE.format(counted)], dots=dots)
    calibration.add_diagonal("observed = predicted")
    if threshold is not None:
        calibration.add_vertical(threshold, f"cut-off {show_rate(threshold)}")
    return [gains, roc, calibration]


def value_charts(model: Model, output: int, sample: Sample, rows: RowSource, counted: str) -> list[Chart]:
    """`sample` describes the `rows` at each node."""
    leaves, quantile = np.flatnonzero(sample.weight), model.criterion.quantile
    estimates, weights = model.estimates(leaves)[:, output], sample.weight[leaves]
    actual = means = sample.means[leaves, output]
    if quantile is not None:
        groups = np.zeros(len(model.tree), np.intp)
        groups[leaves] = _similar_estimates(estimates, weights)
        actual = group_quantiles(model, rows, groups[None], output)[0, groups[leaves]]
    name = "actual mean" if quantile is None else f"actual {quantile:g} quantile"
    dots = _calibration_dots(estimates, actual, weights, BLUE, "", counted)
    values = np.clip([(dot.x, dot.y) for dot in dots], -1e307, 1e307)
    low, high, show = float(values.min()), float(values.max()), ValueScale(values).show
    margin = 0.05 * max(high - low, 1e-12 * abs(high)) or 1.0
    x_axis, y_axis = (Axis.linear(title, low - margin, high + margin, show) for title in ("expected", name))
    calibration = Chart("Actual against expected", x_axis, y_axis, [_DOTS_NOTE.format(counted)], dots=dots)
    calibration.add_diagonal("actual = expected")
    if sample.least[:, output].min() < 0 or not means.any():
        return [calibration]
    gains = Chart(
        "Gains", _shares(f"share of {counted}, highest estimate first"), _shares("share of the total")
    )
    gains.notes.append("How much of the target's total lies in the rows that are ranked highest.")
    shares, captured = cumulative_shares(estimates, weights, means / means.max() * weights)
    gains.lines.append(Line(shares, captured, BLUE, "this tree"))
    gains.add_diagonal("chance")
    return [calibration, gains]


def _similar_estimates(estimates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's group. There is one for each estimate or, if many, for each run of about equal weight."""
    ranks = np.unique(estimates, return_inverse=True)[1]
    shares = np.bincount(ranks, weights / weights.sum())
    if len(shares) <= _MOST_DOTS:
        return ranks
    runs = ((shares.cumsum() - shares / 2) * _MOST_DOTS).astype(np.intp).clip(max=_MOST_DOTS - 1)
    return np.unique(runs, return_inverse=True)[1][ranks]


def _calibration_dots(
    estimates: np.ndarray, actual: np.ndarray, weights: np.ndarray, colour: str, name: str, counted: str
) -> list[Dot]:
    """A dot for each group of similar estimates, at their mean and at that of the `actual` values."""
    groups, dots = _similar_estimates(estimates, weights), list[Dot]()
    totals = np.bincount(groups, weights)
    means = (np.bincount(groups, weights / totals[groups] * values) for values in (estimates, actual))
    for x, y, share in zip(*means, totals / totals.sum(), strict=True):
        tip = f"expected {x:.6g}, observed {y:.6g}, in {show_rate(share)} of {counted}"
        dots.append(Dot(x, y, colour, tip, "" if dots else name, 2 + 6 * math.sqrt(share)))
    return dots


def _shares(title: str, top: float = 1.0) -> Axis:
    return Axis.linear(title, 0, top, lambda share: f"{100 * share:.3g}%")
