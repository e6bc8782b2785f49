"""Curve recovery by choice of k, and the coverage of NUTS's bands, by simulation.

Each replicate has 1,000 persons and 18 items drawn from the flexmet guide's priors, six each with
a true k of 0, 1 and 2; half are binary and half have four categories.
"""

import numpy as np
import pandas as pd

import irtmagic as irt

PERSONS, REPLICATES = 1000, 10
TRUE_K, CATEGORIES = [0, 1, 2] * 6, [2] * 9 + [4] * 9
THETA = np.linspace(-2, 2, 9)


def replicate(seed: int) -> dict[str, float]:
    truth = irt.ItemBank.random(len(TRUE_K), TRUE_K, CATEGORIES, seed=seed)
    rng = np.random.default_rng(seed + REPLICATES)
    responses = truth.simulate(rng.normal(size=PERSONS), seed=rng)
    result = {}
    for k in 0, 2, "auto":
        fit = irt.fit_fmp(responses, k, progress=False)
        result[f"mean RIMSE, k = {k}"] = irt.rimse(fit.bank, truth).mean()
    for label, k in ("the true k", TRUE_K), ("k = 2", 2):
        fit = irt.fit_fmp(responses, k, method="nuts", seed=seed, progress=False)
        band = fit.curves(THETA)
        true = truth.probabilities(THETA)[:, np.arange(4) < truth.categories[:, None]].ravel()
        covered = (band["lower"] <= true + 1e-9) & (true - 1e-9 <= band["upper"])
        result[f"coverage of 95% bands, {label}"] = covered.mean()
        result[f"converged, {label}"] = fit.converged
    return result


def measure() -> pd.Series:
    return pd.DataFrame(map(replicate, range(REPLICATES))).mean()


if __name__ == "__main__":
    print(measure().round(4).to_string())
