"""`to_sklearn` gives a real estimator that answers alike, or says why it cannot."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text
from support.varied import answers, fitted

import fasttree as ft

PLAIN = ["few", "some", "float64", "float32", "boolean", "integer"]


def assert_alike(model, X):
    converted = model.to_sklearn()
    assert type(converted) is (
        DecisionTreeRegressor if isinstance(model, ft.CARTRegressor) else DecisionTreeClassifier
    )
    found, expected = answers(converted, X), answers(model, X)
    np.testing.assert_allclose(found.pop("proba", 0), expected.pop("proba", 0), rtol=0, atol=1e-11)
    assert found == expected
    assert (converted.decision_path(X) != model.decision_path(X)).nnz == 0
    assert (converted.get_depth(), converted.get_n_leaves()) == (model.get_depth(), model.get_n_leaves())
    return converted


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("recipe", ["cart", "validated", "regression", "outputs"])
def test_same_answers_and_importances(recipe, seed):
    model, X, _, _ = fitted(recipe, seed, kinds=PLAIN)
    converted = assert_alike(model, X.mask(np.random.default_rng(seed).random(X.shape) < 0.2))
    np.testing.assert_allclose(converted.feature_importances_, model.feature_importances_, atol=1e-6)
    assert converted.feature_names_in_.tolist() == list(X)


def test_it_is_an_ordinary_estimator():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((80, 2)), columns=["a", "b"])
    y = X["a"] > rng.random(80)
    model = ft.CARTClassifier(max_depth=3, monotonic_cst={"a": 1}, class_prior=[0.8, 0.2], cp=0.001).fit(X, y)
    converted = assert_alike(model, X)
    assert (converted.max_depth, converted.monotonic_cst, converted.ccp_alpha) == (
        3,
        [1, 0],
        model.ccp_alpha_,
    )
    assert "a <= " in export_text(converted, feature_names=list(X))
    assert answers(pickle.loads(pickle.dumps(converted)), X) == answers(converted, X)
    assert clone(converted).fit(X, y).get_depth() <= 3
    converted.tree_.value[:] = 0
    assert model.predict_proba(X).sum() == pytest.approx(80)


def test_several_classification_outputs():
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 3)), rng.integers(0, [2, 4], (60, 2))
    assert_alike(ft.CARTClassifier(max_depth=4).fit(X, y), X)


def test_declared_order_still_settles_a_tie():
    X, y = np.zeros((2, 1)), pd.Series(pd.Categorical(["a", "b"], ["b", "a"]))
    assert assert_alike(ft.CARTClassifier().fit(X, y), X).predict(X).tolist() == ["b", "b"]


def test_a_row_on_a_threshold_keeps_its_side():
    model = ft.CARTRegressor().fit(np.arange(0, 40, 2)[:, None] / 10, np.arange(20))
    assert_alike(model, np.arange(40)[:, None] / 10)


def test_a_split_of_missing_from_known():
    X = np.array([[1], [2], [np.nan]])
    assert assert_alike(ft.CARTClassifier().fit(X, [0, 0, 1]), X).tree_.threshold[0] == np.inf


@pytest.mark.parametrize("model", [ft.C45Classifier(laplace=True), ft.ID3Classifier()])
def test_any_lone_root(model):
    assert_alike(model.fit(np.zeros((4, 1)), [0, 1, 1, 1]), np.array([[0], [np.nan]]))


def test_costs_convert_only_if_they_change_no_label():
    X, y = np.repeat([[0], [1]], 4, axis=0), [0, 0, 0, 1, 1, 1, 1, 1]
    assert_alike(ft.CARTClassifier(costs={(1, 0): 2}).fit(X, y), X)
    with pytest.raises(ValueError, match="node 1 predicts a class that is not its most probable"):
        ft.CARTClassifier(costs={(1, 0): 5}).fit(X, y).to_sklearn()


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_float32_never_moves_a_training_row(splitter):
    rng, n_converted = np.random.default_rng(0), 0
    for seed in range(150):
        X = rng.choice([1, -2, 2**24, 1e-40]) * (1 + rng.normal(size=(2, 1)) * 2.0**-23)
        model = ft.CARTClassifier(splitter=splitter, random_state=seed).fit(X, [0, 1])
        try:
            assert model.to_sklearn().predict(X).tolist() == [0, 1]
            n_converted += 1
        except ValueError as error:
            assert "values of 'x0' that float32" in str(error)
            assert ((X.astype(np.float32) > model.tree_.threshold[0]) != (model.tree_.threshold[0] < X)).any()
    assert 30 < n_converted < 130


@pytest.mark.parametrize(
    ("model", "columns", "message"),
    [
        (ft.ID3Classifier(), {"a": [0, 1]}, "node 0 has a branch for each level of 'a'"),
        (ft.C45Classifier(), {"a": [0, 1]}, "node 0 divides a row that lacks 'a'"),
        (ft.CARTRegressor(missing="surrogate"), {"a": [0, 1], "b": [0, 1]}, "has surrogates for 'a'"),
        (ft.CARTRegressor(), {"a": [2**24, 2**24 + 1]}, "values of 'a' that float32"),
        (ft.CARTRegressor(), {"a": pd.to_datetime(["2020", "2021"])}, "column 'a' holds datetimes"),
        (ft.CARTRegressor(), {"a": [0, 1], "b": [b"u", b"u"]}, "column 'b' holds levels that were bytes"),
    ],
)
def test_refusals_say_why(model, columns, message):
    model.fit(pd.concat([pd.DataFrame(columns)] * 4), [0, 1] * 4)
    with pytest.raises(ValueError, match=f"scikit-learn cannot express this tree: .*{message}"):
        model.to_sklearn()


needs_levels = pytest.mark.skipif(
    "categorical_features" not in DecisionTreeRegressor().get_params(), reason="needs scikit-learn 1.10"
)


def shop(seed, n=600):
    """Every kind of column of levels. Other seeds have levels that seed 0 lacks."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "price": rng.normal(size=n).astype(np.float32),
            "town": rng.choice([f"town {k}" for k in range(40 + seed)], n),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L", "XL"], ordered=True),
            "store": pd.Categorical(rng.choice([30, 2, 100], n), [100, 2, 30]),
            "aisle": rng.choice([0.5, 7, -1, 3 + seed], n),
            "is_open": rng.random(n) < 0.5,
            "nothing": pd.Categorical([None] * n, ["unused"]),
        }
    )
    y = sum(pd.factorize(X[name], sort=True)[0] % 3 for name in X.columns[1:]) + X["price"]
    X[X.columns[:5]] = X[X.columns[:5]].mask(rng.random((n, 5)) < 0.1)
    return X, y


@needs_levels
@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.CARTRegressor])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, lambda X: X.to_numpy(object)])
def test_splits_on_levels_are_kept(estimator, container):
    (X, y), (X_new, _) = shop(0), shop(3)
    model = estimator(categorical_features=[1, 2, 3, 4, 5], on_unseen="ignore", category_penalty=0)
    converted = model.fit(container(X), y.round()).to_sklearn()
    assert set(model.tree_.feature) >= set(range(6))
    for own in converted, pickle.loads(pickle.dumps(converted)):
        for rows in map(container, [X, X_new]):
            assert own.apply(rows).tolist() == model.apply(rows).tolist()
            assert own.predict(rows).tolist() == model.predict(rows).tolist()
    assert converted.is_categorical_.tolist() == model.is_categorical_.tolist()


@needs_levels
def test_scikit_learns_tools_take_a_tree_with_strings():
    X, y = shop(0)
    X = X[["price", "town"]].dropna()
    model = ft.CARTRegressor(max_depth=3, category_penalty=0).fit(X, y := y[X.index])
    converted = model.to_sklearn()
    assert "town" in export_text(converted, feature_names=list(X))
    found = partial_dependence(converted, X, ["town"], categorical_features=["town"], method="brute")
    expected = [model.predict(X.assign(town=town)).mean() for town in found["grid_values"][0]]
    assert found["average"][0] == pytest.approx(expected)
    assert clone(converted).fit(X, y).is_categorical_.tolist() == [False, True]


@needs_levels
def test_of_too_many_levels_only_those_in_splits_are_needed():
    i = np.arange(6000)
    X = pd.DataFrame({"x": i % 2, "code": [f"c{k}" for k in np.where(i % 2, i // 2 % 4, i // 2 % 300)]})
    for y in i % 2 * 9, i % 2 * (9 + (i // 2 % 4 == 1)):
        model = ft.CARTRegressor().fit(X, y)
        assert model.to_sklearn().predict(X).tolist() == y.tolist()
    with pytest.raises(ValueError, match="column 'code' needs 300 levels, and it holds 256"):
        ft.CARTRegressor().fit(X, i // 2 % 3).to_sklearn()


@needs_levels
@pytest.mark.parametrize("unused", [np.arange(600) // 2, np.arange(600) // 2 + 0.5, np.nan, None])
def test_a_column_of_numeric_levels_may_keep_none(unused):
    X = pd.DataFrame({"x": np.arange(600) % 2, "code": unused})
    model = ft.CARTRegressor(categorical_features=["code"]).fit(X, X["x"])
    for rows in X, X.assign(code=7):
        assert model.to_sklearn().predict(rows).tolist() == X["x"].tolist()


def test_an_older_scikit_learn_is_named_as_the_reason(monkeypatch):
    parameters = {
        key: value
        for key, value in DecisionTreeRegressor().get_params().items()
        if key != "categorical_features"
    }
    monkeypatch.setattr(DecisionTreeRegressor, "get_params", lambda *_, **__: parameters)
    with pytest.raises(ValueError, match=r"column 'a' holds levels, for which it needs version 1\.10"):
        ft.CARTRegressor().fit({"a": ["u", "v"]}, [0, 1]).to_sklearn()


def test_unfitted():
    with pytest.raises(NotFittedError):
        ft.CARTClassifier().to_sklearn()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(ft.CARTClassifier, DecisionTreeClassifier), (ft.CARTRegressor, DecisionTreeRegressor)],
)
def test_scikit_learns_tools_see_the_tree_that_it_would_have_grown(ours, theirs):
    X = np.random.default_rng(0).integers(0, 50, (200, 3)).astype(float)
    y = (X[:, 0] > 20) * 1 + (X[:, 1] > 30)
    model, reference = ours(max_depth=2).fit(X, y), theirs(max_depth=2).fit(X, y)
    converted = model.to_sklearn()
    assert {name for name in vars(reference) if name[0] != "_"} <= set(vars(converted))
    for field in reference.tree_.__getstate__()["nodes"].dtype.names:
        if field not in ("missing_go_to_left", "left_cat_bitset"):  # these rows have no gaps and no levels
            found, expected = (m.tree_.__getstate__()["nodes"][field] for m in (converted, reference))
            np.testing.assert_allclose(found, expected, atol=1e-12, err_msg=field)
    assert export_text(converted) == export_text(reference)
    assert export_graphviz(model) == export_graphviz(converted) == export_graphviz(reference)
    curves = [partial_dependence(m, X, [0])["average"] for m in (converted, reference)]
    np.testing.assert_allclose(*curves)


def test_a_criterion_that_scikit_learn_lacks_keeps_its_nodes_and_predictions():
    rng = np.random.default_rng(0)
    X, y = rng.random((80, 2)), rng.poisson(3, 80)
    X[::5, 0] = np.nan
    assert ft.CARTRegressor(criterion="poisson").fit(X, y).to_sklearn().criterion == "poisson"
    model = ft.CARTRegressor(criterion="tweedie", max_depth=3).fit(X, y)
    converted = assert_alike(model, X)
    assert converted.criterion == "squared_error"
    np.testing.assert_array_equal(converted.tree_.impurity, model.tree_.impurity)
