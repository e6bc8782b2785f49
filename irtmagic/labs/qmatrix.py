"""Lab 2: a mathematics test whose design is wrong about two cells of its Q-matrix."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from irtmagic.api.fit import Fit
from irtmagic.api.fitting import fit_qmatrix
from irtmagic.errors import listing
from irtmagic.labs.answers import NotYet, fit_of, name, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

TRAITS = ["fractions", "equations", "geometry"]
TASKS = {  # with the initials of the traits that each needs
    "What is 1/2 + 1/3?": "f",
    "Solve 3x + 4 = 19.": "e",
    "What is the area of a 4 by 7 rectangle?": "g",
    "Solve x/4 + 1/2 = 5/4.": "fe",
    "How many degrees is a square's corner?": "g",
    "Which is larger, 3/5 or 5/8?": "f",
    "Solve 5x = 2x + 12.": "e",
    "A square's side is 2/3. Find its area.": "fg",
    "Write 12/18 in lowest terms.": "f",
    "How many edges has a cube?": "g",
    "Solve 2(x − 1) = 10.": "e",
    "A triangle's angles are x, 2x, 3x. Find x.": "eg",
    "What is 3/4 × 2/9?": "f",
    "Solve x + y = 9 and x − y = 1.": "e",
    "A circle's radius is 5. How wide is it?": "g",
    "Solve 7 − x = 3x − 5.": "e",
    "What is 5/6 − 1/4?": "f",
    "How many mirror lines has a square?": "g",
}
ITEMS = numbered("M", len(TASKS))
DESIGN = pd.DataFrame(
    [[int(t[0] in needs) for t in TRAITS] for needs in TASKS.values()], ITEMS, TRAITS
)
PERSONS = 2000


class QMatrixLab(Lab):
    number = 2
    contents = "lab.tasks (18 items), lab.responses (2,000 persons) and lab.next_year (2,000 more)"

    def _simulate(self, draws: Draws) -> None:
        self.tasks = pd.DataFrame({"task": list(TASKS)}, ITEMS)
        self._q, needs = DESIGN.copy(), DESIGN.sum(axis=1)
        changes = []
        for items, was in (needs.index[needs == 1], 0), (["M8", "M12"], 1):
            (item,) = draws.sample(list(items), 1)
            (trait,) = draws.sample([t for t in TRAITS if DESIGN.loc[item, t] == was], 1)
            self._q.loc[item, trait] = 1 - was
            changes.append((item, trait))
        self._added, self._dropped = changes
        shared = np.sqrt(draws.uniform(0.3, 0.45))  # squared, the traits' correlation

        def abilities() -> np.ndarray:
            common = shared * draws.normal(PERSONS, 1)
            return common + np.sqrt(1 - shared**2) * draws.normal(PERSONS, len(TRAITS))

        theta = abilities()
        slopes = self._q.to_numpy() * draws.uniform(1.2, 1.9, *DESIGN.shape)
        thresholds = draws.uniform(-1, 1, len(ITEMS))
        self._responses = draws.responses(expit(theta @ slopes.T - thresholds), ITEMS)
        self._next_year = draws.responses(expit(abilities() @ slopes.T - thresholds), ITEMS, "N")
        self.responses, self.next_year = self._responses.copy(), self._next_year.copy()

    def _shows_the_lesson(self) -> bool:
        # Even a slope that is truly 0 passes BIC's test in about 1 sample of 170.
        return self._revised.bic < self._fit(DESIGN | self._q).bic - 1

    def _fit(self, q: pd.DataFrame | None, correlated: bool = True) -> Fit:
        return fit_qmatrix(self._responses, q, correlated=correlated, method="ml", progress=False)

    @cached_property
    def _revised(self) -> Fit:
        return self._fit(self._q)

    @cached_property
    def _designed(self) -> Fit:
        return self._fit(DESIGN)

    @cached_property
    def _one(self) -> Fit:
        return self._fit(None, correlated=False)

    def _q_of(self, answer: Any) -> pd.DataFrame:
        """The Q-matrix of a fit that has the three traits, all correlated."""
        if isinstance(answer, Fit):
            traits = answer.correlation.columns
            require(
                set(traits) == set(TRAITS),
                f"The model has {listing(traits)}. It needs a line each for {listing(TRAITS)}.",
            )
        fit = fit_of(answer, self._responses, "lab.responses")
        require(
            (fit.correlation != 0).all(axis=None), "Let the traits correlate: `correlate: all`."
        )
        slopes = fit.items.loc[ITEMS, [f"a_{trait}" for trait in TRAITS]]
        return slopes.fillna(0).ne(0).astype(int).set_axis(TRAITS, axis=1)

    def _check_designed(self, answer: Any) -> None:
        q = self._q_of(answer)
        wrong = list(q.index[(q != DESIGN).any(axis=1)])
        if wrong:
            item = wrong[0]
            lacking = (q.loc[item] < DESIGN.loc[item]).any()
            raise NotYet(
                f"{len(wrong)} of the items differ from the design. Read {item} again: "
                + ("it needs a skill that you left out." if lacking else "it needs fewer skills.")
            )

    def _check_chance(self, answer: Any) -> None:
        first, second, b = self._designed.items.loc["M4", ["a_fractions", "a_equations", "b"]]
        logit = 1.5 * first - 0.5 * second - b
        slips = {
            "That is the logit. Turn it into a probability.": logit,
            "That is the chance of a wrong answer.": expit(-logit),
            "The pupil's θ in equations is negative.": expit(logit + second),
            "Mind the sign of b.": expit(logit + 2 * b),
        }
        number(answer, expit(logit), 0.01, "Put a1, a2 and b into the equation above.", slips)

    def _check_offset(self, answer: Any) -> None:
        first, second = self._designed.items.loc["M4", ["a_fractions", "a_equations"]]
        slips = {
            "The ratio is upside down.": first / second,
            "It takes more θ in fractions, so the answer is positive.": -second / first,
            "That is what the logit loses. How much θ in fractions wins it back?": second,
        }
        number(answer, second / first, 0.02, "Keep a1·θ1 + a2·θ2 the same.", slips)

    def _check_extra(self, answer: Any) -> None:
        slopes, correlations = DESIGN.to_numpy().sum() - len(ITEMS), 3
        slips = {
            "That is only the extra slopes, or only the correlations. Add the two.": slopes,
            "That is all of designed's parameters.": 2 * len(ITEMS) + slopes + correlations,
        }
        hint = "Count the 1s of Q beyond one an item, then the pairs of traits."
        number(answer, slopes + correlations, 0, hint, slips)

    def _check_gain(self, answer: Any) -> None:
        gain = self._one.bic - self._designed.bic
        slips = {
            "Lower BIC is better, so subtract the other way round.": -gain,
            "That is the gain in AIC.": self._one.aic - self._designed.aic,
        }
        number(answer, gain, 2, "Use the .bic of `one` and of `designed`.", slips)

    def _cell(self, answer: Any, right: tuple[str, str], was: int, hint: str) -> None:
        pair = isinstance(answer, tuple | list) and len(answer) == 2
        require(pair, 'It should be an item and a trait, in the form ("M0", "trait").')
        item, trait = name(answer[0], ITEMS), name(answer[1], TRAITS, "a trait's name")
        require(
            DESIGN.loc[item, trait] == was,
            f"The design has a {1 - was} for {item} on {trait}. Look among its {was}s.",
        )
        require(item == right[0], f"{item} is not the item. {hint}")
        require(trait == right[1], f"Right item, wrong trait. {hint}")

    def _check_added(self, answer: Any) -> None:
        self._cell(answer, self._added, 0, "Take the `add` with the strongest evidence.")

    def _changed(self, answer: Any, right: pd.DataFrame) -> None:
        q = self._q_of(answer)
        require(not q.equals(DESIGN), "This is still the design's Q. Change it before you fit.")
        require(q.loc[self._added] == 1, "The cell to add is still 0.")
        require(q.loc[self._dropped] <= right.loc[self._dropped], "The cell to drop is still 1.")
        others = q.index[(q != right).any(axis=1)]
        require(others.empty, f"You also changed {listing(others)}. Make one change at a time.")

    def _check_extended(self, answer: Any) -> None:
        self._changed(answer, DESIGN | self._q)

    def _check_dropped(self, answer: Any) -> None:
        self._cell(answer, self._dropped, 1, "Which slope is near zero? Does BIC fall without it?")

    def _check_revised(self, answer: Any) -> None:
        self._changed(answer, self._q)

    def _check_confirmed(self, answer: Any) -> None:
        designed, revised = (
            fit_qmatrix(self._next_year, q, correlated=True, method="ml", progress=False)
            for q in (DESIGN, self._q)
        )
        gain, first_gain = designed.bic - revised.bic, self._designed.bic - self._revised.bic
        slips = {
            "Lower BIC is better, so subtract the other way round.": -gain,
            "That is the gain in the first sample. Fit lab.next_year.": first_gain,
        }
        number(answer, gain, 2, "Fit both Q-matrices to lab.next_year, with --correlated.", slips)

    def _check_uneven(self, answer: Any) -> None:
        scores = self._revised.scores()
        above = (scores.fractions_lower > scores.geometry_upper).sum()
        below = (scores.fractions_upper < scores.geometry_lower).sum()
        slips = {
            "Those are the pupils whose intervals do overlap.": PERSONS - above - below,
            "Count those who are better at geometry too.": above,
            "Count those who are better at fractions too.": below,
        }
        hint = "Two intervals are apart if either's lower end is above the other's upper end."
        number(answer, above + below, 0, hint, slips)

    def _check_alone(self, answer: Any) -> None:
        alone, together = (
            fit.scores().geometry_sd.mean() for fit in (self._fit(self._q, False), self._revised)
        )
        slips = {"That is with correlated traits. Leave out --correlated.": together}
        hint = "Fit the revised Q to lab.responses, and keep three decimals of the mean."
        number(answer, alone, 0.003, hint, slips)
