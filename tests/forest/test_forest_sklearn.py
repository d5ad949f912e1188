"""The forests stand in for scikit-learn's."""

import inspect

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.inspection import partial_dependence
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.forests import FORESTS, each_forest, numbers, target

import fasttree as ft


def expected_failures(forest):
    """scikit-learn's own fail these: as many rows are drawn as there are, whatever their weights."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names if forest.bootstrap else [], "a bootstrap's size is the number of rows")


@parametrize_with_checks([kind(5) for kind in FORESTS], expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_forest
def test_the_parameters_and_their_defaults_are_scikit_learns(kind):
    ours, theirs = (inspect.signature(each).parameters for each in (kind, getattr(ensemble, kind.__name__)))
    assert {name: ours[name].default for name in theirs} == {name: theirs[name].default for name in theirs}
    assert next(iter(ours.values())).kind == inspect.Parameter.POSITIONAL_OR_KEYWORD


@each_forest
def test_a_fitted_forest_has_scikit_learns_public_names(kind):
    X, score = numbers()
    ours, theirs = (
        each(30, bootstrap=True, oob_score=True, random_state=0).fit(X, target(kind, score))
        for each in (kind, getattr(ensemble, kind.__name__))
    )
    lacking = {name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)}
    assert lacking <= {"estimator_params", "class_weight"}
    assert len(ours) == len(list(ours)) == len(ours.estimators_[:]) == 30
    assert ours[3].random_state == theirs[3].random_state


@each_forest
def test_held_out_scores_are_level_with_scikit_learns(kind):
    X, score = numbers(6000)
    y = target(kind, score)
    ours, theirs = (
        np.mean(
            [
                each(30, random_state=seed).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
                for seed in range(4)
            ]
        )
        for each in (kind, getattr(ensemble, kind.__name__))
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_partial_dependence_follows_a_constraint():
    X, y = numbers()
    forest = ft.RandomForestRegressor(10, monotonic_cst=[1, 0, 0, 0, 0], random_state=0).fit(X, y)
    (curve,) = partial_dependence(forest, X, [0], grid_resolution=30)["average"]
    assert (np.diff(curve) >= 0).all()
    assert curve[-1] - curve[0] > 1
