"""Lab 3: a test in which three items' curves are not logistic."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.fmp import fit_fmp
from irtmagic.api.fmpfit import FmpFit
from irtmagic.api.metrics.linking import rimse
from irtmagic.labs.answers import NotYet, fit_of, name, names, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

ITEMS = numbered("C", 14)
PERSONS, PILOT = 4000, 150


class CurvesLab(Lab):
    number = 3
    contents = "lab.responses (4,000 persons × 14 items), lab.pilot (150 others) and lab.truth"

    def _simulate(self, draws: Draws) -> None:
        shelves = draws.sample(ITEMS, 3)
        bmat = pd.DataFrame(0.0, ITEMS, ["xi1", "b1", "b2", "b3"])
        bmat["xi1"] = draws.uniform(-1.5, 1.5, len(ITEMS))
        bmat["b1"] = draws.uniform(1.3, 2.2, len(ITEMS))
        # Two logits are nearly level around theta = at. The third bends too little to be seen.
        for item, (slope, cubic) in zip(
            shelves, [(0.05, 0.7), (0.1, 0.5), (1.2, 0.01)], strict=True
        ):
            at, height = draws.uniform(-0.4, 0.4, 2)
            logit = np.polynomial.Polynomial([height, slope, 0, cubic])
            bmat.loc[item] = logit(np.polynomial.Polynomial([-at, 1])).coef
        self.truth = ItemBank.from_bmat(bmat)
        self._responses, self._pilot = (
            draws.responses(self.truth.expected_score(draws.normal(persons)), ITEMS, prefix)
            for persons, prefix in [(PERSONS, "P"), (PILOT, "T")]
        )
        self.responses, self.pilot = self._responses.copy(), self._pilot.copy()

    @cached_property
    def _straight(self) -> FmpFit:
        return fit_fmp(self._responses, progress=False)

    @cached_property
    def _chosen(self) -> FmpFit:
        return fit_fmp(self._responses, k="auto", criterion="bic", progress=False)

    @cached_property
    def _wiggly(self) -> FmpFit:
        return fit_fmp(self._pilot, k=2, progress=False)

    def _check_worst(self, answer: Any) -> None:
        item, p = name(answer, ITEMS), self._straight.item_fit().p
        require(p[item] < p.max(), f"{item} fits best of all. Misfit makes p small.")
        require(p[item] == p.min(), f"Another item fits worse than {item}. Sort the table by p.")

    def _check_bent(self, answer: Any) -> None:
        given, k = names(answer, ITEMS), self._chosen.items.k
        bic = self._straight.evidence().BIC.unstack()
        # A close call can go one way in the sliders' first view, and the other after refitting.
        first, last = set(bic.index[bic.idxmin(axis=1) > 0]), set(k.index[k > 0])
        extra, lacking = given - first - last, (first & last) - given
        require(not extra, f"BIC keeps {len(extra)} of yours at k = 0. Are you reading AIC?")
        require(not lacking, f"You lack {len(lacking)}. Look for ▲ in the strip of small curves.")

    def _check_chosen(self, answer: Any) -> None:
        k = fit_of(answer, self._responses, "lab.responses").items.get("k")
        require(k is not None and k.any(), "No item is bent. Give %fmp a k for each item.")
        wrong = (k[ITEMS] != self._chosen.items.k).sum()
        require(
            not wrong, f"k differs from BIC's choice for {wrong} of the items. Set --criterion."
        )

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
        require(fit.method == "nuts", "Maximum likelihood has no priors to help it. Set --method.")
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
