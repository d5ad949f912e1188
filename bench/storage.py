"""The processor time of `save`, `load` and pickling, on a regression tree of a million leaves."""

import pickle
import tempfile
import time
from pathlib import Path

import numpy as np

import fasttree as ft


def timed(name, call):
    start = time.process_time()
    result = call()
    print(f"{name}: {time.process_time() - start:.1f} s")
    return result


def main():
    rng = np.random.default_rng(0)
    X = rng.random((1_000_000, 3))
    model = ft.CARTRegressor().fit(X, X.sum(axis=1) + rng.normal(size=len(X)) / 100)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        timed("save", lambda: model.save(path))
        loaded, size = timed("load", lambda: ft.load(path)), path.stat().st_size
    data = timed("pickle", lambda: pickle.dumps(model))
    timed("unpickle", lambda: pickle.loads(data))
    assert (loaded.predict(X) == model.predict(X)).all()
    print(f"{model.get_n_leaves():,} leaves: file {size / 1e6:.0f} MB, pickle {len(data) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
