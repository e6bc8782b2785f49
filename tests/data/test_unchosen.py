"""A new person may pick a category that nobody chose in the calibration."""

import json

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.data import by_option, read_coded

WORDS = ["never", "rarely", "sometimes", "often", "always"]


def survey(**own):
    """Five items that use all of 1..5, and others that use only their `own` values."""
    values = {f"q{n}": [1, 2, 3, 4, 5] for n in range(1, 6)} | own
    return pd.DataFrame({name: np.resize(each, 120) for name, each in values.items()})


def score(responses, item, answer):
    coding = json.loads(json.dumps(responses.coding))
    return read_coded({item: answer}, coding).scores[0, responses.items.index(item)]


@pytest.mark.parametrize("words", [False, True])
@pytest.mark.parametrize("reverse", [None, "q6"])
@pytest.mark.parametrize(
    ("used", "new", "like"),
    [
        ([1, 2, 3, 4], 5, 4),
        ([1, 2], 5, 2),
        ([3, 4, 5], 1, 3),
        ([1, 2, 3, 5], 4, 3),
        ([1, 3, 4, 5], 2, 3),
        ([1, 2, 5], 4, 5),
    ],
)
def test_it_counts_as_the_nearest_one_or_the_less_extreme(used, new, like, reverse, words):
    data, labels = survey(q6=used), None
    if words:
        data, labels = data.map(lambda value: WORDS[value - 1]), WORDS
        new, like = WORDS[new - 1].upper(), WORDS[like - 1]
    responses = irt.read_responses(data, labels=labels, reverse=reverse)
    assert score(responses, "q6", new) == score(responses, "q6", like) >= 0


@pytest.mark.parametrize("value", [99, 9, 6, 0, -1, 2.5, "x"])
def test_a_value_off_the_scale_is_refused(value):
    with pytest.raises(irt.DataError, match="not one of its calibrated categories"):
        score(irt.read_responses(survey(q6=[1, 2, 3, 4])), "q6", value)


def test_labels_give_a_category_that_no_item_used():
    data = survey().clip(upper=4)
    assert score(irt.read_responses(data, labels=[1, 2, 3, 4, 5]), "q1", 5) == 3
    with pytest.raises(irt.DataError, match="labels="):
        score(irt.read_responses(data), "q1", 5)


def test_a_scale_runs_on_by_one_past_an_end_that_next_to_nobody_reached():
    data = survey().clip(upper=3)
    data.iloc[:2, :2] = 4
    responses = irt.read_responses(data)
    assert score(responses, "q1", 5) == 3
    with pytest.raises(irt.DataError, match="has the value 6"):
        score(responses, "q1", 6)


def test_binary_items_stay_binary_in_a_mixed_test():
    responses = irt.read_responses(survey(q6=[1, 2], q7=[2, 1], q8=[1, 2, 2]))
    with pytest.raises(irt.DataError, match="has the value 3"):
        score(responses, "q6", 3)


def test_a_nominal_item_has_no_nearest_category():
    nominal = by_option(irt.read_responses(survey(q6=[1, 2, 3, 4])), ["q6"])
    assert (score(nominal, "q6", 5), score(by_option(nominal, []), "q6", 5)) == (-1, 3)


def test_the_batch_is_scored_and_the_person_is_flagged(tmp_path):
    answers = irt.datasets.aggression().responses.iloc[:, :8] + 1
    item = answers.columns[2]
    merged = answers.assign(**{item: answers[item].clip(upper=2)})
    fit = irt.fit_qmatrix(merged, family="graded", method="ml", progress=False)
    fit.save(tmp_path / "items.irt", responses=False)
    picked = (answers[item] == 3).to_numpy()
    for scorer in fit, irt.load(tmp_path / "items.irt"):
        with pytest.warns(UserWarning, match=rf"{item} = 3 counted as 2 \({picked.sum()}\)"):
            scores = scorer.scores(answers)
        assert scores.general.to_numpy() == pytest.approx(fit.scores().general.to_numpy())
        assert scores.flag.tolist() == np.where(picked, f"{item} = 3 counted as 2", "").tolist()
    assert (fit.scores(answers, missing={item: 3}).flag == "").all()
