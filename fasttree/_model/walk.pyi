from collections.abc import Iterator

import numpy as np

from .._core.table import TableView
from .predictor import Predictor

class Walk:
    def __init__(
        self,
        predictor: Predictor,
        table: TableView,
        heaviest_only: bool = False,
        shares: np.ndarray | None = None,
    ) -> None: ...
    def batches(self, rows: np.ndarray | None = None, ends_only: bool = False) -> Iterator[np.ndarray]: ...
    def means(
        self, ends: np.ndarray, by_node: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def placements(self, rows: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
    def node_losses(
        self,
        rows: np.ndarray,
        weights: np.ndarray,
        targets: np.ndarray,
        estimates: np.ndarray,
        criterion: object,
        by_class: bool,
    ) -> np.ndarray: ...

def total_loss(
    ends: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    estimates: np.ndarray,
    criterion: object,
    by_class: bool,
) -> float: ...
def row_losses(criterion: object, targets: np.ndarray, estimates: np.ndarray) -> np.ndarray: ...
