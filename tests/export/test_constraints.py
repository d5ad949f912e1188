"""What the rows showed where `monotonic_cst` moved an estimate, through every edit and in saved models."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random((600, 3)), RNG.uniform(0.5, 2, 600)
SCORE = X @ [0.3, 1, 1] + RNG.normal(0, 0.2, 600)
OPTIONS = {"monotonic_cst": [1, 0, 0], "max_depth": 6, "min_samples_leaf": 3}


def mean(y, rows):
    return np.average(y[rows], weights=WEIGHTS[rows])


def median(y, rows):
    return y[rows][(np.abs(y[rows, None] - y[rows]) @ WEIGHTS[rows]).argmin()]


CASES = {
    "means": (ft.CARTRegressor(**OPTIONS), SCORE, mean),
    "huge means": (ft.CARTRegressor(**OPTIONS), SCORE * 1e100, mean),
    "medians": (ft.CARTRegressor(criterion="absolute_error", **OPTIONS), SCORE, median),
    "classes": (ft.CARTClassifier(**OPTIONS), SCORE + RNG.normal(0, 0.4, 600) > 1.1, mean),
    "costs": (
        ft.CARTClassifier(costs=[[0, 1], [3, 0]], **OPTIONS),
        SCORE + RNG.normal(0, 0.4, 600) > 1.1,
        mean,
    ),
}
EDITS = {
    "none": lambda model, y: model,
    "pruned": lambda model, y: model.pruned(n_leaves=model.get_n_leaves() - 3),
    "snip": lambda model, y: model.snip(4),
    "force_split": lambda model, y: model.force_split(X, y, node=1, feature=0, at=0.5, sample_weight=WEIGHTS),
    "reestimated": lambda model, y: model.reestimated(X[:300], y[:300]).reestimated(X, y, WEIGHTS),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("case", CASES)
def test_the_views_say_where_an_estimate_was_moved(case, edit, tmp_path):
    model, y, figure = CASES[case]
    model = EDITS[edit](model.fit(X, y, WEIGHTS), y)
    members = [np.flatnonzero(rows) for rows in model.decision_path(X).toarray().T]
    observed = np.array([figure(y, rows) for rows in members])
    moved = ~np.isclose(model.tree_.value[:, 0, -1], observed, rtol=1e-9, atol=1e-12)
    assert moved.any()
    model.save(tmp_path / "model.json")
    for own in model, ft.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        rules = own.rules()
        assert_array_equal(own.nodes()["constrained"], moved)
        assert_array_equal(rules["constrained"], moved[rules["node"]])
        notes = [line.partition(", moved by monotonic_cst from ")[2] for line in own.to_text().splitlines()]
        assert_array_equal(np.flatnonzero(notes), np.flatnonzero(moved))
        if y.dtype == bool:
            assert all(f"True {observed[i]:.1%}" in notes[i] for i in np.flatnonzero(moved & (observed > 0)))
        else:
            assert_allclose([float(note) for note in notes if note], observed[moved])
            assert_allclose(rules["mean"], [mean(y, members[leaf]) for leaf in rules["node"]])
    top = model.to_text(max_depth=3).splitlines()
    assert all(
        ("moved" in line) == moved[int(line.split("[")[1].split("]")[0])] for line in top if "[" in line
    )


def test_an_ordinary_tree_says_and_stores_nothing(tmp_path):
    model = ft.CARTRegressor(max_depth=4).fit(X, SCORE)
    assert "constrained" not in {*model.rules(), *model.nodes()} and "moved" not in model.to_text()
    model.save(tmp_path / "model.json")
    stored = json.loads((tmp_path / "model.json").read_text())["model"]
    assert stored["means"] is stored["unconstrained"] is None


@pytest.mark.parametrize("case", ["means", "medians"])
def test_an_earlier_file_gives_the_means_that_its_estimates_tell(case, tmp_path):
    path, (model, y, _) = tmp_path / "model.json", CASES[case]
    model.fit(X, y, WEIGHTS).save(path)
    document = json.loads(path.read_text()) | {"version": 2}
    for key in "means", "unconstrained", "class_totals", "level_order", "advised_prune", "lifetimes":
        del document["model"][key]
    path.write_text(json.dumps(document))
    loaded = ft.load(path)
    for own in loaded, pickle.loads(pickle.dumps(loaded)):
        assert_array_equal(own.predict(X), model.predict(X))
        means = own.rules()["mean"]
        known = ~np.isnan(means)
        assert known.any() == (case == "means") and not known[model.rules()["constrained"]].any()
        assert_allclose(means[known], model.rules()["mean"][known])


@pytest.mark.parametrize(
    ("key", "value"), [("means", []), ("means", [[1.0]]), ("unconstrained", [[None] * 3])]
)
def test_damage_is_named(key, value, tmp_path):
    path = tmp_path / "model.json"
    ft.CARTRegressor(max_depth=1).fit(X, SCORE).save(path)
    document = json.loads(path.read_text())
    document["model"][key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"damaged: {key}"):
        ft.load(path)
