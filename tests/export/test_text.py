"""The text, followed by hand, is the model."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.internals import Feature, show_threshold
from support.views import (
    AWKWARD,
    CASES,
    as_shown,
    awkward,
    case,
    chain,
    lines_of,
    meets,
    node_lines,
    parents_of,
)

from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", CASES)
def test_a_row_that_meets_a_printed_condition_takes_that_branch(name, seed):
    model, *_, X, _ = case(name, seed)
    lines, visited = lines_of(model), model.decision_path(X).toarray() > 0
    assert [line.id for line in lines] == list(range(visited.shape[1]))
    parents = parents_of(lines)
    for line in lines[1:]:
        met = visited[:, parents[line.id]] & meets(X, line.condition)
        assert visited[met, line.id].all()
        if not re.search("surrogates|c45", name):
            assert_array_equal(met, visited[:, line.id])


@pytest.mark.parametrize("seed", range(3))
def test_the_printed_surrogates_place_the_other_rows(seed):
    model, *_, X, _ = case("surrogates", seed)
    visited, lines, n_routed = model.decision_path(X).toarray() > 0, lines_of(model), 0
    parents = parents_of(lines)
    for line in (line for line in lines if " goes to " in line.rest):
        waiting = visited[:, line.id].copy()
        for child in (child for child in lines if parents[child.id] == line.id):
            waiting &= ~meets(X, child.condition)
        n_routed += waiting.sum()
        routes = re.findall(r"\[(\d+)\](?: if (.*?)(?=, \[|, else))?", line.rest)
        for child, condition in routes:
            met = waiting & meets(X, condition or "all rows")
            assert visited[met, int(child)].all()
            waiting &= ~met
    assert n_routed > 10


@pytest.mark.parametrize("name", ["cart", "priors and costs", "c45 laplace", "id3"])
def test_a_leaf_prints_what_the_model_predicts(name):
    model, X, *_ = case(name)
    X, lines = X.dropna(), lines_of(model)
    assert len(X) > 10
    for leaf, label, probabilities in zip(
        model.apply(X), model.predict(X), model.predict_proba(X), strict=True
    ):
        assert lines[leaf].rest.startswith(f"{label} (")
        printed = dict(re.findall(r"(\d) ([\d.]+)%", lines[leaf].rest))
        assert_allclose([float(printed.get(k, 0)) for k in "012"], 100 * probabilities, atol=0.0501)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_printed_threshold_parts_every_value_of_a_narrow_type_as_the_model_does(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    bits = rng.integers(0, 2**info.bits, 600).astype(f"u{info.bits // 8}").view(dtype)
    edges = [0, 1, -1, 2, 0.1, 0.15, 0.7, 1024, info.max, -info.max, info.tiny, -info.smallest_subnormal]
    values = np.concatenate([bits[np.isfinite(bits)], dtype(edges), dtype(rng.normal(size=200).round(2))])
    feature = Feature("x", "number", dtype=info.dtype.name)
    for value in values:
        with np.errstate(over="ignore", under="ignore"):
            around = np.array(
                [np.nextafter(value, dtype(-np.inf)), value, np.nextafter(value, dtype(np.inf))]
            )
        exact = around.astype(float)
        typed = [Decimal(np.format_float_scientific(cell)) for cell in around]
        between = [exact[1] + share * (exact[2] - exact[1]) for share in (0.5, 0.9, rng.random())]
        for threshold in filter(np.isfinite, [exact[1], float(typed[1]), *between]):
            if abs(threshold) > float(info.max):
                continue
            text, left = show_threshold(feature, float(threshold)), (exact <= threshold).tolist()
            assert (exact <= float(text)).tolist() == left, (threshold, text)
            assert (around <= float(text)).tolist() == left, (threshold, text)
            assert [cell <= Decimal(text) for cell in typed] == left, (threshold, text)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float64"])
@pytest.mark.parametrize(
    "model", [CARTClassifier(), CARTClassifier(splitter="random", random_state=0), C45Classifier(prune=None)]
)
def test_thresholds_between_adjacent_floats_keep_the_training_values_apart(model, dtype):
    start = np.array([0.1, 0.15, 1 - 1e-7, -3e20], dtype.lower())
    values = np.sort(
        (start.view(f"i{start.itemsize}")[:, None] + np.arange(4, dtype="i1")).view(start.dtype), None
    )
    x = values.repeat(20)
    X = pd.DataFrame({"x": x}).astype(dtype)
    lines = lines_of(model.fit(X, np.arange(16).repeat(20)))
    visited, parents = model.decision_path(X).toarray() > 0, parents_of(lines)
    assert model.get_n_leaves() == 16
    for line in lines:
        if printed := re.match(r"x <= (\S+)", line.condition):
            for cells in x, x.astype(float), x.astype(str).astype(float):
                assert_array_equal(
                    visited[:, parents[line.id]] & (cells <= float(printed[1])), visited[:, line.id]
                )


@pytest.mark.parametrize(("cells", "text"), [([2, 3], "2.5"), ([1309, 1310], "1309.5"), ([-1, 1], "0")])
def test_a_round_float32_threshold_stays_round(cells, text):
    assert f"x0 <= {text}:" in CARTRegressor().fit(np.float32(cells)[:, None], [0, 1]).to_text()


@pytest.mark.parametrize(
    ("estimator", "route"), [(C45Classifier, "is divided among the branches"), (ID3Classifier, "stops here")]
)
def test_the_route_of_a_missing_value_is_stated(estimator, route):
    assert lines_of(awkward("x", estimator)[0])[0].rest.endswith(f"; a missing x {route}")


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names_keep_to_their_line(name):
    lines = awkward(name)[0].to_text(show_missing="always").splitlines()
    assert len(lines) == 3
    assert sum(f"] {as_shown(name)} = " in line for line in lines) == 2


def test_several_outputs_are_all_printed():
    X = [[0], [1]]
    assert lines_of(CARTRegressor().fit(X, [[1, 2], [3, 4.5]]))[-1].rest == "3, 4.5"
    assert (
        lines_of(CARTClassifier().fit(X, [["a", "c"], ["b", "d"]]))[-1].rest == "b (b 100.0%); d (d 100.0%)"
    )


@pytest.mark.parametrize("name", CASES)
def test_the_top_of_the_text_is_that_of_the_whole(name):
    model = case(name, 1).model
    whole = [line for line in node_lines(model, impurity=True) if line.index("[") <= 3]
    top = node_lines(model, impurity=True, max_depth=1)
    assert [re.sub(r" \.\.\. \d+ more nodes$", "", line) for line in top] == whole


@pytest.mark.parametrize("name", ["cart", "priors and costs", "c45 laplace", "id3"])
def test_a_leaf_prints_its_prediction_and_the_rate_of_the_class_of_interest(name):
    model, X, *_ = case(name)
    X, lines = X.dropna(), lines_of(model, pos_label=2)
    expected = zip(model.predict(X), model.predict_proba(X)[:, 2], strict=True)
    assert [lines[leaf].rest for leaf in model.apply(X)] == [f"{k} (2 {p:.1%})" for k, p in expected]


def test_edits_and_class_weights_are_stated_under_the_tree():
    X, y = [[0], [0], [0], [0], [1]], ["good", "good", "good", "bad", "good"]
    model = CARTClassifier(max_depth=1).fit(X, y)
    assert len(model.to_text(show_missing="always").splitlines()) == 3
    _, risky, _, note = (
        model.with_cutoff(0.08, pos_label="bad").to_text(pos_label="bad", show_missing="always").splitlines()
    )
    assert risky.endswith("n=4 -> bad (bad 25.0%)")
    assert note == "The prediction is bad where its probability is at least 8%."
    _, _, empty, note = (
        model.reestimated(X[2:4], y[2:4]).to_text(impurity=True, show_missing="always").splitlines()
    )
    assert ": n=0 -> " in empty and "reestimated" in note
    assert "include class_weight" in CARTClassifier(class_weight="balanced").fit(X, y).to_text()
    assert "class_weight" not in CARTClassifier().fit(X, y, [1, 2, 3, 4, 5]).to_text()


@pytest.mark.parametrize(
    ("values", "precision", "thresholds"),
    [
        ([17.6, 17.77850761], 4, ["17.69"]),
        ([17.6, 17.77850761], 2, ["18"]),
        ([1.00011, 1.00033, 1.00055, 7.77777], 3, ["1.0002", "1.0004", "4.39"]),
        ([2015, 2016], 2, ["2015.5"]),
        ([1e-9, 2.46912e-9], 3, ["1.73e-09"]),
        (np.float32([0.1, 0.2]), 4, ["0.15"]),
    ],
)
def test_precision_rounds_thresholds_but_keeps_them_apart(values, precision, thresholds):
    model = CARTRegressor().fit(np.array(values)[:, None], np.arange(len(values)))
    text = model.to_text(precision=precision)
    assert (
        sorted(re.findall(r"<= ([^ :]+)", text)) == sorted(re.findall(r"x0 > ([^ :]+)", text)) == thresholds
    )


def test_a_deep_tree_prints_in_full():
    lines = lines_of(chain())
    assert (len(lines), max(line.depth for line in lines)) == (2999, 1499)
