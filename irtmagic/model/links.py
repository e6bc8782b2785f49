"""Link functions: from the log-odds of an item's steps to the probabilities of its categories.

Log-odds have the shape (category - 1, ..., item, node), and probabilities and counts the shape
(category, ..., item, node). A step that an item lacks has log-odds far below zero, and its
category must get no probability.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import ClassVar

import numpy as np

from irtmagic.model.arrays import Array, namespace


@dataclass(frozen=True)
class Link:
    """The adjacent-categories logit: step x is the log-odds of x against x - 1.

    A family with another link subclasses this, in its own file.
    """

    name: ClassVar[str] = "adjacent"
    equation: ClassVar[str] = "log(P(x) / P(x − 1)) = {step}"
    code: ClassVar[str] = (  # for the NumPyro program: from `logits` (person, item, step)
        "jax.nn.softmax(jnp.cumsum(jnp.insert(logits, 0, 0.0, axis=-1), axis=-1))"
    )
    is_linear: ClassVar[bool] = True  # the log-odds of any two categories are sums of steps
    is_logistic: ClassVar[bool] = True  # with two categories it is the 2PL
    needs_order: ClassVar[bool] = False  # the thresholds must ascend

    def log_probabilities(self, steps: Array) -> Array:
        # Sums over categories are Python loops: NumPy and XLA are slow along a short first axis.
        xp = namespace(steps)
        if len(steps) == 1:
            size, half = xp.abs(steps), 0.5 * steps
            shared = 0.5 * size + xp.log(1 + xp.exp(-size))
            return xp.concat([-half - shared, half - shared])
        logits = [xp.zeros_like(steps[0]), *accumulate(steps)]
        largest = reduce(xp.maximum, logits)
        total = largest + xp.log(sum(xp.exp(logit - largest) for logit in logits))
        return xp.stack([logit - total for logit in logits])

    def step_gradient(self, probabilities: Array, counts: Array) -> Array:
        """The gradient of ``sum(counts * log_probabilities)`` for the steps."""
        if len(counts) == 2:
            return counts[1:] * probabilities[:1] - counts[:1] * probabilities[1:]
        # Step x enters the logits of category x and of all above it.
        total = sum(counts)
        downwards = range(len(counts) - 1, 0, -1)
        above = list(accumulate(counts[x] - total * probabilities[x] for x in downwards))
        return namespace(probabilities).stack(above[::-1])

    def of_items(self, items: Array) -> Link:
        """The link of the items at this index."""
        return self


ADJACENT = Link()


@dataclass(frozen=True)
class MixedLink(Link):
    """A link for each item."""

    links: tuple[Link, ...]
    is_linear: ClassVar[bool] = False

    @property
    def members(self) -> dict[Link, np.ndarray]:
        """The positions of each link's items."""
        kinds = dict.fromkeys(self.links)
        return {kind: np.flatnonzero([link == kind for link in self.links]) for kind in kinds}

    def log_probabilities(self, steps: Array) -> Array:
        return self._by_link("log_probabilities", steps)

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

    def of_items(self, items: Array) -> Link:
        return MixedLink(tuple(np.array(self.links, dtype=object)[items]))


def joint_link(links: list[Link], categories: np.ndarray) -> Link:
    """One link for items with these `links`. A binary item takes any logistic one, at no cost."""
    pairs = zip(links, categories.tolist(), strict=True)
    needed = {link for link, count in pairs if count > 2 or not link.is_logistic} or {ADJACENT}
    link, *others = needed
    if others or not (link.is_logistic or len(set(links)) == 1):
        return MixedLink(tuple(links))
    return link
