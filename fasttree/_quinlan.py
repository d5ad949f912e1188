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
from ._plan import Plan, Sample
from ._schema import Classes, Encoded, Schema, read_labels
from ._tree import Tree
from .pruning.quinlan import EPSILON, held_out_rows, prune_by_held_out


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
        schema, encoded, weights = self._read(X, sample_weight)
        classes, labels = self._read_labels(y, encoded.n_rows)
        sample = self._sample(schema, encoded, labels, len(classes.labels), weights)
        plan = self._plan(sample, classes.n_declared)
        keep = held_out = None
        if self.prune == "reduced_error":
            held_out = held_out_rows(labels[:, 0], np.sort(sample.rows), min(self.folds, encoded.n_rows + 1))
            keep = np.ones(encoded.n_rows, np.uint8)
            keep[held_out] = False
        with open_crew(self.n_jobs, self.verbose, len(sample.rows)) as crew:
            tree = self._finish(grow(Builder(sample, plan, crew), sample, plan, keep), sample, crew)
        model = self._describe(Model(schema, tree, (classes,), plan.criterion.name.lower()))
        if held_out is not None:
            margin = EPSILON * (
                1 if model.divides else sample.weight_unit * sample.total_weight / len(sample.rows)
            )
            model = replace(model, tree=prune_by_held_out(model, sample, held_out, margin))
        self._model = model
        return self

    def _read_labels(self, y: Any, n_rows: int) -> tuple[Classes, np.ndarray]:
        outputs, labels = read_labels(y, n_rows)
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
        return outputs[0], labels

    def _sample(
        self, schema: Schema, encoded: Encoded, labels: np.ndarray, n_classes: int, weights: np.ndarray | None
    ) -> Sample:
        return Sample(schema, encoded, labels, n_classes, weights, relative=True)

    def _plan(self, sample: Sample, n_declared_classes: int) -> Plan:
        raise NotImplementedError

    def _finish(self, tree: Tree, sample: Sample, crew: Crew) -> Tree:
        """Everything between growth and reduced-error pruning."""
        raise NotImplementedError

    def _describe(self, model: Model) -> Model:
        """Add what the algorithm changes about prediction."""
        return model
