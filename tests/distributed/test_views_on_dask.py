"""Views and edits that read labelled rows, on Dask collections. The oracle is the same call in memory."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.dask_tables import assert_same_model, dask, dd, mixed, never_computed, numbers, spread
from support.internals import record_calls, replace
from support.varied import RECIPES, fitted

from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier

KINDS = ["few", "text", "levels", "some", "datetime"]


@pytest.fixture(autouse=True)
def objects_stay_objects():
    with dask.config.set({"dataframe.convert-string": False}):
        yield


@pytest.fixture
def passes(monkeypatch):
    return record_calls(monkeypatch, "start a pass", lambda *_: 1)


def problem(recipe, weighted=True):
    """A model, and other rows with their targets and weights. The first partition has no weight."""
    model, _, y, rows = fitted(recipe, 0, kinds=KINDS)
    rng = np.random.default_rng(0)
    y = (
        (pd.DataFrame if y.ndim == 2 else pd.Series)(y)
        .iloc[np.arange(len(rows)) % len(y)]
        .reset_index(drop=True)
    )
    weights = pd.Series(rng.random(len(rows)) * np.arange(len(rows)) * (np.arange(len(rows)) > 20))
    return model, (rows, y, weights if weighted else None)


def assert_same_table(table, expected):
    assert list(table) == list(expected)
    for name, column in expected.items():
        if np.asarray(column).dtype.kind == "f":
            assert_allclose(table[name], column, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            assert_array_equal(table[name], column, err_msg=name)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
def test_scores_and_drift_take_one_pass_each(passes, recipe, weighted):
    model, (X, y, weights) = problem(recipe, weighted)
    assert_same_table(model.scores(*map(spread, (X, y, weights))), model.scores(X, y, weights))
    assert_same_table(model.drift(spread(X), spread(weights)), model.drift(X, weights))
    assert len(passes) == 2


def test_a_shortened_list_has_the_heaviest_levels():
    i = np.arange(600)
    X, y = pd.DataFrame({"town": [f"t{k}" for k in i % 8]}), pd.Series(i % 2)
    weights = pd.Series(1.0 + (i % 8 == 4) + 2 * (i % 8 == 6))
    model = CARTClassifier().fit(*map(spread, (X, y, weights)))
    assert 'town in {"t6", "t4", ... 2 more}' in model.to_text(max_levels=2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
def test_rules_and_validate_take_one_pass_each(passes, recipe, weighted):
    model, rows = problem(recipe, weighted)
    assert_same_table(model.rules(*map(spread, rows)), model.rules(*rows))
    assert len(passes) == 1
    if model.n_outputs_ == 1:
        label = "b" if hasattr(model, "classes_") else None
        assert_same_table(
            model.validate(*map(spread, rows), pos_label=label), model.validate(*rows, pos_label=label)
        )
        assert len(passes) == 2 + (recipe == "medians")  # Quantiles take a pass of their own.


@pytest.mark.filterwarnings("ignore:pruned left only the root")
@pytest.mark.parametrize("risk", ["error", "impurity"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_pruned(passes, recipe, risk):
    model, (X, y, weights) = problem(recipe)
    expected = model.pruned(X=X, y=y, sample_weight=weights, risk=risk)
    found = model.pruned(X=spread(X), y=spread(y), sample_weight=spread(weights), risk=risk)
    assert_same_model(found, expected)
    assert found.edits_ == expected.edits_
    assert len(passes) == 1 or found.get_n_leaves() == 1


@pytest.mark.filterwarnings("ignore:.*rows reach no leaf")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("recipe", [recipe for recipe in RECIPES if recipe != "medians"])
def test_reestimated(passes, recipe, weighted):
    model, rows = problem(recipe, weighted)
    found, expected = model.reestimated(*map(spread, rows)), model.reestimated(*rows)
    assert_same_model(found, expected)
    assert found.edits_ == expected.edits_
    assert len(passes) == 1 or isinstance(model, C45Classifier)


@pytest.mark.parametrize(
    "estimator",
    [
        CARTClassifier(class_weight="balanced", max_depth=4),
        CARTClassifier(class_weight={0: 0, 2: 3}, max_depth=4),
        C45Classifier(weights="relative"),
        CARTRegressor(criterion="poisson", max_depth=5),
        CARTRegressor(criterion="tweedie", max_depth=5, monotonic_cst=[0, 0, 1, 0]),
    ],
    ids=repr,
)
def test_reestimated_follows_the_parameters(passes, estimator):
    (X, y), other = numbers(600), (*numbers(150, seed=1), np.arange(150) * 0.1)
    model = estimator.fit(X, y)
    assert_same_model(model.reestimated(*map(spread, other)), model.reestimated(*other))
    assert len(passes) == 1


def test_reestimated_says_what_it_cannot_do():
    with pytest.raises(ValueError, match="Dask collection with criterion='absolute_error'"):
        CARTRegressor(criterion="absolute_error").fit([[0, 0], [1, 1]], [0, 1]).reestimated(*never_computed())
    model = ID3Classifier().fit(np.array([[0.0], [1.0]]), [0, 1])
    with pytest.warns(UserWarning, match="1 of the 3 rows reach no leaf"):
        model.reestimated(spread(np.array([[0], [np.nan], [1]])), np.array([0, 0, 1]))
    with pytest.raises(ValueError, match="not in classes_"):
        model.reestimated(spread(np.zeros((2, 1))), np.array([0, 7]))


def shown(page):
    """A page's text and marks, without the exact values that its tables are sorted by."""
    return re.sub(r' data-[a-z]+="[^"]*"', "", page).replace("><", ">\n<").splitlines()


@pytest.mark.parametrize("max_leaves", [5, None])
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_report_takes_one_pass(passes, recipe, max_leaves):
    model, rows = problem(recipe)
    assert shown(model.to_html(*map(spread, rows), max_leaves=max_leaves)) == shown(
        model.to_html(*rows, max_leaves=max_leaves)
    )
    assert len(passes) == 1 or recipe == "medians"


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_of_more_values_than_one_pass_sends_back(passes, weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (300_000, 1)).astype(float)
    y = np.choose(X[:, 0].astype(int), rng.normal(size=(4, len(X))) * np.c_[[1, 1e-9, 1e3, 1]])
    y = np.where(X[:, 0] == 3, y.round(), y + (X[:, 0] == 1))
    weights = rng.integers(0, 4, len(X)) * (1 + np.arange(len(X)) // 100_000) if weighted else None
    model = CARTRegressor(criterion="absolute_error").fit(np.c_[:4], np.arange(4))
    found = model.validate(dask.array.from_array(X, (70_000, 1)), y, weights)
    expected = model.validate(X, y, weights)
    for name in "observed", "low", "high", "lift":
        assert_array_equal(found[name], expected[name])
    assert 2 < len(passes) < 7


def test_cases_are_whole_numbers_in_every_partition():
    X, y = numbers(200)
    model, weights = C45Classifier().fit(X, y == 1), 1.0 + np.arange(200)
    for weights[-1] in 7, 7.5:
        assert_same_table(model.validate(spread(X), y == 1, weights), model.validate(X, y == 1, weights))


def test_a_report_says_where_sums_cannot_give_the_same(monkeypatch):
    replace(monkeypatch, "most groups of outcomes", 100)
    model, rows = problem("unpruned")
    assert "so many probabilities that they are rounded to" in model.to_html(*map(spread, rows))


def test_labels_that_the_model_never_saw_and_rows_without_weight():
    X, y = numbers(200)
    model = CARTClassifier(max_depth=2).fit(X, np.minimum(y, 1))
    with pytest.warns(UserWarning, match=f"{(y == 2).sum()} labels in y are none of"):
        model.validate(spread(X), y)
    with pytest.raises(ValueError, match="No label in y is one of"):
        model.pruned(X=spread(X), y=y + 5)
    with pytest.raises(ValueError, match="no rows with a non-zero sample_weight"):
        model.rules(spread(X), y, np.zeros(200))
    with pytest.raises(ValueError, match="pos_label is 9"):
        model.validate(*never_computed(), pos_label=9)


@pytest.mark.parametrize("estimator", [CARTRegressor, C45Classifier])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_shap_values_are_lazy(estimator, container):
    X, y = numbers(200)
    X, tasks = container(X), []
    model = estimator(max_depth=4).fit(X, y)
    with dask.callbacks.Callback(pretask=lambda key, *_: tasks.append(key)):
        lazy = model.shap_values(spread(X) if container is np.asarray else dd.from_pandas(X, 3))
    expected = model.shap_values(X)
    assert not tasks and lazy.feature_names == expected.feature_names
    assert lazy.values.shape[1:] == expected.values.shape[1:]
    for name in "values", "base_values":
        assert_array_equal(lazy[name].compute(), expected[name])


def test_on_a_cluster(client):
    X, y = mixed()
    model, rows = C45Classifier().fit(X[:400], y[:400]), (spread(X), spread(y))
    assert_same_table(model.validate(*rows, pos_label="top"), model.validate(X, y, pos_label="top"))
    assert_same_model(model.reestimated(*rows), model.reestimated(X, y))
    assert_same_model(model.pruned(X=rows[0], y=rows[1]), model.pruned(X=X, y=y))
    assert shown(model.to_html(*rows)) == shown(model.to_html(X, y))
    assert_array_equal(model.shap_values(dd.from_pandas(X, 3)).values.compute(), model.shap_values(X).values)
