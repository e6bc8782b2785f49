"""The diagnostics under weights and clusters. benchmarks/weights.py has the long simulation."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irtmagic as irt


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def tables(fit):
    found = [fit.item_fit(), fit.model_fit(), fit.local_dependence().sort_index()]
    found += [fit.predictive_checks(20), fit.parallel_analysis(20), fit.evidence(1)]
    return [table.select_dtypes("number").astype(float) for table in found]


@pytest.fixture(scope="module")
def survey():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "weights.py"))["Survey"]


@pytest.fixture(scope="module")
def scores(ecpe):
    return ecpe.responses.iloc[:500, :8].to_numpy(float)


def test_equal_weights_change_nothing(scores):
    gapped = np.where(np.random.default_rng(0).random(scores.shape) < 0.1, np.nan, scores)
    plain, weighted = (ml(gapped, group=[0, 1] * 250, weights=w) for w in (None, [7] * 500))
    for ours, theirs in zip(tables(weighted), tables(plain), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, atol=1e-4)


def test_copies_of_a_person_in_one_cluster_count_once(scores):
    options = {"cluster": np.arange(500).repeat(4)}
    once, copied = ml(scores), ml(scores.repeat(4, axis=0), **options)
    assert copied.aic == pytest.approx(4 * once.aic, abs=1)
    assert copied.model_fit()["M2"].item() == pytest.approx(once.model_fit()["M2"].item(), rel=0.02)
    ratios = copied.item_fit()["S_X2"] / once.item_fit()["S_X2"]
    assert ratios.min() == pytest.approx(1, abs=0.1)  # the others have fewer cells merged
    for method, arguments in ("local_dependence", ()), ("predictive_checks", (200,)):
        p = [getattr(fit, method)(*arguments)["p"] for fit in (once, copied)]
        assert (p[0] - p[1]).abs().mean() < 0.07
    others = ml(scores, family="1pl"), ml(scores.repeat(4, axis=0), family="1pl", **options)
    errors = [
        irt.compare(*pair)["difference_se"].max()
        for pair in zip((once, copied), others, strict=True)
    ]
    assert errors[1] == pytest.approx(4 * errors[0], rel=0.01)


def test_copies_in_one_cluster_leave_the_check_of_q_as_it_was(survey):
    scores, q = survey(800).simulate(0, "cell")[0], np.eye(2, dtype=int).repeat(7, axis=0)
    once, copied = (
        ml(scores.repeat(n, axis=0), q, correlated=True, cluster=cluster).check_q(progress=False)
        for n, cluster in [(1, None), (4, np.arange(len(scores)).repeat(4))]
    )
    assert_allclose(copied.evidence["se"], once.evidence["se"], rtol=0.02)
    assert copied.q.equals(once.q) and once.q.loc["item1"].all()


def test_a_true_model_is_rejected_at_the_nominal_rate(survey):
    fits = [survey(chance="trait", schools=60).fit(seed) for seed in range(12)]
    items, pairs, whole = (
        pd.concat(getattr(fit, method)()["p"] for fit in fits)
        for method in ("item_fit", "local_dependence", "model_fit")
    )
    assert 0.01 < (items < 0.05).mean() < 0.09 and 0.03 < (pairs < 0.05).mean() < 0.07
    assert 0.3 < whole.mean() < 0.7


def test_planted_misfit_is_found(survey):
    sample = survey(3000, chance="trait", schools=100)
    curve, pair, traits = (sample.fit(0, each) for each in ("curve", "pair", "two traits"))
    assert curve.item_fit().query("flag != ''").index.tolist() == ["item1"]
    assert pair.local_dependence().query("flag != ''").index[0] == ("item1", "item2")
    assert pair.predictive_checks(50).loc[("pair correlation", "item1 with item2"), "flag"]
    assert traits.model_fit()["p"].item() < 1e-4
    assert traits.parallel_analysis(20)["retained"].sum() == 2


def test_booklets_that_schools_draw_at_random_are_no_adaptive_test():
    rng, school = np.random.default_rng(1), np.arange(20).repeat(150)
    theta = np.linspace(-1.2, 1.2, 20)[school] + rng.normal(0, 0.7, 3000)
    scores = (1.5 * theta[:, None] + rng.logistic(size=(3000, 10)) > 0) * 1.0
    scores[np.isin(school, [0, 1, 3, 4, 7, 8, 11, 12, 14, 17]), :2] = np.nan  # weaker, by chance
    assert ml(scores, one_population=True).item_fit()["p"].isna().all()
    assert ml(scores, one_population=True, cluster=school).item_fit()["p"].notna().all()


def test_fits_of_different_designs_are_not_compared(scores):
    halves = np.arange(500) // 2
    assert len(irt.compare(ml(scores, cluster=halves), ml(scores, cluster=-halves))) == 2
    for other in {}, {"cluster": halves // 2}, {"cluster": halves, "weights": 1 + halves}:
        with pytest.raises(irt.DataError, match="different weights or clusters"):
            irt.compare(ml(scores, cluster=halves), ml(scores, **other))


def test_k_is_chosen_by_the_bic_that_allows_for_the_design(survey):
    scores, design = survey(3000, chance="trait", schools=100).simulate(2, "curve")
    fit = irt.fit_fmp(scores[:, :8], "auto", max_k=1, progress=False, **design)
    evidence = fit.evidence()
    assert fit.k.tolist() == [1] + [0] * 7 == evidence["BIC"].unstack().idxmin(axis=1).tolist()
    assert_allclose(evidence.query("chosen")["BIC"], fit.bic, atol=0.1)


def test_dif_is_found_in_a_group_with_little_weight():
    rng, group = np.random.default_rng(0), np.arange(1000) % 2
    logits = 1.5 * rng.normal(size=(1000, 1)) + rng.logistic(size=(1000, 5))
    shifted = (logits > np.outer(group, [1.2, 0, 0, 0, 0])) * 1
    plain, weighted = (ml(shifted, group=group, weights=w) for w in (None, 1e-3**group))
    ours, theirs = (fit.dif(anchors="all")["chi2"] for fit in (weighted, plain))
    assert theirs.iloc[0] > 20
    assert_allclose(ours, theirs, atol=0.1)
