"""Fast, exact decision trees that take a dataframe as it is."""

from . import impurity
from ._loading import load
from .c45 import C45Classifier
from .cart import CARTClassifier, CARTRegressor
from .id3 import ID3Classifier

__version__ = "0.1.0"
__all__ = ["C45Classifier", "CARTClassifier", "CARTRegressor", "ID3Classifier", "impurity", "load"]
