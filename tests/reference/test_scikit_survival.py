"""Curves, hazards and concordance against scikit-survival's, on tables that it ships."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft

datasets, metrics, nonparametric = (
    pytest.importorskip(f"sksurv.{name}", reason="needs scikit-survival")
    for name in ("datasets", "metrics", "nonparametric")
)
TABLES = pytest.mark.parametrize("name", ["gbsg2", "whas500", "veterans_lung_cancer", "aids", "flchain"])


def load(name):
    X, y = getattr(datasets, f"load_{name}")()
    return X.drop(columns="chapter", errors="ignore"), y, *(y[field] for field in y.dtype.names)


@TABLES
def test_a_leafs_curve_and_hazard(name):
    X, y, events, times = load(name)
    model = ft.SurvivalTree(max_leaf_nodes=8).fit(X, y)
    steps, baseline = nonparametric.nelson_aalen_estimator(events, times)
    leaves, exposures = model.apply(X), baseline[steps.searchsorted(times)]
    for rows in (leaves == leaf for leaf in set(leaves)):
        steps, curve = nonparametric.kaplan_meier_estimator(events[rows], times[rows])
        assert_allclose(model.predict_survival(X[rows][:1], steps)[0], curve, atol=1e-12)
        if events[rows].any():
            assert_allclose(model.predict(X[rows]), events[rows].sum() / exposures[rows].sum(), rtol=1e-6)


@TABLES
@pytest.mark.parametrize(
    "model", [ft.SurvivalTree(max_depth=3), ft.SurvivalForest(10, random_state=0)], ids=str
)
def test_concordance(name, model):
    X, y, events, times = load(name)
    held_out = np.arange(len(y)) % 2 == 1
    hazards = model.set_params(on_unseen="ignore").fit(X[~held_out], y[~held_out]).predict(X[held_out])
    expected = metrics.concordance_index_censored(events[held_out], times[held_out], hazards, tied_tol=0)[0]
    assert model.score(X[held_out], y[held_out]) == pytest.approx(expected, abs=1e-12)
