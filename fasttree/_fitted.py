"""An estimator's hold on its model, which the methods that read, edit and deploy it build on."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ._growing import count_threads
from ._model import Model
from ._parameters import N_JOBS, Accepted, check, whole
from ._plan import Plan, Sample
from ._table import Table


class Fitted(BaseEstimator):
    on_unseen: str
    n_jobs: int | None
    _model: Model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.") from None

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        """The training rows, as the algorithm reads them."""
        raise NotImplementedError

    def _plan(self, sample: Sample) -> Plan:
        raise NotImplementedError

    def _open(self, X: Any) -> tuple[Model, Table, int]:
        """The model, new rows as it reads them, and the threads that they are worth."""
        model, owner = self._fitted, type(self).__name__
        table = Table(model.schema.encode(X, on_unseen=self.on_unseen, owner=owner), model.schema.n_levels)
        if table.n_rows < 50_000:
            return model, table, 1
        check("n_jobs", self.n_jobs, N_JOBS, owner)
        return model, table, count_threads(self.n_jobs)

    def _with(self, model: Model) -> Self:
        """An estimator with the same parameters and another model."""
        other = type(self).__new__(type(self))
        vars(other).update(vars(self), _model=model)
        return other

    def _checked_id(self, node: int, owner: str) -> int:
        last = self._fitted.ids.count - 1
        check(
            "node", node, Accepted(f"an id from 0 to {last}", lambda v: whole(0).test(v) and v <= last), owner
        )
        return int(node)
