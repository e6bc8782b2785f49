"""Against sums over every response pattern, closed forms and general-purpose routines."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats

from irtmagic.diagnostics import item_fit, model_fit, sensitivity, significance
from irtmagic.diagnostics.predictive import replicate
from irtmagic.diagnostics.rest_scores import given_the_rest
from irtmagic.diagnostics.significance import unskewed
from irtmagic.integration.grid import Grid
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves
from irtmagic.model.families import family_named
from irtmagic.model.items import UNUSED, Items

NODES = np.random.default_rng(0).normal(size=(2, 30))
WEIGHTS = np.full(30, 1 / 30)
quick = settings(max_examples=12, derandomize=True, deadline=None)


@st.composite
def small_tests(draw):
    """Items on two traits, their numbers of categories, and every pattern of answers."""
    categories = np.array(draw(st.lists(st.integers(2, 4), min_size=3, max_size=4)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    thresholds = np.sort(rng.normal(size=(len(categories), categories.max() - 1)))
    thresholds[np.arange(1, categories.max()) >= categories[:, None]] = UNUSED
    items = Items(rng.uniform(0.3, 1.5, (len(categories), 2)), thresholds)
    patterns = np.array(list(product(*map(range, categories))))
    return (
        replace(items, link=family_named(draw(st.sampled_from(["gpcm", "graded"]))).link),
        categories,
        patterns,
    )


def chances(items, patterns):
    probabilities = Curves(items, NODES).probabilities
    return probabilities[patterns, np.arange(patterns.shape[1])].prod(axis=1) @ WEIGHTS


@quick
@given(small_tests())
def test_responses_by_total_score(case):
    items, categories, patterns = case
    top = (categories - 1).sum()
    expected = np.zeros((len(categories), top + 1, categories.max()))
    for pattern, chance in zip(patterns, chances(items, patterns), strict=True):
        expected[range(len(pattern)), pattern.sum(), pattern] += chance
    found = item_fit.joint_with_total(Curves(items, NODES).probabilities, WEIGHTS, top)
    assert found == approx(expected, abs=1e-12)


@quick
@given(small_tests())
def test_a_response_given_the_rest(case):
    items, categories, patterns = case
    answers = np.array([[1, -1, 0, 1][: len(categories)]])
    (found,) = Grid(NODES, np.log(WEIGHTS)).each(
        items,
        Patterns(answers, categories),
        lambda run: given_the_rest(run, answers, run.curves.probabilities),
    )
    alike = (patterns[:, 2:] == answers[:, 2:]).all(axis=1)
    expected = np.bincount(patterns[alike, 0], chances(items, patterns)[alike], categories.max())
    assert found[0] == approx(expected / expected.sum(), abs=1e-10)


@quick
@given(small_tests())
def test_moments_of_the_margins(case):
    items, categories, patterns = case
    item, step = np.nonzero(np.arange(1, categories.max()) < categories[:, None])
    first, second = np.triu_indices(len(categories), 1)
    values = np.hstack([patterns[:, item] == step + 1, patterns[:, first] * patterns[:, second]])
    margins, weights = model_fit.Margins(item, step + 1, first, second), chances(items, patterns)
    means, covariance, derivatives, correlations = model_fit.moments(items, margins, NODES, WEIGHTS)
    assert means == approx(weights @ values)
    assert covariance == approx(np.cov(values.T, aweights=weights, ddof=0), abs=1e-10)
    scores = np.cov(patterns.T, aweights=weights, ddof=0)
    assert correlations[first, second] == approx(
        (scores / np.sqrt(np.outer(*[np.diag(scores)] * 2)))[first, second]
    )
    shift = 1e-6 * np.random.default_rng(1).normal(size=items.packed().shape)
    moved = chances(items.unpacked(items.packed() + shift), patterns) - weights
    assert derivatives @ shift.ravel() == approx(moved @ values, abs=1e-10)


@quick
@given(small_tests())
def test_replicates_have_the_models_margins(case):
    items, categories, _ = case
    answered = np.random.default_rng(0).random((len(categories), 20_000)) < 0.8
    scores = replicate(
        items, answered, np.zeros(20_000, int), np.zeros((0, 20_000)), np.random.default_rng(1)
    )
    assert ((scores >= 0) == answered).all() and (scores.max(axis=1) < categories).all()
    theta = np.random.default_rng(2).normal(size=(2, 20_000))
    shares = [(scores == c).sum(axis=1) / answered.sum(axis=1) for c in range(categories.max())]
    assert np.array(shares) == approx(Curves(items, theta).probabilities.mean(axis=2), abs=0.02)


def test_sparse_cells_are_merged():
    expected = np.array([[3, 0.3, 0.1], [4, 0.5, 0.4], [5, 4, 3], [0.2, 0.3, 2]])
    observed = np.array([[3, 1, 0], [3, 0, 1], [6, 3, 3], [0, 1, 2]])
    merged = stats.chisquare([6, 2, 6, 4, 5], [7, 1.3, 5.2, 4.3, 5], sum_check=False)
    assert item_fit.pearson(observed, expected, item_fit.merged_cells(expected)) == approx(
        (merged.statistic, 3)
    )


def test_pairwise_correlations_are_pandas():
    rng = np.random.default_rng(0)
    values, answered = rng.normal(size=(4, 60)), rng.random((4, 60)) < 0.7
    counts = rng.integers(1, 4, 60)
    frame = pd.DataFrame(np.where(answered, values, np.nan).T.repeat(counts, axis=0))
    found = significance.correlations(significance.pair_sums(values, answered, counts))
    assert found == approx(frame.corr().to_numpy())


def test_unskewing_gives_a_gamma_its_tail():
    z = np.array([-2, 0, 2, 4.0])
    exact = stats.norm.ppf(stats.pearson3.cdf(z, 0.5))
    assert unskewed(z, np.array(0.5)) == approx(exact, abs=0.02)
    assert unskewed(z, np.array(0.0)) == approx(z)


def test_lz_star_is_snijders_formula(ecpe_2pl):
    a, b = (ecpe_2pl.items.iloc[:, column].to_numpy() for column in (0, 1))
    answers, theta = ecpe_2pl.data.scores[:40], ecpe_2pl.scores().iloc[:40, :1].to_numpy()
    logits = a * theta - b
    p = special.expit(logits)
    variance = p * (1 - p)
    c = (variance * a * logits).sum(axis=1) / (variance * a**2).sum(axis=1)
    weights = logits - c[:, None] * a
    expected = ((answers - p) * weights).sum(axis=1) / np.sqrt((variance * weights**2).sum(axis=1))
    assert ecpe_2pl.person_fit()["lz_star"][:40].to_numpy() == approx(expected, abs=1e-3)


def test_sensitivity_of_a_normal_posterior():
    draws = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    # A log density of slope 1 moves a standard normal by one SD for each unit of its power.
    assert sensitivity.sensitivity(draws[None], draws) == approx(sensitivity.PER_SHIFT, rel=0.1)
