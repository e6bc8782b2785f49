"""Constraints in the syntax of mirt and of lavaan."""

import pytest
from carets import assert_points_at

from irtmagic.errors import SpecError
from irtmagic.spec import q_spec

COLUMNS = ["x1", "x2", "x3", "x4"]
MIRT = "F = 1-3\nG = 3-4\n"


def said(text, **options):
    spec = q_spec(text, COLUMNS, **options)
    assert q_spec(str(spec), COLUMNS) == spec
    return "; ".join(map(str, spec.modifiers))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f =~ NA*x1 + s*x2 + -1*x3", "x2: a_f=s; x3: a_f=-1"),
        ('f =~ start(0.5)*x1 + label("s")*x1', "x1: a_f=start(0.5); x1: a_f=s"),
        ('f =~ x1 + equal("f=~x1")*x2', "x2: a_f=equal.1; x1: a_f=equal.1"),
        ('f =~ s*x1 + equal("s")*x2', "x1: a_f=s; x2: a_f=s"),
        ('f =~ s*x1 + equal("f =~ x1")*x2', "x1: a_f=s; x2: a_f=s; x1: a_f=s"),
        ('f =~ prior("normal(0,2)")*x1', "a_f[x1] ~ Normal(0, 2)"),
        ("f =~ s*x1 + t*x2 + u*x3\ns == t", "x1: a_f=s; x2: a_f=s; x3: a_f=u"),
        ("f =~ s*x1 + t*x2\n-1 == t; s == t", "x1: a_f=-1; x2: a_f=-1"),
        ("f =~ x1\nx1 | 0.5*t1 +\nu*t2 + t3", "x1: b1=0.5; x1: b2=u"),
        ("x1 + x2 | t*t1\nf =~ x1 + x2\nx1 | 0*t2; x2 | t2", "x1, x2: b1=t; x1: b2=0"),
        ('f =~ x1 + x2\nx2 | equal("x1|t1")*t1', "x2: b1=equal.1; x1: b1=equal.1"),
    ],
)
def test_lavaan(text, expected):
    assert said(text) == expected


def test_a_marker_is_noted_once_and_a_repeated_term_is_not():
    (note,) = q_spec("f =~ 1*x1 + s*x1 + x2\ng =~ 1*x3 + x4", COLUMNS).notes
    assert "variance stays 1" in note
    assert not q_spec("f =~ 0*x1 + x2 + x3 + x4", COLUMNS).notes


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CONSTRAIN = (1,2-3, a1)\n(3-4,\na2\n)", "x1, x2, x3: a_F=equal.1; x3, x4: a_G=equal.2"),
        ("CONSTRAIN = (1, 4, a1, a2)", "x1: a_F=equal.1; x4: a_G=equal.1"),
        ("CONSTRAIN = (3, a1, a2)", "x3: a_F=equal.1; x3: a_G=equal.1"),
        ("CONSTRAIN = (1-2, d), (2-3, d)", "x1, x2: b=equal.1; x2, x3: b=equal.1"),
        ("x1: b=equal.1\nCONSTRAIN = (x1, x2, g)", "x1: b=equal.1; x1, x2: c=equal.2"),
        ("START = (1, d, 1.5), (4, u, .9)", "x1: b=start(-1.5); x4: d=start(0.9)"),
        ("FIXED = (2, a1)\nSTART = (2-3, a1, 2)", "x2: a_F=2; x3: a_F=start(2)"),
        ("START = (1, d2, -1), (2, d2, 0)\nFIXED = (1-2, d2)", "x1: b2=1; x2: b2=0"),
    ],
)
def test_mirt(text, expected):
    assert said(MIRT + text) == said(MIRT + text, add_global=True) == expected


def test_mirts_later_intercepts_are_marked():
    spec = q_spec("START = (1, d1, 1), (1, d2, 0)", COLUMNS)
    assert [modifier.from_mirt for modifier in spec.modifiers] == [False, True]


@pytest.mark.parametrize(
    ("text", "marked", "says"),
    [
        ("f =~ x1\n\ng =~ c(a,b)*x2", "c(a,b)", "groups"),
        ('f =~ x1\n\ng =~ equal("h=~x1")*x2', "h=~x1", "no parameter or label"),
        ('f =~ x1\n\ng =~ prior("nomral(0,1)")*x2', "nomral", "Did you mean 'Normal'"),
        ("f =~ s*x1\n\ns == t", "t", "no parameter has the label"),
        ("f =~ s*x1\n\ns == 2*s", "2*s", "only a label or a number"),
        ("f =~ s*x1\ns == 1\ns == 2", "s == 2", "equals 1 already"),
        ("f =~ x1\n\nx1 | 0*u1", "u1", "no threshold"),
        ("f =~ x1\n\nx2 | 0*t1", "x2", "no trait uses"),
        (MIRT + "FIXED = (1, a1)", "(1, a1)", "START line"),
        (MIRT + "START = (1, a1)", "(1, a1)", "(1-5, a1, 1.5)"),
        (MIRT + "START = (1, g, 2)", "(1, g, 2)", "between 0 and 1"),
        (MIRT + "START = (1, a2, 1)", "a2", "not on the trait 'G'"),
        (MIRT + "START = (1, a3, 1)", "a3", "the model has 2"),
        (MIRT + "CONSTRAIN = (1-2, ak1)", "ak1", "not a parameter"),
        (MIRT + "CONSTRAIN = (1-3, a1, a2)", "(1-3, a1, a2)", "3 items and 2 parameters"),
        (MIRT + "CONSTRAIN = (1, a1)", "(1, a1)", "only one"),
        (MIRT + "CONSTRAIN = (1, a1, d)", "(1, a1, d)", "only another d"),
        (MIRT + "CONSTRAIN = (1-2, a1", "(", "never closed"),
        (MIRT + "CONSTRAIN [g2] = (1-2, a1)", "CONSTRAIN [g2]", "one group"),
    ],
)
def test_mistakes_point_at_their_place(text, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(text, COLUMNS)
    assert_points_at(caught.value, "line 3: ", marked, says)
