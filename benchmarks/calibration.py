"""How often each diagnostic rejects a true model: ``python benchmarks/calibration.py``.

The data are simulated here from the models' equations, with none of the package's code.
Arguments choose designs by parts of their names.
"""

import sys
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import irtmagic as irt

LEVEL = 0.05


@dataclass(frozen=True)
class Design:
    """A true model. Its persons are two groups, half an SD apart on the first trait."""

    persons: int = 1000
    items: int = 20
    traits: int = 1  # correlated 0.4, with every fourth item on two
    categories: int = 2
    missing: float = 0.0  # at random
    blocks: int = 0  # of items; each person's booklet has two that follow each other
    stages: bool = False  # the first third of the items decides who gets easy ones, or hard ones
    shift: float = 0.0  # in log-odds, by which the `shifted` items favour one group
    options: dict[str, Any] = field(default_factory=dict)  # of the fit

    @property
    def q(self) -> np.ndarray:
        item = np.arange(self.items)[:, None]
        own = item % self.traits == np.arange(self.traits)
        return own | (np.roll(own, 1, axis=1) & (item % 4 == 3) & (item >= 2 * self.traits))

    @property
    def shifted(self) -> np.ndarray:
        """A third of each trait's items."""
        return np.arange(self.items) // self.traits % 3 == 0

    def simulate(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Scores (person, item) with NaN for missing, and the persons' groups."""
        rng = np.random.default_rng(seed)
        slopes = self.q * rng.uniform(0.8, 1.8, self.q.shape) / self.q.sum(axis=1)[:, None] ** 0.5
        places = np.arange(self.categories - 1) - (self.categories - 2) / 2
        thresholds = rng.uniform(-1.2, 1.2, (self.items, 1)) + places
        covariance = 0.4 + 0.6 * np.eye(self.traits)
        theta = rng.multivariate_normal(np.zeros(self.traits), covariance, self.persons)
        groups = rng.random(self.persons) < expit(0.53 * theta[:, 0])
        logits = theta @ slopes.T + self.shift * np.outer(groups - 0.5, self.shifted)
        steps = logits[..., None] - thresholds
        if self.options.get("family") == "graded":
            at_least = expit(steps)
        else:
            chances = softmax(np.cumsum(np.pad(steps, [(0, 0), (0, 0), (1, 0)]), axis=2), axis=2)
            at_least = 1 - chances.cumsum(axis=2)[..., :-1]
        scores = (rng.random((self.persons, self.items, 1)) < at_least).sum(axis=2).astype(float)
        scores[rng.random(scores.shape) < self.missing] = np.nan
        if self.blocks:
            block = np.arange(self.items) * self.blocks // self.items
            scores[(block - np.arange(self.persons)[:, None]) % self.blocks > 1] = np.nan
        if self.stages:
            first = self.items // 3
            high = scores[:, :first].sum(axis=1) > np.median(scores[:, :first].sum(axis=1))
            hard = thresholds[first:, 0] > np.median(thresholds[first:, 0])
            scores[:, first:][high[:, None] != hard] = np.nan
        return scores, groups

    def fit(self, scores: np.ndarray) -> irt.Fit:
        options = {"method": "ml", "progress": False} | self.options
        if options["method"] == "fixed":
            return irt.fit_fmp(scores, **options)
        return irt.fit_qmatrix(scores, self.q.astype(int), correlated=self.traits > 1, **options)


DESIGNS = {
    "2PL": (Design(), 100),
    "2PL, 40 persons": (Design(persons=40), 100),
    "2PL, 250 persons": (Design(persons=250), 100),
    "2PL, 30% missing": (Design(missing=0.3), 60),
    "2PL, booklets, 85% missing": (Design(persons=3000, items=65, blocks=13), 25),
    "2PL, two stages": (Design(persons=3000, items=30, stages=True), 25),
    "Partial credit": (Design(items=12, categories=4), 60),
    "Graded, 20% missing": (
        Design(items=12, categories=4, missing=0.2, options={"family": "graded"}),
        60,
    ),
    "Three traits": (Design(items=24, traits=3), 30),
    "Three traits, 20% missing": (Design(items=24, traits=3, missing=0.2), 30),
    "2PL, NUTS": (Design(options={"method": "nuts", "draws": 300}), 15),
    "FMP, k = 1, fixed effects": (Design(items=15, options={"method": "fixed", "k": 1}), 20),
}
TESTS = ("item_fit", "local_dependence", "person_fit", "model_fit", "dif")
SIMULATED = ("predictive_checks", "parallel_analysis")  # slow, so they get four data sets a design


def rates(design: Design, replicates: int, tests: tuple[str, ...] = TESTS) -> pd.DataFrame:
    """By test: the share of p-values that ``reject``, and of data sets with any row ``flagged``."""
    rows = []
    for seed in range(replicates):
        scores, groups = design.simulate(seed)
        fit = design.fit(scores)
        for test in tests:
            table = fit.dif(groups) if test == "dif" else getattr(fit, test)()
            tested = table.dropna(subset="p") if "p" in table else table.assign(p=np.nan)
            rows.append((test, (tested["p"] < LEVEL).mean(), (tested["flag"] != "").any()))
    return (
        pd.DataFrame(rows, columns=["test", "reject", "flagged"]).groupby("test", sort=False).mean()
    )


def dif_rates(design: Design, replicates: int) -> pd.Series:
    """The shares of ``fair`` and of ``shifted`` items flagged, and the latter's ``log_odds``."""
    rows = []
    for seed in range(replicates):
        scores, groups = design.simulate(seed)
        table = design.fit(scores).dif(groups)
        found, shifted = table["flag"].str.contains("DIF"), design.shifted
        rows.append((found[~shifted].mean(), found[shifted].mean(), table.log_odds[shifted].mean()))
    return pd.DataFrame(rows, columns=["fair", "shifted", "log_odds"]).mean()


def measure(design: Design, replicates: int) -> list[str]:
    """Each test's percentages of `rates`, those of the simulated checks, and `dif_rates`."""
    found = 100 * rates(design, replicates)
    cells = ["none" if np.isnan(p) else f"{p:.1f} ({any_:.0f})" for p, any_ in found.to_numpy()]
    biased = 100 * dif_rates(replace(design, shift=0.8), min(replicates, 20))
    cells += [f"{biased['fair']:.1f}", f"{biased['shifted']:.0f}"]
    if not design.stages:
        cells += map("({:.0f})".format, 100 * rates(design, 4, SIMULATED)["flagged"])
    return cells


if __name__ == "__main__":
    print("Percent of tests with p < 0.05 (percent of data sets with any flag)")
    print("design", "data sets", *TESTS, "fair", "shifted", *SIMULATED, sep=" | ")
    for name, (design, replicates) in DESIGNS.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            print(name, replicates, *measure(design, replicates), sep=" | ", flush=True)
