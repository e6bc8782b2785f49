"""Derivatives with respect to a model's coordinates, without automatic differentiation.

The costly part, from items to likelihood, has its gradient in closed form. The cheap part, from
coordinates to items, is differenced. A cell bears on its own item only, so one difference serves a
cell of every item.
"""

from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse

from irtmagic.estimation.coordinates import Point
from irtmagic.model.items import Items
from irtmagic.model.table import Layout

STEP = 1e-5


class Parameterization(Protocol):
    """What the chain rule needs of a `CoordinateMap`."""

    layout: Layout

    def at_cells(self, cells: np.ndarray, population: np.ndarray) -> Point:
        """The model at coordinates that `layout` has split."""


class Linearization(NamedTuple):
    """A model near a point. A direction is a cell of each item, or one of the population."""

    coordinates: np.ndarray
    items: Items
    log_prior: np.ndarray  # (item,)
    d_items: np.ndarray  # (direction, item, packed parameter)
    d_prior: np.ndarray  # (direction, item)
    d_tilt: np.ndarray | None = None  # (direction, group, parameter)

    def pull(self, gradient: np.ndarray, of_tilt: np.ndarray | None = None) -> np.ndarray:
        """The objective's derivatives (direction, item), given the gradient of an `Expectation`."""
        derivatives = (self.d_items * gradient).sum(axis=-1) + self.d_prior
        if of_tilt is not None:
            _add_by_group(derivatives, (self.d_tilt * of_tilt).sum(axis=-1))
        return derivatives

    def add_tilt(self, blocks: np.ndarray, matrices: np.ndarray) -> None:
        """Add `matrices` (group, parameter, parameter) to `blocks` (direction, direction, item)."""
        assert self.d_tilt is not None
        by_group = self.d_tilt.swapaxes(0, 1)
        _add_by_group(blocks, (by_group @ matrices @ by_group.mT).transpose(1, 2, 0))


def _add_by_group(by_item: np.ndarray, by_group: np.ndarray) -> None:
    """A group's terms count at its first item, which has the places of the group's population."""
    by_item[..., :: by_item.shape[-1] // by_group.shape[-1]] += by_group


class ChainRule[Map: Parameterization]:
    """The chain rule between the coordinates of `mapping` and its items.

    With `jacobian` the prior is a density of the coordinates, as a sampler sees it; without, of
    the parameters, whose mode is the MAP estimate. With `own_only`, what items share is held.

    Attributes
    ----------
    places : (direction, item)
        The coordinate by which each direction moves each item, or -1.
    """

    def __init__(self, mapping: Map, jacobian: bool = False, own_only: bool = False) -> None:
        self.mapping, self.jacobian = mapping, jacobian
        self.layout = layout = mapping.layout
        # Each item's free cells, moved to the left: (item, direction).
        self.cells = np.argsort(~layout.free, kind="stable")[:, : layout.free.sum(axis=1).max()]
        population = np.broadcast_to(
            layout.population_index, (len(layout.index), layout.population_index.shape[1])
        )
        self.places = np.vstack([self.by_direction(layout.index).T, population.T])
        self.columns, count = self.cells.shape[1], len(self.places)
        cells, rows = np.zeros((count, *layout.index.shape)), np.arange(len(self.cells))[:, None]
        moved = self.by_direction(layout.own if own_only else layout.free)
        cells[np.arange(self.columns), rows, self.cells] = moved
        self._cells = cells.reshape(count, *layout.shape)
        self._population = np.eye(count, population.shape[1], -self.columns) * (not own_only)
        if len(layout.shape) > 2:  # a direction moves every group's population at once
            self._population = self._population[:, None]
        self._order = np.argsort(self.places, axis=None, kind="stable")[(self.places < 0).sum() :]
        self._starts = np.searchsorted(self.places.flat[self._order], np.arange(layout.size))
        self._central = _central(self._cells), _central(self._population)

    def by_direction(self, cells: np.ndarray) -> np.ndarray:
        """From (item, column) to (item, direction)."""
        return np.take_along_axis(cells, self.cells, axis=1)

    def _objective(self, point: Point) -> np.ndarray:
        """What is added to the log-likelihood, as (..., item)."""
        return point.log_prior + point.log_jacobian if self.jacobian else point.log_prior

    def _at(self, coordinates: np.ndarray, shifts: tuple) -> tuple[Items, np.ndarray]:
        point = self.mapping.at_cells(
            *map(np.add, self.layout.split(coordinates), shifts, strict=True)
        )
        return point.items, self._objective(point)

    def linearize(self, coordinates: np.ndarray) -> Linearization:
        items, prior = self._at(coordinates, self._central)
        arrays = items.packed(), prior, *([items.tilt.parameters] if items.tilt else [])
        derivatives = ((array[1::2] - array[2::2]) / (2 * STEP) for array in arrays)
        return Linearization(coordinates, items[0], prior[0], *derivatives)

    def collect(self, derivatives: np.ndarray) -> np.ndarray:
        """From (..., direction, item) to one derivative a coordinate."""
        flat = derivatives.reshape(*derivatives.shape[:-2], self.places.size)
        return np.add.reduceat(flat[..., self._order], self._starts, axis=-1)

    def matrix(self, linear: Linearization) -> scipy.sparse.csr_array:
        """The Jacobian (item x packed parameter, coordinate), with any tilts' rows below."""
        of_items = self._matrix(self.places, linear.d_items)
        if linear.d_tilt is None:
            return of_items
        firsts = self.places[:, :: self.places.shape[1] // linear.d_tilt.shape[1]]
        return scipy.sparse.vstack([of_items, self._matrix(firsts, linear.d_tilt)], format="csr")

    def _matrix(self, places: np.ndarray, derivatives: np.ndarray) -> scipy.sparse.csr_array:
        direction, item = np.nonzero(places >= 0)
        entries = derivatives[direction, item]
        width = entries.shape[1]
        rows = (item[:, None] * width + np.arange(width)).ravel()
        shape = (places.shape[1] * width, self.layout.size)
        columns = places[direction, item].repeat(width)
        matrix = scipy.sparse.csr_array((entries.ravel(), (rows, columns)), shape)
        matrix.eliminate_zeros()
        return matrix

    def curvature(
        self, coordinates: np.ndarray, gradient: np.ndarray, of_tilt: np.ndarray | None = None
    ) -> np.ndarray:
        """Second derivatives (direction, direction, item) of the prior and of the map itself."""
        step, count = 30 * STEP, len(self.places)
        every = step * self._cells, step * self._population
        model = getattr(self.mapping, "model", None)
        coupled = self.columns if model and model.population.is_separable else count

        def across(first: int | slice, second: slice) -> np.ndarray:
            pairs = [np.broadcast_arrays(s[first], s[second]) for s in every]
            corners = tuple(np.stack([a + b, -a - b, a - b, b - a]) for a, b in pairs)
            items, prior = self._at(coordinates, corners)
            packed = items.packed()
            values = ((packed - packed[0]) * gradient).sum(axis=-1) + prior
            if items.tilt and of_tilt is not None:
                moves = items.tilt.parameters - items.tilt.parameters[0]
                _add_by_group(values, (moves * of_tilt).sum(axis=-1))
            return (values[0] + values[1] - values[2] - values[3]) / (4 * step**2)

        found, own = np.zeros((count, *self.places.shape)), np.arange(coupled, count)
        for direction in range(coupled):
            found[direction, :coupled] = across(direction, slice(coupled))
        if own.size:
            found[own, own] = across(slice(coupled, None), slice(coupled, None))
        return found

    def assemble(self, blocks: np.ndarray) -> np.ndarray:
        """From (direction, direction, item) to the matrix (coordinate, coordinate)."""
        size = self.layout.size
        matrix = np.zeros((size + 1, size + 1))  # the last row and column take what is not free
        np.add.at(matrix, (self.places[:, None], self.places), blocks)
        return (matrix[:size, :size] + matrix[:size, :size].T) / 2


def _central(directions: np.ndarray) -> np.ndarray:
    """No shift, and then a step forwards and one back in each direction."""
    shifts = np.zeros((1 + 2 * len(directions), *directions.shape[1:]))
    shifts[1::2], shifts[2::2] = STEP * directions, -STEP * directions
    return shifts
