import numpy as np

def spaced_targets(
    rows: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    totals: np.ndarray,
    sizes: np.ndarray,
    seed: int,
) -> np.ndarray: ...
