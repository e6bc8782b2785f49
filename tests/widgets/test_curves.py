"""The k sliders and the curve explorer, from the kernel's side."""

import json
import shutil
import subprocess
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.threads import parallel
from irtmagic.widgets import kslider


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
    points = fit.plot(items="E3").axes[0].lines
    drawn = [line.get_ydata()[np.isfinite(line.get_ydata())] for line in points[1:]]
    sent = [[group["proportions"][1], group["expected"][1][1]] for group in item["observed"]]
    assert np.transpose(sent) == pytest.approx(np.array(drawn), abs=1e-4)


def test_observed_proportions_stay_put_while_k_slides(scores):
    slider, groups = irt.KSlider(scores, max_k=1), []
    for k in 0, 1:
        slider.k = {"E3": k}
        assert slider.fit.k["E3"] == k
        groups.append(pd.DataFrame(slider.view["fit"]["items"][2]["observed"]))
    assert groups[0]["proportions"].equals(groups[1]["proportions"])
    assert list(groups[0]["theta"]) == pytest.approx(list(groups[1]["theta"]), abs=0.03)
    preview, refitted = (np.array(list(each["expected"]))[:, 1] for each in groups)
    assert preview == pytest.approx(refitted, abs=0.01)


def test_slow_marks_follow_the_fit_and_give_way_to_the_next_edit(scores, monkeypatch):
    whole = irt.KSlider(scores, {"E3": 1}, max_k=1)
    assert whole.fit
    began, release, done, observed = Event(), Event(), [], kslider._observed

    def slow_at_first(*arguments):
        if not began.is_set():
            began.set()
            release.wait()
            list(parallel(done.append, range(9)))
        return observed(*arguments)

    monkeypatch.setattr(kslider, "SLOW_MARKS", 0)
    monkeypatch.setattr(kslider, "_observed", slow_at_first)
    slider = irt.KSlider(scores, max_k=1)
    assert began.wait(60)
    assert slider.view["fit"]["bic"] == slider.fit.bic
    assert slider.view["fit"]["items"][0].keys() == {"curves", "aic", "bic"}
    overtaken, slider.k = slider._job, {"E3": 1}
    assert slider._job.finished.wait(60)
    release.set()
    assert overtaken.finished.wait(60)
    assert (slider.view["fit"], done) == (whole.view["fit"], [])
    slider.k = 0  # a fit that was kept, whose marks were not finished
    assert slider._job.finished.wait(60)
    assert "observed" in slider.view["fit"]["items"][0]


def test_the_fit_stands_if_its_marks_fail(scores, monkeypatch):
    monkeypatch.setattr(kslider, "SLOW_MARKS", 0)
    monkeypatch.setattr(kslider, "alternatives", lambda *arguments: 1 / 0)
    slider = irt.KSlider(scores)
    assert slider._job.finished.wait(60)
    assert slider.view["error"].startswith("ZeroDivisionError")
    assert f"BIC {slider.fit.bic:.1f}" in slider._summary()[0]


@pytest.mark.parametrize(("k", "categories"), [(0, 2), (2, 4)])
def test_the_explorer_cell_makes_the_same_item(run, k, categories):
    explorer = irt.CurveExplorer(k, categories)
    explorer.state = explorer.state | {"omega": 0.35, "c": 0.2}
    figure = run(explorer.view["cell"])
    pd.testing.assert_frame_equal(run("item").to_frame(), explorer.bank.to_frame())
    assert explorer.bank.has_asymptotes == (categories == 2)
    assert len(figure.axes[0].lines) == explorer.setup["curves"]


@pytest.mark.skipif(not shutil.which("node"), reason="it runs the browser's formulas in Node.js")
@pytest.mark.parametrize("family", ["gpcm", "graded"])
def test_the_browser_draws_the_banks_curves(family):
    data = irt.datasets.aggression().responses.iloc[:, :5]
    slider = irt.KSlider(data, 1, max_k=1, family=family)
    bank, item = slider.fit.bank, slider.view["fit"]["items"][0]["curves"][1]
    slider.close()
    module = (Path(__file__).parents[2] / "widgets" / "curves.js").as_uri()
    script = f"""import * as curves from "{module}"; const item = {json.dumps(item)};
    const found = [...curves.probabilities(item, 0.7), curves.information(item, 0.7)];
    console.log(JSON.stringify(found))"""
    found = subprocess.check_output(["node", "--input-type=module", "-e", script])
    expected = [*bank.probabilities(0.7)[0, 0], bank.information(0.7)[0, 0]]
    assert json.loads(found) == pytest.approx(expected)
