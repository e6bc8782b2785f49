"""True models are rejected at about the nominal rate, and planted faults are found."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import irtmagic as irt

TRUE_MODELS = {
    "binary": {"persons": 600},
    "booklets": {"persons": 1500, "items": 39, "blocks": 13},
    "graded": {"items": 10, "categories": 4, "missing": 0.2, "options": {"family": "graded"}},
    "two traits": {"persons": 600, "items": 16, "traits": 2},
    "fixed effects": {"items": 14, "options": {"method": "fixed"}},
}


def flagged(table):
    return list(table.index[table["flag"] != ""])


@pytest.mark.parametrize("name", TRUE_MODELS)
def test_rejection_rates(calibration, design, name):
    rates = calibration["rates"](design(**TRUE_MODELS[name]), 7)
    assert rates["reject"].drop("model_fit").between(0.005, 0.11).all(), rates
    assert (rates["flagged"] <= 0.3).all(), rates


@pytest.mark.parametrize("options", [{}, {"missing": 0.3}, {"categories": 3, "blocks": 3}])
def test_m2_is_chi_square(design, options):
    true = design(persons=500, items=9, **options)
    p = [true.fit(true.simulate(seed)[0]).model_fit()["p"].item() for seed in range(40)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_eight_traits(design):
    true = design(persons=500, items=32, traits=8)
    fit = true.fit(true.simulate(1)[0])
    tables = fit.item_fit(), fit.local_dependence(), fit.person_fit(), fit.model_fit()
    assert sum(len(flagged(table)) for table in tables) <= 1  # each errs in one data set of 20
    assert all(0.02 < table["p"].mean() < 0.98 for table in tables)


def test_simulated_checks_pass_a_true_model(design):
    true = design(persons=800, items=12, traits=2, categories=3, missing=0.1)
    fit = true.fit(true.simulate(0)[0])
    checks = fit.predictive_checks()
    assert (
        not flagged(checks) and checks["observed"].between(checks.lower, checks.upper).mean() > 0.9
    )
    assert checks.loc["persons by total score", "expected"].sum() == approx(800)
    assert checks.equals(fit.predictive_checks()) and not checks.equals(
        fit.predictive_checks(seed=1)
    )
    assert list(fit.parallel_analysis()["retained"][:4]) == [True, True, False, False]


def test_a_missing_trait_is_found(design):
    scores, _ = design(items=16, traits=2).simulate(0)
    fit = irt.fit_qmatrix(scores, method="ml", progress=False)
    table = fit.parallel_analysis()
    assert flagged(table) == [2] and flagged(fit.model_fit())
    assert table["eigenvalue"][:2].tolist() == approx(
        np.linalg.eigvalsh(np.corrcoef(scores.T))[:-3:-1], abs=1e-4
    )


@pytest.mark.parametrize(("missing", "statistic"), [(0, "S_X2"), (0.25, "R_X2")])
def test_an_item_with_a_plateau_is_found(design, missing, statistic):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(3000, 1))
    chances = expit(1.6 * theta - np.linspace(-1.5, 1.5, 20))
    chances[:, :1] = 0.4 + 0.6 * expit(5 * (theta - 0.8))
    scores = np.where(
        rng.random(chances.shape) < missing, np.nan, rng.random(chances.shape) < chances
    )
    table = design().fit(scores).item_fit()
    assert table[statistic].argmax() == 0 and table["p"].iloc[0] < 1e-6
    assert "its curve" in table["flag"].iloc[0] and len(flagged(table)) <= 2


def test_a_dependent_pair_is_found(design):
    scores, _ = design(missing=0.1).simulate(0)
    scores[::2, 7] = scores[::2, 3]
    fit = design().fit(scores)
    pair, pairs = (fit.data.items[3], fit.data.items[7]), fit.local_dependence()
    assert pairs.index[0] == pair and pairs["flag"].iloc[0] == "more alike than the model expects"
    assert ("pair correlation", " with ".join(pair)) in flagged(fit.predictive_checks())


def test_persons_who_answer_backwards_are_found(design):
    true = design(items=40)
    scores, _ = true.simulate(0)
    scores[0], scores[1] = scores.mean(axis=0) < 0.5, np.nan
    frame = pd.DataFrame(scores).add_prefix("q").assign(id=[f"{n:04}" for n in range(1000)])
    table = irt.fit_fmp(frame, id="id", progress=False).person_fit()
    assert flagged(table) == ["0000", "0001"]
    assert list(table["flag"][:2].str[:7]) == ["answers", "too few"]
    assert table["lz"][2:].std() < table["lz_star"][2:].std() == approx(1, abs=0.07)


def test_conditional_errors_are_the_scores_own(design):
    true = design(items=40, traits=2)
    fit = true.fit(true.simulate(0)[0])
    scores, table = fit.scores(), fit.reliability()
    for trait in fit.traits:
        for level in -1, 0, 1:
            near = scores[abs(scores[trait] - level) < 0.15]
            assert table.loc[trait, f"se_at_{level}"] == approx(
                near[f"{trait}_sd"].mean(), rel=0.06
            )


def test_a_narrow_prior_is_found(sampled):
    table = sampled.prior_sensitivity()
    slopes, thresholds = (table[table.index.str.startswith(name)] for name in ("a[", "b["))
    assert (slopes["flag"] == "the prior pulls against the data").all()
    assert (slopes["shift"] < -0.5).all() and thresholds["prior"].mean() < slopes[
        "prior"
    ].mean() / 2
    assert sampled.predictive_checks().loc[("total score", "SD"), "flag"].startswith("higher")


def test_a_narrow_prior_changes_no_fit_statistic(sampled):
    scores = sampled.data.frame
    plain = irt.fit_qmatrix(scores, method="ml", progress=False)
    held = irt.fit_qmatrix(scores, method="ml", priors={"a": "HalfNormal(0.3)"}, progress=False)
    for fit in sampled, held:
        assert fit.items.iloc[:, 0].mean() < 0.8 * plain.items.iloc[:, 0].mean()
        for test in "model_fit", "item_fit", "local_dependence", "person_fit":
            ours, theirs = (getattr(each, test)()["p"].sort_index() for each in (fit, plain))
            assert list(ours) == approx(list(theirs), abs=0.01, nan_ok=True)


def test_a_sample_with_no_maximum_is_tested_all_the_same(design):
    scores, groups = design(persons=30, items=8).simulate(0)
    scores[:, 0] = scores[:, 1:].sum(axis=1) > 3  # a step, whose slope is infinite
    fit = irt.fit_qmatrix(scores, method="ml", priors={"a": "HalfNormal(1)"}, progress=False)
    assert fit.model_fit()["p"].item() > 0.01 and (fit.dif(groups)["p"] > 0.01).all()


def test_default_priors_raise_no_flag(sampled):
    table = irt.fit_qmatrix(sampled.data.frame, draws=300, progress=False).prior_sensitivity()
    assert not flagged(table) and table["prior"].max() > 0.05
