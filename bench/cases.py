"""The benchmarks, in groups. A case compares one of our runs with another run on the same machine."""

from typing import NamedTuple

import inputs
import learners
from measure import Run, call

PACKAGES = ["numpy", "pandas", "scikit-learn"]  # whose versions the table states


class Case(NamedTuple):
    name: str
    ours: Run
    other: Run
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


def dense(**options):
    return call(inputs.dense, **options)


DENSE_10 = versus_sklearn("dense-10", dense(), max_depth=10)
DENSE = versus_sklearn("dense-full", dense())
FRIEDMAN = versus_sklearn("friedman", call(inputs.friedman))
FASHION = versus_sklearn("fashion", call(inputs.fashion))
FLIGHTS = versus_sklearn("flights-codes", call(inputs.flights, codes=True))

GROUPS = {
    "core": Group(
        "Whole fit on one thread",
        "scikit-learn",
        [aim(DENSE_10, 30), aim(DENSE, 30), aim(FRIEDMAN, 15), aim(FASHION, 7), aim(FLIGHTS, 6)],
        layout="portable",
    ),
    "threads": Group(
        "Two threads", "One thread", [on_two_threads(DENSE_10, 1.5), on_two_threads(DENSE, 1.5)]
    ),
    "frames": Group(
        "A raw frame with strings",
        "Integer codes",
        [Case("flights-raw", ours(call(inputs.flights)), FLIGHTS.ours, 1 / 1.5)],
    ),
    "memory": Group(
        "Peak memory beyond the input",
        "scikit-learn",
        [DENSE_10, DENSE, on_two_threads(DENSE)._replace(other=DENSE.other), FRIEDMAN, FASHION, FLIGHTS],
        layout="memory",
    ),
    "broad": Group(
        "Whole fit on one thread, against the higher targets",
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
}
