"""Responses arranged for the likelihood: each distinct pattern once."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from irtmagic.integration.contrasts import Contrasts
from irtmagic.threads import parallel

CACHED_NUMBERS = 2**17
FEWEST_IN_A_CHUNK = 256  # patterns; matrix products slow down below this
MOST_CORRELATED = 20_000  # patterns; enough for start values and checks of the data
PERSONS_A_COPY = 2
MOST_COPIES = 2000
FEW_GAPS = 0.05  # the share of responses that can be missing without a design behind it
SPARSE = 0.4  # the share of responses given, below which work is by response and not by item


class Correlations(NamedTuple):
    """Of pairs of items, among the persons who answered both."""

    matrix: np.ndarray  # (item, item)
    persons: np.ndarray  # (item, item)
    sds: np.ndarray  # (item,)


class Patterns:
    """The distinct rows of `scores` (person, item), in which -1 is a missing response.

    Attributes
    ----------
    scores : (pattern, item)
    counts : (pattern,)
        How many persons gave each pattern or, given `weights` (person,), the sum of theirs.
    of_person : (person,)
        Each person's pattern.
    covariates : (term, pattern)
        Given `covariates` (person, term), persons share a pattern only if they share those too.
    """

    def __init__(
        self,
        scores: np.ndarray,
        categories: np.ndarray,
        weights: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
    ) -> None:
        scores = np.ascontiguousarray(scores, dtype=np.int8)
        first, self.of_person, counts = _distinct(scores, int(np.max(categories)) + 1)
        self.covariates = np.zeros((0, len(first)))
        if covariates is not None:
            kinds = _kinds(np.ascontiguousarray(covariates).view(f"V{covariates[0].nbytes}")[:, 0])[
                1
            ]
            first, self.of_person, counts = _kinds(self.of_person * len(kinds) + kinds)
            self.covariates = np.ascontiguousarray(covariates[first].T)
        self.scores = scores.take(first, axis=0)
        self.counts = (
            counts.astype(float) if weights is None else np.bincount(self.of_person, weights)
        )
        self.categories = np.asarray(categories)
        self.splits: dict[tuple, dict[int, Any]] = {}  # which a `TwoTier` keeps here
        self._blocks: tuple[tuple, list[tuple[slice, Any]]] = (), []

    def __len__(self) -> int:
        return len(self.counts)

    def part(self, rows: slice | np.ndarray) -> Patterns:
        """Some of these patterns, in their order."""
        return self if len(self.counts[rows]) == len(self) else self._taken(rows, self.counts[rows])

    def _taken(self, rows: slice | np.ndarray, counts: np.ndarray) -> Patterns:
        """These `rows`, which may repeat, with other `counts`."""
        part = Patterns(self.scores[:0], self.categories)
        part.scores, part.covariates = self.scores[rows], self.covariates[:, rows]
        part.counts, part.of_person = counts, np.arange(len(counts))
        return part

    def of_items(self, items: np.ndarray) -> Patterns:
        """The same persons' patterns on the `items` marked true."""
        if items.all():
            return self
        part = Patterns(self.scores[:, items], self.categories[items])
        part.counts = np.bincount(part.of_person, self.counts)
        part.of_person = part.of_person[self.of_person]
        return part

    @cached_property
    def in_copies(self) -> tuple[Patterns, np.ndarray]:
        """These patterns, with each frequent one shared out among copies; and each row's source."""
        share = max(PERSONS_A_COPY, self.counts[self.counts > PERSONS_A_COPY].sum() / MOST_COPIES)
        copies = np.ceil(self.counts / share).astype(int)
        source = np.arange(len(self)).repeat(copies)
        if len(source) == len(self):
            return self, source
        return self._taken(source, (self.counts / copies)[source]), source

    def thinned(self, answers: int) -> Patterns:
        """A stratified sample of persons with so many `answers` to each item, if far smaller."""
        step = int(self.answers.min() / answers)
        if step < 3 or len(self) < 3 * self.persons / step:
            return self
        count = int(self.counts.sum()) // step
        persons = step * (np.arange(count) + np.random.default_rng(0).random(count))
        rows, counts = np.unique(np.searchsorted(self.counts.cumsum(), persons), return_counts=True)
        return self._taken(rows, counts.astype(float))

    @cached_property
    def totals(self) -> np.ndarray:
        """The number of responses, as (category, item)."""
        chunks = self.chunks(self.scores.shape[1] * self.width)
        return sum(
            (self.counts[rows] @ self.one_hot(rows) for rows in chunks),
            np.zeros((self.width, self.scores.shape[1])),
        )

    @cached_property
    def answers(self) -> np.ndarray:
        """The number of responses to each item."""
        return self.totals.sum(axis=0)

    @property
    def gapped(self) -> bool:
        """Whether more than a few responses are missing."""
        return bool(self.answers.mean() < (1 - FEW_GAPS) * self.persons)

    @cached_property
    def correlations(self) -> Correlations:
        rows = slice(None, None, -(-len(self) // MOST_CORRELATED))
        scores, counts = self.scores[rows], self.counts[rows]
        means = np.arange(self.width) @ self.totals / np.maximum(self.answers, 1)
        answered = (scores >= 0) * np.sqrt(counts, dtype=np.float32)[:, None]
        centred = (scores - means.astype(np.float32)) * answered
        persons = (answered.T @ answered).astype(float)
        covariance = centred.T @ centred / np.maximum(persons, 1)
        sds = np.sqrt(np.maximum(np.diag(covariance), 1e-6))
        return Correlations(np.clip(covariance / np.outer(sds, sds), -1, 1), persons, sds)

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
        return round(self.counts @ (self._lengths > 0))

    @cached_property
    def longest(self) -> int:
        """The most items that anyone answered, and at least 1."""
        return int(self._lengths.max(initial=1))

    @cached_property
    def is_sparse(self) -> bool:
        """Whether most responses are missing."""
        return bool(self._lengths.sum() < SPARSE * self.scores.size)

    @cached_property
    def complete(self) -> np.ndarray:
        """Which patterns have a response to every item."""
        return self._lengths == self.scores.shape[1]

    @cached_property
    def by_completeness(self) -> tuple[Patterns, Patterns | None]:
        """The complete patterns, of which there must be some, and any others."""
        return self.part(self.complete), None if self.complete.all() else self.part(~self.complete)

    @cached_property
    def by_score(self) -> Patterns:
        """These patterns in the order of their mean score, with each item's own mean taken off."""
        means = np.arange(self.width) @ self.totals / np.maximum(self.answers, 1)
        expected = np.einsum("pj,j->p", self.scores >= 0, means.astype(np.float32))
        totals = self.scores.clip(0).sum(axis=1, dtype=np.int32)
        order = np.argsort((totals - expected) / np.maximum(self._lengths, 1), kind="stable")
        return self._taken(order, self.counts[order])

    @cached_property
    def passed(self) -> np.ndarray:
        """The number of responses above each threshold, as (item, threshold)."""
        return np.cumsum(self.totals[:0:-1], axis=0)[::-1].T

    def passed_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        """Each pattern's sum of the `thresholds` (item, threshold) that its responses are above."""
        steps = enumerate(thresholds.T.astype(float))
        return sum((np.einsum("pj,j->p", self.scores > c, b) for c, b in steps), np.zeros(1))

    def columns(self, cost: int) -> list[tuple[slice, np.ndarray]]:
        """Chunks that fit the cache at `cost` doubles a pattern, with scores as (item, pattern)."""
        chunks = self.chunks(cost + self.scores.shape[1], CACHED_NUMBERS // 2)
        return [(rows, self.scores[rows].T) for rows in chunks]

    def one_hot(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Whether each response was given, as (category, pattern, item)."""
        return self.scores[rows] == np.arange(self.width, dtype=np.int8)[:, None, None]

    @cached_property
    def contrasts(self) -> Contrasts:
        complete = self.scores.min(axis=0, initial=0) >= 0
        return Contrasts(tuple(self.categories.tolist()), tuple(complete.tolist()))

    def blocks(self, nodes: int, sparse: bool, fewest: int = 0) -> list[tuple[slice, Any]]:
        """Chunks for a grid of so many `nodes`, each with its indicators and `fewest` patterns."""
        width = max(nodes, 2 * self.longest if sparse else self.contrasts.size)
        length = max(CACHED_NUMBERS >> width.bit_length() - 1, FEWEST_IN_A_CHUNK, fewest)

        def block(rows: slice) -> tuple[slice, Any]:
            indicators = self.contrasts.indicators(self.scores[rows])
            return rows, csc_array(indicators, dtype=np.float32) if sparse else indicators

        key, blocks = self._blocks
        if key != (length, sparse):
            blocks = list(parallel(block, self.chunks(1, length)))
            self._blocks = (length, sparse), blocks
        return blocks

    def chunks(self, cost: int, most: int = CACHED_NUMBERS) -> list[slice]:
        """Chunks of patterns that hold `most` numbers at `cost` each: by default, a CPU's cache."""
        length = max(most // cost, 1)
        return [slice(start, start + length) for start in range(0, len(self), length)]


def _distinct(scores: np.ndarray, values: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row of each distinct kind in sorted order, each row's kind, and the kinds' counts."""
    items = scores.shape[1]
    if values**items < 2**63:  # numbers sort far faster than bytes
        return _kinds(np.einsum("pj,j->p", scores, values ** np.arange(items)[::-1]))
    return _kinds(scores.view(f"V{items}")[:, 0])


def _kinds(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, kinds, counts = np.unique(rows, return_inverse=True, return_counts=True)
    examples = np.empty_like(counts)
    examples[kinds] = np.arange(len(kinds))
    return examples, kinds, counts
