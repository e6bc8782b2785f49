"""irtmagic's jobs. Each takes a case and a seed."""

import gc
import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import psutil
from cases import ROOT, Case
from clock import Figures, again, mixing, peak_gigabytes, timed
from IPython import InteractiveShell

import irtmagic as irt

# Imports are not timed. The sampler's module has another name in 0.2.0, which is timed too.
for package in "estimation", "estimators":
    with suppress(ModuleNotFoundError):
        import_module(f"irtmagic.{package}.nuts")
assert irt.fit_qmatrix and irt.fit_fmp and irt.ItemBank

DIAGNOSTICS = ("item_fit", "local_dependence", "person_fit", "model_fit", "reliability")
PAPER = {"a": "HalfNormal(1)", "b": "Normal(0, 1)"}  # spelt out, so that 0.2.0 can be timed too
LOAD = """import time, IPython
shell, start = IPython.InteractiveShell.instance(), time.perf_counter()
shell.run_line_magic("load_ext", "irtmagic")
print(time.perf_counter() - start)"""


def _fit(case: Case, **options: Any) -> Any:
    q = case.q if case.q.shape[1] > 1 else None
    return irt.fit_qmatrix(case.responses, q, correlated=case.correlated, progress=False, **options)


def _sampled(case: Case, **options: Any) -> tuple[Any, Figures]:
    fit, seconds = timed(lambda: _fit(case, priors=PAPER, **options))
    slopes = fit.draws["a"][..., case.q.to_numpy(bool)]
    return fit, mixing(seconds, slopes, fit.draws.get("steps", fit.draws["b"]))


def nuts(case: Case, seed: int) -> Figures:
    first = _sampled(case, draws=1000, seed=seed)[1]
    if first["seconds"] > 40:  # where compilation no longer counts
        return first
    return first | {"second": _sampled(case, draws=1000, seed=seed + 10)[1]["rate"]}


def converged(case: Case, seed: int) -> Figures:
    fit, found = _sampled(case, seed=seed)
    return found | {"converged": fit.converged}


def default(case: Case, seed: int) -> Figures:
    fit, seconds = timed(lambda: _fit(case, seed=seed))
    criteria = timed(lambda: (fit.criteria(), fit.criteria("response")))[1]
    found = {"seconds": seconds, "converged": fit.converged, "criteria": criteria}
    return found | {"gigabytes": peak_gigabytes()}


def _twice(run: Callable[[], Any]) -> Figures:
    fit, seconds = timed(run)
    found = {"seconds": seconds, "second": again(run), "log_likelihood": fit.log_likelihood}
    return found | {"converged": fit.converged, "errors": timed(fit.summary)[1]}


def ml(case: Case, seed: int) -> Figures:
    return _twice(lambda: _fit(case, method="ml"))


def _fmp(k: int | str, case: Case, seed: int) -> Figures:
    return _twice(lambda: irt.fit_fmp(case.responses, k, progress=False))


k1, k2, auto = (partial(_fmp, k) for k in (1, 2, "auto"))


def scores(case: Case, seed: int) -> Figures:
    seconds = timed(lambda: _fit(case, method="ml").scores())[1]
    return {"seconds": seconds, "second": seconds, "gigabytes": peak_gigabytes()}


def diagnostics(case: Case, seed: int) -> Figures:
    fits = [_fit(case, method="ml") for _ in range(3 * len(DIAGNOSTICS))]  # so nothing is kept
    return {n: min(timed(getattr(fits.pop(), n))[1] for _ in range(3)) for n in DIAGNOSTICS}


def flexmet(case: Case, seed: int) -> Figures:
    fixtures = ROOT / "tests" / "fixtures"
    responses = pd.read_csv(fixtures / "guide_responses.csv")
    linking = json.loads((fixtures / "flexmet_linking.json").read_text())
    banks = [irt.ItemBank.from_bmat(np.array(linking[name])) for name in ("bmat1", "bmat2")]
    return {
        "fixed": again(lambda: irt.fit_fmp(responses, [0, 1, 2] * 2, method="fixed").summary()),
        "link": again(lambda: irt.link(*banks, k=1)),
    }


def notebook(case: Case, seed: int) -> Figures:
    """The kernel's time for a cell with its display, and for a widget's fit after an edit."""
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "irtmagic")
    shell.push({"data": case.responses, "q": case.q})

    def cell(magic: str, line: str) -> float:
        return timed(lambda: shell.run_line_magic(magic, f"data {line}")._repr_html_())[1]

    line = "--q q --method ml" + " --correlated" * case.correlated
    found = {"first": cell("qmatrix", line), "second": cell("qmatrix", line)}
    if case.q.shape[1] == 1:
        slider, k = irt.KSlider(case.responses), [1] + [0] * (len(case.q) - 1)
        widget, edit = slider, partial(setattr, slider, "k", k)
        found["fmp"] = cell("fmp", "--k 1")
    else:
        editor, q = irt.QMatrixEditor(*case[:2], correlated=case.correlated), case.q.copy()
        q.iloc[q.sum(axis=1).argmin(), :2] = 1
        widget, edit = editor, partial(setattr, editor, "q", q)
    assert widget.fit
    return found | {"edit": timed(lambda: (edit(), widget.fit))[1]}


def growth(case: Case, seed: int) -> Figures:
    """Each step's seconds, and the peak memory so far."""
    fits: dict[str, Any] = {}
    halves = np.arange(len(case.responses)) % 2
    steps = {
        "ML fit": lambda: fits.update(ml=_fit(case, method="ml")),
        **{n: lambda n=n: getattr(fits["ml"], n)() for n in ("scores", "summary", *DIAGNOSTICS)},
        "dif": lambda: fits["ml"].dif(halves),
        "check_q": lambda: fits["ml"].check_q(progress=False),
        "NUTS, 20 draws a chain": lambda: fits.update(nuts=_fit(case, draws=20)),
        "criteria by person": lambda: fits["nuts"].criteria(),
        "criteria by response": lambda: fits["nuts"].criteria("response"),
    }
    found = {}
    for name, step in steps.items():
        found |= {name: timed(step)[1], f"{name} GB": peak_gigabytes()}
    return found


def refits(case: Case, seed: int) -> Figures:
    """Megabytes in use after so many refits. For NUTS every third has a new Q, which compiles."""
    rng, editor, found = np.random.default_rng(seed), irt.QMatrixEditor(*case[:2]), {}

    def another_q() -> pd.DataFrame:
        return case.q | (rng.random(case.q.shape) < 0.05)

    for count in range(1, 101):
        editor.q = another_q()
        assert editor.fit
        found[f"editor {count}"] = _megabytes(count)
    for count in range(1, 101):
        if count % 3 == 1:
            smaller = Case(case.responses[:300], another_q())
        _fit(smaller, draws=50, seed=count)
        found[f"nuts {count}"] = _megabytes(count)
    return {name: value for name, value in found.items() if value}


def _megabytes(count: int) -> float:
    if count not in (1, 40, 70, 100):
        return 0
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def everyday(case: Case, seed: int) -> Figures:
    with TemporaryDirectory() as folder:
        case.responses.to_csv(path := Path(folder, "large.csv"), index=False)
        found = {"pandas.read_csv": timed(lambda: pd.read_csv(path))[1]}
        found["read_responses"] = timed(lambda: irt.read_responses(path))[1]
    ecpe = irt.datasets.ecpe()
    fit = _fit(Case(ecpe.responses, ecpe.q), method="ml")
    found["check_q"] = timed(lambda: fit.check_q(progress=False))[1]
    return found | {"%load_ext": float(subprocess.check_output([sys.executable, "-c", LOAD]))}
