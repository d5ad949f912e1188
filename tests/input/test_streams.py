"""A lazy table gives what the same table gives in memory, whatever its source and its batches."""

import gc
import sys
import warnings
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from uuid import UUID

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedKFold
from support.internals import replace
from support.saved import Saved

import fasttree as ft

N_ROWS = 900


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    replace(monkeypatch, "rows in a batch", 64)


def awkward(seed=0, n=N_ROWS):
    """Each column has a run of nulls that fills a batch, and values that first occur late in it."""
    rng = np.random.default_rng(seed)
    score = np.zeros(n)

    def column(value_of, dtype, n_values=30):
        codes = rng.integers(0, 1 + np.arange(n) * n_values // n)
        score[:] += rng.normal(size=n_values)[codes] + np.sin(codes)
        is_null = rng.random(n) < 0.05
        is_null[(start := rng.choice([0, n // 2, n - 150])) : start + 150] = True
        return pa.array(
            [None if null else value_of(int(c)) for c, null in zip(codes, is_null, strict=True)], dtype
        )

    columns = {
        "text": column(lambda c: f"level {c} of a name that is too long to lie in a view", pa.string(), 200),
        'a "*" b': column(lambda c: "é" * c, pa.large_string(), 5),
        "^.*$": column(lambda c: c / 7, pa.float64()),
        "single": column(lambda c: c / 7, pa.float32()),
        "growing": column(lambda c: (-3) ** c, pa.int64()),
        "unsigned": column(lambda c: 2**c, pa.uint32()),
        "flag": column(lambda c: c > 0, pa.bool_(), 2),
        "day": column(lambda c: date(2020, 1, 1) + timedelta(c), pa.date32()),
        "moment": column(lambda c: 10**15 + c * 10**9, pa.timestamp("us", "UTC")),
        "clock": column(lambda c: time(c % 24, c), pa.time64("us")),
        "money": column(lambda c: Decimal(c * 101) / 100, pa.decimal128(12, 2)),
        "bytes": column(lambda c: b"b%d" % c, pa.binary(), 6),
        "spelled": column(lambda c: f"{c}.5" if c else "n/a", pa.string()),
        "whole": pa.array(rng.integers(0, 300, n)),
    }
    labels = {
        "y": np.where(score > np.median(score), "high", "low"),
        "amount": score,
        "w": rng.integers(1, 4, n) * ((np.arange(n) < 200) | (np.arange(n) > 400)),
        "site": rng.choice(list("abcdefg"), n),
    }
    return pa.table(columns | labels)


LABELS = ["y", "amount", "w", "site"]


class Bare:
    """Anything that has the protocol. It counts how often it is read."""

    def __init__(self, table, size):
        self.reader, self.n_reads = reader_of(table, size), 0

    def __arrow_c_stream__(self, requested_schema=None):
        self.n_reads += 1
        return self.reader.__arrow_c_stream__(requested_schema)


def reader_of(table, size):
    batches = [part for batch in table.to_batches(size) for part in (batch[:0], batch)]
    return pa.RecordBatchReader.from_batches(table.schema, batches)


def written(table, size, folder):
    folder = folder / str(len(list(folder.iterdir())))
    folder.mkdir()
    for number, part in enumerate([table[: len(table) // 3], table[:0], table[len(table) // 3 :]]):
        pq.write_table(part, folder / f"{number}.parquet", row_group_size=size)
    return folder


@cache
def shared_connection():
    """In DuckDB 1.2, a relation does not keep its connection open."""
    return duckdb.connect().execute("SET TimeZone = 'UTC'")


def relation_of(folder):
    return shared_connection().read_parquet(str(folder / "*.parquet"))


SOURCES = {
    "polars": lambda table, size, folder: pl.scan_parquet(written(table, size, folder)),
    "narwhals": lambda table, size, folder: nw.from_native(pl.from_arrow(table).lazy()),
    "duckdb": lambda table, size, folder: relation_of(written(table, size, folder)),
    "dataset": lambda table, size, folder: ds.dataset(written(table, size, folder)),
    "scanner": lambda table, size, folder: ds.dataset(written(table, size, folder)).scanner(batch_size=size),
    "reader": lambda table, size, folder: reader_of(table, size),
    "protocol": lambda table, size, folder: Bare(table, size),
}


@pytest.fixture(params=SOURCES)
def lazy(request, tmp_path):
    return lambda table, size=50: SOURCES[request.param](table, size, tmp_path)


def features_of(table, *kept):
    return table.drop_columns([name for name in LABELS if name not in kept])


def assert_same_model(model, expected):
    ours, theirs = Saved(model), Saved(expected)
    for key in "nodes", "levels", "counts", "values":
        np.testing.assert_equal(ours[key], theirs[key], err_msg=key)
    assert model.to_text() == expected.to_text()
    assert model.to_sql("t", dialect="duckdb") == expected.to_sql("t", dialect="duckdb")


TREES = {
    "cart": ft.CARTClassifier(category_penalty=0),
    "regression": ft.CARTRegressor(min_samples_leaf=4, categorical_features=["whole"]),
    "c45": ft.C45Classifier(prune=None),
    "id3": ft.ID3Classifier(max_depth=2),
}


@pytest.mark.filterwarnings("ignore:Column 'whole'")
@pytest.mark.parametrize(("seed", "size"), [(0, 7), (1, 37), (2, 300), (3, 10_000)])
@pytest.mark.parametrize("name", TREES)
def test_every_source_and_batch_size_gives_the_same_tree(lazy, name, seed, size):
    table, model = awkward(seed), clone(TREES[name]).set_params(on_unseen="ignore")
    target = "y" if is_classifier(model) else "amount"
    expected = clone(model).fit(features_of(table), table[target], table["w"])
    model.fit(lazy(features_of(table, target, "w"), size), target, "w")
    assert expected.get_n_leaves() > 3
    assert_same_model(model, expected)
    assert_array_equal(model.predict(lazy(table, size)), expected.predict(table))


@pytest.mark.parametrize("dtype", [pl.Enum(["z", "b", "unused", "a"]), pl.Categorical, pl.Int128])
def test_polars_types_are_those_of_the_collected_frame(dtype):
    cells = [3, 1, None, 2] if dtype == pl.Int128 else ["a", "b", None, "z"]
    frame = pl.DataFrame({"c": pl.Series(cells, dtype=dtype), "y": [0, 1, 1, 0]})[np.arange(400) // 100]
    expected = ft.CARTClassifier().fit(frame.select("c"), frame["y"])
    assert_same_model(ft.CARTClassifier().fit(frame.lazy(), "y"), expected)


@pytest.mark.parametrize("ordered", [False, True])
def test_dictionaries_may_differ_between_batches(ordered):
    rng, chunks, cells = np.random.default_rng(0), [], []
    for _ in range(12):
        levels = rng.permutation([f"level {k}" for k in range(300)] + [None])[: rng.integers(1, 120)]
        codes = rng.integers(0, len(levels), 100).astype(np.int8)
        chunks.append(pa.DictionaryArray.from_arrays(codes, pa.array(levels, pa.string()), ordered=ordered))
        cells += levels[codes].tolist()
    y = [cell is None or cell.endswith("7") for cell in cells]
    table = pa.table({"c": pa.chunked_array(chunks), "y": y})
    model = ft.CARTClassifier(category_penalty=0).fit(reader_of(table, 100), "y")
    assert_same_model(model, clone(model).fit(table.select(["c"]), y))
    assert model.predict({"c": cells}).tolist() == y


def test_rare_types_and_columns_of_nothing():
    ids = pa.array(
        [UUID(int=k % 3).bytes for k in range(300)], pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)
    )
    table = pa.table({"id": ids, "null": pa.nulls(300), "empty": pa.nulls(300, pa.string())})
    y = np.arange(300) % 3
    assert_same_model(ft.CARTClassifier().fit(reader_of(table, 70), y), ft.CARTClassifier().fit(table, y))


# Every method


def call(model, method, X, table):
    y = "y" if table is None else table["y"]
    w = "w" if table is None else table["w"]
    arguments = {
        "force_split": ((y,), {"node": 0, "feature": "day", "sample_weight": w}),
        "competitors": ((y,), {"sample_weight": w}),
        "pruned": None,
        **dict.fromkeys(
            ["score", "validate", "rules", "to_html", "reestimated", "oob_importances"], ((y, w), {})
        ),
    }.get(method, ((), {}))
    if arguments is None:
        return model.pruned(X=X, y=y, sample_weight=w).to_text()
    result = getattr(model, method)(X, *arguments[0], **arguments[1])
    return result.to_text() if hasattr(result, "to_text") else result


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, tuple):
        assert_same(found[0], expected[0])
    elif hasattr(expected, "toarray"):
        assert_array_equal(found.toarray(), expected.toarray())
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-12)
    else:
        assert np.asarray(found).astype(str).tolist() == np.asarray(expected).astype(str).tolist()


SHARED = ["predict", "predict_proba", "predict_log_proba", "apply", "decision_path", "score", "shap_values"]
OF_TREES = ["validate", "rules", "to_html", "explain", "pruned", "reestimated", "force_split", "competitors"]
METHODS = [("tree", m) for m in SHARED + OF_TREES] + [("forest", m) for m in [*SHARED, "oob_importances"]]


@pytest.fixture(scope="module")
def models():
    table = awkward()
    kinds = {"tree": ft.CARTClassifier(max_depth=4), "forest": ft.RandomForestClassifier(3, max_depth=4)}
    for model in kinds.values():
        model.set_params(on_unseen="ignore").fit(features_of(table), table["y"], table["w"])
    return kinds


@pytest.mark.parametrize(("kind", "method"), METHODS)
def test_every_method_reads_a_stream_once_and_takes_names(models, kind, method):
    table = awkward()
    expected = call(models[kind], method, table, table)
    for given in None, table:
        source = Bare(table, 70)
        assert_same(call(models[kind], method, source, given), expected)
        assert source.n_reads == 1
    assert_same(call(models[kind], method, table, None), expected)


def test_forests_quantiles_paths_and_several_outputs(lazy):
    table = awkward()
    X, amounts = features_of(table), np.c_[table["amount"], table["w"]]
    forest = ft.RandomForestRegressor(2, warm_start=True, random_state=0)
    expected = (
        clone(forest).set_params(n_estimators=4).fit(X, table["amount"]).predict_quantiles(X, [0.2, 0.9])
    )
    for n_trees in 2, 4:
        forest.set_params(n_estimators=n_trees).fit(lazy(features_of(table, "amount")), "amount")
    assert_array_equal(forest.predict_quantiles(lazy(table), [0.2, 0.9]), expected)
    model = ft.CARTClassifier(max_depth=3).fit(lazy(X), amounts > 1)
    assert_array_equal(model.predict_proba(lazy(X)), model.predict_proba(X))
    path = model.cost_complexity_pruning_path(lazy(features_of(table, "y")), "y")
    assert_same(path, model.cost_complexity_pruning_path(X, table["y"]))
    medians = ft.CARTRegressor(criterion="absolute_error", max_depth=2).fit(X, table["amount"])
    assert_same(medians.validate(lazy(table), "amount"), medians.validate(X, table["amount"]))


@pytest.mark.parametrize("source", ["polars", "duckdb"])
def test_only_the_tested_columns_are_read(source):
    table = pa.table({"x": np.arange(300) % 7, "y": np.arange(300) % 7 > 2, "other": ["text"] * 300})
    model = ft.CARTClassifier().fit(table, "y")
    if source == "polars":
        X = pl.from_arrow(table).lazy().with_columns(pl.col("other").cast(pl.Int64))
    else:
        X = duckdb.from_arrow(table).project("x, y, CAST(other AS INTEGER) AS other")
    assert_array_equal(model.predict(X), table["y"])
    assert model.validate(X, "y")["n"].sum() == 300
    with pytest.raises(Exception, match="text"):
        clone(model).fit(X, "y")


@pytest.mark.parametrize("method", ["fit", "predict", "validate"])
def test_batches_are_let_go_as_they_are_read(method):
    held = []

    def batches():
        for start in range(0, 20_000, 500):
            gc.collect(0)
            held.append(pa.total_allocated_bytes())
            rows = range(start, start + 500)
            yield pa.record_batch(
                {"x": [row / 3 for row in rows], "y": [f"class {row % 2:100}" for row in rows]}
            )

    schema = next(batches()).schema
    model = ft.CARTClassifier(max_depth=2).fit(pa.Table.from_batches([next(batches())]), "y")
    held.clear()
    getattr(model, method)(
        pa.RecordBatchReader.from_batches(schema, batches()), *["y"] * (method != "predict")
    )
    assert max(held) - min(held) < 4 * 500 * 120  # which is a tenth of the table


# Names


@pytest.mark.parametrize(
    "make",
    [
        lambda table: table,
        pl.from_arrow,
        lambda table: table.to_pandas(),
        lambda table: table.to_pydict(),
        lambda table: table.to_pylist(),
        lambda table: table.to_pandas().to_records(index=False),
        lambda table: reader_of(table, 100),
    ],
)
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_name_serves_as_the_target_the_weights_or_the_groups(make, cv):
    table = awkward().select(["y", "^.*$", "w", "whole", "site"])
    model = ft.CARTClassifier(prune="cv", cv=cv, risk="impurity")
    X, y, w, groups = table.select([1, 3]), *(table[name].to_numpy() for name in ("y", "w", "site"))
    expected = clone(model).fit(X, y, w, groups=groups)
    model.fit(make(table), "y", "w", groups="site")
    assert model.feature_names_in_.tolist() == ["^.*$", "whole"]
    assert_array_equal(model.pruning_table_["cv_loss"], expected.pruning_table_["cv_loss"])
    assert model.score(make(table), "y", "w") == expected.score(X, y, w)


def test_a_named_target_keeps_its_type_and_suits_a_splitter(lazy):
    table = pa.table({"x": np.arange(300) % 7, "y": np.arange(300) % 7 // 3})
    model = ft.CARTClassifier(prune="cv", cv=StratifiedKFold(3)).fit(lazy(table), "y")
    assert model.classes_.dtype == np.int64
    assert model.get_n_leaves() == 3


def test_a_feature_of_a_fitted_model_may_weigh_its_rows(lazy):
    table = pa.table({"x": np.arange(300) % 7, "y": np.arange(300) % 5 > 2})
    model = ft.CARTClassifier().fit(table, "y")
    assert model.score(lazy(table), "y", "x") == model.score(table, table["y"], table["x"])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((3, 2)), "y names the column 'late', but X has no column names"),
        (pd.DataFrame({"x": [1], "Late": [1]}), "y names 'late', which is not a column. Did you mean 'Late'"),
        (pl.LazyFrame({"x": [1], "Late": [1]}), "Did you mean 'Late'"),
        (pd.DataFrame([[1, 1, 1]], columns=["x", "late", "late"]), "2 columns named 'late'"),
        (pl.LazyFrame({"late": [1]}), r"0 feature\(s\)"),
    ],
)
def test_bad_names(X, message):
    with pytest.raises(ValueError, match=message):
        ft.CARTClassifier().fit(X, "late")


# Messages


def outcome(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            action()
        except (ValueError, TypeError) as error:
            return [f"{type(error).__name__}: {error}"]
    return [str(warning.message) for warning in caught]


def plain(**changed):
    rows = np.arange(500)
    columns = {"town": [f"town {k}" for k in rows % 5], "x": rows % 11 / 2, "w": [1.0] * 500}
    columns["y"] = ["yes" if k else "no" for k in (rows % 5 > 1) ^ (rows % 11 > 4)]
    for name, change in changed.items():
        columns[name] = [change(row, cell) for row, cell in enumerate(columns[name])]
    return pa.table(columns)


FAULTS = {
    "unseen levels": plain(town=lambda row, cell: "Oz" if row in (333, 480) else cell),
    "text among numbers": plain(x=lambda row, cell: "many" if row == 300 else str(cell)),
    "dates for numbers": plain(x=lambda row, cell: date(2020, 1, 1) if row > 290 else None),
    "a missing label": plain(y=lambda row, cell: None if row == 410 else cell),
    "a negative weight": plain(w=lambda row, cell: -cell if row == 270 else cell),
    "no weight": plain(w=lambda row, cell: 0.0),
    "an identifier": plain(town=lambda row, cell: f"id {row}"),
    "two spellings": plain(town=lambda row, cell: cell.upper() if row == 444 else cell),
    "an absent column": plain().drop_columns("x"),
    "a list": plain(x=lambda row, cell: [cell]),
}


@pytest.mark.parametrize("on_unseen", ["warn", "error"])
@pytest.mark.parametrize("fault", FAULTS)
def test_warnings_and_errors_are_those_of_the_table_in_memory(fault, on_unseen):
    table, model = FAULTS[fault], ft.CARTClassifier(on_unseen=on_unseen).fit(plain(), "y", "w")
    X, y, w = table.drop_columns(["y", "w"]), table["y"], table["w"]
    expected = [outcome(lambda: clone(model).fit(X, y, w)), outcome(lambda: model.predict(X))]
    expected += [outcome(lambda: model.validate(X, y, w))] * 2
    assert any(expected)
    assert expected == [
        outcome(lambda: clone(model).fit(reader_of(table, 50), "y", "w")),
        outcome(lambda: model.predict(reader_of(X, 50))),
        outcome(lambda: model.validate(reader_of(table, 50), "y", "w")),
        outcome(lambda: model.validate(reader_of(X, 50), y, w)),
    ]


@pytest.mark.parametrize("n_labels", [100, 501])
def test_labels_in_memory_must_match_the_streams_rows(n_labels):
    model = ft.CARTClassifier().fit(plain(), "y")
    for method in model.validate, model.fit, model.score:
        with pytest.raises(ValueError, match=f"y has {n_labels} entries but X has 500 rows"):
            method(reader_of(plain(), 50), ["yes"] * n_labels)


def test_a_stream_of_no_rows_is_refused(lazy):
    model = ft.CARTClassifier().fit(plain(), "y")
    for method, *y in [(model.fit, "y"), (model.validate, "y"), (model.predict,), (model.explain,)]:
        with pytest.raises(ValueError, match=r"Found X with 0 sample\(s\)"):
            method(lazy(plain()[:0]), *y)


def test_empty_rows_are_left_out(lazy):
    table = pa.concat_tables([plain(), pa.Table.from_pylist([{}] * 200, plain().schema)])
    model = ft.CARTClassifier().fit(lazy(table), "y", "w")
    assert_same_model(model, ft.CARTClassifier().fit(plain(), "y", "w"))
    assert model.validate(lazy(table), "y")["n"].sum() == 500


def test_a_second_query_is_refused_as_the_target(lazy):
    model = ft.CARTClassifier().fit(plain(), "y")
    for method in model.fit, model.validate:
        with pytest.raises(TypeError, match=r"need not come in the order.*give that column's name as y"):
            method(lazy(plain()), lazy(plain().select(["y"])))


@pytest.mark.parametrize("error", [OSError("The disk is gone."), KeyboardInterrupt()])
def test_a_stream_that_fails_midway_raises_its_error_and_leaves_the_old_model(error):
    def batches():
        yield from plain().to_batches(100)
        raise error

    model = ft.CARTClassifier(max_depth=1).fit(plain(), "y")
    before = model.to_text()
    with pytest.raises(type(error)):
        model.set_params(max_depth=3).fit(pa.RecordBatchReader.from_batches(plain().schema, batches()), "y")
    assert model.to_text() == before


def test_a_failed_read_leaves_its_connection_free():
    connection, model = duckdb.connect(), ft.CARTClassifier().fit(plain(), "y", "w")
    relation = connection.sql("SELECT 'town 1' AS town, 'many' AS x FROM range(5000000)")
    with pytest.raises(ValueError, match="'many' at row 0") as failure:
        model.predict(relation)
    assert connection.sql("SELECT 1").fetchall() == [(1,)]
    assert failure.traceback  # It still holds the frames that were reading.


def test_without_pyarrow_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r"\.\[arrow\]"):
        ft.CARTClassifier().fit(pl.LazyFrame({"x": [1], "y": [1]}), "y")


def test_objects_cannot_come_from_a_lazy_frame():
    frame = pl.LazyFrame({"x": pl.Series(["a", 1], dtype=pl.Object), "y": [0, 1]})
    with pytest.raises(TypeError, match="'x' of a LazyFrame has the unsupported type Object"):
        ft.CARTClassifier().fit(frame, "y")


@pytest.mark.parametrize("make", [lambda table: table, lambda table: reader_of(table, 50)])
def test_the_bars_count_the_tables_own_rows(make, capsys):
    ft.CARTClassifier(verbose=True, prune="cv", cv=0.2).fit(make(plain()), "y")
    last = [line.split("\r")[-1] for line in capsys.readouterr().err.split("\n")]
    assert last[0].startswith("Reading: 500 rows")
    assert last[1].startswith("Growing: 100%")
    assert "500/500" in last[1]
