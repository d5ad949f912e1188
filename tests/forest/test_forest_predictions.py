"""A forest answers as the mean of its `estimators_` does, for every kind of table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import f1_score, r2_score
from support.forests import each_forest, each_variety, estimates, fitted, frame, numbers, problem, target

import fasttree as ft


@each_variety
def test_the_forest_is_the_mean_of_its_trees(name):
    forest, X = fitted(name)
    trees = list(forest.estimators_)
    assert_allclose(estimates(forest, X), np.mean([estimates(tree, X) for tree in trees], axis=0), atol=1e-14)
    assert_array_equal(forest.apply(X), np.column_stack([tree.apply(X) for tree in trees]))
    paths, starts = forest.decision_path(X)
    assert_array_equal(paths[:, starts[2] : starts[3]].toarray(), trees[2].decision_path(X).toarray())
    assert starts[-1] == paths.shape[1]
    shap = forest.shap_values(X)
    assert_allclose(shap.values, np.mean([tree.shap_values(X).values for tree in trees], axis=0), atol=1e-14)
    totals = shap.values.sum(axis=1) + shap.base_values
    assert_allclose(totals.reshape(len(X), -1), estimates(forest, X), atol=1e-12)
    own = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    assert_allclose(forest.feature_importances_, own / (own.sum() or 1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_any_matrix_and_any_batch_give_the_same_bits(dtype, order, n_jobs):
    X, y = numbers(20_000)
    X = np.asarray((X * 20 + 128).clip(0, 255), dtype, order)
    if dtype[0] == "f":
        X[::7, 0], X[1::50, 1] = np.nan, np.inf
    forest = ft.RandomForestRegressor(3, max_samples=2000, random_state=0, n_jobs=n_jobs).fit(X, y)
    expected = sum(tree.predict(X) for tree in forest.estimators_) / 3
    assert_array_equal(forest.predict(X), expected)
    assert_array_equal([forest.predict(X[[row]])[0] for row in range(30)], expected[:30])


def test_a_dict_is_a_row_and_an_unseen_level_is_missing():
    forest, X = fitted("RandomForestClassifier")
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    assert_array_equal(np.vstack([forest.predict_proba(row) for row in rows]), forest.predict_proba(X))
    with pytest.warns(UserWarning, match="Atlantis"):
        assert_array_equal(
            forest.predict_proba(X.assign(town="Atlantis")), forest.predict_proba(X.assign(town=None))
        )


def test_labels_are_the_most_probable_and_a_tie_goes_to_the_first():
    X, score = numbers()
    forest = ft.RandomForestClassifier(2, random_state=0).fit(X, np.where(score > 0, "high", "low"))
    new = numbers(seed=1)[0]
    proba = forest.predict_proba(new)
    assert (proba[:, 0] == 0.5).any()
    assert_array_equal(forest.predict(new), forest.classes_[proba.argmax(axis=1)])


# Out of bag


def out_of_bag(forest, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) == 0 for rows in forest.estimators_samples_])


@each_variety
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_row_is_predicted_by_the_trees_that_lack_it(name, n_jobs):
    forest, X, y = problem(name)
    weights = np.random.default_rng(0).choice([0, 1, 2.5], len(X), p=[0.1, 0.6, 0.3])
    with pytest.warns(UserWarning, match="do not have OOB"):
        forest.set_params(bootstrap=True, oob_score=True, n_jobs=n_jobs).fit(X, y, weights)
    is_out = (out_of_bag(forest, len(X)) & (weights > 0))[:, :, None]
    sums = (np.array([estimates(tree, X) for tree in forest.estimators_]) * is_out).sum(axis=0)
    expected = sums / np.where(is_out.any(axis=0), is_out.sum(axis=0), np.nan)
    scored = is_out.any(axis=0)[:, 0]
    if is_classifier(forest):
        found = forest.oob_decision_function_.reshape(len(X), -1, forest.n_outputs_)
        assert_allclose(found.transpose(0, 2, 1).reshape(len(X), -1), expected, atol=1e-14)
        is_right = (found[scored].round(11).argmax(axis=1) == y.reshape(len(X), -1)[scored]).all(axis=1)
        assert forest.oob_score_ == pytest.approx(np.average(is_right, weights=weights[scored]))
    else:
        assert_allclose(forest.oob_prediction_.reshape(len(X), -1), expected, atol=1e-14)
        score = r2_score(y[scored], expected[scored], sample_weight=weights[scored])
        assert forest.oob_score_ == pytest.approx(score)


def test_a_callable_scores_the_positions_of_the_classes():
    X, score = numbers()
    forest = ft.RandomForestClassifier(40, oob_score=f1_score, random_state=0)
    forest.fit(X, np.where(score > 0, "yes", "no"))
    assert forest.oob_score_ == f1_score(score > 0, forest.oob_decision_function_[:, 1] > 0.5)
    assert not hasattr(forest.set_params(oob_score=False).fit(X, score > 0), "oob_score_")


@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "mixed leaves", "two outputs", "two outputs of classes"]
)
def test_an_importance_is_the_rise_in_the_trees_losses(name):
    forest, X, y = problem(name)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    forest.set_params(bootstrap=True, n_jobs=2).fit(X, y, weights)
    known = np.eye(3)[y].reshape(len(X), -1) if is_classifier(forest) else y
    rises = []
    for tree, is_out in zip(forest.estimators_, out_of_bag(forest, len(X)), strict=True):
        rows = np.flatnonzero(is_out)
        donors = np.random.default_rng(tree.random_state).permutation(rows)
        tables = [X.iloc[rows].assign(**{name: X[name].to_numpy()[donors]}) for name in X] + [X.iloc[rows]]
        errors = [((estimates(tree, table) - known[rows]) ** 2).sum(axis=1) for table in tables]
        *losses, base = np.average(errors, axis=1, weights=weights[rows]) / forest.n_outputs_
        rises.append(np.array(losses) - base)
    table = forest.oob_importances(X, y, weights)
    assert list(table["feature"]) == list(X)
    assert_allclose(table["importance"], np.mean(rises, axis=0), atol=1e-12)
    assert_allclose(table["se"], np.std(rises, axis=0, ddof=1) / 7**0.5, atol=1e-12)


@each_forest
def test_noise_of_many_values_or_levels_has_no_importance(kind):
    X, score = frame(30_000)
    rng = np.random.default_rng(3)
    X = X.assign(noise=rng.random(len(X)), code=[f"code {i}" for i in rng.integers(0, 150, len(X))])
    y = target(kind, score)
    table = kind(40, bootstrap=True, random_state=0).fit(X, y).oob_importances(X, y)
    importance = dict(zip(table["feature"], table["importance"], strict=True))
    assert max(abs(importance[name]) for name in ("noise", "code", "day")) < 0.03 * importance["town"]


def test_a_noise_column_of_many_levels_costs_a_random_forest_little():
    X, y = frame(3000)
    codes = [f"code {i}" for i in np.random.default_rng(3).integers(0, 150, len(X))]
    forest = ft.RandomForestRegressor(40, oob_score=True, random_state=0)
    assert forest.fit(X.assign(code=codes), y).oob_score_ > forest.fit(X, y).oob_score_ - 0.02


def test_importances_need_the_training_rows_of_a_bootstrap():
    X, y = numbers()
    with pytest.raises(ValueError, match="bootstrap=True"):
        ft.ExtraTreesRegressor(2).fit(X, y).oob_importances(X, y)
    with pytest.raises(ValueError, match="399 rows, but the trees were grown on 400"):
        ft.RandomForestRegressor(2).fit(X, y).oob_importances(X[1:], y[1:])


# Quantiles


def meinshausen_weights(forest, X, new, weights=1.0):
    """New rows x training rows: the mean over the trees of a training row's share of the new row's leaf."""
    total = 0
    for own, other, rows in zip(
        forest.apply(X).T, forest.apply(new).T, forest.estimators_samples_, strict=True
    ):
        together = (other[:, None] == own) * np.bincount(rows, minlength=len(X)) * weights
        total = total + together / together.sum(axis=1, keepdims=True)
    return total / len(forest)


@pytest.mark.parametrize(
    "forest",
    [
        ft.RandomForestRegressor(30, random_state=0),
        ft.ExtraTreesRegressor(30, min_samples_split=5, random_state=0),
        ft.ExtraTreesRegressor(30, min_samples_split=5, criterion="absolute_error", random_state=0),
    ],
    ids=repr,
)
def test_quantiles_are_meinshausens_where_leaves_hold_up_to_four_rows(forest):
    (X, y), new, levels = numbers(), numbers(50, 1)[0], np.array([0, 0.1, 0.5, 0.83, 1])
    order = y.argsort()
    shares = meinshausen_weights(forest.fit(X, y), X, new)[:, order].cumsum(axis=1)
    expected = y[order][(shares[:, :, None] < np.maximum(levels - 1e-9, 1e-9)).sum(axis=1)]
    assert_array_equal(forest.predict_quantiles(new, levels), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_of_large_leaves_are_near_meinshausens(weighted):
    (X, y), new, levels = numbers(), numbers(50, 1)[0], np.array([0.1, 0.5, 0.9])
    weights = np.exp(y / 2) if weighted else np.ones(len(y))
    forest = ft.ExtraTreesRegressor(400, min_samples_leaf=25, random_state=0).fit(X, y, weights)
    found, shares = forest.predict_quantiles(new, levels), meinshausen_weights(forest, X, new, weights)
    below, up_to = (
        np.einsum("ij,ijk->ik", shares, test(y[:, None], found[:, None])) for test in (np.less, np.less_equal)
    )
    assert (below < levels + 0.03).all()
    assert (up_to > levels - 0.03).all()


def test_quantiles_cover_their_level():
    rng = np.random.default_rng(0)
    X = rng.random((9000, 3))
    y, levels = 3 * X[:, 0] + (0.2 + X[:, 1]) * rng.normal(size=len(X)), [0.05, 0.25, 0.5, 0.9]
    forest = ft.RandomForestRegressor(60, min_samples_leaf=10, random_state=0).fit(X[:4000], y[:4000])
    covered = y[4000:, None] <= forest.predict_quantiles(X[4000:], levels)
    assert_allclose(covered.mean(axis=0), levels, atol=0.03)


@pytest.mark.parametrize("quantiles", [[], 5, [0.5, np.nan], "median", [[0.5]]], ids=str)
def test_bad_quantiles_are_refused(quantiles):
    X, y = numbers()
    with pytest.raises(ValueError, match="Give numbers from 0 to 1"):
        ft.RandomForestRegressor(2).fit(X, y).predict_quantiles(X, quantiles)


def test_quantiles_need_one_output():
    forest, X = fitted("two outputs")
    with pytest.raises(ValueError, match="needs one output"):
        forest.predict_quantiles(X, 0.5)
