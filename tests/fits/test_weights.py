"""Sampling weights and clusters, against mirt and TAM, repeated rows and a brute-force sandwich."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import irtmagic as irt

ITEMS = [f"i{n}" for n in range(1, 7)]
NODES = np.linspace(-8, 8, 161)


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


@pytest.fixture(scope="module")
def data():
    """Schools that differ, each with pupils of both groups."""
    rng, school = np.random.default_rng(0), np.arange(40).repeat(20)
    sex = rng.integers(2, size=800)
    theta = 0.6 * rng.normal(size=40)[school] + rng.normal(0.5 * sex, 0.8)
    scores = 1.5 * theta[:, None] - np.linspace(-1, 1, 6) + rng.logistic(size=(800, 6)) > 0
    others = {"W": rng.integers(1, 6, 800), "school": school, "sex": sex}
    return pd.DataFrame(scores * 1, columns=ITEMS).assign(**others)


def test_pisa_agrees_with_mirt_and_tam(shared_data):
    data = pd.read_csv(shared_data / "pisa_reading.csv")
    fit = ml(data, items=list(data.filter(regex=r"^R\d")), weights="W_FSTUWT")
    assert fit.log_likelihood == pytest.approx(-16503.4007, abs=0.05)
    peers = json.loads((shared_data.parent / "reference" / "peers.json").read_text())
    assert_allclose(fit.items["a_general"], peers["pisa_weighted"]["slopes"], atol=0.003)


@pytest.mark.parametrize("group", [None, "sex"])
def test_whole_counts_are_repeated_rows(data, group):
    rows = data[[*ITEMS, "sex"]]
    counted = ml(rows.value_counts().reset_index(), items=ITEMS, counts="count", group=group)
    repeated = ml(rows, items=ITEMS, group=group)
    assert counted.bic == pytest.approx(repeated.bic)
    pd.testing.assert_frame_equal(counted.summary(), repeated.summary(), atol=1e-4)
    pd.testing.assert_frame_equal(counted.item_fit(), repeated.item_fit(), atol=1e-3)


def test_whole_weights_give_the_estimates_of_repeated_rows(data):
    weighted = ml(data, items=ITEMS, weights="W", group="sex")
    rows = data.loc[data.index.repeat(data["W"])].reset_index(drop=True)
    repeated = ml(rows, items=ITEMS, group="sex")
    assert_allclose(weighted.summary()["estimate"], repeated.summary()["estimate"], atol=0.002)
    assert weighted.log_likelihood * data["W"].mean() == pytest.approx(repeated.log_likelihood)
    assert weighted.groups["persons"].sum() == 800


@pytest.mark.parametrize(("weights", "cluster"), [("W", None), (None, "school"), ("W", "school")])
def test_standard_errors_are_the_sandwich(data, weights, cluster):
    fit = ml(data, items=ITEMS, group="sex", weights=weights, cluster=cluster)
    summary = fit.summary().filter(regex=r"^(a|b|mean|sd)\[", axis=0)
    w = (data["W"] / data["W"].mean()).to_numpy() if weights else np.ones(800)
    scores, sex = data[ITEMS].to_numpy(), data[["sex"]].to_numpy()

    def gradients(point):
        def each(x):
            logits = np.outer(x[:6], NODES) - x[6:12, None]
            prior = -(((NODES - x[12] * sex) / x[13] ** sex) ** 2) / 2 - sex * np.log(x[13])
            return w * logsumexp(scores @ logits - np.logaddexp(0, logits).sum(0) + prior, axis=1)

        return np.transpose([each(point + h) - each(point - h) for h in 1e-4 * np.eye(14)]) / 2e-4

    best = summary["estimate"].to_numpy()
    own = gradients(best)
    bread = np.linalg.inv([(own - gradients(best + h)).sum(0) / 1e-4 for h in 1e-4 * np.eye(14)])
    sums = pd.DataFrame(own).groupby(data[cluster] if cluster else data.index).sum()
    errors = np.sqrt(np.diag(bread @ (len(sums) * sums.cov()) @ bread.T))
    assert_allclose(summary["se"], errors, rtol=0.005)


def test_copies_of_a_person_in_one_cluster_add_nothing(data):
    """With five traits, whose integration is by importance sampling."""
    rng = np.random.default_rng(0)
    scores = 1.5 * rng.normal(size=(600, 5)).repeat(5, axis=1) + rng.logistic(size=(600, 25)) > 0
    q = np.eye(5, dtype=int).repeat(5, axis=0)
    once = ml(scores * 1, q).summary()["se"]
    twice = ml(scores.repeat(2, axis=0) * 1, q, cluster=np.arange(600).repeat(2)).summary()["se"]
    assert (twice / once).median() == pytest.approx(1, abs=0.03)
    tests = [
        ml(pd.concat([data[ITEMS]] * n, ignore_index=True), group=[*data["sex"]] * n, **more).dif(
            anchors="all"
        )
        for n, more in [(1, {}), (3, {"cluster": [*range(800)] * 3})]
    ]
    assert_allclose(tests[1]["chi2"], tests[0]["chi2"], rtol=0.15, atol=0.05)


def test_a_saved_or_cached_fit_keeps_its_design(data, tmp_path):
    options = {"items": ITEMS, "group": "sex", "cluster": "school", "cache": tmp_path}
    fit = ml(data, weights="W", **options)
    assert ml(data, weights="W", **options).summary().equals(fit.summary())
    assert ml(data, weights=6 - data["W"], **options).log_likelihood != fit.log_likelihood
    for responses in True, False:
        fit.save(tmp_path / "fit.irt", responses=responses)
        again = irt.load(tmp_path / "fit.irt")
        pd.testing.assert_frame_equal(again.summary(), fit.summary())
        assert "40 clusters; sandwich standard errors" in repr(again)
        assert not responses or again.bic == pytest.approx(fit.bic)


def test_what_cannot_allow_for_the_design_is_refused(data):
    fit = ml(data[[*ITEMS, "W"]], weights="W")
    assert fit.data.items == tuple(ITEMS)
    for refused in (
        fit.model_code,
        lambda: fit.dif(data["sex"]),
        lambda: irt.fit_qmatrix(data, items=ITEMS, weights="W"),
    ):
        with pytest.raises(irt.SpecError, match="weights"):
            refused()
    for wrong in 0, -1, np.nan, np.inf, "heavy":
        with pytest.raises(irt.DataError, match="not for 1 of the persons"):
            ml(data[ITEMS], weights=[wrong, *data["W"][1:]])
    with pytest.raises(irt.DataError, match="at least 10 clusters"):
        ml(data, items=ITEMS, cluster="sex")


def test_a_group_of_little_weight_keeps_its_own_estimates(data):
    """With two traits, whose search starts on a sample of the persons."""
    options = {"items": ITEMS, "group": "sex", "anchors": "none"}
    plain, light = (
        ml(data, "f: i1-i3\ng: i4-i6", weights=w, **options).summary()
        for w in (None, 0.01 ** data["sex"].to_numpy())
    )
    assert ((light["estimate"] - plain["estimate"]).abs() < 0.2 * plain["se"]).all()
