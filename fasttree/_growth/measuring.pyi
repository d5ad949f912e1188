import numpy as np

from .._core.table import TableView

def measure_ranges(
    targets: np.ndarray,
    criterion: object,
    rows: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]: ...
def weigh_levels(table: TableView, column: int, n_levels: int, weights: np.ndarray | None) -> np.ndarray: ...
