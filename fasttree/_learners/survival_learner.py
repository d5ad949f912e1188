"""The learner of a survival tree, which is CART's under the Poisson criterion."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._growth.dataset import Dataset, DatasetSummary
from .._growth.exposure import Baseline, SurvivalDataset
from .._growth.params import TreeParams
from .._input import Encoded, Schema
from .._input.containers import InputTable
from .._input.lifetimes import Lifetimes, as_two_columns, read_lifetimes
from .._model.hazards import Hazards, with_lifetimes
from .._model.model import Fitted, Model
from .._pruning.cross_validation import cross_validate
from .cart_learners import LOSS_DEFAULTS, CARTRegressionLearner
from .grower import Grower
from .learner import Weights
from .plan import Plan


class SurvivalLearner(CARTRegressionLearner):
    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        super().__init__(name, {"criterion": "poisson", **LOSS_DEFAULTS, **parameters})

    def params(self, summary: DatasetSummary) -> TreeParams:
        return replace(super().params(summary), allows_any_zeros=True)

    def _read_target(self, y: InputTable, weights: Weights) -> tuple[tuple[()], Any]:
        lifetimes = read_lifetimes(y, weights)
        check_has_events(lifetimes)
        return (), lifetimes

    def read_for_model(self, model: Fitted, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """The dataset has rates and exposures, by the model's own baseline."""
        return super().read_for_model(model, X, as_two_columns(y), sample_weight)

    def _dataset(
        self, schema: Schema, encoded: Encoded, target: Any, classes: Any, weights: Weights
    ) -> Dataset:
        if isinstance(target, Lifetimes):
            return SurvivalDataset(schema, encoded, target, Baseline.of(target))
        return super()._dataset(schema, encoded, target, classes, weights)

    def _output(self, summary: DatasetSummary) -> Any:
        if not isinstance(summary, SurvivalDataset):
            return super()._output(summary)
        return Hazards(criterion=self.criterion, n_outputs=1, lifetimes=summary.lifetimes)

    def _select(self, plan: Plan, grower: Grower) -> Model:
        """The folds choose the shrinkage first, and then the size of the tree as shrunk.

        A small leaf has few events, so its own hazard is noisy. Scored on that, good splits would be pruned.
        """
        rule, shrinkage = self.options.prune, self.options.shrinkage
        if not (rule and shrinkage and grower.has_folds) or self.options.search == "local":
            return super()._select(plan, grower)
        plan = replace(plan, alpha=self._alpha(plan, grower))
        model, folds = grower.grow(plan), grower.fold_trees(plan)
        chosen = folds.choose_shrinkage(model, plan.alpha) if shrinkage == "cv" else float(shrinkage)
        return cross_validate(model.with_shrinkage(chosen), folds, rule)

    def _finished(self, model: Model, grower: Grower) -> Model:
        dataset = grower.summary
        assert isinstance(dataset, SurvivalDataset)
        return with_lifetimes(super()._finished(model, grower), dataset.table, dataset.lifetimes)


def check_has_events(lifetimes: Lifetimes) -> None:
    if not lifetimes.weights[lifetimes.events].any():
        raise ValueError("y has no events: every row is censored. An event is True or 1.")
