"""The methods that show a fitted model to people."""

from ._fitted import Fitted
from ._parameters import NONE, check, whole
from .export.text import to_text


class Reading(Fitted):
    def to_text(self, *, max_depth: int | None = None, max_levels: int | None = None) -> str:
        """The tree as text, one line a node: its id, condition, rows and prediction.

        Parameters
        ----------
        max_depth : int, optional
            Leave out deeper nodes; a line says where there are more.
        max_levels : int, optional
            Shorten longer sets of levels. By default the text is the whole model.
        """
        check("max_depth", max_depth, NONE | whole(0), "to_text")
        check("max_levels", max_levels, NONE | whole(1), "to_text")
        return to_text(self._fitted.spelled_out(), max_depth, max_levels)
