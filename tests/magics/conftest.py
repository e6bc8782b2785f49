"""A real IPython shell, with fit functions that return what they were called with."""

import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture(scope="module")
def loaded_shell(tmp_path_factory):
    main = sys.modules["__main__"]
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}),
        ipython_dir=str(tmp_path_factory.mktemp("ipython")),
        colors="nocolor",
    )
    shell.run_line_magic("load_ext", "irtmagic")
    yield shell
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@pytest.fixture
def shell(loaded_shell, monkeypatch, tmp_path):
    def record(data, **keywords):
        return {"data": data, **keywords}

    module = SimpleNamespace(fit_qmatrix=record, fit_fmp=record)
    monkeypatch.setitem(sys.modules, "irtmagic.api.fitting", module)
    monkeypatch.chdir(tmp_path)
    for name in ("scores.csv", "my scores.csv", "O'Brien.csv", "key.csv"):
        (tmp_path / name).touch()
    scores = pd.DataFrame([[0, 1, 1, 0]], columns=["E1", "E2", "E10", "Item 4"])
    ecpe = SimpleNamespace(responses=scores, q=[[1]])
    loaded_shell.user_ns.pop("fit", None)
    loaded_shell.push({"scores": scores, "ecpe": ecpe, "names": ["E1", "E2"], "n": 3})
    return loaded_shell
