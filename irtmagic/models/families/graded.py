"""Samejima's graded response item: step c is the log-odds of c or more. Steps must fall."""

from itertools import accumulate

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.families import logistic

TINY = 1e-30


def log_probabilities(steps: Array) -> Array:
    # The difference of two logistic curves, as a product that loses nothing in the tails.
    xp = namespace(steps)
    below, above = logistic.log_probabilities(steps[None])
    gaps = xp.log(xp.maximum(-xp.expm1(steps[1:] - steps[:-1]), TINY))
    return xp.concat([below[:1], above[:-1] + below[1:] + gaps, above[-1:]])


def step_gradient(probabilities: Array, counts: Array) -> Array:
    xp = namespace(probabilities)
    below = xp.stack(list(accumulate(probabilities[:-1])))
    above = xp.stack(list(accumulate(probabilities[:0:-1]))[::-1])
    density, floored = below * above, xp.maximum(probabilities, TINY)
    return counts[1:] * (density / floored[1:]) - counts[:-1] * (density / floored[:-1])
