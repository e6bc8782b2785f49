import brute_force
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.integration.adaptive import adaptive_quadrature
from irtmagic.integration.grid import shaped_grid
from irtmagic.integration.patterns import Patterns
from irtmagic.integration.quadrature import log_likelihoods
from irtmagic.model.items import Items


def problem(seed, traits, categories, missing, size=1.0):
    rng = np.random.default_rng(seed)
    slopes = size * rng.uniform(-0.3, 1.2, (8, traits))
    steps = rng.normal(size=(8, categories - 1))
    scores, _ = brute_force.simulate(150, slopes, steps, missing=missing, seed=seed)
    patterns = Patterns(np.nan_to_num(scores, nan=-1), np.full(8, categories))
    points = {1: 201, 2: 71, 3: 27}[traits]
    exact = brute_force.log_likelihood(scores, slopes, steps, np.eye(traits), points=points)
    return Items(slopes, steps), patterns, exact


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 3), st.integers(2, 3), st.sampled_from([0, 0.4]))
def test_the_checked_log_likelihood_is_the_integral(seed, traits, categories, missing):
    items, patterns, exact = problem(seed, traits, categories, missing)
    assert log_likelihoods(items, patterns) @ patterns.counts == pytest.approx(exact, abs=0.05)


def test_a_grid_too_coarse_for_sharp_items_is_refined():
    # Items far from the centre tell the grid's design nothing of how sharp they are.
    slopes, steps = np.tile([[6.0, 0], [0, 6]], (4, 1)), np.full((8, 1), 11.0)
    scores, _ = brute_force.simulate(3000, slopes, steps)
    items, patterns = Items(slopes, steps), Patterns(scores, np.full(8, 2))
    exact = brute_force.log_likelihood(scores, slopes, steps, np.eye(2), points=101)
    coarse = shaped_grid(items, patterns, 0, 10**5).log_likelihoods(items, patterns)
    assert abs(coarse @ patterns.counts - exact) > 0.25
    assert log_likelihoods(items, patterns) @ patterns.counts == pytest.approx(exact, abs=0.1)


def test_importance_sampling_agrees_with_the_grid_in_value_and_gradient():
    items, patterns, exact = problem(1, 3, 3, 0.2)
    value, gradient = adaptive_quadrature(items, patterns, 4).expectation(items, patterns)
    assert value == pytest.approx(exact, abs=0.1)
    _, expected = shaped_grid(items, patterns, 3, 10**5).expectation(items, patterns)
    np.testing.assert_allclose(gradient, expected, atol=0.25)


def test_more_traits_than_items_still_integrate():
    slopes, steps = np.array([[1.0, 0.5, 0.2], [0.3, 0.8, 1.0]]), np.zeros((2, 1))
    scores = np.array([[0.0, 1], [1, 1]])
    found = log_likelihoods(Items(slopes, steps), Patterns(scores, np.array([2, 2]))).sum()
    assert found == pytest.approx(
        brute_force.log_likelihood(scores, slopes, steps, np.eye(3)), abs=0.01
    )
