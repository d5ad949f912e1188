"""Checks the arguments that the views share, and turns them into a `Display`."""

from collections.abc import Mapping
from typing import Any, Literal

from .._core.arguments import FLAG, NONE, check, one_of, whole
from .._core.messages import quote
from .._core.table import TableView
from .._model.model import Fitted, Model
from .._views.display_options import Display

ShowMissing = Literal["seen", "always"]
_ACCEPTED = {
    "max_depth": NONE | whole(0),
    "max_leaves": NONE | whole(1),
    "max_levels": NONE | whole(1),
    "precision": NONE | whole(1, 17),
    "impurity": FLAG,
    "show_missing": one_of(ShowMissing),
}


def read_display(
    owner: str, model: Model, arguments: Mapping[str, Any], table: TableView | None = None
) -> Display:
    """The options among the `arguments` of the method `owner`, which may be showing the rows of `table`."""
    options = {name: arguments[name] for name in _ACCEPTED if name in arguments}
    for name, value in options.items():
        check(name, value, _ACCEPTED[name], owner)
    pos_label, always = arguments.get("pos_label"), options.pop("show_missing", None) == "always"
    return Display(
        positive=None if pos_label is None else find_class(model, pos_label),
        gaps=None if always else _gaps(model, table),
        **options,
    )


def find_class(model: Fitted, pos_label: Any) -> int:
    """The position of `pos_label` in `classes_`."""
    if len(model.classes) != 1:
        raise ValueError(
            f"pos_label is {quote(pos_label)}, but this model has "
            f"{'several outputs' if model.classes else 'no classes'}. Leave pos_label out."
        )
    return model.probabilities.find_class(pos_label, "pos_label")


def _gaps(model: Model, table: TableView | None) -> frozenset[int] | None:
    """The columns that had missing values in training, and the tested ones that have them in `table`."""
    if model.history.gaps is None or table is None:
        return model.history.gaps
    return model.history.gaps.union(filter(table.has_missing, model.tree.tested_columns))
