"""Levels as scikit-learn has them from version 1.10: an encoder, and a set of bits for each split."""

from typing import Any

import numpy as np

from .._input import Feature
from .._model.conditions import Splits
from .._model.model import Model

_MOST_LEVELS = 256


def refusal(reason: str, cure: str) -> ValueError:
    return ValueError(
        f"scikit-learn cannot express this tree: {reason}. {cure}, or deploy it with to_sql or save."
    )


def kept_levels(model: Model, has_levels: bool) -> dict[int, np.ndarray]:
    """For each column of levels, the codes of those that scikit-learn will know, in its order.

    Like fasttree, it takes any other level for a missing value. So a column of too many needs only those that
    some split lists. Without `has_levels`, scikit-learn is too old to know any, and reads such a column as
    numbers.
    """
    tree, kept = model.tree, {}
    for column in np.flatnonzero(model.schema.n_levels >= 0).tolist():
        feature, codes = model.schema.features[column], np.arange(model.schema.n_levels[column])
        is_tested = column in model.tested_columns
        if not has_levels and (is_tested or feature.kind == "text"):
            reason = f"column {feature.name!r} holds levels, for which it needs version 1.10"
            raise refusal(reason, "Upgrade scikit-learn, or encode that column as numbers and fit again")
        if len(codes) > _MOST_LEVELS and not (feature.ordered and is_tested):
            codes = np.unique(tree.levels["code"][tree.nodes["feature"][tree.levels["node"]] == column])
        if len(codes) > _MOST_LEVELS:
            reason = f"column {feature.name!r} needs {len(codes):,} levels, and it holds {_MOST_LEVELS}"
            raise refusal(reason, "Merge that column's rarest levels and fit again")
        if has_levels:
            kept[column] = codes[np.argsort(_categories(feature)[codes], kind="stable")]
    return kept


def _categories(feature: Feature) -> np.ndarray:
    return np.array(feature.levels, object if feature.kind == "text" else None)


def _no_level(feature: Feature) -> np.ndarray:
    """The encoder cannot do without a level, and this one stays missing."""
    return np.array([np.nan], object if feature.kind == "text" else float)


def count_levels(model: Model, kept: dict[int, np.ndarray]) -> np.ndarray:
    """Each column's number of levels, or -1 for numbers."""
    counts = np.full(model.n_columns, -1, np.intp)
    counts[list(kept)] = list(map(len, kept.values()))
    return counts


def left_levels(model: Model, kept: dict[int, np.ndarray]) -> np.ndarray:
    """For each node, 32-bit words with a bit for each level that goes left."""
    tree, splits = model.tree, Splits(model.tree, model.schema)
    words = np.zeros((len(tree), _MOST_LEVELS // 32), "<u4")
    for node in np.flatnonzero(np.isin(tree.nodes["feature"], list(kept))).tolist():
        column = splits.columns[node]
        left = splits[node].conditions(splits.all_values(column))[0].codes
        bits = np.packbits(np.isin(kept[column], list(left or ())), bitorder="little")
        words[node].view(np.uint8)[: len(bits)] = bits
    return words


def give_encoder(estimator: Any, model: Model, kept: dict[int, np.ndarray]) -> None:
    """Have the estimator make its own encoder, from one made-up row, and then give that the levels."""
    counts = count_levels(model, kept)
    estimator.is_categorical_ = counts >= 0 if kept else None
    if "categorical_features" in estimator.get_params():
        estimator.set_params(categorical_features=list(kept) or None)
    if not kept:
        return
    estimator._preprocess_X(np.zeros((1, model.n_columns)), reset=True)
    encoder, estimator._categorical_counts = estimator._categorical_encoder, counts
    encoder.categories_ = [
        _categories(model.schema.features[column])[codes]
        if len(codes)
        else _no_level(model.schema.features[column])
        for column, codes in kept.items()
    ]
    encoder._missing_indices = {position: 0 for position, codes in enumerate(kept.values()) if not len(codes)}
    if model.schema.names is not None:
        encoder.feature_names_in_ = np.array(model.schema.names, object)[list(kept)]
