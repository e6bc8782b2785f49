"""Lab 1: a multiple-choice test with one miskeyed item and one weak item."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from irtmagic.api.fit import Fit
from irtmagic.api.fitting import fit_qmatrix
from irtmagic.data import read_responses
from irtmagic.errors import listing
from irtmagic.labs.answers import instance, name, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

ITEMS = numbered("Q", 20)
OPTIONS = np.array(list("ABCD"))
PERSONS = 800
PASS_MARK = 12


class ScoringLab(Lab):
    number = 1
    contents = "lab.answers (800 persons × 20 items) and lab.key"

    def _simulate(self, draws: Draws) -> None:
        slopes = pd.Series(draws.uniform(0.9, 2.0, len(ITEMS)), ITEMS)
        places = pd.Series(draws.uniform(-1.8, 1.5, len(ITEMS)), ITEMS)
        self._miskeyed, self._weak = draws.sample(ITEMS[1:], 2)
        slopes[[self._miskeyed, self._weak]] = 1.6, 0.25
        # Q1 is worked by hand, so the usual slips must each give another number.
        slopes["Q1"], places["Q1"] = draws.uniform(1.6, 2.0), draws.uniform(-0.7, -0.5)
        places[self._miskeyed] = -0.3
        chances = expit(slopes.to_numpy() * (draws.normal(PERSONS, 1) - places.to_numpy()))
        scores = draws.responses(chances, ITEMS)
        right = draws.integers(4, len(ITEMS))
        wrong = (right + 1 + draws.integers(3, *scores.shape)) % 4
        self.answers = pd.DataFrame(OPTIONS[np.where(scores, right, wrong)], scores.index, ITEMS)
        self._key = pd.Series(OPTIONS[right], ITEMS, name="key")
        self.key = self._key.copy()
        self.key[self._miskeyed] = draws.sample(
            sorted({*OPTIONS} - {self._key[self._miskeyed]}), 1
        )[0]
        # The checks keep their own copies, since students edit these.
        self._answers, self._printed = self.answers.copy(), self.key.copy()

    def _shows_the_lesson(self) -> bool:
        scores = (self._answers == self._printed).astype(int)
        item_rest = scores.corrwith(scores.rsub(scores.sum(axis=1), axis=0))
        sound = item_rest.drop([self._miskeyed, self._weak])
        return item_rest[self._miskeyed] < -0.1 and 0 < item_rest[self._weak] < sound.min() - 0.05

    @cached_property
    def _fit(self) -> Fit:
        scored = read_responses(self._answers, key=self._key)
        return fit_qmatrix(scored, method="ml", progress=False)

    def _check_total(self, answer: Any) -> None:
        total = (self._answers.loc["P1"] == self._printed).sum()
        slips = {
            "That counts the wrong answers.": len(ITEMS) - total,
            "That is a proportion; a total is a count.": total / len(ITEMS),
        }
        number(answer, total, 0.001, "Compare P1's row with lab.key by ==, then add up.", slips)

    def _check_easiest(self, answer: Any) -> None:
        item, means = name(answer, ITEMS), (self._answers == self._printed).mean()
        require(
            means[item] > means.min(),
            f"{item} is the item that fewest get right. A high mean is an easy item.",
        )
        require(means[item] == means.max(), f"Another item is easier than {item}. Sort by mean.")

    def _check_suspect(self, answer: Any) -> None:
        item = name(answer, ITEMS)
        require(
            item != self._weak,
            f"{item} is weak, but its key is right. A wrong key does more than weaken item_rest.",
        )
        require(
            item == self._miskeyed,
            f"{item} is keyed correctly. On which item do the abler persons score lower?",
        )

    def _check_key(self, answer: Any) -> None:
        key = instance(answer, pd.Series, "a Series like lab.key")
        require(
            list(key.index) == ITEMS,
            "Its items should be Q1 to Q20. Start from lab.key.copy(), and mind the capitals.",
        )
        key = key.astype(str).str.upper()
        changed = list(key.index[key != self._printed])
        require(changed, "It is still the printed key. Give the suspect item another letter.")
        sound = [item for item in changed if item != self._miskeyed]
        require(not sound, f"You changed {listing(sound)}, which had the right key.")
        require(
            (key == self._key).all(),
            "Right item, wrong letter. Which option do the persons with high totals choose?",
        )

    def _check_difficulty(self, answer: Any) -> None:
        a, b = self._fit.items.loc["Q1", ["a_general", "b"]]
        slips = {
            "That is b itself. Solve a·θ − b = 0 for θ.": b,
            "Mind the sign: the logit is a·θ − b.": -b / a,
            "The ratio is upside down.": a / b,
        }
        hint = "The chance is a half where the logit is 0. Did you refit with the corrected key?"
        number(answer, b / a, 0.02, hint, slips)

    def _check_chance(self, answer: Any) -> None:
        a, b = self._fit.items.loc["Q1", ["a_general", "b"]]
        slips = {
            "That is the logit. Turn it into a probability.": -2 * a - b,
            "That is the chance of a wrong answer.": expit(2 * a + b),
            "Here the logit is a·θ − b, not a·(θ − b).": expit(a * (-2 - b)),
            "Mind the sign of b.": expit(-2 * a + b),
            "Mind the sign of θ.": expit(2 * a - b),
        }
        number(answer, expit(-2 * a - b), 0.01, "Put Q1's a and b into the equation above.", slips)

    def _check_margin(self, answer: Any) -> None:
        sd = self._fit.scores().general_sd["P1"]
        slips = {
            "That is one SD, which covers only 68%.": sd,
            "That is the whole width; the margin is half of it.": 2 * 1.96 * sd,
        }
        hint = "Start from P1's general_sd. How many SDs cover 95% of a normal distribution?"
        number(answer, 1.96 * sd, 0.03, hint, slips)

    def _check_reliability(self, answer: Any) -> None:
        sd = self._fit.scores().general_sd
        error = (sd**2).mean()
        slips = {
            "That is the share of error. Take it from 1.": error,
            "Square each standard error before you take the mean.": 1 - sd.mean(),
        }
        number(answer, 1 - error, 0.01, "Start from the column general_sd of all persons.", slips)

    def _check_undecided(self, answer: Any) -> None:
        scores = self._fit.scores()
        above, below = (scores.general_lower > 0).sum(), (scores.general_upper < 0).sum()
        slips = {
            "Those are the persons who can be decided.": above + below,
            "Those are the clear passes.": above,
            "That includes the clear fails. Use both ends of the interval.": PERSONS - above,
            "That includes the clear passes. Use both ends of the interval.": PERSONS - below,
        }
        hint = "Count the rows where general_lower is under 0 and general_upper is over 0."
        number(answer, PERSONS - above - below, 1, hint, slips)

    def _check_information(self, answer: Any) -> None:
        a, b = self._fit.items.loc["Q1", ["a_general", "b"]]
        variance = expit(b) * expit(-b)
        slips = {
            "The slope is squared.": a * variance,
            "That is P·(1 − P). Multiply it by the squared slope.": variance,
        }
        number(answer, a**2 * variance, 0.01, "Find Q1's P at θ = 0 first.", slips)

    def _check_wronged(self, answer: Any) -> None:
        before, after = (
            (self._answers == key).sum(axis=1) >= PASS_MARK for key in (self._printed, self._key)
        )
        slips = {
            "Those passed only with the printed key. Count the reverse.": (before & ~after).sum(),
            "That counts changes in both directions.": (before != after).sum(),
        }
        hint = f"A total of exactly {PASS_MARK} passes. Did you score with the corrected key?"
        number(answer, (after & ~before).sum(), 0, hint, slips)

    def _check_slope(self, answer: Any) -> None:
        printed = read_responses(self._answers, key=self._printed)
        before, after = (
            fit.items.a_general[self._miskeyed]
            for fit in (fit_qmatrix(printed, method="ml", progress=False), self._fit)
        )
        slips = {
            "That is its slope with the corrected key. Fit `printed`.": after,
            "Keep the sign.": -before,
        }
        number(answer, before, 0.02, "Read a_general in your suspect's row.", slips)
