"""One date, time or duration as the number that a column of them would give, without making that column."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

from .feature import DAY, Feature
from .objects import since_midnight
from .parsing import parse_one

_EPOCHS = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def microseconds_of(cell: Any, feature: Feature) -> float | None:
    """None unless the cell is plainly of the feature's kind, so that a column's checks would pass."""
    if type(cell) is str:
        cell = parse_one(feature, cell)
    elif type(cell) in (np.datetime64, np.timedelta64):
        cell = cell.item()  # This is an integer if Python's types cannot hold it.
    elif (
        hasattr(cell, "to_pydatetime")
        and cell.nanosecond == 0
        and date.min.year <= cell.year <= date.max.year
    ):
        cell = cell.to_pydatetime()
    cls, is_zoned = type(cell), getattr(cell, "tzinfo", None) is not None
    if is_zoned != (feature.time_zone is not None):
        return None
    if feature.kind == "duration":
        return float(cell // _MICROSECOND) if cls is timedelta else None
    if feature.kind == "time":
        return float(since_midnight(cell)) if cls is time else None
    if cls is date:
        return float((cell.toordinal() - _EPOCHS[0].toordinal()) * DAY)
    return float((cell - _EPOCHS[is_zoned]) // _MICROSECOND) if cls is datetime else None
