"""What an estimator of a forest has. Each method checks its arguments and delegates to a lower layer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from .._forest.forest_learner import tree_parameters
from .._forest.forest_model import Forest, OutOfBag
from .._forest.out_of_bag import permutation_importances
from .._input.named_columns import resolved
from .._model.growing import open_pool
from .._model.known_targets import read_like_training
from .._model.predict import decision_path
from .._tables import Columns
from .base import Estimator, is_lazy
from .fitting import fit_forest


class Trees(Sequence[Any]):
    """A forest's trees as fitted estimators, each of which is made when it is asked for."""

    def __init__(self, forest: Forest, make: Callable[..., Any]) -> None:
        self._forest, self._make = forest, make

    def __len__(self) -> int:
        return len(self._forest.members)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        return self._make(random_state=self._forest.members[index].seed)._with(self._forest.model_of(index))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)  # A pickle names no private class.

    def __repr__(self) -> str:
        return f"<{len(self)} fitted trees>"


class BaseForest(MultiOutputMixin, Estimator[Forest]):
    """The base class of the four forests."""

    _tree_class: ClassVar[Any]
    _min_parallel_rows: ClassVar = 2000

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, and return the estimator. `y` may name a column of `X`."""
        self._model = fit_forest(self._learner(), vars(self).get("_model"), X, y, sample_weight)
        return self

    def _make_tree(self) -> Callable[..., Any]:
        parameters = tree_parameters(self._parameters()) | {"n_jobs": None, "verbose": False}
        return partial(self._tree_class, splitter=self._learner_class.fixed["splitter"], **parameters)

    @property
    def estimators_(self) -> Trees:
        """The trees, as a sequence of fitted CART estimators. Each is made anew when it is asked for."""
        return Trees(self._fitted, self._make_tree())

    @property
    def estimator(self) -> Any:
        """An unfitted tree with the forest's parameters. It is there before `fit` too."""
        return self._make_tree()(random_state=None)

    @property
    def estimator_(self) -> Any:
        """The same as `estimator`."""
        check_is_fitted(self)
        return self.estimator

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the training rows that it was grown on, with their repeats."""
        return [member.sampler.rows(member.seed).astype(np.int32) for member in self._fitted.members]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # Otherwise `len` would decide, which an unfitted forest does not have.

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The mean of the trees' own. It favours columns of many values, as `oob_importances` does not."""
        return self._fitted.importances.copy()

    def _out_of_bag(self, forest: Forest) -> OutOfBag:
        if forest.out_of_bag is None:
            raise AttributeError("Out-of-bag results exist only after a fit with oob_score=True.")
        return forest.out_of_bag

    @property
    def oob_score_(self) -> float:
        """With `oob_score`, the score of the training rows, each predicted by the trees that lack it."""
        return self._out_of_bag(self._fitted).score

    def oob_importances(self, X: Any, y: Any, sample_weight: Any = None) -> Columns:
        """A table of how much each column matters on the rows that each tree was not grown on.

        Parameters
        ----------
        X, y, sample_weight
            The training rows, in their order.

        Returns
        -------
        table
            `feature`; `importance`, the mean over the trees of the rise in a tree's mean out-of-bag loss when
            the column is permuted; and its standard error `se`. The loss is the Brier score, or the
            regression's criterion.
        """
        forest = self._fitted
        X, y, sample_weight = resolved(X, y, sample_weight, selection=self._selection(forest))
        _, table, _ = self._open(X, forest)
        targets, weights = read_like_training(forest, table.n_rows, y, sample_weight, X)
        forest.check_targets(targets, weights)
        with open_pool(self._count_threads(), False, 0) as pool:
            return permutation_importances(forest, table, targets, weights, pool)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Rows x trees of the ids of the leaves at which the rows end."""
        if is_lazy(X):
            return self._map_rows("apply", X)
        forest, table, n_threads = self._open(X)
        return forest.leaf_ids(table, n_threads)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, NDArray[np.intp]]:
        """The trees' own matrices side by side, and the column at which each starts or the last ends."""
        forest, table, _ = self._open(X)
        paths = [decision_path(model, table) for model in forest.models()]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])
