"""A forest's trees are exact CART trees of their samples, and only `random_state` decides them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from support import awkward
from support.forests import FORESTS, each_forest, each_variety, estimates, frame, numbers, problem, target
from support.internals import INSTRUCTION_SETS
from support.oracle import assert_optimal
from support.paths import PLAIN, tuned

import fasttree as ft


def counts_of(forest, n_rows):
    return [np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_]


def squares(y, weights):
    return weights @ ((y - np.average(y, axis=0, weights=weights)) ** 2).sum(axis=1)


def gain_of(left, y, weights):
    return squares(y, weights) - squares(y[left], weights[left]) - squares(y[~left], weights[~left])


@pytest.mark.parametrize("kind", [ft.RandomForestClassifier, ft.RandomForestRegressor])
def test_a_split_is_its_columns_best_and_beats_as_many_columns_as_were_drawn_with_it(kind):
    X, score = numbers(120)
    y = target(kind, score)
    forest = kind(3, max_features=3, random_state=0).fit(X, y)
    values = np.eye(3)[y] if is_classifier(forest) else y[:, None]
    n_beaten = []
    for model, counts in zip(forest.estimators_, counts_of(forest, len(X)), strict=True):
        tree, paths = model.tree_, model.decision_path(X).toarray().T
        for node in np.flatnonzero(tree.children_left >= 0):
            rows = (paths[node] > 0) & (counts > 0)
            own = values[rows], counts[rows]
            best = [max((gain_of(x <= v, *own) for v in np.unique(x)[:-1]), default=0) for x in X[rows].T]
            gain = gain_of(X[rows, tree.feature[node]] <= tree.threshold[node], *own)
            assert gain == pytest.approx(best[tree.feature[node]])
            n_beaten.append(sum(other <= gain + 1e-9 for other in best))
    assert min(n_beaten) == 3


@pytest.mark.parametrize("kind", [ft.RandomForestClassifier, ft.RandomForestRegressor])
def test_with_all_the_columns_each_tree_is_optimal_on_its_sample(kind):
    X, score = numbers(200)
    X[::9, 0], y = np.nan, target(kind, score)
    forest = kind(3, max_features=None, random_state=1).fit(X, y)
    for model, counts in zip(forest.estimators_, counts_of(forest, len(X)), strict=True):
        assert_optimal(model, X, y, counts.astype(float))


@each_variety
def test_each_tree_is_the_one_that_its_own_parameters_grow_on_its_sample(name):
    forest, X, y = problem(name)
    forest.fit(X, y)
    for model, weights in zip(forest.estimators_, counts_of(forest, len(X)), strict=True):
        if name == "balanced samples":
            weights = weights * (weights.sum() / 3 / np.bincount(y, weights))[y]
        ours, alone = model.tree_, clone(model).fit(X, y, weights).tree_
        for field in "children_left", "feature", "threshold", "missing_go_to_left", "n_node_samples":
            assert_array_equal(getattr(ours, field), getattr(alone, field), err_msg=field)
        for field in "value", "impurity", "weighted_n_node_samples":
            assert_allclose(getattr(ours, field), getattr(alone, field), atol=1e-11, err_msg=field)
        assert_allclose(ours.compute_feature_importances(), alone.compute_feature_importances(), atol=1e-11)


@each_variety
def test_neither_threads_nor_warm_starts_nor_fast_paths_change_the_forest(name):
    forest, X, y = problem(name)
    expected = estimates(clone(forest).fit(X, y), X)
    assert_array_equal(estimates(clone(forest).set_params(n_jobs=3).fit(X, y), X), expected)
    with tuned(PLAIN):
        assert_array_equal(estimates(clone(forest).set_params(n_jobs=2).fit(X, y), X), expected)
    for n_trees in 1, 4, 7:
        forest.set_params(n_estimators=n_trees, warm_start=True).fit(X, y)
    assert_array_equal(estimates(forest, X), expected)


def awkward_problem(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(awkward.COLUMNS), rng.choice([2, 5, 9, 40]))
    X, score = awkward.table(rng, rng.choice([45, 200, 1500]), kinds, rng.choice([0, 0, 0.02, 0.5]))
    X[:, -1] = X[:, 0] * rng.choice([1, -1]) if seed % 3 == 0 else X[:, -1]
    y, kind = awkward.TARGETS[rng.choice(list(awkward.TARGETS))](rng, score), FORESTS[seed % 4]
    if is_classifier(kind()):
        y = awkward.classes(y, rng.random(rng.choice([2, 2, 3, 20])) ** 3 + 0.01)
    options = {
        "max_features": [1, 3 / 8, "sqrt", None][rng.integers(4)],
        "min_samples_leaf": rng.choice([1, 1, 1, 2, 7]),
        "min_impurity_decrease": rng.choice([0, 0, 1e-3]) * is_classifier(kind()),
    }
    if rng.random() < 0.7:  # Counts of about 100 lie on both sides of the packed screen's limit.
        options |= {"bootstrap": True, "max_samples": rng.choice([1.0, 1.0, 4.0, 100.0])}
    return kind(2, random_state=seed, **options), X, y


@pytest.mark.parametrize("seed", range(120))
def test_the_screens_pass_over_no_winner_in_an_awkward_table(seed):
    forest, X, y = awkward_problem(seed)
    with tuned({"instruction_set": INSTRUCTION_SETS[seed % 5 % len(INSTRUCTION_SETS)]}):
        found = clone(forest).fit(X, y)
    with tuned(PLAIN):
        forest.fit(X, y)
    for model, expected in zip(found.estimators_, forest.estimators_, strict=True):
        for field in "feature", "threshold", "missing_go_to_left", "value", "impurity":
            assert_array_equal(getattr(model.tree_, field), getattr(expected.tree_, field), err_msg=field)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_subtree_may_be_as_deep_as_it_has_rows(sign):
    X, y = sign * np.arange(250.0)[:, None].repeat(4, axis=1), 3.0 ** np.arange(-125, 125)
    forest = ft.RandomForestRegressor(1, bootstrap=False).fit(X, y)
    assert forest.estimators_[0].get_depth() > 200
    assert_array_equal(forest.predict(X), y)


def test_the_table_is_encoded_once():
    with tuned({}) as uses:
        ft.RandomForestRegressor(5, n_jobs=2).fit(*numbers())
    assert uses["share_columns"] == 1


@pytest.mark.parametrize(
    "options", [{}, {"max_samples": 50}, {"max_samples": 0.4}, {"class_weight": "balanced"}], ids=str
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_samples_are_scikit_learns(options, weighted):
    X, score = numbers()
    weights = np.random.default_rng(0).uniform(0.2, 3, len(X)) if weighted else None
    ours, theirs = (
        library.RandomForestClassifier(4, random_state=3, **options).fit(X, score > 1, weights)
        for library in (ft, ensemble)
    )
    assert_array_equal(counts_of(ours, len(X)), counts_of(theirs, len(X)))


@each_forest
@pytest.mark.parametrize("uneven", [False, True])
def test_a_row_of_no_weight_is_an_absent_row(kind, uneven):
    X, score = frame()
    y, rng = target(kind, score), np.random.default_rng(0)
    weights = (rng.random(len(X)) < 0.7) * (rng.uniform(0.5, 2, len(X)) if uneven else 1)
    kept, forest = weights > 0, kind(5, random_state=0)
    expected = estimates(clone(forest).fit(X[kept], y[kept], weights[kept]), X)
    assert_array_equal(estimates(forest.fit(X, y, weights), X), expected)


@each_forest
def test_a_sparse_matrix_gives_the_dense_ones_forest(kind):
    X, score = numbers()
    X, y = X * (abs(X) > 1), target(kind, score)
    forest = kind(5, random_state=0, n_jobs=2)
    expected = estimates(clone(forest).fit(X, y), X)
    assert_array_equal(estimates(forest.fit(sparse.csr_array(X), y), sparse.csr_array(X)), expected)


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_scale_of_the_target_changes_no_split(scale):
    X, y = numbers()
    forest = ft.RandomForestRegressor(4, min_samples_leaf=3, random_state=0, oob_score=lambda *_: 0)
    with pytest.warns(UserWarning, match="do not have OOB"):
        plain, scaled = clone(forest).fit(X, y), forest.fit(X, y * scale)
    assert_array_equal(scaled.predict(X) / scale, plain.predict(X))
    assert_array_equal(scaled.oob_prediction_ / scale, plain.oob_prediction_)
    assert_array_equal(scaled.predict_quantiles(X, [0.2]) / scale, plain.predict_quantiles(X, [0.2]))
    assert_allclose(scaled.feature_importances_, plain.feature_importances_)


def test_a_warm_start_reads_new_rows_with_the_old_levels():
    X, y = frame()
    forest = ft.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, y)
    first = forest.estimators_[0].predict(X)
    some = (X["town"] != "town 0").to_numpy()
    forest.set_params(n_estimators=5).fit(X[some][X.columns[::-1]], y[some])
    assert_array_equal(forest.estimators_[0].predict(X), first)
    assert [len(rows) for rows in forest.estimators_samples_] == [len(X)] * 3 + [some.sum()] * 2
    drawn = np.flatnonzero(some)[forest.estimators_samples_[4]]
    assert_allclose(forest.estimators_[4].predict(X.iloc[drawn]), y[drawn])
    with pytest.raises(ValueError, match="drawn from the same rows"):
        forest.set_params(n_estimators=6, oob_score=True).fit(X[some], y[some])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": 0}, "'n_estimators' parameter"),
        ({"n_estimators": 2, "warm_start": True}, "must be larger or equal"),
        ({"n_estimators": 9, "warm_start": True, "criterion": "entropy"}, "cannot change the criterion"),
        ({"bootstrap": False, "oob_score": True}, "oob_score is only available if bootstrap"),
        ({"bootstrap": False, "max_samples": 10}, "max_samples is only available if bootstrap"),
        ({"max_samples": 0.0}, "'max_samples' parameter"),
        ({"max_samples": 10**12}, "would draw more than"),
        ({"class_weight": "even"}, "'class_weight' parameter"),
        ({"max_features": "all"}, "'max_features' parameter of RandomForestClassifier"),
    ],
    ids=str,
)
def test_a_bad_option_is_refused_by_name_and_the_old_forest_stays(options, message):
    X, score = numbers()
    forest = ft.RandomForestClassifier(3).fit(X, score > 0)
    expected = forest.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        forest.set_params(**options).fit(X, score > 0)
    assert_array_equal(forest.predict_proba(X), expected)


def test_a_share_of_tiny_weights_gets_a_warning():
    X, y = numbers()
    with pytest.warns(UserWarning, match="each tree gets only 1 rows"):
        ft.RandomForestRegressor(2, max_samples=0.5).fit(X, y, np.full(len(X), 1 / len(X)))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_verbose_shows_a_bar_that_ends_full(n_jobs, capsys):
    ft.ExtraTreesRegressor(3, verbose=1, n_jobs=n_jobs).fit(*numbers())
    assert "100%" in capsys.readouterr().err
