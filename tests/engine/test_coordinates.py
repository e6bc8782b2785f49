"""The maps from free coordinates to parameters, and the derivatives that estimators rely on."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_models import random_model

from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.model.curves import Curves
from irtmagic.model.population import NormalPopulation

seeds = st.integers(0, 10**6)


@settings(max_examples=60)
@given(st.sets(st.sampled_from(list(combinations(range(5), 2))), min_size=1), st.integers(0, 999))
def test_only_the_chosen_pairs_correlate(pairs, seed):
    population = NormalPopulation(5, tuple(sorted(pairs)))
    values, _ = population.constrain(np.random.default_rng(seed).normal(size=len(pairs)))
    matrix = population.correlation(values)
    np.testing.assert_allclose(np.diag(matrix), 1)
    assert np.linalg.eigvalsh(matrix).min() > 0
    assert {pair for pair in combinations(range(5), 2) if abs(matrix[pair]) > 1e-12} == pairs


def somewhere(seed, priors=True):
    mapping = CoordinateMap(random_model(seed, priors)[0])
    return mapping, 0.6 * np.random.default_rng(seed).normal(size=mapping.layout.size)


def probabilities(items):
    return Curves(items, np.random.default_rng(0).normal(size=(items.dimensions, 7))).probabilities


@settings(max_examples=80)
@given(seeds)
def test_log_jacobian_is_that_of_the_map(seed):
    mapping, at = somewhere(seed)
    steps = 1e-6 * np.eye(len(at))
    matrix = (mapping.parameters(at + steps) - mapping.parameters(at - steps)) / 2e-6
    expected = np.linalg.slogdet(matrix).logabsdet
    assert mapping.at(at).log_jacobian.sum() == pytest.approx(expected, abs=1e-4)


@settings(max_examples=120)
@given(seeds, st.booleans())
def test_parameters_give_back_the_same_point(seed, priors):
    mapping, at = somewhere(seed, priors)
    parameters = mapping.parameters(at)
    back = mapping.of(mapping.model.values(parameters))
    np.testing.assert_allclose(mapping.parameters(back), parameters, atol=1e-7)


@settings(max_examples=60)
@given(seeds)
def test_a_folded_slope_gives_the_same_curves(seed):
    plain, at = somewhere(seed, priors=False)
    values = plain.values(at)
    assume(np.abs(values["a"][plain.model.q]).min() > 0.01 and not plain.model.needs_order.any())
    folded = CoordinateMap(plain.model, np.sign(values["a"].sum(axis=1)))
    there = folded.of(values)
    np.testing.assert_allclose(
        probabilities(folded.items(there)), probabilities(plain.items(at)), atol=1e-6
    )
    np.testing.assert_allclose(folded.parameters(there), plain.parameters(at), atol=1e-5)


@settings(max_examples=40)
@given(seeds)
def test_the_chain_rule_equals_differences_in_each_coordinate(seed):
    mapping, at = somewhere(seed)
    chain, rng = ChainRule(mapping, jacobian=True), np.random.default_rng(seed)
    packed = mapping.items(at).packed()
    weights = np.where(packed < 1e20, rng.normal(size=packed.shape), 0)

    def objective(coordinates):
        point = mapping.at(coordinates)
        return (
            (point.items.packed() * weights).sum(-1) + point.log_prior + point.log_jacobian
        ).sum(-1)

    def gradient(coordinates):
        return chain.collect(chain.linearize(coordinates).pull(weights))

    steps = np.eye(len(at))
    expected = (objective(at + 1e-6 * steps) - objective(at - 1e-6 * steps)) / 2e-6
    np.testing.assert_allclose(gradient(at), expected, atol=1e-4, rtol=1e-4)
    way = rng.normal(size=len(at))
    change = (gradient(at + 1e-4 * way) - gradient(at - 1e-4 * way)) / 2e-4
    found = chain.assemble(chain.curvature(at, weights)) @ way
    np.testing.assert_allclose(found, change, atol=2e-3 * np.abs(change).max() + 1e-3)


@settings(max_examples=60)
@given(seeds)
def test_turning_a_trait_leaves_the_items_covariances_alone(seed):
    mapping, before = somewhere(seed, priors=False)
    after = mapping.oriented(before)
    if not any(each.parameter == "a" for each in mapping.model.spec.modifiers):
        assert (mapping.values(after)["a"].sum(axis=0) > 0).all()
    one, other = (mapping.items(each).slopes for each in (before, after))
    np.testing.assert_allclose(one @ one.T, other @ other.T, atol=1e-12)
