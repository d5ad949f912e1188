"""`reestimated` against NumPy on the same rows, and against `fit` on the training rows."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.databases import assert_agrees, open_database
from support.varied import RECIPES, answers, fitted

import fasttree as ft


def sample(seed, n=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.integers(0, 30, n), "kind": rng.choice(list("abcd"), n)})
    return X, X["size"] / 10 + (X["kind"] == "b") + rng.gamma(2, size=n), rng.uniform(0.5, 3, n)


def by_node(model, X, figure):
    """`figure` of each node's rows, given as a mask; a node with no rows gets its parent's."""
    members, figures = model.decision_path(X).toarray().T > 0, []
    for rows, parent in zip(members, model.nodes()["parent"], strict=True):
        figures.append(figure(rows) if rows.any() else figures[parent])
    return np.array(figures), members.sum(axis=1)


@pytest.mark.parametrize("n", [5, 600])
@pytest.mark.parametrize(
    "model", [ft.CARTClassifier(max_depth=5), ft.C45Classifier(prune=None), ft.ID3Classifier()], ids=repr
)
def test_probabilities_and_counts_are_those_of_the_new_rows(model, n):
    (X, y, _), (X_new, y_new, weights) = sample(0, 150), sample(1, n)
    X["size"], X_new["size"] = X["size"] // 4, X_new["size"] // 4
    model.fit(X, y > 3.5)
    edited = model.reestimated(X_new, y_new > 3.5, weights)
    rates, sizes = by_node(model, X_new, lambda rows: np.average(y_new[rows] > 3.5, weights=weights[rows]))
    for rows in X, X_new:
        assert_array_equal(edited.apply(rows), model.apply(rows))
        assert_allclose(edited.predict_proba(rows)[:, 1], rates[model.apply(rows)])
    assert_array_equal(edited.nodes()["n"] > 0, sizes > 0)
    assert edited.edits_ == [{"edit": "reestimated", "rows": n}]


@pytest.mark.parametrize("n", [5, 600])
@pytest.mark.parametrize(
    ("parameters", "figure"),
    [
        ({}, np.mean),
        ({"criterion": "gamma"}, np.mean),
        ({"criterion": "absolute_error"}, np.median),
        (
            {"criterion": "quantile", "quantile": 0.83},
            lambda y: np.quantile(y, 0.83, method="averaged_inverted_cdf"),
        ),
    ],
)
def test_estimates_follow_the_criterion(parameters, figure, n):
    (X, y, _), (X_new, y_new, _) = sample(0), sample(1, n)
    model = ft.CARTRegressor(max_depth=4, **parameters).fit(X, y)
    edited = model.reestimated(X_new, y_new)
    estimates, sizes = by_node(model, X_new, lambda rows: figure(y_new[rows]))
    assert_allclose(edited.nodes()["prediction"], estimates)
    assert_allclose(edited.predict(X), estimates[model.apply(X)])
    assert_array_equal(edited.nodes()["n"], sizes)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "pruned id3"])
def test_the_training_rows_change_nothing(recipe, seed):
    """That covers C4.5's divided rows, surrogates, priors and several outputs."""
    model, X, y, _ = fitted(recipe, seed)
    before, after = model.nodes(), model.reestimated(X, y).nodes()
    for name in ["n", "impurity", *(name for name in before if name.startswith("n_"))]:
        assert_allclose(after[name], before[name], atol=1e-9)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_with_empty_nodes_can_be_saved_shown_and_deployed(recipe, tmp_path):
    model, X, y, rows = fitted(recipe, 1 if recipe == "pruned id3" else 0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*reach no leaf")
        edited = model.reestimated(X[:12], y[:12])
    assert (edited.nodes()["n"] == 0).any()
    edited.save(tmp_path / "model.json")
    for copy in ft.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(edited)):
        assert answers(copy, rows) == answers(edited, rows)
    assert all(
        "given to reestimated" in view for view in (edited.to_text(), edited.to_dot(), edited.to_html())
    )
    assert edited.pruned(n_leaves=2).get_n_leaves() <= 2
    with open_database("sqlite") as db:
        assert_agrees(db, edited, rows)


def test_constraints_hold_on_rows_that_break_them():
    X, y, _ = sample(0)
    model = ft.CARTRegressor(monotonic_cst={"size": 1}, max_depth=4).fit(X, y)
    noise = np.random.default_rng(0).normal(size=len(X))
    for new in -y, noise:
        edited = model.reestimated(X, new)
        for kind in "abcd":
            assert (np.diff(edited.predict(pd.DataFrame({"size": range(30), "kind": kind}))) >= 0).all()
    assert_allclose(model.reestimated(X, y).predict(X), model.predict(X))


def test_id3_says_which_rows_reach_no_leaf():
    model = ft.ID3Classifier().fit(pd.DataFrame({"kind": list("aabb")}), [0, 0, 1, 1])
    with pytest.warns(UserWarning, match="1 of the 3 rows reach no leaf.*row 2.*'kind'"):
        edited = model.reestimated(pd.DataFrame({"kind": ["a", "b", None]}), [1, 0, 0])
    assert list(edited.predict(pd.DataFrame({"kind": ["a", "b"]}))) == [1, 0]
    with pytest.raises(ValueError, match="reach no leaf"):
        model.reestimated(pd.DataFrame({"kind": [None]}), [1])


@pytest.mark.parametrize(("criterion", "gain"), [("entropy", 2 + 2 * np.log2(4 / 3) + 2), ("gini", 2.5)])
def test_id3_counts_a_row_at_the_node_where_it_stops(criterion, gain, tmp_path):
    """The split saves what its four rows lose at the root, where a quarter of the eight rows are class 0."""
    X, y = pd.DataFrame({"kind": ["a", "a", "b", "b", *[None] * 4]}), [0, 0, 1, 1, 1, 1, 1, 1]
    model = ft.ID3Classifier(criterion=criterion).fit(X[:4], y[:4])
    with pytest.warns(UserWarning, match="4 of the 8 rows reach no leaf"):
        model.reestimated(X, y).save(tmp_path / "model.json")
    edited = ft.load(tmp_path / "model.json")
    assert_allclose(edited.predict_proba(X)[:, 1], [0, 0, 1, 1, *[0.75] * 4])
    assert_array_equal(edited.nodes()["n"], [8, 2, 2])
    assert_allclose(edited.rules()["lift"], [4, 4 / 3])
    assert_allclose(edited.snip(0).predict_proba(X)[:, 1], 0.75)
    assert_allclose(edited.pruning_table_["ccp_alpha"], [gain / 8, 0])
    assert_allclose(edited.pruning_table_["train_loss"], [3 / 8, 1 / 16])
    shap = edited.shap_values(X)
    assert_allclose(shap.values.sum(axis=1) + shap.base_values, edited.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("scale", [1e-310, 1e-100, 1e100, 1e307])
@pytest.mark.parametrize(
    "model",
    [
        ft.CARTClassifier(max_depth=3, class_weight="balanced"),
        ft.C45Classifier(weights="relative"),
        ft.CARTRegressor(max_depth=3),
    ],
    ids=repr,
)
def test_the_unit_of_the_weights_changes_no_estimate(model, scale):
    X, y, weights = sample(0)
    model.fit(X, y > 3.5)
    predict = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    found, expected = (
        getattr(model.reestimated(X, y > 3, w), predict)(X) for w in (weights * scale, weights)
    )
    assert_allclose(found, expected)


def test_divided_rows_are_counted_in_batches():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, 50_000)
    X, y = pd.DataFrame({"shop": pd.Categorical(codes)}).mask(rng.random((50_000, 1)) < 0.2), codes % 2
    model = ft.C45Classifier().fit(X, y)
    tracemalloc.start()
    result = model.reestimated(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 45e6  # The rows' 3 million parts would take more than that, at 16 bytes each.
    assert_allclose(result.nodes()["n_1"], model.nodes()["n_1"])
