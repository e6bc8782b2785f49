import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose

from irtmagic import ItemBank, Transformation
from irtmagic.model.polynomials import (
    greek_coefficients,
    greek_parameters,
    is_monotone,
    square_coefficients,
)

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
real = st.floats(-2, 2).map(lambda value: round(value, 3))
pairs = st.lists(st.tuples(real, st.floats(-6, 1) | st.just(-np.inf)), max_size=3)
THETA = np.linspace(-3, 3, 25)


@st.composite
def monotone(draw):
    alpha, tau = np.reshape(draw(pairs), (-1, 2)).T
    return greek_coefficients(np.array(draw(real)), alpha, np.exp(tau))


@quick
@given(monotone())
def test_greek_parameters_give_their_coefficients_back(coefficients):
    omega, alpha, tau = greek_parameters(coefficients)
    back = greek_coefficients(np.array(omega), alpha, np.exp(tau))
    assert_allclose(back, coefficients, atol=1e-4 * np.abs(coefficients).max())


@quick
@given(st.lists(st.tuples(real, real), min_size=1, max_size=4))
def test_the_slope_of_a_square_is_the_squared_modulus(terms):
    parts = np.array(terms).T
    coefficients = square_coefficients(*parts)
    modulus = np.abs(Polynomial(parts[0] + 1j * parts[1])(THETA))
    assert_allclose(Polynomial([0, *coefficients]).deriv()(THETA), modulus**2, atol=1e-9)
    assert is_monotone(coefficients)


@quick
@given(monotone(), st.lists(real, min_size=1, max_size=4))
def test_expected_scores_rise_and_probabilities_sum_to_one(coefficients, xi):
    bank = ItemBank.from_bmat([*xi, *coefficients], maxncat=len(xi) + 1)
    assert (np.diff(bank.expected_score(THETA), axis=0) > -1e-12).all()
    assert_allclose(bank.probabilities(THETA).sum(axis=2), 1)


@quick
@given(real, monotone())
def test_a_transformation_changes_no_probability(six, constant, coefficients):
    tvec = [constant, *coefficients]
    star, moved = Transformation(tvec).inverse(THETA), six.transform(tvec)
    assert_allclose(Polynomial(tvec)(star), THETA, atol=1e-9)
    assert_allclose(moved.probabilities(star), six.probabilities(THETA), atol=1e-8)
    assert_allclose(moved.inverse_transform(tvec).bmat, six.bmat)


def test_jax_gives_the_same_coefficients_along_leading_axes():
    omega, alpha, exp_tau = np.split(np.random.default_rng(0).random((2, 3, 5)), [1, 3], axis=-1)
    arguments = omega[..., 0], alpha, exp_tau
    expected = greek_coefficients(*arguments)
    assert_allclose(jax.jit(greek_coefficients)(*arguments), expected, atol=1e-5)


@pytest.mark.parametrize("coefficients", [[-1], [1, 0.1, 0], [1, 0, -0.01], [1, 2, 1], [-1, 0, 1]])
def test_a_polynomial_that_falls_anywhere_is_not_monotone(coefficients):
    assert not is_monotone(np.array(coefficients, dtype=float))
