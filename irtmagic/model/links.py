"""Link functions: from the logits of an item's steps to the probabilities of its categories.

Logits have the shape (category - 1, ..., item, node), and probabilities and counts the shape
(category, ..., item, node). A step that an item lacks has a logit far below zero, and its
category must get no probability.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import ClassVar

import numpy as np

from irtmagic.model.arrays import Array, namespace


@dataclass(frozen=True)
class LinkFunction(ABC):
    """A family with a link of its own subclasses this."""

    name: ClassVar[str]  # a variable's name in the NumPyro program
    equation: ClassVar[str]  # for the display, with {step} for the logit
    code: ClassVar[str]  # for the program: the probabilities, from `logits` (person, item, step)
    needs_order: ClassVar[bool] = False  # the thresholds must ascend
    # These two only open shortcuts.
    is_linear: ClassVar[bool] = False  # the log-odds of any two categories are sums of logits
    is_logistic: ClassVar[bool] = False  # with two categories it is the 2PL

    @abstractmethod
    def log_probabilities(self, logits: Array) -> Array:
        """The log-probability of each category."""

    @abstractmethod
    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        """The gradient of ``sum(counts * log_probabilities)`` for the logits."""

    def of_items(self, items: Array) -> LinkFunction:
        """The link of the items at this index."""
        return self


class AdjacentCategories(LinkFunction):
    """Step x is the log-odds of x against x - 1."""

    name = "adjacent"
    equation = "log(P(x) / P(x − 1)) = {step}"
    code = "jax.nn.softmax(jnp.cumsum(jnp.insert(logits, 0, 0.0, axis=-1), axis=-1))"
    is_linear = is_logistic = True

    def log_probabilities(self, logits: Array) -> Array:
        # Sums over categories are Python loops: NumPy and XLA are slow along a short first axis.
        xp = namespace(logits)
        if len(logits) == 1:
            size, half = xp.abs(logits), 0.5 * logits
            shared = 0.5 * size + xp.log(1 + xp.exp(-size))
            return xp.concat([-half - shared, half - shared])
        sums = [xp.zeros_like(logits[0]), *accumulate(logits)]
        largest = reduce(xp.maximum, sums)
        total = largest + xp.log(sum(xp.exp(each - largest) for each in sums))
        return xp.stack([each - total for each in sums])

    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        if len(counts) == 2:
            return counts[1:] * probabilities[:1] - counts[:1] * probabilities[1:]
        # Step x enters the sums of category x and of all above it.
        total = sum(counts)
        downwards = range(len(counts) - 1, 0, -1)
        above = list(accumulate(counts[x] - total * probabilities[x] for x in downwards))
        return namespace(probabilities).stack(above[::-1])


ADJACENT = AdjacentCategories()


@dataclass(frozen=True)
class MixedLinks(LinkFunction):
    """A link for each item."""

    links: tuple[LinkFunction, ...]

    @property
    def members(self) -> dict[LinkFunction, np.ndarray]:
        """The positions of each link's items."""
        kinds = dict.fromkeys(self.links)
        return {kind: np.flatnonzero([link == kind for link in self.links]) for kind in kinds}

    def log_probabilities(self, logits: Array) -> Array:
        return self._by_link("log_probabilities", logits)

    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        counts = namespace(probabilities).broadcast_to(counts, probabilities.shape)
        return self._by_link("step_gradient", probabilities, counts)

    def _by_link(self, method: str, *arrays: Array) -> Array:
        members = self.members
        parts = [
            getattr(link, method)(*(array[..., own, :] for array in arrays))
            for link, own in members.items()
        ]
        order = np.argsort(np.concatenate(list(members.values())))
        return namespace(arrays[0]).concat(parts, axis=-2)[..., order, :]

    def of_items(self, items: Array) -> LinkFunction:
        return MixedLinks(tuple(np.array(self.links, dtype=object)[items]))


def joint_link(links: list[LinkFunction], categories: np.ndarray) -> LinkFunction:
    """One link for items with these `links`. A binary item takes any logistic one, at no cost."""
    pairs = zip(links, categories.tolist(), strict=True)
    needed = {link for link, count in pairs if count > 2 or not link.is_logistic} or {ADJACENT}
    link, *others = needed
    if others or not (link.is_logistic or len(set(links)) == 1):
        return MixedLinks(tuple(links))
    return link
