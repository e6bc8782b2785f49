"""Time the steps that were slowest in release 0.2.0, through the public API alone.

Usage: ``python benchmarks/slow_steps.py [errors] [dif] [nuts] [limits] [--bfi FILE] [--once]``.
To time another release, put its checkout on PYTHONPATH. Each case runs twice, cold and then warm;
a case is only cold if it is the first in its process.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cases
import numpy as np
from cases import Shape

import irtmagic as irt


def timed[Result](label: str, run: Callable[[], Result]) -> Result:
    wall, cpu = time.perf_counter(), time.process_time()
    result = run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  {label:<28}{wall:7.2f} s  ({cpu:.2f} s of CPU)", flush=True)
    return result


def fitted(shape: Shape) -> irt.Fit:
    responses = shape.simulate().responses
    label = f"fit, {shape.persons:,} x {shape.items:,}"
    return timed(label, lambda: irt.fit_qmatrix(responses, method="ml", progress=False))


def errors(seed: int) -> None:
    summary = timed("standard errors", fitted(Shape(5000, 300, categories=5)).summary)
    print("    least, median and largest:", summary["se"].quantile([0, 0.5, 1]).round(5).tolist())


def dif(seed: int) -> None:
    for persons in 100_000, 1_000_000:
        fit, groups = fitted(Shape(persons, 40)), np.arange(persons) % 2
        table = timed("DIF", lambda fit=fit, groups=groups: fit.dif(groups))
        print("    sum of chi2 and of delta_R2:", table[["chi2", "delta_R2"]].sum().tolist())


def nuts(seed: int) -> None:
    responses, q, _ = cases.load("bfi")
    options = {"correlated": True, "seed": seed, "progress": False}
    fit = timed("NUTS on bfi", lambda: irt.fit_qmatrix(responses, q, **options))
    summary = fit.summary()
    print(
        f"    converged: {fit.converged}; draws {fit.draws['a'].shape[:2]}; "
        f"least ESS {summary['ess_bulk'].min():.0f}; largest R-hat {summary['r_hat'].max():.3f}; "
        f"mean slope {fit.items['MDISC'].mean():.3f}; mean SD {summary['sd'].mean():.4f}"
    )


def limits(seed: int) -> None:
    fit = fitted(Shape(2000, 2000))
    timed("display", lambda: (repr(fit), fit._repr_html_()))
    print("    median error:", round(fit.summary()["se"].median(), 5))


if __name__ == "__main__":
    steps = {step.__name__: step for step in (errors, dif, nuts, limits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", choices=steps)
    parser.add_argument("--bfi", type=Path, default=cases.BFI, help="R's psych::bfi as a CSV")
    parser.add_argument("--once", action="store_true", help="skip the warm runs")
    arguments = parser.parse_args()
    cases.BFI = arguments.bfi
    print("irtmagic", irt.__version__, "from", Path(irt.__file__).parent)
    for name in arguments.steps or steps:
        for seed, state in enumerate(["cold"] if arguments.once else ["cold", "warm"]):
            print(f"{name}, {state}")
            steps[name](seed)
