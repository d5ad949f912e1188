"""Times of day, UUIDs, periods and intervals mean the same in every container."""

import pickle
from datetime import UTC, datetime, time, timedelta
from uuid import UUID

import narwhals
import narwhals.stable.v1
import narwhals.stable.v2
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support.containers import CONTAINERS, frame, ignore_names
from support.encoded import DAY, NAN, columns, encode, read_one
from support.internals import read_levels, read_table

import fasttree as ft

SHOPS = [UUID(int=0xAB << 120), None, UUID(int=0xC), UUID(int=0xAB << 120)]


def hold(container, cells):
    """The cells in a container, unless the installed library has no type for them."""
    present = next(cell for cell in cells if cell is not None)
    if isinstance(present, UUID) and ("arrow" in container or container == "polars"):
        try:
            pa.array(cells)
        except pa.ArrowInvalid:
            pytest.skip("this pyarrow does not convert UUIDs")
    if (
        isinstance(present, pd.Period | pd.Interval)
        and container == "polars"
        and pl.__version__.startswith("1.")
    ):
        pytest.skip("before version 2, polars does not keep pandas' extension types")
    return CONTAINERS[container](cells)


@ignore_names
@pytest.mark.parametrize("container", CONTAINERS)
def test_times_of_day(container):
    X = hold(container, [time(6), None, time(23, 59, 59, 999_999), time(0)])
    assert read_table(X)[0].features[0].kind == "time"
    assert_array_equal(columns(encode(read_table([[time(1)]])[0], X)), [[DAY / 4, NAN, DAY - 1, 0]])


@pytest.mark.parametrize("dtype", [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")])
def test_times_in_any_unit(dtype):
    feature, values = read_one(pa.array([time(1), time(12), None], dtype)[1:])
    assert feature.kind == "time"
    assert_array_equal(values, [DAY / 2, NAN])


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.C45Classifier, ft.ID3Classifier])
def test_a_tree_on_times(estimator, tmp_path):
    X, y = frame([time(6), time(8, 30), time(17), time(19)] * 2), [0, 0, 1, 1] * 2
    model = estimator().fit(X, y)
    model.save(tmp_path / "model.json")
    for same in model, ft.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert same.predict(X).tolist() == y
        assert ("12:45:00" if estimator is ft.CARTClassifier else "08:30:00") in same.to_text()


def test_times_are_not_durations_and_have_no_zone():
    with pytest.raises(ValueError, match=r"holds times of day, such as 06:30:00 at row 0.*on durations"):
        encode(read_table([[timedelta(1)]])[0], [[time(6, 30)]])
    with pytest.raises(ValueError, match="mixes dates with times of day: row 2"):
        read_table([[time(1)], [time(2)], [datetime(2020, 1, 1)]])
    with pytest.raises(TypeError, match=r"02:00:00\+00:00 at row 1, a time of day with a time zone"):
        read_table([[time(1)], [time(2, tzinfo=UTC)]])


@ignore_names
@pytest.mark.parametrize("container", CONTAINERS)
def test_uuids(container):
    X = hold(container, SHOPS)
    schema, _ = read_table(frame(SHOPS))
    assert schema.features[0].source == "uuid"
    assert schema.features[0].levels == (
        "00000000-0000-0000-0000-00000000000c",
        "ab000000-0000-0000-0000-000000000000",
    )
    assert_array_equal(columns(encode(schema, X)), [[1, -1, 0, 1]])
    own, encoded = read_table(X)
    assert_array_equal(columns(encode(own, frame(SHOPS))), columns(encoded))


@pytest.mark.parametrize("spell", [str, lambda u: str(u).upper(), lambda u: u.hex, lambda u: u.bytes])
def test_a_uuid_is_its_text_and_its_bytes(spell):
    tables = frame(SHOPS), frame([shop and spell(shop) for shop in SHOPS])
    for fitted, given in tables, tables[::-1]:
        schema, encoded = read_table(fitted, categorical_features=["c"])
        assert_array_equal(columns(encode(schema, given)), columns(encoded))
        with pytest.raises(ValueError, match="did not see"):
            encode(schema, frame([UUID(int=5)]))


@ignore_names
@pytest.mark.parametrize("container", CONTAINERS)
def test_periods_are_their_starts(container):
    X = hold(container, [pd.Period("1970-02"), None, pd.Period("1969-12"), pd.Period("1970-02")])
    assert read_table(X)[0].features[0].kind == "datetime"
    schema, _ = read_table(frame(pd.period_range("2020-01", periods=2, freq="M")))
    assert_array_equal(columns(encode(schema, X)), [[31 * DAY, NAN, -31 * DAY, 31 * DAY]])


@ignore_names
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("fitted", "given"), [(int, float), (float, int)])
def test_intervals_are_matched_by_value(container, fitted, given):
    schema, _ = read_table(frame(pd.cut([5, 30], list(map(fitted, [0, 18, 65])))))
    assert schema.features[0].source == "interval"
    young, old = pd.Interval(given(0), given(18)), pd.Interval(given(18), given(65))
    cells = [old, None, young, old]
    assert_array_equal(columns(encode(schema, hold(container, cells))), [[1, -1, 0, 1]])
    assert_array_equal(columns(encode(schema, frame([str(old), str(young)]))), [[1, 0]])
    for other in pd.Interval(0, 18, "left"), pd.Interval(0, 18.5):
        with pytest.raises(ValueError, match="did not see"):
            encode(schema, frame([other]))


def test_intervals_of_instants_in_another_zone():
    breaks = pd.date_range("2020-01-01", periods=3, tz="UTC")
    schema, _ = read_table(frame(pd.IntervalIndex.from_breaks(breaks)))
    X = frame(pd.IntervalIndex.from_breaks(breaks.tz_convert("Asia/Tokyo")))
    assert_array_equal(columns(encode(schema, X)), [[0, 1]])
    try:
        table = pa.table(X)
    except TypeError:
        pytest.skip("this pandas does not convert intervals with a time zone to Arrow")
    assert_array_equal(columns(encode(schema, table)), [[0, 1]])


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("spell", [int, "L{:03}".format])
def test_dictionaries_that_together_outgrow_their_codes(spell, ordered):
    parts = [range(200, 100, -1), range(200, 100, -1), range(150, 50, -1), range(0), range(100)]
    lists = [[*map(spell, part), None] for part in parts]
    dtype = pa.array([spell(0)]).type
    array = pa.chunked_array(
        pa.DictionaryArray.from_arrays(
            pa.array([*range(len(cells)), None], pa.int8()), pa.array(cells, dtype), ordered=ordered
        )
        for cells in lists
    )
    cells = [cell for part in lists for cell in [*part, None]]
    feature, codes = read_one(array)
    assert feature.levels == tuple(map(spell, [*range(200, 50, -1), *range(51)] if ordered else range(201)))
    assert [None if code < 0 else feature.levels[int(code)] for code in codes] == cells
    assert len(set(read_levels(array, "x", None))) == len(set(cells))


@pytest.mark.parametrize("nw", [narwhals, narwhals.stable.v1, narwhals.stable.v2])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narwhals_frames_and_series(nw, make):
    data = nw.from_native(make({"c": ["a", "b", "a"], "y": [0, 1, 0], "w": [1, 2, 3]}), eager_only=True)
    model = ft.CARTClassifier().fit(data.select("c"), data["y"], data["w"])
    assert model.predict(data).tolist() == [0, 1, 0]
    assert ft.CARTClassifier().fit(data, "y", "w").to_text() == model.to_text()
    if make is pl.DataFrame:
        assert model.predict(data.lazy()).tolist() == [0, 1, 0]
    else:  # narwhals only pretends that these are lazy, and has no stream of them.
        with pytest.raises(TypeError, match=r"Collect it.*Arrow stream"):
            model.predict(data.lazy())


@pytest.mark.parametrize("version", ["0.20.31", "1.0.0"])
def test_a_polars_that_can_crash_is_refused(monkeypatch, version):
    monkeypatch.setattr(pl, "__version__", version)
    with pytest.raises(ImportError, match=rf"polars {version}.*1\.1 or later"):
        ft.CARTClassifier().fit(pl.DataFrame({"x": [1, 0]}), [0, 1])
