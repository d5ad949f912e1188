"""`save`, `load` and pickles give back the same model."""

import copy
import dataclasses
import datetime
import itertools
import json
import os
import pickle
import pickletools
import stat
import zipfile
from collections import defaultdict

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from formats.record import FOLDER, answers_of, frame_of
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from support.internals import model_of
from support.varied import RECIPES, answers, fitted

import fasttree as ft

ESTIMATORS = [ft.CARTClassifier, ft.CARTRegressor, ft.C45Classifier, ft.ID3Classifier]
FIXTURES = sorted(FOLDER.glob("*/*.pickle"))
X_TINY, Y_TINY = [[0], [0], [1], [1]], [0, 0, 1, 1]


class Tagged(ft.CARTClassifier):
    def __init__(self, *, tag="", max_depth=None):
        super().__init__(max_depth=max_depth)
        self.tag = tag


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(model, path):
    model.save(path)
    return ft.load(path)


def assert_same_fields(found, expected, name="model"):
    """The private model, field by field, so that one added to it and not to the format fails here."""
    if name == "tree":
        assert (found.n_columns, found.n_classes) == (expected.n_columns, expected.n_classes)
        for one, other in zip(found.arrays, expected.arrays, strict=True):
            assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())
    elif dataclasses.is_dataclass(expected):
        assert type(found) is type(expected)
        for field in dataclasses.fields(expected):
            assert_same_fields(getattr(found, field.name), getattr(expected, field.name), field.name)
    else:
        np.testing.assert_equal(found, expected, name)


def assert_same_model(restored, model):
    assert type(restored) is type(model)
    assert_same_fields(model_of(restored), model_of(model))


@pytest.mark.parametrize("recipe", ["costs", "regression"])
def test_the_model_that_dask_sends_to_its_workers_is_whole(recipe):
    model = model_of(fitted(recipe, 0, n=120, shrinkage=20)[0])
    assert_same_fields(pickle.loads(pickle.dumps(model)), model)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("recipe", RECIPES)
def test_round_trips_change_nothing(path, recipe, seed):
    model, _, _, rows = fitted(recipe, seed, n=120)
    expected = answers(model, rows)
    for restored in reloaded(model, path), pickle.loads(pickle.dumps(model)):
        assert_same_model(restored, model)
        assert answers(restored, rows) == expected
        assert restored.get_params() == model.get_params()
    first = path.read_bytes()
    ft.load(path).save(path)
    assert path.read_bytes() == first
    json.loads(first, parse_constant=pytest.fail)


@pytest.mark.parametrize("recipe", ["surrogates", "validated", "regression", "c45", "binary", "id3"])
def test_edited_models(path, recipe):
    model, X, y, _ = fitted(recipe, 0, n=100, kinds=["levels", "some", "boolean"])
    forced = model.force_split(X, y, node=0, feature=0, at=["L0", "L3"])
    for edited in forced, forced.snip(1), model.pruned(n_leaves=3), model.simplified().pruned(ccp_alpha=0.01):
        assert_same_model(reloaded(edited, path), edited)


@pytest.mark.parametrize(("target", "weight"), [(1e300, 1), (1e-310, 1), (1, 1e308), (1, 5e-324), (-0.0, 1)])
def test_extreme_targets_and_weights(path, target, weight):
    X, y = np.array([[-np.inf], [0], [1], [np.inf], [np.nan]]), np.array([1, 2, 4, 8, 16])
    for model in (
        ft.CARTRegressor().fit(X, y * target, np.full(5, weight)),
        ft.CARTClassifier().fit(X, y, np.full(5, weight)),
    ):
        assert_same_model(reloaded(model, path), model)


def test_a_deep_tree_and_a_wide_table(path):
    deep = ft.CARTClassifier().fit(np.arange(1501)[:, None], np.arange(1501) % 2)
    assert deep.get_depth() == 1500
    assert_same_model(reloaded(deep, path), deep)
    wide = ft.CARTClassifier().fit(sparse.eye(4, 100_000, format="csr"), Y_TINY)
    assert_same_model(reloaded(wide, path), wide)
    assert path.stat().st_size < 3000


def test_lists_longer_than_a_batch(path):
    model = ft.CARTRegressor().fit(np.arange(40_000)[:, None], np.arange(40_000) / 7)
    assert_same_model(reloaded(model, path), model)


@pytest.mark.parametrize(
    "value",
    [
        {("a", "b"): 2.5, (0, True): np.float32(0.1), None: [1, (2, 3)], 7: {}},
        {datetime.date(2020, 1, 2): datetime.timedelta(days=-1, microseconds=1)},
        datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
        [float("inf"), float("nan"), -0.0, 2**70, "inf", "\ud800", {"tuple": [1]}],
        np.array([[0, np.inf], [1 / 3, 0]], np.float32),
        np.array([True, False]),
        np.array(["a", "bc"]),
        np.array(["a", 1, (2, 3)], object),
        np.array(["2020-01-01", "NaT"], "M8[D]"),
        np.empty((0, 3), np.uint8),
        [
            np.int16(3),
            np.bool_(True),
            np.str_("a"),
            np.float64(0.5),
            np.uint64(2**64 - 1),
            np.timedelta64(3, "h"),
        ],
        [{1, 2}, frozenset(["a"])],
    ],
    ids=lambda value: type(value).__name__,
)
def test_parameters_keep_their_types(path, value):
    model = ft.CARTClassifier().fit(X_TINY, Y_TINY).set_params(costs=value)
    restored = reloaded(model, path).costs
    assert repr(restored) == repr(value)
    np.testing.assert_equal(restored, value)


def test_other_collections_still_fit(path):
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": 1})
    for chosen in X.columns[:1], range(1), {"a": 0}.keys():
        model = ft.CARTClassifier(categorical_features=chosen, prune="cv", cv=[(np.arange(4), [0, 3])])
        assert_same_model(reloaded(model.fit(X, Y_TINY), path).fit(X, Y_TINY), model)


def test_a_file_describes_a_splitter_and_a_pickle_keeps_it(path):
    model = ft.CARTClassifier(prune="cv", cv=KFold(2), random_state=np.random.RandomState(0)).fit(
        X_TINY, Y_TINY
    )
    loaded, unpickled = reloaded(model, path), pickle.loads(pickle.dumps(model))
    assert (loaded.cv, loaded.random_state) == (repr(KFold(2)), "RandomState(MT19937)")
    with pytest.raises(ValueError, match=r"'random_state' parameter .* Got 'RandomState\(MT19937\)'"):
        loaded.fit(X_TINY, Y_TINY)
    assert unpickled.cv.n_splits == 2
    assert unpickled.random_state.rand() == model.random_state.rand()


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    ft.CARTClassifier().fit(X_TINY, Y_TINY).save(path)
    before = path.read_bytes()

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left .*model\.json"):
        ft.ID3Classifier().fit(X_TINY, Y_TINY).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_a_link_and_the_files_mode(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    ft.ID3Classifier().fit(X_TINY, Y_TINY).save(str(link))
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert ft.load(path).get_n_leaves() == 2


needs_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away"
)


@needs_root
@pytest.mark.parametrize("may_set", ["both", "group", "neither"])
def test_saving_keeps_the_owner_and_group_as_far_as_it_may(path, monkeypatch, may_set):
    path.touch()
    fresh, chown = path.stat(), os.chown
    chown(path, 1234, 5678)
    path.chmod(0o640)

    def limited(file, owner, group, **options):
        if may_set == "neither" or (may_set == "group" and owner != -1):
            raise PermissionError(1, "Operation not permitted")
        chown(file, owner, group, **options)

    monkeypatch.setattr(os, "chown", limited)
    assert reloaded(ft.ID3Classifier().fit(X_TINY, Y_TINY), path).get_n_leaves() == 2
    saved = path.stat()
    assert saved.st_uid == (1234 if may_set == "both" else fresh.st_uid)
    assert saved.st_gid == (fresh.st_gid if may_set == "neither" else 5678)
    assert stat.S_IMODE(saved.st_mode) == 0o640


@pytest.mark.parametrize(
    "start",
    [
        b"id,a,b\n",
        b"PAR1\xff",
        b'[{"format": "fasttree"}, ',
        b'{"type": "FeatureCollection", "features": [',
        b'{"version": "1.0", "model": {"vocab": {',
        b'{"format": "other", "model": {"nodes": [',
        b'{"parameters": {"rate": 0.1}, "weights": [',
    ],
)
def test_a_large_file_of_another_kind_is_refused(path, start):
    path.write_bytes(start.ljust(200_000))
    with pytest.raises(ValueError, match="is not a saved fasttree model"):
        ft.load(path)


def test_a_large_model_loads_however_another_tool_wrote_it(path):
    X, y = np.random.default_rng(0).random((2, 1500, 1))
    folds = [(list(range(1, 1500)), [0])] * 12
    model = ft.CARTRegressor(cv=folds).fit(X, y)
    model.save(path)
    document = json.loads(path.read_text())
    assert min(len(json.dumps(document[key])) for key in ("model", "parameters")) > 2**16
    texts = [json.dumps(document, sort_keys=True, indent=2)]
    for first, second in itertools.permutations(document, 2):
        texts.append(json.dumps({first: None, second: None, "model": None} | document))
    encoded = [text.encode() for text in texts] + [texts[0].encode(name) for name in ("utf-8-sig", "utf-16")]
    for data in encoded:
        path.write_bytes(data)
        assert_same_model(ft.load(path), model)


def test_bad_paths_and_unfitted_models(path):
    model = ft.CARTClassifier()
    with pytest.raises(NotFittedError):
        model.save(path)
    model.fit(X_TINY, Y_TINY)
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        model.save(path.parent / "absent" / path.name)
    with pytest.raises(ValueError, match="not a regular file"):
        model.save(path.parent)
    with pytest.raises(FileNotFoundError):
        ft.load(path)


@pytest.mark.parametrize("recipe", ["validated", "outputs", "c45", "id3"])
def test_a_pickle_names_only_the_public_class(recipe):
    model, _, _, rows = fitted(recipe, 0, n=60)
    model.predict(rows)
    names = [name for op, name, _ in pickletools.genops(pickle.dumps(model, 2)) if op.name == "GLOBAL"]
    assert [name for name in names if "fasttree" in name] == [
        f"{type(model).__module__} {type(model).__name__}"
    ]


@pytest.mark.parametrize("recipe", ["costs", "validated", "outputs", "id3"])
def test_memory_mapped_pickles(path, recipe):
    model, _, _, rows = fitted(recipe, 1, n=60)
    joblib.dump(model, path)
    restored = joblib.load(path, mmap_mode="r")
    assert_same_model(restored, model)
    assert answers(restored, rows) == answers(model, rows)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_unfitted_estimators_and_copies(estimator):
    model = pickle.loads(pickle.dumps(estimator(max_depth=3)))
    assert vars(model) == vars(estimator(max_depth=3))
    model.fit(X_TINY, Y_TINY).note = ["kept"]
    for other in copy.copy(model), copy.deepcopy(model):
        assert_same_model(other, model)
        assert vars(other).keys() == vars(model).keys()
    assert vars(clone(model)) == vars(estimator(max_depth=3))


def test_subclasses_and_metadata_requests(path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Tagged(tag="mine", max_depth=2).set_fit_request(sample_weight="w").fit(X_TINY, Y_TINY)
        restored = pickle.loads(pickle.dumps(model))
        assert restored.get_metadata_routing().fit.requests["sample_weight"] == "w"
    assert_same_model(restored, model)
    assert restored.tag == "mine"
    assert repr(reloaded(model, path)) == "CARTClassifier(max_depth=2)"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: f"{fixture.parent.name}-{fixture.stem}")
def test_recorded_formats_still_load(fixture):
    expected = json.loads(fixture.with_name("expected.json").read_text())
    (file,) = set(fixture.parent.glob(f"{fixture.stem}.*")) - {fixture}
    loaded, unpickled = ft.load(file), pickle.loads(fixture.read_bytes())
    if file.suffix == ".json":
        assert_same_model(loaded, unpickled)
    for model in loaded, unpickled:
        assert answers_of(model, frame_of(expected["rows"])) == expected["answers"][fixture.stem]


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_each_formats_fixtures_use_every_field(version):
    files = [file for file in sorted((FOLDER / version).glob("*.json")) if file.stem != "expected"]
    documents, kinds = (
        [json.loads(file.read_text()) for file in files],
        ESTIMATORS + [ft.SurvivalTree] * (version > "2"),
    )
    assert {document["estimator"] for document in documents} == {kind.__name__ for kind in kinds}
    models = [document["model"] for document in documents]
    assert [key for key in models[0] if not any(model[key] for model in models)] == []
    for table in "nodes", "levels", "surrogates", "counts":
        assert [key for key in models[0][table] if not any(any(m[table][key]) for m in models)] == []
    assert {kind for model in models for kind in model["nodes"]["kind"]} == {0, 1, 2, 3, 4}
    assert {kind for model in models for kind in model["surrogates"]["kind"]} == {1, 2}
    assert any("inf" in model["nodes"]["threshold"] for model in models)


def test_format_3s_forests_use_every_array():
    used = defaultdict(bool)
    for file in (FOLDER / "3").glob("*.zip"):
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                used[entry.filename.partition(".")[0]] |= entry.file_size > 0
    assert used["rows"]
    assert [name for name in used if not used[name]] == []


def test_format_2s_fixtures_have_its_new_kinds_of_column():
    features = json.loads((FOLDER / "2" / "id3_new_kinds.json").read_text())["model"]["schema"]["features"]
    assert [feature["source"] for feature in features] == [None, "uuid", "bytes", "interval", None]
    assert features[0]["kind"] == "time"
    assert features[4]["levels"] == [{"int": str(2**53 + step)} for step in (1, 2)]


def test_a_model_whose_folds_came_from_a_generator_can_be_pickled():
    X = (np.arange(100.0) % 10)[:, None]
    model = ft.CARTClassifier(prune="cv", cv=KFold(3).split(X)).fit(X, X[:, 0] > 4)
    for fitted_model in pickle.loads(pickle.dumps(model)), model:
        assert fitted_model.predict(X).tolist() == (X[:, 0] > 4).tolist()
        with pytest.raises(ValueError, match="an earlier fit used it up"):
            fitted_model.fit(X, X[:, 0] > 4)
