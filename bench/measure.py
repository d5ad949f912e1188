"""Times one learner on one data set, in a process of its own."""

import contextlib
import ctypes
import gc
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import learners

REPEATS = 3
SLOW = 1.0  # a peer that takes more seconds than this is timed once
BRIEF = 2.0  # quick work is repeated until it has taken this many seconds in all


class Call(NamedTuple):
    """A function and keyword arguments. Equal calls compare equal, so that each is measured once."""

    function: Callable[..., Any]
    keywords: tuple[tuple[str, Any], ...]

    def __call__(self, *arguments):
        return self.function(*arguments, **dict(self.keywords))


def call(function, **keywords):
    return Call(function, tuple(sorted(keywords.items())))


class Run(NamedTuple):
    learner: Call
    data: Call

    @property
    def is_ours(self):
        return self.learner.function.__name__.startswith(learners.fasttree.__name__)

    def but(self, **parameters):
        """The same run with further parameters."""
        return Run(call(self.learner.function, **dict(self.learner.keywords) | parameters), self.data)

    def prepare(self, scale):
        return self.learner(*self.data(scale))


class Result(NamedTuple):
    seconds: float
    peak: int | None = None  # bytes resident beyond the input; known only on Linux
    leaves: int | None = None
    accuracy: float | None = None  # on held-out rows
    serial: float | None = None  # processor seconds of the calling thread alone
    details: dict[str, float] | None = None  # whatever else a benchmark measures


@cache
def measure(run, scale):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_here, run, scale).result()


def _measure_here(run, scale):
    return time_task(run.prepare(scale), run.is_ours)


def time_task(task, is_ours, brief=BRIEF):
    """The best of several timings in this process, or the one timing of a slow peer."""
    results = [_time_once(task, _reset_peak())]
    if is_ours or results[0].seconds < SLOW:
        deadline = time.perf_counter() + brief
        while len(results) < REPEATS or time.perf_counter() < deadline:
            results.append(_time_once(task, None))
    return results[0]._replace(
        seconds=min(result.seconds for result in results), serial=min(result.serial for result in results)
    )


def _time_once(task, resident):
    thread_start, start = time.thread_time(), time.perf_counter()
    outcome = task.work()
    seconds, serial = time.perf_counter() - start, time.thread_time() - thread_start
    used = None if resident is None else peak() - resident
    return Result(seconds, used, serial=serial)._replace(**task.describe(outcome))


def _reset_peak():
    """Forget the memory that making the data took, and return what is resident now."""
    gc.collect()
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # or the work could reuse freed pages unseen
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return peak()


def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
