"""Random forests (Breiman 2001) and extra trees (Geurts, Ernst and Wehenkel 2006), of exact CART trees."""

from collections.abc import Callable
from functools import partial
from inspect import cleandoc
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._estimator.base import is_lazy
from ._estimator.classifier import Classifier, as_labels, by_output
from ._estimator.many_trees import BaseForest
from ._estimator.regressor import Regressor, as_targets
from ._forest import forest_learner
from ._forest.distributions import Distributions
from ._forest.forest_model import Forest
from ._growth.criteria import Loss
from ._learners.options import CARTCriterion, ClassWeight, MaxFeatures, OnUnseen
from .cart import CARTClassifier, CARTRegressor

__all__ = ["ExtraTreesClassifier", "ExtraTreesRegressor", "RandomForestClassifier", "RandomForestRegressor"]

_PARAMETERS = """
    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : str, default={criterion}
        Any of those of `{tree}`.
    min_samples_split : int or float, default=2
        As in a tree. A row that is drawn several times counts as one row of that weight.
    min_samples_leaf : int or float, default=1
        As in a tree.
    min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha : float, default=0.0
        As in a tree, with the weight of each tree's own sample.
    max_depth, max_leaf_nodes, monotonic_cst, categorical_features : optional
        As in a tree. Text and categoricals are levels whether or not they are listed.
    category_penalty : float, default={category_penalty}
        As in a tree, whose default is higher. Averaging and random cuts do some of what the penalty is for.
    on_unseen : str, default="warn"
        As in a tree.
    max_features : int, float, "sqrt", "log2" or None, default={max_features}
        How many columns, or what share of them, to draw at each node. Fewer make the trees less alike.
    bootstrap : bool, default={bootstrap}
        Grow each tree on rows drawn with replacement, in proportion to their weights. Otherwise each has
        all the rows, with their weights.
    max_samples : int or float, optional
        With `bootstrap`, how many rows to draw, or what multiple of their total weight; by default as many
        as there are.
    oob_score : bool or callable, default=False
        With `bootstrap`, predict each training row by the trees that lack it, and score that. A callable
        takes the true and the predicted targets, in which a class is its position in `classes_`.
    random_state : int or RandomState, optional
        Seeds the samples and the trees. The forest depends on nothing else.
    warm_start : bool, default=False
        Make `fit` add trees to those that there are, up to `n_estimators`. The rows are then read as at
        `predict`, so they can add no level or class.
    n_jobs : int, optional
        Threads, with -1 for all cores. None is one, unless `joblib.parallel_config` sets it.
    verbose : int, default=0
        Show a progress bar, unless this is 0.
    {own}"""
_OF_CLASSIFIERS = """class_weight : dict, list of dicts, "balanced" or "balanced_subsample", optional
    Multiplies the rows' weights. `"balanced"` gives the classes equal weight, and `"balanced_subsample"`
    does so within each tree's sample, after it is drawn."""
_OF_REGRESSORS = """power : float in (1, 2], default=1.5
    As in `CARTRegressor`.
quantile : float in (0, 1), default=0.5
    As in `CARTRegressor`. The forest averages its leaves' quantiles, which `predict_quantiles` does not."""


class BaseForestClassifier(Classifier[Forest], BaseForest):
    _tree_class = CARTClassifier

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class, with a column for each output. Ties are settled as in a tree."""
        if is_lazy(X):
            return self._map_rows("predict", X)
        forest, table, n_threads = self._open(X)
        return as_labels(forest, forest.probabilities.decide(forest.estimates(table, n_threads)))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' probabilities; a list of them if there are several outputs."""
        if is_lazy(X):
            return self._map_rows("predict_proba", X)
        forest, table, n_threads = self._open(X)
        return by_output(forest, forest.estimates(table, n_threads))

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """With `oob_score`, each training row's probabilities by the trees that lack it, or else NaN.

        Several outputs are a third axis, or a list if they differ in their numbers of classes.
        """
        forest = self._fitted
        found = by_output(forest, self._out_of_bag(forest).estimates.copy())
        is_even = forest.n_outputs > 1 and len({output.shape for output in found}) == 1
        return np.stack(found, axis=2) if is_even else found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class BaseForestRegressor(Regressor[Forest], BaseForest):
    _tree_class = CARTRegressor

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The mean of the trees' estimates, with one column an output if there are several."""
        if is_lazy(X):
            return self._map_rows("predict", X)
        forest, table, n_threads = self._open(X)
        return as_targets(forest.estimates(table, n_threads))

    def predict_quantiles(self, X: Any, quantiles: Any) -> NDArray[np.float64]:
        """Rows x quantiles of the target, from the training targets in each row's leaves (Meinshausen 2006).

        Parameters
        ----------
        quantiles : number, or list of numbers, from 0 to 1
            For example, `[0.05, 0.95]` gives the ends of a 90% prediction interval.
        """
        forest, levels = self._fitted, _read_quantiles(quantiles)
        if forest.n_outputs > 1:
            raise ValueError(f"predict_quantiles needs one output, but y had {forest.n_outputs}. Fit on one.")
        if is_lazy(X):
            of_part = partial(self._with(forest).predict_quantiles, quantiles=levels)
            return self._map_columns(forest, of_part, "quantiles", levels, X)
        _, table, n_threads = self._open(X, forest)
        return forest.view(Distributions).quantiles(table, levels, n_threads)

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """With `oob_score`, each training row's estimate by the trees that lack it, or else NaN."""
        return as_targets(self._out_of_bag(self._fitted).estimates.copy())


def _read_quantiles(quantiles: Any) -> np.ndarray:
    try:
        levels = np.atleast_1d(np.asarray(quantiles, float))
    except (TypeError, ValueError):
        levels = np.empty(0)
    if levels.ndim > 1 or not len(levels) or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles is {quantiles!r}. Give numbers from 0 to 1, such as [0.05, 0.5, 0.95].")
    return levels


class RandomForestClassifier(BaseForestClassifier):
    """A random forest of classification trees, with scikit-learn's parameters and defaults."""

    _learner_class = forest_learner.RandomClassificationLearner

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: CARTCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_penalty: float = 0.5,
        on_unseen: OnUnseen = "warn",
    ) -> None:
        self._store(locals())


class RandomForestRegressor(BaseForestRegressor):
    """A random forest of regression trees, with scikit-learn's parameters and defaults."""

    _learner_class = forest_learner.RandomRegressionLearner

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Loss = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_penalty: float = 0.5,
        on_unseen: OnUnseen = "warn",
        power: float = 1.5,
        quantile: float = 0.5,
    ) -> None:
        self._store(locals())


class ExtraTreesClassifier(BaseForestClassifier):
    """Classification trees in which each column offers one random cut, as in scikit-learn."""

    _learner_class = forest_learner.ExtraClassificationLearner

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: CARTCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight | Literal["balanced_subsample"] | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_penalty: float = 0.0,
        on_unseen: OnUnseen = "warn",
    ) -> None:
        self._store(locals())


class ExtraTreesRegressor(BaseForestRegressor):
    """Regression trees in which each column offers one random cut, as in scikit-learn."""

    _learner_class = forest_learner.ExtraRegressionLearner

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Loss = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        category_penalty: float = 0.0,
        on_unseen: OnUnseen = "warn",
        power: float = 1.5,
        quantile: float = 0.5,
    ) -> None:
        self._store(locals())


for _forest in RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor:
    _defaults, _has_classes = vars(_forest()), issubclass(_forest, BaseForestClassifier)
    _forest.__doc__ = f"{_forest.__doc__}\n\n" + cleandoc(_PARAMETERS).format(
        tree=_forest._tree_class.__name__,
        criterion=f'"{_defaults["criterion"]}"',
        max_features='"sqrt"' if _has_classes else 1.0,
        bootstrap=_defaults["bootstrap"],
        category_penalty=_defaults["category_penalty"],
        own=_OF_CLASSIFIERS if _has_classes else _OF_REGRESSORS,
    )
