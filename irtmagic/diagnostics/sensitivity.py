"""How much estimates depend on the priors.

`prior_sensitivity` is power-scaling (Kallioinen, Paananen, Bürkner and Vehtari, 2024): the draws
are reweighted as if the prior, or the likelihood, were raised to a power near 1.
`prior_influence` compares a user's priors with the defaults.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

from irtmagic.diagnostics.significance import LEVEL
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.empirical_priors import with_default_priors
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.results import Sample
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model.arrays import Values
from irtmagic.model.default_priors import FIXED_PRIORS
from irtmagic.model.estimates import thinned
from irtmagic.model.items import Items
from irtmagic.model.priors import ROOMY
from irtmagic.model.reporting import by_entry, reported
from irtmagic.threads import parallel

POWERS = (1 / 1.01, 1.01)
SENSITIVE = 0.05  # the paper's threshold
PER_SHIFT = 0.15  # the sensitivity of a normal posterior that moves by one SD


def prior_sensitivity(solution: Solution, sample: Sample) -> pd.DataFrame:
    """Priors set from the data pool the items on purpose, so only the others raise a flag."""
    model, patterns = solution.model, solution.patterns
    drawn = model.values(thinned(sample.parameters, 4000))
    prior = model.log_prior(drawn).sum(axis=-1)
    assumed = model.log_prior(drawn, without=solution.priors_from_data).sum(axis=-1)
    values = reported(model, model.values(thinned(solution.estimates.parameters, 4000)))
    means = {name: value.mean(axis=0) for name, value in values.items()}
    table = by_entry(model, {"estimate": means, "ess": sample.mixing.ess})
    draws = np.hstack([v.reshape(len(v), -1) for v in values.values()]).T
    varies = draws.std(axis=1) > 1e-12
    table, draws = table[varies], draws[varies]

    def log_likelihood(items: Items) -> float:
        quadrature = choose_quadratures(items, patterns, 0)
        return quadrature.log_likelihoods(items.astype(np.float32), patterns) @ patterns.counts

    affordable = solution.affordable_draws(1e8 if sample.nodes else 5e6, 400, 2000)
    chosen = thinned(np.arange(len(prior))[:, None], affordable)[:, 0]
    likelihood = np.array(list(parallel(log_likelihood, model.items(drawn)[chosen])))
    by_prior, by_data = sensitivity(draws, prior), sensitivity(draws[:, chosen], likelihood)
    standard = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    shift = standard @ (prior - prior.mean()) / len(prior)
    words = np.where(
        by_data >= SENSITIVE, "the prior pulls against the data", "the prior, not the data, decides"
    )
    # Chance correlations among the draws add to a sensitivity; allow for the largest of them.
    error = PER_SHIFT * assumed.std() / np.sqrt(np.minimum(table.pop("ess").to_numpy(), len(prior)))
    least = sensitivity(draws, assumed) + ndtri(LEVEL / len(table)) * error
    flag = np.where(least >= SENSITIVE, words, "")
    return table.assign(prior=by_prior, likelihood=by_data, shift=shift, flag=flag)


def sensitivity(draws: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    """How far each parameter's `draws` (parameter, draw) move for a doubling of the power."""
    from arviz_stats.base import array_stats

    down, up = (np.broadcast_to(softmax((p - 1) * log_density), draws.shape) for p in POWERS)
    return array_stats.power_scale_sense(draws, down, up, *POWERS, chain_axis=None)


def prior_influence(
    solution: Solution, statistics: Statistics
) -> tuple[list[str], pd.DataFrame, int] | None:
    """The chosen priors, the estimates that they move by over an SD, and the number of estimates.

    The move is that between the posterior's mode and the one under the default priors. The result
    is None if there is no such move.
    """
    model, patterns, from_data = solution.model, solution.patterns, solution.priors_from_data
    kept = {n: p for n, p in model.priors.items() if n in from_data or p == FIXED_PRIORS.get(n)}
    by_item = [each.parameter for each in model.spec.modifiers if each.kind == "prior"]
    chosen = list(dict.fromkeys([*(name for name in model.priors if name not in kept), *by_item]))
    if not chosen or solution.theta is not None:
        return None
    others = tuple(each for each in model.spec.modifiers if each.kind != "prior")
    bare = replace(model, spec=replace(model.spec, modifiers=others), priors=kept)
    signed = not any(low >= 0 for (low, _), _ in model.supports["a"])
    defaults = with_default_priors(bare, patterns, lambda: None, chosen, signed).model

    def mode(mapping: CoordinateMap) -> Values:
        start = mapping.of(solution.mapping.values(solution.mode), ROOMY)
        found = rough_mode(ChainRule(mapping, jacobian=True), patterns, start, lambda: None)
        unrotated = replace(mapping.model, rotation=None)  # which leaves out a full Q's slopes
        return reported(unrotated, mapping.values(mapping.oriented(found)))

    columns = {"estimate": statistics["estimate"], "sd": statistics.get("sd") or statistics["se"]}
    columns |= {"ours": mode(solution.mapping), "theirs": mode(CoordinateMap(defaults))}
    table = by_entry(model, columns).dropna()
    table["default"] = table["estimate"] + table["theirs"] - table["ours"]
    sizes = ((table["theirs"] - table["ours"]).abs() / table["sd"]).sort_values(ascending=False)
    return (chosen, table.loc[sizes.index[sizes > 1]], len(table)) if sizes.max() > 1 else None
