"""Derivatives with respect to a model's coordinates, without automatic differentiation.

The costly part, from items to likelihood, has its gradient in closed form. The cheap part, from
coordinates to items, is differenced, one column of cells at a time.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from irtmagic.models.items import Items
from irtmagic.models.model import Model

STEP = 1e-5


class Linearised(NamedTuple):
    """A model near a point. A direction is a column of cells or a shared coordinate."""

    coordinates: np.ndarray
    items: Items
    log_prior: np.ndarray  # (item,)
    d_items: np.ndarray  # (direction, item, packed parameter)
    d_prior: np.ndarray  # (direction, item)

    def pull(self, gradient: np.ndarray) -> np.ndarray:
        """The objective's derivatives (direction, item), given the packed items' `gradient`."""
        return (self.d_items * gradient).sum(axis=-1) + self.d_prior


class ChainRule:
    """The chain rule between a model's coordinates and its items.

    With `jacobian` the prior is a density of the coordinates, as a sampler sees it; without, of
    the parameters, whose mode is the MAP estimate.
    """

    def __init__(self, model: Model, jacobian: bool = False) -> None:
        self.model, self.jacobian = model, jacobian
        columns = model.free.shape[1]
        direction = np.concatenate([np.nonzero(model.free)[1], columns + np.arange(model.shared)])
        self.directions = np.arange(columns + model.shared)[:, None] == direction
        self._shifts = np.zeros((1 + 2 * len(self.directions), model.size))
        self._shifts[1::2], self._shifts[2::2] = STEP * self.directions, -STEP * self.directions

    def _at(self, coordinates: np.ndarray) -> tuple[Items, np.ndarray]:
        point = self.model.point(coordinates)
        prior = self.model.log_prior(point) + self.jacobian * point.log_jacobian
        return self.model.items(point.values), prior

    def linearised(self, coordinates: np.ndarray) -> Linearised:
        items, prior = self._at(coordinates + self._shifts)
        d_items, d_prior = (
            (array[1::2] - array[2::2]) / (2 * STEP) for array in (items.packed(), prior)
        )
        return Linearised(coordinates, items[0], prior[0], d_items, d_prior)

    def collect(self, derivatives: np.ndarray) -> np.ndarray:
        """From (..., direction, item) to one derivative a coordinate."""
        columns = self.model.free.shape[1]
        cells = derivatives[..., :columns, :].swapaxes(-1, -2)[..., self.model.free]
        return np.concatenate([cells, derivatives[..., columns:, :].sum(axis=-1)], axis=-1)

    def _owners(self) -> np.ndarray:
        """Which items each coordinate moves, as (item, coordinate)."""
        item = np.arange(len(self.model.free))[:, None]
        own = item == np.nonzero(self.model.free)[0]
        return np.hstack([own, np.ones((len(item), self.model.shared), dtype=bool)])

    def matrix(self, linear: Linearised) -> scipy.sparse.csr_array:
        """The Jacobian (item x packed parameter, coordinate)."""
        item, coordinate = np.nonzero(self._owners())
        entries = linear.d_items[self.directions.argmax(axis=0)[coordinate], item]
        width = entries.shape[1]
        rows = (item[:, None] * width + np.arange(width)).ravel()
        shape = (len(self.model.free) * width, self.model.size)
        matrix = scipy.sparse.csr_array((entries.ravel(), (rows, coordinate.repeat(width))), shape)
        matrix.eliminate_zeros()
        return matrix

    def curvature(self, coordinates: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Second derivatives (direction, direction, item) of the prior and of the map itself."""
        step = 30 * STEP
        shifts = step * self.directions

        def row(shift: np.ndarray) -> np.ndarray:
            corners = np.stack([shift + shifts, -shift - shifts, shift - shifts, shifts - shift])
            items, prior = self._at(coordinates + corners)
            packed = items.packed()
            values = ((packed - packed[0]) * gradient).sum(axis=-1) + prior
            return (values[0] + values[1] - values[2] - values[3]) / (4 * step**2)

        return np.stack([row(shift) for shift in shifts])

    def assemble(self, blocks: np.ndarray) -> np.ndarray:
        """From (direction, direction, item) to the matrix (coordinate, coordinate)."""
        matrix = np.zeros((self.model.size,) * 2)
        direction = self.directions.argmax(axis=0)
        for block, owned in zip(np.moveaxis(blocks, -1, 0), self._owners(), strict=True):
            matrix[np.ix_(owned, owned)] += block[np.ix_(direction[owned], direction[owned])]
        return (matrix + matrix.T) / 2
