"""A report on a model as one HTML page that loads nothing, and the shorter display for notebooks."""

from dataclasses import replace
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from ..._model.model import Model
from ..._model.row_sources import RowSource
from ..captions import full_growth_note, missing_value_note, model_notes
from ..display_options import Display, class_of_interest, leading_class
from ..formatting import printable
from ..node_predictions import class_names
from ..pictures.colours import BLUE
from ..pictures.layout import lay_out
from ..pictures.node_boxes import NodeBoxes
from ..pictures.pruning_curve import pruning_chart
from ..shown_nodes import ShownTree
from ..text import describe_items, describe_missing
from .held_out import held_out_sections
from .leaf_tables import drift_section, rule_section, validation_section, why_not_validated
from .markup import Column, bar, key, note, number_column, section, table, text_column
from .refits import check_stability, stability_section
from .svg import chart_html, tree_svg

_PICTURE_LEAVES, _PICTURE_LEVELS = 16, 4
_OPEN_DEPTH = 3
_DEEPEST = 200  # browsers nest at most 512 elements, and a node takes two
_MOST_COLUMNS = 20
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class Evidence(NamedTuple):
    """What a report shows besides the model."""

    rows: RowSource | None
    is_labelled: bool
    counts_cases: bool  # whether weights that are whole numbers count repeated rows
    stability: Any


def notebook_html(model: Model, estimator: str) -> str:
    """The display for notebooks. It has no style sheet or script, which they strip or share among outputs."""
    picture = _picture(model, Display(gaps=model.history.gaps))
    return (
        f'<div><pre style="white-space:pre-wrap">{escape(estimator)}</pre>'
        f'<p>{_describe_size(model)}</p><div style="overflow:auto">{picture}</div></div>'
    )


def to_html(model: Model, title: str, estimator: str, evidence: Evidence, asked: Display) -> str:
    """`estimator` is the estimator's repr."""
    rows, stability = evidence.rows, evidence.stability
    if stability is not None:
        check_stability(model, stability)
    display = replace(asked, positive=class_of_interest(model, asked.positive))
    outline, curve = ShownTree(model, _DEEPEST, display.max_leaves), chart_html(pruning_chart(model), 370)
    linked = {item.id for item in outline.items if item.id is not None}
    if rows is None:
        on_rows = [rule_section(model, None, display, linked)]
    elif not evidence.is_labelled:
        on_rows = [drift_section(model, rows, display, linked)]
    else:
        on_rows, summary = held_out_sections(model, rows, display)
        asked = asked.with_gaps(summary.gaps)
        if why_not_validated(model, display):
            on_rows.append(rule_section(model, summary, display, linked))
        else:
            on_rows.append(validation_section(model, rows, summary, display, linked, evidence.counts_cases))
    body = [
        f"<h1>{escape(title)}</h1>",
        section("model", "Model", _facts(model, estimator, display.positive)),
        section("picture", "Overview", f'<div class="scroll">{_picture(model, asked)}</div>'),
        *on_rows,
        "" if stability is None else stability_section(model, stability, linked),
        '<div class="pair">',
        section("importances", "Importances", _importances(model)),
        section("pruning", "Pruning curve", f'<div class="scroll">{curve}</div>'),
        "</div>",
        section(
            "tree", "Tree", _tree(outline, replace(asked, positive=leading_class(model, asked.positive)))
        ),
    ]
    style, script = (
        files(__package__).joinpath(name).read_text("ascii") for name in ("report.css", "report.js")
    )
    page = "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{style}</style></head><body><main>",
            *body,
            f"</main><script>{script}</script></body></html>\n",
        ]
    )
    # As ASCII, the page survives being written in any platform's default encoding.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _describe_size(model: Model) -> str:
    tree = model.tree
    n_leaves, n_rows = model.n_leaves, tree.nodes["n_rows"][0]
    verb = "re-estimated" if model.history.is_reestimated else "fitted"
    return (
        f"{n_leaves:,} {'leaf' if n_leaves == 1 else 'leaves'}, depth {tree.depths.max():,}, {verb} on "
        f"{n_rows:,} row{'s' * int(n_rows != 1)} of {tree.n_columns:,} column{'s' * (tree.n_columns != 1)}. "
        f"{full_growth_note(model)}"
    ).rstrip()


def _facts(model: Model, estimator: str, positive: int | None) -> str:
    facts = {
        "Target": escape(printable(model.history.target_name)) if model.history.target_name else "",
        "Class of interest": "" if positive is None else escape(model.view(class_names)[0][positive]),
        "Estimator": f"<code>{escape(estimator)}</code>",
        "Tree": _describe_size(model),
        "Edits since fitting": "<br>".join(escape(_describe_edit(edit)) for edit in model.history.edits)
        or "None",
        "Notes": "<br>".join(map(escape, model_notes(model, positive))),
    }
    return f"<dl>{''.join(f'<dt>{name}</dt><dd>{fact}</dd>' for name, fact in facts.items() if fact)}</dl>"


def _describe_edit(edit: dict[str, Any]) -> str:
    details = [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {printable(str(value))}"
        for name, value in edit.items()
        if name != "edit" and value is not None
    ]
    return f"{edit['edit']}: {', '.join(details)}" if details else str(edit["edit"])


def _picture(model: Model, display: Display) -> str:
    return tree_svg(lay_out(model, replace(display, max_leaves=_PICTURE_LEAVES, max_levels=_PICTURE_LEVELS)))


def _importances(model: Model) -> str:
    shares = model.tree.importances
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares > 0)]
    if not len(used):
        return note("No split removes any impurity.")
    shown, rest = used[:_MOST_COLUMNS], used[_MOST_COLUMNS:]
    columns = [
        text_column("Column", (printable(model.schema.features[column].name) for column in shown.tolist())),
        Column("", [f"<td>{bar([(share, BLUE)])}</td>" for share in shares[shown] / shares.max()]),
        number_column("Share of the gain", shares[shown], "{:.1%}".format),
    ]
    remark = f"Other columns, {len(rest):,} in all, share {shares[rest].sum():.1%}." if len(rest) else ""
    return table(columns) + note(remark)


def _tree(outline: ShownTree, display: Display) -> str:
    boxes = NodeBoxes(outline, display, None)
    keys = " ".join(
        [
            f"<b>{escape(boxes.legend_title)}</b>&ensp;",
            *(key(name, colour) for name, colour in boxes.legend),
        ]
    )
    parts = [
        '<p><span class="controls"><button id="expand">Expand all</button> '
        '<button id="collapse">Collapse all</button></span>'
        f'<span class="legend">{keys}</span></p>',
        note(outline.notice),
        note(missing_value_note(outline.model, display)),
        '<div class="scroll tall">',
    ]
    depth = 0
    for item, condition, size, prediction in describe_items(outline, display):
        parts.append("</div></details>" * (depth - item.depth))
        depth = item.depth + bool(item.children)
        box = boxes.of(item)
        if item.id is None:
            parts.append(f'<div class="line note">{box.title}, {box.details[0]}</div>')
            continue
        hidden = f' <span class="note">... {item.n_hidden:,} more nodes</span>' * (item.n_hidden > 0)
        line = (
            f'{bar(box.bar)}<span class="id">[{item.id}]</span> <b>{escape(condition)}</b>  '
            f'<span class="size">{size}</span> → {escape(prediction)}{hidden}'
        )
        if item.children:
            route = note(describe_missing(outline, item.node, display))
            parts.append(
                f'<details{" open" * (item.depth < _OPEN_DEPTH)}><summary class="line" id="node-{item.id}">'
                f'{line}</summary><div class="below">{route}'
            )
        else:
            parts.append(f'<div class="line" id="node-{item.id}">{line}</div>')
    return "\n".join(filter(None, parts)) + "</div></details>" * depth + "</div>"
