"""Fixed, equal and start values, and a family, k and priors by item, in our own syntax."""

import numpyro.distributions as dist
import pytest
from carets import assert_points_at

from irtmagic.errors import SpecError
from irtmagic.spec import Modifier, family_modifiers, fmp_spec, is_setting, parse_prior, q_spec
from irtmagic.spec.priors import read_priors
from irtmagic.spec.source import statements

COLUMNS = [f"E{n}" for n in range(1, 8)]
TRAITS = "f: E1-E3\nmy trait: E3 E4 E6\n"  # E5 and E7 are left out


def said(spec):
    return "; ".join(map(str, spec.modifiers))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("E1-E2: family=3PL, c=0.2", "E1, E2: family=3pl; E1, E2: c=0.2"),
        ("E1: k=2 b=-1e-3", "E1: k=2; E1: b=-0.001"),
        ("E1: c=g,\nb=1", "E1: c=g; E1: b=1"),
        ("E1: c=g; b=1", "E1: c=g; E1: b=1"),
        ("E1:\n  c=g\n  b=1", "E1: c=g; E1: b=1"),
        ("4: k=auto", "E4: k=auto"),
        ("E2: b2=−0.5, a=start(1)", "E2: b2=-0.5; E2: a=start(1)"),
        ('E3: a_F=1, "a_my trait"=s', 'E3: a_f=1; E3: "a_my trait"=s'),
        ('E1: b="1"', 'E1: b="1"'),
        ("E4-E7: d=1", "E4, E6: d=1"),
        ("all: k=1\nE2: k=0", "E1, E2, E3, E4, E6: k=1; E2: k=0"),
        ("a[E1-E2] ~ N(0, 1)\nE1: b=0", "a[E1, E2] ~ Normal(0, 1); E1: b=0"),
        ("a_f ~ N(0, 1)", "a_f[E1, E2, E3] ~ Normal(0, 1)"),
        ("\"a_my trait\" ['E4', 6] ~ N(0, 1)", '"a_my trait"[E4, E6] ~ Normal(0, 1)'),
        ("scoring[1] ~ N(0, 1)", "scoring[E1] ~ Normal(0, 1)"),
    ],
)
def test_item_lines_go_with_any_q(text, expected):
    spec, frame = q_spec(TRAITS + text, COLUMNS), q_spec(TRAITS, COLUMNS).frame
    assert said(spec) == expected
    assert all(map(is_setting, statements(text)))
    assert q_spec(str(spec), COLUMNS) == q_spec(spec, COLUMNS) == spec
    assert q_spec(frame, COLUMNS, settings=text) == spec
    assert q_spec(frame.to_csv() + text, COLUMNS) == spec
    assert q_spec(f"{text}\n{frame.to_csv()}", COLUMNS) == spec


def test_the_fields_of_a_modifier():
    spec = q_spec("E2: b2=0.5\nf: 1*E1 E2", COLUMNS)
    assert spec.modifiers == (
        Modifier("fixed", ("E2",), 0.5, "b", 2),
        Modifier("fixed", ("E1",), 1.0, "a", "f"),
    )
    assert_points_at(spec.modifiers[1].source.error("no"), "line 2: ", "1*E1", "no")
    assert len({spec, q_spec("f: E1 E2", COLUMNS)}) == 2


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("1*E1 s*E2 s*E3", "E1: a_f=1; E2: a_f=s; E3: a_f=s"),
        ("s*E1-E2 E3", "E1, E2: a_f=s"),
        ("E1 -0.5*E2, -1e+2*3", "E2: a_f=-0.5; E3: a_f=-100"),
        ("1-2 start(1.2)*s*E3", "E3: a_f=start(1.2); E3: a_f=s"),
    ],
)
def test_modifiers_in_trait_lists(listed, expected):
    spec = q_spec(f"f: {listed}", COLUMNS[:3])
    assert (said(spec), spec.items, spec.notes) == (expected, ("E1", "E2", "E3"), ())
    assert q_spec({"f": [listed]}, COLUMNS[:3]) == spec


def test_names_that_look_like_modifiers_keep_their_meaning():
    assert not q_spec({"f": ["1*E1"]}, ["E1", "1*E1"]).modifiers
    assert q_spec("f: b=1 b=2", ["b=1", "b=2"]).items == ("b=1", "b=2")
    assert q_spec("Solve: x=y\tg\nE1\t1\t0\nE2\t0\t1", COLUMNS).traits == ("Solve: x=y", "g")
    assert q_spec("f\tg\nA: x=1\t1\t0\nA: x=2\t0\t1", ["A: x=1", "A: x=2"]).traits == ("f", "g")


@pytest.mark.parametrize(
    ("text", "marked", "says"),
    [
        ("E1: famly=3pl", "famly", "Did you mean 'family'"),
        ("E1: xi=0", "xi", "no parameter 'xi'"),
        ("E1: b0=0", "b0", "The first is b1"),
        ("E1: b=inf", "inf", "finite"),
        ("E1: b=start(1e999)", "1e999", "finite"),
        ("E1: b=0,5", "0,5", "one value"),
        ("E1: c=0,1", "c=0,1", "a decimal has a point"),
        ("E1: family 3pl", "family 3pl", "family=3pl"),
        ("a[1:3] ~ N(0, 1)", ":", "a[1-5]"),
        ("E1: b=2*s", "2*s", "not understood"),
        ("E1: a=free", "free", "not a value"),
        ("E1: c=20", "c=20", "between 0 and 1"),
        ("E1: d=start(-1)", "d=start(-1)", "between 0 and 1"),
        ("E1: k=6", "6", "at most"),
        ("E1: b=, c=0", "=", "a value after it"),
        ("E4: a_f=1", "a_f", "'E4' is not on the trait 'f'"),
        ("E1: a_g=1", "a_g", "no trait 'g'"),
        ("E1, E5: b=0", "E5", "no trait uses"),
        ("1-2: family=2pl; 2-3: family=3pl", "2-3", "'E2' has another family"),
        ("g: E1*E2", "E1", "is an item"),
        ("g: E1-2*E3", "E1-2", "range or a negative"),
        ("g: E1 s*", "*", "a name after it"),
        ("s == t", "s == t", "one label"),
        ("a[E9] ~ N(0, 1)", "E9", "no item 'E9'"),
        ("a[] ~ N(0, 1)", "a[]", "empty"),
        ("a[E1 ~ N(0, 1)", "a[E1", "written like"),
        ("a_f[E4] ~ N(0, 1)", "a_f[E4]", "not on the trait"),
        ("b2[E1] ~ N(0, 1)", "b2", "all of an item's steps"),
        ("correlation[E1] ~ LKJ(1)", "correlation[E1]", "no item"),
        ("d[E1] ~ N(0, 1)", "N(0, 1)", "between 0 and 1"),
        ("offset ~ HalfNormal(1)", "HalfNormal(1)", "negative or positive"),
    ],
)
def test_mistakes_point_at_their_place(text, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(TRAITS + text, COLUMNS)
    assert_points_at(caught.value, "line 3: ", marked, says)


def test_an_added_global_trait_has_slopes_too():
    assert said(q_spec(TRAITS + "E6: a_global=1", COLUMNS, add_global=True)) == "E6: a_global=1"


def test_priors_by_item_in_the_argument():
    given = {"a[E1-E2]": dist.Weibull(1.0, 2.0), "a_my trait": "N(0, 1)", "b": "N(0, 2)"}
    spec = q_spec(TRAITS, COLUMNS, priors=given)
    assert said(spec) == 'a[E1, E2] ~ Weibull(...); "a_my trait"[E3, E4, E6] ~ Normal(0, 1)'
    assert spec.priors == read_priors([], given, ["b"]) == {"b": parse_prior("N(0, 2)")}
    again = q_spec(spec, COLUMNS, priors={"a[E2]": "HalfNormal(1)"})
    assert [m.items for m in again.modifiers] == [("E1",), ("E3", "E4", "E6"), ("E2",)]
    paper = q_spec("b[E1] ~ N(0, 3)", COLUMNS, priors="paper")
    assert (list(paper.priors), said(paper)) == (["a", "b"], "b[E1] ~ Normal(0, 3)")


def test_without_narrows_modifiers_to_a_spec_that_still_parses():
    spec = q_spec("1-3: family=2pl\n1-2: family=3pl\nE3: b=0", COLUMNS).without(["E3"])
    assert said(spec) == "E1, E2: family=3pl"
    assert q_spec(str(spec), COLUMNS) == spec


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        (None, True),
        ("full 2", True),
        ("E1: b=0", True),
        ("f: E1; g: s*all", True),
        ({"f": ["all"]}, True),
        ("f: 1-7\nall: k=1", False),
        ([[1]] * 7, False),
    ],
)
def test_uses_all(q, expected):
    assert q_spec(q, COLUMNS).uses_all is expected


def test_fmp_modifiers():
    text = "all: 1\nE1: family=graded, k=2, xi2=0\nτ[E2] ~ N(0, 1)\nE2-E3: omega=w"
    spec = fmp_spec(0, COLUMNS[:3], text=text)
    assert spec.k == (2, 1, 1)
    assert said(spec) == "E1: family=graded; E1: xi2=0; tau[E2] ~ Normal(0, 1); E2, E3: omega=w"
    assert fmp_spec(0, COLUMNS[:3], text=str(spec)) == spec
    assert said(spec.without(["E1", "E2"])) == "E3: omega=w"
    for name in "a", "b1":
        with pytest.raises(SpecError, match=r"slope at zero is exp\(omega\)"):
            fmp_spec(0, COLUMNS, text=f"E1: {name}=1")


def test_a_family_by_item_as_a_keyword():
    first, second = family_modifiers({"E1-E3": "3PL", ("E2", 3): "any"}, COLUMNS)
    assert first == Modifier("family", ("E1", "E2", "E3"), "3pl")
    assert (second.items, second.source.text) == (("E2", "E3"), "any")
    with pytest.raises(SpecError, match="'E2' has another family"):
        family_modifiers({"1-2": "2pl", "2-3": "3pl"}, COLUMNS)
    with pytest.raises(SpecError, match="must be a name"):
        family_modifiers({"E1": 3}, COLUMNS)
