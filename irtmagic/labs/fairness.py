"""Lab 5: two groups that truly differ, and five items that work differently in them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from irtmagic.api.fit import Fit
from irtmagic.api.fitting import fit_fmp
from irtmagic.labs.answers import fit_of, name, names, number, require
from irtmagic.labs.draws import Draws, numbered
from irtmagic.labs.lab import Lab

ITEMS = numbered("N", 18)
PERSONS = 2000  # of each group
MIDDLE = 8  # a total that is common in both groups


class FairnessLab(Lab):
    number = 5
    contents = "lab.responses (4,000 persons × 18 items) and lab.language (native or learner)"

    def _simulate(self, draws: Draws) -> None:
        self._steep, self._crossing, *wordy = draws.sample(ITEMS, 6)
        self._unfair, behind = {self._crossing, *wordy}, draws.uniform(0.7, 0.85)
        slopes = pd.Series(draws.uniform(0.9, 1.4, len(ITEMS)), ITEMS)
        places = pd.Series(draws.uniform(-1.6, 0.6, len(ITEMS)), ITEMS)
        # A steep item between the groups has the widest gap in percent right, and is fair.
        slopes[self._steep], places[self._steep] = 3.2, -behind / 2
        slopes[self._crossing], places[self._crossing] = 1.6, -behind
        places[wordy] = draws.uniform(1.0, 1.3, len(wordy))

        def chances(theta: np.ndarray) -> np.ndarray:
            return expit(slopes.to_numpy() * (theta - places.to_numpy()))

        natives = chances(draws.normal(PERSONS, 1))
        places[wordy] += draws.uniform(0.9, 1.2, len(wordy))
        slopes[self._crossing] = 0.6
        learners = chances(draws.normal(PERSONS, 1) - behind)
        self._responses = draws.responses(np.vstack([natives, learners]), ITEMS)
        languages = np.repeat(["native", "learner"], PERSONS)
        self._language = pd.Series(languages, self._responses.index, name="language")
        self.responses, self.language = self._responses.copy(), self._language.copy()

    def _shows_the_lesson(self) -> bool:
        return (
            self._gaps(self._responses).idxmax() == self._steep
            and abs(self._matched) < self._gaps(self._responses).max() / 2
            and set(self._tests.index[self._tests["flag"] != ""]) == self._unfair
        )

    def _gaps(self, values: pd.DataFrame | pd.Series) -> Any:
        """The natives' mean less the learners'."""
        means = values.groupby(self._language).mean()
        return means.loc["native"] - means.loc["learner"]

    def _fit(self, anchors: list[str]) -> Fit:
        options: dict[str, Any] = {"group": self._language, "reference": "native"}
        return fit_fmp(self._responses, anchors=anchors, progress=False, **options)

    @cached_property
    def _matched(self) -> float:
        return self._gaps(self._responses[self._steep][self._responses.sum(axis=1) == MIDDLE])

    @cached_property
    def _grouped(self) -> Fit:
        return self._fit(ITEMS)

    @cached_property
    def _adjusted(self) -> Fit:
        return self._fit([item for item in ITEMS if item not in self._unfair])

    @cached_property
    def _tests(self) -> pd.DataFrame:
        return self._grouped.dif()

    def _freed_by(self, answer: Any) -> set[str]:
        """The items that are no anchors in `answer`, which must be a 2PL fit of the two groups."""
        fit = fit_of(answer, self._responses, "lab.responses")
        model = fit.solution.model
        require(model.groups, "It has one population. Give the magic --group lab.language.")
        assert model.groups
        require(
            model.groups.names == ("native", "learner"),
            "Its reference group is not the natives. Add --reference native.",
        )
        require(
            fit.method == "ml" and fit.traits == ("theta",) and not model.k.any(),
            "It is another model than the 2PL. Use %fmp, with only the flags for groups.",
        )
        return set(np.array(fit.data.items)[model.groups.differing].tolist())

    def _check_lead(self, answer: Any) -> None:
        lead = self._gaps(self._responses.sum(axis=1))
        slips = {
            "Mind the sign: the natives come first.": -lead,
            "That is for one item on average. Use the totals.": lead / len(ITEMS),
        }
        number(answer, lead, 0.02, "Take the mean of totals in each group, and subtract.", slips)

    def _check_widest(self, answer: Any) -> None:
        item, gaps = name(answer, ITEMS), self._gaps(self._responses)
        require(item != gaps.idxmin(), f"{item} has the narrowest gap. The natives come first.")
        require(item == self._steep, f"Another item has a wider gap than {item}. Try .idxmax().")

    def _check_matched(self, answer: Any) -> None:
        slips = {
            f"That is among all pupils. Keep those whose total is {MIDDLE}.": self._gaps(
                self._responses[self._steep]
            ),
            "Mind the sign: the natives come first.": -self._matched,
            "That is a percentage; give a proportion.": 100 * self._matched,
        }
        hint = f"Keep the rows whose total is {MIDDLE}, and compare the groups on that one item."
        number(answer, self._matched, 0.006, hint, slips)

    def _check_grouped(self, answer: Any) -> None:
        require(not self._freed_by(answer), "Keep all items equal for now: leave out --anchors.")

    def _check_gap(self, answer: Any) -> None:
        gap = _gap(self._grouped)
        slips = {
            "That is the learners' mean. The gap is how far it lies below 0.": -gap,
            "That compares mean scores, which are drawn towards the middle.": self._gaps(
                self._grouped.scores()["theta"]
            ),
        }
        number(answer, gap, 0.01, "Look at mean_theta in grouped.groups.", slips)

    def _check_unfair(self, answer: Any) -> None:
        given = names(answer, ITEMS)
        extra, lacking = given - self._unfair, self._unfair - given
        require(
            self._steep not in extra,
            f"{self._steep} has a wide gap, but no DIF. Go by the column flag.",
        )
        require(not extra, f"{len(extra)} of yours have no flag. Go by the flag, and not by p.")
        require(not lacking, f"You lack {len(lacking)}. Keep every row whose flag is not empty.")

    def _check_crossing(self, answer: Any) -> None:
        item = name(answer, ITEMS)
        require(item in self._unfair, f"{item} has no flag. Look among the unfair items.")
        require(
            item == self._crossing,
            f"{item} is harder for learners all along. Where is signed far smaller than unsigned?",
        )

    def _check_adjusted(self, answer: Any) -> None:
        freed = self._freed_by(answer)
        require(freed, "All its items are equal in both groups. Name the fair ones as --anchors.")
        require(
            freed != set(ITEMS) - self._unfair,
            "Its anchors are the unfair items. Anchors are the items that you trust.",
        )
        require(freed == self._unfair, "Its anchors should be all the fair items, and only those.")

    def _check_share(self, answer: Any) -> None:
        before, after = _gap(self._grouped), _gap(self._adjusted)
        slips = {
            "That is the share that remains.": after / before,
            "That is in SDs. Divide it by the first gap.": before - after,
            "That is a percentage; give a proportion.": 100 * (1 - after / before),
        }
        hint = "Compare the learners' means in grouped and in adjusted, and keep three decimals."
        number(answer, 1 - after / before, 0.005, hint, slips)

    def _check_lost(self, answer: Any) -> None:
        tests = self._tests.loc[sorted(self._unfair)]
        lost = -tests["signed"].sum()
        slips = {
            "Mind the sign: a loss of points is a positive number here.": -lost,
            "That is for one item on average. Add them up.": lost / len(tests),
            "Where curves cross, gains offset losses. Use signed.": tests["unsigned"].sum(),
        }
        number(answer, lost, 0.02, "Add up the column signed over the unfair items.", slips)

    def _check_wronged(self, answer: Any) -> None:
        before, after = (
            fit.scores()["theta"][self._language == "learner"] >= 0
            for fit in (self._grouped, self._adjusted)
        )
        slips = {"That is every learner who is admitted under adjusted.": after.sum()}
        hint = "Count the learners whose theta is under 0 in grouped, and 0 or more in adjusted."
        number(answer, (after & ~before).sum(), 1, hint, slips)


def _gap(fit: Fit) -> float:
    """How far the learners' mean lies below the natives', which is 0."""
    return -fit.groups.loc["learner", "mean_theta"]
