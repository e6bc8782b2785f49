"""Every example in the README and the manual is run, page by page, in an empty folder.

A fenced block must be of a kind that `Reader` has a method for:

python, ipython   a cell of a real IPython shell; only the second may use magics
text              all that the cell above it shows, be that output, a value or an error
qmatrix, fmp      a spec for the ECPE items
KIND FILE         a file for later blocks to read
sh                commands; a slow one must be run by .ci/run or another test, or name a script
layers            the diagram of the sub-packages
"""

import ast
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from functools import reduce
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from IPython.core.interactiveshell import InteractiveShell
from ipywidgets import Widget
from lab_driver import private_jupyter
from traitlets.config import Config

import irtmagic as irt
from irtmagic import cli
from irtmagic.estimation import nuts
from irtmagic.magics.flags import FLAGS, by_spelling
from irtmagic.model.default_priors import FIXED_PRIORS
from irtmagic.spec import fmp_spec, parse_prior, q_spec
from irtmagic.spec.priors import PAPER_PRIORS

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
ITEMS = [f"E{number}" for number in range(1, 29)]
FENCE = re.compile(r"^[ >]*(`{3,}|~{3,})(.*?)\n(.*?)^[ >]*\1 *$", re.DOTALL | re.MULTILINE)
CI = re.sub(r" (-qq|--clear|--durations=\d+)", "", (ROOT / ".ci" / "run").read_text("utf-8"))

each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: page.relative_to(ROOT).with_suffix("").as_posix()
)


class Block(NamedTuple):
    info: str
    body: str
    line: int


def blocks(text):
    return [
        Block(match[2].strip(), match[3], text.count("\n", 0, match.start()) + 1)
        for match in FENCE.finditer(text)
    ]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def trimmed(text):
    return [line.rstrip() for line in text.strip().splitlines()]


class Reader:
    """Does what a page says, from top to bottom."""

    def __init__(self, shell, monkeypatch, environment):
        self.shell, self.monkeypatch, self.environment = shell, monkeypatch, environment
        self.result, self.printed, self.widgets = None, "", []
        self.activated = False  # until then the README's install has nothing on PATH

    def follow(self, text, name="page"):
        assert not re.search(r"```|~~~|<pre", FENCE.sub("", text)), "a block is not fenced"
        found = blocks(text)
        for block, after in pairwise([*found, Block("", "", 0)]):
            try:
                self.take(block)
                if self.result and after.info != "text":
                    self.result.raise_error()
                    self.result = None
            except Exception as error:
                error.add_note(f"in the block at {name}:{block.line}")
                raise

    def take(self, block):
        kind, _, file = block.info.partition(" ")
        if file:
            assert kind in ("csv", "dat") or file in ("nbgrader_config.py", "sequential.py"), (
                f"nothing would read {file}"
            )
            Path(file).write_text(block.body, "utf-8")
        else:
            assert hasattr(self, f"run_{kind}"), f"a block of kind '{kind}' would not be run"
            getattr(self, f"run_{kind}")(block.body)

    def run_python(self, cell):
        ast.parse(cell)
        self.run_ipython(cell)

    def run_ipython(self, cell):
        with redirect_stdout(StringIO()) as printed, redirect_stderr(printed):
            self.result = self.shell.run_cell(cell)
        for widget in self.widgets:
            getattr(widget, "fit", None)  # waits for a fit in the background, or raises its error
        lasting = re.sub(r"[^\n]*\r", "", printed.getvalue())  # a slow cell draws a progress bar
        self.printed = re.sub(r"(?m)^Out\[\d+\]: ?", "", lasting)

    def run_text(self, expected):
        assert self.result, "output must follow its cell"
        assert trimmed(self.printed) == trimmed(expected)
        self.result = None

    def run_qmatrix(self, text):
        spec = q_spec(text, ITEMS)
        assert q_spec(str(spec), ITEMS) == spec

    def run_fmp(self, text):
        fmp_spec(0, ITEMS, text=text)

    def run_layers(self, diagram):
        settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
        layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
        upwards = [re.findall(r"\w+", layer) for layer in reversed(layers)]
        packages = [n for names in upwards for n in names if (ROOT / "irtmagic" / n).is_dir()]
        drawn = sorted(
            (match.start(), row, match[0])
            for row, line in enumerate(diagram.splitlines())
            for match in re.finditer(r"(?<=-> )\w+", line)
        )
        assert [name for *_, name in drawn] == packages

    def run_sh(self, script):
        for line in script.splitlines():
            commands, _, comment = line.partition(" # ")
            for command in commands.split("&&"):
                shown = self.carry_out(command.strip())
            if comment.startswith("shows "):
                assert re.search(rf"{re.escape(comment.split()[1])}\b.*OK", shown)

    def carry_out(self, command):
        words = shlex.split(command, comments=True)
        match [word.removeprefix(".venv/bin/") for word in words]:
            case []:
                pass
            case ["cd", folder]:
                self.monkeypatch.chdir(folder)
            case ["source", "activate"]:
                self.activated = True
            case ["pip", "install", "nbgrader"]:
                assert self.activated  # the tests' own environment has it already
            case ["irtmagic", "--version"]:
                assert self.activated
                with pytest.raises(SystemExit, match="0"):
                    cli.main(["--version"])
            case ["irtmagic", *arguments]:
                self.monkeypatch.setattr(cli, "_open_lab", lambda *_: None)  # see test_cli.py
                assert cli.main(arguments) == 0
            case ["nbgrader", "generate_assignment" | "autograde" as step, lab]:
                grading = (ROOT / "tests" / "labs" / "test_handing_out.py").read_text("utf-8")
                assert f'nbgrader("{step}", "{lab}")' in grading
            case ["mkdir" | "cp" | "jupyter" | "nbgrader", *_]:
                done = subprocess.run(words, env=self.environment, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
                return done.stdout + done.stderr
            case ["python", script, *arguments]:
                check_script(script, arguments)
            case ["npm", "--prefix", folder, "run", script]:
                assert script in json.loads((ROOT / folder / "package.json").read_text())["scripts"]
            case ["pip", "install", "."]:
                assert "--only-binary :all: ./*.whl" in CI  # a wheel built from this folder
            case ["pip", "install", "-e", extras]:
                assert f'-e "{extras}"' in CI
            case _:
                assert command in map(str.strip, CI.splitlines()), "nothing runs this command"


def check_script(script, arguments):
    source = (ROOT / script).read_text("utf-8")
    for flag in (word.partition("=")[0] for word in arguments if word.startswith("--")):
        assert re.search(rf'add_argument\(\s*"{flag}"', source), f"{script} has no {flag}"


@pytest.fixture
def reader(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for name, value in {"WARM_UP": (30,), "FIRST_DRAWS": 50, "MOST_DRAWS": 50}.items():
        monkeypatch.setattr(nuts, name, value)  # no page shows the numbers of a sampled fit
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}),
        ipython_dir=str(tmp_path),
        colors="nocolor",
    )
    reader = Reader(shell, monkeypatch, private_jupyter(tmp_path / "jupyter"))
    Widget.on_widget_constructed(reader.widgets.append)
    yield reader
    Widget.on_widget_constructed(None)
    for widget in reader.widgets:
        widget.close()
    InteractiveShell.clear_instance()


@each_page
def test_examples_run(page, reader):
    text = page.read_text("utf-8")
    if page.name == "benchmarks.md":  # its commands install R, and run for over an hour
        text = FENCE.sub(lambda match: "" if match[2] == "sh" else match[0], text)
    reader.follow(text, page.name)


RELEASE = "a0f6e84"
RELEASED = [
    "README",
    *(f"docs/{name}" for name in ("coming-from-r", "magics", "spec-language", "teaching")),
]
RELEASED += [
    f"docs/api/{name}"
    for name in ("data", "diagnostics", "fitting", "item-banks", "results", "studies")
]


@pytest.mark.parametrize("page", RELEASED)
def test_the_examples_of_the_last_release_still_run(page, reader):
    shown = subprocess.run(
        ["git", "show", f"{RELEASE}:{page}.md"], cwd=ROOT, capture_output=True, text=True
    )
    if shown.returncode:
        pytest.skip("this checkout lacks the project's history")
    # The shell commands are those of today's pages, where they are run.
    reader.follow(FENCE.sub(lambda match: "" if match[2] == "sh" else match[0], shown.stdout), page)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```\n1\n```", AssertionError),
        ("```r\nlibrary(mirt)\n```", AssertionError),
        ("```r fit.R\nlibrary(mirt)\n```", AssertionError),
        ("- a list\n  ~~~js\n  1\n  ~~~", AssertionError),
        ("```python\n1", AssertionError),
        ("```python\n1 / 0\n```", ZeroDivisionError),
        ("```python\n%pwd\n```", SyntaxError),
        ("```python\n1 + 1\n```\n```text\n3\n```", AssertionError),
        ("```text\n3\n```", AssertionError),
        ("```qmatrix\nf: E99\n```", irt.SpecError),
        ("```sh\nmake\n```", AssertionError),
        ("```sh\npython tutorials/refresh.py --fast\n```", AssertionError),
    ],
)
def test_a_block_that_is_wrong_or_would_not_be_run_fails(reader, text, error):
    with pytest.raises(error):
        reader.follow(text)


@each_page
def test_named_files_exist_and_scripts_have_their_flags(page):
    for span in spans(page):
        if re.fullmatch(r"(irtmagic|docs|tests|tutorials|widgets|benchmarks|\.ci)/\S*", span):
            assert list(ROOT.glob(span)), span
    for script, rest in re.findall(r"python (\w+/\w+\.py)([^`#\n]*)", page.read_text("utf-8")):
        check_script(script, rest.split())


@each_page
def test_calls_in_the_text_name_real_members_and_keywords(page):
    owners = {"irt": [irt], "fit": [irt.Fit], "bank": [irt.ItemBank]}
    for span in spans(page):
        if call := re.match(r"(irt|fit|bank)\.([\w.]+)(?:\(([^)]*))?", span):
            path = call[2].split(".")
            owner = next((each for each in owners[call[1]] if hasattr(each, path[0])), None)
            assert owner, span
            member = reduce(getattr, path, owner)
            for keyword in re.findall(r"(\w+)=", call[3] or ""):
                assert keyword in inspect.signature(member).parameters, span


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_page_is_listed():
    for page in DOCS.rglob("*.md"):
        index = DOCS / "api.md" if page.parent.name == "api" else ROOT / "README.md"
        assert f"({page.relative_to(index.parent).as_posix()})" in prose(index)


def test_every_picture_is_shown():
    text = "".join(map(prose, PAGES))
    assert not [file for file in (DOCS / "images").iterdir() if f"images/{file.name})" not in text]


def test_the_index_has_every_public_name():
    assert set(irt.__all__) <= set(spans(DOCS / "api.md"))


def test_the_table_of_flags_has_only_real_ones():
    table = re.search(r"(?m)^\| magic \|.*\n(\|.*\n)+", prose(DOCS / "magics.md"))[0]
    real = {spelling for magic in FLAGS for spelling in by_spelling(magic)}
    assert set(re.findall(r"`(--?[a-z-]+)", table)) <= real


def test_the_table_of_priors_has_the_defaults_and_the_papers():
    text = prose(DOCS / "api" / "fitting.md")
    fixed = re.findall(r"(?m)^\| `(\w+)`[^|]*\| `(\w+\(.*?\))`", text)
    assert {name: parse_prior(prior) for name, prior in fixed} == FIXED_PRIORS
    papers = re.findall(r"(?m)^\| `(\w+)`[^|]*\|[^|]*\| `(\w+\(.*?\))`", text)
    assert dict(papers) == PAPER_PRIORS


def test_the_family_in_the_architecture_page_is_one_file_and_one_line(tmp_path):

    page = (DOCS / "architecture.md").read_text("utf-8")
    shutil.copytree(ROOT / "irtmagic", tmp_path / "irtmagic")
    folder = tmp_path / "irtmagic" / "model" / "families"
    (source,) = (block.body for block in blocks(page) if block.info == "python sequential.py")
    (folder / "sequential.py").write_text(source, "utf-8")
    line, listed = re.search(r"The line is `(.*?)`", page)[1], folder / "__init__.py"
    listed.write_text(listed.read_text().replace("FAMILIES = {", f"FAMILIES = {{{line},"))
    done = subprocess.run(
        [sys.executable, "-c", SEQUENTIAL], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


# A sequential item is a 2PL item for each step, given to those who reached it, with one slope.
SEQUENTIAL = """
import jax, numpy as np, pandas as pd, irtmagic as irt
from numpyro.infer import Predictive
data = irt.datasets.aggression().responses.iloc[:, :6].set_axis(list("uvwxyz"), axis=1)
fit = irt.fit_qmatrix(data, family="sequential", method="ml")
steps = pd.concat([data.clip(0, 1).add_suffix("1"), (data - 1)[data > 0].add_suffix("2")], axis=1)
same = irt.fit_qmatrix(steps, "f: " + " ".join(f"s_{n}*{n}1 s_{n}*{n}2" for n in data), method="ml")
assert abs(fit.log_likelihood - same.log_likelihood) < 0.01, (fit, same)
assert np.allclose(fit.summary().se.iloc[:6], same.summary().se.iloc[:6], rtol=0.01)
fit = irt.fit_fmp(data, {"u": 1}, family={"u-w": "sequential"}, method="nuts", draws=50)
fit.save("fit.irt")
assert irt.load("fit.irt").item_fit().p.notna().all() and "Sequential" in repr(fit)
y = Predictive(fit.model, fit.draws, batch_ndims=2)(jax.random.key(0), observed=False)["y"]
assert np.allclose(y.mean(axis=(0, 1, 2)), data.mean(), atol=0.05)
"""
