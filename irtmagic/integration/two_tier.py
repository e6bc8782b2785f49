"""Quadrature by dimension reduction: given the general traits, each block is its own integral.

A node is a general node together with the m-th node of every block. An item has no slope on the
traits of other blocks, so one table of curves at those nodes serves them all. A block's few items
have few distinct patterns, and each of those is integrated once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from irtmagic.integration.contrasts import exponentiate
from irtmagic.integration.grid import information_root, product_rule
from irtmagic.integration.patterns import CACHED_NUMBERS, Patterns
from irtmagic.integration.posterior import Expectation, Posterior, nodes_at
from irtmagic.integration.structure import Structure
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up, parallel

ABSENT = -1e4  # the log weight of a node that a block lacks
HELD_NUMBERS = 2**23
DRAWS = 128  # from each pattern's posterior, for work that needs all traits at once
GOLDEN = (np.sqrt(5) - 1) / 2


class Split(NamedTuple):
    """Some patterns, cut into the blocks' distinct subpatterns."""

    rows: slice
    index: np.ndarray  # (pattern, block): the subpattern
    block: np.ndarray  # (subpattern,), ascending
    responses: csr_array  # (subpattern, category x item)
    members: csr_array  # (pattern, subpattern)

    @classmethod
    def of(cls, patterns: Patterns, rows: slice, structure: Structure) -> Self:
        scores, index, block, places = patterns.scores[rows], [], list[int](), []
        for number in range(len(structure.blocks)):
            items = np.flatnonzero(structure.block_of == number)
            if not len(items):  # which a group did not take
                items = np.zeros(1, dtype=int)
                own = Patterns(np.full((len(scores), 1), -1), patterns.categories[items])
            else:
                own = Patterns(scores[:, items], patterns.categories[items])
            pattern, item = np.nonzero(own.scores >= 0)
            cells = own.scores[pattern, item].astype(int) * scores.shape[1] + items[item]
            places.append([len(block) + pattern, cells])
            index.append(len(block) + own.of_person)
            block += [number] * len(own)
        given, flat = np.hstack(places), np.transpose(index).ravel()
        shape = len(block), patterns.width * scores.shape[1]
        responses = csr_array((np.ones(given.shape[1], np.float32), tuple(given)), shape)
        starts = np.arange(len(scores) + 1) * len(index)
        members = csr_array(
            (np.ones(flat.size, np.float32), flat, starts), (len(scores), len(block))
        )
        return cls(rows, flat.reshape(len(scores), -1), np.array(block), responses, members)


class Tiers(NamedTuple):
    """The posterior of a `Split`."""

    general: np.ndarray  # (pattern, general node)
    specific: np.ndarray  # (subpattern, block node, general node), given the general node
    log_likelihood: np.ndarray  # (pattern,)


@dataclass(frozen=True, eq=False)
class TwoTier:
    """`nodes` are (trait, block node x general node)."""

    structure: Structure
    nodes: np.ndarray
    of_general: np.ndarray  # (general node,), log weights
    of_blocks: np.ndarray  # (block, block node)
    level: float = 0
    tolerance: float = 0.25
    precision: float = 0.004

    @cached_property
    def log_weights(self) -> np.ndarray:
        """Those of the largest integral."""
        largest = np.argmax((self.of_blocks > ABSENT).sum(axis=1))
        return (self.of_blocks[largest, :, None] + self.of_general).ravel()

    @property
    def description(self) -> str:
        count = sum(len(block) > 0 for block in self.structure.blocks)
        return f"dimension reduction to {count} grids of at most {self.log_weights.size:,} nodes"

    def splits(self, patterns: Patterns) -> list[Split]:
        """Chunks that are as long as memory allows, since longer ones share more subpatterns."""
        key = self.structure.block_of.tobytes(), len(self.structure.blocks)
        if key not in patterns.splits:
            patterns.splits[key] = {
                1: [Split.of(patterns, slice(0, len(patterns)), self.structure)]
            }
        known = patterns.splits[key]
        held = len(known[1][0].block) * self.nodes.shape[1] + len(patterns) * len(self.of_general)
        if (count := 1 << (2 * held // HELD_NUMBERS).bit_length()) not in known:
            chunks = patterns.chunks(1, -(-len(patterns) // count))
            known[count] = [Split.of(patterns, rows, self.structure) for rows in chunks]
        return known[count]

    def cost(self, patterns: Patterns) -> float:
        """The work for a pattern, as so many nodes of a plain grid."""
        inner = sum(s.responses.nnz / 2 + 2 * len(s.block) for s in self.splits(patterns))
        outer = len(self.of_general) * (1 + len(self.structure.blocks) / 4)
        return inner * self.nodes.shape[1] / len(patterns) + outer

    def tiers[Result](
        self,
        curves: Curves,
        patterns: Patterns,
        work: Callable[[Split, Tiers], Result],
        dtype: type,
    ) -> Iterator[Result]:
        """Apply `work` to the posterior of each split, given the `curves` at these nodes."""
        table = curves.log_probabilities.reshape(-1, self.nodes.shape[1]).astype(dtype)

        def chunk(split: Split) -> Result:
            joint = (split.responses @ table).reshape(len(split.block), -1, len(self.of_general))
            joint += self.of_blocks.astype(dtype)[split.block, :, None]
            specific, total, given_general = exponentiate(joint, axis=1)
            specific /= total[:, None]
            joint = split.members @ given_general + self.of_general.astype(dtype)
            general, total, log_likelihood = exponentiate(joint, axis=1)
            return work(split, Tiers(general / total[:, None], specific, log_likelihood))

        return parallel(chunk, self.splits(patterns))

    def log_likelihoods(self, items: Items, patterns: Patterns) -> np.ndarray:
        curves = Curves(items.astype(float), self.nodes)
        each = self.tiers(curves, patterns, lambda _, own: own.log_likelihood, float)
        return np.concatenate(list(each))

    def expected_counts(
        self, curves: Curves, patterns: Patterns, dtype: type = float
    ) -> tuple[float, np.ndarray]:
        """The log-likelihood, and the counts (category, item, node) to differentiate."""

        def work(split: Split, own: Tiers) -> tuple[float, np.ndarray]:
            counts = patterns.counts[split.rows]
            persons = split.members.T @ (own.general * counts.astype(dtype)[:, None])
            at_nodes = np.multiply(own.specific, persons[:, None], out=own.specific)
            return own.log_likelihood @ counts, split.responses.T @ at_nodes.reshape(
                len(persons), -1
            )

        value, sums = add_up(self.tiers(curves, patterns, work, dtype), (0.0, np.zeros(1)))
        return value, sums.reshape(patterns.width, -1, self.nodes.shape[1])

    def expectation(self, items: Items, patterns: Patterns) -> Expectation:
        """The gradient for a slope on another block's trait, which is fixed at 0, means nothing."""
        value, counts = self.expected_counts(
            curves := Curves(items, self.nodes), patterns, np.float32
        )
        return value, curves.gradient(counts)

    def means(self, items: Items, patterns: Patterns, values: np.ndarray) -> np.ndarray:
        """The posterior means (..., pattern, trait) of `values` (..., trait, node).

        Each trait's may depend on the general traits, and on those of its own block.
        """
        table = values.reshape(-1, len(self.nodes), self.of_blocks.shape[1], len(self.of_general))

        def work(split: Split, own: Tiers) -> np.ndarray:
            found = np.einsum("pg,vdg->vpd", own.general, table[:, :, 0], optimize=True)
            for number, traits in enumerate(self.structure.blocks):
                first, end = np.searchsorted(split.block, [number, number + 1])
                given = np.einsum("smg,vdmg->svdg", own.specific[first:end], table[:, traits])
                theirs = given[split.index[:, number] - first]
                found[..., traits] = np.einsum("pvdg,pg->vpd", theirs, own.general)
            return found

        found = np.hstack(list(self.tiers(Curves(items, self.nodes), patterns, work, float)))
        return found.reshape(*values.shape[:-2], *found.shape[1:])

    def each[Result](
        self, items: Items, patterns: Patterns, work: Callable[[Posterior], Result]
    ) -> Iterator[Result]:
        """Each pattern's nodes are stratified draws from its posterior, with equal weights."""
        dtype, grid = (
            items.slopes.dtype,
            self.nodes.reshape(len(self.nodes), -1, len(self.of_general)),
        )
        length = max(8 * CACHED_NUMBERS // (DRAWS * len(items.slopes)), 1)

        def chunks(split: Split, own: Tiers) -> list[Result]:
            rng, count, found = np.random.default_rng(split.rows.start), len(own.general), []
            ladder = own.specific.swapaxes(1, 2).cumsum(axis=2)
            for start in range(0, count, length):
                rows = slice(start, min(start + length, count))
                shifts = rng.random((1 + split.index.shape[1], rows.stop - start, 1))
                general = nodes_at(own.general[rows], (np.arange(DRAWS) + shifts[0]) / DRAWS)
                nodes = grid[:, 0, general].astype(dtype)
                for number, traits in enumerate(self.structure.blocks):
                    if len(traits):
                        heights = (_sequence(number) + shifts[1 + number]) % 1
                        steps = ladder[split.index[rows, number, None], general, :-1]
                        specific = (steps < heights[..., None]).sum(axis=2)
                        nodes[traits] = grid[traits][:, specific, general]
                whole = slice(split.rows.start + start, split.rows.start + rows.stop)
                weights = np.full(general.shape, 1 / DRAWS, dtype)
                curves = Curves(items, nodes.swapaxes(0, 1))
                found.append(work(Posterior(whole, curves, weights, own.log_likelihood[rows])))
            return found

        each = self.tiers(Curves(items, self.nodes), patterns, chunks, float)
        return (result for results in each for result in results)


def _sequence(block: int) -> np.ndarray:
    """Quantiles that are even within every run of draws, and unrelated to another block's."""
    order = np.random.default_rng(block).permuted(np.arange(DRAWS).reshape(-1, 8), axis=1)
    return order.ravel() * GOLDEN


def two_tier(
    items: Items,
    structure: Structure,
    accuracy: float,
    answered: np.ndarray,
    level: float,
    most: int,
) -> TwoTier | None:
    """The rule for these items, or None if one of its integrals needs more than `most` nodes.

    The `accuracy` and the shares of persons who `answered` each item are as a grid's `demands`.
    """
    root = information_root(items, answered, level) * items.slopes
    information, general = root.T @ root, structure.general
    left = information[np.ix_(general, general)]  # what the blocks' traits do not absorb
    least = 1 if items.polynomial is None else 10

    def rule(matrix: np.ndarray, accuracy: float) -> tuple[np.ndarray, np.ndarray] | None:
        sizes, axes = np.linalg.eigh(matrix)
        found = product_rule(np.maximum(sizes[::-1], least), accuracy, level, most)
        return found and (axes[:, ::-1] @ found[0], found[1])

    rules = []
    for block in structure.blocks:
        own, cross = information[np.ix_(block, block)], information[np.ix_(block, general)]
        left = left - cross.T @ np.linalg.solve(own + np.eye(len(block)), cross)
        rules.append(rule(own, accuracy + 1 + np.log(len(structure.blocks)) / 2))
    found = [each for each in (*rules, rule(left, accuracy + 2)) if each]
    *inner, (outer, of_general) = found or [(np.zeros(0), np.zeros(0))]
    size = max((len(weights) for _, weights in inner), default=0)
    if len(found) <= len(rules) or size * len(of_general) > most:
        return None
    nodes = np.zeros((items.dimensions, size, len(of_general)))
    nodes[general], of_blocks = outer[:, None], np.full((len(inner), size), ABSENT)
    for block, row, (own, weights) in zip(structure.blocks, of_blocks, inner, strict=True):
        nodes[block, : len(weights)], row[: len(weights)] = own[..., None], weights
    return TwoTier(structure, nodes.reshape(len(nodes), -1), of_general, of_blocks, level)
