"""DIC, WAIC and PSIS-LOO, on the deviance scale.

By person, the unit is a whole response pattern with the traits integrated out (Merkle, Furr and
Rabe-Hesketh, 2019). By response it is one answer given the person's traits, as in the M2PL-Q
paper; there the mean over each person's traits is taken by quadrature within every draw.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp

from irtmagic.diagnostics.psis import leave_one_out
from irtmagic.estimation.results import Sample
from irtmagic.estimation.solution import Solution
from irtmagic.integration.adaptive import adaptive_quadrature, laplace
from irtmagic.integration.groups import Part, parts_of
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.posterior import Posterior, Quadrature
from irtmagic.integration.quadrature import shared_rule
from irtmagic.model.items import Items
from irtmagic.threads import parallel

NAMES = ("DIC", "WAIC", "LOO")
HELD_NUMBERS = 2**23
UNRELIABLE_K = 0.7


@dataclass(frozen=True)
class Criteria:
    """Each pattern's share (criterion, pattern) of the criteria and of their penalties."""

    deviances: np.ndarray
    parameters: np.ndarray
    largest_k: float
    unreliable: int  # observations whose Pareto k is above `k_limit`
    hopeless: int  # those above 0.7, which more draws would not mend
    draws: int

    @property
    def k_limit(self) -> float:
        return pareto_k_limit(self.draws)


def pareto_k_limit(draws: int) -> float:
    """The Pareto k up to which so many `draws` give a reliable estimate."""
    return float(min(1 - 1 / np.log10(draws), UNRELIABLE_K))


def _quadratures(
    solution: Solution, sample: Sample, part: Part, patterns: Patterns
) -> Callable[[Items], Quadrature]:
    """For each draw, a quadrature a little finer than the sampler's, or importance sampling.

    It is for some of the `patterns` of one group's `part`.
    """
    at_mode = part.own(solution.model.items(solution.model.values(sample.mode)))
    if sample.nodes and (grid := shared_rule(at_mode, part.patterns, sample.level + 0.5, 10**5)):
        return lambda items: grid
    start, _ = laplace(part.own(solution.items), patterns)
    return lambda items: adaptive_quadrature(items, patterns, 0, start=start)


def _log_likelihoods(
    draws: Iterable[Items], patterns: Patterns, quadrature: Callable[[Items], Quadrature]
) -> np.ndarray:
    each = parallel(lambda items: quadrature(items).log_likelihoods(items, patterns), draws)
    return np.stack(list(each), axis=1, dtype=float)


def draw_log_likelihoods(solution: Solution, sample: Sample) -> np.ndarray:
    """The marginal log-likelihood (pattern, draw) under every draw."""
    draws = solution.estimates.draws(sample.parameters.size)[0].astype(np.float32)
    return np.vstack(
        [
            _log_likelihoods(
                p.own(draws), p.patterns, _quadratures(solution, sample, p, p.patterns)
            )
            for p in parts_of(solution.patterns)
        ]
    )


def criteria(solution: Solution, sample: Sample, unit: str) -> Criteria:
    by_person = unit == "person"
    count = solution.affordable_draws(3e8 if by_person and sample.nodes else 1e7, 200, 1000)
    every = solution.estimates.draws(count)[0].astype(np.float32)
    limits = pareto_k_limit(len(every.slopes)), UNRELIABLE_K
    shares, largest, above, done = [], -np.inf, np.zeros(2, dtype=int), 0
    for group in parts_of(solution.patterns):
        draws = list(group.own(every))
        held = len(draws) * (1 if by_person else len(group.items))
        for rows in group.patterns.chunks(held, HELD_NUMBERS):
            part = group.patterns.part(rows)
            quadrature = _quadratures(solution, sample, group, part)
            if by_person:
                at_mean = solution.log_likelihoods[done : (done := done + len(part))]
                terms, k = _by_person(draws, part, quadrature, at_mean)
            else:
                terms, k = _by_response(draws, part, quadrature)
            shares.append(terms)
            largest = max(largest, k.max())
            above += [int(((k > limit).T @ part.counts).sum()) for limit in limits]
    mean, variance, within, plug_in, left_out = np.hstack(shares)
    parameters = np.stack([2 * (plug_in - mean), variance, within - left_out])
    deviances = -2 * (np.stack([plug_in, within, within]) - parameters)
    unreliable, hopeless = above.tolist()
    return Criteria(deviances, parameters, float(largest), unreliable, hopeless, len(draws))


def _by_person(
    draws: list[Items],
    patterns: Patterns,
    quadrature: Callable[[Items], Quadrature],
    plug_in: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    values = _log_likelihoods(draws, patterns, quadrature)
    within = logsumexp(values, axis=1) - np.log(len(draws))
    left_out, k = _leave_one_out(values)
    return np.stack([values.mean(axis=1), values.var(axis=1, ddof=1), within, plug_in, left_out]), k


def _by_response(
    draws: list[Items], patterns: Patterns, quadrature: Callable[[Items], Quadrature]
) -> tuple[np.ndarray, np.ndarray]:
    answered = patterns.scores >= 0

    @cache
    def places(start: int, stop: int) -> np.ndarray:
        """Where a chunk's responses are in a flattened (category, pattern, item)."""
        scores = patterns.scores[start:stop].ravel()
        given = np.flatnonzero(scores >= 0)
        return scores[given].astype(int) * len(scores) + given

    def work(chunk: Posterior) -> np.ndarray:
        logs = np.maximum(chunk.curves.log_probabilities, -80)  # so that 1/p stays finite
        tables = logs, logs**2, np.exp(logs), np.exp(-logs)
        return np.stack(
            [chunk.mean(table).take(places(chunk.rows.start, chunk.rows.stop)) for table in tables]
        )

    def means(items: Items) -> np.ndarray:
        return np.hstack(list(quadrature(items).each(items, patterns, work)))

    total, inverses = np.zeros((3, answered.sum())), []
    for each in parallel(means, draws):
        total += each[:3] / len(draws)
        inverses.append(-np.log(each[3]))
    left_out, k = _leave_one_out(np.stack(inverses, axis=1))
    # DIC's plug-in is the posterior mean of each probability, which is what the paper printed.
    mean, within = total[0], np.log(total[2])
    terms = np.zeros((6, *answered.shape))
    terms[:, answered] = mean, total[1] - mean**2, within, within, left_out, k
    return terms[:5].sum(axis=2), np.where(answered, terms[5], -np.inf)


def _leave_one_out(values: np.ndarray) -> np.ndarray:
    parts = np.array_split(values, 1 + values.size // 2**18)
    return np.hstack([np.stack(result) for result in parallel(leave_one_out, parts)])
