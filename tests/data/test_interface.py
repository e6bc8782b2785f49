"""The signatures, docstrings and imports of `irtmagic.data`."""

import ast
import doctest
import inspect
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, TypeAliasType, get_args, get_type_hints

import pytest

from irtmagic import data
from irtmagic.data import Responses, datasets

PUBLIC = [
    *(member for name in data.__all__ if inspect.isfunction(member := getattr(data, name))),
    *(m for name, m in vars(Responses).items() if inspect.isfunction(m) and name[0] != "_"),
    datasets.aggression,
    datasets.ecpe,
    datasets.fractions,
]
each_function = pytest.mark.parametrize("function", PUBLIC, ids=lambda each: each.__name__)


def parts(hint):
    """A type and all those within it, with aliases evaluated."""
    yield hint
    for inner in [hint.__value__] if isinstance(hint, TypeAliasType) else get_args(hint):
        yield from parts(inner)


@pytest.mark.parametrize(
    ("options", "function"),
    [(data.ReadingOptions, data.read_responses), (data.ScoringOptions, data.read_coded)],
)
def test_the_typed_dicts_have_the_functions_keywords(options, function):
    parameters = inspect.signature(function).parameters.values()
    keywords = {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert get_type_hints(options) == keywords
    assert not options.__required_keys__


@each_function
def test_annotations_evaluate_and_say_something(function):
    for hint in get_type_hints(function).values():
        assert Any not in parts(hint)


@each_function
def test_a_docstring_lists_the_parameters_and_has_an_example_that_runs(
    function, tmp_path, monkeypatch
):
    text = inspect.getdoc(function)
    heads = " ".join(line.split(" : ")[0] for line in text.splitlines() if line[:1] != " ")
    for name in inspect.signature(function).parameters.keys() - {"self"}:
        assert name in heads.partition("Parameters")[2].partition("Returns")[0]
    assert "Returns\n---" in text
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, dict(vars(data)), function.__name__, "", 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


def test_no_modules_import_each_other():
    files = {path.stem: path for path in Path(data.__file__).parent.glob("[!_]*.py")}
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "irtmagic.data":
                imports[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("irtmagic.data."):
                imports[name].add(node.module.rpartition(".")[2])
    assert set(TopologicalSorter(imports).static_order()) == set(files)
