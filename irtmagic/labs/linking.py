"""Lab 4: two forms taken by groups of unequal ability, with one anchor item that has drifted."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from irtmagic.api.bank import ItemBank
from irtmagic.api.fitting import fit_fmp
from irtmagic.api.linking import Link, link
from irtmagic.api.transformation import Rescaling
from irtmagic.labs.answers import NotYet, fit_of, instance, name, names, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

ITEMS = numbered("R", 32)
PERSONS = 2000
CUT = 60  # percent of form A
OLD_MARK = 12  # the same, in items


class LinkingLab(Lab):
    number = 4
    contents = "lab.form_a and lab.form_b (2,000 persons × 20 items each)"

    def _simulate(self, draws: Draws) -> None:
        order = draws.sample(ITEMS, len(ITEMS))
        self._anchors, only_a, only_b = order[:8], order[8:20], order[20:]
        self._drifted = self._anchors[0]
        slopes = pd.Series(draws.uniform(1.0, 1.9, len(ITEMS)), ITEMS)
        places = pd.Series(draws.uniform(-1.2, 1.2, len(ITEMS)), ITEMS)
        places[only_b] += 1.3
        places[self._drifted] = draws.uniform(0.3, 0.8)

        def form(own: list[str], theta: np.ndarray, prefix: str) -> pd.DataFrame:
            items = [item for item in ITEMS if item in own + self._anchors]
            logits = slopes[items].to_numpy() * (theta - places[items].to_numpy())
            return draws.responses(expit(logits), items, prefix)

        self._a = form(only_a, draws.normal(PERSONS, 1), "A")
        places[self._drifted] -= 1.2
        mean, sd = draws.uniform(0.35, 0.6), draws.uniform(1.15, 1.3)
        self._b = form(only_b, mean + sd * draws.normal(PERSONS, 1), "B")
        self.form_a, self.form_b = self._a.copy(), self._b.copy()

    def _shows_the_lesson(self) -> bool:
        gaps = self._first_try.rimse
        cut = brentq(lambda theta: self._banks[0].expected_score([theta]).sum() - OLD_MARK, -4, 4)
        return (
            gaps[self._drifted] > 1.5 * gaps.drop(self._drifted).max()
            and 0.25 < self._link.inverse(0) < 0.75
            and self._link.bank.expected_score([cut]).sum() < OLD_MARK - 1.2
        )

    @cached_property
    def _banks(self) -> list[ItemBank]:
        return [fit_fmp(form, progress=False).bank for form in (self._a, self._b)]

    @cached_property
    def _first_try(self) -> Link:
        return link(*self._banks)

    @cached_property
    def _link(self) -> Link:
        a, b = self._banks
        return link(a[[item for item in a.names if item != self._drifted]], b)

    @cached_property
    def _percent(self) -> Rescaling:
        return self._banks[0].rescale("percent")

    @cached_property
    def _fair_mark(self) -> float:
        return self._link.bank.expected_score(np.atleast_1d(self._percent.forward(CUT))).sum()

    def _check_anchors(self, answer: Any) -> None:
        given, right = names(answer, ITEMS), set(self._anchors)
        require(given <= right, f"{len(given - right)} of yours are on one form only. Intersect.")
        require(given == right, f"You lack {len(right - given)}. Compare the forms' .columns.")

    def _check_fit_b(self, answer: Any) -> None:
        fit = fit_of(answer, self._b, "lab.form_b")
        require(
            fit.method == "ml" and fit.n_parameters == 2 * self._b.shape[1],
            "It is another model than fit_a. Use the same magic, with no flags.",
        )

    def _check_easier(self, answer: Any) -> None:
        a, b = (bank.to_frame().loc[self._anchors] for bank in self._banks)
        fall = (b.xi1 / b.b1 - a.xi1 / a.b1).mean()
        slips = {
            "Mind the sign: difficulty is −xi1 / b1, and A's comes first.": -fall,
            "That compares xi1 alone. Divide it by b1.": (b.xi1 - a.xi1).mean(),
        }
        number(answer, fall, 0.02, "Use the anchors' rows only, with .loc[anchors].", slips)

    def _check_drifted(self, answer: Any) -> None:
        item = name(answer, ITEMS)
        require(item in self._anchors, f"{item} is not an anchor, so no link can show its drift.")
        require(item == self._drifted, f"{item} is stable. Which has the largest RIMSE left?")

    def _check_link(self, answer: Any) -> None:
        given = instance(answer, Link, "what irt.link returns")
        require(
            set(given.bank.names) & set(self._b) - set(self._anchors),
            "Its .bank lacks form B's own items. Form A's bank goes first, and all of B's second.",
        )
        used = set(given.rimse.index)
        require(self._drifted not in used, "It still uses the anchor that drifted.")
        require(len(used) == len(self._anchors) - 1, "It leaves out stable anchors. Keep them.")
        require(given.k == 0, "Both forms are 2PL, so a straight line will do. Leave k at 0.")
        if not np.allclose(given.tvec, self._link.tvec, atol=0.003):
            raise NotYet("The anchors are right, but the line is not. Use the default method.")

    def _check_growth(self, answer: Any) -> None:
        slips = {
            "That takes A's scale to B's. You need the other direction.": self._link.forward(0),
            "That is group B's mean on its own scale. Carry it to A's.": 0,
            "That comes from the link with the drifted anchor.": self._first_try.inverse(0),
        }
        hint = "Group B's mean is 0 on its own scale. Where does your link put that on A's?"
        number(answer, float(self._link.inverse(0)), 0.02, hint, slips)

    def _check_spread(self, answer: Any) -> None:
        spread = float(self._link.inverse(1) - self._link.inverse(0))
        slips = {
            "That is last year's SD on this year's scale. You need the reverse.": 1 / spread,
            "That is where θ = 1 lies. How far is it from the mean?": self._link.inverse(1),
        }
        number(answer, spread, 0.02, "Carry two points that are one SD apart to A's scale.", slips)

    def _check_cut(self, answer: Any) -> None:
        percent = self._percent
        slips = {
            "That takes 60 for a θ. You need the other direction.": percent.inverse(CUT),
            "The metric runs from 0 to 100, not from 0 to 1.": percent.forward(CUT / 100),
        }
        hint = "One of percent.forward and percent.inverse goes from percent to θ."
        number(answer, float(percent.forward(CUT)), 0.02, hint, slips)

    def _check_fair_mark(self, answer: Any) -> None:
        a, b = self._banks
        cut = np.atleast_1d(self._percent.forward(CUT))
        mark = self._fair_mark
        slips = {
            "That is form A's mark. Use form B's items.": a.expected_score(cut).sum(),
            "fit_b.bank is on B's scale, and the cut is on A's.": b.expected_score(cut).sum(),
            "That is a percentage; give a number of items.": 100 * mark / len(b),
        }
        number(answer, mark, 0.1, "Add up form B's expected scores at the cut, unrounded.", slips)

    def _check_passed(self, answer: Any) -> None:
        totals = self._b.sum(axis=1)
        share = (totals >= self._fair_mark).mean()
        slips = {
            "That is a percentage; give a proportion.": 100 * share,
            "That is a count; give a proportion.": PERSONS * share,
            f"That uses last year's mark of {OLD_MARK}.": (totals >= OLD_MARK).mean(),
            "Those are the pupils who fail.": 1 - share,
        }
        number(answer, share, 0.006, "Compare form B's totals with fair_mark, unrounded.", slips)

    def _check_wronged(self, answer: Any) -> None:
        totals = self._b.sum(axis=1)
        slips = {f"That is everyone under {OLD_MARK}.": (totals < OLD_MARK).sum()}
        hint = f"Count form B's totals that reach fair_mark but are under {OLD_MARK}."
        number(answer, ((totals >= self._fair_mark) & (totals < OLD_MARK)).sum(), 0, hint, slips)
