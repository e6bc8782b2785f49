"""The two-parameter logistic item: the step is the log-odds of a 1."""

from irtmagic.models.arrays import Array, namespace


def log_probabilities(steps: Array) -> Array:
    xp = namespace(steps)
    size = xp.abs(steps)
    shared = 0.5 * size + xp.log(1 + xp.exp(-size))
    half = 0.5 * steps
    return xp.concat([-half - shared, half - shared])


def step_gradient(probabilities: Array, counts: Array) -> Array:
    return counts[1:] * probabilities[:1] - counts[:1] * probabilities[1:]
