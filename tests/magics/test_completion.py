"""Tab completion, through the call that a kernel makes."""

import pytest
from IPython.core.completer import provisionalcompleter


def complete(shell, cell):
    with provisionalcompleter():
        found = list(shell.Completer.completions(cell, len(cell)))
    return [cell[: completion.start] + completion.text for completion in found]


@pytest.mark.parametrize(
    ("typed", "endings"),
    [
        ("%%qmatrix scores --me", ["thod"]),
        ("%qmatrix scores --add", ["-global"]),
        ("x = 1\nfit = %fmp scores --k 1 --m", ["ethod", "ax-k", "issing"]),
        ("%fmp scores --method ml --m", ["ax-k", "issing"]),
        ("%fmp scores --method ", ["ml", "fixed", "nuts"]),
        ("%fmp scores --wr", ["ong"]),
        ("%qmatrix scores --counts E1", ["", "0"]),
        ("%qmatrix scores --priors pap", ["er"]),
        ("%fmp scores --method=n", ["uts"]),
        ("%qmatrix ec", ["pe"]),
        ("%qmatrix ecpe.r", ["esponses"]),
        ("%qmatrix --seed 1 ecpe.r", ["esponses"]),
        ("%qmatrix sco", ["res", "res.csv"]),
        ("%qmatrix scores --q ecpe.", ["q", "responses"]),
        ("%qmatrix scores --reverse E2,E1", ["", "0"]),
        ("%%qmatrix ecpe.responses -o fit\nf: E2 E1", ["", "0"]),
        ("%%qmatrix scores\nf =~ E2+E1", ["", "0"]),
        ("%%qmatrix scores\nf: ", ["E1", "E2", "E10", '"Item 4"']),
        ('%%qmatrix scores\nf: "Item ', ['4"']),
        ("%%fmp scores\nE2-E1", ["", "0"]),
    ],
)
def test_completions(shell, typed, endings):
    assert complete(shell, typed) == [typed + ending for ending in endings]


def test_names_with_spaces_are_quoted(shell):
    assert complete(shell, "%%fmp scores\nit") == ['%%fmp scores\n"Item 4"']
    assert complete(shell, "%fmp my") == ['%fmp "my scores.csv"']


def test_python_cells_complete_as_before(shell, monkeypatch):
    monkeypatch.setattr(shell.Completer, "use_jedi", False)
    assert complete(shell, "x = ecpe.res") == ["x = ecpe.responses"]


def test_reloading_leaves_one_completer(shell):
    shell.run_line_magic("reload_ext", "irtmagic")
    assert len(shell.Completer.custom_matchers) == 1
