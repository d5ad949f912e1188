from typing import Any

import numpy as np

from .._core.table import TableView
from .._core.thread_pool import ThreadPool
from .forest_predictor import ForestPredictor

def rises_in_loss(
    predictor: ForestPredictor,
    tree: int,
    table: TableView,
    rows: np.ndarray,
    donors: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    criterion: Any,
    pool: ThreadPool,
) -> np.ndarray: ...
