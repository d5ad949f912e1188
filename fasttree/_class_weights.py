"""The parameters that give classes unequal weight."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from ._schema import Classes


def weigh_classes(
    class_weight: Any, classes: list[Classes], labels: np.ndarray, weights: np.ndarray | None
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
    for choice, output, codes in zip(choices, classes, labels.T, strict=True):
        if isinstance(choice, dict):
            product *= _listed_weights(choice, output.labels)[codes]
        elif isinstance(choice, str) and choice == "balanced":
            counts = np.bincount(
                codes if weights is None else codes[weights > 0], minlength=len(output.labels)
            )
            product *= (counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1))[codes]
        else:
            raise ValueError(f"class_weight lists {choice!r}. Give one dict for each output.")
    if not 0 < product.max() < np.inf:
        raise ValueError(
            f"With class_weight={class_weight!r} the heaviest row weighs {product.max()}. "
            "Give weights that leave some row a positive, finite weight."
        )
    return product


def _listed_weights(choice: dict[Any, Any], labels: np.ndarray) -> np.ndarray:
    for label, weight in choice.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise ValueError(
                f"class_weight gives {label!r} the weight {weight!r}. Give a finite, non-negative number."
            )
    return compute_class_weight(choice, classes=labels, y=labels)
