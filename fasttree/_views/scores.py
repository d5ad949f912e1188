"""How well a model predicts labelled rows, beside what a tree with no splits would score."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._forest.forest_model import Forest
from .._growth.criteria import Criterion
from .._growth.dataset import unit_of
from .._model.hazards import concordance
from .._model.model import Fitted, Model
from .._model.predict import predict_estimates, predict_labels
from .._model.row_sources import LabelledRows, RowSource, ratio, summarize
from .._model.walk import row_losses
from .._tables import Columns, with_note
from .node_predictions import class_names
from .node_sums import Sample

_MOST_GROUPS = 200_000  # Beyond this many, the probabilities of grouped rows are rounded.

Scores = dict[str, float]


class Curve(NamedTuple):
    """As a cut-off falls, the share that is flagged of all the weight, of the rest and of one class."""

    flagged: np.ndarray
    false_positives: np.ndarray
    true_positives: np.ndarray

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.true_positives, self.false_positives))

    @property
    def ks(self) -> float:
        return float(np.abs(self.true_positives - self.false_positives).max())


def cumulative_shares(estimates: np.ndarray, *amounts: np.ndarray) -> list[np.ndarray]:
    """The share of each amount's total, from the highest estimate down. Equal estimates are one step."""
    ranks = np.unique(-estimates, return_inverse=True)[1]
    totals = [np.append(0, np.bincount(ranks, own).cumsum()) for own in amounts]
    return [ratio(own, own[-1]) for own in totals]


class Outcomes(NamedTuple):
    """One output's true and predicted classes, for the rows that have weight or for groups of them."""

    y: np.ndarray  # Positions in `classes_`. A label that the model never saw comes after the last class.
    predicted: np.ndarray
    weights: np.ndarray
    probabilities: np.ndarray  # rows x classes
    decimals: int | None = None  # what the probabilities have been rounded to

    @staticmethod
    def merge(parts: Sequence["Outcomes"], factors: Sequence[float]) -> "Outcomes":
        """Group the rows that have the same class and are predicted alike."""
        keys = np.vstack([np.column_stack([part.y, part.predicted, part.probabilities]) for part in parts])
        weights = np.concatenate([part.weights * f for part, f in zip(parts, factors, strict=True)])
        decimals = min((part.decimals for part in parts if part.decimals), default=None)
        while True:
            keys, groups = np.unique(keys.round(decimals) if decimals else keys, axis=0, return_inverse=True)
            weights = np.bincount(groups.ravel(), weights)
            if len(keys) <= _MOST_GROUPS or decimals == 1:
                y, predicted = keys[:, :2].T.astype(np.intp)
                return Outcomes(y, predicted, weights, keys[:, 2:], decimals)
            decimals = (decimals or 5) - 1

    def precision_and_recall(self) -> tuple[np.ndarray, np.ndarray]:
        """For each value of `y`. Precision is NaN if it is never predicted, and recall if it never occurs."""
        y, predicted, weights, probabilities, _ = self
        n = probabilities.shape[1] + 1
        hits = np.bincount(y, weights * (y == predicted), n)
        return ratio(hits, np.bincount(predicted, weights, n)), ratio(hits, np.bincount(y, weights, n))

    def amounts(self, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's weight as it counts in the three shares of a `Curve`."""
        return self.weights, self.weights * (self.y != label), self.weights * (self.y == label)

    def curve(self, label: int) -> Curve:
        return Curve(*cumulative_shares(self.probabilities[:, label], *self.amounts(label)))


class Errors(NamedTuple):
    """The errors of some predictions of one output of a regression."""

    weight: float
    half_rmse: float  # A half cannot overflow.
    means: Scores

    @staticmethod
    def merge(parts: Sequence["Errors"], factors: Sequence[float]) -> "Errors":
        weights = np.multiply([part.weight for part in parts], factors)
        shares = weights / weights.sum()
        means = shares @ [list(part.means.values()) for part in parts]
        half_rmse = float(np.hypot.reduce(np.sqrt(shares) * [part.half_rmse for part in parts]))
        return Errors(weights.sum(), half_rmse, dict(zip(parts[0].means, means, strict=True)))


class Residuals(NamedTuple):
    """One output of a regression: its targets as one group, the model's errors and the baseline's."""

    targets: Sample
    errors: Errors
    baseline: Errors

    @staticmethod
    def merge(parts: Sequence["Residuals"], factors: Sequence[float]) -> "Residuals":
        return Residuals._make(own[0].merge(own, factors) for own in zip(*parts, strict=True))


class Ranked(NamedTuple):
    """A survival model's scores and its baseline's. They need all the rows at once, and are not merged."""

    own: Scores
    baseline: Scores


Evaluation = list[Outcomes] | list[Residuals] | list[Ranked]  # one for each output


def scores(model: Fitted, rows: RowSource, positive: int | None) -> Columns:
    return score_table(model, summarize(model, partial(evaluate, model), rows).sums, positive)


def evaluate(model: Fitted, rows: LabelledRows) -> Evaluation:
    kept = slice(None) if rows.weights.all() else rows.weights > 0
    targets, weights = rows.targets[kept], rows.weights[kept]
    if isinstance(model, Forest):
        estimates = model.estimates(rows.table, rows.n_threads)
        labels = model.probabilities.decide(estimates) if model.classes else None
    else:
        assert isinstance(model, Model)
        estimates = predict_estimates(model, rows.table, rows.n_threads)
        labels = predict_labels(model, rows.table, rows.n_threads) if model.classes else None
    if labels is None:
        at_root = np.broadcast_to(model.root_estimates, targets.shape)
        if rows.lifetimes is not None:
            hazards = estimates[kept, 0], at_root[:, 0]
            return [Ranked._make(_survival_scores(model, rows, own, kept) for own in hazards)]
        return [
            Residuals(
                Sample.of_rows(y[:, None], weights).pooled(np.zeros(len(y), np.intp), 1),
                *(_errors(model.criterion, y, predicted, weights) for predicted in both),
            )
            for y, *both in zip(targets.T, estimates[kept].T, at_root.T, strict=True)
        ]
    return [
        Outcomes(np.where(y < 0, part.stop, y) - part.start, own, weights, estimates[kept, part])
        for y, own, part in zip(targets.T, labels[kept].T, model.probabilities.label_ranges, strict=True)
    ]


def _survival_scores(model: Fitted, rows: Any, hazards: np.ndarray, kept: Any) -> Scores:
    errors = _errors(model.criterion, rows.targets[kept, 0], hazards, rows.weights[kept])
    return {
        "concordance": concordance(rows.lifetimes.take(kept), hazards),
        "poisson_deviance": errors.means["poisson_deviance"],
    }


def _errors(criterion: Criterion, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Errors:
    shares, unit = weights / weights.sum(), max(unit_of(y), unit_of(predicted))  # so losses stay finite
    errors = y / unit - predicted / unit
    means = {"mae": float(shares @ np.abs(errors)) * unit}
    if (score := criterion.entry.score) is not None:
        compiled = criterion.compile()
        loss = float(shares @ row_losses(compiled, y / unit, predicted / unit)) * unit**compiled.degree
        if criterion.needs_positive and (predicted.min() <= 0 or criterion.is_out_of_range(y).any()):
            loss = np.nan
        means[score.name] = score.factor * loss
        if criterion.uses_medians:
            means["coverage"] = np.average(y <= predicted, weights=weights)
    return Errors(weights.sum(), float(np.sqrt(shares @ errors**2)) / 2 * unit, means)


def score_table(model: Fitted, evaluation: Evaluation, positive: int | None) -> Columns:
    """`positive` is the class of interest, if there is one."""

    def scores_of(output: int, own: Outcomes | Residuals | Ranked) -> Sequence[Scores]:
        if isinstance(own, Outcomes):
            return _class_scores(model, output, own, positive)
        return own if isinstance(own, Ranked) else _value_scores(own)

    by_output = [scores_of(output, evaluation[output]) for output in range(len(evaluation))]
    outputs = [output for output, (own, _) in enumerate(by_output) for _ in own]
    table = Columns(
        **({"output": np.array(outputs)} if model.n_outputs > 1 else {}),
        measure=[name for own, _ in by_output for name in own],
        value=np.array([value for own, _ in by_output for value in own.values()]),
        baseline=np.array([value for _, baseline in by_output for value in baseline.values()]),
    )
    if positive is not None:
        with_note(
            table, f"Precision and recall are those of the class {model.view(class_names)[0][positive]}."
        )
    if decimals := [own.decimals for own in evaluation if isinstance(own, Outcomes) and own.decimals]:
        with_note(
            table, f"There are so many probabilities that they are rounded to {min(decimals)} decimals."
        )
    return table


def _value_scores(residuals: Residuals) -> list[Scores]:
    targets, both = residuals.targets, (residuals.errors, residuals.baseline)
    half_spread = float(targets.deviations[0, 0]) / 2
    if targets.least == targets.greatest or half_spread <= 1e-150 * max(own.half_rmse for own in both):
        half_spread = np.nan
    return [
        {"r2": 1 - (own.half_rmse / half_spread) ** 2, "rmse": 2 * own.half_rmse, **own.means} for own in both
    ]


def _class_scores(model: Fitted, output: int, outcomes: Outcomes, positive: int | None) -> list[Scores]:
    estimates = model.root_estimates[:, model.probabilities.label_ranges[output]]
    at_root = outcomes._replace(
        predicted=np.broadcast_to(model.root_labels[0, output], len(outcomes.y)),
        probabilities=np.broadcast_to(estimates, outcomes.probabilities.shape),
    )
    return [_scores_of(model, own, positive) for own in (outcomes, at_root)]


def _scores_of(model: Fitted, outcomes: Outcomes, positive: int | None) -> Scores:
    """scikit-learn's scorers refuse or warn of labels that only one side has, so these are counted here."""
    y, predicted, weights, probabilities, _ = outcomes
    known, (precision, recall) = np.flatnonzero(y < probabilities.shape[1]), outcomes.precision_and_recall()
    brier = 1 + np.einsum("ij,ij->i", probabilities, probabilities)
    brier[known] -= 2 * probabilities[known, y[known]]
    is_binary = probabilities.shape[1] == 2
    found = {
        "accuracy": np.average(y == predicted, weights=weights),
        "balanced_accuracy": np.nanmean(recall),
        "brier": np.average(brier, weights=weights) / (2 if is_binary else 1),  # as scikit-learn scales it
    }
    if is_binary:
        curve = outcomes.curve(1 if positive is None else positive)
        found |= {"auc": curve.auc, "gini": 2 * curve.auc - 1, "ks": curve.ks}
    if (cost := model.probabilities.mean_cost(y[known], predicted[known], weights[known])) is not None:
        found["cost"] = cost
    if positive is not None:
        found |= {"precision": precision[positive], "recall": recall[positive]}
    return found
