"""Fitting monotonic polynomial items."""

import json

import brute_force
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import norm

import irtmagic as irt
from irtmagic.diagnostics.k_evidence import alternatives

TRUE_K = [0, 1, 2, 0, 1, 2]


def fmp(*arguments, **options):
    return irt.fit_fmp(*arguments, progress=False, **options)


@pytest.fixture(scope="module")
def guide(fixtures):
    return json.loads((fixtures / "flexmet_guide.json").read_text())


@pytest.fixture(scope="module")
def responses(fixtures):
    return pd.read_csv(fixtures / "guide_responses.csv")


def marginal(scores, items):
    """The log-likelihood of an items table, on a fine even grid."""
    theta = np.linspace(-7, 7, 1401)
    joint = np.tile(norm.logpdf(theta) + np.log(0.01), (len(scores), 1))
    for name, row in items.iterrows():
        predictor = np.polynomial.polynomial.polyval(theta, [0, *row.filter(regex=r"^b\d")])
        table = brute_force.probabilities(predictor, -row.filter(like="xi").dropna())
        joint += np.log(np.maximum(table, 1e-300)).T[scores[name]]
    return logsumexp(joint, axis=1).sum()


def test_surrogates_are_flexmets_but_for_its_broken_ties(responses, guide):
    ours, theirs = irt.surrogates(responses), pd.Series(guide["surrogates"])
    pattern = responses.astype(str).sum(axis=1)
    assert (ours.groupby(pattern).nunique() == 1).all()
    tied = theirs.groupby(pattern).transform("nunique") == 1
    np.testing.assert_allclose(ours[tied], theirs[tied], atol=1e-8)
    np.testing.assert_allclose(
        norm.cdf(ours), theirs.map(norm.cdf).groupby(pattern).transform("mean")
    )


@pytest.mark.parametrize("k", [0, 1, 2])
def test_fixed_effects_match_or_better_flexmet(responses, guide, k):
    fit = fmp(responses, k, theta=guide["surrogates"])
    theirs = np.array(guide["fixed_log_likelihood_by_item_and_k"], dtype=float)
    ours = fit.items["log_likelihood"].to_numpy()
    assert fit.converged
    assert fit.method == "fixed"
    assert (ours >= np.nanmax(theirs[:, : k + 1], axis=1) - 1e-3).all()  # also where it crashed
    if k == 0:
        np.testing.assert_allclose(ours, theirs[:, 0], atol=1e-3)
    parameters = np.array([2, 2, 2, 4, 4, 4]) + 2 * k
    np.testing.assert_allclose(fit.items["BIC"], np.log(1000) * parameters - 2 * ours)
    np.testing.assert_allclose(fit.evidence()["log_likelihood"].xs(k, level="k"), ours, atol=0.02)


def test_one_item_on_known_thetas_is_a_logistic_regression(responses, guide):
    theta, y = np.array(guide["surrogates"]), responses["item1"].to_numpy()
    design = np.c_[np.ones(1000), theta]
    best = minimize(lambda w: np.logaddexp(0, (1 - 2 * y) * (design @ w)).sum(), [0, 1]).x
    p = expit(design @ best)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * p * (1 - p) @ design)))
    found = fmp(responses[["item1"]], theta=theta).summary()
    np.testing.assert_allclose(found[["estimate", "se"]].T, [best, errors], atol=1e-3)


def test_thetas_are_matched_by_id(responses):
    named = responses.set_axis([f"p{n}" for n in range(1000)])
    theta = irt.surrogates(named)
    pd.testing.assert_frame_equal(
        fmp(named, theta=theta[::-1]).items, fmp(named, method="fixed").items
    )
    with pytest.raises(irt.DataError, match="theta falls"):
        fmp(named, theta=-theta)


def test_the_marginal_fit_betters_flexmet_and_is_not_negated(responses, guide):
    fit = fmp(responses, TRUE_K)
    assert guide["marginal_log_likelihood"] <= fit.log_likelihood < 0
    assert fit.log_likelihood == pytest.approx(marginal(responses, fit.items), abs=0.02)
    assert fit.n_parameters == 30


def test_items_coded_from_one_keep_their_categories(responses):
    pd.testing.assert_frame_equal(fmp(responses + 1).items, fmp(responses).items)


def test_ecpe_never_fits_worse_as_k_grows(ecpe):
    fits = [fmp(ecpe.responses, k) for k in range(4)]
    values = [fit.log_likelihood for fit in fits]
    assert all(fit.converged for fit in fits)
    assert values == sorted(values)
    assert values[0] == pytest.approx(-42546.66, abs=0.01)
    assert values[1] >= -42459.7
    assert values[2] >= -42425
    assert values[2] == pytest.approx(marginal(ecpe.responses, fits[2].items), abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_small_samples_never_fit_worse_either(seed):
    bank = irt.ItemBank.random(6, seed=seed)
    scores = bank.simulate(np.random.default_rng(seed).normal(size=300), seed=seed)
    fits = [fmp(scores, k) for k in range(3)]
    # A fit that needed priors is no maximum of the likelihood, so like is compared with like.
    alike = [fit for fit in fits if bool(fit.priors_from_data) == bool(fits[0].priors_from_data)]
    values = [fit.log_likelihood for fit in alike]
    assert np.diff(values).min() > -0.02


def test_the_evidence_is_the_gain_of_one_item_alone(responses):
    fit = fmp(responses)
    refitted = alternatives(fit.solution, 1).fits[1]
    cubic = irt.ItemBank.of_items(refitted.items, refitted.model).bmat
    items = fit.items.assign(b2=0.0, b3=0.0)
    items.loc["item6", ["xi1", "xi2", "xi3", "b1", "b2", "b3"]] = cubic[5]
    row = fit.evidence(1).loc["item6", 1]
    assert row["log_likelihood"] == pytest.approx(marginal(responses, items), abs=0.02)
    assert row["AIC"] == pytest.approx(2 * (fit.n_parameters + 2) - 2 * row["log_likelihood"])


@pytest.mark.parametrize("method", ["ml", "fixed"])
@pytest.mark.parametrize("criterion", ["AIC", "BIC"])
def test_auto_takes_the_k_that_its_evidence_favours(responses, criterion, method):
    fit = fmp(responses, "auto", criterion=criterion, method=method)
    table = fit.evidence()
    assert table[criterion].unstack().idxmin(axis=1).to_dict() == fit.k.to_dict()
    assert table["chosen"].sum() == 6
    assert fit.k.max() > 0


def test_auto_leaves_a_given_k_alone_and_can_go_on_to_nuts(responses):
    text = "item1: k=2\nitem3, item6: k=auto"
    fit = fmp(responses, text=text, max_k=1, criterion="aic", method="nuts", draws=50)
    assert list(fit.k) == [2, 0, 1, 0, 0, 1]
    assert fit.draws["tau"].shape == (2, 50, 6, 2)


def test_priors_give_the_posterior_mode(responses, guide):
    theta, y = np.array(guide["surrogates"]), responses["item2"].to_numpy()

    def minus_log_posterior(x):
        xi, omega, alpha, tau = x
        m = xi + np.exp(omega) * (
            theta - alpha * theta**2 + (alpha**2 + np.exp(tau)) * theta**3 / 3
        )
        prior = norm.logpdf(xi) + norm.logpdf(alpha, 0, 0.2) + tau - np.exp(tau + 2)
        return np.logaddexp(0, (1 - 2 * y) * m).sum() - prior

    best = minimize(minus_log_posterior, [0, 0, -0.3, -2]).x
    log_exponential = dist.TransformedDistribution(
        dist.Gumbel(2.0), dist.transforms.AffineTransform(0, -1)
    )
    priors = {"xi": "Normal(0, 1)", "alpha": dist.Normal(0, 0.2), "tau": log_exponential}
    greek = fmp(responses[["item2"]], 1, theta=theta, priors=priors).bank.greek
    np.testing.assert_allclose(
        np.concatenate([np.ravel(v) for v in greek.values()]), best, atol=0.01
    )


def test_both_asymptotes_are_recovered():
    bank = irt.ItemBank.from_bmat(np.c_[np.linspace(-2, 2, 12), np.full(12, 2.5)], c=0.15, d=0.92)
    scores = bank.simulate(np.random.default_rng(0).normal(size=20_000), seed=1)
    fit = fmp(scores, asymptotes="both")
    rows = fit.summary().filter(regex="^[cd]", axis=0)
    assert (np.abs(rows["estimate"] - np.repeat([0.15, 0.92], 12)) < 3.5 * rows["se"]).all()
    assert rows["se"].median() < 0.03
    assert irt.rimse(fit.bank, bank).mean() < 0.02


def test_start_values_lead_to_the_same_maximum(responses):
    first = fmp(responses, TRUE_K)
    for start in first, fmp(responses).bank[::-1]:
        assert fmp(responses, TRUE_K, start=start).log_likelihood == pytest.approx(
            first.log_likelihood, abs=0.05
        )


def test_a_singular_information_matrix_costs_only_those_errors(responses):
    theta = np.sign(irt.surrogates(responses))  # two values cannot determine a cubic
    fit = fmp(responses.iloc[:, :2], [0, 1], theta=theta)
    errors = fit.summary()["se"]
    assert errors.filter(like="item1").notna().all()
    assert errors.filter(like="item2").isna().any()
    assert fit.items.notna().all(axis=None)
    assert "singular" in repr(fit)


def test_nuts_converges_on_coefficients_and_curves(responses):
    fit = fmp(responses, TRUE_K, method="nuts")
    assert fit.converged
    assert "curve" in fit.solution.result.mixing.rhat
    assert irt.rimse(fit.bank, fmp(responses, TRUE_K).bank).max() < 0.12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": -1}, "k"),
        ({"k": 1.5}, "whole"),
        ({"k": [0, 1]}, "6"),
        ({"k": 6}, "5"),
        ({"k": "auto", "max_k": 9}, "max_k must be a whole number from 0 to 5"),
        ({"method": "em"}, "there is no method 'em'"),
        ({"theta": [0.0, 1.0]}, "1,000 persons"),
        ({"theta": np.arange(1000)}, "Standardise"),
        ({"theta": np.r_[np.nan, np.linspace(-2, 2, 999)]}, "theta is missing"),
        ({"theta": np.linspace(-2, 2, 1000), "method": "nuts"}, "method 'fixed'"),
        ({"theta": pd.Series(np.linspace(-2, 2, 1000), range(1000, 0, -1))}, "lacks the IDs"),
        ({"start": [[0, 1]]}, "ItemBank"),
        ({"asymptotes": "lower", "items": "item4-item6"}, "scored 0 and 1"),
        ({"items": "item1-item2"}, "at least 3 items"),
        ({"reverse": "item5"}, "'item5' runs against"),
    ],
)
def test_mistakes_are_explained(responses, options, message):
    with pytest.raises((irt.SpecError, irt.DataError), match=message):
        fmp(responses, **options)
