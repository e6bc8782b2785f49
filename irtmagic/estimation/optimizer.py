"""L-BFGS, preconditioned so that the likelihood is about equally curved in every direction.

The preconditioner starts from each item's information if the traits were known. That overstates
what the data say about moving all items together, since persons can move with them. So the
information that a shift, stretch or rotation of the traits would absorb is taken off, as in
parameter-expanded EM.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from irtmagic.estimation.chain_rule import ChainRule, Linearization
from irtmagic.integration.groups import AnyPatterns, Part, parts_of
from irtmagic.integration.posterior import Expectation
from irtmagic.integration.structure import structure_of
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.progress import Tick

FLATTEST = 1e-3  # the least share of its information that a direction keeps


class Preconditioner:
    """A square root of the rough inverse information at `linear`.

    `gradient` is the likelihood's, for the packed items. Unless the traits are `latent`, they
    absorb nothing.
    """

    def __init__(
        self,
        chain: ChainRule,
        linear: Linearization,
        patterns: AnyPatterns,
        gradient: np.ndarray,
        latent: bool,
    ) -> None:
        layout, items, columns = chain.layout, linear.items, chain.columns
        self._own = own = chain.by_direction(layout.own & layout.first)
        traits, changes = _own_traits(items)
        (nodes, weights), parts = _population(traits.shape[1]), parts_of(patterns)
        if items.tilt:
            nodes = nodes * np.sqrt(1 + _explained(items, parts))[:, None]
        narrow = replace(items, slopes=np.take_along_axis(items.slopes, traits, axis=1))
        known = Curves(narrow, nodes).parameter_information(patterns.answers[:, None] * weights)
        d_slopes, d_others = np.split(linear.d_items.swapaxes(0, 1), [items.dimensions], axis=2)
        by_item = np.dstack([np.take_along_axis(d_slopes, traits[:, None], axis=2), d_others])
        moved = by_item @ known[:, 1:]
        blocks = moved[..., 1:] @ by_item.swapaxes(1, 2)
        if items.tilt:
            of_tilts = [
                items.tilt.of_group(p.number).information(p.patterns.covariates, p.patterns.counts)
                for p in parts
            ]
            linear.add_tilt(blocks.T, np.array(of_tilts))
        cells = blocks[:, :columns, :columns]
        if items.polynomial is not None:  # where a slope touches zero, only this is left
            cells = cells - chain.curvature(linear.coordinates, gradient)[:columns, :columns].T
        cells = layout.merged(cells)
        sizes, axes = np.linalg.eigh(np.where(own[:, :, None] & own[:, None, :], cells, 0))
        self._cells = (axes / np.sqrt(np.abs(sizes) + 1)[:, None, :]) @ axes.swapaxes(1, 2)
        # The rows of the information for the coordinates that items share.
        direction, item = np.nonzero(chain.places >= layout.own_size)
        rows = np.zeros((shared := layout.size - layout.own_size, *blocks.shape[:2]))
        np.add.at(
            rows, (chain.places[direction, item] - layout.own_size, item), blocks[item, direction]
        )
        rows = chain.collect(rows.mT)
        self._shared = (np.diagonal(rows, layout.own_size) + 1) ** -0.5

        # In those units the information is the identity, but for a few directions.
        units = np.eye(shared, layout.size, layout.own_size)
        ties = self._apart(rows) * self._shared[:, None]
        ties[:, layout.own_size :] *= (1 - np.eye(shared)) / 2
        ways, each = np.pad(traits + 1, [(0, 0), (1, 0)]), [np.zeros((0, layout.size))]
        for part in parts if latent else ():
            # How each change of the traits moves an item's composite: (item, way, change).
            theirs, count = part.rows, ways.shape[1]
            moves = items.slopes[theirs][:, None, changes[0]] * (
                ways[theirs, :, None] == changes[1]
            )
            cross = np.zeros((moves.shape[2], *chain.places.shape))
            cross[..., theirs] = (moved[theirs, :, :count] @ moves).T
            whole = np.tensordot(moves, known[theirs, :count, :count] @ moves, ([0, 1], [0, 1]))
            whole += _of_prior(*changes, part.patterns.persons)
            each.append(np.linalg.solve(np.linalg.cholesky(whole), chain.collect(cross)))
        absorbed = self._apart(np.vstack(each))
        basis = np.linalg.qr(np.vstack([units, ties, absorbed]).T).Q
        tied, absorbed = (units @ basis).T @ (ties @ basis), absorbed @ basis
        sizes, axes = np.linalg.eigh(tied + tied.T - absorbed.T @ absorbed)
        self._axes, self._stretch = basis @ axes, np.maximum(1 + sizes, FLATTEST) ** -0.5 - 1

    def move(self, step: np.ndarray) -> np.ndarray:
        """From a step in these units to one of the coordinates."""
        return self._apart(self._together(step))

    def slope(self, gradient: np.ndarray) -> np.ndarray:
        """From a gradient for the coordinates to one in these units."""
        return self._together(self._apart(gradient))

    def _apart(self, vectors: np.ndarray) -> np.ndarray:
        count = vectors.shape[-1] - len(self._shared)
        cells = np.zeros((*vectors.shape[:-1], *self._own.shape))
        cells[..., self._own] = vectors[..., :count]
        cells = (self._cells @ cells[..., None])[..., self._own, 0]
        return np.concatenate([cells, self._shared * vectors[..., count:]], axis=-1)

    def _together(self, vector: np.ndarray) -> np.ndarray:
        return vector + self._axes @ (self._stretch * (vector @ self._axes))


def _explained(items: Items, parts: list[Part]) -> np.ndarray:
    """The variance (trait,) that a tilt's covariates add."""
    assert items.tilt
    means = [items.tilt.of_group(p.number).means(p.patterns.covariates) for p in parts]
    return (np.hstack(means) ** 2).mean(axis=1)


def _own_traits(items: Items) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The traits (item, few) that bear on each item, and the changes of them that items can follow.

    A change adds to a trait either a constant, numbered 0, or a multiple of a trait, from 1.
    """
    support = items.support
    if items.tilt or support is None or not structure_of(support):
        support = np.ones(items.slopes.shape, dtype=bool)
    traits = np.argsort(~support, kind="stable")[:, : support.sum(axis=1).max()]
    trait, added = np.nonzero(np.insert(~(support.T @ ~support), 0, True, axis=1))
    return traits, (trait, added)


def _of_prior(trait: np.ndarray, added: np.ndarray, persons: int) -> np.ndarray:
    """The information about those changes that the traits' own distribution has."""
    mirrored = trait[:, None] == added - 1
    return (persons + 1) * np.eye(len(trait)) + persons * (mirrored & mirrored.T)


@cache
def _population(traits: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (trait, node) and weights that stand roughly for standard normal traits."""
    if traits == 1:
        nodes = np.linspace(-4, 4, 49)
        return nodes[None], np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    count = 16 + 4 * traits
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(count, traits))).Q.T * count**0.5
    return np.hstack([half, -half]), np.full(2 * count, 0.5 / count)


Objective = Callable[[Items], Expectation]


class Ascent(NamedTuple):
    coordinates: np.ndarray
    gain: float
    slope: float  # the largest entry of the gradient: about the standard errors left to go


class _Visit(NamedTuple):
    loss: float
    measured: float
    step: np.ndarray
    slope: np.ndarray


def maximize(
    chain: ChainRule,
    patterns: AnyPatterns,
    objective: Objective,
    start: np.ndarray,
    precision: float,
    steps: int,
    tick: Tick,
    noise: float | None = None,
) -> Ascent:
    """Maximise `objective` and the prior for at most `steps`, or until the slope is `precision`.

    An objective that integrates over the traits comes with the `noise` of its values. Near the top
    that would mislead the line search, so changes within it are found from the gradients.
    """
    tick()
    linear = chain.linearize(start)
    value, *gradient = objective(linear.items)
    units = Preconditioner(chain, linear, patterns, gradient[0], latent=noise is not None)
    slope = -units.slope(chain.collect(linear.pull(*gradient)))
    best = _Visit(0.0, -value - linear.log_prior.sum(), 0 * start, slope)
    # SciPy's first step has length 1. In these units that is Newton's, which suits linear items.
    length = max(float(np.linalg.norm(slope)), precision) if linear.items.polynomial is None else 1

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        step = length * scaled
        if (step == best.step).all():
            return best.loss, length * best.slope
        tick()
        linear = chain.linearize(start + units.move(step))
        value, *gradient = objective(linear.items)
        slope = -units.slope(chain.collect(linear.pull(*gradient)))
        measured = -value - linear.log_prior.sum()
        change, smooth = measured - best.measured, (slope + best.slope) @ (step - best.step) / 2
        if noise and abs(change - smooth) < noise:
            change = smooth
        visit = _Visit(best.loss + change, measured, step, slope)
        best = visit if change < 0 else best
        return visit.loss, length * slope

    options = {"maxiter": steps, "gtol": length * precision, "ftol": 1e-9, "maxcor": 30, "maxls": 8}
    with np.errstate(all="ignore"):  # a trial step may overflow; the line search backs off
        minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return Ascent(start + units.move(best.step), -best.loss, float(np.abs(best.slope).max()))
