"""The API reference is what the docstrings say, and they leave nothing public out."""

import ast
import inspect
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import fasttree as ft

MAKER = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_api.py"))
PAGE, ESTIMATORS, parse = MAKER["PAGE"], MAKER["ESTIMATORS"], MAKER["parse"]
MEMBERS = list(dict.fromkeys(value for kind in ESTIMATORS for _, value in MAKER["members"](kind)))
CALLABLES = [*ESTIMATORS, *filter(inspect.isfunction, MEMBERS), ft.load, *MAKER["FUNCTIONS"]]
INHERITED = re.compile(r"[gs]et_params|score|get_metadata_routing|set_\w+_request")


def name_of(documented):
    return getattr(documented, "fget", documented).__qualname__


def entries_of(documented):
    return {name: entry for entry in parse(documented)[1]["Parameters"] for name in entry.names.split(", ")}


def unlisted(thing):
    """The names without an underscore that the reference does not have."""
    listed = set(re.findall(r"`(\w+)[`(]", PAGE.read_text(encoding="utf-8")))
    return {name for name in dir(thing) if name[0] != "_" and not INHERITED.fullmatch(name)} - listed


def test_the_reference_is_up_to_date():
    written = PAGE.read_text(encoding="utf-8")
    assert written == MAKER["reference"](), "A docstring has changed. Run: python docs/make_api.py"


@pytest.mark.parametrize("documented", dict.fromkeys(CALLABLES + MEMBERS), ids=name_of)
def test_it_says_what_it_does(documented):
    prose, sections = parse(documented)
    assert prose
    assert sections.keys() <= {"Parameters", "Returns"}, "the reference shows no other section"
    assert all(entry.meaning for entries in sections.values() for entry in entries)


@pytest.mark.parametrize("function", CALLABLES, ids=name_of)
def test_every_parameter_is_described_with_its_true_default(function):
    parameters, entries = inspect.signature(function).parameters, entries_of(function)
    assert entries.keys() <= parameters.keys()
    described = set(entries)
    if not inspect.isclass(function):  # the prose may do it, or the module if it is a common argument
        module = ft.impurity if function in MAKER["FUNCTIONS"] else ft
        described |= {"self", *entries_of(module), *re.findall(r"`(\w+)[`=]", parse(function)[0])}
    assert parameters.keys() <= described
    for name, entry in entries.items():
        if given := re.search(r"default=(.+)", entry.values):
            assert repr(parameters[name].default) == repr(ast.literal_eval(given[1]))
        elif entry.values.endswith("optional"):
            assert parameters[name].default is None
        else:
            assert name == "sample_weight" or parameters[name].default is inspect.Parameter.empty


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fitted_model_has_no_public_name_that_the_reference_lacks(kind):
    y = [(2, False), (1, True)] if kind in MAKER["SURVIVAL"] else [0, 1]
    model = kind().fit(pd.DataFrame({"x": [0, 1] * 4}), y * 4)
    assert unlisted(model) == set()
    assert unlisted(getattr(model, "tree_", None)) == set()


def test_the_modules_export_only_what_the_reference_lists():
    assert set(ft.__all__) == {kind.__name__ for kind in ESTIMATORS} | {"impurity", "load"}
    modules = {module.name for module in pkgutil.iter_modules(ft.__path__) if module.name[0] != "_"}
    assert {name for name in vars(ft) if name[0] != "_"} <= set(ft.__all__) | modules
    for name in modules - {"impurity"}:
        assert set(import_module(f"fasttree.{name}").__all__) <= set(ft.__all__)
