"""Every lab runs, as a solution and as a student copy, and wrong answers get the right hints."""

import functools

import numpy as np
import pytest
from lab_statements import REDRAWN, false_statements
from scipy.special import expit

import irtmagic as irt

LABS = [1, 2, 3, 4, 5]


@pytest.fixture(scope="module")
def solved(run):
    return functools.cache(lambda number: run("solutions", number))


def assert_all_pass(done):
    assert false_statements(done) == []
    assert [check.stdout.split()[:2] for check in done.checks] == [
        ["✓", name] for name in done.lab.exercises
    ]


@pytest.mark.parametrize("number", LABS)
def test_the_solution_passes_every_check_and_bears_out_the_text(solved, number):
    assert_all_pass(solved(number))


# In s1063's Lab 2, the overlooked skill pushes the needless slope to -0.6 until it is added.
@pytest.mark.parametrize(
    ("number", "student"), [*REDRAWN.items(), (2, "s1063"), (3, "Zoë 007"), (4, "Zoë 007")]
)
def test_the_solution_serves_other_students(run, number, student):
    assert_all_pass(run("solutions", number, student, pictures=False))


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
    (1, "reliability", lambda s: 1 - s.scores.general_sd.mean(), "Square each"),
    (1, "information", lambda s: s.information / s.a, "is squared"),
    (1, "wronged", lambda s: ((s.before < 12) != (s.after < 12)).sum(), "both directions"),
    (1, "slope", lambda s: s.fit.items.a_general[s.suspect], "corrected key"),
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
    (2, "offset", lambda s: s.a2, "wins it back"),
    (2, "extra", lambda s: s.designed.n_parameters, "all of designed's"),
    (2, "gain", lambda s: -s.gain, "other way round"),
    (2, "gain", lambda s: s.comparison.difference.max(), "AIC"),
    (2, "dropped", lambda s: s.added, "Look among its 1s"),
    (2, "added", lambda s: s.added[0], "an item and a trait"),
    (2, "revised", lambda s: s.designed, "still the design's"),
    (2, "revised", lambda s: s.extended, "still 1"),
    (2, "extended", lambda s: s.revised, "one change at a time"),
    (2, "confirmed", lambda s: s.designed.bic - s.revised.bic, "first sample"),
    (2, "uneven", lambda s: s.better_at_fractions.sum(), "better at geometry too"),
    (2, "alone", lambda s: s.scores.geometry_sd.mean(), "Leave out --correlated"),
    (3, "price", lambda s: np.log(4000), "one parameter"),
    (3, "chance", lambda s: expit(s.xi + 1.5 * s.b1), "leaves out the terms"),
    (3, "liberal", lambda s: 14 - s.liberal, "leaves straight"),
    (3, "shift", lambda s: 0.0, "cancel"),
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
    (4, "easier", lambda s: -s.easier, "Mind the sign"),
    (4, "spread", lambda s: s.link.forward(1) - s.link.forward(0), "the reverse"),
    (4, "passed", lambda s: (s.totals >= 12).mean(), "last year's mark"),
    (4, "wronged", lambda s: (s.totals < 12).sum(), "everyone under 12"),
    (4, "drifted", lambda s: s.stable[0], "is stable"),
    (4, "link", lambda s: s.first_try, "still uses the anchor"),
    (4, "link", lambda s: irt.link(s.fit_b.bank, s.bank_a[s.stable]), "goes first"),
    (4, "growth", lambda s: s.link.forward(0), "other direction"),
    (4, "growth", lambda s: s.first_try.inverse(0), "drifted anchor"),
    (4, "cut", lambda s: s.percent.forward(0.6), "0 to 100"),
    (4, "fair_mark", lambda s: s.fit_b.bank.expected_score([s.cut]).sum(), "on B's scale"),
    (4, "fair_mark", lambda s: 12, "form A's mark"),
    (5, "lead", lambda s: s.lead / 18, "Use the totals"),
    (5, "widest", lambda s: (s.right.learner - s.right.native).idxmax(), "narrowest"),
    (5, "matched", lambda s: (s.right.native - s.right.learner).max(), "among all pupils"),
    (5, "grouped", lambda s: irt.fit_fmp(s.lab.responses, progress=False), "one population"),
    (5, "grouped", lambda s: irt.fit_fmp(s.lab.responses, group=s.lab.language), "--reference"),
    (5, "grouped", lambda s: s.adjusted, "leave out --anchors"),
    (5, "gap", lambda s: s.before.groupby(s.lab.language).mean().diff().iloc[1], "mean scores"),
    (5, "unfair", lambda s: [*s.unfair, s.widest], "has a wide gap"),
    (5, "unfair", lambda s: s.unfair[1:], "You lack 1"),
    (5, "crossing", lambda s: s.tests.signed.idxmin(), "all along"),
    (5, "adjusted", lambda s: s.grouped, "Name the fair ones"),
    (5, "share", lambda s: 1 - s.share, "share that remains"),
    (5, "lost", lambda s: s.tests.unsigned[s.unfair].sum(), "Use signed"),
    (5, "wronged", lambda s: (s.after[s.lab.language == "learner"] >= 0).sum(), "every learner"),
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
