"""A classifier's output. Nothing else applies a prior, smoothing, costs or a cut-off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._core.caching import cached_property
from .._core.messages import quote, show_rate
from .._growth.criteria import brier_scores
from .output import Nodes, Output, Risk
from .tree import Tree

TIE_TOLERANCE = 1e-12
C45_TIE_TOLERANCE = 1e-6  # as in J48
# An export adds a divided row's parts in another order than `predict`, which may cost this share of the sum.
_DIVIDED_ROUNDING = 1e-13


class Cutoff(NamedTuple):
    """The class at the position `label` in `classes_` is predicted where it has at least this probability."""

    label: int
    probability: float


class Ranking(NamedTuple):
    """A row gets the first class in `order` whose mean of `scores` is within `tolerance` of the highest."""

    scores: np.ndarray  # nodes x classes
    order: np.ndarray
    tolerance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Probabilities(Output):
    """A row's class is `decide` of a weighted mean of `votes`, as its probabilities are `finish` of `terms`.

    Attributes
    ----------
    prior : ndarray or None
        Multiplies each class's weight in probabilities.
    costs : ndarray or None
        Indexed [true, predicted]. The cheapest class is then predicted, and not the most probable.
    cutoff : Cutoff or None
        If there is one, it decides between the two classes, in place of `costs`.
    laplace : bool
        Whether probabilities are smoothed. That changes no predicted class, except under a `cutoff`.
    tie_tolerance : float
        Classes whose scores are this close are tied, and their declared order decides.
    """

    prior: np.ndarray | None = None
    costs: np.ndarray | None = None
    cutoff: Cutoff | None = None
    laplace: bool = False
    tie_tolerance: float = TIE_TOLERANCE

    @cached_property
    def label_ranges(self) -> list[slice]:
        """A tree numbers all outputs' classes end to end. This is each output's range of those labels."""
        stops = np.cumsum([len(classes.labels) for classes in self.classes]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    @cached_property
    def first_labels(self) -> np.ndarray:
        """The label in a tree of each output's first class."""
        return np.array([labels.start for labels in self.label_ranges], np.int32)

    @property
    def is_binary(self) -> bool:
        return [len(classes.labels) for classes in self.classes] == [2]

    # Probabilities

    def terms(self, tree: Tree, nodes: Nodes) -> np.ndarray:
        if not self.laplace:
            return self._unsmoothed(tree, nodes)
        weights = _class_weights(tree, nodes)
        return (weights + 1) / (weights.sum(axis=1, keepdims=True) + self.classes[0].n_declared)

    @property
    def normalizes(self) -> bool:
        """Laplace's rule leaves a share to each declared class that was never seen."""
        return self.laplace

    def _unsmoothed(self, tree: Tree, nodes: Nodes) -> np.ndarray:
        if self.shrinkage:
            return tree.shrunk(self.as_grown()._unsmoothed(tree, slice(None)), self.shrinkage)[nodes]
        if tree.values.shape[1]:  # A monotonic tree stores the second class's constrained share.
            weights = np.hstack([1 - tree.values[nodes], tree.values[nodes]])
            weights = weights if self.class_factor is None else weights / self.class_factor
        else:
            weights = _class_weights(tree, nodes)
        weights = weights if self.prior is None else weights * self.prior
        return weights / weights[:, self.label_ranges[0]].sum(axis=1, keepdims=True)

    # Decisions

    def votes(self, tree: Tree, nodes: Nodes) -> Any:
        """A row for each node. Where it saves memory, it is sparse and has only the classes of the node."""
        if self.cutoff is not None:
            return self.terms(tree, nodes)
        if not tree.is_wide or self.costs is not None:
            return self._unsmoothed(tree, nodes)
        weights = tree.sparse_class_weights(tree.nearest_with_rows[nodes])
        if self.prior is not None:
            weights.data *= self.prior[weights.indices]
        weights.data /= np.repeat(weights[:, self.label_ranges[0]].sum(axis=1), np.diff(weights.indptr))
        return weights

    def decide(self, votes: Any) -> np.ndarray:
        """For each row of votes and each output, the position in `classes_` of the class to predict."""
        if self.cutoff is not None:
            label, least = self.cutoff
            return np.where(self.finish(votes)[:, [label]] >= least, label, 1 - label).astype(np.intp)
        first_best = _first_best_stored if sparse.issparse(votes) else _first_best
        scores, labels = self._scores(votes), np.empty((votes.shape[0], self.n_outputs), np.intp)
        for output, (classes, columns) in enumerate(zip(self.classes, self.label_ranges, strict=True)):
            labels[:, output] = first_best(scores[:, columns], classes.tie_order, self.tie_tolerance)
        return labels

    def labels(self, tree: Tree, nodes: Nodes) -> np.ndarray:
        """What `decide` gives for a whole row at each node."""
        if not tree.is_wide:
            return self.decide(self.votes(tree, nodes))
        distinct, inverse = np.unique(tree.nearest_with_rows[nodes], return_inverse=True)
        labels = np.empty((len(distinct), self.n_outputs), np.intp)
        for part, has_few_classes in tree.batches_by_size(distinct):
            if has_few_classes and self.costs is None:
                labels[part] = self.decide(self.votes(tree, distinct[part]))
            else:
                batches = tree.batches(distinct[part])
                labels[part] = np.concatenate([self.decide(self._unsmoothed(tree, own)) for own in batches])
        return labels[inverse]

    def ranking(self, tree: Tree, nodes: Nodes) -> Ranking:
        """`decide` for one output, in the one form that SQL and ONNX apply to a divided row."""
        if self.cutoff is None:
            scores = self._scores(self._unsmoothed(tree, nodes))
            return Ranking(scores, self.classes[0].tie_order, self.tie_tolerance)
        (label, least), terms = self.cutoff, self.terms(tree, nodes)
        scores = np.zeros(terms.shape)
        scores[:, label] = terms[:, label] - least * (terms.sum(axis=1) if self.normalizes else 1)
        return Ranking(scores, np.array([label, 1 - label]), least * _DIVIDED_ROUNDING)

    def _scores(self, votes: Any) -> Any:
        return (
            votes if self.costs is None or not self.costs.any() else votes @ (self.costs / -self.costs.max())
        )

    def with_cutoff(self, label: Any, probability: float, argument: str) -> Self:
        """The output that predicts `label`, which `argument` gave, from that probability upwards."""
        if not self.is_binary:
            sizes = [len(classes.labels) for classes in self.classes]
            found = f"{len(sizes)} outputs" if len(sizes) > 1 else f"{sizes[0]} classes"
            raise ValueError(
                f"A cutoff needs one output of two classes, but y has {found}. "
                "Fit with costs to favour one of several."
            )
        return replace(self, cutoff=Cutoff(self.find_class(label, argument), float(probability)))

    @property
    def parameters(self) -> dict[str, Any]:
        if self.cutoff is None:
            return {}
        labels, position = self.classes[0].labels, self.cutoff.label
        label = labels[position] if labels.dtype.kind in "mM" else labels.tolist()[position]
        return {"cutoff": {label: self.cutoff.probability}}

    @property
    def favoured(self) -> int | None:
        """The class that the user has singled out, if any."""
        return None if self.cutoff is None else self.cutoff.label

    def find_class(self, label: Any, argument: str) -> int:
        """The position in `classes_` of a label that `argument` gave."""
        (classes,) = self.classes
        try:
            (position,) = classes.find([label])
        except TypeError:
            position = -1
        if position < 0:
            raise ValueError(f"{argument} is {quote(label)}. Give one of {quote(classes.labels.tolist())}.")
        return position

    # Losses

    def as_grown(self) -> Self:
        return replace(self, shrinkage=0.0, cutoff=None)

    @property
    def mistakes_cost_alike(self) -> bool:
        return self._mistake_costs is None

    @property
    def _mistake_costs(self) -> np.ndarray | None:
        """A cut-off stands for the costs under which it gives the cheapest class."""
        if self.cutoff is None:
            return self.costs
        label, probability = self.cutoff
        costs = np.zeros((2, 2))
        costs[label, 1 - label], costs[1 - label, label] = 1 - probability, probability
        return costs

    def label_losses(self, tree: Tree, nodes: np.ndarray, risk: Risk) -> np.ndarray:
        """For each node and label, what a row of that label loses there: the Brier score, or a mistake."""
        if risk == "impurity":
            return self.brier_scores(self._unsmoothed(tree, nodes))
        labels = self.labels(tree, nodes)
        if (costs := self._mistake_costs) is not None:
            return costs.T[labels[:, 0]]
        losses = np.ones((len(nodes), tree.n_classes))
        np.put_along_axis(losses, labels + self.first_labels, 0, axis=1)
        return losses

    def brier_scores(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of probabilities and each label, the score of a row of that label."""
        return np.hstack([brier_scores(probabilities[:, part]) for part in self.label_ranges])

    def training_losses(self, tree: Tree, risk: Risk) -> np.ndarray:
        grown, prior = self.as_grown(), 1.0 if self.prior is None else self.prior
        totals = [
            np.einsum("ij,ij->i", tree.class_weights(nodes), grown.label_losses(tree, nodes, risk) * prior)
            for nodes in tree.batches(np.arange(len(tree)))
        ]
        return np.concatenate(totals) / self.n_outputs

    def loss_weights(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights if self.prior is None else weights * self.prior[targets[:, 0]]

    def strata(self, targets: np.ndarray) -> list[Nodes]:
        if self.prior is None:
            return super().strata(targets)
        return [np.flatnonzero(targets[:, 0] == label) for label in range(len(self.prior))]

    @property
    def dearest_mistake(self) -> float:
        worst = np.ones(1) if self.costs is None else self.costs.max(axis=1)
        worst = worst * (1 if self.prior is None else self.prior)
        return float((worst / (1 if self.class_factor is None else self.class_factor)).max())

    @property
    def objective(self) -> dict[str, Any]:
        return {"prior": self.prior, "costs": self.costs, "class_factor": self.class_factor}

    def mean_cost(self, labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float | None:
        """None unless the user gave costs, and there are rows."""
        if self.costs is None or not len(labels):
            return None
        return np.average(self.costs[labels, predicted], weights=weights)

    # Descriptions

    def loss_name(self, risk: Risk) -> str:
        if risk == "impurity":
            return "Brier score, summed over the classes"
        return "error rate" if self.costs is None else "misclassification cost"

    def threshold(self, positive: int) -> float | None:
        """The probability of `positive` at which the prediction changes, if there are two classes."""
        if not self.is_binary:
            return None
        if self.cutoff is not None:
            return self.cutoff.probability if self.cutoff.label == positive else 1 - self.cutoff.probability
        if self.costs is None or not self.costs.any():
            return 0.5
        other = 1 - positive
        false_alarm = self.costs[other, positive] - self.costs[other, other]
        miss = self.costs[positive, other] - self.costs[positive, positive]
        return (
            float(false_alarm / (false_alarm + miss))
            if min(false_alarm, miss) >= 0 < false_alarm + miss
            else None
        )

    def decision_note(self, names: Sequence[str]) -> str:
        """A sentence if the user has set the probability from which a class is predicted, or else ""."""
        if self.cutoff is None:
            return ""
        label, least = self.cutoff
        return f"The prediction is {names[label]} where its probability is at least {100 * least:.10g}%."

    def notes(self, names: Sequence[str], positive: int | None) -> list[str]:
        prior = ["Probabilities include class_prior."] * (self.prior is not None)
        decision = self.decision_note(names) or self._cost_note(names, positive)
        return [*filter(None, [decision]), *prior, *super().notes(names, positive)]

    def _cost_note(self, names: Sequence[str], positive: int | None) -> str:
        if self.costs is None:
            return ""
        if positive is None or (threshold := self.threshold(positive)) is None:
            return "Under the costs, the tree predicts the cheapest class, which may not be the likeliest."
        name, rate = names[positive], show_rate(threshold)
        return f"Under the costs, the tree predicts {name} where its probability is above {rate}."


def _class_weights(tree: Tree, nodes: Nodes) -> np.ndarray:
    """Each node's weight in each class. A node that has no rows gets its parent's."""
    weights = tree.class_weights(nodes)
    empty = ~weights.any(axis=1)
    if empty.any():
        weights = weights.copy()
        weights[empty] = tree.class_weights(tree.nearest_with_rows[nodes][empty])
    return weights


def _first_best(scores: np.ndarray, order: np.ndarray, tolerance: float) -> np.ndarray:
    scores = scores[:, order]
    return order[(scores >= scores.max(axis=1, keepdims=True) - tolerance).argmax(axis=1)]


def _first_best_stored(scores: sparse.csr_array, order: np.ndarray, tolerance: float) -> np.ndarray:
    starts, lengths = scores.indptr[:-1], np.diff(scores.indptr)
    is_beaten = scores.data < np.repeat(np.maximum.reduceat(scores.data, starts), lengths) - tolerance
    return order[
        np.minimum.reduceat(np.where(is_beaten, len(order), np.argsort(order)[scores.indices]), starts)
    ]
