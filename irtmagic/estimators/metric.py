"""The sampler's metric: a `scale` matrix under which the posterior is near standard normal."""

from collections.abc import Callable

import numpy as np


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


def _balance(spread: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The geometric mean of the covariance `spread` and the inverse of `curvature`."""
    root = _apply(curvature, np.sqrt)
    inverse = np.linalg.inv(root)
    return inverse @ _apply(root @ spread @ root, np.sqrt) @ inverse


def _apply(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    sizes, axes = np.linalg.eigh(matrix)
    return (axes * function(sizes)) @ axes.T
