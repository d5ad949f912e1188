"""Trees and forests for censored times (LeBlanc and Crowley 1992), with a Kaplan-Meier curve in each leaf."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Bunch

from ._core.table import TableView
from ._estimator.censored import SurvivalEstimator
from ._estimator.many_trees import BaseForest
from ._forest.forest_learner import SurvivalForestLearner
from ._forest.forest_model import Forest
from ._input.lifetimes import as_two_columns
from ._input.named_columns import whole
from ._learners.options import MaxFeatures, MissingRule, OnUnseen, Search, Splitter
from ._learners.survival_learner import SurvivalLearner, check_has_events
from ._model.hazards import Curves, hazards_of, with_lifetimes
from ._model.model import Model
from ._model.predict import predict_estimates
from ._pruning.cross_validation import SizeRule
from ._tables import Columns
from .cart import BaseCART

__all__ = ["SurvivalForest", "SurvivalTree"]


class SurvivalTree(SurvivalEstimator[Model], BaseCART):
    """A survival tree, as rpart's `method="exp"` grows it. Splits lower the Poisson deviance of the events.

    `y` is a table or a structured array of a boolean event and a time, in either order, or the names of two
    columns of `X`, such as `("days", "died")`. Times are numbers or durations.

    Parameters
    ----------
    min_samples_leaf : int or float, default=15
        The fewest rows, or the smallest share of them, in a leaf. A curve needs several.
    min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha : float, default=0.0
        As in `CARTRegressor`, where a row's weight is its exposure: its cumulative hazard at its own time.
    prune : "cv" or "1se", optional
        Choose the size by cross-validation. A greedy tree's is chosen after its shrinkage.
    cv : int, float, splitter or iterable, default=10
        As in `CARTRegressor`. The folds are stratified by the event.
    shrinkage : float or "cv", default=0.0
        Draws each hazard towards its ancestors'. The curves stay as they were observed.
    max_depth, max_leaf_nodes, max_features, random_state, monotonic_cst, cp, n_jobs : optional
        As in `CARTRegressor`.
    min_samples_split : int or float, default=2
        The fewest rows, or the smallest share of them, in a node that is split.
    splitter : "best" or "random", default="best"
        Whether to try every cut of a column, or one at random.
    search : "greedy" or "local", default="greedy"
        "local" goes on to improve a tree of limited size.
    missing : "learn" or "surrogate", default="learn"
        Whether each split learns a side for missing values, or places them by other columns.
    max_surrogates : int, default=5
        The most surrogates that a split keeps.
    category_penalty : float, default=1.0
        As in `CARTRegressor`.
    categorical_features : list, mask or "from_dtype", default="from_dtype"
        As in `CARTRegressor`.
    on_unseen : "warn", "error" or "ignore", default="warn"
        As in `CARTRegressor`.
    verbose : bool, default=False
        Show a progress bar.
    """

    _learner_class = SurvivalLearner

    def __init__(
        self,
        *,
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 15,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        prune: SizeRule | None = None,
        cv: Any = 10,
        search: Search = "greedy",
        shrinkage: float | Literal["cv"] = 0.0,
        cp: float | None = None,
        missing: MissingRule = "learn",
        max_surrogates: int = 5,
        category_penalty: float = 1.0,
        categorical_features: Any = "from_dtype",
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True, groups: Any = None
    ) -> Self:
        """Grow the tree, prune it if asked to, and return the estimator. Folds keep `groups` whole."""
        return super().fit(self._not_dask(X), as_two_columns(y), sample_weight, groups=groups)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """As in `CARTRegressor`."""
        return super().cost_complexity_pruning_path(X, as_two_columns(y), sample_weight)

    def reestimated(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A model with the same splits, whose hazards and curves are those of these rows."""
        model, X = self._fitted, whole(X)
        rows = self._open_labelled(model, X, y, sample_weight)
        check_has_events(rows.lifetimes)
        rebased = self._with(replace(model, output=replace(hazards_of(model), lifetimes=rows.lifetimes)))
        model = BaseCART.reestimated(rebased, X, y, sample_weight)._fitted
        return self._with(with_lifetimes(model, rows.table, rows.lifetimes))

    def force_split(
        self, X: Any, y: Any, *, node: int, feature: str | int, at: Any = None, sample_weight: Any = None
    ) -> Self:
        """A model in which `node` splits `feature` by `at`, as in `CARTRegressor`, with new curves."""
        X = whole(X)
        forced = super().force_split(X, y, node=node, feature=feature, at=at, sample_weight=sample_weight)
        rows = forced._open_labelled(forced._fitted, X, y, sample_weight)
        return self._with(with_lifetimes(forced._fitted, rows.table, rows.lifetimes))

    def _hazards(self, model: Model, table: TableView, n_threads: int) -> np.ndarray:
        return predict_estimates(model, table, n_threads)[:, 0]

    def _survival(self, model: Model, table: TableView, n_threads: int, times: np.ndarray) -> np.ndarray:
        return model.view(Curves).of(model.tree.predictor.descend(table, n_threads), times)[0]


class SurvivalForest(SurvivalEstimator[Forest], BaseForest):
    """A random forest of survival trees. `y` is as for `SurvivalTree`.

    Parameters
    ----------
    min_samples_leaf : int or float, default=15
        The fewest rows, or the smallest share of them, in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        How many columns, or what share of them, to draw at each node.
    oob_score : bool, default=False
        Find `oob_score_`, which is the concordance of the training rows by the trees that lack them.
    n_estimators : int, default=100
        The number of trees.
    bootstrap : bool, default=True
        Whether each tree's rows are drawn with replacement. Otherwise it has them all.
    min_samples_split : int or float, default=2
        The fewest rows, or the smallest share of them, in a node that is split.
    min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha : float, default=0.0
        As in `SurvivalTree`.
    max_depth, max_leaf_nodes, max_samples, random_state, monotonic_cst, categorical_features : optional
        As in `RandomForestRegressor`.
    category_penalty : float, default=0.5
        As in `RandomForestRegressor`.
    on_unseen : "warn", "error" or "ignore", default="warn"
        As in `RandomForestRegressor`.
    n_jobs : int, optional
        The number of threads. The forest does not depend on it.
    verbose : int, default=0
        Show a progress bar.
    """

    _learner_class = SurvivalForestLearner
    _tree_class = SurvivalTree

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 15,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_penalty: float = 0.5,
        on_unseen: OnUnseen = "warn",
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, and return the estimator."""
        return super().fit(self._not_dask(X), as_two_columns(y), sample_weight)

    def oob_importances(self, X: Any, y: Any, sample_weight: Any = None) -> Columns:
        """As in `RandomForestRegressor`. The loss is half the Poisson deviance, for each unit of exposure."""
        return super().oob_importances(X, as_two_columns(y), sample_weight)

    def _hazards(self, model: Forest, table: TableView, n_threads: int) -> np.ndarray:
        return model.estimates(table, n_threads)[:, 0]

    def _survival(self, model: Forest, table: TableView, n_threads: int, times: np.ndarray) -> np.ndarray:
        return model.survival(table, times, n_threads)
