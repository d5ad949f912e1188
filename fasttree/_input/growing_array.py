"""A column whose length is not known until its last batch has come."""

import numpy as np


class GrowingArray:
    """Integers get the narrowest type. Spare room costs no memory until it is written to."""

    def __init__(self) -> None:
        self._array, self._size = np.empty(0, bool), 0

    def __len__(self) -> int:
        return self._size

    def extend(self, values: np.ndarray) -> None:
        dtype = _narrowest(values) if values.dtype.kind in "iu" and len(values) else values.dtype
        dtype = np.promote_types(dtype, self._array.dtype) if self._size else dtype
        stop = self._size + len(values)
        if stop > len(self._array) or dtype != self._array.dtype:
            # A new array gets huge pages from NumPy, which one that is resized does not.
            larger = np.empty(stop + 2 * self._size, dtype)
            if self._size:
                larger[: self._size] = self._array[: self._size]
            self._array = larger
        self._array[self._size : stop] = values
        self._size = stop

    def finished(self) -> np.ndarray:
        """The values, after which there can be no more."""
        self._array.resize(self._size, refcheck=False)
        return self._array


def _narrowest(integers: np.ndarray) -> np.dtype:
    low, high = int(integers.min()), int(integers.max())
    size = np.min_scalar_type(high if integers.dtype.kind == "u" else min(low, ~high)).itemsize
    return np.dtype(f"{integers.dtype.kind}{size}")
