"""A fitted model extended to several groups, each with its own means and covariance of the traits.

Every item may also have its own shift and slope in each group. The rest of an item's shape (the
spacing of its thresholds, its scoring, asymptotes and polynomial) stays as in the pooled fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import is_
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.optimize import minimize

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import Point
from irtmagic.estimation.information import information
from irtmagic.integration.groups import Quadratures
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.arrays import Values
from irtmagic.model.items import Items
from irtmagic.model.table import Layout

# Weak normal priors keep the estimates finite in small groups. Each pair is the SD of a shift, in
# log-odds, and of a relative change of slope.
COMMON_SD = np.array([1.0, 0.5])
CONTRAST_SD = np.array([1.5, 0.35])
POPULATION_SD = 1.0
MOST_ROUNDS = 5
SETTLED = 0.02  # in standard errors of one parameter, or in log-likelihood
STEERING_ANSWERS = 8000  # to each item in a group, for the information that guides the search
STALE = 1.0  # after a larger gain in log-likelihood, the quadrature may no longer suit


class GroupItems:
    """One group's items, on traits that are standard normal in that group.

    An item's cells are a shift and a relative change of slope. The population's coordinates are the
    traits' means, then the change of their Cholesky factor. At zero these are the `pooled` items.
    """

    def __init__(self, pooled: Items) -> None:
        self.pooled, traits = pooled, pooled.dimensions
        self.shared = traits * (traits + 3) // 2
        self.layout = Layout(np.arange(2 * len(pooled.slopes)).reshape(-1, 2), self.shared)

    def at_cells(self, cells: np.ndarray, population: np.ndarray) -> Point:
        traits, nothing = self.pooled.dimensions, np.zeros(cells.shape[:-1])
        factor = np.zeros((*population.shape[:-1], traits, traits))
        factor[..., *np.tril_indices(traits)] = population[..., traits:]
        values = {"shift": cells[..., :1], "scale": 1 + cells[..., 1:]}
        values |= {"mean": population[..., :traits, None], "factor": np.eye(traits) + factor}
        return Point(self._items(values), nothing, nothing)

    def items(self, coordinates: np.ndarray) -> Items:
        return self.at_cells(*self.layout.split(coordinates)).items

    def _items(self, values: Values) -> Items:
        scale, mean = values["scale"], self.pooled.slopes @ values["mean"]
        pooled = self.pooled.unpacked(self.pooled.packed() + 0 * scale)
        moved = replace(pooled, thresholds=0 * pooled.thresholds).shifted(mean)
        shift = values["shift"] * (1 if pooled.weights is None else pooled.weights)
        items = replace(
            moved,
            slopes=pooled.slopes @ values["factor"],
            support=None,
            thresholds=pooled.thresholds + scale * moved.thresholds - shift,
        )
        if items.polynomial is None:
            return replace(items, slopes=scale * items.slopes)
        return replace(items, polynomial=scale * items.polynomial)


class GaussNewton(ChainRule[GroupItems]):
    """Without the map's own curvature, a change that the traits absorb has no information."""

    def curvature(
        self, coordinates: np.ndarray, gradient: np.ndarray, of_tilt: np.ndarray | None = None
    ) -> np.ndarray:
        return np.zeros((len(self.places), len(self.places), len(gradient)))


class Quadratic(NamedTuple):
    """The log posterior near `point`."""

    point: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    exact: bool  # whether the information is of all persons, as the gradient always is


class MultipleGroups:
    """The model of `pooled` items for these `groups` of persons.

    Its parameters are each item's contrasts between groups as (item, kind, contrast), where the
    kinds are shift and slope; then each item's common shift and slope; then the groups'
    populations. An item's contrasts are among the groups that are `present` (item, group) for it.
    """

    def __init__(self, pooled: Items, groups: Sequence[Patterns], present: np.ndarray) -> None:
        self.groups, self.model = groups, GroupItems(pooled)
        self.chain, items, others = GaussNewton(self.model), len(present), len(groups) - 1
        self.contrasts = np.zeros((items, len(groups), others))
        for own, among in zip(self.contrasts, present, strict=True):
            if (count := among.sum()) > 1:
                own[among, : count - 1] = scipy.linalg.helmert(count).T
        self.differences = np.arange(items * 2 * others).reshape(items, 2 * others)
        spreads = [
            np.tile(CONTRAST_SD.repeat(others), items),
            np.tile(COMMON_SD, items),
            np.full(len(groups) * self.model.shared, POPULATION_SD),
        ]
        self.precision = np.concatenate(spreads) ** -2.0
        self._samples = [patterns.thinned(STEERING_ANSWERS) for patterns in groups]
        self._maps = [self._map(group) for group in range(len(groups))]

    def _map(self, group: int) -> scipy.sparse.csr_array:
        """The matrix from all parameters to the coordinates of one group's model."""
        rows = self.contrasts[:, group].repeat(2, axis=0)
        contrasts = scipy.sparse.block_diag([scipy.sparse.coo_array(row[None]) for row in rows])
        cells = [contrasts, scipy.sparse.eye_array(len(rows))]
        shared = self.model.shared
        own = scipy.sparse.eye_array(shared, shared * len(self.groups), k=group * shared)
        return scipy.sparse.csr_array(scipy.sparse.block_diag([scipy.sparse.hstack(cells), own]))

    def items(self, point: np.ndarray) -> list[Items]:
        """Each group's items at `point`."""
        return [self.model.items(own @ point) for own in self._maps]

    def _quadratures(self, point: np.ndarray, groups: Sequence[Patterns]) -> list[Quadratures]:
        pairs = zip(self.items(point), groups, strict=True)
        return [choose_quadratures(items, patterns, 0) for items, patterns in pairs]

    def _log_posterior(
        self, point: np.ndarray, quadratures: list[Quadratures]
    ) -> tuple[float, np.ndarray]:
        value, gradient = -self.precision @ point**2 / 2, -self.precision * point
        for own, patterns, quadrature in zip(self._maps, self.groups, quadratures, strict=True):
            linear = self.chain.linearize(own @ point)
            log_likelihood, packed = quadrature.expectation(linear.items, patterns)
            value += log_likelihood
            gradient += own.T @ self.chain.collect(linear.pull(packed))
        return value, gradient

    def quadratic(self, point: np.ndarray) -> Quadratic:
        """The gradient at `point` and the observed information, from a sample of a large group."""
        gradient = self._log_posterior(point, self._quadratures(point, self.groups))[1]
        exact = all(map(is_, self._samples, self.groups, strict=True))
        return Quadratic(point, gradient, self._information(point, self._samples), exact)

    def exact(self, near: Quadratic) -> Quadratic:
        """With the information of all persons, on which the tests rest."""
        if near.exact:
            return near
        return near._replace(information=self._information(near.point, self.groups), exact=True)

    def _information(self, point: np.ndarray, samples: Sequence[Patterns]) -> np.ndarray:
        total, quadratures = np.diag(self.precision), self._quadratures(point, samples)
        groups = zip(self._maps, self.groups, samples, quadratures, strict=True)
        for own, patterns, sample, quadrature in groups:
            sizes, axes = np.linalg.eigh(information(self.chain, own @ point, quadrature, sample))
            # In a small group, or far from the maximum, some directions curve the wrong way.
            sizes = np.abs(sizes) * patterns.counts.sum() / sample.counts.sum()
            total += own.T @ (own.T @ ((axes * sizes) @ axes.T)).T
        return total

    def maximize(self, near: Quadratic, anchors: np.ndarray) -> Quadratic:
        """The mode at which the `anchors` (item,) are equal in all groups, from a point `near`."""
        free = np.ones(len(near.point), dtype=bool)
        free[self.differences[anchors]] = False
        for _ in range(MOST_ROUNDS):
            point, gain = self._ascend(near, free)
            near = self.quadratic(point)
            if gain < STALE:
                break
            own = near.gradient[free]
            if own @ np.linalg.solve(near.information[np.ix_(free, free)], own) < 2 * SETTLED:
                break
        return near

    def _ascend(self, near: Quadratic, free: np.ndarray) -> tuple[np.ndarray, float]:
        """The maximum on a fixed quadrature, and the gain. Steps are in standard errors.

        Newton's steps come first, for as long as each halves the slope. They need no values, whose
        rounding would mislead a line search among very many persons. L-BFGS does any rest.
        """
        root = scipy.linalg.cholesky(near.information[np.ix_(free, free)])
        start = near.point * free
        quadratures = self._quadratures(start, self.groups)

        def at(step: np.ndarray) -> np.ndarray:
            point = start.copy()
            point[free] += scipy.linalg.solve_triangular(root, step)
            return point

        def in_units(gradient: np.ndarray) -> np.ndarray:
            return scipy.linalg.solve_triangular(root, gradient[free], trans="T")

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._log_posterior(at(step), quadratures)
            values.append(value)
            return values[0] - value, -in_units(gradient)

        values: list[float] = []
        step, gain = np.zeros(len(root)), 0.0
        slope = in_units(near.gradient) if (start == near.point).all() else -loss(step)[1]
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then not taken
            while np.abs(slope).max() > SETTLED:
                after = -loss(step + slope)[1]
                if not np.linalg.norm(after) < np.linalg.norm(slope) / 2:
                    break
                step, gain, slope = step + slope, gain + slope @ (slope + after) / 2, after
            else:
                return at(step), gain
            values.clear()
            options = {"maxiter": 30, "gtol": SETTLED, "ftol": 1e-5, "maxls": 6}
            found = minimize(loss, step, jac=True, method="L-BFGS-B", options=options)
        return at(found.x), gain - found.fun
