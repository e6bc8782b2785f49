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
        ('%%qmatrix scores\nf: "E1', ['"', '0"']),
        ("%%qmatrix scores\nf: E1 'It", ["em 4'"]),
        ('%fmp scores --reverse E1,"Item ', ['4"']),
        ('%fmp "my s', ['cores.csv"']),
        ("%fmp O'B", ["rien.csv"]),
        ("%%qmatrix scores\nf: E1\ncorr", ["elate:"]),
        (
            "%%qmatrix scores\nverbal: E1; speed: E2\ncorrelate: ",
            ["verbal", "speed", "all", "none"],
        ),
        ("%%qmatrix scores\nverbal =~ E1\nspeed =~ E2\nverbal ~~ 0*s", ["peed"]),
        ("%%qmatrix scores\na ~ Half", ["Normal", "Cauchy"]),
        ("%%fmp scores\nE1: k=a", ["uto"]),
        ("%%qmatrix scores\nf: pri", [""]),
        ("%%qmatrix scores\nf: E1  # sco", [""]),
    ],
)
def test_completions(shell, typed, endings):
    assert complete(shell, typed) == [typed + ending for ending in endings]


def test_names_with_spaces_are_quoted(shell):
    assert complete(shell, "%%fmp scores\nit") == ['%%fmp scores\n"Item 4"']
    assert complete(shell, "%fmp my") == ['%fmp "my scores.csv"']


def test_a_name_with_spaces_may_be_begun_without_its_quote(shell):
    assert complete(shell, "%%qmatrix scores\nf: E1 item 4") == ['%%qmatrix scores\nf: E1 "Item 4"']


def test_a_files_columns_complete_and_follow_its_changes(shell, tmp_path):
    (tmp_path / "q.csv").write_text("item,Rhyme\nRead1,1\nRead2,1\n")
    file = tmp_path / "year 7.csv"
    file.write_text("Respondent,Read1,Read2\na,0,1\nb,1,0\n")
    line = '%%qmatrix --q q.csv "year 7.csv" '
    assert complete(shell, line + "--id Res") == [line + "--id Respondent"]
    assert complete(shell, line + "\nf: R") == [f"{line}\nf: Read{n}" for n in (1, 2)]

    file.write_text("id,item,response\na,Rate,0\nb,Rate,1\n")
    assert complete(shell, line + "\nf: R") == [f"{line}\nf: Rate"]
    file.write_text("")
    assert complete(shell, line + "\nf: R") == [f"{line}\nf: R"]


def test_python_cells_complete_as_before(shell, monkeypatch):
    monkeypatch.setattr(shell.Completer, "use_jedi", False)
    assert complete(shell, "x = ecpe.res") == ["x = ecpe.responses"]


def test_reloading_leaves_one_completer(shell):
    shell.run_line_magic("reload_ext", "irtmagic")
    assert len(shell.Completer.custom_matchers) == 1
    assert len(shell.input_transformers_post) == 1
