"""The maps from free coordinates to parameters, and the Jacobians that the sampler relies on."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from irtmagic.model.fmpmodel import FmpModel
from irtmagic.model.qmodel import Form, QModel

from irtmagic.model.default_priors import FIXED_PRIORS, WIDE_PRIORS, beta_around
from irtmagic.model.population import correlation_factor
from irtmagic.spec import parse_prior, q_spec

PRIORS = FIXED_PRIORS | WIDE_PRIORS | {name: beta_around(name, 0.2) for name in "cd"}
NAMES = list("uvwxy")
CATEGORIES = np.array([2, 4, 3, 2, 4])
SPEC = q_spec("f: all\ng: u v w\nh: w x y\ncorrelate: f*g, f*h", NAMES)


@settings(max_examples=60)
@given(st.sets(st.sampled_from(list(combinations(range(5), 2))), min_size=1), st.integers(0, 999))
def test_only_the_chosen_pairs_correlate(pairs, seed):
    pairs = sorted(pairs)
    factor = correlation_factor(np.random.default_rng(seed).normal(size=len(pairs)), pairs, 5)
    matrix = factor @ factor.T
    np.testing.assert_allclose(np.diag(matrix), 1)
    assert np.linalg.eigvalsh(matrix).min() > 0
    assert {pair for pair in combinations(range(5), 2) if abs(matrix[pair]) > 1e-12} == set(pairs)


def free_parameters(model, coordinates):
    point = model.point(coordinates)
    parts = [values[free] for values, free in point.entries.values()]
    if "factor" in point.values:
        correlation = point.values["factor"] @ point.values["factor"].T
        parts.append([correlation[pair] for pair in model.pairs])
    return np.concatenate(parts)


BOUNDED = PRIORS | {"a": parse_prior("Uniform(0, 4)"), "b": parse_prior("Uniform(-5, 5)")}
MODELS = {
    **{
        family: QModel(SPEC, CATEGORIES, PRIORS, Form(family, (0, 1, 2, 0, 1)), 0.4)
        for family in ("1pl", "3pl", "gpcm", "graded")
    },
    "bounded": QModel(SPEC, CATEGORIES, BOUNDED, Form("graded", (0,) * 5), 0.4),
    "fmp": FmpModel(NAMES, np.array([0, 1, 2, 0, 1]), CATEGORIES, PRIORS, "cd"),
}


@pytest.mark.parametrize("name", MODELS)
def test_log_jacobian_is_that_of_the_map(name):
    model = MODELS[name]
    at = 0.6 * np.random.default_rng(0).normal(size=model.size)
    columns = [
        (free_parameters(model, at + step) - free_parameters(model, at - step)) / 2e-6
        for step in 1e-6 * np.eye(model.size)
    ]
    expected = np.linalg.slogdet(np.array(columns)).logabsdet
    assert model.point(at).log_jacobian.sum() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", ["1pl", "gpcm"])
def test_turning_a_trait_leaves_the_items_covariances_alone(family):
    model = QModel(SPEC, CATEGORIES, {}, Form(family, (0,) * 5))
    before = np.random.default_rng(1).normal(size=(20, model.size))
    after = model.oriented(before)
    assert (model.point(after).values["a"].sum(axis=1) > 0).all()
    one, other = (model.items_at(each).slopes for each in (before, after))
    np.testing.assert_allclose(one @ one.swapaxes(1, 2), other @ other.swapaxes(1, 2), atol=1e-12)
