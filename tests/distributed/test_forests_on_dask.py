"""Forests on Dask collections. The oracle is the same forest on the table in memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support.dask_tables import gathering, never_computed, spread
from support.forests import VARIETY, each_forest, estimates, frame, numbers, problem, target

import fasttree as ft


def assert_as_in_memory(forest, X, y, weights=None):
    expected = clone(forest).fit(X, y, weights)
    forest.fit(spread(X), spread(y), spread(weights))
    assert_array_equal(estimates(forest, X), estimates(expected, X))
    assert forest[0].to_text() == expected[0].to_text()
    if hasattr(forest, "predict_quantiles"):
        assert_array_equal(forest.predict_quantiles(X, [0.3]), expected.predict_quantiles(X, [0.3]))


@pytest.mark.parametrize("name", [name for name, (*_, n_outputs) in VARIETY.items() if n_outputs == 1])
@pytest.mark.parametrize("limit", ["10 kB", "1 MB"])
def test_the_forest_is_the_one_that_memory_gives(name, limit):
    forest, X, y = problem(name, numbers)
    with gathering(limit):
        assert_as_in_memory(forest.set_params(bootstrap=True, max_samples=60), X, y)


@each_forest
def test_weights_on_a_cluster(kind, client):
    X, score = frame()
    y, weights = X["b"].copy(), X["b"].copy()
    y[:], weights[:] = target(kind, score), np.random.default_rng(0).choice([0, 0.3, 2], len(X))
    options = {"class_weight": "balanced"} if "class_weight" in kind().get_params() else {}
    assert_as_in_memory(kind(5, min_samples_leaf=0.01, random_state=0, **options), X, y, weights)


def test_a_sample_must_fit_the_gather_limit():
    X, y = numbers()
    with gathering("10 kB"), pytest.raises(ValueError, match=r"400 rows must fit.*holds 156.*max_samples"):
        ft.RandomForestRegressor(2).fit(spread(X), spread(y))


def test_what_needs_memory_is_refused_before_any_work():
    with pytest.raises(ValueError, match="Dask collection with oob_score"):
        ft.RandomForestRegressor(oob_score=True).fit(*never_computed())
    with pytest.raises(ValueError, match="Dask collection with warm_start"):
        forest = ft.RandomForestRegressor(2, warm_start=True).fit(*numbers())
        forest.set_params(n_estimators=3).fit(*never_computed())


@each_forest
@pytest.mark.parametrize("make", [numbers, frame])
def test_predictions_are_lazy(kind, make):
    X, score = make()
    forest = kind(3, random_state=0).fit(X, target(kind, score))
    calls = {"predict": (), "apply": (), "predict_proba": (), "predict_quantiles": ([0.1, 0.9],)}
    for name, arguments in calls.items():
        if method := getattr(forest, name, None):
            assert_array_equal(method(spread(X), *arguments).compute(), method(X, *arguments))
    lazy = forest.shap_values(spread(X)).values
    assert_array_equal(lazy.compute(optimize_graph=False), forest.shap_values(X).values)
