"""Ctrl-C stops a long call. These tests count work, and `bench/interrupt.py` measures the wait.

The engine polls for a signal after every few million cells, so a count of polls measures work on any machine.
"""

import _thread
import itertools
import signal
import threading
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from support.internals import watch_polls
from support.marks import on_linux
from support.problems import noise

from fasttree import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, RandomForestClassifier

pytestmark = [
    on_linux,
    pytest.mark.filterwarnings("ignore:The number of unique classes|Column .* (identifier|distinct)"),
]


def weighted(X, y):
    return X, y, 1 + np.arange(len(y)) % 7 / 7


def as_sparse(X, y):
    return sparse.csc_array(X * (X < 0.1)), y


def with_outputs(X, y):
    return X, np.add.outer(y, np.arange(100)) % 7


# A fit of depth 1 reaches its poll only if the search of a single node polls.
LONG_FITS = {  # name: (estimator, its data, the poll at which Ctrl-C is pressed)
    "presort": (CARTClassifier(), lambda: noise(400_000, 20, 2), 2),
    "growth": (CARTRegressor(), lambda: noise(400_000, 20, 2), 60),
    "best first": (CARTClassifier(max_leaf_nodes=10**6), lambda: noise(400_000, 20, 2), 100),
    "local search": (CARTClassifier(max_leaf_nodes=16, search="local"), lambda: noise(100_000, 10, 2), 12),
    "surrogates": (CARTClassifier(missing="surrogate"), lambda: noise(100_000, 10, 2, 0.2), 15),
    "folds": (CARTRegressor(prune="1se"), lambda: noise(30_000, 10, 9), 15),
    "medians": (CARTRegressor(criterion="absolute_error", max_depth=1), lambda: noise(400_000, 20, 2), 20),
    "outputs": (CARTRegressor(criterion="poisson"), lambda: with_outputs(*noise(100_000, 10, 9)), 5),
    "sparse": (CARTClassifier(), lambda: as_sparse(*noise(400_000, 20, 2)), 50),
    "one long scan": (
        CARTClassifier(criterion="entropy", max_depth=1),
        lambda: weighted(*noise(100_000, 2, 20_000)),
        5,
    ),
    "subsets": (
        CARTClassifier(categorical_features=[0], max_depth=1),
        lambda: noise(200_000, 1, 8000, 0, 2000),
        10,
    ),
    "divided rows": (C45Classifier(), lambda: weighted(*noise(100_000, 10, 9, 0.2, 50)), 15),
    "held-out rows": (C45Classifier(prune="reduced_error"), lambda: noise(100_000, 10, 9), 3),
    "levels": (ID3Classifier(), lambda: noise(400_000, 20, 2, 0, 3), 15),
}


def polls_after_ctrl_c(monkeypatch, call, moment):
    """Press Ctrl-C at poll number `moment`, and count the polls from then until the call gives way."""
    polls, handled, main = itertools.count(1), threading.Event(), threading.main_thread()

    def handle(*_):
        handled.set()
        raise KeyboardInterrupt

    def on_poll(_):
        poll = next(polls)
        if poll == moment:
            signal.pthread_kill(main.ident, signal.SIGINT)
        # A busy machine may be slow to wake the main thread, and that wait must not count as work.
        if poll >= moment and threading.current_thread() is not main:
            assert handled.wait(60)

    previous = signal.signal(signal.SIGINT, handle)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            watch_polls(patch, on_poll)
            call()
    finally:
        signal.signal(signal.SIGINT, previous)
    return next(polls) - 1 - moment


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", LONG_FITS)
def test_ctrl_c_stops_a_fit_and_leaves_the_process_usable(monkeypatch, name, n_jobs):
    estimator, make_data, moment = LONG_FITS[name]
    model, data = clone(estimator).set_params(n_jobs=n_jobs), make_data()
    few = [part[:300] for part in data]
    expected, threads = model.fit(*few).to_text(), set(threading.enumerate())
    # Each thread may be in a poll and make one more, and the pool reports once as it closes.
    assert polls_after_ctrl_c(monkeypatch, lambda: model.fit(*data), moment) <= 2 * n_jobs + 1
    assert set(threading.enumerate()) <= threads
    assert model.to_text() == expected
    assert model.fit(*few).to_text() == expected


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_forests_fit_and_keeps_the_old_forest(monkeypatch, n_jobs):
    forest, (X, y) = RandomForestClassifier(20, n_jobs=n_jobs), noise(100_000, 10, 2)
    expected, threads = forest.fit(X[:300], y[:300]).predict_proba(X[:999]), set(threading.enumerate())
    assert polls_after_ctrl_c(monkeypatch, lambda: forest.fit(X, y), 8) <= 2 * n_jobs + 1
    assert set(threading.enumerate()) <= threads
    assert (forest.predict_proba(X[:999]) == expected).all()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_prediction_down_a_very_deep_tree(n_jobs):
    """Signals arrive all the time. Compiled code that never polled would run the handler once, at its end."""
    model = CARTClassifier(n_jobs=n_jobs).fit(np.arange(20_000.0)[:, None], np.arange(20_000) % 2)
    rows, polls = np.full((2_000_000, 1), 1e9), itertools.count(1)
    model.apply(rows[:1])

    def handle(*_):
        if next(polls) == 15:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGPROF, handle)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
            model.apply(rows)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert model.get_depth() == 19_999


def test_the_engine_itself_looks_for_signals(monkeypatch):
    """Any Python code would notice the signal for it, so this watcher is made only of built-in functions."""
    later_polls = itertools.count()
    steps = itertools.chain(map(_thread.interrupt_main, [signal.SIGINT]), later_polls)
    watch_polls(monkeypatch, partial(next, steps))
    with pytest.raises(KeyboardInterrupt):
        CARTRegressor().fit(*noise(400_000, 20, 2))
    assert next(later_polls) <= 1
