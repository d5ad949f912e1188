"""The choices that the engine makes only for speed, and the means to force each of them."""

from contextlib import contextmanager
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_equal

from .internals import INSTRUCTION_SETS, TUNING
from .saved import Saved

SWITCHES = [field.name for field in fields(TUNING) if field.default is True]
PLAIN = dict.fromkeys(SWITCHES, False) | {"instruction_set": "portable"}
UNSHARED = {"share_columns": False}  # Each node has segments of its own, as under C4.5.

PATHS = {  # name: (n_jobs, tuning)
    **{f"no {name}": (1, {name: False}) for name in SWITCHES},
    **{name: (1, {"instruction_set": name}) for name in INSTRUCTION_SETS},
    "plain": (1, PLAIN),
    "2 threads": (2, {}),
    "2 eager threads": (2, {"min_parallel_cells": 0}),
    "5 eager threads": (5, {"min_parallel_cells": 0}),
    "threads for large nodes": (3, {"min_parallel_cells": 3000}),
    "plain threads": (-1, {**PLAIN, "min_parallel_cells": 0}),
    # Shared codes.
    "small rank matrices": (1, {"max_packed_rows": 5}),
    "bins to the leaves": (1, {"pack_subtrees": False, "sort_subtrees": False}),
    "early sorts": (1, {"sorts_per_level": -2.0, "max_packed_rows": 20}),
    "early sorts on threads": (3, {"sorts_per_level": -2.0, "min_parallel_cells": 0}),
    "portable histograms": (1, {"instruction_set": "portable", "sort_lanes": False, "screen_packed": False}),
    "unscreened threads": (3, {"screen_columns": False, "min_parallel_cells": 0}),
    # A node's own segments.
    "unshared, no encode_columns": (1, {**UNSHARED, "encode_columns": False}),
    "unshared, no skip_blocks": (1, {**UNSHARED, "skip_blocks": False}),
    **{f"unshared, {name}": (1, {**UNSHARED, "instruction_set": name}) for name in INSTRUCTION_SETS[1:]},
    "unshared threads": (3, {**UNSHARED, "min_parallel_cells": 0}),
    "eager codes": (1, {**UNSHARED, "rows_per_code": 1}),
    "codes for levels only": (1, {**UNSHARED, "rows_per_code": 10**9}),
    "row ids computed": (1, {**UNSHARED, "max_cached_rows": 0}),
}
del PATHS["no encode_columns"]  # Shared codes do not read this switch.
SHARED_SWITCHES = [name for name in SWITCHES if name not in ("encode_columns", "skip_blocks")]
# Only CART shares its columns, so in C4.5 or ID3 these would force nothing that another path does not.
CART_ONLY = {
    *(f"no {name}" for name in SHARED_SWITCHES),
    *(f"unshared, {name}" for name in INSTRUCTION_SETS[1:]),
    "no skip_blocks",
    "small rank matrices",
    "bins to the leaves",
    "early sorts",
    "early sorts on threads",
    "portable histograms",
    "unscreened threads",
    "unshared threads",
}


def tune(monkeypatch, tuning):
    """Unless told otherwise, this also lets the few columns of a test's table be shared and screened."""
    for name, value in {"min_lanes": 1, **tuning}.items():
        monkeypatch.setattr(TUNING, name, value)


@contextmanager
def tuned(tuning):
    """Gives a dict in which, after the block, each switch has the number of times that its path ran."""
    uses, counts = {}, np.zeros(len(SWITCHES), np.int64)
    with pytest.MonkeyPatch.context() as patch:
        tune(patch, {**tuning, "uses": counts})
        yield uses
    uses.update(zip(SWITCHES, counts.tolist(), strict=True))


def assert_identical_trees(model, expected, context=""):
    """Every stored number is equal, with no tolerance."""
    ours, theirs = Saved(model), Saved(expected)
    for key in "nodes", "levels", "surrogates", "counts", "values", "means", "unconstrained":
        assert_equal(ours[key], theirs[key], err_msg=f"{context}: {key}")
