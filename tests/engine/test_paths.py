"""Threads and each choice made for speed give the identical tree, to the last bit."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.internals import INSTRUCTION_SETS
from support.oracle import assert_optimal, assert_same_tree
from support.paths import PATHS, PLAIN, tune
from support.problems import CRITERIA, EVERY_KIND, cart, draw

CASES = {  # name: (the problem, the limits)
    "tiny": ({"seed": 1, "n": 23}, {}),
    "two classes": ({"seed": 0, "n": 2501, "n_classes": 2}, {}),
    "two classes, weights": ({"seed": 2, "n": 1500, "n_classes": 2}, {"min_samples_leaf": 4}),
    "five classes": ({"seed": 4, "n": 1500, "n_classes": 5, "n_levels": 20}, {}),
    "wide weights": ({"seed": 3, "n": 1200, "n_classes": 3}, {}),
    "many levels": ({"seed": 5, "n": 2000, "n_levels": 400}, {"max_depth": 7, "category_penalty": 0}),
    "many levels, penalised": ({"seed": 9, "n": 6000, "n_levels": 300, "n_classes": 2}, {"max_depth": 6}),
    "best first": ({"seed": 6, "n": 2000}, {"max_leaf_nodes": 60}),
    "long": ({"seed": 8, "n": 35_000, "n_classes": 2}, {"max_depth": 3}),
}


@cache
def by_default(criterion, case):
    arguments, limits = CASES[case]
    problem = draw(criterion=criterion, kinds=EVERY_KIND, n_columns=None, **arguments)
    return problem, cart(criterion, **limits).fit(*problem)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_path_gives_the_same_tree(criterion, case, path, monkeypatch):
    problem, expected = by_default(criterion, case)
    n_jobs, tuning = PATHS[path]
    tune(monkeypatch, tuning)
    model = cart(criterion, n_jobs=n_jobs, **CASES[case][1]).fit(*problem)
    assert_same_tree(model, expected, problem.X)


def lopsided_problem(seed, criterion):
    """Rare classes or outliers, so that splits peel off a few rows; and columns full of ties and gaps."""
    rng = np.random.default_rng(seed)
    n, n_columns = rng.choice([40, 300, 4000]), rng.choice([1, 7, 40])
    X = rng.integers(0, rng.choice([2, 5, 60, 256, 10**6], n_columns), (n, n_columns)).astype(float)
    X[rng.random(X.shape) < rng.choice([0, 0, 0.02, 0.6], n_columns)] = np.nan
    y = (rng.random(n) < rng.choice([0.03, 0.5])) * rng.integers(1, rng.choice([2, 4, min(n // 3, 40)]), n)
    y[0] = 1
    return X, y + (criterion not in ("gini", "entropy")) * rng.choice([0, 1]) * rng.random(n)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson", "tweedie", "gamma"])
def test_bounds_pass_over_no_winner(criterion, seed, monkeypatch):
    X, y = lopsided_problem(seed, criterion)
    y = y + 1e-4 * (criterion == "gamma")
    options = {"min_samples_leaf": (1, 1, 2, 9)[seed % 4]}
    tune(
        monkeypatch,
        {
            "instruction_set": INSTRUCTION_SETS[seed % 3 % len(INSTRUCTION_SETS)],
            "pack_subtrees": seed % 5 > 0,
            "min_parallel_cells": 3000,
        },
    )
    model = cart(criterion, n_jobs=1 + seed % 3 // 2, **options).fit(X, y)
    tune(monkeypatch, PLAIN)
    assert_same_tree(model, cart(criterion, **options).fit(X, y), X)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_plain_path_is_exact(criterion, monkeypatch):
    tune(monkeypatch, PLAIN)
    problem = draw(2, criterion, 600)
    assert_optimal(cart(criterion, max_depth=5, category_penalty=0).fit(*problem), *problem)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_threads_give_a_tie_to_the_first_column(criterion, monkeypatch):
    tune(monkeypatch, {"min_parallel_cells": 0})
    X, y, weights = draw(2, criterion, 600, kinds=["float64", "few"], n_columns=None)
    copies = np.hstack([X, -X] * 8)
    assert cart(criterion, n_jobs=4).fit(copies, y, weights).tree_.feature.max() == 1


def test_threads_predict_the_same():
    X, y, _ = draw(0, "gini", 60_001)
    model = cart("gini").fit(X[:3000], y[:3000])
    expected = model.apply(X)
    assert_array_equal(model.set_params(n_jobs=3).apply(X), expected)


def test_threads_read_a_long_frame_alike():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(["a", "b", "c", None], 60_000) for name in "pqrs"})
    X["t"] = rng.random(len(X))
    y = (X["q"] == "a") ^ X["s"].isna() ^ (X["t"] > 0.8)
    one, three = (cart("gini", max_depth=4, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert three.to_text() == one.to_text()
    with pytest.raises(TypeError, match="Column 'u'"):
        three.fit(X.assign(u=[[1]] * len(X), v=[[2]] * len(X)), y)


def test_fits_and_predictions_may_overlap(monkeypatch):
    (X, y, weights), expected = by_default("gini", "two classes")
    tune(monkeypatch, {"min_parallel_cells": 0})

    def work(n_jobs):
        return cart("gini", n_jobs=n_jobs).fit(X, y, weights), expected.apply(X)

    with ThreadPoolExecutor(4) as pool:
        for model, leaves in pool.map(work, [1, 2, 1, 2]):
            assert_same_tree(model, expected, X)
            assert_array_equal(leaves, expected.apply(X))


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_bounds_on_weighted_classes_pass_over_no_winner(criterion, seed, monkeypatch):
    X, y = lopsided_problem(seed, criterion)
    rng = np.random.default_rng(seed)
    spread = rng.choice([0.5, 3, 12])
    weights = {label: 10 ** rng.uniform(-spread, spread) for label in np.unique(y)}
    options = {"class_weight": weights, "min_samples_leaf": (1, 1, 3)[seed % 3], "random_state": 0}
    options |= [{}, {"costs": {(1, 0): 7}}, {"max_features": 0.4}, {"class_weight": "balanced"}][seed % 4]
    tune(monkeypatch, PATHS[INSTRUCTION_SETS[seed % 5 % len(INSTRUCTION_SETS)]][1])
    model = cart(criterion, **options).fit(X, y)
    tune(monkeypatch, PLAIN)
    assert_same_tree(model, cart(criterion, **options).fit(X, y), X)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_weights_by_class_are_exact(criterion, n_classes):
    X, y, _ = draw(0, criterion, 900, n_classes=n_classes)
    weights = np.array([0.3, 7, 1, 2.5])[y]
    assert_optimal(cart(criterion, max_depth=7, category_penalty=0).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_bounds_on_several_outputs_pass_over_no_winner(criterion, seed, monkeypatch):
    X, y = lopsided_problem(seed, criterion)
    rng = np.random.default_rng(seed)
    y = np.column_stack([y, *(rng.permutation(y) * 10.0 ** rng.integers(-3, 3) for _ in range(1 + seed % 3))])
    options = {
        "min_samples_leaf": (1, 4)[seed % 2],
        "max_features": (None, None, 0.5)[seed % 3],
        "random_state": 0,
    }
    model = cart(criterion, **options).fit(X, y)
    tune(monkeypatch, PLAIN)
    assert_same_tree(model, cart(criterion, **options).fit(X, y), X)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_bounds_on_weighted_rows_pass_over_no_winner(criterion, seed, monkeypatch):
    """The widest weights round to 0 in the bound, and the others come close to it."""
    X, y = lopsided_problem(seed, criterion)
    y = y > 0 if criterion == "gini" else y
    weights = 10 ** (np.random.default_rng(seed).uniform(-1, 1, len(y)) * (0.1, 1, 2.5, 4, 9)[seed % 5])
    options = {"min_samples_leaf": (1, 1, 6)[seed % 3], "missing": ("learn", "surrogate")[seed % 7 == 0]}
    tune(monkeypatch, PATHS[INSTRUCTION_SETS[seed % 4 % len(INSTRUCTION_SETS)]][1])
    model = cart(criterion, **options).fit(X, y, weights)
    tune(monkeypatch, PLAIN)
    assert_same_tree(model, cart(criterion, **options).fit(X, y, weights), X)
