"""Marginal maximum likelihood for Q-matrix models."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import irtmagic as irt


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, -43010.98),
        # The reference is the maximum over slopes that are not negative; a flat prior imposes it.
        ({"correlated": True, "priors": {"a": "Uniform(0, 10)"}}, -42500.94),
        ({"add_global": True}, -42465.4),
    ],
)
def test_ecpe_log_likelihoods(ecpe, options, expected):
    fit = ml(ecpe.responses, ecpe.q, **options)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(expected, abs=0.2)


def test_free_slopes_better_the_correlated_reference(ecpe):
    fit = ml(ecpe.responses, ecpe.q, correlated=True)
    exact = brute_force.log_likelihood(
        fit.data.frame.to_numpy(), *brute_force.parameters(fit), points=19
    )
    assert fit.log_likelihood == pytest.approx(exact, abs=0.1)
    assert fit.log_likelihood > -42500.94
    np.testing.assert_allclose(fit.correlation.to_numpy()[np.triu_indices(3, 1)], 0.8, atol=0.03)


def test_the_2pl_matches_mirt(ecpe, mirt_values):
    fit, mirt = ml(ecpe.responses), mirt_values["ecpe_2pl"]
    items = pd.DataFrame(mirt["items"])
    assert fit.log_likelihood == pytest.approx(mirt["log_likelihood"], abs=0.01)
    np.testing.assert_allclose(
        fit.items[["a_general", "b"]], items[["a1", "d"]] * [1, -1], atol=2e-3
    )
    np.testing.assert_allclose(
        fit.summary()["se"][:56].to_numpy().reshape(2, 28).T, mirt["se"], atol=2e-4
    )
    np.testing.assert_allclose(fit.scores().iloc[:50, :2], mirt["eap_first50"], atol=2e-3)
    assert fit.bic == pytest.approx(-2 * mirt["log_likelihood"] + 56 * np.log(2922), abs=0.02)


@pytest.mark.parametrize("family", ["gpcm", "graded"])
def test_ordered_items_match_mirt(mirt_values, family):
    fit, mirt = (
        ml(irt.datasets.aggression().responses, family=family),
        mirt_values[f"aggression_{family}"],
    )
    items = pd.DataFrame(mirt["items"]).set_index("_row").loc[fit.items.index]
    steps = -items[["d1", "d2"]].to_numpy()
    steps = np.diff(steps, prepend=0) if family == "gpcm" else steps
    assert fit.log_likelihood == pytest.approx(mirt["log_likelihood"], abs=0.01)
    assert fit.n_parameters == mirt["parameters"]
    np.testing.assert_allclose(fit.items["a_general"], items["a1"], atol=0.01)
    np.testing.assert_allclose(fit.items[["b1", "b2"]], steps, atol=0.01)


def test_the_1pl_is_mirts_rasch_model(ecpe, mirt_values):
    fit, mirt = ml(ecpe.responses, family="1pl"), mirt_values["ecpe_1pl_rasch"]
    assert fit.log_likelihood == pytest.approx(mirt["log_likelihood"], abs=0.01)
    assert fit.n_parameters == mirt["parameters"]
    assert fit.items["a_general"].nunique() == 1


def test_the_3pl_recovers_guessing():
    rng = np.random.default_rng(0)
    scores, _ = brute_force.simulate(
        20_000, np.full((12, 1), 2.0), np.linspace(-1, 2.5, 12)[:, None]
    )
    fit = ml(np.maximum(scores, rng.random(scores.shape) < 0.2), family="3pl")
    rows = fit.summary().filter(like="c[", axis=0)
    assert (np.abs(rows["estimate"] - 0.2) < 3.5 * rows["se"]).all()
    assert rows["se"].median() < 0.02


@pytest.fixture(scope="module")
def mixed():
    """Two correlated traits, two to four categories, and a fifth of the answers missing."""
    q = np.array([[1, 0]] * 3 + [[0, 1]] * 3 + [[1, 1]])
    steps = [[0.3], [-0.5, 0.5], [-1, 0, 1], [-0.4], [0, 0.8], [0.2], [-0.3]]
    scores, _ = brute_force.simulate(700, 1.2 * q, steps, correlation=0.5, missing=0.2)
    return scores, q, ml(scores, q, correlated=True)


def test_standard_errors_are_those_of_the_numerical_hessian(mixed):
    scores, q, fit = mixed
    slopes, steps, correlation = brute_force.parameters(fit)
    slopes = slopes.copy()
    patterns, counts = np.unique(np.nan_to_num(scores, nan=-1), axis=0, return_counts=True)
    patterns[patterns < 0] = np.nan
    ends = np.cumsum([q.sum(), *map(len, steps)])

    def value(x):
        a, *b, (r,) = np.split(x, ends)
        slopes[q > 0] = a
        joint = brute_force.joint_on_grid(patterns, slopes, b, [[1, r], [r, 1]], points=19)[1]
        return np.log(np.exp(joint).sum(axis=1)) @ counts

    at = np.concatenate([slopes[q > 0], *steps, [correlation[0, 1]]])
    shifts, top = 1e-3 * np.eye(len(at)), value(at)
    assert fit.log_likelihood == pytest.approx(top, abs=0.05)
    up = np.array([value(at + shift) for shift in shifts])
    both = np.array([[value(at + one + other) for other in shifts] for one in shifts])
    errors = np.sqrt(np.diag(np.linalg.inv(-(both - up - up[:, None] + top) / 1e-6)))
    found = fit.summary().filter(regex=r"^(a|steps|correlation)\[", axis=0)
    np.testing.assert_allclose(found["se"], errors, rtol=0.02)


def test_scores_on_two_traits_are_the_exact_posteriors(mixed):
    scores, _, fit = mixed
    nodes, joint = brute_force.joint_on_grid(scores[:25], *brute_force.parameters(fit), points=221)
    weights, found = softmax(joint, axis=1), fit.scores().iloc[:25, :8].to_numpy().reshape(25, 2, 4)
    np.testing.assert_allclose(found[..., 0], weights @ nodes, atol=0.01)
    np.testing.assert_allclose(
        found[..., 1] ** 2, weights @ nodes**2 - (weights @ nodes) ** 2, atol=0.01
    )
    inside = (nodes >= found[:, None, :, 2]) & (nodes <= found[:, None, :, 3])
    np.testing.assert_allclose((weights[..., None] * inside).sum(axis=1), 0.95, atol=0.01)


def test_five_traits_by_importance_sampling_equal_five_separate_fits(monkeypatch):
    monkeypatch.setattr("irtmagic.integration.quadrature.structure_of", lambda support: None)
    q = np.eye(5)[np.arange(40) % 5]
    scores, _ = brute_force.simulate(500, 1.8 * q, np.linspace(-1, 1, 40)[:, None])
    fit = ml(scores, q)
    parts = [ml(scores[:, members > 0]) for members in q.T]
    assert fit.converged
    assert "Importance sampling" in repr(fit)
    assert fit.log_likelihood == pytest.approx(sum(part.log_likelihood for part in parts), abs=1)
    for name in "estimate", "se":
        rows = fit.summary().filter(like="MDISC", axis=0)[name][::5]
        np.testing.assert_allclose(rows, parts[0].summary()[name][:8], rtol=0.04)


def test_slopes_are_free_and_each_trait_is_turned_to_a_positive_sum(ecpe):
    flipped = ml(ecpe.responses.assign(E12=1 - ecpe.responses["E12"]))
    plain = ml(ecpe.responses)
    assert flipped.log_likelihood == pytest.approx(plain.log_likelihood, abs=0.01)
    assert pytest.approx(-plain.items.a_general.E12, abs=0.01) == flipped.items.a_general.E12


def test_a_booklet_design_with_most_answers_missing():
    slopes, steps = np.linspace(0.8, 1.8, 60)[:, None], np.tile([-1, 0, 1], 20)[:, None]
    scores, _ = brute_force.simulate(6000, slopes, steps)
    scores[(np.arange(60) - np.arange(6000)[:, None]) % 60 >= 9] = np.nan
    rows = ml(scores).summary()[:120]
    errors = (rows["estimate"] - np.r_[slopes, steps].ravel()) / rows["se"]
    assert errors.std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("k", [0, 1, 2, 3])
def test_one_trait_with_polynomials_is_the_fmp_model(ecpe, k):
    fmp = irt.fit_fmp(ecpe.responses, k, progress=False)
    joined = ml(ecpe.responses, k=k)
    assert joined.log_likelihood == pytest.approx(fmp.log_likelihood, abs=0.1)
    assert irt.rimse(joined.bank, fmp.bank).max() < 0.005


def test_bent_composites_are_recovered():
    rng = np.random.default_rng(0)
    q = np.array([[1, 0]] * 6 + [[0, 1]] * 6 + [[1, 1]] * 2)
    slopes, bends = 0.9 * q, np.tile([[0.35, 0.15], [-0.35, 0.15]], (7, 1))

    def curves(theta, slopes, bends, b):
        z = theta @ slopes.T
        return 1 / (1 + np.exp(b - z - bends[:, 0] * z**2 - bends[:, 1] * z**3))

    theta = rng.normal(size=(50_000, 2))
    truth = curves(theta, slopes, bends, 0)
    scores = (rng.random(truth.shape) < truth).astype(int)
    bent, straight = ml(scores, q, k=1).items, ml(scores, q, k=0).items.assign(m2=0, m3=0)
    errors = [
        np.sqrt(
            np.mean(
                (
                    curves(theta, *(t[c].to_numpy() for c in (list(t)[:2], ["m2", "m3"], "b")))
                    - truth
                )
                ** 2
            )
        )
        for t in (bent, straight)
    ]
    assert errors[0] < 0.015
    assert errors[0] < errors[1] / 2.5
