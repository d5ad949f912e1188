"""Times 24 fits of the kinds that users ask for, and prints a Markdown table of their ratios to scikit-learn.

Every learner gets the same array (levels as integer codes), parameters and weights, on one thread. It needs
the data that workloads.py and real_tables.py name, and --peers also needs xgboost and lightgbm.
"""

import argparse
from functools import lru_cache
from statistics import geometric_mean

import learners
import numpy as np
import workloads
from measure import call, time_task
from real_tables import TABLES, as_arrays
from table import describe_machine, print_row, seconds, times

BRIEF = 0.5  # Quick fits are repeated for this many seconds.


def real(_seed, name):
    return as_arrays(*TABLES[name]())


def flights(_seed):
    return as_arrays(*workloads.flights())


def one_hot_flights(_seed):
    import pandas as pd

    X, late = (part[:150_000] for part in workloads.flights())
    return pd.get_dummies(X).to_numpy(np.float32), late.to_numpy()


def minutes(seed):
    """The flights, with a made-up delay in minutes that is skewed and often 0."""
    (X, late), rng = flights(seed), np.random.default_rng(seed)
    delay = late * rng.exponential(40, len(late)) + rng.normal(0, 12, len(late))
    return X, delay.round().clip(min=0)


def fashion(_seed):
    X, y = workloads.fashion()
    return X[:20_000], y[:20_000]


def dense(seed):
    return workloads.dense(200_000, seed=seed)


def money(seed):
    """`dense` as whole amounts, of which a column has hundreds or thousands."""
    X, y = dense(seed)
    return (30 * np.exp(X, dtype=float)).round(), y


def friedman(seed, rows):
    return workloads.friedman(rows, seed=seed)


def three_outputs(seed):
    X, y = friedman(seed, 100_000)
    return X, np.column_stack([y, y * X[:, 5], X[:, 6] + X[:, 7]])


def case(data, weighted=False, **parameters):
    return data, weighted, parameters


CASES = {
    "flights, depth 6": case(flights, max_depth=6),
    "flights, leaf 50": case(flights, min_samples_leaf=50),
    "flights, balanced": case(flights, class_weight="balanced"),
    "flights, entropy": case(flights, criterion="entropy"),
    "flights, one-hot": case(one_hot_flights, min_samples_leaf=20),
    "minutes, leaf 20": case(minutes, min_samples_leaf=20),
    "minutes, weighted Poisson": case(minutes, weighted=True, criterion="poisson", min_samples_leaf=100),
    "fashion, balanced": case(fashion, max_depth=10, class_weight="balanced"),
    "fashion, entropy": case(fashion, criterion="entropy"),
    "letter": case(call(real, name="letter")),
    "magic": case(call(real, name="magic")),
    "spambase": case(call(real, name="spambase")),
    "election, weighted": case(call(real, name="election"), weighted=True, min_samples_leaf=20),
    "diamonds": case(call(real, name="diamonds"), min_samples_leaf=5),
    "diamonds, absolute error": case(call(real, name="diamonds"), criterion="absolute_error", max_depth=8),
    "money": case(money),
    "dense, depth 3": case(dense, max_depth=3),
    "dense, 32 leaves": case(dense, max_leaf_nodes=32),
    "dense, weighted": case(dense, weighted=True, min_samples_leaf=2),
    "dense, sqrt": case(dense, max_features="sqrt"),
    "dense, random": case(dense, splitter="random"),
    "friedman, depth 8": case(call(friedman, rows=200_000), max_depth=8),
    "friedman, absolute error": case(call(friedman, rows=50_000), criterion="absolute_error", max_depth=8),
    "friedman, three outputs": case(three_outputs, min_samples_leaf=5),
}
PEERS = {  # heading: (learner, the parameters that it can follow)
    "XGBoost exact": (learners.xgboost, {"max_depth", "min_samples_leaf"}),
    "LightGBM, 255 bins": (learners.lightgbm, {"max_depth", "min_samples_leaf", "max_leaf_nodes"}),
}


@lru_cache(1)
def load(data, seed):
    return data(seed)


def problem(data, weighted, seed=0):
    X, y = load(data, seed)
    return X, y, np.random.default_rng(1).uniform(0.1, 1, len(y)) if weighted else None


def peer_cells(X, y, weights, parameters):
    """One boosted tree can stand for an unweighted tree of two classes or of one numeric output."""
    is_scalar = y.ndim == 1 and (y.dtype.kind == "f" or y.max() == 1)
    cells = dict.fromkeys(PEERS, "-")
    for heading, (learner, known) in PEERS.items():
        if is_scalar and weights is None and known.issuperset(parameters):
            result = time_task(learner(X, y, None, None, **parameters), is_ours=False, brief=BRIEF)
            cells[heading] = f"{seconds(result)} ({result.leaves:,} leaves)"
    return cells


def run(name, with_peers, seed):
    """A case's ratio to scikit-learn, and its row of the table."""
    data, weighted, parameters = CASES[name]
    X, y, weights = problem(data, weighted, seed)
    ours = time_task(
        learners.fasttree(X, y, weights, random_state=0, **parameters), is_ours=True, brief=BRIEF
    )
    other = time_task(learners.scikit_learn(X, y, weights, **parameters), is_ours=False, brief=BRIEF)
    ratio = other.seconds / ours.seconds
    row = {
        "Case": name,
        "fasttree": seconds(ours),
        "scikit-learn": seconds(other),
        "Ratio": times(ratio),
        "Leaves": f"{ours.leaves:,} / {other.leaves:,}",
    }
    return ratio, row | (peer_cells(X, y, weights, parameters) if with_peers else {})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold all of these")
    parser.add_argument("--peers", action="store_true", help="add XGBoost and LightGBM where they apply")
    parser.add_argument("--seed", type=int, default=0, help="draws the tables that are generated")
    arguments = parser.parse_args()
    names = [name for name in CASES if all(word in name for word in arguments.words)]
    if not names:
        parser.error(f"no case's name holds all of {arguments.words}; the cases are {'; '.join(CASES)}")

    print(describe_machine(), end="\n\n")
    ratios = []
    for name in names:
        ratio, row = run(name, arguments.peers, arguments.seed)
        print_row(row, with_heading=not ratios)
        ratios.append(ratio)
    mean, least, most = map(times, (geometric_mean(ratios), min(ratios), max(ratios)))
    print(f"\nGeometric mean {mean}, from {least} to {most}.")


if __name__ == "__main__":
    main()
