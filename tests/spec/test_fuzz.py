"""Any text gives a spec or a `SpecError`, and any spec parses back from its text."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.errors import SpecError
from irtmagic.spec import FmpSpec, Modifier, QSpec, fmp_spec, parse_prior, q_spec
from irtmagic.spec.modifiers import narrowed
from irtmagic.spec.names import fold

COLUMNS = ["x1", "x2", "x3", "x4"]
OPENINGS = ["", "f: x1 x2\n", "f =~ s*x1 + t*x2", "F = 1-3\n", "f g\nx1 1 0\n", "x1: ", "f: "]
TOKENS = [
    *COLUMNS,
    *("=~", "~~", "==", "N(0,1)", "all", "COV", "correlate", "full", "auto", "NA", "family", "3pl"),
    *("CONSTRAIN = (", "START = (", "FIXED = (", "a1", "d2", "t1", "b2", "a_f", "xi", "a[", "1e"),
    *("start(", "label(", "equal(", "prior(", '"f=~x1"', "0.5", "²", "٣", "\nx2: ", "\nx1 | "),
    *"abcdfgkst012:=~,;-*+|()[]\"'#   \t\n\n",
]
TEXTS = st.builds(
    str.__add__,
    st.sampled_from(OPENINGS),
    st.lists(st.sampled_from(TOKENS), max_size=12).map("".join) | st.text(max_size=30),
)


def parse_every_way(text):
    try:
        spec = q_spec(text, COLUMNS)
    except SpecError:
        pass
    else:
        assert q_spec(str(spec), COLUMNS) == spec
    with suppress(SpecError):
        q_spec({"f": text}, COLUMNS)
    with suppress(SpecError):
        fmp_spec(0, COLUMNS, text=text)
    for keywords in {"priors": {text: "N(0, 1)"}}, {"priors": {"a": text}}, {"correlated": text}:
        with suppress(SpecError):
            q_spec("f: 1; g: 2", COLUMNS, **keywords)
    with suppress(SpecError):
        fmp_spec(text, COLUMNS)


@settings(max_examples=300)
@given(TEXTS)
def test_any_text_gives_a_spec_or_a_spec_error(text):
    parse_every_way(text)


@pytest.mark.parametrize("digits", ["9" * 5000, "0" * 5000 + "1", "²", "٣"], ids=len)
@pytest.mark.parametrize(
    "text", ["f: {}", "full {}", "x1: k={}", "x1: b{}=0", "f: {}*x1", "START = (1, a{}, 1)"]
)
def test_odd_numbers(text, digits):
    parse_every_way(text.format(digits))


AWKWARD = ["all", "k", "START", "start", "NA", "inf", "cov", "a-b", "a=b", "a:b", "x[1]", "a b"]
NAMES = st.sampled_from([*AWKWARD, *"ab01]#~*\\\"'“–\n"]) | st.text(max_size=4)


@st.composite
def modifiers(draw, items, traits):
    """A modifier for some of `items`. Without `traits`, it is for an FMP model."""
    kinds = ["family", "fixed", "label", "start", "prior"]
    kind = draw(st.sampled_from([*kinds, "k"] if traits else kinds))
    parameter = draw(st.sampled_from("abcd" if traits else ["xi", "omega", "c", "d"]))
    column = None
    if kind in ("family", "k"):
        parameter = ""
    elif parameter == "a":
        column = draw(st.sampled_from([None, *traits]))
        items = traits.get(column, items)
    elif parameter in ("b", "xi") and kind != "prior":
        column = draw(st.none() | st.integers(1, 20))
    is_share = parameter in ("c", "d")
    number = st.floats(0, 1) if is_share else st.floats(allow_nan=False, allow_infinity=False)
    values = {
        "family": st.sampled_from(["2pl", "graded", "no such"]),
        "k": st.none() | st.integers(0, 5),
        "label": NAMES.filter(bool),
        "prior": st.just(parse_prior("Beta(2, 5)" if is_share else "N(-1, 2)")),
    }
    chosen = draw(st.lists(st.sampled_from(items), min_size=1, unique=True))
    return Modifier(kind, tuple(chosen), draw(values.get(kind, number)), parameter, column)


@settings(max_examples=100)
@given(
    st.data(),
    st.lists(NAMES, min_size=1, max_size=5, unique=True),
    st.lists(NAMES.filter(fold), min_size=1, max_size=3, unique_by=fold),
)
def test_a_spec_with_modifiers_parses_back(data, columns, names):
    lists = st.lists(st.sampled_from(columns), min_size=1, unique=True)
    traits = {name: data.draw(lists) for name in names}
    items = tuple(name for name in columns if any(name in on for on in traits.values()))
    matrix = np.array([[name in on for on in traits.values()] for name in items])
    drawn = narrowed(data.draw(st.lists(modifiers(items, traits), max_size=4)), items)
    spec = QSpec(items, tuple(traits), matrix, modifiers=drawn)
    assert q_spec(str(spec), columns) == spec

    drawn = narrowed(data.draw(st.lists(modifiers(items, {}), max_size=4)), items)
    fmp = FmpSpec(items, (1,) * len(items), modifiers=drawn)
    assert fmp_spec(0, items, text=str(fmp)) == fmp
