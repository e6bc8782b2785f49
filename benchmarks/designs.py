"""Simulated tests of the kinds that users have, with the truth known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

type Generator = np.random.Generator


class Test(NamedTuple):
    """True items and persons. A step is ``slopes @ theta - steps``, as irtmagic reports it."""

    family: str
    slopes: np.ndarray  # (item, trait)
    steps: np.ndarray  # (item, category - 1)
    theta: np.ndarray  # (person, trait)
    guessing: float = 0
    correlation: float = 0
    # Which items (person, item) each person is given, from the answers that they would give.
    assignment: Callable[[Test, np.ndarray, Generator], np.ndarray] | None = None

    def probabilities(self, theta: np.ndarray, shift: np.ndarray | float = 0) -> np.ndarray:
        """As (person, item, category); `shift` (person, item) is added to every step."""
        above = expit((theta @ self.slopes.T + shift)[..., None] - self.steps)
        above = self.guessing + (1 - self.guessing) * above
        return -np.diff(above, axis=-1, prepend=1, append=0)

    def responses(self, rng: Generator, shift: np.ndarray | float = 0) -> pd.DataFrame:
        below = np.cumsum(self.probabilities(self.theta, shift), axis=-1)[..., :-1]
        scores = (rng.random((*below.shape[:2], 1)) > below).sum(axis=-1)
        given = self.assignment(self, scores, rng) if self.assignment else True
        return pd.DataFrame(np.where(given, scores, np.nan)).add_prefix("item")

    def true_scores(self, responses: pd.DataFrame) -> np.ndarray:
        """Posterior means (person, trait) under the true items, by brute force."""
        traits = self.slopes.shape[1]
        line = np.linspace(-4.5, 4.5, 91 if traits == 1 else 17)
        nodes = np.stack(np.meshgrid(*[line] * traits), axis=-1).reshape(-1, traits)
        covariance = self.correlation + (1 - self.correlation) * np.eye(traits)
        prior = -((nodes @ np.linalg.inv(covariance)) * nodes).sum(axis=1) / 2
        table = np.log(self.probabilities(nodes) + 1e-300).reshape(len(nodes), -1)
        chosen = responses.to_numpy()[..., None] == np.arange(self.steps.shape[1] + 1)
        return softmax(chosen.reshape(len(chosen), -1) @ table.T + prior, axis=1) @ nodes

    @property
    def q(self) -> pd.DataFrame:
        return pd.DataFrame(self.slopes != 0).add_prefix("item", axis=0).add_prefix("trait") * 1


def binary(rng: Generator, persons: int, items: int, mean: float = 0, sd: float = 1) -> Test:
    """A 2PL test whose difficulties have this `mean` and `sd`."""
    slopes = rng.uniform(0.8, 2, (items, 1))
    steps = slopes * rng.normal(mean, sd, (items, 1))
    return Test("2pl", slopes, steps, rng.normal(size=(persons, 1)))


def floor(rng: Generator, persons: int = 600, traits: int = 1) -> Test:
    """A clinical scale: slopes of 3 to 4, and a third of the persons with the lowest answers."""
    items = 12 if traits == 1 else 5 * traits
    slopes = rng.uniform(3, 4, (items, 1))
    places = rng.normal(0.5, 0.25, (items, 1)) + np.array([0, 0.6, 1.2, 1.7])
    q = np.eye(traits)[np.arange(items) % traits]
    return Test("graded", slopes * q, slopes * places, _traits(rng, persons, traits, 0.7), 0, 0.7)


def likert(rng: Generator) -> Test:
    slopes = rng.uniform(1, 2.5, (15, 1))
    places = rng.normal(-0.4, 0.3, (15, 1)) + np.linspace(-1.7, 1.7, 6)
    return Test("graded", slopes, slopes * places, rng.normal(size=(400, 1)))


def three_traits(rng: Generator) -> Test:
    items = binary(rng, 0, 30)
    slopes = items.slopes * np.eye(3)[np.arange(30) % 3]
    return Test("2pl", slopes, items.steps, _traits(rng, 800, 3, 0.5), correlation=0.5)


def _traits(rng: Generator, persons: int, traits: int, correlation: float) -> np.ndarray:
    covariance = correlation + (1 - correlation) * np.eye(traits)
    return rng.multivariate_normal(np.zeros(traits), covariance, persons)


def booklets(test: Test, scores: np.ndarray, rng: Generator) -> np.ndarray:
    """Six blocks of items, of which each person gets two neighbours at random."""
    block = np.arange(scores.shape[1]) % 6
    return (block - rng.integers(6, size=(len(scores), 1))) % 6 < 2


def two_stage(test: Test, scores: np.ndarray, rng: Generator) -> np.ndarray:
    """Ten routing items, whose total decides between the easier and the harder half of the rest."""
    difficulty = (test.steps / test.slopes)[10:, 0]
    total = scores[:, :10].sum(axis=1, keepdims=True)
    second = (difficulty > np.median(difficulty)) == (total > np.median(total))
    return np.hstack([np.ones_like(scores[:, :10], dtype=bool), second])


def adaptive(test: Test, scores: np.ndarray, rng: Generator) -> np.ndarray:
    """Fifteen items, each drawn from the eight whose difficulty is nearest the person's score."""
    nodes, persons = np.linspace(-4, 4, 41)[:, None], np.arange(len(scores))
    table, difficulty = np.log(test.probabilities(nodes)), (test.steps / test.slopes)[:, 0]
    posterior, given = np.tile(-(nodes.T**2) / 2, (len(scores), 1)), np.zeros(scores.shape, bool)
    for _ in range(15):
        distance = np.where(given, np.inf, np.abs(softmax(posterior, axis=1) @ nodes - difficulty))
        item = np.argsort(distance, axis=1)[persons, rng.integers(8, size=len(scores))]
        given[persons, item] = True
        posterior += table[:, item, scores[persons, item]].T
    return given


def _bank(rng: Generator) -> Test:
    test = binary(rng, 1500, 50)
    return test._replace(steps=test.slopes * rng.uniform(-2, 2, (50, 1)), assignment=adaptive)


DESIGNS: dict[str, Callable[[Generator], Test]] = {
    "class of 40": lambda rng: binary(rng, 40, 20, sd=0.7),
    "very easy exam": lambda rng: binary(rng, 200, 30, -1.7, 0.4),
    "very hard exam": lambda rng: binary(rng, 200, 30, 1.7, 0.4),
    "steep graded items, a floor": floor,
    "seven-category Likert": likert,
    "3PL, 500 persons": lambda rng: binary(rng, 500, 30)._replace(family="3pl", guessing=0.2),
    "random booklets": lambda rng: binary(rng, 1200, 48)._replace(assignment=booklets),
    "adaptive test": _bank,
    "two-stage test": lambda rng: binary(rng, 1000, 40)._replace(assignment=two_stage),
    "three correlated traits": three_traits,
}
