"""Rows and tables that are made of dicts, and tables of one row."""

import json
from datetime import time

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from support.varied import answers, fitted

import fasttree as ft

X = pd.DataFrame({"carrier": list("AABBCC"), "wind": [1, 9, 1, 9, 1, 9], "unused": 0.0})
LATE = [0, 1, 0, 0, 1, 1]


@pytest.fixture(scope="module")
def model():
    return ft.CARTClassifier(category_penalty=0).fit(X, LATE)


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def one_row_tables(frame, container):
    if container == "dict":
        return records(frame)
    if container == "pandas":
        return [frame[i : i + 1] for i in range(len(frame))]
    return pytest.importorskip("polars").from_pandas(frame).iter_slices(1)


@pytest.mark.parametrize("container", ["dict", "pandas", "polars"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", ["surrogates", "outputs", "c45", "id3"])
def test_a_row_alone_is_answered_as_in_its_table(recipe, seed, container):
    model, _, _, rows = fitted(recipe, seed, n=100)
    rows = rows[::7]
    alone = [answers(model, row) for row in one_row_tables(rows, container)]
    for output, expected in answers(model, rows).items():
        assert [said[output][0] for said in alone] == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", ["cart", "c45"])
def test_every_layout_of_dicts_is_the_frame(recipe, seed):
    model, X, _, rows = fitted(recipe, seed, n=100)
    complete = X.notna().all()
    without_gaps = [
        {key: cell for key, cell in row.items() if cell is not None or complete[key]} for row in records(rows)
    ]
    for table in records(rows), without_gaps, rows.to_dict("list"), rows.to_dict("series"), rows.to_dict():
        assert answers(model, table) == answers(model, rows)


@pytest.mark.parametrize("orient", ["records", "list", "series", "dict"])
def test_fitting_on_dicts(orient):
    frame, y = pd.concat([X] * 5, ignore_index=True), LATE * 5
    on_dicts, on_frame = (
        ft.CARTClassifier(prune="cv", cv=KFold(3)).fit(table, y) for table in (frame.to_dict(orient), frame)
    )
    assert on_dicts.feature_names_in_.tolist() == list(X)
    assert on_dicts.to_text() == on_frame.to_text()
    assert on_dicts.get_n_leaves() > 2


def test_a_dict_needs_only_the_tested_columns_in_any_order(model):
    assert model.predict({"wind": 9, "id": [1, 2], "carrier": "A"}).tolist() == [1]
    assert model.predict([{"wind": 9, "carrier": "A", "unused": "text"}] * 2).tolist() == [1, 1]
    for lacking in {"carrier": "A", "Wind": 9}, [{"carrier": "A"}] * 2, {"carrier": ["A", "B"]}:
        with pytest.raises(ValueError, match=r"Row 0 of X has no key 'wind'.*Give None"):
            model.predict(lacking)
    with pytest.raises(ValueError, match="Row 1 of X has no key 'wind'"):
        model.predict([{"carrier": "A", "wind": 9}, {"carrier": "A", "Wind": 9}])


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.C45Classifier, ft.ID3Classifier])
def test_an_absent_key_is_missing_if_the_column_had_missing_values(estimator):
    rows = [{"income": 10}, {"income": 90}, {}] * 4
    model = estimator().fit(rows, ["no", "yes", "refer"] * 4)
    expected = model.predict_proba({"income": None}).tolist()
    for table in {}, {"other": 1}, [{}], [{}, {"other": 1}], [{}, {"income": 10}]:
        assert model.predict_proba(table)[:1].tolist() == expected


def test_keys_that_the_model_does_not_know_are_never_read(model):
    class Row(dict):
        def get(self, key):
            asked.add(key)
            return self[key]

    asked = set()
    model.predict([Row(carrier="A", wind=9, **{f"tag{i}": 1}) for i in range(50)])
    assert asked == {"carrier", "wind"}


@pytest.mark.parametrize("gap", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT])
def test_a_gap_in_a_dict(model, gap):
    expected = model.apply(pd.DataFrame({"carrier": [None, "A"], "wind": [9, None], "unused": 0}))
    assert [*model.apply({"carrier": gap, "wind": 9}), *model.apply({"carrier": "A", "wind": gap})] == [
        *expected
    ]


@pytest.mark.parametrize("as_table", [lambda row: row, lambda row: pd.DataFrame([row])])
def test_one_row_gets_the_messages_of_a_table(model, as_table):
    with pytest.warns(UserWarning, match="'carrier' holds 'D' at row 0"):
        unseen = model.apply(as_table({"carrier": "D", "wind": 9, "unused": 0}))
    assert unseen == model.apply({"carrier": None, "wind": 9})
    with pytest.raises(ValueError, match=r"'wind' holds text, such as 'nine'"):
        model.predict(as_table({"carrier": "A", "wind": "nine", "unused": 0}))


def test_a_number_in_a_dict_finds_the_level_that_spells_it():
    model = ft.CARTClassifier(categorical_features=["code"]).fit({"code": ["007", "x", "2"]}, [0, 1, 2])
    assert [model.predict({"code": code})[0] for code in (7, 2.0, "x")] == [0, 2, 1]


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.ID3Classifier])
@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2020-02-27", periods=4).date,
        pd.date_range("1969-12-31 23:59:59.999998", periods=4, freq="us"),
        pd.date_range("2021-11-07", periods=4, freq="h", tz="America/New_York"),  # The offset changes.
        [time(0), time(9, 30), time(9, 30, 0, 1), time(23)],
    ],
    ids=["dates", "datetimes", "zoned", "times"],
)
def test_iso_text_stands_for_dates_and_times(estimator, values):
    frame = pd.DataFrame({"at": values})
    model = estimator().fit(frame, range(4))
    ours = [{"at": value.isoformat()} for value in values]
    for rows in ours, json.loads(frame.to_json(orient="records", date_format="iso", date_unit="us")):
        assert model.predict(rows).tolist() == [model.predict(row)[0] for row in rows] == [0, 1, 2, 3]
        assert model.predict(pd.DataFrame(rows)).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=r"such as '31/01/2020'.*ISO 8601"):
        model.predict({"at": "31/01/2020"})


@pytest.mark.parametrize("unit", ["us", "ns"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_datetime_in_a_dict_is_exact_in_each_of_its_forms(zone, unit):
    steps = pd.to_timedelta([-(10**15), -1, 0, 1, 10**15], "us")
    moments = (pd.Timestamp("1969-12-31", tz=zone) + steps).as_unit(unit)
    model = ft.CARTRegressor().fit(pd.DataFrame({"at": moments}), np.arange(5))
    for expected, moment in enumerate(moments):
        forms = [moment, moment.to_pydatetime(), moment.isoformat()]
        forms.append(moment.tz_convert("Asia/Tokyo") if zone else moment.to_datetime64())
        assert [model.predict({"at": form})[0] for form in forms] == [expected] * 4


def test_text_without_an_offset_is_not_taken_for_a_zoned_time():
    at = pd.DataFrame({"at": pd.date_range("2021-01-01", periods=2, tz="Asia/Tokyo")})
    with pytest.raises(ValueError, match=r"without a time zone.*with a time zone"):
        ft.CARTClassifier().fit(at, [0, 1]).predict({"at": "2021-01-01T12:00"})


@pytest.mark.parametrize("training", [np.array([[0, 0], [0, 1]]), pd.DataFrame([[0, 0], [0, 1]])])
@pytest.mark.parametrize("key", [1, "1", "x1"])
def test_keys_for_columns_without_names(training, key):
    assert ft.CARTClassifier().fit(training, [0, 1]).predict({key: 1}).tolist() == [1]


def test_dicts_that_are_no_table(model):
    with pytest.raises(ValueError, match="Column 'wind' of X has 1 values, but column 'carrier' has 2"):
        model.predict({"carrier": ["A", "B"], "wind": [1]})
    with pytest.raises(ValueError, match=r"Row 1 of X is \['A', 9\], but row 0 is a dict"):
        model.predict([{"carrier": "A", "wind": 9}, ["A", 9]])
    with pytest.raises((TypeError, ValueError), match="'wind'"):
        model.predict({"carrier": "A", "wind": [1, 9]})
    with pytest.raises(ValueError, match="no key"):
        model.predict({})


def test_views_take_a_dict(model):
    row = {"carrier": "A", "wind": 9, "unused": 0}
    assert str(model.explain(row)) == str(model.explain(X[1:2]))
    assert model.competitors(X.to_dict("records"), LATE, node=0) is not None
