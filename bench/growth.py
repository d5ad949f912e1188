"""Times dense at depth 10 from 10,000 to 10,000,000 rows, and draws time against rows."""

import argparse
from pathlib import Path

from cases import dense, versus_sklearn
from measure import measure
from table import describe_machine, seconds

ROWS = [10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000]
MOST_FOR_SKLEARN = 300_000
CHART = Path(__file__).resolve().parent.parent / "docs" / "images" / "growth.png"


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.loglog(list(points), [result.seconds for result in points.values()], "o-", label=name)
    axes.set(xlabel="Rows", ylabel="Seconds to fit", title="28 dense columns, depth 10, one thread")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--output", type=Path, default=CHART, help="by default, docs/images/growth.png")
    arguments = parser.parse_args()
    if not 0.01 <= arguments.scale <= 1:
        parser.error(f"--scale is {arguments.scale}; give a number in [0.01, 1]")

    print(f"{describe_machine()}\n\n| Rows | fasttree | scikit-learn |\n|--:|--:|--:|")
    ours, theirs = {}, {}
    for full in ROWS:
        rows = round(full * arguments.scale)
        case = versus_sklearn("growth", dense(rows=rows), max_depth=10)
        ours[rows] = measure(case.ours, 1)
        if full <= MOST_FOR_SKLEARN:
            theirs[rows] = measure(case.other, 1)
        other = seconds(theirs[rows]) if rows in theirs else "-"
        print(f"| {rows:,} | {seconds(ours[rows])} | {other} |", flush=True)
    draw({"fasttree": ours, "scikit-learn": theirs}, arguments.output)


if __name__ == "__main__":
    main()
