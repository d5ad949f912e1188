"""Writes docs/reference/api.md from the docstrings of the installed package. Run: python docs/make_api.py

It reads nothing that scikit-learn defines, and no annotations, so the page is the same under any version.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import fasttree as ft

PAGE = Path(__file__).parent / "reference" / "api.md"
TREES = (ft.CARTClassifier, ft.CARTRegressor, ft.C45Classifier, ft.ID3Classifier)
FORESTS = (
    ft.RandomForestClassifier,
    ft.RandomForestRegressor,
    ft.ExtraTreesClassifier,
    ft.ExtraTreesRegressor,
)
SURVIVAL = (ft.SurvivalTree, ft.SurvivalForest)
ESTIMATORS = TREES + FORESTS + SURVIVAL
TITLES = {
    (*TREES, ft.SurvivalTree): "All the trees",
    (*FORESTS, ft.SurvivalForest): "All the forests",
    TREES: "The trees of classes and numbers",
    FORESTS: "The forests of classes and numbers",
    SURVIVAL: "Both survival models",
    ESTIMATORS: "All the estimators",
    FORESTS[::2]: "Both forests of classes",
    FORESTS[1::2]: "Both regression forests",
    (TREES[0], *TREES[2:], *FORESTS[::2]): "All the classifiers",
    (TREES[1], *FORESTS[1::2]): "All the regressors",
}
FUNCTIONS = [getattr(ft.impurity, name) for name in ft.impurity.__all__]

INTRODUCTION = """\
<!-- Written by docs/make_api.py. Edit the docstrings, then run it. -->
# API reference

**Only what this page lists is public**, with `fasttree.__version__`, the [file format](file-format.md)
and the [Dask setting](../guide/dask.md#the-gather-limit). Later releases keep these names, their arguments
and their defaults. Import them from `fasttree`. Every module but `fasttree.impurity` is internal, whether or
not its name starts with an underscore. The wording of messages may change, and so may the layout of text,
pictures, pages and SQL.

Each argument that takes one of a few strings is typed as a `Literal`, so a type checker rejects a misspelt
choice.

The estimators' parameters are keyword-only, except for a forest's `n_estimators`, and "optional" means that
the default is None. The estimators inherit `get_params`, `set_params` and metadata routing from scikit-learn.
A table that they return is a dict of equal-length columns that prints as a table. `pandas.DataFrame` and
`polars.DataFrame` accept it."""


class Entry(NamedTuple):
    """One item of a docstring's section: `names : values`, then the indented `meaning`."""

    names: str
    values: str
    meaning: str


class Member(NamedTuple):
    name: str
    value: object


def parse(documented):
    """The prose of a NumPy-style docstring, and the entries of its sections by title."""
    text = inspect.cleandoc(documented.__doc__ or "") + "\n"
    prose, *rest = re.split(r"^(\w+)\n-+\n", text, flags=re.MULTILINE)
    sections = defaultdict(list)
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        for head, meaning in re.findall(r"^(\S.*)\n((?: .*\n)*)", body, re.MULTILINE):
            names, _, values = head.partition(" : ")
            sections[title].append(Entry(names, values, " ".join(meaning.split())))
    return prose.strip(), sections


def members(estimator):
    """The public methods and properties that fasttree's own classes give an estimator."""
    found = {}
    for base in estimator.__mro__:
        for name, value in vars(base).items() if base.__module__.startswith("fasttree.") else ():
            if not name.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                found.setdefault(name, Member(name, value))
    return list(found.values())


def by_owners():
    """Each parameter and member once, under the estimators that share it. The least shared come first."""
    owners, groups = defaultdict(tuple), defaultdict(list)
    for estimator in ESTIMATORS:
        for item in parse(estimator)[1]["Parameters"] + members(estimator):
            owners[item] += (estimator,)
    for item, group in owners.items():
        groups[group].append(item)
    return dict(sorted(groups.items(), key=lambda pair: len(pair[0])))


def title_of(group):
    if group in TITLES:
        return TITLES[group]
    *others, last = (estimator.__name__ for estimator in group)
    return f"{', '.join(others)} and {last}" if others else last


def link(title):
    return f"[{title}](#{re.sub(r'[,.]', '', title).lower().replace(' ', '-')})"


def table(heads, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]]) if rows else ""


def parameter_table(entries):
    literal = re.compile(r'"\w+"|(?<=default=)\S+')
    rows = [
        (re.sub(r"\w+", r"`\g<0>`", names), literal.sub(r"`\g<0>`", values), meaning)
        for names, values, meaning in entries
    ]
    return table(("Parameter", "Values", "Meaning"), rows)


def signature_of(function):
    arguments = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in arguments if each.name != "self"]
    return function.__name__ + str(inspect.Signature(bare)).replace("'", '"')


def describe_function(function):
    prose, sections = parse(function)
    yield from (f"### `{signature_of(function)}`", prose, parameter_table(sections["Parameters"]))
    for entry in sections["Returns"]:
        yield textwrap.fill(f"Returns a {entry.names}: {entry.meaning}", 116, break_on_hyphens=False)


def describe_group(group, groups):
    yield f"## {title_of(group)}"
    if len(group) == 1:
        yield parse(group[0])[0]
        shared = [link(title_of(other)) for other in groups if group[0] in other and other != group]
        yield f"It shares the parameters and members in these sections: {'; '.join(shared)}."
    yield parameter_table([item for item in groups[group] if isinstance(item, Entry)])
    own = [item for item in groups[group] if isinstance(item, Member)]
    attributes = [
        (f"`{name}`", " ".join(value.__doc__.split())) for name, value in own if isinstance(value, property)
    ]
    yield table(("Fitted attribute", "Meaning"), attributes)
    for _, value in own:
        if inspect.isfunction(value):
            yield from describe_function(value)


def describe_all():
    groups = by_owners()
    titles = ["Common arguments", *map(title_of, groups), "Loading", "fasttree.impurity"]
    yield from (INTRODUCTION, "\n".join(f"- {link(title)}" for title in titles))
    yield from ("## Common arguments", parameter_table(parse(ft)[1]["Parameters"]))
    for group in groups:
        yield from describe_group(group, groups)
    yield from ("## Loading", *describe_function(ft.load))
    prose, sections = parse(ft.impurity)
    yield from ("## fasttree.impurity", prose, parameter_table(sections["Parameters"]))
    for function in FUNCTIONS:
        yield from describe_function(function)


def reference():
    return "\n\n".join(filter(None, describe_all())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
