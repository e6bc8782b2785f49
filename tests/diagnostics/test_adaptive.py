"""When answers decide which items come next, only the tests that still hold give p-values."""

import numpy as np
import pytest

import irtmagic as irt


@pytest.fixture(scope="module")
def staged(design):
    true = design(persons=2000, items=15, stages=True)
    return true.fit(true.simulate(0)[0])


def test_tests_that_do_not_hold_give_no_p_value(staged):
    for table in staged.model_fit(), staged.item_fit(), staged.predictive_checks(20):
        assert table["p"].isna().all() and table["flag"].str.startswith("not tested").all()
    with pytest.raises(irt.SpecError, match="adaptive test"):
        staged.parallel_analysis()
    with pytest.raises(irt.SpecError, match="adaptive test"):
        staged.plot("predictive_checks")


def test_the_others_keep_their_level(staged):
    for table in staged.local_dependence(), staged.person_fit():
        assert 0.01 < (table["p"] < 0.05).mean() < 0.08 and (table["flag"] == "").all()


def test_the_report_says_why(staged, tmp_path):
    page = staged.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "Not tested: who answered an item depends on the trait" in page
    assert "does not fit" not in page and "its curve" not in page


@pytest.mark.parametrize(
    "options",
    [
        {"persons": 60, "items": 12, "missing": 0.1},
        {"persons": 900, "items": 18, "blocks": 6},
        {"persons": 600, "items": 12, "blocks": 3, "traits": 2},
    ],
)
def test_answers_that_are_missing_at_random_are_tested(design, options):
    true = design(**options)
    for seed in range(5):
        assert np.isfinite(true.fit(true.simulate(seed)[0]).item_fit()["p"]).any()


def test_a_follow_up_question_is_adaptive_too(design):
    scores, _ = design(items=10).simulate(0)
    scores[scores[:, 0] == 0, 1] = np.nan
    assert design(items=10).fit(scores).model_fit()["p"].isna().all()
