"""Time testlet fits: beside mirt's bfactor, which needs Rscript, and with forty testlets."""

import numpy as np
import pandas as pd
from groups import answers
from groups_speed import in_r, timed

import irtmagic as irt


def testlets(persons: int, count: int, steps: int, with_mirt: bool) -> str:
    """So many testlets of five items."""
    rng, testlet = np.random.default_rng(count), np.arange(1, count + 1).repeat(5)
    q = (testlet[:, None] == np.arange(count + 1)) | (np.arange(count + 1) == 0)
    slopes = q * np.c_[rng.uniform(0.8, 2, len(q)), rng.uniform(0.6, 1.4, (len(q), count))]
    logits = rng.normal(size=(persons, count + 1)) @ slopes.T - rng.normal(size=len(q))
    data = pd.DataFrame(answers(rng, logits, steps), dtype=int).add_prefix("i")
    for _ in "first", "second":
        fit, fitting = timed(
            lambda: irt.fit_qmatrix(data, q, family="graded", method="ml", progress=False)
        )
    _, errors = timed(fit.summary)
    line = f"{persons:,} persons, {count} testlets, {steps + 1} categories: fit {fitting:.2f} s"
    line += f", standard errors {errors:.2f} s"
    if with_mirt:
        seconds, theirs = in_r("testlets.R", data, ",".join(map(str, testlet)))
        line += f", mirt {seconds:.1f} s; our log-likelihood is {fit.log_likelihood - theirs:+.2f}"
    return line


if __name__ == "__main__":
    for design in (
        (2000, 6, 1, True),
        (2000, 5, 2, True),
        (5000, 12, 1, False),
        (5000, 40, 1, False),
    ):
        print(testlets(*design), flush=True)
