"""What a reader takes from a first look at a tree: its headings, its shortened lists and its advice."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fasttree as ft


def stump(n_yes, **settings):
    return ft.CARTClassifier(**settings).fit(
        [[0]] * n_yes + [[1]] * (100 - n_yes), ["yes"] * n_yes + ["no"] * (100 - n_yes)
    )


def test_a_leaf_leads_with_its_prediction_unless_a_class_is_rare_or_asked_for():
    for picture in stump(64).to_dot(), stump(64)._repr_html_(), stump(64).to_html():
        assert "yes 100%" in picture and "no 100%" in picture and "no: 0%" not in picture
    assert "no: 0%" in stump(64).to_dot(pos_label="no")
    assert "no: 0%" in stump(64, cutoff={"no": 0.3}).to_dot()
    assert "no: 0%" in stump(90).to_dot()
    assert "yes: 0%" in stump(5, class_weight="balanced").to_dot()


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.CARTRegressor])
@pytest.mark.parametrize("by_weight", [False, True])
def test_a_shortened_list_has_the_heaviest_levels(estimator, by_weight, tmp_path):
    towns, sizes = np.array(list("abcdefghijkl")), np.array([2, 3, 2, 2, 9, 30] * 2)
    X, y = pd.DataFrame({"town": towns}), np.arange(12) // 6
    rows = np.arange(12).repeat(4 if by_weight else sizes)
    estimator(category_penalty=0).fit(X.iloc[rows], y[rows], sizes[rows] if by_weight else None).save(
        tmp_path / "tree"
    )
    model = ft.load(tmp_path / "tree")
    assert 'town in {"f", "e", "b", ... 3 more}' in model.to_text(max_levels=3)
    assert "l, k, +4 more" in model.to_dot(max_levels=2)
    assert 'town in {"a", "b", "c", "d", "e", "f"}' in model.to_text()


def noise():
    rng = np.random.default_rng(0)
    return rng.integers(9, size=(200, 3)), rng.integers(2, size=200)


@pytest.mark.parametrize(
    ("model", "prune"),
    [
        (ft.CARTClassifier(), "cv"),
        (ft.CARTRegressor(max_depth=100), "cv"),
        (ft.ID3Classifier(), "error_based"),
    ],
)
def test_a_tree_that_was_grown_in_full_says_so(model, prune):
    X, y = noise()
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    n_single = (np.unique(model.apply(X), return_counts=True)[1] == 1).sum()
    for view in model.to_text(), model.to_text(max_depth=1), model._repr_html_(), model.to_html():
        assert f"{n_single} of its {model.get_n_leaves()} leaves hold one row" in view
        assert f'prune="{prune}"' in view
    for edited in model.pruned(n_leaves=50), model.snip(1), model.reestimated(X, y):
        assert "grown in full" not in edited.to_text()


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 9},
        {"max_leaf_nodes": 50},
        {"min_samples_split": 5},
        {"ccp_alpha": 1e-3},
        {"cp": 0},
        {"prune": "cv"},
    ],
    ids=str,
)
def test_a_tree_of_limited_size_does_not(settings):
    model = ft.CARTClassifier(**settings).fit(*noise())
    assert "grown in full" not in model.to_text() + model._repr_html_() + model.to_html()


@pytest.mark.parametrize("column", ["number", "level", "rank"])
@pytest.mark.parametrize(
    "model",
    [
        ft.CARTClassifier(),
        ft.CARTClassifier(missing="surrogate"),
        ft.CARTRegressor(),
        ft.C45Classifier(),
        ft.ID3Classifier(),
    ],
    ids=repr,
)
def test_a_forced_split_parts_the_missing_values_from_the_rest(model, column, tmp_path):
    X, y = noise()
    X = pd.DataFrame(
        {
            "number": X[:, 0] * 1.0,
            "level": X[:, 1].astype(str).astype(object) + "x",
            "rank": pd.Categorical(X[:, 2], ordered=True),
        }
    )
    complete, X = X, X.mask(np.random.default_rng(1).random(X.shape) < 0.2)
    model.fit(X, y).force_split(X, y, node=0, feature=column, at="missing").save(tmp_path / "tree")
    forced, is_missing = ft.load(tmp_path / "tree"), X[column].isna()
    children = pd.DataFrame(forced.nodes()).query("parent == 0")
    assert children["condition"].tolist() == [f"{column} is not missing", f"{column} is missing"]
    assert children["n"].tolist() == [(~is_missing).sum(), is_missing.sum()]
    assert (forced.apply(X) >= children["node"].iloc[1]).tolist() == is_missing.tolist()
    with pytest.raises(ValueError, match="leaves one side with no rows"):
        model.fit(complete, y).force_split(complete, y, node=0, feature=column, at="missing")


def test_a_level_that_is_called_missing_keeps_its_meaning():
    X, y = {"a": ["missing", "found", None] * 3}, [0, 1, 1] * 3
    assert (
        'a = "missing"'
        in ft.CARTClassifier().fit(X, y).force_split(X, y, node=0, feature="a", at="missing").to_text()
    )
