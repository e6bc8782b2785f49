"""One measurement, in a process of its own: ``python jobs.py TOOL JOB CASE`` prints it as JSON.

Imports and reading the data are outside the clock for every tool. Compilation is inside it, but
for Stan's.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cases
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import irtmagic as irt

HERE = Path(__file__).parent
DIAGNOSTICS = ("item_fit", "local_dependence", "person_fit", "model_fit", "reliability")


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def mixing(seconds: float, *draws: np.ndarray) -> dict[str, float]:
    """The worst diagnostics among arrays of shape (chain, draw, ...)."""
    flat = np.concatenate([each.reshape(*each.shape[:2], -1) for each in draws], axis=2)
    chains = np.moveaxis(flat, -1, 0)
    ess, rhat = array_stats.ess(chains).min(), array_stats.rhat(chains).max()
    return {"seconds": seconds, "ess": ess, "rhat": rhat, "rate": ess / seconds}


def irtmagic(job: str, case: cases.Case) -> dict[str, float]:
    for module in "qmatrix", "fmp", "bank":
        import_module(f"irtmagic.api.{module}")

    def fit(**options: Any) -> Any:
        return irt.fit_qmatrix(*case[:2], correlated=case.correlated, progress=False, **options)

    if job in ("nuts", "default"):
        import_module("irtmagic.estimators.nuts")
        draws = 1000 if job == "nuts" else None
        first, seconds = timed(lambda: fit(draws=draws))

        def of(each: Any, seconds: float) -> dict[str, float]:
            slopes = each.draws["a"][..., case.q.to_numpy(bool)]
            return mixing(seconds, slopes, each.draws.get("steps", each.draws["b"]))

        if job == "nuts":
            return of(first, seconds) | {
                "second": of(*timed(lambda: fit(draws=draws, seed=1)))["rate"]
            }
        criteria = timed(lambda: (first.criteria(), first.criteria("response")))[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
        return of(first, seconds) | {
            "criteria": criteria,
            "gigabytes": peak,
            "converged": first.converged,
        }
    if job == "diagnostics":
        fits = [fit(method="ml") for _ in range(3 * len(DIAGNOSTICS))]  # new, so nothing is kept
        return {
            name: min(timed(getattr(fits.pop(), name))[1] for _ in range(3)) for name in DIAGNOSTICS
        }
    if job == "flexmet":
        return flexmet_cases()

    def run() -> Any:
        return fit(method="ml") if job == "ml" else irt.fit_fmp(case.responses, job, progress=False)

    (first, seconds), (second, again) = timed(run), timed(run)
    result = {"seconds": seconds, "second": again, "log_likelihood": first.log_likelihood}
    return result | {"errors": timed(second.summary)[1]}


def flexmet_cases() -> dict[str, float]:
    fixtures = cases.ROOT / "tests" / "fixtures"
    responses = pd.read_csv(fixtures / "guide_responses.csv")
    linking = json.loads((fixtures / "flexmet_linking.json").read_text())
    banks = [irt.ItemBank.from_bmat(np.array(linking[name])) for name in ("bmat1", "bmat2")]
    runs = {
        "fixed": lambda: irt.fit_fmp(responses, [0, 1, 2] * 2, method="fixed").summary(),
        "link": lambda: irt.link(*banks, k=1),
    }
    return {name: [timed(run)[1] for _ in range(2)][1] for name, run in runs.items()}


def numpyro(job: str, case: cases.Case) -> dict[str, float]:
    import_module("numpyro").set_host_device_count(2)
    sample = import_module("plain_numpyro").sample
    arrays = case.responses.to_numpy(float), case.q.to_numpy(bool)
    draws, seconds = timed(lambda: sample(*arrays, case.correlated))
    return mixing(seconds, draws["a"], draws["b"])


def cmdstan(job: str, case: cases.Case, seed: int) -> dict[str, float]:
    from cmdstanpy import CmdStanModel

    item, trait = np.nonzero(case.q.to_numpy())
    data = dict(zip(("persons", "items"), case.responses.shape, strict=True))
    data |= {"traits": case.q.shape[1], "loadings": len(item), "item": item + 1, "trait": trait + 1}
    data["y"] = case.responses.to_numpy(int).ravel("F")
    with TemporaryDirectory() as folder:
        model = CmdStanModel(stan_file=shutil.copy(HERE / "m2plq.stan", folder))
        options = {"chains": 2, "iter_warmup": 500, "seed": seed, "show_progress": False}
        compiling = os.times().children_user
        fit = model.sample(data, output_dir=folder, **options)
        seconds = (os.times().children_user - compiling) / 2  # at most the wall clock's
        wanted = [name.startswith(("a[", "b[")) for name in fit.column_names]
        return mixing(seconds, fit.draws()[..., wanted].swapaxes(0, 1))


def mirt(job: str, case: cases.Case) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("responses.csv", "q.csv")]
        for table, file in zip(case[:2], files, strict=True):
            table.to_csv(file, index=False)
        output = subprocess.check_output(["Rscript", HERE / "mirt.R", job, *files], text=True)
    return json.loads(output.splitlines()[-1])


if __name__ == "__main__":
    tool, job, name = sys.argv[1:]
    measure = {each.__name__: each for each in (irtmagic, numpyro, cmdstan, mirt)}[tool]
    print(json.dumps({key: float(value) for key, value in measure(job, cases.load(name)).items()}))
