"""What the views of a survival tree say of a node, besides its hazard: its events and its median time."""

import numpy as np

from .._model.hazards import Curves, Hazards, hazards_of, leaves_of_rows
from .._model.model import Model

_DAY, _HOUR = 86_400e6, 3600e6  # microseconds


def is_survival(model: Model) -> bool:
    return isinstance(model.output, Hazards)


def _events_and_medians(model: Model) -> tuple[np.ndarray, np.ndarray]:
    lifetimes, tree = hazards_of(model).lifetimes, model.tree
    events = tree.totals(leaves_of_rows(tree), lifetimes.weights * lifetimes.events)
    return events, model.view(Curves).of(np.arange(len(tree)), np.empty(0))[1]


def survival_columns(model: Model, nodes: np.ndarray) -> dict[str, np.ndarray]:
    """A table's further columns, of which other trees have none."""
    if not is_survival(model):
        return {}
    events, medians = (figures[nodes] for figures in model.view(_events_and_medians))
    if hazards_of(model).lifetimes.are_durations:
        medians = np.where(np.isinf(medians), np.nan, medians.round()).astype("m8[us]")
    return {"events": events, "median": medians}


def describe_survival(model: Model, nodes: np.ndarray) -> list[str]:
    """Such as "45 events, median 310"."""
    (events, medians), (unit, name) = model.view(_events_and_medians), time_unit(model)

    def show(median: float) -> str:
        shown = f"{median / unit:,.6g} {name[:-1] if median == unit else name}"
        return shown.rstrip() if median < np.inf else "not reached"

    return [
        f"{count:,.10g} event{'s' * (count != 1)}, median {show(median)}"
        for count, median in zip(events[nodes].round(2).tolist(), medians[nodes].tolist(), strict=True)
    ]


def time_unit(model: Model) -> tuple[float, str]:
    """The unit in which times are shown, and its name. Plain numbers have none."""
    return model.view(_time_unit)


def _time_unit(model: Model) -> tuple[float, str]:
    lifetimes = hazards_of(model).lifetimes
    if not lifetimes.are_durations:
        return 1.0, ""
    longest = lifetimes.times.max()
    if longest >= 3 * _DAY:
        return _DAY, "days"
    return (_HOUR, "hours") if longest >= 3 * _HOUR else (1e6, "seconds")
