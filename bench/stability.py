"""Times `stability` with 100 resamples, as a multiple of one fit without cross-validation."""

from functools import partial
from timeit import repeat, timeit

import workloads
from real_tables import TABLES
from table import describe_machine, print_row

import fasttree as ft


def friedman():
    return workloads.friedman(100_000)


CASES = {
    "flights, 16 leaves": (workloads.flights, ft.CARTClassifier(max_leaf_nodes=16)),
    "flights, pruned by `cv=0.2`": (workloads.flights, ft.CARTClassifier(prune="cv", cv=0.2)),
    "magic, full": (TABLES["magic"], ft.CARTClassifier()),
    "magic, pruned by ten folds": (TABLES["magic"], ft.CARTClassifier(prune="1se")),
    "magic, C4.5": (TABLES["magic"], ft.C45Classifier()),
    "friedman, depth 6": (friedman, ft.CARTRegressor(max_depth=6)),
}


def compare(data, model):
    X, y = data()
    plain = type(model)(**model.get_params() | ({"prune": None} if hasattr(model, "cv") else {}))
    model.fit(X, y)
    fit = min(repeat(partial(plain.fit, X, y), number=1, repeat=7))
    refits = timeit(partial(model.stability, X, y, random_state=0), number=1)
    return {
        "One fit": f"{1000 * fit:.3g} ms",
        "100 refits": f"{refits:.2f} s",
        "In fits": f"{refits / fit:.0f}",
    }


def main():
    print(describe_machine(), end="\n\n")
    for number, (name, case) in enumerate(CASES.items()):
        print_row({"Case": name} | compare(*case), with_heading=number == 0)


if __name__ == "__main__":
    main()
