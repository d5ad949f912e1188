"""What an estimator asks of the engine."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._core.enums import Algorithm, Missing
from .._simd.kernels import INSTRUCTION_SETS
from .criteria import Criterion

UNLIMITED = 2**62


@dataclass
class Tuning:
    """Choices that change only the speed. `_search/strategy.pxd` acts on most of them.

    The tests set them to force each path, and expect the same tree.
    """

    instruction_set: str = INSTRUCTION_SETS[0]
    # The switches of the fast paths.
    share_columns: bool = True  # Encode the columns once as bytes, which no split moves.
    screen_columns: bool = True  # Bound all those columns together, and scan only the ones that may win.
    subtract_histograms: bool = True  # Count only the smaller child's rows.
    subtract_levels: bool = True  # Do the same for the classes at each level of the unordered columns.
    sort_lanes: bool = True  # Screen a small node by sorting its rows, not by histograms.
    use_windows: bool = True  # Scan only the cuts of a column that the screen has left.
    pack_subtrees: bool = True  # Grow a small subtree on exact ranks of its rows.
    screen_packed: bool = True  # Screen a node of that subtree in one pass, if its weights are counts.
    sort_subtrees: bool = True  # Sort a node's columns for good where their bins have become too coarse.
    widen_columns: bool = True  # Give each value of a column of a few thousand its own bin.
    encode_columns: bool = True  # Keep a node's own column of few values as codes, not sorted.
    skip_blocks: bool = True  # Pass over blocks of sorted rows that cannot hold the best cut.
    uses: np.ndarray | None = None  # int64 for each switch, in order, to count how often its path runs
    min_lanes: int = 4  # Fewer columns than this are not worth sharing or screening.
    max_packed_rows: int = 255  # the most rows in a packed subtree
    sorts_per_level: float = 0.25  # what a level of sorted columns costs, as a share of their sort
    rows_per_code: int = 8  # An ordered column is encoded only if it has this many rows for each value.
    max_cached_rows: int = 100_000  # A larger node computes its rows' new ids, rather than look them up.
    min_parallel_cells: int = 400_000  # Less work than this is not worth waking other threads for.


TUNING = Tuning()


@dataclass
class TreeParams:
    """An algorithm, as choices for the one engine. Weights, gains and losses are in the dataset's units."""

    algorithm: Algorithm
    criterion: Criterion
    n_levels: np.ndarray  # int32 for each column: how many unordered levels it has, or -1 if it is ordered
    missing: Missing = Missing.LEARN
    max_depth: int = UNLIMITED
    max_leaves: int = 0  # Unless this is 0, growth is best first.
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_split_weight: float = 0.0
    min_leaf_weight: float = 0.0
    min_gain: float = 0.0  # in total loss; for ID3, per unit of the node's weight
    positive_gain: bool = False  # Whether splits that gain nothing are forbidden.
    stop_loss: float = 0.0  # A node with less loss than this is a leaf,
    stop_errors: float = 0.0  # and so is one with less weight than this outside its heaviest class.
    allows_any_zeros: bool = False  # Under Poisson, whether even a small side may be all zeros.
    category_penalty: float = 0.0
    class_factor: np.ndarray | None = None  # multiplies each class's weight when splits are chosen
    direction: np.ndarray | None = None  # int8 for each column: its monotonic constraint
    max_features: int = UNLIMITED
    random_cuts: bool = False
    seed: int = 0
    max_surrogates: int = 0
    n_declared_classes: int = 0
    many_levels: float = np.inf  # C4.5 leaves a column with this many levels out of the average gain.
    one_level: bool = False  # C4.5's binary splits
    by_ratio: bool = False  # ID3's gain ratio
    min_gap: float = 0.0  # C4.5 cuts only between values further apart than this.
    negligible: float = 0.0  # C4.5's tolerance on weights
    first_split: Any = None  # a `Tree` of one split that the root must make; its leaves' weights are shares
    lower: float = -np.inf  # monotonic bounds on the root's estimate
    upper: float = np.inf
    tuning: Tuning = field(default_factory=lambda: replace(TUNING))

    def has_no_limit_on(self, n_leaves: int, depth: int) -> bool:
        """Whether a tree of this size was grown in full."""
        allows_one_row = self.min_split_rows <= 2 and self.min_leaf_rows <= 1 and self.min_gain <= 0
        allows_any_weight = self.min_leaf_weight <= (1 if self.algorithm == Algorithm.C45 else 0)
        is_within_size = depth < self.max_depth and n_leaves < (self.max_leaves or UNLIMITED)
        return allows_one_row and allows_any_weight and is_within_size

    @property
    def ranks_by_ratio(self) -> bool:
        return self.by_ratio or self.algorithm == Algorithm.C45
