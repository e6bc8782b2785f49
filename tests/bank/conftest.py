import json
from pathlib import Path

import numpy as np
import pytest

from irtmagic import ItemBank


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="session")
def guide(fixtures):
    values = json.loads((fixtures / "flexmet_guide.json").read_text())
    return {name: np.array(value, dtype=float) for name, value in values.items()}


@pytest.fixture(scope="session")
def six(guide):
    """The items of the guide's Table 1."""
    return ItemBank.from_bmat(guide["bmat"], maxncat=4)


@pytest.fixture(scope="session")
def guessing():
    """Thirty 3PL items."""
    random = np.random.default_rng(0)
    return ItemBank.from_abcd(random.uniform(0.8, 2.5, 30), random.normal(size=30), c=0.2)
