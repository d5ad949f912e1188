"""The words and colours with which every picture shows a node."""

from typing import NamedTuple

import numpy as np

from ..._core.enums import Route
from ..captions import missing_value_note, model_notes
from ..display_options import Display, class_of_interest, leading_class
from ..formatting import printable, shortened, shortened_apart
from ..node_predictions import class_names, is_moved
from ..node_table import impurities
from ..shown_nodes import ShownNode, ShownTree
from ..survival_figures import describe_survival, is_survival
from .colour_scales import Bar, ClassScale, RateScale, ValueScale, show_count
from .colours import GREY

_SHOWN_OUTPUTS = 3


class NodeBox(NamedTuple):
    title: str  # a split's column, or a leaf's estimate
    details: list[str]  # the lines below the title
    colour: str
    bar: Bar
    is_flagged: bool = False  # whether it is a leaf that predicts the class of interest
    hidden: str = ""  # how many nodes are left out below it


class NodeBoxes:
    """A box for each item of an outline. Colours and bars are those of the first output.

    Attributes
    ----------
    positive : int or None
        The class whose rate every node shows, if there is one.
    legend_title : str
        What the colours show. It may be empty.
    legend : list of (name, colour)
    notes : list of str
        What the picture leaves out, how its figures come about, and where missing values go.
    """

    def __init__(self, outline: ShownTree, display: Display, longest: int | None) -> None:
        self._model = model = outline.model
        self._outline, self._display = outline, display
        self.positive = leading_class(model, display.positive)
        self._names = [shortened_apart(names, longest) for names in model.view(class_names)]
        # A short name must not fit another column, even one that the picture does not show.
        self._columns = shortened_apart(list(map(printable, model.schema.features.headers or ())), longest)
        self._impurities = impurities(model) if display.impurity else None
        nodes = np.array([item.node for item in outline.items])
        target = self.legend_title = (
            shortened(printable(model.history.target_name), longest) if model.history.target_name else ""
        )
        self._scale: ClassScale | RateScale | ValueScale
        if not model.classes:
            self._scale = ValueScale(model.estimates(nodes)[:, 0])
            self.legend_title = "Relative hazard" if is_survival(model) else target
        elif self.positive is None:
            self._scale = ClassScale(model, self._names)
        else:
            name = self._names[0][self.positive]
            self._scale = RateScale(model, nodes, self.positive, name)
            self.legend_title = f"Rate of {target} = {name}" if target else f"Rate of {name}"
        self.legend = self._scale.legend

    @property
    def notes(self) -> list[str]:
        model = self._model
        notes = [
            self._outline.notice,
            *model_notes(model, class_of_interest(model, self.positive)),
            f"Impurity is the {model.criterion.entry.label}."
            * (self._display.impurity and not model.classes),
            self._missing_note(),
            missing_value_note(model, self._display),
            f"Colours show the first of {model.n_outputs} outputs." * (model.n_outputs > 1),
        ]
        return [note for note in notes if note]

    def of(self, item: ShownNode) -> NodeBox:
        model = self._model
        size = "n=" + show_count(item.weight if model.history.counts_cases else item.n_rows)
        if item.id is None:
            return NodeBox(f"{item.n_branches:,} more branches", [size], GREY, [])
        nodes = np.array([item.node])
        labels = model.labels(nodes)[0].tolist() if model.classes else []
        answers, colour, bar = self._scale.of(model.estimates(nodes)[0], labels)
        answer = "; ".join(answers[:_SHOWN_OUTPUTS] + ["…"] * (len(answers) > _SHOWN_OUTPUTS))
        answer = f"hazard {answer}" if is_survival(model) else answer
        bar = [(share, shade) for share, shade in bar if share > 1e-6 and item.weight]
        title, detail = answer, f"[{item.id}] {size}"
        if item.splits:
            column = int(model.tree.nodes["feature"][item.node])
            title = self._columns[column] if self._columns else model.schema.features[column].name
            if self.positive is not None:
                detail += f" · {answer}"
            elif not (model.classes and item.children):
                detail += f" → {answer}"
        elif self.positive is not None:
            detail += f" · predicts {self._names[0][labels[0]]}"
        is_flagged = not item.splits and labels == [self.positive]
        moved = ["moved by monotonic_cst"] * bool(item.weight and model.view(is_moved)[item.node])
        hidden = f"+{item.n_hidden:,} nodes" if item.splits and not item.children else ""
        survival = describe_survival(model, nodes) if is_survival(model) else []
        return NodeBox(
            title, [detail, *survival, *moved, *self._measures(item)], colour, bar, is_flagged, hidden
        )

    def _measures(self, item: ShownNode) -> list[str]:
        """The line with a node's impurity and gain, if they were asked for and it has rows."""
        if self._impurities is None or not item.weight:
            return []
        impurity, gain = (show_count(abs(max(values[item.node], 0))) for values in self._impurities)
        name = self._model.criterion.name if self._model.classes else "impurity"
        return [f"{name} {impurity}" + f" · gain {gain}" * item.splits]

    def _missing_note(self) -> str:
        """Where the missing values of columns with gaps go, if no edge says so."""
        tree, gaps = self._model.tree, self._display.gaps
        opened = [
            item.node
            for item in self._outline.items
            if item.children and (gaps is None or int(tree.nodes["feature"][item.node]) in gaps)
        ]
        routes = tree.nodes["missing"][opened]
        if (routes == Route.DIVIDE).any():
            return "A row with a missing value is divided among the branches."
        if (routes < 0).any():
            return "A missing value with no branch of its own stops at the node."
        if np.isin(tree.surrogates["node"], opened).any():
            return "A missing value with no branch of its own follows the node's surrogates."
        return ""
