"""Random item parameters and responses."""

import numpy as np

from irtmagic.errors import SpecError
from irtmagic.models.curves import Curves
from irtmagic.models.items import Items

Range = tuple[float, float]

SWEEPS = 100
HELD_NUMBERS = 2**17


def draw_slopes(q: np.ndarray, a: Range, mdisc: Range, random: np.random.Generator) -> np.ndarray:
    """Slopes (item, trait) where `q` is true: uniform on `a`, given that MDISC is within `mdisc`.

    This is Gibbs sampling, since rejection would hardly ever accept an item of many traits.
    """
    root = np.sqrt(q.sum(axis=1, keepdims=True))
    least, most = np.maximum(a[0], mdisc[0] / root), np.minimum(a[1], mdisc[1] / root)
    if (least > most).any():
        count = q.sum(axis=1)[(least > most).argmax()]
        raise SpecError(
            f"an item with {count} slope{'s' * int(count > 1)} from {a[0]:g} to {a[1]:g} cannot "
            f"have an MDISC from {mdisc[0]:g} to {mdisc[1]:g}. Widen mdisc=, or set it to None."
        )
    slopes = q * (least + most) / 2
    for _ in range(SWEEPS):
        for trait, column in enumerate(q.T):
            others = (slopes**2).sum(axis=1) - slopes[:, trait] ** 2
            low, high = np.sqrt(np.maximum(np.square(mdisc)[:, None] - others, 0)).clip(*a)
            slopes[:, trait] = column * random.uniform(low, high)
    return slopes


def draw_thresholds(categories: np.ndarray, b: Range, random: np.random.Generator) -> np.ndarray:
    """Each item's steps (item, category - 1), uniform on `b` and ascending; NaN past its last."""
    exists = np.arange(1, categories.max()) < categories[:, None]
    return np.sort(np.where(exists, random.uniform(*b, exists.shape), np.nan), axis=1)


def categories_at(curves: Curves, uniform: np.ndarray) -> np.ndarray:
    """The responses (item, node) for these `uniform` numbers, which are overwritten."""
    scores = np.zeros(uniform.shape, dtype=np.int8)
    for probability in curves.probabilities[:0:-1]:
        uniform -= probability  # from the top, so that rounding never reaches an unused category
        scores += uniform < 0
    return scores


def draw_categories(curves: Curves, random: np.random.Generator) -> np.ndarray:
    """A response to each item at each node, as (item, node), drawn node by node."""
    return categories_at(curves, 1 - random.random(curves.composite.shape[::-1]).T).astype(int)


def draw_responses(items: Items, theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Scores (person, item) at `theta` (person, trait). More persons do not alter the first."""
    runs = np.array_split(theta, 1 + len(theta) * items.thresholds.size // HELD_NUMBERS)
    return np.vstack([draw_categories(Curves(items, run.T), random).T for run in runs])
