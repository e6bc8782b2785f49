"""Response probabilities at given trait values, and their derivatives."""

from functools import cached_property

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.families import family_for
from irtmagic.models.items import Items

LARGEST_STEP = 500.0  # odds past exp(500) are certainty; the bound keeps steep items finite
SMALLEST_PROBABILITY = 1e-15  # with asymptotes, where probabilities are summed and not logged


class Curves:
    """The curves of `items` at `nodes`, of shape (..., trait, node).

    Probabilities and the `counts` of responses have the shape (category, ..., item, node).
    Each gradient is that of ``sum(counts * log_probabilities)``.
    """

    def __init__(self, items: Items, nodes: Array) -> None:
        self.xp = xp = namespace(items.thresholds)
        self.items, self.nodes = items, nodes
        self.family = family_for(items.thresholds.shape[-1] + 1, items.graded)
        self.composite = predictor = items.slopes @ nodes
        if items.polynomial is not None:
            predictor = self.composite * _horner(items.polynomial, self.composite)
        leading = tuple(range(1, predictor.ndim - 1))
        steps = predictor - xp.expand_dims(items.thresholds.T, (*leading, -1))
        self._bare = self.family.log_probabilities(xp.clip(steps, -LARGEST_STEP, LARGEST_STEP))

    @cached_property
    def _bare_probabilities(self) -> Array:
        return self.xp.exp(self._bare)

    @cached_property
    def probabilities(self) -> Array:
        if self.items.asymptotes is None:
            return self._bare_probabilities
        lower, upper = self.items.asymptotes.T[..., None]
        wrong, right, *others = (upper - lower) * self._bare_probabilities + SMALLEST_PROBABILITY
        return self.xp.stack([wrong + (1 - upper), right + lower, *others])

    @cached_property
    def log_probabilities(self) -> Array:
        return self._bare if self.items.asymptotes is None else self.xp.log(self.probabilities)

    @cached_property
    def _steepness(self) -> Array:
        """Derivative of the predictor with respect to the composite."""
        polynomial = self.items.polynomial
        if polynomial is None:
            return 1.0
        powers = self.xp.arange(1, polynomial.shape[-1] + 1, dtype=polynomial.dtype)
        return _horner(polynomial * powers, self.composite)

    def _step_gradients(self, counts: Array) -> tuple[Array, list[Array]]:
        """Gradients, node by node, for the steps and for the asymptotes."""
        asymptotes = []
        if self.items.asymptotes is not None:
            lower, upper = self.items.asymptotes.T[..., None]
            ratio = counts / self.probabilities
            bare = ratio * self._bare_probabilities
            asymptotes = [ratio[1] - sum(bare), sum(bare) - ratio[0]]
            counts = (upper - lower) * bare
        return self.family.step_gradient(self._bare_probabilities, counts), asymptotes

    def composite_gradient(self, counts: Array) -> Array:
        """Gradient for each item's composite of the traits, as (..., item, node)."""
        return sum(self._step_gradients(counts)[0]) * self._steepness

    def node_gradients(self, counts: Array) -> list[Array]:
        """Each node's share of the gradient: a (..., item, node) for each packed parameter."""
        steps, asymptotes = self._step_gradients(counts)
        predictor = sum(steps)
        composite = predictor * self._steepness
        columns = [composite * self.nodes[..., None, d, :] for d in range(self.items.dimensions)]
        columns.extend(-steps)
        if self.items.polynomial is not None:
            for _ in range(self.items.polynomial.shape[-1]):
                predictor = predictor * self.composite
                columns.append(predictor)
        return columns + asymptotes

    def gradient(self, counts: Array) -> Array:
        """Gradient for the packed parameters, as (item, parameter)."""
        others = (*range(self.composite.ndim - 2), -1)
        return self.xp.stack([c.sum(axis=others) for c in self.node_gradients(counts)], axis=-1)

    def one_of_each(self) -> Array:
        """For each category in turn, the counts of one response in that category."""
        identity = np.eye(len(self._bare), dtype=self._bare.dtype)
        return identity.reshape(identity.shape + (1,) * self.composite.ndim)

    def information(self) -> Array:
        """Fisher information about each item's composite, as (..., item, node)."""
        return sum(
            probability * self.composite_gradient(one) ** 2
            for probability, one in zip(self.probabilities, self.one_of_each(), strict=True)
        )

    def category_scores(self) -> Array:
        """Gradient of each log-probability, as (category, item, parameter, node)."""
        return np.stack([np.stack(self.node_gradients(one), -2) for one in self.one_of_each()])

    def parameter_information(self, persons: Array) -> Array:
        """Fisher information (item, parameter, parameter), given `persons` (item, node)."""
        scores = self.category_scores()
        weighted = scores * (self.probabilities * persons)[:, :, None, :]
        return (weighted @ scores.swapaxes(-1, -2)).sum(axis=0)


def _horner(coefficients: Array, x: Array) -> Array:
    """Each item's polynomial, from (item, power) with the constant first, at (..., item, node)."""
    value = coefficients[:, -1:]
    for power in range(coefficients.shape[-1] - 2, -1, -1):
        value = value * x + coefficients[:, power : power + 1]
    return value
