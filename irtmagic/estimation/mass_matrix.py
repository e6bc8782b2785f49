"""The sampler's mass matrix, as a `scale` under which the posterior is near standard normal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

SLOW = 0.3  # the correlation of successive draws
MOST_SLOW = 20
MOST_STRETCH = 1.8


def first_scale(information: np.ndarray) -> np.ndarray:
    """The scale from the curvature at the mode, which a flat direction leaves to the prior."""
    return _apply(information, lambda size: np.maximum(np.abs(size), 1) ** -0.5)


def rescaling(positions: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, float]:
    """The change of scale that draws (draw, size) call for, and its largest stretch or squeeze.

    It makes the positions and the gradients equally spread, as they are for a standard normal.
    For a posterior that is normal their sampling errors cancel, so few draws are needed.
    """
    count, size = positions.shape
    centred = [sample - sample.mean(axis=0) for sample in (positions, gradients)]
    basis = np.linalg.qr(np.vstack(centred).T).Q
    identity, trust = np.eye(basis.shape[1]), 10 + size / 2
    spread, curvature = (
        ((sample @ basis).T @ (sample @ basis) + trust * identity) / (count + trust)
        for sample in centred
    )
    root = _apply(_balance(spread, curvature), np.sqrt)
    change = np.eye(size) + basis @ (root - identity) @ basis.T
    return change, float(np.exp(np.abs(np.log(np.linalg.eigvalsh(root))).max()))


def stretching_slow_directions(coordinates: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The change of `scale` that lengthens the steps in which draws (chain, draw, size) are slow.

    A trajectory ends when most directions have turned, which is too soon for a skewed or
    two-peaked few. Stretching those few costs the step size little.
    """
    centred = coordinates - coordinates.mean(axis=(0, 1))
    lagged = (centred[:, 1:] * centred[:, :-1]).mean(axis=(0, 1)) / (
        centred.var(axis=(0, 1)) + 1e-12
    )
    slow = np.argsort(-lagged)[: min((lagged > SLOW).sum(), MOST_SLOW)]
    if not slow.size:
        return np.eye(len(scale))
    slowest = centred[..., slow]
    together = np.einsum("cdi,cdj->ij", slowest, slowest)
    successive = np.einsum("cdi,cdj->ij", slowest[:, 1:], slowest[:, :-1])
    ridge = 1e-9 * np.eye(len(slow))
    correlations, mixes = eigh((successive + successive.T) / 2, together + ridge)
    directions = scale[slow].T @ mixes
    directions /= np.linalg.norm(directions, axis=0)
    correlations = np.clip(correlations, 0, 0.99)
    stretch = np.minimum(np.sqrt((1 + correlations) / (1 - correlations)), MOST_STRETCH)
    return np.eye(len(scale)) + (directions * (stretch - 1)) @ directions.T


def _balance(spread: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The geometric mean of the covariance `spread` and the inverse of `curvature`."""
    root = _apply(curvature, np.sqrt)
    inverse = np.linalg.inv(root)
    return inverse @ _apply(root @ spread @ root, np.sqrt) @ inverse


def _apply(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    sizes, axes = np.linalg.eigh(matrix)
    return (axes * function(sizes)) @ axes.T
