"""Q-matrices given as tables."""

import io

import numpy as np
import pandas as pd
import pytest
from carets import assert_points_at
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.spec import q_spec

COLUMNS = ["x1", "x2", "x3"]
MATRIX = [[1, 0], [1, 1], [0, 1]]
FRAME = pd.DataFrame(MATRIX, COLUMNS, ["f", "g"])
SPEC = q_spec("f: x1 x2\ng: x2 x3", COLUMNS)


def read_as_text(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


@pytest.mark.parametrize(
    "q",
    [
        "f g\nx1 1 0\nx2 1 1\nx3 0 1",
        "item f g\nX3 0 1\nx1 1 0  # easy\nx2 1 1",
        "\tf\tg\r\nx1\t1\t0\r\nx2\t1\t1\r\nx3\t0\t1\r\n",
        "f\tg\nx1\t1\t0\t\nx2\t1\t1\t\nx3\t0\t1\t",
        ",f,g\nx1,1,0\nx2,1,1\nx3,0,1\n,,",
        "item, f, g,\nx1, 1, 0,\nx2, 1, 1,\nx3, 0, 1,",
        "f, g\nx1, 1, 0,\nx2, 1, 1,\nx3, 0, 1",
        "item;f;g\nx1;1;0\nx2;1;1\nx3;0;1",
        '"","item","f","g"\n"1","x1",1,0\n"2","x2",1,1\n"3","x3",0,1',
        "| item | f | g |\n|:--|:-:|--:|\n| x1 | 1 | 0 |\n| x2 | 1 | 1 |\n| x3 | 0 | 1 |",
        "| | **f** | **g** |\n|---|---|---|\n| `x1` | 1 | 0 |\n| x2 | 1 | 1 |\n| x3 | 0 | 1 |",
        "f\xa0g\nx1\xa0TRUE FALSE\nx2 1.0 1.0\nx3 0 1",
        "f g\nx1\t1 0\nx2\t1 1\nx3\t0 1",
        FRAME.rename_axis("item").to_string(),
        FRAME.reset_index().to_string(),
        FRAME,
        FRAME.iloc[::-1].rename(index=str.upper),
        FRAME.astype(bool),
        FRAME.astype(float).reset_index(),
        FRAME.reset_index().iloc[[2, 0, 1]],
        read_as_text(FRAME.to_csv()),
        read_as_text(FRAME.to_csv().replace("\n", ",\n")),
        "f g\nx1,1,0\nx2,1,1\nx3,0,1",
        read_as_text(FRAME.reset_index().to_csv()),
    ],
)
def test_rows_are_matched_by_name(q):
    spec = q_spec(q, COLUMNS)
    assert spec == SPEC
    assert spec.notes == ()


@pytest.mark.parametrize(
    ("q", "traits"),
    [
        ("f g\n1 0\n1 1\n0 1", "f g"),
        ("1 0\n1 1\n0 1", "F1 F2"),
        ("f g\nV1 1 0\nV2 1 1\nV3 0 1", "f g"),
        ("no,f,g\n1,1,0\n2,1,1\n3,0,1", "f g"),
        ("     [,1] [,2]\n[1,]    1    0\n[2,]    1    1\n[3,]    0    1", "F1 F2"),
        ("     f g\n[1,] 1 0\n[2,] 1 1\n[3,] 0 1", "f g"),
        ("Skill 1: add\tSkill 2: sub\n1\t0\n1\t1\n0\t1", "Skill 1: add Skill 2: sub"),
        ('"skill a" "skill b"\n1 0\n1 1\n0 1', "skill a skill b"),
        (MATRIX, "F1 F2"),
        (read_as_text("1,0\n1,1\n0,1"), "F1 F2"),
        (np.array(MATRIX, dtype=bool), "F1 F2"),
        (FRAME.reset_index(drop=True), "f g"),
        (FRAME.set_axis([1, 2, 3]), "f g"),
        (read_as_text(FRAME.reset_index(drop=True).to_csv()), "f g"),
    ],
)
def test_rows_without_matching_names_go_by_position_and_say_so(q, traits):
    spec = q_spec(q, COLUMNS)
    assert spec.matrix.tolist() == MATRIX
    assert " ".join(spec.traits) == traits
    assert "by position" in spec.notes[0]


@pytest.mark.parametrize("columns", [["Item 1", "Item 0", "Item 2"], ["30", "1", "2"]])
def test_printed_names_with_spaces_or_only_digits(columns):
    frame = FRAME.set_axis(columns).iloc[::-1]
    for q in (frame.to_string(), frame.reset_index(names="which"), frame.to_csv()):
        assert q_spec(q, columns).matrix.tolist() == MATRIX


def test_a_file_without_a_header_keeps_its_first_row():
    spec = q_spec(read_as_text("x2,1,1\nx1,1,0\nx3,0,1"), COLUMNS)
    assert spec.matrix.tolist() == MATRIX


def test_one_pasted_trait_keeps_the_space_in_its_name():
    assert q_spec("\tskill a\nx1\t1\nx2\t1", COLUMNS).traits == ("skill a",)


def test_items_without_a_row_are_left_out():
    spec = q_spec("f\nx1 1\nx3 1", COLUMNS)
    assert spec.items == ("x1", "x3")
    assert "'x2'" in spec.notes[0]


def test_settings_may_surround_a_grid():
    spec = q_spec("correlate: all\n   f g\nx1 1 0\nx2 1 1\nx3 0 1\nb ~ N(0, 2)", COLUMNS)
    assert spec == q_spec(SPEC, COLUMNS, correlated=True, priors="b ~ Normal(0, 2)")


def test_a_row_of_zeros_is_an_item_of_the_global_trait_alone():
    spec = q_spec([[1, 0], [0, 0], [0, 1]], COLUMNS, bifactor=True)
    assert spec.matrix.tolist() == [[1, 1, 0], [1, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize(
    ("text", "line", "marked", "says"),
    [
        ("f g\nx1 1 0\nx2 1 2\nx3 0 1", 3, "2", "item 'x2' and trait 'g' is '2'"),
        ("f g\n1 0\n2 1\n0 1", 3, "2", "must be 0 or 1"),
        ("f\tg\nx1\tx\t0\nx2\t1\t1\nx3\t0\t1", 2, "x", "must be 0 or 1"),
        ("f g\nx1 1 0\nx2 0 0\nx3 0 1", 3, "x2 0 0", "row of zeros"),
        ("f g\nx1 1 0\nx2 1 0\nx3 1 0", 1, "g", "has no item"),
        ("f g\nx1 1 0\nx2 1\nx3 0 1", 3, "x2 1", "2 cells, and others have 3"),
        ("a b c d\nx1 1 0\nx2 1 1\nx3 0 1", 1, "a b c d", "the header has 4"),
        ("f g\n1 0\n0 1", 3, "0 1", "2 rows, and the data have 3 items"),
        ("x1 x2 x3\nf 1 1 0\ng 0 1 1", 3, "g 0 1 1", "transpose"),
        ("f g\nx1 1 0\nx22 1 1\nx3 0 1", 3, "x22", "Did you mean 'x2'"),
        ("f g\nx1 1 0\nx1 1 1\nx3 0 1", 3, "x1", "two rows"),
        ("f f\nx1 1 0\nx2 1 1\nx3 0 1", 1, "f", "already"),
    ],
)
def test_mistakes_point_at_their_place(text, line, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(text, COLUMNS)
    assert_points_at(caught.value, f"line {line}: ", marked, says)


@pytest.mark.parametrize(
    ("q", "says"),
    [
        (FRAME.assign(f=[1, 1, None]), "item 'x3' and trait 'f' is blank"),
        ("item,f,g\nx1,1,0\nx2,1,1\nx3,,1", "item 'x3' and trait 'f' is blank"),
        ([[1, 0], [2, 1], [0, 1]], "row 2 of the Q-matrix: .* is '2'"),
        ([[1, 0], [0.5, 1], [0, 1]], "must be 0 or 1"),
        ([[1, 0], [1], [0, 1]], "a table of 0 and 1"),
        (np.ones((3, 2, 2)), "a table of 0 and 1"),
        (3, "a table of 0 and 1"),
        (np.ones((2, 3)), "transpose"),
        (FRAME.T, "transpose"),
        (pd.DataFrame(), "empty"),
        (pd.DataFrame({"item": COLUMNS}), "no column of 0 and 1"),
    ],
)
def test_bad_tables(q, says):
    with pytest.raises(SpecError, match=says):
        q_spec(q, COLUMNS)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.integers(2, 6), st.integers(1, 4), st.sampled_from("\t,;| "), st.booleans())
def test_any_matrix_survives_export_in_any_row_order(data, items, traits, delimiter, named):
    row = st.lists(st.integers(0, 1), min_size=traits, max_size=traits).filter(any)
    rows = [[1] * traits, *data.draw(st.lists(row, min_size=items, max_size=items))]
    frame = pd.DataFrame(rows).add_prefix("trait").add_prefix("item", axis=0)
    shuffled = frame.loc[data.draw(st.permutations(frame.index.tolist()))] if named else frame
    text = shuffled.to_csv(sep=delimiter, index=named)
    pd.testing.assert_frame_equal(q_spec(text, list(frame.index)).frame, frame)
