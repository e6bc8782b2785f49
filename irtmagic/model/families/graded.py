"""Samejima's (1969) graded response model."""

from itertools import accumulate

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.families.family import Family
from irtmagic.model.links import ADJACENT, LinkFunction

TINY = 1e-30


class Cumulative(LinkFunction):
    """Step x is the log-odds of x or more."""

    name = "cumulative"
    equation = "P(x or more) = 1 / (1 + exp(−({step})))"
    code = "-jnp.diff(jax.nn.sigmoid(logits), axis=-1, prepend=1.0, append=0.0)"
    needs_order = is_logistic = True

    def log_probabilities(self, logits: Array) -> Array:
        # The difference of two logistic curves, as a product that loses nothing in the tails.
        xp = namespace(logits)
        below, above = ADJACENT.log_probabilities(logits[None])
        gaps = xp.log(xp.maximum(-xp.expm1(logits[1:] - logits[:-1]), TINY))
        return xp.concat([below[:1], above[:-1] + below[1:] + gaps, above[-1:]])

    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        xp = namespace(probabilities)
        below = xp.stack(list(accumulate(probabilities[:-1])))
        above = xp.stack(list(accumulate(probabilities[:0:-1]))[::-1])
        density, floored = below * above, xp.maximum(probabilities, TINY)
        return counts[1:] * (density / floored[1:]) - counts[:-1] * (density / floored[:-1])


class Graded(Family):
    title = "Graded response"
    link = Cumulative()
