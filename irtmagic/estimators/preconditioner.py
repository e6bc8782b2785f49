"""Units for a model's coordinates in which the likelihood is about equally curved everywhere.

They start from each item's information if the traits were known. That overstates what the data
say about moving all items together, since persons can move with them: so the information that a
shift, stretch or turn of the traits would absorb is taken off, as in parameter-expanded EM.
"""

from functools import cache

import numpy as np

from irtmagic.estimators.chain_rule import ChainRule, Linearised
from irtmagic.estimators.patterns import Patterns
from irtmagic.models.curves import Curves

FLATTEST = 1e-3  # the least share of its information that a direction keeps


class Preconditioner:
    """A square root of the rough inverse information at `linear`.

    `gradient` is the likelihood's, for the packed items. Unless the traits are `latent`, they
    absorb nothing.
    """

    def __init__(
        self,
        chain: ChainRule,
        linear: Linearised,
        patterns: Patterns,
        gradient: np.ndarray,
        latent: bool,
    ) -> None:
        self.model = model = chain.model
        items, free, columns = linear.items, model.free, model.free.shape[1]
        nodes, weights = _population(items.dimensions)
        known = Curves(items, nodes).parameter_information(patterns.answers[:, None] * weights)
        by_item = linear.d_items.swapaxes(0, 1)
        moved = by_item @ known[:, 1:]
        blocks = moved[..., 1:] @ by_item.swapaxes(1, 2)
        cells = blocks[:, :columns, :columns]
        if items.polynomial is not None:  # where a slope touches zero, only this is left
            cells = cells - chain.curvature(linear.coordinates, gradient)[:columns, :columns].T
        sizes, axes = np.linalg.eigh(np.where(free[:, :, None] & free[:, None, :], cells, 0))
        self._cells = (axes / np.sqrt(np.abs(sizes) + 1)[:, None, :]) @ axes.swapaxes(1, 2)
        self._shared = (np.diagonal(blocks.sum(axis=0))[columns:] + 1) ** -0.5

        # In those units the information is the identity, but for a few directions.
        own = np.eye(model.shared, model.size, model.cells)
        ties = self._apart(chain.collect(blocks.T[columns:])) * self._shared[:, None]
        ties[:, model.cells :] *= (1 - np.eye(model.shared)) / 2
        absorbed = np.zeros((0, model.size))
        if latent:
            ways = items.dimensions + 1  # along each trait: a constant, and each trait
            cross = items.slopes.T[:, None, None, :] * moved[..., :ways].T
            cross = self._apart(chain.collect(cross).reshape(-1, model.size))
            whole = _absorbing(items.slopes, known[:, :ways, :ways], patterns.persons)
            absorbed = np.linalg.solve(np.linalg.cholesky(whole), cross)
        basis = np.linalg.qr(np.vstack([own, ties, absorbed]).T).Q
        tied, absorbed = (own @ basis).T @ (ties @ basis), absorbed @ basis
        sizes, axes = np.linalg.eigh(tied + tied.T - absorbed.T @ absorbed)
        self._axes, self._stretch = basis @ axes, np.maximum(1 + sizes, FLATTEST) ** -0.5 - 1

    def move(self, step: np.ndarray) -> np.ndarray:
        """From a step in these units to one of the coordinates."""
        return self._apart(self._together(step))

    def slope(self, gradient: np.ndarray) -> np.ndarray:
        """From a gradient for the coordinates to one in these units."""
        return self._together(self._apart(gradient))

    def _apart(self, vectors: np.ndarray) -> np.ndarray:
        cells, rest = self.model.split(vectors)
        cells = (self._cells @ cells[..., None])[..., self.model.free, 0]
        return np.concatenate([cells, self._shared * rest], axis=-1)

    def _together(self, vector: np.ndarray) -> np.ndarray:
        return vector + self._axes @ (self._stretch * (vector @ self._axes))


def _absorbing(slopes: np.ndarray, known: np.ndarray, persons: int) -> np.ndarray:
    """The information about an affine change of the traits, from the items and their prior."""
    traits, ways = slopes.shape[1], known.shape[1]
    pairs = (slopes[:, :, None] * slopes[:, None, :]).reshape(len(slopes), -1)
    of_items = (pairs.T @ known.reshape(len(known), -1)).reshape(traits, traits, ways, ways)
    same = np.eye(traits * ways).reshape(traits, ways, traits, ways)
    mirrored = np.zeros_like(same)
    mirrored[:, 1:, :, 1:] = same[:, 1:, :, 1:].swapaxes(0, 1)
    whole = of_items.swapaxes(1, 2) + persons * (same + mirrored) + same
    return whole.reshape(traits * ways, -1)


@cache
def _population(traits: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (trait, node) and weights that stand roughly for standard normal traits."""
    if traits == 1:
        nodes = np.linspace(-4, 4, 49)
        return nodes[None], np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    count = 16 + 4 * traits
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(count, traits))).Q.T * count**0.5
    return np.hstack([half, -half]), np.full(2 * count, 0.5 / count)
