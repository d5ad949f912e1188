"""`validate` against pandas and SciPy on the same rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fasttree as ft

CLASSIFIERS = [
    ft.CARTClassifier(max_leaf_nodes=9),
    ft.C45Classifier(prune=None, max_depth=3),
    ft.ID3Classifier(),
]


def loans(seed, n=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"grade": rng.choice(list("ABCD"), n), "term": rng.choice([36, 60], n)})
    X["owner"] = rng.random(n) < 0.5
    risk = 0.03 + 0.5 * (X["grade"] == "D") * (X["term"] == 60) + 0.1 * X["owner"]
    return X, pd.Series(np.where(rng.random(n) < risk, "bad", "good")), rng.gamma(2, 1 + 9 * risk)


def by_leaf(model, X, outcomes, weights, table):
    frame = pd.DataFrame({"leaf": model.apply(X), "y": np.asarray(outcomes, float), "w": weights})
    return [frame[(frame["leaf"] == node) & (frame["w"] > 0)] for node in table["node"]]


@pytest.mark.parametrize("pos_label", [None, "bad", "good"])
@pytest.mark.parametrize("model", CLASSIFIERS)
def test_rates_intervals_and_gains(model, pos_label):
    (X, y, _), (X_test, y_test, _) = loans(0), loans(1)
    table = pd.DataFrame(model.fit(X, y).validate(X_test, y_test, pos_label=pos_label))
    events, column = y_test == (pos_label or "bad"), int(pos_label == "good")
    leaves = by_leaf(model, X_test, events, 1.0, table)
    assert " ".join(table) == (
        "node rule n_train estimate n observed low high lift cum_share cum_capture "
        "weight actual expected ratio"
    )
    assert len(table) == model.get_n_leaves()
    assert table["estimate"].is_monotonic_decreasing
    by_node = table.set_index("node")
    assert_allclose(by_node["estimate"][model.apply(X_test)], model.predict_proba(X_test)[:, column])
    assert_array_equal(table["n_train"], [(model.apply(X) == node).sum() for node in table["node"]])
    assert list(by_node["rule"].sort_index()) == list(model.rules()["rule"])
    n, hits = np.array([(len(leaf), leaf["y"].sum()) for leaf in leaves], int).T
    wilson = [
        stats.binomtest(k, size).proportion_ci(method="wilson") for k, size in zip(hits, n, strict=True)
    ]
    assert_array_equal(table["n"], n)
    assert_allclose(table["observed"], hits / n)
    assert_allclose(table[["low", "high"]], wilson, atol=1e-15)
    assert_allclose(table["lift"], hits / n / events.mean())
    assert_allclose(table["cum_share"], n.cumsum() / len(events))
    assert_allclose(table["cum_capture"], hits.cumsum() / events.sum())


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("model", [*CLASSIFIERS, ft.CARTRegressor(criterion="poisson", max_leaf_nodes=5)])
def test_exposure_and_actual_against_expected(model, scale):
    (X, y, _), (X_new, y_new, exposure) = loans(0), loans(1)
    y, y_new, exposure = y == "bad", y_new == "bad", scale * exposure
    table = pd.DataFrame(model.fit(X, y).validate(X_new, y_new, exposure)).set_index("node").sort_index()
    rates = model.predict_proba(X_new)[:, 1] if hasattr(model, "classes_") else model.predict(X_new)
    rows = pd.DataFrame({"weight": exposure, "actual": exposure * y_new, "expected": exposure * rates})
    totals = rows.groupby(model.apply(X_new)).sum().eval("ratio = actual / expected")
    assert_allclose(table[list(totals)], totals)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weights_give_wilsons_interval_on_the_effective_rows(scale):
    X, y, weights = loans(0)
    weights[::7] = 0
    model = ft.CARTClassifier(max_leaf_nodes=6).fit(X, y)
    table = model.validate(X, y, weights * scale)
    for i, leaf in enumerate(by_leaf(model, X, y == "bad", weights, table)):
        rate, n = np.average(leaf["y"], weights=leaf["w"]), leaf["w"].sum() ** 2 / (leaf["w"] ** 2).sum()
        assert (table["n"][i], table["observed"][i]) == (len(leaf), pytest.approx(rate))
        # Wilson's limits are the rates from which the observed one lies 1.96 standard errors away.
        limits = np.array([table["low"][i], table["high"][i]])
        assert_allclose((rate - limits) / np.sqrt(limits * (1 - limits) / n), stats.norm.ppf([0.975, 0.025]))


def limits_of_a_mean(y, weights):
    """The interval of docs/guide/reading.md, for positive targets."""
    mean, concentration = np.average(y, weights=weights), (weights**2).sum() / weights.sum() ** 2
    second, third, fourth = (((weights * (y - mean) / weights.sum()) ** k).sum() for k in (2, 3, 4))
    t = stats.t.ppf(0.975, min(1 / concentration - 1, 2 / (fourth / second**2 - 1 / len(y))))
    below, above = (
        np.roots([1, -(t**2) * max(side * third / second, 0), -(t**2) * second / (1 - concentration)]).max()
        for side in (-1, 1)
    )
    return mean * np.exp(-below / mean), mean + above


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_means_and_their_intervals(scale, weighted):
    (X, _, amounts), (X_test, _, test_amounts) = loans(0), loans(1, 300)
    weights = loans(2, 300)[2] if weighted else np.ones(300)
    model = ft.CARTRegressor(max_leaf_nodes=6).fit(X, amounts * scale)
    table = pd.DataFrame(model.validate(X_test, test_amounts * scale, weights / scale))
    leaves = by_leaf(model, X_test, test_amounts, weights, table)
    assert_allclose(table["observed"] / scale, [np.average(leaf.y, weights=leaf.w) for leaf in leaves])
    assert_allclose(table[["low", "high"]] / scale, [limits_of_a_mean(leaf.y, leaf.w) for leaf in leaves])
    totals = np.cumsum([leaf.y @ leaf.w for leaf in leaves])
    assert_allclose(table["cum_capture"], totals / totals[-1])


def test_an_even_sample_has_students_interval():
    y = np.linspace(-3, 5, 12)
    table = ft.CARTRegressor().fit([[0]], [1]).validate(np.zeros((12, 1)), y)
    assert_allclose([*table["low"], *table["high"]], stats.ttest_1samp(y, 0).confidence_interval())


def test_rows_that_are_all_alike_have_an_interval_only_as_zeros_among_amounts():
    model = ft.CARTRegressor(criterion="poisson").fit([[0], [1], [2]], [3, 2, 1])
    X, exposure = np.repeat([0, 1, 2], 10)[:, None], np.repeat([0.5, 10, 4], 10)
    table = model.validate(X, np.r_[np.arange(10) % 2 / 0.5, [0.1] * 10, [0] * 10], exposure)
    assert np.isnan([table["low"][1], table["high"][1]]).all()
    assert table["low"][2] == 0
    assert stats.poisson.pmf(0, 40 * table["high"][2]) == pytest.approx(0.025)
    assert np.isnan(model.validate(X, np.zeros(30))["high"]).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_tree_of_quantiles_is_validated_by_quantiles(quantile, weighted):
    X, _, amounts = loans(0)
    counts = np.arange(len(X)) % 4 if weighted else np.ones(len(X), int)
    settings = {"criterion": "quantile", "quantile": quantile}
    settings = {"criterion": "absolute_error"} if quantile == 0.5 else settings
    model = ft.CARTRegressor(max_leaf_nodes=4, min_samples_leaf=100, **settings).fit(X, amounts, counts)
    table = pd.DataFrame(model.validate(X, amounts, counts))
    leaves = [leaf.y.repeat(leaf.w) for leaf in by_leaf(model, X, amounts, counts, table)]
    *expected, overall = (
        np.quantile(y, quantile, method="averaged_inverted_cdf") for y in [*leaves, amounts.repeat(counts)]
    )
    assert_allclose(table["observed"], expected)
    assert_allclose(table["observed"], table["estimate"])
    assert_allclose(table["lift"], expected / overall)
    assert_allclose(table["cum_capture"], np.cumsum([y.sum() for y in leaves]) / (amounts @ counts))
    assert np.isin(table[["low", "high"]], amounts).all()
    assert model.to_html(X, amounts, counts).count(" quantile</button>") == 2  # in training, and held out


@pytest.mark.parametrize(("quantile", "fewest"), [(0.5, 5), (0.9, 29), (0.05, 59)])
def test_order_statistics_have_the_binomial_coverage(quantile, fewest):
    model = ft.CARTRegressor(criterion="quantile", quantile=quantile)
    sizes = np.arange(1, 150)
    model.fit(np.c_[sizes.repeat(40)], -sizes.repeat(40))
    table = model.validate(np.c_[sizes.repeat(sizes)], np.concatenate([np.arange(n) for n in sizes]))
    assert_array_equal(np.isnan([table["low"], table["high"]]), [sizes < fewest] * 2)
    below = stats.binom(sizes, quantile)  # the number of rows below the true quantile
    covered = (below.cdf(table["high"]) - below.cdf(table["low"]))[sizes >= fewest]
    assert covered.min() > 0.9 and covered.max() < 0.99


def test_c45_counts_whole_weights_as_cases():
    X, y, _ = loans(0, 400)
    X, counts = X.mask(np.random.default_rng(0).random(X.shape) < 0.2), np.arange(400) % 50
    model, rows = ft.C45Classifier(prune=None, max_depth=2).fit(X, y), np.arange(400).repeat(counts)
    table, repeated = model.validate(X, y, counts), model.validate(X.iloc[rows], y.iloc[rows])
    for name in "n", "observed", "low", "high":
        assert_allclose(table[name], repeated[name])
    assert f"{table['low'][0]:.1%} to {table['high'][0]:.1%}" in model.to_html(X, y, counts)
    by_rows = model.validate(X, y, counts / 7)
    assert (by_rows["low"] < table["low"]).all()
    assert_allclose(model.set_params(weights="relative").validate(X, y, counts)["low"], by_rows["low"])


def test_divided_rows_are_summed_in_batches():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, 40_000)
    X, y = pd.DataFrame({"shop": pd.Categorical(codes)}).mask(rng.random((40_000, 1)) < 0.3), codes % 2
    model = ft.C45Classifier().fit(X, y)

    def peak(method, *rows, **named):
        tracemalloc.start()
        try:
            method(*rows, **named)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    most = 50e6  # The rows' 3.6 million parts would take more than that, at 16 bytes each.
    assert peak(model.predict_proba, X) < most
    for method in model.validate, model.rules, model.to_html, model.pruned:
        assert peak(method, X=X, y=y) < most
    table = model.validate(X, y, pos_label=1)
    assert [table["n"].sum(), table["n"] @ table["observed"]] == pytest.approx([len(y), y.sum()])


def test_a_leaf_with_one_row_or_none():
    model = ft.CARTRegressor().fit([[0], [1], [2]], [1.0, 2.0, 3.0])
    table = model.validate([[2], [0], [0]], [5.0, 1.0, 2.0])
    assert_array_equal(table["n"], [1, 0, 2])
    assert_array_equal(table["observed"], [5, np.nan, 1.5])
    assert_array_equal(np.isnan(table["low"]), [True, True, False])
    assert_allclose(table["cum_capture"], [5 / 8, 5 / 8, 1])


def test_a_divided_row_counts_in_part():
    model = ft.C45Classifier().fit([[0]] * 6 + [[1]] * 2, ["good"] * 6 + ["bad"] * 2)
    table = model.validate([[np.nan], [1], [0]], ["bad", "good", "good"])
    assert_allclose(table["n"], [1.25, 1.75])
    assert_allclose(table["observed"], [0.25 / 1.25, 0.75 / 1.75])
    assert "in part" in table["rule"][0]


def test_rows_that_stop_at_an_inner_node_are_not_lost():
    model = ft.ID3Classifier().fit(pd.DataFrame({"grade": list("AABBB")}), [1, 1, 0, 0, 0])
    table = model.validate(pd.DataFrame({"grade": ["A", None, None, "B"]}), [1, 1, 0, 0])
    assert_array_equal(table["node"], [1, 0, 2])
    assert_array_equal(table["n"], [1, 2, 1])
    assert table["rule"][1] == "stops at node 0, where grade is missing"


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 50}])
@pytest.mark.parametrize("names", [{}, {"bad": "good", "good": "bad"}])
def test_class_weight_hides_neither_the_rarer_class_nor_itself(class_weight, names):
    X, y, _ = loans(0)
    y = y.replace(names)
    model = ft.CARTClassifier(max_depth=2, class_weight=class_weight).fit(X, y)
    table = model.validate(X, y)
    assert table["n"] @ table["observed"] == pytest.approx(y.value_counts().min())
    assert repr(table).endswith("Only the estimates include class_weight.")
    assert "class_weight" not in repr(ft.CARTClassifier(max_depth=2).fit(X, y).validate(X, y))


def test_a_cutoff_sets_the_class_of_interest():
    X, y, _ = loans(0)
    model = ft.CARTClassifier(max_depth=2).fit(X, y)
    expected = model.validate(X, y, pos_label="good")["observed"]
    assert_array_equal(model.with_cutoff(0.9, pos_label="good").validate(X, y)["observed"], expected)


def test_what_cannot_be_validated_is_refused():
    X, y, amounts = loans(0, 200)
    model = ft.CARTClassifier(max_depth=2)
    with pytest.raises(ValueError, match=r"pos_label is 'Bad'. Give one of \['bad', 'good'\]"):
        model.fit(X, y).validate(X, y, pos_label="Bad")
    with pytest.raises(ValueError, match="No label in y"):
        model.validate(X, "very " + y)
    with pytest.warns(UserWarning, match="3 labels in y are none of"):
        model.validate(X, y.mask(y.index < 3, "late"))
    with pytest.raises(ValueError, match="needs a pos_label"):
        model.fit(X, X["grade"]).validate(X, X["grade"])
    with pytest.raises(ValueError, match="one output"):
        model.fit(X, X[["term", "term"]].to_numpy()).validate(X, X[["term", "term"]].to_numpy())
    with pytest.raises(ValueError, match="no classes"):
        ft.CARTRegressor().fit(X, amounts).validate(X, amounts, pos_label=1)


def test_the_rarer_class_is_stored_and_named(tmp_path):
    rng = np.random.default_rng(8)
    X = rng.random((300, 3))
    y, weights = np.where(rng.random(300) > 0.15 + 0.2 * X[:, 0], "b", "a"), rng.lognormal(0, 1.5, 300)
    assert weights[y == "a"].sum() < weights[y == "b"].sum()
    model = ft.CARTClassifier(max_depth=4, class_weight="balanced").fit(X, y, weights)
    model.save(tmp_path / "model.json")
    for copy in model, ft.load(tmp_path / "model.json"), model.pruned(n_leaves=3):
        assert list(copy.validate(X, y)["estimate"]) == list(copy.validate(X, y, pos_label="a")["estimate"])
        assert "The rates are those of the class a." in str(copy.validate(X, y))
    swapped = np.where(y == "a", "b", "a")
    assert "of the class b." in str(model.reestimated(X, swapped, weights).validate(X, swapped))
