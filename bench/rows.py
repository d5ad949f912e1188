"""The time to predict one row of 15 columns, five of them text, from each kind of container.

The peer is a scikit-learn pipeline of an OrdinalEncoder and a tree of the same depth, given a one-row frame.
Each figure is the best of seven means of 500 calls.
"""

import timeit
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import fasttree as ft


def microseconds(predict, row):
    return min(timeit.repeat(partial(predict, row), number=500, repeat=7)) / 500 * 1e6


def main():
    rng, n = np.random.default_rng(0), 20_000
    text = {f"text{j}": rng.choice([f"level {k}" for k in range(12)], n) for j in range(5)}
    numbers = {f"real{j}": rng.normal(size=n) for j in range(6)}
    X = pd.DataFrame(text | numbers | {f"count{j}": rng.integers(0, 50, n) for j in range(4)})
    y = np.where(X["real0"] + (X["text0"] < "level 4") + rng.normal(size=n) > 0.5, "yes", "no")
    model = ft.CARTClassifier(max_depth=12, category_penalty=0).fit(X, y)
    encoder = make_column_transformer((OrdinalEncoder(), list(text)), remainder="passthrough")
    peer = microseconds(make_pipeline(encoder, DecisionTreeClassifier(max_depth=12)).fit(X, y).predict, X[:1])
    row = X[:1].to_dict("records")[0]
    print(f"The tree tests {np.count_nonzero(model.feature_importances_)} columns.")
    print("| Row | fasttree | scikit-learn | Ratio |\n|---|--:|--:|--:|")
    for name, given in {"dict": row, "pandas": pd.DataFrame([row]), "polars": pl.DataFrame([row])}.items():
        ours = microseconds(model.predict, given)
        print(f"| {name} | {ours:.0f} µs | {peer:,.0f} µs | {peer / ours:.0f}x |")
    day = pd.Timestamp("2020") + pd.to_timedelta((X["real0"] * 300).round(), "D")
    gaps = X.mask(rng.random(X.shape) < 0.1)
    cases = {  # name: (the model, the row)
        "a date": (clone(model).fit(X.assign(real0=day), y), row | {"real0": date(2020, 2, 1)}),
        "a date as text": (clone(model).fit(X.assign(real0=day), y), row | {"real0": "2020-02-01"}),
        "gaps under C4.5": (ft.C45Classifier().fit(gaps, y), row | {"real0": None, "text0": None}),
    }
    for name, (other, given) in cases.items():
        ratio = microseconds(other.predict, given) / microseconds(model.predict, row)
        print(f"\nA dict with {name} takes {ratio:.1f} times as long as a plain one.")


if __name__ == "__main__":
    main()
