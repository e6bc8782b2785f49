"""Each scoring method, sum scores, cuts and short forms, against mirt and against brute force."""

import json
from itertools import combinations, product

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from scipy.special import softmax

import irtmagic as irt
from irtmagic import ItemBank

THETA = np.linspace(-9, 9, 3601)


@pytest.fixture(scope="module")
def peers(fixtures):
    return json.loads((fixtures / "anxiety_peers.json").read_text())


@pytest.fixture(scope="module")
def anxiety(peers):
    a, *steps = np.transpose(peers["items"])
    names = [f"R{number + 1}" for number in range(len(a))]
    bank = ItemBank.from_abcd(a, (-np.array(steps) / a).T, family="graded", names=names)
    return bank.with_codes(1)


@pytest.fixture(scope="module")
def mixed(six, guessing, anxiety, fixtures):
    """Polynomial, 3PL, graded and nominal items."""
    nominal = ItemBank.from_mirt(fixtures / "r_tables" / "mirt_Pnominal.csv")
    others = guessing[:3].renamed([*"abc"]).joined(anxiety[:2]).joined(nominal[:2])
    return six.joined(others).with_codes(0)


def log_likelihood(bank, scores, theta):
    """(person, theta), by looking each response up."""
    table = np.log(bank.probabilities(theta) + 1e-300)
    scores = np.asarray(scores)
    found = table[:, np.arange(len(bank)), np.nan_to_num(scores).astype(int)]
    return np.where(np.isnan(scores), 0, found).sum(axis=2).T


def with_gaps(bank, persons):
    rng = np.random.default_rng(0)
    data = bank.simulate(rng.normal(0, 1.5, persons), seed=1).astype(float)
    data.iloc[0], data.iloc[1] = 0, bank.categories - 1
    return data.mask(rng.random(data.shape) < 0.25)


def test_the_sum_score_table_is_mirts(anxiety, peers):
    table = anxiety.score_table()
    assert_allclose(table.theta, peers["sum_score_eap"]["theta"], atol=2e-3)
    assert_allclose(table.theta_sd, peers["sum_score_eap"]["sd"], atol=2e-3)
    assert table.share.sum() == pytest.approx(1)
    assert table.sum_of_codes.tolist() == list(range(29, 146))


def test_wle_is_mirts(anxiety, peers, shared_data):
    found = anxiety.score(pd.read_csv(shared_data / "anxiety.csv")[:20], "wle")
    assert_allclose(found.theta, peers["wle_first_20"], atol=1e-3)


def test_wle_solves_warms_equation(mixed):
    data, step = with_gaps(mixed, 40), 1e-3
    below, middle, above = (mixed.probabilities(THETA + h) for h in (-step, 0, step))
    first, second = (above - below) / 2 / step, (above - 2 * middle + below) / step**2
    answered = data.notna().to_numpy().T
    i, j = ((first * each / (middle + 1e-12)).sum(axis=2) @ answered for each in (first, second))
    weight = integrate.cumulative_trapezoid(j / i / 2, THETA, axis=0, initial=0).T
    found = mixed.score(data, "wle")
    best = (log_likelihood(mixed, data, THETA) + weight).argmax(axis=1)
    assert_allclose(found.theta, THETA[best], atol=0.004)
    information = (mixed.information(found.theta) * answered.T).sum(axis=1)
    assert_allclose(found.theta_sd, information**-0.5, rtol=1e-4)
    assert (found.flag == "").all()


@pytest.mark.parametrize("prior", [None, stats.norm(1, 3), stats.t(5), stats.uniform(-1, 3)])
def test_map_is_the_posteriors_highest_point(mixed, prior):
    data, density = with_gaps(mixed, 40), (prior or stats.norm()).logpdf
    found = mixed.score(data, "map", prior=prior)
    best = (log_likelihood(mixed, data, THETA) + density(THETA)).argmax(axis=1)
    assert_allclose(found.theta, THETA[best], atol=0.006)
    inside = found.flag == ""
    points = (found.theta[inside] + step for step in (-1e-3, 0, 1e-3))
    heights = [np.diag(log_likelihood(mixed, data[inside], at)) + density(at) for at in points]
    curvature = -np.diff(heights, 2, axis=0)[0] / 1e-6
    assert_allclose(found.theta_sd[inside], curvature**-0.5, rtol=2e-3)


@pytest.mark.parametrize("method", ["eap", "map", "ml", "wle"])
def test_a_score_depends_on_nobody_else_and_follows_the_scale(mixed, method):
    data = with_gaps(mixed, 40)
    together = mixed.score(data, method).filter(like="theta")
    assert_allclose(mixed.score(data[2:4], method).filter(like="theta"), together[2:4], atol=1e-9)
    scaled = mixed.scaled(500, 100).score(data, method).filter(like="theta")
    assert_allclose(scaled, together * 100 + [500, 0], rtol=1e-7)


def test_a_mode_on_a_curved_metric_is_the_same_person(guessing):
    data, percent = with_gaps(guessing, 20), guessing.rescale("percent")
    for method in "map", "wle":
        expected = percent.inverse(guessing.score(data, method).theta).clip(0, 100)
        assert_allclose(percent.bank.score(data, method).theta, expected, atol=1e-3)


def test_several_traits_modes(fixtures):
    fit = irt.load(fixtures / "saved" / "graded.irt")
    slopes, steps, correlation = brute_force.parameters(fit)
    found = fit.scaled().scores(method="map")
    for answers, (_, row) in zip(fit.data.scores[:6], found.iterrows(), strict=False):

        def minus_log_posterior(theta, answers=answers):
            own = zip(slopes @ theta, steps, answers, strict=True)
            chances = [brute_force.probabilities(np.array(z), b, True)[x] for z, b, x in own]
            return theta @ np.linalg.solve(correlation, theta) / 2 - np.log(chances).sum()

        best = optimize.minimize(minus_log_posterior, np.zeros(2), tol=1e-10).x
        assert_allclose(row[["f", "g"]].astype(float), 50 + 10 * best, atol=1e-3)
        at = [
            [best + 1e-3 * (u + v) for v in np.r_[np.eye(2), -np.eye(2)]]
            for u in np.r_[np.eye(2), -np.eye(2)]
        ]
        heights = np.apply_along_axis(minus_log_posterior, 2, at).reshape(2, 2, 2, 2)
        hessian = np.einsum("a,aibj,b->ij", [1, -1], heights, [1, -1]) / 4e-6
        errors = 10 * np.sqrt(np.diag(np.linalg.inv(hessian)))
        assert_allclose(row[["f_sd", "g_sd"]].astype(float), errors, rtol=1e-3)
    with pytest.raises(irt.SpecError, match=r"several traits share.*'map'"):
        fit.scores(method="wle")
    with pytest.raises(irt.SpecError, match="sum scores needs one trait"):
        fit.score_table()


def test_traits_with_items_of_their_own_have_likelihood_scores(ecpe):
    data = ecpe.responses.iloc[:400, :10]
    fit = irt.fit_qmatrix(data, "f: 1-5; g: 6-10; correlate: all", method="ml", progress=False)
    items = fit.items[5:]
    alone = ItemBank.from_abcd(items.a_g, items.b / items.a_g)
    assert_allclose(fit.scores(method="wle").g, alone.score(data, "wle").theta, atol=1e-6)
    perfect = (data.iloc[:, 5:].sum(axis=1) == 5) & data.iloc[:, :5].sum(axis=1).between(1, 4)
    assert fit.scores(method="ml").flag[perfect].str.endswith("g: all highest").all()


def test_sum_scores_by_listing_every_pattern(mixed):
    bank = mixed[["item3", "item5", "a", "R1"]].scaled()
    patterns = np.array(list(product(*map(range, bank.categories))))
    joint = np.exp(log_likelihood(bank, patterns, 50 + 10 * THETA)) * softmax(-(THETA**2) / 2)
    by_sum = pd.DataFrame(joint).groupby(patterns.sum(axis=1)).sum().to_numpy()
    table = bank.with_cuts(55, ["low", "high"]).score_table()
    assert_allclose(table.share, by_sum.sum(axis=1), atol=1e-6)
    assert_allclose(table.theta, 50 + 10 * by_sum @ THETA / by_sum.sum(axis=1), atol=1e-3)
    assert (table.level == "high").tolist() == (table.theta >= 55).tolist()
    with pytest.raises(irt.SpecError, match="nominal with no key"):
        mixed.score_table()


def test_a_sum_of_keyed_options_counts_right_answers(fixtures):
    fit = irt.load(fixtures / "saved" / "version-2" / "options.irt")
    table = fit.score_table()
    right = (fit.bank.simulate(stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000), 1) == 1).sum(
        axis=1
    )
    assert_allclose(table.share, np.bincount(right) / len(right), atol=0.01)


@pytest.mark.parametrize("method", ["eap", "wle", "sum"])
def test_classification_agrees_with_simulation(anxiety, method):
    """Six items with a floor, which a normal approximation would get wrong at the low cut."""
    bank, cuts = anxiety[:6].scaled(), np.array([42, 55, 70])
    true = np.random.default_rng(5).normal(50, 10, 40_000)
    sittings = [bank.simulate(true, seed) for seed in (6, 7)]
    if method == "sum":
        table = bank.score_table().set_index("sum_of_codes").theta
        scores = [table[data.sum(axis=1)].to_numpy() for data in sittings]
    else:
        scores = [bank.score(data, method).theta.to_numpy() for data in sittings]
    truly, first, second = (each[:, None] >= cuts for each in (true, *scores))
    found = bank.classification(cuts, method)
    assert_allclose(found.accuracy, (first == truly).mean(axis=0), atol=0.007)
    assert_allclose(found.consistency, (first == second).mean(axis=0), atol=0.007)
    assert_allclose(found.false_positive, (first & ~truly).mean(axis=0), atol=0.007)
    assert_allclose(found.above, first.mean(axis=0), atol=0.007)
    assert found.attrs["accuracy"] == pytest.approx((first == truly).all(axis=1).mean(), abs=0.01)


def test_a_short_form_is_the_best_of_all(anxiety):
    bank = anxiety[:12].scaled()
    information = 100 * bank.information(50 + 10 * THETA)
    errors = {
        own: softmax(-(THETA**2) / 2) @ (1 / (1 + information[:, own].sum(axis=1)))
        for own in combinations(range(12), 3)
    }
    best, form = min(errors, key=errors.get), bank.short_form(3)
    assert form.items == list(bank[best].names) == list(form.bank.names)
    assert form.precision.reliability["short form"] == pytest.approx(1 - errors[best], abs=2e-3)
    at_cut, information = bank.short_form(4, at=70), bank.information(70)[0]
    assert set(at_cut.items) == set(bank[np.argsort(information)[-4:]].names)
    expected = np.sort(information)[-4:].sum() ** -0.5
    assert at_cut.precision.se_at_70["short form"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: bank.scaled(50, 0), "sd above 0"),
        (lambda bank: bank.classification(), "give the cut scores"),
        (lambda bank: bank.classification(60), r"call scaled\(\) first"),
        (lambda bank: bank.with_cuts([1, 0]), "must ascend"),
        (lambda bank: bank.with_cuts([0, 1], ["low", "high"]), "3 levels"),
        (lambda bank: bank.short_form(30), "from 1 to 29"),
        (lambda bank: bank.short_form(3, at=np.nan), "finite"),
        (lambda bank: bank.with_codes([1, 2, 3]), "has 5 categories"),
        (lambda bank: bank.with_codes({"R0": 1}), "does not have"),
    ],
)
def test_bad_input(anxiety, call, message):
    with pytest.raises(irt.SpecError, match=message):
        call(anxiety)
