"""`search="local"` gives an ordinary tree within the limits, whose objective is at most the greedy tree's."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy
from sklearn.base import clone
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import KFold
from support.oracle import assert_same_tree, read_columns, rows_of_nodes
from support.paths import PATHS, tune
from support.problems import cart, draw

import fasttree as ft

POWERS = {"squared_error": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}
CRITERIA = ["gini", "entropy", *POWERS]
CAPS = [
    {"max_leaf_nodes": 3},
    {"max_leaf_nodes": 12},
    {"max_depth": 3},
    {"max_leaf_nodes": 9, "max_depth": 4},
]


def problem(seed, criterion, n=300):
    X, y, weights = draw(seed, criterion if criterion in ("gini", "entropy") else "squared_error", n)
    if POWERS.get(criterion):
        y = np.exp(y / y.std())
        y = y if criterion == "gamma" else np.round(y)
    return X, y, np.ones(n) if weights is None else weights


def loss_of(criterion, y, weights):
    """The total loss of one leaf."""
    if (y == y[0]).all():
        return 0.0
    if criterion in POWERS:
        means = np.full(len(y), np.average(y, weights=weights))
        deviance = mean_tweedie_deviance(y, means, sample_weight=weights, power=POWERS[criterion])
        return weights.sum() * deviance / (1 if criterion == "squared_error" else 2)
    totals = np.bincount(y, weights)
    shares = totals / totals.sum()
    return totals @ (1 - shares) if criterion == "gini" else -xlogy(totals, shares).sum() / np.log(2)


def total_loss(model, X, y, weights):
    leaves = np.where(weights > 0, model.apply(X), -1)
    return sum(loss_of(model.criterion, y[leaves == i], weights[leaves == i]) for i in set(leaves) - {-1})


def threshold_between(left, right):
    if np.isnan(right).all():
        return np.inf
    low, high = float(np.nanmax(left)), float(np.nanmin(right))
    return low / 2 + high / 2 if low / 2 + high / 2 < high else low


def local(criterion="gini", **parameters):
    return cart(criterion, search="local", on_unseen="ignore", **parameters)


def greedy(model):
    return clone(model).set_params(search="greedy")


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_loss_is_at_most_the_greedy_trees(criterion, seed):
    data, cap = problem(seed, criterion), CAPS[seed // 4]
    model = local(criterion, category_penalty=0, **cap).fit(*data)
    assert model.get_n_leaves() <= cap.get("max_leaf_nodes", 8)
    assert model.get_depth() <= cap.get("max_depth", 11)
    assert total_loss(model, *data) <= total_loss(greedy(model).fit(*data), *data) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_tree_describes_its_own_rows(criterion, seed):
    X, y, weights = problem(seed, criterion)
    model = local(criterion, **CAPS[1 + seed % 3]).fit(X, y, weights)
    tree, columns = model.tree_, read_columns(X)
    members = [rows[weights[rows] > 0] for rows in rows_of_nodes(model, X)]
    losses = np.array([loss_of(criterion, y[rows], weights[rows]) for rows in members])
    assert_array_equal(tree.n_node_samples, list(map(len, members)))
    assert_allclose(tree.weighted_n_node_samples, [weights[rows].sum() for rows in members])
    assert_allclose(tree.impurity * tree.weighted_n_node_samples, losses, atol=1e-9 * losses[0])
    gains = np.zeros(len(columns))
    for node in np.flatnonzero(tree.children_left >= 0):
        left, right, column = tree.children_left[node], tree.children_right[node], columns[tree.feature[node]]
        gains[tree.feature[node]] += losses[node] - losses[left] - losses[right]
        low, high = (column.values[members[child]] for child in (left, right))
        if not np.isnan(np.r_[low, high]).any():
            assert tree.missing_go_to_left[node] == (len(low) > len(high))
        if column.is_number:
            assert tree.threshold[node] == pytest.approx(threshold_between(low, high))
    assert_allclose(model.feature_importances_, gains / (gains.sum() or 1), atol=1e-8)


@pytest.mark.parametrize("seed", range(24))
def test_mistakes_cost_at_most_the_greedy_trees(seed):
    X, y, weights = problem(seed, "gini")
    y, rng = np.unique(y, return_inverse=True)[1], np.random.default_rng(seed)
    n_classes = y.max() + 1
    costs = (1 - np.eye(n_classes)) * (rng.uniform(0.2, 5, (n_classes, n_classes)) if seed % 2 else 1)
    prior = rng.dirichlet(np.full(n_classes, 5)) if seed % 3 == 0 else None
    model = local(risk="error", costs=costs if seed % 2 else None, class_prior=prior, category_penalty=0)
    model.set_params(**CAPS[seed // 6])
    counted = weights if prior is None else weights * (prior / np.bincount(y, weights).clip(1e-300))[y]
    ours, theirs = (counted @ costs[y, tree.fit(X, y, weights).predict(X)] for tree in (model, greedy(model)))
    assert ours <= theirs * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_a_stump_of_two_classes_makes_the_fewest_mistakes(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 12, (80, 3)), rng.random(80) < 0.3
    lefts = [column <= value for column in X.T for value in range(12)]
    fewest = min(min((left != y).sum(), (left == y).sum()) for left in lefts)
    assert (local(risk="error", max_depth=1).fit(X, y).predict(X) != y).sum() == fewest


@pytest.mark.parametrize("as_levels", [False, True])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_the_search_sees_past_a_misleading_first_split(criterion, as_levels):
    """The target depends on a and b only together, and the decoy agrees with it three times in four."""
    rows = np.array(list(itertools.product(range(4), range(4), range(4))) * 3)
    y = (rows[:, 0] < 2) ^ (rows[:, 1] < 2)
    X = pd.DataFrame({"decoy": y ^ (rows[:, 2] == 0), "a": rows[:, 0], "b": rows[:, 1]})
    X = X.iloc[5:].astype("category" if as_levels else float)
    y = y[5:] + 1
    model = local(criterion, max_leaf_nodes=4)
    assert greedy(model).fit(X, y).score(X, y) < 0.9
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("seed", range(12))
def test_the_size_limits_hold(seed):
    X, y, weights = problem(seed, "gini", 400)
    limits = {"min_samples_leaf": 11, "min_samples_split": 50, "min_weight_fraction_leaf": 0.04}
    model = local(max_leaf_nodes=14, min_impurity_decrease=0.002, category_penalty=0, **limits).fit(
        X, y, weights
    )
    tree = model.tree_
    inner, shares = tree.children_left >= 0, tree.weighted_n_node_samples / weights.sum()
    losses = shares * tree.impurity
    assert tree.n_node_samples.min() >= 11
    assert (tree.n_node_samples[inner] >= 50).all()
    assert shares.min() >= 0.04 - 1e-12
    assert (
        losses[inner] - losses[tree.children_left[inner]] - losses[tree.children_right[inner]] > 0.00199
    ).all()
    assert total_loss(model, X, y, weights) <= total_loss(greedy(model).fit(X, y, weights), X, y, weights) * (
        1 + 1e-9
    )


@pytest.mark.parametrize(("fewest", "n_leaves"), [(20, 2), (21, 1)])
def test_a_root_with_too_few_rows_is_a_leaf(fewest, n_leaves):
    X = np.c_[np.arange(20.0)]
    model = ft.CARTClassifier(search="local", max_depth=2, min_samples_split=fewest).fit(X, X[:, 0] > 7)
    assert model.get_n_leaves() == n_leaves


def test_the_penalty_keeps_noise_with_many_levels_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(2000), "noise": pd.Categorical(rng.integers(0, 150, 2000))})
    y = X["x"] + rng.normal(size=2000)
    assert local("squared_error", max_leaf_nodes=6).fit(X, y).feature_importances_[1] == 0
    assert (
        local("squared_error", max_leaf_nodes=6, category_penalty=0).fit(X, y).feature_importances_[1] > 0.3
    )


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_every_path_and_thread_count_gives_the_same_tree(criterion, path, monkeypatch):
    X, y, _ = problem(4, criterion, 1500)
    expected = local(criterion, max_leaf_nodes=10).fit(X, y)
    n_jobs, tuning = PATHS[path]
    tune(monkeypatch, tuning)
    assert_same_tree(local(criterion, max_leaf_nodes=10, n_jobs=n_jobs).fit(X, y), expected, X)


def test_a_sparse_matrix_gives_the_dense_ones_tree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6)) * (rng.random((500, 6)) < 0.4)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=500) > 0
    model = local(max_leaf_nodes=10)
    assert_same_tree(clone(model).fit(sparse.csc_array(X), y), model.fit(X, y), X)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_several_outputs(criterion):
    X, y, weights = problem(1, criterion)
    Y = np.column_stack([y, np.roll(y, 1)])
    model = local(criterion, max_leaf_nodes=10, category_penalty=0)
    ours, theirs = (
        sum(total_loss(tree, X, output, weights) for output in Y.T)
        for tree in (model.fit(X, Y, weights), greedy(model).fit(X, Y, weights))
    )
    assert ours < theirs


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_weights_and_targets_changes_no_split(scale):
    X, y, weights = problem(2, "squared_error")
    model = local("squared_error", max_leaf_nodes=8)
    assert_array_equal(
        clone(model).fit(X, y * scale, weights * scale).apply(X), model.fit(X, y, weights).apply(X)
    )


def test_a_constant_target_or_table_gives_a_root():
    assert local(max_depth=3).fit([[1], [2], [3]], [0, 0, 0]).get_n_leaves() == 1
    assert local(max_depth=3, prune="cv").fit([[1], [1], [1], [1]], [0, 1, 0, 1]).get_n_leaves() == 1
    assert local("squared_error", max_depth=3).fit([[1]], [2.0]).predict([[0]]) == 2


def noisy_steps(seed=0, n=400):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 4))
    return X, (X[:, 0] > 0.5) * 2.0 + (X[:, 1] > 0.3) + rng.normal(size=n)


@pytest.mark.parametrize("rule", ["cv", "1se"])
def test_cross_validation_chooses_the_size_and_then_searches_all_the_rows(rule):
    X, y = noisy_steps()
    folds = list(KFold(4).split(X))
    model = local("squared_error", max_leaf_nodes=12, prune=rule, cv=folds).fit(X, y)
    table = pd.DataFrame(model.pruning_table_).set_index("n_leaves")
    at_cap = local("squared_error", max_leaf_nodes=12)
    errors = np.concatenate(
        [at_cap.fit(X[train], y[train]).predict(X[test]) - y[test] for train, test in folds]
    )
    at_root = np.concatenate([y[train].mean() - y[test] for train, test in folds])
    assert list(table.index) == list(range(1, 13))
    assert_allclose(table["cv_loss"][[1, 12]], [np.mean(at_root**2), np.mean(errors**2)])
    best = table["cv_loss"].idxmin()
    size = (table["cv_loss"] <= table["cv_loss"][best] + (rule == "1se") * table["cv_se"][best]).idxmax()
    assert 2 < size < 12
    assert table["chosen"].idxmax() == size
    assert_same_tree(model, local("squared_error", max_leaf_nodes=size).fit(X, y), X)


def test_a_searched_model_can_be_saved_and_edited(tmp_path):
    X, y = noisy_steps(n=2000)
    model = local("squared_error", max_leaf_nodes=12, prune="cv", shrinkage="cv").fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = ft.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))
    smaller = loaded.pruned(n_leaves=2)
    assert smaller.get_n_leaves() == 2
    assert smaller.pruning_table_["n_leaves"][smaller.pruning_table_["chosen"]] == 2
    assert model.force_split(X, y, node=0, feature=3).tree_.feature[0] == 3


def test_an_alpha_prunes_the_searched_tree():
    X, y = noisy_steps()
    model = local("squared_error", max_leaf_nodes=12)
    expected = clone(model).fit(X, y).pruned(ccp_alpha=0.05)
    assert expected.get_n_leaves() < 12
    assert_same_tree(model.set_params(ccp_alpha=0.05).fit(X, y), expected, X)


@pytest.mark.parametrize("prune", [None, "cv"])
def test_verbose_shows_a_bar_that_ends_full(prune, capsys):
    local("squared_error", max_leaf_nodes=6, prune=prune, verbose=True).fit(*noisy_steps())
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": None}, "max_leaf_nodes or max_depth"),
        ({"splitter": "random"}, "splitter='random'"),
        ({"max_features": 2}, "max_features=2"),
        ({"monotonic_cst": [1, 0, 0, 0]}, "monotonic_cst="),
        ({"missing": "surrogate"}, "missing='surrogate'"),
        ({"criterion": "absolute_error"}, "criterion='absolute_error'"),
        ({"criterion": "quantile"}, "criterion='quantile'"),
        ({"max_depth": 13}, "4,096 leaves"),
        ({"search": "optimal"}, "'search' parameter"),
    ],
)
def test_what_the_search_cannot_honour_is_refused_by_name(parameters, message):
    with pytest.raises(ValueError, match=message):
        local("squared_error", max_depth=3).set_params(**parameters).fit(*noisy_steps(n=5000))


def test_mistakes_in_several_outputs_are_refused():
    with pytest.raises(ValueError, match="risk='error'"):
        local(max_depth=2, risk="error").fit([[0], [1]], [[0, 1], [1, 0]])


def test_a_chain_too_deep_to_search_is_refused():
    with pytest.raises(ValueError, match="500 splits deep"):
        local(max_leaf_nodes=1000).fit(np.arange(1000.0)[:, None], np.arange(1000) % 2)
