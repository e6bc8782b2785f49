"""What each lab's text and model answers say about the data, tested on its solution's variables.

The tests try a few IDs, and ``benchmarks/labs.py`` as many as it is asked to.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import irtmagic as irt

PICTURES = re.compile(r"^.*(\.plot\b|--interactive|prior_predictive).*$", re.MULTILINE)

# By lab, an ID whose first sample would contradict the text.
REDRAWN = {1: "s1992", 2: "s1197", 3: "s1170"}

type Statements = Iterator[tuple[str, bool]]


def run_lab(
    shell: InteractiveShell, path: Path, student: str | None = None, pictures: bool = True
) -> SimpleNamespace:
    """Run a lab, no cell of which may raise. Gives its variables and what its checks printed."""
    shell.reset()
    checks = []
    for cell in nbformat.read(path, as_version=4).cells:
        if cell.cell_type != "code":
            continue
        source = cell.source if pictures else PICTURES.sub("", cell.source)
        if student and source.startswith("student ="):
            source = f"student = {student!r}"
        with capture_output() as printed:
            shell.run_cell(source).raise_error()
        if source.startswith("lab.check"):
            checks.append(printed)
    shell.run_cell("import matplotlib.pyplot; matplotlib.pyplot.close('all')")
    return SimpleNamespace(**shell.user_ns, checks=checks)


def false_statements(solved: SimpleNamespace) -> list[str]:
    """The checks that refuse the solution, and the statements that its data contradict."""
    statements = [scoring, q_matrix, curves, linking, fairness][solved.lab.number - 1]
    refusals = [check.stderr.strip() for check in solved.checks if check.stderr]
    return refusals + [text for text, holds in statements(solved) if not holds]


def scoring(s: SimpleNamespace) -> Statements:
    item_rest = s.statistics.item_rest.sort_values()
    weak = item_rest.index[1]
    yield "only the miskeyed item has a negative item_rest", item_rest.iloc[0] < 0 < item_rest[weak]
    yield "two items stand out", item_rest.iloc[2] - item_rest[weak] > 0.05
    by_option = s.totals.groupby(s.lab.answers.Q1).mean()
    yield "the ablest choose Q1's printed key", by_option.idxmax() == s.lab.key.Q1
    yield "the flag names the right option", s.key[s.suspect] in s.statistics.flag[s.suspect]
    yield "the weak item has the smallest slope", s.fit.items.a_general.idxmin() == weak
    information = s.fit.bank.information([0.0])[0]
    yield (
        "the weak item has the least information at 0",
        s.fit.bank.names[information.argmin()] == weak,
    )
    yield "the information is the bank's", np.isclose(s.information, information[0])
    yield "the wrong key failed some people", s.wronged > 0
    yield "the miskeyed item's slope is negative", s.slope < 0
    agreement = s.misled.scores().general.corr(s.scores.general)
    yield "the wrong key does little harm to the scores", agreement > 0.98


def q_matrix(s: SimpleNamespace) -> Statements:
    yield "BIC clearly prefers three traits to one", s.gain > 10
    yield "the added cell lowers BIC", s.extended.bic < s.designed.bic - 10
    pair = s.designed.spec.frame.loc[s.added[0]].idxmax(), s.added[1]
    before, after = (fit.correlation.loc[pair] for fit in (s.designed, s.extended))
    yield "the overlooked skill inflates the correlation", before > after + 0.03
    yield "BIC falls when the needless cell is cleared", s.revised.bic < s.extended.bic
    yield "its slope is near zero", abs(s.slopes[s.dropped]) < 0.35
    others = s.slopes[s.slopes != 0].drop(s.dropped)
    yield "every other slope is needed", others.min() > 0.6
    yield "the revision holds next year", s.confirmed > 10
    yield "each skill has six to eight items", s.q.sum().between(6, 8).all()
    yield "fewer than one pupil in ten has a clear difference", s.uneven < len(s.scores) / 10
    yield (
        "correlations narrow the intervals a little",
        0.8 < s.scores.geometry_sd.mean() / s.alone < 1,
    )


def curves(s: SimpleNamespace) -> Statements:
    truth = s.lab.truth
    true_k = s.table.true_k
    yield "the worst item is bent", s.worst in s.bent
    yield (
        "the sliders and the fit bend the same items",
        set(s.bent) == set(s.chosen.items.query("k > 0").index),
    )
    yield "wiggly has the higher likelihood", s.wiggly.log_likelihood > s.stiff.log_likelihood
    yield "wiggly is further from the truth than stiff", s.error > s.errors.mean()
    yield "most slopes are from about 1 to 2.5", s.straight.items.b1.between(1, 2.5).mean() > 0.5
    yield "BIC misses one item, which is bent", list(true_k[s.missed]) == [1]
    near = irt.rimse(s.chosen.bank, truth)[[*s.missed, *true_k.index[true_k == 0]]]
    yield "its curve, like the 2PL items', is within a few points of the truth", near.max() < 0.05
    yield "scores move a small part of their error", s.shift < s.chosen.scores().theta_sd.mean() / 3
    theta = np.linspace(-0.6, 0.6, 25)
    true, assumed = (bank[s.bent].information(theta) for bank in (truth, s.straight.bank))
    yield "the 2PL overstates the information on a shelf", (true.min(0) < assumed.min(0) / 5).all()


def linking(s: SimpleNamespace) -> Statements:
    means = [fit.scores().theta.mean() for fit in (s.fit_a, s.fit_b)]
    yield "both years have a mean score of 0", np.abs(means).max() < 0.005
    yield "the anchors look easier this year", s.easier > 0
    yield "the new link's largest RIMSE is smaller", s.link.rimse.max() < s.first_try.rimse.max()
    yield "reading improved by a quarter to three quarters of an SD", 0.25 < s.growth < 0.75
    yield "the leak overstates the growth", s.first_try.inverse(0) > s.growth + 0.02
    rise = s.lab.form_b.mean(axis=None) - s.lab.form_a.mean(axis=None)
    on_form_a = s.bank_a.expected_score(s.link.inverse(np.array([-1.0, 1.0]))).mean()
    due = on_form_a - s.bank_a.expected_score([-1.0, 1.0]).mean()
    yield "the percentage right hides some or all of the growth", rise < due - 0.02
    theta = np.linspace(-3, 3, 25)
    gap = s.percent.inverse(theta) - 100 * s.bank_a.expected_score(theta).mean(axis=1)
    yield "the percent metric's two lines nearly coincide", np.abs(gap).max() < 2
    yield "the fair mark is lower than 12", s.fair_mark < 11
    yield "a mark of 12 would wrong some pupils", s.wronged > 0


def fairness(s: SimpleNamespace) -> Statements:
    yield "the learners score lower", s.lead > 0
    gap_on_widest = s.right.native[s.widest] - s.right.learner[s.widest]
    yield "at the same total most or all of the widest gap is gone", s.matched < gap_on_widest / 2
    yield "the widest item is the steepest", s.grouped.items.b1.idxmax() == s.widest
    yield "the widest item is fair, and five are not", s.widest in s.fair and len(s.unfair) == 5
    means = s.before.groupby(s.lab.language).mean()
    yield "mean scores understate the gap", means["native"] - means["learner"] < s.gap - 0.03
    uniform = s.tests.loc[s.unfair].drop(s.crossing)
    yield "the others are harder for learners", (uniform.signed < -0.9 * uniform.unsigned).all()
    yield "the crossing item's signed is near 0", abs(s.tests.signed[s.crossing]) < 0.05
    slopes = s.adjusted.items.b1
    yield "it is flatter for learners", slopes["learner", s.crossing] < slopes["native", s.crossing]
    yield "freeing the unfair items lowers BIC", s.adjusted.bic < s.grouped.bic
    yield "the gap shrinks, and over three quarters of it remains", 0.02 < s.share < 0.25
    yield "the average learner loses less than one point", 0 < s.lost < 1
    yield "dozens of learners are wronged", 24 <= s.wronged < 200
