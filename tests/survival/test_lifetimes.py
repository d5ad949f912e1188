"""The forms that a survival target may take, and the errors for the rest."""

from datetime import timedelta

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from support.lifetimes import censored

import fasttree as ft

X, Y = censored()
TABLE, NAMES = X.join(Y), ("days", "died")
MODELS = pytest.mark.parametrize("model", [ft.SurvivalTree(), ft.SurvivalForest(3, random_state=0)], ids=str)
FORMS = {
    "the time first": (X, Y[list(NAMES)]),
    "a structured array": (X, Y.to_records(index=False)),
    "a structured array with the time first": (X, Y[list(NAMES)].to_records(index=False)),
    "zeros and ones first": (X, Y.astype(int)),
    "a matrix": (X, Y[list(NAMES)].to_numpy(float)),
    "pairs": (X, list(zip(Y["died"].tolist(), Y["days"].tolist(), strict=True))),
    "nullable types": (X, Y.convert_dtypes()),
    "polars": (X, pl.from_pandas(Y)),
    "names": (TABLE, NAMES),
    "names with the event first": (TABLE, ["died", "days"]),
    "names in polars": (pl.from_pandas(TABLE), NAMES),
    "names in Arrow": (pa.Table.from_pandas(TABLE), NAMES),
    "names in a lazy frame": (pl.from_pandas(TABLE).lazy(), NAMES),
    "names in DuckDB": (duckdb.from_df(TABLE), NAMES),
}


@MODELS
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(model, form):
    expected, found = clone(model).fit(X, Y), clone(model).fit(*FORMS[form])
    assert list(found.feature_names_in_) == list(X)
    assert_array_equal(found.predict_survival(FORMS[form][0], [2, 9]), expected.predict_survival(X, [2, 9]))
    assert found.score(*FORMS[form]) == expected.score(X, Y)


def test_times_of_only_0_and_1_are_not_taken_for_the_event():
    y = Y.assign(days=(Y["days"] > 5) * 1)
    expected = ft.SurvivalTree().fit(X, y.assign(days=y["days"] * 9)).predict(X)
    for form in y, y[list(NAMES)], y[list(NAMES)].astype(int):
        assert_array_equal(ft.SurvivalTree().fit(X, form).predict(X), expected)


@MODELS
def test_durations(model):
    expected = clone(model).fit(X, Y).predict_survival(X, [2, 9.5])
    model = clone(model).fit(X, Y.assign(days=pd.to_timedelta(Y["days"], unit="D")))
    for times in (
        [timedelta(2), timedelta(9.5)],
        np.array([48, 228], "m8[h]"),
        pd.to_timedelta(["2D", "228h"]),
    ):
        assert_array_equal(model.predict_survival(X, times), expected)
    for time in timedelta(2), np.timedelta64(2, "D"), pd.Timedelta(days=2):
        assert_array_equal(model.predict_survival(X, time), expected[:, :1])
    with pytest.raises(ValueError, match="times holds numbers, but the model was fitted on durations"):
        model.predict_survival(X, [2])
    with pytest.raises(ValueError, match="y holds numbers, but the model was fitted on durations"):
        model.score(X, Y)


def with_cell(name, value):
    cells = Y[name].astype(object).mask(Y.index == 17, value)
    return Y.assign(**{name: cells.tolist()})


@MODELS
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (with_cell("days", -3), r"'days'.*negative time -3.* row 17"),
        (with_cell("days", np.nan), r"'days'.*NaN.* row 17"),
        (with_cell("days", np.inf), r"'days'.*inf.* row 17"),
        (with_cell("died", None), r"'died'.* row 17"),
        (with_cell("died", 2), r"'died'. holds the number 2.* row 17"),
        (Y.assign(died=Y["died"] + 1), r"'died'. holds the number 2.*status == 2"),
        (Y.assign(died=Y["died"].map({True: "dead", False: "alive"})), r"'died'. holds the text 'dead'"),
        (Y.assign(died=False), "no events"),
        (Y.assign(days=pd.to_datetime(Y["days"], unit="D")), r"'days'. holds the date.*Subtract"),
        (Y.astype({"days": str}), r"'days'. holds the text.*Convert"),
        (Y["days"], "y has 1 column, but a survival model needs a time and an event"),
        (Y.assign(more=1), "y has 3 columns"),
        (("days", "dead"), "'days'"),
        (None, "requires y"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_target_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, y)


def test_events_of_no_weight_are_none():
    with pytest.raises(ValueError, match="no events"):
        ft.SurvivalTree().fit(X, Y, ~Y["died"] * 1.0)


def test_one_name_given_twice_is_an_error():
    with pytest.raises(ValueError, match="'died' twice"):
        ft.SurvivalTree().fit(TABLE, ("died", "died"))


@pytest.mark.parametrize(
    "times", [[], [1, np.nan], None, ["soon"], [[1, 2], [3, 4]], [timedelta(1)]], ids=str
)
def test_bad_times_are_an_error(times):
    with pytest.raises(ValueError, match="times"):
        ft.SurvivalTree().fit(X, Y).predict_survival(X, times)


def test_rows_that_cannot_be_ranked_have_no_score():
    with pytest.raises(ValueError, match="none can be ranked"):
        ft.SurvivalTree().fit(X, Y).score(X, Y.assign(died=False))


@MODELS
def test_dask_collections_are_only_predicted(model):
    model, lazy = clone(model).fit(X, Y), dd.from_pandas(TABLE, npartitions=3)
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))
    assert_array_equal(model.predict_survival(lazy, [2, 9]).compute(), model.predict_survival(X, [2, 9]))
    for method in model.fit, model.score, model.scores:
        with pytest.raises(TypeError, match="only predicts on a Dask collection"):
            method(lazy, NAMES)


@pytest.mark.parametrize("kind", [ft.CARTRegressor, ft.C45Classifier, ft.RandomForestRegressor])
def test_the_other_estimators_point_here(kind):
    with pytest.raises(ValueError, match="use SurvivalTree or SurvivalForest"):
        kind().fit(X, Y.to_records(index=False))
