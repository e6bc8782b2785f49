"""Distributions of the trait as weighted nodes: priors for scores, and weights for distances."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import norm, rv_continuous

from irtmagic.errors import SpecError
from irtmagic.model.arguments import numbers
from irtmagic.model.metric import Metric


class Continuous(Protocol):
    """A continuous SciPy distribution, such as ``scipy.stats.norm(0, 1)``."""

    def pdf(self, x: np.ndarray, /) -> ArrayLike:
        """The density at `x`."""


type DistributionLike = Continuous | np.ndarray
"""A distribution, or the nodes and weights that `quadrature` makes."""

_USAGE = (
    "a continuous SciPy distribution, such as scipy.stats.norm(0, 1), or the nodes and weights "
    "that irt.quadrature() makes"
)


def quadrature(
    distribution: Continuous | None = None, lower: float = -4, upper: float = 4, nodes: int = 33
) -> np.ndarray:
    """Evenly spaced nodes and their weights, as two columns: flexmet's ``int_mat``.

    Parameters
    ----------
    distribution : SciPy distribution, optional
        By default the standard normal.
    lower, upper : float
        The first node and the last.
    nodes : int
        How many there are.

    Returns
    -------
    ndarray (node, 2)
        The nodes, and weights that sum to 1.

    Examples
    --------
    With no arguments these are the nodes of flexmet's EAP scores:

    >>> bank.score(ecpe.responses, prior=irt.quadrature())
    """
    whole = isinstance(nodes, int | np.integer) and 2 <= nodes <= 100_000
    if not (whole and -np.inf < lower < upper < np.inf):
        raise SpecError(
            "quadrature takes 2 to 100,000 nodes, from a finite lower to a higher upper."
        )
    if distribution is not None and not hasattr(distribution, "pdf"):
        raise SpecError("give a continuous SciPy distribution, such as scipy.stats.norm(0, 1).")
    points = np.linspace(lower, upper, nodes)
    weights = softmax(-(points**2) / 2) if distribution is None else distribution.pdf(points)
    return np.column_stack(_listed(np.c_[points, weights], "the distribution"))


def require_population(metric: Metric) -> None:
    """Refuse to use a default prior that a table of items has shown not to be meant."""
    if not metric.population.is_known:
        raise SpecError(
            "the table of these items does not say how the trait is distributed, and it need not "
            "be standard normal, as with Rasch items, T scores or a flexible shape. "
            "Give its mean and SD, as in bank.with_population(mean=50, sd=10). ML and "
            "WLE scores need neither."
        )


def log_population(z: np.ndarray, metric: Metric) -> np.ndarray:
    """The population's log density, but for a constant, at `z` SDs from its mean."""
    shape = metric.population.shape
    return -(z**2) / 2 if shape is None else np.maximum(shape.logpdf(z), -690)


def population_quantiles(metric: Metric, count: int) -> np.ndarray:
    """Values on the metric that each stand for an equal share of its population."""
    require_population(metric)
    return Population(metric).ppf((np.arange(count) + 0.5) / count)


class Population(rv_continuous):
    """A metric's population as a SciPy distribution on that metric, before any limits.

    That of several groups is their mixture, of which the prior of scores has only the mean and SD.
    """

    def __init__(self, metric: Metric, **options: Any) -> None:
        super().__init__(**options)
        self._metric, self._shape = metric, metric.population.shape or norm
        self._shares, self._means, self._sds = np.transpose(metric.population.parts or [(1, 0, 1)])

    def _updated_ctor_param(self) -> dict[str, Any]:  # which SciPy copies a distribution by
        return super()._updated_ctor_param() | {"metric": self._metric}

    def _standard(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (mean, sd, *_), (z, slope) = self._metric.population, self._metric.to_normal.with_slope(x)
        return (z - mean) / sd, slope / sd

    def _in_groups(self, z: np.ndarray) -> np.ndarray:
        return (z[..., None] - self._means) / self._sds

    def _below(self, z: np.ndarray) -> np.ndarray:
        scores = np.linspace(-7, 7, 2801)
        own = np.interp(self._in_groups(z), self._shape.ppf(ndtr(scores)), scores)
        return ndtr(own) @ self._shares

    def _pdf(self, x: np.ndarray) -> np.ndarray:
        z, slope = self._standard(x)
        return self._shape.pdf(self._in_groups(z)) @ (self._shares / self._sds) * slope

    def _cdf(self, x: np.ndarray) -> np.ndarray:
        return self._below(self._standard(x)[0])

    def _ppf(self, share: np.ndarray) -> np.ndarray:
        z = np.sinh(np.linspace(-3.5, 3.5, 4001))
        scores = ndtri(self._below(z).clip(1e-13, 1 - 1e-13))
        return self._metric.of_population(np.interp(ndtri(share), scores, z))

    def _munp(self, order: int) -> float:
        scores = np.linspace(-6, 6, 1201)
        return float(softmax(-(scores**2) / 2) @ self._ppf(ndtr(scores)) ** order)


def from_normal(given: Any, metric: Metric) -> Callable[[np.ndarray], np.ndarray] | None:
    """The map from standard normal scores to the distribution `given`; None for listed nodes.

    Even steps in those scores suit every distribution, whatever its bounds, scale and tails. The
    metric's own population is stepped through in SDs, and weighted by `log_population`.
    """
    if given is None:
        return metric.of_population
    if not hasattr(given, "pdf"):
        return None
    below, above = (given.ppf, given.isf) if hasattr(given, "ppf") else (given.icdf, given.iccdf)

    def quantiles(z: np.ndarray) -> np.ndarray:
        if np.shape(middle := below(0.5)) != () or np.isnan(middle):
            raise SpecError("this distribution's parameters are not valid single numbers.")
        return np.where(z < 0, below(ndtr(z)), above(ndtr(-z)))

    return quantiles


def weighted_nodes(
    given: Any, metric: Metric, name: str, reach: float = 4.0, count: int = 1000
) -> tuple[np.ndarray, np.ndarray]:
    """Ascending nodes, and weights that sum to 1, for `given` or else the metric's population."""
    quantiles = from_normal(given, metric)
    if quantiles is None:
        if not np.iterable(given) or isinstance(given, str):
            raise SpecError(f"{name} must be {_USAGE}.")
        nodes, weights = _listed(numbers(given, name), name)
        return nodes[weights > 0], weights[weights > 0]
    z = np.linspace(-reach, reach, count)
    return quantiles(z), softmax(log_population(z, metric) if given is None else -(z**2) / 2)


def _listed(table: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    if table.ndim != 2 or table.shape[1] != 2:
        raise SpecError(f"{name} must be {_USAGE}.")
    nodes, weights = table[np.argsort(table[:, 0])].T
    if not (np.isfinite(table).all() and (weights >= 0).all() and weights.sum() > 0):
        raise SpecError(f"{name} needs finite weights at its nodes, none negative and not all 0.")
    return nodes, weights / weights.sum()
