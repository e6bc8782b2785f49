"""Keyed items coded by the option chosen, for the nominal response model."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.data import by_option, limits, read_coded, read_responses
from irtmagic.errors import DataError
from irtmagic.storage.records import data_from, data_record

ANSWERS = pd.DataFrame(
    {
        "q1": ["C", "B", "a", "A ", "B", "B", None],
        "q2": ["D", "A", "B", None, "A", "C", None],
        "q3": ["A", "A", "A", "A", "A", "A", None],
        "q4": [0, 2, 1, 0, 2, 1, None],
    }
)
KEY = {"q1": "B", "q2": "A|C", "q3": "A"}


def exam(data=ANSWERS, **options):
    return read_responses(data, items="q1-q4", key=KEY, **options)


def nominal(responses):
    return by_option(responses, responses.items)


def assert_same(first, second):
    assert (first.coding, first.notes) == (second.coding, second.notes)
    pd.testing.assert_frame_equal(first.frame, second.frame)


def test_chosen_distractors_come_in_order_and_right_options_last():
    responses = by_option(exam(), ["q1", "q2", "q3", "q4"])
    assert responses.labels == (("A", "C", "B"), ("B", "D", "A", "C"), (0, 1, 2))
    assert responses.scores.T.tolist() == [
        [1, 2, 0, 0, 2, 2, -1],
        [1, 2, 0, -1, 2, 3, -1],
        [0, 2, 1, 0, 2, 1, -1],
    ]
    assert responses.dropped == ("q3",)
    assert responses.notes[0] == (
        "The options are the categories, with the key last, in 'q1' and 'q2'."
    )


def test_numbered_options_are_no_rating_scale():
    data = {"q1": [4, 2, 1, 3, 2], "q2": [1, 2, 3, 4, 4]}
    responses = nominal(read_responses(data, key=[2, 4]))
    assert responses.labels == ((1, 3, 4, 2), (1, 2, 3, 4))
    assert len(responses.notes) == 1


def test_it_is_idempotent_and_can_be_undone():
    plain = exam()
    both = nominal(plain)
    assert by_option(plain, []) is plain
    assert by_option(plain, ["q3"]) is plain
    np.testing.assert_array_equal(by_option(plain, ["q4"]).scores, plain.scores)
    assert by_option(both, {"q4", "q2", "q1"}) is both
    assert_same(by_option(both, ["q2"]), by_option(plain, ["q2"]))
    assert_same(by_option(both, []), plain)
    assert_same(plain, exam())


def test_wrong_answers_that_are_no_option_share_the_first_category():
    data = {"q1": ["A", "B", "AC", "*", None, "9", None], "q2": [*"ABABAB", None]}
    responses = nominal(read_responses(data, key="BA", omitted="wrong", wrong="*", missing=9))
    assert responses.labels == (("other", "A", "B"), ("B", "A"))
    assert responses.scores[:, 0].tolist() == [1, 2, 0, 0, 0, -1, -1]
    assert "Pooled any blanks, double marks and wrong= codes as 'other' in 'q1'." in responses.notes


def test_two_letters_are_an_option_where_the_key_has_two():
    responses = read_responses({"q1": ["AC", "AB", "BC", "AC"], "q2": [*"ABAB"]}, key=["AC", "A"])
    assert nominal(responses).labels[0] == ("AB", "BC", "AC")


def test_a_pattern_that_nobody_gave_makes_no_category():
    data = {"q1": [*"ABC"], "q2": [*"BAA"], "freq": [3, 2, 0]}
    assert nominal(read_responses(data, key="AA", counts="freq")).labels[0] == ("B", "A")


def test_a_constant_item_stays_dropped_whatever_its_distractors():
    responses = read_responses({"q1": [*"ABC"], "q2": [*"BCB"]}, key="AA")
    assert by_option(responses, ["q1", "q2"]).items == ("q1",)


def test_a_wrong_answer_without_a_category_is_no_answer_with_a_note():
    responses = nominal(exam())
    new = responses.read_new({"q1": ["D", "C"], "q2": ["B", None], "q4": [0, 1]}, omitted="wrong")
    assert new.scores.tolist() == [[-1, 0, 0], [1, -1, 1]]
    (note,) = new.source_notes
    assert note.endswith("count as no answer: 2 in 'q1' and 'q2'.")
    assert responses.read_new(new, omitted="wrong").source_notes == (note,)
    plain = by_option(new, [])
    assert (plain.scores.tolist(), plain.source_notes) == ([[0, 0, 0], [0, 0, 1]], ())
    with pytest.raises(DataError, match="none of the options"):
        responses.read_new({"q1": "other"})


def test_a_person_whose_only_answer_has_no_category_was_present():
    responses = nominal(exam(omitted="wrong"))
    assert responses.read_new(["D", None, None]).scores.tolist() == [[-1, 0, -1]]


def test_a_right_option_that_nobody_chose_is_right():
    responses = nominal(read_responses({"q1": [*"ABB"], "q2": [*"ABA"]}, key=["A|D", "A"]))
    assert responses.labels[0] == ("B", "A")
    assert responses.read_new(["D", "B"]).scores.tolist() == [[1, 0]]


def test_an_item_has_a_wrong_and_a_right_category_however_few_the_persons():
    new = nominal(exam().read_new({"q1": "B", "q4": 1}))
    assert new.labels[:2] == (("other", "B"), ("other", "A"))
    assert new.scores.tolist() == [[1, -1, 1]]


def test_typed_answers_are_refused():
    data = {"q1": ["Paris", "Lyon", "my name"], "q2": [*"ABA"]}
    responses = read_responses(data, key=["Paris", "A"])
    with pytest.raises(DataError, match=r"'q1' has typed answers.*labels="):
        by_option(responses, ["q1"])
    with pytest.raises(DataError, match=r"other keyed items have typed answers.*items="):
        by_option(responses, ["q2"])
    assert "Lyon" not in json.dumps(responses.coding)
    assert nominal(read_responses(data, key={"q2": "A"}, items="q2")).labels == (("B", "A"),)


def test_a_triple_mark_is_refused_with_a_remedy_that_works():
    data = {"q1": ["A", "B", "ACD"], "q2": [*"ABA"]}
    with pytest.raises(DataError, match="wrong='ACD'"):
        nominal(read_responses(data, key="AA"))
    assert nominal(read_responses(data, key="AA", wrong="ACD")).labels[0] == ("other", "B", "A")


def test_too_many_options_reversal_and_unknown_names_are_refused():
    many = read_responses({"q1": range(10, 11 + limits.CATEGORIES)}, items="q1", key=[12], id=False)
    with pytest.raises(DataError, match="31 different answers"):
        nominal(many)
    with pytest.raises(DataError, match="Take it out of reverse="):
        nominal(exam(reverse="q1"))
    with pytest.raises(DataError, match="Take it out of reverse="):
        read_responses(nominal(exam()), reverse="q1")
    assert read_responses(nominal(exam()), reverse="q4").labels[::2] == (("A", "C", "B"), (2, 1, 0))
    with pytest.raises(DataError, match=r"no item 'Q2'.*Did you mean 'q2'"):
        by_option(exam(), ["Q2"])


def test_reading_again_keeps_the_options_and_leaves_no_category_empty():
    responses = nominal(exam(omitted="wrong"))
    assert read_responses(responses) is responses
    assert read_responses(responses, items="q2, q1").labels == responses.labels[1::-1]
    assert responses.labels[1][0] == "other"
    # With q2 alone, whoever left it blank answered nothing.
    assert read_responses(responses, items="q2").labels == (responses.labels[1][1:],)


def test_a_record_keeps_the_options_with_or_without_persons():
    responses = nominal(exam())
    loaded = data_from(data_record(responses))
    assert_same(loaded, responses)
    assert_same(by_option(loaded, []), exam())
    shared = data_from({"coding": json.loads(json.dumps(responses.coding))})
    assert nominal(shared) is shared
    assert np.isnan(shared.alpha)
    np.testing.assert_array_equal(shared.read_new(ANSWERS).scores, responses.scores)
    with pytest.raises(DataError, match="no persons"):
        by_option(shared, [])


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from(["missing", "wrong"]))
def test_any_answers_keep_their_statistics_and_are_coded_alike_later(seed, omitted):
    rng = np.random.default_rng(seed)
    answers = np.array([*"AABBCDa*9", "AC", None, None], object)
    data = pd.DataFrame(rng.choice(answers, (14, 4)), columns=["q1", "q2", "q3", "q4"])
    plain = read_responses(data, key=["A", "B", "A|C", "D"], omitted=omitted, wrong="*", missing=9)
    responses = nominal(plain)
    np.testing.assert_array_equal(responses.scores < 0, plain.scores < 0)
    for column, count in zip(responses.scores.T, responses.categories, strict=True):
        assert set(column[column >= 0]) == set(range(count))
    pd.testing.assert_frame_equal(responses.item_statistics(), plain.item_statistics())
    np.testing.assert_equal(responses.alpha, plain.alpha)
    assert responses.original_answers()["q1"].values == plain.original_answers()["q1"].values
    new = read_coded(data, json.loads(json.dumps(responses.coding)))
    # Dropped items are not read for new persons, so whoever answered only those counts as absent.
    expected = np.where(plain.read_new(data).scores < 0, -1, responses.scores)
    np.testing.assert_array_equal(new.scores, expected)
    assert not new.source_notes


@pytest.mark.parametrize("labels", [["red", "green", "blue"], ["C", "A", "D", "B"]])
def test_unordered_text_without_a_key_is_read_with_labels(labels):
    scores = np.random.default_rng(0).integers(len(labels), size=(40, 3))
    data = pd.DataFrame(np.array(labels)[scores], columns=["q1", "q2", "q3"])
    with pytest.raises(DataError, match=r"labels= \(in any order for the nominal model"):
        read_responses(data)
    responses = read_responses(data, labels=", ".join(labels))
    assert responses.labels == (tuple(labels),) * 3
    np.testing.assert_array_equal(responses.scores, scores)
    assert nominal(responses) is responses
