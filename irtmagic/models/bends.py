"""The coordinates of items' monotone polynomials: a scale, and a pair for each step of k."""

from collections.abc import Mapping

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.model import Entries, Model, Values
from irtmagic.models.polynomials import greek_coefficients, square_coefficients
from irtmagic.spec import Prior

TOUCHING = 3e-4  # the least slope, as a share of the greatest


class Bends:
    """Polynomials of these `k`, whose cells (..., item, column) hold the pairs in turn.

    Under a prior on omega, alpha or tau, those are the scale and the pairs. Otherwise they are the
    complex coefficients of a polynomial whose squared modulus is the derivative: the same curves,
    without the Greek form's false optima, and with a slope that touches zero at finite values.
    """

    def __init__(self, k: np.ndarray, priors: Mapping[str, Prior]) -> None:
        self.k = k
        self.greek = bool(priors.keys() & {"omega", "alpha", "tau"})
        self.pairs = np.arange(k.max()) < k[:, None]
        self.powers = np.arange(2 * k.max() + 1) <= 2 * k[:, None]

    def parts(self, cells: Array) -> Entries:
        """The parameters among `cells` that take a prior."""
        if not self.greek:
            return {}
        return {"alpha": (cells[..., ::2], self.pairs), "tau": (cells[..., 1::2], self.pairs)}

    def coefficients(self, cells: Array, values: Values, scale: Array | None = None) -> Array:
        """Coefficients (..., item, power), with a slope of 1 at zero if there is no `scale`."""
        xp = namespace(cells)
        if scale is None:
            scale = xp.full((*cells.shape[:-1], 1), 0 if self.greek else 1, dtype=cells.dtype)
        if self.greek:
            spread = xp.where(self.pairs, xp.exp(values["tau"]), 0)
            return greek_coefficients(scale[..., 0], values["alpha"], spread)
        real, imaginary = [scale, cells[..., ::2]], [0 * scale, cells[..., 1::2]]
        return square_coefficients(xp.concat(real, axis=-1), xp.concat(imaginary, axis=-1))

    def slight(self, model: Model, lean: float, scale: np.ndarray | float = 1.0) -> np.ndarray:
        """Cells that bend a little, the way that `lean` points. No two pairs are alike."""
        cells, order = np.zeros(self.powers[:, 1:].shape), np.arange(self.pairs.shape[1])
        if self.greek:
            cells[:, ::2] = model.unconstrained("alpha", 0.3 * lean + 0.03 * order)
            cells[:, 1::2] = model.unconstrained("tau", np.full(len(order), -3.0))
        else:
            size = 0.1 * scale / 3.0**order
            cells[:, ::2], cells[:, 1::2] = lean * size, size
        return cells

    def touching(self, coefficients: np.ndarray) -> np.ndarray:
        """Which items' slope touches zero, at infinity or before: the edge of what is monotone."""
        angle = np.linspace(-np.pi / 2, np.pi / 2, 721)[:, None, None]
        power = np.arange(coefficients.shape[1])
        terms = (2 * np.sin(angle)) ** power * np.cos(angle) ** np.maximum(
            2 * self.k[:, None] - power, 0
        )
        slopes = (coefficients * (power + 1) * terms).sum(axis=-1)  # at 2 tan(angle), tamed
        return slopes.min(axis=0) < TOUCHING * slopes.max(axis=0)

    def drawn(self, values: Values) -> Values:
        """Alpha and tau, neutral where an item has fewer pairs."""
        return {"alpha": values["alpha"], "tau": np.where(self.pairs, values["tau"], -np.inf)}
