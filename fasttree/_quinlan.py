"""What ID3 and C4.5 share: one output, the option of held-out rows, and the order of their steps."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from ._base import BaseClassifier
from ._builder import Builder
from ._crew import Crew
from ._growing import grow, open_crew
from ._model import Model
from ._parameters import Accepted, number, one_of, whole
from ._plan import UNLIMITED, Sample
from ._schema import Classes, Encoded, Schema, read_labels
from ._tree import Tree
from .pruning.edits import reduce_error
from .pruning.quinlan import EPSILON, held_out_rows


class QuinlanClassifier(BaseClassifier):
    _accepted: ClassVar[Mapping[str, Accepted]] = {
        **BaseClassifier._accepted,
        "prune": one_of("error_based", "reduced_error", None),
        "confidence": number(0, 0.5, "(]"),
        "folds": whole(2),
    }

    prune: str | None
    confidence: float
    folds: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree and prune it. A row of weight 0 is an absent row."""
        sample = self._sample(X, y, sample_weight)
        plan, keep = self._plan(sample), None
        if self.prune == "reduced_error":
            held_out = held_out_rows(sample.target[:, 0], np.sort(sample.rows), min(self.folds, UNLIMITED))
            keep = sample.mask_of(np.setdiff1d(sample.rows, held_out, assume_unique=True))
        with open_crew(self.n_jobs, self.verbose, len(sample.rows)) as crew:
            tree = self._finish(grow(Builder(sample, plan, crew), sample, plan, keep), sample, crew)
        model = self._describe(Model(sample.schema, tree, sample.classes, plan.criterion.name.lower()))
        if keep is not None:
            targets, weights = sample.target[held_out], sample.weights_of(held_out)
            tree = reduce_error(
                model, sample.table, held_out, targets, weights, EPSILON if model.divides else None
            )
            model = replace(model, tree=tree)
        self._model = model
        return self

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        schema, encoded, weights = self._read(X, sample_weight)
        outputs, labels = read_labels(y, encoded.n_rows)
        if len(outputs) > 1:
            raise ValueError(
                f"y has {len(outputs)} columns, but {type(self).__name__} predicts one. "
                "Give one label a row, or use CARTClassifier."
            )
        if len(getattr(y, "shape", ())) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. Give y the shape (n_samples,).",
                DataConversionWarning,
                stacklevel=3,
            )
        return self._weighed(schema, encoded, labels, tuple(outputs), weights)

    def _weighed(
        self,
        schema: Schema,
        encoded: Encoded,
        labels: np.ndarray,
        classes: tuple[Classes, ...],
        weights: np.ndarray | None,
    ) -> Sample:
        return Sample(schema, encoded, labels, classes, weights)

    def _finish(self, tree: Tree, sample: Sample, crew: Crew) -> Tree:
        """Everything between growth and reduced-error pruning."""
        raise NotImplementedError

    def _describe(self, model: Model) -> Model:
        """Add what the algorithm changes about prediction."""
        return model
