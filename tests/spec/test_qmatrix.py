"""`q_spec`'s arguments, and what a `QSpec` promises."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.spec import QSpec, parse_prior, q_spec
from irtmagic.spec.names import fold

COLUMNS = ["x1", "x2", "x3", "x4"]
TEXT = "f: x1 x2\ng: x3\nh: x4"


@pytest.mark.parametrize("q", [None, "one", "ONE  # trait", "general: all"])
def test_one_trait(q):
    assert q_spec(q, COLUMNS) == QSpec(tuple(COLUMNS), ("general",), np.ones((4, 1)))


def test_the_traits_of_a_full_matrix_are_exchangeable():
    spec = q_spec("full 3", COLUMNS)
    assert spec.matrix.tolist() == [[True] * 3] * 4
    assert spec.exchangeable == ((0, 1, 2),)
    assert q_spec("f: 1 2\ng: 3\nh: 1 2", COLUMNS).exchangeable == ((0, 2),)
    assert q_spec(TEXT, COLUMNS).exchangeable == ()


def test_items_keep_the_order_of_the_data_and_the_rest_are_listed():
    spec = q_spec("f: x4 x1 x4", COLUMNS)
    assert spec.items == ("x1", "x4")
    assert spec.notes == (
        "The trait 'f' lists 'x4' more than once.",
        "Left out, as no trait names them: 'x2' and 'x3'.",
    )


def test_a_dict_takes_names_positions_and_ranges():
    assert q_spec({"f": "x1-x2", "g": [3], "h": ["x4"]}, COLUMNS) == q_spec(TEXT, COLUMNS)
    with pytest.raises(SpecError, match="trait 'f': there is no item 'x9'"):
        q_spec({"f": ["x1", "x9"]}, COLUMNS)


def test_the_global_trait_comes_first_and_stays_independent():
    spec = q_spec(TEXT + "\ncorrelate: all", [*COLUMNS, "age"], add_global=True)
    assert spec.traits == ("global", "f", "g", "h")
    assert spec.frame["global"].to_dict() == dict.fromkeys(COLUMNS, 1)
    assert spec.correlated == ((1, 2), (1, 3), (2, 3))


@pytest.mark.parametrize(
    ("correlated", "expected"),
    [
        (None, [(0, 1)]),
        (True, [(0, 1), (0, 2), (1, 2)]),
        ("all", [(0, 1), (0, 2), (1, 2)]),
        (False, []),
        ("none", []),
        ([], []),
        ([("h", "g")], [(1, 2)]),
        (("h", "f"), [(0, 2)]),
        ("f*h, g*h", [(0, 2), (1, 2)]),
    ],
)
def test_correlated_overrides_the_text(correlated, expected):
    spec = q_spec(TEXT + "\ncorrelate: f*g", COLUMNS, correlated=correlated)
    assert list(spec.correlated) == expected


def test_settings_go_with_any_q():
    lines = "correlate: f*g\nb ~ N(0, 2)"
    frame = q_spec(TEXT, COLUMNS).frame
    assert q_spec(frame, COLUMNS, settings=lines) == q_spec(f"{TEXT}\n{lines}", COLUMNS)
    assert q_spec("b ~ N(0, 2)", COLUMNS).traits == ("general",)


def test_a_spec_can_be_given_again_with_changes():
    spec = q_spec(TEXT + "\ncorrelate: f*g\na ~ HalfNormal(1)\nb ~ N(0, 1)", COLUMNS)
    assert q_spec(spec, COLUMNS) == spec
    again = q_spec(spec, COLUMNS[::-1], priors={"b": "N(0, 3)"})
    assert again.frame.equals(spec.frame.iloc[::-1])
    assert [str(prior) for prior in again.priors.values()] == ["HalfNormal(1)", "Normal(0, 3)"]


def test_an_idle_correlation_prior_is_reported():
    assert "no effect" in q_spec(TEXT + "\ncorrelation ~ LKJ(2)", COLUMNS).notes[0]


@pytest.mark.parametrize(
    ("q", "keywords", "says"),
    [
        ("# nothing", {}, "empty"),
        ({}, {}, "no trait"),
        ({f"t{n}": "x1" for n in range(101)}, {}, "at most 100"),
        ({f"t{n}": "x1" for n in range(100)}, {"add_global": True}, "at most 100"),
        ("Global: x1", {"add_global": True}, "global trait already"),
        (TEXT + "\ncorrelate: global*f", {"add_global": True}, "line 4: .* independent"),
        ("f: x1 x2\ng: x2 x3", {"bifactor": True}, "line 2: the item 'x2' is on both 'f' and 'g'"),
        (None, {"bifactor": True}, "needs specific traits"),
        (TEXT, {"correlated": [("f", "z")]}, "no trait 'z'"),
        (TEXT, {"correlated": 0.5}, "True, False, or pairs"),
        (TEXT, {"settings": "\n\nb ~ Nromal(0, 1)"}, "line 3: .* 'Normal'"),
        (TEXT, {"settings": "b ~ N(0, 1)\nk: x1"}, "line 2: the Q-matrix is given already"),
    ],
)
def test_refusals(q, keywords, says):
    with pytest.raises(SpecError, match=says):
        q_spec(q, COLUMNS, **keywords)


def test_without():
    spec = q_spec(TEXT, COLUMNS)
    assert spec.without(["x1"]) == q_spec("f: x2\ng: x3\nh: x4", COLUMNS)
    with pytest.raises(SpecError, match="'g' is left with no item"):
        spec.without(["x3"])


def test_a_spec_is_a_value():
    spec, noted = q_spec(TEXT, COLUMNS), q_spec(TEXT, [*COLUMNS, "age"])
    assert spec.notes != noted.notes
    assert len({spec, noted}) == 1
    assert spec != q_spec(TEXT, COLUMNS, correlated=True)
    with pytest.raises(ValueError, match="read-only"):
        spec.matrix[0, 0] = False


AWKWARD = ["all", "none", "correlate", "COV", "one", "global", "with", "a-b", "a*b", "a,b"]
NAMES = st.sampled_from([*AWKWARD, "a b", "full 2", *"ab012#~\\\"'“–\n"]) | st.text(max_size=5)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.data(),
    st.lists(NAMES, min_size=1, max_size=6, unique=True),
    st.lists(NAMES.filter(fold), min_size=1, max_size=4, unique_by=fold),
)
def test_printing_then_parsing_gives_the_same_spec(data, columns, traits):
    on = [data.draw(st.sets(st.sampled_from(columns), min_size=1)) for _ in traits]
    items = tuple(name for name in columns if any(name in chosen for chosen in on))
    pairs = tuple(p for p in combinations(range(len(traits)), 2) if data.draw(st.booleans()))
    scale = data.draw(st.floats(1e-9, 1e20))
    matrix = np.array([[name in chosen for chosen in on] for name in items])
    spec = QSpec(items, tuple(traits), matrix, pairs, {"b": parse_prior(f"N(-1, {scale})")})
    assert q_spec(str(spec), columns) == spec


PIECES = [*COLUMNS, "=~", "~~", "N(0,1)", "COV", "all", *'fgb012:=~,;-*+|()"#']


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, " ", " ", "\t", "\n", "\nf: ", "\n1 0"]), max_size=14))
def test_any_text_gives_a_usable_spec_or_a_spec_error(pieces):
    try:
        spec = q_spec("".join(pieces), COLUMNS)
    except SpecError:
        return
    assert spec.matrix.any(axis=0).all()
    assert spec.matrix.any(axis=1).all()
