"""Pictures drawn with matplotlib, which is imported only when one is asked for."""

from typing import Any

import numpy as np

from ..._model.model import Model
from .colours import BLUE, INK, MUTED, SKY_BLUE, WHITE
from .drawing import Drawing
from .pruning_curve import pruning_chart

_LONGEST_SIDE = 200  # inches; a larger figure would take gigabytes to render
_LEAST_CONTRAST = 0.4  # the difference in lightness at which text is easy to read
# Common fonts of Linux, Windows and macOS, for the scripts that matplotlib's default font lacks.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Droid Sans Fallback"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Arial Unicode MS", "STIXGeneral"),
)


def plot_drawing(drawing: Drawing, ax: Any) -> Any:
    """Draw on a new figure of the drawing's own size, or scaled to fit `ax`."""
    pyplot = _pyplot("plot")
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
    from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
    from matplotlib.path import Path

    if ax is None:
        inches = min(1 / 72, _LONGEST_SIDE / max(drawing.width, drawing.height))
        figure = pyplot.figure(figsize=(drawing.width * inches, drawing.height * inches), layout="none")
        ax = figure.add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    ax.set_axis_off()
    ax.apply_aspect()
    scale = ax.get_window_extent().width / ax.figure.dpi * 72 / drawing.width
    # The drawing's colours are made for white, so it brings its own background, as it does in SVG.
    ax.add_artist(Rectangle((0, 0), drawing.width, drawing.height, facecolor=WHITE, linewidth=0))
    codes = [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]
    for edge in drawing.edges:
        path = Path(edge.points, codes)
        ax.add_artist(PathPatch(path, fill=False, edgecolor=edge.colour, linewidth=edge.width * scale))
    for points, colour, width in drawing.lines:
        ax.add_artist(PathPatch(Path(points), fill=False, edgecolor=colour, linewidth=width * scale))
    for rect in drawing.rects:
        patch = FancyBboxPatch(
            (rect.x, rect.y),
            rect.width,
            rect.height,
            f"round,pad=0,rounding_size={rect.radius}" if rect.radius else "square,pad=0",
            facecolor=rect.fill,
            edgecolor=rect.outline or "none",
            linewidth=rect.outline_width * scale,
            linestyle="--" if rect.dashed else "-",
        )
        ax.add_artist(patch)
    # matplotlib logs each family that is not installed or lacks the weight, and a fallback may lack bold.
    installed = {font.name for font in fontManager.ttflist if font.weight == 400}
    families = pyplot.rcParams["font.family"] + [name for name in _FALLBACK_FONTS if name in installed]
    glyphs = get_font(findfont(FontProperties(weight="bold"))).get_charmap()
    for text in drawing.texts:
        falls_back = any(ord(character) not in glyphs for character in text.text)
        ax.text(
            text.x,
            text.y,
            text.text,
            color=text.colour,
            fontsize=text.size * scale,
            fontweight="bold" if text.bold and not falls_back else "normal",
            fontfamily=families if falls_back else None,
            parse_math=False,
            usetex=False,
        )
    return ax


def plot_pruning(model: Model, ax: Any) -> Any:
    pyplot, chart = _pyplot("plot_pruning"), pruning_chart(model)
    if ax is None:
        ax = pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
    figures = ax.figure, ax.figure.figure  # The first may be a subfigure.
    ink = _readable(pyplot.rcParams["text.color"], ax, *figures)
    colours = {INK: ink, MUTED: ink, BLUE: BLUE if _lightness(ink) < 0.5 else SKY_BLUE}
    for x, y, colour, name, style in chart.lines:
        is_curve = style == "solid"
        marker = "o" if is_curve and np.less_equal(x, chart.x.high).sum() <= 50 else ""
        (line,) = ax.plot(x, y, color=colours.get(colour, colour), label=name, linestyle=style)
        line.set(marker=marker, markersize=3.5, linewidth=line.get_linewidth() if is_curve else 1)
    if chart.band is not None:
        ax.fill_between(*chart.band[:3], color=colours[chart.band[3]], alpha=0.18, linewidth=0)
    ax.set(xscale="log", xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    ax.set(xlabel="\n".join([chart.x.title, *chart.notes]), ylabel=chart.y.title)
    ax.set_xticks(chart.x.ticks, list(map(chart.x.show, chart.x.ticks)))
    ax.minorticks_off()
    ax.grid(axis="y", color=ink, alpha=0.12)
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0.2)
    # These lie on the figure, which may be dark when the style is not.
    for text in ax.xaxis.label, ax.yaxis.label, *legend.get_texts():
        text.set_color(_readable(text.get_color(), *figures))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_tick_params(colors=_readable(axis.majorTicks[0].label1.get_color(), *figures))
    for line in legend.get_lines():
        if line.get_color() == ink:
            line.set_color(_readable(ink, *figures))
    for spine in ax.spines.values():
        spine.set_edgecolor(_readable(spine.get_edgecolor(), *figures))
    return ax


def _readable(colour: Any, *layers: Any) -> Any:
    """`colour`, or a better one if it is hard to read on the first of these axes and figures to be opaque."""
    for layer in layers:
        if layer.patch.get_visible() and layer.patch.get_facecolor()[3] >= 0.5:
            background = _lightness(layer.patch.get_facecolor())
            if abs(_lightness(colour) - background) >= _LEAST_CONTRAST:
                return colour
            return WHITE if background < 0.55 else INK
    return colour


def _lightness(colour: Any) -> float:
    """The luma of Rec. 601, which is 0 for black and 1 for white."""
    from matplotlib.colors import to_rgb

    red, green, blue = to_rgb(colour)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _pyplot(method: str) -> Any:
    try:
        import matplotlib.pyplot as pyplot
    except ImportError as error:
        raise ImportError(
            f'{method} needs matplotlib. In the clone of fasttree, run: pip install ".[plot]". '
            "to_html and to_dot draw the tree without it."
        ) from error
    return pyplot
