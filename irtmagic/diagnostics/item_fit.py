"""Item fit: observed against expected responses, in groups of persons who are alike.

With complete data the groups are the total scores: S-X2 (Orlando and Thissen, 2000; for ordered
items Kang and Chen, 2008). Otherwise total scores cannot be compared, and R-X2 takes its place:
persons are grouped by the rest of their answers, which also give each one's expected response.
Under weights the tables are weighted, and the tests allow for the design effects of their cells.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, orth
from scipy.sparse import csr_array, hstack
from scipy.special import chdtrc

from irtmagic.diagnostics.context import ADAPTIVE, DiagnosticContext, head_counts, population
from irtmagic.diagnostics.design_effects import DesignEffect, Units
from irtmagic.diagnostics.mean_squares import mean_squares
from irtmagic.diagnostics.rest_scores import given_the_rest, rest_groups
from irtmagic.diagnostics.significance import discoveries, ratio, rmsea
from irtmagic.estimation.design import spans_of
from irtmagic.integration.groups import by_group, pooled
from irtmagic.integration.patterns import CACHED_NUMBERS, Patterns
from irtmagic.integration.posterior import Posterior
from irtmagic.integration.quadrature import person_quadrature
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items
from irtmagic.threads import add_up

SMALLEST_EXPECTED = 1.0
MOST_TERMS = 1e9  # items x total scores x nodes; beyond, S-X2 gives way to R-X2
REST_GROUPS = 12
SLIGHT_RMSEA = 0.03


class Answers(NamedTuple):
    """One item's answers in one of the fit's groups, and what the model expects of them."""

    patterns: np.ndarray  # (answer,): places among the group's patterns
    scores: np.ndarray  # (answer,)
    rows: np.ndarray  # (answer,): each one's row of the table
    predicted: np.ndarray  # (answer, category)

    def tables(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Observed and expected (row, category), for these `counts` (pattern,)."""
        places = self.rows, np.arange(len(self.rows))
        shape = self.rows.max(initial=0) + 1, len(self.rows)
        by_row = csr_array((counts[self.patterns], places), shape)
        return by_row @ self.given, by_row @ self.predicted

    @property
    def given(self) -> np.ndarray:
        return self.scores[:, None] == np.arange(self.predicted.shape[1])


def item_fit(context: DiagnosticContext) -> pd.DataFrame:
    table = _tests(context)
    flag = table.pop("flag")
    return table.assign(**mean_squares(context), flag=flag)


def _tests(context: DiagnosticContext) -> pd.DataFrame:
    every = pooled(context.patterns)
    persons = np.einsum("p,pj->j", head_counts(every), every.scores >= 0)
    index = pd.Index(context.names, name="item")
    if context.adaptive:
        blank = pd.DataFrame(np.nan, index, ["n", "R_X2", "df", "RMSEA", "p"])
        return blank.astype({"df": "Int64"}).assign(n=persons, flag=ADAPTIVE)
    name, by_group = _answers(context)
    raw, free_cells, mean, spread = np.transpose(list(_statistics(context, by_group)))
    df = free_cells - _curve_parameters(context)
    df = np.where(df > 0, df, np.nan)
    statistic = DesignEffect(mean, spread).corrected(raw, df) if context.design else raw
    p, size = chdtrc(df, statistic), rmsea(raw - mean * df, df, every.answers)
    found = discoveries(p)
    flags = {
        "too few items or persons to test": np.isnan(df),
        "departs slightly from its curve": found & (size < SLIGHT_RMSEA),
        "does not follow its curve": found,
    }
    columns = {"n": persons, name: statistic, "df": pd.array(df, "Int64")}
    columns |= {"RMSEA": size, "p": p, "flag": np.select(list(flags.values()), list(flags), "")}
    return pd.DataFrame(columns, index)


def _answers(context: DiagnosticContext) -> tuple[str, list[Iterator[Answers]]]:
    """The statistic's name and, for each of the fit's groups, its answers item by item."""
    groups = [(*own, *population(*own)) for own in by_group(context.items, context.patterns)]
    for _, patterns, _, weights in groups:
        terms = len(patterns.answers) * (patterns.categories - 1).sum() * len(weights)
        partial = ~patterns.complete & (patterns.scores.max(axis=1) >= 0)
        if partial.any() or terms > MOST_TERMS:
            return "R_X2", [by_rest(items, own) for items, own, *_ in groups]
    return "S_X2", [
        by_total_score(Curves(items, nodes).probabilities, weights, patterns)
        for items, patterns, nodes, weights in groups
    ]


def _statistics(
    context: DiagnosticContext, by_group: list[Iterator[Answers]]
) -> Iterator[tuple[float, ...]]:
    """Each item's X2 and free cells, summed over the groups, and then its `DesignEffect`."""
    patterns, design, spans = context.patterns, context.design, spans_of(context.patterns)
    units = Units(design, patterns) if design else None
    squares = (units.members[1] ** 4).sum(axis=0) if units else patterns.counts  # of the weights
    for item, copies in enumerate(context.solution.model.copies):
        statistic, free, terms = 0.0, 0, []
        for part, each, span in zip(context.parts, by_group, spans, strict=True):
            if item not in part.items:
                continue
            answers = next(each)
            observed, expected = answers.tables(part.patterns.counts)
            # Cells are merged until they expect one person, of the weight that is usual there.
            usual = ratio(answers.tables(squares[span])[0].sum(axis=1), observed.sum(axis=1))
            cells = merged_cells(np.nan_to_num(expected / usual[:, None]))
            own = pearson(observed, expected, cells)
            statistic, free = statistic + own[0], free + own[1]
            if units and own[1]:
                terms.append(_cell_terms(answers, expected, cells, span.start, len(patterns)))
        yield statistic, free, *(_effect(units, terms, free, copies) if units and terms else (1, 1))


def _cell_terms(
    answers: Answers, expected: np.ndarray, cells: np.ndarray, first: int, patterns: int
) -> tuple[csr_array, np.ndarray]:
    """What one person adds (pattern, cell) to the cells' standardised residuals.

    Also the way (cell, 1) in which those move with the item's difficulty.
    """
    scale, steps = np.bincount(cells.ravel(), expected.ravel()) ** -0.5, np.arange(cells.shape[1])
    own = cells[answers.rows]
    residuals = (answers.given - answers.predicted) * scale[own]
    places = (first + answers.patterns).repeat(len(steps)), own.ravel()
    means = np.nan_to_num(ratio(expected @ steps, expected.sum(axis=1)))
    shift = np.bincount(cells.ravel(), (expected * (steps - means[:, None])).ravel()) * scale
    return csr_array((residuals.ravel(), places), (patterns, len(scale))), shift[:, None]


def _effect(
    units: Units, terms: list[tuple[csr_array, np.ndarray]], free: int, copies: int
) -> DesignEffect:
    """Clusters bear most on the item's difficulty, which its estimate takes up."""
    residuals, shifts = zip(*terms, strict=True)
    absorbed = orth(block_diag(*shifts) if copies > 1 else np.vstack(shifts))
    together = hstack(residuals, format="csr")
    return units.effect(lambda members: members @ together, free, absorbed)


def _curve_parameters(context: DiagnosticContext) -> np.ndarray:
    """Each item's own parameters. Groups lie along one line, so its slopes count as one."""
    model = context.solution.model
    own = model.table.named(model.table.layout.own)
    slopes = own["effect" if "effect" in own else "a"].sum(axis=1)
    return (model.table.layout.own.sum(axis=1) - np.maximum(slopes - 1, 0)) * model.copies


def joint_with_total(probabilities: np.ndarray, weights: np.ndarray, top: int) -> np.ndarray:
    """P(response, total score) as (item, total, category), for totals 0..`top`.

    The total's characteristic function is the product of the items', so one division leaves an
    item out, where Lord and Wingersky's recursion would start again.
    """
    length = (top + 1) | 1  # odd, since at frequency pi an even chance would divide by zero
    categories, items, _ = probabilities.shape
    turns = np.outer(np.arange(length // 2 + 1), np.arange(categories)) / length
    waves = np.exp(-2j * np.pi * turns)

    def part(nodes: np.ndarray) -> tuple[np.ndarray]:
        own = probabilities[..., nodes].swapaxes(0, 1).astype(complex)
        each = waves @ own
        rest = each.prod(axis=0) * weights[nodes] / each
        return (rest @ own.swapaxes(1, 2),)

    parts = min(1 + items * len(waves) * len(weights) // CACHED_NUMBERS, 1 + len(weights) // 8)
    (spectrum,) = add_up(map(part, np.array_split(np.arange(len(weights)), parts)))
    return np.maximum(np.fft.irfft(spectrum * waves, length, axis=1)[:, : top + 1], 0)


def by_total_score(
    probabilities: np.ndarray, weights: np.ndarray, patterns: Patterns
) -> Iterator[Answers]:
    joint = joint_with_total(probabilities, weights, int((patterns.categories - 1).sum()))
    total = joint.sum(axis=2, keepdims=True)
    # The lowest and highest totals fix every answer; one rarer than rounding cannot be judged.
    usable = total[0, :, 0] > 1e-13
    usable[[0, -1]] = False
    totals = patterns.scores.sum(axis=1).clip(0)
    kept = np.flatnonzero(usable[totals])
    rows = (usable.cumsum() - 1)[totals[kept]]
    for scores, predicted in zip(
        patterns.scores.T, joint[:, usable] / total[:, usable], strict=True
    ):
        yield Answers(kept, scores[kept], rows, predicted[rows])


def by_rest(items: Items, patterns: Patterns) -> Iterator[Answers]:
    shares = [np.arange(1, REST_GROUPS) / REST_GROUPS] * len(items.slopes)
    groups = rest_groups(
        items.tilt.loadings(items.slopes) if items.tilt else items.slopes, patterns, shares
    )

    def work(chunk: Posterior) -> np.ndarray:
        return given_the_rest(chunk, patterns.scores[chunk.rows], chunk.curves.probabilities)

    predicted = np.vstack(list(person_quadrature(items, patterns).each(items, patterns, work)))
    places = np.r_[0, (patterns.scores >= 0).sum(axis=1).cumsum()[:-1]]  # of the next answers
    for scores, rows in zip(patterns.scores.T, groups.T, strict=True):
        kept = np.flatnonzero(scores >= 0)
        yield Answers(kept, scores[kept], rows[kept].astype(int), predicted[places[kept]])
        places[kept] += 1


def merged_cells(expected: np.ndarray) -> np.ndarray:
    """The number of each cell of a table (row, category), once sparse cells are merged.

    A row joins the next until it can fill two cells; within it, neighbouring categories join. If
    no two can be filled, all are one.
    """
    cells, count = np.zeros(expected.shape, dtype=int), 0
    starts = _runs(expected, lambda row: len(_runs(row, _filled)) > 1)
    for start, stop in pairwise([*starts, len(expected)]):
        firsts = _runs(expected[start:stop].sum(axis=0), _filled)
        cells[start:stop] = count + np.searchsorted(firsts[1:], np.arange(cells.shape[1]), "right")
        count += len(firsts)
    return cells


def pearson(observed: np.ndarray, expected: np.ndarray, cells: np.ndarray) -> tuple[float, int]:
    """X2 of a table (row, category) with these merged `cells`, and how many of them are free."""
    if not cells.any():
        return 0.0, 0
    seen, due = (np.bincount(cells.ravel(), table.ravel()) for table in (observed, expected))
    return float(((seen - due) ** 2 / due).sum()), len(due) - len(np.unique(cells[:, 0]))


def _filled(expected: np.ndarray) -> bool:
    return bool(expected >= SMALLEST_EXPECTED)


def _runs(parts: np.ndarray, enough: Callable[[np.ndarray], bool]) -> list[int]:
    """The starts of the shortest runs whose sums are `enough`. What is left joins the last."""
    starts, start, total = [], 0, np.zeros(())
    for place, part in enumerate(parts):
        total = total + part
        if enough(total):
            starts.append(start)
            start, total = place + 1, np.zeros(())
    return starts
