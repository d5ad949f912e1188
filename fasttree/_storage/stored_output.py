"""A model's `Output` to and from its keys in the stored state."""

from typing import Any

import numpy as np

from .._growth.criteria import CRITERIA, Criterion
from .._input import Classes
from .._model.hazards import Hazards
from .._model.output import Numbers, Output
from .._model.probabilities import Cutoff, Probabilities
from .._model.tree import Tree
from .estimators import Capabilities
from .stored_classes import dump_classes, load_classes
from .stored_lifetimes import dump_lifetimes, load_lifetimes
from .typed_values import damaged, is_int, read_choice, read_column, read_fields, require


def dump_output(output: Output) -> dict[str, Any]:
    state = {
        "classes": list(map(dump_classes, output.classes)),
        "criterion": output.criterion.name,
        "criterion_parameter": output.criterion.parameter,
        "class_factor": output.class_factor,
        "shrinkage": output.shrinkage,
        "lifetimes": dump_lifetimes(output.lifetimes) if isinstance(output, Hazards) else None,
    }
    if not isinstance(output, Probabilities):
        return state | {"laplace": False, "prior": None, "costs": None, "cutoff": None}
    return state | {
        "laplace": output.laplace,
        "prior": output.prior,
        "costs": None if output.costs is None else list(output.costs),
        "cutoff": None if output.cutoff is None else output.cutoff._asdict(),
    }


def load_outputs(outputs: Any, estimator: Capabilities) -> tuple[Classes, ...]:
    require(type(outputs) is list, "classes", outputs, "a list")
    if len(outputs) not in estimator.class_outputs:
        raise damaged(f"a {estimator.name} cannot have classes for {len(outputs)} outputs")
    return tuple(map(load_classes, outputs))


def load_output(
    state: dict[str, Any], tree: Tree, classes: tuple[Classes, ...], estimator: Capabilities, n_rows: int
) -> Output:
    """A survival model must have the lifetimes of `n_rows` rows."""
    criterion = _load_criterion(state, estimator)
    shrinkage = _load_shrinkage(state["shrinkage"], tree, estimator)
    n_weighted = tree.n_classes if estimator.weighs_classes and len(classes) == 1 else 0
    output = Probabilities(  # A regression's keys for classes are checked too.
        criterion=criterion,
        n_outputs=len(classes),
        classes=classes,
        class_factor=_load_factors(state["class_factor"], "class_factor", n_weighted),
        shrinkage=shrinkage,
        prior=_load_factors(state["prior"], "prior", n_weighted),
        costs=_load_costs(state["costs"], n_weighted),
        cutoff=_load_cutoff(state["cutoff"], classes),
        laplace=read_choice(state, "laplace", (False, True) if estimator.smooths else (False,)),
        tie_tolerance=estimator.tie_tolerance,
    )
    if estimator.is_survival:
        require(tree.values.shape[1] == 1, "the number of outputs", tree.values.shape[1], "1")
        lifetimes = load_lifetimes(state["lifetimes"], n_rows)
        return Hazards(criterion=criterion, n_outputs=1, shrinkage=shrinkage, lifetimes=lifetimes)
    require(state["lifetimes"] is None, "lifetimes", state["lifetimes"], "null for this model")
    if classes:
        return output
    return Numbers(criterion=criterion, n_outputs=tree.values.shape[1], shrinkage=shrinkage)


def _load_criterion(state: dict[str, Any], estimator: Capabilities) -> Criterion:
    name = read_choice(state, "criterion", estimator.criteria)
    parameter = state["criterion_parameter"]
    if CRITERIA[name].parameter is None:
        require(parameter is None, "criterion_parameter", parameter, f"null for {name}")
        return Criterion(name)
    valid = type(parameter) in (int, float) and abs(parameter) < 2**1023
    require(valid, "criterion_parameter", parameter, f"a finite number for {name}")
    criterion = Criterion(name, float(parameter))
    try:
        criterion.compile()
    except ValueError as error:
        raise damaged(f"criterion_parameter is {parameter} ({str(error).rstrip('.')})") from None
    return criterion


def _load_shrinkage(value: Any, tree: Tree, estimator: Capabilities) -> float:
    valid = (type(value) is float and 0 <= value < np.inf) or is_int(value, 0, 2**1023)
    require(valid, "shrinkage", value, "a finite number of at least 0")
    shrinkable = estimator.shrinks and not tree.is_wide
    require(shrinkable or not value, "shrinkage", value, "0 for this model")
    return float(value)


def _load_factors(cells: Any, what: str, n_classes: int) -> np.ndarray | None:
    if cells is None:
        return None
    require(n_classes, what, cells, "null for this model")
    factors = np.array(read_column(cells, what, np.float64, n_classes))
    require((factors > 0).all(), what, cells, "positive numbers")
    return factors


def _load_costs(rows: Any, n_classes: int) -> np.ndarray | None:
    if rows is None:
        return None
    require(n_classes, "costs", rows, "null for this model")
    require(type(rows) is list and len(rows) == n_classes, "costs", rows, f"{n_classes} rows")
    costs = np.array([read_column(row, "a row of costs", np.float64, n_classes) for row in rows])
    require((np.isfinite(costs) & (costs >= 0)).all(), "costs", rows, "finite and not negative")
    return costs


def _load_cutoff(stored: Any, classes: tuple[Classes, ...]) -> Cutoff | None:
    if stored is None:
        return None
    require([len(output.labels) for output in classes] == [2], "cutoff", stored, "null for this model")
    label, probability = read_fields(stored, "cutoff", "label", "probability")
    require(is_int(label, 0, 1), "cutoff.label", label, "0 or 1")
    valid = type(probability) in (int, float) and 0 <= probability <= 1
    require(valid, "cutoff.probability", probability, "a number from 0 to 1")
    return Cutoff(label, float(probability))
