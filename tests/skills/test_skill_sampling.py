"""The posterior of skill models, and their NumPyro program."""

import jax
import numpy as np
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density

import irtmagic as irt
from irtmagic.integration.quadrature import log_likelihoods
from irtmagic.model.program import site_values

LISTS = "a: 1-6 13-16; b: 4-10 15 16; c: 7-16"
MODELS = {
    "mixed, with a hierarchy": (
        f"{LISTS}; 4 7: family=dino; 5 15: family=additive; 6: family=dina; requires: c needs a",
        16,
        {"family": "lcdm"},
    ),
    "classes, in groups": ("a: 1-10; b: 5-10", 10, {"family": "dina", "group": np.arange(300) % 2}),
    "the smaller structure": (
        "; ".join(f"s{n}: {n + 1} {n + 10} {n + 11}" for n in range(9)),
        19,
        {"family": "additive", "priors": "effect ~ HalfNormal(3); b[1-3] ~ Normal(0, 1)"},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_program_states_the_posterior_that_a_fit_samples(name):
    q, items, options = MODELS[name]
    answers = irt.simulate(q, 300, items=items, family=options["family"]).responses
    answers = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.1)
    fit = irt.fit_qmatrix(answers, q, method="ml", progress=False, **options)
    assert fit.converged
    model, patterns, gaps = fit._with_all_priors, fit.solution.patterns, []
    mapping = type(fit.solution.mapping)(model)
    for point in np.random.default_rng(1).normal(0.5, 0.5, (2, model.size)):
        values = mapping.values(point)
        ours = log_likelihoods(model.items(values), patterns) @ patterns.counts
        sites = site_values(model, model.parameters(values), values)
        gaps.append(log_density(fit.model, (), {}, sites)[0] - ours - model.log_prior(values).sum())
    assert abs(gaps[0] - gaps[1]) < 0.02


def test_nuts_agrees_with_maximum_likelihood_on_many_persons(tmp_path):
    truth = irt.simulate(LISTS, 3000, items=16, family="lcdm", correlation=0.3)
    sampled, ml = (
        irt.fit_qmatrix(truth.responses, truth.spec, method=m, progress=False)
        for m in ("nuts", "ml")
    )
    assert sampled.converged
    ours, theirs = (
        fit.summary().filter(regex="^(guess|slip|mastery)", axis=0) for fit in (sampled, ml)
    )
    assert ((ours["estimate"] - theirs["estimate"]).abs() < theirs["se"]).all()
    assert (ours["sd"] / theirs["se"]).median() == pytest.approx(1, abs=0.1)
    assert sampled.scores()["a"].to_numpy() == pytest.approx(ml.scores()["a"], abs=0.08)
    assert sampled.criteria()["LOO"] == pytest.approx(ml.aic, abs=8)
    assert sampled.model_fit()["M2"].item() == pytest.approx(ml.model_fit()["M2"].item(), abs=0.5)
    draws = {name: values[0, :20] for name, values in sampled.draws.items()}
    again = Predictive(sampled.model, draws)(jax.random.key(0), observed=False)["y"]
    assert again.mean(axis=(0, 1)) == pytest.approx(truth.responses.mean().to_numpy(), abs=0.02)
    sampled.save(tmp_path / "fit.irt")
    assert irt.load(tmp_path / "fit.irt").mastery.tolist() == pytest.approx(
        sampled.mastery.tolist()
    )
