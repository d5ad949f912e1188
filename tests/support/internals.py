"""The tests' only way to fasttree's private modules, so that moving or renaming one changes this file alone.

Prefer the public interface. `project/test_suite_imports.py` checks that no other file reaches past it.
"""

from pkgutil import resolve_name

from fasttree._core.thread_pool import ThreadPool
from fasttree._export.sql import DIALECTS
from fasttree._growth.builder import Builder
from fasttree._growth.criteria import CRITERIA
from fasttree._growth.params import TUNING
from fasttree._input import (
    Classes,
    Feature,
    Schema,
    read_labels,
    read_levels,
    read_numbers,
    read_table,
    read_weights,
)
from fasttree._model.growing import grow
from fasttree._pruning.holdout import group_by_class
from fasttree._simd.kernels import INSTRUCTION_SETS
from fasttree._storage.migrations import VERSION, migrate
from fasttree._storage.stored_classes import dump_classes, load_classes
from fasttree._storage.stored_schema import dump_schema, load_schema
from fasttree._views.formatting import show_threshold

__all__ = [
    "CRITERIA",
    "DIALECTS",
    "INSTRUCTION_SETS",
    "TUNING",
    "VERSION",
    "Classes",
    "Feature",
    "Schema",
    "dump_classes",
    "dump_schema",
    "group_by_class",
    "load_classes",
    "load_schema",
    "migrate",
    "model_of",
    "read_labels",
    "read_levels",
    "read_numbers",
    "read_table",
    "read_weights",
    "record_calls",
    "replace",
    "sample_grower",
    "set_sweeps",
    "show_threshold",
    "watch_polls",
]

# What tests replace or watch, to reach on a small table what only a large one would reach.
REPLACEABLE = {
    "most dense cells": "fasttree._model.tree._DENSE_CELLS",
    "cells in a batch": "fasttree._model.tree._BATCH_CELLS",
    "batches of nodes": "fasttree._model.tree.Tree.batches",
    "finish a grown tree": "fasttree._model.growing.tree_of",
    "most empty leaves": "fasttree._model.empty_leaves._MOST_EMPTY_LEAVES",
    "size of a large query": "fasttree._export.sql.predicates._MANY",
    "most bytes in ONNX": "fasttree._export.onnx.model_graph.MAX_BYTES",
    "rows in a batch": "fasttree._input.streams.BATCH_ROWS",
    "join gathered rows": "fasttree._distributed.gathering.concatenate",
    "share of memory for kept rows": "fasttree._distributed.distributed_table._KEPT_SHARE",
    "rows listed in a pass": "fasttree._distributed.level._LISTED_ROWS",
    "sums in a pass": "fasttree._distributed.level._MAX_SUMS",
    "start a pass": "fasttree._distributed.passes.Passes._calls",
    "most groups of outcomes": "fasttree._views.scores._MOST_GROUPS",
    "read a histogram": "fasttree._distributed.sums.PartialSums.to_bins",
}


def replace(monkeypatch, name, value):
    monkeypatch.setattr(REPLACEABLE[name], value)


def record_calls(monkeypatch, name, measure):
    """Returns a list to which each later call of the function adds `measure(its first argument)`."""
    function, measures = resolve_name(REPLACEABLE[name]), []

    def recording(first, *rest):
        measures.append(measure(first))
        return function(first, *rest)

    replace(monkeypatch, name, recording)
    return measures


def watch_polls(monkeypatch, on_poll):
    """Call `on_poll(rows finished)` whenever a fit looks for Ctrl-C, and once at its end."""
    monkeypatch.setattr("fasttree._model.growing.ThreadPool", lambda size: ThreadPool(size, on_poll))


def sample_grower(monkeypatch, estimator, *problem):
    """Fit the estimator. Returns a function that grows its tree again from a count for each row.

    All the calls share one builder.
    """
    seen = []

    def recording(dataset, params, pool):
        seen.append((dataset, params))
        return Builder(dataset, params, pool)

    with monkeypatch.context() as patch:
        patch.setattr("fasttree._learners.in_memory.Builder", recording)
        estimator.fit(*problem)
    ((dataset, params),) = seen
    builder = Builder(dataset, params, ThreadPool())
    return lambda counts: grow(builder, dataset, params, counts)


def model_of(estimator):
    """The immutable model inside a fitted estimator."""
    return estimator._model


def set_sweeps(estimator, sweep_depth):
    """Set how many steps a block of rows takes down the tree together."""
    model_of(estimator).tree.predictor.sweep_depth = sweep_depth
