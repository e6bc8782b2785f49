"""The k sliders and the curve explorer, from the kernel's side."""

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt


@pytest.mark.parametrize(
    "cell",
    [
        "%%fmp scores --interactive --max-k 1\nE3: k=1\ntau ~ N(-2, 0.3)",
        "%fmp scores --interactive --max-k 1 --method fixed --k auto --criterion bic",
        "irt.KSlider(scores, max_k=1, items=['E1', 'E2', 'E3', 'E4', 'E7'], asymptotes='lower')",
        "irt.KSlider(ordered, max_k=1)",
    ],
)
def test_the_cell_gives_the_same_fit(run, scores, cell):
    ordered = irt.datasets.aggression().responses.iloc[:, :5].set_axis(scores.columns[:5], axis=1)
    slider = run(cell, ordered=ordered.assign(E6=1))
    slider.k = {"E2": 1}
    assert slider.fit.k.tolist() == slider.k.tolist()
    pd.testing.assert_frame_equal(run(slider.cell).items, slider.fit.items)


def test_a_dict_changes_only_its_items(scores):
    slider = irt.KSlider(scores, {"E1": 1}, max_k=1)
    slider.k = {"E3": 2}
    assert slider.k.tolist()[:4] == [1, 0, 2, 0]
    with pytest.raises(irt.SpecError, match="at most 5"):
        slider.k = 6
    slider.close()


def test_the_browser_gets_the_item_curves_and_the_evidence(scores):
    slider = irt.KSlider(scores, {"E3": 1}, max_k=1)
    fit = slider.fit
    item = slider.view["fit"]["items"][2]
    assert item["curves"][1]["b"] == pytest.approx(fit.items.loc["E3", ["b1", "b2", "b3"]].tolist())
    bic = fit.evidence(1)["BIC"]["E3"]
    assert item["bic"] == pytest.approx([0, bic[1] - bic[0]])
    assert np.sum([shares for _, shares in item["observed"]], axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("k", "categories"), [(0, 2), (2, 4)])
def test_the_explorer_cell_makes_the_same_item(run, k, categories):
    explorer = irt.CurveExplorer(k, categories)
    explorer.state = explorer.state | {"omega": 0.35, "c": 0.2}
    figure = run(explorer.view["cell"])
    pd.testing.assert_frame_equal(run("item").to_frame(), explorer.bank.to_frame())
    assert explorer.bank.has_asymptotes == (categories == 2)
    assert len(figure.axes[0].lines) == explorer.setup["curves"]
