"""Displays, plots, scores and exports."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from tqdm import tqdm

import irtmagic as irt

NAMES = {"E1": "<img src=x onerror=alert(1)>", "E2": r"$\oops_1$", "E3": "_hidden"}
IDS = ["=1+1", "007", "{=A1}", "@x", "-5", "http://example.org", "Zoë"]


@pytest.fixture(scope="module")
def data(ecpe):
    table = ecpe.responses.iloc[:300, :12].rename(columns=NAMES)
    return table.set_axis(pd.Index(IDS + [f"p{n}" for n in range(293)], name="id"))


@pytest.fixture(scope="module")
def fit(data):
    q = {"=first": list(data)[:7], "<b>": list(data)[5:]}
    return irt.fit_qmatrix(data, q, correlated=True, draws=100, progress=False)


def test_the_display_shows_the_model_that_was_understood(fit):
    text, html = " ".join(repr(fit).split()), fit._repr_html_()
    for part in "Σ q·a·θ − b", "=first (7 items)", "a ~ Truncated", "all correlated", "R-hat":
        assert part in text
        assert part in html
    assert f"{fit.items['b'].iloc[4]:.2f}" in text
    assert "<img" not in html
    assert "<b>" not in html
    assert "&lt;img src=x onerror=alert(1)&gt;" in html


@pytest.mark.parametrize(
    "kind", ["q", "discrimination", "difficulty", "persons", "curves", "information", "trace"]
)
def test_every_plot_draws_awkward_names(fit, kind):
    image, _ = fit.plot(kind, items=list(NAMES.values()))._repr_png_()
    assert image.startswith(b"\x89PNG")


def test_plots_show_the_estimates(fit):
    np.testing.assert_allclose(fit.plot("difficulty").axes[0].lines[0].get_ydata(), fit.items["b"])
    np.testing.assert_allclose(
        fit.plot().axes[0].images[0].get_array().filled(0), fit.items.iloc[:, :2]
    )
    with pytest.raises(irt.SpecError, match="Did you mean 'curves'"):
        fit.plot("curve")


def test_a_true_curve_meets_its_observed_points():
    bank = irt.ItemBank.from_bmat([[0.3, 1, 0.3, 0.1]] * 30)
    scores = bank.simulate(np.random.default_rng(0).normal(size=20_000), seed=0)
    fit = irt.fit_fmp(scores, 1, progress=False)
    theta, proportions = fit.plot(items="item1").axes[0].lines[1].get_data()
    theta, proportions = theta[np.isfinite(theta)], proportions[np.isfinite(theta)]
    np.testing.assert_allclose(proportions, bank.expected_score(theta)[:, 0], atol=0.03)
    assert fit.plot("k").axes[0].images[0].get_array().shape == (30, 2)


def test_a_fit_cannot_be_changed(fit):
    before = repr(fit), fit.scores().iloc[0, 0], fit.draws["a"].sum()
    for table in fit.items, fit.summary(), fit.scores(), fit.correlation:
        table.iloc[0, 0] = 99
    fit.draws["a"][:] = 0
    assert (repr(fit), fit.scores().iloc[0, 0], fit.draws["a"].sum()) == before
    with pytest.raises(AttributeError):
        fit.seed = 1


def test_new_persons_get_the_scores_of_the_same_answers(fit, data):
    new = data.iloc[[40, 2], ::-1]
    pd.testing.assert_frame_equal(fit.scores(new), fit.scores().loc[new.index], atol=1e-4)


def test_the_datatree_is_labelled(fit, data):
    tree = fit.to_datatree()
    assert tree.posterior["a"].dims == ("chain", "draw", "item", "trait")
    assert float(tree.posterior["b"].sel(item="E4").mean()) == pytest.approx(fit.items.b.E4)
    assert tree.sample_stats["diverging"].shape == (2, 100)
    np.testing.assert_array_equal(tree.observed_data["y"].sel(person="007"), data.loc["007"])


def test_in_a_workbook_names_stay_text(fit, tmp_path):
    fit.export_scores(tmp_path / "scores.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "scores.xlsx").active
    cells = [*sheet["A"][1:8], sheet["B1"]]
    assert [cell.value for cell in cells] == [*IDS, "=first"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert sheet["B2"].value == pytest.approx(fit.scores().iloc[0, 0])


def test_in_a_csv_no_name_is_a_formula(fit, tmp_path):
    fit.export_scores(tmp_path / "scores.CSV")
    table = pd.read_csv(tmp_path / "scores.CSV", dtype={"id": str})
    assert table["id"].tolist()[:7] == ["'=1+1", "007", "{=A1}", "'@x", *IDS[4:]]
    np.testing.assert_allclose(table["'=first"], fit.scores()["=first"])


def test_a_failed_export_keeps_the_old_file(fit, tmp_path):
    fit.export_scores(tmp_path / "old.csv")
    kept = (tmp_path / "old.csv").read_bytes()
    for path, new in ("old.csv", [[5]]), ("scores.pdf", None), ("absent/scores.csv", None):
        with pytest.raises(irt.DataError):
            fit.export_scores(tmp_path / path, new)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [kept]


@pytest.fixture
def shell(ecpe):
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "irtmagic")
    shell.user_ns["ecpe"] = ecpe
    yield shell
    InteractiveShell.clear_instance()


def test_the_magics_fit_what_the_functions_fit(shell, ecpe):
    shell.run_cell(
        "wide = %qmatrix ecpe.responses --q ecpe.q --add-global --method ml"
    ).raise_error()
    shell.run_cell("%%fmp ecpe.responses -o curvy\nE1-E10: k=1\nE12: k=2").raise_error()
    wide = irt.fit_qmatrix(ecpe.responses, ecpe.q, add_global=True, method="ml")
    pd.testing.assert_frame_equal(shell.user_ns["wide"].items, wide.items)
    assert list(shell.user_ns["curvy"].k[8:13]) == [1, 1, 0, 2, 0]


def test_a_long_file_goes_to_exported_scores(shell, tmp_path):
    aggression = irt.datasets.aggression()
    long = aggression.responses.stack().rename_axis(["id", "item"]).rename("resp")
    long.to_csv(tmp_path / "long form.csv")
    shell.run_cell(
        f'%%qmatrix "{tmp_path}/long form.csv" --method ml -o fit\nanger: all'
    ).raise_error()
    shell.user_ns["fit"].export_scores(tmp_path / "scores.csv")
    expected = irt.fit_qmatrix(aggression.responses, method="ml").scores()["general"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scores.csv")["anger"], expected, atol=1e-6)


def test_the_progress_bar_counts_draws_and_erases_itself(data, monkeypatch):
    stream = io.StringIO()
    for name in "stdout", "stderr":
        monkeypatch.setattr(f"sys.{name}", stream)
    # Without its delays, so that a fast machine shows it too.
    monkeypatch.setattr(
        "irtmagic.report.progress.tqdm", lambda **own: tqdm(**own | {"delay": 0, "mininterval": 0})
    )
    irt.fit_qmatrix(data.iloc[:, 3:], draws=2000)
    *shown, last = stream.getvalue().rstrip("\r").split("\r")
    assert any("/4000" in line for line in shown)
    assert not last.strip()
