"""Likelihood-ratio tests of what the groups of a fit have in common.

Each model is refitted by maximum likelihood, without the fit's priors. The effect sizes are
differences in expected scores, averaged over the traits of the group that is compared with the
reference (Meade, 2010, doi:10.1037/a0018966).

Under weights or clusters, a statistic is divided by its mean design effect (Satorra and Bentler,
2001, doi:10.1007/BF02296192).
"""

from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from irtmagic.diagnostics.context import Unpenalised, population, score_moment
from irtmagic.diagnostics.dif import dif
from irtmagic.diagnostics.significance import LEVEL, dif_flags
from irtmagic.errors import SpecError, warn
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.mode import find_mode
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.search import State
from irtmagic.estimation.skills import refitted
from irtmagic.estimation.solution import Solution
from irtmagic.integration.groups import GroupedPatterns, covariates_of, group_of, parts_of, pooled
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.estimates import Estimates
from irtmagic.model.groups import Groups
from irtmagic.model.items import Items
from irtmagic.model.skills import SkillModel

SIZE_STEPS = (0.05, 0.08)  # of the unsigned difference, as a share of the item's range of scores
MOST_ROUNDS = 4
UNSETTLED = "not converged"


@dataclass(frozen=True, eq=False)
class Refit:
    """The likelihood's maximum, for one choice of what the groups share."""

    state: State
    solution: Solution
    settled: bool

    @classmethod
    def of(cls, solution: Solution, groups: Groups) -> Refit:
        state = State(solution.mapping, solution.mode)
        return cls._near(state.signed() if state.model.k.any() else state, groups, solution)

    @classmethod
    def _near(cls, state: State, groups: Groups, solution: Solution) -> Refit:
        mapping = CoordinateMap(state.model.with_groups(groups), state.mapping.signs)
        start = mapping.layout.join(*state.mapping.layout.split(state.coordinates))
        if isinstance(mapping.model, SkillModel):
            found = refitted(solution, mapping.model, mapping.values(start))
            return cls(State(found.mapping, found.mode), found, found.result.converged)
        coordinates, result = find_mode(
            Unpenalised(mapping), solution.patterns, start, lambda: None
        )
        found = Solution(mapping.model, solution.patterns, result, design=solution.design)
        return cls(State(mapping, coordinates), found, result.settled)

    @property
    def groups(self) -> Groups:
        assert self.state.model.groups
        return self.state.model.groups

    def under(self, groups: Groups) -> Refit:
        return self._near(self.state, groups, self.solution)

    def against(self, equal: Refit) -> tuple[float, float]:
        """The chi-square of this model against a special case, and its degrees of freedom."""
        free, held = self.solution, equal.solution
        df = free.model.size - held.model.size
        gained = free.effective_parameters - held.effective_parameters
        if df < 1 or gained <= 0:
            return np.nan, np.nan
        return max(2 * (free.log_likelihood - held.log_likelihood), 0) * df / gained, df


def balanced(solution: Solution) -> Solution:
    """`solution`, with any weights scaled to a mean of 1 within each group.

    Whether groups share an item has nothing to do with their sizes in the population. A country
    with a thousandth of the weight would move the likelihood by less than its rounding errors.
    """
    if not solution.design or solution.weights is None:
        return solution
    every, group = pooled(solution.patterns), group_of(solution.patterns)
    weights = solution.weights / (np.bincount(group, solution.weights) / np.bincount(group))[group]
    covariates = covariates_of(solution.patterns).T if solution.model.regression else None
    together = Patterns(every.scores[every.of_person], every.categories, weights)
    patterns = GroupedPatterns.of(together, group, weights, covariates)
    return replace(solution, patterns=patterns, design=replace(solution.design, weights=weights))


def _nested_models(solution: Solution, groups: Groups) -> dict[str, Refit]:
    scalar = Refit.of(solution, groups)
    apart = groups.with_anchors(np.zeros(len(groups.anchors), dtype=bool))
    if isinstance(solution.model, SkillModel):  # which has no slopes to hold equal by themselves
        return {"configural": scalar.under(apart), "scalar": scalar}
    metric = scalar.under(replace(groups, invariance="metric"))
    return {"configural": metric.under(apart), "metric": metric, "scalar": scalar}


def invariance(solution: Solution, groups: Groups) -> pd.DataFrame:
    """The usual nested models, in which the anchors of `groups` are the items that are compared."""
    for each in solution.model.spec.modifiers:
        is_place = each.parameter == solution.model.notation.thresholds
        is_unit = each.kind == "fixed" and (
            each.parameter == "omega" or (each.parameter == "a" and each.value)
        )
        if is_unit or (is_place and each.kind in ("fixed", "label")):
            raise SpecError(
                f"the constraint '{each}' bears on the scale, so the three models would not be "
                "nested. Test invariance in a fit without it, or use dif()."
            )
    if solution.model.regression:  # whose one coefficient would tie the groups' units together
        plain = solution.model.without_distribution()
        at_mode = plain.parameters(solution.mapping.values(solution.mode))
        solution = replace(solution, model=plain, result=Maximum(at_mode, np.nan, False, ()))
    fits = _nested_models(solution, groups)
    tested = fits if solution.weights is None else _nested_models(balanced(solution), groups)
    chi2, df = np.transpose([(np.nan, np.nan), *starmap(Refit.against, pairwise(tested.values()))])
    p = chdtrc(df, chi2)
    words = ["", "slopes differ by group", "thresholds differ by group"]
    words = words if "metric" in tested else ["", "items differ by group"]
    flags = [
        UNSETTLED if not fit.settled else word * bool(own < LEVEL)
        for fit, word, own in zip(tested.values(), words, p, strict=True)
    ]
    rows = [
        (own.log_likelihood, own.model.size, own.aic, own.bic)
        for own in (fit.solution for fit in fits.values())
    ]
    index = pd.Index(list(fits), name="model")
    table = pd.DataFrame(rows, index, ["log_likelihood", "parameters", "AIC", "BIC"])
    return table.assign(chi2=chi2, df=pd.array(df, "Int64"), p=p, flag=flags)


def with_chosen_anchors(solution: Solution, groups: Groups) -> pd.DataFrame:
    """`likelihood_ratios` on likely anchors, less any that those tests flag."""
    anchors = _likely_anchors(solution, groups)
    for _ in range(MOST_ROUNDS):
        table = likelihood_ratios(solution, groups.with_anchors(anchors))
        rejected = anchors & table["flag"].str.contains("DIF").to_numpy()
        if not rejected.any():
            break
        excess = (table["chi2"] / table["df"]).to_numpy(float, na_value=0)
        anchors = anchors & (np.arange(len(anchors)) != (excess * rejected).argmax())
    if (flagged := table["flag"].str.contains("DIF")).mean() > 0.5:
        warn(
            f"{flagged.sum()} of {len(table)} items are flagged, but choosing anchors assumes that "
            "most are fair. The model may not capture how the groups differ, as when skills stand "
            "in for a continuous trait. Check its fit before you blame the items."
        )
    return table


def _likely_anchors(solution: Solution, groups: Groups) -> np.ndarray:
    """The anchors (item,) that `dif` chooses. An item that it cannot test is one."""
    every = groups.with_anchors(np.ones(len(groups.anchors), dtype=bool))
    if isinstance(solution.model, SkillModel):  # each item is tested with all the others free
        apart = groups.with_anchors(~np.array(every.anchors))
        anchors = ~(likelihood_ratios(solution, apart)["p"] < LEVEL).to_numpy()
        return anchors | (not anchors.any())
    if solution.model.differs_by_group:
        solution = Refit.of(solution, every).solution
    items, patterns = solution.estimates.for_scoring(0).items, solution.patterns
    names, labels = solution.model.spec.items, list(map(str, groups.names))
    table = dif(items, pooled(patterns), names, group_of(patterns), labels, None)
    anchors = (table["anchor"] | table["p"].isna()).to_numpy()
    return anchors | bool(
        groups.with_anchors(anchors).unlinked(solution.model.needs_anchors) or not anchors.any()
    )


def likelihood_ratios(solution: Solution, groups: Groups) -> pd.DataFrame:
    """Each item, free against equal, while the anchors of `groups` are equal and the rest free."""
    base, anchors = Refit.of(balanced(solution), groups), np.array(groups.anchors)
    model, names = solution.model, np.array(solution.model.spec.items, dtype=object)
    chi2, df = np.full((2, len(names)), np.nan)
    settled, sizes = np.ones(len(names), dtype=bool), Sizes(base)
    for item in np.flatnonzero(np.sum(groups.taken, axis=0) > 1):
        changed = groups.with_anchors(anchors ^ (np.arange(len(names)) == item))
        if changed == groups or changed.unlinked(model.needs_anchors) or not any(changed.anchors):
            continue
        free, equal = (base.under(changed), base)[:: 1 if anchors[item] else -1]
        chi2[item], df[item] = free.against(equal)
        settled[item] = free.settled and equal.settled
        sizes.measure(item, free)
    p = chdtrc(df, chi2)
    signed, unsigned = sizes.of(sizes.differences)
    every = pooled(solution.patterns)
    worst = unsigned.argmax(axis=0), np.arange(len(names))
    table = pd.DataFrame(
        {"n": np.bincount(every.of_person) @ (every.scores >= 0), "chi2": chi2}
        | {"df": pd.array(df, "Int64"), "p": p}
        | {"group": pd.Index(groups.names[1:], dtype=object)[worst[0]].where(np.isfinite(p))}
        | {"signed": signed[worst] + 0 * p, "unsigned": unsigned[worst] + 0 * p, "anchor": anchors},
        pd.Index(names, name="item"),
    )
    degree = np.digitize(unsigned[worst] / (model.categories - 1), SIZE_STEPS)
    words = dif_flags(p, degree)
    found = words != ""
    flags = np.where(found & ~settled, words + f"; {UNSETTLED}", words)
    table["flag"] = np.where(np.isnan(p), "not tested", flags)
    whole = sizes.of([own[found | ~anchors].sum(axis=0)[None] for own in sizes.differences])
    table.attrs["anchors"] = names[anchors].tolist()
    table.attrs["test"] = {
        name: {"signed": float(first), "unsigned": float(second)}
        for name, (first,), (second,) in zip(groups.names[1:], *whole, strict=True)
    }
    return table


def expected_scores(estimates: Estimates, theta: np.ndarray) -> np.ndarray:
    """Expected scores (group, item, theta), and NaN where a group did not take the item.

    With several traits, `theta` runs along each item's direction, in SDs of the reference group.
    """
    groups, found = estimates.model.groups, []
    assert groups
    for number in range(len(groups)):
        own = estimates.of_group(number)
        slopes = np.linalg.solve(own.factor.T, own.items.slopes.T).T @ estimates.factor[0]
        curves = Curves(replace(own.items, slopes=slopes).along_own_direction(), theta[None])
        found.append(score_moment(curves.probabilities))
    return np.where(np.array(groups.taken)[..., None], found, np.nan)


class Sizes:
    """Each other group's expected scores less the reference's, at nodes for its own traits."""

    def __init__(self, base: Refit) -> None:
        items, self.count = base.state.items, len(base.groups.anchors)
        parts = parts_of(base.solution.patterns)[1:]
        self.nodes, self.weights = zip(
            *(population(part.own(items), part.patterns) for part in parts), strict=True
        )
        self.differences = [np.zeros((self.count, len(own))) for own in self.weights]

    def measure(self, item: int, fit: Refit) -> None:
        """Take the differences of one `item` from a `fit` in which it is free."""
        mapping = fit.state.mapping
        cells, populations = mapping.layout.split(fit.state.coordinates)
        theirs, references = (
            mapping.at_cells(own, populations).items for own in (cells, 0 * cells + cells[:1])
        )

        def expected(items: Items, group: int) -> np.ndarray:
            own = items[[group * self.count + item]]
            return score_moment(Curves(own, self.nodes[group - 1]).probabilities)[0]

        for group, differences in enumerate(self.differences, 1):
            differences[item] = expected(theirs, group) - expected(references, group)

    def of(self, differences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each group's `differences` (row, node), and of their absolute values."""
        pairs = list(zip(differences, self.weights, strict=True))
        return np.array([d @ w for d, w in pairs]), np.array([np.abs(d) @ w for d, w in pairs])
