"""The panel below the picture of a survival tree, which has its leaves' Kaplan-Meier curves together."""

import numpy as np

from ..._model.hazards import Curves, hazards_of, leaves_of_rows
from ..._model.model import Model
from ..survival_figures import time_unit
from .colours import LINE, MUTED, tint
from .drawing import MARGIN, Drawing, Polyline, Rect, Text
from .line_chart import Axis

_LEFT, _WIDTH, _HEIGHT, _FONT = MARGIN + 30, 400.0, 200.0, 8.0
_MOST_STEPS = 400


def add_curves(drawing: Drawing, model: Model, colours: dict[int, str]) -> None:
    """Draw a curve for each node that has a colour. It ends at the last time of the node's rows."""
    tree, times, (unit, name) = model.tree, hazards_of(model).lifetimes.times, time_unit(model)
    steps = np.unique(np.append(0, times))
    steps = steps if len(steps) <= _MOST_STEPS else np.linspace(0, steps[-1], _MOST_STEPS)
    axis = Axis.linear(name or "time", 0, steps[-1] / unit or 1, "{:,g}".format)
    top, scale = drawing.height + 20, _WIDTH / axis.high / unit
    bottom, right = top + _HEIGHT, _LEFT + _WIDTH
    drawing.texts.append(Text(MARGIN, top - 9, "Share with no event yet, in each leaf", _FONT + 1, bold=True))
    for share in np.linspace(0, 1, 5):
        y = bottom - share * _HEIGHT
        drawing.lines.append(Polyline(np.array([[_LEFT, y], [right, y]]), tint(LINE, 0.6), 0.7))
        drawing.texts.append(Text(MARGIN, y + 3, f"{share:.0%}", _FONT, MUTED))
    for x, y, label in [
        *((tick, 13, axis.show(tick)) for tick in axis.ticks),
        (axis.high / 2, 26, axis.title),
    ]:
        text = Text(_LEFT + x * unit * scale, bottom + y, label, _FONT, MUTED)
        drawing.texts.append(text._replace(x=text.x - text.width / 2))
    nodes, leaves = np.array(list(colours)), leaves_of_rows(tree)
    curves, hazards, y = model.view(Curves).of(nodes, steps)[0], model.estimates(nodes)[:, 0], top
    for k in np.argsort(hazards, kind="stable"):  # The legend is roughly in the order of the curves.
        node = nodes[k]
        last = times[slice(*leaves.searchsorted([node, tree.nodes["end"][node]]))].max()
        n = steps.searchsorted(last) + 1
        shares = np.append(1, curves[k, :n].repeat(2)[:-1])
        points = np.c_[_LEFT + steps[:n].repeat(2) * scale, bottom - shares * _HEIGHT]
        drawing.lines.append(Polyline(points, colours[node], 1.5))
        drawing.rects.append(Rect(right + 12, y + 1, 12, 4, colours[node]))
        label = f"[{model.ids.of_node[node]}] hazard {hazards[k]:.4g}"
        drawing.texts.append(Text(right + 28, y + 6, label, _FONT))
        y += _FONT + 4
    drawing.width, drawing.height = max(drawing.width, right + 150), max(bottom + 26, y) + MARGIN
