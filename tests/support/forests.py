"""The four forests, and a table with every kind of column for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import fasttree as ft

CLASSIFIERS = [ft.RandomForestClassifier, ft.ExtraTreesClassifier]
REGRESSORS = [ft.RandomForestRegressor, ft.ExtraTreesRegressor]
FORESTS = CLASSIFIERS + REGRESSORS
each_forest = pytest.mark.parametrize("kind", FORESTS)


def numbers(n=400, seed=0):
    """Five columns, of which the last is noise, and a score."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    X[:, 3] = X[:, 3].round()
    return X, X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] / 2 + rng.normal(0, 0.5, n)


def frame(n=400, seed=0):
    """The same with gaps, text and dates."""
    X, score = numbers(n, seed)
    rng = np.random.default_rng(seed + 1)
    town = rng.integers(0, 12, n)
    table = pd.DataFrame(X[:, :4], columns=list("abcd")).assign(
        town=pd.Series([f"town {code}" for code in town], dtype=object).mask(rng.random(n) < 0.1),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
    )
    table["a"] = table["a"].mask(rng.random(n) < 0.15)
    return table, score + town % 3


def target(kind, score, n_classes=3):
    if not is_classifier(kind()):
        return score
    edges = np.quantile(score, np.arange(1, n_classes) / n_classes, axis=0)
    return (score[..., None] > edges.T).sum(axis=-1)


def estimates(model, X):
    """A matrix of what `predict_proba` gives, or a regressor's `predict`."""
    found = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return np.hstack(found) if isinstance(found, list) else found.reshape(len(found), -1)


# name: (the forest, its options, the number of outputs)
VARIETY = {
    **{kind.__name__: (kind, {}, 1) for kind in FORESTS},
    "mixed leaves": (ft.RandomForestClassifier, {"min_samples_leaf": 6, "criterion": "entropy"}, 1),
    "balanced samples": (
        ft.RandomForestClassifier,
        {"class_weight": "balanced_subsample", "max_depth": 4},
        1,
    ),
    "two outputs of classes": (ft.ExtraTreesClassifier, {"max_depth": 6}, 2),
    "monotonic classes": (ft.RandomForestClassifier, {"monotonic_cst": {1: 1}}, 1),
    "large leaves": (ft.RandomForestRegressor, {"min_samples_leaf": 9}, 1),
    "two outputs": (ft.RandomForestRegressor, {"max_leaf_nodes": 20}, 2),
    "monotonic": (ft.ExtraTreesRegressor, {"monotonic_cst": {1: -1}}, 1),
    "medians": (ft.RandomForestRegressor, {"criterion": "absolute_error", "max_depth": 5}, 1),
    "counts": (ft.RandomForestRegressor, {"criterion": "poisson", "min_samples_leaf": 3}, 1),
    "pruned": (ft.RandomForestRegressor, {"ccp_alpha": 0.02}, 1),
    "lone roots": (ft.RandomForestClassifier, {"min_samples_split": 1000}, 1),
}
each_variety = pytest.mark.parametrize("name", VARIETY)


def problem(name, make=frame):
    kind, options, n_outputs = VARIETY[name]
    X, score = make()
    score = score if n_outputs == 1 else np.c_[score, score**2]
    y = target(kind, score, 2 if "monotonic_cst" in options else 3)
    y = y.clip(0).round() if options.get("criterion") == "poisson" else y
    return kind(7, random_state=0, **options), X, y


def fitted(name, make=frame):
    forest, X, y = problem(name, make)
    return forest.fit(X, y), make(150, seed=5)[0]
