"""Fits that several test modules share."""

import json
from pathlib import Path

import pytest
from hypothesis import settings

import irtmagic as irt

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def fixtures():
    return FIXTURES


@pytest.fixture(scope="session")
def mirt_values():
    return json.loads((FIXTURES / "mirt.json").read_text())


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the data sets that cannot be shipped are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def ecpe():
    return irt.datasets.ecpe()


@pytest.fixture(scope="session")
def paper_fits(ecpe):
    """The M2PL-Q paper's three models, under its priors."""
    models = {"one": {}, "expert": {"q": ecpe.q}, "global": {"q": ecpe.q, "add_global": True}}
    options = {"priors": "paper", "progress": False}
    return {name: irt.fit_qmatrix(ecpe.responses, **options, **m) for name, m in models.items()}
