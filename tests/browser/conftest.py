import os

import lab_driver
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=lab_driver.PATIENCE * 1000)


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    if not lab_driver.BROWSER:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no browser: put chromium on PATH, or its path in IRTMAGIC_BROWSER")
    with lab_driver.serve(tmp_path_factory.mktemp("jupyterlab")) as server:
        yield server


# Not for the session: Playwright holds this thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def browser(lab_server):
    with lab_driver.chromium() as browser:
        yield browser


@pytest.fixture
def lab(browser, lab_server):
    """A new JupyterLab window, as a `lab_driver.Lab`."""
    with lab_driver.open_lab(browser, lab_server) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(browser, lab_server):
    """One window for a module's tests, so that they share a kernel and its compiled code."""
    with lab_driver.open_lab(browser, lab_server) as lab:
        yield lab
