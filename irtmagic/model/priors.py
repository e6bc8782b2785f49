"""Priors as densities, and the maps from the real line to their supports."""

from collections.abc import Callable
from functools import lru_cache
from inspect import signature
from typing import Any

import numpy as np

from irtmagic.model.arrays import Array, namespace
from irtmagic.spec import Prior

Support = tuple[float, float]
REAL: Support = (-np.inf, np.inf)
POSITIVE: Support = (0.0, np.inf)
EXACT = 1e-14  # the margin from a bound that changes no value
ROOMY = 0.1  # the margin from which a search can start


def distribution(prior: Prior) -> Any:
    """The NumPyro distribution that `prior` stands for."""
    import numpyro.distributions

    if prior.custom is not None:
        return prior.custom
    return getattr(numpyro.distributions, prior.name)(**prior.arguments, validate_args=False)


@lru_cache(maxsize=64)
def _compiled_density(prior: Prior) -> Any:
    import jax

    return jax.jit(lambda values: distribution(prior).log_prob(values))


def constructor(prior: Prior) -> dict[str, float] | None:
    """The keywords from which ``numpyro.distributions`` rebuilds `prior`, if numbers can."""
    if prior.custom is None:
        return prior.arguments
    import numpyro.distributions

    kind = type(prior.custom)
    keywords = set(signature(kind.__init__).parameters) - {"self", "validate_args"}
    is_numpyros = getattr(numpyro.distributions, prior.name, None) is kind
    if not is_numpyros or keywords != set(kind.arg_constraints):
        return None
    return {name: float(getattr(prior.custom, name)) for name in kind.arg_constraints}


def _normal(values: Array, loc: Array = 0, scale: Array = 1, **bounds: float) -> Array:
    return -(((values - loc) / scale) ** 2) / 2


def _beta(values: Array, concentration1: Array, concentration0: Array) -> Array:
    xp = namespace(values)
    above, below = (xp.log(xp.maximum(side, 1e-30)) for side in (values, 1 - values))
    return (concentration1 - 1) * above + (concentration0 - 1) * below


# The defaults' families. They compile nothing, and their arguments can be traced.
CLOSED_FORMS: dict[str, Callable[..., Array]] = {
    "Normal": _normal,
    "HalfNormal": _normal,
    "TruncatedNormal": _normal,
    "Beta": _beta,
}


def has_closed_form(prior: Prior) -> bool:
    return prior.custom is None and prior.name in CLOSED_FORMS


def log_density(prior: Prior, values: Array) -> Array:
    """Log density of each value up to a constant, in the library and precision of `values`."""
    if has_closed_form(prior):
        return CLOSED_FORMS[prior.name](values, **prior.arguments)
    if not isinstance(values, np.ndarray):
        return distribution(prior).log_prob(values)
    import jax

    block = 2048  # one shape, so one compilation
    padded = np.resize(values, (-(-values.size // block), block))
    with jax.enable_x64(True):
        density = np.concatenate([_compiled_density(prior)(row) for row in padded])
    return density[: values.size].reshape(values.shape)


def constrain(coordinates: Array, support: Support, width: float = 1.0) -> tuple[Array, Array]:
    """Map real numbers into `support`; return the values and the log of the map's derivative.

    A single bound is a softplus that bends over about `width`. Unlike ``exp``, it leaves the
    values beyond the bend as they are, so a posterior that is near normal stays so.
    """
    xp = namespace(coordinates)
    low, high = support
    if support == REAL:
        return coordinates, xp.zeros_like(coordinates)
    if np.isfinite(low) and np.isfinite(high):
        below, above = xp.logaddexp(0, -coordinates), xp.logaddexp(0, coordinates)
        return low + (high - low) * xp.exp(-below), np.log(high - low) - below - above
    bound, side = (low, 1) if np.isfinite(low) else (high, -1)
    inward = side * (coordinates - bound) / width
    distance = xp.logaddexp(0, inward)
    return bound + side * width * distance, inward - distance


def unconstrain(
    values: np.ndarray, support: Support, width: float = 1.0, margin: float = EXACT
) -> np.ndarray:
    """The inverse of `constrain`. Values are first moved so far inside the `support`."""
    low, high = support
    if support == REAL:
        return values
    if np.isfinite(low) and np.isfinite(high):
        share = np.clip((values - low) / (high - low), margin / 10, 1 - margin / 10)
        return np.log(share / (1 - share))
    bound, side = (low, 1) if np.isfinite(low) else (high, -1)
    distance = np.maximum(side * (values - bound) / width, margin)
    return bound + side * width * (distance + np.log(-np.expm1(-distance)))
