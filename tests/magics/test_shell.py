"""The magics, as cells run in a shell."""

import subprocess
import sys
from pathlib import Path

import pytest
from carets import assert_points_at

from irtmagic.data import read_responses
from irtmagic.errors import DataError, SpecError
from irtmagic.magics.flags import FLAGS, as_flags


def run(shell, cell):
    result = shell.run_cell(cell)
    result.raise_error()
    return result.result


def test_loading_imports_no_numerics(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    script = (
        "import sys, IPython\n"
        "shell = IPython.InteractiveShell.instance()\n"
        "shell.run_line_magic('load_ext', 'irtmagic')\n"
        "print(bool(shell.find_cell_magic('fmp')), {'numpy', 'pandas', 'jax'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "True set()"


def test_the_line_form_returns_the_fit(shell):
    run(shell, "wide = %qmatrix ecpe.responses --q ecpe.q --add-global --method ml  # a {note}")
    wide = shell.user_ns["wide"]
    assert wide.pop("data") is shell.user_ns["scores"]
    assert wide == {"q": [[1]], "add_global": True, "method": "ml"}


def test_output_stores_the_fit_and_still_displays_it(shell, capsys):
    fit = run(shell, "%%qmatrix scores.csv -o fit\nf: E1 E2")
    assert shell.user_ns["fit"] is fit
    assert "'q': 'f: E1 E2\\n'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "keyword"),
    [("%%qmatrix scores", "q"), ("%%qmatrix scores --q one", "settings"), ("%%fmp scores", "text")],
)
def test_the_body_arrives_untouched(shell, line, keyword):
    body = "\n\tf: don't $n {n} (\nb ~ N(0, 1);\n"
    assert run(shell, f"{line}\n{body}")[keyword] == body


def test_a_magic_in_a_function_sees_its_locals(shell):
    cell = "def f(rows):\n    k = 2\n    fit = %fmp rows --k k\n    return fit\nf([[1]])"
    assert run(shell, cell) == {"data": [[1]], "k": 2}


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("scores.csv", "scores.csv"),
        ('"my scores.csv"', "my scores.csv"),
        ("“my scores.csv”", "my scores.csv"),
        ("O'Brien.csv", "O'Brien.csv"),
        ("--missing 9 ./scores.csv", "scores.csv"),
    ],
)
def test_files(shell, typed, path):
    assert run(shell, f"%fmp {typed}")["data"] == Path(path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("%qmatrix scores", {}),
        ("%qmatrix scores --q full 3 --seed=7", {"q": "full 3", "seed": 7}),
        ("%qmatrix scores --q 'full 2' --family GPCM", {"q": "full 2", "family": "gpcm"}),
        ("%qmatrix scores --q key.csv --bifactor", {"q": Path("key.csv"), "bifactor": True}),
        ("%qmatrix scores --add_global --no-progress", {"add_global": True, "progress": False}),
        ("%qmatrix scores --correlated --draws n", {"correlated": True, "draws": 3}),
        ("%qmatrix scores --correlated none", {"correlated": "none"}),
        ("%qmatrix scores --correlated f*g, f*h", {"correlated": "f*g, f*h"}),
        ("%qmatrix scores --priors 'b ~ N(0, 2)'", {"priors": "b ~ N(0, 2)"}),
        ("%qmatrix scores --family graded --k 1", {"family": "graded", "k": "1"}),
        ("%qmatrix scores --cache --seed 1", {"cache": True, "seed": 1}),
        ("%fmp scores --cache 'my fits'", {"cache": "my fits"}),
        ("%fmp scores --k auto --max-k 3", {"k": "auto", "max_k": 3}),
        ("%fmp scores --k 0,1, 2 --criterion bic", {"k": "0,1, 2", "criterion": "bic"}),
        ("%fmp scores --theta ecpe.q --start n", {"theta": [[1]], "start": 3}),
        ("%fmp scores --missing -99", {"missing": [-99]}),
        ("%fmp scores --missing=-99,-9.5,NA,.", {"missing": [-99, -9.5, "NA", "."]}),
        ("%fmp scores --items names --id n", {"items": ["E1", "E2"], "id": "n"}),
        ("%fmp scores --items A1-O5, 'x, y',7", {"items": ["A1-O5", "x, y", "7"]}),
        ("%fmp scores --reverse n, --omitted wrong", {"reverse": ["n"], "omitted": "wrong"}),
        ("%fmp scores --long who what 'the score'", {"long": ["who", "what", "the score"]}),
        ('%fmp scores --labels "no, not sure, yes"', {"labels": ["no", "not sure", "yes"]}),
        ('%fmp scores --labels "no way","#1"', {"labels": ["no way", "#1"]}),
        ("%fmp scores --wrong 8,* --counts n", {"wrong": [8, "*"], "counts": "n"}),
        ("%qmatrix scores --counts False --priors paper", {"counts": False, "priors": "paper"}),
        ("%fmp scores --format (4A1,1X,6A1)", {"format": "(4A1,1X,6A1)"}),
        (
            "%fmp scores --format 'id 1-4' --encoding cp850",
            {"format": "id 1-4", "encoding": "cp850"},
        ),
        ("%fmp scores --key B,A,3", {"key": ["B", "A", 3]}),
        ("%fmp scores --key BADC --id False", {"key": "BADC", "id": False}),
        ("%fmp scores --missing n --items n", {"missing": 3, "items": ["n"]}),
        ("%fmp scores --key key.csv", {"key": Path("key.csv")}),
        ("%fmp scores --key names", {"key": ["E1", "E2"]}),
    ],
)
def test_only_the_flags_given_become_keywords(shell, line, expected):
    keywords = run(shell, line)
    del keywords["data"]
    assert keywords == expected


@pytest.mark.parametrize(
    ("line", "marked", "says"),
    [
        ("%qmatrix", "%qmatrix", "name the data"),
        ("%qmatrix scores --metod ml", "--metod", "Did you mean '--method'"),
        ("%qmatrix scores —method ml", "—method", "Did you mean '--method'"),
        ("%qmatrix scores --theta n", "--theta", "belongs to %fmp"),
        ("%qmatrix scores --help", "--help", "%%qmatrix?"),
        ("%qmatrix scores --method nust", "nust", "Did you mean 'nuts'"),
        ("%qmatrix scores --method --seed 1", "--method", "needs a value"),
        ("%qmatrix scores -o", "-o", "needs a value"),
        ("%qmatrix scores -o 2fit", "2fit", "cannot name a variable"),
        ("%qmatrix scores --seed 1 --seed 2", "--seed", "twice"),
        ("%qmatrix scores --draws 0", "0", "1 or more"),
        ("%qmatrix scores --seed -1", "-1", "0 or more"),
        ("%qmatrix scores --q full", "full", "how many"),
        ("%qmatrix scores --q bifactor", "bifactor", "--bifactor"),
        ("%qmatrix scores --q ecpe.Q", "ecpe.Q", "Did you mean 'ecpe.q'"),
        ("%qmatrix scores --bifactor yes", "yes", "belongs to no flag"),
        ("%qmatrix scores method=ml", "method=ml", "Write --method ml"),
        ("%qmatrix scores method ml", "method", "Write --method nuts|ml"),
        ("%qmatrix scores add_global=True", "add_global=True", "Write --add-global"),
        ("%qmatrix scroes", "scroes", "Did you mean 'scores'"),
        ("%qmatrix scores.cvs", "scores.cvs", "Did you mean 'scores.csv'"),
        ("%qmatrix ecpe.response", "ecpe.response", "Did you mean 'ecpe.responses'"),
        ("%qmatrix my scores.csv", "scores.csv", "Quote a path"),
        ('%qmatrix "scores.csv', '"scores.csv', "never closed"),
        (r"%qmatrix C:\new\test.csv", r"C:\new\test.csv", r"no file 'C:\new\test.csv'"),
        ("%qmatrix scores.dropna()", "scores.dropna()", "not evaluated"),
        ("%qmatrix $scores", "$scores", "name alone"),
        ("%fmp scores --cache my fits", "my fits", "one folder"),
        ("%fmp scores --k atuo", "atuo", "Did you mean 'auto'"),
        ("%fmp scores --theta thetas", "thetas", "no variable 'thetas'"),
        ("%fmp scores --long a,b", "a,b", "three column names"),
    ],
)
def test_mistakes_are_shown_with_carets_and_no_traceback(shell, capsys, line, marked, says):
    assert isinstance(shell.run_cell(line).error_in_exec, SpecError)
    assert assert_points_at(capsys.readouterr().out, "SpecError: ", marked, says) == line


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        ({"q1": [0, 1, 99], "q2": [1, 0, 98]}, "--missing 98,99"),
        ({"q1": [0, 1, "no idea"]}, "--missing 'no idea'"),
        ({"id": [1, 1, 2], "q1": [0, 1, 1]}, "--id False"),
        ({"q1": [0, 1], "q2": [0, 1], "q3": [1, 0], "pet": [0, 1]}, "--items 'q1-q3'"),
    ],
)
def test_a_data_error_gives_its_remedy_as_a_flag_that_works(shell, columns, remedy):
    sys.modules["irtmagic.api.fitting"].fit_fmp = read_responses
    shell.push({"columns": columns})
    with pytest.raises(DataError, match=rf"^[^=]* {remedy}\.[^=]*$"):
        run(shell, "%fmp columns")
    run(shell, f"%fmp columns {remedy}")


@pytest.mark.parametrize(
    "cell",
    [
        "%qmatrix scores -o fit\ngrammar: E1-E14\nwords: E15-E28",
        "%qmatrix scores -o fit\n\n# mine\nplane geometry: E1 E2",
        "x = 1\nfit = %qmatrix scores\nglobal: all",
        "%qmatrix scores -o fit\nverbal = 1,3,5-10",
        "%qmatrix scores -o fit\nF1 = 1,2,3",
        "%qmatrix scores -o fit\nf =~ E1 + E2",
        "%qmatrix scores -o fit\n\tf\tg\nE1\t1\t0\nE2\t0\t1",
        "%qmatrix scores --q one -o fit\nb ~ Normal(0, 2)",
        "%fmp scores -o fit\nall: k=1",
    ],
)
def test_a_model_under_one_percent_sign_is_refused_before_any_fit(shell, capsys, cell):
    assert isinstance(shell.run_cell(cell).error_before_exec, SpecError)
    (shown,) = capsys.readouterr().out.splitlines()
    assert "Write %%" in shown
    assert "fit" not in shell.user_ns


@pytest.mark.parametrize(
    "cell",
    [
        "fit = %qmatrix scores\nfit",
        "fit = %qmatrix scores\ncount: int = 1",
        "fit = %qmatrix scores\nks = 1, 2, 3",
        "fit = %qmatrix scores\nF1 = 0.8",
        "fit = %qmatrix scores\nq = [\n  1, 0,\n  0, 1,\n]",
        "fit = %qmatrix scores\nfor n in 0, 1:\n    pass",
        "fit = %qmatrix scores\n%fmp scores --k 0\n%fmp scores --k 1",
        "try:\n    fit = %qmatrix scores\nfinally:\n    pass",
        "fit = %qmatrix scores\ntext = '''\n%qmatrix scores\nf: E1\n'''",
    ],
)
def test_python_may_follow_a_line_magic(shell, cell):
    run(shell, cell)
    assert shell.user_ns["fit"]["data"] is shell.user_ns["scores"]


def test_a_remedy_that_is_a_dict_asks_for_a_variable():
    message = as_flags("fmp", "use missing={'q2': [9]}. Or labels=.")
    assert message == "use --missing and a variable that holds {'q2': [9]}. Or --labels."


def test_an_interrupt_is_one_line_and_still_an_error(shell, capsys):
    def interrupted(data):
        raise KeyboardInterrupt

    sys.modules["irtmagic.api.fitting"].fit_fmp = interrupted
    assert isinstance(shell.run_cell("%fmp scores -o fit").error_in_exec, KeyboardInterrupt)
    assert capsys.readouterr().out.splitlines() == [
        "Interrupted: the fit was stopped, and nothing was stored."
    ]
    assert "fit" not in shell.user_ns


@pytest.mark.parametrize("magic", FLAGS)
def test_help_opens_with_an_example_and_lists_every_flag(shell, capsys, magic):
    run(shell, f"%%{magic}?")
    shown = capsys.readouterr().out
    assert f"%%{magic} " in "\n".join(shown.splitlines()[:5])
    assert all(f"  {flag.spellings[0]}" in shown for flag in FLAGS[magic])


@pytest.mark.parametrize("magic", FLAGS)
def test_the_manual_lists_every_flag(magic):
    manual = (Path(__file__).parents[2] / "docs" / "magics.md").read_text(encoding="utf-8")
    assert [flag.name for flag in FLAGS[magic] if f"`{flag.spellings[0]}" not in manual] == []
