"""Response probabilities at given trait values, their derivatives, and random responses."""

from functools import cached_property

import numpy as np

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.items import Items

LARGEST_STEP = 500.0  # odds past exp(500) are certainty; the bound keeps steep items finite
SMALLEST_PROBABILITY = 1e-15  # with asymptotes, where probabilities are summed and not logged
HELD_NUMBERS = 2**17


class Curves:
    """The curves of `items` at `nodes`, of shape (..., trait, node).

    Probabilities and the `counts` of responses have the shape (category, ..., item, node).
    Each gradient is that of ``sum(counts * log_probabilities)``.
    """

    def __init__(self, items: Items, nodes: Array) -> None:
        self.xp = namespace(items.thresholds)
        self.items, self.nodes = items, nodes

    @cached_property
    def composite(self) -> Array:
        return self.items.slopes @ self.nodes

    @cached_property
    def _predictor(self) -> Array:
        if self.items.polynomial is None:
            return self.composite
        return self.composite * _horner(self.items.polynomial, self.composite)

    def _by_step(self, table: Array) -> Array:
        """A table (item, step), shaped to broadcast as (step, ..., item, node)."""
        return table.T[:, *[None] * (self.composite.ndim - 2), :, None]

    def _weighted(self, steps: Array) -> Array:
        return steps if self.items.weights is None else self._by_step(self.items.weights) * steps

    @cached_property
    def _bare(self) -> Array:
        """Log-probabilities before any asymptotes."""
        steps = self._weighted(self._predictor) - self._by_step(self.items.thresholds)
        return self.items.link.log_probabilities(steps.clip(-LARGEST_STEP, LARGEST_STEP))

    @cached_property
    def _bare_probabilities(self) -> Array:
        # Row by row, since XLA does not vectorise a function of stacked rows.
        return self.xp.stack([self.xp.exp(row) for row in self._bare])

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
        return self.items.link.step_gradient(self._bare_probabilities, counts), asymptotes

    def composite_gradient(self, counts: Array) -> Array:
        """Gradient for each item's composite of the traits, as (..., item, node)."""
        return sum(self._weighted(self._step_gradients(counts)[0])) * self._steepness

    def _composite_columns(self, counts: Array) -> list[Array]:
        """Each node's share of the gradient: for the composite, then for all but the slopes."""
        steps, asymptotes = self._step_gradients(counts)
        weighted = self._weighted(steps)
        predictor = sum(weighted[1:], weighted[0])
        columns = [predictor * self._steepness, *-steps]
        if self.items.polynomial is not None:
            for _ in range(self.items.polynomial.shape[-1]):
                predictor = predictor * self.composite
                columns.append(predictor)
        weights = [] if self.items.weights is None else list(steps * self._predictor)
        return columns + asymptotes + weights

    def gradient(self, counts: Array) -> Array:
        """Gradient (item, packed parameter), where the nodes are (trait, node)."""
        composite, *others = self._composite_columns(counts)
        others = self.xp.stack([column.sum(axis=-1) for column in others], axis=-1)
        return self.xp.concat([composite @ self.nodes.T, others], axis=-1)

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

    def composite_scores(self) -> Array:
        """Gradient of each log-probability for the composite, and for all but the slopes.

        The shape is (category, item, parameter, node).
        """
        return np.stack([np.stack(self._composite_columns(one), -2) for one in self.one_of_each()])

    def category_scores(self, constant: bool = False) -> Array:
        """The same for the packed parameters, after that for a `constant` in the composite."""
        scores = self.composite_scores()
        first, others = scores[:, :, :1], scores[:, :, 1:]
        return np.concatenate([first] * constant + [first * self.nodes, others], axis=2)

    def parameter_information(self, persons: Array) -> Array:
        """Fisher information (item, 1 + parameter, 1 + parameter), given `persons` (item, node).

        The first parameter is a constant added to the item's composite.
        """
        scores = self.category_scores(constant=True)
        weighted = scores * (self.probabilities * persons)[:, :, None, :]
        return (weighted @ scores.swapaxes(-1, -2)).sum(axis=0)


def _horner(coefficients: Array, x: Array) -> Array:
    """Each item's polynomial, from (item, power) with the constant first, at (..., item, node)."""
    value = coefficients[:, -1:]
    for power in range(coefficients.shape[-1] - 2, -1, -1):
        value = value * x + coefficients[:, power : power + 1]
    return value


Range = tuple[float, float]

SWEEPS = 100


def categories_at(curves: Curves, uniform: np.ndarray) -> np.ndarray:
    """The responses (item, node) for these `uniform` numbers, which are overwritten."""
    scores = np.zeros(uniform.shape, dtype=np.int8)
    for probability in curves.probabilities[:0:-1]:
        uniform -= probability  # from the top, so that rounding never reaches an unused category
        scores += uniform < 0
    return scores


def draw_categories(curves: Curves, random: np.random.Generator) -> np.ndarray:
    """A response to each item at each node, as (item, node), drawn node by node."""
    return categories_at(curves, 1 - random.random(curves.composite.shape[::-1]).T).astype(int)


def draw_responses(items: Items, theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Scores (person, item) at `theta` (person, trait). More persons do not alter the first."""
    chunks = np.array_split(theta, 1 + len(theta) * items.thresholds.size // HELD_NUMBERS)
    return np.vstack([draw_categories(Curves(items, chunk.T), random).T for chunk in chunks])
