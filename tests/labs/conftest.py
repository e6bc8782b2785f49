"""The labs as they are handed out, and a way to run them without starting a kernel."""

import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from lab_statements import run_lab
from traitlets.config import Config

from irtmagic.cli import main


@pytest.fixture(scope="session")
def handouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handouts")
    main(["tutorials", str(folder), "--solutions"])
    return folder


@pytest.fixture(scope="module")
def run(handouts, tmp_path_factory):
    """`run_lab`, on a handout that is named by its folder and number."""
    main_module = sys.modules["__main__"]
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}),
        ipython_dir=str(tmp_path_factory.mktemp("ipython")),
    )

    def run(folder, number, student=None, pictures=True):
        (path,) = (handouts / folder).glob(f"lab{number}-*.ipynb")
        return run_lab(shell, path, student, pictures)

    yield run
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main_module
