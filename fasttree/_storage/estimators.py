"""What the model of each estimator may hold. The loader refuses anything else."""

from typing import Literal, NamedTuple

from .._core.enums import Kind
from .._growth.criteria import criterion_names
from .._model.probabilities import C45_TIE_TOLERANCE, TIE_TOLERANCE


class Capabilities(NamedTuple):
    name: str
    criteria: tuple[str, ...]
    class_outputs: range  # how many outputs of classes there may be
    missing: Literal["side", "divided", "level"] = "side"  # what a missing value is, or where it goes
    last_kind: int = Kind.SUBSET  # of split
    shrinks: bool = False
    weighs_classes: bool = False  # by `class_weight`, a prior or costs
    is_monotonic: bool = False  # whether a tree of two classes may be
    smooths: bool = False
    counts_cases: bool = False
    tie_tolerance: float = TIE_TOLERANCE
    is_forest: bool = False
    is_survival: bool = False


_IMPURITIES, _LOSSES = criterion_names(for_classes=True), criterion_names(for_classes=False)
_ALL = (
    Capabilities(
        "CARTClassifier", _IMPURITIES, range(1, 2**31), shrinks=True, weighs_classes=True, is_monotonic=True
    ),
    Capabilities("CARTRegressor", _LOSSES, range(1), shrinks=True),
    Capabilities(
        "C45Classifier",
        ("entropy",),
        range(1, 2),
        "divided",
        Kind.MULTIWAY,
        smooths=True,
        counts_cases=True,
        tie_tolerance=C45_TIE_TOLERANCE,
    ),
    Capabilities("ID3Classifier", _IMPURITIES, range(1, 2), "level", Kind.MULTIWAY),
    *(
        Capabilities(name, _IMPURITIES, range(1, 2**31), is_monotonic=True, is_forest=True)
        for name in ("RandomForestClassifier", "ExtraTreesClassifier")
    ),
    *(
        Capabilities(name, _LOSSES, range(1), is_forest=True)
        for name in ("RandomForestRegressor", "ExtraTreesRegressor")
    ),
    Capabilities("SurvivalTree", ("poisson",), range(1), shrinks=True, is_survival=True),
    Capabilities("SurvivalForest", ("poisson",), range(1), is_forest=True, is_survival=True),
)
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}
