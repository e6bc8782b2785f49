"""The other programs' jobs."""

import json
import os
import resource
import shutil
import signal
import subprocess
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cases import Case
from clock import NO_LEAK, Figures, again, mixing, timed

HERE = Path(__file__).parent
MOST_BYTES = 16 * 2**30  # a product grid over many traits would take all the machine has


def numpyro(job: str, case: Case, seed: int, limit: float) -> Figures:
    """A second fit is taken to cost the first less its compilation."""
    # Without this flag JAX 0.12.2 leaks gigabytes in NumPyro's loop, and is slower too.
    os.environ["XLA_FLAGS"] = NO_LEAK
    import_module("numpyro").set_host_device_count(2)
    sample, compiling = import_module("plain_numpyro").sample, set()

    def note(event: str, start: float, end: float, **_: Any) -> None:
        if "/core/compile/" in event:  # as a set of milliseconds, since these spans nest
            compiling.update(range(round(1000 * start), round(1000 * end)))

    import_module("jax.monitoring").register_event_time_span_listener(note)
    arrays = case.responses.to_numpy(float), case.q.to_numpy(bool)
    draws, seconds = timed(lambda: sample(*arrays, case.correlated, seed))
    found = mixing(seconds, draws["a"], draws["b"])
    return found | {"second": found["ess"] / (seconds - len(compiling) / 1000)}


def cmdstan(job: str, case: Case, seed: int, limit: float) -> Figures:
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


def mirt(job: str, case: Case, seed: int, limit: float) -> Figures:
    """R's mirt. Its script says when it starts the clock."""
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("responses.bin", "q.csv")]
        case.responses.fillna(-1).to_numpy(np.int8).T.tofile(files[0])
        case.q.to_csv(files[1], index=False)
        command = ["Rscript", HERE / "mirt.R", job, *files, str(case.correlated)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            try:
                printed = process.communicate(timeout=limit)[0]
            except subprocess.TimeoutExpired:
                process.kill()
                return {"seconds": limit, "stopped": True}
        if process.returncode:
            raise SystemExit(f"mirt.R failed with status {process.returncode}")
        return json.loads(printed.splitlines()[-1])


def pymirt(job: str, case: Case, seed: int, limit: float) -> Figures:
    """PyPI's mirt. Compiled code ignores exceptions, so the limit ends the whole process."""
    peer, scores = import_module("mirt"), case.responses.fillna(-1).to_numpy(int)
    options: dict[str, Any] = {"model": "GPCM" if scores.max() > 1 else "2PL"}
    if case.q.shape[1] > 1:
        lists = {f"F{d}": np.flatnonzero(q) + 1 for d, q in enumerate(case.q.to_numpy().T)}
        lines = [f"{name} = {','.join(map(str, items))}" for name, items in lists.items()]
        options["spec"] = "\n".join(lines + [f"COV = {'*'.join(lists)}"] * case.correlated)

    def run() -> Any:
        fit = peer.fit_mirt(scores, compute_standard_errors=False, **options)
        if job == "scores":
            peer.fscores(fit, scores)
        return fit

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.setitimer(signal.ITIMER_REAL, limit)
    fit, seconds = timed(run)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {"seconds": again(run) if seconds < 5 else seconds, "log_likelihood": fit.log_likelihood}
