"""The learners of CART: they turn its parameters into a plan, and choose the size of the tree."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._core.enums import Algorithm, Missing
from .._growth.class_weights import class_factors, read_costs, read_prior, split_factors, weigh_classes
from .._growth.criteria import CRITERIA, Criterion
from .._growth.dataset import DatasetSummary
from .._growth.params import UNLIMITED, TreeParams
from .._input import Classes, read_labels, read_numbers
from .._input.containers import InputTable
from .._input.targets import clear_absent_rows
from .._model.history import History
from .._model.model import Model
from .._model.output import Numbers, Output
from .._model.probabilities import Probabilities
from .._pruning.case_counts import warn_if_counts_matter
from .._pruning.cost_complexity import SMALLEST_ALPHA, PruningPath
from .grower import Grower
from .learner import Folding, Learner, Weights, first_true
from .options import CARTClassificationOptions, CARTOptions, CARTRegressionOptions
from .plan import Plan, SizeLimits

LOSS_DEFAULTS = {"power": 1.5, "quantile": 0.5}
_MOST_SEARCHED_LEAVES = 4096  # Pruning to each size takes time and memory that grow with the square of this.


class CARTLearner(Learner):
    """What classification and regression share, which is all but the targets and the output."""

    options: CARTOptions
    usual_prune = "cv"

    def plan(self, summary: DatasetSummary) -> Plan:
        output, params = self._output(summary), self.params(summary)
        if self.options.search == "local":
            self._check_searchable(params, summary)
        history = History(
            is_class_weighted=self.weighs_classes,
            class_totals=summary.class_totals,
            max_features=params.max_features,
            risk=self.options.risk,
        )
        params.class_factor = output.class_factor
        return Plan(summary, params, output, history, self._size_limits(summary))

    def params(self, summary: DatasetSummary) -> TreeParams:
        options = self.options
        criterion, random_cuts = self.criterion, options.splitter == "random"
        n_levels = np.where(summary.schema.ordered, np.int32(-1), summary.schema.n_levels)
        max_features = _count_features(options.max_features, len(n_levels))
        params = TreeParams(
            Algorithm.CART,
            criterion,
            n_levels,
            missing=Missing[options.missing.upper()],
            max_depth=min(options.max_depth or UNLIMITED, UNLIMITED),
            max_leaves=min(options.max_leaf_nodes or 0, UNLIMITED),
            positive_gain=options.cp is not None,
            category_penalty=options.category_penalty,
            direction=_read_directions(options.monotonic_cst, summary, n_levels),
            max_features=max_features,
            random_cuts=random_cuts,
            max_surrogates=min(options.max_surrogates, len(n_levels)),
            n_declared_classes=summary.n_classes,
        )
        if random_cuts or max_features < len(n_levels):
            params.seed = engine_seed(options.random_state)
        return self._size_limits(summary).applied(params, summary.n_rows, summary.total_weight)

    def _size_limits(self, summary: DatasetSummary) -> SizeLimits:
        options = self.options
        min_gain = summary.rescale_loss(options.min_impurity_decrease, self.criterion, -1)
        return SizeLimits(
            options.min_samples_split, options.min_samples_leaf, options.min_weight_fraction_leaf, min_gain
        )

    @abstractmethod
    def _output(self, summary: DatasetSummary) -> Output: ...

    def _select(self, plan: Plan, grower: Grower) -> Model:
        plan = replace(plan, alpha=self._alpha(plan, grower))
        if self.options.prune and grower.has_folds:
            return grower.cross_validate(plan, self.options.prune, shrink=self.options.shrinkage == "cv")
        model = grower.grow(plan)
        if not grower.has_folds:
            return model
        return model.with_shrinkage(grower.fold_trees(plan).choose_shrinkage(model, plan.alpha))

    def _alpha(self, plan: Plan, grower: Grower) -> float:
        """The alpha to prune to, in the dataset's units. `cp` gives it as a share of the root's risk."""
        if self.options.cp is None:
            return plan.summary.rescale_loss(self.options.ccp_alpha, self.criterion, -1)
        return max(self.options.cp * PruningPath(plan.model_of(grower.root(plan))).root_risk, SMALLEST_ALPHA)

    @property
    def _prunes_nothing(self) -> bool:
        return not (self.options.prune or self.options.ccp_alpha) and self.options.cp is None

    def _finished(self, model: Model, grower: Grower) -> Model:
        if self.options.shrinkage != "cv":
            model = model.with_shrinkage(float(self.options.shrinkage))
        if grower.weights_may_be_counts:
            warn_if_counts_matter(model)
        return super()._finished(model, grower)

    @property
    def folding(self) -> Folding | None:
        needs_folds = self.options.prune or self.options.shrinkage == "cv"
        return Folding(self.options.cv, self.options.random_state) if needs_folds else None

    def compares_losses(self, summary: DatasetSummary) -> bool:
        pruned = self.options.ccp_alpha or self.options.cp is not None or self.options.prune
        limited = self.options.min_impurity_decrease or self.options.max_leaf_nodes
        # Around a median, a huge target makes cuts tie. In a larger target unit, small losses underflow.
        imprecise = self.criterion.uses_medians or summary.target_unit > 1
        return bool(pruned or limited or imprecise or self.options.shrinkage)

    def check_options(self) -> None:
        cp, alpha = self.options.cp, self.options.ccp_alpha
        if cp is not None and alpha:
            raise ValueError(f"cp={cp} and ccp_alpha={alpha} both set the pruning. Give only one.")

    def option_that_needs_memory(self) -> str | None:
        options = self.options
        return first_true(
            criterion=self.criterion.uses_medians,
            splitter=options.splitter == "random",
            missing=options.missing == "surrogate",
            search=options.search == "local",
            cv=self.folding is not None and not isinstance(options.cv, Real),
            max_features=options.max_features is not None,
            monotonic_cst=options.monotonic_cst is not None,
        )

    def _check_searchable(self, params: TreeParams, summary: DatasetSummary) -> None:
        if not params.max_leaves and params.max_depth == UNLIMITED:
            raise ValueError(
                "search='local' improves a tree of limited size. Set max_leaf_nodes or max_depth."
            )
        if name := first_true(
            criterion=params.criterion.uses_medians,
            splitter=params.random_cuts,
            max_features=params.max_features < len(params.n_levels),
            monotonic_cst=params.direction is not None,
            missing=params.missing != Missing.LEARN,
            risk=self.options.risk == "error" and summary.n_outputs > 1,
        ):
            raise ValueError(
                f"search='local' cannot honour {name}={getattr(self.options, name)!r}"
                f"{' with several outputs' * (name == 'risk')}. Leave either of them at its default."
            )
        most = min(params.max_leaves or UNLIMITED, 2 ** min(params.max_depth, 62))
        if (most := min(most, summary.n_rows // params.min_leaf_rows)) > _MOST_SEARCHED_LEAVES:
            raise ValueError(
                f"search='local' takes trees of up to {_MOST_SEARCHED_LEAVES:,} leaves, but max_leaf_nodes "
                f"and max_depth allow {most:,}. Lower one of them."
            )


class CARTClassificationLearner(CARTLearner):
    options_class = CARTClassificationOptions
    options: CARTClassificationOptions

    @property
    def criterion(self) -> Criterion:
        return Criterion("entropy" if self.options.criterion == "log_loss" else self.options.criterion)

    def _read_target(self, y: InputTable, weights: Weights) -> tuple[tuple[Classes, ...], np.ndarray]:
        classes, labels = read_labels(y, None)
        if len(classes) > 1:  # The outputs' classes are numbered end to end.
            labels += np.cumsum([0, *(len(output.labels) for output in classes[:-1])], dtype=np.int32)
        return tuple(classes), labels

    def _weigh(self, classes: tuple[Classes, ...], target: np.ndarray, weights: Weights) -> Weights:
        return weigh_classes(self.options.class_weight, classes, target, weights)

    def row_factors(
        self, classes: tuple[Classes, ...], n_rows: np.ndarray, weights: np.ndarray, heaviest: float
    ) -> Weights:
        return class_factors(self.options.class_weight, classes, n_rows)

    def _output(self, summary: DatasetSummary) -> Output:
        output = Probabilities(criterion=self.criterion, n_outputs=summary.n_outputs, classes=summary.classes)
        return self.with_prior_and_costs(output, summary)

    def with_prior_and_costs(self, output: Output, summary: DatasetSummary) -> Output:
        assert isinstance(output, Probabilities)
        if self.options.class_prior is None and self.options.costs is None:
            return replace(output, prior=None, costs=None, class_factor=None)
        if len(summary.classes) > 1:
            raise ValueError(
                f"class_prior and costs need one output, but y has {len(summary.classes)}. Use class_weight."
            )
        (classes,), class_weights = summary.classes, summary.class_weights
        prior = read_prior(self.options.class_prior, classes, class_weights)
        costs = read_costs(self.options.costs, classes)
        factors = split_factors(prior, costs, class_weights)
        return replace(output, prior=prior, costs=costs, class_factor=factors)


class CARTRegressionLearner(CARTLearner):
    options_class = CARTRegressionOptions
    options: CARTRegressionOptions

    @property
    def criterion(self) -> Criterion:
        name = self.options.criterion
        parameter = CRITERIA[name].parameter
        return Criterion(name, None if parameter is None else float(getattr(self.options, parameter)))

    def check_options(self) -> None:
        super().check_options()
        criterion = self.options.criterion
        for name, entry in CRITERIA.items():
            if name == criterion or (parameter := entry.parameter) is None:
                continue
            if (value := getattr(self.options, parameter)) != LOSS_DEFAULTS[parameter]:
                raise ValueError(
                    f"{parameter}={value} has no effect with criterion={criterion!r}. "
                    f"Set criterion={name!r}, or leave {parameter} out."
                )

    def _read_target(self, y: InputTable, weights: Weights) -> tuple[tuple[Classes, ...], np.ndarray]:
        values = clear_absent_rows(read_numbers(y, None), weights)
        self.criterion.check_training_targets(values, weights)
        return (), values

    def _output(self, summary: DatasetSummary) -> Output:
        return Numbers(criterion=self.criterion, n_outputs=summary.n_outputs)


def engine_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def _count_features(limit: float | str | None, n_columns: int) -> int:
    if isinstance(limit, str):
        return max(1, int(math.sqrt(n_columns) if limit == "sqrt" else math.log2(n_columns)))
    if limit is None:
        return n_columns
    return min(int(limit), UNLIMITED) if isinstance(limit, Integral) else max(1, int(limit * n_columns))


def _read_directions(constraints: Any, summary: DatasetSummary, n_levels: np.ndarray) -> np.ndarray | None:
    """One of -1, 0 and 1 for each column, given as a list or as a dict by column; None if all are free."""
    if constraints is None:
        return None
    schema = summary.schema
    if isinstance(constraints, Mapping):
        by_position = {schema.position(column): direction for column, direction in constraints.items()}
        constraints = [by_position.get(position, 0) for position in range(len(n_levels))]
    directions = np.asarray(constraints)
    if directions.shape != n_levels.shape:
        raise ValueError(
            f"monotonic_cst has shape {directions.shape} but the input data X has {len(n_levels)} features. "
            "Give one for each."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {directions}.")
    if summary.n_outputs > 1:
        raise ValueError(
            "Monotonicity constraints are not supported with multiple outputs. Drop monotonic_cst."
        )
    if summary.n_classes > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification. Drop monotonic_cst."
        )
    unordered = np.flatnonzero((directions != 0) & (n_levels >= 0))
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains column {schema.features[int(unordered[0])].name!r}, whose levels "
            "have no order. Make it an ordered categorical, or give it 0."
        )
    return directions.astype(np.int8) if directions.any() and summary.n_classes != 1 else None
