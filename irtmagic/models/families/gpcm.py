"""Muraki's generalised partial credit item: step c is the log-odds of c against c - 1."""

from functools import reduce
from itertools import accumulate

from irtmagic.models.arrays import Array, namespace

# Sums over categories are Python loops: both NumPy and XLA are slow along a short first axis.


def log_probabilities(steps: Array) -> Array:
    xp = namespace(steps)
    logits = [xp.zeros_like(steps[0]), *accumulate(steps)]
    largest = reduce(xp.maximum, logits)
    total = largest + xp.log(sum(xp.exp(logit - largest) for logit in logits))
    return xp.stack([logit - total for logit in logits])


def step_gradient(probabilities: Array, counts: Array) -> Array:
    # Step c enters the logits of category c and of all above it.
    total = sum(counts)
    downwards = range(len(counts) - 1, 0, -1)
    above = list(accumulate(counts[c] - total * probabilities[c] for c in downwards))
    return namespace(probabilities).stack(above[::-1])
