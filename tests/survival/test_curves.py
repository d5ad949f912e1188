"""Kaplan-Meier curves, medians and concordance, against plain loops."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.lifetimes import censored, concordance, kaplan_meier, median, nelson_aalen, weights_for

import fasttree as ft

X, Y = censored()
TIMES = [7, 0, -1, 2.5, 7, 30, np.inf]
WEIGHTINGS = pytest.mark.parametrize("weighting", ["none", "counts", "real"])


def grown(weights, **settings):
    return ft.SurvivalTree(random_state=0, **settings).fit(X, Y, weights)


TREES = {
    "full": grown,
    "one row a leaf": lambda w: grown(w, min_samples_leaf=1),
    "a root": lambda w: grown(w, min_samples_split=1000),
    "surrogates": lambda w: grown(w, missing="surrogate"),
    "random cuts": lambda w: grown(w, splitter="random", max_features=2),
    "validated": lambda w: grown(w, prune="cv", shrinkage="cv"),
    "a held-out share": lambda w: grown(w, prune="cv", cv=0.3),
    "searched": lambda w: grown(w, search="local", max_leaf_nodes=6, prune="cv", cv=3),
    "pruned": lambda w: grown(w).pruned(n_leaves=5),
    "pruned on rows": lambda w: grown(w).pruned(X=censored(200, 1)[0], y=censored(200, 1)[1]),
    "snipped": lambda w: grown(w).snip(1),
    "simplified": lambda w: grown(w, monotonic_cst={"noise": 1}).simplified(),
    "forced": lambda w: grown(w, max_depth=3).force_split(X, Y, node=1, feature="noise", sample_weight=w),
    "reestimated": lambda w: ft.SurvivalTree(max_depth=2).fit(*censored(200, 1)).reestimated(X, Y, w),
}


@WEIGHTINGS
@pytest.mark.parametrize("name", TREES)
def test_every_node_has_the_figures_of_its_rows(name, weighting):
    weights = weights_for(Y, weighting)
    model = TREES[name](weights)
    weights = np.ones(len(Y)) if weights is None else weights
    leaves, curves, nodes = model.apply(X), model.predict_survival(X, TIMES), model.nodes()
    for leaf in set(leaves):
        rows = leaves == leaf
        assert_allclose(curves[rows], [kaplan_meier(Y[rows], TIMES, weights[rows])] * rows.sum(), atol=1e-12)
    reaches = model.decision_path(X).toarray().T.astype(bool)
    assert_allclose(nodes["events"], reaches @ (weights * Y["died"]))
    assert_array_equal(nodes["median"], [median(Y[rows], weights[rows]) for rows in reaches])


@WEIGHTINGS
@pytest.mark.parametrize(
    "settings", [{}, {"bootstrap": False}, {"max_samples": 0.5, "ccp_alpha": 0.01}], ids=str
)
def test_a_forest_is_the_mean_of_its_samples_curves_and_hazards(settings, weighting):
    weights = weights_for(Y, weighting)
    forest = ft.SurvivalForest(4, random_state=0, **settings).fit(X, Y, weights)
    curves, hazards = np.zeros((4, len(X), len(TIMES))), np.zeros((4, len(X)))
    exposures = nelson_aalen(Y, Y["days"], weights)
    for k, (tree, sample) in enumerate(zip(forest, forest.estimators_samples_, strict=True)):
        is_drawn = forest.bootstrap or weights is None
        counts, leaves = np.bincount(sample, minlength=len(X)) if is_drawn else weights, tree.apply(X)
        for rows in (leaves == leaf for leaf in set(leaves)):
            curves[k, rows] = kaplan_meier(Y[rows], TIMES, counts[rows])
            hazards[k, rows] = (counts * Y["died"])[rows].sum() / (counts * exposures)[rows].sum()
        assert_allclose(tree.predict_survival(X, TIMES), curves[k], atol=1e-12)
    assert_allclose(forest.predict_survival(X, TIMES), curves.mean(axis=0), atol=1e-12)
    assert_array_equal(forest.predict_survival(X[5:7], TIMES), forest.predict_survival(X, TIMES)[5:7])
    had_events = hazards.all(axis=0)
    assert had_events.mean() > 0.5
    assert_allclose(forest.predict(X)[had_events], hazards.mean(axis=0)[had_events], rtol=1e-5)


def test_a_forests_size_does_not_grow_with_its_distinct_times():
    X, y = censored(5000)
    untied = y.assign(days=y["days"] + np.random.default_rng(0).random(5000))
    assert len(pickle.dumps(ft.SurvivalForest(20).fit(X, untied))) < 5000 * 20 * 6


@WEIGHTINGS
@pytest.mark.parametrize("model", [ft.SurvivalTree(max_depth=3), ft.SurvivalForest(5)], ids=str)
def test_the_score_is_harrells_concordance(model, weighting):
    X_new, y_new = censored(400, 1)
    weights = weights_for(y_new, weighting)
    expected = concordance(y_new, model.fit(X, Y).predict(X_new), weights)
    assert model.score(X_new, y_new, weights) == pytest.approx(expected)
    scores = model.scores(X_new, y_new, weights)
    assert list(scores["measure"]) == ["concordance", "poisson_deviance"]
    assert (scores["value"][0], scores["baseline"][0]) == pytest.approx((expected, 0.5))


def test_concordance_is_not_counted_pair_by_pair():
    """Half a million rows have too many pairs to visit."""
    x = np.arange(500_000.0)[:, None]
    y = np.c_[x, np.ones(len(x))]
    model = ft.SurvivalTree(max_depth=1).fit(x, y)
    n_left = np.count_nonzero(model.apply(x) == 1)
    assert model.score(x, y) == pytest.approx(0.5 + n_left * (len(x) - n_left) / len(x) / (len(x) - 1))


@WEIGHTINGS
def test_the_out_of_bag_score(weighting):
    weights = weights_for(Y, weighting)
    forest = ft.SurvivalForest(60, oob_score=True, random_state=0).fit(X, Y, weights)
    is_out = [np.bincount(sample, minlength=len(X)) == 0 for sample in forest.estimators_samples_]
    hazards = np.average([tree.predict(X) for tree in forest], axis=0, weights=is_out)
    assert forest.oob_score_ == pytest.approx(concordance(Y, hazards, weights))
    assert np.argmin(forest.oob_importances(X, Y, weights)["importance"]) == 2
