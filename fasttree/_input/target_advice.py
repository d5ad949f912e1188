"""Targets and weights that may not be what they seem."""

from typing import Any, NamedTuple

import numpy as np

from .._core.messages import warn
from .containers import open_table
from .numeric import to_numbers

_HUGE_RATIO = 1e10  # beside a value this many times larger, differences among the others are rounding error
_APART = 1e6  # from the next largest value
_RARE = 0.01  # of the rows


class HugeValues(NamedTuple):
    """Where one value dwarfs the others of a numeric target, and of the weights, if one does."""

    target: str | None
    weight: str | None

    @classmethod
    def of(cls, targets: np.ndarray | None, weights: np.ndarray | None) -> "HugeValues":
        outputs = () if targets is None else targets.T
        target = next(filter(None, (_describe_huge("y", output) for output in outputs)), None)
        return cls(target, None if weights is None else _describe_huge("sample_weight", weights))

    def report(self) -> None:
        """Call this where the losses of subtrees are to be compared."""
        if self.target:
            raise ValueError(
                f"{self.target} Their losses vanish beside it, so subtrees cannot be compared. If it marks "
                "missing data, drop such rows or give them a weight of 0. If it is real, cap it or take logs."
            )
        if self.weight:
            warn(f"{self.weight} They count for nothing beside it. If it marks missing data, give 0 instead.")


def _describe_huge(name: str, values: np.ndarray) -> str | None:
    """Where the largest value is, if it looks like a marker for missing data such as 1e20.

    A marker is one number that stands far from all the others, as the largest of a heavy tail does not.
    """
    sizes = np.abs(values)
    row = int(sizes.argmax())
    if sizes[row] <= 1:  # No marker is so small. Boosting gives such values, and the rest are as good as 0.
        return None
    is_huge = sizes == sizes[row]
    if (~is_huge & (sizes > sizes[row] / _APART)).any():
        return None
    others = sizes[~is_huge & (sizes > 0)]
    if not len(others) or np.median(others) > sizes[row] / _HUGE_RATIO:
        return None
    # A moderate value is a marker only if it is rare. Otherwise it is the small ones that are odd.
    if sizes[row] < _HUGE_RATIO and is_huge.sum() >= _RARE * len(others):
        return None
    return f"{name} holds {values[row]:g} at row {row}, over {_HUGE_RATIO:.0e} times other rows' values."


def check_not_probabilities(y: Any) -> None:
    """Refuse one column of labels that are fractions which sum to about 1."""
    column = open_table(y, "y", vectors=True).read(0, "y")
    if column.kind != "number" or column.categorical:
        return
    values = to_numbers(column)
    if values.min() >= 0 and values.max() < 1 and abs(values.sum(dtype=float) - 1) <= 0.05:
        raise ValueError(
            "y looks like probabilities, but it should be labels, one for each row. For the impurity of a "
            "distribution p, give y=range(len(p)) and sample_weight=p. If they are labels, give them as text."
        )
