"""`scores`, against scikit-learn's and SciPy's own measures of the model's predictions."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from support.views import case

import fasttree as ft

CLASSIFIERS = [
    ft.CARTClassifier(max_depth=4, shrinkage=5.0),
    ft.CARTClassifier(max_depth=4, cutoff={True: 0.2}),
    ft.C45Classifier(),
    ft.ID3Classifier(max_depth=2),
    ft.RandomForestClassifier(7, random_state=0),
]
WEIGHTS = np.random.default_rng(0).integers(0, 4, 150)


def by_measure(table, column="value"):
    return dict(zip(table["measure"], table[column], strict=True))


def of_two_classes(y, predicted, rates):
    y, predicted, rates = (np.repeat(np.broadcast_to(own, 150), WEIGHTS) for own in (y, predicted, rates))
    auc = metrics.roc_auc_score(y, rates)
    return {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "brier": metrics.brier_score_loss(y, rates),
        "auc": auc,
        "gini": stats.somersd(y, rates).statistic if np.ptp(rates) else 0,
        "ks": stats.ks_2samp(rates[y], rates[~y], method="asymp").statistic,
        "precision": metrics.precision_score(y, predicted, zero_division=np.nan),
        "recall": metrics.recall_score(y, predicted),
    }


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_two_classes(model):
    _, X, y, _, X_new, y_new = case("id3")
    model, y_new = model.set_params(on_unseen="ignore").fit(X, y == 1), y_new == 1
    table = model.scores(X_new, y_new, WEIGHTS, pos_label=True)
    assert list(table) == ["measure", "value", "baseline"]
    expected = of_two_classes(y_new, model.predict(X_new), model.predict_proba(X_new)[:, 1])
    assert by_measure(table) == pytest.approx(expected, nan_ok=True)
    samples = getattr(model, "estimators_samples_", [slice(None)])
    rate = np.mean([np.mean(y[rows] == 1) for rows in samples])
    expected = of_two_classes(y_new, rate >= (0.2 if getattr(model, "cutoff", None) else 0.5), rate)
    assert by_measure(table, "baseline") == pytest.approx(expected, nan_ok=True)


def test_several_classes_have_precision_only_for_a_class_that_is_asked_for():
    model, *_, X, y = case("cart")
    found = by_measure(model.scores(X, y))
    assert list(found) == ["accuracy", "balanced_accuracy", "brier"]
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, model.predict_proba(X)))
    recall = metrics.recall_score(y, model.predict(X), average=None)[2]
    assert by_measure(model.scores(X, y, pos_label=2))["recall"] == pytest.approx(recall)


def test_rows_of_one_class_have_no_ranking():
    found = by_measure(ft.CARTClassifier().fit([[0], [1]], ["a", "b"]).scores([[0], [1]], ["a", "a"]))
    assert found["accuracy"] == 0.5
    assert np.isnan([found["auc"], found["gini"], found["ks"]]).all()


@pytest.mark.parametrize("estimator", [ft.CARTRegressor, partial(ft.ExtraTreesRegressor, 3)])
@pytest.mark.parametrize(
    ("settings", "others"),
    [
        ({}, {}),
        ({"criterion": "poisson"}, {"poisson_deviance": metrics.mean_poisson_deviance}),
        ({"criterion": "gamma"}, {"gamma_deviance": metrics.mean_gamma_deviance}),
        ({"criterion": "tweedie"}, {"tweedie_deviance": partial(metrics.mean_tweedie_deviance, power=1.5)}),
        (
            {"criterion": "quantile", "quantile": 0.8},
            {
                "pinball_loss": partial(metrics.mean_pinball_loss, alpha=0.8),
                "coverage": lambda y, predicted: np.mean(y <= predicted),
            },
        ),
    ],
)
def test_a_regression(estimator, settings, others):
    _, X, y, _, X_new, y_new = case("regression")
    y, y_new = np.abs(y) + 1, np.abs(y_new) + 1
    table = (model := estimator(max_depth=3, on_unseen="ignore", **settings).fit(X, y)).scores(
        X_new, y_new, WEIGHTS
    )
    usual = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    root = np.quantile(y, 0.8, method="averaged_inverted_cdf") if "quantile" in settings else y.mean()
    for column, predicted in ("value", model.predict(X_new)), ("baseline", np.full(150, root)):
        expected = {
            name: measure(y_new.repeat(WEIGHTS), predicted.repeat(WEIGHTS))
            for name, measure in (usual | others).items()
        }
        assert by_measure(table, column) == pytest.approx(expected)


def test_several_outputs_are_scored_apart():
    X, y = [[0], [0], [1], [1]], [[0, 2], [0, 5], [1, 2], [1, 5]]
    table = pd.DataFrame(ft.CARTRegressor().fit(X, y).scores(X, y)).set_index(["output", "measure"])
    assert table["value"].unstack()[["r2", "rmse"]].values.tolist() == [[1, 0], [0, 1.5]]


@pytest.mark.parametrize("estimator", [ft.CARTClassifier, ft.CARTRegressor])
def test_a_lazy_table_of_many_batches_gives_the_same_scores_and_drift(estimator):
    rng, n = np.random.default_rng(0), 300_000
    frame = pl.DataFrame({"x": np.sort(rng.random(n)), "w": rng.random(n)})
    frame = frame.with_columns(y=(rng.random(n) < frame["x"].to_numpy()) * 1)
    model = estimator(max_depth=3).fit(frame[::50], "y", "w")
    for method, names in (model.scores, ["y", "w"]), (model.drift, ["w"]):
        pd.testing.assert_frame_equal(
            pd.DataFrame(method(frame.lazy(), *names)), pd.DataFrame(method(frame, *names))
        )
