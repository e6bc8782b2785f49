"""Item families: each turns an item's steps into log-probabilities by category.

A step is the item's predictor minus one of its thresholds. Steps have the shape
(category - 1, ...), and probabilities and counts the shape (category, ...).
"""

from typing import Protocol

from irtmagic.models.arrays import Array
from irtmagic.models.families import gpcm, graded, logistic


class Family(Protocol):
    """What a module of this package provides."""

    def log_probabilities(self, steps: Array) -> Array:
        """Log-probability of each category."""

    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        """Gradient of ``sum(counts * log_probabilities)`` with respect to the steps."""


def family_for(categories: int, cumulative: bool) -> Family:
    """The family of a test whose longest item has this many categories."""
    if categories == 2:
        return logistic
    return graded if cumulative else gpcm
