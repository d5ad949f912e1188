"""Times the suite with each of the engine's fast paths switched off, and prints what each one saves.

More fits join the suite's, since some paths serve only C4.5, levels or a table on which the screen fails.
"""

import argparse
from collections import defaultdict
from dataclasses import fields
from statistics import geometric_mean, median
from unittest.mock import patch

import learners
import numpy as np
import suite
import workloads
from measure import time_task
from table import describe_machine, print_row, times

from fasttree._growth.params import TUNING

SWITCHES = [field.name for field in fields(TUNING) if field.default is True]


def noise(seed):
    X, y = suite.dense(seed)
    return X, np.random.default_rng(seed).permutation(y)


def text_columns():
    return np.flatnonzero(workloads.flights()[0].dtypes == "str").tolist()


CASES = {name: (*case[:2], {"random_state": 0, **case[2]}) for name, case in suite.CASES.items()} | {
    "noise, depth 8": suite.case(noise, max_depth=8),
    "flights with levels": suite.case(suite.flights, max_depth=10, categorical_features=text_columns()),
    "dense, C4.5": suite.case(suite.dense, estimator="C45Classifier", max_depth=8),
    "fashion, C4.5": suite.case(suite.fashion, estimator="C45Classifier", max_depth=4),
}


def slowdown(task, switch, rounds):
    """How many times as long the fit takes without a path, or 1 if it does not take that path."""
    uses = np.zeros(len(SWITCHES), np.int64)
    with patch.object(TUNING, "uses", uses):
        task.work()
    if not uses[SWITCHES.index(switch)]:
        return 1.0
    ratios = []
    for _ in range(rounds):  # The two take turns, since a shared machine's pace drifts.
        with patch.object(TUNING, switch, False):
            without = time_task(task, is_ours=False, brief=0).seconds
        ratios.append(without / time_task(task, is_ours=False, brief=0).seconds)
    return median(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1, help="take the median of this many pairs of timings")
    arguments = parser.parse_args()
    print(describe_machine(), end="\n\n")
    ratios = defaultdict(dict)
    for name, (data, weighted, parameters) in CASES.items():
        task = learners.fasttree(*suite.problem(data, weighted), **parameters)
        for switch in SWITCHES:
            ratios[switch][name] = slowdown(task, switch, arguments.rounds)
    for switch, by_case in ratios.items():
        most = max(by_case, key=by_case.get)
        row = {
            "Switched off": f"`{switch}`",
            "The suite": times(geometric_mean(by_case[name] for name in suite.CASES)),
            "At most": times(by_case[most]),
            "In the case": most,
        }
        print_row(row, with_heading=switch == SWITCHES[0])


if __name__ == "__main__":
    main()
