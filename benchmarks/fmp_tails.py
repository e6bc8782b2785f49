"""How often 95% intervals cover persons in the tails, by the way that k is chosen.

New persons are scored on items calibrated from 800 others. They are in a tail if their score is
beyond 1.645, the outer tenth. The true items show what is possible.
"""

import numpy as np
import pandas as pd

import irtmagic as irt

CALIBRATED, SCORED, SEEDS = 800, 10_000, range(1000, 1008)


def steep(seed: int) -> irt.ItemBank:
    """Straight five-category items, as on a clinical scale."""
    rng = np.random.default_rng(seed)
    slopes = rng.uniform(1.5, 3.2, (24, 1))
    places = rng.normal(0.5, 0.3, (24, 1)) + np.array([0, 0.5, 1.1, 1.6])
    columns = ["xi1", "xi2", "xi3", "xi4", "b1"]
    return irt.ItemBank.from_bmat(
        pd.DataFrame(np.hstack([-slopes * places, slopes]), None, columns)
    )


def bent(seed: int) -> irt.ItemBank:
    """Items from the flexmet guide's priors, a third each with a k of 0, 1 and 2."""
    return irt.ItemBank.random(18, [0, 1, 2] * 6, [2] * 9 + [4] * 9, seed=seed)


def coverage(truth: irt.ItemBank, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    responses = truth.simulate(rng.normal(size=CALIBRATED), seed=rng)
    banks = {"true items": truth}
    for criterion in "bic", "aic":
        banks[criterion] = irt.fit_fmp(responses, "auto", criterion=criterion, progress=False).bank
    theta = rng.normal(size=SCORED)
    answers, found = truth.simulate(theta, seed=rng), {}
    for name, bank in banks.items():
        score, sd = bank.score(answers.clip(upper=bank.categories - 1, axis=1)).to_numpy().T[:2]
        found[name] = np.mean((np.abs(score - theta) <= 1.96 * sd)[np.abs(score) > 1.645])
    return found


if __name__ == "__main__":
    for design in steep, bent:
        means = pd.DataFrame([coverage(design(seed), seed) for seed in SEEDS]).mean()
        print(design.__name__, means.round(3).to_dict(), flush=True)
