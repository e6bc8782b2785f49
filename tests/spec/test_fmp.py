"""k by item."""

import numpy as np
import pandas as pd
import pytest
from carets import assert_points_at
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.spec import MAX_K, FmpSpec, fmp_spec

COLUMNS = ["E1", "E2", "E3", "E4"]


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (1, (1, 1, 1, 1)),
        (np.int64(2), (2, 2, 2, 2)),
        ("1", (1, 1, 1, 1)),
        ("auto", (None,) * 4),
        ("0,1, 2,auto", (0, 1, 2, None)),
        ([0, 1.0, "auto", None], (0, 1, None, None)),
        (np.arange(4), (0, 1, 2, 3)),
        ({"E2": 1, "E3-E4": "auto"}, (0, 1, None, None)),
        (pd.Series({"E4": 2, "E1": 1}), (1, 0, 0, 2)),
    ],
)
def test_ways_to_give_k(k, expected):
    assert fmp_spec(k, COLUMNS).k == expected


def test_items_that_the_text_does_not_name_take_k():
    spec = fmp_spec(2, COLUMNS, text="E1–E3: k = 1  # most\r\nE2: k=auto\ntau ~ Normal(-3, 0.5)")
    assert spec.k == (1, None, 1, 2)
    assert str(spec) == "E1, E3: k=1\nE2: k=auto\nE4: k=2\ntau ~ Normal(-3, 0.5)"
    assert str(fmp_spec(1, COLUMNS)) == "E1-E4: k=1"


def test_without():
    assert fmp_spec([0, 1, 2, 3], COLUMNS).without(["E2", "E3"]) == FmpSpec(("E1", "E4"), (0, 3))


@pytest.mark.parametrize(
    ("k", "says"),
    [
        (-1, "whole number from 0 to 5"),
        (1.5, "whole number"),
        (True, "whole number"),
        (MAX_K + 1, "at most 5"),
        ("atuo", "Did you mean 'auto'"),
        ([1], "k has 1 values, and the data have 4 items"),
        ("0,1,2", "k has 3 values"),
        ({"E9": 1}, "no item 'E9'"),
    ],
)
def test_bad_k(k, says):
    with pytest.raises(SpecError, match=says):
        fmp_spec(k, COLUMNS)


@pytest.mark.parametrize(
    ("text", "marked", "says"),
    [
        ("E2: k=-1", "-1", "whole number"),
        ("E2: k=1.5", "1.5", "whole number"),
        ("E2: k=9", "9", "at most"),
        ("E2: k=", "E2: k=", "expected items"),
        ("E2 k=1", "E2 k=1", "expected items"),
        ("E22: k=1", "E22", "Did you mean 'E2'"),
        ("E1-E2: k=2", "E1-E2", "'E1' has another k"),
        ("omga ~ N(0, 1)", "omga", "Did you mean 'omega'"),
    ],
)
def test_mistakes_point_at_their_place(text, marked, says):
    with pytest.raises(SpecError) as caught:
        fmp_spec(0, COLUMNS, text=f"E1: k=1\n{text}")
    assert_points_at(caught.value, "line 2: ", marked, says)


NAMES = st.sampled_from(["a-c", "a–b", "a1", "all", *'abck12:~"']) | st.text(max_size=4)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(NAMES, st.sampled_from([0, 0, 0, 0, MAX_K, None]), min_size=1, max_size=8))
def test_printing_then_parsing_gives_the_same_spec(ks):
    spec = FmpSpec(tuple(ks), tuple(ks.values()))
    assert fmp_spec(3, spec.items, text=str(spec)) == spec
