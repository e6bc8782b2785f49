import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit, softmax

import irtmagic as irt
from irtmagic import ItemBank

TCALS = Path(__file__).parents[3] / "shared" / "data" / "tcals.csv"
TVEC = [0.3, 1.1, -0.2, 0.05]


def test_transform_and_its_inverse_match_flexmet(guide, six):
    assert_allclose(six.transform(guide["tvec"]).bmat, guide["transformed_bmat"], atol=1e-9)
    back = ItemBank.from_bmat(guide["transformed_bmat"], 4).inverse_transform(guide["tvec"])
    assert_allclose(back.bmat, guide["bmat"], atol=1e-8)
    assert six.transform(TVEC).k.tolist() == [1, 4, 7, 1, 4, 7]  # Equation 8


def test_rimse_matches_flexmet(guide, six):
    assert irt.rimse(six[0], six[1]).item() == pytest.approx(guide["rimse_item1_item2"], abs=1e-6)
    assert irt.rimse(six[4], six[5]).item() == pytest.approx(guide["rimse_item5_item6"], abs=1e-6)
    assert_allclose(irt.rimse(six, six[::-1]), 0, atol=1e-12)
    assert_allclose(irt.rimse(six.probabilities, six), 0, atol=1e-12)


def test_rimse_against_a_function_under_another_weight():
    square = integrate.quad(lambda x: (expit(1.7 * x) - stats.norm.cdf(x)) ** 2 / 3, -1, 2)[0]
    found = irt.rimse(ItemBank.from_bmat([0, 1.7]), stats.norm.cdf, weight=stats.uniform(-1, 3))
    assert found.item() == pytest.approx(np.sqrt(square), rel=1e-3)


@pytest.mark.parametrize(
    ("method", "level"), [("haebara", "item_level"), ("stocking-lord", "test_level")]
)
def test_links_reach_flexmets_criteria_under_their_right_names(fixtures, method, level):
    case = json.loads((fixtures / "flexmet_linking.json").read_text())
    banks = ItemBank.from_bmat(case["bmat1"]), ItemBank.from_bmat(case["bmat2"])
    link = irt.link(*banks, k=1, method=method)
    assert case[level]["criterion"] - 1e-6 < link.criterion <= case[level]["criterion"]
    assert_allclose(link.tvec, case[level]["tvec"], atol=1e-4)
    assert_allclose(link.bank.bmat, banks[1].transform(link.tvec).bmat, atol=1e-12)


@pytest.mark.parametrize("method", ["haebara", "stocking-lord"])
@pytest.mark.parametrize("tvec", [[-1.5, 0.6], TVEC, [0, 0, 0, 0.3]])
def test_a_polytomous_link_recovers_its_polynomial(six, method, tvec):
    second = ItemBank.from_bmat(six.bmat, 4, c={"item1": 0.2}, d={"item2": 0.9})
    first = ItemBank.from_bmat(second.transform(tvec).bmat, 4, second.c, second.d)[[5, 3, 1, 0]]
    link = irt.link(first, second, k=len(tvec) // 2 - 1, method=method)
    assert_allclose(link.tvec, tvec, atol=1e-4)
    assert (len(link.bank), len(link.rimse)) == (6, 4)
    data = first.simulate([-1, 0, 1], seed=1)
    assert_allclose(link.bank.score(data), first.score(data), atol=1e-3)


def test_a_link_between_very_different_metrics(guessing):
    wide = ItemBank.from_bmat(guessing.transform([-5, 0.01]).bmat, c=0.2)
    link = irt.link(guessing, wide)
    assert_allclose(link.tvec, [500, 100], rtol=1e-6)
    assert link.inverse(600) == pytest.approx(1) and "Stocking-Lord" in repr(link)
    x, y = link.plot(truth=lambda theta: 500 + 100 * theta).axes[0].lines[0].get_data()
    assert_allclose(y, 500 + 100 * x, rtol=1e-6)


def test_a_high_degree_on_the_percent_metric_stays_accurate(guessing):
    rescaling, theta = guessing.rescale("percent", k=10), np.linspace(-3, 3, 31)
    star = rescaling.inverse(theta)
    assert_allclose(star, 100 * guessing.expected_score(theta).mean(axis=1), atol=0.3)
    assert_allclose(rescaling.bank.probabilities(star), guessing.probabilities(theta), atol=1e-7)
    slope = (rescaling.forward(star + 1e-4) - rescaling.forward(star - 1e-4)) / 2e-4
    expected = guessing.information(theta) * slope[:, None] ** 2
    assert_allclose(rescaling.bank.information(star), expected, rtol=1e-5, atol=1e-12)
    assert (np.diff(rescaling.residuals.largest_error[::2]) < 0).all()
    assert "original metric" in repr(rescaling.bank)
    with pytest.raises(irt.SpecError, match="rounding"):
        rescaling.bank.to_frame()


def test_the_default_degree(guessing):
    assert_allclose(guessing.rescale(lambda theta: 50 + 10 * theta).tvec, [-5, 0.1])
    rescaling, theta = guessing.rescale("sum"), np.linspace(-3, 3, 31)
    sums = guessing.expected_score(theta).sum(axis=1)
    assert_allclose(irt.Transformation(rescaling.tvec).inverse(theta), sums, atol=0.15)
    slopes = (guessing.expected_score(theta + 1e-6).sum(axis=1) - sums) / 1e-6
    exact = slopes / np.sqrt(guessing.information(theta).sum(axis=1))
    errors = rescaling.bank.information(rescaling.inverse(theta)).sum(axis=1) ** -0.5
    assert_allclose(errors, exact, rtol=0.1)
    assert rescaling.plot().axes[3].get_xlabel() == "sum score"


def test_an_unconstrained_regression_that_is_monotone_is_found(six):
    rescaling = six.rescale(np.arcsinh, k=1, weighted=False)
    expected = np.polyfit(rescaling.points, rescaling.points.index, 3)[::-1]
    assert_allclose(rescaling.tvec, expected, atol=1e-7)


@pytest.mark.skipif(not TCALS.exists(), reason="catR's tcals table cannot be shipped")
def test_the_guides_percent_correct_metric():
    bank = ItemBank.from_abcd(TCALS).rescale("percent", k=1, weighted=False).bank
    percent = np.linspace(0, 100, 201)
    rising = np.diff(bank.information(percent).sum(axis=1)) > 0
    assert_allclose(percent[1:-1][rising[:-1] & ~rising[1:]], [35, 90], atol=3)  # Figure 4
    data = bank.simulate(np.linspace(30, 100, 200), seed=1)
    right = bank.expected_score(nodes := np.linspace(0, 160, 1601)).T
    joint = data.to_numpy() @ np.log(right) + (1 - data.to_numpy()) @ np.log(1 - right + 1e-13)
    expected = softmax(joint + stats.norm(80, 10).logpdf(nodes), axis=1) @ nodes.clip(0, 100)
    assert_allclose(bank.score(data, prior=stats.norm(80, 10)).theta, expected, atol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda six: six.transform([0, 1, 0.1]), "odd degree"),
        (lambda six: six.transform([0, 1, 2, 1]), "not a monotone"),
        (lambda six: six.transform([1, 0]), "not a monotone"),
        (lambda six: six.inverse_transform(TVEC), "no FMP item"),
        (lambda six: irt.link(six[:3], six[3:]), "no item in common"),
        (lambda six: irt.link(six, six.renamed(six.names[::-1])), "number of categories"),
        (lambda six: irt.link(six, six, k=0.5), "whole number"),
        (lambda six: irt.link(six, six, method="haebera"), "Did you mean 'haebara'"),
        (lambda six: irt.rimse(six, lambda theta: [1, 2]), "expected scores"),
        (lambda six: six.rescale(np.cos), "monotone"),
    ],
)
def test_bad_input(six, call, message):
    with pytest.raises(irt.SpecError, match=message):
        call(six)
