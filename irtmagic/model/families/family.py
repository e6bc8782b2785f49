"""What a family of items must say of itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from irtmagic.model.arrays import Values
from irtmagic.model.items import Items
from irtmagic.model.links import ADJACENT, LinkFunction
from irtmagic.model.table import Block

type Constant = Callable[[str, np.ndarray], str]
"""Declares an array at the top of the NumPyro program, and returns its name."""


@dataclass(frozen=True)
class ItemTypes:
    """What kind of item each one is. Every field has an entry for each item, and is saved."""

    families: tuple[str, ...]
    categories: tuple[int, ...]
    k: tuple[int, ...]
    asymptotes: tuple[str, ...]  # which are parameters: "", "c", "d" or "cd"
    scales: tuple[int, ...]  # items whose answers have the same labels have the same number
    lowest: tuple[int, ...]  # the categories at the two ends of the trait
    highest: tuple[int, ...]

    @classmethod
    def of(cls, categories: np.ndarray, family: str = "gpcm") -> ItemTypes:
        """Ordered items of one `family`, with k = 0 and no asymptotes."""
        counts, size = tuple(np.asarray(categories).tolist()), len(categories)
        zeros, top = (0,) * size, tuple(count - 1 for count in counts)
        return cls((family,) * size, counts, zeros, ("",) * size, counts, zeros, top)

    def with_k(self, k: np.ndarray) -> ItemTypes:
        return replace(self, k=tuple(np.asarray(k).tolist()))

    @cached_property
    def steps(self) -> np.ndarray:
        """Which steps (item, step) exist."""
        return np.arange(1, max(self.categories)) < np.array(self.categories)[:, None]


class Family:
    """By default an item has its own slopes, a threshold for each step, and nothing else.

    Step x of any item has the logit ``weights[x] * predictor - thresholds[x]``, which its `link`
    turns into probabilities. A family with parameters of its own lists them in `blocks`, and says
    in `derive`, `start` and `code` how they make the weights or the thresholds. In every method,
    `members` (item,) marks the items of this family.
    """

    title: ClassVar[str]  # in the heading of a fit
    link: ClassVar[LinkFunction] = ADJACENT
    equation: ClassVar[str] = "{predictor} {minus} {b}[x]"  # of step x
    remark: ClassVar[str] = ""  # shown under the equation
    binary: ClassVar[bool] = False  # it is only for items with two categories
    unordered: ClassVar[bool] = False  # categories have no order; keyed items keep their options
    equal_slopes: ClassVar[bool] = False  # all such items of a trait have one slope
    free_slopes: ClassVar[str] = "gpcm"  # if so, the family in which check_q tests each slope
    one_threshold: ClassVar[bool] = False  # an item has one, however many its steps
    asymptotes: ClassVar[str] = ""  # those that are parameters
    wide_priors: ClassVar[Mapping[str, str]] = {}  # of its blocks, if not as a threshold's

    def blocks(self, types: ItemTypes, members: np.ndarray) -> dict[str, Block]:
        """The family's own parameters, by name."""
        return {}

    def derive(self, values: Values, types: ItemTypes, members: np.ndarray) -> Values:
        """The members' ``"thresholds"`` or ``"weights"`` (..., item, step), in NumPy or JAX."""
        return {}

    def start(self, items: Items, types: ItemTypes, members: np.ndarray) -> tuple[Items, Values]:
        """From `items` with a free threshold for each step: the same, and values for `blocks`."""
        return items, {}

    def code(self, types: ItemTypes, members: np.ndarray, constant: Constant) -> list[str]:
        """`derive` as lines of the NumPyro program, where each block is a variable.

        So are the thresholds, as ``steps``. The lines may change those, or define ``weights``.
        """
        return []
