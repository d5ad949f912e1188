"""Trees and charts as inline SVG, which needs no plotting library, style sheet or script."""

from html import escape

import numpy as np
from numpy.typing import ArrayLike

from ..pictures.colours import LINE, MUTED, WHITE, tint
from ..pictures.drawing import Drawing
from ..pictures.line_chart import Axis, Chart
from .markup import key, note

_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_PIXELS = 1.25  # for each point
_LEFT, _TOP, _HEIGHT = 52, 24, 200  # of a chart's plotting area, in points
_BLEED = 6  # how far a mark may reach beyond that area
_DASHES = {"solid": "none", "dashed": "4 3", "dotted": "1 2"}


def tree_svg(drawing: Drawing) -> str:
    parts = []
    for edge in drawing.edges:
        path = "M{} C{} {} {} L{}".format(*(f"{x:.1f},{y:.1f}" for x, y in edge.points))
        parts.append(f'<path d="{path}" fill="none" stroke="{edge.colour}" stroke-width="{edge.width:.2f}"/>')
    parts += (
        f'<polyline points="{_path(points)}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        for points, colour, width in drawing.lines
    )
    for rect in drawing.rects:
        stroke = f' stroke="{rect.outline}" stroke-width="{rect.outline_width:g}"' * bool(rect.outline)
        stroke += ' stroke-dasharray="3 2"' * rect.dashed
        parts.append(
            f'<rect x="{rect.x:.1f}" y="{rect.y:.1f}" width="{rect.width:.1f}" height="{rect.height:.1f}" '
            f'rx="{rect.radius:g}" fill="{rect.fill}"{stroke}/>'
        )
    for text in drawing.texts:
        weight = ' font-weight="600"' * text.bold
        parts.append(_text(text.x, text.y, text.text, text.size, text.colour, weight))
    return _svg(drawing.width, drawing.height, "Decision tree", parts)


def chart_html(chart: Chart, width: int = 230) -> str:
    """The chart, with its legend and its notes below it."""
    right, bottom = _LEFT + width, _TOP + _HEIGHT

    def points(x: ArrayLike, y: ArrayLike) -> np.ndarray:
        found = np.c_[_LEFT + width * _place(chart.x, x), bottom - _HEIGHT * _place(chart.y, y)]
        return found[np.isfinite(found).all(axis=1)]

    def label(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return _text(x, y, text, 9, MUTED, f' text-anchor="{anchor}"')

    parts = [label(4, 12, chart.y.title, "start"), label((_LEFT + right) / 2, bottom + 31, chart.x.title)]
    for tick, y in zip(chart.y.ticks, bottom - _HEIGHT * _place(chart.y, chart.y.ticks), strict=True):
        parts.append(f'<path d="M{_LEFT},{y:.1f} H{right}" stroke="{tint(LINE, 0.6)}"/>')
        parts.append(label(_LEFT - 6, y + 3, chart.y.show(tick), "end"))
    for tick, x in zip(chart.x.ticks, _LEFT + width * _place(chart.x, chart.x.ticks), strict=True):
        parts.append(f'<path d="M{x:.1f},{_TOP} V{bottom}" stroke="{tint(LINE, 0.6)}"/>')
        parts.append(label(x, bottom + 16, chart.x.show(tick)))
    # An inner svg element clips the marks.
    area = _LEFT - _BLEED, _TOP - _BLEED, width + 2 * _BLEED, _HEIGHT + 2 * _BLEED
    parts.append('<svg x="{0}" y="{1}" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}">'.format(*area))
    if chart.band is not None:
        x, low, high, colour = chart.band
        outline = _path(points(np.append(x, x[::-1]), np.append(low, high[::-1])))
        parts.append(f'<polygon points="{outline}" fill="{colour}" opacity="0.18"/>')
    parts += (
        f'<polyline points="{_path(points(x, y))}" fill="none" stroke="{colour}" stroke-linejoin="round" '
        f'stroke-width="{1.8 if style == "solid" else 1}" stroke-dasharray="{_DASHES[style]}"/>'
        for x, y, colour, _, style in chart.lines
    )
    parts += (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{dot.radius:.1f}" fill="{dot.colour}" fill-opacity="0.85" '
        f'stroke="{WHITE}" stroke-width="0.6"><title>{escape(dot.tip)}</title></circle>'
        for dot in chart.dots
        for x, y in points([dot.x], [dot.y])
    )
    keys = [key(line.name, line.colour, line.style) for line in chart.lines]
    keys += [key(dot.name, dot.colour, "dot") for dot in chart.dots if dot.name]
    picture = _svg(right + 18, bottom + 38, chart.title, [*parts, "</svg>"])
    return f"{picture}<p>{' '.join(keys)}</p>{note(' '.join(chart.notes))}"


def _place(axis: Axis, values: ArrayLike) -> np.ndarray:
    """0 at the low end and 1 at the high end. Values far outside are brought nearer."""
    scale = np.log if axis.is_logarithmic else lambda value: np.divide(value, 2)  # Halves cannot overflow.
    with np.errstate(over="ignore"):
        return np.clip((scale(values) - scale(axis.low)) / (scale(axis.high) - scale(axis.low)), -1000, 1000)


def _path(points: np.ndarray) -> str:
    """Of a run of points too close together to tell apart, only the first is written."""
    moves = np.diff(np.round(2 * points), axis=0, prepend=np.nan).any(axis=1)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points[moves].tolist())


def _text(x: float, y: float, text: str, size: float, colour: str, attributes: str = "") -> str:
    # Notebooks typeset what lies between two dollar signs, unless they are in different elements.
    content = escape(text).replace("$", "<tspan>$</tspan>")
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size:g}" fill="{colour}"{attributes}>{content}</text>'


def _svg(width: float, height: float, name: str, parts: list[str]) -> str:
    return (
        f'<svg role="img" aria-label="{name}" viewBox="0 0 {width:.0f} {height:.0f}" '
        f'width="{width * _PIXELS:.0f}" height="{height * _PIXELS:.0f}" font-family="{_FONTS}" '
        f'style="max-width:100%;min-width:{width * 0.85:.0f}px;height:auto">'
        f'<rect width="100%" height="100%" rx="6" fill="#ffffff"/>{"".join(parts)}</svg>'
    )
