"""Each fast path runs where it should and only there, so that the tests which force it do test it."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from support.awkward import table
from support.brute_force import as_target, cart
from support.internals import TUNING
from support.oracle import assert_same_tree
from support.paths import PLAIN, SHARED_SWITCHES, SWITCHES, UNSHARED, assert_identical_trees, tuned

from fasttree import C45Classifier, CARTClassifier, ID3Classifier

KINDS = {  # the columns on which a path runs, if the usual ones will not do
    "sort_subtrees": ["normal"] * 6,
    "widen_columns": ["257 values", "normal"],
}


@cache
def problem_for(switch, criterion):
    X, score = table(np.random.default_rng(0), 12_000, KINDS.get(switch, ["normal", "normal", "few values"]))
    if switch == "sort_subtrees":  # The screen can rule out little of pure noise.
        score = np.random.default_rng(1).permutation(score)
    return X, as_target(score, criterion, 2)


@pytest.mark.parametrize(
    ("switch", "criterion"),
    [
        case
        for case in product(SWITCHES, ["gini", "entropy", "squared_error"])
        if case != ("screen_packed", "entropy") and case[0] != "subtract_levels"
    ],
)
def test_a_path_runs_only_while_its_switch_is_on(switch, criterion):
    X, y = problem_for(switch, criterion)
    layout = {} if switch in SHARED_SWITCHES else UNSHARED
    if switch == "sort_lanes":  # The packed screen would take its nodes.
        layout = {"screen_packed": False}
    with tuned(layout) as on:
        model = cart(criterion, max_depth=10).fit(X, y)
    with tuned({**layout, switch: False}) as off:
        assert_same_tree(cart(criterion, max_depth=10).fit(X, y), model, X)
    assert off[switch] == 0
    assert on[switch] > 0


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"criterion": "entropy", "min_samples_leaf": 40}),
        (2, {"class_weight": {0: 1, 1: 7.5}}),
        (2, {"max_leaf_nodes": 20}),
        (2, {"prune": "cv", "cv": 3}),
        (2, {"splitter": "random"}),
        (3, {"costs": {(1, 0): 7}}),
        (5, {"max_features": 3}),
    ],
    ids=str,
)
def test_counts_of_levels_that_are_handed_down_give_the_same_tree(n_classes, options, n_jobs):
    rng = np.random.default_rng(2)
    levels = [rng.zipf(1.3, 12_000) % n for n in (2, 7, 255, 700)]  # The last has too many for one byte.
    score = sum(rng.normal(size=700)[own] for own in levels) + rng.normal(size=12_000)
    X = np.column_stack([*levels, score + 3 * rng.normal(size=12_000)])
    X[:, 1:][rng.random((12_000, 4)) < 0.05] = np.nan
    y = as_target(score, "gini", n_classes)
    model = CARTClassifier(categorical_features=[0, 1, 2, 3], max_depth=9, random_state=0, **options)
    with tuned({"min_parallel_cells": 0}) as on:
        handed_down = clone(model).set_params(n_jobs=n_jobs).fit(X, y)
    with tuned(PLAIN) as off:
        assert_identical_trees(handed_down, model.fit(X, y))
    assert on["subtract_levels"] > 2
    assert off["subtract_levels"] == 0


def test_the_plain_path_takes_no_fast_one():
    with tuned(PLAIN) as uses:
        cart("gini").fit(*problem_for("widen_columns", "gini"))
    assert uses == dict.fromkeys(SWITCHES, 0)


def test_every_split_is_screened_once_on_any_number_of_threads():
    X, y = problem_for("screen_columns", "squared_error")
    for n_jobs in 1, 3:
        with tuned({"min_parallel_cells": 0, "sort_subtrees": False}) as uses:
            model = cart("squared_error", max_depth=8, n_jobs=n_jobs).fit(X, y)
        assert uses["screen_columns"] == model.get_n_leaves() - 1


def small_problem(criterion, n_classes=2, n_outputs=1, gaps=0.0, weighted=False, stored=np.asarray):
    rng = np.random.default_rng(1)
    X, score = table(rng, 1200, ["normal", "heavy tails", "normal", "few values"], gaps)
    X[:, 3] %= 6
    score = score if n_outputs == 1 else score[:, None] + rng.normal(size=(len(X), n_outputs))
    return (
        stored(X),
        as_target(score, criterion, n_classes),
        rng.uniform(0.1, 3, len(X)) if weighted else None,
    )


SHARING = {  # name: (the criterion, the problem, the options)
    **{name: (name, {}, {}) for name in ["gini", "entropy", "squared_error", "poisson", "tweedie", "gamma"]},
    "gaps": ("gini", {"gaps": 0.2}, {}),
    "levels": ("squared_error", {}, {"categorical_features": [3]}),
    "weighted classes": ("entropy", {"weighted": True}, {}),
    "weighted values": ("squared_error", {"weighted": True}, {}),
    "class weights": ("gini", {}, {"class_weight": {0: 1, 1: 7}}),
    "costs": ("gini", {}, {"costs": {(1, 0): 7}}),
    "64 classes": ("gini", {"n_classes": 64}, {}),
    "65 classes": ("gini", {"n_classes": 65}, {}),
    "constraints": ("squared_error", {}, {"monotonic_cst": [1, -1, 0, 0]}),
    "max_features": ("gini", {}, {"max_features": 1}),
    "random cuts": ("squared_error", {}, {"splitter": "random"}),
    "several outputs": ("squared_error", {"n_outputs": 3}, {}),
    "best first": ("gini", {}, {"max_leaf_nodes": 12}),
    "folds": ("gini", {}, {"prune": "cv", "cv": 4}),
    "local search": ("squared_error", {}, {"search": "local", "max_depth": 3}),
    "local search with folds": ("gini", {}, {"search": "local", "max_depth": 2, "prune": "cv", "cv": 3}),
}
SORTING = {
    "surrogates": ("gini", {"gaps": 0.2}, {"missing": "surrogate"}),
    "medians": ("absolute_error", {}, {}),
    "quantiles": ("quantile", {}, {}),
    "sparse": ("gini", {"stored": sparse.csc_array}, {}),
    "several outputs of classes": ("gini", {"n_outputs": 3}, {}),
}


def fit(criterion, arguments, options):
    problem = small_problem(criterion, **arguments)
    return cart(criterion, **{"max_depth": 6, "random_state": 0, **options}).fit(*problem), problem[0]


@pytest.mark.parametrize("case", SHARING)
def test_these_fits_encode_their_columns_once(case):
    with tuned({}) as uses:
        model, X = fit(*SHARING[case])
    assert uses["share_columns"] == 1
    assert uses["screen_columns"] > 0
    assert model.get_n_leaves() > 1
    with tuned(PLAIN):
        assert_same_tree(model, fit(*SHARING[case])[0], X)


@pytest.mark.parametrize("case", SORTING)
def test_these_fits_keep_sorted_indices(case):
    with tuned({}) as uses:
        assert fit(*SORTING[case])[0].get_n_leaves() > 1
    screened = ["screen_columns", "sort_lanes"] if case == "surrogates" else []
    assert [name for name in SHARED_SWITCHES if uses[name] and name not in screened] == []


def test_surrogates_screen_the_encoded_columns_that_have_no_gaps():
    X, y, _ = small_problem("gini")
    X = X.clip(-2, 2).round(1)
    X[::7, 0] = np.nan
    with tuned({}) as uses:
        model = cart("gini", missing="surrogate").fit(X, y)
    assert uses["screen_columns"] > 0
    with tuned(PLAIN):
        assert_same_tree(model, cart("gini", missing="surrogate").fit(X, y), X)


@pytest.mark.parametrize(("n_columns", "n_uses"), [(3, 0), (4, 1)])
def test_a_few_columns_are_not_shared(n_columns, n_uses):
    X, y, _ = small_problem("gini")
    with tuned({"min_lanes": TUNING.min_lanes}) as uses:
        cart("gini").fit(X[:, :n_columns], y)
    assert uses["share_columns"] == n_uses


@pytest.mark.parametrize("estimator", [C45Classifier, ID3Classifier])
def test_quinlans_trees_keep_sorted_indices(estimator):
    X, y, _ = small_problem("gini")
    with tuned({}) as uses:
        assert estimator().fit(X.clip(-2, 2).round(), y).get_n_leaves() > 1
    assert [name for name in SHARED_SWITCHES if uses[name]] == []
