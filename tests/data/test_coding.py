"""From answers to scores, for the calibration and for new persons."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.data import datasets, read_coded, read_responses, read_scores
from irtmagic.errors import DataError

LETTERS = pd.DataFrame(
    {"q1": ["A", "b", "a ", None, None], "q2": ["C", "C", "D", "B", None], "q3": [*"BADD", None]}
)
KEYED = [[1, 1, 1], [0, 1, 0], [1, 0, 1], [-1, 0, 1], [-1, -1, -1]]


def scale(*values, others=None):
    """Item q1 with these values, beside two items that have the `others`."""
    columns = {"q1": values, "q2": others or values, "q3": others or values}
    return pd.DataFrame(
        {name: list(np.resize(np.array(v, object), 24)) for name, v in columns.items()}
    )


def test_recoding_is_shown_and_keeps_the_labels():
    responses = read_responses(scale(1, 2, 4, 5, others=(1, 2)), reverse=["q3"])
    assert responses.labels == ((1, 2, 4, 5), (1, 2), (2, 1))
    assert responses.categories.tolist() == [4, 2, 2]
    assert responses.scores[:4].T.tolist() == [[0, 1, 2, 3], [0, 1, 0, 1], [1, 0, 1, 0]]
    assert "4 → 2, 5 → 3 in 'q1'" in repr(responses)


@pytest.mark.parametrize(
    ("codes", "stray"),
    [((0, 1), stray) for stray in (9, 99, -99, -9, -1, 8, 999, 11)]
    + [((1, 2, 3, 4, 5), 9), ((1, 2, 3, 4, 5), -1), (range(1, 8), 9), (range(11), 99)]
    + [((-2, -1, 0, 1, 2), -9), ((-2, -1, 0, 1, 2), 9)],
)
@pytest.mark.parametrize("everywhere", [False, True])
def test_a_stray_code_never_becomes_a_category(codes, stray, everywhere):
    data = scale(*codes, stray, others=None if everywhere else tuple(codes))
    with pytest.raises(DataError, match=f"'q1' has the value {stray},.*missing={stray}"):
        read_responses(data)
    responses = read_responses(data, missing=str(stray))
    assert responses.labels[0] == tuple(codes)
    assert responses.scores[len(codes), 0] == -1


def test_nine_can_be_a_score_in_one_item_and_a_code_in_another():
    data = scale(*range(11), others=(0, 1, 9))
    with pytest.raises(DataError, match=r"'q2' has the value 9.*missing=\{'q2': \[9\]"):
        read_responses(data)
    assert read_responses(data, missing={"q2-q3": 9}).categories.tolist() == [11, 2, 2]


@pytest.mark.parametrize(
    "codes", [range(11), range(1, 10), (-1, 1), range(-3, 4), (0, 5, 10), (0, 2), (0, 1, 3)]
)
def test_ordinary_scales_are_accepted(codes):
    assert read_responses(scale(*codes)).labels[0] == tuple(codes)


def test_gaps_of_a_small_sample_are_not_strays():
    assert read_responses(scale(2, 3, 9, others=tuple(range(11)))).labels[0] == (2, 3, 9)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (scale(0.3, 1.7), {}, r"'q1' has the value 0\.3"),
        (scale("yes", "no"), {}, "'q1' holds text.*key=.*labels="),
        (scale(0, 1, "?"), {}, r"'q1'.*missing='\?'"),
        (scale("no", "yse"), {"labels": "no,yes"}, "'yse'.*Did you mean 'yes'"),
        (scale(1), {}, "nothing to fit"),
        (scale(0, 1), {"omitted": "wrong"}, "needs key="),
        (scale(0, 1), {"reverse": "q9"}, "reverse= names 'q9'"),
        (LETTERS, {"key": "AC"}, "2 answers for 3 items"),
        (LETTERS, {"key": [1, 3, 2]}, "key for item 'q1' is 1"),
        (LETTERS, {"key": {"q1": "A", "q2": "C"}}, "'q3' holds text"),
        (LETTERS, {"key": "ACB", "omitted": "skip"}, "'missing' or 'wrong'"),
        (scale("A", "B", "*"), {"key": "AAA"}, r"missing='\*'"),
        (scale("A", "B", "omit"), {"key": "AAA"}, "missing='omit'"),
        (scale("A", "B", 9), {"key": "AAA"}, "missing=9"),
        (scale(1, 2, 3, 4, 9), {"key": "123"}, "missing=9"),
        (scale(1, 2, 3, 4), {"key": {"q1": 2, "q2": 3}}, "no answer for 'q3'"),
    ],
)
def test_refusals_name_the_cause(data, options, message):
    with pytest.raises(DataError, match=message):
        read_responses(data, **options)


def test_labels_set_the_order():
    data = scale("Agree", " strongly  agree", "None", "?", others=(0, 1))
    labels = "none, disagree, agree, strongly agree"
    responses = read_responses(data, labels=labels, missing="?")
    assert responses.labels[0] == ("none", "agree", "strongly agree")
    assert responses.scores[:4, 0].tolist() == [1, 2, 0, -1]
    assert read_responses(scale(0.5, 0, 1), labels=[0, 0.5, 1]).scores[:3, 0].tolist() == [1, 0, 2]
    ranked = scale("low", "high").astype(pd.CategoricalDtype(["low", "high"], ordered=True))
    assert read_responses(ranked).labels[0] == ("low", "high")


@pytest.mark.parametrize(
    "key",
    [
        "A,C,B|D",
        ["a", "c", ["B", "D"]],
        {"Q3": "B/D", "q1": "A", "q2": "C"},
        pd.Series({"q2": "C", "q1": "A", "q3": "B or D"}),
        pd.DataFrame({"item": ["q3", "q2", "q1"], "points": 1, "Key": ["B,D", "C", "A"]}),
    ],
)
def test_keys(key):
    assert read_responses(LETTERS, key=key).scores.tolist() == KEYED


@pytest.mark.parametrize(
    "text",
    ["item;key\nq2;C\nq1;A\nq3;B,D\n", "q1,q2,q3\nA,C,B|D\n", "A,C,B|D\n", "key\nA\nC\nB/D\n"],
)
def test_key_files(tmp_path, text):
    (tmp_path / "key.csv").write_text(text)
    assert read_responses(LETTERS, key=str(tmp_path / "key.csv")).scores.tolist() == KEYED


def test_a_number_key_sees_the_codes_before_any_recoding():
    responses = read_responses(scale(2, 3, 4), key=[2, "3,4", 4])
    assert responses.scores[:3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 1]]


def test_omitted_as_wrong_spares_the_absent_and_the_never_presented():
    responses = read_responses(LETTERS, key="ACB", omitted="wrong")
    assert responses.scores[3:].tolist() == [[0, 0, 0], [-1, -1, -1]]
    assert responses.read_new({"q1": None, "q2": "C"}).scores.tolist() == [[0, 1, -1]]
    long = pd.DataFrame({"id": [1, 1, 2, 3, 3], "item": [*"xyxxy"], "resp": ["A", None, *"BAA"]})
    scores = read_responses(long, key="AA", omitted="wrong").scores
    assert scores.tolist() == [[1, 0], [0, -1], [1, 1]]


def test_an_omission_code_can_count_as_wrong_under_a_key():
    data = scale(1, 2, 3, 4, 5, 8, 9)
    with pytest.raises(DataError, match="wrong=8"):
        read_responses(data, key="123", missing=9)
    responses = read_responses(data, key="123", wrong=8, missing=9)
    assert responses.scores[:7, 0].tolist() == [1, 0, 0, 0, 0, 0, -1]
    assert responses.item_statistics().loc["q1", "n_8"] == 3
    assert "Counted '8' as wrong in every item." in responses.notes
    assert read_responses(scale("A", "*"), key="AAA", wrong="*").scores[:2, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (scale(0, 1, 8), {}, [0, 1, 0]),
        (scale(1, 8, others=(0, 1)), {}, [1, 0]),
        (scale(1, 8), {}, [1, 0]),
        (scale(1, 2, 8, others=(0, 1, 2)), {}, [1, 2, 0]),
        (scale(1, 2, 3, 8, others=(0, 1)), {}, [0, 1, 2, 0]),
        (scale(0, 1, 8), {"reverse": "q1"}, [1, 0, 0]),
        (scale(0, 8, others=(0, 1)), {"reverse": "q1"}, [1, 0]),
        (scale("part", "full", 8), {"labels": "none,part,full"}, [1, 2, 0]),
    ],
)
def test_a_wrong_code_scores_zero_even_if_nobody_else_did(data, options, expected):
    responses = read_responses(data, wrong=8, **options)
    assert responses.scores[: len(expected), 0].tolist() == expected
    np.testing.assert_array_equal(responses.read_new(data).scores, responses.scores)


def test_new_data_may_overrule_a_code_but_no_code_has_two_meanings():
    responses = read_responses(scale(0, 1, 8), missing=8)
    assert responses.read_new([8, 1, 0]).scores.tolist() == [[-1, 1, 0]]
    assert responses.read_new([8, 1, 8], wrong={"q1": 8}).scores.tolist() == [[0, 1, -1]]
    with pytest.raises(DataError, match="both list 8"):
        read_responses(scale(0, 1, 8), missing=8, wrong=8)
    with pytest.raises(DataError, match="the key of item 'q2'"):
        read_responses(scale(1, 2, 3), key="123", wrong=2)


@given(st.permutations(range(4)), st.permutations(range(4)), st.sampled_from([0, 1]))
def test_integer_labels_match_by_label_in_any_order(fitted, given, first):
    data = pd.DataFrame(np.tril(np.ones((5, 4), int), -1), columns=range(first, first + 4))
    responses = read_responses(data.iloc[:, fitted])
    np.testing.assert_array_equal(responses.read_new(data.iloc[:, given]).scores, responses.scores)
    unnamed = read_responses(data.to_numpy())
    np.testing.assert_array_equal(unnamed.read_new(data.iloc[:, given]).scores, data)


def test_foreign_names_that_show_another_order_are_not_matched_by_position():
    with pytest.raises(DataError, match="not in the order of their numbers"):
        read_responses(np.eye(3)).read_new({"q2": 1, "q1": 0, "q3": 0})


def test_constant_items_leave_and_silent_persons_stay():
    data = pd.DataFrame({"q1": [1, None, 0], "q2": [1, None, 1], "q3": None}, index=[*"abc"])
    responses = read_responses(data)
    assert (responses.items, responses.dropped) == (("q1",), ("q2", "q3"))
    assert responses.frame["q1"].isna().to_dict() == {"a": False, "b": True, "c": False}
    assert responses.notes == (
        "Left out, as constant or empty: 'q2' and 'q3'.",
        "Persons with no answer, who keep their rows: 1.",
    )
    assert responses.read_new([0, 0, 1]).scores.tolist() == [[0]]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.permutations(["q1", "q2", "q3", "q4", "who"]))
def test_any_persons_in_any_column_order_are_coded_as_in_the_calibration(seed, count, order):
    rng = np.random.default_rng(seed)
    choices = {"q1": [1, 2, 3, 99], "q2": [1, 2, 4], "q3": [*"ABC", None], "q4": ["no", "yes"]}
    data = pd.DataFrame({name: rng.permutation(np.resize(v, 12)) for name, v in choices.items()})
    data["who"] = rng.permutation(12)
    options = {"key": {"q3": "B"}, "labels": ["no", "yes"], "reverse": "q2", "missing": 99}
    responses = read_responses(data, id="who", items="q1-q4", omitted="wrong", **options)
    rows = rng.permutation(12)[:count]
    stored = json.loads(json.dumps(responses.coding))
    new = read_coded(data.iloc[rows][order], stored)
    pd.testing.assert_frame_equal(new.frame, responses.frame.iloc[rows])
    assert new.labels == responses.labels
    np.testing.assert_array_equal(responses.read_new(new).scores, new.scores)


def test_new_data_with_absent_columns_and_unseen_values():
    responses = read_responses(scale(1, 2, 4))
    new = responses.read_new(pd.Series({"Q3": 4, "q1": 2}, name="ann"))
    assert new.scores.tolist() == [[1, -1, 2]]
    assert new.index.tolist() == ["ann"]
    assert "unanswered: 'q2'" in new.notes[0]
    with pytest.raises(DataError, match="'q2' has the value 7"):
        responses.read_new([[1, 7, 1]])
    assert responses.read_new([[1, 3, 1]], missing=3).scores.tolist() == [[0, -1, 0]]
    with pytest.raises(DataError, match="none of the columns"):
        responses.read_new({"x": 1, "y": 1, "z": 1})
    with pytest.raises(DataError, match="2 item columns for 3 items"):
        responses.read_new([1, 1])


def test_scores_for_a_bank_are_taken_as_they_are():
    items, categories = ["u", "v"], np.array([2, 4])
    assert read_scores({"v": [3, 1], "u": [1, 1]}, items, categories).scores.tolist() == [
        [1, 3],
        [1, 1],
    ]
    assert read_scores([1, np.nan], items, categories).scores.tolist() == [[1, -1]]
    other_names = {"q1": 0, "q2": 2}
    assert read_scores(other_names, ["item1", "item2"], categories).scores.tolist() == [[0, 2]]
    with pytest.raises(DataError, match="none of the columns"):
        read_scores(other_names, items, categories)
    with pytest.raises(DataError, match="'u' has the value 2"):
        read_scores([[2, 2]], items, categories)


def test_item_statistics_match_their_definitions():
    data = datasets.aggression().responses
    table = read_responses(data + 1).item_statistics()

    def alpha(part):
        return part.shape[1] / (part.shape[1] - 1) * (1 - part.var().sum() / part.sum(axis=1).var())

    rest = [data[name].corr(data.sum(axis=1) - data[name]) for name in data]
    np.testing.assert_allclose(table["item_rest"], rest)
    np.testing.assert_allclose(table["mean"], data.mean())
    np.testing.assert_allclose(table["alpha_without"], [alpha(data.drop(columns=n)) for n in data])
    assert table.attrs["alpha"] == pytest.approx(alpha(data))
    assert table["n_3"].tolist() == (data == 2).sum().tolist()
    assert (table["flag"] == "").all()


def test_unreversed_and_miskeyed_items_are_flagged_in_booklets_too():
    data = datasets.ecpe().responses
    rng = np.random.default_rng(1)
    flags = read_responses(
        data.mask(rng.random(data.shape) < 0.85), reverse="E12"
    ).item_statistics()
    assert flags.loc["E12", "flag"] == "not reversed?"
    assert (flags["n"] < 600).all()

    letters = data.where(data == 1, rng.integers(2, 5, data.shape)).map(" ABCD".__getitem__)
    table = read_responses(letters, key="B" + "A" * 27).item_statistics()
    assert table["flag"].tolist() == ["miskeyed? abler persons chose A"] + [""] * 27
    assert table["n_C"].tolist() == (letters == "C").sum().tolist()


def questionnaire(categories, shift=0.0, persons=1500):
    """Twelve items of one trait, coded from 1; every third is worded the other way round."""
    rng = np.random.default_rng(0)
    agreement = 1.5 * rng.normal(size=(persons, 1)) + rng.logistic(size=(persons, 12)) + shift
    agreement[:, ::3] *= -1
    return 1 + np.digitize(agreement, np.linspace(-3, 3, categories - 1))


@pytest.mark.parametrize(("categories", "codes"), [(5, 0), (5, 6), (7, [8, 9]), (8, 9)])
def test_a_code_that_adjoins_the_scale_is_told_by_who_has_it(categories, codes):
    data, rng = questionnaire(categories), np.random.default_rng(1)
    skipped = rng.random(data.shape) < 0.03
    data[skipped] = rng.choice(np.ravel(codes), skipped.sum())
    with pytest.raises(DataError, match=re.escape(f"use missing={codes}.")):
        read_responses(data)
    assert ((read_responses(data, missing=codes).scores < 0) == skipped).all()
    assert (read_responses(data, labels=np.unique(data)).scores >= 0).all()


def test_an_adjoining_code_is_refused_in_200_persons_and_counted_in_20():
    data = questionnaire(5, persons=200)
    data[np.random.default_rng(1).random(data.shape) < 0.03] = 6
    with pytest.raises(DataError, match="missing=6"):
        read_responses(data)
    counts = "; ".join(f"{code}: {(data[:20] == code).sum()}" for code in range(1, 7))
    assert counts in repr(read_responses(data[:20]))


@pytest.mark.parametrize(("categories", "lowest"), [(5, 0), (6, 0), (9, 1)])
@pytest.mark.parametrize("shift", [0, 3])
def test_a_real_end_category_is_kept_though_rare_or_ticked_carelessly(categories, lowest, shift):
    data, rng = questionnaire(categories, shift), np.random.default_rng(1)
    data[:75] = rng.integers(1, categories + 1, (75, 1))
    data[75:150] = rng.integers(1, categories + 1, (75, 12))
    for answers in data, np.delete(data, np.s_[::3], axis=1), rng.permuted(data, axis=0):
        assert (read_responses(answers - 1 + lowest).categories == categories).all()
