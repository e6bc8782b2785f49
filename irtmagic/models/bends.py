"""The coordinates of items' monotone polynomials: a scale, and a pair for each step of k."""

from collections.abc import Mapping
from copy import copy

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.model import Entries, Model, Values
from irtmagic.models.polynomials import greek_coefficients, square_coefficients
from irtmagic.spec import Prior


class Bends:
    """Polynomials of these `k`, whose cells (..., item, column) hold the pairs in turn.

    Under a prior on omega, alpha or tau, those are the scale and the pairs. Otherwise they are the
    complex coefficients of a polynomial whose squared modulus is the derivative: the same curves,
    without the Greek form's false optima, and with a slope that touches zero at finite values.
    When `direct`, the cells are the coefficients themselves, monotone or not.
    """

    def __init__(self, k: np.ndarray, priors: Mapping[str, Prior], direct: bool = False) -> None:
        self.k, self.direct = k, direct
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
        if self.direct:
            return xp.concat([scale, cells], axis=-1)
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

    def made_direct(
        self, model: Model, coordinates: np.ndarray, coefficients: np.ndarray
    ) -> tuple[Model, np.ndarray]:
        """`Model.unbounded`, for a model whose last columns stand for these `coefficients`."""
        if self.greek:
            return model, coordinates
        cells, shared = model.split(coordinates)
        cells[:, cells.shape[1] - coefficients.shape[1] :] = coefficients
        twin = copy(model)
        vars(twin)["bends"] = Bends(self.k, {}, direct=True)
        return twin, np.concatenate([cells[model.free], shared])

    def drawn(self, values: Values) -> Values:
        """Alpha and tau, neutral where an item has fewer pairs."""
        return {"alpha": values["alpha"], "tau": np.where(self.pairs, values["tau"], -np.inf)}
