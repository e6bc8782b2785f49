import runpy
from pathlib import Path

import pytest

import irtmagic as irt


@pytest.fixture(scope="session")
def calibration():
    """The names of the benchmark, whose simulator shares no code with the package."""
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))


@pytest.fixture(scope="session")
def design(calibration):
    return calibration["Design"]


@pytest.fixture(scope="session")
def ecpe_2pl():
    return irt.fit_qmatrix(irt.datasets.ecpe().responses, method="ml", progress=False)


@pytest.fixture(scope="session")
def sampled(design):
    """A small NUTS fit whose prior holds the slopes well below their true values."""
    scores, _ = design(persons=400, items=8).simulate(0)
    return irt.fit_qmatrix(scores, priors={"a": "HalfNormal(0.3)"}, draws=600, progress=False)
