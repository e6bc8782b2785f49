"""Responses arranged for the likelihood: each distinct pattern once."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from irtmagic.estimators.threads import parallel
from irtmagic.models.arrays import Array, namespace

CACHED_NUMBERS = 2**17
FEWEST_IN_A_RUN = 256  # patterns; matrix products slow down below this
SPARSE = 0.04  # the share of indicators set, below which a sparse product is the faster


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
        first, self.of_person, counts = _distinct(scores, int(np.max(categories)) + 1)
        self.scores, self.counts = scores.take(first, axis=0), counts.astype(float)
        self.categories = np.asarray(categories)
        self._blocks: tuple[int, list[tuple[slice, Any]]] = 0, []

    def __len__(self) -> int:
        return len(self.counts)

    def part(self, rows: slice | np.ndarray) -> "Patterns":
        """Some of these patterns, in their order."""
        if len(self.counts[rows]) == len(self):
            return self
        part = Patterns(self.scores[rows], self.categories)
        part.counts = self.counts[rows]
        return part

    def thinned(self, answers: int) -> "Patterns":
        """Evenly spaced persons, enough for so many `answers` to each item, if far fewer."""
        step = int(self.answers.min() / answers)
        if len(self) < 3 * self.persons / max(step, 1):
            return self
        persons = np.arange(step / 2, self.counts.sum(), step)
        rows, counts = np.unique(np.searchsorted(self.counts.cumsum(), persons), return_counts=True)
        part = self.part(rows)
        part.counts = counts.astype(float)
        return part

    @cached_property
    def totals(self) -> np.ndarray:
        """The number of responses, as (category, item)."""
        runs = self.runs(self.scores.shape[1] * self.width)
        return sum(
            (self.counts[rows] @ self.one_hot(rows) for rows in runs),
            np.zeros((self.width, self.scores.shape[1])),
        )

    @cached_property
    def answers(self) -> np.ndarray:
        """The number of responses to each item."""
        return self.totals.sum(axis=0)

    @property
    def width(self) -> int:
        """The number of categories of the longest item."""
        return int(self.categories.max())

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.einsum("pj->p", (self.scores >= 0).view(np.uint8), dtype=np.int16)

    @cached_property
    def persons(self) -> int:
        """The number of persons who answered anything."""
        return int(self.counts @ (self._lengths > 0))

    @cached_property
    def longest(self) -> int:
        """The most items that anyone answered, and at least 1."""
        return int(self._lengths.max(initial=1))

    def one_hot(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Whether each response was given, as (category, pattern, item)."""
        return self.scores[rows] == np.arange(self.width, dtype=np.int8)[:, None, None]

    @cached_property
    def contrasts(self) -> "Contrasts":
        complete = self.answers == self.counts.sum()
        return Contrasts(tuple(self.categories.tolist()), tuple(complete.tolist()))

    def indicators(self, rows: slice = slice(None)) -> np.ndarray:
        """The matrix (column, pattern) whose product with a contrast table is a log-likelihood."""
        category, item = np.divmod(self.contrasts.rows, self.scores.shape[1])
        scores = np.ascontiguousarray(self.scores[rows].T)
        chosen = np.ones((len(item) + 1, scores.shape[1]), dtype=bool)
        np.equal(scores[item], category.astype(np.int8)[:, None], out=chosen[:-1])
        return chosen

    def blocks(self, nodes: int) -> list[tuple[slice, Any]]:
        """Runs for a grid of so many `nodes`, with their indicators: sparse, if few are set."""
        columns = len(self.contrasts.rows) + 1
        sparse = self.answers.sum() < SPARSE * columns * self.counts.sum()
        width = max(nodes, self.longest if sparse else columns)
        length = max(CACHED_NUMBERS >> width.bit_length() - 1, FEWEST_IN_A_RUN)
        if self._blocks[0] != length:
            runs, store = self.runs(1, length), _sparse if sparse else np.asarray
            self._blocks = (
                length,
                list(parallel(lambda rows: (rows, store(self.indicators(rows))), runs)),
            )
        return self._blocks[1]

    def runs(self, cost: int, most: int = CACHED_NUMBERS) -> list[slice]:
        """Runs of patterns that hold `most` numbers at `cost` each: by default, a CPU's cache."""
        length = max(most // cost, 1)
        return [slice(start, start + length) for start in range(0, len(self), length)]


def _distinct(scores: np.ndarray, values: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row of each distinct kind in sorted order, each row's kind, and the kinds' counts."""
    items = scores.shape[1]
    if values**items < 2**63:  # numbers sort far faster than bytes
        rows = np.einsum("pj,j->p", scores, values ** np.arange(items)[::-1])
    else:
        rows = scores.view(f"V{items}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True, return_counts=True)[1:]


def _sparse(indicators: np.ndarray) -> csc_array:
    return csc_array(indicators, dtype=np.float32)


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
