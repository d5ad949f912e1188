"""The input layer: any table becomes typed columns, levels and names.

Data flows one way::

    containers -> column (objects, frames) -> numeric, levels -> training_table, schema -> encoded
    any table     one typed column            engine's arrays    fit and predict           the engine's table

`parsing` reads the strings that spell numbers or times, and `advice` and `counters` check the training
columns. `targets` and `labels` read y and the weights, which `empty_rows` and `indexes` pair with the rows.
At predict, `names` finds each training column in the new table, and `spellings` matches values to text
levels that are written differently.

`named_columns` comes first. It takes out the columns that y, the weights and the groups name. If X is a
lazy table, it has `streams` open it and `collecting` join its batches into typed columns.
"""

from .encoded import Encoded
from .feature import Feature
from .labels import Classes, read_known_labels, read_labels
from .schema import Schema
from .targets import read_numbers, read_weights
from .training_table import read_groups, read_levels, read_table

__all__ = [
    "Classes",
    "Encoded",
    "Feature",
    "Schema",
    "read_groups",
    "read_known_labels",
    "read_labels",
    "read_levels",
    "read_numbers",
    "read_table",
    "read_weights",
]
