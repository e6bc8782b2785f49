"""A Bayesian fit in the groups that ArviZ reads."""

import numpy as np
from xarray import Dataset, DataTree

from irtmagic.diagnostics.criteria import draw_log_likelihoods
from irtmagic.api.fit import Fit
from irtmagic.estimation.results import Sample
from irtmagic.threads import one_blas_thread


@one_blas_thread()
def datatree(fit: Fit, sample: Sample, log_likelihood: bool) -> DataTree:
    model, (chains, draws, _) = fit.solution.model, sample.coordinates.shape
    labels = {axis: list(values) for axis, values in model.labels.items()}
    labels |= {
        "chain": list(range(chains)),
        "draw": list(range(draws)),
        "person": list(fit.data.index),
    }

    def group(variables: dict[str, tuple[tuple[str, ...], np.ndarray]]) -> Dataset:
        axes = {axis for names, _ in variables.values() for axis in names}
        return Dataset(variables, {axis: labels[axis] for axis in axes})

    lead = ("chain", "draw")
    groups = {
        "posterior": group({n: (lead + model.axes[n], v) for n, v in fit.draws.items()}),
        "sample_stats": group({n: (lead, v.copy()) for n, v in sample.statistics.items()}),
        "observed_data": group({"y": (("person", "item"), fit.data.frame.to_numpy())}),
    }
    if log_likelihood:
        values = draw_log_likelihoods(fit.solution, sample)[fit.solution.patterns.of_person]
        groups["log_likelihood"] = group(
            {"y": ((*lead, "person"), values.T.reshape(chains, draws, -1))}
        )
    return DataTree.from_dict(groups)
