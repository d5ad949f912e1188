"""Every split is the best there is, and the data alone decides which."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support.oracle import assert_optimal, assert_same_splits, assert_same_tree
from support.problems import CRITERIA, ORDERED, WEIGHTINGS, cart, draw, draw_target, draw_weights

each_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def fit_and_audit(criterion, X, y, weights=None, **parameters):
    model = cart(criterion, category_penalty=0, **parameters).fit(X, y, sample_weight=weights)
    assert_optimal(model, X, y, weights)
    return model


@each_criterion
@pytest.mark.parametrize("seed", range(24))
def test_small_full_trees(criterion, seed):
    fit_and_audit(criterion, *draw(seed, criterion, 12 + 3 * seed))


@each_criterion
@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("seed", range(8))
def test_large_nodes(criterion, n_classes, seed):
    n = 200 * n_classes + 350 * seed
    fit_and_audit(criterion, *draw(seed, criterion, n, n_classes=n_classes), max_depth=4)


@each_criterion
@pytest.mark.parametrize("seed", range(4))
def test_more_levels_than_a_byte_can_code(criterion, seed):
    kinds = ["float64", "few", "levels", "some", "levels"]
    problem = draw(seed, criterion, 3000, kinds=kinds, n_columns=None, n_levels=400, n_classes=2)
    fit_and_audit(criterion, *problem, max_depth=4)


@each_criterion
@pytest.mark.parametrize("n", [95, 96, 97, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025])
def test_a_lone_odd_row_is_found_at_the_edges_of_blocks(criterion, n):
    x = np.arange(float(n))[:, None]
    for size in 1, 31, 32, 33, 64, n - 33, n - 32, n - 1:
        y = (x[:, 0] >= size).astype(int)
        y[(size + n // 2) % n] ^= 1
        fit_and_audit(criterion, x, y, max_depth=1)


@each_criterion
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_pure_noise_where_every_cut_gains_little(criterion, weighting):
    rng = np.random.default_rng(0)
    X, y = rng.random((4000, 4)), rng.integers(0, 2, 4000)
    fit_and_audit(criterion, X, y, draw_weights(rng, weighting, 4000), max_depth=5)


@each_criterion
@pytest.mark.parametrize("n", [90, 600])
@pytest.mark.parametrize(
    ("seed", "limits"),
    list(
        enumerate(
            [
                {"min_samples_leaf": 7},
                {"min_samples_leaf": 0.11},
                {"min_weight_fraction_leaf": 0.06},
                {"min_weight_fraction_leaf": 0.02, "min_samples_leaf": 12},
                {"min_weight_fraction_leaf": 0.1},
                {"min_weight_fraction_leaf": 0.5},
                {"min_samples_split": 35},
                {"min_samples_split": 0.3},
                {"min_impurity_decrease": 0.004},
                {"min_impurity_decrease": 0.01, "min_samples_leaf": 3},
                {"min_impurity_decrease": 0.005, "max_leaf_nodes": 12},
                {"max_leaf_nodes": 9, "max_depth": 4, "min_samples_leaf": 5},
            ]
        )
    ),
    ids=str,
)
def test_limits(criterion, n, seed, limits):
    fit_and_audit(criterion, *draw(seed, criterion, n, kinds=ORDERED), **limits)


@each_criterion
@pytest.mark.parametrize("seed", range(8))
def test_best_first_growth(criterion, seed):
    model = fit_and_audit(criterion, *draw(seed, criterion, 400), max_leaf_nodes=2 + 3 * seed)
    assert model.get_n_leaves() == 2 + 3 * seed


@each_criterion
def test_best_first_growth_with_leaves_to_spare_is_the_full_tree(criterion):
    X, y, weights = draw(1, criterion, 500)
    full = cart(criterion).fit(X, y, weights)
    assert_same_tree(cart(criterion, max_leaf_nodes=10**6).fit(X, y, weights), full, X)


@each_criterion
@pytest.mark.parametrize(("seed", "n_levels"), list(enumerate([30, 255, 256, 257, 300, 700])))
def test_many_levels(criterion, seed, n_levels):
    kinds = ["few", "ranks", "levels", "float32"]
    problem = draw(seed, criterion, 3000, kinds=kinds, n_columns=None, n_levels=n_levels, n_classes=2)
    assert 2 in fit_and_audit(criterion, *problem, max_depth=4).tree_.feature


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("seed", range(8))
def test_every_subset_of_ten_levels(criterion, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 10 + seed // 4, 300)  # the last four seeds have gaps as well
    X = pd.DataFrame({"x": pd.Categorical.from_codes(np.where(codes == 10, -1, codes), list("abcdefghij"))})
    y = rng.integers(0, 3 + seed % 3, 300)
    fit_and_audit(criterion, X, y, draw_weights(rng, WEIGHTINGS[seed % 4], 300))


@each_criterion
@pytest.mark.parametrize("n_values", [254, 255, 256, 257])
@pytest.mark.parametrize("gaps", [False, True])
def test_about_as_many_values_as_a_byte_holds(criterion, n_values, gaps):
    rng = np.random.default_rng(n_values)
    x = rng.permutation(2600) % (n_values + gaps)
    y = draw_target(rng, 3.0 * (x >= n_values - 1) + np.sin(x / 30), criterion, 3)
    fit_and_audit(criterion, np.where(x == n_values, np.nan, x)[:, None], y, max_depth=4)


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg", ">f4", ">f8", ">i2"])
@pytest.mark.parametrize(("criterion", "n"), [("gini", 60), ("entropy", 700), ("squared_error", 300)])
def test_every_dtype_over_its_whole_range(dtype, criterion, n):
    rng, dtype = np.random.default_rng(n), np.dtype(dtype)
    if dtype.kind == "f":
        top = float(np.finfo(dtype if dtype.itemsize <= 8 else float).max)
        X = (rng.choice([-1, 1], (n, 3)) * top ** rng.uniform(-1, 1, (n, 3))).astype(dtype)
        X[rng.random((n, 3)) < 0.1] = np.nan
    elif dtype.kind == "b":
        X = rng.random((n, 3)) < 0.4
    else:
        X = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (n, 3), dtype.name, True).astype(dtype)
    X[:, 2] = X[rng.integers(0, 5, n), 2]
    y = draw_target(rng, 1.0 * (X[:, 0] > X[0, 0]) + (X[:, 2] == X[0, 2]), criterion, 3)
    model = cart(criterion, max_depth=4).fit(X, y)
    assert_optimal(model, X.astype(float), y)
    assert_array_equal(model.apply(X), model.apply(X.astype(float)))


@pytest.fixture(scope="module")
def colliding():
    """Long, skewed columns whose values float32 cannot tell apart."""
    rng, n = np.random.default_rng(0), 40_000
    u = rng.random((4, n))
    return pd.DataFrame(
        {
            "cluster": np.where(u[0] < 0.9, 1 + u[0] * 1e-9, np.exp(600 * u[0] - 300)),
            "integers": np.where(u[1] < 0.05, -(u[1] * 2**52), 2**52 + u[1] ** 4 * 1e9).astype(np.int64),
            "beyond": np.where(u[2] < 0.1, np.nan, np.sign(u[2] - 0.5) * 10 ** (600 * u[2] ** 2 - 300)),
            "heavy": np.where(u[3] < 0.6, 0.1, 0.1 + np.floor(u[3] * 5000) * 2.0**-56),
        }
    ), u


@each_criterion
def test_long_columns_that_collide_in_float32(colliding, criterion):
    X, u = colliding
    y = draw_target(np.random.default_rng(1), np.sin(9 * u).sum(axis=0), criterion, 2)
    fit_and_audit(criterion, X, y, max_depth=4)


@pytest.mark.parametrize("column", range(4))
def test_long_columns_are_sorted_to_the_last_value(colliding, column):
    X = colliding[0].iloc[:, [column]]
    values, ranks = np.unique(X.iloc[:, 0], return_inverse=True)
    model = cart("squared_error").fit(X, ranks)
    assert model.get_n_leaves() == len(values)
    assert_array_equal(model.apply(X), np.flatnonzero(model.tree_.feature < 0)[ranks])


@each_criterion
@pytest.mark.parametrize("repeats", [1, 100])
class TestTies:
    def stump(self, criterion, repeats, X, y):
        return cart(criterion, max_depth=1).fit(np.repeat(X, repeats, axis=0), np.repeat(y, repeats)).tree_

    def test_first_column(self, criterion, repeats):
        x, y = np.arange(6.0), [0, 0, 0, 1, 1, 0]
        for X in np.c_[0 * x, x, -x, x > 2], np.c_[0 * x, -x, x, x], np.c_[0 * x, x > 2, x, -x]:
            assert self.stump(criterion, repeats, X, y).feature[0] == 1

    def test_lowest_threshold(self, criterion, repeats):
        assert self.stump(criterion, repeats, np.c_[[0, 1, 2, 3]], [0, 1, 1, 0]).threshold[0] == 0.5

    def test_missing_goes_right(self, criterion, repeats):
        tree = self.stump(criterion, repeats, np.c_[[0, 1, np.nan, np.nan]], [0, 1, 0, 1])
        assert (tree.threshold[0], tree.missing_go_to_left[0]) == (0.5, 0)

    def test_a_lower_threshold_counts_before_the_missing_side(self, criterion, repeats):
        tree = self.stump(criterion, repeats, np.c_[[0, 1, 2, np.nan]], [0, 1, 1, 0])
        assert (tree.threshold[0], tree.missing_go_to_left[0]) == (0.5, 1)
        tree = self.stump(criterion, repeats, np.c_[[0, 1, 1, 2, np.nan, np.nan]], [0, 0, 1, 1, 0, 1])
        assert (tree.threshold[0], tree.missing_go_to_left[0]) == (0.5, 0)

    def test_a_split_that_gains_nothing_is_made(self, criterion, repeats):
        X, y = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], repeats, axis=0), np.repeat([0, 1, 1, 0], repeats)
        model = cart(criterion).fit(X, y)
        assert_array_equal(model.tree_.feature, [0, 1, -2, -2, 1, -2, -2])
        assert_array_equal(model.predict(X), y)


@each_criterion
@pytest.mark.parametrize("seed", range(4))
def test_a_mirrored_problem_ties_at_every_cut(criterion, seed):
    rng = np.random.default_rng(seed)
    half, weights, x = draw_target(rng, np.zeros(500), criterion, 2 + seed), rng.random(500), np.arange(1000)
    weights = np.r_[weights, weights[::-1]] if seed % 2 else None
    tree = fit_and_audit(criterion, np.c_[x, -x], np.r_[half, half[::-1]], weights, max_depth=3).tree_
    assert tree.threshold[0] < 500
    assert 1 not in tree.feature


@each_criterion
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4, "min_samples_leaf": 10},
        {"min_samples_leaf": 25},
        {"min_samples_split": 150, "min_weight_fraction_leaf": 0.01},
        {"max_leaf_nodes": 20, "min_samples_leaf": 10},
        {"min_impurity_decrease": 0.003, "min_samples_leaf": 10},
    ],
    ids=str,
)
def test_without_ties_the_tree_is_scikit_learns(criterion, gaps, limits):
    rng, n = np.random.default_rng(0), 1500
    X = np.stack([rng.permutation(n) for _ in range(5)], axis=1).astype(np.float32)
    score = np.sin(X[:, :3] / 300).sum(axis=1) + 2 * rng.normal(size=n)
    y, weights = score if criterion == "squared_error" else np.digitize(score, [-1, 1]), rng.uniform(1, 2, n)
    X[rng.random(X.shape) < 0.1 * gaps] = np.nan
    peer = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    theirs = peer(criterion=criterion, random_state=0, **limits).fit(X, y, weights)
    ours = cart(criterion, **limits).fit(X, y, weights)

    order, pending = [], [0]  # scikit-learn does not number a best-first tree in pre-order
    while pending:
        order.append(node := pending.pop())
        if theirs.tree_.children_left[node] >= 0:
            pending += [theirs.tree_.children_right[node], theirs.tree_.children_left[node]]
    assert ours.get_n_leaves() > 5
    for name in "feature", "threshold", "n_node_samples", "weighted_n_node_samples", "impurity", "value":
        expected = getattr(theirs.tree_, name)[order]
        assert_allclose(getattr(ours.tree_, name), expected, rtol=1e-9, atol=1e-13, err_msg=name)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, 1e-9)
    unseen = np.where(rng.random((500, 5)) < 0.2, np.nan, rng.integers(0, 2 * n, (500, 5)) / 2)
    assert_array_equal(np.array(order)[ours.apply(unseen)], theirs.apply(unseen))


@each_criterion
@pytest.mark.parametrize("seed", range(4))
class TestInvariance:
    def test_row_order(self, criterion, seed):
        X, y, weights = draw(seed, criterion, 800, n_columns=8, n_levels=14)
        order = np.random.default_rng(seed).permutation(800)
        shuffled = cart(criterion).fit(X.iloc[order], y[order], None if weights is None else weights[order])
        assert_same_tree(shuffled, cart(criterion).fit(X, y, weights), X, rtol=1e-12)

    def test_weight_scale(self, criterion, seed):
        X, y, weights = draw(seed, criterion, 600, n_columns=8)
        model = cart(criterion).fit(X, y, weights)
        for scale in 0.1, 3, 1e-30, 1e30, 1e-250, 1e250:
            scaled = np.full(600, scale) if weights is None else weights * scale
            assert_same_splits(cart(criterion).fit(X, y, scaled), model, X)

    def test_a_row_of_weight_zero_is_absent(self, criterion, seed):
        X, y, weights = draw(seed, criterion, 500, weighting="real")
        kept, limits = weights > 0, {"min_samples_leaf": 0.01, "min_samples_split": 0.03}
        without = cart(criterion, **limits).fit(X[kept], y[kept], weights[kept])
        assert_same_tree(cart(criterion, **limits).fit(X, y, weights), without, X, rtol=1e-12)

    def test_a_whole_weight_repeats_the_row(self, criterion, seed):
        X, y, weights = draw(seed, criterion, 300, kinds=ORDERED, weighting="whole")
        rows = np.repeat(np.arange(300), weights.astype(int))
        weighted, repeated = cart(criterion).fit(X, y, weights), cart(criterion).fit(X.iloc[rows], y[rows])
        assert_array_equal(weighted.tree_.threshold, repeated.tree_.threshold)
        assert_array_equal(weighted.apply(X.iloc[rows]), repeated.apply(X.iloc[rows]))

    @pytest.mark.filterwarnings("ignore:Column .* looks like an identifier")  # as ranks do
    def test_only_the_order_of_values_matters(self, criterion, seed):
        X, y, weights = draw(seed, criterion, 500, kinds=["close", "extreme", "float64", "some"])
        ranks = X.rank(method="dense")
        by_value, by_rank = cart(criterion).fit(X, y, weights), cart(criterion).fit(ranks, y, weights)
        kept = slice(None) if weights is None else weights > 0
        assert_array_equal(by_value.apply(X[kept]), by_rank.apply(ranks[kept]))


@pytest.mark.parametrize("seed", range(8))
def test_the_scale_and_offset_of_the_target_change_no_split(seed):
    X, y, weights = draw(seed, "squared_error", 600, n_columns=8)
    y = np.round(y * 4)  # whole numbers, so that an offset loses no digit
    model = cart("squared_error").fit(X, y, weights)
    for scale, offset in (0.1, 0), (1e-12, 0), (1e-200, 0), (1e200, 0), (1, 1e9), (1, -1e15), (3, 0.5):
        other = cart("squared_error").fit(X, y * scale + offset, weights)
        assert_same_splits(other, model, X)
        assert_allclose(other.predict(X), model.predict(X) * scale + offset, 1e-12, 1e-12 * scale)


@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100, 1e200])
def test_the_scale_of_the_target_changes_neither_best_first_order_nor_importances(scale):
    X, y, _ = draw(0, "squared_error", 300, kinds=["float64"])
    model, scaled = (cart("squared_error", max_leaf_nodes=12).fit(X, target) for target in (y, y * scale))
    assert_same_splits(scaled, model, X)
    assert_allclose(scaled.feature_importances_, model.feature_importances_, 1e-9)


@each_criterion
@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_settle_a_tie_between_leaves(criterion, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(0, 4, (200, 5)), rng.integers(0, 2, 200), rng.integers(1, 3, 200)
    for n_leaves in 20, 40, 60:
        model, order = cart(criterion, max_leaf_nodes=n_leaves).fit(X, y, weights), rng.permutation(200)
        other = cart(criterion, max_leaf_nodes=n_leaves).fit(X[order], y[order], 0.1 * weights[order])
        assert_same_splits(other, model, X)


@each_criterion
class TestCategoryPenalty:
    def noisy(self, criterion, seed, n_classes=2, effect=0.0):
        """A weak number, and 150 levels that are noise unless they have an effect."""
        rng = np.random.default_rng(seed)
        x, codes = rng.normal(size=2000), rng.integers(0, 150, 2000)
        score = 0.2 * x + effect * rng.normal(size=150)[codes] + rng.normal(size=2000)
        cuts = np.quantile(score, np.arange(1, n_classes) / n_classes)
        X = pd.DataFrame({"id": pd.Categorical(codes), "x": x})
        return X, score if criterion == "squared_error" else np.digitize(score, cuts), rng

    @pytest.mark.parametrize("n_classes", [2, 4])
    @pytest.mark.parametrize("weighted", [False, True])
    def test_noise_wins_only_without_it(self, criterion, n_classes, weighted):
        for seed in range(5):
            X, y, rng = self.noisy(criterion, seed, n_classes)
            weights = rng.exponential(size=2000) if weighted else None
            assert cart(criterion, max_depth=1, category_penalty=0).fit(X, y, weights).tree_.feature[0] == 0
            assert cart(criterion, max_depth=1).fit(X, y, weights).tree_.feature[0] == 1

    @pytest.mark.parametrize("n_classes", [2, 4])
    def test_a_real_effect_still_wins(self, criterion, n_classes):
        X, y, _ = self.noisy(criterion, 0, n_classes, effect=1.0)
        assert cart(criterion, max_depth=1).fit(X, y).tree_.feature[0] == 0

    def test_it_only_ranks_candidates(self, criterion):
        X, y, _ = self.noisy(criterion, 0)
        for limits in {}, {"min_impurity_decrease": 0.0002}, {"max_leaf_nodes": 6}:
            heavy = cart(criterion, category_penalty=100, **limits).fit(X[["id"]], y)
            assert_same_tree(heavy, cart(criterion, category_penalty=0, **limits).fit(X[["id"]], y), X)
        assert_allclose(cart(criterion, category_penalty=100).fit(X, y).predict(X), y)

    def test_ordered_and_two_level_columns_pay_none(self, criterion):
        X, y, weights = draw(2, criterion, 500, kinds=["ranks", "some"], n_columns=None, n_levels=40)
        X["pair"] = np.where(np.arange(500) % 3, "a", "b")
        heavy = cart(criterion, category_penalty=100).fit(X, y, weights)
        assert_optimal(heavy, X, y, weights)


@pytest.mark.parametrize(
    ("fitted", "claimed", "complaint"),
    [
        ({"min_samples_leaf": 40}, {"min_samples_leaf": 1}, "is possible|could gain"),
        ({"max_depth": 2}, {"max_depth": 3}, "could gain"),
        ({"max_depth": 3}, {"max_depth": 2}, "should be a leaf"),
        ({"max_depth": 3}, {"max_depth": None, "max_leaf_nodes": 8}, "before the better"),
    ],
)
def test_the_oracle_objects_to_a_wrong_tree(fitted, claimed, complaint):
    X, y, _ = draw(0, "squared_error", 300, kinds=["float64"])
    model = cart("squared_error", **fitted).fit(X, y).set_params(**claimed)
    with pytest.raises(AssertionError, match=complaint):
        assert_optimal(model, X, y)
