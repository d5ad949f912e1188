"""How a model came to be. Views and edits read this, but no prediction depends on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._tables import Columns
from .output import Risk


@dataclass(frozen=True, eq=False, kw_only=True)
class History:
    # The training rows
    target_name: str | None = None  # if `y` was one column and had a name
    gaps: frozenset[int] | None = None  # the columns that had both missing and known values, if recorded
    counts_cases: bool = False  # whether a node's size is its weight, as in C4.5, and not its rows
    is_class_weighted: bool = False  # whether `class_weight` is part of the tree's weights
    class_totals: np.ndarray | None = None  # if so, each class's weight without it, in any unit, if recorded
    level_order: Mapping[int, np.ndarray] = field(default_factory=dict)  # some columns' codes, heaviest first

    # Growth and pruning
    max_features: int | None = None
    risk: Risk = "impurity"  # what cost-complexity pruning weighs
    ccp_alpha: float = 0.0  # the alpha that the tree is pruned to
    cross_validation: Columns | None = None  # the pruning table, if it has cross-validated losses
    advised_prune: str | None = None  # if the tree is as it was grown, in full, the usual value of `prune`

    # Edits
    edits: tuple[dict[str, Any], ...] = ()  # a log for people to read, in plain JSON types
    edited_alpha: float = 0.0  # the greatest alpha that the tree was pruned to by an edit, or before one
    is_cut_freely: bool = False  # whether an edit that has no alpha cut the tree back
    is_reestimated: bool = False

    def logged(self, edit: str, **details: Any) -> Self:
        edited_alpha = max(self.edited_alpha, details.get("ccp_alpha", 0.0))
        return replace(self, edits=(*self.edits, {"edit": edit, **details}), edited_alpha=edited_alpha)

    def unpruned(self) -> Self:
        """The history of a tree that is not the subtree for any alpha."""
        return replace(self, ccp_alpha=0.0, cross_validation=None, advised_prune=None)

    def after(self, edit: str, **details: Any) -> Self:
        """The history once an edit has given another tree, to which the alpha and the losses do not apply."""
        details |= {"ccp_alpha": self.ccp_alpha} if self.ccp_alpha else {}
        return self.unpruned().logged(edit, **details)
