"""Times forests beside scikit-learn's of the same name, and prints Markdown tables.

Each learner gets the same array and parameters, and runs on one thread in a fresh process. A fifth of the
rows is held out, to predict and to score. --peers also needs scikit-learn-intelex and ydf.
"""

import argparse
import pickle
import tempfile
from pathlib import Path
from statistics import geometric_mean
from timeit import repeat

import numpy as np
import suite
import workloads
from learners import Task
from measure import Run, call, measure
from table import describe_machine, megabytes, print_row, seconds, times

_CLASSES = {  # Large tables get fewer trees, so that scikit-learn finishes.
    "dense": (suite.dense, 20),
    "flights": (suite.flights, 20),
    "fashion": (suite.fashion, 50),
    "letter": (call(suite.real, name="letter"), 100),
    "magic": (call(suite.real, name="magic"), 100),
}
CASES = {  # name: (the data, the class, the number of trees)
    **{f"forest, {name}": (data, "RandomForestClassifier", n) for name, (data, n) in _CLASSES.items()},
    **{f"extra, {name}": (data, "ExtraTreesClassifier", n) for name, (data, n) in _CLASSES.items()},
    "regression, diamonds": (call(suite.real, name="diamonds"), "RandomForestRegressor", 50),
    "regression, minutes": (suite.minutes, "RandomForestRegressor", 10),
    "regression, friedman": (call(suite.friedman, rows=50_000), "RandomForestRegressor", 20),
}


def raw_flights(_seed):
    return workloads.flights()


def split(scale, data):
    X, y = data(0)
    share = np.random.default_rng(0).random(len(y))
    test, train = share < 0.2, share >= 1 - 0.8 * scale
    return X[train], y[train], X[test], y[test]


def _fit(forest, X, y, X_test, y_test, size_of):
    """After the fit, this times a batch and single rows too."""

    def describe(model):
        return {
            "accuracy": model.score(X_test, y_test),
            "details": {
                "batch": timed(lambda: model.predict(X_test)),
                "row": timed(lambda: [model.predict(X_test[i : i + 1]) for i in range(20)]) / 20,
                "size": size_of(model),
            },
        }

    return Task(lambda: forest.fit(X, y), describe)


def timed(work):
    return min(repeat(work, number=1, repeat=3))


def file_size(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "forest")
        return path.stat().st_size


def pickle_size(model):
    return len(pickle.dumps(model))


def fasttree(*data, kind, **parameters):
    import fasttree as ft

    task = _fit(getattr(ft, kind)(random_state=0, on_unseen="ignore", **parameters), *data, file_size)
    return Task(
        task.work, lambda model: task.describe(model) | {"leaves": model.estimators_[0].get_n_leaves()}
    )


def scikit_learn(*data, kind, **parameters):
    from sklearn import ensemble

    return _fit(getattr(ensemble, kind)(random_state=0, **parameters), *data, pickle_size)


def intel(*data, kind, **parameters):
    """It is not exact: by default it cuts only between 256 bins."""
    from sklearnex import ensemble

    return _fit(getattr(ensemble, kind)(random_state=0, n_jobs=1, **parameters), *data, pickle_size)


def ydf(X, y, _X_test, _y_test, kind, n_estimators):
    """Trees are grown in full, with scikit-learn's number of columns at each node."""
    import ydf

    is_regression = y.dtype.kind == "f"
    learner = ydf.RandomForestLearner(
        "y",
        ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION,
        num_trees=n_estimators,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=X.shape[1] if is_regression else int(X.shape[1] ** 0.5),
        compute_oob_performances=False,
        num_threads=1,
    )
    table = {f"x{j}": column.astype(np.float32) for j, column in enumerate(X.T)} | {"y": y}
    return Task(lambda: learner.train(table, verbose=0), lambda _: {})


def run_of(learner, case, **parameters):
    data, kind, n_trees = case
    return Run(call(learner, kind=kind, n_estimators=n_trees, **parameters), call(split, data=data))


def compare(name, case, with_peers, **theirs):
    """The ratios of a case, and its row of the table."""
    ours, other = measure(run_of(fasttree, case), 1), measure(run_of(scikit_learn, case, **theirs), 1)
    ratios = {"Fit": other.seconds / ours.seconds}
    ratios |= {key.title(): other.details[key] / value for key, value in ours.details.items()}
    ratios["Memory"] = other.peak / ours.peak
    row = {"Case": f"{name} ({case[2]})", "fasttree": seconds(ours), "File": megabytes(ours.details["size"])}
    row |= {key: times(ratio) for key, ratio in ratios.items()}
    row["Score"] = f"{ours.accuracy:.4f} / {other.accuracy:.4f}"
    for heading, learner in {"Intel": intel, "YDF": ydf}.items() if with_peers else ():
        has_kind = learner is intel or case[1].startswith("Random")
        row[heading] = times(measure(run_of(learner, case), 1).seconds / ours.seconds) if has_kind else "-"
    return ratios, row


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold all of these")
    parser.add_argument("--peers", action="store_true", help="add the fits of Intel's and YDF's forests")
    arguments = parser.parse_args()
    print(describe_machine(), end="\n\n")
    found = {}
    for name, case in CASES.items():
        if all(word in name for word in arguments.words):
            found[name], row = compare(name, case, arguments.peers)
            print_row(row, with_heading=len(found) == 1)
    for word in "forest", "extra", "regression", "":
        if chosen := [ratios for name, ratios in found.items() if word in name]:
            means = (f"{key} {times(geometric_mean(ratios[key] for ratios in chosen))}" for key in chosen[0])
            print(f"\nGeometric means of {word or 'all'}: {', '.join(means)}.")
    if arguments.words:
        return
    raw = raw_flights, "RandomForestClassifier", 10
    print("\nA raw frame with strings, which scikit-learn is told are categorical:\n")
    print_row(
        compare("forest, flights", raw, False, categorical_features=("carrier", "origin", "dest"))[1], True
    )
    for name in "forest, dense", "forest, letter":
        one, two = (measure.__wrapped__(run_of(fasttree, CASES[name], n_jobs=n), 1) for n in (1, 2))
        print(f"\nOn two threads, {name} is {times(one.seconds / two.seconds)} as fast as on one.")


if __name__ == "__main__":
    main()
