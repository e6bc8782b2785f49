"""Fits with groups, weights, covariates or a flexible shape, against a known truth.

python benchmarks/groups.py [--seeds 100] [--only intervals vertical dif weights regression shape]
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri

import irtmagic as irt

type Row = dict[str, float]

NODES = np.linspace(-6, 12, 361)


def answers(rng: np.random.Generator, logits: np.ndarray, steps: int = 1) -> np.ndarray:
    latent = logits + rng.logistic(size=logits.shape)
    return sum((latent > cut).astype(float) for cut in np.arange(steps) - (steps - 1) / 2)


def intervals(groups: int, persons: int, items: int, steps: int, method: str) -> Callable:
    """Coverage of the groups' means and SDs, and the errors of plausible values' statistics."""

    def run(rng: np.random.Generator) -> Row:
        means, sds = rng.normal(0, 0.7, groups), rng.uniform(0.75, 1.3, groups)
        means[0], sds[0] = 0, 1
        group = np.arange(groups).repeat(persons)
        theta, slopes = rng.normal(means[group], sds[group]), rng.uniform(0.8, 2.2, items)
        scores = answers(rng, slopes * (theta[:, None] - rng.normal(size=items)), steps)
        fit = irt.fit_qmatrix(scores, family="graded", group=group, method=method, progress=False)
        row, summary = {"converged": float(fit.converged)}, fit.summary()
        for name, truth in ("mean", means), ("sd", sds):
            own = summary[summary.index.str.startswith(f"{name}[")]
            row[f"{name} covered"] = np.mean((own.lower < truth[1:]) & (truth[1:] < own.upper))
        if method == "ml" and groups * items < 50:
            row["DIF p < 0.05"] = (fit.dif(anchors="all")["p"] < 0.05).mean()
        values = fit.plausible_values().groupby(group)
        found = values.mean(), values.std(), values.quantile(0.9)
        true = means, sds, means + ndtri(0.9) * sds
        for name, ours, truth in zip(("mean", "sd", "90th"), found, true, strict=True):
            row[f"{name} bias"] = (ours.mean(axis=1) - truth).mean()
        return row

    return run


def vertical(forms: int, gap: float) -> Callable:
    """Forms of 20 items, each sharing 6 with the next, fitted with no option but the method."""

    def run(rng: np.random.Generator) -> Row:
        items, form = 14 * forms + 6, np.arange(forms).repeat(500)
        slopes = rng.uniform(0.8, 2.2, items)
        places = gap * (np.arange(items) - 10) / 14 + rng.normal(0, 0.7, items)
        theta = rng.normal(gap * form)
        scores = answers(rng, slopes * (theta[:, None] - places))
        offset = np.arange(items) - 14 * form[:, None]
        scores[(offset < 0) | (offset >= 20)] = np.nan
        fit = irt.fit_qmatrix(scores, method="ml", progress=False)
        logits = slopes[:, None] * (NODES - places[:, None])
        density = np.nan_to_num(scores) @ logits - np.isfinite(scores) @ np.logaddexp(0, logits)
        weights = np.exp(density - (NODES - gap * form[:, None]) ** 2 / 2)
        best = weights @ NODES / weights.sum(axis=1)
        found = fit.scores()["general"]
        return {
            "converged": float(fit.converged),
            "grouped": float(fit.solution.model.groups is not None),
            "r": np.corrcoef(found, theta)[0, 1],
            "r true": np.corrcoef(best, theta)[0, 1],
        }

    return run


def dif(items: int, steps: int, shift: float, one_way: bool) -> Callable:
    """1,000 persons a group, 0.5 SD apart. A third of the items have the `shift`, in SDs."""

    def run(rng: np.random.Generator) -> Row:
        group, shifted = np.arange(2).repeat(1000), np.arange(items) < items // 3
        shifts = shift * shifted * (1 if one_way else (-1) ** np.arange(items))
        places = rng.normal(0, 0.8, items) + np.outer(group, shifts)
        logits = rng.uniform(0.8, 2.2, items) * (rng.normal(-0.5 * group)[:, None] - places)
        fit = irt.fit_fmp(answers(rng, logits, steps), family="graded", group=group, progress=False)
        flagged = fit.dif()["flag"].str.contains("DIF")
        fair = flagged[shifts == 0].mean()
        return {"fair flagged": fair, "found": flagged[shifted].mean() if shift else np.nan}

    return run


def sample(informative: bool, schools: int) -> Callable:
    """Two groups of 1,000. The abler may be likelier to be sampled, and schoolmates alike."""

    def run(rng: np.random.Generator) -> Row:
        group, school = np.arange(2).repeat(1000), rng.permutation(schools).repeat(2000 // schools)
        shared = 0.3 * (schools < 2000)  # of the variance within a group
        z = rng.normal(size=schools)[school] * shared**0.5
        # Sampling in proportion to exp(0.6 e) moves a standard normal e by 0.6.
        own = rng.normal(0.6 * informative * group)
        theta = 0.5 * group + z + own * (1 - shared) ** 0.5
        weights = np.exp((0.18 - 0.6 * own) * informative * group) * rng.uniform(0.4, 1.6, 2000)
        slopes = rng.uniform(0.8, 2.2, 12)
        scores = answers(rng, slopes * (theta[:, None] - rng.normal(0.4, 0.8, 12)))
        design = {"weights": weights, "cluster": school if shared else None}
        fit = irt.fit_qmatrix(scores, group=group, method="ml", progress=False, **design)
        summary, row = fit.summary(), {}
        truths = {"mean": 0.5, "sd": 1, "a": slopes}
        for name, truth in truths.items():
            own = summary[summary.index.str.startswith(f"{name}[")]
            row[f"{name} covered"] = np.mean((own.lower < truth) & (truth < own.upper))
        row["DIF p < 0.05"] = (fit.dif(anchors="all")["p"] < 0.05).mean()
        return row | {"scalar p < 0.05": float(fit.invariance().loc["scalar", "p"] < 0.05)}

    return run


def regression(
    persons: int,
    items: int,
    steps: int,
    traits: int,
    size: float = 1,
    weighted: bool = False,
    method: str = "ml",
) -> Callable:
    """A skewed, a binary and an idle covariate. With weights, the abler women are oversampled."""

    def run(rng: np.random.Generator) -> Row:
        female, income = rng.integers(2, size=persons), rng.lognormal(0, 0.5, persons)
        terms = pd.DataFrame({"female": female, "income": income, "idle": rng.normal(size=persons)})
        effects, correlation = size * np.array([0.4, 0.6, 0]), 0.5 + 0.5 * np.eye(traits)
        residuals = rng.multivariate_normal(np.zeros(traits), correlation, persons)
        residuals += 0.6 * weighted * female[:, None]
        weights = np.exp((0.18 - 0.6 * residuals[:, 0]) * female) * rng.uniform(0.4, 1.6, persons)
        theta = residuals + ((terms - terms.mean()) @ effects).to_numpy()[:, None]
        q = np.eye(traits, dtype=int).repeat(items // traits, axis=0)
        logits = rng.uniform(0.8, 2.2, items) * (theta @ q.T - rng.normal(size=items))
        options = {"method": method, "weights": weights if weighted else None, "progress": False}
        options |= {"family": "graded", "correlated": traits > 1, "covariates": terms}
        fit = irt.fit_qmatrix(answers(rng, logits, steps), q, **options)
        table, truth = fit.regression, np.tile(effects, traits)
        design = (
            terms.assign(constant=1).to_numpy()
            * np.sqrt(weights if weighted else 1 + 0 * weights)[:, None]
        )
        values = fit.plausible_values().to_numpy() * design[:, -1:]
        return {
            "converged": float(fit.converged),
            "covered": np.mean((table.lower < truth) & (truth < table.upper)),
            "bias": (table.estimate - truth).mean(),
            "plausible values' bias": (np.linalg.lstsq(design, values)[0][:3].T - effects).mean(),
        }

    return run


def shape(distribution: Any) -> Callable:
    """2,000 persons on 20 graded items, fitted with a flexible and with a normal distribution."""

    def run(rng: np.random.Generator) -> Row:
        theta = (
            distribution.rvs(2000, random_state=rng) - distribution.mean()
        ) / distribution.std()
        slopes = rng.uniform(1.2, 2.5, 20)
        scores = answers(rng, slopes * (theta[:, None] - rng.normal(0.5, 1, 20)), 4)
        row = {"true skewness": float(distribution.stats("s"))}
        for name in "normal", "flexible":
            fit = irt.fit_qmatrix(
                scores, family="graded", method="ml", distribution=name, progress=False
            )
            row[f"{name} RMSE of a"] = np.sqrt(np.mean((fit.items["a_general"] - slopes) ** 2))
            row[f"{name} RMSE of scores"] = np.sqrt(np.mean((fit.scores()["general"] - theta) ** 2))
        summary = fit.summary()
        own = summary[summary.index.str.startswith("a[")]
        row["a covered"] = np.mean((own.lower < slopes) & (slopes < own.upper))
        return row | {"skewness": summary["estimate"].iloc[-1], "converged": float(fit.converged)}

    return run


def designs() -> Iterator[tuple[str, str, Callable, float]]:
    """Each with its table, its name, and its share of the seeds."""
    yield "intervals", "2 x 300, 15 binary", intervals(2, 300, 15, 1, "ml"), 3
    yield "intervals", "4 x 1,000, 30 binary", intervals(4, 1000, 30, 1, "ml"), 1
    yield "intervals", "10 x 100, 10 graded", intervals(10, 100, 10, 4, "ml"), 1
    yield "intervals", "3 x 300, 15 binary, NUTS", intervals(3, 300, 15, 1, "nuts"), 1
    for forms, gap in (3, 1.0), (4, 0.25), (6, 0.5), (6, 1.0):
        yield "vertical", f"{forms} forms, {gap} SD apart", vertical(forms, gap), 0.2
    yield "dif", "24 binary, no DIF", dif(24, 1, 0, True), 0.3
    yield "dif", "24 binary, one way", dif(24, 1, 0.6, True), 0.3
    yield "dif", "24 binary, both ways", dif(24, 1, 0.6, False), 0.3
    yield "dif", "9 graded, one way", dif(9, 4, 0.6, True), 0.3
    yield "weights", "weights unrelated to the trait", sample(False, 2000), 2
    yield "weights", "informative weights", sample(True, 2000), 2
    yield "weights", "informative weights, 80 schools", sample(True, 80), 2
    yield "regression", "300, 15 binary", regression(300, 15, 1, 1), 3
    yield "regression", "2,000, 10 graded, strong", regression(2000, 10, 4, 1, size=3), 2
    yield "regression", "1,000, 18 binary, 3 traits", regression(1000, 18, 1, 3), 1
    yield "regression", "2,000, 15 binary, weights", regression(2000, 15, 1, 1, weighted=True), 3
    yield "regression", "300, 15 binary, NUTS", regression(300, 15, 1, 1, method="nuts"), 0.6
    yield "shape", "normal", shape(stats.norm()), 0.5
    yield "shape", "chi-square, 4 df", shape(stats.chi2(4)), 0.5
    yield "shape", "skew normal", shape(stats.skewnorm(-5)), 0.5
    yield "shape", "two peaks", shape(stats.dgamma(3)), 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument(
        "--only",
        nargs="+",
        default=["intervals", "vertical", "dif", "weights", "regression", "shape"],
    )
    options = parser.parse_args()
    for number, (table, name, run, share) in enumerate(designs()):
        if table in options.only:
            seeds = range(max(round(share * options.seeds), 1))
            rows = pd.DataFrame([run(np.random.default_rng([number, seed])) for seed in seeds])
            figures = ", ".join(f"{key} {value:.3f}" for key, value in rows.mean().items())
            print(f"{name} ({len(rows)} seeds): {figures}", flush=True)


if __name__ == "__main__":
    main()
