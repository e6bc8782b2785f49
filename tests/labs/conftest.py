"""The labs as they are handed out, and a way to run them without starting a kernel."""

import re
import sys
from types import SimpleNamespace

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from irtmagic.cli import main

PICTURES = re.compile(r"^.*(\.plot\b|--interactive|prior_predictive).*$", re.MULTILINE)


@pytest.fixture(scope="session")
def handouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handouts")
    main(["tutorials", str(folder), "--solutions"])
    return folder


@pytest.fixture(scope="module")
def run(handouts, tmp_path_factory):
    """Run a lab, no cell of which may raise. Gives its variables and what its checks printed."""
    main_module = sys.modules["__main__"]
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}),
        ipython_dir=str(tmp_path_factory.mktemp("ipython")),
    )

    def run(folder, number, student=None, pictures=True):
        (path,) = (handouts / folder).glob(f"lab{number}-*.ipynb")
        shell.reset()
        checks = []
        for cell in nbformat.read(path, as_version=4).cells:
            if cell.cell_type != "code":
                continue
            source = cell.source if pictures else PICTURES.sub("", cell.source)
            if student and source.startswith("student ="):
                source = f"student = {student!r}"
            with capture_output() as printed:
                shell.run_cell(source).raise_error()
            if source.startswith("lab.check"):
                checks.append(printed)
        shell.run_cell("import matplotlib.pyplot; matplotlib.pyplot.close('all')")
        return SimpleNamespace(**shell.user_ns, checks=checks)

    yield run
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main_module
