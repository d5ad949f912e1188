"""The methods that take a fitted model elsewhere."""

from ._fitted import Fitted


class Deploying(Fitted):
    pass
