"""Our side of every case at a reduced size, for pytest-benchmark to save and compare.

pytest bench --benchmark-save=before
pytest bench --benchmark-compare --benchmark-compare-fail=min:10%
"""

import forests
import pytest
from cases import GROUPS

RUNS = {case.ours: case.name for group in GROUPS.values() for case in group.cases}
RUNS[GROUPS["fit"].cases[0].ours.but(portable=True)] = "portable"
RUNS |= {forests.run_of(forests.fasttree, case): name for name, case in forests.CASES.items()}


@pytest.fixture
def scale(request):
    return request.config.getoption("scale")


def pytest_generate_tests(metafunc):
    # The scale is part of the name, so that results are compared only with others of the same size.
    ids = [f"{name}@{metafunc.config.getoption('scale'):g}" for name in RUNS.values()]
    metafunc.parametrize("run", list(RUNS), ids=ids)


@pytest.mark.benchmark(min_rounds=3, max_time=1.5)
def test_speed(benchmark, run, scale):
    try:
        task = run.prepare(scale)
    except FileNotFoundError as error:
        pytest.skip(f"needs {error.filename}; see workloads.py")
    benchmark.extra_info["leaves"] = leaves = int(task.describe(benchmark(task.work))["leaves"])
    assert leaves > 1
