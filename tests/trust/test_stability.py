"""`stability`, against trees that are fitted one by one on copies of the same samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone, is_classifier
from support.views import CASES, case

import fasttree as ft


def signal_and_noise(n=2000, seed=0):
    """The target depends on `a`, and where that is high on `town`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 6)), columns=["a", *(f"noise {k}" for k in range(5))])
    X["town"] = rng.choice(list("pqrstu"), n)
    return X, 4.0 * (X["a"] > 0.5) + 2 * ((X["a"] > 0.5) & X["town"].isin(list("pru"))) + rng.normal(size=n)


def samples(n_rows, n_resamples, random_state):
    for seed in np.random.RandomState(random_state).randint(2**31 - 1, size=n_resamples):
        yield np.random.default_rng(seed).integers(n_rows, size=n_rows)


@pytest.mark.parametrize(
    "model",
    [
        ft.CARTClassifier(max_leaf_nodes=6, category_penalty=0, cutoff={True: 0.3}),
        ft.CARTClassifier(max_leaf_nodes=5, category_penalty=0, class_weight={False: 1, True: 3}),
        ft.CARTRegressor(max_leaf_nodes=6, category_penalty=0),
        ft.CARTRegressor(max_leaf_nodes=4, category_penalty=0, search="local"),
        ft.ID3Classifier(max_depth=1),
    ],
    ids=repr,
)
def test_the_figures_are_those_of_separate_fits(model):
    X, y = signal_and_noise(300)
    X = X.round(1) if isinstance(model, ft.ID3Classifier) else X
    y, weights = y > 3 if is_classifier(model) else y, np.random.default_rng(0).random(300)
    found = model.fit(X, y, weights).stability(X, y, weights, n_resamples=40, random_state=1)
    refits = [clone(model).fit(X.iloc[rows], y.iloc[rows], weights[rows]) for rows in samples(300, 40, 1)]
    predictions = np.array([refit.predict(X) for refit in refits])
    changed = (
        (predictions != model.predict(X)).mean(axis=0) if is_classifier(model) else predictions.std(axis=0)
    )
    assert_allclose(found.changed, changed, atol=1e-12)
    tested = [refit.nodes()["feature"] for refit in refits]
    assert found.features["feature"] == list(X)
    assert_allclose(found.features["used"], [np.mean([name in own for own in tested]) for name in X])
    assert_allclose(found.features["at_root"], [np.mean([name == own[0] for own in tested]) for name in X])
    root = pd.DataFrame(found.splits).iloc[0]
    assert root["same_feature"] == np.mean([own[0] == root["feature"] for own in tested])
    if hasattr(model, "tree_"):
        cuts = sorted(
            refit.tree_.threshold[0] for refit, own in zip(refits, tested, strict=True) if own[0] == "a"
        )
        assert [root["low"], root["high"]] == [cuts[len(cuts) // 20], cuts[-1 - len(cuts) // 20]]


def test_a_real_split_is_stable_and_a_noise_split_is_not():
    X, y = signal_and_noise()
    model = ft.CARTRegressor(max_depth=2).fit(X, y)
    splits = pd.DataFrame(model.stability(X, y, random_state=0).splits)
    assert list(splits) == ["node", "feature", "condition", "same_feature", "low", "high"]
    assert splits["condition"].tolist() == [model.nodes()["condition"][node + 1] for node in splits["node"]]
    (a, noise, town) = (row for _, row in splits.iterrows())
    assert (a["feature"], a["same_feature"], town["feature"], town["same_feature"]) == ("a", 1, "town", 1)
    assert 0.49 < a["low"] < a["high"] < 0.51 and np.isnan(town["low"])
    assert noise["feature"].startswith("noise") and noise["same_feature"] < 0.6


def test_branches_are_paired_by_their_levels_whichever_side_they_are_on():
    """The level "a" is as like one side as the other, and the side that has it comes first."""
    rng, n = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {"town": rng.choice(list("abc"), n, p=[0.01, 0.5, 0.49]), "u": rng.random(n), "v": rng.random(n)}
    )
    is_b, is_c = X["town"] == "b", X["town"] == "c"
    y = is_b * (10 + 3 * np.sign(X["u"] - 0.5)) + is_c * (3 * np.sign(X["v"] - 0.5) - 10) + rng.normal(size=n)
    splits = ft.CARTRegressor(max_depth=2).fit(X, y).stability(X, y, random_state=0).splits
    assert sorted(splits["feature"]) == ["town", "u", "v"]
    assert splits["same_feature"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("cut", ["cv", "edit", "C4.5"])
def test_refits_have_the_size_of_a_pruned_tree(cut):
    X, y = signal_and_noise(600)
    y = y > 3
    if cut == "C4.5":
        model = ft.C45Classifier(confidence=0.01).fit(X, y)
    else:
        model = ft.CARTClassifier(prune="1se" if cut == "cv" else None).fit(X, y).pruned(n_leaves=3)
    found = model.stability(X, y, n_resamples=20, random_state=0)
    assert 1 <= found.features["used"].sum() <= model.get_n_leaves() - 1 + 1e-9
    assert found.splits["same_feature"][0] == 1


def test_shrinkage_steadies_the_refits():
    X, y = signal_and_noise(300)
    plain, shrunk = (
        ft.CARTRegressor(shrinkage=s).fit(X, y).stability(X, y, random_state=0) for s in (0.0, 50.0)
    )
    assert_equal(plain.splits, shrunk.splits)
    assert shrunk.changed.mean() < 0.7 * plain.changed.mean()


def test_a_limit_on_rows_allows_as_many_leaves_as_in_a_copied_sample():
    X, y = signal_and_noise(1000)
    model = ft.CARTRegressor(min_samples_leaf=400).fit(X, y)
    assert model.stability(X, y, n_resamples=10, random_state=0).splits["same_feature"].tolist() == [1]


def test_c45_draws_each_of_a_rows_cases():
    X, y = {"a": ["u", "u", "v", "v"]}, [0, 1, 0, 1]
    found = ft.C45Classifier().fit(X, y, cases := [900, 100, 100, 900]).stability(X, y, cases, random_state=0)
    assert found.changed.tolist() == [0] * 4


@pytest.mark.parametrize("name", CASES)
def test_threads_change_nothing(name):
    model, X, y, weights, *_ = case(name, 1)
    model = clone(model).fit(X, y, weights)
    one, three = (
        model.set_params(n_jobs=n).stability(X, y, weights, n_resamples=30, random_state=0) for n in (1, 3)
    )
    assert_equal(one, three)
    assert len(one.splits["node"]) == sum(name is not None for name in model.nodes()["feature"])
    assert one.changed.shape == (len(X),) and np.isfinite(one.changed).all()


@pytest.mark.parametrize(
    "model",
    [
        ft.C45Classifier(prune="reduced_error"),
        ft.ID3Classifier(prune="error_based"),
        ft.CARTClassifier(max_features=2, splitter="random", max_depth=3, random_state=0),
        ft.CARTClassifier(cp=0.02, risk="error", missing="surrogate"),
        ft.CARTRegressor(criterion="poisson", max_depth=4, monotonic_cst={"a": 1}),
        ft.CARTRegressor(criterion="quantile", quantile=0.8, max_depth=3),
    ],
    ids=repr,
)
def test_other_kinds_of_fit_find_the_signal(model):
    X, y = signal_and_noise(500)
    X, y = X.round(1), y > 2 if is_classifier(model) else y.clip(0).round()
    assert model.fit(X, y).stability(X, y, n_resamples=10, random_state=0).features["used"][0] >= 0.6


def test_outputs_and_extreme_targets():
    X, y = signal_and_noise(200)
    both = np.column_stack([y, -2 * y])
    small, large = (
        ft.CARTRegressor(max_depth=2).fit(X, own).stability(X, own, random_state=0)
        for own in (both, both * 1e250)
    )
    assert_allclose(small.changed[:, 1], 2 * small.changed[:, 0])
    assert_allclose(large.changed, 1e250 * small.changed)


@pytest.mark.parametrize("n_resamples", [0, 2.5, True, None])
def test_a_bad_number_of_resamples(n_resamples):
    with pytest.raises((TypeError, ValueError), match="n_resamples"):
        ft.CARTClassifier().fit([[0], [1]], [0, 1]).stability([[0], [1]], [0, 1], n_resamples=n_resamples)
