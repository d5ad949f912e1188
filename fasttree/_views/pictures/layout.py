"""Lays a tree out as a `Drawing`.

The root is on the left, so labels lie along their edges and each leaf needs one row however long its
text is. A subtree keeps to the rows of its own leaves, and so nothing can overlap.
"""

import textwrap

from ..._model.model import Model
from ..display_options import Display
from ..shown_nodes import ShownNode, ShownTree
from ..survival_figures import is_survival
from ..wording import EdgeLabels
from .colours import INK, LINE, MUTED, WHITE, tint
from .drawing import MARGIN, Drawing, Edge, Rect, Text, text_width
from .node_boxes import NodeBox, NodeBoxes
from .survival_curves import add_curves

_TOP_DEPTH = 7  # of a tree that is too large to show whole
_LONGEST_NAME, _LONGEST_LEVEL, _LONGEST_NOTE = 40, 28, 120
_TITLE, _LABEL, _SMALL = 10.0, 9.0, 8.0  # font sizes
_HEIGHT, _DETAIL, _GAP, _PAD, _BAR, _BAR_LENGTH = 24.0, 11.0, 6.0, 6.0, 4.0, 64.0  # of a node's box
_BEND, _WIDEST_EDGE = 24.0, 13.0
_PALE, _SHADED = 0.84, 0.5  # the white in a leaf's background, and in one that shows a rate


def lay_out(model: Model, display: Display) -> Drawing:
    outline = ShownTree(model, display.max_depth, display.max_leaves, _TOP_DEPTH)
    boxes, drawing = NodeBoxes(outline, display, _LONGEST_NAME), Drawing()
    edge_labels = EdgeLabels(model, display, _LONGEST_LEVEL)
    top = _add_heading(drawing, boxes)
    row = _HEIGHT + _DETAIL * (1 + display.impurity + is_survival(model)) + _GAP
    middles, n_rows = _middles(outline.items, top, row)
    root = outline.items[0]
    pending = [(root, boxes.of(root), MARGIN)]
    while pending:
        item, box, x = pending.pop()
        right = _add_node(drawing, item, box, x, middles[item], boxes.positive is not None)
        if not item.children:
            continue
        labels = [edge_labels.of(child.condition) for child in item.children]
        # Steep edges need more room to bend.
        bend = _BEND + min(0.06 * (middles[item.children[-1]] - middles[item.children[0]]), _BEND)
        longest = max(max(text_width(above, _LABEL), text_width(below, _SMALL)) for above, below in labels)
        start, stop = right + bend, right + bend + longest + _PAD
        # The edges leave side by side, each as wide as its share of the weight.
        source = middles[item] - _WIDEST_EDGE * item.weight / root.weight / 2
        for child, (above, below) in zip(item.children, labels, strict=True):
            flow, y, child_box = _WIDEST_EDGE * child.weight / root.weight, middles[child], boxes.of(child)
            y_from, width, halfway = source + flow / 2, max(flow, 1.1), right + bend * 0.45
            points = (right, y_from), (halfway, y_from), (halfway, y), (start, y), (stop, y)
            drawing.edges.append(Edge(points, width, tint(child_box.colour, 0.3) if child.weight else LINE))
            if above:
                drawing.texts.append(Text(start, y - width / 2 - 3.5, above, _LABEL))
            if below:
                drawing.texts.append(Text(start, y + width / 2 + 9, below, _SMALL, MUTED))
            pending.append((child, child_box, stop))
            source += flow
    ends = [rect.x + rect.width for rect in drawing.rects] + [text.x + text.width for text in drawing.texts]
    drawing.width, drawing.height = max(ends) + MARGIN, top + n_rows * row + MARGIN / 2
    if is_survival(model):
        shown = (item for item in outline.items if item.id is not None and item.n_rows and not item.children)
        add_curves(drawing, model, {item.node: boxes.of(item).colour for item in shown})
    return drawing


def _middles(items: list[ShownNode], top: float, row: float) -> tuple[dict[ShownNode, float], int]:
    """Each item's y, a parent midway between its first and last child; and the number of rows."""
    ends = [item for item in items if not item.children]
    middles = {item: top + (place + 0.5) * row for place, item in enumerate(ends)}
    for item in reversed(items):
        if item.children:
            middles[item] = (middles[item.children[0]] + middles[item.children[-1]]) / 2
    return middles, len(ends)


def _add_heading(drawing: Drawing, boxes: NodeBoxes) -> float:
    """Draw the legend and the notes, and return the y below them."""
    x, y = MARGIN, MARGIN + _LABEL
    if boxes.legend_title:
        drawing.texts.append(Text(x, y, boxes.legend_title, _LABEL, bold=True))
        x += 10 + drawing.texts[-1].width
    for name, colour in boxes.legend:
        if x > 520:
            x, y = MARGIN, y + 15
        fill = colour if boxes.positive is None else tint(colour, _SHADED)
        drawing.rects.append(Rect(x, y - 8.5, 10, 10, fill, radius=2))
        drawing.texts.append(Text(x + 14, y, name, _LABEL))
        x += 26 + drawing.texts[-1].width
    y -= 15 * (not drawing.texts)
    for note in boxes.notes:
        for line in textwrap.wrap(note, _LONGEST_NOTE):
            y += 15
            drawing.texts.append(Text(MARGIN, y, line, _LABEL, MUTED))
    return y + 8


def _add_node(
    drawing: Drawing, item: ShownNode, box: NodeBox, x: float, middle: float, by_rate: bool
) -> float:
    """Draw a node, and return the x of its right edge. Leaves are shaded, and if `by_rate` splits are too."""
    height = _HEIGHT + _DETAIL * len(box.details)
    top, has_rows = middle - height / 2, item.id is not None and item.weight > 0
    is_leaf, is_shaded = has_rows and not item.splits, has_rows and (by_rate or not item.splits)
    texts = [Text(x + _PAD, top + 13, box.title, _TITLE, INK if item.id is not None else MUTED, bold=True)]
    for line, detail in enumerate(box.details, 1):
        texts.append(Text(x + _PAD, top + 13 + _DETAIL * line, detail, _SMALL, INK if by_rate else MUTED))
    width = max(_BAR_LENGTH, *(text.width for text in texts)) + 2 * _PAD
    fill = tint(box.colour, _SHADED if by_rate else _PALE) if is_shaded else WHITE
    is_dashed = not (is_leaf or item.children)
    outline, thickness = (INK, 1.8) if box.is_flagged and is_leaf else (box.colour if is_leaf else LINE, 0.9)
    drawing.rects.append(Rect(x, top, width, height, fill, outline, is_dashed, 4, thickness))
    left, y = x + _PAD, top + height - _BAR - 3.5
    if has_rows:
        drawing.rects.append(Rect(left, y, _BAR_LENGTH, _BAR, WHITE if is_shaded else tint(LINE, 0.65)))
    for share, colour in box.bar:
        drawing.rects.append(Rect(left, y, _BAR_LENGTH * share, _BAR, colour))
        left += _BAR_LENGTH * share
    drawing.texts += texts
    if box.hidden:
        drawing.texts.append(Text(x + width + 5, middle + 3, box.hidden, _SMALL, MUTED))
    return x + width
