"""Rows whose labels are not the items' names, and sheets as people paste them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.spec import q_spec

ITEMS = [f"E{number}" for number in range(1, 13)]
TRUTH = pd.DataFrame([[n >> bit & 1 for bit in range(4)] for n in range(1, 13)], ITEMS, [*"fghk"])


def forms(frame):
    """The ways in which one table arrives."""
    texts = [frame.to_csv(sep=sep, index_label="which") for sep in "\t,"]
    return [frame, frame.reset_index(), frame.to_string(), *texts]


@settings(max_examples=30)
@given(
    st.permutations(range(12)),
    st.sampled_from(["Item {}", "{}", "q{:02}", "V{}", "item_{}_t1", "E.{}"]),
)
def test_numbered_labels_find_their_items_in_any_order(order, label):
    frame = TRUTH.set_axis([label.format(n) for n in range(1, 13)]).iloc[list(order)]
    for q in forms(frame):
        spec = q_spec(q, ITEMS)
        pd.testing.assert_frame_equal(spec.frame, TRUTH)
        assert "do not name the data's items" in spec.notes[0]


@pytest.mark.parametrize(
    ("labels", "items", "order"),
    [
        ("b_1 a_2 a_1", "A1 A2 B1", [2, 1, 0]),
        ("Q2b Q1 Q2a", "E1 E2a E2b", [2, 0, 1]),
        ("sad calm tense", "mood_calm mood_tense mood_sad", [2, 0, 1]),
        ("3.tense 1.calm 2.sad", "E1 E2 E3", [2, 0, 1]),
        ("Q3 Q2 Q1", "E2 E1 E3", [2, 0, 1]),
        ("Q3 Q1 Q2", "E3 E1 E2", [0, 1, 2]),
        ("0 1 2", "E1 E2 E3", [0, 1, 2]),
        ("1 2 3", "E2 E4 E6", [0, 1, 2]),
        ("V9 V10 V11", "calm sad tense", [0, 1, 2]),
        ("add borrow carry", "E1 E2 E3", [0, 1, 2]),
    ],
)
def test_where_other_labels_land(labels, items, order):
    spec = q_spec(pd.DataFrame(np.eye(3), labels.split(), [*"fgh"]), items.split())
    assert spec.matrix.argmax(axis=0).tolist() == order


@pytest.mark.parametrize(
    ("labels", "items", "says"),
    [
        ("V3 V1 V2", "calm sad tense", "not in the order"),
        ("V1 V10 V2", "E1 E2 E3", "not in the order"),
        ("2 0 1", "E1 E2 E3", "not in the order"),
        ("V2 V3 V4", "E1 E2 E3", "not in the order"),
        ("worried calmness sadness", "calm sad worry", "not in the order"),
        ("1 2 3", "E2 E3 E1", "or a position"),
        ("3 1 2", "E2 E3 E1", "or a position"),
    ],
)
def test_labels_that_show_another_order_are_never_read_by_position(labels, items, says):
    with pytest.raises(SpecError, match=says):
        q_spec(pd.DataFrame(np.eye(3), labels.split(), [*"fgh"]), items.split())


@settings(max_examples=40)
@given(st.permutations(range(12)), st.sampled_from("\t,;|"), st.booleans(), st.booleans())
def test_blanks_are_zeros_in_a_sheet_that_has_no_zeros(order, delimiter, labelled, headed):
    truth = TRUTH.iloc[list(order)]
    sheet = truth.astype(str).replace("0", "")
    text = sheet.to_csv(sep=delimiter, index=labelled, header=headed)
    if delimiter == "|":
        text = "\n".join(f"|{line}|" for line in text.splitlines())
    for q in text, sheet:
        spec = q_spec(q, list(truth.index))
        assert spec.matrix.tolist() == truth.to_numpy().tolist()
        assert "blank cells were read as 0" in spec.notes[-1]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", " ", " | "])
@pytest.mark.parametrize(
    "header",
    ["Item #,f,g", "item#,f,g", "Q#,f,g", "Item No.,f,g", "Item #,1,2", "which,1,2", "1,2"],
)
@pytest.mark.parametrize("stem", ["E", "", "Item "])
def test_corner_cells_and_numbered_traits(header, delimiter, stem):
    text = f"{header}\n{stem}3,0,1\n{stem}1,1,0\n{stem}2,1,1".replace(",", delimiter)
    spec = q_spec(text, ITEMS[:3])
    assert spec.matrix.tolist() == [[1, 0], [1, 1], [0, 1]]
    assert list(spec.traits) == header.split(",")[-2:]


def test_a_header_with_a_colon_may_top_a_sheet_with_blanks():
    spec = q_spec("\tSkill 1: add\tSkill 2\nE1\t1\t\nE2\t\t1", ITEMS[:2])
    assert spec.matrix.tolist() == [[1, 0], [0, 1]]


def test_blanks_between_spaces_are_not_guessed():
    with pytest.raises(SpecError, match="0 or 1 for each trait"):
        q_spec("   f g\nE1 1 1\nE2 1 1\nE3   1", ITEMS[:3])
