"""Hierarchical shrinkage against a plain recursion over the nodes, and a cross-validation done by hand."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from formats.record import FOLDER
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold
from support.databases import assert_agrees, open_database
from support.internals import record_calls, replace
from support.problems import cart, draw
from support.views import lines_of

import fasttree as ft

CANDIDATES = [0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
N = 300
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((N, 3)).round(3), columns=list("abc"))
SCORE = (3 * X["a"] + np.sin(6 * X["b"])).to_numpy() + RNG.normal(0, 0.7, N)
LABELS, BINARY = np.digitize(SCORE, [1, 2.2]), (SCORE > 1.5).astype(int)
AMOUNTS, COUNTS = np.exp(SCORE / 2), RNG.poisson(np.exp(SCORE - 2))
WEIGHTS = RNG.uniform(0.2, 3, N) * (RNG.random(N) > 0.1)
GAPS = X.mask(RNG.random(X.shape) < 0.1)
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(X))
COSTS = np.array([[0, 1, 1], [4, 0, 1], [2, 1, 0]])

CASES = {
    "gini": (cart("gini"), X, LABELS),
    "errors": (cart("entropy", risk="error"), X, LABELS),
    "costs": (cart("gini", costs=COSTS), X, LABELS),
    "class_weight": (cart("gini", class_weight={0: 3, 1: 1, 2: 0.5}), X, LABELS),
    "class_prior": (cart("gini", class_prior=[0.6, 0.3, 0.1]), X, LABELS),
    "surrogates": (cart("gini", missing="surrogate"), GAPS, LABELS),
    "monotonic classes": (cart("gini", monotonic_cst={"a": 1}), X, BINARY),
    "two labels": (cart("gini"), X, np.column_stack([LABELS, BINARY])),
    "squared_error": (cart("squared_error"), GAPS, SCORE),
    "two numbers": (cart("squared_error"), X, np.column_stack([SCORE, AMOUNTS])),
    "absolute_error": (cart("absolute_error"), X, SCORE),
    "quantile": (cart("quantile", quantile=0.8), X, SCORE),
    "poisson": (cart("poisson"), X, COUNTS),
    "tweedie": (cart("tweedie"), X, COUNTS),
    "gamma": (cart("gamma"), X, AMOUNTS),
}
each_kind = pytest.mark.parametrize(("criterion", "y"), [("gini", LABELS), ("squared_error", SCORE)])


def shrunk_by_hand(plain, shrinkage):
    """What `tree_.value` should be, from the same model without shrinkage."""
    tree = plain.tree_
    values = np.array(tree.value)

    def visit(parent):
        for child in tree.children_left[parent], tree.children_right[parent]:
            if child >= 0:
                step = tree.value[child] - tree.value[parent]
                values[child] = values[parent] + step / (1 + shrinkage / tree.n_node_samples[parent])
                visit(child)

    visit(0)
    return values


def both(estimator, X, y, weights=None, shrinkage=20, **parameters):
    """A model without shrinkage, and one with it."""
    return [clone(estimator).set_params(shrinkage=s, **parameters).fit(X, y, weights) for s in (0, shrinkage)]


def assert_shrunk(model, plain, shrinkage=20):
    assert model.shrinkage_ == shrinkage
    for name in "feature", "threshold", "n_node_samples", "weighted_n_node_samples", "impurity":
        assert_array_equal(getattr(model.tree_, name), getattr(plain.tree_, name))
    assert_allclose(model.tree_.value, shrunk_by_hand(plain, shrinkage), rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", CASES)
def test_predictions_follow_the_recursion(name, weights):
    estimator, X, y = CASES[name]
    plain, model = both(estimator, X, y, weights)
    assert_shrunk(model, plain)
    expected = shrunk_by_hand(plain, 20)[plain.apply(X)]
    if not is_classifier(model):
        assert_allclose(model.predict(X).reshape(N, -1), expected[:, :, 0], rtol=1e-11)
        return
    found = model.predict_proba(X)
    for output, shares in enumerate(found if y.ndim == 2 else [found]):
        assert_allclose(shares, expected[:, output, : shares.shape[1]], rtol=1e-11)
        assert_allclose(shares.sum(axis=1), 1, rtol=1e-14)
    labels = (expected @ COSTS).argmin(axis=2) if name == "costs" else expected.argmax(axis=2)
    assert_array_equal(model.predict(X).reshape(N, -1), labels)
    assert (model.predict(X) != plain.predict(X)).any()


@pytest.mark.parametrize("seed", range(6))
def test_levels_gaps_and_odd_values(seed):
    criterion = ["gini", "squared_error"][seed % 2]
    plain, model = both(cart(criterion), *draw(seed, criterion, 200), shrinkage=0.7)
    assert_shrunk(model, plain, 0.7)


@pytest.mark.parametrize("shrinkage", [5e-324, 1e-17, 1e-9, 1e18, 1.7e308])
def test_extreme_shrinkage_keeps_estimates_in_range(shrinkage):
    shares = cart("gini", shrinkage=shrinkage).fit(X, np.column_stack([LABELS, np.zeros(N)])).tree_.value
    assert shares.min() >= 0
    assert shares.max() <= 1
    assert_allclose(shares.sum(axis=2), 1, rtol=1e-14)
    assert cart("gamma", shrinkage=shrinkage).fit(X, 10.0 ** (4 * SCORE)).tree_.value.min() > 0
    huge = np.where(BINARY, 1.7e308, -1.7e308)
    assert np.isfinite(cart("squared_error", shrinkage=shrinkage).fit(X, huge).predict(X)).all()


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**-7, 2.0**900])
def test_the_scales_of_weights_and_targets_change_nothing(scale):
    estimator = cart("squared_error", shrinkage="cv", cv=FOLDS, max_leaf_nodes=20)
    model = clone(estimator).fit(X, SCORE, WEIGHTS)
    assert model.shrinkage_ > 0
    assert_allclose(clone(estimator).fit(X, SCORE, WEIGHTS * scale).predict(X), model.predict(X), rtol=1e-11)
    assert_allclose(estimator.fit(X, SCORE * scale, WEIGHTS).predict(X) / scale, model.predict(X), rtol=1e-11)


def assert_rises_with_a(model):
    grid = pd.DataFrame(np.random.default_rng(1).random((60, 3)).repeat(50, axis=0), columns=X.columns)
    grid["a"] = np.tile(np.linspace(0, 1, 50), 60)
    estimates = model.predict_proba(grid)[:, 1] if is_classifier(model) else model.predict(grid)
    assert np.diff(estimates.reshape(60, 50)).min() >= 0


@pytest.mark.parametrize("shrinkage", [1, 30, 500])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (cart("gini"), BINARY),
        (cart("gini", class_prior=[0.9, 0.1], costs={(1, 0): 3}), BINARY),
        (cart("squared_error"), SCORE),
        (cart("absolute_error"), SCORE),
        (cart("poisson"), COUNTS),
    ],
)
def test_monotonic_constraints_hold_through_forced_splits(estimator, y, shrinkage):
    model = clone(estimator).set_params(monotonic_cst={"a": 1}, shrinkage=shrinkage).fit(X, y)
    rng = np.random.default_rng(shrinkage)
    assert_rises_with_a(model)
    for _ in range(8):
        node = rng.choice(np.flatnonzero((model.tree_.n_node_samples > 20) & (model.tree_.feature >= 0)))
        reaching = model.decision_path(X)[:, [node]].toarray()[:, 0] > 0
        column = rng.choice(X.columns)
        model = model.force_split(X, y, node=node, feature=column, at=X[column][reaching].median())
        assert_rises_with_a(model)


# Choosing it


def held_out_loss(fold, shrinkage, X, y, weights):
    estimates, y = shrunk_by_hand(fold, shrinkage)[fold.apply(X)], y.reshape(len(y), -1)
    if is_classifier(fold):
        errors = estimates - np.eye(estimates.shape[2])[y]
        return weights @ (errors**2).sum(axis=(1, 2))
    measure, options = {
        "squared_error": (metrics.mean_squared_error, {}),
        "absolute_error": (metrics.mean_absolute_error, {}),
        "quantile": (metrics.mean_pinball_loss, {"alpha": fold.quantile}),
        "poisson": (metrics.mean_poisson_deviance, {}),
        "tweedie": (metrics.mean_tweedie_deviance, {"power": fold.power}),
        "gamma": (metrics.mean_gamma_deviance, {}),
    }[fold.criterion]
    return weights.sum() * measure(y, estimates[:, :, 0], sample_weight=weights, **options)


def chosen_by_hand(estimator, X, y, weights, folds=FOLDS):
    losses = np.zeros(len(CANDIDATES))
    if by_class := getattr(estimator, "class_weight", None):
        estimator, weights = (
            clone(estimator).set_params(class_weight=None),
            weights * [by_class[k] for k in y],
        )
    for train, test in folds:
        fold = clone(estimator).fit(X.iloc[train], y[train], weights[train])
        losses += [held_out_loss(fold, value, X.iloc[test], y[test], weights[test]) for value in CANDIDATES]
    return CANDIDATES[losses.argmin()]


# A fold keeps the factors that priors and costs have on all the rows, so a separate fit is no oracle for it.
REFITTABLE = [name for name in CASES if name not in ("class_prior", "costs")]


@pytest.mark.parametrize(
    "limit", [{}, {"max_leaf_nodes": 6}, {"min_samples_leaf": 0.04}, {"ccp_alpha": 0.008}], ids=str
)
@pytest.mark.parametrize("name", REFITTABLE)
def test_cv_without_pruning(name, limit):
    estimator, X, y = CASES[name]
    plain, model = both(estimator, X, y, WEIGHTS, "cv", cv=FOLDS, **limit)
    assert_shrunk(model, plain, chosen_by_hand(plain, X, y, WEIGHTS))
    assert np.isnan(model.pruning_table_["cv_loss"]).all()


@pytest.mark.parametrize(("prune", "n_jobs"), [("cv", 1), ("1se", 2)])
@pytest.mark.parametrize("name", REFITTABLE)
def test_cv_follows_the_choice_of_size(name, prune, n_jobs):
    estimator, X, y = CASES[name]
    plain, model = both(estimator, X, y, WEIGHTS, "cv", cv=FOLDS, prune=prune, n_jobs=n_jobs)
    alphas, row = plain.pruning_table_["ccp_alpha"], plain.pruning_table_["chosen"].argmax()
    at_size = clone(estimator).set_params(ccp_alpha=np.sqrt(alphas[row - 1] * alphas[row]))
    assert_shrunk(model, plain, chosen_by_hand(at_size, X, y, WEIGHTS))
    for column, values in plain.pruning_table_.items():
        assert_array_equal(model.pruning_table_[column], values)


def test_cv_scores_under_the_prior():
    prior = np.array([0.9, 0.07, 0.03])
    weights = (prior / np.bincount(LABELS))[LABELS]
    estimator = cart("gini", max_leaf_nodes=12)
    model = clone(estimator).set_params(class_prior=prior, shrinkage="cv", cv=FOLDS).fit(X, LABELS)
    assert model.shrinkage_ == chosen_by_hand(estimator, X, LABELS, weights)


def test_cv_takes_groups_and_cp():
    groups, estimator = np.arange(N) % 7, cart("squared_error", cp=0.004)
    model = clone(estimator).set_params(shrinkage="cv", cv=GroupKFold(3)).fit(X, SCORE, groups=groups)
    folds = list(GroupKFold(3).split(X, groups=groups))
    at_size = cart("squared_error", ccp_alpha=0.004 * SCORE.var())
    assert model.shrinkage_ == chosen_by_hand(at_size, X, SCORE, np.ones(N), folds)


@pytest.mark.parametrize("settings", [{}, {"prune": "cv"}, {"search": "local"}], ids=str)
def test_the_candidates_go_on_doubling_to_the_number_of_rows(settings):
    """The held-out rows show none of the training rows' difference, or just enough to keep the split."""
    rows = np.arange(5000)
    x, held_out = rows % 2, rows >= 2000
    y = x * np.where(held_out, 0.51 if "prune" in settings else 0, 1)
    model = ft.CARTRegressor(shrinkage="cv", cv=[(~held_out, held_out)], max_leaf_nodes=2, **settings)
    assert model.fit(x[:, None], y).shrinkage_ == (2048 if "prune" in settings else 4096)


def test_cv_shrinks_noise_most_and_a_clean_signal_not_at_all():
    noise = np.random.default_rng(2).normal(size=N)
    assert cart("squared_error", shrinkage="cv", cv=0.4).fit(X, noise).shrinkage_ == 512
    steps = X.round()
    assert cart("squared_error", shrinkage="cv", cv=0.4).fit(steps, steps.sum(axis=1)).shrinkage_ == 0


@pytest.mark.parametrize("prune", [None, "cv"])
@pytest.mark.parametrize(("rows", "y"), [([[0]], [1]), ([[0], [1]], [0, 1]), ([[0], [1], [2]], [1, 1, 1])])
def test_cv_with_nothing_to_choose_by_gives_0(rows, y, prune):
    assert cart("gini", shrinkage="cv", prune=prune).fit(rows, y).shrinkage_ == 0


@pytest.mark.parametrize("prune", [None, "cv"])
def test_each_fold_is_grown_once_and_the_bar_counts_the_table(prune, monkeypatch, capsys):
    model = cart("gini", shrinkage="cv", prune=prune, cv=FOLDS)
    clone(model).set_params(verbose=True).fit(X, LABELS)
    assert f"{N}/{N}" in capsys.readouterr().err.split("\r")[-1]
    n_rows = record_calls(monkeypatch, "finish a grown tree", lambda arrays: arrays[0]["n_rows"][0])
    model.fit(X, LABELS)
    assert n_rows == [N, *(len(train) for train, _ in FOLDS)]


# Views, edits and exports


def test_views_of_a_regression():
    plain, model = both(cart("squared_error", max_leaf_nodes=6), X, SCORE)
    expected = shrunk_by_hand(plain, 20)[:, 0, 0]
    assert_allclose([float(line.rest) for line in lines_of(model)], expected, rtol=1e-9)
    rules, steps = model.rules(), model.explain(X)
    assert_allclose(rules["prediction"], expected[rules["node"]])
    assert_array_equal(rules["std"], plain.rules()["std"])
    assert_allclose(steps["estimate"], expected[steps["node"]])
    assert_allclose(expected[0] + np.bincount(steps["row"], steps["change"]), model.predict(X))
    leaves = expected[rules["node"]]
    for view in model.to_dot(), model.to_html(), model._repr_html_():
        assert all(f"{value:.4g}" in view for value in leaves)
    assert "shrinkage of 20." in model.to_html()
    # The page's legend spans the shrunk estimates.
    assert f"{plain.tree_.value.max():.4g}" not in re.sub(r"<[^>]*>", " ", model._repr_html_())


def test_views_of_a_classifier():
    plain, model = both(cart("gini", max_leaf_nodes=25), X, LABELS, shrinkage=100)
    expected = shrunk_by_hand(plain, 100)[:, 0]
    for line, shares in zip(lines_of(model), expected, strict=True):
        listed = ", ".join(f"{label} {share:.1%}" for label, share in enumerate(shares))
        assert line.rest == f"{shares.argmax()} ({listed})"
    rules, steps = model.rules(), model.explain(X)
    labels = expected[rules["node"]].argmax(axis=1)
    assert_array_equal(rules["prediction"], labels)
    assert_allclose(rules["confidence"], plain.tree_.value[rules["node"], 0, labels])
    assert_allclose(steps["estimate"], expected[steps["node"], model.predict(X)[steps["row"]]])
    picture, page = model.to_dot(), model.to_html()
    for shares in expected[rules["node"]]:
        assert f"{shares.argmax()} {shares.max():.0%}" in picture
        assert f"{shares.argmax()} {shares.max():.1%}" in page


def test_partial_dependence():
    plain, model = both(cart("squared_error", max_depth=4), X[["a"]], SCORE)
    found = np.zeros(N)
    model.tree_.compute_partial_dependence(X[["a"]].to_numpy(), [0], found)
    assert_allclose(found, shrunk_by_hand(plain, 20)[plain.apply(X[["a"]]), 0, 0])


@pytest.mark.parametrize("name", ["gini", "errors", "costs", "squared_error"])
def test_edits_keep_the_shrinkage_and_prune_on_observed_risks(name):
    estimator, X, y = CASES[name]
    plain, model = both(estimator, X, y, ccp_alpha=0.002)
    for column, values in plain.pruning_table_.items():
        assert_array_equal(model.pruning_table_[column], values)
    for edit in (
        lambda tree: tree.pruned(n_leaves=9),
        lambda tree: tree.pruned(ccp_alpha=0.006),
        lambda tree: tree.snip(1),
        lambda tree: tree.force_split(X, y, node=1, feature="c", at=0.5),
    ):
        assert_shrunk(edit(model), edit(plain))


@each_kind
def test_held_out_pruning_judges_the_shrunk_predictions(criterion, y):
    plain, model = both(cart(criterion), X[:200], y[:200])
    values, tree = shrunk_by_hand(plain, 20)[:, 0], plain.tree_
    paths = plain.decision_path(X[200:]).toarray() > 0

    def loss_of(predicted, actual):
        return (predicted != actual).sum() if criterion == "gini" else ((predicted - actual) ** 2).sum()

    def least(node):
        own = loss_of(
            values[node].argmax() if criterion == "gini" else values[node, 0], y[200:][paths[:, node]]
        )
        left, right = tree.children_left[node], tree.children_right[node]
        return own if left < 0 else min(own, least(left) + least(right))

    pruned = model.pruned(X=X[200:], y=y[200:], risk="error")
    assert loss_of(pruned.predict(X[200:]), y[200:]) == pytest.approx(least(0))


def test_simplifying_keeps_the_shrunk_predictions():
    plain, model = both(cart("gini"), X, LABELS)
    assert_array_equal(model.simplified().predict(X), model.predict(X))
    assert model.simplified().get_n_leaves() < plain.simplified().get_n_leaves()
    # Below the first split, exclusive or gains nothing, and so moves no estimate.
    cells = np.indices((2, 2, 2)).reshape(3, -1).T.repeat(3, axis=0)
    y = 0.7 * cells[:, 0] + (cells[:, 1] ^ cells[:, 2])
    model = cart("squared_error", max_depth=2, shrinkage=7).fit(cells, y)
    assert (model.get_n_leaves(), model.simplified().get_n_leaves()) == (4, 2)


@each_kind
def test_exports_and_copies_predict_alike(criterion, y, tmp_path):
    plain, model = both(cart(criterion, max_leaf_nodes=30), X, y)
    with open_database("sqlite") as database:
        assert_agrees(database, model, X)
    model.set_params(shrinkage=0).save(tmp_path / "model.json")
    for copy in ft.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_shrunk(copy, plain)
    for tree in model.to_sklearn().tree_, pickle.loads(pickle.dumps(model.tree_)):
        assert_array_equal(tree.value, model.tree_.value)
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["cart_classifier", "cart_regressor"])
def test_format_1_has_no_shrinkage(name):
    path = FOLDER / "1" / f"{name}.json"
    for model in ft.load(path), pickle.loads(path.with_suffix(".pickle").read_bytes()):
        assert model.shrinkage == model.shrinkage_ == 0


# Refusals


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "auto", None, True, [1, 2]])
def test_a_bad_value_is_named(value):
    with pytest.raises(ValueError, match=f"'shrinkage'.*'cv'.*{re.escape(repr(value))}"):
        cart("gini", shrinkage=value).fit(X, LABELS)


@pytest.mark.parametrize(
    ("make", "value"), [*((ft.CARTClassifier, bad) for bad in (-1, "cv", None, True)), (ft.C45Classifier, 2)]
)
def test_a_damaged_value_is_named(make, value, tmp_path):
    path = tmp_path / "model.json"
    make().fit(X, LABELS).save(path)
    document = json.loads(path.read_text())
    document["model"]["shrinkage"] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged: shrinkage is"):
        ft.load(path)


@pytest.mark.parametrize("shrinkage", [3, "cv"])
def test_too_many_nodes_and_classes_are_refused_until_the_tree_is_limited(shrinkage, monkeypatch):
    replace(monkeypatch, "most dense cells", 2000)
    y, estimator = SCORE.argsort().argsort() // 6, cart("gini", shrinkage=shrinkage, cv=3)
    with pytest.raises(ValueError, match=r"shrinkage .* 50 classes are too many.*max_leaf_nodes"):
        estimator.fit(X, y)
    plain, model = both(estimator, X, y, shrinkage=shrinkage, max_leaf_nodes=10)
    assert_shrunk(model, plain, model.shrinkage_)
    assert model.shrinkage_ > 0
