"""Plots are rendered, and their text is measured where matplotlib put it."""

import io
import itertools
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from support.views import AWKWARD, CASES, as_shown, awkward, case, chain, lines_of

from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier

pytest.importorskip("matplotlib").use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts_of(ax):
    return [text.get_text() for text in ax.texts]


def sizes_in(ax):
    """Each drawn node's n, by id."""
    found = (re.match(r"\[(\d+)\] n=(\S+)", text) for text in texts_of(ax))
    return {int(match[1]): float(match[2].replace(",", "")) for match in found if match}


def assert_legible(ax):
    """No text meets another, crosses the border of a node or leaves the picture."""
    renderer = ax.figure.canvas.get_renderer()
    boxes = [text.get_window_extent(renderer).padded(-0.5) for text in ax.texts]
    cards = [p.get_window_extent(renderer) for p in ax.patches if p.get_fill() and p.get_linewidth()]
    for first, second in itertools.chain(itertools.combinations(boxes, 2), itertools.combinations(cards, 2)):
        assert not first.overlaps(second)
    for text, box in zip(texts_of(ax), boxes, strict=True):
        for frame in [ax.get_window_extent(), *(card for card in cards if card.overlaps(box))]:
            assert frame.contains(*box.min) and frame.contains(*box.max), text


@pytest.mark.parametrize("name", CASES)
def test_the_nodes_drawn_are_those_of_the_text(name):
    model = case(name).model
    ax, lines = model.plot(max_leaves=15), lines_of(model)
    sizes = sizes_in(ax)
    assert_allclose(list(sizes.values()), [lines[node].n for node in sizes], rtol=0.006)
    notice = f"The top of a tree with {model.get_n_leaves()} leaves: {len(sizes)} of its {len(lines)} nodes."
    assert (notice in texts_of(ax)) == (len(sizes) < len(lines)) == (model.get_n_leaves() > 15)
    assert_legible(ax)


def test_forty_leaves_with_long_names_are_legible():
    _, X, y, *_ = case("cart")
    X = X.rename(columns=lambda name: f"MEAN WIDTH of the wings, as measured in the year before: {name}")
    ax = CARTClassifier(max_leaf_nodes=40).fit(X, np.array(["Mm", "Ww", "a long label " * 5])[y]).plot()
    assert sorted(sizes_in(ax)) == list(range(79))
    assert min(text.get_fontsize() for text in ax.texts) > 7.9
    assert_legible(ax)


ASK = "How happy were you with the {} on your most recent visit to the {} that is nearest to your home?"
ALIKE = {
    "one word": [ASK.format(topic, "shop") for topic in ("prices", "advice", "produce")],
    "two words": [ASK.format(*pair) for pair in itertools.product(["prices", "advice"], ["shop", "bank"])],
    "one digit": [f"id{'0' * 50}{digit}{'0' * 50}" for digit in range(3)],
    "length": ["a" * length for length in (60, 61, 62)],
    "many places": [
        "it did not rain, " * k + "it snowed a bit, " + "it did not rain, " * (9 - k) for k in range(1, 9)
    ],
    "an ellipsis": ["a" * 50, "a" * 26 + "…" + "a" * 13, "a" * 18 + "…" + "a" * 9],
}


@pytest.mark.parametrize("names", ALIKE.values(), ids=ALIKE)
def test_columns_and_classes_with_like_names_look_different(names):
    X = pd.DataFrame(np.eye(len(names) + 1)[:, :-1], columns=names)
    ax = CARTClassifier().fit(X, [*names, "none"]).plot()
    titles = [lines[0] for _, lines in cards_in(ax).values()]
    assert len(set(titles)) == len(titles) == 2 * len(names) + 1
    assert_legible(ax)


@pytest.mark.parametrize("names", ALIKE.values(), ids=ALIKE)
def test_levels_with_like_names_look_different(names):
    ax = ID3Classifier().fit({"x": names * 4}, list(range(len(names))) * 4).plot()
    labels = [text for text in texts_of(ax) if text.lstrip('"')[:5] == names[0][:5]]
    assert len(set(labels)) == len(labels) == len(names)


def test_a_short_name_shows_how_it_differs_from_a_column_that_is_not_drawn():
    X = pd.DataFrame([[0, 0, 0, 0], [0, 0, 0, 1]], columns=ALIKE["two words"])
    model = CARTClassifier().fit(X, [0, 1])
    title = cards_in(model.plot())[0][1][0]
    assert "advice" in title and "bank" in title and len(title) < 60
    assert f">{title}<" in model._repr_html_()


def faintest(ax, artists):
    """The least of the artists' contrasts with what lies behind them, from 0 to 255."""

    def grey():
        ax.figure.canvas.draw()
        return np.asarray(ax.figure.canvas.buffer_rgba())[..., :3] @ [0.299, 0.587, 0.114]

    contrasts, before = [], grey()
    for artist in artists:
        artist.set_alpha(0)
        contrasts.append(np.abs(before - (before := grey())).max())
    return min(contrasts)


@pytest.mark.parametrize(
    ("style", "figure_colour", "axes_colour"),
    [
        ("dark_background", None, None),
        ("dark_background", "white", "white"),
        ("default", "#202030", "none"),
        ("default", "white", "black"),
        ("default", "black", "white"),
    ],
)
def test_labels_can_be_read_on_any_background(style, figure_colour, axes_colour):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 100)
    model = CARTClassifier(prune="cv", cv=2, random_state=0).fit({"age": age}, age > rng.normal(45, 9, 100))
    with plt.style.context(style):
        whole = plt.figure(facecolor=figure_colour, layout="constrained")
        ax = model.plot(ax=whole.add_subplot(facecolor=axes_colour))
        assert faintest(ax, [t for t in ax.texts if re.search("≤|Rate", t.get_text())]) > 100
        whole = plt.figure(facecolor=figure_colour, layout="constrained")
        ax = model.plot_pruning(ax=whole.add_subplot(facecolor=axes_colour))
        texts = [ax.xaxis.label, ax.yaxis.label, ax.get_xticklabels()[0], ax.get_legend().get_texts()[0]]
        assert faintest(ax, [*texts, *ax.lines[1:], ax.get_legend().get_lines()[-1]]) > 100


def test_the_column_is_in_the_node_and_the_condition_on_an_edge_as_wide_as_its_rows():
    ax = CARTClassifier().fit(pd.DataFrame({"size": [0.1, 0.1, 0.1, 0.2]}), list("aaab")).plot(pos_label="b")
    assert {"size", "≤ 0.15", "> 0.15", "b: 0%", "b: 100%", "[1] n=3 · predicts a"} < set(texts_of(ax))
    wide, narrow = (patch.get_linewidth() for patch in ax.patches if not patch.get_fill())
    assert wide == pytest.approx(3 * narrow)


def loans():
    """Four grades whose bad rates are 2%, 5%, 22% and, in a tiny one, 100%."""
    sizes, bad = [1000, 400, 100, 2], [20, 20, 22, 2]
    y = np.concatenate([np.where(np.arange(n) < k, "bad", "good") for n, k in zip(sizes, bad, strict=True)])
    return pd.DataFrame({"grade": np.repeat([1, 2, 3, 4], sizes)}), pd.Series(y, name="status")


def cards_in(ax):
    """Each node's box and lines of text, by id."""
    boxes = [patch for patch in ax.patches if patch.get_fill() and patch.get_linewidth()]
    lines = [[t.get_text() for t in ax.texts if box.get_bbox().contains(*t.get_position())] for box in boxes]
    return {int(re.match(r"\[(\d+)", own[1])[1]): (box, own) for box, own in zip(boxes, lines, strict=True)}


@pytest.mark.parametrize("estimator", [CARTClassifier, ID3Classifier])
@pytest.mark.parametrize("pos_label", [None, "good"])
def test_every_node_has_the_rate_of_one_class_and_a_leaf_its_prediction(estimator, pos_label):
    X, y = loans()
    model, label = estimator().fit(X.astype("category"), y), pos_label or "bad"
    ax, paths = model.plot(pos_label=pos_label), model.decision_path(X).toarray().T > 0
    assert f"Rate of status = {label}" in texts_of(ax) and len(cards_in(ax)) == len(paths)
    for node, (_, lines) in cards_in(ax).items():
        shown = float(re.search(f"{label}: (.*?)%", " ".join(lines))[1])
        assert shown == pytest.approx(100 * (y[paths[node]] == label).mean(), abs=0.0501)
        if node in model.apply(X):
            assert lines[1].endswith(f"predicts {model.predict(X[paths[node]])[0]}")
    assert_legible(ax)


def test_low_rates_look_different_even_beside_a_pure_leaf():
    fills = {
        own[0]: box.get_facecolor() for box, own in cards_in(CARTClassifier().fit(*loans()).plot()).values()
    }
    warmth = [fills[f"bad: {rate}%"][0] - fills[f"bad: {rate}%"][2] for rate in ("2.0", "5.0", "22.0", "100")]
    assert warmth == sorted(warmth) and warmth[0] < 0 < 0.2 < warmth[2]


def test_one_of_several_classes_can_be_singled_out():
    model, _, y, *_ = case("cart")
    assert cards_in(model.plot(pos_label=2, max_leaves=2))[0][1][1].endswith(f"2: {np.mean(y == 2):.1%}")


def test_what_changes_the_figures_or_the_predictions_is_stated():
    X, y = loans()
    model = CARTClassifier(class_weight={"bad": 2}).fit(X, y)
    edited = model.reestimated(X[::2], y[::2]).with_cutoff(0.25, pos_label="bad")
    plain, ax = " ".join(texts_of(CARTClassifier().fit(X, y).plot())), edited.plot()
    for words in "at least 25%", "reestimated", "class_weight":
        assert words in " ".join(texts_of(ax)) and words not in plain
    heavy = {node for node, (box, _) in cards_in(ax).items() if box.get_linewidth() > 1.5}
    assert heavy == set(edited.apply(X)[edited.predict(X) == "bad"]) != set()
    costly = CARTClassifier(costs={("bad", "good"): 9}).fit(X, y)
    assert "bad where its probability is above 10.0%" in " ".join(texts_of(costly.plot()))


@pytest.mark.parametrize("model", [ID3Classifier(), C45Classifier(), CARTClassifier(criterion="entropy")])
def test_the_cats_and_dogs_have_their_entropy_and_gain(model):
    X, y = pd.DataFrame({"cat food": [True] * 6 + [False] * 8}), ["cat"] * 8 + ["dog"] * 6
    ax, gain = model.fit(X, y).plot(impurity=True), entropy([8, 6], base=2) - entropy([2, 6], base=2) * 8 / 14
    measures = {node: lines[2] for node, (_, lines) in cards_in(ax).items()}
    assert measures.pop(0) == f"entropy 0.985 · gain {gain:.3f}"
    assert set(measures.values()) <= {"entropy 0.811", "entropy 0"} and "entropy" not in str(
        texts_of(model.plot())
    )
    assert_legible(ax)


def test_a_regression_names_its_impurity_once():
    y = np.array([1, 2, 6, 9])
    ax, gain = CARTRegressor().fit([[0], [0], [1], [1]], y).plot(impurity=True), y.var() - (0.25 + 2.25) / 2
    assert cards_in(ax)[0][1][2] == f"impurity {y.var():.3g} · gain {gain:.3g}"
    assert "Impurity is the mean squared error." in texts_of(ax)


def test_thresholds_are_short_unless_they_would_look_alike():
    model = CARTRegressor().fit([[17.1], [18.2785076141357]], [0, 1])
    assert "≤ 17.69" in texts_of(model.plot()) and "≤ 17.6893" in texts_of(model.plot(precision=6))
    close = texts_of(CARTRegressor().fit([[1.00001], [1.00003], [1.00005]], [0, 1, 3]).plot())
    assert {"≤ 1.00002", "≤ 1.00004"} < set(close)


def test_only_columns_with_gaps_say_where_they_go():
    X = pd.DataFrame({"whole": [0, 0, 0, 1, 1, 1, 1], "gappy": [0, 1, None, 0, 1, 1, 0]})
    model = CARTRegressor().fit(X, [0, 1, 1, 9, 9, 9, 9])
    seen, always = texts_of(model.plot()), texts_of(model.plot(show_missing="always"))
    assert (seen.count("or missing"), always.count("or missing")) == (1, 2)
    assert [sum("A missing value" in text for text in texts) for texts in (seen, always)] == [1, 0]


def test_a_deep_tree_shows_its_top():
    ax = chain().plot()
    assert "The top of a tree with 1,500 leaves: 15 of its 2,999 nodes." in texts_of(ax)
    assert "+2,984 nodes" in texts_of(ax)
    assert len(sizes_in(chain().plot(max_depth=2))) == 5
    assert len(sizes_in(chain().plot(max_leaves=1))) == 1


def test_a_wide_split_shows_its_heaviest_branches():
    levels = [f"L{k:03}" for k in range(200)] + ["L150"] * 9
    with pytest.warns(UserWarning, match="looks like an identifier"):
        ax = ID3Classifier().fit(pd.DataFrame({"x": pd.Categorical(levels)}), np.arange(209) % 2).plot()
    assert {"L150", "188 more branches", "n=188"} < set(texts_of(ax))
    assert sizes_in(ax)[151] == 10


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names_are_drawn_as_text(name):
    ax, shown = awkward(name[:27])[0].plot(pos_label=name[:27]), as_shown(name[:27])
    assert texts_of(ax).count(shown) == 2  # node and edge
    assert {f"Rate of {shown}", f"{shown}: 100%"} < set(texts_of(ax))
    ax.figure.savefig(io.BytesIO(), format="png")
    assert_legible(ax)


def test_a_character_that_the_font_lacks_comes_from_the_next_family():
    """matplotlib has this character in STIX but not in DejaVu Sans, and would warn if it found none."""
    with plt.rc_context({"font.family": ["DejaVu Sans", "STIXGeneral"]}):
        ax = awkward("\N{SCRIPT SMALL G}")[0].plot()
        ax.figure.savefig(io.BytesIO(), format="png")
    assert ax.texts[0].get_fontfamily()[:2] == ["DejaVu Sans", "STIXGeneral"]


@pytest.mark.parametrize("y", [[1e9 + 1, 1e9 + 2], [1.00001, 1.00002], [-1.7e308, 1.7e308], [1e-300, 2e-300]])
def test_close_or_extreme_estimates_read_differently(y):
    texts = texts_of(CARTRegressor().fit([[0], [1]], y).plot())
    shown = [texts[texts.index(f"[{leaf}] n=1") - 1] for leaf in (1, 2)]
    assert [float(text.replace(",", "")) for text in shown] == y


def test_several_outputs_and_many_classes_are_named():
    y = np.c_[np.arange(30) % 10, np.arange(30) % 2]
    texts = texts_of(CARTClassifier().fit(y[:, :1], y).plot())
    assert {"3 other classes", "Colours show the first of 2 outputs.", "9 100%; 1 100%"} < set(texts)


def test_the_picture_is_scaled_to_given_axes():
    figure, (ax, other) = plt.subplots(1, 2, figsize=(16, 6), dpi=200)
    assert case("regression").model.plot(ax=ax, max_leaves=6) is ax
    assert plt.get_fignums() == [figure.number] and not other.texts
    assert_legible(ax)


def test_the_pruning_plot_draws_the_table():
    _, X, y, *_ = case("regression")
    model = CARTRegressor(prune="1se", cv=3).fit(X, y)
    ax, table = model.plot_pruning(), model.pruning_table_
    training, held_out, bar, chosen = ax.lines
    assert_array_equal(training.get_xydata(), np.c_[table["n_leaves"], table["train_loss"]])
    assert_array_equal(held_out.get_ydata(), table["cv_loss"])
    assert bar.get_ydata()[0] == (table["cv_loss"] + table["cv_se"])[table["cv_loss"].argmin()]
    assert chosen.get_xdata()[0] == model.get_n_leaves()
    assert ax.get_ylabel() == "mean squared error"


@pytest.mark.parametrize("name", ["c45", "id3", "priors and costs", "lone root"])
def test_the_pruning_plot_needs_no_cross_validation(name):
    model, ax = case(name).model, plt.subplots()[1]
    assert model.plot_pruning(ax=ax) is ax
    ax.figure.canvas.draw()
    assert [line.get_xdata()[-1] for line in ax.lines] == [model.get_n_leaves()] * 2


def test_the_pruning_plot_fits_axes_that_have_no_tick_labels():
    ax = plt.figure().subfigures(1, 2)[0].subplots(2, sharex=True)[0]
    assert case("c45").model.plot_pruning(ax=ax) is ax and not ax.get_xticklabels()


@pytest.mark.parametrize("step", [0, 1000])
def test_the_useful_sizes_fill_the_pruning_plot_and_the_legend_is_off_it(step):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = step * (X[:, 0] > 0.5) + 2 * (X[:, 1] > 0.5) + (X[:, 2] > 0.5) + rng.normal(size=3000)
    model = CARTRegressor(prune="cv", cv=3).fit(np.c_[X[:, 0] > 0.5, X[:, 1:]], y)
    ax, table = model.plot_pruning(), pd.DataFrame(model.pruning_table_)
    ax.figure.canvas.draw()
    (low, high), most = ax.get_ylim(), table["n_leaves"].max()
    useful = table["cv_loss"][table["n_leaves"].between(model.get_n_leaves() // 2, model.get_n_leaves() * 2)]
    assert low < useful.min() < useful.max() < high and np.ptp(useful) > 0.1 * (high - low)
    assert 2 * model.get_n_leaves() < ax.get_xlim()[1] < most / 10
    assert f"{most:,} leaves" in ax.get_xlabel() and ("above the chart" in ax.get_xlabel()) == bool(step)
    legend = ax.get_legend().get_window_extent()
    assert not legend.overlaps(ax.get_window_extent()) and ax.figure.bbox.contains(*legend.max)


def test_only_plots_need_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = None
import fasttree
model = fasttree.CARTClassifier().fit([[0], [1]], [0, 1])
print(model.to_html([[0]], [0]).count('role="img"'), model._repr_html_().count("<svg"), model.to_dot()[:7])
for plot in model.plot, model.plot_pruning:
    try:
        plot()
    except ImportError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.startswith("2 1 digraph")
    assert run.stdout.count('pip install ".[plot]"') == 2


@pytest.mark.parametrize(("name", "value"), [("max_depth", -1), ("max_leaves", 0), ("max_levels", 1.5)])
def test_plot_checks_its_arguments(name, value):
    with pytest.raises(ValueError, match=f"{name}.*plot.*{value}"):
        case("cart").model.plot(**{name: value})
