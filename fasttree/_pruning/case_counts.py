"""The warning for weights that may be counts of cases, which folds and shrinkage do not treat as such.

Nothing in the data says whether a row of weight 900 is 900 cases, or one person who stands for 900 in a
survey. CART takes it for one observation, which is the cautious reading.
"""

import numpy as np

from .._core.messages import warn
from .._growth.dataset import Dataset
from .._model.model import Model

_LEAST_MEAN = 5  # With fewer cases to a row, the two readings give much the same tree.
_LEAST_SHARE = 0.01
_MUCH = 0.1  # of what the splits explain


def are_whole(weights: np.ndarray) -> bool:
    """Every float beyond 2**53 is whole, but none of those is a count."""
    return bool(weights.max() < 2**53 and (np.trunc(weights) == weights).all())


def may_be_counts(n_cases: float, n_rows: int, dataset: Dataset) -> bool:
    """Whether whole-number weights with this total are plausible as counts of identical rows.

    Many cases are identical only if the rows take up a fair share of the combinations of their columns'
    values. The `dataset` may be a sample of the `n_rows` rows.
    """
    if n_cases < _LEAST_MEAN * n_rows:
        return False
    n_combinations = 1
    for column in range(dataset.table.n_columns):
        n_combinations *= len(np.unique(dataset.table.read(column)))
        if n_combinations * _LEAST_SHARE > n_rows:
            return False
    return True


def warn_if_counts_matter(model: Model) -> None:
    if max(_share_pruned(model), _share_shrunk(model)) > _MUCH:
        warn(
            "sample_weight holds whole numbers that may be counts of cases, but folds and shrinkage count "
            "each row once, and here they flatten the tree. If the weights are counts, repeat each row that "
            "many times, or leave out prune and shrinkage. If not, divide them by their mean to silence this."
        )


def _share_pruned(model: Model) -> float:
    """How much of the training loss that the largest tree removes has cross-validation given back."""
    if (table := model.history.cross_validation) is None:
        return 0.0
    losses = table["train_loss"]
    lost, explained = losses[table["chosen"]][0] - losses.min(), losses[0] - losses.min()
    return lost / explained if explained > 0 else 0.0


def _share_shrunk(model: Model) -> float:
    """The squared distance that shrinkage moves the leaves, as a share of their variance."""
    if not model.output.shrinkage:
        return 0.0
    tree, observed = model.tree, model.with_shrinkage(0.0).estimates(slice(None))
    weights = tree.nodes["weight"] / tree.nodes["weight"][0] * tree.is_leaf
    unit = np.abs(observed).max() or 1.0  # This keeps the squares finite.
    moved, variance = (
        weights @ (((observed - other) / unit) ** 2).sum(axis=1)
        for other in (model.estimates(slice(None)), observed[0])
    )
    return moved / variance if variance > 0 else 0.0
