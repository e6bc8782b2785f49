"""Prior sensitivity by power-scaling (Kallioinen, Paananen, Bürkner and Vehtari, 2024).

The draws are reweighted as if the prior, or the likelihood, were raised to a power near 1.
"""

from collections.abc import Collection
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtri, softmax
from irtmagic.diagnostics.significance import LEVEL
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import summary_table
from irtmagic.estimation.mode import choose_quadrature
from irtmagic.estimation.results import Sample, thinned
from irtmagic.threads import parallel
from irtmagic.model.items import Items
from collections.abc import Collection
import numpy as np
import pandas as pd
from irtmagic.estimation.solution import Solution
from irtmagic.estimation.summary import Statistics, summary_table
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.empirical_priors import completed
from irtmagic.estimation.mode import rough_mode
from irtmagic.estimation.results import Sample
from irtmagic.model.default_priors import FIXED_PRIORS
from irtmagic.model.model import Model

POWERS = (1 / 1.01, 1.01)
SENSITIVE = 0.05  # the paper's threshold
PER_SHIFT = 0.15  # the sensitivity of a normal posterior that moves by one SD


def prior_sensitivity(
    solution: Solution, sample: Sample, from_data: Collection[str]
) -> pd.DataFrame:
    """Priors set `from_data` pool the items on purpose, so only the others raise a flag."""
    model, patterns = solution.model, solution.patterns
    point = model.point(thinned(sample.coordinates, 4000))
    prior = model.log_prior(point).sum(axis=-1)
    stated = {name: entry for name, entry in point.entries.items() if name not in from_data}
    assumed = model.log_prior(point._replace(entries=stated)).sum(axis=-1)
    values = model.reported(point.values)
    means = {name: value.mean(axis=0) for name, value in values.items()}
    table = summary_table(model, {"estimate": means, "ess": sample.mixing.ess})
    draws = np.hstack([v.reshape(len(v), -1) for v in values.values()]).T
    varies = draws.std(axis=1) > 1e-12
    table, draws = table[varies], draws[varies]

    def log_likelihood(items: Items) -> float:
        quadrature = choose_quadrature(items, patterns, 0)
        return quadrature.log_likelihoods(items.astype(np.float32), patterns) @ patterns.counts

    affordable = solution.affordable_draws(1e8 if sample.nodes else 5e6, 400, 2000)
    chosen = thinned(np.arange(len(prior))[None], affordable)
    likelihood = np.array(list(parallel(log_likelihood, model.items(point.values)[chosen])))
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
    down, up = (np.broadcast_to(softmax((p - 1) * log_density), draws.shape) for p in POWERS)
    return array_stats.power_scale_sense(draws, down, up, *POWERS, chain_axis=None)



def prior_influence(
    solution: Solution, from_data: Collection[str], statistics: Statistics
) -> tuple[list[str], pd.DataFrame, int] | None:
    """The chosen priors, the estimates that they move by over an SD, and the number of estimates.

    The move is that between the two posterior modes. The result is None if there is no such move.
    """
    model, patterns, result = solution.model, solution.patterns, solution.result
    kept = {n: p for n, p in model.priors.items() if n in from_data or p == FIXED_PRIORS.get(n)}
    chosen = [name for name in model.priors if name not in kept]
    if not chosen or getattr(result, "theta", None) is not None:
        return None
    signed = model.support("a")[0] < 0
    defaults = completed(model.with_priors(kept), patterns, lambda: None, chosen, signed).model
    start = result.mode if isinstance(result, Sample) else result.coordinates

    def mode(under: Model) -> dict[str, np.ndarray]:
        found = rough_mode(ChainRule(under, jacobian=True), patterns, start, lambda: None)
        return under.reported(under.point(under.oriented(found)).values)

    columns = {"estimate": statistics["estimate"], "sd": statistics.get("sd") or statistics["se"]}
    table = summary_table(model, columns | {"ours": mode(model), "theirs": mode(defaults)}).dropna()
    table["default"] = table["estimate"] + table["theirs"] - table["ours"]
    sizes = ((table["theirs"] - table["ours"]).abs() / table["sd"]).sort_values(ascending=False)
    return (chosen, table.loc[sizes.index[sizes > 1]], len(table)) if sizes.max() > 1 else None
