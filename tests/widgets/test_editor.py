"""The Q-matrix editor, from the kernel's side."""

from threading import Event

import numpy as np
import pandas as pd
import pytest
from numpyro.distributions import Gumbel

import irtmagic as irt
from irtmagic.widgets import editor as module
from irtmagic.widgets import refitting

TWO = "f: E1-E5\ng: E6-E10"


def send(widget, **message):
    widget._handle_custom_msg(message, [])


def test_an_assigned_q_is_refitted_and_the_history_restores(scores):
    editor = irt.QMatrixEditor(scores, TWO)
    first = editor.fit
    editor.q = editor.q.assign(g=[1, 0, 0, 0, 0, 1, 1, 1, 1, 1])
    assert editor.fit.bic == pytest.approx(irt.fit_qmatrix(scores, editor.q, method="ml").bic)
    assert [entry["label"] for entry in editor.history] == ["2 traits, 10 slopes", "E1 + g"]
    send(editor, do="restore", entry=0)
    assert editor.fit is first
    assert (editor.view["entry"], len(editor.history)) == (0, 2)


@pytest.mark.parametrize(
    "cell",
    [
        f"%%qmatrix scores --interactive\n{TWO}\ncorrelate: all\nb ~ N(0, 0.2)",
        "%qmatrix scores --q one --interactive --family 1pl --priors 'b ~ N(0, 0.2)'",
        "%qmatrix scores --q one --interactive --items E2-E8 --reverse E2, --k 0",
        "%%qmatrix odd --interactive\n'a: #b': 1-5\nall: 6-10",
        "irt.QMatrixEditor(odd, items=odd.columns[:3].tolist(), q='one', reverse=['a, b'], seed=2)",
        "irt.QMatrixEditor(scores, 'one', priors={'b': 'N(1, 0.2)'})",
        "import numpyro.distributions as dist\nmine = {'b': dist.Gumbel(0.0, 0.3)}\n"
        "irt.QMatrixEditor(scores, 'one', priors=mine, settings='a ~ N(0, 0.3)')",
    ],
)
def test_the_cell_gives_the_same_fit(run, scores, cell):
    names = ["<img src=x onerror=alert(1)>", "$x_1$", "a, b", 'say "{x}"', "E1-E3"]
    editor = run(cell, odd=scores.set_axis([*names, *scores.columns[5:]], axis=1))
    again = run(editor.cell)
    assert again.spec == editor.fit.spec
    pd.testing.assert_frame_equal(again.items, editor.fit.items)


def test_the_cell_names_files_and_attributes_or_says_what_to_define(run, scores, ecpe, tmp_path):
    path = tmp_path / "my scores.csv"
    scores.to_csv(path, index=False)
    editor = irt.QMatrixEditor(path, "one")
    assert run(editor.cell).bic == pytest.approx(editor.fit.bic)
    assert run("irt.KSlider(ecpe.responses, items='E1-E4')", ecpe=ecpe).cell.startswith(
        '%%fmp ecpe.responses --method ml --items "E1-E4"\n'
    )
    editor = irt.QMatrixEditor(scores.dropna(), "one")
    assert editor.cell.startswith("%%qmatrix my_data ")
    assert "Define 'my_data'" in editor.setup["note"]


def test_a_global_trait_stays_independent(scores):
    editor = irt.QMatrixEditor(scores, TWO, add_global=True, correlated=True)
    assert editor.cell.splitlines()[0].endswith("--method ml")
    assert editor.cell.endswith("correlate: f*g")
    editor.close()


def test_the_output_variable_follows(run):
    editor = run("%qmatrix scores --q one --interactive -o fit")
    assert run("fit") is editor.fit
    editor.q = TWO
    assert editor.fit is run("fit")
    assert run("fit").traits == ("f", "g")
    editor.q = "f: E1-E5"
    assert run("fit is None")


def test_an_unfinished_model_leaves_another_cell_s_fit_in_the_variable(run):
    editor = run("%qmatrix scores --interactive -o fit")
    inserted = run("%qmatrix scores --method ml -o fit")
    editor.q = "f: E1"
    assert run("fit") is inserted
    editor.q = TWO
    assert editor.fit is run("fit")


@pytest.fixture
def stalled(monkeypatch):
    """Starts sampling that is deaf to cancelling, and gives its job and the event that ends it."""
    began, release = Event(), Event()

    def fit(data, spec, method, progress):
        if method == "nuts":
            began.set()
            release.wait()
        return irt.fit_qmatrix(data, spec, method="ml", progress=False)

    def start(editor):
        editor.state = editor.state | {"method": "nuts"}
        began.wait()
        return editor._job, release

    monkeypatch.setattr(module, "fit_qmatrix", fit)
    return start


@pytest.mark.parametrize("cell_id", ["the editor's", "another", None])
@pytest.mark.parametrize("flag", ["--interactive", "--method ml"])
def test_a_late_fit_does_not_replace_a_newer_one(run, stalled, cell_id, flag):
    job, release = stalled(run("%qmatrix scores --q one --interactive -o fit", "the editor's"))
    run(f"%%qmatrix scores {flag} -o fit\n{TWO}", cell_id)
    assert job.cancelled.is_set() == (cell_id == "the editor's")
    release.set()
    job.finished.wait()
    assert run("fit").traits == ("f", "g")


def test_a_sampled_fit_outlasts_any_number_of_edits(scores, monkeypatch):
    monkeypatch.setattr(refitting, "KEPT_FITS", 1)
    editor = irt.QMatrixEditor(scores, "f: E1-E4", method="nuts", draws=50)
    sampled = editor.fit
    for name in "gh":
        editor.q = f"{name}: all"
        assert editor.fit.method == "ml"
    send(editor, do="restore", entry=0)
    assert editor.fit is sampled


@pytest.mark.parametrize(
    ("q", "says", "has_cell"),
    [
        (None, "Click or drag", False),
        (np.eye(10, 2), "none for 'E3', 'E4'", False),
        (pd.DataFrame({"f": [1] * 10, "g": 0}), "'g' has no item", False),
        ("full 2", "have the same items", True),
    ],
)
def test_an_unusable_q_opens_and_is_explained(scores, q, says, has_cell):
    editor = irt.QMatrixEditor(scores, q)
    with pytest.raises(irt.SpecError):
        _ = editor.fit
    assert says in editor.view["error"]
    assert bool(editor.view["cell"]) == has_cell
    editor.q = "one"
    assert editor.fit.converged
    assert "error" not in editor.view


def test_mistakes_in_the_call_are_raised(scores):
    with pytest.raises(irt.SpecError, match="no item 'E81'"):
        irt.QMatrixEditor(scores, "f: E1 E81")
    with pytest.raises(irt.SpecError, match="Did you mean 'family'"):
        irt.QMatrixEditor(scores, famly="1pl")


def test_pasting(scores):
    editor = irt.QMatrixEditor(scores)
    send(editor, do="paste", text="item\tfirst skill\tg\r\nE2\t1\t0\r\nE1\t1\t1\r\nE3\t0\t0\r\n")
    assert editor.q.sum().to_dict() == {"first skill": 2, "g": 1}
    send(editor, do="paste", text="item\tf\nE1\t2\nE2\t1")
    assert "must be 0 or 1" in editor.notice
    assert editor.q.loc["E1", "g"] == 1


GRID = "item\tf\tg\n" + "".join(f"E{j}\t{int(j < 6)}\t{int(j > 5)}\n" for j in range(1, 11))


@pytest.mark.parametrize(
    "pastes", [[f"{TWO}\n{{}}"], [f"{GRID}{{}}"], [TWO, "{}"], [f"{TWO}\n{{}}", GRID]]
)
def test_a_paste_keeps_correlations_and_priors(run, scores, pastes):
    settings = "correlate: all\nb ~ Normal(0, 0.2)"
    editor = run("%%qmatrix scores --q one --interactive\na ~ HalfNormal(2)")
    for text in pastes:
        send(editor, do="paste", text=text.format(settings))
    expected = irt.fit_qmatrix(scores, f"{TWO}\n{settings}\na ~ HalfNormal(2)", method="ml")
    assert editor.fit.spec == run(editor.cell).spec == expected.spec
    assert editor.fit.bic == pytest.approx(expected.bic)
    send(editor, do="paste", text=f"{GRID}correlate: none")
    assert editor.fit.spec.correlated == ()


def test_a_paste_cannot_contradict_a_prior_that_the_cell_passes_by_flag(scores):
    editor = irt.QMatrixEditor(scores, "one", priors={"b": Gumbel(0.0, 0.3)})
    send(editor, do="paste", text=f"{TWO}\nb ~ Normal(0, 1)")
    assert "The prior on b is among this editor's options" in editor.notice
    assert editor.fit.traits == ("general",)


@pytest.mark.parametrize("text", [GRID, "f: 1-5\ng: 6-10", GRID.replace("E3\t1\t0\n", "")])
def test_a_paste_counts_a_constant_item_as_the_functions_do(scores, text):
    editor = irt.QMatrixEditor(scores.assign(E3=1))
    assert editor.setup["notes"] == ["Left out, as constant or empty: 'E3'."]
    assert editor.setup["notes"][0] in editor._stand_in()["text/plain"]
    send(editor, do="paste", text=text)
    assert editor.q["f"].tolist() == [1] * 4 + [0] * 5
    editor.q = editor.q.to_numpy()[:, ::-1]
    assert editor.q["F2"].tolist() == [1] * 4 + [0] * 5
    assert "by position" in editor.notice
    editor.close()


@pytest.mark.parametrize("label", ["E{}", "Item {}", "{}"])
def test_a_sorted_paste_lands_on_the_items_that_it_labels(scores, label):
    rows = [f"{label.format(j)}\t{j % 2}\t{1 - j % 2}" for j in (1, 3, 5, 7, 9, 2, 4, 6, 8, 10)]
    editor = irt.QMatrixEditor(scores)
    send(editor, do="paste", text="\n".join(["item\todd\teven", *rows]))
    assert editor.q["odd"].tolist() == [1, 0] * 5
    editor.close()


def test_the_latest_edit_wins_and_the_start_is_still_fitted(scores, monkeypatch):
    began, release = Event(), Event()

    def slow_at_first(data, spec, progress, **options):
        if not began.is_set():
            began.set()
            release.wait()
        return irt.fit_qmatrix(data, spec, progress=False, **options)  # deaf to the cancelling

    monkeypatch.setattr(module, "fit_qmatrix", slow_at_first)
    editor = irt.QMatrixEditor(scores, "one")
    overtaken = editor._job
    began.wait()
    editor.q = TWO
    assert editor.fit.traits == ("f", "g")
    release.set()
    overtaken.finished.wait()
    editor._job.finished.wait()
    assert editor.view["fit"]["bic"] == editor.fit.bic
    assert editor.fit.traits == ("f", "g")
    assert [entry["start"] for entry in editor.history] == [False, True]


def test_an_unexpected_error_is_shown(scores, monkeypatch):
    monkeypatch.setattr(module, "fit_qmatrix", lambda *data, **options: 1 / 0)
    editor = irt.QMatrixEditor(scores, "one")
    with pytest.raises(ZeroDivisionError):
        _ = editor.fit
    assert editor.view["error"] == "ZeroDivisionError: division by zero"


def test_the_saved_stand_in_has_the_slopes_and_keeps_names_as_text(scores):
    editor = irt.QMatrixEditor(scores.rename(columns={"E1": "<img>"}), {"<b>": "1-10"})
    slope = editor.fit.items.iloc[0, 0]
    html = editor._stand_in()["text/html"]
    assert f"<td>{slope:.2f}</td>" in html
    assert "<img>" not in html
    assert "<th>&lt;b&gt;</th>" in html


def test_constraints_and_families_survive_edits_and_reach_the_cell():
    data = irt.datasets.aggression().responses.iloc[:, :8].set_axis(list("stuvwxyz"), axis=1)
    text = "f: 1*s e*t e*u v w; g: w-z; x y: family=nominal; b[z] ~ Normal(0, 1)"
    editor = irt.QMatrixEditor(data, text)
    first, q = editor.fit, editor.q.copy()
    q.loc["s"] = 0, 1
    editor.q = q
    again = irt.fit_qmatrix(data, editor.cell.partition("\n")[2], method="ml")
    assert again.log_likelihood == pytest.approx(editor.fit.log_likelihood)
    assert editor.fit.n_parameters == first.n_parameters + 1  # the slope of s is not fixed on g
    editor.q = first.q
    assert editor.fit.items.a_f["s"] == 1
    editor.q = "z: family=graded"
    assert "Graded response, 1 item" in repr(editor.fit) and "Nominal" in repr(editor.fit)
    editor.close()
