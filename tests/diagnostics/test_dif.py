"""Differential item functioning: fair items pass, and planted faults are found at their size."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special

import irtmagic as irt
from irtmagic.diagnostics.groups import GroupItems
from irtmagic.model.curves import Curves
from irtmagic.model.items import Items

SHIFTED = {
    "2PL": {"persons": 6000, "items": 21},
    "Likert": {"items": 12, "categories": 7, "options": {"family": "graded"}},
    "booklets": {"persons": 4000, "items": 42, "blocks": 7},
    "two stages": {"persons": 3000, "items": 30, "stages": True},
    "three traits": {"persons": 2000, "items": 18, "traits": 3},
}


def flagged(table):
    return list(table.index[table["flag"] != ""])


@pytest.fixture(scope="module")
def biased(design):
    true = design(persons=3000, items=12, shift=0.8)
    scores, groups = true.simulate(0)
    return true.fit(scores), groups, true.shifted


@pytest.mark.parametrize("name", SHIFTED)
def test_a_third_of_the_items_favour_one_group(calibration, design, name):
    found = calibration["dif_rates"](design(**SHIFTED[name], shift=0.8), 3)
    assert found["fair"] <= 0.05 and found["shifted"] >= 0.8
    assert found["log_odds"] == approx(0.8, abs=0.1)


def test_groups_that_differ_in_mean_and_spread_show_none():
    rng = np.random.default_rng(0)
    groups = rng.random(6000) < 0.5
    theta = rng.normal(1.5 * groups - 0.75, 1 + 0.4 * groups)
    scores = rng.logistic(size=(6000, 8)) < 1.4 * theta[:, None] - np.linspace(-1.5, 1.5, 8)
    table = irt.fit_qmatrix(scores, method="ml", progress=False).dif(groups)
    assert not flagged(table) and table["chi2"].mean() < 4


def test_anchors_are_chosen_or_named(biased):
    fit, groups, shifted = biased
    names = np.array(fit.data.items)
    chosen = fit.dif(groups)
    assert chosen.attrs["anchors"] == list(chosen.index[chosen["anchor"]])
    assert set(chosen.attrs["anchors"]) <= set(names[~shifted]) and chosen["anchor"].sum() >= 6
    pd.testing.assert_frame_equal(chosen, fit.dif(groups, chosen.attrs["anchors"]), atol=0.5)
    # Anchors that are themselves shifted turn the verdict round.
    wrong = fit.dif(groups, anchors=list(names[shifted]))
    assert wrong.attrs["anchors"] == list(names[shifted])
    assert set(wrong["favours"][~shifted]).isdisjoint(chosen["favours"][shifted])
    everything = fit.dif(groups, anchors="all")
    assert everything["anchor"].all() and (everything["flag"][~shifted] != "").sum() >= 2


def test_the_order_of_persons_and_items_is_no_matter(biased):
    fit, groups, _ = biased
    turned = irt.fit_qmatrix(fit.data.frame.iloc[::-1, ::-1], method="ml", progress=False)
    labels = np.where(groups, "b", "a")
    ours, theirs = fit.dif(labels), turned.dif(labels[::-1])[::-1]
    pd.testing.assert_frame_equal(ours, theirs, atol=0.05, rtol=0.01)


def test_chi2_is_near_the_likelihood_ratio(design):
    """Against two-group 2PL models that are written out and fitted here."""
    true = design(persons=2000, items=6, shift=0.5)
    scores, groups = true.simulate(1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(25)
    parts = [np.unique(scores[groups == g], axis=0, return_counts=True) for g in (False, True)]

    def deviance(x):
        a, b, change = x[:6], x[6:12], np.zeros((2, 6))
        change[:, 0] = x[14:] if len(x) > 14 else 0
        focal = np.outer(a + change[0], x[12] + np.exp(x[13]) * nodes) - (b + change[1])[:, None]
        total = 0
        for (y, n), logits in zip(parts, [np.outer(a, nodes) - b[:, None], focal], strict=True):
            logs = y @ logits + special.log_expit(-logits).sum(axis=0)
            total -= 2 * n @ special.logsumexp(logs, axis=1, b=weights)
        return total

    equal = optimize.minimize(deviance, np.repeat([1.0, 0.0], [6, 8]))
    free = optimize.minimize(deviance, np.append(equal.x, [0, 0]))
    fit = true.fit(scores)
    for anchors in "all", list(fit.data.items[1:]):
        chi2 = fit.dif(groups, anchors)["chi2"].iloc[0]
        assert chi2 == approx(equal.fun - free.fun, rel=0.12) and chi2 > 5


def test_a_groups_items_are_the_pooled_ones_on_its_traits():
    rng = np.random.default_rng(0)
    pooled = Items(*(rng.normal(size=(4, width)) / 2 for width in (2, 1, 3)))
    own = GroupItems(pooled).items(np.append(np.zeros(8), [0.5, -1, 0.2, 0.3, -0.1]))
    z = rng.normal(size=(2, 9))
    theta = np.array([[0.5], [-1]]) + np.array([[1.2, 0], [0.3, 0.9]]) @ z
    assert Curves(own, z).probabilities == approx(Curves(pooled, theta).probabilities)


def test_bad_anchors(biased, design):
    fit, groups, _ = biased
    with pytest.raises(irt.DataError, match="item99"):
        fit.dif(groups, anchors=["item99"])
    true = design(persons=300, items=8, traits=2)
    scores, groups = true.simulate(0)
    with pytest.raises(irt.SpecError, match="no anchor measures"):
        true.fit(scores).dif(groups, anchors=["item1", "item3"])


def test_groups_too_small_to_test(biased):
    fit, groups, _ = biased
    table = fit.dif(np.arange(len(groups)) < 5)
    assert set(table["flag"]) == {"too few answers in the groups to test"}
    assert table["p"].isna().all() and table.attrs["anchors"] == []


@pytest.mark.parametrize("cuts", [[0], [-1, 0, 1]])
def test_both_kinds_of_dif_are_found(cuts):
    rng = np.random.default_rng(1)
    groups = rng.choice(["north", "south", "west"], 3000)
    theta = rng.normal(0.6 * (groups == "north"))
    logits = 1.3 * theta[:, None] - np.linspace(-1, 1, 16)
    logits[:, 4] += 1.0 * (groups == "west")
    logits[:, 8] *= np.where(groups == "south", 0.3, 1)
    scores = np.digitize(logits + rng.logistic(size=logits.shape), cuts)
    frame = pd.DataFrame(scores).add_prefix("q")
    fit = irt.fit_fmp(frame.assign(region=groups), items=list(frame), progress=False)
    table = fit.dif("region")
    assert flagged(table) == ["q4", "q8"] and (table["df"] == 4).all()
    assert "favours group west" in table.loc["q4", "flag"] and "slope" in table.loc["q8", "flag"]
    if len(cuts) == 1:
        assert table.loc["q4", "log_odds"] == approx(1, abs=0.25)
    pd.testing.assert_frame_equal(table, fit.dif(groups))
    pd.testing.assert_frame_equal(table, fit.dif(pd.Series(groups)[::-1]))


def test_booklets_that_differ_by_group_are_not_dif(design):
    true = design(persons=12_000, items=24, options={"one_population": True})
    scores, groups = true.simulate(0)
    scores[groups, :10] = scores[~groups, -4:] = np.nan
    table = true.fit(scores).dif(groups)
    assert table["p"].count() == 10 and table["chi2"].mean() < 3.5  # 2 is expected
    assert set(table["flag"]) == {"", "too few answers in the groups to test"}


def test_steering_by_a_sample_of_persons_leaves_the_tests_as_they_are(design, monkeypatch):
    true = design(persons=6000, items=18, shift=0.8)
    scores, groups = true.simulate(0)
    fit = true.fit(scores)
    plain = fit.dif(groups)
    monkeypatch.setattr("irtmagic.diagnostics.groups.STEERING_ANSWERS", 500)
    steered = fit.dif(groups)
    assert (steered["chi2"] != plain["chi2"]).any()
    pd.testing.assert_frame_equal(steered, plain, atol=0.02, rtol=0.005)
