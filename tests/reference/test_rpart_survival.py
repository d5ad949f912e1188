"""SurvivalTree against a live rpart's method="exp", on tables of R's survival package."""

import io
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.lifetimes import gain

import fasttree as ft

DEPTH = 5
TABLES = {  # name: (the time, which rows had the event, the features)
    "veteran": ("time", "status == 1", "trt celltype karno diagtime age prior"),
    "lung": ("time", "status == 2", "age sex ph.ecog ph.karno pat.karno meal.cal wt.loss"),
    "pbc": ("time", "status == 2", "age sex edema bili albumin copper protime stage"),
    "gbsg": ("rfstime", "status == 1", "age meno size grade nodes pgr er hormon"),
    "mgus2": ("futime", "death == 1", "age sex hgb creat mspike"),
    "rotterdam": ("dtime", "death == 1", "age meno size grade nodes pgr er hormon chemo"),
    "nwtco": ("edrel", "rel == 1", "instit histol stage study age"),
    "flchain": ("futime", "death == 1", "age sex kappa lambda flc.grp creatinine mgus"),
}


def compare(name):
    """Count the splits that are the same, and the others by their cause, among nodes with the same rows."""
    time, event, features = TABLES[name]
    script = Path(__file__).with_name("rpart") / "survival.R"
    command = ["Rscript", script, name, time, event, str(DEPTH), *features.split()]
    rows = pd.read_csv(io.BytesIO(subprocess.check_output(command)))
    X, leaves = rows[features.split()], rows["leaf"].to_numpy()
    model = ft.SurvivalTree(max_depth=DEPTH, min_samples_split=20, min_samples_leaf=7, category_penalty=0)
    reaches = model.fit(X, rows[["time", "event"]]).decision_path(X).toarray().T.astype(bool)
    counts, pending = Counter(), [(0, 0)]
    while pending:
        node, depth = pending.pop()
        own, children = reaches[node], (model.tree_.children_left[node], model.tree_.children_right[node])
        below = np.log2(leaves[own]).astype(int) - depth  # rpart's node k has the children 2k and 2k + 1.
        assert (children[0] < 0) == (below.max() == 0)
        if children[0] < 0:
            continue
        ours, theirs = reaches[children[0]][own], (leaves[own] >> (below - 1)) % 2 == 0
        if len(set(ours == theirs)) == 1:
            counts["same"] += 1
            pending += [(child, depth + 1) for child in children]
            continue
        events = rows["event"].to_numpy()[own]
        our_lead, their_lead = (
            gain(events, rows[column].to_numpy()[own], first)
            - gain(events, rows[column].to_numpy()[own], second)
            for column, first, second in (("nelson_aalen", ours, theirs), ("theirs", theirs, ours))
        )
        assert min(our_lead, their_lead) > -1e-6, "each split is the better one under its own exposures"
        counts["tie" if max(our_lead, their_lead) < 1e-6 else "exposure"] += 1
    return counts


@pytest.fixture(scope="module", autouse=True)
def needs_r():
    command = ["Rscript", "-e", "library(rpart); library(survival)"]
    if not shutil.which("Rscript") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs R with rpart and survival")


@pytest.mark.parametrize("name", TABLES)
def test_a_split_is_rparts_unless_their_exposures_disagree(name):
    counts = compare(name)
    assert counts["same"] >= 0.8 * counts.total()
