"""The methods of any survival estimator."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.table import TableView
from .._distributed import is_dask
from .._input.empty_rows import open_labelled
from .._input.lifetimes import as_two_columns, read_asked_times, read_lifetimes
from .._input.named_columns import resolved
from .._model.hazards import concordance, hazards_of
from .._model.known_targets import Target
from .._model.row_sources import LabelledRows
from .base import Estimator, M, is_lazy


class SurvivalEstimator(Estimator[M]):
    @abstractmethod
    def _hazards(self, model: M, table: TableView, n_threads: int) -> np.ndarray: ...

    @abstractmethod
    def _survival(self, model: M, table: TableView, n_threads: int, times: np.ndarray) -> np.ndarray:
        """The times ascend."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's hazard, relative to that of all the training rows. Higher means sooner."""
        return self._map_rows("predict", X) if is_lazy(X) else self._hazards(*self._open(X))

    def predict_survival(self, X: Any, times: Any) -> NDArray[np.float64]:
        """Rows x times of the chance that the event comes later than that time.

        It is the Kaplan-Meier curve of the row's leaf, or the mean of the trees' curves. Beyond the last
        time of a leaf's rows, its curve stays level.

        Parameters
        ----------
        times : one time, or a list of them
            Numbers, or durations if the model was fitted on those, in any order.
        """
        model = self._fitted
        asked = read_asked_times(times, hazards_of(model).lifetimes)
        if is_lazy(X):
            of_part = partial(self._with(model).predict_survival, times=times)
            return self._map_columns(model, of_part, "survival", asked, X)
        ascending, inverse = np.unique(asked, return_inverse=True)
        return self._survival(*self._open(X, model), ascending)[:, inverse]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: of the pairs of rows in which one is known to have had its event first, the
        share in which that one has the higher hazard. A tie counts as half.
        """
        model = self._fitted
        rows = self._open_labelled(model, X, y, sample_weight)
        if np.isnan(found := concordance(rows.lifetimes, self._hazards(model, rows.table, rows.n_threads))):
            raise ValueError("No row of y outlasts an event, so none can be ranked. Give more rows.")
        return found

    def _open_labelled(self, model: Any, X: Any, y: Any, sample_weight: Any, *, once: bool = False) -> Any:
        """The rows have the rates and exposures of a Poisson regression, and their lifetimes too."""
        if y is Target.UNKNOWN:
            return super()._open_labelled(model, X, y, sample_weight, once=once)
        X, y, sample_weight = resolved(
            self._not_dask(X), as_two_columns(y), sample_weight, selection=self._selection(model)
        )
        (_, table, n_threads), output = self._open(X, model), hazards_of(model)
        lifetimes = read_lifetimes(*open_labelled(X, y, sample_weight, table.n_rows))
        return LabelledRows(table, *output.as_rates(lifetimes), n_threads, lifetimes)

    def _not_dask(self, X: Any) -> Any:
        if is_dask(X):
            raise TypeError(
                f"{type(self).__name__} needs all the times together, so it only predicts on a Dask "
                "collection. Call compute(), or give a lazy table."
            )
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
