"""Responses arranged for the likelihood: each distinct pattern once."""

from functools import cached_property

import numpy as np

from irtmagic.models.arrays import Array, namespace

CACHED_NUMBERS = 2**17


class Patterns:
    """The distinct rows of `scores` (person, item), in which -1 is a missing response.

    Attributes
    ----------
    scores : (pattern, item)
    counts : (pattern,)
        How many persons gave each pattern.
    of_person : (person,)
        Each person's pattern.
    """

    def __init__(self, scores: np.ndarray, categories: np.ndarray) -> None:
        scores = np.ascontiguousarray(scores, dtype=np.int8)
        rows = scores.view(f"V{scores.shape[1]}")[:, 0]
        _, first, self.of_person, counts = np.unique(
            rows, return_index=True, return_inverse=True, return_counts=True
        )
        self.scores, self.counts = scores[first], counts.astype(float)
        self.categories = np.asarray(categories)

    def __len__(self) -> int:
        return len(self.counts)

    def part(self, rows: slice) -> "Patterns":
        """A run of these patterns, in their order."""
        if len(self.counts[rows]) == len(self):
            return self
        part = Patterns(self.scores[rows], self.categories)
        part.counts = self.counts[rows]
        return part

    @cached_property
    def totals(self) -> np.ndarray:
        """The number of responses, as (category, item)."""
        by_item = [np.bincount(column + 1, self.counts, self.width + 1) for column in self.scores.T]
        return np.transpose(by_item)[1:]

    @property
    def width(self) -> int:
        """The number of categories of the longest item."""
        return int(self.categories.max())

    @property
    def persons(self) -> int:
        """The number of persons who answered anything."""
        return int(self.counts[(self.scores >= 0).any(axis=1)].sum())

    def one_hot(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Whether each response was given, as (category, pattern, item)."""
        return self.scores[rows] == np.arange(self.width, dtype=np.int8)[:, None, None]

    @cached_property
    def contrasts(self) -> "Contrasts":
        return Contrasts(
            tuple(self.categories.tolist()), tuple(map(bool, self.scores.min(axis=0) >= 0))
        )

    @cached_property
    def indicators(self) -> np.ndarray:
        """The matrix (column, pattern) whose product with a contrast table is a log-likelihood."""
        category, item = np.divmod(self.contrasts.rows, self.scores.shape[1])
        chosen = self.scores.T[item] == category.astype(np.int8)[:, None]
        return np.vstack([chosen, np.ones(len(self), dtype=bool)])

    def runs(self, cost: int, most: int = CACHED_NUMBERS) -> list[slice]:
        """Runs of patterns that hold `most` numbers at `cost` each: by default, a CPU's cache."""
        length = max(most // cost, 1)
        return [slice(start, start + length) for start in range(0, len(self), length)]


class Contrasts:
    """The shortest table of log-probabilities from which all patterns' likelihoods follow.

    Category 0 of an item that everyone answered needs no row: it goes into a last, common row and
    the item's other rows are measured from it. That halves the work for binary items.
    """

    def __init__(self, categories: tuple[int, ...], complete: tuple[bool, ...]) -> None:
        self.key = (categories, complete)
        self._complete = np.array(complete)[:, None]
        category = np.arange(max(categories))[:, None]
        self._kept = (category < categories) & ((category > 0) | ~np.array(complete))
        self.rows = np.flatnonzero(self._kept)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contrasts) and self.key == other.key

    def table(self, log_probabilities: Array, log_weights: Array) -> Array:
        """From (category, item, node) and the nodes' weights to (column, node)."""
        xp = namespace(log_probabilities)
        base = xp.where(self._complete, log_probabilities[0], 0)
        rows = (log_probabilities - base).reshape(-1, base.shape[-1])[self.rows]
        return xp.concat([rows, (base.sum(axis=0) + log_weights)[None]])

    def counts(self, sums: Array) -> Array:
        """From the indicators' weighted sums (column, node) to counts (category, item, node)."""
        xp = namespace(sums)
        place = np.maximum(np.cumsum(self._kept).reshape(self._kept.shape) - 1, 0)
        counts = xp.where(self._kept[..., None], sums[place], 0)
        first = xp.where(self._complete, sums[-1] - counts.sum(axis=0), counts[0])
        return xp.concat([first[None], counts[1:]])
