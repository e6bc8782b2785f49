"""The ECPE application of the M2PL-Q paper, at the defaults."""

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt

TABLE_4 = {
    "one": [82742.26, 82951.90, 82975.57],
    "expert": [83286.46, 83909.16, 83970.52],
    "global": [82295.00, 82765.12, 82841.41],
}


@pytest.mark.parametrize("name", TABLE_4)
def test_table_4(paper_fits, name):
    fit = paper_fits[name]
    assert fit.summary()["r_hat"].max() <= 1.01
    assert fit.summary()["ess_bulk"].min() >= 400
    found = fit.criteria(unit="response")[["DIC", "WAIC", "LOO"]]
    np.testing.assert_allclose(found, TABLE_4[name], atol=40, rtol=0)


@pytest.mark.parametrize("name", ["one", "expert"])
def test_item_posteriors_agree_with_stan(paper_fits, fixtures, name):
    stan = pd.read_csv(fixtures / "stan_ecpe.csv").query("model == @name")
    rows = [
        f"b[{item}]" if parameter == "b" else f"a[{item}, {parameter[2:]}]"
        for item, parameter in zip(stan["item"], stan["parameter"], strict=True)
    ]
    ours = paper_fits[name].summary().loc[rows]
    assert len(ours) == paper_fits[name].n_parameters
    assert (np.abs(ours["estimate"].to_numpy() - stan["mean"]) / stan["sd"]).max() < 0.2
    np.testing.assert_allclose(ours["sd"], stan["sd"], rtol=0.15)


def test_the_estimates_that_the_paper_quotes(paper_fits):
    items, scores = paper_fits["global"].items, paper_fits["global"].scores()
    quoted = [items.a_lexical.E3, items.a_lexical.E17, items.a_morphosyntactic.E21, items.b.E12]
    np.testing.assert_allclose(quoted, [0.06, 0.13, 0.12, 0.37], atol=0.025)
    np.testing.assert_allclose(scores[["global", "cohesive"]].std(), [0.83, 0.30], atol=0.02)


def test_the_models_rank_as_in_the_paper(paper_fits):
    for unit in "person", "response":
        table = irt.compare(unit=unit, **paper_fits)
        assert list(table.index) == ["global", "one", "expert"]
        assert (table["difference"] >= 2 * table["difference_se"]).all()


def test_criteria_by_person_count_the_parameters(paper_fits):
    fit = paper_fits["one"]
    found = fit.criteria()
    np.testing.assert_allclose(found[["p_DIC", "p_WAIC", "p_LOO"]], 56, atol=2.5)
    np.testing.assert_allclose(found[["DIC", "WAIC", "LOO"]], fit.aic, atol=4, rtol=0)
    assert found["pareto_k_max"] < 0.7


def test_tables_and_draws_have_their_promised_shapes(paper_fits, ecpe):
    fit = paper_fits["expert"]
    a, b = fit.draws["a"], fit.draws["b"]
    assert a.shape == (2, b.shape[1], 28, 3)
    assert list(fit.items) == [f"a_{trait}" for trait in ecpe.q] + ["b", "MDISC", "MDIFF"]
    np.testing.assert_array_equal(a[0, 0] > 0, ecpe.q)
    np.testing.assert_allclose(fit.items.iloc[:, :3], a.mean(axis=(0, 1)))
    np.testing.assert_allclose(
        fit.items["MDIFF"], (b / np.linalg.norm(a, axis=3)).mean(axis=(0, 1))
    )
    lower, upper = fit.summary().loc["b[E1]", ["lower", "upper"]]
    assert np.mean((b[..., 0] >= lower) & (b[..., 0] <= upper)) == pytest.approx(0.95, abs=0.005)
    assert upper - lower <= np.ptp(np.quantile(b[..., 0], [0.025, 0.975])) + 1e-3
