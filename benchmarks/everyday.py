"""Loading the extension, reading a large file, checking Q, and a million persons."""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from jobs import timed
from scipy.special import expit

import irtmagic as irt

LOAD = """import time, IPython
shell, start = IPython.InteractiveShell.instance(), time.perf_counter()
shell.run_line_magic("load_ext", "irtmagic")
print(time.perf_counter() - start)"""


def simulated(persons: int, items: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.7, 1.8, items), rng.normal(size=items)
    thetas = np.split(rng.normal(size=(persons, 1)), 100)
    return np.vstack([rng.random((len(t), items)) < expit(t * a - b) for t in thetas]).view(np.int8)


def measure() -> dict[str, float]:
    found = {"%load_ext irtmagic": float(subprocess.check_output([sys.executable, "-c", LOAD]))}
    with TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        pd.DataFrame(simulated(100_000, 100)).add_prefix("q").to_csv(path, index=False)
        found["pandas.read_csv, 100,000 x 100"] = timed(lambda: pd.read_csv(path))[1]
        found["read_responses, the same file"] = timed(lambda: irt.read_responses(path))[1]
    ecpe = irt.datasets.ecpe()
    fit = irt.fit_qmatrix(ecpe.responses, ecpe.q, method="ml", progress=False)
    found["check_q, ECPE's expert Q"] = timed(lambda: fit.check_q(progress=False))[1]
    for persons in 100_000, 1_000_000:
        scores = simulated(persons, 60)

        def run(scores: np.ndarray = scores) -> pd.DataFrame:
            return irt.fit_qmatrix(scores, method="ml", progress=False).scores()

        found[f"ML fit and scores, {persons:,} x 60"] = timed(run)[1]
    return found | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


if __name__ == "__main__":
    print(pd.Series(measure()).round(3).to_string())
