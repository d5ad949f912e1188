"""What is timed. Each learner takes `(X, y, weights, **parameters)` and returns a `Task`."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

from j48 import fit_j48
from r_rpart import fit_rpart
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fasttree as ft
from fasttree._plan import TUNING


class Task(NamedTuple):
    """Only `work` is timed. `describe` turns its result into fields of `measure.Result`.

    A peer in another process describes its own `seconds` and `peak`, which replace those measured here.
    """

    work: Callable[[], Any]
    describe: Callable[[Any], dict[str, Any]]


def fasttree(X, y, weights, estimator=None, portable=False, **parameters):
    make = getattr(ft, estimator or ("CARTRegressor" if y.dtype.kind == "f" else "CARTClassifier"))

    def fit():
        return make(**parameters).fit(X, y, sample_weight=weights)

    def describe(model):
        if sparse.issparse(X):  # a gigabyte, the matrix included
            given = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
            return {"leaves": model.get_n_leaves(), "bound": 10**9 - given}
        rows, columns = X.shape
        scratch = rows * (4 * columns + 48 + 24 * parameters.get("n_jobs", 1))
        return {"leaves": model.get_n_leaves(), "bound": scratch + len(pickle.dumps(model))}

    return Task(patch.object(TUNING, "vectors", False)(fit) if portable else fit, describe)


def scikit_learn(X, y, weights, **parameters):
    make = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    return Task(
        lambda: make(random_state=0, **parameters).fit(X, y, sample_weight=weights),
        lambda model: {"leaves": model.get_n_leaves()},
    )


def _elsewhere(fit):
    return {"seconds": fit.seconds, "peak": None, "leaves": fit.leaves}


def rpart(X, y, weights, **parameters):
    return Task(lambda: fit_rpart(X, y, **parameters), _elsewhere)


def j48(X, y, weights):
    return Task(lambda: fit_j48(X, y), _elsewhere)
