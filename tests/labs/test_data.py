"""A student's data depend on their ID and on nothing else."""

import hashlib

import pytest
from lab_statements import REDRAWN
from scipy import stats

import irtmagic as irt
from irtmagic import labs
from irtmagic.labs.draws import Draws

DATA = {1: "answers", 2: "responses", 3: "responses", 4: "form_b", 5: "responses"}
DIGESTS = ["b760ed981fdf", "db0b908485dd", "2f8f419fbf7c", "3df3c75f3563", "1d2c6188c7ce"]
REDRAWN_DIGESTS = ["4eb68d9916a3", "2bbd8c685d08", "5c0fb3fe885e"]


def digest(number, student):
    data = getattr(labs.start(number, student), DATA[number])
    return hashlib.sha256(data.to_csv(lineterminator="\n").encode()).hexdigest()[:12]


def test_the_data_are_those_of_earlier_releases():
    """Work that was done on one installation is graded on another."""
    assert [digest(number, "s1234567") for number in DATA] == DIGESTS


@pytest.mark.parametrize(("number", "student"), REDRAWN.items())
def test_a_sample_that_contradicts_the_text_is_drawn_again(number, student, monkeypatch):
    kept = digest(number, student)
    monkeypatch.setattr(type(labs.start(number, student)), "_shows_the_lesson", lambda _: True)
    assert digest(number, student) != kept == REDRAWN_DIGESTS[number - 1]


def test_only_the_letters_of_an_id_matter():
    assert digest(1, " Zoë ") == digest(1, "ZOE\u0308") != digest(1, "Zoe")
    assert digest(1, 1234) == digest(1, "1234")


def test_draws_have_their_distributions():
    draws = Draws("any text")
    first, second = draws.normal(5000), draws.normal(5000)
    assert stats.kstest(first, "norm").pvalue > 0.01
    assert stats.pearsonr(first, second).pvalue > 0.01
    assert set(draws.integers(4, 100)) == {0, 1, 2, 3}


def test_editing_the_data_does_not_move_the_answers():
    lab = labs.start(1, "s1234567")
    total = (lab.answers.loc["P1"] == lab.key).sum()
    lab.key[:], lab.answers.loc["P1"] = "A", "A"
    assert lab.hint("total", total) == ""


def test_a_variable_that_was_never_set_is_unanswered(capsys):
    labs.start(1, "s1234567").check("easiest")
    assert "No answer yet" in capsys.readouterr().err


def test_unknown_labs_and_exercises_are_named():
    with pytest.raises(irt.SpecError, match="no lab 6"):
        labs.start(6, "s1234567")
    with pytest.raises(irt.SpecError, match="Did you mean 'easiest'"):
        labs.start(1, "s1234567").check("easyest")
