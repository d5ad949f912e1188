"""Training and predicting on Dask collections. The oracle is the same estimator on the table in memory."""

import os
import pickle
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from signal import SIGINT

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support.dask_tables import (
    assert_same_model,
    check,
    da,
    dask,
    dd,
    distributed,
    from_pieces,
    gathering,
    mixed,
    never_computed,
    numbers,
    spread,
)
from support.internals import record_calls, replace
from support.problems import CRITERIA, cart, draw
from support.zeros import with_zero_groups
from tqdm import tqdm

import fasttree
from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier

DISCRETE = ["few", "boolean", "ranks", "levels", "levels", "constant"]


# The same tree


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(8))
def test_cart_on_random_frames(criterion, seed):
    check(cart(criterion, max_depth=7), *draw(seed, criterion, 600), gather="4 kB")


@pytest.mark.parametrize("criterion", ["entropy", "gini", "gain_ratio"])
@pytest.mark.parametrize("seed", range(4))
def test_id3_on_random_frames(criterion, seed):
    check(ID3Classifier(criterion=criterion), *draw(seed, "entropy", 600, kinds=DISCRETE))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_whole_tree_with_nothing_gathered(criterion):
    model = check(cart(criterion), *draw(1, criterion, 100), gather=0, ends=[0.4])
    assert model.get_depth() > 3


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("signal", [0, 1])
def test_enough_rows_that_bins_are_opened_in_turn(criterion, signal):
    X, y = numbers(40_000, criterion, signal=signal)
    X[::7, 1], X[::11, 2], X[::13, 2] = np.nan, np.inf, -np.inf
    X[:, 3] = np.exp(20 * X[:, 3]) * (X[:, 3] > -1)
    check(cart(criterion, max_depth=4), X, y, gather="100 kB")


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("by", ["column", "target"])
def test_sorted_partitions(criterion, by):
    X, y = numbers(3000, criterion)
    order = np.argsort(X[:, 0] if by == "column" else y)
    check(cart(criterion, max_depth=6), X[order].astype(np.float32), y[order], gather="20 kB")


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 1},
        {"min_samples_split": 150},
        {"min_samples_split": 0.2},
        {"min_samples_leaf": 40},
        {"min_samples_leaf": 0.07},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.003},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 13},
        {"ccp_alpha": 0.004},
        {"cp": 0.006},
    ],
    ids=str,
)
def test_each_limit(criterion, limit):
    X, y = numbers(1200, criterion)
    weights = np.random.default_rng(0).uniform(0, 50, len(y))
    model = check(cart(criterion, **limit), X, y, weights, gather="20 kB", ends=[0.3])
    assert 1 < model.get_n_leaves() < cart(criterion).fit(X, y, weights).get_n_leaves() / 2


@pytest.mark.parametrize(
    "estimator",
    [
        CARTClassifier(class_weight="balanced", max_depth=4),
        CARTClassifier(class_weight={"low": 0, "top": 2.5}, max_depth=4),
        CARTClassifier(risk="error", cp=0.01),
        CARTClassifier(class_prior=[0.6, 0.3, 0.1], min_weight_fraction_leaf=0.05),
        CARTClassifier(costs={("top", "low"): 9}, criterion="entropy", max_leaf_nodes=9),
        CARTClassifier(costs={("mid", "low"): 3}, class_prior=[0.2, 0.4, 0.4], risk="error", cp=0.01),
        CARTClassifier(category_penalty=0, categorical_features=["size"], max_depth=4),
        ID3Classifier(prune="error_based"),
        ID3Classifier(min_gain=0.08),
        ID3Classifier(min_samples_split=40, max_depth=2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_other_parameters(estimator, weighted):
    X, y = mixed()
    weights = pd.Series(np.arange(len(y)) % 4 * 0.75) if weighted else None
    assert check(estimator, X, y, weights, gather="6 kB", ends=[0.3]).get_depth() > 1


@pytest.mark.parametrize("criterion", ["poisson", "tweedie", "gamma"])
@pytest.mark.parametrize("seed", range(6))
def test_deviances(criterion, seed):
    X, score, weights = draw(seed, "squared_error", 20_000 if seed == 5 else 500)
    rng, mean = np.random.default_rng(seed), np.exp((score - score.mean()) / score.std() / 2)
    y = rng.gamma(2, mean) * 10.0 ** (40 * seed - 80) * (criterion == "gamma" or rng.poisson(mean))
    model = check(CARTRegressor(criterion=criterion, max_depth=5), X, y, weights, gather="4 kB", ends=[0.3])
    assert model.get_depth() > 2


@pytest.mark.parametrize("criterion", ["poisson", "tweedie"])
@pytest.mark.parametrize("gather", [0, "4 kB"])
@pytest.mark.parametrize("seed", range(3))
def test_sides_of_zeros(criterion, gather, seed):
    X, y, weights = with_zero_groups(seed, 900)
    estimator = CARTRegressor(criterion=criterion, max_depth=4, max_leaf_nodes=6 if seed == 2 else None)
    model = check(estimator, X, y, weights, gather=gather, ends=[0.3])
    means = model.rules()["mean"]
    assert_allclose(means, model.rules(X, y, weights)["mean"])
    assert means.min() == 0 < model.predict(X).min()


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_reestimated_on_parts_of_very_different_sizes(scale):
    X, y, weights = with_zero_groups(1, 300)
    model = CARTRegressor(criterion="tweedie", max_depth=3).fit(X, y)
    rows = X, y * scale * np.repeat([0, 1e-3, 1], 100), weights * scale * np.repeat([1, 50, 1], 100)
    assert_same_model(
        model.reestimated(*(spread(own, [1 / 3, 2 / 3]) for own in rows)), model.reestimated(*rows)
    )


def test_reestimated_weighs_the_classes_of_several_outputs():
    X, y = numbers(300)
    y = np.c_[y, y[::-1] > 0]
    model = CARTClassifier(class_weight="balanced", max_depth=3).fit(X, y)
    assert_same_model(model.reestimated(spread(X), spread(y)), model)


def test_targets_outside_a_deviances_range_are_named():
    X, y = np.zeros((10, 1)), np.ones(10)
    with pytest.raises(ValueError, match=r"negative.*-1.0 at row 2"):
        CARTRegressor(criterion="poisson").fit(spread(X, [0.5]), np.where(np.arange(10) == 7, -1, y))
    with pytest.raises(ValueError, match="Sum of y is not positive"):
        CARTRegressor(criterion="poisson").fit(spread(X), 0 * y)


@pytest.mark.parametrize("estimator", [CARTClassifier(max_depth=4), ID3Classifier()], ids=repr)
@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_levels_and_classes_that_differ_among_partitions(estimator, dtype):
    X, y = mixed()
    table = X.assign(y=y).sort_values(["town", "y"], ascending=False).astype({"town": object, "y": object})
    pieces = [table.iloc[start : start + 75] for start in range(0, len(table), 75)][:-2]
    pieces = [piece.astype({"town": dtype, "y": dtype}) for piece in pieces]
    assert len({tuple(piece["town"].unique()) for piece in pieces}) > 3
    with gathering("6 kB"), dask.config.set({"dataframe.convert-string": False}):
        collection = from_pieces(pieces)
        table = collection.compute()
        model = clone(estimator).fit(collection[list(X)], collection["y"])
    assert_same_model(model, clone(estimator).fit(table[list(X)], table["y"]))


def test_a_rare_level_in_an_array_of_objects():
    X = np.array([["a", 1.5], ["b", None], ["b", 2.5]] * 100, object)
    X[151, 0] = "rare"
    model = check(CARTClassifier(), X, (X[:, 0] != "b").astype(int))
    assert model.predict(X[151:152]) == [1]


def test_columns_that_are_blank_in_some_partitions_or_in_all():
    X, y = mixed()
    X.loc[:500, ["size", "town", "day"]] = None
    X["blank"], X["chunks"] = np.nan, np.where(np.arange(len(X)) == 777, 1.0, np.nan)
    check(CARTClassifier(max_depth=4), X, y)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_partition_of_several_blocks(criterion):
    X, y = numbers(70_000, criterion, signal=0.1, n_columns=3)
    X[::5, 0] = np.nan
    check(cart(criterion, max_depth=3), X.astype(np.float32), y, ends=[], gather=0)


def test_dates_with_a_zone_and_durations():
    X, y = numbers(1000)
    spans = pd.to_timedelta((X[:, :2].T * 1e6).round().ravel(), "s")
    frame = pd.DataFrame({"when": pd.Timestamp("2021", tz="UTC") + spans[:1000], "for": spans[1000:]})
    check(CARTClassifier(max_depth=4), frame.mask(X[:, 2:] > 1.5), y, gather="5 kB")


def test_partitions_of_zero_weight_and_their_levels_are_absent():
    X, y = mixed()
    X.loc[:26, "town"] = "Eton"
    model = check(ID3Classifier(), X, y, (np.arange(len(y)) > 26) * 1.0)
    assert "Eton" not in model.to_text()


@pytest.mark.parametrize(("y_unit", "weight_unit"), [(1e120, 1e-200), (1e-120, 1e200)])
def test_extreme_units(y_unit, weight_unit):
    X, y = numbers(600, "squared_error")
    weights = np.random.default_rng(0).uniform(1, 2, len(y)) * weight_unit
    check(CARTRegressor(max_depth=4, min_weight_fraction_leaf=0.02), X, y * y_unit, weights, gather="10 kB")


@pytest.mark.parametrize("gather", ["5 kB", "1 MB"])
def test_a_node_far_narrower_and_lighter_than_its_parent(gather):
    X, y = numbers(1000, "squared_error")
    outliers = X[:, 3] > 0
    y = np.where(outliers, 1.0, y * 1e-70)
    model = check(CARTRegressor(max_depth=4), X, y, np.where(outliers, 1, 1e-9), gather=gather)
    assert_allclose(model.predict(X), CARTRegressor(max_depth=4).fit(X, y).predict(X), rtol=1e-9)
    assert model.get_depth() == 4


@pytest.mark.parametrize("estimator", [CARTClassifier(), CARTRegressor(), ID3Classifier()], ids=repr)
def test_a_lone_root(estimator):
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    for rows, targets in (X, 0 * y + 3), (0 * X, y), (X * np.nan, y), (X[:1], y[:1]):
        assert check(estimator, rows, targets).get_n_leaves() == 1


def test_arrays_are_rechunked_to_match():
    X, y = numbers(500)
    expected = CARTClassifier(max_depth=3).fit(X, y, 2.5)
    for targets in y, da.from_array(y, 77), da.from_array(y[:, None], 200):
        assert_same_model(clone(expected).fit(da.from_array(X, (120, 3)), targets, 2.5), expected)


def test_a_filtered_parquet_table_on_the_default_scheduler(tmp_path):
    X, y = mixed()
    dd.from_pandas(X.assign(y=y), npartitions=5).to_parquet(tmp_path)
    with dask.config.set(scheduler=None):
        table = dd.read_parquet(tmp_path)
        table = table[table["size"] != 1]
        model = CARTClassifier(max_depth=5).fit(table.drop(columns="y"), table["y"])
    kept = X["size"] != 1
    assert_same_model(model, CARTClassifier(max_depth=5).fit(X[kept], y[kept]))


def test_the_model_saves_loads_and_pickles(tmp_path):
    X, y = mixed()
    for estimator, target in (
        (CARTClassifier(max_leaf_nodes=9), y),
        (CARTRegressor(max_depth=3), (y == "top") * 1.5),
        (ID3Classifier(), y),
    ):
        model = check(estimator, X, target, gather="8 kB")
        model.save(tmp_path / "model")
        for copy in fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert_same_model(copy, model)
            assert_array_equal(copy.predict(X), model.predict(X))


# What is gathered, and what is shown


@pytest.mark.parametrize(("gather", "most_rows"), [("400 kB", 400_000 // 32), ("1 TB", 40_000 * 2 // 3)])
def test_no_more_is_gathered_than_the_limit_and_never_the_whole_table(monkeypatch, gather, most_rows):
    batches = record_calls(
        monkeypatch, "join gathered rows", lambda pieces: sum(len(p.target) for p in pieces)
    )
    check(CARTClassifier(max_depth=6), *numbers(40_000), gather=gather)
    assert 0 < max(batches) <= most_rows


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_split_on_noise_fetches_a_small_part_of_the_values(monkeypatch, criterion):
    fetched = record_calls(
        monkeypatch, "read a histogram", lambda merged: len(merged.sums) + len(merged.listed.value)
    )
    X, y = numbers(200_000, criterion, signal=0)
    check(cart(criterion, max_depth=1), X, y)
    assert 0 < sum(fetched) < X.size / 50


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("order", ["random", "sorted", "misleading"])
def test_a_pilot_spares_passes_and_a_wrong_one_changes_nothing(criterion, order):
    X, y = numbers(160_000, criterion, signal=2, n_columns=6)
    X[::9, 2] = np.nan
    if order == "sorted":
        X, y = X[np.argsort(X[:, 2])], y[np.argsort(X[:, 2])]
    elif order == "misleading":  # The other partitions' values all lie near the best cut of the pilot's.
        X[np.arange(len(X)) // 10_000 != 8, 2] *= 1e-3
    reads = []
    with dask.callbacks.Callback(pretask=lambda key, *_: reads.append(dask.utils.key_split(key))):
        check(cart(criterion, max_depth=2), X, y, ends=np.arange(1, 16) / 16, gather=0)
    if order == "random" and criterion != "squared_error":  # A regression's bounds need more rows than these.
        with_pilot = reads.count("sum_partition") / 16
        reads.clear()
        with dask.callbacks.Callback(pretask=lambda key, *_: reads.append(dask.utils.key_split(key))):
            check(cart(criterion, max_depth=2), X, y, ends=[0.5], gather=0)  # too few partitions for one
        assert with_pilot < reads.count("sum_partition") / 2


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("limit", [{"ccp_alpha": 0.05}, {"cp": 0.1}, {"max_leaf_nodes": 4}], ids=str)
def test_growth_stops_where_the_tree_would_be_cut_back(monkeypatch, criterion, limit):
    X, y = numbers(3000, criterion)
    y = np.where(X[:, 3] > 1, y, 2 * (X[:, 0] > 0) * (1 + 9 * (criterion != "gini")))
    searched = record_calls(monkeypatch, "read a histogram", lambda *_: 1)
    check(cart(criterion, **limit), X, y, gather=0, ends=[0.5])
    assert len(searched) < cart(criterion).fit(X, y).get_n_leaves() / 2


def test_a_level_with_more_sums_than_a_pass_takes(monkeypatch):
    replace(monkeypatch, "sums in a pass", 3000)
    replace(monkeypatch, "rows listed in a pass", 200)
    check(CARTClassifier(max_depth=4), *numbers(20_000), gather=0, ends=[0.5])


def test_a_partition_is_made_once_a_pass_in_the_task_that_reads_it():
    X, y = numbers(600)
    made, tasks = Counter(), Counter()

    def make(block, block_id):
        made[block_id[0]] += 1
        return block

    table = da.from_array(np.column_stack([X, y]), (100, 5)).map_blocks(make, meta=X[:0])
    with dask.callbacks.Callback(pretask=lambda key, *_: tasks.update([dask.utils.key_split(key)])):
        model = CARTClassifier(max_depth=1).fit(table[:, :4], table[:, 4])
    assert_same_model(model, CARTClassifier(max_depth=1).fit(X, y * 1.0))
    assert "make" not in tasks
    assert made == dict.fromkeys(range(6), (tasks["summarize_partition"] + tasks["sum_partition"]) // 6)


def test_partitions_that_share_their_sources():
    X, y = numbers(900)
    table = da.from_array(np.column_stack([X, y]), (170, 2)).map_blocks(np.copy).rechunk((250, 5))
    expected = CARTClassifier(max_depth=3).fit(X, y * 1.0)
    assert_same_model(clone(expected).fit(table[:, :4], table[:, 4]), expected)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_shrinkage_in_training_and_in_lazy_predictions(criterion):
    X, y = numbers(600, criterion)
    model = check(cart(criterion, max_depth=4, shrinkage=30), X, y, gather="6 kB")
    method = "predict_proba" if criterion == "gini" else "predict"
    shrunk, plain = (getattr(cart(criterion, max_depth=4, shrinkage=s).fit(X, y), method)(X) for s in (30, 0))
    assert_allclose(getattr(model, method)(spread(X)).compute(), shrunk, rtol=1e-9)
    assert not np.allclose(shrunk, plain)


def test_verbose_shows_depths_and_rows(capsys):
    X, y = numbers(500)
    check(CARTClassifier(max_depth=5), X, y)
    assert capsys.readouterr() == ("", "")
    with gathering("4 kB"):
        CARTClassifier(max_depth=5, verbose=True).fit(spread(X), spread(y))
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ("depth 0", "depth 2", "subtrees"))
    assert "500/500" in shown.split("\r")[-1]


def test_the_reading_bar_moves_with_each_partition(monkeypatch):
    counts = []
    monkeypatch.setattr(tqdm, "update", lambda bar, n: counts.append((bar.desc, n)))
    X, y = numbers(500)
    CARTClassifier(max_depth=1, verbose=True).fit(da.from_array(X, (100, -1)), da.from_array(y, 100))
    assert sum(n > 0 for stage, n in counts if stage == "Reading") == 5


def test_names_serve_as_the_target_and_the_weights():
    X, y = mixed()
    weights = np.arange(len(y)) % 3 * 0.7
    table = spread(X.assign(grade=y, w=weights))
    model, expected = CARTClassifier(max_depth=4).fit(table, "grade", "w"), CARTClassifier(max_depth=4)
    assert_same_model(model, expected.fit(X, y, weights))
    assert model.score(table, "grade", "w") == pytest.approx(expected.score(X, y, weights))
    validated = model.validate(table, "grade", pos_label="top")
    assert_allclose(validated["observed"], expected.validate(X, y, pos_label="top")["observed"])
    with pytest.raises(ValueError, match="'grad'"):
        model.fit(table, "grad")


def test_dask_is_not_imported_until_it_is_needed():
    script = "import sys, fasttree; fasttree.CARTClassifier().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert {"fasttree", "dask", "distributed"} & set(modules.split()) == {"fasttree"}


# Refusals


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (CARTRegressor, "criterion", "absolute_error"),
        (CARTRegressor, "criterion", "quantile"),
        (CARTClassifier, "splitter", "random"),
        (CARTClassifier, "max_features", "sqrt"),
        (CARTClassifier, "missing", "surrogate"),
        (CARTClassifier, "search", "local"),
        (CARTRegressor, "monotonic_cst", [1, 0]),
        (C45Classifier, "prune", "reduced_error"),
        (C45Classifier, "min_gap", 1e-5),
        (ID3Classifier, "prune", "reduced_error"),
    ],
)
def test_an_option_that_needs_every_row_is_refused_by_name(estimator, name, value):
    with pytest.raises(ValueError, match=f"{estimator.__name__}.*Dask.*" + re.escape(f"{name}={value!r}")):
        estimator(**{name: value}).fit(*never_computed())


def test_other_methods_do_not_gather():
    X, y = never_computed()
    model = CARTClassifier().fit([[0, 0], [1, 1]], [0, 1])
    for call in (
        lambda: model.decision_path(X),
        lambda: model.cost_complexity_pruning_path(X, y),
        lambda: CARTClassifier().fit(np.zeros((10, 2)), y),
        lambda: CARTClassifier().fit(np.zeros((10, 2)), np.zeros(10), y + 1),
    ):
        with pytest.raises(TypeError, match="is a Dask collection"):
            call()


def test_bad_input_is_named():
    X, y = numbers(100)
    rows, frame, labels = spread(X), spread(pd.DataFrame(X)), spread(y)
    for error, message, arguments in [
        (TypeError, "X is a Dask Array with ndim=1", (labels, labels)),
        (TypeError, "X is a Dask Delayed", (dask.delayed(X), labels)),
        (TypeError, "y is a ndarray", (frame, y)),
        (TypeError, "sample_weight is a list", (rows, labels, [1] * 100)),
        (ValueError, "y has 99 entries but X has 100 rows", (rows, y[1:])),
        (ValueError, "X has 6 partitions but y has 2", (frame, spread(y, [0.5]))),
        (
            ValueError,
            "X has (3|47) rows, but that of y has (4|46)",
            (frame, spread(y, (0, 0.04, 0.5, 0.5, 0.8))),
        ),
        (ValueError, "y has 2 columns", (rows, np.column_stack([y, y]))),
        (ValueError, "y contains NaN", (rows, np.where(np.arange(100) == 45, np.nan, y))),
        (ValueError, "Unknown label type: continuous", (rows, X[:, 0])),
        (ValueError, "sample_weight holds -1", (rows, labels, -np.ones(100))),
        (ValueError, "no rows with a non-zero sample_weight", (rows, labels, np.zeros(100))),
        (ValueError, "X has no rows", (frame[frame[0] > 99], frame[frame[0] > 99][1])),
    ]:
        with pytest.raises(error, match=message):
            CARTClassifier().fit(*arguments)


@pytest.mark.parametrize("size", ["plenty", -1, [1]])
def test_a_bad_gather_limit_is_named(size):
    with gathering(size), pytest.raises(ValueError, match="gather-bytes is"):
        CARTClassifier().fit(*never_computed())


def test_a_collection_that_changes_between_passes_is_refused():
    rng = np.random.default_rng(0)
    X = da.from_delayed(dask.delayed(lambda: rng.random((2000, 2)))(), (2000, 2), float)
    with pytest.raises(ValueError, match="changed between two passes"):
        CARTClassifier().fit(X, np.arange(2000) % 2)


# Prediction


@pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor, ID3Classifier, C45Classifier])
@pytest.mark.parametrize("container", ["frame", "array"])
def test_predictions_are_lazy_and_partitioned(estimator, container):
    X, y = mixed(300)
    X = X.set_axis(X.index * 2) if container == "frame" else np.column_stack([X["size"], X["day"].dt.day])
    model = estimator(max_depth=4).fit(X, (y == "top") * 1.5 if estimator is CARTRegressor else y)
    rows, tasks = spread(X), []
    for name in ["predict", "apply"] + ["predict_proba"] * (estimator is not CARTRegressor):
        with dask.callbacks.Callback(pretask=lambda key, *_: tasks.append(key)):
            lazy = getattr(model, name)(rows)
        assert not tasks
        assert lazy.npartitions == rows.npartitions
        answers, expected = lazy.compute(), getattr(model, name)(X)
        assert_array_equal(answers, expected)
        if container == "array":
            assert (lazy.shape, lazy.dtype, lazy.chunks[0]) == (
                expected.shape,
                expected.dtype,
                rows.chunks[0],
            )
        else:
            assert answers.index.equals(X.index)
            assert name != "predict_proba" or list(lazy.columns) == list(answers) == list(model.classes_)


def test_a_lazy_prediction_keeps_the_model_that_it_was_asked_of():
    X, y = numbers(200)
    model = CARTClassifier().fit(X, y)
    lazy = model.predict(da.from_array(X, (50, 2)))
    model.fit(X, y + 10)
    assert_array_equal(lazy.compute(), y)


def test_predictions_for_chunks_of_unknown_length():
    X, y = numbers(200)
    model, rows = CARTClassifier().fit(X, y), da.from_array(X, (50, 4))
    assert_array_equal(model.predict(rows[rows[:, 0] > 0]).compute(), y[X[:, 0] > 0])


def test_predictions_of_several_outputs():
    X, y = numbers(200)
    outputs = np.column_stack([y, -y])
    assert_array_equal(CARTRegressor().fit(X, outputs).predict(spread(X)).compute(), outputs)
    with pytest.raises(ValueError, match="predict on a Dask collection needs one output"):
        CARTClassifier().fit(X, outputs).predict(spread(X))


def with_objects(cells):
    frame = pd.DataFrame({"a": pd.Series([*cells, None] * 4, dtype=object), "y": [0, 1, 1] * 4})
    return frame, dd.from_pandas(frame, 2), CARTClassifier().fit(frame[["a"]], frame["y"])


@pytest.mark.parametrize("cells", [[date(2020, 1, 31), date(2021, 6, 1)], [Decimal("1.5"), Decimal("-9")]])
def test_dates_and_decimals_that_dask_made_text_are_read_back(cells):
    _, table, in_memory = with_objects(cells)
    assert CARTClassifier().fit(table[["a"]], table["y"]).to_text() == in_memory.to_text()
    assert in_memory.score(table[["a"]], table["y"]) == 1


@pytest.mark.filterwarnings("ignore:.*is text that looks like")
@pytest.mark.parametrize(
    "cells",
    [[True, False], [Decimal("10"), Decimal("-9")], [timedelta(days=2), timedelta(seconds=5)]],
    ids=str,
)
def test_other_objects_that_dask_made_text_name_its_setting(cells):
    frame, table, in_memory = with_objects(cells)
    with pytest.warns(UserWarning, match="Column 'a' of X is text.*dataframe.convert-string"):
        CARTClassifier().fit(table[["a"]], table["y"])
    if isinstance(cells[0], timedelta):
        with pytest.raises(ValueError, match=r"Column 'a' of X is text.*dataframe\.convert-string"):
            in_memory.predict(table[["a"]]).compute()
    else:
        assert in_memory.score(table[["a"]], table["y"]) == 1
    with dask.config.set({"dataframe.convert-string": False}):
        table = dd.from_pandas(frame, 2)
    assert_same_model(CARTClassifier().fit(table[["a"]], table["y"]), in_memory)
    assert in_memory.score(table[["a"]], table["y"]) == 1


def test_targets_and_weights_that_dask_made_text_name_its_setting():
    frame = pd.DataFrame({"a": [0, 1] * 4, "b": [True, False] * 4, "d": [Decimal("1.5"), Decimal(2)] * 4})
    table = dd.from_pandas(frame.astype({"b": object}), 2)
    X, setting = table[["a"]], r"dataframe\.convert-string"
    with pytest.warns(UserWarning, match=f"y is text.*{setting}"):
        ID3Classifier().fit(X, table["b"])
    with pytest.raises(ValueError, match=f"y is text.*{setting}"):
        CARTRegressor().fit(X, table["d"])
    with pytest.raises(ValueError, match=f"sample_weight is text.*{setting}"):
        CARTRegressor().fit(X, table["a"], table["d"])
    with pytest.raises(ValueError, match=f"y is text.*{setting}"):
        CARTClassifier().fit(frame[["a"]], frame["b"]).score(X, table["b"])


def test_text_that_is_meant_gets_no_warning():
    table = dd.from_pandas(pd.DataFrame({"a": ["1", "2"] * 4, "y": ["True", "False"] * 4}), 2)
    model = CARTClassifier(categorical_features=["a"]).fit(table[["a"]], table["y"].astype("category"))
    assert model.score(table[["a"]], table["y"]) == 1


@pytest.mark.parametrize("wrap", [np.array, pd.Series])
def test_bytes_labels(wrap):
    X, _ = numbers(200)
    model = check(CARTClassifier(max_depth=2, class_weight={b"no": 3}), X, wrap([b"no", b"yes"] * 100))
    assert model.classes_.tolist() == ["no", "yes"]


def test_a_partition_whose_indexes_differ_in_order_is_an_error():
    table = dd.from_pandas(pd.DataFrame({"a": np.arange(20.0), "y": np.arange(20) % 2}), 2)
    with pytest.raises(ValueError, match="indexes of X and y"):
        CARTClassifier().fit(table[["a"]].map_partitions(lambda rows: rows[::-1]), table["y"])


def test_a_huge_target_is_named_unless_its_weight_is_zero():
    X, y = numbers(300, "squared_error")
    y += 1000
    y[7] = -1.797e308
    with pytest.raises(ValueError, match=r"y holds -1.797e\+308 at row 7"):
        CARTRegressor(ccp_alpha=0.01, max_depth=2).fit(spread(X, [0.5]), spread(y, [0.5]))
    check(CARTRegressor(ccp_alpha=0.01, max_depth=3), X, y, (np.arange(300) != 7) * 1.0)


def test_an_unfitted_estimator_says_so_at_once():
    with pytest.raises(NotFittedError):
        CARTClassifier().predict(never_computed()[0])


# On worker processes


@pytest.mark.parametrize(("criterion", "signal"), [("gini", 0), ("entropy", 1), ("squared_error", 1)])
def test_several_levels_on_a_cluster(client, capsys, criterion, signal):
    X, y = numbers(20_000, criterion, signal=signal)
    order = np.argsort(X[:, 0])
    check(cart(criterion, max_depth=4, verbose=True), X[order], y[order], gather="400 kB")
    assert "depth 2" in capsys.readouterr().err


def test_frames_on_a_cluster(client):
    X, y = mixed()
    weights = pd.Series(np.arange(len(y)) % 3 * 0.7)
    check(CARTClassifier(), X, y, weights, gather="1 GB")
    model = check(ID3Classifier(), X, y, gather="6 kB")
    assert_array_equal(model.predict_proba(spread(X)).compute(), model.predict_proba(X))
    assert_array_equal(model.predict(spread(X)).compute(), model.predict(X))


def test_persisted_arrays_with_the_default_limit(client):
    X, y = numbers(5000)
    model = CARTClassifier().fit(*dask.persist(da.from_array(X, (500, 4)), da.from_array(y, 500)))
    assert_same_model(model, CARTClassifier().fit(X, y))
    assert_array_equal(model.predict(spread(X)).compute(), y)


def test_annotations_on_the_collection_are_kept(client):
    X, y = numbers(400)
    home = min(client.nthreads())

    def make(block):
        assert distributed.get_worker().address == home
        return block

    rows = da.from_array(X, (50, 4))
    with dask.annotate(workers=[home]):
        rows = rows.map_blocks(make, meta=X[:0])
    assert_same_model(CARTClassifier(max_depth=1).fit(rows, y), CARTClassifier(max_depth=1).fit(X, y))


def test_a_shuffled_frame(client):
    X, y = numbers(400)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    table = dd.from_pandas(frame, npartitions=3).shuffle("y")
    model = CARTClassifier(max_depth=1).fit(table[list("abcd")], table["y"])
    assert_same_model(model, CARTClassifier(max_depth=1).fit(frame[list("abcd")], y))


@pytest.mark.parametrize(("share", "is_kept"), [(0.25, True), (1e-9, False)])
def test_partitions_are_kept_if_they_fit_and_then_released(client, tmp_path, monkeypatch, share, is_kept):
    def read(block):
        with (tmp_path / "reads").open("a") as log:
            log.write(".")
        return block

    replace(monkeypatch, "share of memory for kept rows", share)
    X, y = numbers(3000)
    with gathering("30 kB"):
        model = CARTClassifier(max_depth=4).fit(da.from_array(X, (500, 4)).map_blocks(read, meta=X[:0]), y)
    assert_same_model(model, CARTClassifier(max_depth=4).fit(X, y))
    assert ((tmp_path / "reads").stat().st_size == 2 * 6) == is_kept  # for the schema, and to encode them
    deadline = time.monotonic() + 60  # The scheduler hears of a release a moment later.
    while any(client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_error_on_a_worker_reaches_the_caller(client, tmp_path):
    def read_once(block):
        (tmp_path / repr(block[0, 0])).touch(exist_ok=False)
        return block

    X, y = numbers(600)
    with pytest.raises(FileExistsError):
        CARTClassifier().fit(da.from_array(X, (100, 4)).map_blocks(read_once, meta=X[:0]), y)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize("reads_before", [1, 41], ids=["schema", "search"])
def test_ctrl_c_stops_the_fit_and_leaves_the_client_usable(client, tmp_path, reads_before):
    X, y = numbers(4000)
    reads, pressed, released, caller = (
        tmp_path / "reads",
        tmp_path / "pressed",
        distributed.Event(),
        os.getpid(),
    )

    def read(block):
        """Read number `reads_before` presses Ctrl-C. It and the later reads wait for the fit to give way."""
        with reads.open("a") as log:
            log.write(".")
        if reads.stat().st_size >= reads_before:
            with suppress(FileExistsError):
                pressed.touch(exist_ok=False)
                os.kill(caller, SIGINT)
            released.wait(60)
            (tmp_path / "resumed").touch()
        return block

    with pytest.raises(KeyboardInterrupt) as interrupt:  # kept, as a notebook keeps its last traceback
        CARTClassifier().fit(da.from_array(X, (100, 4)).map_blocks(read, meta=X[:0]), y)
    assert not (tmp_path / "resumed").exists()  # The fit did not wait for the tasks that were running.
    released.set()
    check(CARTClassifier(max_depth=1), X, y, ends=[0.5])
    assert reads.stat().st_size < reads_before + 20  # A whole pass reads 40 partitions.
    assert not any(client.processing().values())
    del interrupt


@pytest.mark.parametrize("moment", ["search", "gather"])
def test_a_worker_killed_during_the_fit(client, tmp_path, monkeypatch, moment):
    replace(monkeypatch, "share of memory for kept rows", 0)
    X, y = numbers(6000)
    reads, killed = tmp_path / "reads", tmp_path / "killed"

    def fit(fatal_read):
        def read(block, block_id):
            if block_id[0] == 3:
                with reads.open("a") as log:
                    log.write(".")
                if reads.stat().st_size == fatal_read:
                    killed.write_text(str(os.getpid()))
                    os._exit(1)
            return block

        reads.write_text("")
        with gathering("150 kB"):
            return CARTClassifier(max_depth=4).fit(da.from_array(X, (750, 4)).map_blocks(read, meta=X[:0]), y)

    fatal_read = 2  # The first read infers the schema.
    if moment == "gather":
        fit(None)
        fatal_read = reads.stat().st_size
    workers = client.run(os.getpid).values()
    model = fit(fatal_read)
    assert int(killed.read_text()) in workers
    assert_same_model(model, CARTClassifier(max_depth=4).fit(X, y))
