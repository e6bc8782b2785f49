"""Sources in memory, long form, and which columns are items."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.data import datasets, open_table, read_responses
from irtmagic.errors import DataError

PERSONS = 40
ITEMS = ("q1", "q2", "q3", "q4")


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).integers(0, 2, (PERSONS, 4)), columns=ITEMS)


@pytest.mark.parametrize(
    ("load", "shape", "traits", "credit"),
    [
        (datasets.ecpe, (2922, 28), 3, "Templin and Hoffman"),
        (datasets.fractions, (536, 20), 8, "Tatsuoka"),
        (datasets.aggression, (316, 24), 5, "Vansteelandt"),
    ],
)
def test_bundled_data(load, shape, traits, credit):
    data = load()
    assert data.responses.shape == shape
    assert data.q.shape[1] == traits
    assert list(data.q.index) == list(data.responses)
    assert data.persons.index.equals(data.responses.index)
    assert credit in data.description
    np.testing.assert_array_equal(read_responses(data.responses).scores, data.responses)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.astype(bool),
        lambda frame: frame.astype("Int8"),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype("category"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: pl.from_pandas(frame),
        lambda frame: frame.to_numpy(float),
        lambda frame: frame.to_numpy().tolist(),
    ],
)
def test_sources_in_memory(frame, convert):
    responses = read_responses(convert(frame))
    np.testing.assert_array_equal(responses.scores, frame)
    assert responses.items in (ITEMS, ("item1", "item2", "item3", "item4"))
    assert responses.scores.dtype == np.int8
    assert responses.notes == ()


def test_masked_cells_are_missing():
    masked = np.ma.masked_equal([[1, 0], [0, 9], [1, 1]], 9)
    assert read_responses(masked).scores.tolist() == [[1, 0], [0, -1], [1, 1]]


def test_the_caller_and_the_result_share_nothing(frame):
    frame = frame.assign(id=range(PERSONS), age=20)
    before = frame.copy()
    responses = read_responses(frame, reverse="q1", id=False)
    responses.extra.iloc[0, 1] = 99
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(ValueError, match="read-only"):
        responses.scores[0, 0] = 0
    assert read_responses(responses) is responses


@pytest.mark.parametrize("name", ["id", "StudentID", "respondent_no", "Unnamed: 0", "Kennung"])
def test_an_id_becomes_the_index(frame, name):
    frame.insert(0, name, range(500, 500 - PERSONS, -1))
    responses = read_responses(frame)
    assert responses.items == ITEMS
    assert responses.index.tolist() == frame[name].tolist()


@pytest.mark.parametrize("name", ["age", "Gender", "age_group", "school_id", "total", "wave1"])
def test_a_covariate_is_kept_beside_the_scores(frame, name):
    responses = read_responses(frame.assign(**{name: [0, 1] * 20}))
    assert responses.items == ITEMS
    assert responses.extra[name].tolist() == [0, 1] * 20


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(Geschlecht=[1, 2] * 20),
        lambda frame: frame.assign(group1=[0, 1] * 20, group2=[1, 0] * 20),
        lambda frame: frame.assign(q5=[18, 19, 20, 21] * 10),
        lambda frame: frame.assign(q5=range(PERSONS)),
        lambda frame: frame.assign(q5=range(PERSONS))[:12].to_numpy(),
        lambda frame: frame.set_axis(["sad", "shy", "calm", "bold"], axis=1).assign(
            jahr=[3, 4] * 20
        ),
        lambda frame: frame.set_axis(["sad", "shy", "calm", "school"], axis=1),
    ],
)
def test_a_doubtful_column_asks_for_items(frame, change):
    with pytest.raises(DataError, match="items="):
        read_responses(change(frame))


def test_items_settle_the_doubt(frame):
    frame = frame.assign(essay=[0, 1, 2, 3] * 10, age=[0, 1] * 20)
    assert read_responses(frame, items="q2-q4, essay").items == ("q2", "q3", "q4", "essay")
    assert read_responses(frame, items=["age", "Q1"]).items == ("age", "q1")
    with pytest.raises(DataError, match="Did you mean 'essay'"):
        read_responses(frame, items=["esay"])
    with pytest.raises(DataError, match="backwards"):
        read_responses(frame, items=["q4-q1"])


def test_a_spec_chooses_among_the_columns_of_an_open_table(frame):
    frame.insert(0, "id", range(PERSONS))
    table = open_table(frame.assign(mood=[1, 2] * 20, rt=1.5, q5=1))
    assert table.columns == (*ITEMS, "mood", "rt", "q5")
    assert table.likely_items == (*ITEMS, "q5")
    responses = read_responses(table, items=["q1", "q3", "q4", "q5"], reverse="q2 q3")
    assert list(responses.extra) == ["q2", "mood", "rt"]
    assert responses.dropped == ("q5",)

    again = open_table(responses)
    assert again.columns == ("q1", "q3", "q4", "q5")
    part = read_responses(again, items=["q3", "q5"])
    assert (part.items, part.dropped, part.labels) == (("q3",), ("q5",), ((1, 0),))
    assert part.scores[:, 0].tolist() == (1 - frame["q3"]).tolist()
    assert part.extra["q1"].tolist() == frame["q1"].tolist()


def test_duplicate_ids_are_refused_by_name(frame):
    frame["id"] = ["ann", "ann", *map(str, range(PERSONS - 2))]
    for source in (frame, frame.set_index("id")):
        with pytest.raises(DataError, match="ID 'ann'"):
            read_responses(source)
        assert read_responses(source, id=False).index.tolist() == list(range(PERSONS))


def test_the_long_file_equals_the_wide_data():
    responses = read_responses(Path(datasets.__file__).with_name("bundled") / "aggression_long.csv")
    wide = datasets.aggression()
    pd.testing.assert_frame_equal(responses.frame, wide.responses.astype(float))
    assert responses.extra.to_numpy().tolist() == wide.persons.to_numpy().tolist()


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.85]))
def test_long_and_wide_agree_in_any_row_order(seed, gaps):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((80, 6)) < gaps, np.nan, rng.integers(1, 4, (80, 6)))
    wide = pd.DataFrame(values).add_prefix("q").dropna(how="all")
    long = (
        wide.rename_axis("who").reset_index().melt("who").dropna().sample(frac=1, random_state=rng)
    )
    result = read_responses(long, long="who,variable,value").frame
    assert result.index.tolist() == long["who"].unique().tolist()
    pd.testing.assert_frame_equal(
        result, read_responses(wide).frame, check_like=True, check_names=False
    )


def test_warehouse_form_needs_no_option_and_refuses_a_repeated_pair():
    long = pd.DataFrame(
        {"id": [5, 5, 3, 3], "item": [*"abab"], "resp": [1, 0, 0, 1], "rt": range(4)}
    )
    responses = read_responses(long)
    assert responses.frame.to_dict("index") == {5: {"a": 1, "b": 0}, 3: {"a": 0, "b": 1}}
    assert "'rt'" in responses.notes[1]
    with pytest.raises(DataError, match="person '3' has more than one row for item 'b'"):
        read_responses(pd.concat([long, long[-1:]]))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.broadcast_to(np.int8(0), (5_000_001, 2)), "5,000,000"),
        (np.eye(3, 2_001), "2,000 items"),
        (np.broadcast_to(np.int8(0), (2_000_000, 101)), "200,000,000"),
        (np.arange(62).reshape(31, 2) // 2, "30 categories"),
        ([[1, 0], [1]], "differ in length"),
        (np.zeros((2, 2, 2)), "shape"),
        (None, "NoneType"),
        ([], "empty"),
        (pd.DataFrame({"q1": [[1], [0]]}), "lists"),
    ],
)
def test_limits_and_shapes(source, cause):
    with pytest.raises(DataError, match=cause):
        read_responses(source)
