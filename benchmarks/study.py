"""Study 1 of the M2PL-Q paper at full size: 3 Q-matrices x 2 sample sizes x 10 replicates.

da Silva, Liu, Huggins-Manley and Bazán, doi:10.1177/0013164418814898.
"""

import time

import pandas as pd

import irtmagic as irt
from irtmagic.studies.result import Study

PRINTED = [  # Table 2: RMSE of a1, a2, a3 and b, their correlations, and seconds a fit
    [0.136, 0.135, 0.153, 0.194, 0.860, 0.851, 0.814, 0.993, 2353],
    [0.112, 0.107, 0.130, 0.113, 0.860, 0.880, 0.861, 0.996, 6305],
    [0.203, 0.226, 0.330, 0.113, 0.900, 0.839, 0.826, 0.994, 985],
    [0.158, 0.199, 0.246, 0.085, 0.934, 0.871, 0.939, 0.997, 3012],
    [0.215, 0.267, 0.178, 0.113, 0.939, 0.967, 0.961, 0.994, 662],
    [0.170, 0.301, 0.150, 0.086, 0.970, 0.973, 0.973, 0.996, 1847],
]


def measure(replicates: int = 10) -> tuple[Study, float]:
    """The study, under the paper's priors, and its seconds with compilation and scoring."""
    custom = irt.datasets.ecpe().q.set_axis(["F1", "F2", "F3"], axis=1)
    matrices = {
        "full": custom.assign(F1=1, F2=1, F3=1),
        "bifac": custom.assign(F1=1, F2=[1] * 14 + [0] * 14, F3=[0] * 14 + [1] * 14),
        "custom": custom,
    }
    start = time.perf_counter()
    study = irt.recovery_study(matrices, [500, 1000], replicates, priors="paper")
    return study, time.perf_counter() - start


def markdown(study: Study) -> str:
    """Table 2, with the printed figures in brackets."""
    table = study.table("rmse", "correlation")
    fits = study.fits.groupby(["model", "persons"], sort=False)
    table["seconds", ""] = fits["seconds"].mean()
    printed = pd.DataFrame(PRINTED, table.index, table.columns)
    names = [f"{kind} {name}" for kind in ("RMSE", "r") for name in ("a1", "a2", "a3", "b")]
    rows = [["Q", "N", *names, "seconds a fit", "converged"], ["---"] * 12]
    for (key, ours), (_, group) in zip(table.iterrows(), fits, strict=True):
        *pairs, (seconds, theirs) = zip(ours, printed.loc[key], strict=True)
        cells = [f"{value:.3f} ({other:.3f})" for value, other in pairs]
        converged = f"{group['converged'].sum()} of {len(group)}"
        label = key[0].replace("full", "full, rotated to the truth")
        rows.append([label, f"{key[1]:,}", *cells, f"{seconds:.1f} ({theirs:,.0f})", converged])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    study, seconds = measure()
    print(markdown(study))
    converged = study.fits["converged"]
    print(f"\n{converged.sum()} of {len(converged)} fits converged, in {seconds / 60:.1f} minutes.")
