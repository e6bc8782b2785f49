"""Trait lists, and the syntax of mirt and lavaan."""

import pytest
from carets import assert_points_at

from irtmagic.errors import SpecError
from irtmagic.spec import q_spec

COLUMNS = [f"E{n}" for n in range(1, 21)]


def loadings(text, columns=COLUMNS):
    frame = q_spec(text, columns).frame
    return {trait: " ".join(frame.index[frame[trait] == 1]) for trait in frame}


@pytest.mark.parametrize(
    "text",
    [
        "f: E1 E2 E3 E5\ng: E4 E5",
        "f: E1-E3, E5,\ng: E4,E5,",
        "f: 1-3, 5; g: 4 5",
        "f: E1-3 e5\ng: e4 - E5",
        "\ufefff:\xa0E1–E3\xa0E5\r\ng: “E4” ‘E5’\r\n",
        "# a model\n\n  f: E1 E2  # the first two\n     E3 E5\n  g: E4 E5#and so on",
        "f: E1, E2,\nE3, E5\ng:\n  E4\n  E5",
        "f:\tE1\tE2\tE3\tE5\ng:\tE5\tE4",
        "F = 1-3,5\nG = 4,5".lower(),
        "f = E1-E3,\n    E5\ng = 4-5",
        "f =~ E1 + E2 + E3 + E5\ng =~ E4 + E5",
        "f =~ NA*E1 + E2 +\n E3\ng =~ E4\n+ E5 ! a comment\nf =~ E5\nf ~~ 1*f",
    ],
)
def test_ways_to_write_one_model(text):
    assert loadings(text) == {"f": "E1 E2 E3 E5", "g": "E4 E5"}


@pytest.mark.parametrize(
    ("columns", "listed", "expected"),
    [
        (["q-1", "q-2", "q-3", "q-4"], "q-1-q-2 q-4", "q-1 q-2 q-4"),
        (["a", "b", "c", "a-c"], "a-c", "a-c"),
        (["a", "b", "c", "a-c"], '"a"-"c"', "a b c"),
        (["Item 1", "Item 2", "Item 3"], "Item 1, item 3", "Item 1 Item 3"),
        (["Item 1", "Item 2", "Item 3"], "Item 2-Item 3", "Item 2 Item 3"),
        (["Item 1", "Item 2", "Item 3"], "'Item 1' `Item 2`", "Item 1 Item 2"),
        (["1.a", "1.b", "2.a"], "1.a-1.b", "1.a 1.b"),
        (["3", "1", "2"], "1-2", "1 2"),
        (["x", "X", "y"], "X Y", "X y"),
        (["z", "m", "a"], "z-m", "z m"),
        (["all", "b"], "all", "all"),
        (["a", "b"], "all", "a b"),
        (["Q#1", "don't", "Q(2)"], "Q#1 don’t Q(2) # three", "Q#1 don't Q(2)"),
    ],
)
def test_awkward_item_names(columns, listed, expected):
    assert loadings(f"my trait: {listed}", columns) == {"my trait": expected}


def test_a_position_among_numbered_items_is_reported():
    spec = q_spec("f: 2, 102", ["101", "103", "102"])
    assert spec.items == ("103", "102")
    assert "read as a position: the item '103'" in spec.notes[0]


def test_an_error_has_the_line_carets_and_a_suggestion():
    with pytest.raises(SpecError) as caught:
        q_spec("lexical: E3\ncohesive: E1 E2 E81 E17", COLUMNS)
    assert str(caught.value) == (
        "line 2: there is no item 'E81'. Did you mean 'E18'?\n"
        "    cohesive: E1 E2 E81 E17\n"
        "                    ^^^"
    )


@pytest.mark.parametrize(
    ("text", "line", "marked", "says"),
    [
        ("f:\tE1\tE99", 1, "E99", "no item 'E99'"),
        ("f: E1,\n   E2, X", 2, "X", "no item 'X'"),
        ("f: E1-E99", 1, "E99", "no item 'E99'"),
        ("f: E9-E5", 1, "E9-E5", "Did you mean 'E5-E9'"),
        ("f: E9-", 1, "E9-", "no end"),
        ("f: 0-4", 1, "0", "from 1 to 20"),
        ("f: 1-21", 1, "21", "from 1 to 20"),
        ("f: 1:5", 1, ":", "q5-q9"),
        ('f: "E1', 1, '"', "never closed"),
        ("f: E1\ng:", 2, "g", "has no item"),
        ("f: E1\nF: E2", 2, "F", "'f' already"),
        ("f: E1\nf_sd: E2", 2, "f_sd", "clash"),
        ("f: E1\ng E2 E3", 2, "g", "a colon must follow"),
        ("f E1\ng: E2 E3", 1, "f", "a colon must follow"),
        (": E1", 1, ": E1", "expected a trait"),
        ("ful 3", 1, "ful 3", "Did you mean 'full 3'"),
        ("full 31", 1, "full 31", "1 to 30"),
        ("bifactor", 1, "bifactor", "--bifactor"),
        ("F = 1-5\nPRIOR = (1-5, a1, lnorm, 0, 1)", 2, "PRIOR", "a[E1-E5] ~ LogNormal"),
        ("F = 1-5\nMEAN [g2] = F", 2, "MEAN [g2]", "cannot be fitted"),
        ("F = 1-5\nG = 6\nCOV [g2] = F*G", 3, "COV [g2]", "one group"),
        ("F = 1-5\n(F*F) = 1-5", 2, "(F*F)", "products"),
        ("F = 1-5\nCOV = F*F", 2, "F*F", "variance"),
        ("f =~ E1 ++ E5", 1, "f =~ E1 ++ E5", "x1-x5"),
        ("f =~ E1:E2", 1, ":", "does not belong"),
        ("f =~ E1 + E2\nE1 ~~ E2", 2, "E1 ~~ E2", "residual"),
        ("f =~ E1\ng =~ E2\nf ~ g", 3, "f ~ g", "regressions"),
        ("a =~ E1\nb =~ E2\na ~ b", 3, "a ~ b", "regressions"),
        ("f =~ E1\nE1 ~ 1", 2, "E1 ~ 1", "intercepts"),
        ("f =~ E1\nx := a*b", 2, "x := a*b", "defined parameters"),
        ("f <~ E1 + E2", 1, "f <~ E1 + E2", "composites"),
        ("f =~ E1\ng =~ E2\nh =~ f + g", 3, "f", "higher-order"),
        ("f =~ E1\ng =~ E2\nf ~~ 0.5*g", 3, "0.5*g", "either estimated"),
        ("f =~ E1\nf ~~ f", 2, "f", "variance"),
        ("f + g =~ E1", 1, "f + g", "one trait"),
        ("group: 1\nf =~ E1", 1, "group: 1", "groups"),
        ("f =~ E1\ng: E2", 2, "g: E2", "=~ too"),
        ("model <- '\nf =~ E1\n'", 1, "model <- '", "R code"),
        ("verbal: 1\nspeed: 2\ncorrelate: verbal*sped", 3, "sped", "Did you mean 'speed'"),
        ("f: 1\ng: 2\ncorrelate: f", 3, "f", "partner"),
        ("f: 1\ng: 2\ncorrelate:", 3, "correlate:", "say which"),
        ("f: 1\ng: 2\ncorrelate: all\ncorrelate: none", 4, "none", "Keep one"),
    ],
)
def test_mistakes_point_at_their_place(text, line, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(text, COLUMNS)
    assert_points_at(caught.value, f"line {line}: ", marked, says)


@pytest.mark.parametrize(("typed", "columns"), [("Item 9", "Item 1"), ("q-9", "q-1")])
def test_a_mistyped_name_of_several_words_is_quoted_whole(typed, columns):
    with pytest.raises(SpecError, match=f"no item '{typed}'. Did you mean '{columns}'"):
        q_spec(f"f: {typed}", [columns])


@pytest.mark.parametrize(
    ("sign", "lines", "expected"),
    [
        (":", "", []),
        ("=", "", []),
        ("=~", "", [(0, 1), (0, 2), (1, 2)]),
        (":", "correlate: all", [(0, 1), (0, 2), (1, 2)]),
        (":", "correlate: h*f", [(0, 2)]),
        (":", "correlate: f, g", [(0, 1)]),
        (":", "correlate: f with g, g h", [(0, 1), (1, 2)]),
        (":", "correlate: f*g\ncorrelate: g*h", [(0, 1), (1, 2)]),
        ("=", "COV = f*g*h", [(0, 1), (0, 2), (1, 2)]),
        ("=", "COV = f*g,\n  f*h", [(0, 1), (0, 2)]),
        ("=~", "f ~~ 0*g", [(0, 2), (1, 2)]),
        ("=~", "f ~~ 0*g + 0*h", [(1, 2)]),
        ("=~", "f + g ~~ 0*h", [(0, 1)]),
        ("=~", "correlate: none\nf ~~ h", [(0, 2)]),
    ],
)
def test_correlations(sign, lines, expected):
    text = f"f {sign} E1\ng {sign} E2\nh {sign} E3\n{lines}"
    assert list(q_spec(text, COLUMNS).correlated) == expected
