"""One builder grows many trees, each from its own count for each row."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.awkward import table
from support.brute_force import as_target, cart
from support.internals import model_of, sample_grower
from support.paths import UNSHARED, tune, tuned

N_ROWS = 9000
CASES = {  # name: (the criterion, the weights, the options)
    "gini": ("gini", None, {}),
    "entropy": ("entropy", None, {"min_samples_leaf": 3}),
    "squared error": ("squared_error", None, {}),
    "poisson": ("poisson", None, {"max_depth": 8}),
    "weights by class": ("gini", "by class", {}),
    "weights by row": ("squared_error", "by row", {}),
    "levels": ("gini", None, {"categorical_features": [3]}),
    "max_features": ("gini", "by row", {"max_features": 1}),
    "random cuts": ("squared_error", None, {"splitter": "random"}),
    "best first": ("squared_error", None, {"max_leaf_nodes": 50}),
}


def prepare(case):
    criterion, weighting, options = CASES[case]
    rng = np.random.default_rng(0)
    X, score = table(rng, N_ROWS, ["normal", "257 values", "tight clusters", "few values"], gaps=0.05)
    X[:, 3] %= 6
    y, weights = as_target(score, criterion), None
    if weighting:
        weights = np.array([0.5, 3, 1.25])[y] if weighting == "by class" else rng.integers(0, 9, N_ROWS) / 4
    return cart(criterion, random_state=0, **options), X, y, weights


def bootstrap(seed):
    rows = np.random.default_rng(seed).integers(0, N_ROWS, N_ROWS)
    return np.bincount(rows, minlength=N_ROWS).astype(np.uint32)


def assert_equal_trees(tree, expected):
    assert len(expected.nodes) > 50
    for name in expected.nodes.dtype.names:
        assert_array_equal(tree.nodes[name], expected.nodes[name], err_msg=name)
    assert_array_equal(tree.levels, expected.levels)
    assert_array_equal(tree.counts, expected.counts)
    assert_allclose(tree.values, expected.values, rtol=0)


@pytest.mark.parametrize("layout", [{}, UNSHARED], ids=["shared", "unshared"])
@pytest.mark.parametrize("case", CASES)
def test_counts_give_the_tree_that_they_give_as_weights(case, layout, monkeypatch):
    estimator, X, y, weights = prepare(case)
    tune(monkeypatch, layout)
    grow = sample_grower(monkeypatch, estimator, X, y, weights)
    for counts in bootstrap(1), bootstrap(2):
        estimator.fit(X, y, counts * (1.0 if weights is None else weights))
        assert_equal_trees(grow(counts), model_of(estimator).tree)


@pytest.mark.parametrize("case", CASES)
def test_trees_grown_at_once_equal_those_grown_in_turn(case, monkeypatch):
    samples, barrier = [bootstrap(seed) for seed in range(3)] + [np.ones(N_ROWS, np.uint32)], Barrier(4)

    def grow_together(counts):
        barrier.wait(60)
        return grow(counts)

    with tuned({}) as uses:
        grow = sample_grower(monkeypatch, *prepare(case))
        in_turn = [grow(counts) for counts in samples]
        with ThreadPoolExecutor(4) as pool:
            at_once = list(pool.map(grow_together, samples))
    assert uses["share_columns"] == 2  # once for the fit, and once for all the samples
    for tree, expected in zip(at_once, in_turn, strict=True):
        assert_equal_trees(tree, expected)


@pytest.mark.parametrize("layout", [{}, UNSHARED], ids=["shared", "unshared"])
def test_counts_must_be_one_for_each_row_and_not_all_zero(layout, monkeypatch):
    tune(monkeypatch, layout)
    grow = sample_grower(monkeypatch, *prepare("gini"))
    with pytest.raises(ValueError, match="8999 counts for 9000 rows"):
        grow(bootstrap(0)[1:])
    with pytest.raises(ValueError, match="no row"):
        grow(0 * bootstrap(0))
