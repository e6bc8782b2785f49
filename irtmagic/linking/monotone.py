"""The monotone polynomial whose values at given points minimise a loss."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.optimize import minimize

Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From the values (point,) to the loss, its gradient, and its curvature at each point."""


def monotone_fits(x: np.ndarray, loss: Loss, start: Chebyshev) -> Iterator[Chebyshev]:
    """The best polynomials of degree 1, 3, 5, ..., beginning from the rising line `start`.

    Each is a constant plus the integral of ``|q|**2``, as in `square_coefficients`, but in
    Chebyshev's basis on the domain of `start`, which stays well conditioned at high degrees.
    """
    shift, factor = start.mapparms()
    constant, slope = map(float, start.coef[:2])
    q = np.array([[slope**0.5], [0.0]])
    for k in count():
        products = _integrated_products(k)
        forms = np.tensordot(chebyshev.chebvander(shift + factor * x, 2 * k + 1), products, 1)
        if k:  # off the saddle point on which the last degree's solution lies
            q = np.c_[q, np.linalg.norm(q) * np.array([0.01, 0.1])]
        constant, q = _minimum(forms, loss, constant, q)
        yield Chebyshev(np.einsum("dij,ri,rj->d", products, q, q), start.domain) + constant


def rising_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Chebyshev:
    """The line with the mean and the SD of `y`, on the range of `x`: a start for any fit."""
    means = [weights @ values for values in (x, y)]
    slope = np.sqrt(max(weights @ (y - means[1]) ** 2, 1e-4) / (weights @ (x - means[0]) ** 2))
    line = Chebyshev([means[1] - slope * means[0], slope])
    return line.convert(domain=[x.min(), x.max()])


def _minimum(
    forms: np.ndarray, loss: Loss, constant: float, q: np.ndarray
) -> tuple[float, np.ndarray]:
    """Newton's method, for the values ``constant + sum(part @ forms @ part for part in q)``."""

    @lru_cache(maxsize=2)
    def at(*parameters: float) -> tuple[float, np.ndarray, np.ndarray]:
        flat = np.array(parameters[1:])
        halves = np.einsum("nij,rj->nri", forms, flat.reshape(q.shape)).reshape(len(forms), -1)
        value, gradient, curvature = loss(parameters[0] + halves @ flat)
        jacobian = np.c_[np.ones(len(forms)), 2 * halves]
        hessian = (jacobian.T * curvature) @ jacobian
        hessian[1:, 1:] += np.kron(np.eye(2), 2 * np.tensordot(gradient, forms, 1))
        return value, gradient @ jacobian, hessian

    found = minimize(
        lambda p: at(*p)[:2],
        np.r_[constant, q.ravel()],
        jac=True,
        hess=lambda p: at(*p)[2],
        method="trust-ncg",
        options={"gtol": 1e-11, "maxiter": 500},
    ).x
    return found[0], found[1:].reshape(q.shape)


def _integrated_products(k: int) -> np.ndarray:
    """Chebyshev coefficients (2k + 2, i, j) of the integral from 0 of T_i T_j."""
    i, j = np.indices((k + 1, k + 1))
    unit = np.eye(2 * k + 1)
    return chebyshev.chebint((unit[:, i + j] + unit[:, abs(i - j)]) / 2)
