"""The values that each constructor argument accepts."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np


class Accepted(NamedTuple):
    description: str
    test: Callable[[Any], bool]

    def __or__(self, other: "Accepted") -> "Accepted":
        return Accepted(
            f"{self.description}, or {other.description}", lambda v: self.test(v) or other.test(v)
        )


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole(least: int, most: float = math.inf) -> Accepted:
    description = f"an integer of at least {least}" + (f" and at most {most:g}" if most < math.inf else "")
    return Accepted(description, lambda value: _is_whole(value) and least <= int(value) <= most)


def _as_float(value: Real) -> float:
    """An integer too large for a float becomes NaN, which is in no range."""
    try:
        return float(value)
    except OverflowError:
        return math.nan


def number(low: float, high: float = math.inf, brackets: str = "[)") -> Accepted:
    ends = [end for end, bracket in zip((low, high), brackets, strict=True) if bracket in "[]"]

    def test(value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        return low < _as_float(value) < high or value in ends

    return Accepted(f"a number in {brackets[0]}{low}, {high}{brackets[1]}", test)


def share(brackets: str) -> Accepted:
    """A fraction. An integer is not one, because it means a count."""
    within = number(0, 1, brackets)
    return Accepted(
        f"a float in {brackets[0]}0, 1{brackets[1]}", lambda v: not _is_whole(v) and within.test(v)
    )


def one_of(*choices: Any) -> Accepted:
    """Each choice is a string, None, or a `Literal` of strings."""
    options = [
        each
        for choice in choices
        for each in (get_args(choice) if get_origin(choice) is Literal else [choice])
    ]
    names = ", ".join(map(repr, options))
    return Accepted(
        names if len(options) == 1 else f"one of {names}",
        lambda value: (value is None or isinstance(value, str)) and value in options,
    )


def instance(description: str, *types: type) -> Accepted:
    return Accepted(description, lambda value: isinstance(value, types))


NONE = one_of(None)
FLAG = instance("True or False", bool, np.bool_)
N_JOBS = NONE | Accepted("a non-zero integer", lambda value: _is_whole(value) and value != 0)
PROBABILITY = number(0, 1, "[]")


def check(name: str, value: Any, accepted: Accepted, owner: str) -> None:
    if not accepted.test(value):
        raise ValueError(
            f"The {name!r} parameter of {owner} must be {accepted.description}. Got {value!r} instead."
        )
