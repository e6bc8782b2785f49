"""Importance sampling around each person's mode, for traits too many or too sharp for a grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import roots_genlaguerre

from irtmagic.estimators.patterns import Patterns
from irtmagic.estimators.posterior import Posterior, exponentiate
from irtmagic.estimators.threads import Result, add_up, parallel
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items


@dataclass(frozen=True)
class PersonNodes:
    """Each pattern's nodes are its `mode + factor @ offsets`.

    Attributes
    ----------
    modes : (pattern, trait)
    factors : (pattern, trait, trait)
        A square root of the posterior covariance.
    offsets, log_weights : (trait, node) and (node,)
        A rule for the standard normal distribution.
    """

    modes: np.ndarray
    factors: np.ndarray
    offsets: np.ndarray
    log_weights: np.ndarray
    level: int = 0
    tolerance: float = 1.0

    @property
    def description(self) -> str:
        return f"importance sampling with {self.log_weights.size:,} points around each person"

    def each(
        self, items: Items, patterns: Patterns, work: Callable[[Posterior], Result]
    ) -> Iterator[Result]:
        dtype = items.thresholds.dtype
        common = self.log_weights + (self.offsets**2).sum(axis=0) / 2

        def run(rows: slice) -> Result:
            nodes = self.modes[rows, :, None] + self.factors[rows] @ self.offsets
            curves = Curves(items, nodes.astype(dtype))
            given = patterns.one_hot(rows).astype(dtype)[:, :, None, :]
            joint = (given @ curves.log_probabilities).sum(axis=(0, 2))
            volume = np.linalg.slogdet(self.factors[rows]).logabsdet
            joint += common + volume[:, None] - (nodes**2).sum(axis=1) / 2
            weights, total, log_likelihood = exponentiate(joint, axis=1)
            return work(Posterior(rows, curves, weights / total[:, None], log_likelihood))

        return parallel(run, patterns.runs(patterns.scores.shape[1] * len(common)))

    def expectation(self, items: Items, patterns: Patterns) -> tuple[float, np.ndarray]:
        """The nodes follow `items`: a sharp posterior soon leaves nodes that stay behind."""

        def work(run: Posterior) -> tuple[float, np.ndarray]:
            persons = patterns.counts[run.rows]
            weights = run.weights * persons[:, None].astype(run.weights.dtype)
            counts = patterns.one_hot(run.rows)[..., None] * weights[:, None, :]
            return run.log_likelihood @ persons, run.curves.gradient(counts).astype(float)

        rule = person_nodes(items, patterns, self.level, start=self.modes)
        return add_up(rule.each(items.astype(np.float32), patterns, work))


def person_nodes(
    items: Items,
    patterns: Patterns,
    level: int,
    *,
    start: np.ndarray | None = None,
    seed: int = 0,
    turned: bool = True,
) -> PersonNodes:
    """The rule of about ``32 * 2**level`` nodes for these items, its modes sought from `start`.

    Unless `turned` is false each pattern's nodes are rotated at random, so that the patterns'
    errors cancel in the total; without it a pattern's result is the same in any company.
    """
    modes, precisions = laplace(items, patterns, start)
    factors = np.linalg.cholesky(np.linalg.inv(precisions))
    if turned:
        factors = factors @ _rotations(len(patterns), items.dimensions, seed)
    return PersonNodes(modes, factors, *_normal_rule(items.dimensions, level, seed), level)


def laplace(
    items: Items, patterns: Patterns, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's posterior mode (pattern, trait) and the precision there, by Fisher scoring."""
    slopes, traits = items.slopes, items.dimensions
    outer = (slopes[:, :, None] * slopes[:, None, :]).reshape(len(slopes), -1)
    modes = np.zeros((len(patterns), traits)) if start is None else start.copy()
    precisions = np.empty((len(patterns), traits, traits))

    def seek(rows: slice) -> None:
        active = np.arange(len(patterns))[rows]
        for iteration in range(50):
            given = patterns.one_hot(active).swapaxes(1, 2).astype(slopes.dtype)
            curves = Curves(items, modes[active].T.astype(slopes.dtype))
            information = (curves.information() * sum(given)).T @ outer
            precisions[active] = precision = np.eye(traits) + information.reshape(
                -1, traits, traits
            )
            gradient = curves.composite_gradient(given).T @ slopes - modes[active]
            step = np.linalg.solve(precision, gradient[..., None])[..., 0]
            # Steep items make full steps overshoot, so the longest step allowed shrinks.
            longest = 4 / (1 + iteration / 2)
            moved = np.abs(step @ slopes.T).max(axis=1, keepdims=True)
            modes[active] += step * longest / np.maximum(moved, longest)
            active = active[(step * gradient).sum(axis=1) > 0.003]
            if not active.size:
                break

    list(parallel(seek, patterns.runs(len(slopes) * patterns.width)))
    return modes, precisions


@lru_cache(maxsize=4)
def _rotations(count: int, traits: int, seed: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(count, traits, traits))).Q


@lru_cache(maxsize=256)
def _normal_rule(traits: int, level: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A spherical-radial rule for the standard normal: random axes on Gauss-Laguerre spheres.

    Every pattern would share an error in the radii, so those are exact to a high degree.
    """
    halves, masses = roots_genlaguerre(3 + (level + 1) // 2, traits / 2 - 1)
    masses = masses / masses.sum()
    need = masses * (1 + halves) ** 2
    frames = np.maximum(np.rint(need / need.sum() * 2.0 ** (level + 4) / traits), 1).astype(int)
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(frames.sum(), traits, traits))).Q
    half = np.hstack(list(axes * np.sqrt(2 * halves).repeat(frames)[:, None, None]))
    weights = (masses / (2 * traits * frames)).repeat(frames * traits)
    return np.hstack([half, -half]), np.log(np.tile(weights, 2))
