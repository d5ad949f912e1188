"""What a survival model shows, exports and saves."""

import json
import pickle
import re
import sqlite3
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from support.damage import ODD_VALUES
from support.lifetimes import censored, kaplan_meier, median, nelson_aalen, weights_for

import fasttree as ft

X, Y = censored()
X_NEW, Y_NEW = censored(400, 1)
DURATIONS = Y.assign(days=pd.to_timedelta(Y["days"], unit="D"))
TREE = ft.SurvivalTree(max_leaf_nodes=4, shrinkage=5.0).fit(X, Y)
LEAVES = TREE.apply(X)
MODELS = {
    "tree": TREE,
    "weighted durations": ft.SurvivalTree(prune="cv").fit(X, DURATIONS, weights_for(Y, "counts")),
    "forest": ft.SurvivalForest(5, random_state=0).fit(X, Y, weights_for(Y, "real")),
    "samples with no event": ft.SurvivalForest(9, random_state=0).fit(X, Y.assign(died=Y.index == 5)),
    "unsampled forest": ft.SurvivalForest(3, bootstrap=False, random_state=0).fit(
        X, Y, weights_for(Y, "counts")
    ),
}


@pytest.mark.parametrize("view", ["to_text", "to_dot", "_repr_html_"])
def test_a_leaf_shows_its_rows_hazard_events_and_median(view):
    shown = getattr(TREE, view)()
    for leaf in set(LEAVES):
        rows = leaf == LEAVES
        assert f"n={rows.sum()}" in shown
        assert f"hazard {TREE.predict(X[rows])[0]:.4g}" in shown
        assert f"{Y['died'][rows].sum()} events, median {median(Y[rows]):g}".replace("inf", "not") in shown
    assert " weight=" not in shown


def test_a_median_of_durations_and_one_that_is_not_reached():
    x, days = [[0]] * 10 + [[1]] * 10, pd.to_timedelta(range(1, 21), unit="D")
    y = pd.DataFrame({"died": [True] * 11 + [False] * 9, "days": days})
    model = ft.SurvivalTree(min_samples_leaf=1).fit(x, y)
    assert re.findall("events?, median (.*)", model.to_text()) == ["10 days", "5 days", "not reached"]
    assert_array_equal(model.rules()["median"], np.array([5, "NaT"], "m8[D]"))
    assert "5 days" in repr(model.rules())
    assert "median days" in model.to_html()


def test_rules_count_the_events_of_the_rows_that_are_given():
    for rules, x, y in (TREE.rules(), X, Y), (TREE.rules(X_NEW, Y_NEW), X_NEW, Y_NEW):
        by_leaf = y["died"].groupby(TREE.apply(x))
        assert_array_equal([rules["n"], rules["events"]], [by_leaf.size(), by_leaf.sum()])
        assert_array_equal(rules["median"], [median(Y[leaf == LEAVES]) for leaf in rules["node"]])


@pytest.mark.parametrize("weighting", ["none", "real"])
def test_validate_gives_observed_against_expected_events(weighting):
    weights = weights_for(Y_NEW, weighting)
    found = pd.DataFrame(TREE.validate(X_NEW, Y_NEW, weights)).set_index("node").sort_index()
    rows = pd.DataFrame(
        {"actual": Y_NEW["died"], "expected": nelson_aalen(Y, Y_NEW["days"]) * TREE.predict(X_NEW)}
    )
    totals = rows.mul(1.0 if weights is None else weights, axis=0).groupby(TREE.apply(X_NEW)).sum()
    assert_allclose(found[["actual", "expected"]], totals, rtol=1e-6)
    assert_allclose(found["ratio"], totals["actual"] / totals["expected"], rtol=1e-6)


def test_views_of_lazy_rows_equal_those_in_memory():
    lazy = pl.from_pandas(X_NEW.join(Y_NEW)).lazy()
    for view in TREE.validate, TREE.scores, TREE.rules:
        assert repr(view(lazy, ("days", "died"))) == repr(view(X_NEW, Y_NEW))


def test_drift_is_of_rows_and_not_of_exposure():
    drift = TREE.drift(X)
    assert_allclose(drift["share_train"], np.unique(LEAVES, return_counts=True)[1] / len(X))
    assert_allclose(drift["psi"], 0, atol=1e-12)


@pytest.mark.parametrize("weighting", ["none", "counts", "real"])
def test_a_real_split_is_stable_and_has_competitors(weighting):
    X, y = censored(2000)
    weights = weights_for(y, weighting)
    model = ft.SurvivalTree(max_depth=1).fit(X, y, weights)
    assert model.stability(X, y, weights, n_resamples=10, random_state=0).splits["same_feature"][0] == 1
    competitors = model.competitors(X, y, sample_weight=weights)
    assert list(competitors["feature"]) == ["age", "ward", "noise"]
    assert competitors["gain"][0] == pytest.approx(model.nodes()["gain"][0])


def test_the_picture_has_each_leafs_curve():
    hazards = pd.Series(TREE.predict(X)).groupby(LEAVES).first().sort_values()
    lines = re.findall(r'<polyline points="(.*?)" [^>]*stroke-width="([\d.]+)"', TREE.to_html())
    points = [(np.array(re.findall(r"[\d.]+", text), float).reshape(-1, 2), width) for text, width in lines]
    grid, curves = ([own for own, width in points if width == wanted] for wanted in ("0.7", "1.5"))
    bottom, top = grid[0][0, 1], grid[4][0, 1]
    ends = [kaplan_meier(Y[leaf == LEAVES], [np.inf])[0] for leaf in hazards.index]
    assert_allclose([(bottom - curve[-1, 1]) / (bottom - top) for curve in curves], ends, atol=1e-3)
    shown = {text.get_text() for text in TREE.plot().texts}
    lengths = np.array([np.ptp(curve[:, 0]) for curve in curves])
    assert_allclose(
        lengths / lengths.max(), Y["days"].groupby(LEAVES).max()[hazards.index] / Y["days"].max(), atol=1e-3
    )
    assert {f"[{leaf}] hazard {own:.4g}" for leaf, own in hazards.items()} <= shown


def test_the_report_has_the_concordance():
    assert f"{TREE.score(X_NEW, Y_NEW):.4f}" in TREE.to_html(X_NEW, Y_NEW).partition("Concordance")[2][:200]


def test_sql_gives_the_hazard():
    connection = sqlite3.connect(":memory:")
    X_NEW.to_sql("patients", connection, index=False)
    found = pd.read_sql(TREE.to_sql("patients", dialect="sqlite"), connection)
    connection.close()
    assert_allclose(found["prediction"], TREE.predict(X_NEW))


@pytest.mark.parametrize("model", [ft.SurvivalTree(shrinkage=3.0), ft.SurvivalForest(3)], ids=str)
def test_shap_and_onnx_give_the_hazard(model):
    x = X[["age", "noise"]].to_numpy()
    hazards, shap = model.fit(x, Y).predict(x), model.shap_values(x)
    assert_allclose(shap.values.sum(axis=1) + shap.base_values, hazards)
    graph = ReferenceEvaluator(model.to_onnx())
    assert_allclose(graph.run(None, dict(zip(graph.input_names, x.T, strict=True)))[0].ravel(), hazards)


def test_to_sklearn_gives_the_hazard():
    x = X[["age", "noise"]].to_numpy()
    model = ft.SurvivalTree().fit(x, Y)
    assert_allclose(model.to_sklearn().predict(x), model.predict(x))


def answers(model):
    trees = getattr(model, "estimators_", [model])
    y = DURATIONS if "days" in trees[0].to_text() else Y
    return model.predict_survival(X, y["days"][:9]).tolist(), model.score(X, y), trees[0].to_text()


@pytest.mark.parametrize("name", MODELS)
def test_a_copy_answers_to_the_last_bit(name, tmp_path):
    for model in MODELS[name], getattr(MODELS[name], "estimators_", [TREE])[0]:
        model.save(tmp_path / "model")
        for copy in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert type(copy) is type(model)
            assert answers(copy) == answers(model)


@pytest.mark.parametrize("key", ["times", "events", "weights", "are_durations"])
def test_damaged_lifetimes_are_refused_or_usable(key, tmp_path):
    MODELS["weighted durations"].save(path := tmp_path / "model")
    document, n_refused = json.loads(path.read_text()), 0
    stored = document["model"]["lifetimes"]
    cells = stored[key] if isinstance(stored[key], list) else []
    for value in [*ODD_VALUES, cells[1:], *([odd, *cells[1:]] for odd in ODD_VALUES)]:
        document["model"]["lifetimes"] = stored | {key: value}
        path.write_text(json.dumps(document))
        try:
            model = ft.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            n_refused += 1
        else:
            assert np.isfinite(answers(model)[0]).all()
    assert n_refused > len(ODD_VALUES)


@pytest.mark.parametrize("damage", ["a row that is not there", "no lifetimes"])
def test_a_damaged_forest_is_refused(damage, tmp_path):
    MODELS["forest"].save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        entries = {key: archive.read(key) for key in archive.namelist()}
    if damage == "no lifetimes":
        document = json.loads(entries["fasttree.json"])
        document["model"]["lifetimes"] = None
        entries["fasttree.json"] = json.dumps(document)
    else:
        entries["rows.u2"] = b"\xff\xff" + entries["rows.u2"][2:]
    with zipfile.ZipFile(path, "w") as archive:
        for key, cells in entries.items():
            archive.writestr(key, cells)
    with pytest.raises(ValueError, match="damaged"):
        ft.load(path)
