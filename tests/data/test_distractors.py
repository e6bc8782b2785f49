"""Classical statistics by scale and by option."""

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt


@pytest.fixture(scope="module")
def letters(ecpe):
    """The right answer is A. Nobody chose D in E3, and many left out E4."""
    rng, right = np.random.default_rng(1), ecpe.responses.iloc[:900, :10]
    answers = right.where(right == 1, rng.integers(2, 5, right.shape)).map(" ABCD".__getitem__)
    return answers.assign(
        E3=answers.E3.replace("D", "C"), E4=answers.E4.mask(rng.random(900) < 0.2)
    )


def test_the_table_matches_its_definitions(letters):
    complete = letters.drop(columns="E4")
    table = irt.read_responses(complete, key="A" * 9).distractors().loc["E1"]
    rest = (complete.drop(columns="E1") == "A").sum(axis=1)
    chose = pd.get_dummies(complete.E1).astype(float)
    thirds = chose.groupby((3 * (rest.rank() - 0.5) / len(rest)).astype(int)).mean().T
    assert table.key.tolist() == [True, False, False, False]
    assert table.share.to_numpy() == pytest.approx(chose.mean().to_numpy())
    assert table.option_rest.to_numpy() == pytest.approx(chose.corrwith(rest).to_numpy())
    assert table[["low", "middle", "high"]].to_numpy() == pytest.approx(thirds.to_numpy())


@pytest.mark.parametrize("omitted", ["missing", "wrong"])
def test_a_miskey_an_idle_option_and_omissions_are_flagged(letters, omitted):
    exam = irt.read_responses(letters, key="AAAAAAAAAB", omitted=omitted)
    table = exam.distractors()
    assert table.query("flag != ''").flag.to_dict() == {
        ("E3", "D"): "seldom chosen",
        ("E4", "omitted"): "often omitted",
        ("E10", "A"): "abler persons chose it",
        ("E10", "B"): "weaker persons chose the key",
    }
    assert table.share.groupby("item").sum().to_numpy() == pytest.approx(1)
    assert exam.item_statistics().omitted.to_numpy() == pytest.approx(letters.isna().mean())


def test_categories_in_the_wrong_order_are_flagged():
    answers = irt.datasets.aggression().responses
    swapped = irt.read_responses(answers, labels={"S2DoCurse": [1, 0, 2]}).distractors()
    assert swapped.query("flag != ''").flag.to_dict() == {
        ("S2DoCurse", 0): "its persons score below those of 1"
    }


def test_rare_typed_answers_are_pooled():
    typed = {"q1": ["Paris"] * 9 + ["Lyon"] * 5 + ["ask Ann"], "q2": ["Rome", "Milan", "Pisa"] * 5}
    exam = irt.read_responses(typed, key=["Paris", "Rome"])
    assert exam.distractors().loc["q1", "n"].to_dict() == {"Lyon": 5, "Paris": 9, "other": 1}
    assert "Ann" not in exam.item_statistics().to_csv()


def test_items_are_judged_within_their_scales():
    rng = np.random.default_rng(0)
    theta = rng.multivariate_normal([0, 0], [[1, -0.6], [-0.6, 1]], 500)[:, [0] * 7 + [1] * 3]
    data = pd.DataFrame(np.digitize(2 * theta + rng.logistic(size=(500, 10)), [-1, 1])).add_prefix(
        "q"
    )
    survey, scales = irt.read_responses(data), {"calm": "q0-q6", "worry": ["q7", "q8", "q9"]}
    assert survey.item_statistics().flag.tolist()[7:] == ["not reversed?"] * 3
    table, alone = survey.item_statistics(scales), irt.read_responses(data, items="q7-q9")
    pd.testing.assert_frame_equal(table.loc["worry"], alone.item_statistics())
    pd.testing.assert_frame_equal(survey.distractors(scales).loc["q7":], alone.distractors())
    assert table.attrs["alpha"]["worry"] == pytest.approx(alone.alpha)
    fit = irt.fit_qmatrix(data, "calm: q0-q6\nworry: q7-q9", method="ml", progress=False)
    pd.testing.assert_frame_equal(fit.item_statistics(), table)
    assert (table.flag == "").all() and (fit.distractors().flag == "").all()
    for bad, message in (
        ({"calm": "q0-q66"}, "q66"),
        ("q0-q6", "Q-matrix"),
        ({"calm": []}, "no item"),
    ):
        with pytest.raises(irt.DataError, match=message):
            survey.item_statistics(bad)
