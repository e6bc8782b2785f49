"""Priors as text and as NumPyro objects."""

from math import inf

import numpy as np
import numpyro.distributions as dist
import pytest
from carets import assert_points_at

from irtmagic.errors import SpecError
from irtmagic.spec import fmp_spec, parse_prior, q_spec

COLUMNS = ["x1", "x2"]


@pytest.mark.parametrize(
    "text",
    [
        "Normal(-1, 2)",
        "HalfNormal(2)",
        "TruncatedNormal(1, 2, low=0)",
        "TruncatedNormal(1, 2, high=3)",
        "TruncatedNormal(1, 2, low=0, high=3)",
        "LogNormal(0, 0.5)",
        "StudentT(3, 0, 2.5)",
        "Cauchy(0, 1)",
        "HalfCauchy(1)",
        "Laplace(0, 1)",
        "Logistic(0, 1)",
        "Gamma(2, 3)",
        "Exponential(1)",
        "Uniform(-3, 4)",
        "Beta(5, 17)",
    ],
)
def test_named_priors_agree_with_numpyro(text):
    prior = parse_prior(text)
    built = getattr(dist, prior.name)(**prior.arguments)
    bounds = getattr(built.support, "lower_bound", -inf), getattr(built.support, "upper_bound", inf)
    assert str(prior) == text
    assert prior.support == bounds
    assert len({prior, parse_prior(built)}) == 1


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("N(0,1)", "Normal(0, 1)"),
        ("std_normal()", "Normal(0, 1)"),
        ("dist.Normal(scale=.5, loc=−3)", "Normal(-3, 0.5)"),
        ("normal (1e-1, 2.0,)", "Normal(0.1, 2)"),
        ("student_t(3, 0, 1)", "StudentT(3, 0, 1)"),
        ("double_exponential(0, 1)", "Laplace(0, 1)"),
        ("lognormal(0, 1)", "LogNormal(0, 1)"),
        ("lkj_corr(2)", "LKJ(2)"),
        ("TruncatedNormal(0, 1, 0, inf)", "TruncatedNormal(0, 1, low=0)"),
        (dist.LKJCholesky(3, 2.0), "LKJ(2)"),
    ],
)
def test_other_spellings(typed, meant):
    assert str(parse_prior(typed)) == meant


def test_priors_come_from_the_text_and_the_argument():
    spec = q_spec("f: all\nb ~ normal(0, 2);", COLUMNS, priors={"a": dist.HalfNormal(3)})
    assert spec.priors == {"a": parse_prior("HalfNormal(3)"), "b": parse_prior("Normal(0, 2)")}
    assert list(fmp_spec(0, COLUMNS, priors="τ ~ N(-3, 1); ξ ~ N(0, 1)").priors) == ["xi", "tau"]


def test_any_other_distribution_is_kept_as_it_is():
    weibull = dist.Weibull(1.0, 2.0)
    prior = q_spec(None, COLUMNS, priors={"a": weibull}).priors["a"]
    assert prior.custom is weibull
    assert prior.support == (0, inf)
    assert str(prior) == "Weibull(...)"


@pytest.mark.parametrize(
    ("text", "marked", "says"),
    [
        ("b ~ Nomral(0, 1)", "Nomral", "Did you mean 'Normal'"),
        ("b ~ exit(0)", "exit", "no distribution 'exit'"),
        ("b ~ Normal", "Normal", "Normal(loc, scale)"),
        ("b ~ Normal(0, 1", "Normal(0, 1", "Normal(loc, scale)"),
        ("b ~ Normal(0)", "Normal(0)", "Normal(loc, scale)"),
        ("b ~ Normal(0, 1, 2)", "2", "Normal(loc, scale)"),
        ("b ~ Normal(0, sd=2)", "sd=2", "Normal(loc, scale)"),
        ("b ~ Normal(0, 2*3)", "2*3", "not a number"),
        ("b ~ Normal(0, sigma)", "sigma", "not a number"),
        ("b ~ Normal(0, -1)", "Normal(0, -1)", "above 0"),
        ("b ~ Normal(nan, 1)", "Normal(nan, 1)", "finite"),
        ("b ~ Uniform(3, -3)", "Uniform(3, -3)", "below its high"),
        ("a ~ TruncatedNormal(0, 1)", "TruncatedNormal(0, 1)", "needs a bound"),
        ("a ~ normal(0, 1) T[0,]", "T[0,]", "low=0"),
        ("b ~ LogNormal(0, 1)", "LogNormal(0, 1)", "negative or positive"),
        ("a ~ Uniform(-2, 0)", "Uniform(-2, 0)", "positive"),
        ("a ~ LKJ(1)", "LKJ(1)", "correlation only"),
        ("correlation ~ Beta(2, 2)", "Beta(2, 2)", "LKJ"),
        ("theta ~ N(0, 1)", "theta", "takes no prior"),
        ("omega ~ N(0, 1)", "omega", "no parameter 'omega'"),
        ("b ~", "b ~", "written like"),
        ("b ~ N(0, 1); B ~ N(0, 2)", "B", "has a prior already"),
    ],
)
def test_bad_priors_point_at_their_place(text, marked, says):
    with pytest.raises(SpecError) as caught:
        q_spec(f"f: all\n{text}", COLUMNS)
    assert_points_at(caught.value, "line 2: ", marked, says)


@pytest.mark.parametrize(
    ("priors", "says"),
    [
        ({"c": "Normal(0.2, 0.1)"}, "between 0 and 1"),
        ({"d": "Uniform(0.5, 1.1)"}, "between 0 and 1"),
        ({"tau": "HalfNormal(1)"}, "logarithm"),
        ({"xi": dist.Weibull(1.0, 2.0)}, "negative or positive"),
        ({"xi": dist.Poisson(1.0)}, "discrete"),
        ({"xi": dist.Normal(np.zeros(2), 1.0)}, "has a shape"),
        ({"xi": dist.Normal}, "or a NumPyro distribution"),
        ({"xi": (0, 1)}, "or a NumPyro distribution"),
        ({"alpha": "N(0, 1)"}, "has a prior already"),
        ("N(0, 1)", "written like"),
        (["xi"], "text or a dict"),
    ],
)
def test_bad_prior_arguments(priors, says):
    with pytest.raises(SpecError, match=says):
        fmp_spec(0, COLUMNS, priors=priors, text="alpha ~ N(0, 0.5)")
