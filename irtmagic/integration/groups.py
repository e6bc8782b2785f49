"""The responses of several groups, and integration over each group's own traits.

The items of such patterns have a row for each group and item. They are on traits that are standard
normal in that group, so each group's part is an ordinary problem without groups.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irtmagic.integration.adaptive import AdaptiveQuadrature
from irtmagic.integration.patterns import Correlations, Patterns
from irtmagic.integration.posterior import Expectation, Quadrature
from irtmagic.model.items import Items


class Part(NamedTuple):
    """One group's patterns, on the items that it took."""

    patterns: Patterns
    items: np.ndarray  # their places among the test's items
    rows: np.ndarray  # and among the rows of all groups' items
    number: int = 0

    def own(self, items: Items) -> Items:
        """This group's, out of all groups' `items`."""
        if len(self.rows) == items.slopes.shape[-2]:
            return items
        return items.rows(self.rows, self.patterns.width).in_group(self.number)

    def places(self, items: Items) -> np.ndarray:
        """Where the packed parameters of `own` are among the flattened ones of all `items`."""
        first = items[:1]
        width = first.packed().shape[1]
        columns = first.unpacked(np.arange(width)[None]).rows(np.arange(1), self.patterns.width)
        return self.rows[:, None] * width + columns.packed()


class GroupedPatterns:
    """The patterns of each group, one group after another.

    Attributes
    ----------
    pooled : Patterns
        Those of all persons together.
    group : (person,)
        Each person's group.
    """

    def __init__(self, parts: Sequence[Part], pooled: Patterns, group: np.ndarray) -> None:
        self.parts, self.pooled, self.group = list(parts), pooled, group
        self.counts = np.concatenate([part.patterns.counts for part in parts])
        self.persons = sum(part.patterns.persons for part in parts)

    @classmethod
    def of(
        cls,
        pooled: Patterns,
        group: np.ndarray,
        weights: np.ndarray | None,
        covariates: np.ndarray | None = None,
    ) -> GroupedPatterns:
        parts = []
        for number in range(group.max() + 1):
            scores = pooled.scores[pooled.of_person[group == number]]
            items = np.flatnonzero(scores.max(axis=0) >= 0)
            theirs = (None if v is None else v[group == number] for v in (weights, covariates))
            patterns = Patterns(scores.take(items, axis=1), pooled.categories[items], *theirs)
            parts.append(Part(patterns, items, number * scores.shape[1] + items, number))
        return cls(parts, pooled, group)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def answers(self) -> np.ndarray:
        """The number of responses in each row."""
        answers = np.zeros(len(self.parts) * len(self.pooled.categories))
        for part in self.parts:
            answers[part.rows] = part.patterns.answers
        return answers

    @cached_property
    def of_person(self) -> np.ndarray:
        """Each person's place in `counts`."""
        places, start = np.empty_like(self.pooled.of_person), 0
        for number, part in enumerate(self.parts):
            places[self.group == number] = start + part.patterns.of_person
            start += len(part.patterns)
        return places

    @cached_property
    def within(self) -> Patterns:
        """`pooled`, with the correlations that the items have within the groups."""
        size = len(self.pooled.categories)
        persons, sums = np.zeros((2, size, size))
        for part in self.parts:
            matrix, counts, sds = part.patterns.correlations
            persons[np.ix_(part.items, part.items)] += counts
            sums[np.ix_(part.items, part.items)] += counts * matrix * np.outer(sds, sds)
        covariance, patterns = sums / np.maximum(persons, 1), copy(self.pooled)
        sds = np.sqrt(np.maximum(np.diag(covariance), 1e-6))
        matrix = np.clip(covariance / np.outer(sds, sds), -1, 1)
        patterns.correlations = Correlations(matrix, persons, sds)
        return patterns

    def thinned(self, answers: int) -> GroupedPatterns:
        """As `Patterns.thinned`. A group keeps its share of the `answers`, and at least a tenth."""
        each = answers // min(len(self.parts), 10)
        parts = [part._replace(patterns=part.patterns.thinned(each)) for part in self.parts]
        thinned = GroupedPatterns(parts, self.pooled, self.group)
        thinned.within = self.within
        return thinned


type AnyPatterns = Patterns | GroupedPatterns


def parts_of(patterns: AnyPatterns) -> list[Part]:
    """Each group's part. Patterns without groups are one."""
    if isinstance(patterns, GroupedPatterns):
        return patterns.parts
    return [Part(patterns, every := np.arange(len(patterns.categories)), every)]


def pooled(patterns: AnyPatterns) -> Patterns:
    """The patterns of all persons together."""
    return patterns.pooled if isinstance(patterns, GroupedPatterns) else patterns


def within(patterns: AnyPatterns) -> Patterns:
    """The same, with correlations that owe nothing to gaps between groups."""
    return patterns.within if isinstance(patterns, GroupedPatterns) else patterns


def group_of(patterns: AnyPatterns) -> np.ndarray:
    """Each person's group, which is 0 if there are none."""
    if isinstance(patterns, GroupedPatterns):
        return patterns.group
    return np.zeros(len(patterns.of_person), dtype=int)


def covariates_of(patterns: AnyPatterns) -> np.ndarray:
    """Each person's covariates (term, person), of which there may be none."""
    return np.hstack([p.patterns.covariates for p in parts_of(patterns)])[:, patterns.of_person]


def by_group(items: Items, patterns: AnyPatterns) -> Iterator[tuple[Items, Patterns]]:
    return ((part.own(items), part.patterns) for part in parts_of(patterns))


@dataclass(frozen=True)
class Quadratures:
    """A quadrature for each group, or the only one. It does what a search needs of one."""

    members: tuple[Quadrature, ...]

    @property
    def level(self) -> float:
        return self.members[0].level

    @property
    def tolerance(self) -> float:
        """The groups' errors are independent."""
        return float(np.linalg.norm([each.tolerance for each in self.members]))

    @property
    def is_sampled(self) -> bool:
        """Whether any of them is importance sampling, whose values are noisy."""
        return any(isinstance(each, AdaptiveQuadrature) for each in self.members)

    @property
    def precision(self) -> float:
        return max(each.precision for each in self.members)

    @property
    def description(self) -> str:
        largest = max(self.members, key=lambda each: each.log_weights.size)
        return largest.description + (
            ", in the largest case among the groups" if self.members[1:] else ""
        )

    def log_likelihoods(self, items: Items, patterns: AnyPatterns) -> np.ndarray:
        pairs = zip(self.members, by_group(items, patterns), strict=True)
        return np.concatenate([each.log_likelihoods(*own) for each, own in pairs])

    def expectation(self, items: Items, patterns: AnyPatterns) -> Expectation:
        if isinstance(patterns, Patterns):
            return self.members[0].expectation(items, patterns)
        total, gradient = 0.0, np.zeros(items.packed().shape)
        of_tilts: list[np.ndarray] = []
        for each, part in zip(self.members, parts_of(patterns), strict=True):
            value, own, *of_tilt = each.expectation(part.own(items), part.patterns)
            gradient.put(part.places(items), own)
            total, of_tilts = total + value, of_tilts + of_tilt
        return (total, gradient, np.vstack(of_tilts)) if of_tilts else (total, gradient)
