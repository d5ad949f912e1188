"""Prints the cost of training on two Dask workers: on a table that they cannot hold, and on one that fits.

It needs Linux, whose counters give peak memory and the bytes sent over the loopback interface. Those
are all the bytes between the workers, the scheduler and the client, so keep the machine otherwise quiet.
"""

import argparse
import os
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import workloads
from distributed import Client, LocalCluster, wait
from measure import REPEATS, Result
from table import describe_machine, megabytes, seconds, times

from fasttree import CARTClassifier

N_WORKERS, MEMORY_LIMIT = 2, 700_000_000
N_FILES, FILE_ROWS, N_COLUMNS = 200, 130_000, 28
COLUMNS = [f"x{j}" for j in range(N_COLUMNS)]
MOST_MOVED, MOST_RATIO = 0.2, 5


@contextmanager
def fresh_workers(scale):
    """The gather limit is the default for these workers, but shrinks with the table."""
    with (
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
        dask.config.set({"fasttree.gather-bytes": int(MEMORY_LIMIT / 8 * scale)}),
    ):
        client.run(warm_up)
        yield client


def warm_up():
    CARTClassifier().fit([[0], [1]], [0, 1])


def write_file(folder, seed, n_rows):
    """Rows of the dense workload, with a second target that is pure noise."""
    X, y = workloads.dense(n_rows, N_COLUMNS, seed=seed)
    noise = np.random.default_rng([seed, 1]).integers(0, 2, n_rows, np.int8)
    table = pd.DataFrame(X, columns=COLUMNS).assign(dense=y.astype(np.int8), noise=noise)
    table.to_parquet(Path(folder, f"{seed:03}.parquet"), compression=None, use_dictionary=False)


def peak_memory():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def bytes_sent():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def timed(work):
    start = time.perf_counter()
    outcome = work()
    return Result(time.perf_counter() - start), outcome


def beyond_memory(folder, target, table_bytes, scale):
    with fresh_workers(scale) as client:
        table, processes = dd.read_parquet(folder), client.run(os.getpid)
        Path("/proc/self/clear_refs").write_text("5")
        before = bytes_sent()
        result, model = timed(lambda: CARTClassifier(max_depth=3).fit(table[COLUMNS], table[target]))
        moved, peaks = bytes_sent() - before, client.run(peak_memory).values()
        if client.run(os.getpid) != processes:
            raise RuntimeError("A worker was restarted, so its peak memory is unknown.")
    return {
        "Target": target,
        "Leaves": model.get_n_leaves(),
        "Time": seconds(result),
        "Peak of each worker": ", ".join(map(megabytes, peaks)),
        "Peak of client and scheduler": megabytes(peak_memory()),
        "Moved": megabytes(moved),
        "Share of the table": f"{moved / table_bytes:.1%}",
        f"Under {MOST_MOVED:.0%}": "yes" if moved < MOST_MOVED * table_bytes else "no",
    }


def beside_memory(scale):
    X, y = workloads.dense(int(1_000_000 * scale))

    def best_fit(X, y, **parameters):
        fits = [timed(lambda: CARTClassifier(max_depth=10, **parameters).fit(X, y)) for _ in range(REPEATS)]
        return min(fits, key=lambda fit: fit[0].seconds)

    def scattered(client, values):
        pieces = np.array_split(values, 2 * N_WORKERS)
        futures = client.scatter(pieces)
        wait(futures)
        return da.concatenate(
            [
                da.from_delayed(future, piece.shape, piece.dtype)
                for future, piece in zip(futures, pieces, strict=True)
            ]
        )

    in_memory, expected = best_fit(X, y, n_jobs=N_WORKERS)
    with fresh_workers(scale) as client:
        on_workers, model = best_fit(scattered(client, X), scattered(client, y))
    ratio = on_workers.seconds / in_memory.seconds
    same = all(
        np.array_equal(getattr(model.tree_, name), getattr(expected.tree_, name))
        for name in ("feature", "threshold", "n_node_samples")
    )
    return {
        "Rows": f"{len(y):,}",
        f"In memory, {N_WORKERS} threads": seconds(in_memory),
        f"{N_WORKERS} workers": seconds(on_workers),
        "Ratio": times(ratio),
        f"Within {MOST_RATIO}x": "yes" if ratio <= MOST_RATIO else "no",
        "Same tree": "yes" if same else "no",
    }


def print_table(title, rows):
    print(f"\n{title}\n")
    for cells in rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of each table's rows to use")
    scale = parser.parse_args().scale
    if not 0.001 <= scale <= 1:
        parser.error(f"--scale is {scale}; give a number from 0.001 to 1")
    print(describe_machine(), f"Dask {dask.__version__}.")
    print(f"{N_WORKERS} worker processes, each with one thread and a limit of {megabytes(MEMORY_LIMIT)}.")
    if scale != 1:
        print(f"Tables are cut to {scale:g} of their rows. The targets are for the full size.")

    n_files = max(8, round(N_FILES * scale))
    file_rows = int(N_FILES * FILE_ROWS * scale / n_files)
    table_bytes = n_files * file_rows * (4 * N_COLUMNS + 1)
    with tempfile.TemporaryDirectory() as folder:
        writes = [dask.delayed(write_file)(folder, seed, file_rows) for seed in range(n_files)]
        dask.compute(writes, scheduler="processes", num_workers=N_WORKERS)
        print_table(
            f"The first three levels from Parquet: {n_files * file_rows:,} rows of {N_COLUMNS} columns, "
            f"{megabytes(table_bytes)}, {times(table_bytes / (N_WORKERS * MEMORY_LIMIT))} the workers' limit",
            [beyond_memory(folder, target, table_bytes, scale) for target in ("dense", "noise")],
        )
    print_table(f"Dense at depth 10, already on the workers; best of {REPEATS}", [beside_memory(scale)])


if __name__ == "__main__":
    main()
