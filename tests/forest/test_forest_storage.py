"""A forest comes back whole from its file or its pickle, and a damaged file is a ValueError."""

import io
import json
import pickle
import pickletools
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble
from support.forests import each_variety, estimates, fitted, numbers

import fasttree as ft


def through_file(forest, folder):
    forest.save(folder / "forest")
    return ft.load(folder / "forest")


def through_pickle(forest, _folder):
    return pickle.loads(pickle.dumps(forest))


@each_variety
@pytest.mark.parametrize("copy", [through_file, through_pickle])
def test_a_copy_answers_to_the_last_bit(name, copy, tmp_path):
    forest, X = fitted(name)
    other = copy(forest, tmp_path)
    assert (type(other), other.get_params()) == (type(forest), forest.get_params())
    assert_array_equal(estimates(other, X), estimates(forest, X))
    assert_array_equal(other.feature_importances_, forest.feature_importances_)
    assert_array_equal(other.estimators_samples_, forest.estimators_samples_)
    assert other.estimators_[-1].to_text(impurity=True) == forest.estimators_[-1].to_text(impurity=True)
    assert_array_equal(estimates(copy(other.estimators_[0], tmp_path), X), estimates(forest[0], X))
    if hasattr(forest, "predict_quantiles") and forest.n_outputs_ == 1:
        assert_array_equal(other.predict_quantiles(X, [0.3, 0.9]), forest.predict_quantiles(X, [0.3, 0.9]))


@pytest.mark.parametrize("copy", [through_file, through_pickle])
def test_a_copy_keeps_its_out_of_bag_results_and_can_go_on_growing(copy, tmp_path):
    (X, y), weights = numbers(), np.arange(400) % 7 / 3 + 1
    forest = ft.RandomForestRegressor(40, oob_score=True, warm_start=True, random_state=0).fit(X, y, weights)
    other = copy(forest, tmp_path)
    assert other.oob_score_ == forest.oob_score_
    for each in forest, other:
        each.set_params(n_estimators=43).fit(X, y, weights)
    assert_array_equal(other.oob_prediction_, forest.oob_prediction_)


def test_a_pickle_names_no_private_module():
    forest = fitted("large leaves")[0]
    names = [text for _, text, _ in pickletools.genops(pickle.dumps([forest, forest.estimators_])) if text]
    assert {name for name in map(str, names) if name.startswith("fasttree.")} == {
        "fasttree.forest",
        "fasttree.cart",
    }


def test_the_file_is_under_an_eighth_of_scikit_learns_pickle(tmp_path):
    X, score = numbers(3000)
    ours, theirs = (
        each.RandomForestClassifier(20, random_state=0).fit(X, score > 0) for each in (ft, ensemble)
    )
    ours.save(tmp_path / "forest")
    assert (tmp_path / "forest").stat().st_size < len(pickle.dumps(theirs)) / 8


def entries_of(name, folder):
    forest, X = fitted(name)
    forest.save(folder / "forest")
    with zipfile.ZipFile(folder / "forest") as archive:
        return {key: archive.read(key) for key in archive.namelist()}, X


def load(entries, folder, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "changed", "w", compression) as archive:
        for key, cells in entries.items():
            archive.writestr(key, cells)
    return ft.load(folder / "changed")


def test_a_file_that_is_cut_short_or_has_a_changed_byte_is_refused_or_unchanged(tmp_path):
    forest, X = fitted("large leaves")
    forest.save(tmp_path / "forest")
    data, rng = (tmp_path / "forest").read_bytes(), np.random.default_rng(0)
    n_refused = 0
    for place in [*rng.integers(0, len(data), 150), *range(len(data) - 150, len(data))]:
        (tmp_path / "short").write_bytes(data[:place])
        with pytest.raises(ValueError, match=r"damaged|not a saved"):
            ft.load(tmp_path / "short")
        (tmp_path / "changed").write_bytes(data[:place] + bytes([data[place] ^ 0x88]) + data[place + 1 :])
        try:
            other = ft.load(tmp_path / "changed")
        except ValueError:
            n_refused += 1
        else:
            assert_array_equal(other.predict(X), forest.predict(X))
    assert n_refused > 150


@pytest.mark.parametrize("name", ["mixed leaves", "monotonic classes", "large leaves", "counts"])
def test_wrong_numbers_are_refused_or_give_a_usable_forest(name, tmp_path):
    (entries, X), rng = entries_of(name, tmp_path), np.random.default_rng(0)
    n_refused = 0
    for key in [key for key, cells in entries.items() if cells and not key.endswith("json")] * 6:
        array = np.frombuffer(entries[key], f"<{key[-2:]}").copy()
        odd = [np.nan, np.inf, -1, 0] if array.dtype.kind == "f" else [0, 1, 2, 5, np.iinfo(array.dtype).max]
        array[rng.integers(len(array))] = odd[rng.integers(len(odd))]
        try:
            forest = load(entries | {key: array.tobytes()}, tmp_path)
        except ValueError as error:
            assert "damaged" in str(error)
            n_refused += 1
        else:
            assert np.isfinite(estimates(forest, X)).all()
            assert_array_equal(forest.apply(X), np.column_stack([tree.apply(X) for tree in forest]))
    assert n_refused > 10


@pytest.mark.parametrize("value", [None, -1, 2**40, "x", [], [1], {}, [{}]], ids=str)
@pytest.mark.parametrize("key", ["n_outputs", "seeds", "samplers", "lengths", "classes", "schema"])
def test_a_wrong_value_in_the_document_is_refused(key, value, tmp_path):
    entries, _ = entries_of("mixed leaves", tmp_path)
    document = json.loads(entries["fasttree.json"])
    document["model"][key] = value
    with pytest.raises(ValueError, match="damaged"):
        load(entries | {"fasttree.json": json.dumps(document)}, tmp_path)


def test_an_archive_that_could_unpack_to_any_size_is_refused(tmp_path):
    entries, _ = entries_of("pruned", tmp_path)
    with pytest.raises(ValueError, match="is compressed"):
        load(entries, tmp_path, zipfile.ZIP_DEFLATED)


def test_a_missing_array_or_one_of_objects_is_refused(tmp_path):
    entries, _ = entries_of("pruned", tmp_path)
    flags = entries.pop("flags.u1")
    with pytest.raises(ValueError, match="has no 'flags'"):
        load(entries, tmp_path)
    with pytest.raises(ValueError, match="is not an array"):
        load(entries | {"flags.O": flags}, tmp_path)


def test_another_archive_is_not_a_model(tmp_path):
    np.savez(file := io.BytesIO(), x=np.arange(3))
    (tmp_path / "other").write_bytes(file.getvalue())
    with pytest.raises(ValueError, match="not a saved fasttree model"):
        ft.load(tmp_path / "other")
