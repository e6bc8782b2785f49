"""Each person's probability of each skill, their likeliest profile, and how often those are right.

As with continuous traits, all groups share one prior, so equal answers get equal results.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import log_expit

from irtmagic.data import Responses
from irtmagic.errors import SpecError
from irtmagic.integration.contrasts import Product
from irtmagic.integration.patterns import Patterns
from irtmagic.model import reporting
from irtmagic.model.estimates import Estimates, thinned
from irtmagic.model.profiles import bits
from irtmagic.model.skill_reporting import coefficient_table, profile_names, term_names
from irtmagic.model.skills import SkillModel, not_for_skills
from irtmagic.scoring.calibration import Calibration, with_other_columns
from irtmagic.threads import one_blas_thread, parallel

SIMULATED = 30_000  # persons, for a standard error under 0.003
SIMULATED_WORK = 2e8  # persons times nodes
AVERAGED_DRAWS = 400


class Diagnosis(NamedTuple):
    """By person."""

    skills: np.ndarray  # (person, skill), each one's probability
    likeliest: np.ndarray  # the class of profiles
    probability: np.ndarray  # of that class


def pooled_shares(estimates: Estimates, draws: int) -> np.ndarray:
    """The nodes' shares (draw, node) among the persons of all groups together."""
    model = cast(SkillModel, estimates.model)
    shares = np.exp(model.population.log_shares(model.values(thinned(estimates.parameters, draws))))
    return model.groups.shares @ shares if model.groups else shares


@dataclass(frozen=True, eq=False, repr=False)
class SkillCalibration(Calibration):
    """The `Calibration` of a skill model."""

    @property
    def model(self) -> SkillModel:
        return cast(SkillModel, self.estimates.model)

    @cached_property
    def shares(self) -> np.ndarray:
        """The nodes' shares among all persons."""
        return pooled_shares(
            self.estimates, AVERAGED_DRAWS * 5 * self.model.population.is_free or 50
        ).mean(axis=0)

    @property
    def items(self) -> pd.DataFrame:
        """The estimates by item; see `Fit.items`."""
        return coefficient_table(self.model, self.estimates.means(free_only=False))

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlations (phi) between having one skill and having another, among all persons."""
        population = self.model.population
        shares = population.by_profile(self.shares)
        matrix = np.atleast_2d(
            np.cov(bits(population.profiles, len(self.traits)).T, aweights=shares)
        )
        known = np.where(population.undetermined.any(axis=0), np.nan, np.sqrt(np.diag(matrix)))
        return pd.DataFrame(matrix / np.outer(known, known), self.traits, self.traits)

    @property
    def parameters(self) -> pd.DataFrame:
        """The parameter table; see `Fit.parameters`."""
        model = self.model
        table = reporting.parameter_table(model, self.estimates.mean_parameters)
        terms = {
            (name, f"effect{number}"): term
            for name, item in zip(model.spec.items, model.rules.each, strict=True)
            for number, term in enumerate(term_names(model, item), 1)
        }
        named = pd.Series([*map(terms.get, zip(table["item"], table["name"], strict=True))])
        return table.assign(
            trait=named.fillna(table["trait"]), name=table["name"].mask(named.notna(), "effect")
        )

    def _logits(self, group: int, draws: int) -> np.ndarray:
        """Those (draw, item, node) of a right answer."""
        model = self.model
        logits = model.logits(model.values(thinned(self.estimates.parameters, draws)))
        levels = model.rules.level_of(model.profiles[model.population.examples])
        return np.take_along_axis(
            logits[:, group] if model.groups else logits, levels[None], axis=2
        )

    @one_blas_thread()
    def diagnosis(self, scores: np.ndarray, group: int = 0, draws: int | None = None) -> Diagnosis:
        """For `scores` (person, item), averaged over so many `draws` of a posterior."""
        population, draws = self.model.population, draws or self.scoring_draws
        patterns = Patterns(scores, self.model.categories)
        pairs = zip(self._logits(group, draws), pooled_shares(self.estimates, draws), strict=True)
        products = [
            Product(patterns.contrasts.table(log_expit([-logits, logits]), np.log(shares)), None)
            for logits, shares in pairs
        ]
        classes = population.classes[population.examples]
        by_class = csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))

        def work(block: tuple[slice, np.ndarray]) -> tuple[np.ndarray, ...]:
            indicators = block[1].astype(float)
            each = (product.posterior(indicators) for product in products)
            posterior = sum((weights / total for weights, total, _ in each), np.zeros(1)) / len(
                products
            )
            together = by_class @ posterior
            return (
                (posterior.T @ population.has).clip(0, 1),
                together.argmax(axis=0),
                together.max(axis=0),
            )

        found = zip(*parallel(work, patterns.blocks(len(classes), False)), strict=True)
        return Diagnosis._make(np.concatenate(each)[patterns.of_person] for each in found)

    def _person_table(
        self,
        persons: Responses,
        method: str = "eap",
        group: np.ndarray | None = None,
        bounds: Any = None,
    ) -> pd.DataFrame:
        """Each skill's probability and the likeliest profile, then as for continuous traits."""
        if bounds is not None:
            raise not_for_skills("bounds=")
        if str(method).lower() != "eap":
            raise SpecError(
                "a skill model has one kind of score: each skill's probability (the EAP), beside "
                "the likeliest profile (the MAP). Leave out method=."
            )
        count, skills = len(persons.scores), np.array(self.traits, dtype=object)
        found = Diagnosis(np.empty((count, len(skills))), np.empty(count, int), np.empty(count))
        for number in [0] if group is None else np.unique(group).tolist():
            rows = slice(None) if group is None else group == number
            for whole, part in zip(
                found, self.diagnosis(persons.scores[rows], number), strict=True
            ):
                whole[rows] = part
        classes, places = np.unique(found.likeliest, return_inverse=True)
        unknown = (skills[row % 1 > 0] for row in self.model.population.has_by_class[classes])
        flags = [f"the items cannot tell: {', '.join(own)}" if len(own) else "" for own in unknown]
        table = pd.DataFrame(found.skills, persons.index, list(skills))
        table["profile"] = pd.array(profile_names(self.model), dtype="str").take(found.likeliest)
        table["profile_probability"] = found.probability
        answered = (persons.scores >= 0).sum(axis=1)
        table.loc[answered == 0] = np.nan
        table["answered"] = answered
        table["flag"] = pd.array([*flags, "no answers"], dtype="str").take(
            np.where(answered, places, -1)
        )
        return with_other_columns(table, persons)

    def accuracy(self, answered: np.ndarray | None) -> pd.DataFrame:
        """How well persons are classified, who get the items of any rows of `answered`.

        Simulated persons take the test twice. A skill counts as had from a probability of 0.5.
        """
        model, population, rng = self.model, self.model.population, np.random.default_rng(0)
        count = int(min(SIMULATED, SIMULATED_WORK / len(self.shares)))
        shares = population.by_profile(self.shares)
        true = np.searchsorted(shares.cumsum()[:-1], (np.arange(count) + 0.5) / count)
        mean = Estimates(model, self.estimates.mean_parameters)
        known = SkillCalibration(mean, self.coding)
        logits = known._logits(0, 1)[0].T[population.node_of[true]]
        given = True if answered is None else answered[rng.integers(len(answered), size=count)]
        sittings = [
            known.diagnosis(np.where(given, rng.logistic(size=logits.shape) < logits, -1))
            for _ in range(2)
        ]
        truth = np.c_[bits(model.profiles[true], len(self.traits)), population.classes[true]]
        first, second = (np.c_[own.skills >= 0.5, own.likeliest] for own in sittings)
        both, truth = np.vstack([first, second]), np.vstack([truth, truth])
        consistency = (first == second).mean(axis=0)
        by_chance = np.array([((np.bincount(own) / len(own)) ** 2).sum() for own in both.T])
        of_skills = np.r_[np.ones(len(self.traits)), np.nan]
        unknown = np.r_[self.shares @ population.undetermined, 0]
        columns = {
            "accuracy": (both == truth).mean(axis=0),
            "consistency": consistency,
            "kappa": 1 - (1 - consistency) / np.where(by_chance < 1, 1 - by_chance, np.nan),
            "false_positive": (both > truth).mean(axis=0) * of_skills,
            "false_negative": (both < truth).mean(axis=0) * of_skills,
            "flag": [f"the items cannot tell for {s:.0%} of persons" if s else "" for s in unknown],
        }
        return pd.DataFrame(columns, pd.Index([*self.traits, "profile"], name="skill"))
