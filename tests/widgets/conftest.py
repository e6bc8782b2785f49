import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture(scope="session")
def scores(ecpe):
    return ecpe.responses.iloc[:700, :10]


@pytest.fixture
def run(scores, tmp_path):
    """Runs a cell in a real shell that has `irt` and `scores`, and returns its value."""
    main = sys.modules["__main__"]
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))

    def run(cell, cell_id=None, **variables):
        shell.push(variables)
        result = shell.run_cell(cell, cell_id=cell_id)
        result.raise_error()
        return result.result

    run("%load_ext irtmagic\nimport irtmagic as irt", scores=scores)
    yield run
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main
