"""A tree with millions of empty leaves: each view shows what was asked for, or refuses and names a cure."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.internals import replace
from support.views import node_lines

from fasttree import ID3Classifier

N_SPLITS, N_LEVELS = 200, 100_000
N_LEAVES = N_SPLITS * N_LEVELS


@cache
def fitted(n_levels=N_LEVELS):
    """Each level of `a` leads to a split on `b` in which two of the branches have rows."""
    a, y = np.divmod(np.arange(2 * N_SPLITS), 2)
    b = pd.Categorical(y ^ a % 2, range(n_levels))
    X = pd.DataFrame({"a": pd.Categorical(a), "b": b})
    return ID3Classifier().fit(X, y), X, y


@pytest.mark.parametrize(
    ("view", "arguments"),
    [
        ("rules", {}),
        ("nodes", {}),
        ("to_sql", {"table": "t", "dialect": "sqlite", "output": "leaf"}),
        ("to_text", {}),
        ("to_text", {"max_depth": 2}),
        ("to_dot", {}),
        ("to_dot", {"max_leaves": N_LEAVES - 1}),
        ("to_html", {"max_leaves": None}),
        ("plot", {"max_leaves": None}),
    ],
)
def test_a_view_of_them_all_is_refused(view, arguments):
    with pytest.raises(ValueError, match=r"20,000,000 leaves, of which 19,999,600 are empty.*max_depth=1\)"):
        getattr(fitted()[0], view)(**arguments)


def test_the_cures_work():
    model, X, y = fitted()
    assert len(node_lines(model, max_depth=1)) == 1 + N_SPLITS
    assert model.to_dot(max_leaves=100).count(" -> ") < 200
    assert "The 400 rules with most support, of 20,000,000." in model.to_html(X, y)
    assert len(model.pruned(n_leaves=100_000).rules()["node"]) <= 100_000


def test_the_branches_that_a_picture_leaves_out_are_counted():
    dot = fitted()[0].to_dot(max_leaves=12)
    # The root and then two of its children show three branches each, and a third child shows two.
    assert re.findall(r"([\d,]+) more branches", dot) == ["99,997", "99,997", "99,998", "197"]
    assert "12 of its 20,000,201 nodes" in dot


def test_views_of_rows_and_edits_have_no_limit():
    model, X, y = fitted()
    assert "20,000,000 leaves" in model._repr_html_()
    assert len(model.explain(X)["node"]) == model.decision_path(X).nnz == 3 * len(X)
    assert model.pruning_table_["n_leaves"][-1] == model.pruned(X=X, y=y).get_n_leaves() == N_LEAVES
    assert model.snip(1).get_n_leaves() == N_LEAVES - N_LEVELS + 1


def test_the_limit_counts_only_empty_leaves(monkeypatch):
    model = fitted(3)[0]
    replace(monkeypatch, "most empty leaves", N_SPLITS)
    assert len(model.rules()["node"]) == 3 * N_SPLITS
    replace(monkeypatch, "most empty leaves", N_SPLITS - 1)
    with pytest.raises(ValueError, match="600 leaves"):
        model.rules()
