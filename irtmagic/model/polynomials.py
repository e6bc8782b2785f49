"""Monotone polynomials, and the two sets of free parameters that make them.

Coefficients are those of the powers 1, 2, ... (b1, b2, ...) along the last axis. The constant has
no bearing on monotonicity and is kept apart. See Feuerstahler, doi:10.3390/psych3030031.
"""

import numpy as np
from numpy.polynomial import polynomial as power

from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.table import Block
from irtmagic.spec import parse_prior
from irtmagic.spec.priors import PAPER_PRIORS

GUIDE_PRIORS = {name: parse_prior(PAPER_PRIORS[name]) for name in ("xi", "omega", "alpha", "tau")}
ROUNDING = 1e-6  # a slope that touches zero may dip this far, relative to its terms, once printed
TOUCHING = 3e-4  # the least slope, as a share of the greatest


def greek_coefficients(omega: Array, alpha: Array, exp_tau: Array) -> Array:
    """Coefficients (..., 2K + 1) from `omega` (...), `alpha` (..., K) and `exp_tau` (..., K).

    The derivative is ``exp(omega) * prod(1 - 2 alpha theta + (alpha**2 + exp_tau) theta**2)``.
    """
    xp = namespace(alpha)
    derivative = xp.exp(omega)[..., None]
    for h in range(alpha.shape[-1]):
        a, spread = alpha[..., h], exp_tau[..., h]
        derivative = _product(derivative, xp.stack([xp.ones_like(a), -2 * a, a**2 + spread], -1))
    return _integral(derivative)


def square_coefficients(real: Array, imaginary: Array) -> Array:
    """Coefficients (..., 2K + 1) of the integral of ``|q(theta)|**2``.

    `real` and `imaginary` (..., K + 1) are the coefficients of q, lowest power first. Every
    monotone polynomial has this form, those whose slope touches zero included.
    """
    return _integral(_product(real, real) + _product(imaginary, imaginary))


def greek_parameters(coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Omega, alpha (K,) and tau (K,) of one monotone polynomial's `coefficients` (2K + 1,).

    The pairs come by falling alpha, followed by neutral ones: alpha 0 and tau minus infinity.
    """
    alpha, tau = np.zeros(len(coefficients) // 2), np.full(len(coefficients) // 2, -np.inf)
    derivative = np.trim_zeros(coefficients * np.arange(1.0, len(coefficients) + 1), "b")
    if not derivative.size:
        return -np.inf, alpha, tau
    if derivative[0] <= 0:  # flat at theta = 0, which the Greek form reaches only in the limit
        derivative[0] = 1e-14 * np.abs(derivative).max()
    # The reciprocals of the derivative's roots are alpha ± i exp(tau / 2). Real ones are double,
    # though rounding parts them a little.
    roots = np.roots(derivative)
    real = np.sort(roots[roots.imag == 0].real)
    pairs = np.sort(np.r_[roots[roots.imag > 0], (real[:-1:2] + real[1::2]) / 2])[::-1]
    with np.errstate(divide="ignore"):
        alpha[: len(pairs)], tau[: len(pairs)] = pairs.real, 2 * np.log(pairs.imag)
    return float(np.log(derivative[0])), alpha, tau


def is_monotone(coefficients: np.ndarray) -> bool:
    """Whether one polynomial never falls, anywhere on the real line."""
    derivative = np.trim_zeros(coefficients * np.arange(1.0, len(coefficients) + 1), "b")
    if not derivative.size:
        return True
    if derivative[-1] < 0 or len(derivative) % 2 == 0:
        return False
    turns = power.polyroots(power.polyder(derivative)).real
    turns = turns.clip(-reach(derivative), reach(derivative))
    terms = power.polyval(np.abs(turns), np.abs(derivative))
    return bool((power.polyval(turns, derivative) >= -ROUNDING * terms).all())


def degrees(coefficients: np.ndarray) -> np.ndarray:
    """The degree (...) of each polynomial; a flat one counts as a line."""
    return np.where(coefficients != 0, np.arange(1, coefficients.shape[-1] + 1), 1).max(axis=-1)


def reach(coefficients: np.ndarray, digits: int = 80) -> float:
    """How far from zero these polynomials' terms stay within so many `digits`."""
    sizes = np.log10(np.maximum(np.abs(coefficients), 1e-300))
    return float(10 ** min(((digits - sizes) / np.arange(1, sizes.shape[-1] + 1)).min(), 80))


class MonotonePolynomials:
    """The blocks of items' polynomials of these `k`, whose coefficients are called `name`.

    In the `greek` form, which priors need, the parameters are omega, alpha and tau. Otherwise they
    are the coefficients, and their coordinates are the complex coefficients of a polynomial whose
    squared modulus is the derivative. That gives the same curves without the Greek form's false
    optima, and a slope can touch zero at finite values. Unless the polynomials are `scaled`, their
    slope at zero is 1.
    """

    def __init__(self, k: np.ndarray, name: str, greek: bool, scaled: bool) -> None:
        self.k, self.name, self.greek, self.scaled = k, name, greek, scaled
        self.pairs = np.arange(k.max()) < k[:, None]
        self.powers = np.arange(2 * k.max() + 1) <= 2 * k[:, None]

    def blocks(self, equal: np.ndarray) -> dict[str, Block]:
        """The slopes at zero are one parameter where `equal` (item, 1) is 0."""
        if not (self.scaled or self.k.any()):
            return {}
        if self.greek:
            return {
                "omega": Block("", np.full(equal.shape, self.scaled), equal=equal),
                "alpha": Block("pair", self.pairs),
                "tau": Block("pair", self.pairs, -np.inf),
            }
        first = np.arange(self.powers.shape[1]) == 0
        exists = self.powers & (self.scaled | ~first)
        return {self.name: Block("power", exists, 1.0 * first, equal=np.where(first, equal, -1))}

    def of_greek(self, values: Values) -> Array:
        exp_tau = namespace(values["tau"]).exp(values["tau"])
        return greek_coefficients(values["omega"][..., 0], values["alpha"], exp_tau)

    def of_complex(self, cells: Array) -> Array:
        """Coefficients from cells that hold q's constant, then real and imaginary parts in turn."""
        xp, constant = namespace(cells), cells[..., :1]
        real, imaginary = [constant, cells[..., 1::2]], [0 * constant, cells[..., 2::2]]
        return square_coefficients(xp.concat(real, axis=-1), xp.concat(imaginary, axis=-1))

    def to_greek(self, coefficients: np.ndarray) -> Values:
        """The inverse of `of_greek`, at one point."""
        omega = np.log(np.maximum(coefficients[:, :1], 1e-300))
        alpha, tau = np.zeros(self.pairs.shape), np.full(self.pairs.shape, -np.inf)
        for item in np.flatnonzero(self.k):
            omega[item], alpha[item], tau[item] = greek_parameters(coefficients[item])
        return {"omega": omega, "alpha": alpha, "tau": tau}

    def to_complex(self, coefficients: np.ndarray) -> np.ndarray:
        """An inverse of `of_complex`, at one point."""
        greek = self.to_greek(coefficients)
        q = np.exp(greek["omega"] / 2) * np.eye(1, self.pairs.shape[1] + 1, dtype=complex)
        for root in (greek["alpha"] + 1j * np.exp(greek["tau"] / 2)).T:
            q[:, 1:] -= root[:, None] * q[:, :-1]
        return np.delete(q.view(float), 1, axis=1)

    def touching(self, coefficients: np.ndarray) -> np.ndarray:
        """Which items' slope touches zero, at infinity or before: the edge of what is monotone."""
        angle = np.linspace(-np.pi / 2, np.pi / 2, 721)[:, None, None]
        powers = np.arange(coefficients.shape[1])
        rest = np.maximum(2 * self.k[:, None] - powers, 0)
        terms = (2 * np.sin(angle)) ** powers * np.cos(angle) ** rest
        slopes = (coefficients * (powers + 1) * terms).sum(axis=-1)  # at 2 tan(angle), rescaled
        return slopes.min(axis=0) < TOUCHING * slopes.max(axis=0)


def _product(left: Array, right: Array) -> Array:
    """The product of two polynomials whose coefficients start at the constant."""
    xp, width = namespace(left), right.shape[-1]
    zeros = xp.zeros((*left.shape[:-1], width - 1), left.dtype)  # NumPy's `pad` is slow
    return sum(
        xp.concat([zeros[..., :shift], left, zeros[..., shift:]], axis=-1) * right[..., shift, None]
        for shift in range(width)
    )


def _integral(derivative: Array) -> Array:
    return derivative / np.arange(1, derivative.shape[-1] + 1, dtype=derivative.dtype)
