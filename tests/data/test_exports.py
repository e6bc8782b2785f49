"""Tables as gradebooks, survey tools and scanners write them, with more in them than answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.data import read_responses
from irtmagic.errors import DataError

ITEMS = [f"q{number}" for number in range(1, 7)]
IDS = [f"s{row:03}" for row in range(60)]


def simulated(categories=2, persons=60, items=6, seed=0):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(persons, 1)) + rng.logistic(size=(persons, items))
    return np.digitize(latent, np.linspace(-2, 2, categories + 1)[1:-1])


SCORES = simulated()
STRINGS = ["".join(map(str, row)) for row in SCORES]
ROWS = [",".join([id, *string]) for id, string in zip(IDS, STRINGS, strict=True)]
HEADER = ",".join(["Student", *ITEMS])


@pytest.fixture
def save(tmp_path):
    def write(lines):
        path = tmp_path / "data.txt"
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    return write


def row(label, values):
    return ",".join([label, *map(str, values)])


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([row("    Points Possible", ["1.00"] * 6)], []),
        ([row("Who are you?", [f"Question {n}?" for n in range(6)])], []),
        ([], [row("Overall average", SCORES.mean(axis=0).round(2))]),
        ([], [",,,,,,", row("Summe", SCORES.sum(axis=0)), ",,,,,,"]),
        ([], [row("", SCORES.mean(axis=0).round(2)), row("SD", SCORES.std(axis=0).round(3))]),
    ],
)
def test_rows_that_are_no_persons_are_skipped_with_a_note(save, above, below):
    responses = read_responses(save([HEADER, *above, *ROWS, *below]))
    assert responses.index.tolist() == IDS
    np.testing.assert_array_equal(responses.scores, SCORES)
    assert responses.notes[0].startswith("Skipped")


def test_a_key_row_is_skipped_or_named(save):
    letters = [row(id, np.where(s, "A", "B")) for id, s in zip(IDS, SCORES, strict=True)]
    path = save([HEADER, row("ANSWERS", "AAAAAA"), *letters])
    np.testing.assert_array_equal(read_responses(path, key="AAAAAA").scores, SCORES)
    with pytest.raises(DataError, match="'ANSWERS' is not a person"):
        read_responses(pd.read_csv(path), key="AAAAAA")
    with pytest.raises(DataError, match="'Lösung' is named unlike the persons"):
        read_responses(save([HEADER, row("Lösung", "AAAAAA"), *letters]), key="AAAAAA")


@pytest.mark.parametrize("cells", ["111111", "999999", [""] * 6, ["abs"] * 6])
def test_an_unusual_first_or_last_person_stays(save, cells):
    path = save([HEADER, row("s900", cells), *ROWS, row("s901", cells)])
    assert len(read_responses(path, missing=[9, "abs"]).index) == 62


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([2, 4]), st.sampled_from([25, 200]))
def test_a_sum_of_other_columns_is_no_item_whatever_its_name(seed, categories, persons):
    frame = pd.DataFrame(simulated(categories, persons, 20, seed)).add_prefix("q")
    assert len(read_responses(frame).items) == 20
    totals = frame.assign(q20=frame.sum(axis=1), Teil=frame.iloc[:, 2:10].sum(axis=1))
    assert list(read_responses(totals).extra) == ["q20", "Teil"]


def test_a_total_with_reversed_items_is_no_item_but_an_essay_is():
    frame = pd.DataFrame(simulated(4), columns=ITEMS)
    total = frame[["q1", "q3", "q6"]].sum(axis=1) + 3 - frame["q5"]
    assert read_responses(frame.assign(q7=total)).items == tuple(ITEMS)
    assert "q7" in read_responses(frame.assign(q7=total[::-1].to_numpy())).items


def test_a_word_after_the_name_of_a_scale_is_not_an_item_of_it():
    frame = pd.DataFrame(simulated(4), columns=[f"gad7_{number}" for number in range(1, 7)])
    others = frame.assign(gad7_total=frame.sum(axis=1) // 2, gad7_complete=[0, 2] * 30)
    assert read_responses(others).items == tuple(frame)
    with pytest.raises(DataError, match="cannot tell whether 'gad7_impact'"):
        read_responses(frame.assign(gad7_impact=[0, 1, 2] * 20))
    for names in (["q1_sad", "q2_shy", "q3_calm"], ["q1_rev", "q10", "q11"]):
        assert read_responses(frame.iloc[:, :3].set_axis(names, axis=1)).items == tuple(names)


def test_a_surveys_own_columns_may_outnumber_its_items():
    frame = pd.DataFrame(simulated(5)[:, :3], columns=["Q1_1", "Q1_2", "Q1_3"]).assign(
        IPAddress=[f"192.0.2.{row}" for row in range(60)],
        ExternalReference=None,
        LocationLatitude=np.linspace(10, 11, 60),
        DistributionChannel=["email", "anonymous"] * 30,
    )
    assert read_responses(frame).items == ("Q1_1", "Q1_2", "Q1_3")


@pytest.mark.parametrize("names", [ITEMS, ["sad", "shy", "calm", "bold", "kind", "keen"]])
def test_a_column_with_none_of_the_labels_is_no_item(names):
    frame = pd.DataFrame(np.where(SCORES, "yes", "no"), columns=names)
    responses = read_responses(frame.assign(Remarks=["late", "checked"] * 30), labels="no,yes")
    np.testing.assert_array_equal(responses.scores, SCORES)
    assert list(responses.extra) == ["Remarks"]


def test_repeated_names_matter_only_among_items(save):
    path = save([f"{HEADER},Remark,Remark", *(f"{line},x,y" for line in ROWS)])
    for responses in read_responses(path), read_responses(path, items="q1-q6"):
        np.testing.assert_array_equal(responses.read_new(path).scores, SCORES)
        assert responses.extra.iloc[0].to_dict() == {"Remark (1)": "x", "Remark (2)": "y"}
    path = save(["id,1: Why,1.0,2: How,1.0,3: Who,1.0", *ROWS])
    np.testing.assert_array_equal(
        read_responses(path, items="1: Why-3: Who").scores, SCORES[:, ::2]
    )
    points = read_responses(path, items=["1.0 (1)", "1.0 (2)", "1.0 (3)"])
    np.testing.assert_array_equal(points.scores, SCORES[:, 1::2])
    for items in None, "q1-q6", ["q1", "q2"]:
        with pytest.raises(DataError, match="more than one column is called 'q2'"):
            read_responses(save([HEADER.replace("q3", "q2"), *ROWS]), items=items)


def test_without_a_header_a_first_column_of_ids_is_the_index(save):
    path = save(row(str(1001 + place), string) for place, string in enumerate(STRINGS))
    responses = read_responses(path)
    assert responses.index.tolist() == list(range(1001, 1061))
    for scored in responses, responses.read_new(path), responses.read_new(SCORES):
        np.testing.assert_array_equal(scored.scores, SCORES)


def test_numbered_items_that_were_sorted_as_text_keep_their_numbers_order():
    wide = pd.DataFrame(simulated(items=12), columns=[f"item{n}" for n in range(1, 13)])
    long = wide.reset_index(names="id").melt("id", var_name="item", value_name="resp")
    for data in (
        long.sort_values(["id", "item"]).iloc[1:],
        long.sample(frac=1, random_state=0),
        wide.sort_index(axis=1),
    ):
        assert read_responses(data, items="item1-item6").items == tuple(wide)[:6]
    assert read_responses(long[::-1]).items == tuple(wide)[::-1]
    with pytest.raises(DataError, match="sorted as text"):
        read_responses(wide.sort_index(axis=1), items="item1-item9")


def patterns(name, items=6):
    frame = pd.DataFrame(simulated(persons=2000, items=items)).add_prefix("q")
    return frame, frame.value_counts().rename(name).reset_index()


@pytest.mark.parametrize(("name", "items"), [("Freq", 6), ("Anzahl", 6), ("n", 3), ("count", 14)])
def test_a_table_of_patterns_needs_counts_and_then_gives_every_person(name, items):
    persons, table = patterns(name, items)
    for options in {}, {"items": list(persons)}:
        with pytest.raises(DataError, match=f"counts='{name}'"):
            read_responses(table, **options)
    responses = read_responses(table, counts=name)
    assert sorted(responses.scores.tolist()) == sorted(persons.to_numpy().tolist())
    assert responses.extra["pattern"].value_counts(sort=False).tolist() == table[name].tolist()
    assert len(read_responses(table, items=list(persons), counts=False).index) == len(table)
    assert len(responses.read_new(table).index) == len(table)
    assert len(responses.read_new(table, counts=name).index) == 2000


@pytest.mark.parametrize("mark", ",. ")
def test_counts_may_group_their_digits_but_not_end_in_their_sum(save, mark):
    lines = ["q1;q2;Freq", f"0;0;1{mark}000", f"1;1;2{mark}609", "0;1;87"]
    with pytest.raises(DataError, match="counts='Freq'"):
        read_responses(save(lines))
    assert len(read_responses(save(lines), counts="Freq").index) == 3696
    with pytest.raises(DataError, match="the sum of 'Freq'"):
        read_responses(save([*lines, ";;3696"]), counts="Freq")


@pytest.mark.parametrize(
    ("count", "cause"), [(1.5, "1.5 in row 1"), (-1, "-1"), (None, "a blank"), (1e12, "limit")]
)
def test_counts_are_whole_numbers(count, cause):
    with pytest.raises(DataError, match=cause):
        read_responses({"q1": [0, 1], "q2": [1, 0], "n": [count, 2]}, counts="n")


@pytest.mark.parametrize(
    ("heading", "line", "format"),
    [
        ([], "{id} {string}", None),
        ([], "SMITH, JO   {id}  F {string} 17", None),
        (["KEY  111111"], "{id} {string}", None),
        ([], "{id},{string}", None),
        (["Nr Antworten"], "{id} {string}", None),
        (["id,Antworten"], "{id},{string}", None),
        (["id;sex;responses"], "{id};F;{string}", None),
        (["ID   RESPONSES"], "{id} {string}", None),
        ([], "{id}{string}", "id 1-4 responses 5-10"),
        ([], "{id}F{string}", "format id 1-4 sex 5 responses 6-8, 9-11;"),
        ([], "{id}F {string}", "(4A1,A1,1X,6A1)"),
        ([], "{id}---{string}", "(A4,T8,6I1)"),
    ],
)
def test_response_strings(save, heading, line, format):
    ids = [f"{place:04}" for place in range(1, 61)]
    lines = [line.format(id=id, string=string) for id, string in zip(ids, STRINGS, strict=True)]
    path = save([*heading, *lines])
    responses = read_responses(path, format=format)
    assert responses.index.tolist() == ids
    assert responses.items == tuple(f"item{number}" for number in range(1, 7))
    for scored in responses, responses.read_new(path, format=format), responses.read_new(SCORES):
        np.testing.assert_array_equal(scored.scores, SCORES)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(" .*"), st.booleans())
def test_a_scanners_blanks_keep_their_places(tmp_path_factory, seed, mark, with_ids):
    rng = np.random.default_rng(seed)
    cells = rng.choice([*"ABCD", mark], (40, 12), p=[0.3, 0.2, 0.2, 0.2, 0.1])
    ids = [f"{place:03} " if with_ids else "" for place in range(40)]
    path = tmp_path_factory.getbasetemp() / "scanner.dat"
    path.write_text("\n".join((id + "".join(c)).rstrip() for id, c in zip(ids, cells, strict=True)))
    responses = read_responses(path, key="A" * 12, missing="*")
    np.testing.assert_array_equal(responses.scores, np.where(cells == mark, -1, cells == "A"))


def test_strings_in_a_frame_and_answers_of_two_characters(save):
    np.testing.assert_array_equal(read_responses({"id": IDS, "responses": STRINGS}).scores, SCORES)
    path = save("".join(f"{score + 9:2}" for score in scores) for scores in SCORES)
    responses = read_responses(path, format="responses 1-12 (a2)", labels=[9, 10])
    np.testing.assert_array_equal(responses.scores, SCORES)


@pytest.mark.parametrize(
    ("lines", "format", "cause"),
    [
        ([f"{n:04}{s}" for n, s in enumerate(STRINGS)], None, "format='id 1-4"),
        ([f"{n:04} {s} {s}" for n, s in enumerate(STRINGS)], None, "format='id 1-4"),
        ([*STRINGS, "10101"], None, "'10101'.*another length"),
        (["id,responses", "a,110011", "b,010011", "c,10011"], None, "'10011' has 5 characters"),
        (["a,10011", "b,010011", "c,110011"], None, "'10011' has 5 characters"),
        (STRINGS, "responses 1-7", "reaches character 7"),
        (STRINGS, "id 1-2 responses 2-6", "character 2 to two fields"),
        (STRINGS, "responses 0-5", "not understood"),
        (STRINGS, "(2A1/4A1)", "not understood"),
    ],
)
def test_unclear_strings_are_refused(save, lines, format, cause):
    with pytest.raises(DataError, match=cause):
        read_responses(save(lines), format=format)


def test_long_numbers_beside_spaced_items_are_no_strings(save):
    lines = [f"{7**place % 10**9} {' '.join(string)}" for place, string in enumerate(STRINGS, 3)]
    np.testing.assert_array_equal(read_responses(save(lines)).scores, SCORES)
    lines = [f"{id} {'  '.join(string)}  2011" for id, string in zip(IDS, STRINGS, strict=True)]
    path = save([f"id   {' '.join(ITEMS)} year", *lines])
    np.testing.assert_array_equal(read_responses(path).scores, SCORES)
