"""New items on a bank's scale, against a known truth and against brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

import irtmagic as irt

NAMES = [f"q{n}" for n in range(1, 17)]
THETA = np.linspace(-3, 4, 15)


def truth(family="gpcm", k=0, steps=2):
    rng = np.random.default_rng(0)
    xi = -np.sort(rng.normal(0.5, 1, (16, steps))) - 0.7 * np.arange(steps)
    coefficients = np.c_[rng.uniform(1, 2, 16), np.full(16, -0.2), np.full(16, 0.1)]
    ends = np.tile([0.0, 1], (16, 1))
    return irt.ItemBank.of(tuple(NAMES), xi, coefficients[:, : 2 * k + 1], ends, [family] * 16)


def cohort(bank, persons=3000, mean=1, sd=1.2, seed=0):
    return bank.simulate(np.random.default_rng(seed).normal(mean, sd, persons), seed=seed + 100)


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def moments(fit):
    return fit.groups.iloc[:, [1, 3]].to_numpy().squeeze()


def test_a_population_one_sd_above_the_banks_is_recovered_without_bias():
    bank = truth("graded")
    fits = [ml(cohort(bank, 1000, seed=seed), fixed=bank[:5]) for seed in range(16)]
    assert_allclose(np.mean([moments(fit) for fit in fits], axis=0), [1, 1.2], atol=0.03)
    curves = np.mean([fit.bank.expected_score(THETA) for fit in fits], axis=0)
    assert_allclose(curves, bank.expected_score(THETA), atol=0.04)
    assert set(fits[0].bank.families) == {"graded"}
    assert fits[0].n_parameters == 11 * 3 + 2


@pytest.mark.parametrize("fit_function", [irt.fit_qmatrix, irt.fit_fmp])
@pytest.mark.parametrize(
    "options", [{}, {"k": "auto", "max_k": 1, "priors": "tau ~ Normal(-2, 3)"}]
)
def test_polynomial_items_keep_their_curves(fit_function, options):
    bank = truth(k=1, steps=1)
    fit = fit_function(cohort(bank), fixed=bank[:8], method="ml", progress=False, **options)
    assert_allclose(fit.bank[:8].probabilities(THETA), bank[:8].probabilities(THETA), atol=1e-9)
    assert_allclose(moments(fit), [1, 1.2], atol=0.15)


def test_with_no_new_item_the_mean_and_sd_are_those_of_brute_force():
    bank, nodes = truth(), np.linspace(-8, 12, 201)
    data = cohort(bank, 400, mean=2.5)
    logs = np.log(bank.probabilities(nodes))[:, range(16), data.to_numpy()].sum(axis=2).T

    def loss(point):
        prior = -(((nodes - point[0]) / point[1]) ** 2) / 2
        return -logsumexp(logs + prior - logsumexp(prior), axis=1).sum()

    best, fit = minimize(loss, [2, 1]), ml(data, fixed=bank)
    assert_allclose(moments(fit), best.x, atol=0.003)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.02)
    assert_allclose(fit.groups.iloc[0, [2, 4]], np.diag(best.hess_inv) ** 0.5, rtol=0.15)


def test_the_banks_codes_scale_and_cuts_carry_over(tmp_path):
    bank = truth()
    first = (cohort(bank, mean=0, sd=1) + 1).assign(q2=lambda frame: 4 - frame.q2)
    old = ml(first[NAMES[:8]], reverse="q2").scaled(50, 10).bank
    later = (cohort(bank, seed=1) + 1).assign(q2=lambda frame: 4 - frame.q2)
    later = later.assign(q1=later.q1.mask(later.q1 == 1)).rename(columns={"q3": "Q3"})
    fit = irt.fit_fmp(later, fixed=old, progress=False)
    assert_allclose(moments(fit), [60, 12], atol=1)
    assert_allclose(fit.bank[:8].probabilities([45, 60]), old.probabilities([45, 60]), atol=1e-9)
    assert "8 items with fixed values, and 8 new" in str(fit)
    fit.save(tmp_path / "later.irt")
    pd.testing.assert_frame_equal(irt.load(tmp_path / "later.irt").scores(), fit.scores())


@pytest.mark.parametrize("family", ["3pl", "nominal", "1pl"])
def test_keyed_items_need_no_key_again(family):
    scores, rng = cohort(truth(steps=1), 4000, mean=0.5), np.random.default_rng(1)
    raw = scores.mask(scores == 1, "A").mask(scores == 0, rng.choice([*"BCD"], scores.shape))
    old = ml(raw.iloc[:2000, :8], key="A" * 8, family=family).bank
    fit = ml(raw[2000:], key=dict.fromkeys(NAMES[8:], "A"), family=family, fixed=old)
    assert fit.converged
    assert_allclose(fit.bank[:8].probabilities(THETA), old.probabilities(THETA), atol=1e-9)
    assert_allclose(moments(fit), [0, 1], atol=0.12)
    assert (np.ptp(fit.items["a_general"]) < 1e-9) == (family == "1pl")
    with pytest.raises(irt.DataError, match="bank scores 'q1' otherwise"):
        ml(raw, key="B" + "A" * 15, fixed=old)


def test_groups_and_covariates_are_all_on_the_banks_scale():
    bank, group = truth(), np.arange(2).repeat(1500)
    age = np.random.default_rng(0).normal(size=3000)
    data = bank.simulate(np.random.default_rng(1).normal(group - 0.3 + 0.5 * age), seed=2)
    fit = ml(data, fixed=bank[:6], group=group, covariates=age, anchors="none")
    assert_allclose(moments(fit), [[-0.3, 1], [0.7, 1]], atol=0.12)
    assert fit.regression["estimate"].item() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"fixed": "bank"}, "takes an ItemBank"),
        ({"fixed": truth()[:2].renamed(["x", "y"])}, "none of the columns"),
        ({"q": "f: q1-q8\ng: q9-q16"}, "one trait"),
        ({"q": "f: q9-q16"}, "none of the bank's items"),
        ({"q": "f: 1*q1 q2-q16"}, "has fixed 'q1' already"),
        ({"fixed": truth(steps=1)[:4]}, "not one of its calibrated categories"),
    ],
)
def test_what_cannot_be_fitted_is_named(options, says):
    with pytest.raises((irt.DataError, irt.SpecError), match=says):
        ml(cohort(truth(), 200), **{"fixed": truth()[:4]} | options)


def test_the_codes_of_an_imported_bank_are_not_guessed():
    bank = irt.ItemBank.from_abcd(a=[1.5] * 4, b=[[0, 1, 9]] * 4, family="graded", names=NAMES[:4])
    data = cohort(truth("graded"), 300) + 1
    with pytest.raises(irt.DataError, match="with_codes"):
        ml(data, fixed=bank)
    assert ml(data, fixed=bank.with_codes(1)).converged


def test_forms_that_only_the_bank_links_become_groups():
    bank, form = truth(), np.arange(2).repeat(1000)
    data = bank.simulate(np.random.default_rng(0).normal(1.2 * form), seed=1)
    fit = ml(data.where(np.arange(16) % 2 == form[:, None]), fixed=bank[:8])
    assert_allclose(moments(fit), [[0, 1], [1.2, 1]], atol=0.12)
    with pytest.raises(irt.SpecError, match="has no effect"):
        ml(data, fixed=bank[:8], k={"q1": 1})


def test_a_bank_grows_only_on_its_own_scale():
    bank = truth()
    old = bank[:8].scaled()
    fit = ml(cohort(bank, 300).rename(columns=str.upper), fixed=old)
    assert len(old.joined(fit.bank)) == 16
    with pytest.raises(irt.SpecError, match="different scales"):
        old.joined(bank)
