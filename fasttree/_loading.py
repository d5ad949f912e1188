"""`fasttree.load`."""

import os
from typing import get_args

from ._storage import read_file
from .c45 import C45Classifier
from .cart import CARTClassifier, CARTRegressor
from .forest import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from .id3 import ID3Classifier
from .survival import SurvivalForest, SurvivalTree

_Loaded = (
    CARTClassifier
    | CARTRegressor
    | C45Classifier
    | ID3Classifier
    | RandomForestClassifier
    | RandomForestRegressor
    | ExtraTreesClassifier
    | ExtraTreesRegressor
    | SurvivalTree
    | SurvivalForest
)
_ESTIMATORS = {kind.__name__: kind for kind in get_args(_Loaded)}


def load(path: str | os.PathLike[str]) -> _Loaded:
    """The fitted estimator in a file that `save` wrote, with the same predictions to the last bit.

    Nothing in the file is executed. One that is cut short, does not describe a usable model, or has a newer
    format is a ValueError. A splitter or a RandomState among the parameters comes back as its description,
    so give it again with `set_params` before another `fit`.
    """
    name, parameters, model = read_file(path)
    estimator = _ESTIMATORS[name]()
    unknown = sorted(parameters.keys() - estimator.get_params().keys())
    if unknown:
        raise ValueError(
            f"The saved model has the parameter {unknown[0]!r}, which this fasttree's {name} lacks. "
            "Upgrade fasttree, or save the model again."
        )
    return estimator.set_params(**model.output.parameters | parameters)._with(model)
