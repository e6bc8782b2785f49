"""What an estimator needs of a model: a map from free real coordinates to items."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from irtmagic.models.arrays import Array, namespace
from irtmagic.models.items import Items
from irtmagic.models.priors import REAL, Support, constrain, log_density, unconstrain
from irtmagic.spec import Prior

Values = dict[str, Array]
Entries = dict[str, tuple[Array, np.ndarray]]  # by prior: (..., item, column), and which are free


class Point(NamedTuple):
    """A model at given coordinates.

    Log terms have the shape (..., item): what belongs to no item is spread evenly over them.
    """

    values: Values  # the parameters under the names that users know, such as "a" and "b"
    log_jacobian: Array
    entries: Entries
    shared_log_prior: Array = 0.0


class Model(ABC):
    """A parameterisation of items.

    The coordinates are the `free` cells (item, column) in reading order, then `shared` more. A
    cell bears on its own item only, which lets one finite difference serve a whole column.
    Models with the same `key` are equal, and share their compiled sampler.
    """

    axes: dict[str, tuple[str, ...]]  # of each reported value
    labels: dict[str, Sequence[Hashable]]  # along each axis; "item" and "trait" at least

    def __init__(
        self, free: np.ndarray, shared: int, priors: Mapping[str, Prior], key: Hashable
    ) -> None:
        self.free, self.shared, self.priors = free, shared, dict(priors)
        self.cells = int(free.sum())
        self.size = self.cells + shared
        self._place = np.maximum(np.cumsum(free).reshape(free.shape) - 1, 0)
        self._key = (type(self), free.shape, free.tobytes(), tuple(sorted(priors.items())), key)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._key == other._key

    @property
    @abstractmethod
    def parameters(self) -> tuple[str, ...]:
        """The names that take a prior."""

    @abstractmethod
    def with_priors(self, priors: Mapping[str, Prior]) -> Self:
        """This model under other priors. Its coordinates may mean something else."""

    @abstractmethod
    def linear(self) -> Self:
        """This model with k = 0 for every item."""

    @abstractmethod
    def point(self, coordinates: Array) -> Point:
        """The parameters at `coordinates`, of shape (..., size)."""

    @abstractmethod
    def items(self, values: Values) -> Items:
        """The items that these parameters describe."""

    @abstractmethod
    def reported(self, values: Values) -> Values:
        """What a fit reports of these parameters, NaN where fixed or without meaning."""

    def monitored(self, values: Values) -> Values:
        """The values on which convergence is judged."""
        return self.reported(values)

    @abstractmethod
    def drawn(self, values: Values) -> Values:
        """The parameters as whole arrays, with the fixed entries filled in."""

    def factor(self, values: Values) -> np.ndarray:
        """The matrix (..., trait, trait) that turns the items' independent traits into ours."""
        slopes = self.items(values).slopes
        return np.broadcast_to(np.eye(slopes.shape[-1]), slopes.shape[:-2] + slopes.shape[-1:] * 2)

    def oriented(self, coordinates: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
        """The same items, with any trait whose direction is open turned as it is at `like`."""
        return coordinates

    @property
    def switching(self) -> np.ndarray:
        """Which traits can swap labels with another, as (trait,)."""
        return np.zeros(len(self.labels["trait"]), dtype=bool)

    @abstractmethod
    def on_edge(self, values: Values) -> Values:
        """Which reported values are on the edge of what is allowed, and so have no Wald error."""

    def items_at(self, coordinates: Array) -> Items:
        return self.items(self.point(coordinates).values)

    def split(self, coordinates: Array) -> tuple[Array, Array]:
        """The cells as (..., item, column), zero where not free, and the shared coordinates."""
        cells = namespace(coordinates).where(self.free, coordinates[..., self._place], 0)
        return cells, coordinates[..., self.cells :]

    def support(self, name: str) -> Support:
        if name in self.priors:
            return self.priors[name].support
        return (0, 1) if name in ("c", "d") else REAL

    def constrained(self, parts: Entries) -> Point:
        """The point whose parameters are these cells, each mapped to its prior's support."""
        values, entries, jacobian = {}, {}, 0
        for name, (cells, free) in parts.items():
            xp = namespace(cells)
            value, stretch = constrain(cells, self.support(name))
            values[name], entries[name] = xp.where(free, value, int(name == "d")), (value, free)
            jacobian = jacobian + xp.where(free, stretch, 0).sum(axis=-1)
        return Point(values, jacobian, entries)

    def log_prior(self, point: Point) -> Array:
        """The log density of the parameters at `point`, by item."""
        xp = namespace(point.log_jacobian)
        total = xp.zeros_like(point.log_jacobian) + point.shared_log_prior
        for name, (values, free) in point.entries.items():
            if name in self.priors and free.any():
                total += xp.where(free, log_density(self.priors[name], values), 0).sum(axis=-1)
        return total

    def unconstrained(self, name: str, values: np.ndarray, width: float = 1.0) -> np.ndarray:
        return unconstrain(values, self.support(name), width)
