"""The CART estimators as a user meets them: attributes, text, errors and pickles."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from support.oracle import assert_same_tree
from support.problems import CRITERIA, cart, draw

from fasttree import CARTClassifier, CARTRegressor

X = pd.DataFrame({"size": [1, 2, 3, 4, 5, 6, 7, 8], "tree": ["ash", "elm", "ash", "oak"] * 2})
Y = np.array([0, 0, 0, 0, 1, 2, 1, 1])
each_criterion = pytest.mark.parametrize("criterion", CRITERIA)
each_estimator = pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor])


def test_tree_arrays():
    model = CARTClassifier().fit(X, Y)
    tree = model.tree_
    assert (tree.node_count, tree.n_leaves, tree.max_depth, tree.n_features) == (5, 3, 2, 2)
    assert_array_equal(tree.children_left, [1, -1, 3, -1, -1])
    assert_array_equal(tree.children_right, [2, -1, 4, -1, -1])
    assert_array_equal(tree.feature, [0, -2, 1, -2, -2])
    assert_array_equal(tree.threshold, [4.5, -2, np.nan, -2, -2])
    assert_array_equal(tree.n_node_samples[:3], [8, 4, 4])
    assert_allclose(tree.impurity, [19 / 32, 0, 3 / 8, 0, 0])
    assert tree.value.shape == (5, 1, 3)
    assert_allclose(tree.value[:3, 0], [[4 / 8, 3 / 8, 1 / 8], [1, 0, 0], [0, 3 / 4, 1 / 4]])
    assert_array_equal(tree.compute_node_depths(), [1, 2, 2, 3, 3])
    assert_allclose(model.feature_importances_, [13 / 19, 6 / 19])


@pytest.mark.parametrize(
    "name", ["children_left", "children_right", "feature", "threshold", "impurity", "n_node_samples", "value"]
)
def test_tree_arrays_are_read_only(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(CARTRegressor().fit(X, Y).tree_, name)[0] = 0


@each_estimator
def test_changing_a_result_leaves_the_model_alone(estimator):
    model = estimator().fit(X, Y)
    for result in model.predict(X), model.feature_importances_, getattr(model, "classes_", Y.copy()):
        result[:] = 9
    assert_same_tree(model, estimator().fit(X, Y), X)
    assert_array_equal(model.predict(X), Y)


@each_criterion
@pytest.mark.parametrize("seed", range(4))
def test_importances_are_shares_of_the_raw_gain(criterion, seed):
    model = cart(criterion, max_depth=5).fit(*draw(seed, criterion, 400, n_columns=8))
    tree = model.tree_
    loss, inner = tree.impurity * tree.weighted_n_node_samples, tree.feature >= 0
    gains = (loss - loss[tree.children_left] - loss[tree.children_right])[inner]
    assert_allclose(
        model.feature_importances_, np.bincount(tree.feature[inner], gains, 8) / gains.sum(), 1e-6
    )


@each_criterion
def test_predictions_are_the_leaves_values(criterion):
    X, y, weights = draw(2, criterion, 300, n_classes=4)
    model = cart(criterion, max_depth=3).fit(X, y, weights)
    values = model.tree_.value[model.apply(X), 0]
    if criterion == "squared_error":
        assert_array_equal(model.predict(X), values[:, 0])
    else:
        assert_array_equal(model.predict_proba(X), values)
        assert_allclose(np.exp(model.predict_log_proba(X)), values)
        assert_array_equal(model.predict(X), model.classes_[values.argmax(axis=1)])


@each_estimator
@pytest.mark.parametrize(("table", "y"), [([[1.0]], [3]), ([[1], [2]], [3, 3]), ([["a"]] * 3, [1, 3, 3])])
def test_a_lone_root(estimator, table, y):
    model = estimator().fit(table, y)
    assert (model.get_n_leaves(), model.get_depth(), model.feature_importances_.tolist()) == (1, 0, [0])
    assert_allclose(model.predict(table), 3 if estimator is CARTClassifier else np.mean(y))
    assert len(model.to_text().splitlines()) == 1


@each_estimator
def test_feature_names(estimator):
    model = estimator().fit(X, Y)
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["size", "tree"], 2)
    assert not hasattr(model.fit(np.eye(8), Y), "feature_names_in_")
    assert (model.n_features_in_, model.n_outputs_) == (8, 1)


@pytest.mark.parametrize("labels", [["b", "c", "a"], [10, -3, 7], [2.0, 0.0, 1.0], [True, False, True]])
def test_labels_come_back_as_given(labels):
    y = np.array(labels)[Y]
    model = CARTClassifier().fit(X, y)
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.n_classes_ == len(set(labels))
    assert_array_equal(model.predict(X), y, strict=True)


def test_declared_order_settles_a_tie_between_classes():
    assert CARTClassifier().fit([[0], [0]], ["b", "a"]).predict([[0]]) == ["a"]
    model = CARTClassifier().fit([[0], [0]], pd.Series(pd.Categorical(["a", "b"], ["c", "b", "a"])))
    assert (model.predict([[0]]).tolist(), model.classes_.tolist()) == (["b"], ["a", "b"])


def test_a_class_of_weight_zero_is_listed_but_never_predicted():
    model = CARTClassifier().fit(X, Y, Y != 1)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict_proba(X.iloc[[0, 5]]), [[1, 0, 0], [0, 0, 1]])


def test_hundreds_of_classes():
    x = np.arange(1200)[:, None]
    assert_array_equal(CARTClassifier().fit(x, x[:, 0] * 7 % 1200 // 4).predict(x), x[:, 0] * 7 % 1200 // 4)


def test_log_loss_is_entropy():
    problem = draw(0, "entropy", 200)
    assert_same_tree(cart("log_loss").fit(*problem), cart("entropy").fit(*problem), problem.X)


@pytest.mark.parametrize(
    "class_weight", [{0: 3, 1: 0.5, 2: 1}, {1: 4}, {0: 0, 1: 1, 2: 1}, "balanced"], ids=str
)
@pytest.mark.parametrize("weighted", [False, True])
def test_class_weight_multiplies_the_rows_weights(class_weight, weighted):
    X, y, _ = draw(0, "gini", 300, n_classes=3)
    weights = np.random.default_rng(0).uniform(1, 2, 300) if weighted else None
    factors = (
        100 / np.bincount(y) if class_weight == "balanced" else [class_weight.get(k, 1) for k in range(3)]
    )
    product = np.take(factors, y) * (weights if weighted else 1)
    model = CARTClassifier(class_weight=class_weight, max_depth=5).fit(X, y, weights)
    assert_same_tree(model, CARTClassifier(max_depth=5).fit(X, y, product), X, rtol=1e-12)


@each_estimator
@pytest.mark.parametrize("listed", [["code"], [1], [False, True]])
def test_categorical_features_makes_levels_of_numbers(estimator, listed):
    table = pd.DataFrame({"zero": 0, "code": np.arange(40) % 4 * 10})
    y = table["code"] % 20
    assert estimator().fit(table, y).get_n_leaves() == 4
    assert estimator(categorical_features=listed).fit(table, y).get_n_leaves() == 2


@each_criterion
@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda array: np.repeat(np.repeat(array, 2, axis=0), 3, axis=1)[::2, ::3],
        lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
        lambda array: np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape),
        lambda array: array.astype(object),
        np.ndarray.tolist,
        sparse.csr_array,
    ],
    ids=["fortran", "strided", "reversed", "unaligned", "objects", "lists", "sparse"],
)
def test_the_layout_of_the_table_changes_nothing(criterion, arrange):
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.6), rng.integers(0, 3, 300)
    model = cart(criterion).fit(arrange(table), y)
    assert_same_tree(model, cart(criterion).fit(table, y), table)
    assert_array_equal(model.apply(arrange(table)), model.apply(table))


@each_criterion
def test_input_is_neither_changed_nor_kept(criterion):
    rng = np.random.default_rng(0)
    given = rng.random((300, 3)), rng.integers(0, 3, 300) * 1.0, rng.integers(0, 3, 300) * 1e200
    copies = [array.copy() for array in given]
    model = cart(criterion).fit(*given)
    for array, original in zip(given, copies, strict=True):
        assert_array_equal(array, original)
        array[:] = 0
    assert_same_tree(model, cart(criterion).fit(*copies), copies[0])


@each_criterion
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickle(criterion, protocol):
    problem = draw(2, criterion, 200, kinds=["levels", "ranks", "extreme", "boolean"], n_columns=None)
    model = cart(criterion, min_samples_leaf=2).fit(*problem)
    text, size = model.to_text(), len(pickle.dumps(clone(model).fit(*problem), protocol))
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert_same_tree(restored, model, problem.X)
    assert (restored.to_text(), restored.get_params()) == (text, model.get_params())
    assert len(pickle.dumps(model, protocol)) < 1.05 * size, "using a model should not swell its pickle"


@each_estimator
def test_grid_search(estimator):
    table, y = pd.concat([X] * 4), np.tile(Y, 4)
    search = GridSearchCV(estimator(), {"max_depth": [1, 2]}, cv=2, error_score="raise").fit(table, y)
    assert (search.best_params_, search.best_score_) == ({"max_depth": 2}, 1)


@each_estimator
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_verbose_shows_a_bar_that_ends_full(estimator, n_jobs, capsys):
    quiet = estimator(n_jobs=n_jobs).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    assert_same_tree(estimator(n_jobs=n_jobs, verbose=True).fit(X, Y), quiet, X)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err.split("\r")[-1]


FULL_GROWTH = (
    "The tree was grown in full: 1 of its 3 leaves holds one row. It may predict new rows better with "
    'prune="cv".'
)


def test_text_of_a_classifier():
    model = CARTClassifier().fit(X, np.array(["low", "mid", "top"])[Y])
    assert model.to_text(show_missing="always").splitlines() == [
        "[0] all rows: n=8 -> low (low 50.0%, mid 37.5%, top 12.5%)",
        "|- [1] size <= 4.5: n=4 -> low (low 100.0%)",
        "`- [2] size > 4.5 or missing: n=4 -> mid (mid 75.0%, top 25.0%)",
        '   |- [3] tree = "elm": n=1 -> top (top 100.0%)',
        '   `- [4] tree in {"ash", "oak"} or missing: n=3 -> mid (mid 100.0%)',
        FULL_GROWTH,
    ]


def test_text_of_a_weighted_regressor_cut_short():
    model = CARTRegressor().fit(X, Y, np.full(8, 0.5))
    assert model.to_text(max_depth=1, show_missing="always").splitlines() == [
        "[0] all rows: n=8, weight=4 -> 0.625",
        "|- [1] size <= 4.5: n=4, weight=2 -> 0",
        "`- [2] size > 4.5 or missing: n=4, weight=2 -> 1.25 ... 2 more nodes",
        FULL_GROWTH,
    ]
    root = model.to_text(max_depth=0, show_missing="always")
    assert root.splitlines() == ["[0] all rows: n=8, weight=4 -> 0.625 ... 4 more nodes", FULL_GROWTH]


@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        ([False, True], "x = False"),
        ([0.1, 0.2], "x <= 0.15:"),
        ([1.0, None], "x is not missing"),
        (pd.to_datetime(["2024-03-01", "2024-03-03"]), "x <= 2024-03-02"),
        (pd.to_timedelta([1, 3], unit="D"), "x <= 2 days"),
        (pd.Categorical(["small", "large"], ["small", "large"], ordered=True), 'x = "small"'),
    ],
)
def test_text_shows_values_in_their_own_terms(cells, condition):
    assert f"[1] {condition}" in CARTRegressor().fit(pd.DataFrame({"x": cells}), [0, 1]).to_text()


def test_text_shortens_sets_of_levels_only_when_asked():
    model = CARTRegressor().fit(pd.DataFrame({"x": list("abcdefghijkl")}), np.arange(12) % 2)
    assert 'x in {"a", "c", "e", "g", "i", "k"}' in model.to_text()
    assert 'x in {"a", "c", ... 4 more}' in model.to_text(max_levels=2)


def test_text_lists_only_the_likeliest_of_many_classes():
    y = np.repeat(np.arange(12), np.arange(1, 13))
    text = CARTClassifier().fit(np.zeros((len(y), 1)), y).to_text()
    assert text.startswith("[0] all rows: n=78 -> 11 (2 3.8%, 3 5.1%, ")
    assert text.endswith("11 15.4%, ...)")


@pytest.mark.parametrize(("name", "value"), [("max_depth", -1), ("max_levels", 0), ("max_depth", "2")])
def test_text_checks_its_arguments(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        CARTRegressor().fit(X, Y).to_text(**{name: value})


BAD_PARAMETERS = {
    "criterion": ["gain", None],
    "max_depth": [0, 2.5, "3", True],
    "min_samples_split": [1, 0.0, 1.5],
    "min_samples_leaf": [0, 1.0, None],
    "min_weight_fraction_leaf": [-0.1, 0.6],
    "max_leaf_nodes": [1, 4.0],
    "min_impurity_decrease": [-1, np.nan],
    "category_penalty": [-1, np.inf, 10**400],
    "categorical_features": ["auto"],
    "on_unseen": ["raise"],
    "n_jobs": [0, 1.5],
    "verbose": ["yes"],
}


@each_estimator
@pytest.mark.parametrize(("name", "value"), [(k, v) for k, values in BAD_PARAMETERS.items() for v in values])
def test_a_bad_parameter_is_named_with_its_value(estimator, name, value):
    model = estimator().fit(X, Y).set_params(**{name: value})
    with pytest.raises(ValueError, match=f"{name}.*{re.escape(repr(value))}"):
        model.fit(X, Y[::-1])
    assert_array_equal(model.set_params(**estimator().get_params()).predict(X), Y)


@each_estimator
def test_huge_limits_are_accepted(estimator):
    assert estimator(max_depth=10**30, max_leaf_nodes=10**30).fit(X, Y).get_n_leaves() == 3
    for limit in "min_samples_leaf", "min_samples_split", "min_impurity_decrease":
        assert estimator(**{limit: 10**30}).fit(X, Y).get_n_leaves() == 1


def with_cell(values, row, cell):
    return [*values[:row], cell, *values[row + 1 :]]


BAD_INPUT = {  # name: (the arguments of fit, what the error says)
    "no rows": ((X[:0], Y[:0]), "0 sample|no rows"),
    "no columns": ((np.zeros((8, 0)), Y), "0 feature|no columns"),
    "one dimension": ((np.arange(8), Y), "(?i)reshape"),
    "no target": ((X, None), r"\by\b.*None"),
    "short target": ((X, Y[:7]), "7.*8|8.*7"),
    "missing target": ((X, with_cell(Y, 5, None)), "row 5"),
    "infinite target": ((X, with_cell(Y, 5, np.inf)), "row 5"),
    "short weights": ((X, Y, np.ones(7)), "sample_weight.*7|7.*sample_weight"),
    "negative weight": ((X, Y, with_cell(np.ones(8), 3, -2)), "sample_weight.*-2.*row 3"),
    "missing weight": ((X, Y, with_cell(np.ones(8), 3, np.nan)), "sample_weight.*row 3"),
    "no weight": ((X, Y, np.zeros(8)), "zero"),
    "complex column": ((X.assign(phase=1j), Y), "phase"),
    "column of lists": ((X.assign(tags=[[1]] * 8), Y), "tags"),
    "a date among numbers": ((X.assign(age=with_cell(Y, 2, pd.Timestamp(0))), Y), "age.*row 2"),
}


@each_estimator
@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_is_named_and_leaves_the_earlier_model(estimator, name):
    arguments, message = BAD_INPUT[name]
    earlier, fresh = estimator().fit(np.eye(3), [4, 5, 6]), estimator()
    before = pickle.dumps(earlier)
    for model in earlier, fresh:
        with pytest.raises((ValueError, TypeError), match=message):
            model.fit(*arguments)
    assert pickle.dumps(earlier) == before
    assert vars(fresh) == vars(estimator())


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (CARTClassifier(), Y / 7, "CARTRegressor"),
        (CARTRegressor(), list("abcdefgh"), "'a' at row 0.*numbers"),
        (CARTClassifier(class_weight="even"), Y, "class_weight.*'even'"),
        (CARTClassifier(class_weight={0: -1}), Y, "class_weight.*-1"),
        (CARTClassifier(class_weight=dict.fromkeys(range(3), 0)), Y, "class_weight.*positive"),
        (CARTClassifier(categorical_features=["height"]), Y, "height"),
    ],
)
def test_a_target_or_parameter_that_does_not_suit(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@each_estimator
def test_a_table_that_does_not_suit_the_model(estimator):
    with pytest.raises((ValueError, TypeError), match="size"):
        estimator().fit(X, Y).predict(X.assign(size="big"))
    with pytest.raises(ValueError, match=r"3 features.*8"):
        estimator().fit(np.eye(8), Y).predict(np.eye(3))


@each_estimator
def test_an_unfitted_model_says_so(estimator):
    model = estimator()
    for use in lambda: model.predict(X), lambda: model.apply(X), model.to_text, model.get_depth:
        with pytest.raises(NotFittedError, match=estimator.__name__):
            use()
    assert not any(hasattr(model, name) for name in ("tree_", "feature_importances_", "n_features_in_"))


@pytest.mark.parametrize("scale", [1e300, -8e307, 5e-324])
def test_targets_at_the_ends_of_the_float_range_are_fitted_exactly(scale):
    x, y = np.arange(9.0)[:, None], np.repeat([-1, 2, 1], 3) * scale
    model = CARTRegressor().fit(x, y)
    assert model.get_n_leaves() == 3
    assert model.predict(x).tolist() == y.tolist()


@pytest.mark.parametrize("unit", [2.0**1023, 2.0**-1070])
def test_only_the_ratios_of_the_costs_choose_the_splits(unit):
    X, y = np.arange(12)[:, None], [0, 0, 1, 0, 1, 1, 2, 1, 2, 2, 0, 2]
    costs = np.array([[0, 1.5, 1.5], [0.25, 0, 0.25], [0.25, 0.5, 0]])
    plain, scaled = (CARTClassifier(costs=costs * each, max_depth=2).fit(X, y).tree_ for each in (1, unit))
    assert np.array_equal(scaled.threshold, plain.threshold)
    assert np.array_equal(scaled.impurity, plain.impurity)
