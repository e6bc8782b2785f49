import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import irtmagic as irt


@pytest.fixture(scope="module")
def fifty(fixtures):
    return pd.read_csv(fixtures / "guide_responses.csv")[:50]


def log_likelihood(bank, data, theta):
    """(person, theta), by looking each response up."""
    table = np.log(bank.probabilities(theta) + 1e-300)
    return table[:, np.arange(len(bank)), np.asarray(data)].sum(axis=2).T


def moments(values, weights):
    mean = weights @ values
    return np.c_[mean, np.sqrt(weights @ values**2 - mean**2)]


def test_eap_matches_flexmet_on_its_nodes(guide, six, fifty):
    assert_allclose(six.score(fifty, prior=irt.quadrature()), guide["eap_first50"], atol=1e-9)


def test_ml_matches_flexmet_and_flags_its_bounds(guide, six, fifty):
    ours = six.score(fifty, "ml", bounds=(-4, 4))
    inside = ours.flag == ""
    assert_allclose(ours.theta, guide["ml_first50"][:, 0], atol=1e-4)
    assert_allclose(ours.theta_sd[inside], guide["ml_first50"][inside, 1], atol=1e-3)
    assert ours.flag[~inside].tolist() == ["all lowest", "all highest", "all highest"]
    assert six.score(fifty, "ml").theta[~inside].tolist() == [-np.inf, np.inf, np.inf]
    narrow = six.score(fifty, "ml", bounds=(-1, 1))
    assert_allclose(narrow.theta, ours.theta.clip(-1, 1), atol=1e-5)
    assert narrow.flag[1] == "at bound"


@pytest.mark.parametrize(
    "prior", [None, stats.norm(1, 3), stats.uniform(-2, 5), stats.t(8), stats.Normal(mu=-1)]
)
def test_eap_is_the_posterior_mean_under_any_prior(six, fifty, prior):
    theta = np.arange(-24.999, 25, 0.002)
    joint = log_likelihood(six, fifty, theta) + (prior or stats.norm()).logpdf(theta)
    assert_allclose(six.score(fifty, prior=prior), moments(theta, softmax(joint, 1)), atol=2e-3)


def test_eap_on_a_new_metric_carries_the_prior_over(six, fifty):
    rescaling, theta = (
        six.rescale(lambda theta: 50 + 10 * np.arcsinh(theta)),
        np.arange(-7, 7, 0.01),
    )
    weights = softmax(log_likelihood(six, fifty, theta) - theta**2 / 2, axis=1)
    expected = moments(rescaling.inverse(theta), weights)
    assert_allclose(rescaling.bank.score(fifty), expected, atol=1e-4)


def test_ml_finds_the_highest_of_several_peaks():
    priors = "omega ~ Normal(0.5, 0.5)\nalpha ~ Normal(0, 1)"
    bank = irt.ItemBank.from_bmat(irt.ItemBank.random(8, 2, priors=priors, seed=3).bmat, c=0.2)
    data = np.random.default_rng(0).integers(2, size=(200, 8))
    table = log_likelihood(bank, data, np.linspace(-10, 10, 4001))
    peaks = (table[:, 1:-1] > np.maximum(table[:, :-2], table[:, 2:]) + 1e-9).sum(axis=1)
    assert (peaks > 1).sum() > 20
    reached = np.diag(log_likelihood(bank, data, bank.score(data, "ml").theta))
    assert (reached >= table.max(axis=1) - 1e-8).all()


@pytest.mark.parametrize("method", ["eap", "ml"])
def test_a_missing_response_is_an_item_not_asked(six, fifty, method):
    gaps = fifty.assign(item3=np.nan).iloc[:, ::-1].rename(index="p{}".format)
    expected = six[[0, 1, 3, 4, 5]].score(gaps.drop(columns="item3"), method)
    pd.testing.assert_frame_equal(six.score(gaps, method), expected, atol=1e-4)
    assert expected.index.equals(gaps.index) and expected.theta.notna().all()


def test_no_answers(six):
    data = np.array([[np.nan] * 6, [1, 0, 1, 2, 1, 1]])
    assert six.score(data).isna().all(axis=1).tolist() == [True, False]
    assert six.score(data, "ml").flag.tolist() == ["no answers", ""]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "wel"}, "Did you mean 'wle'"),
        ({"method": "map", "prior": irt.quadrature()}, "continuous prior"),
        ({"prior": "normal"}, "SciPy"),
        ({"prior": stats.norm(0, -1)}, "not valid"),
        ({"method": "ml", "prior": stats.norm()}, "goes with"),
        ({"method": "ml", "bounds": (4, -4)}, "lowest and the highest"),
    ],
)
def test_bad_options(six, fifty, options, message):
    with pytest.raises(irt.SpecError, match=message):
        six.score(fifty, **options)


def test_the_sum_of_codes_reverses_on_the_whole_scale():
    answers = irt.datasets.aggression().responses.iloc[:, :4] + 1
    first = answers.columns[0]
    turned = answers.assign(**{first: 4 - answers[first].clip(upper=2)})
    table = irt.fit_fmp(turned, reverse=first, labels=[1, 2, 3], progress=False).score_table()
    assert table["sum_of_codes"].tolist() == [*range(4, 12)]
