"""`to_onnx` against `predict` and `predict_proba`, in ONNX Runtime and in ONNX's reference implementation."""

import sys
import uuid
from datetime import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from support import forests
from support.internals import replace
from support.varied import ODD_TEXT, RECIPES, answers, c45_chain, fitted

import fasttree as ft

onnx = pytest.importorskip("onnx")

ESTIMATORS = [ft.CARTClassifier, ft.C45Classifier, ft.ID3Classifier]


@pytest.fixture(params=["onnxruntime", "onnx.reference"])
def runtime(request):
    module = pytest.importorskip(request.param)
    if request.param == "onnx.reference":
        return module.ReferenceEvaluator
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    return lambda proto: module.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])


def as_input(column, is_text):
    """A column as the manual says to give it."""
    if is_text:
        return column.astype(object).where(column.notna(), "a level that is not there").to_numpy(object)
    if pd.api.types.infer_dtype(column) == "date":
        column = pd.to_datetime(column)
    if column.dtype.kind == "M":
        column = column if column.dt.tz is None else column.dt.tz_convert(None)
    if column.dtype.kind in "mM":
        return np.where(column.isna(), np.nan, column.dt.as_unit("us").to_numpy().view("i8"))
    return column.astype("Float64").to_numpy(float, na_value=np.nan)


def takes_text(given):
    kind = given.type.optional_type.elem_type if is_optional(given) else given.type
    return kind.tensor_type.elem_type == onnx.TensorProto.STRING


def is_optional(given):
    return given.type.HasField("optional_type")


def run(runtime, model, X):
    proto = model.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    inputs = {given.name: as_input(X[given.name], takes_text(given)) for given in proto.graph.input}
    with np.errstate(all="ignore"):  # The reference implementation computes in NumPy.
        found = runtime(proto).run(None, inputs)
    return dict(zip((output.name for output in proto.graph.output), found, strict=True))


def assert_agrees(runtime, model, X):
    found, expected = run(runtime, model, X), answers(model, X)
    assert list(found) == [name for name in expected if name != "leaf"]
    assert found["prediction"].shape == model.predict(X).shape
    if found["prediction"].dtype.kind in "OU":  # Beside an output of text, one of numbers is text too.
        expected["prediction"] = [list(map(str, row)) for row in expected["prediction"]]
    assert found["prediction"].reshape(len(X), -1).tolist() == expected["prediction"]
    if "proba" in found:  # A divided row's parts are added in another order.
        tolerance = 1e-13 if isinstance(model, ft.C45Classifier) else 0
        np.testing.assert_allclose(found["proba"], expected["proba"], rtol=tolerance, atol=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", RECIPES)
def test_onnx_answers_as_the_model_does(runtime, recipe, seed):
    model, _, _, rows = fitted(recipe, seed, n=120)
    assert_agrees(runtime, model, rows)


@pytest.mark.parametrize("recipe", ["surrogates", "binary", "id3"])
def test_forced_subsets(runtime, recipe):
    model, X, y, rows = fitted(recipe, 0, n=80, kinds=["text", "few", "boolean"])
    assert_agrees(runtime, model.force_split(X, y, node=0, feature=0, at=ODD_TEXT[:4]), rows)


@pytest.mark.parametrize(
    "model",
    [
        ft.CARTClassifier(max_depth=4, shrinkage=5),
        ft.C45Classifier(),
        ft.C45Classifier(laplace=True),
        ft.ID3Classifier(max_depth=2),
    ],
    ids=["cart", "c45", "laplace", "id3"],
)
def test_a_cutoff_at_each_probability_and_just_above_it(runtime, model):
    _, X, y, rows = fitted("c45", 0, kinds=["text", "few", "levels"])
    model.set_params(on_unseen="ignore").fit(X, y == "a")
    probabilities = model.predict_proba(rows)[:, 1]
    is_whole = rows.notna().all(axis=1) & (rows != "unseen").all(axis=1)
    for cutoff in np.unique(probabilities)[1:-1:9]:
        assert_agrees(runtime, model.with_cutoff(cutoff, pos_label=True), rows[probabilities == cutoff])
    for cutoff in np.unique(probabilities[is_whole])[:-1]:
        assert_agrees(runtime, model.with_cutoff(np.nextafter(cutoff, 1), pos_label=True), rows[is_whole])


@pytest.mark.parametrize("estimator", [*ESTIMATORS, ft.CARTRegressor])
@pytest.mark.parametrize("cell", [1.0, "a", None])
def test_a_lone_root(runtime, estimator, cell):
    X = pd.DataFrame({"x": [cell] * 5})
    assert_agrees(runtime, estimator().fit(X, [0, 1, 1, 0, 1]), X)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "values",
    [
        np.nextafter(np.float32(0.1), np.float32([0, 0.1, 1])),
        np.nextafter(0.1, [0, 0.1, 1]),
        np.array([-np.inf, 0, np.inf]),
        2**62 + 1024 * np.arange(3),
        np.datetime64("2013-05-05T10:00:00.999998") + np.arange(3).astype("m8[us]"),
        np.arange(-1, 2).astype("m8[us]"),
    ],
    ids=["float32", "float64", "infinite", "int64", "microseconds", "durations"],
)
def test_neighbouring_values_keep_their_sides(runtime, estimator, values):
    X, y = pd.DataFrame({"x": np.repeat(values, 8)}), np.repeat([0, 1, 2], 8)
    assert run(runtime, estimator().fit(X, y), X)["prediction"].tolist() == y.tolist()


@pytest.mark.parametrize(
    ("trained_on", "given"),
    [
        ([time(0, 0, 1), time(9)], [1e6, 9 * 3600e6]),
        ([1.0, 0.0], [1.0, -0.0]),
        ([b"a", "é".encode()], ["a", "é"]),
        ([uuid.UUID(int=10), uuid.UUID(int=11)], [str(uuid.UUID(int=10)), str(uuid.UUID(int=11))]),
    ],
    ids=["times", "zeros", "bytes", "uuids"],
)
def test_levels_of_other_kinds(runtime, trained_on, given):
    model = ft.ID3Classifier().fit({"x": trained_on}, [0, 1])
    assert run(runtime, model, pd.DataFrame({"x": given}))["prediction"].tolist() == [0, 1]


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.C45Classifier])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([3, 2**63 + 1], "u8"), [3, 2**63 + 1]),
        (np.array([3, 4], object), [3, 4]),
        (np.array([-2.0, 1e20]), [-2.0, 1e20]),
        (np.array(["1970-01-02", "1970-01-03"], "M8[D]"), [86_400e6, 172_800e6]),
    ],
)
def test_classes_keep_their_type(runtime, estimator, labels, expected):
    X = pd.DataFrame({"x": [0, 0, 1, 1]})
    found = run(runtime, estimator().fit(X, labels.repeat(2)), X[1:3])["prediction"].tolist()
    assert [(label, type(label)) for label in found] == [(label, type(label)) for label in expected]


@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize(("excess", "tied"), [(0, True), (4e-6, True), (4e-5, False)])
def test_a_divided_rows_tie_goes_to_the_first_declared_class(runtime, order, excess, tied):
    X, y = pd.DataFrame({"x": ["u", "v"]}), pd.Series(pd.Categorical(["a", "b"], order))
    model = ft.C45Classifier().fit(X, y, np.where(y == order[0], 4, 4 + excess))
    found = run(runtime, model, pd.DataFrame({"x": [None, "u"]}))
    assert found["prediction"].tolist() == [order[0 if tied else 1], "a"]


@pytest.mark.parametrize("recipe", ["cart", "c45"])
@pytest.mark.parametrize("n_rows", [0, 1])
def test_few_rows(recipe, n_rows):
    session = pytest.importorskip("onnxruntime").InferenceSession
    model, _, _, rows = fitted(recipe, 0)
    found = run(lambda proto: session(proto.SerializeToString()), model, rows[:n_rows])
    assert (found["prediction"].shape, found["proba"].shape) == ((n_rows,), (n_rows, 3))


def test_inputs_of_different_lengths_are_the_runtimes_error(runtime):
    model = ft.CARTClassifier().fit({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, [0, 1, 2, 3])
    with pytest.raises(Exception, match=r"(?i)concat"):
        runtime(model.to_onnx()).run(None, {"a": np.zeros(2), "b": np.zeros(3)})


def test_the_inputs_are_the_columns_and_the_operators_are_standard():
    X = pd.DataFrame({"ft0": ["a", "a", "b", "b"], "unused": 0, "ft_1": [0, 1, 0, 1]})
    proto = ft.CARTClassifier().fit(X, range(4)).to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    first, unused, last = proto.graph.input
    described = list(map(onnx.helper.printable_value_info, [first, last]))
    assert described == ["%ft0[STRING, N]", "%ft_1[DOUBLE, N]"]
    assert (unused.name, unused.type.optional_type.elem_type) == ("unused", last.type)
    assert {operators.domain for operators in proto.opset_import} == {"", "ai.onnx.ml"}


@pytest.mark.parametrize("estimator", [*ESTIMATORS, ft.CARTRegressor])
def test_untested_columns_may_be_given_or_left_out(runtime, estimator, capfd):
    y = [0, 0, 0, 1, 1, 1] * 2
    X = pd.DataFrame(
        {
            "text": ["a", "b", None] * 4,
            "ft0": np.float32(0.1),
            "tested": y,
            "boolean": True,
            "blank": None,
            "date": pd.Timestamp("2020-01-01", tz="UTC"),
            "duration": pd.Timedelta(1, "s"),
            "levels that ONNX cannot tell apart": pd.Categorical([2**62, 2**62 + 1, 2**62] * 4),
        }
    )
    model = estimator().fit(X, y)
    proto = model.to_onnx()
    assert [(given.name, is_optional(given)) for given in proto.graph.input] == [
        (c, c != "tested") for c in X
    ]
    assert run(runtime, model, X)["prediction"].tolist() == y
    assert runtime(proto).run(["prediction"], {"tested": np.array([1.0, 0.0])})[0].tolist() == [1, 0]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("tested", range(5))
def test_a_name_that_onnx_forbids_changes_in_the_same_way_whatever_is_tested(runtime, estimator, tested):
    names = {
        "prediction": "prediction_",
        "proba": "proba__",
        "proba_": "proba_",
        "": "_",
        "\ud800": r"\ud800",
    }
    y = np.array([0, 0, 1, 1])
    X = {name: y * float(column == tested) for column, name in enumerate(names)}
    proto = estimator().fit(X, y).to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    assert [given.name for given in proto.graph.input] == list(names.values())
    prediction, proba = runtime(proto).run(["prediction", "proba"], {names[name]: X[name] for name in X})
    assert prediction.tolist() == proba[:, 1].tolist() == y.tolist()


@pytest.mark.parametrize(("width", "n_inputs"), [(10_000, 10_000), (10_001, 1), (1_000_000, 1)])
def test_a_very_wide_matrix_has_inputs_only_for_the_tested_columns(runtime, width, n_inputs):
    X = sparse.csc_array(([1.0, 1.0], ([2, 3], [9_000, 9_000])), shape=(4, width))
    proto = ft.CARTClassifier().fit(X, [0, 0, 1, 1]).to_onnx()
    assert len(proto.graph.input) == n_inputs
    assert runtime(proto).run(["prediction"], {"x9000": np.array([1.0, 0.0])})[0].tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_double_is_the_level_to_which_it_rounds(runtime, dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    drawn = np.frombuffer(rng.bytes(40 * limits.bits // 8), dtype)
    edges = [0, 0.1, 1, limits.smallest_subnormal, limits.smallest_normal, limits.max, -limits.max]
    values = np.append(drawn[np.isfinite(drawn)], np.array(edges, dtype))
    with np.errstate(all="ignore"):
        sides = [np.nextafter(values, dtype(end)) for end in (-np.inf, np.inf)]
        middles = np.concatenate([(values.astype(float) + side) / 2 for side in sides])
        middles = np.append(middles, (float(limits.max) + 2.0**limits.maxexp) / 2)
        given = np.r_[0.1, 1e300, middles, np.nextafter(middles, -np.inf), np.nextafter(middles, np.inf)]
        levels, rounded = np.unique(np.concatenate([values, *sides])), given.astype(dtype)
    X, y = {"x": levels.repeat(8)}, np.arange(len(levels)).repeat(8)
    model = ft.ID3Classifier().fit(X, y)
    found = run(runtime, model, pd.DataFrame({"x": given}))["prediction"]
    assert levels[found].tolist() == rounded.tolist()


def test_deep_trees_take_space_linear_in_their_size(runtime, tmp_path):
    small, large = (c45_chain(tmp_path / "chain.json", depth) for depth in (100, 400))
    assert large.to_onnx().ByteSize() < 4 * small.to_onnx().ByteSize()
    assert_agrees(runtime, large, pd.DataFrame({"x": [np.nan, -1e-10, np.nan, 1]}))
    X = pd.DataFrame({"x": np.arange(300.0), "surrogate": np.arange(300.0)})
    model = ft.CARTClassifier(missing="surrogate").fit(X, np.arange(300) % 2)
    assert model.to_onnx().ByteSize() < 300 * 300
    assert_agrees(runtime, model, X.mask(np.random.default_rng(0).random(X.shape) < 0.3))


def test_what_onnx_cannot_hold(monkeypatch):
    with pytest.raises(ValueError, match="'id' has levels that are the same as doubles"):
        ft.ID3Classifier().fit({"id": [2**62, 2**62 + 1]}, [0, 1]).to_onnx()
    with pytest.raises(NotFittedError):
        ft.CARTRegressor().to_onnx()
    model = fitted("unpruned", 0, n=2000)[0]
    replace(monkeypatch, "most bytes in ONNX", model.to_onnx().ByteSize() - 10_000)
    with pytest.raises(ValueError, match=r"GiB in ONNX.*Prune it"):
        model.to_onnx()


def test_the_error_without_onnx_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if ".onnx" in name and name.startswith("fasttree")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        ft.CARTRegressor().fit([[0]], [0]).to_onnx()


@pytest.mark.parametrize("with_levels", [False, True])
@forests.each_variety
def test_a_forest(runtime, name, with_levels):
    forest, X, y = forests.problem(name)
    X = X if with_levels else X.drop(columns="town")
    if hasattr(forest, "predict_proba"):
        y = np.array(["one", "two", "three"], object)[y]
    forest.set_params(n_estimators=4).fit(X[:300], y[:300])
    found, rows = run(runtime, forest, X[300:]), X[300:]
    operators = {node.op_type for node in forest.to_onnx().graph.node}
    assert ("TreeEnsemble" in operators) == (not with_levels or name == "lone roots")
    assert found["prediction"].shape == forest.predict(rows).shape
    if "proba" in found:
        assert found["prediction"].tolist() == forest.predict(rows).tolist()
    numbers = found.get("proba", found["prediction"]).reshape(len(rows), -1)
    np.testing.assert_allclose(numbers, forests.estimates(forest, rows), rtol=1e-13, atol=1e-15)
