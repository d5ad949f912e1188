"""Fast, exact decision trees and forests that take a dataframe as it is.

These arguments mean the same wherever an estimator, or `load`, takes them.

Parameters
----------
X : table
    A NumPy array, a list of rows, a pandas, polars or Arrow table, or a SciPy sparse matrix, with its
    strings, dates and missing values as they are. After `fit`, columns are matched by name.
y : one column, or for CART and forests several
    Each row's label or number. A missing one is an error. A survival model takes a time and an event.
sample_weight : array or number, optional
    Each row's weight. A row of weight 0 is an absent row.
check_input : bool
    Accepted for scikit-learn's sake. Input is always checked.
path : str or path-like
    The file of a saved model.
"""

from . import impurity
from ._loading import load
from .c45 import C45Classifier
from .cart import CARTClassifier, CARTRegressor
from .forest import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from .id3 import ID3Classifier
from .survival import SurvivalForest, SurvivalTree

__version__ = "0.1.0"
__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "SurvivalForest",
    "SurvivalTree",
    "impurity",
    "load",
]
