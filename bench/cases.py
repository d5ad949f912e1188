"""The benchmarks, in groups. A case compares one of our runs with another run on the same machine."""

from typing import NamedTuple

import inputs
import learners
from measure import Run, call

# The table states the versions of those that are installed.
PACKAGES = ["numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "ydf", "mlpack"]


class Case(NamedTuple):
    name: str
    ours: Run
    other: Run | None  # a memory case may have only its bound
    target: float | None = None  # the least ratio of the other's time to ours


class Group(NamedTuple):
    title: str
    other: str  # the heading of the other run's columns
    cases: list[Case]
    layout: str = "speed"  # a key of `table.LAYOUTS`


def ours(data, **parameters):
    return Run(call(learners.fasttree, **parameters), data)


def versus_sklearn(name, data, **parameters):
    return Case(name, ours(data, **parameters), Run(call(learners.scikit_learn, **parameters), data))


def aim(case, target):
    return case._replace(target=target)


def on_two_threads(case, target=None):
    return Case(f"{case.name}-2-threads", case.ours.but(n_jobs=2), case.ours, target)


def against_plain_fit(case):
    return Case(f"{case.name}-1se", case.ours.but(prune="1se"), case.ours, 1 / 10)


def on_sixteen_threads(case):
    return Case(f"{case.name}-serial", case.ours.but(n_jobs=16), case.ours)


def versus_peer(name, learner, target, **parameters):
    data = call(inputs.dense_with_held_out)
    return Case(name, ours(data, max_depth=10), Run(call(learner, max_depth=10, **parameters), data), target)


def predicting(name, target, **parameters):
    sides = learners.fasttree_predict, learners.scikit_learn_predict
    runs = (Run(call(side, **parameters), call(inputs.dense_to_predict)) for side in sides)
    return Case(name, *runs, target)


def versus_random_columns(name, data):
    return Case(name, ours(call(data), max_depth=10), DENSE_10.ours, 1)


def friedman(**options):
    return call(inputs.friedman, **options)


def dense(**options):
    return call(inputs.dense, **options)


DENSE_10 = versus_sklearn("dense-10", dense(), max_depth=10)
DENSE = versus_sklearn("dense-full", dense())
FRIEDMAN = versus_sklearn("friedman", call(inputs.friedman))
FASHION = versus_sklearn("fashion", call(inputs.fashion))
FLIGHTS = versus_sklearn("flights-codes", call(inputs.flights, codes=True))
TEN_MILLION = Case("dense-10-ten-million", ours(dense(rows=10_000_000), max_depth=10), DENSE_10.ours, 1 / 13)
PREDICT = [predicting("predict-10", 3, max_depth=10), predicting("predict-full", 3)]
RAW_FLIGHTS = call(inputs.flights)
LIKE_RPART = {"missing": "surrogate", "risk": "error", "category_penalty": 0, "prune": "cv", "cp": 0.00002}
LIKE_RPART |= {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}

# A peer's run is measured once, whichever groups it is in.
GROUPS = {
    "core": Group(
        "Whole fit on one thread",
        "scikit-learn",
        [
            aim(DENSE_10, 60),
            aim(DENSE, 60),
            aim(versus_sklearn("dense-10-entropy", dense(), max_depth=10, criterion="entropy"), 60),
            aim(versus_sklearn("dense-full-entropy", dense(), criterion="entropy"), 60),
            aim(versus_sklearn("dense-10-float64", dense(dtype="float64"), max_depth=10), 30),
            aim(versus_sklearn("dense-10-weights", dense(weighted=True), max_depth=10), 30),
            aim(versus_sklearn("dense-10-ten-classes", dense(classes=10), max_depth=10), 30),
            aim(versus_sklearn("dense-10-missing", dense(missing=0.1), max_depth=10), 30),
            aim(FRIEDMAN, 30),
            aim(FASHION, 25),
            aim(FLIGHTS, 15),
            aim(versus_sklearn("wide", dense(rows=2000, features=5000)), 5),
            aim(versus_sklearn("iris", call(inputs.iris)), 1),
        ],
    ),
    "portable": Group(
        "The portable path, without AVX2",
        "scikit-learn",
        [DENSE_10, DENSE, FRIEDMAN, FASHION, FLIGHTS],
        layout="portable",
    ),
    "threads": Group(
        "Two threads", "One thread", [on_two_threads(DENSE_10, 1.7), on_two_threads(DENSE, 1.7)]
    ),
    "serial": Group(
        "Serial share of a fit",
        "One thread",
        [on_sixteen_threads(DENSE_10), on_sixteen_threads(DENSE)],
        layout="serial",
    ),
    "shapes": Group(
        "Special columns at depth 10",
        "Random columns",
        [
            versus_random_columns("sorted", inputs.sorted_columns),
            versus_random_columns("half-constant", inputs.constant_columns),
            versus_random_columns("two-valued", inputs.two_valued_columns),
        ],
    ),
    "growth": Group("Ten times the rows", "A tenth of the rows", [TEN_MILLION], layout="cost"),
    "growth-memory": Group(
        "Peak memory beyond an input of 10,000,000 x 28",
        "scikit-learn",
        [TEN_MILLION._replace(other=None)],
        layout="memory",
    ),
    "frames": Group(
        "A raw frame with strings",
        "Integer codes",
        [Case("flights-raw", ours(call(inputs.flights)), FLIGHTS.ours, 1 / 1.5)],
        layout="cost",
    ),
    "memory": Group(
        "Peak memory beyond the input",
        "scikit-learn",
        [DENSE_10, DENSE, on_two_threads(DENSE)._replace(other=DENSE.other), FRIEDMAN, FASHION, FLIGHTS],
        layout="memory",
    ),
    "peers": Group(
        "Other libraries on dense: depth 10, leaf size 1, one thread",
        "Peer",
        [
            versus_peer("xgboost-exact", learners.xgboost, 12),
            versus_peer("ydf-cart", learners.ydf, 12),
            versus_peer("ydf-cart-presorted", learners.ydf, 12, sorting_strategy="PRESORT"),
            versus_peer("mlpack", learners.mlpack, 12),
            versus_peer("lightgbm-approximate", learners.lightgbm, 3),
        ],
        layout="accuracy",
    ),
    "predict": Group(
        "Predicting 1,000,000 rows, or one row 1,000 times, with trees grown on 100,000",
        "scikit-learn",
        [*PREDICT, predicting("predict-one-row", 8, max_depth=10, singly=1000)],
    ),
    "predict-threads": Group(
        "Predicting on two threads", "One thread", [on_two_threads(case) for case in PREDICT]
    ),
    "pruning": Group(
        'prune="1se" with ten folds',
        "One plain fit",
        [against_plain_fit(case) for case in (DENSE, FRIEDMAN, FLIGHTS)],
        layout="cost",
    ),
    "rpart": Group(
        "Surrogates, ten folds and cp=0.00002",
        "rpart",
        [
            Case(
                "flights-rpart",
                ours(RAW_FLIGHTS, **LIKE_RPART),
                Run(call(learners.rpart, cp=0.00002), RAW_FLIGHTS),
                5,
            )
        ],
    ),
    "criteria": Group(
        "Other criteria and options, and sparse input",
        "scikit-learn",
        [
            aim(versus_sklearn("absolute-error", friedman(rows=50_000), criterion="absolute_error"), 1),
            aim(versus_sklearn("poisson", friedman(rows=100_000, counts=True), criterion="poisson"), 1),
            aim(versus_sklearn("three-outputs", friedman(rows=100_000, outputs=3)), 1),
            aim(
                versus_sklearn(
                    "monotonic", friedman(rows=100_000), monotonic_cst=(0, 0, 0, 1, 1) + (0,) * 15
                ),
                1,
            ),
            aim(versus_sklearn("sparse-10", call(inputs.sparse), max_depth=10), 1),
            aim(versus_sklearn("sparse-full", call(inputs.sparse, rows=20_000, features=10_000)), 1),
        ],
    ),
    "sparse-memory": Group(
        "Peak memory beyond a sparse input of 100,000 x 50,000",
        "scikit-learn",
        [Case("sparse-large", ours(call(inputs.sparse)), None)],
        layout="memory",
    ),
    "j48": Group(
        "C4.5 with its defaults, pruning included",
        "J48",
        [
            Case(
                "flights-c45",
                ours(RAW_FLIGHTS, estimator="C45Classifier"),
                Run(call(learners.j48), RAW_FLIGHTS),
                100,
            )
        ],
    ),
    "quinlan": Group(
        "C4.5 and ID3",
        "Our CART",
        [
            Case(
                "dense-c45",
                ours(dense(rows=200_000), estimator="C45Classifier"),
                ours(dense(rows=200_000), criterion="entropy"),
                1 / 3,
            ),
            Case(
                "levels-id3",
                ours(call(inputs.levels), estimator="ID3Classifier"),
                ours(call(inputs.levels)),
                1,
            ),
        ],
    ),
}
