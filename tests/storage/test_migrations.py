"""Earlier formats open through migrations, and no file has an integer that a JSON reader would round."""

import copy
import json
import pickle
from datetime import timedelta
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from formats.record import FOLDER
from support.internals import VERSION, migrate
from support.saved import Saved

import fasttree as ft

BIG = 2**53 + 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def as_format_1(path):
    """Rewrite a file with bare integers, and without the keys that later formats added."""

    def earlier(record):
        record.pop("source", None)
        record.pop("criterion_parameter", None)
        if "nodes" in record:
            for key in "shrinkage", "gaps", "target_name", "is_class_weighted", "cutoff":
                record.pop(key, None)
            for key in "class_totals", "means", "unconstrained", "level_order", "advised_prune", "lifetimes":
                record.pop(key, None)
        return int(record["int"]) if "int" in record else record

    path.write_text(json.dumps(json.loads(path.read_text(), object_hook=earlier) | {"version": 1}))


@pytest.mark.parametrize("name", ["c45", "cart_classifier", "cart_regressor", "id3"])
@pytest.mark.parametrize("version", "12")
def test_a_migrated_file_is_what_would_be_saved_now(version, name, path):
    fixture = FOLDER / version / f"{name}.json"
    document = json.loads(fixture.read_text())
    before, migrated = copy.deepcopy(document), migrate(document)
    ft.load(fixture).save(path)
    assert migrated["model"] == json.loads(path.read_text())["model"]
    assert migrated["version"] == VERSION
    assert document == before


@pytest.mark.parametrize(
    "y",
    [np.array([BIG, -BIG]), np.array([2**64 - 1, 0], "u8"), [2**70, 1], np.array([BIG, 0], "M8[ns]")],
    ids=["int64", "uint64", "objects", "nanoseconds"],
)
def test_large_integers_are_never_bare_but_open_if_they_were(y, path):
    X = pd.DataFrame({"id": [BIG, BIG - 1]})
    model = ft.CARTClassifier(categorical_features=["id"]).fit(X, y)
    model.set_params(max_depth=BIG, costs=[np.int64(BIG), np.array([-BIG, 1]), {BIG: timedelta.max}])
    model.save(path)
    integers = []
    json.loads(path.read_text(), parse_int=lambda digits: integers.append(int(digits)))
    assert max(map(abs, integers)) < 2**53
    for _ in "the current format", "format 1":
        loaded = ft.load(path)
        np.testing.assert_array_equal(loaded.predict(X), np.array(y), strict=True)
        assert repr(loaded.get_params()) == repr(model.get_params())
        as_format_1(path)


@pytest.mark.parametrize(
    ("cells", "source"),
    [
        (["a", "b"], None),
        ([1, "b"], None),
        (["1.5", "?"], "text"),
        ([b"a", b"b"], "bytes"),
        ([UUID(int=1), UUID(int=2)], "uuid"),
        (pd.cut([1, 2], [0, 1, 2]), "interval"),
    ],
)
def test_the_source_of_a_column_is_saved(cells, source, path):
    ft.CARTClassifier().fit(pd.DataFrame({"c": cells}), [0, 1]).save(path)
    assert Saved(ft.load(path)).features[0]["source"] == source


def test_intervals_of_format_1_are_matched_by_value(path):
    ft.CARTClassifier().fit(pd.DataFrame({"band": pd.cut([5, 30], [0, 18, 65])}), [1, 0]).save(path)
    as_format_1(path)
    for breaks in [0, 18, 65], [0.0, 18.0, 65.0]:
        assert ft.load(path).predict(pd.DataFrame({"band": pd.cut([30, 5], breaks)})).tolist() == [0, 1]


def test_a_model_that_names_friedman_mse_opens_with_squared_error(path):
    X, y = [[0], [1], [2]], [1, 2, 4]
    model = ft.CARTRegressor().fit(X, y).set_params(criterion="friedman_mse")
    model.save(path)
    for opened in ft.load(path), pickle.loads(pickle.dumps(model)):
        assert opened.criterion == "squared_error"
        assert opened.predict(X).tolist() == opened.fit(X, y).predict(X).tolist() == y
    with pytest.raises(ValueError, match=r"'criterion' parameter.*'friedman_mse'"):
        model.fit(X, y)
