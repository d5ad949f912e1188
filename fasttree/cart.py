"""CART (Breiman, Friedman, Olshen and Stone 1984): two-way splits for classes and for numbers."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ._arrays import TreeArrays
from ._base import BaseClassifier, BaseTree
from ._builder import Builder
from ._class_weights import weigh_classes
from ._growing import grow, open_crew
from ._model import Model
from ._parameters import NONE, Accepted, instance, number, one_of, share, whole
from ._plan import UNLIMITED, Criterion, Plan, Sample
from ._predict import predict_estimates
from ._schema import Classes, Encoded, Schema, read_labels, read_numbers


class _CART(MultiOutputMixin, BaseTree):
    _accepted: ClassVar[Mapping[str, Accepted]] = {
        **BaseTree._accepted,
        "min_samples_split": whole(2) | share("(]"),
        "min_samples_leaf": whole(1) | share("()"),
        "min_weight_fraction_leaf": number(0, 0.5, "[]"),
        "max_leaf_nodes": NONE | whole(2),
        "min_impurity_decrease": number(0),
        "category_penalty": number(0),
    }

    criterion: str
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    category_penalty: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. A row of weight 0 is an absent row."""
        schema, encoded, weights = self._read(X, sample_weight)
        classes, sample = self._sample(schema, encoded, y, weights)
        plan = self._plan(sample)
        with open_crew(self.n_jobs, self.verbose, len(sample.rows)) as crew:
            tree = grow(Builder(sample, plan, crew), sample, plan)
        self._model = Model(schema, tree, classes, plan.criterion.name.lower(), encoded.n_columns)
        return self

    def _sample(
        self, schema: Schema, encoded: Encoded, y: Any, weights: np.ndarray | None
    ) -> tuple[tuple[Classes, ...], Sample]:
        raise NotImplementedError

    def _plan(self, sample: Sample) -> Plan:
        n_rows, weight = len(sample.rows), sample.total_weight
        min_leaf_rows = _count(self.min_samples_leaf, n_rows)
        min_leaf_weight = self.min_weight_fraction_leaf * weight * (1 - 1e-12)
        return Plan(
            Criterion["ENTROPY" if self.criterion == "log_loss" else self.criterion.upper()],
            np.where(sample.schema.ordered, np.int32(-1), sample.schema.n_levels),
            max_depth=min(self.max_depth or UNLIMITED, UNLIMITED),
            max_leaves=min(self.max_leaf_nodes or 0, UNLIMITED),
            min_split_rows=max(_count(self.min_samples_split, n_rows), 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_leaf_weight=min_leaf_weight,
            min_gain=self.min_impurity_decrease * weight,
            category_penalty=self.category_penalty,
            n_declared_classes=sample.n_classes,
        )

    @property
    def tree_(self) -> TreeArrays:
        """The tree as scikit-learn's per-node arrays."""
        return self._fitted.view(TreeArrays)


def _count(limit: float, n_rows: int) -> int:
    """A limit given as rows, or as a share of them."""
    return min(int(limit), n_rows + 1) if isinstance(limit, Integral) else math.ceil(limit * n_rows)


class CARTClassifier(BaseClassifier, _CART):
    """A classification tree with two-way splits on numbers, dates and sets of levels."""

    class_weight: Any
    _accepted: ClassVar[Mapping[str, Accepted]] = {
        **_CART._accepted,
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": one_of(None, "balanced") | instance("a dict, or a list of dicts", dict, list),
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        category_penalty: float = 1.0,
        categorical_features: Any = "from_dtype",
        on_unseen: str = "warn",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _sample(
        self, schema: Schema, encoded: Encoded, y: Any, weights: np.ndarray | None
    ) -> tuple[tuple[Classes, ...], Sample]:
        classes, labels = read_labels(y, encoded.n_rows)
        weights = weigh_classes(self.class_weight, classes, labels, weights)
        sizes = [len(output.labels) for output in classes]
        if len(sizes) > 1:
            labels += np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        return tuple(classes), Sample(schema, encoded, labels, sum(sizes), weights, relative=True)


class CARTRegressor(RegressorMixin, _CART):
    """A regression tree with two-way splits on numbers, dates and sets of levels."""

    _accepted: ClassVar[Mapping[str, Accepted]] = {**_CART._accepted, "criterion": one_of("squared_error")}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        category_penalty: float = 1.0,
        categorical_features: Any = "from_dtype",
        on_unseen: str = "warn",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _sample(
        self, schema: Schema, encoded: Encoded, y: Any, weights: np.ndarray | None
    ) -> tuple[tuple[Classes, ...], Sample]:
        values = read_numbers(y, encoded.n_rows)
        if (size := max(values.max(), -values.min())) > 1e290:
            raise ValueError(f"y holds a value of size {size}, too large to add up. Scale y down.")
        return (), Sample(schema, encoded, values, 0, weights, relative=True)

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Each row's estimate, with one column an output if there are several."""
        estimates = predict_estimates(*self._open(X))
        return estimates[:, 0] if estimates.shape[1] == 1 else estimates
