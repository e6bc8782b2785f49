"""Skill models on simulated tests, in any of the DESIGNS by number.

python benchmarks/skills.py intervals|sampled|tests|maxima|q REPLICATES [DESIGN ...]
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit

import irtmagic as irt
from irtmagic.estimation import skills

# family, skills, items, persons, share of answers missing, range of guess and slip
DESIGNS = [
    ("dina", 3, 15, 200, 0, (0.1, 0.3)),
    ("dina", 5, 30, 1000, 0.3, (0.02, 0.2)),
    ("dino", 4, 20, 500, 0, (0.1, 0.3)),
    ("additive", 4, 24, 1000, 0, (0.1, 0.3)),
    ("lcdm", 3, 20, 500, 0, (0.1, 0.3)),
    ("lcdm", 5, 30, 2000, 0.2, (0.05, 0.25)),
    ("dina", 8, 40, 600, 0, (0.1, 0.3)),
    ("lcdm", 10, 50, 3000, 0, (0.1, 0.3)),
]


def random_q(count, items, seed=0):
    """Two items for each skill alone, and then items of one to three skills."""
    rng, q = np.random.default_rng(seed), np.tile(np.eye(count, dtype=int), (items, 1))[:items]
    for row in q[2 * count :]:
        row[rng.choice(count, 2)] = 1
    return pd.DataFrame(q).add_prefix("skill").add_prefix("item", axis=0)


def simulated(design, seed):
    family, count, items, persons, gaps, noise = design
    q = random_q(count, items, seed)
    options = {"family": family, "guess": noise, "slip": noise, "correlation": 0.5, "seed": seed}
    truth = irt.simulate(q, persons, mastery=np.linspace(0.35, 0.65, count), **options)
    return truth, truth.responses.mask(np.random.default_rng(seed).random((persons, items)) < gaps)


def fitted(answers, q, family, method="ml", **options):
    return irt.fit_qmatrix(answers, q, family=family, method=method, progress=False, **options)


def true_chances(truth, index):
    effects = truth.items.filter(like="effect_").rename(columns=lambda name: name[len("effect_") :])

    def meets(term, had):
        return any(s in had for s in term.split(" or ")) or all(s in had for s in term.split(" × "))

    return expit(
        [
            truth.items["intercept"][item]
            + effects.loc[item] @ [meets(t, had.split(" + ")) for t in effects]
            for item, had in index
        ]
    )


def intervals(design, seed, method="ml"):
    """Coverage of 95% intervals, and how often persons have a skill that is stated as likely."""
    truth, answers = simulated(design, seed)
    fit = fitted(answers, truth.q, design[0], method)
    table, shares = fit.item_probabilities(), fit.mastery_table()
    stated, had = fit.scores()[list(fit.traits)].to_numpy(), truth.theta.to_numpy()
    true, mastery = true_chances(truth, table.index), np.linspace(0.35, 0.65, design[1])
    sure, right = np.maximum(stated, 1 - stated), (stated > 0.5) == had
    return {
        "converged": fit.converged,
        "items": ((table["lower"] <= true) & (true <= table["upper"])).mean(),
        "mastery": ((shares["lower"] <= mastery) & (mastery <= shares["upper"])).mean(),
        "stated": np.nanmean(sure),
        "right": right.mean(),
        "stated 0.6-0.9": sure[(sure > 0.6) & (sure < 0.9)].mean(),
        "right there": right[(sure > 0.6) & (sure < 0.9)].mean(),
        "accuracy": fit.classification()["accuracy"][:-1].mean(),
    }


def sampled(design, seed):
    return intervals(design, seed, "nuts")


def tests(design, seed):
    """How often each test rejects a true model at 5%, and how often DIF finds one biased item."""
    truth, answers = simulated(design, seed)
    fit = fitted(answers, truth.q, design[0])
    found = {"M2": fit.model_fit()["p"].item() < 0.05}
    for name in "item_fit", "local_dependence":
        found[name] = (getattr(fit, name)()["p"] < 0.05).mean()
    if design[1] <= 5:
        group = np.arange(len(answers)) % 2
        lucky = (group == 1) & (np.random.default_rng(seed).random(len(group)) < 0.5)
        answers.iloc[lucky, 0] = 1 + 0 * answers.iloc[lucky, 0]
        flagged = fitted(answers, truth.q, design[0], group=group).dif()["flag"] != ""
        found |= {"fair items flagged": flagged[1:].mean(), "DIF found": flagged.iloc[0]}
    return found


def maxima(design, seed):
    """How far the default starts end below the best of a hundred."""
    truth, answers = simulated(design, seed)
    usual, kept = fitted(answers, truth.q, design[0]), (skills.MOST_STARTS, skills.AGREEING)
    skills.MOST_STARTS = skills.AGREEING = 100
    short = fitted(answers, truth.q, design[0]).log_likelihood - usual.log_likelihood
    skills.MOST_STARTS, skills.AGREEING = kept
    return {"short": short, "by over 0.5": short > 0.5}


def q(design, seed):
    """What check_q does to a true Q, and to one with a tenth of its items wrong in one cell."""
    truth, answers = simulated(design, seed)
    wrong, rng = truth.q.copy(), np.random.default_rng(seed)
    for row in rng.choice(range(design[1], design[2]), design[2] // 10, replace=False):
        cells = np.flatnonzero((wrong.iloc[row] == 0) | (wrong.iloc[row].sum() > 1))
        wrong.iloc[row, rng.choice(cells)] ^= 1
    true, revised = (
        fitted(answers, own, design[0]).suggest_q(progress=False) for own in (truth.q, wrong)
    )
    errors, left = ((own != truth.q).to_numpy() for own in (wrong, revised))
    return {
        "changed in a true Q": (true != truth.q).sum(axis=None),
        "mended": 1 - left[errors].mean(),
        "broken": left[~errors].sum(),
    }


if __name__ == "__main__":
    study, replicates, *chosen = (*sys.argv[1:],)
    rows = defaultdict(list)
    for design in [DESIGNS[int(number)] for number in chosen] or DESIGNS:
        for seed in range(int(replicates)):
            rows[str(design[:5])].append(globals()[study](design, seed))
    print(
        pd.DataFrame({name: pd.DataFrame(own).mean() for name, own in rows.items()})
        .T.round(3)
        .to_string()
    )
