"""The parameters that give classes unequal weight."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._core.messages import quote, warn
from .._input import Classes

_DICT_CURE = "If the rows may lack a class, give a dict."


def weigh_classes(
    class_weight: Any, classes: tuple[Classes, ...], labels: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Multiply each row's weight by the weight of its class in every output."""
    if class_weight is None:
        return weights
    choices = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(choices) != len(classes) or (isinstance(class_weight, dict) and len(classes) > 1):
        raise ValueError(
            f"class_weight is {class_weight!r}, but y has {len(classes)} outputs. "
            "Give 'balanced', or a list with one dict for each output."
        )
    product, first = weights, 0
    for choice, output, column in zip(choices, classes, labels.T, strict=True):
        codes, first = column - first if first else column, first + len(output.labels)
        if isinstance(choice, dict):
            factors = _listed_weights(choice, output)[codes]
        elif isinstance(choice, str) and choice == "balanced":
            present = codes if weights is None or weights.all() else codes[weights > 0]
            factors = balanced_weights(np.bincount(present, minlength=len(output.labels)))[codes]
        else:
            raise ValueError(f"class_weight lists {choice!r}. Give one dict for each output.")
        product = factors if product is None else np.multiply(product, factors, out=factors)
    assert product is not None
    if not 0 < product.max() < np.inf:
        raise ValueError(
            f"With class_weight={class_weight!r} the heaviest row weighs {product.max()}. "
            "Give weights that leave some row a positive, finite weight."
        )
    return product


def class_factors(class_weight: Any, classes: tuple[Classes, ...], counts: np.ndarray) -> np.ndarray | None:
    """What `weigh_classes` gives each class of one output, whose classes have these numbers of rows."""
    if class_weight in ("balanced", ["balanced"]):
        return balanced_weights(counts)
    factors = weigh_classes(class_weight, classes, np.arange(len(counts))[:, None], None)
    if factors is not None and not factors @ counts:
        raise ValueError(f"With class_weight={class_weight!r} no row has weight. Give one some.")
    return factors


def balanced_weights(counts: np.ndarray) -> np.ndarray:
    """A factor for each class that gives every class with rows the same total weight."""
    return counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)


def _listed_weights(choice: dict[Any, Any], classes: Classes) -> np.ndarray:
    for label, weight in choice.items():
        if not (isinstance(weight, Real) and any(0 <= value < np.inf for value in _as_floats([weight]))):
            raise ValueError(
                f"class_weight gives {label!r} the weight {weight!r}. Give a finite, non-negative number."
            )
    weights = np.ones(len(classes.labels))
    for name, code in _find_classes("class_weight", choice, classes).items():
        weights[code] = choice[name]
    return weights


def _find_classes(parameter: str, names: Collection[Any], classes: Classes) -> dict[Any, int]:
    """The codes of the named classes. One that the rows lack, as a fold may, is left out with a warning."""
    try:
        code_of = dict(zip(names, classes.find(names), strict=True))
    except TypeError:
        raise ValueError(
            f"{parameter} names {quote(list(names))}. Give labels like {quote(classes.labels.tolist())}."
        ) from None
    if absent := [name for name, code in code_of.items() if code < 0]:
        classes.check_spelling(parameter, absent)
        warn(
            f"{parameter} names {quote(absent)}, but the classes in y are {quote(classes.labels.tolist())}. "
            "Entries for other classes are ignored. Check the names, unless these rows lack a rare class."
        )
    return {name: code for name, code in code_of.items() if code >= 0}


def read_prior(class_prior: Any, classes: Classes, class_weights: np.ndarray) -> np.ndarray | None:
    """What each class's weight is multiplied by so that the root's probabilities are the prior."""
    if class_prior is None:
        return None
    names = classes.labels.tolist()
    if isinstance(class_prior, Mapping):
        found = _find_classes("class_prior", class_prior, classes)
        share_of = {code: class_prior[name] for name, code in found.items()}
        prior = _as_floats([share_of.get(code, np.nan) for code in range(len(names))])
        totals = [prior.sum(), _as_floats(list(class_prior.values())).sum()]  # with the absent classes too
    else:
        prior = _as_floats(class_prior)
        totals = [prior.sum()]
    sums_to_one = any(abs(total - 1) < 1e-6 for total in totals)
    if prior.shape != (len(names),) or not ((prior > 0).all() and sums_to_one):
        raise ValueError(
            f"class_prior is {class_prior!r}. Give positive numbers that sum to 1, one for each of the "
            f"classes {names}. {_DICT_CURE}"
        )
    seen = class_weights > 0
    return np.divide(
        prior / prior[seen].sum() * class_weights.sum(), class_weights, out=np.ones(len(names)), where=seen
    )


def read_costs(costs: Any, classes: Classes) -> np.ndarray | None:
    """The matrix costs[true, predicted]."""
    if costs is None:
        return None
    names = classes.labels.tolist()
    matrix = _listed_costs(costs, classes) if isinstance(costs, Mapping) else _as_floats(costs)
    if matrix.shape != (len(names),) * 2:
        raise ValueError(
            f"costs is {costs!r}. Give a row and a column for each of the classes {names}. {_DICT_CURE}"
        )
    if not (np.isfinite(matrix) & (matrix >= 0)).all() or matrix.diagonal().any():
        raise ValueError(f"costs is {costs!r}. Give finite, non-negative costs, and 0 for a right answer.")
    if len(names) > 1 and not matrix.any(axis=1).all():
        free = names[int(matrix.any(axis=1).argmin())]
        raise ValueError(
            f"costs makes every mistake on class {free!r} free. Give one of them a positive cost."
        )
    return matrix


def _listed_costs(costs: Mapping[Any, Any], classes: Classes) -> np.ndarray:
    for pair in costs:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(
                f"costs has the key {pair!r}. "
                f"Give (true, predicted) pairs of the classes {classes.labels.tolist()}."
            )
    code_of = _find_classes("costs", dict.fromkeys(name for pair in costs for name in pair), classes)
    matrix = 1 - np.eye(len(classes.labels))
    for (true, predicted), cost in costs.items():
        if true in code_of and predicted in code_of:
            matrix[code_of[true], code_of[predicted]] = cost if isinstance(cost, Real) else np.nan
    return matrix


def split_factors(
    prior: np.ndarray | None, costs: np.ndarray | None, class_weights: np.ndarray
) -> np.ndarray | None:
    """Altered priors: in choosing splits, a class counts by its prior and by what mistaking it costs."""
    factors = np.ones(len(class_weights)) if prior is None else prior
    if costs is not None and len(costs) > 1:
        # Scaling by a power of two is exact, and keeps the sums of huge costs finite.
        factors = factors * np.ldexp(costs, -np.frexp(costs.max())[1]).sum(axis=1)
    return None if np.ptp(factors) == 0 else factors / (factors @ (class_weights / class_weights.sum()))


def _as_floats(values: Any) -> np.ndarray:
    """The values as floats, or an empty array if they cannot be converted."""
    try:
        return np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
