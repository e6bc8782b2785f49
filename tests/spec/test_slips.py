"""Lines that were meant as something else."""

import pytest
from carets import assert_points_at

from irtmagic.errors import SpecError
from irtmagic.spec import fmp_spec, q_spec

ITEMS = ["E1", "E2", "E3", "E4"]
LISTS = "f: E1 E2\ng: E3 E4\n"
GRID = "f g\nE1 1 0\nE2 1 0\nE3 0 1\nE4 0 1\n"


@pytest.mark.parametrize("model", [LISTS, GRID])
@pytest.mark.parametrize(
    ("line", "marked", "says"),
    [
        ("correlation: all", "correlation", "'correlate: all'"),
        ("correlations: all", "correlations", "'correlate: all'"),
        ("corelate: all", "corelate", "'correlate: all'"),
        ("Corr = all", "Corr", "'correlate: all'"),
        ("covariances: none", "covariances", "'correlate: none'"),
        ("correlate traits: all", "correlate traits", "'correlate: all'"),
        ("correlation: f*g", "correlation", "'correlate: f*g'"),
        ("correlate all", "correlate all", "colon is missing"),
        ("correlate f*g", "correlate f*g", "colon is missing"),
        ("method=ml", "method=ml", "first line as --method ml"),
        ("method ml", "method ml", "first line as --method ml"),
        ("family: graded", "family: graded", "first line as --family graded"),
        ("add_global=True", "add_global=True", "first line as --add-global."),
        ("--method ml", "--method ml", "first line as --method ml"),
    ],
)
def test_a_setting_never_becomes_a_trait(model, line, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(model + line, ITEMS)
    assert_points_at(caught.value, f"line {model.count('\n') + 1}: ", marked, says)


@pytest.mark.parametrize(
    "line", ["correlation: E1 E3", '"correlation": all', "method: E1 E3", "core: all", "q: 1 3"]
)
def test_such_words_still_name_traits(line):
    assert len(q_spec(LISTS + line, ITEMS).traits) == 3


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("grammar E1 E2\nwords E3 E4", "grammar"),
        ("grammar E1-E4", "grammar"),
        ("F1 1, 2\nF2 3, 4", "F1"),
        ("plane geometry E1 E2\nwords: E3 E4", "plane geometry"),
    ],
)
def test_a_forgotten_colon(text, name):
    with pytest.raises(SpecError) as caught:
        q_spec(text, ITEMS)
    assert_points_at(caught.value, "line 1: ", name, f"write '{name}:'")


@pytest.mark.parametrize("trait", ["method", "correlation"])
def test_a_mistyped_item_of_such_a_trait_is_what_the_error_names(trait):
    with pytest.raises(SpecError, match="there is no item 'E33'"):
        q_spec(f"{LISTS}{trait}: E1 E33", ITEMS)


def test_an_option_in_the_body_of_fmp():
    with pytest.raises(SpecError, match="first line as --method nuts"):
        fmp_spec(0, ITEMS, text="all: k=1\nmethod=nuts")
