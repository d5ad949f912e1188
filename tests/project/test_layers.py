"""Imports run one way, through the package's folders. Cimports and imports in functions count too.

Stubs (.pyi) do not: they only name the types of what a compiled module is handed.
"""

import re
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = sorted(path for path in (ROOT / "fasttree").rglob("*") if path.suffix in (".py", ".pyx", ".pxd"))
LAYERS = [  # Each imports only from itself and from those before it.
    *("_tables", "_core", "_simd", "_input", "_columns", "_criterion", "_search", "_splitter", "_growth"),
    *("_model", "_pruning", "_learners", "_forest", "_editing", "_storage", "_arrays", "_views", "_export"),
    *("_distributed", "_estimator", "cart", "c45", "id3", "forest", "survival"),
    *("impurity", "_loading", "__init__"),
]
STATEMENT = re.compile(r"^ *(?:from +([\w.]+) +)?c?import +(\([^)]*\)|.*)", re.MULTILINE)


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = set(map(module_of, SOURCES))


def imports_in(text, package):
    """The modules that a source in `package` imports. Python's own parser cannot read Cython."""
    found = set()
    for origin, listed in STATEMENT.findall(re.sub(r"#.*", "", text)):
        names = [name.split()[0] for name in listed.strip("()").split(",") if name.strip()]
        if origin:
            origin = resolve_name(origin, package)
            names = [f"{origin}.{name}" if f"{origin}.{name}" in MODULES else origin for name in names]
        found.update(names)
    return found


def imports_of(path):
    return imports_in(path.read_text(encoding="utf-8"), module_of(path.with_name("__init__.py")))


def unit_of(module):
    """A layer: a module at the top of the package, or a whole subpackage."""
    return [*module.split("."), "__init__"][1]


def graph(name_of):
    """Each of the package's modules, under `name_of`, with the others that it imports."""
    needs = defaultdict(set)
    for path in SOURCES:
        own = name_of(module_of(path))
        needs[own] |= {name_of(module) for module in imports_of(path) & MODULES} - {own}
    return needs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def f():\n    from .._model.tree import Tree  # late", {"fasttree._model.tree"}),
        ("from .. import cart, load", {"fasttree.cart", "fasttree"}),
        (
            "from . import (\n    text,  # (one)\n    explain,\n)",
            {"fasttree._views.text", "fasttree._views.explain"},
        ),
        ("from fasttree._splitter cimport (\n    Splitter, Candidate\n)", {"fasttree._splitter"}),
        ("cimport fasttree._core.sort as sort, cython", {"fasttree._core.sort", "cython"}),
    ],
)
def test_every_form_of_import_is_seen(text, expected):
    assert imports_in(text, "fasttree._views") == expected


def test_every_folder_and_module_is_a_layer():
    assert set(LAYERS) == set(map(unit_of, MODULES))


def test_no_two_modules_have_the_same_name():
    packages = {module.rpartition(".")[0] for module in MODULES}
    names = Counter(module.rpartition(".")[2] for module in MODULES - packages)
    assert [name for name, count in names.items() if count > 1] == []


def test_no_module_imports_from_a_later_layer():
    pairs = [(unit, needed) for unit, needs in graph(unit_of).items() for needed in needs]
    assert [(unit, needed) for unit, needed in pairs if LAYERS.index(needed) > LAYERS.index(unit)] == []


@pytest.mark.parametrize("name_of", [str, unit_of], ids=["modules", "subpackages"])
def test_there_is_no_circle(name_of):
    needs = graph(name_of)
    assert set(TopologicalSorter(needs).static_order()) == set(needs)  # A CycleError lists the circle.


def test_compiled_modules_know_no_library_of_estimators_or_frames():
    used = {name.split(".")[0] for path in SOURCES if path.suffix != ".py" for name in imports_of(path)}
    assert not used & {"sklearn", "narwhals", "tqdm", "pandas", "polars", "pyarrow", "dask"}
