"""A survival tree's splits, hazards, folds and edits, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from support.brute_force import every_split
from support.lifetimes import censored, gain, kaplan_meier, nelson_aalen, weights_for
from support.oracle import read_columns

import fasttree as ft

X, Y = censored()
WEIGHTINGS = pytest.mark.parametrize("weighting", ["none", "counts", "real"])


@WEIGHTINGS
@pytest.mark.parametrize("seed", range(3))
def test_each_split_has_the_greatest_gain(seed, weighting):
    X, y = censored(150, seed)
    weights = weights_for(y, weighting)
    model = ft.SurvivalTree(max_depth=4, min_samples_leaf=3, category_penalty=0).fit(X, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    events, exposures = weights * y["died"].to_numpy(), weights * nelson_aalen(y, y["days"], weights)
    reaches = model.decision_path(X).toarray().T.astype(bool) & (weights > 0)
    splits = np.flatnonzero(model.tree_.children_left > 0)
    assert len(splits) > 5
    for node in splits:
        rows = reaches[node]
        sides = [left for own in read_columns(X) for left in every_split(own, own.values[rows], learn=True)]
        best = max(
            gain(events[rows], exposures[rows], left) for left in sides if 3 <= left.sum() <= rows.sum() - 3
        )
        assert gain(events[rows], exposures[rows], reaches[node + 1][rows]) == pytest.approx(best, abs=1e-5)


@WEIGHTINGS
def test_a_hazard_is_observed_over_expected_events(weighting):
    weights = weights_for(Y, weighting)
    model = ft.SurvivalTree(max_leaf_nodes=5, min_samples_leaf=20).fit(X, Y, weights)
    rows = pd.DataFrame({"events": Y["died"] * 1.0, "expected": nelson_aalen(Y, Y["days"], weights)})
    totals = rows.mul(1 if weights is None else weights, axis=0).groupby(model.apply(X)).transform("sum")
    assert_allclose(model.predict(X), totals["events"] / totals["expected"], rtol=1e-6)
    assert model.nodes()["prediction"][0] == pytest.approx(1)


@pytest.mark.parametrize("search", ["greedy", "local"])
def test_a_small_group_with_no_events_is_split_off_and_keeps_a_hazard(search):
    is_cured = np.arange(100) < 7
    y = np.c_[np.where(is_cured, 200, np.arange(100)), ~is_cured & (np.arange(100) % 2 == 0)]
    model = ft.SurvivalTree(max_leaf_nodes=2, min_samples_leaf=1, search=search).fit(is_cured[:, None], y)
    cured, other = model.predict([[True], [False]])
    assert 0 < cured < 0.5 < other
    assert model.predict_survival([[True]], 500) == 1


def test_only_the_order_of_the_times_matters():
    model, other = (ft.SurvivalTree().fit(X, y) for y in (Y, Y.assign(days=np.exp(Y["days"]))))
    assert_array_equal(other.predict(X), model.predict(X))


def test_weights_are_repeats_at_any_scale():
    weights, model = (
        weights_for(Y, "counts"),
        ft.SurvivalTree(max_depth=3, min_samples_leaf=1, category_penalty=0),
    )
    rows = np.arange(len(Y)).repeat(weights)
    expected = clone(model).fit(X.iloc[rows], Y.iloc[rows]).predict_survival(X, [3, 20])
    for scale in 1, 1e-200, 1e200:
        assert_allclose(model.fit(X, Y, weights * scale).predict_survival(X, [3, 20]), expected)


@pytest.mark.parametrize(("search", "shrinkage"), [("greedy", 0), ("greedy", 100), ("local", 0)])
def test_a_fold_has_the_baseline_of_its_training_rows(search, shrinkage):
    """The held-out rows die much sooner, so a baseline that knew of them would give other losses."""
    train, test = np.arange(200), np.arange(200, 300)
    y = Y.assign(days=np.where(Y.index < 200, Y["days"] + 1, Y["days"] / 5 + 1))
    settings = {"max_leaf_nodes": 2, "search": search, "shrinkage": shrinkage}
    table = ft.SurvivalTree(prune="cv", cv=[(train, test)], **settings).fit(X, y).pruning_table_
    alone = ft.SurvivalTree(**settings).fit(X.iloc[train], y.iloc[train])
    died, exposures = y["died"].to_numpy()[test], nelson_aalen(y.iloc[train], y["days"][test])
    losses = [
        (expected - died - xlogy(died, expected)).sum() / exposures.sum()
        for expected in (exposures, exposures * alone.predict(X.iloc[test]))
    ]
    assert_allclose(table["cv_loss"], losses, rtol=1e-6)


def test_the_shrinkage_is_chosen_before_the_size():
    shrunk = ft.SurvivalTree(shrinkage="cv").fit(X, Y)
    both, given = (ft.SurvivalTree(prune="cv", shrinkage=own).fit(X, Y) for own in ("cv", shrunk.shrinkage_))
    assert both.shrinkage_ == shrunk.shrinkage_ > 0
    assert_array_equal(both.pruning_table_["cv_loss"], given.pruning_table_["cv_loss"])
    assert_array_equal(
        both.pruning_table_["train_loss"], ft.SurvivalTree().fit(X, Y).pruning_table_["train_loss"]
    )


@pytest.mark.parametrize("cv", [10, 0.3, KFold(3)], ids=str)
def test_pruning_finds_the_real_columns(cv):
    X, y = censored(3000)
    model = ft.SurvivalTree(prune="1se", shrinkage="cv", cv=cv).fit(X, y)
    assert 2 < model.get_n_leaves() < 30
    assert model.feature_importances_[2] < 0.01
    assert model.score(*censored(1000, 1)) > 0.7


def test_a_single_event_can_be_cross_validated():
    model = ft.SurvivalTree(prune="cv", shrinkage="cv").fit(X, Y.assign(died=Y.index == 5))
    assert np.isfinite(model.pruning_table_["cv_loss"]).all()
    assert (model.predict(X) > 0).all()


def test_a_constraint_holds():
    model = ft.SurvivalTree(monotonic_cst={"noise": -1}).fit(X, Y)
    hazards = [model.predict(X.assign(noise=noise)) for noise in np.linspace(0, 1, 20)]
    assert (np.diff(hazards, axis=0) <= 0).all()
    assert np.ptp(hazards, axis=0).any()


def test_reestimated_takes_its_baseline_from_the_new_rows():
    X_new, y_new = censored(200, 1)
    model = ft.SurvivalTree(max_leaf_nodes=3).fit(X, Y).reestimated(X_new, y_new)
    leaves, exposures = model.apply(X_new), nelson_aalen(y_new, y_new["days"])
    expected = [y_new["died"][leaves == leaf].sum() / exposures[leaves == leaf].sum() for leaf in leaves]
    assert_allclose(model.predict(X_new), expected, rtol=1e-6)


def test_force_split_needs_the_rows_of_every_leaf():
    model = ft.SurvivalTree(max_depth=1).fit(X, Y)
    rows = model.apply(X) == 1
    with pytest.raises(ValueError, match="Give all the training rows"):
        model.force_split(X[rows], Y[rows], node=1, feature="noise")


def test_a_leaf_that_reestimated_leaves_empty_has_its_parents_curve():
    model = ft.SurvivalTree(max_depth=1).fit(X, Y)
    rows = model.apply(X) == 1
    curves = model.reestimated(X[rows], Y[rows]).predict_survival(X, [2, 9])
    assert_allclose(curves, np.tile(kaplan_meier(Y[rows], [2, 9]), (len(X), 1)))


@pytest.mark.parametrize("kind", [ft.SurvivalTree, ft.SurvivalForest])
def test_scikit_learns_search_tunes_it(kind):
    y = Y.to_records(index=False)
    search = GridSearchCV(kind(random_state=0), {"min_samples_leaf": [20, 200]}, cv=3).fit(X, y)
    assert search.best_params_ == {"min_samples_leaf": 20}
    assert search.cv_results_["mean_test_score"][1] == 0.5


@pytest.mark.parametrize(
    "model", [ft.SurvivalTree(prune="cv"), ft.SurvivalForest(8, random_state=0)], ids=str
)
def test_threads_change_nothing(model):
    X, y = censored(20_000)
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y).predict_survival(X[:500], [1, 9]) for n in (1, 2))
    assert_array_equal(one, two)
