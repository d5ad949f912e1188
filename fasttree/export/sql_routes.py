"""The SQL condition for each way that a row can leave a node."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._model import Model
from .._tree import Kind
from .sql_dialects import Dialect, Stage

EMPTY = -3  # a level with no training rows at the node, as in `_fork.pxd`


class Split(NamedTuple):
    """A node's conditions. For any row exactly one is true; the others are false or NULL.

    Attributes
    ----------
    routes : dict
        By branch, or by EMPTY, the condition under which a test sends the row there.
    unplaced : str
        The condition under which no test places it; empty if the routes take every row.
    """

    routes: dict[int, str]
    unplaced: str

    def sending(self, missing: int) -> dict[int, str]:
        """The routes, with the unplaced rows taking `missing`."""
        if not self.unplaced:
            return self.routes
        placed = self.routes.get(missing)
        return {**self.routes, missing: self.unplaced if placed is None else f"({placed} OR {self.unplaced})"}


class Routes:
    """Writes a model's tests in terms of `readings`, which hold each tested column as the engine sees it."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self.tree, self.dialect = model.tree, dialect
        nodes = model.tree.nodes[~model.tree.is_leaf]
        features, kinds = (
            np.append(nodes[field], model.tree.surrogates[field]) for field in ("feature", "kind")
        )
        self._features = {column: model.schema.features[column] for column in np.unique(features).tolist()}
        self._check_names(model.schema.features.headers or ())
        self._names = {
            column: f"ft{column}_{re.sub(r'[^a-z0-9]+', '_', feature.name.lower())[:30]}"
            for column, feature in self._features.items()
        }
        self._literals: dict[int, list[str]] = {}
        by_order, by_any_level = (
            set(features[mask].tolist()) for mask in (kinds == Kind.THRESHOLD, kinds > Kind.SUBSET)
        )
        self.readings: Stage = {
            name: self._read(column, column in by_order, column in by_any_level)
            for column, name in self._names.items()
        }

    def _check_names(self, names: Iterable[str]) -> None:
        uses = Counter(map(self.dialect.folded, names))
        for feature in self._features.values():
            if uses[self.dialect.folded(feature.name)] > 1:
                raise ValueError(
                    f"{self.dialect.title} cannot tell column {feature.name!r} from another of nearly the "
                    "same name. Rename one of them and fit again."
                )

    def _read(self, column: int, by_order: bool, by_any_level: bool) -> str:
        """Ordered levels become ranks. Where a test takes any known level, an unseen one becomes NULL."""
        feature, dialect = self._features[column], self.dialect
        source = f"t.{dialect.name(feature.name)}"
        value, levels = dialect.read(source, feature), feature.levels
        if levels is None:
            return value
        if feature.kind == "number" and any(type(level) is int and abs(level) >= 2**53 for level in levels):
            value = source  # integers stay exact as levels
        literals = [
            dialect.text(level)
            if isinstance(level, str)
            else dialect.real(level)
            if isinstance(level, float)
            else str(int(level))
            for level in levels
        ]
        self._literals[column] = list(map(str, range(len(levels)))) if by_order else literals
        if by_order:
            arms = " ".join(f"WHEN {level} THEN {rank}" for rank, level in enumerate(literals))
            return f"CASE {value} {arms} END"
        return f"CASE WHEN {value} IN ({', '.join(literals)}) THEN {value} END" if by_any_level else value

    def among(self, column: int, codes: list[int], *, negated: bool = False) -> str:
        """Whether a value that is not missing is one of these levels, or is not."""
        name, literals = self._names[column], [self._literals[column][code] for code in codes]
        if not codes:
            return f"{name} {'=' if negated else '<>'} {name}"
        if len(codes) == 1:
            return f"{name} {'<>' if negated else '='} {literals[0]}"
        return f"{name} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"

    def split(self, node: int) -> Split:
        """The conditions at an inner node."""
        own = self._test(self.tree.nodes[node], node, 0)
        surrogates = self.tree.surrogates_of(node)
        if not len(surrogates):
            return own
        arms = [f"WHEN {condition} THEN {branch}" for branch, condition in own.routes.items()]
        for rank, surrogate in enumerate(surrogates, 1):
            for branch, condition in self._test(surrogate, node, rank).routes.items():
                arms.append(f"WHEN {condition} THEN {branch ^ surrogate['flipped']}")
        # A node with surrogates has a branch for the rows that are left, so this places every row.
        chosen = f"CASE {' '.join(arms)} ELSE {self.tree.nodes['missing'][node]} END"
        return Split({0: f"{chosen} = 0", 1: f"{chosen} = 1"}, "")

    def _test(self, record: np.void, node: int, rank: int) -> Split:
        column, kind = int(record["feature"]), int(record["kind"])
        name = self._names[column]
        if kind == Kind.THRESHOLD:
            bound = self._bound(column, float(record["threshold"]))
            return Split({0: f"{name} <= {bound}", 1: f"{name} > {bound}"}, f"{name} IS NULL")
        levels = self.tree.levels_of(node, rank)
        codes = levels["code"].tolist()
        others = self.among(column, codes, negated=True)
        if kind == Kind.SUBSET:
            sides = {
                side: self.among(column, levels["code"][levels["branch"] == side].tolist()) for side in (0, 1)
            }
            return Split(sides, f"({name} IS NULL OR {others})")
        routes = {branch: self.among(column, [code]) for branch, code in enumerate(codes)}
        if kind == Kind.ONE_LEVEL or len(codes) < len(self._literals[column]):
            routes[1 if kind == Kind.ONE_LEVEL else EMPTY] = others
        return Split(routes, f"{name} IS NULL")

    def _bound(self, column: int, threshold: float) -> str:
        """A threshold. One in microseconds is followed by the time that it stands for."""
        feature, bound = self._features[column], self.dialect.real(threshold)
        is_time = feature.levels is None and feature.kind in ("date", "datetime", "duration")
        return f"{bound} /* {feature.show(threshold)} */" if is_time else bound
