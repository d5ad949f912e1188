"""Fast, exact decision trees that take a dataframe as it is."""

from .cart import CARTClassifier, CARTRegressor

__version__ = "0.1.0"
__all__ = ["CARTClassifier", "CARTRegressor"]
