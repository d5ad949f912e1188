"""`drift`, against the shares that pandas finds of `apply`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.views import CASES, case

import fasttree as ft


def applicants(seed, n=20_000, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.normal(shift, 1, n).round(), "job": rng.choice(list("abc"), n)})
    return X, rng.random(n) < stats.norm.cdf(X["debt"] - 2 + (X["job"] == "a")), rng.random(n)


def shares(model, X, weights, nodes):
    return (pd.Series(weights).groupby(model.apply(X)).sum() / weights.sum()).reindex(nodes, fill_value=0)


MODELS = [
    ft.CARTClassifier(max_leaf_nodes=6),
    ft.CARTClassifier(max_leaf_nodes=6, class_weight="balanced"),
    ft.CARTClassifier(max_leaf_nodes=6, class_prior=[0.5, 0.5]),
    ft.CARTRegressor(max_leaf_nodes=6),
    ft.C45Classifier(min_cases=100),
    ft.ID3Classifier(max_depth=1, on_unseen="ignore"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_shares_and_the_index(model):
    (X, y, weights), (X_new, _, new_weights) = applicants(0), applicants(1, shift=0.5)
    X, X_new = (own.assign(debt=own["debt"].clip(-2, 2)) for own in (X, X_new))
    table = model.fit(X, y, weights).drift(X_new, new_weights)
    assert list(table) == ["node", "rule", "share_train", "share", "psi"]
    assert list(table["rule"]) == list(model.rules()["rule"])
    before, after = shares(model, X, weights, table["node"]), shares(model, X_new, new_weights, table["node"])
    assert_allclose([table["share_train"], table["share"]], [before, after])
    index = stats.entropy(before, after) + stats.entropy(after, before)
    assert table["psi"].sum() == pytest.approx(index)
    assert index > 0.1 and f"The population stability index is {index:.3g}." in repr(table)
    X_same = applicants(2)[0]
    assert model.drift(X_same.assign(debt=X_same["debt"].clip(-2, 2)))["psi"].sum() < 0.005


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_the_training_rows_have_not_drifted(name, seed):
    model, X, _, weights, X_new, _ = case(name, seed)
    assert_allclose(model.drift(X, weights)["psi"], 0, atol=1e-12)
    table = model.drift(X_new)
    assert_allclose([table["share_train"].sum(), table["share"].sum()], 1)
    assert np.isfinite(table["psi"]).all() and table["psi"].min() >= 0


def test_an_empty_leaf_counts_as_half_a_row_unless_that_is_more_than_half_its_other_share():
    model = ft.CARTClassifier().fit([[0]] * 599 + [[1]] * 400 + [[2]], [0] * 599 + [1] * 400 + [2])
    psi = model.drift([[0]] * 100)["psi"]
    assert_allclose(psi, [0.401 * np.log(1 / 0.599), 0.4 * np.log(0.4 / 0.005), 0.001 * np.log(2)])


def test_rows_that_id3_stops_are_listed_where_they_stop():
    table = ft.ID3Classifier().fit({"a": ["u", "v"]}, [0, 1]).drift({"a": ["u", None]})
    assert table["rule"][0] == "stops at node 0, where a is missing"
    assert [table["share_train"].tolist(), table["share"].tolist()] == [[0, 0.5, 0.5], [0.5, 0.5, 0]]


def test_several_outputs_count_a_row_once():
    X, y = [[0], [1], [1], [1]], [[0, 0], [1, 1], [1, 1], [1, 1]]
    for model in ft.CARTClassifier(), ft.CARTClassifier(class_weight="balanced"), ft.CARTRegressor():
        table = model.fit(X, y).drift([[0], [1]])
        assert [table["share_train"].tolist(), table["share"].tolist()] == [[0.25, 0.75], [0.5, 0.5]]
