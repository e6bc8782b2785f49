"""Hold fits of hard cases, under the paper's priors, against exact joint sampling in plain NumPyro.

Usage: ``python benchmarks/accuracy.py [CASE...]``. The bfi case needs R's psych::bfi as a CSV.
"""

import os
import sys

import cases
import numpy as np
import numpyro
import plain_numpyro
from arviz_stats.base import array_stats
from clock import NO_LEAK

import irtmagic as irt


def agreement(name: str) -> dict[str, str]:
    case = cases.load(name)
    q = case.q.to_numpy(bool)
    options = {"correlated": case.correlated, "priors": "paper", "progress": False}
    fit = irt.fit_qmatrix(case.responses, case.q, **options)
    exact = plain_numpyro.sample(case.responses.to_numpy(float), q, case.correlated)
    draws = fit.draws
    ours = {"a": draws["a"][..., q], "b": draws.get("steps", draws["b"])}
    if case.correlated:
        ours["correlation"] = draws["correlation"][..., *np.triu_indices(q.shape[1], 1)]
    pair = [
        np.concatenate([each[n].reshape(*each[n].shape[:2], -1) for n in ours], axis=2, dtype=float)
        for each in (ours, exact)
    ]
    means, sds = (np.array([f(each, axis=(0, 1)) for each in pair]) for f in (np.mean, np.std))
    noise = np.hypot(*(array_stats.mcse(np.moveaxis(each, -1, 0)) for each in pair))
    gaps = np.abs(means[0] - means[1])
    scores = fit.scores()[list(fit.traits)].to_numpy() - exact["theta"].mean(axis=(0, 1))
    return {
        "case": name,
        "integration": "grid" if fit.solution.result.nodes else "joint",
        "converged": "yes" if fit.converged else "no",
        "largest gap of means, SDs": f"{(gaps / sds[1]).max():.2f}",
        "RMS gap, Monte Carlo errors": f"{np.sqrt(np.mean((gaps / noise) ** 2)):.2f}",
        "ratio of SDs": "{:.2f} to {:.2f}".format(*np.quantile(sds[0] / sds[1], [0, 1])),
        "RMS gap of scores": f"{np.sqrt(np.mean(scores**2)):.3f}",
    }


if __name__ == "__main__":
    os.environ["XLA_FLAGS"] = NO_LEAK
    numpyro.set_host_device_count(2)
    names = sys.argv[1:] or ["class", "fractions", "long"] + ["bfi"] * cases.BFI.exists()
    for number, row in enumerate(map(agreement, names)):
        for cells in [row, ["---"] * len(row)] * (number == 0) + [row.values()]:
            print(f"| {' | '.join(cells)} |", flush=True)
