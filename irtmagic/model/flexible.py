"""One trait whose distribution has an estimated shape, with mean 0 and SD 1.

This is a transformation model (Hothorn, Möst and Bühlmann, 2018, doi:10.1111/sjos.12291): a smooth
rising function g turns u into a standard normal score, and the trait is u standardised. The slope
of g changes at six knots. Where it falls the tail lengthens, and a dip in it gives two peaks.
Beyond the knots g is straight, so that tails which no item measures stay normal.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri, softmax

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.families.family import Constant
from irtmagic.model.tilt import Tilt

KNOTS = np.linspace(-2, 2, 6)
WIDTH = 0.3  # of the logistic curve along which the slope changes at a knot
STEP = 1e-6
# The changes of the log slope at mirrored knots are combined in pairs, so that to turn the trait
# round is to change three signs. The log slopes are centred, since the scale of u is arbitrary.
_MIRRORED = np.eye(6)[3:], np.eye(6)[2::-1]
_CHANGES = np.vstack([np.add(*_MIRRORED), np.subtract(*_MIRRORED)]) / np.sqrt(2)
LOG_SLOPES = np.pad(_CHANGES.cumsum(axis=1), [(0, 0), (1, 0)])
LOG_SLOPES -= LOG_SLOPES @ softmax(-(np.linspace(-2.4, 2.4, 7) ** 2) / 2)[:, None]


def _line(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Values of u that are close together in the middle and reach far, and their spacing."""
    u = np.sinh(np.linspace(-4.5, 4.5, count))
    return u, np.sqrt(1 + u**2)


LINE, SPACING = _line(181)


def _basis(u: Array) -> tuple[Array, Array, Array]:
    """What each of the slopes adds to g, and to its first two derivatives: (slope, node)."""
    xp, knots = namespace(u), KNOTS[:, None].astype(u.dtype)
    past = (u - knots) / WIDTH
    ramps = WIDTH * (xp.logaddexp(0, past) - np.logaddexp(0, -knots / WIDTH))
    steps = (1 + xp.tanh(past / 2)) / 2
    rows = (u, ramps), (1 + 0 * u, steps), (0 * u, steps * (1 - steps) / WIDTH)
    value, first, second = (
        -xp.diff(xp.concat([whole[None], each, 0 * u[None]]), axis=0) for whole, each in rows
    )
    return value, first, second


_ON_LINE = _basis(LINE)


def _moments(slopes: Array) -> tuple[Array, Array, Array]:
    """The mean and SD of u, and the weights of `LINE`."""
    xp = namespace(slopes)
    weights = xp.exp(-((slopes @ _ON_LINE[0]) ** 2) / 2) * (slopes @ _ON_LINE[1]) * SPACING
    weights = weights / weights.sum(axis=-1, keepdims=True)
    mean = (weights * LINE).sum(axis=-1, keepdims=True)
    return mean, xp.sqrt((weights * (LINE - mean) ** 2).sum(axis=-1, keepdims=True)), weights


@dataclass(frozen=True)
class Flexible:
    """Its parameters are all 0 for a normal trait. The first three skew it."""

    name: ClassVar = "shape"
    units: ClassVar = np.ones(len(KNOTS))

    def value(self, parameters: Array) -> Array:
        return parameters

    def parameters(self, value: Array) -> Array:
        return value

    def reflected(self, signs: np.ndarray) -> np.ndarray:
        return np.where(KNOTS < 0, signs, 1)

    def offsets(self, value: Array) -> Array:
        return 0 * value[..., :1]

    def skewness(self, value: np.ndarray) -> np.ndarray:
        mean, sd, weights = _moments(np.exp(value @ LOG_SLOPES))
        return (weights * ((LINE - mean) / sd) ** 3).sum(axis=-1, keepdims=True)

    def code(self, constant: Constant) -> list[str]:
        """The lines of the NumPyro program that turn a standard normal ``z`` into the trait."""
        knots = constant("KNOTS", KNOTS.round(9))
        return [
            'shape = numpyro.deterministic("shape", shape_free)',
            f"slopes = jnp.exp(shape @ {constant('LOG_SLOPES', LOG_SLOPES.round(9))})",
            "u = np.sinh(np.linspace(-4, 4, 801))",
            f"ramps = np.logaddexp(0, (u - {knots}[:, None]) / {WIDTH})",
            f"g = slopes[0] * u + jnp.diff(slopes) @ ({WIDTH} * (ramps - ramps[:, [400]]))",
            "weights_of_u = jax.nn.softmax(-(g**2) / 2 + jnp.log(jnp.gradient(g)))",
            "u = u - weights_of_u @ u",
            "z = jnp.interp(z, g, u / jnp.sqrt(weights_of_u @ u**2))",
        ]

    def tilt(self, value: Array, factor: Array) -> Shape:
        slopes = namespace(value).exp(value @ LOG_SLOPES)
        return Shape(namespace(value).concat([slopes, *_moments(slopes)[:2]], axis=-1))


class Shape(Tilt):
    """The parameters are the slopes of g between the knots, and the mean and SD of u."""

    def _split(self, nodes: Array) -> tuple[Array, tuple[Array, Array, Array], Array]:
        """The slopes, the basis at the `nodes` (1, node), and the SD."""
        own = self.parameters[0].astype(nodes.dtype)
        return own[:-2], _basis(own[-2] + own[-1] * nodes[0]), own[-1]

    def log_ratio(self, nodes: Array, covariates: Array) -> Array:
        if nodes.ndim == 3:
            return self.log_ratio(nodes.reshape(1, -1), covariates).reshape(len(nodes), -1).T
        slopes, (value, first, _), sd = self._split(nodes)
        log_slope = namespace(slopes).log(sd * slopes @ first)
        return ((nodes[0] ** 2 - (slopes @ value) ** 2) / 2 + log_slope)[:, None]

    def scores(self, nodes: Array, covariates: Array) -> Array:
        slopes, (value, first, second), sd = self._split(nodes)
        xp, g, slope = namespace(slopes), slopes @ value, slopes @ first
        along = slopes @ second / slope - g * slope
        return xp.concat([first / slope - g * value, xp.stack([along, along * nodes[0] + 1 / sd])])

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

    def information(self, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        mean, sd, weights = _moments(self.parameters[0, :-2])
        scores = self.scores((LINE[None] - mean) / sd, covariates)
        return scores * weights @ scores.T * counts.sum()

    def means(self, covariates: Array) -> Array:
        return np.zeros((1, covariates.shape[1]), np.float32)

    def spread(self, covariates: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.abs(self.drawn(np.array([[-5.0, 5]]), covariates) / 5).max(axis=1, initial=1)

    def drawn(self, normal: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        (*slopes, mean, sd), (u, _) = self.parameters[0], _line(2001)
        return (np.interp(normal, slopes @ _basis(u)[0], u) - mean) / sd


class Distribution:
    """A `Shape`, with the methods of a SciPy distribution."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def logpdf(self, x: Any) -> np.ndarray:
        nodes = np.asarray(x, float).reshape(1, -1)
        logs = self.shape.log_ratio(nodes, nodes[:0]).T - (nodes**2 + np.log(2 * np.pi)) / 2
        return logs.reshape(np.shape(x))

    def pdf(self, x: Any) -> np.ndarray:
        return np.exp(self.logpdf(x))

    def ppf(self, share: Any) -> np.ndarray:
        return self.shape.drawn(ndtri(share), np.zeros((0, 1)))

    def isf(self, share: Any) -> np.ndarray:
        return self.shape.drawn(-ndtri(share), np.zeros((0, 1)))
