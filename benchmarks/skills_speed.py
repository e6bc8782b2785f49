"""Time skill models: beside R's CDM, which needs Rscript; by NUTS; in the editor; and at size."""

import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

from skills import fitted, random_q

import irtmagic as irt


def seconds(work):
    return min(repeat(work, number=1, repeat=3))


def peers():
    cases = [("ecpe", family) for family in ("dina", "dino", "additive", "lcdm")]
    for name, family in [*cases, ("fractions", "dina")]:
        data = getattr(irt.datasets, name)()
        fit = partial(fitted, data.responses, data.q, family)
        ours, value = seconds(fit), fit().log_likelihood
        with_errors = seconds(lambda fit=fit: fit().summary())
        print(f"{name} {family}: {ours:.3f} s, {with_errors:.3f} s with errors, {value:.3f}")
        with TemporaryDirectory() as folder:
            files = [Path(folder, "responses.csv"), Path(folder, "q.csv")]
            for table, path in zip((data.responses, data.q), files, strict=True):
                table.to_csv(path, index=False)
            command = ["Rscript", Path(__file__).with_name("skills.R"), *files, family, str(value)]
            for line in subprocess.check_output(command, text=True).splitlines():
                print(f"    CDM {line}: {float(line.split()[1]) / ours:.1f} times as long")


def nuts():
    ecpe = irt.datasets.ecpe()
    for seed in range(4):  # the first compiles
        start = time.perf_counter()
        fit = fitted(ecpe.responses, ecpe.q, "lcdm", "nuts", seed=seed)
        print(f"NUTS, seed {seed}: {time.perf_counter() - start:.1f} s, converged {fit.converged}")


def edits():
    for data in irt.datasets.ecpe(), irt.datasets.fractions():
        for family in "dina", "lcdm":
            editor = irt.QMatrixEditor(data.responses, data.q, family=family)
            q, times = editor.fit.q, []
            for row in range(3):
                q.iloc[row, q.iloc[row].argmin()], start = 1, time.perf_counter()
                editor.q = q
                assert editor.fit.converged
                times.append(round(time.perf_counter() - start, 2))
            print(f"edits, {q.shape[1]} skills, {family}: {times} s")


def large():
    for skills, persons in (10, 100_000), (15, 2000):
        truth = irt.simulate(random_q(skills, 60), persons, family="lcdm", correlation=0.5)
        start = time.perf_counter()
        fit = fitted(truth.responses, truth.q, "lcdm")
        times = [time.perf_counter() - start]
        for step in fit.summary, fit.scores:
            step()
            times.append(time.perf_counter() - start - sum(times))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{persons:,} x 60 x {skills}: fit, errors, scores", *(f"{t:.1f} s" for t in times))
        print(f"    {peak:.2f} GB, converged {fit.converged}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["peers", "nuts", "edits", "large"]:
        globals()[name]()
