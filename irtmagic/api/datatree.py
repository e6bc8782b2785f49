"""A Bayesian fit in the groups that ArviZ reads."""

import numpy as np
from xarray import Dataset, DataTree

from irtmagic.api.fitted import Fitted
from irtmagic.api.options import flag, whole
from irtmagic.diagnostics.criteria import draw_log_likelihoods
from irtmagic.diagnostics.predictive import replicate
from irtmagic.integration.groups import covariates_of, group_of
from irtmagic.model import reporting
from irtmagic.threads import one_blas_thread

MOST_BYTES = 2e8  # of a group that the user did not ask for
REPLICATES = 100  # a chain
LEAD = ("chain", "draw")

type Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]


@one_blas_thread()
def datatree(fit: Fitted, log_likelihood: bool | None, predictive: int | None) -> DataTree:
    sample, model, scores = fit._sample("ArviZ's groups"), fit.solution.model, fit.data.scores
    chains, draws, _ = sample.parameters.shape
    if log_likelihood is None:
        log_likelihood = 8 * chains * draws * len(scores) < MOST_BYTES
    if predictive is None:
        predictive = min(REPLICATES, draws, int(MOST_BYTES / (4 * chains * scores.size)))
    kept = np.linspace(0, draws - 1, whole("predictive", predictive, 0, draws)).astype(int)
    labels = {axis: list(values) for axis, values in reporting.labels(model).items()}
    labels |= {"chain": list(range(chains)), "draw": list(range(draws)), "person": fit.data.index}

    def group(variables: Variables, **own: np.ndarray) -> Dataset:
        axes = {axis for names, _ in variables.values() for axis in names}
        return Dataset(variables, {axis: list(own.get(axis, labels[axis])) for axis in axes})

    values, axes = model.values(sample.parameters), reporting.axes(model)
    drawn = reporting.drawn(model, model.values(fit.solution.estimates.parameters))
    names = [name for name in model.blocks if model.table.free(name).any()]
    names += model.population.prior_names
    priors = {name: model.log_prior(values, only=name).sum(axis=-1) for name in names}
    groups = {
        "posterior": group({name: (LEAD + axes[name], v) for name, v in drawn.items()}),
        "sample_stats": group({name: (LEAD, v.copy()) for name, v in sample.statistics.items()}),
        "observed_data": group(_responses(scores, ())),
        "log_prior": group({name: (LEAD, density) for name, density in priors.items()}),
    }
    if flag("log_likelihood", log_likelihood):
        each = draw_log_likelihoods(fit.solution, sample)[fit.solution.patterns.of_person]
        groups["log_likelihood"] = group(
            {"y": ((*LEAD, "person"), each.T.reshape(chains, draws, -1))}
        )
    if kept.size:
        items = model.items(model.values(sample.parameters[:, kept].reshape(-1, model.size)))
        rng, answered = np.random.default_rng(fit.seed), scores.T >= 0
        persons = group_of(fit.solution.patterns), covariates_of(fit.solution.patterns)
        again = np.array([replicate(each, answered, *persons, rng).T for each in items])
        replicates = _responses(again.reshape(chains, kept.size, *scores.shape), LEAD)
        groups["posterior_predictive"] = group(replicates, draw=kept)
    return DataTree.from_dict(groups)


def _responses(scores: np.ndarray, lead: tuple[str, ...]) -> Variables:
    """Scores (..., person, item) as whole numbers or, if any is missing, as floats with NaN."""
    y = np.where(scores < 0, np.float32("nan"), scores) if scores.min() < 0 else scores.copy()
    total = scores.sum(axis=-1, where=scores > 0)
    return {"y": ((*lead, "person", "item"), y), "total": ((*lead, "person"), total)}
