"""What the data say of each cell of a skill model's Q-matrix, and a revision that follows them.

Each item is refitted with each of its cells flipped, given what the other items say of the persons.
That likelihood ratio proposes a change, which stays only if a refit of the whole model lowers BIC.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import chdtrc, expit

from irtmagic.diagnostics.significance import LEVEL
from irtmagic.estimation.em import EDGE, EM, Point, monotone_chances
from irtmagic.estimation.skills import refined, refitted
from irtmagic.estimation.solution import Solution
from irtmagic.integration.enumeration import enumeration
from irtmagic.integration.groups import pooled
from irtmagic.model.skills import MOST_OF_AN_ITEM, SkillItems, SkillModel
from irtmagic.progress import Tick
from irtmagic.threads import parallel

WORTH_ADDING = 0.2  # the most that a skill adds to an item's chance, as a share of what all do
WORTH_KEEPING = 0.25
FEWEST_ITEMS = 2  # that a skill keeps
ITEM_STEPS = 25
MOST_ROUNDS = 15
HELD_NUMBERS = 2**24  # of the posterior; larger data are sampled
ENOUGH_ANSWERS = 5000


class Evidence(NamedTuple):
    """Each is (item, skill), and NaN where a cell cannot be flipped."""

    effect: np.ndarray  # the most that the skill adds to the chance, with the cell at 1
    error: np.ndarray  # roughly that of the effect
    size: np.ndarray  # what all of the item's skills add, likewise
    gain: np.ndarray  # twice the log-likelihood that the flip gains
    added: np.ndarray  # the parameters that it adds

    @property
    def p(self) -> np.ndarray:
        """With Bonferroni's correction. For models that are not nested, it is only a guide."""
        tails = chdtrc(np.maximum(np.abs(self.added), 1), np.abs(self.gain))
        return np.minimum(tails * np.isfinite(tails).sum(), 1)

    def columns(self) -> dict[str, np.ndarray]:
        return {"effect": self.effect, "chi2": np.abs(self.gain), "p": self.p}


def evidence(solution: Solution, tick: Tick) -> Evidence:
    model, items = cast(SkillModel, solution.model), solution.items
    population, every, rule = model.population, pooled(solution.patterns), enumeration(items)
    assert rule
    patterns = every.thinned(min(ENOUGH_ANSWERS, HELD_NUMBERS // len(model.profiles)))
    # Where profiles are pooled in classes, a flip may tell them apart.
    posterior = np.vstack(
        list(rule.each(items, patterns, lambda chunk: chunk.weights)), dtype=np.float32
    )
    posterior = population.by_profile(posterior)
    chances = expit(model.logits(model.values(solution.mode_parameters))).clip(EDGE, 1 - EDGE)
    chances = np.take_along_axis(chances, model.rules.level_of(model.profiles), axis=1)
    effect = solution.effective_parameters / model.size  # of a sampling design

    def of_item(row: int) -> np.ndarray:
        tick()
        given = patterns.scores[:, row] >= 0
        right = patterns.scores[given, row, None] == 1
        rest = posterior[given] / np.where(right, chances[row], 1 - chances[row]).astype(np.float32)
        return _flips(model, row, rest, right[:, 0], patterns.counts[given] / effect)

    return Evidence(*np.stack(list(parallel(of_item, range(len(model.q)))), axis=1))


def _flips(
    model: SkillModel, row: int, rest: np.ndarray, right: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """One item's `Evidence`, from each pattern's weights (pattern, profile) given the `rest`."""
    own, skills = model.q[row], model.q.shape[1]
    flipped = own ^ np.eye(skills, dtype=bool)
    (cells,) = np.nonzero(np.isin(flipped.sum(axis=1), range(1, MOST_OF_AN_ITEM + 1)))
    trials = np.arange(1 + len(cells))
    rules = SkillItems(
        [model.types.families[row]] * len(trials), np.vstack([own, flipped[cells]]), model.profiles
    )
    levels = np.arange(rules.has_level.shape[1])
    members = rules.level_of(model.profiles)[:, None] == levels[:, None]
    weights = (members.reshape(-1, rest.shape[1]).astype(np.float32) @ rest.T).reshape(
        *members.shape[:2], -1
    )
    sides = [(weights[..., chosen].astype(float), counts[chosen]) for chosen in (right, ~right)]
    chances = 0.3 + 0.4 * np.minimum(levels / rules.top[:, None], 1)
    for _ in range(ITEM_STEPS):
        value, expected = np.zeros(len(trials)), []
        for (by_level, persons), chance in zip(sides, (chances, 1 - chances), strict=True):
            total = np.vecmat(chance, by_level)
            value += np.log(total) @ persons
            expected.append(chance * np.matvec(by_level, persons / total))
        chances = monotone_chances(rules, trials, expected[0], np.add(*expected), chances)
    found, persons = np.full((len(Evidence._fields), skills), np.nan), np.add(*expected)
    for trial, skill in enumerate(cells.tolist(), 1):
        wider = 0 if own[skill] else trial
        item, top = rules.each[wider], rules.top[wider]
        has = (item.levels >> skill & 1) @ persons[wider, : top + 1]
        # Twice the error of a difference of two shares allows for doubt about who has the skill.
        error = np.sqrt(1 / (has + 1e-9) + 1 / max(counts.sum() - has, 1e-9))
        added = len(rules.each[trial].terms) - len(rules.each[0].terms)
        rise, size = (
            item.rises(chances[wider], skill).max(),
            chances[wider, top] - chances[wider, 0],
        )
        found[:, skill] = rise, error, size, 2 * (value[trial] - value[0]), added
    return found


def revision(
    solution: Solution, tick: Tick
) -> tuple[Solution, Solution, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The maximum under the given Q and under the revised one; the tests of the given Q, and those
    on which its cells were changed."""
    given = cast(SkillModel, solution.model)
    first = step = refitted(solution, given) if given.penalised else solution
    found, tried = evidence(step, tick), {given.q.tobytes()}
    before = reasons = found.columns()
    for _ in range(MOST_ROUNDS):
        for q in _proposals(step, found, given.q):
            if q.tobytes() in tried:
                continue
            tried.add(q.tobytes())
            if (refit := _under(step, q, tick)).result.converged and _is_better(refit, step):
                reasons = {
                    n: np.where(q != step.model.q, v, reasons[n])
                    for n, v in found.columns().items()
                }
                step, found = refit, evidence(refit, tick)
                break
        else:
            break
    return first, step, before, reasons


def _is_better(refit: Solution, step: Solution) -> bool:
    """By BIC. A change must fit better by itself, and not only leave fewer classes of profiles."""
    saved = max(step.model.population.size - refit.model.population.size, 0)
    return bool(refit.bic + saved * np.log(step.patterns.persons) < step.bic)


def _proposals(step: Solution, found: Evidence, given: np.ndarray) -> list[np.ndarray]:
    """Matrices to try in turn: with the clearest change of each item, and then with each singly.

    A 1 that was `given` goes only if the data fit better without it, or show its effect is small.
    """
    gains = found.gain - np.log(step.patterns.persons) * found.added
    is_clear = (found.p < LEVEL) & (found.gain > 0)
    is_small = found.effect + found.error < WORTH_KEEPING * found.size
    wanted = np.where(found.added < 0, (found.p >= LEVEL) & (is_small | ~given), is_clear)
    wanted &= (found.added <= 0) | (found.effect > WORTH_ADDING * found.size)
    gains = np.where(wanted & (gains > 0), gains, 0)
    rows = np.argsort(-gains.max(axis=1))[: gains.any(axis=1).sum()]
    cells = [(row, gains[row].argmax()) for row in rows]
    clearest = [cell for cell in cells if gains[cell] >= gains.max() / 4]
    return [_flipped(step, each) for each in (clearest, *([cell] for cell in cells))]


def _flipped(step: Solution, cells: list[tuple[int, int]]) -> np.ndarray:
    """Q with the `cells` flipped, but for any that leaves a skill unmeasured or like another."""
    q = step.model.q
    for row, skill in cells:
        trial = q.copy()
        trial[row, skill] ^= True
        is_kept = trial[row, skill] or trial[:, skill].sum() >= FEWEST_ITEMS
        if is_kept and not replace(step.model.spec, matrix=trial).exchangeable:
            q = trial
    return q


def _under(step: Solution, q: np.ndarray, tick: Tick) -> Solution:
    """The maximum under another `q`, from the same chances and shares as far as they carry over."""
    old = cast(SkillModel, step.model)
    model = replace(old, spec=replace(old.spec, matrix=q))
    chances, shares = EM(old, step.patterns, tick).point(old.values(step.mode_parameters))
    by_profile = old.population.by_profile(shares[0]) + 1e-3 / len(old.profiles)
    carried = np.full(model.rules.has_level.shape, 0.5)
    levels = zip(
        model.rules.level_of(model.profiles), old.rules.level_of(old.profiles), strict=True
    )
    for row, (new, was) in enumerate(levels):
        carried[row, : new.max() + 1] = np.bincount(
            new, by_profile * chances[row, was]
        ) / np.bincount(new, by_profile)
    shares = np.bincount(model.population.node_of, by_profile)[None] / by_profile.sum()
    found = refined(EM(model, step.patterns, tick), Point(carried.clip(0.01, 0.99), shares))
    return replace(found, design=step.design)
