"""Warnings about levels that are probably not what the user meant."""

import re

import numpy as np

from .feature import Feature
from .levels import count_rows
from .messages import quote, warn

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]?inf")
# What a person would read as a number: padded, with a decimal comma, grouped digits, a currency or a %.
_WRITTEN_NUMBER = re.compile(
    r"\s*[+\-\u2212]?[$€£¥]?\s?(\d+|\d{1,3}([,.' \u00a0\u202f]\d{3})+|(?=[.,]\d))([.,]\d*)?([eE][+-]?\d+)?"
    r"\s?[%$€£¥]?\s*"
)
_GAP_MARKS = frozenset(
    ["", "-", "--", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "\\n", "none", "missing"]
)
_NEARLY_ALL = 0.9
_TINY_TABLE = 50  # rows; below this, names that are all different are unremarkable
_ID3_LEVELS = 256


def check_text(feature: Feature, codes: np.ndarray, present: np.ndarray | None, *, listed: bool) -> None:
    """Warn of text that is really numbers, unless the user `listed` it as categorical, or an identifier."""
    levels = feature.levels or ()
    if not listed and _warn_of_numbers(feature.name, levels, codes):
        return
    if len(levels) < _NEARLY_ALL * _TINY_TABLE:
        return
    n_rows = np.count_nonzero((codes if present is None else codes[present]) >= 0)
    if n_rows >= _TINY_TABLE and len(levels) > _NEARLY_ALL * n_rows:
        warn(
            f"Column {feature.name!r} looks like an identifier: it has {len(levels)} levels in {n_rows} "
            f"rows, such as {quote(levels[0])}. A split on it memorises rows and says nothing of new ones. "
            "Drop the column, or parse it if it holds dates."
        )


def check_many_numbers(feature: Feature) -> None:
    """Warn when ID3 would give a branch to each of a numeric column's many values."""
    n_levels = len(feature.levels or ())
    if n_levels > _ID3_LEVELS:
        warn(
            f"Column {feature.name!r} has {n_levels} distinct values, and ID3 gives each its own branch. "
            "Use C45Classifier, which splits numbers at thresholds, or bin the column."
        )


def _warn_of_numbers(name: str, levels: tuple[str, ...], codes: np.ndarray) -> bool:
    """Warn if, marks for a gap aside, nearly all levels or rows, or all rows but one, read as numbers."""
    if not any(map(_WRITTEN_NUMBER.fullmatch, levels[:: 1 + len(levels) // 200])):
        return False
    counts = count_rows(codes, len(levels))
    numeric = np.array([_WRITTEN_NUMBER.fullmatch(level) is not None for level in levels])
    words = ~numeric & np.array([level.strip().lower() not in _GAP_MARKS for level in levels])
    number_rows, word_rows = counts[numeric].sum(), counts[words].sum()
    if not (
        numeric.sum() >= _NEARLY_ALL * (numeric | words).sum()
        or number_rows >= _NEARLY_ALL * (number_rows + word_rows)
        or word_rows == 1 < number_rows
    ):
        return False
    unparsed = np.array([*(_NUMBER.fullmatch(level) is None for level in levels), False])[codes]
    row = int(unparsed.argmax() if unparsed.any() else (codes >= 0).argmax())
    fault = "which does not parse as a number" if unparsed.any() else "which is a string"
    warn(
        f"Column {name!r} is text that looks like numbers, so it is split as unordered levels: row {row} "
        f"holds {quote(levels[codes[row]])}, {fault}. Convert the column to numbers, or list it in "
        "categorical_features if levels are what you mean."
    )
    return True
