"""Several groups of persons: which parameters they share, and where each is in the vector.

With groups, every value of a model gains an axis before the items', as in (..., group, item,
column). The first group is the reference, whose traits have means 0 and SDs 1 unless fixed
items set the scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from irtmagic.model.arrays import Array, namespace
from irtmagic.model.table import Layout


@dataclass(frozen=True)
class Groups:
    """The fields are saved under their own names.

    Attributes
    ----------
    names, persons : by group
    taken : by group and item
        Whether anyone in the group answered the item.
    anchors : by item
        Whether the item is the same in all groups. With none, every group is standardised.
    invariance
        With "metric", anchors share all but their thresholds, and every mean is 0.
    column
        Where the groups came from in the data, if from a column.
    are_forms
        Whether they are test forms that were found in the data.
    weights : by group
        The sum of its persons' sampling weights; empty if there are none.
    fixed : by item
        Which anchors have fixed values that set the scale; empty if none do.
    """

    names: tuple[str | int | float, ...]
    persons: tuple[int, ...]
    taken: tuple[tuple[bool, ...], ...]
    anchors: tuple[bool, ...]
    invariance: Literal["scalar", "metric"] = "scalar"
    column: str = ""
    are_forms: bool = False
    weights: tuple[float, ...] = ()
    fixed: tuple[bool, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def share_items(self) -> bool:
        """Whether every item is the same in all groups."""
        return all(self.anchors) and self.invariance == "scalar"

    @cached_property
    def differing(self) -> np.ndarray:
        """Which items (item,) are no anchors, and were taken by several groups."""
        return ~np.array(self.anchors) & (np.sum(self.taken, axis=0) > 1)

    def with_anchors(self, anchors: np.ndarray) -> Groups:
        return replace(self, anchors=tuple((anchors | np.array(self.fixed or False)).tolist()))

    @property
    def shares(self) -> np.ndarray:
        """Each group's share of the population."""
        return np.divide(sizes := self.weights or self.persons, sum(sizes))

    @property
    def placed(self) -> np.ndarray:
        """Which groups (group,) can have means and SDs of their own."""
        return np.arange(len(self)) >= (0 if self.fixed else 1)

    def unlinked(self, q: np.ndarray) -> tuple[int, np.ndarray] | None:
        """A trait, and the groups (group,) that no chain of its anchors ties to the reference."""
        for trait, members in enumerate(q.T if any(self.anchors) else ()):
            rows = np.array([self.fixed, *self.taken] if self.fixed else self.taken)
            taken = rows[:, members & self.anchors].astype(int)
            chain = connected_components(taken @ taken.T)[1][-len(self) :]
            if chain.any():
                return trait, chain > 0
        return None

    @property
    def free_means(self) -> bool:
        return any(self.anchors) and self.invariance == "scalar"

    @property
    def free_sds(self) -> bool:
        return any(self.anchors)


class GroupLayout(Layout):
    """The layout of one group's `items`, repeated for all `groups`. It has a row for each pair.

    An anchor's parameters count as its own, though they recur in every group. What items share
    within a group, such as the 1PL's slope, is shared between groups too if there is any anchor.
    `thresholds` (column,) are the columns that metric invariance leaves free.

    A group's population is its correlations, then its traits' means, then their SDs, and last so
    many parameters that are `shared` by all groups.
    """

    def __init__(
        self, items: Layout, groups: Groups, traits: int, thresholds: np.ndarray, shared: int
    ) -> None:
        anchors, taken = np.array(groups.anchors)[:, None], np.array(groups.taken)
        number, count = np.arange(len(groups))[:, None], len(items.index)
        metric = groups.invariance == "metric"
        common = np.where(items.own, anchors, anchors.any()) & ~(metric & thresholds)
        # A group has no copy of an item that it did not take. The first copy is the first row's.
        copy = np.where(taken & (number != taken.argmax(axis=0)), number, 0)
        owner = np.where(common, 0, np.where(items.own, copy[..., None], number[..., None]))
        own = items.own & ~(metric & common)
        key = (owner + len(groups) * ~own) * items.size + items.index
        free = np.broadcast_to(items.free, key.shape)
        index = np.full(key.shape, -1)
        index[free] = np.unique(key[free], return_inverse=True)[1]
        own_population = np.hstack(
            [
                np.ones((len(groups), items.size - items.item_size), dtype=bool),
                np.tile(groups.placed[:, None] & groups.free_means, traits),
                np.tile(groups.placed[:, None] & groups.free_sds, traits),
            ]
        )
        super().__init__(index.reshape(-1, index.shape[-1]), int(own_population.sum()) + shared)
        self.shape, self.own_size = index.shape, int(index[:, own].max(initial=-1)) + 1
        self.own = self.free & (self.index < self.own_size)
        self._owner = (copy * (metric | ~anchors.T) * count + np.arange(count)).ravel()
        places = self.item_size - 1 + own_population.cumsum().reshape(len(groups), -1)
        last = np.arange(self.size - shared, self.size) + 0 * number
        self._places = np.hstack([np.where(own_population, places, -1), last])
        self._free_population = self._places >= 0
        kinds, first = np.unique(self._places, return_index=True)
        self._first_population = first[kinds >= 0]
        self.population_index = self._places.repeat(count, axis=0)

    def merged(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros_like(rows)
        np.add.at(total, self._owner, rows)
        return total

    def split(self, vector: Array) -> tuple[Array, Array]:
        """The cells (..., group, item, column), and the populations (..., group, parameter)."""
        cells = super().split(vector)[0].reshape(*vector.shape[:-1], *self.shape)
        population = vector[..., np.maximum(self._places, 0)]
        return cells, namespace(vector).where(self._free_population, population, 0)

    def join(self, cells: np.ndarray, population: np.ndarray) -> np.ndarray:
        rows = cells.reshape(*cells.shape[:-3], *self.index.shape)
        flat = population.reshape(*population.shape[:-2], -1)
        return super().join(rows, flat[..., self._first_population])
