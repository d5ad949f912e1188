"""The elements of which the report is made. A parameter named `text` is escaped, and others are markup."""

import re
from collections.abc import Callable, Iterable
from html import escape
from typing import Any, NamedTuple

import numpy as np


class Column(NamedTuple):
    text: str  # of its heading
    cells: list[str]  # with their tags
    style: str = ""  # a class of the style sheet


def section(name: str, heading: str, content: str) -> str:
    return f'<section id="{name}"><h2>{heading}</h2>\n{content}</section>'


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def bar(parts: list[tuple[float, str]]) -> str:
    spans = "".join(f'<i style="width:{share:.1%};background:{colour}"></i>' for share, colour in parts)
    return f'<span class="bar">{spans}</span>'


def key(text: str, colour: str, shape: str = "square") -> str:
    """An entry of a legend. The shape is a class of the style sheet."""
    return f'<span class="key"><i class="{shape}" style="color:{colour}"></i>{escape(text)}</span>'


def table(columns: list[Column]) -> str:
    return _table(columns, "{}")


def records(columns: list[Column]) -> str:
    """A table that can be sorted, in which a node and its rule have a line above their figures.

    On a narrow screen each figure has its own heading, so that the figures can wrap.
    """
    labelled = [
        Column(text, [cell.replace(">", f' data-label="{escape(text)}">', 1) for cell in cells], style)
        for text, cells, style in columns[2:]
    ]
    listed = _table([*columns[:2], *labelled], "<button>{}</button>")
    widths = " ".join(f"minmax(0,{_width(column)}fr)" for column in columns[2:])
    return f'<div class="scroll tall records" style="--widths:{widths}">{listed}</div>'


def _width(column: Column) -> int:
    """In characters, with some to spare. A heading may wrap, and so may a very long cell."""
    texts = [*column.text.split(), *(re.sub("<.*?>", "", cell) for cell in column.cells)]
    return min(max(map(len, texts)), 24) + 2


def _table(columns: list[Column], heading: str) -> str:
    heads = "".join(f'<th class="{style}">{heading.format(escape(text))}</th>' for text, _, style in columns)
    rows = zip(*(column.cells for column in columns), strict=True)
    body = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f"<table><thead><tr>{heads}</tr></thead><tbody>\n{body}</tbody></table>"


def text_column(text: str, texts: Iterable[str]) -> Column:
    return Column(text, [f'<td class="text">{escape(own)}</td>' for own in texts], "text")


def number_column(
    text: str, values: Iterable[Any], show: Callable[..., str], *others: Iterable[Any]
) -> Column:
    """`show` gives the markup of a value. As in `map`, it also takes an item from each of the `others`."""
    cells = [
        f'<td data-value="{float(value)!r}">{"&ndash;" if np.isnan(value) else show(value, *rest)}</td>'
        for value, *rest in zip(values, *others, strict=True)
    ]
    return Column(text, cells)
