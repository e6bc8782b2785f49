"""Every widget that fits takes weights, clusters, covariates and a flexible distribution."""

import numpy as np
import pytest

import irtmagic as irt

SAMPLED = "--weights W --cluster school"


@pytest.mark.parametrize(
    ("cell", "columns"),
    [
        (f"%fmp data {{}} {SAMPLED} --covariates girl", ["W", "school", "girl"]),
        (f"%%qmatrix data {{}} {SAMPLED}\nf: E1-E5\nf ~ girl", ["W", "school", "girl"]),
        ("%fmp data {} --group girl --weights W --covariates school", ["W", "school", "girl"]),
        ("%%qmatrix data {} --distribution flexible\nf: E1-E5", []),
    ],
)
def test_the_cell_gives_the_fit_that_the_options_ask_for(run, scores, cell, columns):
    rows = np.arange(len(scores))
    others = {"W": 1 + rows % 2, "school": rows // 20, "girl": rows // 350}
    data = scores.iloc[:, :5].assign(**{name: others[name] for name in columns})
    expected = run(cell.format("--method ml"), data=data)
    widget = run(cell.format("--method ml --interactive"))
    assert widget.fit.data.items == tuple(scores)[:5] and widget.setup["nuts"] == (not columns)
    assert widget.view["fit"]["bic"] == pytest.approx(expected.bic)
    assert run(widget.cell).bic == pytest.approx(expected.bic)


def test_values_beside_the_data_are_matched_by_row(scores):
    data = scores.iloc[:, :5].reset_index(drop=True).assign(id=np.arange(len(scores))[::-1])
    covariates = scores.iloc[:, 5:7].reset_index(drop=True)
    options = {"id": "id", "weights": (1 + data["E1"]).rename("W"), "covariates": covariates}
    expected = irt.fit_fmp(data, progress=False, **options)
    assert irt.KSlider(data, max_k=0, **options).fit.bic == pytest.approx(expected.bic)


def test_a_regression_outlasts_edits_but_not_its_trait(scores):
    editor = irt.QMatrixEditor(scores.iloc[:, :6], "f: E1-E5\nf ~ E6")
    editor.q = "f: E1-E3\ng: E3-E5"
    assert "f ~ E6" in editor.cell
    editor.state = editor.state | {"traits": ["h", "g"]}
    with pytest.raises(irt.SpecError, match="regresses 'f' on covariates"):
        _ = editor.fit


def test_the_editor_codes_fixed_items_as_their_bank_does(scores):
    data = scores.iloc[:, :5]
    bank = irt.fit_fmp(data.assign(E1=1 - data["E1"]), reverse="E1", progress=False).bank
    options = {"fixed": bank[["E1", "E2"]], "method": "ml"}
    later = data.assign(E1=1 - data["E1"])
    expected = irt.fit_qmatrix(later, "f: E1-E5", progress=False, **options)
    assert irt.QMatrixEditor(later, "f: E1-E5", **options).fit.bic == pytest.approx(expected.bic)
    with pytest.raises(irt.SpecError, match="no fixed="):
        irt.KSlider(later, fixed=bank)
