"""A learner is an algorithm with one set of parameters. `Learner.fit` is the one fit of every estimator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .._core.progress import Report, ignore_progress
from .._growth.criteria import Criterion
from .._growth.dataset import Dataset, DatasetSummary, rescaled
from .._growth.params import TreeParams
from .._input import Classes, Encoded, Schema, read_table
from .._input.containers import InputTable, open_features
from .._input.empty_rows import open_labelled
from .._input.named_columns import Selection, resolved
from .._model.growing import count_threads, in_target_units
from .._model.known_targets import read_like_training
from .._model.model import Fitted, Model
from .._model.output import Output
from .._model.tree import Tree
from .grower import Grower
from .options import Options
from .plan import Plan

Weights = np.ndarray | None


class Folding(NamedTuple):
    """The parameters that describe the folds."""

    cv: Any
    random_state: Any


class Learner(ABC):
    """It never changes, so a call is not disturbed by `set_params` in another thread.

    Attributes
    ----------
    name : str
        The estimator's class, for messages.
    levels : str
        Which columns `read_table` reads as levels.
    relative_weights : bool
        Whether only the ratios of the weights matter to the engine. Otherwise they count cases.
    usual_prune : str
        The value of `prune` that the views suggest for a tree that was grown in full.
    """

    options_class: ClassVar[type[Options]]
    levels: Literal["typed", "booleans", "all"] = "typed"
    relative_weights = True
    usual_prune: ClassVar[str]

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        self.name, self.options = name, self.options_class.checked(parameters, name)

    # The fit

    def fit(self, grower: Grower) -> Model:
        plan = self.plan(grower.summary)
        model = self._select(plan, grower).with_level_order(grower.summary)
        if self._prunes_nothing and plan.params.has_no_limit_on(model.n_leaves, model.tree.depths.max()):
            model = model.with_history(advised_prune=self.usual_prune)
        return self._finished(in_target_units(model, grower.summary), grower)

    @abstractmethod
    def plan(self, summary: DatasetSummary) -> Plan:
        """How to grow this algorithm's tree on the dataset."""

    @abstractmethod
    def params(self, summary: DatasetSummary) -> TreeParams:
        """The part of the plan that the engine takes."""

    @abstractmethod
    def _select(self, plan: Plan, grower: Grower) -> Model:
        """Grow the tree, and choose its size."""

    @property
    @abstractmethod
    def _prunes_nothing(self) -> bool: ...

    def _finished(self, model: Model, grower: Grower) -> Model:
        """Apply the parameters that change neither the splits nor the size."""
        if self.options.cutoff is None or model.tree.n_classes == 1:  # A fold may lack a rare class.
            return model
        ((label, probability),) = self.options.cutoff.items()
        return replace(model, output=model.probabilities.with_cutoff(label, probability, "cutoff"))

    # Steps of the fit that edits take again

    def prune(self, model: Model, grower: Grower) -> Tree:
        """Prune a tree or subtree that was just grown, in any way but by cost and complexity."""
        return model.tree

    def place_thresholds(self, tree: Tree, grower: Grower) -> Tree:
        """Give the thresholds that the engine chose their final values."""
        return tree

    def with_prior_and_costs(self, output: Output, summary: DatasetSummary) -> Output:
        return output

    # What the parameters ask of a grower

    @property
    @abstractmethod
    def criterion(self) -> Criterion:
        """What the nodes' impurity measures."""

    @abstractmethod
    def option_that_needs_memory(self) -> str | None:
        """The name of a parameter whose value cannot be honoured on Dask, if there is one."""

    def check_options(self) -> None:
        """Refuse parameters that contradict each other."""
        return

    @property
    def folding(self) -> Folding | None:
        """None unless the fit needs folds."""
        return None

    @property
    def weighs_classes(self) -> bool:
        return self.options.class_weight is not None

    def growing_rows(self, dataset: Dataset) -> np.ndarray | None:
        """The rows to grow on, or None unless some are held out for pruning."""
        return None

    def compares_losses(self, summary: DatasetSummary) -> bool:
        """Whether one row's huge loss could change the nodes that the row does not reach."""
        return False

    # Reading rows

    def read(self, X: Any, y: Any, sample_weight: Any, report: Report = ignore_progress) -> Dataset:
        """Read the training rows, which have been `resolved`."""
        table = open_features(X)
        # The table comes last, since it is the slowest to read and rows of weight 0 add no levels to it.
        given, weights = open_labelled(X, y, sample_weight, table.n_rows)
        classes, target = self._read_target(given, weights)
        schema, encoded = read_table(
            table,
            categorical_features=self.options.categorical_features,
            levels=self.levels,
            present=None if weights is None else weights > 0,
            n_threads=count_threads(self.options.n_jobs),
            report=report,
        )
        return self._dataset(schema, encoded, target, classes, weights)

    @abstractmethod
    def _read_target(self, y: InputTable, weights: Weights) -> tuple[tuple[Classes, ...], np.ndarray]:
        """Each output's classes, if it has any, and the target as a `Dataset` holds it."""

    def selection(self, model: Fitted) -> Selection:
        return Selection(model.schema, frozenset(range(model.n_columns)), self.name)

    def read_for_model(self, model: Fitted, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Read rows with a fitted model's columns and classes, and weight them as `read` would."""
        X, y, sample_weight = resolved(X, y, sample_weight, selection=self.selection(model))
        encoded = model.encode(X, self.options.on_unseen, self.name, every_column=True)
        target, weights = read_like_training(model, encoded.n_rows, y, sample_weight, X)
        model.check_targets(target, weights)
        return self._dataset(model.schema, encoded, np.ascontiguousarray(target), model.classes, weights)

    def _dataset(
        self,
        schema: Schema,
        encoded: Encoded,
        target: np.ndarray,
        classes: tuple[Classes, ...],
        weights: Weights,
    ) -> Dataset:
        totals = None
        if self.weighs_classes and len(classes) == 1:  # This comes first, while the least memory is in use.
            given = None if weights is None else rescaled(weights)[0]
            totals = np.bincount(target[:, 0], given, len(classes[0].labels)).astype(float)
        encoded, weighed = self._prepare(encoded), self._weigh(classes, target, weights)
        dataset = Dataset(schema, encoded, target, classes, weighed, relative=self.relative_weights)
        dataset.class_totals = totals
        return dataset

    def _weigh(self, classes: tuple[Classes, ...], target: np.ndarray, weights: Weights) -> Weights:
        """The rows' weights, once the learner's parameters have been applied to them."""
        return weights

    def row_factors(
        self, classes: tuple[Classes, ...], n_rows: np.ndarray, weights: np.ndarray, heaviest: float
    ) -> Weights:
        """What `_weigh` would multiply each class's rows by, given the number and the weight of each's rows.

        `heaviest` is the greatest weight of one row. This serves for rows that are already summed.
        """
        return None

    def _prepare(self, encoded: Encoded) -> Encoded:
        """The table in a form that this algorithm can grow on."""
        return encoded


def first_true(**conditions: bool) -> str | None:
    return next((name for name, holds in conditions.items() if holds), None)
