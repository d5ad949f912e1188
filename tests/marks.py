"""Conditions that some tests need."""

import os
import sys

import pytest
import sklearn

SANITIZED = "FASTTREE_SANITIZE" in os.environ

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's timers, limits or counters")
unsanitized = pytest.mark.skipif(SANITIZED, reason="a sanitizer replaces the allocator")
sound_peer = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9),
    reason="older scikit-learn grows other trees with missing values or weighted absolute error",
)
