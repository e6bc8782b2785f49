"""The generated NumPyro program against the engine, which shares no formula with it."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from random_models import ITEMS, random_model

import irtmagic as irt
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.given_start import coordinates_near
from irtmagic.model import program, reporting
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items


def random_point(model, rng):
    mapping, steps = CoordinateMap(model), model.types.steps.shape[1]
    start = coordinates_near(
        mapping, Items(1.0 * model.q, np.tile(np.linspace(-1, 1, steps), (6, 1)))
    )
    return mapping.parameters(start + 0.1 * rng.normal(size=model.size))


def both_densities(model, scores, function, rng):
    parameters, z = random_point(model, rng), rng.normal(size=(len(scores), model.q.shape[1]))
    values = model.values(parameters)
    items = model.items(values)
    assume((np.diff(items.thresholds[model.needs_order]) >= 0).all())
    table = Curves(items, z.T).log_probabilities
    chosen = np.take_along_axis(table, np.maximum(scores, 0).T[None], axis=0)[0]
    ours = chosen[scores.T >= 0].sum() + model.log_prior(values).sum() - (z**2).sum() / 2
    sites = program.site_values(model, parameters, values)
    sites["z" if model.population.size else "theta"] = z
    with jax.enable_x64(True):
        theirs, trace = log_density(function, (), {}, jax.tree.map(jax.numpy.asarray, sites))
    for name, value in reporting.drawn(model, values).items():
        if name in trace:  # what has one name has one value
            exists = np.isfinite(value)
            np.testing.assert_allclose(
                np.array(trace[name]["value"])[exists], value[exists], atol=1e-9
            )
    return np.array([ours, theirs])


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_the_programs_log_density_is_the_engines(seed):
    model, responses = random_model(seed)
    rng, function = np.random.default_rng(seed), program.model_function(model, responses.scores)
    first, second = (both_densities(model, responses.scores, function, rng) for _ in range(2))
    ours, theirs = first - second  # the engine leaves out constants
    assert theirs == pytest.approx(ours, abs=1e-6)


@settings(max_examples=2)
@given(st.integers(0, 10**6))
def test_the_code_runs_alone_and_has_a_gradient(seed):
    model, responses = random_model(seed)
    code, namespace = program.model_code(model, 12), {}
    assert "irtmagic" not in code and max(map(len, code.splitlines())) <= 100
    exec(code, namespace)
    drawn = jax.jit(
        lambda key: handlers.trace(handlers.seed(namespace["model"], key)).get_trace()["y"]["value"]
    )(jax.random.key(0))
    assert drawn.shape == (12, len(ITEMS)) and (drawn < model.categories).all()
    parameters = random_point(model, np.random.default_rng(0))
    sites = program.site_values(model, parameters, model.values(parameters))
    sites["z" if model.population.size else "theta"] = np.ones((12, model.q.shape[1]))
    arguments = (responses.frame,)
    slope = jax.jit(jax.grad(lambda at: log_density(namespace["model"], arguments, {}, at)[0]))
    assert all(np.isfinite(each).all() for each in slope(sites).values())


@pytest.fixture(scope="module")
def sampled():
    data = irt.datasets.aggression().responses.iloc[:, :9]
    q = "f: 1*1 s*2 s*3 4 5; g: 5-9; correlate: all; 1-3: family=graded"
    return irt.fit_qmatrix(data, q, draws=20, progress=False)


def test_predictive_takes_the_draws(sampled):
    sites = ["a", "steps", "y"]
    predict = Predictive(sampled.model, sampled.draws, batch_ndims=2, return_sites=sites)
    first, second = (predict(jax.random.key(seed), observed=False) for seed in (0, 1))
    for name in "a", "steps":
        np.testing.assert_allclose(first[name], sampled.draws[name], atol=1e-5)
    assert (first["y"] != second["y"]).any()
    means = first["y"].mean(axis=(0, 1, 2))
    np.testing.assert_allclose(means, sampled.data.scores.mean(axis=0), atol=0.05)


def test_names_stay_out_of_the_code():
    data = irt.datasets.ecpe().responses.iloc[:200, :4]
    data.columns = ['"""\nraise SystemExit #', "b", "c", "d"]
    fit = irt.fit_qmatrix(data, {"x'); boom('": "all"}, method="ml", progress=False)
    assert "SystemExit" not in fit.model_code() and "boom" not in fit.model_code()


def test_priors_that_are_objects():
    data = irt.datasets.ecpe().responses.iloc[:200, :5]
    fit = irt.fit_qmatrix(data, method="ml", priors={"a": dist.Weibull(1.0, 2.0)})
    assert "dist.Weibull(scale=1.0, concentration=2.0)" in fit.model_code()
    odd = dist.TransformedDistribution(dist.Normal(), dist.transforms.AffineTransform(0, 2))
    fit = irt.fit_qmatrix(data, method="ml", priors={"b": odd})
    assert numpyro.handlers.trace(handlers.seed(fit.model, 0)).get_trace()["b"]["value"].shape == (
        5,
    )
    with pytest.raises(irt.SpecError, match="cannot be written as code"):
        fit.model_code()
