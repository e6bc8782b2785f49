"""Against mirt's output."""

import json
from pathlib import Path

import pandas as pd
from pytest import approx

import irtmagic as irt

HERE = Path(__file__).parent
MIRT = json.loads((HERE.parent / "fixtures" / "mirt.json").read_text())["ecpe_2pl"]
GRADED = json.loads((HERE / "mirt_graded.json").read_text())


def test_s_x2(ecpe_2pl):
    ours, theirs = ecpe_2pl.item_fit(), pd.DataFrame(MIRT["s_x2"])
    assert list(ours.index) == list(theirs["item"])
    assert list(ours["df"]) == list(theirs["df.S_X2"])
    assert list(ours["S_X2"]) == approx(list(theirs["S_X2"]), abs=0.03)
    assert list(ours["RMSEA"]) == approx(list(theirs["RMSEA.S_X2"]), abs=1e-4)
    assert list(ours["p"]) == approx(list(theirs["p.S_X2"]), abs=1e-3)


def test_q3(ecpe_2pl):
    assert abs(ecpe_2pl.local_dependence(matrix=True).to_numpy() - MIRT["q3"]).max() < 2e-4
    pairs = ecpe_2pl.local_dependence()
    assert len(pairs) == 28 * 27 / 2 and pairs["p"].is_monotonic_increasing
    assert pairs.loc[("E1", "E2"), "Q3"] == approx(MIRT["q3"][0][1], abs=2e-4)


def test_zh(ecpe_2pl):
    assert list(ecpe_2pl.person_fit()["lz"][:50]) == approx(MIRT["zh_first50"], abs=1e-3)


def test_m2(ecpe_2pl):
    ours, theirs = ecpe_2pl.model_fit().iloc[0], MIRT["m2"]
    assert ours["df"] == theirs["df"] and ours["M2"] == approx(theirs["M2"], abs=0.05)
    ours = ours.rename({"RMSEA_lower": "RMSEA_5", "RMSEA_upper": "RMSEA_95"})
    for name in "RMSEA", "RMSEA_5", "RMSEA_95", "SRMSR", "TLI", "CFI":
        assert ours[name] == approx(theirs[name], abs=2e-5)


def test_reliability(ecpe_2pl):
    assert ecpe_2pl.reliability()["reliability"].item() == approx(
        MIRT["empirical_reliability"], abs=1e-4
    )


def test_graded_items():
    responses = irt.datasets.aggression().responses
    fit = irt.fit_qmatrix(responses, method="ml", family="graded", progress=False)
    ours = fit.model_fit().iloc[0]
    for name in "M2", "df", "RMSEA", "SRMSR", "TLI", "CFI":
        assert ours[name] == approx(GRADED["c2"][name], rel=1e-3)
    assert ours["flag"] == "does not fit the data"
    assert list(fit.person_fit()["lz"][:20]) == approx(GRADED["zh_first20"], abs=5e-3)
    assert list(fit.local_dependence(matrix=True).iloc[0]) == approx(
        GRADED["q3_first_row"], abs=1e-3
    )
    # Sparse cells can be merged in several ways, so these agree only roughly.
    table = fit.item_fit()
    assert abs(table["df"] - GRADED["s_x2_df"]).max() <= 2
    assert abs(table["S_X2"] - GRADED["s_x2"]).median() < 0.5
