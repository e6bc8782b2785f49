"""The technical report holds a client's tables, on the scale of the scores."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.api import report_page


@pytest.fixture(scope="module")
def exam(ecpe):
    """The right answer is always A, and the key says B for E8."""
    right, rng = ecpe.responses.iloc[:700, 2:8], np.random.default_rng(1)
    letters = right.where(right == 1, rng.integers(2, 4, right.shape)).map(" ABC".__getitem__)
    options = {
        "group": np.resize(["a", "b"], 700),
        "covariates": pd.DataFrame({"pay": 1e3 * rng.normal(size=700)}),
    }
    fit = irt.fit_qmatrix(letters, key="AAAAAB", method="ml", progress=False, **options)
    return fit.scaled(50, 10).with_cuts([45, 60], ["low", "<i>middle", "high"])


@pytest.fixture(scope="module")
def page(exam, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "exam.html"
    return exam.report(path, cuts=[45, 60], title="<b>Spring").read_text(encoding="utf-8")


def words(page, title):
    """The text of the section with this `title`."""
    (part,) = [part for part in page.split("<h2") if re.match(rf"[^>]*>[\d. ]*{title}</h2>", part)]
    return " ".join(unescape(re.sub("<[^>]*>", " ", part)).split())


def test_a_miskey_is_named_first(page):
    assert "miskeyed? abler persons chose A E8" in words(page, "Summary")
    assert "E8 A no" in words(page, "Distractors")
    assert "<b>Spring" not in page and "<i>middle" not in page


def test_the_tables_are_those_of_the_fit(exam, page):
    item, sums = exam.item_table().loc["E4"], exam.score_table().loc[4]
    group, cut = exam.groups.loc["b"], exam.classification().loc[60]
    expected = {
        "Classical item statistics": f"alpha: {exam.data.alpha:.2f}",
        "Item parameters": f"E4 {item.a:.3f} ({item.a_se:.3f}) {item.difficulty:.1f}",
        "Groups": f"b 350 {group.mean_general:.2f} ({group.mean_general_se:.2f})",
        "Item fit": f"{exam.item_fit().infit['E4']:.3f}",
        "Precision": f"{exam.reliability()['se_at_50'].item():.1f}",
        "Conversion of sum scores": f"4 {sums.general:.1f} {sums.general_sd:.1f} {sums.share:.3f}",
        "Cut scores": f"60 {cut.accuracy:.3f} {cut.consistency:.3f}",
    }
    for title, text in expected.items():
        assert text in words(page, title)
    assert re.search(r"pay -?0\.000\d+ \(0\.000[1-9]\d\)", words(page, "Groups"))


def test_cuts_off_the_scale_are_refused(exam, tmp_path):
    with pytest.raises(irt.SpecError, match="cuts has 500"):
        exam.report(tmp_path / "exam.html", cuts=500)
    assert not list(tmp_path.iterdir())


def test_a_display_has_no_b1_that_is_a_threshold():
    answers = irt.datasets.aggression().responses.iloc[:, :6]
    for q in None, "f: S1WantCurse-S1WantShout\ng: S2WantCurse-S2WantShout":
        fit = irt.fit_qmatrix(answers, q, family="graded", method="ml", progress=False)
        first = fit.item_table().iloc[0]
        assert f"{first.threshold_2:.2f} ({first.threshold_2_se:.2f})" in repr(fit)
        assert "b1" in fit.items and "b1" not in repr(fit)


def test_one_group_on_a_banks_scale_has_no_dif(ecpe, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "picture", lambda figure, caption: caption)
    answers = ecpe.responses.iloc[:400, :6]
    bank = irt.fit_qmatrix(answers.iloc[:, :4], method="ml", progress=False).bank
    fit = irt.fit_qmatrix(answers, fixed=bank, method="ml", progress=False)
    page = fit.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "The bank's items set the scale" in words(page, "Groups")
    assert "needs the persons' groups" in words(page, "Not in this report")
