"""Fits and scores a folder of Parquet from each lazy source, and prints a Markdown table.

Each row is one fresh process, and its peak is that of the whole process. The last row reads the folder with
pandas first. The table is ten million bookings unless --millions says otherwise, at 20 MB a million on disk.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import workloads
from measure import peak
from table import describe_machine, megabytes, print_row

import fasttree as ft


def polars(folder):
    import polars as pl

    return pl.scan_parquet(folder), "late"


def duckdb(folder):
    import duckdb

    return duckdb.read_parquet(f"{folder}/*.parquet"), "late"


def pyarrow(folder):
    from pyarrow import dataset

    return dataset.dataset(folder), "late"


def pandas(folder):
    import pandas as pd

    frame = pd.read_parquet(folder)
    return frame, frame.pop("late")


SOURCES = {source.__name__: source for source in (polars, duckdb, pyarrow, pandas)}


def run(source, folder):
    start = time.perf_counter()
    X, y = SOURCES[source](folder)
    model = ft.CARTClassifier(prune="cv", cv=0.2, min_samples_leaf=200).fit(X, y)
    fitted, fit_peak = time.perf_counter(), peak()
    model.predict_proba(X)
    return {
        "Read and fit": f"{fitted - start:.1f} s",
        "Peak": megabytes(fit_peak),
        "Score": f"{time.perf_counter() - fitted:.2f} s",
        "Leaves": f"{model.get_n_leaves():,}",
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=list(SOURCES), help=f"any of {', '.join(SOURCES)}")
    parser.add_argument("--millions", type=int, default=10)
    parser.add_argument("--folder", help="keep the table here, or use the one that is here")
    arguments = parser.parse_args()
    print(describe_machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or scratch
        if not any(Path(folder).glob("*.parquet")):
            in_new_process(workloads.write_bookings, folder, arguments.millions)
        for number, source in enumerate(arguments.sources):
            print_row({"Source": source} | in_new_process(run, source, folder), with_heading=number == 0)


if __name__ == "__main__":
    main()
