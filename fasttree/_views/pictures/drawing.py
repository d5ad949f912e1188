"""The shapes of a picture, which matplotlib and SVG both draw. Lengths are in points, and y grows down."""

import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .colours import INK

MARGIN = 12.0

# Widths in ems, rounded up from DejaVu Sans, which is matplotlib's font and wider than most.
_WIDTHS = {
    character: width
    for characters, width in [
        (" ijlI.,:;'|!/\\J·", 0.34),
        ('frt()[]-"', 0.42),
        ("cksxyzv_*?LFT", 0.6),
        ("abdeghnopqu0123456789$EPSY{}", 0.64),
        ("ABCDGHKNOQRUVXZ&", 0.78),
        ("w=<>≤+#~^→", 0.84),
    ]
    for character in characters
}


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str | None = None
    dashed: bool = False
    radius: float = 0.0
    outline_width: float = 0.0


class Edge(NamedTuple):
    """A cubic Bézier curve through four points, then a straight line to a fifth."""

    points: tuple[tuple[float, float], ...]
    width: float
    colour: str


class Polyline(NamedTuple):
    points: np.ndarray  # a row of x and y for each
    colour: str
    width: float


class Text(NamedTuple):
    """`x` and `y` are the left end of the baseline."""

    x: float
    y: float
    text: str
    size: float
    colour: str = INK
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)


@dataclass
class Drawing:
    """Edges lie under lines, those under rectangles, and those under texts."""

    width: float = 0.0
    height: float = 0.0
    edges: list[Edge] = field(default_factory=list)
    lines: list[Polyline] = field(default_factory=list)
    rects: list[Rect] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def text_width(text: str, size: float, bold: bool = False) -> float:
    ems = sum(_WIDTHS.get(character) or _unusual_width(character) for character in text)
    return ems * size * (1.15 if bold else 1)


def _unusual_width(character: str) -> float:
    if unicodedata.combining(character):
        return 0.0
    return 0.72 if character.islower() and not character.isascii() else 1.02
