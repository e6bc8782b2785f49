"""Time the largest fits, first call and second: python benchmarks/large_fits.py [name ...]

It uses the public API alone, so PYTHONPATH can point it at any release. Each job has a process.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from cases import Shape

import irtmagic as irt

type Calls = Iterator[tuple[str, Callable[[], Any]]]

LONG, WIDE = Shape(50_000, 300), Shape(50_000, 36, traits=6)


def polynomial() -> Calls:
    fit = partial(irt.fit_fmp, LONG.simulate().responses, 1, progress=False)
    yield from [("first", fit), ("second", fit)]


def slider() -> Calls:
    """Each edit raises one item's k, once the marks of the fit before have come."""
    widget = irt.KSlider(LONG.simulate().responses)

    def edit(item: str) -> Any:
        widget.k = {item: 1}
        return widget.fit

    def arrival(part: str) -> Any:
        while part not in widget.view["fit"].get("items", [{}])[0]:
            time.sleep(0.02)
        return widget.fit

    for item in None, "item0", "item1":
        yield (f"refit of {item}", partial(edit, item)) if item else ("opening", lambda: widget.fit)
        yield "  then marks", partial(arrival, "bic")
        yield "  then circles", partial(arrival, "observed")


def traits(correlated: bool, crossing: bool) -> Calls:
    """With `crossing`, Q has the cross-loadings of a fifth of the items."""
    responses, q, _ = WIDE.simulate()
    if not crossing:
        q = q * 0 + np.eye(WIDE.traits, dtype=int)[np.arange(WIDE.items) % WIDE.traits]
    fit = partial(irt.fit_qmatrix, responses, q, method="ml", correlated=correlated, progress=False)
    yield from [("first", fit), ("second", fit)]


JOBS = {
    "polynomial": polynomial,
    "slider": slider,
    "correlated": partial(traits, True, True),
    "uncorrelated": partial(traits, False, True),
    "correlated-simple": partial(traits, True, False),
    "uncorrelated-simple": partial(traits, False, False),
}

if __name__ == "__main__":
    if len(names := sys.argv[1:] or list(JOBS)) > 1:
        sys.exit(max(subprocess.call([sys.executable, __file__, name]) for name in names))
    assert irt.fit_qmatrix and irt.fit_fmp and irt.KSlider  # imports are not timed
    for label, call in JOBS[names[0]]():
        wall, cpu = time.perf_counter(), time.process_time()
        height = call().log_likelihood
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        figures = f"{wall:7.2f} s, CPU {cpu:7.2f} s, log-likelihood {height:.2f}"
        print(f"{names[0]:20}{label:16}{figures}", flush=True)
