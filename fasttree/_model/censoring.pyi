import numpy as np

from .._input.lifetimes import Lifetimes

def kaplan_meier(
    lifetimes: Lifetimes, starts: np.ndarray, stops: np.ndarray, asked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def count_concordant(lifetimes: Lifetimes, ranks: np.ndarray) -> float: ...
