"""What any estimator has: parameters, a fitted model, the reading of rows for it, pickling and exports."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from .._core.arguments import N_JOBS, check
from .._core.table import TableView
from .._distributed import is_dask
from .._distributed.labelled_partitions import LabelledPartitions
from .._distributed.lazy import computed, lazy_columns, lazy_shap_values, map_rows
from .._export.shap import shap_values
from .._forest.forest_model import Forest
from .._input.empty_rows import open_labelled
from .._input.named_columns import Selection, resolved, whole
from .._input.streams import is_stream
from .._model.growing import count_threads
from .._model.known_targets import read_like_training
from .._model.model import Model
from .._model.row_sources import LabelledRows, RowSource
from .._model.streamed_rows import StreamedRows
from .._storage import dump_pickled, load_pickled, migrate_parameters, write_file
from .._tables import Columns
from .._views.display_options import class_of_interest
from .._views.scores import scores
from .displaying import find_class

if TYPE_CHECKING:
    from onnx import ModelProto

_PICKLED = "fasttree_state"  # the key of the model's state among a pickle's attributes
M = TypeVar("M", Model, Forest)


@cache
def _defaults(public_class: type) -> list[tuple[str, Any]]:
    return sorted(vars(public_class()).items())


def is_lazy(X: Any) -> bool:
    """Whether a table is predicted a part at a time."""
    return is_dask(X) or is_stream(X)


class Estimator(BaseEstimator, Generic[M]):
    """An estimator holds its parameters and, once it is fitted, one immutable `Model` or `Forest`.

    `fit` sets the model last, so a failed fit changes nothing. Another thread may fit again at any time, so
    every method reads the model only once.
    """

    _learner_class: ClassVar[Any]  # Only the public classes set this.
    _min_parallel_rows: ClassVar = 50_000  # Fewer rows are not worth starting threads for.
    _model: M

    def _store(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    @classmethod
    def _public_class(cls) -> Any:
        """Which of the public estimators this is, or extends."""
        return next(base for base in cls.__mro__ if "_learner_class" in vars(base))

    def _parameters(self) -> dict[str, Any]:
        """The public class's parameters. A subclass's `get_params` may have more, or fewer."""
        return {name: getattr(self, name, default) for name, default in _defaults(self._public_class())}

    def _learner(self) -> Any:
        """Validate the parameters, and make a learner of them."""
        return self._learner_class(type(self).__name__, self._parameters())

    @property
    def _fitted(self) -> M:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _with(self, model: M) -> Self:
        """An estimator with the same parameters and another model."""
        other = type(self).__new__(type(self))
        other.__dict__.update(vars(self), _model=model)
        return other

    def _open(self, X: Any, model: M | None = None) -> tuple[M, TableView, int]:
        """The model, `X` encoded for it, and the number of threads to predict with."""
        model = model or self._fitted
        if is_stream(X):
            (X,) = resolved(X, selection=self._selection(model))
        table = TableView(model.encode(X, self.on_unseen, type(self).__name__), model.schema.n_levels)
        return model, table, 1 if table.n_rows < self._min_parallel_rows else self._count_threads()

    def _selection(self, model: M) -> Selection:
        return Selection(model.schema, model.tested_columns, type(self).__name__)

    def _count_threads(self) -> int:
        check("n_jobs", self.n_jobs, N_JOBS, type(self).__name__)
        return count_threads(self.n_jobs)

    def _open_labelled(
        self, model: M, X: Any, y: Any, sample_weight: Any, *, once: bool = False
    ) -> RowSource:
        """Rows with their targets and weights. A stream is collected, unless they are read only `once`."""
        if once and is_stream(X):
            return StreamedRows(model, type(self).__name__, self.on_unseen, X, y, sample_weight)
        X, y, sample_weight = resolved(X, y, sample_weight, selection=self._selection(model))
        if is_dask(X):
            return LabelledPartitions(model, type(self).__name__, self.on_unseen, X, y, sample_weight)
        _, table, n_threads = self._open(X, model)
        return LabelledRows(table, *read_like_training(model, table.n_rows, y, sample_weight, X), n_threads)

    def _open_optional(
        self, owner: str, model: M, X: Any, y: Any, sample_weight: Any, *, once: bool = False
    ) -> RowSource | None:
        if X is None and y is None and sample_weight is None:
            return None
        if X is None or y is None:
            raise ValueError(f"{owner} got no {'X' if X is None else 'y'}. Give both X and y, or neither.")
        return self._open_labelled(model, X, y, sample_weight, once=once)

    def _map_rows(self, name: str, X: Any) -> Any:
        """Apply a prediction method to a table that `is_lazy`, on a copy that no later fit changes."""
        model = self._fitted
        if is_dask(X):
            return map_rows(getattr(self._with(model), name), name, model, X)
        return self._map_batches(model, partial(getattr(self._public_class(), name), self._with(model)), X)

    def _map_columns(
        self, model: M, predict: Callable[[Any], Any], name: str, labels: np.ndarray, X: Any
    ) -> Any:
        """Apply `predict`, which gives a column for each label, to a table that `is_lazy`."""
        return lazy_columns(predict, name, labels, X) if is_dask(X) else self._map_batches(model, predict, X)

    def _map_batches(self, model: M, predict: Callable[[Any], Any], X: Any) -> Any:
        return StreamedRows(model, type(self).__name__, self.on_unseen, X).map(predict)

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> float:
        """Apply `metric` to `y`, the predictions for `X`, and the weights as `fit` reads them."""
        X, y, sample_weight = resolved(X, y, sample_weight, selection=self._selection(self._fitted))
        with computed(X, self.predict(X), y, sample_weight) as (X, predicted, y, sample_weight):
            target, weights = open_labelled(X, y, sample_weight, len(predicted))
            return float(metric(target, np.asarray(predicted), weights))

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The attributes, with the model as plain data, so that a pickle names no private class."""
        state = dict(super().__getstate__())
        if "_model" in state:
            state[_PICKLED] = dump_pickled(state.pop("_model"))
            if isinstance(state.get("cv"), Iterator):  # A generator cannot be pickled, and `fit` used it up.
                state["cv"] = iter(())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that was added after the pickle was made gets its default."""
        public = self._public_class()
        defaults, state = vars(public()), dict(state)
        if _PICKLED in state:
            state["_model"] = load_pickled(state.pop(_PICKLED), public.__name__)
            defaults |= state["_model"].output.parameters
        super().__setstate__(defaults | migrate_parameters(state))

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return self._fitted.n_columns

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The training columns' names. Absent unless all of them are strings."""
        names = self._fitted.schema.names
        if names is None:
            raise AttributeError("feature_names_in_ is set only when every column's name is a string.")
        return np.array(names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """A mask of the columns that were read as levels; None if there are none, as in scikit-learn."""
        mask = self._fitted.schema.n_levels >= 0
        return mask if mask.any() else None

    @property
    def n_outputs_(self) -> int:
        """The number of columns of `y`."""
        return self._fitted.n_outputs

    def scores(self, X: Any, y: Any, sample_weight: Any = None, *, pos_label: Any = None) -> Columns:
        """A table of the usual measures on these rows, each beside that of a tree with no splits.

        Parameters
        ----------
        pos_label : optional
            The class whose precision and recall are given. Of two, it is by default that of the cut-off, or
            else the rarer.

        Returns
        -------
        table
            `measure`, `value` and `baseline`, after `output` if there are several. A classifier has
            `accuracy`, `balanced_accuracy` and `brier`; `auc`, `gini` and `ks` for two classes; `cost` under
            `costs`; and `precision` and `recall`. A regressor has `r2`, `rmse` and `mae`, and its criterion's
            `poisson_deviance`, `tweedie_deviance` or `gamma_deviance`, or `pinball_loss` and `coverage`. A
            survival model has `concordance` and `poisson_deviance`.
        """
        model = self._fitted
        positive = class_of_interest(model, None if pos_label is None else find_class(model, pos_label))
        return scores(model, self._open_labelled(model, X, y, sample_weight, once=True), positive)

    def shap_values(self, X: Any) -> Bunch:
        """Exact path-dependent Shapley values, with one for each column of `X`, in its order.

        Returns
        -------
        Bunch
            `values` is rows x columns, with a further axis for the classes or for several outputs. A row's
            sum over the columns, plus its `base_values`, is its `predict_proba`, or a regressor's `predict`.
            With `data` and `feature_names`, they are what `shap.Explanation(**result)` takes. For a Dask
            collection the arrays are lazy Dask Arrays.
        """
        if is_dask(X):
            model = self._fitted
            return lazy_shap_values(self._with(model).shap_values, model, X)
        model, X = self._fitted, whole(X)
        _, table, _ = self._open(X, model)
        return shap_values(model, X, table, self._count_threads())

    def to_onnx(self) -> "ModelProto":
        """An `onnx.ModelProto` that answers as `predict` and `predict_proba` do, in double precision.

        It has an input of shape `[N]` for each training column, by the column's name: strings for text
        levels, and otherwise doubles. NaN is missing, as is any level that training did not see. Dates,
        times and durations are microseconds. The outputs are `prediction` and, for classes, `proba`.

        A column that no split tests is optional, or has no input if the table had over 10,000
        columns and no names. A name that is empty or an output's gets underscores until it is free.
        """
        model = self._fitted
        try:
            from .._export.onnx import to_onnx
        except ImportError as error:
            raise ImportError(
                'to_onnx needs onnx. In the clone of fasttree, run: pip install ".[onnx]".'
            ) from error
        return to_onnx(model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `fasttree.load`: a tree as versioned JSON, and a forest as JSON with arrays.

        The file is replaced in one step, so a reader sees the old model or the new one, and a failure
        leaves the old. A splitter or a RandomState among the parameters is recorded by description only,
        and a subclass as the estimator that it extends; a pickle keeps both.
        """
        write_file(path, self._public_class().__name__, self._parameters(), self._fitted)
