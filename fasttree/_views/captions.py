"""The sentences with which the views say how a model's figures and predictions come about."""

import numpy as np

from .._core.enums import Route
from .._model.model import Model
from .display_options import Display
from .node_predictions import class_names


def model_notes(model: Model, positive: int | None) -> list[str]:
    """What a reader must know to take the figures rightly."""
    names = model.view(class_names)[0] if model.classes else []
    notes = *model.output.notes(names, positive), _reestimation_note(model), weight_note(model)
    return [note for note in notes if note]


def text_notes(model: Model, display: Display) -> list[str]:
    """The few notes that go under `to_text`."""
    decision = model.probabilities.decision_note(model.view(class_names)[0]) if model.classes else ""
    on_figures = decision, _reestimation_note(model), weight_note(model)
    notes = full_growth_note(model), *on_figures, missing_value_note(model, display)
    return [note for note in notes if note]


def full_growth_note(model: Model) -> str:
    """Why a tree with the default parameters may predict badly; "" if it does not seem to memorise rows."""
    if (prune := model.history.advised_prune) is None:
        return ""
    n_single = np.count_nonzero(model.tree.nodes["n_rows"][model.tree.is_leaf] == 1)
    note = (
        f"The tree was grown in full: {n_single:,} of its {model.n_leaves:,} leaves "
        f"{'holds' if n_single == 1 else 'hold'} one row. "
        f'It may predict new rows better with prune="{prune}".'
    )
    return note if n_single and len(model.tree) > 1 else ""


def _reestimation_note(model: Model) -> str:
    note = "Counts and estimates are from the rows given to reestimated, not those that chose the splits."
    return note if model.history.is_reestimated else ""


def weight_note(model: Model) -> str:
    note = "Weights and probabilities include class_weight, so they are not the rates that were observed."
    return note if model.history.is_class_weighted else ""


def missing_value_note(model: Model, display: Display) -> str:
    """Where a missing value would go in the columns for which the view does not say; "" if there are none."""
    if display.gaps is None:
        return ""
    tree = model.tree
    silent = ~tree.is_leaf & ~np.isin(tree.nodes["feature"], list(display.gaps))
    if display.max_depth is not None:
        silent &= tree.depths <= display.max_depth
    nodes = np.flatnonzero(silent)
    if not len(nodes):
        return ""
    routes, fates = tree.nodes["missing"][nodes], []
    if (routes == Route.DIVIDE).any():
        fates.append("is divided among the branches")
    if (routes == Route.STOP).any():
        fates.append("stops at the split")
    if (routes >= 0).any():
        first = "follows the surrogates, or else " * bool(silent[tree.surrogates["node"]].any())
        fates.append(f"{first}takes {_default_branch(model, nodes[routes >= 0])}")
    fate = fates[0] if len(fates) == 1 else 'goes where show_missing="always" says'
    return f"A missing value in a column that had none {fate}."


def _default_branch(model: Model, nodes: np.ndarray) -> str:
    """The branch that a missing value takes at all these nodes, which an edit may have made the smaller."""
    fields = model.tree.nodes
    goes_left, left, right = fields["missing"][nodes] == 0, nodes + 1, fields["end"][nodes + 1]
    if (fields["n_children"][nodes] == 2).all():
        for field, measure in ("n_rows", "rows"), ("weight", "weight"):
            first, second = fields[field][left], fields[field][right]
            if np.array_equal(goes_left, first > second):
                tie = " (the second, if they tie)" if (first == second).any() else ""
                return f"the branch with more {measure}{tie}"
            if np.array_equal(goes_left, first >= second):
                return f"the branch with more {measure} (the first, if they tie)"
    return 'the branch that show_missing="always" marks'
