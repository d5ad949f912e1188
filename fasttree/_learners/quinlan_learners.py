"""The learners of Quinlan's ID3 and C4.5."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._core.enums import Algorithm, Kind, Missing
from .._core.messages import warn
from .._growth.criteria import Criterion
from .._growth.dataset import Dataset, DatasetSummary
from .._growth.params import UNLIMITED, TreeParams
from .._input import Classes, Encoded, read_labels
from .._input.containers import InputTable
from .._model.history import History
from .._model.model import Model
from .._model.probabilities import C45_TIE_TOLERANCE, Probabilities
from .._model.tree import Tree
from .._model.tree_edits import drop_light_branches, with_fields
from .._pruning.quinlan import EPSILON, collapse, held_out_rows, prune_by_errors, remeasure
from .._pruning.reduced_error import reduce_error
from .grower import Grower
from .learner import Learner, Weights, first_true
from .options import C45Options, ID3Options, QuinlanOptions
from .plan import Plan


class QuinlanLearner(Learner):
    """What ID3 and C4.5 share: one output, the option of held-out rows, and the order of their steps."""

    options: QuinlanOptions
    usual_prune = "error_based"
    _margin: float | None = None  # what a subtree must save on held-out rows, if more than rounding

    def plan(self, summary: DatasetSummary) -> Plan:
        return Plan(
            summary,
            self.params(summary),
            self._output(summary),
            History(counts_cases=not self.relative_weights),
        )

    def _output(self, summary: DatasetSummary) -> Probabilities:
        return Probabilities(criterion=self.criterion, n_outputs=1, classes=summary.classes)

    def _select(self, plan: Plan, grower: Grower) -> Model:
        model = grower.grow(plan)
        return replace(model, tree=self.prune(model, grower))

    @property
    def _prunes_nothing(self) -> bool:
        return not self.options.prune

    def prune(self, model: Model, grower: Grower) -> Tree:
        tree, held_out = self._prune_on_training_rows(model.tree, grower), grower.held_out()
        return tree if held_out is None else reduce_error(replace(model, tree=tree), held_out, self._margin)

    def _prune_on_training_rows(self, tree: Tree, grower: Grower) -> Tree:
        """Every step between growth and reduced-error pruning."""
        return prune_by_errors(tree, self.options.confidence) if self.options.prune == "error_based" else tree

    def option_that_needs_memory(self) -> str | None:
        return first_true(prune=self.options.prune == "reduced_error")

    def growing_rows(self, dataset: Dataset) -> np.ndarray | None:
        if self.options.prune != "reduced_error":
            return None
        held_out = held_out_rows(
            dataset.target[:, 0], np.sort(dataset.rows), min(self.options.folds, UNLIMITED)
        )
        return np.setdiff1d(dataset.rows, held_out, assume_unique=True)

    def _read_target(self, y: InputTable, weights: Weights) -> tuple[tuple[Classes, ...], np.ndarray]:
        outputs, labels = read_labels(y, None)
        if len(outputs) > 1:
            raise ValueError(
                f"y has {len(outputs)} columns, but {self.name} predicts one. "
                "Give one label a row, or use CARTClassifier."
            )
        if len(getattr(y.given, "shape", ())) == 2:
            warn(
                "A column-vector y was passed when a 1d array was expected. Give y the shape (n_samples,).",
                DataConversionWarning,
            )
        return tuple(outputs), labels


class ID3Learner(QuinlanLearner):
    options_class = ID3Options
    options: ID3Options
    levels = "all"

    @property
    def criterion(self) -> Criterion:
        return Criterion("entropy" if self.options.criterion == "gain_ratio" else self.options.criterion)

    def params(self, summary: DatasetSummary) -> TreeParams:
        return TreeParams(
            Algorithm.ID3,
            self.criterion,
            summary.schema.n_levels,
            missing=Missing.OWN_BRANCH,
            max_depth=min(self.options.max_depth or UNLIMITED, UNLIMITED),
            min_split_rows=min(self.options.min_samples_split, UNLIMITED),
            min_gain=self.options.min_gain,
            by_ratio=self.options.criterion == "gain_ratio",
        )


class C45Learner(QuinlanLearner):
    options_class = C45Options
    options: C45Options
    levels = "booleans"
    relative_weights = False
    criterion = Criterion("entropy")
    _margin = EPSILON

    def params(self, summary: DatasetSummary) -> TreeParams:
        n_levels = summary.schema.n_levels
        # The average gain leaves out a column whose levels number 30% of the rows, unless every column's do.
        many_levels = 0.3 * summary.n_rows - EPSILON
        return TreeParams(
            Algorithm.C45,
            self.criterion,
            n_levels,
            missing=Missing.FRACTIONS,
            max_depth=min(self.options.max_depth or UNLIMITED, UNLIMITED),
            min_split_weight=2 * self.options.min_cases - EPSILON,
            min_leaf_weight=self.options.min_cases,
            stop_errors=EPSILON,
            negligible=EPSILON,
            n_declared_classes=summary.classes[0].n_declared,
            many_levels=many_levels if n_levels.min() < many_levels else np.inf,
            one_level=self.options.binary_splits,
            min_gap=self.options.min_gap,
        )

    def _output(self, summary: DatasetSummary) -> Probabilities:
        return replace(
            super()._output(summary), laplace=bool(self.options.laplace), tie_tolerance=C45_TIE_TOLERANCE
        )

    def _prune_on_training_rows(self, tree: Tree, grower: Grower) -> Tree:
        if self.options.prune != "reduced_error":
            tree = collapse(tree)
        if self.options.prune == "error_based" and self.options.subtree_raising:
            tree = grower.prune_with_raising(tree, self.options.confidence)
        else:
            tree = super()._prune_on_training_rows(tree, grower)
        # Placing a threshold moves no training row, so it can wait until pruning has left fewer of them.
        return remeasure(self.place_thresholds(drop_light_branches(tree, EPSILON), grower))

    def place_thresholds(self, tree: Tree, grower: Grower) -> Tree:
        """Lower each threshold to the largest training value that does not exceed it, as C4.5 does."""
        thresholds, nodes = tree.nodes["threshold"].copy(), tree.nodes["kind"] == Kind.THRESHOLD
        columns = tree.nodes["feature"]
        thresholds[nodes] = grower.lower_thresholds(columns[nodes], thresholds[nodes])
        for column in np.unique(columns[nodes]).tolist():
            feature = grower.summary.schema.features[column]
            if feature.dtype in ("float16", "float32") and feature.levels is None:
                own = nodes & (columns == column)
                thresholds[own] = _widened(thresholds[own].astype(feature.dtype))
        return with_fields(tree, threshold=thresholds)

    def option_that_needs_memory(self) -> str | None:
        return super().option_that_needs_memory() or first_true(min_gap=bool(self.options.min_gap))

    def _weigh(self, classes: tuple[Classes, ...], target: np.ndarray, weights: Weights) -> Weights:
        if weights is not None and self.options.weights == "relative":
            weights = weights / weights.max()
            weights *= np.count_nonzero(weights) / weights.sum()
        elif weights is not None:
            self._check_cases(weights.sum(), int(np.count_nonzero(weights)), weights.max())
        return weights

    def row_factors(
        self, classes: tuple[Classes, ...], n_rows: np.ndarray, weights: np.ndarray, heaviest: float
    ) -> Weights:
        if np.array_equal(n_rows, weights):
            return None
        if self.options.weights == "relative":
            return np.full(len(n_rows), n_rows.sum() / weights.sum())
        self._check_cases(weights.sum(), n_rows.sum(), heaviest)
        return None

    def _check_cases(self, total: float, n_rows: int, heaviest: float) -> None:
        if heaviest > 1e100:
            raise ValueError(
                f"sample_weight holds {heaviest:g}, too many cases to count. Set weights='relative'."
            )
        if total < 2 * self.options.min_cases - EPSILON <= n_rows:
            raise ValueError(
                f"sample_weight totals {total:g} over {n_rows:.0f} rows, but C4.5 counts weights as cases "
                f"and needs {2 * self.options.min_cases} to split. Set weights='relative' to rescale them to "
                "mean 1, or give each row's number of cases."
            )

    def _prepare(self, encoded: Encoded) -> Encoded:
        if self.options.min_gap and encoded.matrix is not None and sparse.issparse(encoded.matrix):
            return replace(encoded, matrix=sparse.csc_array(encoded.matrix).toarray())
        return encoded


def _widened(values: np.ndarray) -> np.ndarray:
    """For each float32 or float16 value, the greatest double that rounds to it.

    The float32 0.7 is below the double 0.7, which is how JSON gives it, and both must pass `x <= 0.7`.
    A value that is printed exactly, such as 3 or 0.5, has only one form and stays as it is.
    """
    exact = values.astype(float)
    with np.errstate(over="ignore", under="ignore"):
        middle = exact / 2 + np.nextafter(values, np.inf).astype(float) / 2
        greatest = np.where(middle.astype(values.dtype) == values, middle, np.nextafter(middle, -np.inf))
    return np.where(values.astype(str).astype(float) == exact, exact, greatest)
