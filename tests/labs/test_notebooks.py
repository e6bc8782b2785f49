"""Every lab runs, as a solution and as a student copy, and wrong answers get the right hints."""

import functools

import numpy as np
import pytest
from scipy.special import expit

import irtmagic as irt

LABS = [1, 2, 3, 4]


@pytest.fixture(scope="module")
def solved(run):
    return functools.cache(lambda number: run("solutions", number))


def assert_all_pass(done):
    assert [check.stderr for check in done.checks if check.stderr] == []
    assert [check.stdout.split()[:2] for check in done.checks] == [
        ["✓", name] for name in done.lab.exercises
    ]


@pytest.mark.parametrize("number", LABS)
def test_the_solution_passes_every_check(solved, number):
    assert_all_pass(solved(number))


@pytest.mark.parametrize("number", LABS)
def test_the_solution_serves_another_student(run, number):
    assert_all_pass(run("solutions", number, "Zoë 007", pictures=False))


@pytest.mark.parametrize("number", LABS)
def test_a_student_copy_fails_every_check_politely(run, number):
    done = run("labs", number, "s1234567", pictures=number == 2)  # its pictures use an answer
    assert len(done.checks) == len(done.lab.exercises)
    for check in done.checks:
        assert check.stdout == ""
        assert check.stderr.startswith("✗ ")
        assert check.stderr.count("\n") == 1


def test_without_an_id_the_checks_ask_for_one(run):
    done = run("labs", 4, pictures=False)
    assert {check.stderr.split(": ")[1][:11] for check in done.checks} == {"Put your ID"}


def ml(s, q, correlated=True):
    return irt.fit_qmatrix(s.lab.responses, q, correlated=correlated, method="ml", progress=False)


def with_cell(q, cell, value):
    q = q.copy()
    q.loc[cell] = value
    return q


def third_letter(s):
    return min(set("ABCD") - {s.key[s.suspect], s.lab.key[s.suspect]})


SLIPS = [
    (1, "total", lambda s: s.total / 20, "proportion"),
    (1, "total", lambda s: s.lab.answers.loc["P1"] == s.lab.key, "one number"),
    (1, "easiest", lambda s: s.statistics["mean"].idxmin(), "fewest get right"),
    (1, "easiest", lambda s: s.statistics["mean"].max(), "name in quotes, not a number"),
    (1, "suspect", lambda s: s.statistics.item_rest.nsmallest(2).index[1], "weak"),
    (1, "key", lambda s: s.lab.key, "still the printed key"),
    (1, "key", lambda s: with_cell(s.key, s.suspect, third_letter(s)), "wrong letter"),
    (1, "key", lambda s: with_cell(s.key, "Q1", "X"), "You changed 'Q1'"),
    (1, "key", lambda s: with_cell(s.key, "q1", "A"), "capitals"),
    (1, "difficulty", lambda s: s.b, "b itself"),
    (1, "difficulty", lambda s: -s.b / s.a, "sign"),
    (1, "chance", lambda s: expit(s.a * (-2 - s.b)), "not a·(θ − b)"),
    (1, "chance", lambda s: -2 * s.a - s.b, "the logit."),
    (1, "margin", lambda s: s.margin / 1.96, "68%"),
    (1, "undecided", lambda s: (s.scores.general_upper > 0).sum(), "includes the clear passes"),
    (2, "designed", lambda s: s.one, "a line each"),
    (2, "designed", lambda s: ml(s, s.designed.spec.frame, False), "correlate: all"),
    (2, "designed", lambda s: ml(s, s.designed.spec.frame.drop("M5")), "leaves out 'M5'"),
    (
        2,
        "designed",
        lambda s: ml(s, with_cell(s.designed.spec.frame, ("M4", "equations"), 0)),
        "Read M4 again: it needs a skill",
    ),
    (2, "chance", lambda s: expit(1.5 * s.a1 + 0.5 * s.a2 - s.b), "is negative"),
    (2, "gain", lambda s: -s.gain, "other way round"),
    (2, "gain", lambda s: s.comparison.difference.max(), "AIC"),
    (2, "dropped", lambda s: s.added, "Look among its 1s"),
    (2, "added", lambda s: s.added[0], "an item and a trait"),
    (2, "revised", lambda s: s.designed, "still the design's"),
    (2, "revised", lambda s: ml(s, with_cell(s.q, s.dropped, 1)), "still 1"),
    (3, "worst", lambda s: s.misfit.p.idxmax(), "fits best"),
    (3, "bent", lambda s: s.bent[:1], "You lack"),
    (3, "bent", lambda s: s.misfit.index, "AIC"),
    (3, "chosen", lambda s: s.straight, "No item is bent"),
    (3, "chosen", lambda s: s.wiggly, "other data than lab.responses"),
    (3, "extra", lambda s: 28, "adds two"),
    (3, "error", lambda s: s.error * 14, "take the mean"),
    (3, "tamed", lambda s: s.wiggly, "--method"),
    (3, "missed", lambda s: s.bent, "Those are the bent items"),
    (4, "anchors", lambda s: s.lab.form_a.columns, "one form only"),
    (4, "fit_b", lambda s: s.fit_a, "all of lab.form_b"),
    (4, "drifted", lambda s: s.stable[0], "is stable"),
    (4, "link", lambda s: s.first_try, "still uses the anchor"),
    (4, "link", lambda s: irt.link(s.fit_b.bank, s.bank_a[s.stable]), "goes first"),
    (4, "growth", lambda s: s.link.forward(0), "other direction"),
    (4, "growth", lambda s: s.first_try.inverse(0), "drifted anchor"),
    (4, "cut", lambda s: s.percent.forward(0.6), "0 to 100"),
    (4, "fair_mark", lambda s: s.fit_b.bank.expected_score([s.cut]).sum(), "on B's scale"),
    (4, "fair_mark", lambda s: 12, "form A's mark"),
]


@pytest.mark.parametrize(("number", "exercise", "slip", "hint"), SLIPS)
def test_a_typical_slip_gets_its_hint(solved, number, exercise, slip, hint):
    done = solved(number)
    assert hint in done.lab.hint(exercise, slip(done))


@pytest.mark.parametrize("number", LABS)
def test_an_answer_of_any_kind_gets_a_hint_that_keeps_the_secret(solved, number):
    done = solved(number)
    odd = [None, "", "Z9", np.nan, 1e9, [[1], [1, 2]], (1, 2), {}, np.eye(2), len, done.lab]
    for exercise in done.lab.exercises:
        right = getattr(done, exercise)
        for answer in odd:
            hint = done.lab.hint(exercise, answer)
            assert hint
            assert not (isinstance(right, float) and f"{right:.2f}" in hint)


def test_rounded_numbers_and_lower_case_names_pass(solved):
    done = solved(1)
    assert done.lab.hint("difficulty", round(done.difficulty, 2)) == ""
    assert done.lab.hint("margin", 2 * done.margin / 1.96) == ""
    assert done.lab.hint("suspect", done.suspect.lower()) == ""
