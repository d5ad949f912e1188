"""Tables that strain the bins and the screen's rounding give the best tree, and the plain path's to the bit.

They are large enough for coarse and wide columns, and for histograms to be handed down.
"""

from collections import Counter

import numpy as np
import pytest
from support.awkward import COLUMNS, TARGETS, WEIGHTS, classes, table
from support.brute_force import as_target, cart
from support.internals import INSTRUCTION_SETS
from support.oracle import assert_optimal, assert_same_tree
from support.paths import PLAIN, tuned
from support.problems import CRITERIA

MIXED = ["normal", "257 values", "heavy tails", "nearly constant", "time ordered", "few values"]
# These keep on the bins a node that would leave them.
TUNINGS = [{}, {"pack_subtrees": False, "sort_subtrees": False, "instruction_set": INSTRUCTION_SETS[-1]}]


def generator(*names):
    return np.random.default_rng(list(repr(names).encode()))


def assert_as_plain(criterion, X, y, weights=None, **options):
    """Returns how often each path ran, over all the tunings."""
    options = {"max_depth": 10, "random_state": 0, **options}
    with tuned(PLAIN):
        expected = cart(criterion, **options).fit(X, y, weights)
    assert expected.get_n_leaves() > 1
    total = Counter()
    for tuning in TUNINGS:
        with tuned(tuning) as uses:
            assert_same_tree(cart(criterion, **options).fit(X, y, weights), expected, X)
        total.update(uses)
    return total


def assert_best(criterion, X, y, weights=None, **options):
    """The oracle is slow, so it checks only the top of the tree."""
    assert_optimal(cart(criterion, max_depth=3, **options).fit(X, y, weights), X, y, weights)
    return assert_as_plain(criterion, X, y, weights, **options)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("kind", COLUMNS)
def test_columns(kind, criterion, gaps):
    X, score = table(generator(kind, criterion, gaps), 9000, [kind] * 3, gaps)
    assert assert_best(criterion, X, as_target(score, criterion, 2))["subtract_histograms"] > 0


@pytest.mark.sampled(2)
@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("n_values", "n_rows"), [(257, 12_000), (511, 24_000), (1000, 40_000)])
def test_wide_columns(n_values, n_rows, criterion, gaps):
    rng = generator(n_values, criterion, gaps)
    X, score = table(rng, n_rows, ["normal", "normal"], gaps)
    X[:, 0] = np.where(np.isnan(X[:, 0]), np.nan, X[:, 0].argsort().argsort() % n_values / 7)
    score += np.nan_to_num(np.sin(X[:, 0] * 70 / n_values), nan=-1)
    assert assert_best(criterion, X, as_target(score, criterion))["widen_columns"] > 0


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_the_widest_column(criterion):
    rng = generator(criterion)
    X = np.c_[rng.permutation(160_000) % 4000 / 7]
    y = as_target(np.sin(X[:, 0] / 30) + rng.normal(size=len(X)), criterion)
    assert assert_as_plain(criterion, X, y, max_depth=5)["widen_columns"] > 0


@pytest.mark.parametrize("weighting", ["none", "mild"])
@pytest.mark.parametrize("target", TARGETS)
def test_targets(target, weighting):
    """A heavy tail soon leaves a node with a tiny share of the loss, so that its rows are rounded afresh."""
    rng = generator(target, weighting)
    X, score = table(rng, 12_000, MIXED, 0.02)
    assert_best("squared_error", X, TARGETS[target](rng, score), WEIGHTS[weighting](rng, len(X)))


@pytest.mark.parametrize("target", ["heavy tails", "huge offset", "nearly constant", "steps of every size"])
@pytest.mark.parametrize("criterion", ["poisson", "tweedie", "gamma"])
def test_deviances(criterion, target):
    rng = generator(criterion, target)
    X, score = table(rng, 9000, MIXED, 0.02)
    y = abs(TARGETS[target](rng, score)) + 1e-3 * (criterion == "gamma")
    assert_as_plain(criterion, X, y, max_depth=7)


def test_outputs_of_very_different_sizes():
    rng = generator()
    X, score = table(rng, 20_000, MIXED, 0.02)
    y = np.column_stack([TARGETS[name](rng, score) for name in ["plain", "heavy tails", "huge offset"]])
    assert_as_plain("squared_error", X, y * [1e4, 1e-3, 1])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weighting", ["extreme", "a few heavy", "mostly zero", "zero or one"])
def test_weights(weighting, criterion):
    rng = generator(weighting, criterion)
    X, score = table(rng, 12_000, MIXED, 0.05)
    assert_best(criterion, X, as_target(score, criterion), WEIGHTS[weighting](rng, len(X)))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("factors", [[1e-9, 1], [1, 1e12], [1e4, 1, 1e-4], [1, 1e-12, 3, 1e3, 0.1]], ids=str)
def test_class_weights(factors, criterion):
    X, score = table(generator(factors, criterion), 12_000, MIXED, 0.05)
    y = as_target(score, criterion, len(factors))
    assert_best(criterion, X, y, np.array(factors, float)[y])
    assert_as_plain(criterion, X, y, class_weight=dict(enumerate(factors)), min_samples_leaf=5)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("shares", [[1, 4000], [5000, 1, 5000, 3], [1, 10, 100, 1000, 10_000]], ids=str)
def test_rare_classes(shares, criterion):
    X, score = table(generator(shares, criterion), 20_000, MIXED, 0.05)
    assert_best(criterion, X, classes(score, shares))
    assert_as_plain(criterion, X, classes(score, shares), class_weight="balanced")


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [17, 64, 65])
def test_many_classes(n_classes, criterion):
    X, score = table(generator(n_classes, criterion), 2000, MIXED[:2], 0.05)
    uses = assert_best(criterion, X, as_target(score, criterion, n_classes))
    assert uses["screen_columns"] > 0


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("fewest", [7, 300, 4400])
def test_limits_on_a_leaf_that_fall_inside_a_bin(fewest, criterion):
    X, score = table(generator(fewest, criterion), 9000, MIXED, 0.1)
    y = classes(score, [1, 20]) if criterion != "squared_error" else np.exp(2 * score)
    assert_best(criterion, X, y, min_samples_leaf=fewest)


OPTIONS = {
    "with the trend": {"monotonic_cst": [1] * 6},
    "against the trend": {"monotonic_cst": [-1, -1, 0, -1, 1, -1]},
    "random cuts": {"splitter": "random"},
    "random cuts of two columns": {"splitter": "random", "max_features": 2, "min_samples_leaf": 4},
    "one column": {"max_features": 1},
    "half of the columns": {"max_features": 0.5},
    "best first": {"max_leaf_nodes": 100},
}


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("columns", ["mixed", "extreme"])
@pytest.mark.parametrize("case", OPTIONS)
def test_options(case, columns, criterion):
    rng = generator(case, columns, criterion)
    extreme = ["infinities", "257 values", "one bucket", "tight clusters", "huge offset", "every magnitude"]
    X, score = table(rng, 9000, MIXED if columns == "mixed" else extreme, 0.1)
    weights = WEIGHTS["none" if columns == "mixed" else "mostly zero"](rng, len(X))
    assert_as_plain(criterion, X, as_target(score, criterion, 2), weights, **OPTIONS[case])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_columns_that_rise_together_with_time(criterion):
    """Their best cuts gain almost alike, and a deep node has all its rows in a few bins of each."""
    rng = generator(criterion)
    time = np.arange(20_000) / 7
    X = np.c_[time, time + rng.normal(size=len(time)), -time, time // 6, np.log1p(time)]
    uses = assert_best(criterion, X, as_target(rng.normal(size=len(time)).cumsum(), criterion))
    assert uses["subtract_histograms"] > 0


@pytest.mark.parametrize("heavy", [1e12, 1e18, 1e25])
@pytest.mark.parametrize("criterion", ["poisson", "gamma"])
def test_cuts_that_rounding_lets_gain_more_than_the_loss_all_tie(criterion, heavy):
    X, y, weights = np.c_[np.arange(300) / 7], 1e12 + generator().normal(size=300), np.ones(300)
    weights[100] = heavy
    assert_as_plain(criterion, X, y, weights, max_depth=1)


def test_levels_that_rounding_lets_gain_more_than_the_loss_pay_their_penalty_on_every_path():
    X, y, weights = np.c_[[0, 1, 2], [0, 1, 2]], np.array([4.0, 5, 3]), np.array([1, 1e19, 1])
    assert_as_plain("squared_error", X, y, weights, max_depth=1, categorical_features=[0])
