"""How well ``check_q`` repairs a spoilt Q-matrix, and how often it disturbs a true one."""

import numpy as np
import pandas as pd
from scipy.special import expit

import irtmagic as irt

PERSONS, ITEMS, TRAITS, CORRELATION, SEEDS = 2000, 30, 3, 0.4, 20


def design(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Responses, their true Q, and that Q with a tenth of its cells flipped."""
    rng = np.random.default_rng(seed)
    q = np.eye(TRAITS, dtype=bool)[np.arange(ITEMS) % TRAITS]
    q[18:] |= np.roll(q[18:], 1, axis=1)  # the last twelve items have two traits
    covariance = CORRELATION + (1 - CORRELATION) * np.eye(TRAITS)
    theta = rng.multivariate_normal(np.zeros(TRAITS), covariance, PERSONS)
    logits = theta @ (q * rng.uniform(0.8, 1.8, q.shape)).T - rng.normal(size=ITEMS)
    responses = (rng.random(logits.shape) < expit(logits)).astype(int)
    while True:
        spoilt = q ^ (rng.permutation(q.size) < q.size // 10).reshape(q.shape)
        if spoilt.any(axis=1).all():
            return responses, q, spoilt


def replicate(seed: int) -> dict[str, float]:
    responses, q, spoilt = design(seed)
    from_spoilt, from_true = (
        irt.fit_qmatrix(responses, given, method="ml", correlated=True, progress=False)
        .check_q(progress=False)
        .q.to_numpy(bool)
        for given in (spoilt, q)
    )
    return {
        "wrong cells repaired": (from_spoilt == q)[spoilt != q].mean(),
        "right cells changed": (from_spoilt != q)[spoilt == q].mean(),
        "true Q left alone": (from_true == q).all(),
    }


def measure() -> pd.Series:
    return pd.DataFrame(map(replicate, range(SEEDS))).mean()


if __name__ == "__main__":
    print(measure().map("{:.1%}".format).to_string())
