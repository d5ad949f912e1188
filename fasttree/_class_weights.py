"""The parameters that give classes unequal weight."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from ._parameters import as_float
from ._schema import Classes


def weigh_classes(
    class_weight: Any, classes: tuple[Classes, ...], labels: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """The rows' weights times their classes', over all outputs."""
    if class_weight is None:
        return weights
    choices = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(choices) != len(classes) or (isinstance(class_weight, dict) and len(classes) > 1):
        raise ValueError(
            f"class_weight is {class_weight!r}, but y has {len(classes)} outputs. "
            "Give 'balanced', or a list with one dict for each output."
        )
    product = np.ones(len(labels)) if weights is None else weights.copy()
    first = 0
    for choice, output, column in zip(choices, classes, labels.T, strict=True):
        codes, first = column - first, first + len(output.labels)
        if isinstance(choice, dict):
            product *= _listed_weights(choice, output.labels)[codes]
        elif isinstance(choice, str) and choice == "balanced":
            counts = np.bincount(
                codes if weights is None else codes[weights > 0], minlength=len(output.labels)
            )
            product *= balanced_weights(counts)[codes]
        else:
            raise ValueError(f"class_weight lists {choice!r}. Give one dict for each output.")
    if not 0 < product.max() < np.inf:
        raise ValueError(
            f"With class_weight={class_weight!r} the heaviest row weighs {product.max()}. "
            "Give weights that leave some row a positive, finite weight."
        )
    return product


def balanced_weights(counts: np.ndarray) -> np.ndarray:
    """The weight of a row of each class with which all the classes that have rows weigh the same."""
    return counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)


def _listed_weights(choice: dict[Any, Any], labels: np.ndarray) -> np.ndarray:
    for label, weight in choice.items():
        if not (isinstance(weight, Real) and 0 <= as_float(weight) < np.inf):
            raise ValueError(
                f"class_weight gives {label!r} the weight {weight!r}. Give a finite, non-negative number."
            )
    return compute_class_weight(choice, classes=labels, y=labels)


def read_prior(class_prior: Any, labels: np.ndarray, class_weights: np.ndarray) -> np.ndarray | None:
    """What each class's weight is multiplied by so that the root's probabilities are the prior."""
    if class_prior is None:
        return None
    names = labels.tolist()
    cure = f"Give positive numbers that sum to 1, one for each of the classes {names}."
    given = class_prior
    if isinstance(given, Mapping):
        given = [given.get(name, np.nan) for name in names] if len(given) == len(names) else []
    prior = _as_floats(given)
    if prior.shape != (len(names),) or not ((prior > 0).all() and abs(prior.sum() - 1) < 1e-6):
        raise ValueError(f"class_prior is {class_prior!r}. {cure}")
    seen = class_weights > 0
    return np.divide(
        prior / prior[seen].sum() * class_weights.sum(), class_weights, out=np.ones(len(names)), where=seen
    )


def read_costs(costs: Any, labels: np.ndarray) -> np.ndarray | None:
    """The matrix costs[true, predicted]."""
    if costs is None:
        return None
    names = labels.tolist()
    if isinstance(costs, Mapping):
        matrix = 1 - np.eye(len(names))
        for pair, cost in costs.items():
            if not (isinstance(pair, tuple) and len(pair) == 2 and pair[0] in names and pair[1] in names):
                raise ValueError(
                    f"costs has the key {pair!r}. Give (true, predicted) pairs of the classes {names}."
                )
            matrix[names.index(pair[0]), names.index(pair[1])] = cost if isinstance(cost, Real) else np.nan
    else:
        matrix = _as_floats(costs)
    if matrix.shape != (len(names),) * 2:
        raise ValueError(f"costs is {costs!r}. Give a row and a column for each of the classes {names}.")
    if not (np.isfinite(matrix) & (matrix >= 0)).all() or matrix.diagonal().any():
        raise ValueError(f"costs is {costs!r}. Give finite, non-negative costs, and 0 for a right answer.")
    if len(names) > 1 and not matrix.any(axis=1).all():
        free = names[int(matrix.any(axis=1).argmin())]
        raise ValueError(
            f"costs makes every mistake on class {free!r} free. Give one of them a positive cost."
        )
    return matrix


def split_factors(
    prior: np.ndarray | None, costs: np.ndarray | None, class_weights: np.ndarray
) -> np.ndarray | None:
    """Altered priors: in choosing splits, a class counts by its prior and by what mistaking it costs."""
    factors = np.ones(len(class_weights)) if prior is None else prior
    if costs is not None and len(costs) > 1:
        factors = factors * costs.sum(axis=1)
    return None if np.ptp(factors) == 0 else factors / (factors @ (class_weights / class_weights.sum()))


def _as_floats(values: Any) -> np.ndarray:
    try:
        return np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
