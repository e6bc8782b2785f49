"""Item fit: observed against expected responses, in groups of persons who are alike.

With complete data the groups are the total scores: S-X2 (Orlando and Thissen, 2000; for ordered
items Kang and Chen, 2008). Otherwise total scores cannot be compared, and R-X2 takes its place:
persons are grouped by the rest of their answers, which also give each one's expected response.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from irtmagic.diagnostics.context import ADAPTIVE, DiagnosticContext, population
from irtmagic.diagnostics.mean_squares import mean_squares
from irtmagic.diagnostics.rest_scores import given_the_rest, group_sums, rest_groups
from irtmagic.diagnostics.significance import discoveries, rmsea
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

Tables = tuple[np.ndarray, np.ndarray]  # observed and expected, as (item, group, category)


def item_fit(context: DiagnosticContext) -> pd.DataFrame:
    table = _tests(context)
    flag = table.pop("flag")
    return table.assign(**mean_squares(context), flag=flag)


def _tests(context: DiagnosticContext) -> pd.DataFrame:
    persons = pooled(context.patterns).answers
    index = pd.Index(context.names, name="item")
    if context.adaptive:
        blank = pd.DataFrame(np.nan, index, ["n", "R_X2", "df", "RMSEA", "p"])
        return blank.astype({"df": "Int64"}).assign(n=persons.astype(int), flag=ADAPTIVE)
    (name, tables), sums = _group_tables(context), np.zeros((len(persons), 2))
    for part, own in zip(context.parts, tables, strict=True):
        sums[part.items] += list(map(pearson, *own, strict=True))
    statistic, free_cells = sums.T
    df = free_cells - _curve_parameters(context)
    df = np.where(df > 0, df, np.nan)
    p, size = chdtrc(df, statistic), rmsea(statistic - df, df, persons)
    found = discoveries(p)
    flags = {
        "too few items or persons to test": np.isnan(df),
        "departs slightly from its curve": found & (size < SLIGHT_RMSEA),
        "does not follow its curve": found,
    }
    columns = {"n": persons.astype(int), name: statistic, "df": pd.array(df, "Int64")}
    columns |= {"RMSEA": size, "p": p, "flag": np.select(list(flags.values()), list(flags), "")}
    return pd.DataFrame(columns, index)


def _group_tables(context: DiagnosticContext) -> tuple[str, list[Tables]]:
    """The statistic's name, and the tables of each of the fit's groups, whose statistics add up."""
    groups = [(*own, *population(*own)) for own in by_group(context.items, context.patterns)]
    for _, patterns, _, weights in groups:
        terms = len(patterns.answers) * (patterns.categories - 1).sum() * len(weights)
        if (patterns.answers < patterns.persons).any() or terms > MOST_TERMS:
            return "R_X2", [by_rest(items, own) for items, own, *_ in groups]
    return "S_X2", [
        by_total_score(Curves(items, nodes).probabilities, weights, patterns)
        for items, patterns, nodes, weights in groups
    ]


def _curve_parameters(context: DiagnosticContext) -> np.ndarray:
    """Each item's own parameters. Groups lie along one line, so its slopes count as one."""
    model = context.solution.model
    slopes = model.table.named(model.table.layout.own)["a"].sum(axis=1)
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


def by_total_score(probabilities: np.ndarray, weights: np.ndarray, patterns: Patterns) -> Tables:
    top, width = int((patterns.categories - 1).sum()), patterns.width
    seen = patterns.scores[:, 0] >= 0
    scores, counts = patterns.scores[seen], patterns.counts[seen]
    first = scores.sum(axis=1) * width
    observed = np.stack([np.bincount(first + y, counts, (top + 1) * width) for y in scores.T])
    observed = observed.reshape(-1, top + 1, width)
    joint = joint_with_total(probabilities, weights, top)
    total = joint.sum(axis=2, keepdims=True)
    # The lowest and highest totals fix every answer; one rarer than rounding cannot be judged.
    usable = total[0, :, 0] > 1e-13
    usable[[0, -1]] = False
    observed = observed[:, usable]
    return observed, observed.sum(axis=2, keepdims=True) * joint[:, usable] / total[:, usable]


def by_rest(items: Items, patterns: Patterns) -> Tables:
    shares = [np.arange(1, REST_GROUPS) / REST_GROUPS] * len(items.slopes)
    groups, steps = rest_groups(items.slopes, patterns, shares), np.arange(patterns.width)

    def work(chunk: Posterior) -> tuple[np.ndarray, ...]:
        scores, counts = patterns.scores[chunk.rows], patterns.counts[chunk.rows]
        given = scores[scores >= 0, None] == steps
        predicted = given_the_rest(chunk, scores, chunk.curves.probabilities)
        sums = (group_sums(v, groups[chunk.rows], counts, REST_GROUPS) for v in (given, predicted))
        return tuple(table.swapaxes(0, 1) for table in sums)

    observed, expected = add_up(person_quadrature(items, patterns).each(items, patterns, work))
    return observed, expected


def pearson(observed: np.ndarray, expected: np.ndarray) -> tuple[float, int]:
    """X2 of a table (group, category) and its free cells, once sparse cells are merged.

    A group joins the next until it can fill two cells; within it, neighbouring categories join.
    """
    groups = _runs(expected, lambda row: len(_runs(row, _filled)) > 1)
    statistic, free = 0.0, 0
    if groups:
        for table in np.add.reduceat(np.stack([observed, expected], axis=1), groups):
            seen, due = np.add.reduceat(table, _runs(table[1], _filled), axis=1)
            statistic, free = statistic + ((seen - due) ** 2 / due).sum(), free + len(due) - 1
    return statistic, free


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
