"""Every widget that fits takes weights and clusters."""

import numpy as np
import pytest

import irtmagic as irt


@pytest.mark.parametrize("line", ["%fmp data", "%qmatrix data --q data_q", "%fmp data --group sex"])
def test_the_cell_gives_the_same_weighted_fit(run, scores, line):
    rows = np.arange(len(scores))
    data = scores.iloc[:, :5].assign(W=1 + rows % 2, school=rows // 20)
    data = data.assign(sex=rows // 350) if "sex" in line else data
    flags = "--method ml --weights W --cluster school --interactive"
    widget = run(f"{line} {flags}", data=data, data_q=np.ones((5, 1)))
    again = run(widget.cell)
    assert widget.fit.data.items == tuple(scores)[:5] and not widget.setup["nuts"]
    assert widget.view["fit"]["bic"] == pytest.approx(again.bic)
    assert again.aic > 2 * again.n_parameters - 2 * again.log_likelihood + 0.1


def test_weights_beside_the_data_are_matched_by_row(scores):
    data = scores.iloc[:, :5].reset_index(drop=True).assign(id=np.arange(len(scores))[::-1])
    options = {"id": "id", "weights": 1 + data["E1"]}
    expected = irt.fit_fmp(data, progress=False, **options)
    assert irt.KSlider(data, max_k=0, **options).fit.bic == pytest.approx(expected.bic)
