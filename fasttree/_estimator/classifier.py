"""The methods of any classifier, and those of a classification tree."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import metadata_routing

from .._core.arguments import PROBABILITY, check
from .._editing.simple_edits import with_cutoff
from .._input.labels import Classes, labels_agree
from .._model.model import Fitted, Model
from .._model.predict import predict_answers, predict_estimates, predict_labels
from .base import Estimator, M, is_lazy
from .fitting import fit_model
from .one_tree import BaseTree


class Classifier(ClassifierMixin, Estimator[M]):
    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels seen; a list of them if there are several outputs."""
        return _one_or_list([classes.labels.copy() for classes in self._fitted.classes])

    @property
    def n_classes_(self) -> Any:
        """The number of labels seen; an array of them if there are several outputs."""
        sizes = np.array([len(classes.labels) for classes in self._fitted.classes], np.intp)
        return sizes[0] if len(sizes) == 1 else sizes

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The natural logarithm of `predict_proba`; -inf for a class that a leaf does not hold."""
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return _one_or_list(list(map(np.log, proba if isinstance(proba, list) else [proba])))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the weighted share of rows in which `predict` gets every output right."""
        accuracy, y = partial(_accuracy, self._fitted.classes), y.toarray() if sparse.issparse(y) else y
        return self._score(accuracy, X, y, sample_weight)


class BaseClassifier(Classifier[Model], BaseTree):
    __metadata_request__predict_proba: ClassVar = {"check_input": metadata_routing.UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Each row's most probable class, or under `costs` its cheapest, with a column for each output.

        A tie goes to the class that a categorical target declares first, or else to the first in `classes_`.
        A `cutoff` decides in their place.
        """
        if is_lazy(X):
            return self._map_rows("predict", X)
        model, table, n_threads = self._open(X)
        if (answers := predict_answers(model, table, n_threads)) is not None:
            return answers
        return as_labels(model, predict_labels(model, table, n_threads))

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Each row's class probabilities in the order of `classes_`; a list if there are several outputs."""
        if is_lazy(X):
            return self._map_rows("predict_proba", X)
        model, table, n_threads = self._open(X)
        return by_output(model, predict_estimates(model, table, n_threads))

    def with_cutoff(self, cutoff: float, *, pos_label: Any) -> Self:
        """A model of two classes that predicts `pos_label` wherever its probability is at least `cutoff`.

        The splits and the probabilities stay as they are. The new model's `cutoff` parameter is set, so a
        clone or another `fit` keeps it.
        """
        model = self._fitted
        check("cutoff", cutoff, PROBABILITY, "with_cutoff")
        model = with_cutoff(model, pos_label, float(cutoff))
        estimator = self._with(model)
        estimator._store(model.output.parameters)
        return estimator


class QuinlanClassifier(BaseClassifier):
    """What ID3 and C4.5 share: a fit of one output, with no groups."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, prune it, and return the estimator. `y` may name a column of `X`."""
        self._model = fit_model(self._learner(), X, y, sample_weight)
        return self


def as_labels(model: Fitted, codes: np.ndarray) -> np.ndarray:
    """What `predict` gives for rows x outputs of positions in `classes_`."""
    outputs = model.classes
    if len(outputs) == 1:
        return outputs[0].labels.take(codes[:, 0])
    columns = [classes.labels[codes[:, i]] for i, classes in enumerate(outputs)]
    alike = len({column.dtype.kind for column in columns}) == 1
    return np.stack(columns if alike else [column.astype(object) for column in columns], axis=1)


def by_output(model: Fitted, probabilities: np.ndarray) -> Any:
    """What `predict_proba` gives for the probabilities of all the outputs' classes."""
    ranges = model.probabilities.label_ranges
    return _one_or_list([np.ascontiguousarray(probabilities[:, part]) for part in ranges])


def _accuracy(classes: Sequence[Classes], y: Any, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    return np.average(labels_agree(y, predicted, classes), weights=weights)


def _one_or_list(outputs: list[np.ndarray]) -> Any:
    return outputs[0] if len(outputs) == 1 else outputs
