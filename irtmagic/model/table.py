"""The parameter table: which item parameters exist, and which are fixed, equal or have priors.

As in lavaan and mirt there is an entry for each parameter. Here the entries form a grid of cells
(item, column), since an item's cells bear on that item alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from irtmagic.errors import listing
from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.priors import REAL, Support
from irtmagic.spec import Modifier, Prior


@dataclass(frozen=True, eq=False)
class Block:
    """The columns of one kind of parameter. Each array is (item, column), or broadcasts to it."""

    axis: str  # what the columns stand for, such as "trait"; "" if there is only one
    exists: np.ndarray
    value: np.ndarray | float = 0.0  # where it is fixed, and what stands in where it does not exist
    fixed: np.ndarray | bool = False
    equal: np.ndarray | int = -1  # cells with the same number from 0 up are one parameter
    implied: np.ndarray | bool = False  # no parameters, but reported: the family derives them
    support: Support = REAL  # of a free cell that has no prior

    def joined(self, other: Block, rows: np.ndarray) -> Block:
        """With the items `rows` (item,) from `other`, whose equalities stay apart from these."""
        apart = replace(
            other, equal=np.where(other.equal < 0, -1, other.equal + np.max(self.equal) + 1)
        )
        arrays = (each.name for each in fields(self)[1:-1])
        return replace(
            self,
            **{n: np.where(rows[:, None], getattr(apart, n), getattr(self, n)) for n in arrays},
        )


class Layout:
    """Where each cell is in the vector of free parameters.

    The vector has the cells that are parameters of their own, in reading order. Then come those
    that several cells share, and last so many of the `population`.

    Attributes
    ----------
    index : (item, column)
        -1 where a cell is not free. A repeat is an equality.
    shape : tuple
        That of the cells, as `split` gives them.
    population_index : (item or 1, parameter)
        The population's parameters that bear on each item, or -1.
    """

    def __init__(self, index: np.ndarray, population: int) -> None:
        self.index, self.free = index, index >= 0
        cells = np.flatnonzero(self.free)
        _, first, repeats = np.unique(index.flat[cells], return_index=True, return_counts=True)
        self._first = cells[first]
        self.own_size, self.item_size = int((repeats == 1).sum()), len(first)
        self.size = self.item_size + population
        self.own = self.free & (index < self.own_size)
        self.shape: tuple[int, ...] = index.shape
        self.population_index = np.arange(self.item_size, self.size)[None]

    @classmethod
    def of(cls, free: np.ndarray, equal: np.ndarray, population: int) -> Layout:
        """From the `free` cells, among which those with the same `equal` from 0 up are one."""
        tied = free & (equal >= 0)
        if tied.any():
            tied[tied] = np.bincount(equal[tied])[equal[tied]] > 1
        index, own = np.full(free.shape, -1), free & ~tied
        index[own] = np.arange(own.sum())
        if tied.any():
            index[tied] = own.sum() + np.unique(equal[tied], return_inverse=True)[1]
        return cls(index, population)

    @cached_property
    def first(self) -> np.ndarray:
        """One cell for each parameter, at which its prior is counted."""
        return np.isin(np.arange(self.index.size), self._first).reshape(self.index.shape)

    @property
    def counted(self) -> np.ndarray:
        """`first`, in the `shape` of the cells."""
        return self.first.reshape(self.shape)

    def merged(self, rows: np.ndarray) -> np.ndarray:
        """Terms (row, ...) added up in the first of the rows that have the same own parameters."""
        return rows

    def split(self, vector: Array) -> tuple[Array, Array]:
        """The cells (..., item, column), zero where not free, and the population's part."""
        cells = namespace(vector).where(self.free, vector[..., np.maximum(self.index, 0)], 0)
        return cells, vector[..., self.item_size :]

    def join(self, cells: np.ndarray, population: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        flat = cells.reshape(*cells.shape[:-2], -1)
        return np.concatenate([flat[..., self._first], population], axis=-1)


class Applied(NamedTuple):
    """A user's modifier, and the cells that it names."""

    modifier: Modifier
    rows: np.ndarray
    columns: np.ndarray


class ParameterTable:
    """The `blocks` side by side, as changed by the user's modifiers.

    Attributes
    ----------
    columns : dict of slices
        Each block's columns.
    exists, value, start, labels : (item, column)
        `value` is that of a cell that is not free, and `start` is NaN where the user gave none.
    layout : Layout
    priors : list of (Prior, (item, column))
        The priors given by item, with their cells.
    """

    def __init__(
        self,
        items: Sequence[str],
        blocks: Mapping[str, Block],
        population: int,
        modifiers: Sequence[Applied] = (),
    ) -> None:
        self.items, self.blocks = items, dict(blocks)
        self.columns = columns_of(blocks)
        shape = len(items), sum(block.exists.shape[1] for block in blocks.values())
        self.exists, fixed = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)
        self.value, equal = np.zeros(shape), np.zeros(shape, dtype=int)
        for name, block in blocks.items():
            own = self.columns[name]
            self.exists[:, own], self.value[:, own] = block.exists, block.value
            fixed[:, own] = block.fixed
            # Numbers of different blocks are kept apart.
            equal[:, own] = np.where(block.equal < 0, -1, block.equal + equal.max() + 1)
        self.start, self.labels = np.full(shape, np.nan), np.full(shape, "", dtype=object)
        self.priors: list[tuple[Prior, np.ndarray]] = []
        equal[~self.exists] = -1
        if modifiers:
            equal = self._equalities(equal, [m for m in modifiers if m.modifier.kind == "label"])
            self._assign(equal, fixed, modifiers)
        self.layout = Layout.of(self.exists & ~fixed, equal, population)

    def free(self, name: str) -> np.ndarray:
        """Which cells of a block are free."""
        return self.layout.free[:, self.columns[name]]

    def named(self, cells: Array) -> Values:
        """Cells (..., item, column) by block."""
        return {name: cells[..., own] for name, own in self.columns.items()}

    def cells(self, values: Values) -> np.ndarray:
        """The inverse of `named`."""
        return np.concatenate([values[name] for name in self.columns], axis=-1)

    def _equalities(self, equal: np.ndarray, labelled: Sequence[Applied]) -> np.ndarray:
        """A number for each cell, the same for all that the family or a label makes equal."""
        cell = np.arange(equal.size).reshape(equal.shape)
        edges = [(cell[equal >= 0], equal.size + equal[equal >= 0])]
        nodes: dict[tuple, int] = {}
        owners: dict[object, str] = {}
        for modifier, rows, columns in labelled:
            label, name = modifier.value, modifier.parameter
            if owners.setdefault(label, name) != name:
                raise modifier.source.error(
                    f"this would make {name} equal to {owners[label]}. Only parameters of one kind "
                    "can be equal: give these a label of their own."
                )
            # A label on all of an item's thresholds holds step by step.
            by_step = name != "a" and modifier.column is None
            steps = (columns - columns.min(initial=cell.size)) * by_step
            keys = [nodes.setdefault((label, step), len(nodes)) for step in steps.tolist()]
            edges.append((cell[rows, columns], equal.size + equal.max() + 1 + np.array(keys, int)))
            self.labels[rows, columns] = [
                f"{label}.{step + 1}" if steps.any() else label for step in steps.tolist()
            ]
        size = equal.size + equal.max() + 1 + len(nodes)
        pairs = np.hstack(edges)
        graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (size, size))
        return connected_components(graph, directed=False)[1][cell]

    def _assign(self, equal: np.ndarray, fixed: np.ndarray, modifiers: Sequence[Applied]) -> None:
        """Give each value and prior to its cells, and to all that are equal to them."""
        given: dict[tuple[str, int], Modifier] = {}
        for modifier, rows, columns in modifiers:
            if modifier.kind == "label":
                continue
            for row, number in zip(rows.tolist(), equal[rows, columns].tolist(), strict=True):
                earlier = given.setdefault((modifier.kind, number), modifier)
                if earlier.value != modifier.value:
                    raise modifier.source.error(_contradiction(modifier, earlier, self.items[row]))
        found = {kind: np.full(equal.max() + 1, np.nan) for kind in ("fixed", "start", "prior")}
        priors: dict[Prior, int] = {}
        for (kind, number), modifier in given.items():
            value = modifier.value
            if isinstance(value, Prior):
                value = priors.setdefault(value, len(priors))
            found[kind][number] = value
        chosen = ~np.isnan(found["fixed"][equal])
        self.value[chosen] = found["fixed"][equal[chosen]]
        fixed |= chosen
        self.start = np.where(fixed, np.nan, found["start"][equal])
        self.priors = [(p, (found["prior"][equal] == n) & ~fixed) for p, n in priors.items()]


def columns_of(blocks: Mapping[str, Block]) -> dict[str, slice]:
    """Where each block lies when they stand side by side."""
    columns, start = {}, 0
    for name, block in blocks.items():
        columns[name] = slice(start, start := start + block.exists.shape[1])
    return columns


def _contradiction(modifier: Modifier, earlier: Modifier, item: str) -> str:
    verb = {"fixed": "is fixed at", "start": "starts at", "prior": "has the prior"}[earlier.kind]
    value = f"{earlier.value:g}" if isinstance(earlier.value, float) else earlier.value
    where = f" ({earlier.source.line.label})" if earlier.source.line.label else ""
    same = item in earlier.items and len({earlier.column, modifier.column} - {None}) < 2
    other = "" if same else f"is equal to that of {listing(earlier.items, 3)}, which "
    return f"{modifier.parameter} of '{item}' {other}{verb} {value} already{where}. Keep one."
