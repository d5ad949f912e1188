"""The page, as a parser and as a browser see it, and the notebook display."""

import json
import os
import re
import shutil
import subprocess
import tracemalloc
from functools import partial
from html import escape, unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import config_context, metrics
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from support.views import AWKWARD, CASES, as_shown, awkward, case, chain, lines_of

from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier


class Page(HTMLParser):
    """Collects the elements and text of a page, whose tags must balance."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text, self.open = [], "", []
        self.feed(source)
        assert not self.open

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag not in ("meta", "input", "br"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


def table_in(source, section):
    """The rows of a section's tables, with a cell's exact value if it has one."""
    part = re.search(f'<section id="{section}">(.*?)</section>', source, re.DOTALL)[1]
    rows = [re.findall(r'<td(?: data-value="(.*?)")?.*?>(.*?)</td>', row) for row in part.split("<tr>")]
    return [[float(value) if value else unescape(text) for value, text in row] for row in rows if row]


def chart_in(source, title):
    return re.search(f'aria-label="{title}".*?</svg>', source)[0]


def marks_in(source, title):
    """A chart's first line and its dots, as shares of the diagonal that follows the line."""
    chart = chart_in(source, title)
    line, (start, end) = (
        np.array([point.split(",") for point in points.split()], float)
        for points in re.findall('points="(.*?)"', chart)
    )
    dots = np.array(re.findall('cx="(.*?)" cy="(.*?)"', chart), float).reshape(-1, 2)
    return (line - start) / (end - start), ((dots - start) / (end - start)).ravel()


def groups_in(source, title):
    """What a chart's dots say is expected and observed."""
    return np.array(re.findall("expected ([^ ,]+), observed ([^ ,]+),", chart_in(source, title)), float)


def claims(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((600, 2))
    return X, rng.gamma(2, 0.2 + X.sum(axis=1))


def loans(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((600, 2)), columns=["debt", "rate"])
    return X, pd.Series(np.where(rng.random(600) < X["debt"] * X["rate"], "bad", "good"), name="status")


def run_chromium(source, folder, *options):
    """Open the page from a file, and give what the program prints."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on the PATH")
    (folder / "page.html").write_text(source)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [program, *flags, f"--user-data-dir={folder / 'profile'}", *options]
    run = subprocess.run([*command, (folder / "page.html").as_uri()], capture_output=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return run.stdout.decode()


def in_chromium(source, script, folder):
    """What `script` returns once the page is open."""
    probe = f"<script>document.body.textContent = JSON.stringify((() => {{ {script} }})())</script>"
    found = run_chromium(source.replace("</body>", probe + "</body>"), folder, "--dump-dom")
    return json.loads(unescape(re.search(r"<body>(.*)</body>", found, re.DOTALL)[1]))


@pytest.mark.parametrize("name", CASES)
def test_the_page_holds_the_whole_model_and_loads_nothing(name):
    model, *_, X, y = case(name)
    source = model.to_html(X, y)
    page, lines, rules = Page(source), lines_of(model), model.rules(X, y)
    assert source.isascii() and not re.search(r"https?:|src=|url\(|@import", source)
    ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    assert [name for name in ids if name.startswith("node-")] == [f"node-{line.id}" for line in lines]
    assert all(f"[{line.id}] {line.condition} " in page.text for line in lines)
    listed = table_in(source, "rules" if is_classifier(model) else "validation")
    assert sorted(row[:2] for row in listed) == list(
        map(list, zip(rules["node"], rules["rule"], strict=True))
    )
    if is_classifier(model):
        assert [row[4] for row in listed] == rules["support"].tolist()
    importances = {row[0]: row[2] for row in table_in(source, "importances")}
    assert [importances.get(column, 0) for column in X] == model.feature_importances_.tolist()
    assert "Held-out scores" in page.text and "Held-out" not in model.to_html()


@pytest.mark.parametrize("estimator", [CARTClassifier, C45Classifier, ID3Classifier, CARTRegressor])
def test_scores_are_those_of_scikit_learn(estimator):
    _, X, y, _, X_new, y_new = case("id3")
    model, y_new = estimator(max_depth=3, on_unseen="ignore").fit(X, y == 1), y_new == 1
    weights = np.random.default_rng(0).integers(0, 3, len(y_new))
    rows, predicted = table_in(model.to_html(X_new, y_new, weights), "scores"), model.predict(X_new)
    scores = {row[0]: row[1] for row in rows}

    def score(metric, answers=predicted):
        return pytest.approx(metric(y_new, answers, sample_weight=weights), nan_ok=True)

    if is_classifier(model):
        probabilities = model.predict_proba(X_new)[:, 1]
        assert scores["Accuracy"] == score(metrics.accuracy_score)
        assert scores["Balanced accuracy"] == score(metrics.balanced_accuracy_score)
        assert scores["AUC"] == score(metrics.roc_auc_score, probabilities)
        assert scores["Brier score"] == score(metrics.brier_score_loss, probabilities)
        assert np.array([row[1:3] for row in rows[-2:]]) == score(metrics.confusion_matrix)
        for label, row in zip([False, True], rows[-2:], strict=True):
            assert row[3] == score(partial(metrics.precision_score, pos_label=label, zero_division=np.nan))
            assert row[4] == score(partial(metrics.recall_score, pos_label=label))
        assert_allclose([scores["Precision for True"], scores["Recall for True"]], rows[-1][3:])
    else:
        assert scores["R²"] == score(metrics.r2_score)
        assert scores["Root mean squared error"] == score(metrics.root_mean_squared_error)
        assert scores["Mean absolute error"] == score(metrics.mean_absolute_error)
        assert rows[0][2] == score(metrics.r2_score, np.full(len(y_new), np.mean(y == 1)))


@pytest.mark.parametrize(
    ("settings", "name", "metric"),
    [
        ({"criterion": "poisson"}, "Mean Poisson deviance", metrics.mean_poisson_deviance),
        ({"criterion": "gamma"}, "Mean gamma deviance", metrics.mean_gamma_deviance),
        (
            {"criterion": "tweedie", "power": 1.3},
            "Mean Tweedie deviance at power 1.3",
            partial(metrics.mean_tweedie_deviance, power=1.3),
        ),
        (
            {"criterion": "quantile", "quantile": 0.9},
            "Mean pinball loss at 0.9",
            partial(metrics.mean_pinball_loss, alpha=0.9),
        ),
    ],
)
def test_a_regression_is_scored_and_charted_by_its_own_criterion(settings, name, metric):
    (X, y), (X_new, y_new), weights = claims(0), claims(1), np.arange(600) % 3
    model = CARTRegressor(max_leaf_nodes=4, **settings).fit(X, y)
    source, expected = model.to_html(X_new, y_new, weights), model.predict(X_new)
    scores = {row[0]: row[1] for row in table_in(source, "scores")}
    assert scores[name] == pytest.approx(metric(y_new, expected, sample_weight=weights))
    actual = pd.Series(y_new.repeat(weights)).groupby(expected.repeat(weights))
    actual = actual.agg(
        partial(np.quantile, q=0.9, method="inverted_cdf") if "quantile" in settings else "mean"
    )
    assert_allclose(groups_in(source, "Actual against expected"), actual.reset_index(), rtol=1e-5)
    totals = pd.DataFrame({"rows": weights, "total": weights * y_new}).groupby(-expected).sum().cumsum()
    assert_allclose(marks_in(source, "Gains")[0][1:], totals / totals.iloc[-1], atol=1e-3)


def test_targets_outside_a_deviances_range_leave_it_blank():
    X, y = claims(0)
    source = CARTRegressor(criterion="gamma", max_depth=1).fit(X, y).to_html(X, y - 1)
    assert np.isnan({row[0]: row[1] for row in table_in(source, "scores")}["Mean gamma deviance"])


@pytest.mark.parametrize("rule", ["plain", "costs", "cut-off", "the other class's cut-off"])
def test_the_charts_follow_the_rows_and_mark_the_cut_off(rule):
    (X, y), (X_new, y_new), weights = loans(0), loans(1), np.arange(600) % 3 + 0.5
    model = CARTClassifier(max_leaf_nodes=6, costs={("bad", "good"): 3} if rule == "costs" else None).fit(
        X, y
    )
    if rule.endswith("cut-off"):
        model = (
            model.with_cutoff(0.2, pos_label="bad")
            if rule == "cut-off"
            else model.with_cutoff(0.8, pos_label="good")
        )
    source, bad = model.to_html(X_new, y_new, weights, pos_label="bad"), (y_new == "bad").to_numpy()
    cutoff, risk = {"plain": 0.5, "costs": 0.25}.get(rule, 0.2), model.predict_proba(X_new)[:, 0]

    def shares(flagged):
        return [weights[flagged & among].sum() / weights[among].sum() for among in (bad | ~bad, ~bad, bad)]

    steps = np.array([shares(risk >= level) for level in [2, *np.unique(risk)[::-1]]])
    for chart, columns in ("Gains", [0, 2]), ("ROC", [1, 2]):
        line, dot = marks_in(source, chart)
        assert_allclose(line, steps[:, columns], atol=1e-3)
        assert_allclose(dot, np.take(shares(risk >= cutoff), columns), atol=1e-3)
    rates = [[level, np.average(bad, weights=weights * (risk == level))] for level in np.unique(risk)]
    assert_allclose(groups_in(source, "Calibration"), rates, rtol=1e-5)
    assert source.count(f"cut-off {cutoff:.1%}") == 3
    assert f"AUC {metrics.roc_auc_score(bad, risk, sample_weight=weights):.3f}" in source


def test_many_estimates_are_charted_in_groups_of_equal_weight():
    X, y = np.arange(200.0)[:, None], np.arange(200.0) ** 2
    groups = groups_in(CARTRegressor().fit(X, y).to_html(X, y + 7), "Actual against expected")
    assert_allclose(groups, y.reshape(20, 10).mean(axis=1)[:, None] + [0, 7], rtol=1e-5)


def test_several_classes_are_each_charted_against_the_rest_unless_one_is_chosen():
    model, *_, X, y = case("cart")
    areas = [f"{k}, AUC {metrics.roc_auc_score(y == k, model.predict_proba(X)[:, k]):.3f}" for k in range(3)]
    every, one = model.to_html(X, y), model.to_html(X, y, pos_label=1)
    assert [area in every for area in areas] == [True] * 3 and "Give pos_label" in every
    assert [area in one for area in areas] == [False, True, False]
    assert len(table_in(one, "validation")) == model.get_n_leaves()


@pytest.mark.parametrize("shrinkage", [0, 30])
def test_the_validation_table_has_training_beside_held_out_rates(shrinkage):
    (X, y), (X_new, y_new) = loans(0), loans(1)
    model = CARTClassifier(max_leaf_nodes=6, min_samples_leaf=20, shrinkage=shrinkage).fit(X, y)
    shown = pd.DataFrame(table_in(model.to_html(X_new, y_new), "validation")).set_index(0)
    leaves = model.apply(X)
    trained, held_out = (y == "bad").groupby(leaves), (y_new == "bad").groupby(model.apply(X_new))
    low = [binomtest(int(bad.sum()), len(bad)).proportion_ci(method="wilson").low for _, bad in held_out]
    estimates = pd.Series(model.predict_proba(X)[:, 0]).groupby(leaves).first()
    expected = [estimates] * bool(shrinkage) + [
        trained.size(),
        trained.mean(),
        held_out.mean(),
        low,
        held_out.size(),
    ]
    assert_allclose(shown.sort_index().iloc[:, 2:-6], np.transpose(expected), atol=1e-12)
    assert shown.index.tolist() == estimates.sort_values(ascending=False).index.tolist()
    assert shown[2].tolist() == [model.predict(X[leaves == leaf])[0] for leaf in shown.index]


@pytest.mark.parametrize("name", AWKWARD)
def test_the_title_target_and_edits_are_shown_as_text(name):
    _, X, y = awkward(name)
    model = (
        CARTClassifier().fit(X, pd.Series(y, name=name)).pruned(n_leaves=2).with_cutoff(0.3, pos_label=name)
    )
    page = Page(model.to_html(X, y, title=name))
    assert [tag for tag, _ in page.elements].count("script") == 1
    assert page.text.lstrip().startswith(name) and f"Target{as_shown(name)}" in page.text
    assert "pruned: n_leaves = 2with_cutoff: " in page.text and "at least 30%" in page.text


def test_costs_and_labels_never_seen_are_scored():
    model = CARTClassifier(costs={("a", "b"): 4}).fit([[0], [1]], ["a", "b"])
    rows = {row[0]: row[1:] for row in table_in(model.to_html([[1], [1], [0]], ["a", "b", "z"]), "scores")}
    assert (rows["Accuracy"][0], rows["Mean cost"][0], rows["(not in training)"][:2]) == (1 / 3, 2, [1, 0])


@pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor])
def test_each_output_is_scored(estimator):
    X, y = [[0], [0], [1], [1]], [[0, 2], [0, 5], [1, 2], [1, 5]]
    rows = table_in(estimator().fit(X, y).to_html(X, y), "scores")
    scores = [row[1] for row in rows if row[0] in ("Accuracy", "R²")]
    assert scores == pytest.approx([1, 0.5 if estimator is CARTClassifier else 0])


@pytest.mark.parametrize("scale", [0, 1e-300, 1, 1e300])
def test_the_pruning_curve_is_finite_at_any_scale(scale):
    X, y = np.arange(40.0)[:, None], np.arange(40) // 10 * scale
    source = CARTRegressor(prune="cv", cv=2).fit(X, y).to_html(X, y)
    curve = re.search('aria-label="Pruning curve".*?</section>', source)[0]
    assert not re.search(r"\b(nan|inf)\b", curve)
    assert "cross-validation" in curve or scale != 1


def test_a_large_tree_is_cut_short_and_says_so():
    model, X, y, *_ = case("cart")
    source = model.to_html(X, y, max_leaves=5)
    assert "The top of a tree with 30 leaves: 9 of its 59 nodes." in source
    assert "The 5 rules with most support, of 30." in source
    assert sorted(row[3] for row in table_in(source, "rules")) == sorted(model.rules()["n"])[-5:]


def test_the_top_of_a_tree_is_shown_without_making_its_million_empty_leaves():
    i = np.arange(1000)
    X = pd.DataFrame({"a": pd.Categorical(i // 2), "b": pd.Categorical(i % 2, range(2000))})
    model = ID3Classifier().fit(X, i // 2 % 10 * 2 + i % 2)
    tracemalloc.start()
    try:
        views = model.to_html(X, i % 2, max_leaves=10), model._repr_html_(), model.to_dot(max_leaves=10)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all("The top of a tree with 1,000,000 leaves" in view for view in views)
    assert {row[0] for row in table_in(views[0], "rules")} <= set(model.apply(X))
    assert peak < 10e6


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_names_add_no_elements(name):
    model, X, y = awkward(name)
    page = Page(model.set_params(categorical_features=[name]).to_html(X, y))
    assert [tag for tag, _ in page.elements].count("script") == 1
    assert f"{as_shown(name)} = " in page.text
    assert "script" not in [tag for tag, _ in Page(model._repr_html_()).elements]


def test_the_page_works_in_a_browser(tmp_path):
    _, X, y, *_ = case("cart")
    X = X.set_axis([*AWKWARD, "日本語", "plain"], axis=1)
    y = np.array(AWKWARD)[y]
    model = CARTClassifier(max_leaf_nodes=30).fit(X, y)
    script = """
        const $ = (selector) => document.querySelector(selector);
        const shown = (selector) => all(selector).filter((node) => node.checkVisibility());
        const found = {title: document.title, lines: [], importances: $("#importances").textContent};
        for (const control of ["#expand", "#collapse", "#node-0"]) {
            $(control).click();
            found.lines.push(shown(".line").length);
        }
        const link = all("#rules a")[10];
        link.click();
        found.linked = $(link.hash).checkVisibility();
        all("#rules th")[3].click();
        found.sorted = all("#rules tbody tr").map((row) => Number(row.cells[3].textContent));
        $("#filter").value = "PIPE 3";
        $("#filter").dispatchEvent(new Event("input"));
        found.filtered = shown("#rules tbody tr").length;
        const picture = $("#picture svg").getBoundingClientRect();
        found.spilt = all("#picture text").some((text) => text.getBoundingClientRect().right > picture.right);
        found.requests = performance.getEntriesByType("resource").length;
        return found;
    """
    found, rules = in_chromium(model.to_html(X, y), script, tmp_path), model.rules()
    importances = found.pop("importances")
    assert all(as_shown(name) in importances for name in X.columns[model.feature_importances_ > 0])
    assert found == {
        "title": "CARTClassifier",
        "lines": [59, 1, 3],
        "linked": True,
        "sorted": sorted(rules["n"], reverse=True),
        "filtered": sum("pipe 3" in text for text in rules["rule"] + rules["prediction"].astype(object)),
        "spilt": False,
        "requests": 0,
    }


def test_a_deep_tree_nests_properly_in_a_browser(tmp_path):
    script = """
        let node = all("#tree details").at(-1), depth = 0;
        for (; node; node = node.parentElement.closest("details")) depth++;
        return [depth, document.querySelector("#tree .note").textContent];
    """
    found = in_chromium(chain().to_html(), script, tmp_path)
    assert found == [200, "The top of a tree with 1,500 leaves: 401 of its 2,999 nodes."]


@pytest.mark.parametrize("estimator", [CARTClassifier, CARTRegressor, C45Classifier, ID3Classifier])
def test_a_notebook_shows_a_picture_once_fitted(estimator):
    model, X, y = estimator(), [[0], [0], [1], [1]], [0, 0, 1, 1]
    assert estimator.__name__ in model._repr_mimebundle_()["text/html"]
    assert "Decision tree" not in model._repr_html_()
    assert estimator.__name__ in make_pipeline(model)._repr_html_()
    pipeline = make_pipeline(model).fit(X, y)
    assert estimator.__name__ in pipeline._repr_mimebundle_()["text/html"]
    assert model._repr_mimebundle_() == {"text/plain": repr(model), "text/html": model._repr_html_()}
    assert "[2] n=2" in Page(model._repr_html_()).text
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
        assert not hasattr(model, "_repr_html_")


def test_the_rules_are_listed_once():
    (X, y), (X_new, y_new) = loans(0), loans(1)
    model = CARTClassifier(max_leaf_nodes=8).fit(X, y)
    for rows in (), (X_new,), (X_new, y_new):
        cells = re.findall("<td[^>]*>(.*?)</td>", model.to_html(*rows))
        assert {list(map(unescape, cells)).count(rule) for rule in model.rules()["rule"]} == {1}


def test_the_figures_are_those_of_the_tables():
    (X, y), (X_new, y_new), weights = loans(0), loans(1), np.arange(600) % 3 + 0.5
    model = CARTClassifier(max_leaf_nodes=6).fit(X, y)
    stability = model.stability(X, y, n_resamples=20, random_state=0)
    source = model.to_html(X_new, y_new, weights, stability=stability)
    scores, gains = (
        pd.DataFrame(model.scores(X_new, y_new, weights)),
        pd.DataFrame(model.validate(X_new, y_new, weights)),
    )
    assert_array_equal([row[1:] for row in table_in(source, "scores")[:-2]], scores[["value", "baseline"]])
    assert [row[-7:-3] for row in table_in(source, "validation")] == gains.iloc[:, -4:].values.tolist()
    splits = pd.DataFrame(stability.splits)[["node", "condition", "same_feature"]]
    assert [row[:3] for row in table_in(source, "stability")[:5]] == splits.values.tolist()
    assert "The shares are of 20 refits." in source
    drift = pd.DataFrame(model.drift(X_new, weights))
    assert table_in(model.to_html(X_new, sample_weight=weights), "drift") == drift.values.tolist()
    largest = drift.nlargest(2, "psi").sort_index()
    assert (
        table_in(model.to_html(X_new, sample_weight=weights, max_leaves=2), "drift")
        == largest.values.tolist()
    )


def test_another_trees_stability_is_refused():
    model = CARTClassifier(max_leaf_nodes=6).fit(*loans(0))
    stability = model.stability(*loans(0), n_resamples=2)
    with pytest.raises(ValueError, match="stability describes a tree with other splits"):
        model.pruned(n_leaves=2).to_html(stability=stability)
    with pytest.raises(TypeError, match="stability is True"):
        model.to_html(stability=True)


@pytest.mark.parametrize(("model", "rows"), [(CARTClassifier, loans), (CARTRegressor, claims)])
def test_a_share_of_weight_is_not_called_rows(model, rows):
    model = model(max_leaf_nodes=4).fit(*rows(0))
    plain, weighted = (model.to_html(*rows(1), weights) for weights in (None, np.arange(600) % 3))
    for phrase in "share of {}", "% of {}<", "dots have more {}":
        assert phrase.format("rows") in plain and phrase.format("weight") not in plain
        assert phrase.format("weight") in weighted and phrase.format("rows") not in weighted
    assert "Rows so far" in plain and "Weight so far" in weighted


def audited(kind):
    """A report on twelve leaves with long rules, and its table of leaves."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.random((6000, 3)), columns=["debt to income", "months at this address", "utilisation"]
    )
    X["employer's sector"] = rng.choice([f"sector number {k}" for k in range(9)], 6000)
    risk, exposure = (
        X.iloc[:, :3].prod(axis=1) * (1 + (X.iloc[:, 3] < "sector number 4")) / 2,
        rng.random(6000),
    )
    if kind == "exposure":
        model, y = CARTRegressor(criterion="poisson"), rng.poisson(risk * exposure) / exposure * 1e4
    else:
        model, y = CARTClassifier(), np.minimum(rng.poisson(risk), 1 if kind == "a rare class" else 3)
    model.set_params(max_leaf_nodes=12, min_samples_leaf=100, shrinkage=20.0).fit(X, y, exposure)
    source = model.to_html(X, y, exposure, stability=model.stability(X, y, exposure, n_resamples=3))
    return model, source, "rules" if kind == "several classes" else "validation"


@pytest.mark.parametrize("kind", ["a rare class", "several classes", "exposure"])
def test_printing_loses_no_leaf_and_no_column(kind, tmp_path):
    if shutil.which("pdftotext") is None:
        pytest.skip("needs poppler's pdftotext on the PATH")
    model, source, section = audited(kind)
    on_a4 = source.replace("</style>", "@page { size: A4 }</style>")
    run_chromium(on_a4, tmp_path, f"--print-to-pdf={tmp_path / 'page.pdf'}", "--no-pdf-header-footer")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], encoding="utf-8")
    printed = "".join(text.split())
    part = re.search(f'<section id="{section}">(.*?)</section>', source, re.DOTALL)[1]
    rows = [Page(row).text for row in re.findall("<tr>(.*?)</tr>", part)]
    assert len(rows) == 1 + 12
    for cell in re.findall("<t[dh] .*?</t[dh]>", part):
        assert "".join(Page(cell).text.split()) in printed
    assert all(
        f"[{line.id}]{''.join(line.condition.split())}" in printed
        for line in lines_of(model, show_missing="seen")
    )
    first_words = " ".join(max(model.rules()["rule"], key=len).split()[:8])
    assert first_words in text  # The rule is not wrapped to a word a line.


@pytest.mark.parametrize("kind", ["a rare class", "several classes", "exposure"])
def test_every_figure_is_on_a_phones_screen(kind, tmp_path):
    script = """
        const boxes = all("td").map((cell) => cell.getBoundingClientRect());
        return [innerWidth, document.documentElement.scrollWidth, Math.max(...boxes.map((box) => box.right))];
    """
    # Chromium's own window cannot be so narrow.
    probe = f"<script>parent.postMessage((() => {{ {script} }})(), '*')</script></body>"
    frame = f'<iframe width="390" srcdoc="{escape(audited(kind)[1].replace("</body>", probe))}"></iframe>'
    listener = (
        "<script>onmessage = (event) => document.body.textContent = JSON.stringify(event.data)</script>"
    )
    found = run_chromium(
        f"<body>{listener}{frame}</body>", tmp_path, "--virtual-time-budget=5000", "--dump-dom"
    )
    width, scrolled, rightmost = json.loads(re.search(r"<body>(.*)</body>", found, re.DOTALL)[1])
    assert width == 390
    assert max(scrolled, rightmost) <= 390
