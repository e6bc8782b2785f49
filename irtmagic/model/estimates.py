"""A model with values for its parameters: one estimate, or draws from a posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtmagic.model import reporting
from irtmagic.model.arrays import Values
from irtmagic.model.items import Items
from irtmagic.model.model import Model

AVERAGED_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Estimates:
    """`parameters` are on their natural scale, as (size,) or as (chain, draw, size)."""

    model: Model
    parameters: np.ndarray

    def draws(self, most: int) -> tuple[Items, np.ndarray]:
        """At most so many draws of the items and of the traits' factor; of an estimate, just it."""
        values = self.model.values(thinned(self.parameters, most))
        return self.model.items(values), self.model.factor(values)

    @cached_property
    def items(self) -> Items:
        """The estimated items: the estimate, or the posterior mean."""
        items, _ = self.draws(AVERAGED_DRAWS)
        packed = items.packed()
        if self.model.switching.any():
            # Rotating the traits leaves the likelihood as it is, so draws are aligned to average.
            slopes = items.slopes
            for reference in slopes[0], None, None:
                target = slopes.mean(axis=0) if reference is None else reference
                left, _, right = np.linalg.svd(slopes.swapaxes(1, 2) @ target)
                slopes = slopes @ left @ right
            packed[..., : items.dimensions] = slopes
        return items.unpacked(packed.mean(axis=0))

    @cached_property
    def factor(self) -> np.ndarray:
        """The matrix (trait, trait) that turns the independent traits of `items` into ours."""
        return self.draws(AVERAGED_DRAWS)[1].mean(axis=0)

    @cached_property
    def _means(self) -> Values:
        values = self.model.values(self.parameters.reshape(-1, self.parameters.shape[-1]))
        return {name: v.mean(axis=0) for name, v in reporting.whole(self.model, values).items()}

    def means(self, free_only: bool = True, neutral: tuple[str, ...] = ()) -> Values:
        """The means of the reported values. The `neutral` ones keep their absent entries."""
        kept = reporting.entries(self.model, free_only)
        return {n: np.where(kept[n] | (n in neutral), v, np.nan) for n, v in self._means.items()}


def thinned(draws: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows (draw, size), evenly spaced through all of `draws` (..., size)."""
    flat = draws.reshape(-1, draws.shape[-1])
    return flat[np.linspace(0, len(flat) - 1, min(most, len(flat))).astype(int)]
