"""What text costs a fit: flights at depth 6 from each kind of frame, over the same fit from integer codes."""

import timeit
from functools import partial

import polars as pl
import pyarrow as pa
import workloads
from table import describe_machine, print_row, times

import fasttree as ft

TEXT = ["carrier", "origin", "dest"]


def main():
    X, y = workloads.flights()
    X = X.astype(dict.fromkeys(TEXT, "string[pyarrow]"))
    frames = {
        "pandas, codes": X.assign(**{name: X[name].factorize(sort=True)[0] for name in TEXT}),
        "pandas, Arrow strings": X,
        "pandas, categoricals": X.astype(dict.fromkeys(TEXT, "category")),
        "polars, strings": pl.from_pandas(X),
        "polars, categoricals": pl.from_pandas(X).cast(dict.fromkeys(TEXT, pl.Categorical)),
        "Arrow, strings": pa.table(X),
    }
    model = ft.CARTClassifier(max_depth=6, categorical_features=TEXT)
    best = dict.fromkeys(frames, float("inf"))
    for _ in range(15):  # The frames take turns, since a shared machine's pace drifts.
        for name, frame in frames.items():
            best[name] = min(best[name], timeit.timeit(partial(model.fit, frame, y.to_numpy()), number=1))
    print(describe_machine(), end="\n\n")
    for number, (name, seconds) in enumerate(best.items()):
        row = {
            "Frame": name,
            "Fit": f"{seconds * 1e3:.0f} ms",
            "Ratio": times(seconds / best["pandas, codes"]),
        }
        print_row(row, with_heading=number == 0)


if __name__ == "__main__":
    main()
