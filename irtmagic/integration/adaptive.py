"""Importance sampling around each person's mode, for traits too many or too sharp for a grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import roots_genlaguerre

from irtmagic.integration.contrasts import exponentiate
from irtmagic.integration.lookup import Logistic, Lookup, read
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Expectation, Posterior
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up, parallel

NEAR_THE_MODE = 0.01  # the squared length of a step, in posterior SDs, after which none follows
WIDENING = 1.05  # posteriors have longer tails than their curvature at the mode suggests


@dataclass(frozen=True)
class AdaptiveQuadrature:
    """Each pattern's nodes are its `mode + shift + factor @ offsets`.

    Attributes
    ----------
    modes, shifts : (pattern, trait)
        The posterior's mode, and the way from there to about its mean.
    factors : (pattern, trait, trait)
        A square root of the posterior covariance, a little widened.
    volumes : (pattern,)
        Its log determinant.
    offsets, log_weights : (trait, node) and (node,)
        A quadrature for the standard normal distribution.
    """

    modes: np.ndarray
    shifts: np.ndarray
    factors: np.ndarray
    volumes: np.ndarray
    offsets: np.ndarray
    log_weights: np.ndarray
    level: int = 0
    tolerance: float = 1.0
    precision: float = 0.067

    @property
    def description(self) -> str:
        return f"importance sampling with {self.log_weights.size:,} points around each person"

    def each[Result](
        self, items: Items, patterns: Patterns, work: Callable[[Posterior], Result]
    ) -> Iterator[Result]:
        return self.looked_up(
            Lookup(items, patterns, self.level), patterns, lambda chunk, *_: work(chunk)
        )

    def log_likelihoods(self, items: Items, patterns: Patterns) -> np.ndarray:
        quadrature, copies, source = self._for_copies(patterns)
        kernel = self._kernel(items, patterns)
        each = quadrature.looked_up(kernel, copies, lambda chunk, *_: chunk.log_likelihood)
        values = np.concatenate(list(each))
        return np.bincount(source, values) / np.bincount(source)

    def _for_copies(self, patterns: Patterns) -> tuple[AdaptiveQuadrature, Patterns, np.ndarray]:
        """This quadrature for `patterns.in_copies`, turned anew for each copy.

        The error of a pattern that hundreds of persons gave, as at a scale's floor, would count
        hundreds of times. The errors of its copies cancel.
        """
        copies, source = patterns.in_copies
        if copies is patterns:
            return self, patterns, source
        factors = self.factors[source] @ _rotations(len(source), self.modes.shape[1], 1)
        own = {name: getattr(self, name)[source] for name in ("modes", "shifts", "volumes")}
        return replace(self, factors=factors, **own), copies, source

    def looked_up[Result](
        self,
        kernel: Logistic | Lookup,
        patterns: Patterns,
        work: Callable[..., Result],
    ) -> Iterator[Result]:
        """Like `each`; `work` also gets what `kernel.at` returns beside the log-likelihoods."""
        items = kernel.items
        common = self.log_weights + (self.offsets**2).sum(axis=0) / 2
        offsets = np.insert(self.offsets, 0, 1, axis=0).astype(np.float32)

        def chunk(rows: slice) -> Result:
            affine = np.dstack([self.modes[rows] + self.shifts[rows], self.factors[rows]])
            nodes = np.tensordot(affine.swapaxes(0, 1), offsets, 1).swapaxes(0, 1)
            joint, *found = kernel.at(patterns.scores[rows], nodes)
            joint -= np.einsum("pdn,pdn->pn", nodes, nodes) / 2
            if items.tilt:
                joint += items.tilt.log_ratio(nodes, patterns.covariates[:, rows]).T
            weights, total, log_likelihood = exponentiate(joint + common, axis=1)
            weights = (weights / total[:, None]).astype(items.slopes.dtype, copy=False)
            posterior = Posterior(
                rows, Curves(items, nodes), weights, log_likelihood + self.volumes[rows]
            )
            return work(posterior, *found)

        return parallel(chunk, patterns.chunks(patterns.longest * len(common), kernel.held_numbers))

    def expectation(self, items: Items, patterns: Patterns) -> Expectation:
        """The nodes follow `items`: a sharp posterior soon leaves nodes that stay behind."""
        kernel = self._kernel(items, patterns)
        quadrature = adaptive_quadrature(
            items, patterns, self.level, start=self.modes, shifts=self.shifts
        )
        quadrature, copies, _ = quadrature._for_copies(patterns)

        def work(chunk: Posterior, *found: Any) -> tuple:
            persons = copies.counts[chunk.rows]
            sums = kernel.score_sums(moments(chunk, persons), *found)
            of_tilt = [items.tilt.gradient(*at_nodes(chunk, copies))[None]] if items.tilt else []
            return chunk.log_likelihood @ persons, sums, *of_tilt

        value, sums, *of_tilt = add_up(quadrature.looked_up(kernel, copies, work))
        return value, packed_gradient(sums), *of_tilt

    def _kernel(self, items: Items, patterns: Patterns) -> Logistic | Lookup:
        if Logistic.suits(items, patterns):
            return Logistic(items)
        return Lookup(items, patterns, self.level)


def at_nodes(chunk: Posterior, patterns: Patterns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a tilt's derivatives take: the nodes, the covariates, and the persons at each node."""
    persons = chunk.weights.T * patterns.counts[chunk.rows]
    return chunk.curves.nodes, patterns.covariates[:, chunk.rows], persons


def packed_gradient(sums: np.ndarray) -> np.ndarray:
    """From the totals of a lookup's scores under the `moments`."""
    return np.hstack([sums[:, 1:, 0], sums[:, 0, 1:]])


def moments(chunk: Posterior, persons: np.ndarray) -> np.ndarray:
    """The persons at each node, and those times each trait: (pattern, 1 + trait, node)."""
    nodes = chunk.curves.nodes.swapaxes(0, 1)
    found = np.empty((1 + len(nodes), *nodes.shape[1:]), np.float32)
    found[0] = chunk.weights * persons[:, None]
    np.multiply(found[0], nodes, out=found[1:])
    return found.swapaxes(0, 1)


def adaptive_quadrature(
    items: Items,
    patterns: Patterns,
    level: int,
    *,
    start: np.ndarray | None = None,
    shifts: np.ndarray | None = None,
    seed: int = 0,
    turned: bool = True,
) -> AdaptiveQuadrature:
    """About ``32 * 2**level`` nodes a pattern for these items, with the modes sought from `start`.

    Unless `turned` is false each pattern's nodes are rotated at random, so that the patterns'
    errors cancel in the total; without it a pattern's result is the same in any company. The
    `shifts` of similar items will serve.
    """
    modes, factors = laplace(items, patterns, start)
    if shifts is None:
        shifts = _skew_shifts(items, patterns, modes, factors)
    factors *= WIDENING
    volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1, dtype=float)
    if turned:
        factors = factors @ _rotations(len(patterns), items.dimensions, seed)
    # The errors are random, so like standard errors they grow with the root of the persons.
    tolerance = round(max(patterns.persons / 5000, 1) ** 0.5, 1)
    quadrature = _normal_rule(items.dimensions, level, seed)
    return AdaptiveQuadrature(modes, shifts, factors, volumes, *quadrature, level, tolerance)


def laplace(
    items: Items, patterns: Patterns, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pattern's posterior mode, and a triangular root of the covariance; by Fisher scoring."""
    traits, lookup = items.dimensions, Lookup(items, patterns)
    table, slopes = lookup.steering, items.slopes.astype(np.float32)
    means = np.zeros((len(patterns), traits), np.float32)
    if items.tilt:
        means[:] = items.tilt.means(patterns.covariates).T
    modes = (means if start is None else start).copy()
    factors = np.empty((len(patterns), traits, traits), np.float32)

    def seek(rows: slice) -> None:
        active = np.arange(len(patterns))[rows]
        for iteration in range(50):
            responses = lookup.responses(patterns.scores[active])
            found = read(table, lookup.places(responses, modes[active, :, None]))[:, :, 0]
            gradient, precision = responses.on_traits(found[..., 0], found[..., 1])
            factors[active] = factor = _inverse_root(precision + np.eye(traits, dtype=np.float32))
            gradient -= modes[active] - means[active]
            scaled = np.einsum("pd,pde->pe", gradient, factor)
            step = np.einsum("pde,pe->pd", factor, scaled)
            # Steep items make full steps overshoot, so the longest step allowed shrinks.
            longest = 4 / (1 + iteration / 2)
            moved = np.abs(step @ slopes.T).max(axis=1, keepdims=True)
            modes[active] += step * longest / np.maximum(moved, longest)
            far = np.einsum("pe,pe->p", scaled, scaled) > NEAR_THE_MODE
            if not far.any():
                break
            active = active[far]

    list(parallel(seek, patterns.chunks(patterns.longest * 2)))
    return modes, factors


def _skew_shifts(
    items: Items, patterns: Patterns, modes: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """From each mode to the posterior mean, by the third derivatives (Lindley, 1980).

    Nodes around the mean have half the error variance of nodes around the mode.
    """
    lookup = Lookup(items, patterns)
    table = lookup.information_slopes

    def shifts(rows: slice) -> np.ndarray:
        responses, roots = lookup.responses(patterns.scores[rows]), factors[rows]
        slopes = read(table, lookup.places(responses, modes[rows, :, None]))[..., 0]
        whitened = responses.directions @ roots
        variances = np.einsum("prd,prd->pr", whitened, whitened)
        scaled = np.einsum("pr,prd->pd", slopes * variances / -2, whitened)
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1)  # one SD at most
        return np.einsum("pde,pe->pd", roots, scaled)

    chunks = patterns.chunks(patterns.longest * 2)
    return np.concatenate([modes[:0], *parallel(shifts, chunks)])


def _inverse_root(precisions: np.ndarray) -> np.ndarray:
    """Upper triangular roots of the inverses. LAPACK, one small matrix at a time, is far slower."""
    rest = np.ascontiguousarray(precisions.T)  # the patterns last
    root = np.eye(len(rest), dtype=rest.dtype)[..., None] + 0 * rest
    for d in range(len(rest)):
        pivot = np.maximum(rest[d, d], 1)  # which the prior guarantees, but for rounding
        ratios = rest[d, d + 1 :] / pivot
        rest[d + 1 :, d + 1 :] -= rest[d + 1 :, d, None] * ratios
        root[: d + 1, d + 1 :] -= root[: d + 1, d, None] * ratios
        root[: d + 1, d] /= np.sqrt(pivot)
    return np.moveaxis(root, -1, 0)


@lru_cache(maxsize=4)
def _rotations(count: int, traits: int, seed: int) -> np.ndarray:
    """Uniformly random ones, by Gram-Schmidt with the patterns last, as in `_inverse_root`."""
    axes = np.random.default_rng(seed).standard_normal((traits, traits, count))
    for d, axis in enumerate(axes):
        axis -= np.einsum("ap,adp->dp", np.einsum("adp,dp->ap", axes[:d], axis), axes[:d])
        axis /= np.linalg.norm(axis, axis=0)
    return np.ascontiguousarray(axes.T, np.float32)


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
