"""CART (Breiman, Friedman, Olshen and Stone 1984): two-way splits for classes and for numbers."""

from collections.abc import Mapping
from inspect import cleandoc
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Bunch, metadata_routing

from ._arrays import TreeArrays
from ._estimator.base import is_lazy
from ._estimator.classifier import BaseClassifier
from ._estimator.fitting import fit_model, unpruned_model
from ._estimator.one_tree import BaseTree
from ._estimator.regressor import Regressor, as_targets
from ._growth.criteria import Loss
from ._learners.cart_learners import CARTClassificationLearner, CARTRegressionLearner
from ._learners.options import (
    CARTCriterion,
    ClassWeight,
    MaxFeatures,
    MissingRule,
    OnUnseen,
    Search,
    Splitter,
)
from ._model.model import Model
from ._model.output import Risk
from ._model.predict import predict_estimates
from ._pruning.cost_complexity import PruningPath
from ._pruning.cross_validation import SizeRule

__all__ = ["CARTClassifier", "CARTRegressor"]

_SHARED_PARAMETERS = """
    splitter : {"best", "random"}, default="best"
        Whether each column offers its best split, or one drawn at random.
    max_depth : int, optional
        The most splits on a path.
    min_samples_split : int or float, default=2
        A node with fewer rows, or a smaller share of them, is a leaf.
    min_samples_leaf : int or float, default=1
        The fewest rows, or the smallest share of them, on each side of a split.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight on each side of a split.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns, or what share of them, to draw at each node; by default all. More are drawn if all
        of those are constant.
    random_state : int or RandomState, optional
        Seeds `max_features`, `splitter="random"` and the shuffle of `cv`. Nothing else is random.
    max_leaf_nodes : int, optional
        Grow best first, to at most this many leaves.
    min_impurity_decrease : float, default=0.0
        The least gain of a split, per unit of the total weight; higher values give a smaller tree.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning; higher values prune more, and 0 not at all.
    monotonic_cst : list of -1, 0 and 1, or dict of them by column, optional
        Make the prediction (for two classes, the probability of the second) fall or rise with a column.
    prune : {None, "cv", "1se"}, default=None
        Pick the subtree with the least cross-validated loss, or the smallest within one standard error of it.
    cv : int, float, splitter, or pairs of training and test rows, default=10
        The folds for `prune` and `shrinkage="cv"`. An int gives shuffled folds, stratified for classes.
        A float in (0, 1) holds out that share of the rows once, which is faster and noisier.
        A Dask collection takes those two, and its folds come from a hash of each row's position.
    search : {"greedy", "local"}, default="greedy"
        `"local"` goes on to improve the whole tree within `max_leaf_nodes` or `max_depth`, which takes many
        times as long. With `prune`, cross-validation picks the number of leaves.
    shrinkage : float or "cv", default=0.0
        Draw each node's estimates towards its ancestors': the step from a parent of n rows is divided by
        `1 + shrinkage / n`. Splits and counts stay. `"cv"` picks on held-out rows from 0, 1, 2, 4 and so on,
        up to the number of rows and at least to 512.
    cp : float, optional
        `ccp_alpha` as a share of the root's risk, as in rpart. Even 0 removes splits that gain nothing.
    missing : {"learn", "surrogate"}, default="learn"
        Send missing values to the better side of each split, or let other columns stand in for them.
    max_surrogates : int, default=5
        With `missing="surrogate"`, the most surrogates to keep at a node.
    category_penalty : float, default=1.0
        Keeps columns with many levels from winning by chance, and higher values handicap them more. It only
        ranks a node's splits. 0 is the textbook rule.
    categorical_features : "from_dtype", or names, positions or a mask, default="from_dtype"
        Columns to read as levels, besides text and categoricals.
    on_unseen : {"warn", "ignore", "error"}, default="warn"
        What to do about a level not seen in training, which is treated as missing.
    n_jobs : int, optional
        Threads, with -1 for all cores. None is one, unless `joblib.parallel_config` sets it. The tree does
        not depend on it.
    verbose : bool, default=False
        Show a progress bar."""


class BaseCART(MultiOutputMixin, BaseTree):
    """The parameters and methods that the two CART estimators share."""

    # Unless they are asked for, groups are meant for an outer splitter, as with scikit-learn's trees.
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED, "groups": False}

    @property
    def tree_(self) -> TreeArrays:
        """The tree in scikit-learn's terms, read-only, with its nodes in pre-order.

        The per-node arrays are `children_left`, `children_right`, `feature`, `threshold` (NaN at a split on
        levels), `split_kind` (-1 at a leaf, 0 for numbers, 1 for levels), `missing_go_to_left`, `impurity`,
        `n_node_samples`, `weighted_n_node_samples` and `value`.
        The sizes are `node_count`, `capacity`, `max_depth`, `n_leaves`, `n_features`, `n_outputs`,
        `n_classes` and `max_n_classes`. The methods are `apply`, `predict`, `decision_path`,
        `compute_feature_importances`, `compute_node_depths` and `compute_partial_dependence`.
        """
        return self._fitted.view(TreeArrays)

    @property
    def max_features_(self) -> int:
        """`max_features` as a number of columns."""
        return self._fitted.history.max_features or self.n_features_in_

    @property
    def shrinkage_(self) -> float:
        """The shrinkage of the estimates: the one given, or the one that cross-validation chose."""
        return self._fitted.output.shrinkage

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True, groups: Any = None
    ) -> Self:
        """Grow the tree, prune it if asked to, and return the estimator. `y` may name a column of `X`.

        Parameters
        ----------
        groups : one column, optional
            With `prune` or `shrinkage="cv"`, rows of one group share a fold.
        """
        self._model = fit_model(self._learner(), X, y, sample_weight, groups)
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree and give `ccp_alphas` and `impurities`, with one entry for each collapse.

        `impurities` is the leaves' total risk, per unit weight. The estimator is left as it was.
        """
        alphas, impurities = PruningPath(unpruned_model(self._learner(), X, y, sample_weight)).collapses()
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class CARTClassifier(BaseClassifier, BaseCART):
    """CART classification tree (Breiman et al. 1984), with scikit-learn's defaults and rpart's statistics.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. The last two are the same.
    {shared}
    class_weight : dict, list of dicts or "balanced", optional
        Multiplies the rows' weights, and so moves probabilities as well as splits.
    risk : {"impurity", "error"}, default="impurity"
        What pruning and local search weigh: impurity (and in cross-validation the Brier score), or the cost
        of mistakes.
    class_prior : list in the order of `classes_`, or dict, optional
        The classes' true shares, if the training rows' are not those.
    costs : matrix `[true][predicted]`, or dict by `(true, predicted)`, optional
        What each mistake costs, by default 1. Changes labels, splits and pruning, never probabilities.
    cutoff : {label: probability}, optional
        Of two classes, predict that one wherever its probability is at least that. The tree does not change,
        and the cut-off decides in place of `costs`.
    """

    _learner_class = CARTClassificationLearner

    def __init__(
        self,
        *,
        criterion: CARTCriterion = "gini",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | MaxFeatures | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        prune: SizeRule | None = None,
        cv: Any = 10,
        search: Search = "greedy",
        shrinkage: float | Literal["cv"] = 0.0,
        cp: float | None = None,
        risk: Risk = "impurity",
        class_prior: Any = None,
        costs: Any = None,
        missing: MissingRule = "learn",
        max_surrogates: int = 5,
        category_penalty: float = 1.0,
        categorical_features: Any = "from_dtype",
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: bool = False,
        cutoff: Mapping[Any, float] | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class CARTRegressor(Regressor[Model], BaseCART):
    """CART regression tree (Breiman et al. 1984), with scikit-learn's defaults and rpart's statistics.

    Parameters
    ----------
    criterion : str, default="squared_error"
        The loss that splits lower: `"squared_error"`, `"absolute_error"`, `"quantile"` (the pinball loss),
        `"poisson"`, `"tweedie"` or `"gamma"`. Leaves predict the median under absolute error, a quantile
        under the pinball loss, and otherwise the mean.
        The last three are half the deviance: for counts, for amounts that may be 0, and for positive amounts.
    {shared}
    power : float in (1, 2], default=1.5
        With `"tweedie"`, the variance grows as the mean to this power. Near 1 it is Poisson, and 2 is gamma.
        With another criterion, setting it is an error.
    quantile : float in (0, 1), default=0.5
        With `"quantile"`, the quantile that leaves predict. At 0.5 the splits are those of absolute error,
        and the loss is half as much. Otherwise a leaf has at least `2 / min(quantile, 1 - quantile)` rows,
        since fewer cannot show so far into the tail. With another criterion, setting it is an error.
    """

    _learner_class = CARTRegressionLearner

    def __init__(
        self,
        *,
        criterion: Loss = "squared_error",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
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
        power: float = 1.5,
        quantile: float = 0.5,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Each row's estimate, with one column an output if there are several."""
        if is_lazy(X):
            return self._map_rows("predict", X)
        return as_targets(predict_estimates(*self._open(X)))


for _estimator in CARTClassifier, CARTRegressor:
    _estimator.__doc__ = cleandoc(_estimator.__doc__ or "").replace("{shared}", cleandoc(_SHARED_PARAMETERS))
