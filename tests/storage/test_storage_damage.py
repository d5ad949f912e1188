"""A file or a pickle that was cut short or altered gives a clear error, or else a model that works."""

import json
import pickle
import random
import tracemalloc

import numpy as np
import pytest
from formats.record import frame_of
from support.damage import NAMES, RECORDED, document_of, mutate

import fasttree as ft


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "model.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return ft.load(path)

    return load


def test_truncated_files(load):
    data = (RECORDED / "cart_classifier.json").read_bytes().rstrip()
    for length in [*range(0, len(data), 23), len(data) - 1]:
        with pytest.raises(ValueError, match="cut short" if length > 23 else "cut short|not a saved"):
            load(data[:length])


@pytest.mark.parametrize(
    "data",
    [b"[]", b"{}", b'{"format": "other"}', b"\xff\xfe\0", b"[" * 100_000, pickle.dumps(print)],
    ids=lambda data: repr(data[:9]),
)
def test_files_of_other_kinds(load, data):
    with pytest.raises(ValueError, match="is not a saved fasttree model"):
        load(data)


def test_newer_formats_and_parameters(load):
    with pytest.raises(ValueError, match=r"format 4 by a newer fasttree.*Upgrade"):
        load({"format": "fasttree", "version": 4, "anything": 0})
    document = document_of("id3")
    document["parameters"]["fit"] = 1
    with pytest.raises(ValueError, match="parameter 'fit', which this fasttree's ID3Classifier lacks"):
        load(document)


def test_json_must_be_strict(load):
    document = document_of("id3")
    document["model"]["nodes"]["threshold"][0] = float("nan")
    with pytest.raises(ValueError, match="not strict JSON"):
        load(document)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("c45", "estimator", "os.system", "estimator is 'os.system'"),
        ("c45", "estimator", "CARTRegressor", "cannot have classes"),
        ("c45", "estimator", "ID3Classifier", "sends missing values where"),
        ("c45", "version", "1", "version is '1'"),
        ("c45", "parameters.folds", {"eval": "1"}, "not a stored value"),
        ("c45", "model.extra", 1, "unknown key 'extra'"),
        ("c45", "model.prior", [1, 1, 1], "must be null"),
        ("c45", "model.nodes.weight.0", 0, "node 0 has no weight"),
        ("c45", "model.nodes.weight.1", 1e9, "node 1 outweighs its parent"),
        ("c45_binary", "model.levels.branch.0", 1, "takes the wrong branch"),
        ("cart_regressor", "model.nodes.n_children.0", -1, "negative number of children"),
        ("cart_regressor", "model.nodes.n_children.0", 2**31 - 1, "more children than there are nodes"),
        ("cart_regressor", "model.nodes.n_children.0", 1, "not under the root"),
        ("cart_regressor", "model.nodes.n_children.0", 2**32 + 2, "integers that fit in int32"),
        ("cart_regressor", "model.nodes.n_children.0", 2.0, "list of integers"),
        ("cart_regressor", "model.nodes.kind.0", 0, "wrong number of children"),
        ("cart_regressor", "model.nodes.kind.0", 4, "kind that CARTRegressor does not use"),
        ("cart_regressor", "model.nodes.feature.0", 9, "node 0 tests a column that does not exist"),
        ("cart_regressor", "model.nodes.feature.0", 2, "threshold on levels with no order"),
        ("cart_regressor", "model.nodes.threshold.0", None, "must have a threshold"),
        ("cart_regressor", "model.nodes.threshold.-1", 1, "is a leaf, yet has a test"),
        ("cart_regressor", "model.nodes.missing.0", 2, "sends missing values where"),
        ("cart_regressor", "model.nodes.gain", [0], "nodes.gain has 1 entries"),
        ("cart_regressor", "model.values", [], "cannot have 0 lists of values"),
        ("cart_regressor", "model.values.1.3", None, "node 3 has a value that is not finite"),
        ("cart_monotonic", "model.values.0.0", 2, "not a share"),
        ("cart_classifier", "model.surrogates.node.-1", 0, "out of order"),
        ("cart_classifier", "model.surrogates.feature.0", -1, "surrogate 0 tests a column that does not"),
        ("cart_classifier", "model.levels.rank.0", 3, "surrogate that does not exist"),
        ("cart_classifier", "model.counts.node.0", 0, "not a leaf"),
        ("cart_classifier", "model.counts.node.-1", 10**6, "node that does not exist"),
        ("cart_classifier", "model.counts.label.0", 3, "class that does not exist"),
        ("cart_classifier", "model.counts.weight.0", -1, "negative"),
        ("cart_classifier", "model.costs.0", [0, 1], "row of costs has 2 entries"),
        ("cart_classifier", "model.prior.0", 0, "positive numbers"),
        ("cart_classifier", "model.cross_validation.cp", [], "cp has 0 entries"),
        ("cart_classifier", "model.edits.0.ccp_alpha", "x", "ccp_alpha of an edit is 'x'"),
        ("cart_outputs", "model.classes.0.dtype", "M8[0s]", "dtype of labels"),
        ("id3", "model.schema.features.0.levels", None, "a column has no levels"),
        ("id3", "model.levels.code.0", 4, "not a level that its test can list"),
        ("id3", "model.levels.code.1", 0, "listed level 1 is out of order"),
        ("id3", "model.levels.branch.-1", 0, "takes the wrong branch"),
        ("id3", "model.counts", {"node": [], "label": [], "weight": []}, "counts that do not match"),
    ],
)
def test_each_fault_is_named(load, name, place, value, message):
    holder = document = document_of(name)
    *steps, last = (int(step) if step.lstrip("-").isdigit() else step for step in place.split("."))
    for step in steps:
        holder = holder[step]
    holder[last] = value
    with pytest.raises(ValueError, match=f"damaged: .*{message}"):
        load(document)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("gaps", [1], "gaps is"),
        ("gaps", "all", "gaps is"),
        ("target_name", 3, "target_name is 3"),
        ("advised_prune", "<b>", "advised_prune is '<b>'"),
        ("level_order", [{"column": 99, "codes": []}], "level_order.column is 99"),
        ("is_class_weighted", "yes", "is_class_weighted is"),
        ("cutoff", {"label": 2, "probability": 0.5}, "cutoff.label is 2"),
        ("cutoff", {"label": 0, "probability": 1.5}, "cutoff.probability is 1.5"),
        ("cutoff", 0.5, "cutoff"),
    ],
)
def test_faults_in_the_keys_that_format_1_lacks(load, tmp_path, key, value, message):
    ft.CARTClassifier().fit([[0], [1]], [0, 1]).save(tmp_path / "sound.json")
    document = json.loads((tmp_path / "sound.json").read_text())
    document["model"][key] = value
    with pytest.raises(ValueError, match=f"damaged: .*{message}"):
        load(document)


def test_a_huge_column_count_takes_no_memory(load):
    document = document_of("cart_regressor")
    document["model"]["schema"].update(n_columns=2**31 - 1, headers=None, named=False)
    tracemalloc.start()
    try:
        assert load(document).n_features_in_ == 2**31 - 1
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", NAMES)
def test_random_alterations(load, name, n_trials=150):
    X, rng = frame_of(json.loads((RECORDED / "expected.json").read_text())["rows"]), random.Random(name)
    schema, n_refused = document_of(name)["model"]["schema"], 0
    for _ in range(n_trials):
        document = document_of(name)
        mutate(document, rng)
        try:
            model = load(document)
        except ValueError as error:
            assert "saved" in str(error)
            n_refused += 1
            continue
        if document["model"]["schema"] != schema:  # the rows may no longer suit it
            continue
        model.set_params(on_unseen="ignore")
        with np.errstate(all="ignore"):  # an infinite weight is allowed, since huge ones add up to it
            paths = model.decision_path(X)
            assert paths[np.arange(len(X)), model.apply(X)].all()
            assert len(model.predict(X)) == len(X)
            assert model.snip(0).get_n_leaves() == 1
            assert model.to_sql("t", dialect="duckdb", output="leaf").startswith("SELECT")
    assert n_trials / 3 < n_refused < n_trials


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda state: state.update(version=4), "newer fasttree"),
        (lambda state: state.pop("model"), "has no 'model'"),
        (lambda state: state["model"]["nodes"]["feature"].fill(99), "is a leaf, yet has a test"),
        (lambda state: state["model"]["counts"]["label"].fill(99), "class that does not exist"),
        (lambda state: state["model"]["levels"].update(code=np.zeros((2, 2), np.int32)), "list of integers"),
        (lambda state: state["model"]["nodes"].update(kind=np.zeros(3)), "list of integers"),
    ],
)
def test_pickles_pass_the_same_checks(alter, message):
    state = ft.load(RECORDED / "id3.json").__getstate__()
    alter(state["fasttree_state"])
    with pytest.raises(ValueError, match=message):
        ft.ID3Classifier().__setstate__(state)
