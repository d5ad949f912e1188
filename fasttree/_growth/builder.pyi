from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.thread_pool import ThreadPool
from .dataset import Dataset
from .local.search import LocalSearch
from .params import TreeParams

_Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]

class Builder:
    def __init__(
        self, dataset: Dataset, params: TreeParams, pool: ThreadPool, like: Builder | None = None
    ) -> None: ...
    def gaps(self) -> frozenset[int]: ...
    def grow(
        self,
        params: TreeParams,
        counts: NDArray[np.uint32] | None = None,
        for_scoring: bool = False,
        *,
        factors: np.ndarray | None = None,
        alone: bool = False,
        in_pure_leaf: NDArray[np.uint8] | None = None,
    ) -> _Arrays: ...
    def local_search(
        self, params: TreeParams, counts: NDArray[np.uint32] | None = None, **objective: Any
    ) -> LocalSearch: ...
    def best_stumps(self, params: TreeParams) -> list[tuple[_Arrays, float]]: ...
