from collections.abc import Sequence

import numpy as np

from .._core.table import TableView
from .._core.thread_pool import ThreadPool
from .compact import CompactTree

class ForestPredictor:
    def __init__(
        self, trees: Sequence[CompactTree], n_columns: int, n_classes: int, n_outputs: int
    ) -> None: ...
    def sums(self, table: TableView, n_threads: int) -> np.ndarray: ...
    def add_tree(
        self, table: TableView, tree: int, rows: np.ndarray, sums: np.ndarray, pool: ThreadPool
    ) -> None: ...
    def leaves(self, table: TableView, n_threads: int) -> np.ndarray: ...
