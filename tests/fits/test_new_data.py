"""The reading options through a whole fit: its scores, its file and its widgets."""

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.widgets import KSlider, QMatrixEditor

ML = {"method": "ml", "progress": False}


@pytest.fixture(scope="module")
def scores(ecpe):
    return ecpe.responses.iloc[:800, :6].reset_index(drop=True)


@pytest.fixture(scope="module")
def fit(scores):
    return irt.fit_qmatrix(scores, **ML)


@pytest.fixture(scope="module")
def table(scores):
    """The same answers as counts of patterns, with a third of the wrong ones omitted."""
    omitted = (scores == 0) & (np.random.default_rng(0).random(scores.shape) < 1 / 3)
    return scores.mask(omitted, 8).value_counts().rename("Freq").reset_index()


@pytest.mark.parametrize("function", [irt.fit_qmatrix, irt.fit_fmp])
def test_counts_and_wrong_codes_give_the_persons_fit_and_survive_saving(
    function, fit, table, tmp_path
):
    with pytest.raises(irt.DataError, match="counts='Freq'"):
        function(table, wrong=8, **ML)
    counted = function(table, wrong=8, counts="Freq", **ML)
    assert counted.bic == pytest.approx(fit.bic, abs=0.01)
    counted.save(tmp_path / "fit.irt")
    counted.save(tmp_path / "items.irt", responses=False)
    pd.testing.assert_frame_equal(irt.load(tmp_path / "fit.irt").scores(), counted.scores())
    expected = fit.scores([0, 1, 1, 0, 1, 0]).iat[0, 0]
    for name in "fit.irt", "items.irt":
        new = irt.load(tmp_path / name).scores([8, 1, 1, 8, 1, 0])
        assert new.iat[0, 0] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("widget", "model"), [(QMatrixEditor, {"q": "one"}), (KSlider, {})])
def test_a_widgets_cell_repeats_the_options(widget, model, table):
    opened = widget(table, wrong=8, counts="Freq", method="ml", **model)
    assert len(opened.fit.data.index) == 800
    assert '--wrong 8 --counts "Freq"' in opened.cell
    opened.close()
    opened = widget(table, wrong=8, counts=False, items="E1-E6", method="ml", **model)
    assert "--counts False" in opened.cell
    opened.close()


def test_notes_on_new_data_reach_the_scores(fit, scores):
    for score in fit.scores, fit.bank.score:
        with pytest.warns(UserWarning, match="unanswered: 'E6'") as caught:
            table = score(scores.head(3).drop(columns="E6"))
        assert caught[0].filename == __file__
        assert "unanswered: 'E6'" in table.attrs["notes"][0]


@pytest.mark.parametrize("option", ["nonsense", "missing"])
def test_scores_refuses_an_option_that_would_do_nothing(fit, scores, option):
    with pytest.raises(irt.SpecError, match=f"no option '{option}'"):
        fit.scores(**{option: 1})
    with pytest.raises(irt.DataError, match="'nonsense' cannot be given"):
        fit.scores(scores, nonsense=1)
