"""Conditions in words."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from .._input import Feature
from .._model.conditions import Condition
from .._model.model import Model
from .display_options import Display
from .formatting import bare_level, printable, shortened_apart, show_level, show_rounded, show_threshold

_PICTURE_DIGITS = 4


class Wording:
    """Words the conditions of one view. Each name, threshold, level and set of levels is written once."""

    def __init__(self, model: Model, display: Display) -> None:
        self._display, self._feature = display, (feature := cache(model.schema.features.__getitem__))

        def threshold(column: int, value: float) -> str:
            if display.precision is None:
                return show_threshold(feature(column), value)
            return show_rounded(feature(column), value, display.precision, _neighbours(model, column, value))

        self.name = cache(lambda column: printable(feature(column).name))
        self._level = cache(lambda column, code: show_level(feature(column), code))
        self._threshold = cache(threshold)
        self._level_order = model.history.level_order
        self._sets: dict[tuple[int, frozenset[int]], str | bool] = {}

    def shows_missing(self, column: int) -> bool:
        return self._display.gaps is None or column in self._display.gaps

    def describe(self, condition: Condition) -> str:
        """Such as `3 < size <= 7 or missing`."""
        column, low, high, codes, missing = condition
        if codes is None:
            known = self._numbers(column, self.name(column), low, high)
        elif (known := self._sets.get((column, codes), "")) == "":
            known = self._sets[column, codes] = self._levels(column, codes)
        if isinstance(known, str):
            return known + " or missing" if missing and self.shows_missing(column) else known
        return f"{self.name(column)} is {_all_or_none(known, missing)}"

    def _numbers(self, column: int, name: str, low: float | None, high: float | None) -> str | bool:
        """The known values that pass; True if all do, and False if none do."""
        if high == math.inf:
            high = None
        if low is not None and low >= (math.inf if high is None else high):
            return False
        if self._feature(column).kind == "boolean":
            passing = [v for v in (False, True) if (low is None or low < v) and (high is None or v <= high)]
            return f"{name} = {passing[0]}" if len(passing) == 1 else bool(passing)
        if low is None:
            return True if high is None else f"{name} <= {self._threshold(column, high)}"
        if high is None:
            return f"{name} > {self._threshold(column, low)}"
        return f"{self._threshold(column, low)} < {name} <= {self._threshold(column, high)}"

    def _levels(self, column: int, codes: frozenset[int]) -> str | bool:
        """Like `_numbers`, for levels."""
        if not codes or len(codes) == len(self._feature(column).levels or ()) > 1:
            return bool(codes)
        return self._listed(column, *_shorter_list(codes, self._feature(column)))

    def _heaviest(self, column: int, listed: list[int]) -> list[int]:
        """The levels to name. A model that has not recorded their order gives the first ones."""
        most, order = self._display.max_levels, self._level_order.get(column)
        if most is None or len(listed) <= most or order is None:
            return listed[:most]
        return order[np.isin(order, listed)][:most].tolist()

    def _listed(self, column: int, negated: bool, listed: list[int]) -> str:
        names = [self._level(column, code) for code in self._heaviest(column, listed)]
        if len(listed) == 1:
            return f"{self.name(column)} {'!=' if negated else '='} {names[0]}"
        if len(names) < len(listed):
            names.append(f"... {len(listed) - len(names)} more")
        return f"{self.name(column)} {'not in' if negated else 'in'} {{{', '.join(names)}}}"


class EdgeLabels(Wording):
    """A picture's labels. Levels are cut to about `longest` characters, and quoted if easily misread."""

    def __init__(self, model: Model, display: Display, longest: int | None) -> None:
        super().__init__(model, replace(display, precision=display.precision or _PICTURE_DIGITS))
        self._short_levels = cache(lambda column: _short_levels(model.schema.features[column], longest))

    def of(self, condition: Condition | None) -> tuple[str, str]:
        """An edge's two lines: the values without the column, and "or missing"."""
        if condition is None:
            return "", ""
        column, low, high, codes, missing = condition
        known = self._numbers(column, "{}", low, high) if codes is None else self._levels(column, codes)
        if not isinstance(known, str):
            return _all_or_none(known, missing), ""
        if codes is None:
            known = known.removeprefix("{} ").removeprefix("= ").replace("<=", "≤")
        return known, "or missing" * (missing and self.shows_missing(column))

    def _listed(self, column: int, negated: bool, listed: list[int]) -> str:
        # One more name takes no more room than "+1 more".
        shown = listed if self._display.max_levels == len(listed) - 1 else self._heaviest(column, listed)
        names, more = [self._short_levels(column)[code] for code in shown], len(listed) - len(shown)
        return "not " * negated + ", ".join(names) + f", +{more:,} more" * (more > 0)


def _short_levels(feature: Feature, longest: int | None) -> list[str]:
    return shortened_apart([bare_level(feature, code) for code in range(len(feature.levels or ()))], longest)


def _all_or_none(all_known: bool, missing: bool) -> str:
    if all_known:
        return "anything" if missing else "not missing"
    return "missing" if missing else "nothing"


def _shorter_list(codes: frozenset[int], feature: Feature) -> tuple[bool, list[int]]:
    """False and the levels that pass, or True and those that do not if that is much shorter."""
    n_levels = len(feature.levels or ())
    negated = len(codes) > 4 and 2 * len(codes) > n_levels
    return negated, sorted(set(range(n_levels)) - codes if negated else codes)


def _neighbours(model: Model, column: int, value: float) -> list[float]:
    """The column's nearest other thresholds in the tree, below and above this one."""
    columns, thresholds = model.view(_sorted_thresholds)
    own = thresholds[columns.searchsorted(column) : columns.searchsorted(column, "right")]
    return own[: own.searchsorted(value)][-1:].tolist() + own[own.searchsorted(value, "right") :][:1].tolist()


def _sorted_thresholds(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The columns and thresholds of all splits and surrogates, by column and then by threshold."""
    tree = model.tree
    columns, thresholds = (
        np.append(tree.nodes[field][~tree.is_leaf], tree.surrogates[field])
        for field in ("feature", "threshold")
    )
    order = np.lexsort((thresholds, columns))
    return columns[order].astype(np.intp), thresholds[order]
