"""The workloads as `(X, y, weights)`, each cut down to `scale` times its rows."""

import numpy as np
import workloads


def _count(rows, scale):
    return max(100, round(rows * scale))


def _sample(X, y, scale):
    if scale >= 1:
        return X, y, None
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[: _count(len(y), scale)])
    return X.take(rows, axis=0), y.take(rows), None


def dense(scale, rows=1_000_000, features=28, classes=2, dtype="float32", weighted=False, missing=0.0):
    X, y = workloads.dense(_count(rows, scale), features, classes)
    rng = np.random.default_rng(1)
    if missing:
        X[rng.random(X.shape) < missing] = np.nan
    return X.astype(dtype, copy=False), y, rng.uniform(0.5, 2, len(y)) if weighted else None


def friedman(scale):
    return *workloads.friedman(_count(1_000_000, scale)), None


def fashion(scale):
    return _sample(*workloads.fashion(), scale)


def flights(scale, codes=False):
    """The raw frame, or one float64 array with integer codes for its strings."""
    X, y = workloads.flights()
    if codes:
        X = X.assign(**{name: X[name].factorize(sort=True)[0] for name in X.select_dtypes(exclude="number")})
        X, y = X.to_numpy(float), y.to_numpy()
    return _sample(X, y, scale)


def iris(scale):
    from sklearn.datasets import load_iris

    return *load_iris(return_X_y=True), None
