"""Stored data of an earlier format as the current one, so that the loader reads one format only.

A step takes the plain data of a file or a pickle in one format and returns it in the next. It changes
nothing in place, and passes damaged data on for the loader to name.
"""

from collections.abc import Callable
from typing import Any

from .typed_values import dump_integers, require


def _from_1_to_2(document: Any) -> Any:
    """The model and its features get new keys, and large integer levels and labels are tagged."""
    added = {"criterion_parameter": None, "shrinkage": 0.0, "is_class_weighted": False}
    added |= dict.fromkeys(("gaps", "target_name", "cutoff"))
    document = _changed(document, ("model",), lambda model: model | added, dict)
    features = ("model", "schema", "features", ...)
    document = _changed(document, features, lambda feature: feature | {"source": None}, dict)
    document = _changed(document, (*features, "levels"), dump_integers, list)
    return _changed(document, ("model", "classes", ..., "labels"), dump_integers, list)


def _from_2_to_3(document: Any) -> Any:
    """The model gets new keys, for what earlier releases did not record."""
    added: dict[str, Any] = dict.fromkeys(
        ("class_totals", "means", "unconstrained", "advised_prune", "lifetimes")
    )
    added["level_order"] = []
    return _changed(document, ("model",), lambda model: model | added, dict)


_STEPS = (_from_1_to_2, _from_2_to_3)
VERSION = len(_STEPS) + 1


def migrate(document: Any) -> dict[str, Any]:
    """The contents of a file, or the state in a pickle, in the current format."""
    version: Any = document.get("version") if type(document) is dict else None
    require(type(version) is int and version >= 1, "version", version, "a positive integer")
    if version > VERSION:
        raise ValueError(
            f"The model was saved in format {version} by a newer fasttree, and this one reads formats up to "
            f"{VERSION}. Upgrade fasttree."
        )
    for step in _STEPS[version - 1 :]:
        document = step(document)
    return document | {"version": VERSION}


def migrate_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """A stored estimator's parameters, with the current name of a value that has been withdrawn."""
    is_withdrawn = isinstance(name := parameters.get("criterion"), str) and name == "friedman_mse"
    return parameters | {"criterion": "squared_error"} if is_withdrawn else parameters


def _changed(data: Any, path: tuple[Any, ...], change: Callable[[Any], Any], expected: type) -> Any:
    """`data` with `change` applied to each value of the `expected` type at `path`.

    A path is a sequence of keys, in which `...` stands for every entry of a list.
    """
    if not path:
        return change(data) if type(data) is expected else data
    key, rest = path[0], path[1:]
    if key is ... and type(data) is list:
        return [_changed(entry, rest, change, expected) for entry in data]
    if type(data) is dict and key in data:
        return data | {key: _changed(data[key], rest, change, expected)}
    return data
