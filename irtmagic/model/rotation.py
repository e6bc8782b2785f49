"""Rotating traits that all share the same items towards a simple structure.

Such traits fit equally well however they are turned, so a criterion on the standardised loadings
chooses among the turns. It is minimised by gradient projection (Jennrich, 2001 and 2002), for many
starts or many draws at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from irtmagic.model.arrays import Values

D = 1.702  # times a normal ogive's slope gives that of the nearest logistic curve
GEOMIN_DELTA = 0.01
STARTS = 30
MOST_STEPS = 2000
SCREENING, EXACT = 1e-3, 1e-7  # lengths of the gradient at which a search stops

type Criterion = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From loadings (..., item, trait) to the criterion (...) and its gradient."""


def _quartimin(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = loadings**2
    gradient = loadings * (squares @ (1 - np.eye(squares.shape[-1])))
    return (loadings * gradient).sum(axis=(-2, -1)) / 4, gradient


def _geomin(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = loadings**2 + GEOMIN_DELTA
    means = np.exp(np.log(squares).mean(axis=-1, keepdims=True))
    return means.sum(axis=(-2, -1)), 2 / squares.shape[-1] * means * loadings / squares


def _varimax(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = loadings**2 - (loadings**2).mean(axis=-2, keepdims=True)
    return -(centred**2).sum(axis=(-2, -1)) / 4, -loadings * centred


def _biquartimin(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Jennrich and Bentler's (2011): the first trait may load anywhere."""
    return _quartimin(loadings * (np.arange(loadings.shape[-1]) > 0))


CRITERIA: dict[str, Criterion] = {
    "oblimin": _quartimin,
    "geomin": _geomin,
    "varimax": _varimax,
    "bifactor": _biquartimin,
}


def standardized(slopes: np.ndarray) -> np.ndarray:
    """The loadings of `slopes` (..., item, trait) on independent standard normal traits."""
    return slopes / np.sqrt(D**2 + (slopes**2).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Rotation:
    """One of the `CRITERIA` by `name`, or "target": least squares on the zeros of a Q-matrix.

    A *turn* (trait, trait) has a column for each rotated trait: its unit weights on the
    independent ones.
    """

    name: str
    target: tuple[tuple[bool, ...], ...] = ()

    @property
    def has_general_trait(self) -> bool:
        return self.name == "bifactor" or bool(self.target and np.all(self.target, axis=0).any())

    def general(self, traits: int) -> np.ndarray:
        """Which of so many traits (trait,) are meant for all items."""
        if self.target:
            return np.all(self.target, axis=0)
        return (np.arange(traits) == 0) & self.has_general_trait

    @property
    def is_oblique(self) -> bool:
        """Whether the rotated traits may correlate."""
        return not (self.name == "varimax" or self.has_general_trait)

    def criterion(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.target:
            return CRITERIA[self.name](loadings)
        stray = loadings * ~np.array(self.target)
        return (stray**2).sum(axis=(-2, -1)) / 2, stray

    def conditions(self, values: Values) -> np.ndarray:
        """What is zero (..., condition) where the `values` are at a minimum of the criterion."""
        slopes, identity = values["a"], np.eye(values["a"].shape[-1])
        factor = values.get("factor", identity)
        loadings = standardized(slopes @ factor) @ np.linalg.inv(factor)
        products = loadings.mT @ self.criterion(loadings)[1]
        if self.is_oblique:
            return (products @ np.linalg.inv(factor @ factor.mT))[..., identity == 0]
        return (products - products.mT)[..., *np.triu_indices(len(identity), 1)]

    def applied(self, values: Values) -> Values:
        """The same items and persons on the rotated traits, at one point or at draws.

        Draws are first aligned, and each is then rotated from the turn that suits their mean. So a
        trait keeps its meaning from draw to draw, and its intervals allow for the rotation.
        """
        slopes = values["a"] @ values["factor"] if "factor" in values else values["a"]
        draws = slopes.reshape(-1, *slopes.shape[-2:])
        draws = aligned(draws, draws[0])
        loadings = standardized(draws)
        centre = loadings.mean(axis=0)
        turns = (turn := self.best_turn(centre))[None]
        if len(draws) > 1:
            turns = self._descended(loadings, turns.repeat(len(draws), axis=0), SCREENING)[0]
            turns = self._matched(loadings, turns, self._pattern(centre, turn))
        rotated = {"a": self._pattern(draws, turns).reshape(slopes.shape)}
        if self.is_oblique:
            factors = np.linalg.cholesky(turns.mT @ turns)
            rotated["factor"] = factors.reshape(*slopes.shape[:-2], *turn.shape)
        return values | rotated

    def best_turn(self, loadings: np.ndarray) -> np.ndarray:
        """The best turn of `loadings` (item, trait) that any of several starts leads to."""
        traits = loadings.shape[1]
        axes = np.linalg.svd(loadings, full_matrices=False).Vh.T
        # The starts are then the same, however the input was turned.
        axes *= np.where(((loadings @ axes) ** 3).sum(axis=0) < 0, -1, 1)
        starts = nearest_orthogonal(np.random.default_rng(0).normal(size=(STARTS, traits, traits)))
        starts[0] = np.eye(traits)
        turns, values = self._descended(loadings[None], axes @ starts, SCREENING)
        turn = self._descended(loadings[None], turns[[values.argmin()]], EXACT)[0][0]
        return self._arranged(turn, self._pattern(loadings, turn))

    def _arranged(self, turn: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        """With the strongest trait first, and most of each trait's loadings positive."""
        strength = (pattern**2).sum(axis=0)
        strength[0] += len(pattern) * self.has_general_trait
        order = np.arange(len(turn)) if self.target else np.argsort(-strength)
        return (turn * np.where((pattern * np.abs(pattern)).sum(axis=0) < 0, -1, 1))[:, order]

    def _pattern(self, loadings: np.ndarray, turns: np.ndarray) -> np.ndarray:
        return loadings @ (np.linalg.inv(turns).mT if self.is_oblique else turns)

    def _matched(self, loadings: np.ndarray, turns: np.ndarray, like: np.ndarray) -> np.ndarray:
        """The `turns`, with each one's traits in the order and direction of the pattern `like`."""
        products = like.T @ self._pattern(loadings, turns)
        places = np.array([linear_sum_assignment(-np.abs(own))[1] for own in products])[:, None]
        signs = np.where(np.take_along_axis(products.mT, places, axis=1) < 0, -1, 1)
        return np.take_along_axis(turns, places, axis=2) * signs

    def _evaluated(self, loadings: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The criterion, and its gradient along the turns that are allowed."""
        back = np.linalg.inv(turns).mT if self.is_oblique else turns
        value, gradient = self.criterion(pattern := loadings @ back)
        products = pattern.mT @ gradient
        if not self.is_oblique:
            return value, turns @ (products - products.mT) / 2
        gradient = -back @ products.mT
        return value, gradient - turns * (turns * gradient).sum(axis=-2, keepdims=True)

    def _projected(self, matrices: np.ndarray) -> np.ndarray:
        if self.is_oblique:
            return matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)
        return nearest_orthogonal(matrices)

    def _descended(
        self, loadings: np.ndarray, turns: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The minimum next to each of the `turns`, and its criterion."""
        loadings, turns = np.broadcast_to(loadings, (len(turns), *loadings.shape[1:])), turns.copy()
        values, gradients = self._evaluated(loadings, turns)
        steps, active = np.full(len(turns), 0.1), np.arange(len(turns))
        for _ in range(MOST_STEPS):
            lengths = np.linalg.norm(gradients[active], axis=(1, 2))
            going = (lengths > tolerance) & (steps[active] > 1e-10)
            if not (active := active[going]).size:
                break
            step = np.minimum(steps[active], 0.5 / lengths[going])
            tried = self._projected(turns[active] - step[:, None, None] * gradients[active])
            value, gradient = self._evaluated(loadings[active], tried)
            moved, changed = tried - turns[active], gradient - gradients[active]
            # Barzilai and Borwein's length, which is several times as fast as halving and doubling.
            secant = np.abs((moved * changed).sum(axis=(1, 2))) / (
                (changed**2).sum(axis=(1, 2)) + 1e-300
            )
            better = value < values[active]
            steps[active], kept = np.where(better, secant, step / 4), active[better]
            turns[kept], values[kept], gradients[kept] = (
                tried[better],
                value[better],
                gradient[better],
            )
        return turns, values


@dataclass(frozen=True, kw_only=True)
class Procrustes(Rotation):
    """Least squares on all of some known `loadings`, as when estimates are set beside the truth."""

    loadings: np.ndarray
    oblique: bool
    name: str = "Procrustes"

    @property
    def is_oblique(self) -> bool:
        return self.oblique

    def criterion(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return ((loadings - self.loadings) ** 2).sum(axis=(-2, -1)) / 2, loadings - self.loadings

    def _arranged(self, turn: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        return turn


def nearest_orthogonal(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def aligned(slopes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Draws (draw, item, trait) turned to be alike, by generalised Procrustes analysis."""
    for _ in range(3):
        slopes = slopes @ nearest_orthogonal(slopes.mT @ reference)
        reference = slopes.mean(axis=0)
    return slopes
