"""How rows are spread over the leaves, beside how the training rows were: the population stability index."""

from functools import partial

import numpy as np

from .._editing.arrivals import Arrivals, branch_shares, count_arrivals
from .._model.model import Model
from .._model.row_sources import RowSource, Summary, ratio, summarize
from .._tables import Columns, with_note
from .display_options import Display
from .rule_table import describe_ends


def count_by_node(model: Model, rows: RowSource) -> Summary[Arrivals]:
    """The rows have no targets."""
    tree = model.tree
    return summarize(tree, partial(count_arrivals, tree, branch_shares(tree, tree.nodes["weight"], 0)), rows)


def drift(model: Model, summary: Summary[Arrivals], display: Display) -> Columns:
    """The model is `as_listed`, and `summary` counts some rows at its nodes."""
    tree, ends = model.tree, summary.sums.ends
    trained, given = _training_weights(model), np.bincount(ends["node"], ends["weight"], len(tree))
    nodes = np.flatnonzero(tree.is_leaf | (trained > 0) | (given > 0))
    share_train, share = trained[nodes] / trained.sum(), given[nodes] / given.sum()
    before = _without_zeros(share_train, int(tree.nodes["n_rows"][0]), share)
    after = _without_zeros(share, summary.n_rows, share_train)
    log_ratios: np.ndarray = np.log(after / before)
    psi = (share - share_train) * log_ratios
    table = Columns(
        node=model.ids.of_node[nodes],
        rule=describe_ends(model, nodes, summary.sums.divided, display.with_gaps(summary.gaps)),
        share_train=share_train,
        share=share,
        psi=psi + 0.0,
    )
    return with_note(table, f"The population stability index is {psi.sum():.3g}.")


def _training_weights(model: Model) -> np.ndarray:
    """The weight, in any unit and without `class_weight`, of the training rows that end at each node."""
    tree, totals = model.tree, model.history.class_totals
    if not model.classes or (model.history.is_class_weighted and totals is None):
        return (
            (tree.nodes["n_rows"] if model.classes else model.output.row_weights(tree)) * tree.is_leaf * 1.0
        )
    labels, weights = tree.counts["label"], tree.counts["weight"] / tree.nodes["weight"][0]
    if totals is not None:
        factors = ratio(totals / totals.max(), np.bincount(labels, weights, len(totals)))
        weights *= np.nan_to_num(factors)[labels]
    return np.bincount(tree.counts["node"], weights, len(tree))


def _without_zeros(shares: np.ndarray, n_rows: int, others: np.ndarray) -> np.ndarray:
    """For its logarithm, an empty leaf has half a row, but at most half of its share in the other sample.

    Without that limit, a few rows would show a large drift in every small leaf that they missed by chance.
    """
    return np.where(shares > 0, shares, np.clip(others / 2, np.finfo(float).tiny, 0.5 / n_rows))
