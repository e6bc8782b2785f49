"""Lab 3: a test in which three items' curves are not logistic."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from irtmagic.api.bank import ItemBank
from irtmagic.api.fit import Fit
from irtmagic.api.fitting import fit_fmp
from irtmagic.api.linking import rimse
from irtmagic.labs.answers import NotYet, fit_of, name, names, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

ITEMS = numbered("C", 14)
PERSONS, PILOT = 4000, 150
VAGUE = "omega ~ Normal(0, 10)"  # or a fit with no finite maximum would get the default priors


class CurvesLab(Lab):
    number = 3
    contents = "lab.responses (4,000 persons × 14 items), lab.pilot (150 others) and lab.truth"

    def _simulate(self, draws: Draws) -> None:
        bent = draws.sample(ITEMS, 3)
        self._shelves = set(bent[:2])
        bmat = pd.DataFrame(0.0, ITEMS, ["xi1", "b1", "b2", "b3"])
        bmat["xi1"] = draws.uniform(-1.5, 1.5, len(ITEMS))
        bmat["b1"] = draws.uniform(1.3, 2.2, len(ITEMS))
        # Two logits are nearly level around theta = at. The third bends too little to be seen.
        for item, (slope, cubic) in zip(bent, [(0.05, 0.7), (0.1, 0.5), (1.2, 0.01)], strict=True):
            at, height = draws.uniform(-0.4, 0.4, 2)
            logit = np.polynomial.Polynomial([height, slope, 0, cubic])
            bmat.loc[item] = logit(np.polynomial.Polynomial([-at, 1])).coef
        self.truth = ItemBank.from_bmat(bmat)
        self._responses, self._pilot = (
            draws.responses(self.truth.expected_score(draws.normal(persons)), ITEMS, prefix)
            for persons, prefix in [(PERSONS, "P"), (PILOT, "T")]
        )
        self.responses, self.pilot = self._responses.copy(), self._pilot.copy()

    def _shows_the_lesson(self) -> bool:
        k = self._chosen.items.k
        return (
            self._item_fit_p.idxmin() in self._shelves
            and self._preferred("BIC") == self._shelves
            and (k == k.index.isin(self._shelves)).all()
        )

    def _preferred(self, criterion: str) -> set[str]:
        """The items that `criterion` would bend while all the others are straight."""
        table = self._evidence[criterion].unstack()
        return set(table.index[table.idxmin(axis=1) > 0])

    @cached_property
    def _evidence(self) -> pd.DataFrame:
        return self._straight.evidence()

    @cached_property
    def _item_fit_p(self) -> pd.Series:
        return self._straight.item_fit().p

    @cached_property
    def _straight(self) -> Fit:
        return fit_fmp(self._responses, progress=False)

    @cached_property
    def _chosen(self) -> Fit:
        return fit_fmp(self._responses, k="auto", criterion="bic", progress=False)

    @cached_property
    def _wiggly(self) -> Fit:
        return fit_fmp(self._pilot, k=2, priors=VAGUE, progress=False)

    def _check_worst(self, answer: Any) -> None:
        item, p = name(answer, ITEMS), self._item_fit_p
        require(p[item] < p.max(), f"{item} fits best of all. Misfit makes p small.")
        require(p[item] == p.min(), f"Another item fits worse than {item}. Sort the table by p.")

    def _check_price(self, answer: Any) -> None:
        slips = {
            "That is for one parameter, and a step of k adds two.": np.log(PERSONS),
            "That is AIC's price.": 4,
            "Use the natural logarithm.": 2 * np.log10(PERSONS),
        }
        number(answer, 2 * np.log(PERSONS), 0.1, "N is the number of people.", slips)

    def _check_bent(self, answer: Any) -> None:
        given = names(answer, ITEMS)
        extra, lacking = given - self._shelves, self._shelves - given
        require(not extra, f"BIC keeps {len(extra)} of yours at k = 0. Are you reading AIC?")
        require(not lacking, f"You lack {len(lacking)}. Look for ▲ in the strip of small curves.")

    def _check_chosen(self, answer: Any) -> None:
        k = fit_of(answer, self._responses, "lab.responses").items.get("k")
        require(k is not None and k.any(), "No item is bent. Give %fmp a k for each item.")
        wrong = (k[ITEMS] != self._chosen.items.k).sum()
        require(
            not wrong, f"k differs from BIC's choice for {wrong} of the items. Set --criterion."
        )

    def _check_chance(self, answer: Any) -> None:
        item = self._item_fit_p.idxmin()
        xi, b1, b2, b3 = self._chosen.items.loc[item, ["xi1", "b1", "b2", "b3"]]
        logit = xi + 1.5 * b1 + 1.5**2 * b2 + 1.5**3 * b3
        slips = {
            "That is the logit. Turn it into a probability.": logit,
            "That is the chance of a wrong answer.": expit(-logit),
            "That leaves out the terms in θ² and θ³.": expit(xi + 1.5 * b1),
        }
        hint = "Put the item's row of chosen.items into the equation of part 1."
        number(answer, expit(logit), 0.01, hint, slips)

    def _check_extra(self, answer: Any) -> None:
        slips = {
            "That is for one item, and there are 14.": 4,
            "Each step of k raises the degree by two, and so adds two parameters.": 2 * len(ITEMS),
            "That is all of wiggly's parameters. How many has the 2PL?": 6 * len(ITEMS),
        }
        number(answer, 4 * len(ITEMS), 0, "Count the coefficients of a degree 2k + 1.", slips)

    def _check_error(self, answer: Any) -> None:
        errors = rimse(self._wiggly.bank, self.truth)
        slips = {
            "That is the sum over the items; take the mean.": errors.sum(),
            "That is the worst item; take the mean.": errors.max(),
        }
        hint = "Compare wiggly.bank with lab.truth, and keep three decimals."
        number(answer, errors.mean(), 0.002, hint, slips)

    def _check_tamed(self, answer: Any) -> None:
        fit = fit_of(answer, self._pilot, "lab.pilot")
        require(fit.method == "nuts", "This fit did not use NUTS. Set --method.")
        k = fit.items.get("k")
        require(k is not None and (k == 2).all(), "Keep k = 2, so that only the priors differ.")
        if rimse(fit.bank, self.truth).mean() >= rimse(self._wiggly.bank, self.truth).mean():
            raise NotYet(
                "Its curves are no nearer the truth than wiggly's. "
                "Narrow the prior on alpha, and centre omega's on the log of a usual slope."
            )

    def _check_missed(self, answer: Any) -> None:
        given, k = names(answer, ITEMS), self._chosen.items.k
        require(
            given == set(k.index[k != self.truth.k]),
            "Those are the bent items. Keep only the items whose chosen k is not their true k."
            if given in (set(k.index[k > 0]), set(k.index[self.truth.k > 0]))
            else "That is not the list. Compare chosen.items.k with lab.truth.k, item by item.",
        )

    def _check_liberal(self, answer: Any) -> None:
        count = len(self._preferred("AIC"))
        slips = {
            "That is BIC's count.": len(self._shelves),
            "Those are the items that AIC leaves straight.": len(ITEMS) - count,
        }
        number(answer, count, 0, "Count the rows whose lowest AIC is not at k = 0.", slips)

    def _check_shift(self, answer: Any) -> None:
        change = self._chosen.scores().theta - self._straight.scores().theta
        slips = {
            "Changes up and down cancel. Take .abs() first.": change.mean(),
            "That is the largest change; take the mean.": change.abs().max(),
        }
        hint = "Subtract the theta columns of the two fits' scores, and keep three decimals."
        number(answer, change.abs().mean(), 0.003, hint, slips)
