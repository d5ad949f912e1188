import numpy as np

IS_SPLIT: int
IS_SUBSET: int
MISSING_RIGHT: int
FINE_SHIFT: int
NOTHING: np.ndarray

def gather_fields(nodes: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]: ...
def narrowed(array: np.ndarray) -> np.ndarray: ...
