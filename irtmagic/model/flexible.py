"""One trait whose distribution has an estimated shape, with mean 0 and SD 1.

As in a Ramsay curve (Woods and Thissen, 2006, doi:10.1007/s11336-004-1175-8), the log density is
the normal's plus a smooth curve, whose coefficients have a prior. Here that curve is a sum of seven
Gaussian basis functions of u, and the trait is u standardised. The tails stay normal.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.tilt import Tilt

KNOTS = np.arange(-3.0, 4)
# The functions are combined in pairs, evenly and then oddly, so that to turn the trait round is to
# change three signs. The matrix is orthogonal.
PAIRS = np.vstack(
    [np.abs(KNOTS) == np.arange(4)[:, None], KNOTS * (np.abs(KNOTS) == KNOTS[4:, None])]
)
PAIRS /= np.linalg.norm(PAIRS, axis=1, keepdims=True)
IS_ODD = KNOTS > 0
LINE = np.linspace(-8, 8, 107)  # of u, on which moments are summed
STEP = 1e-6


def _bumps(u: Array) -> Array:
    return namespace(u).exp(-((u - KNOTS[:, None].astype(u.dtype)) ** 2) / 2)


def _moments(value: Array) -> tuple[Array, Array, Array, Array]:
    """The mean and SD of u, the log of its density's total, and the weights of `LINE`."""
    xp = namespace(value)
    logs = value @ (PAIRS @ _bumps(LINE)) - LINE**2 / 2
    top = logs.max(axis=-1, keepdims=True)
    weights = xp.exp(logs - top)
    total = weights.sum(axis=-1, keepdims=True)
    weights = weights / total
    mean = (weights * LINE).sum(axis=-1, keepdims=True)
    sd = xp.sqrt((weights * (LINE - mean) ** 2).sum(axis=-1, keepdims=True))
    return mean, sd, top + xp.log(total * (LINE[1] - LINE[0]) / np.sqrt(2 * np.pi)), weights


@dataclass(frozen=True)
class Flexible:
    """Its parameters are the curve's coefficients, which are all 0 for a normal trait."""

    name: ClassVar = "shape"
    units: ClassVar = np.ones(len(KNOTS))

    def value(self, parameters: Array) -> Array:
        return parameters

    def parameters(self, value: Array) -> Array:
        return value

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return np.where(IS_ODD, signs, 1)

    def offsets(self, value: Array) -> Array:
        return 0 * value[..., :1]

    def skewness(self, value: np.ndarray) -> np.ndarray:
        mean, sd, _, weights = _moments(value)
        return (weights * ((LINE - mean) / sd) ** 3).sum(axis=-1, keepdims=True)

    def tilt(self, value: Array, factor: Array) -> Shape:
        xp, (mean, sd, log_total, _) = namespace(value), _moments(value)
        return Shape(xp.concat([value @ PAIRS, mean, sd, xp.log(sd) - log_total], axis=-1))


class Shape(Tilt):
    """The parameters are each basis function's height, the mean and SD of u, and a constant."""

    def _split(self, nodes: Array) -> tuple[Array, Array, Array]:
        """The heights, u at the `nodes` (1, node), and the constant."""
        own = self.parameters[0].astype(nodes.dtype)
        return own[:-3], own[-3] + own[-2] * nodes[0], own[-1]

    def log_ratio(self, nodes: Array, covariates: Array) -> Array:
        if nodes.ndim == 3:
            return self.log_ratio(nodes.reshape(1, -1), covariates).reshape(len(nodes), -1).T
        heights, u, constant = self._split(nodes)
        return (heights @ _bumps(u) + (nodes[0] ** 2 - u**2) / 2 + constant)[:, None]

    def scores(self, nodes: Array, covariates: Array) -> Array:
        xp, (heights, u, _) = namespace(self.parameters), self._split(nodes)
        bumps = _bumps(u)
        slope = heights @ (bumps * (KNOTS[:, None].astype(u.dtype) - u)) - u
        return xp.concat([bumps, xp.stack([slope, slope * nodes[0], xp.ones_like(u)])])

    def gradient(self, nodes: Array, covariates: Array, persons: Array) -> Array:
        if nodes.ndim == 3:
            return self.scores(nodes.reshape(1, -1), covariates) @ persons.T.ravel()
        return self.scores(nodes, covariates) @ persons.sum(axis=1)

    def curvature(
        self, nodes: np.ndarray, covariates: np.ndarray, persons: np.ndarray
    ) -> np.ndarray:
        if nodes.ndim == 2:
            persons = persons.sum(axis=1, keepdims=True, dtype=float)
        up, down = (
            [
                self.at(self.parameters + shift).gradient(nodes.astype(float), covariates, persons)
                for shift in side * np.eye(self.parameters.size)
            ]
            for side in (STEP, -STEP)
        )
        return np.subtract(up, down) / (2 * STEP)

    def _on_line(self, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trait (1, node) at evenly spaced values of u, and its weights."""
        nodes = (line[None] - self.parameters[0, -3]) / self.parameters[0, -2]
        weights = np.exp(self.log_ratio(nodes, nodes[:0])[:, 0] - nodes[0] ** 2 / 2)
        return nodes, weights / weights.sum()

    def information(self, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        nodes, weights = self._on_line(LINE)
        scores = self.scores(nodes, covariates)
        return scores * weights @ scores.T * counts.sum()

    def means(self, covariates: Array) -> Array:
        return np.zeros((1, covariates.shape[1]), np.float32)

    def spread(self, covariates: np.ndarray, axes: np.ndarray) -> np.ndarray:
        nodes, weights = self._on_line(LINE)
        return np.maximum(np.abs(nodes[:, weights > 1e-8]).max(axis=1) / 5.5, 1)

    def drawn(self, normal: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return Distribution(self).ppf(ndtr(normal.astype(float)))


class Distribution:
    """A `Shape`, with the methods of a SciPy distribution."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        (self._nodes,), weights = shape._on_line(np.linspace(-12, 12, 4801))
        # Each tail is summed from its own end, and read in logs, so that both stay accurate.
        self._below = np.log(weights.cumsum() - weights / 2)
        self._above = np.log(weights[::-1].cumsum() - weights[::-1] / 2)

    def logpdf(self, x: Any) -> np.ndarray:
        nodes = np.asarray(x, float).reshape(1, -1)
        logs = self.shape.log_ratio(nodes, nodes[:0]).T - (nodes**2 + np.log(2 * np.pi)) / 2
        return logs.reshape(np.shape(x))

    def pdf(self, x: Any) -> np.ndarray:
        return np.exp(self.logpdf(x))

    def ppf(self, share: Any) -> np.ndarray:
        return np.interp(np.log(share), self._below, self._nodes)

    def isf(self, share: Any) -> np.ndarray:
        return np.interp(np.log(share), self._above, self._nodes[::-1])
