"""What Shift+Tab and a type checker show of the public names is complete, and its examples run."""

import doctest
import inspect
import re
import subprocess
import sys
import typing
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType

import numpy as np
import pandas as pd
import pytest
from ipywidgets import Widget
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from xarray import DataTree

import irtmagic as irt
from irtmagic.api.exploration import Exploration
from irtmagic.api.linking import Link
from irtmagic.api.loading import SavedCalibration
from irtmagic.api.q_check import QCheck
from irtmagic.api.scales import ShortForm
from irtmagic.api.transformation import Rescaling
from irtmagic.estimation import nuts
from irtmagic.studies.result import Study
from irtmagic.studies.simulation import Simulation

RESULTS = [Exploration, Link, QCheck, Rescaling, SavedCalibration, ShortForm, Simulation, Study]
CALLED_FOR_THE_USER = {  # by IPython, by ipywidgets, by the magics or by `recovery_study`
    "load_ipython_extension",
    "Widget.close_with_cell",
    "Widget.set_state",
    "FitWidget.close",
    "FitWidget.store_in",
    "Study.of",
}
NEED_NUTS = {"Fit.model", "Fit.to_datatree", "Fitted.criteria", "Diagnostics.prior_sensitivity"}
QUOTED = {"Figure": Figure, "DataTree": DataTree}  # the package imports these only when it must


def members(cls):
    """The public methods and properties that irtmagic defines for `cls`, inherited or not."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        if owner.__module__.startswith("irtmagic") and (name[0] != "_" or name == "__getitem__"):
            member = vars(owner)[name]
            if isinstance(member, FunctionType | classmethod | property | cached_property):
                yield f"{owner.__name__}.{name}", getattr(member, "__func__", member)


def public():
    found = {name: getattr(irt, name) for name in irt.__all__ if name != "datasets"}
    found |= {name: getattr(irt.datasets, name) for name in ("aggression", "ecpe", "fractions")}
    found |= {cls.__name__: cls for cls in RESULTS}
    for cls in list(filter(inspect.isclass, found.values())):
        found.update(members(cls))
    return {name: each for name, each in found.items() if name not in CALLED_FOR_THE_USER}


def is_called(member):
    """Whether users call it. Results are dataclasses, and only functions make those."""
    if inspect.isclass(member):
        return not (issubclass(member, Exception) or hasattr(member, "__dataclass_fields__"))
    return inspect.isfunction(member)


def functions(member):
    if isinstance(member, property):
        return [each for each in (member.fget, member.fset) if each]
    if inspect.isclass(member):
        return [member.__init__] if is_called(member) else []
    return [getattr(member, "func", member)]


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def holds_any(hint):
    if hint is ArrayLike or hint is np.ndarray:  # NumPy's own leave the dtype open
        return False
    if isinstance(hint, typing.TypeAliasType):
        return holds_any(hint.__value__)
    if typing.is_typeddict(hint):
        return any(map(holds_any, typing.get_type_hints(hint).values()))
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    return hint is typing.Any or any(map(holds_any, parts))


def sections(member):
    _, *parts = re.split(r"(?m)^(\w+)\n-{3,}\n", inspect.getdoc(member))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def examples(member):
    return [each.source for each in doctest.DocTestParser().get_examples(member.__doc__ or "")]


PUBLIC = public()


@pytest.mark.parametrize("name", PUBLIC)
def test_everything_has_a_summary_and_real_types(name):
    summary, *rest = inspect.getdoc(PUBLIC[name]).splitlines()
    assert summary and rest[:1] in ([], [""])
    for function in functions(PUBLIC[name]):
        hints = typing.get_type_hints(function, localns=QUOTED)
        assert set(hints) == {*parameters(function), "return"}
        assert not [parameter for parameter, hint in hints.items() if holds_any(hint)]


@pytest.mark.parametrize("name", [name for name in PUBLIC if is_called(PUBLIC[name])])
def test_a_docstring_has_the_parameters_the_result_and_an_example(name):
    (function,), found = functions(PUBLIC[name]), sections(PUBLIC[name])
    described = re.findall(r"(?m)^([*\w][*\w, ]*?)(?: : .*)?\n {4}\S", found.get("Parameters", ""))
    assert sorted(re.findall(r"\w+", " ".join(described))) == sorted(parameters(function))
    assert ("Returns" in found) == (inspect.signature(function).return_annotation is not None)
    assert ">>>" in found["Examples"]


@pytest.mark.parametrize(
    ("hint", "expected"),
    [(typing.Any, True), (dict[str, typing.Any] | None, True), (ArrayLike | None, False)],
)
def test_any_is_found_inside_other_types(hint, expected):
    assert holds_any(hint) == expected


@pytest.fixture(scope="module")
def small(ecpe):
    return replace(ecpe, responses=ecpe.responses.head(400))


@pytest.fixture(scope="module")
def fit_by(small):
    answers = small.responses.assign(gender=np.resize(["female", "male"], len(small.responses)))
    return cache(lambda method: irt.fit_qmatrix(answers, method=method, progress=False))


@pytest.fixture
def folder(tmp_path, monkeypatch, small, fit_by):
    """The working folder, with the files that examples read."""
    monkeypatch.chdir(tmp_path)
    small.responses.head().to_csv("next-year.csv", index=False)
    fit_by("ml").save("items.irt", responses=False)
    tables = {
        "mirt": {"a1": 1.2, "d": 0.5, "g": 0, "u": 1},
        "ltm": {"Dffclt": -0.4, "Dscrmn": 1.2},
        "tam": {"AXsi_.Cat1": -0.5, "B.Cat1.Dim1": 1.2},
    }
    for package, row in tables.items():
        pd.DataFrame(row, ["E1"]).to_csv(f"{package}-items.csv")


@pytest.fixture
def closed_widgets():
    widgets = []
    Widget.on_widget_constructed(widgets.append)
    yield
    Widget.on_widget_constructed(None)
    for widget in widgets:
        widget.close()


@pytest.mark.usefixtures("folder", "closed_widgets")
@pytest.mark.parametrize("name", [name for name in PUBLIC if examples(PUBLIC[name])])
def test_examples_run(name, small, fit_by, monkeypatch):
    for constant, value in {"WARM_UP": (30,), "FIRST_DRAWS": 50, "MOST_DRAWS": 50}.items():
        monkeypatch.setattr(nuts, constant, value)
    fit = fit_by("nuts" if name in NEED_NUTS else "ml")
    names = {"irt": irt, "ecpe": small, "fit": fit, "bank": fit.bank}
    names |= {"datasets": irt.datasets, "read_responses": irt.read_responses}
    for source in examples(PUBLIC[name]):
        if "arviz" in source:
            if not find_spec("arviz"):
                pytest.skip("the rest of this example needs arviz")
            names["arviz"] = import_module("arviz")
        exec(source, names)


def test_the_checker_sees_the_names_that_are_loaded_lazily():
    stub, seen = Path(irt.__file__).with_suffix(".pyi").read_text("utf-8"), {}
    exec(stub, {"__package__": "irtmagic"}, seen)
    seen = {name: value for name, value in seen.items() if not name.startswith("_")}
    assert seen == {name: getattr(irt, name) for name in irt.__all__}
    assert dir(irt) == sorted(seen)
    assert Path(irt.__file__).with_name("py.typed").exists()


def test_a_misspelt_name_is_an_error():
    with pytest.raises(AttributeError, match="fit_qmatirx"):
        _ = irt.fit_qmatirx


def test_the_extension_is_found_without_importing_numerics():
    code = "import sys, irtmagic; irtmagic.load_ipython_extension; print(*sys.modules)"
    root = Path(irt.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert not {"jax", "numpy", "pandas"} & set(loaded)
