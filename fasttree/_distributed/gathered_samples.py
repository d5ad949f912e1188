"""A forest's fit on Dask. Each task gathers the samples of some trees, and grows them as memory would."""

from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import progress_bar
from .._core.table import TableView
from .._core.thread_pool import ThreadPool
from .._forest.compact import CompactTree
from .._forest.forest_learner import ForestLearner, TreeGrower
from .._forest.forest_model import Forest, Member
from .._forest.sampling import Sampler
from .._growth.dataset import Dataset
from .._learners.learner import Weights, first_true
from .distributed_table import DistributedTable
from .gathering import concatenate
from .partition_rows import Partition, TableSummary, check_unchanged


class _Batch(NamedTuple):
    """The trees of one task."""

    seeds: list[int]
    rows: np.ndarray  # those in any of their samples, ascending
    weights: Weights  # of those rows


def fit_on_dask(learner: ForestLearner, earlier: Forest | None, X: Any, y: Any, sample_weight: Any) -> Forest:
    if name := first_true(oob_score=bool(learner.own["oob_score"]), warm_start=earlier is not None):
        raise ValueError(
            f"{learner.name} cannot train on a Dask collection with {name}. Set it to False, or call "
            "compute() on a table that fits in memory."
        )
    table = DistributedTable(learner.trees, X, y, sample_weight, None)
    with table.passes.keeping() if table.fits_on_workers else nullcontext():
        weights, gaps = _read_weights_and_gaps(learner, table)
        sampler, seeds = learner.sampler(sum(table.summary.lengths), weights), learner.seeds()
        n_rows = sampler.n_rows if weights is None else int(np.count_nonzero(weights))
        n_at_once = _trees_in_a_task(sampler, n_rows, len(seeds), table)
        groups = [seeds[start : start + n_at_once] for start in range(0, len(seeds), n_at_once)]
        trees, size = list[CompactTree](), sampler.n_drawn or n_rows
        with progress_bar(learner.trees.options.verbose, "Growing", n_rows, len(seeds) * size) as report:
            for start in range(0, len(groups), table.n_threads):
                wave = [_batch(sampler, group, weights) for group in groups[start : start + table.n_threads]]
                growers = [partial(_grow, learner, table.summary, sampler, n_rows, batch) for batch in wave]
                for grown in table.passes.shuffle(_rows_by_batch, growers, [batch.rows for batch in wave]):
                    trees += grown
                report(len(trees) * size)
    members = (Member(tree, seed, sampler) for tree, seed in zip(trees, seeds, strict=True))
    return learner.forest_of(table.summary, tuple(members), gaps)


def _read_weights_and_gaps(learner: ForestLearner, table: DistributedTable) -> tuple[Weights, frozenset[int]]:
    """The samples are drawn here, so any weights and the labels that they depend on are brought here."""
    summary, with_labels = table.summary, learner.own["class_weight"] is not None
    every = table.passes.map(_describe, summary.schema.n_levels, with_labels)
    labels, weights, has_missing, has_known = zip(*(part for part in every if part is not None), strict=True)
    given = np.concatenate(weights) * summary.weight_unit if summary.weighted else None
    gaps = np.flatnonzero(np.any(has_missing, axis=0) & np.any(has_known, axis=0))
    return learner.row_weights(summary.classes, np.concatenate(labels), given), frozenset(gaps.tolist())


def _describe(partition: Partition, n_levels: np.ndarray, with_labels: bool) -> tuple[Any, ...]:
    table, rows = TableView(partition.encoded, n_levels), partition.present_rows()
    n_missing = np.array([np.isnan(table.read(column)[rows]).sum() for column in range(table.n_columns)])
    labels = partition.target if with_labels else partition.target[:0]
    return labels, partition.weights, n_missing > 0, n_missing < len(rows)


def _trees_in_a_task(sampler: Sampler, n_rows: int, n_trees: int, table: DistributedTable) -> int:
    """As many as the gather limit holds the samples of, unless that would leave a thread idle."""
    size = min(sampler.n_drawn or n_rows, n_rows)
    if size > table.gather_rows:
        raise ValueError(
            f"Each tree's sample of {size:,} rows must fit in one task, but the gather limit of "
            f"{table.gather_bytes:,} bytes holds {table.gather_rows:,}. Set bootstrap=True and max_samples "
            "to at most that many, or raise the Dask setting fasttree.gather-bytes."
        )
    most = n_trees if n_rows <= table.gather_rows else table.gather_rows // size
    return min(most, -(-n_trees // table.n_threads))


def _batch(sampler: Sampler, seeds: list[int], weights: Weights) -> _Batch:
    rows = np.empty(0, np.intp)
    for seed in seeds:
        rows = np.union1d(rows, sampler.rows(seed))
    return _Batch(seeds, rows, None if weights is None or sampler.n_drawn else weights[rows])


def _rows_by_batch(partition: Partition, wanted: list[np.ndarray]) -> list[Partition]:
    ends = partition.first_row, partition.first_row + partition.encoded.n_rows
    own = (rows[slice(*rows.searchsorted(ends))] - partition.first_row for rows in wanted)
    return [Partition(partition.encoded.take(rows), partition.target[rows], None) for rows in own]


def _grow(
    learner: ForestLearner,
    summary: TableSummary,
    sampler: Sampler,
    n_rows: int,
    batch: _Batch,
    *pieces: Partition | None,
) -> list[CompactTree]:
    rows = concatenate([piece for piece in pieces if piece is not None and len(piece.target)])
    check_unchanged(len(rows.target) == len(batch.rows))
    target = rows.target if summary.classes else rows.target * summary.target_unit
    dataset = Dataset(summary.schema, rows.encoded, target, summary.classes, batch.weights)
    grower, trees = TreeGrower(learner, dataset, n_rows, ThreadPool()), []
    for seed in batch.seeds:
        counts = np.bincount(batch.rows.searchsorted(np.sort(sampler.rows(seed))), minlength=len(target))
        trees.append(grower.grow(seed, counts.astype(np.uint32)))
    return trees
