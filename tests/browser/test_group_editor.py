"""The group editor under the mouse, in JupyterLab."""

import pytest
from lab_driver import PATIENCE
from playwright.sync_api import expect

SETUP = """%load_ext irtmagic
import numpy as np, pandas as pd
rng, south = np.random.default_rng(0), np.arange(2).repeat(1500)
logits = 1.5 * rng.normal(0.5 * south)[:, None] - np.linspace(-1, 1, 30)
logits[:, 0] -= 1.5 * south
data = pd.DataFrame(1 * (logits > rng.logistic(size=logits.shape))).add_prefix("reading passage ")
data["region"] = np.where(south, "south and the outlying islands", "<b>north</b>")"""
CELLS = [
    SETUP,
    "%qmatrix data --group region --interactive -o fit",
    "print(f'{fit.bic:.1f}', f'{fit.groups.iloc[1, 1]:+.2f}')",
]


def test_a_click_frees_an_item_and_the_fit_follows(shared_lab):
    lab = shared_lab
    expect.set_options(timeout=PATIENCE * 1000)
    lab.notebook(CELLS)
    lab.run(0)
    widget = lab.run(1).locator(".irt-widget")
    bic, curves = widget.locator("[data-figure=bic]"), widget.locator(".irt-chart").first
    expect(curves).to_contain_text("the same in all groups")
    expect(curves).to_contain_text("<b>north</b>")
    before = float(bic.inner_text())
    widget.get_by_role("button", name="reading passage 0: anchor").click()
    expect(curves.locator("path")).to_have_count(2)
    assert float(bic.inner_text()) < before - 100
    gap = widget.locator("[data-gap='1']").inner_text().split()[0]
    assert float(gap) == pytest.approx(0.5, abs=0.1)
    assert lab.run(2).inner_text().split() == [bic.inner_text(), gap]
    widget.get_by_role("button", name="Anchor all").click()
    expect(bic).to_have_text(f"{before:.1f}")
