"""The benchmarks, in groups. A case compares one of our runs with another run on the same machine."""

from typing import NamedTuple

import inputs
import learners
from measure import Run, call

# The table states the versions of those that are installed.
PACKAGES = ["numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "ydf", "mlpack"]
PACKAGES += ["scikit-survival"]


class Case(NamedTuple):
    name: str
    ours: Run
    other: Run | None  # A memory case may have none.


class Group(NamedTuple):
    title: str
    other: str  # the heading of the other run's columns
    cases: list[Case]
    layout: str = "speed"  # a key of `table.LAYOUTS`


def ours(data, **parameters):
    return Run(call(learners.fasttree, **parameters), data)


def versus_sklearn(name, data, **parameters):
    return Case(name, ours(data, **parameters), Run(call(learners.scikit_learn, **parameters), data))


def on_two_threads(case):
    return Case(f"{case.name}-2-threads", case.ours.but(n_jobs=2), case.ours)


def against_plain_fit(case, suffix, **parameters):
    return Case(f"{case.name}-{suffix}", case.ours.but(**parameters), case.ours)


def on_sixteen_threads(case):
    return Case(f"{case.name}-serial", case.ours.but(n_jobs=16), case.ours)


def versus_peer(name, learner, **parameters):
    data = call(inputs.dense_with_held_out)
    return Case(name, ours(data, max_depth=10), Run(call(learner, max_depth=10, **parameters), data))


def predicting(name, **parameters):
    sides = learners.fasttree_predict, learners.scikit_learn_predict
    runs = (Run(call(side, **parameters), call(inputs.dense_to_predict)) for side in sides)
    return Case(name, *runs)


def versus_random_columns(name, data):
    return Case(name, ours(call(data), max_depth=10), DENSE_10.ours)


def friedman(**options):
    return call(inputs.friedman, **options)


def dense(**options):
    return call(inputs.dense, **options)


DENSE_10 = versus_sklearn("dense-10", dense(), max_depth=10)
DENSE = versus_sklearn("dense-full", dense())
FRIEDMAN = versus_sklearn("friedman", call(inputs.friedman))
FASHION = versus_sklearn("fashion", call(inputs.fashion))
FLIGHTS = versus_sklearn("flights-codes", call(inputs.flights, codes=True))
TEN_MILLION = Case("dense-10-ten-million", ours(dense(rows=10_000_000), max_depth=10), DENSE_10.ours)
PREDICT = [predicting("predict-10", max_depth=10), predicting("predict-full")]
RAW_FLIGHTS = call(inputs.flights)
FLIGHTS_FRAME = Case("flights-raw", ours(RAW_FLIGHTS), FLIGHTS.ours)
LIKE_RPART = {"missing": "surrogate", "risk": "error", "category_penalty": 0, "prune": "cv", "cp": 0.00002}
LIKE_RPART |= {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}

# The tables of docs/reference/performance.md. A peer's run is measured once, whichever groups it is in.
MANUAL = {
    "fit": Group(
        "Fitting on one thread",
        "scikit-learn",
        [
            DENSE_10,
            DENSE,
            versus_sklearn("dense-10-entropy", dense(), max_depth=10, criterion="entropy"),
            versus_sklearn("dense-full-entropy", dense(), criterion="entropy"),
            versus_sklearn("dense-10-float64", dense(dtype="float64"), max_depth=10),
            versus_sklearn("dense-10-weights", dense(weighted=True), max_depth=10),
            versus_sklearn("dense-10-ten-classes", dense(classes=10), max_depth=10),
            versus_sklearn("dense-10-missing", dense(missing=0.1), max_depth=10),
            FRIEDMAN,
            FASHION,
            FLIGHTS,
            versus_sklearn("wide", dense(rows=2000, features=5000)),
            versus_sklearn("iris", call(inputs.iris)),
            versus_sklearn("absolute-error", friedman(rows=50_000), criterion="absolute_error"),
            versus_sklearn("poisson", friedman(rows=100_000, counts=True), criterion="poisson"),
            versus_sklearn("three-outputs", friedman(rows=100_000, outputs=3)),
            versus_sklearn("monotonic", friedman(rows=100_000), monotonic_cst=(0, 0, 0, 1, 1) + (0,) * 15),
            versus_sklearn("sparse-10", call(inputs.sparse), max_depth=10),
            versus_sklearn("sparse-full", call(inputs.sparse, rows=20_000, features=10_000)),
        ],
    ),
    "draws": Group(
        "Two more draws of the headline table",
        "scikit-learn",
        [
            versus_sklearn(f"dense-{name}-seed-{seed}", dense(seed=seed), max_depth=depth)
            for name, depth in [("10", 10), ("full", None)]
            for seed in (1, 2)
        ],
    ),
    "portable": Group(
        "Without AVX2", "scikit-learn", [DENSE_10, DENSE, FRIEDMAN, FASHION, FLIGHTS], layout="portable"
    ),
    "threads": Group(
        "Two threads",
        "One thread",
        [on_two_threads(case) for case in (DENSE_10, DENSE, FLIGHTS_FRAME, *PREDICT)],
    ),
    "peers": Group(
        "Other libraries",
        "Other library",
        [
            versus_peer("xgboost-exact", learners.xgboost),
            versus_peer("ydf-cart", learners.ydf),
            versus_peer("ydf-cart-presorted", learners.ydf, sorting_strategy="PRESORT"),
            versus_peer("mlpack", learners.mlpack),
            versus_peer("lightgbm-approximate", learners.lightgbm),
            Case(
                "flights-rpart",
                ours(RAW_FLIGHTS, **LIKE_RPART),
                Run(call(learners.rpart, cp=0.00002), RAW_FLIGHTS),
            ),
        ],
        layout="accuracy",
    ),
    "predict": Group(
        "Predicting", "scikit-learn", [*PREDICT, predicting("predict-one-row", max_depth=10, singly=1000)]
    ),
    "memory": Group(
        "Peak memory beyond the input",
        "scikit-learn",
        [
            DENSE_10,
            DENSE,
            on_two_threads(DENSE)._replace(other=DENSE.other),
            FRIEDMAN,
            FASHION,
            FLIGHTS,
            TEN_MILLION._replace(other=None),
            Case("sparse-large", ours(call(inputs.sparse)), None),
        ],
        layout="memory",
    ),
}
# Most of these further groups compare fasttree with itself.
GROUPS = MANUAL | {
    "j48": Group(
        "C4.5 on flights",
        "J48",
        [
            Case(
                "flights-c45",
                ours(RAW_FLIGHTS, estimator="C45Classifier"),
                Run(call(learners.j48), RAW_FLIGHTS),
            ),
        ],
    ),
    "serial": Group(
        "Serial share of a fit",
        "One thread",
        [on_sixteen_threads(case) for case in (DENSE_10, DENSE, FLIGHTS_FRAME)],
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
    "frames": Group(
        "A raw frame with strings",
        "Integer codes",
        [FLIGHTS_FRAME],
        layout="cost",
    ),
    "pruning": Group(
        'prune="cv" with ten folds',
        "One plain fit",
        [against_plain_fit(case, "cv", prune="cv") for case in (DENSE, FRIEDMAN, FLIGHTS)],
        layout="cost",
    ),
    "holdout": Group(
        'prune="cv" with cv=0.2',
        "One plain fit",
        [against_plain_fit(case, "holdout", prune="cv", cv=0.2) for case in (DENSE, FRIEDMAN, FLIGHTS)],
        layout="cost",
    ),
    "balanced": Group(
        'class_weight="balanced" at depth 10',
        "Unweighted",
        [
            against_plain_fit(
                case._replace(ours=case.ours.but(max_depth=10)), "balanced", class_weight="balanced"
            )
            for case in (FLIGHTS, FASHION)
        ],
        layout="cost",
    ),
    "quinlan": Group(
        "C4.5 and ID3",
        "Our CART",
        [
            Case(
                "dense-c45",
                ours(dense(rows=200_000), estimator="C45Classifier"),
                ours(dense(rows=200_000), criterion="entropy"),
            ),
            Case(
                "flights-raw-c45",
                ours(RAW_FLIGHTS, estimator="C45Classifier"),
                ours(RAW_FLIGHTS, criterion="entropy"),
            ),
            Case(
                "levels-id3", ours(call(inputs.levels), estimator="ID3Classifier"), ours(call(inputs.levels))
            ),
        ],
    ),
}
