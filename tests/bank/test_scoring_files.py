"""A fit, its bank, and their files give the same scores; and tables lose nothing unnoticed."""

import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from random_models import random_model
from scipy import stats

import irtmagic as irt
from irtmagic import ItemBank
from irtmagic.data.new_persons import coding_of_scores
from irtmagic.estimation.coordinates import CoordinateMap
from irtmagic.estimation.results import Maximum
from irtmagic.estimation.solution import Solution
from irtmagic.integration.patterns import Patterns

SAVED = ["fmp-nuts", "groups-nuts", "options", "fmp-graded", "fmp-fixed", "mixed"]
METHODS = ["eap", "map", "ml", "wle"]
load = cache(irt.load)


def random_fit(seed):
    """A model of one trait at random values, whose codes start anywhere and may be reversed."""
    rng = np.random.default_rng(seed)
    while len((found := random_model(rng.integers(2**31), priors=False))[0].spec.traits) > 1:
        pass
    (model, responses), mapping = found, CoordinateMap(found[0])
    coding = coding_of_scores(model.spec.items, model.categories)
    for item in coding["items"].values():
        first, item["reversed"] = int(rng.integers(3)), bool(rng.random() < 0.3)
        item["labels"] = [first + n for n in item["labels"]][:: -1 if item["reversed"] else 1]
    parameters = model.parameters(mapping.values(rng.normal(0.3, 0.4, model.size)))
    patterns = Patterns(responses.scores, model.categories)
    solution = Solution(model, patterns, Maximum(parameters, 0.0, True, ()))
    return irt.Fit(replace(responses, coding=coding), solution)


def raw_answers(fit, rng):
    """Any answers that the calibration saw, with gaps; the first person gives none."""
    columns = {
        name: rng.choice(np.array([*cells.seen(), None], dtype=object), 7)
        for name, cells in fit.data.original_answers().items()
    }
    data = pd.DataFrame(columns).iloc[:, rng.permutation(len(columns))]
    data.iloc[0] = None
    return data


@settings(max_examples=30)
@given(
    source=st.sampled_from(SAVED) | st.integers(0, 10**6),
    scale=st.tuples(st.floats(-1000, 1000), st.floats(0.1, 200)),
    seed=st.integers(0, 10**6),
)
def test_a_fit_its_bank_and_their_files_agree(fixtures, tmp_path_factory, source, scale, seed):
    folder, (mean, sd) = tmp_path_factory.mktemp("files"), scale
    saved = fixtures / "saved" / "version-2" / f"{source}.irt"
    plain = load(saved) if source in SAVED else random_fit(source)
    fit = plain.scaled(mean, sd).with_cuts([mean - sd, mean + sd], ["=low", "<b>", "high"])
    data, trait = raw_answers(fit, np.random.default_rng(seed)), fit.traits[0]
    fit.save(folder / "fit.irt")
    scorers = [fit.scores, irt.load(folder / "fit.irt").scores]
    if source in SAVED:
        fit.save(folder / "items.irt", responses=False)
        scorers.append(irt.load(folder / "items.irt").scores)
    if has_bank := len(fit.traits) == 1:
        fit.bank.save(folder / "bank.irt")
        backwards = plain.bank[::-1].scaled(mean, sd).with_cuts(fit.metric.cuts, fit.metric.levels)
        scorers += [fit.bank.score, irt.load(folder / "bank.irt").score, backwards.score]
    for method in METHODS if has_bank else METHODS[:2]:
        expected = plain.scores(data, method=method)[[trait, f"{trait}_sd"]].to_numpy()
        levels = pd.cut(expected[:, 0].clip(-9, 9), [-10, -1, 1, 10], labels=fit.metric.levels)
        for scorer in scorers:
            found = scorer(data, method=method)
            assert_allclose((found.iloc[:, :2] - [mean, 0]) / sd, expected, rtol=1e-5, atol=1e-5)
            assert found.filter(like="level").iloc[:, 0].tolist() == levels.tolist()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_bank_has_its_fits_curves_and_writes_its_codes(seed):
    fit, theta = random_fit(seed), np.linspace(-3, 3, 7)
    bank = fit.scaled().bank
    exists = np.arange(bank.categories.max()) < bank.categories[:, None]
    found = bank.probabilities(50 + 10 * theta)[:, exists]
    assert_allclose(found.ravel(), fit.curves(theta).probability, atol=1e-10)
    answers, scores = (each.simulate(50 + 10 * theta, 1) for each in (bank, bank.with_codes(0)))
    assert (fit.data.read_new(answers).scores == scores).all(axis=None)


@pytest.fixture(scope="module")
def survey():
    return irt.datasets.aggression().responses.iloc[:, :8] + 1


@pytest.fixture(scope="module")
def fit(survey):
    backwards = survey.assign(**{survey.columns[1]: 4 - survey.iloc[:, 1]})
    return irt.fit_fmp(backwards, reverse=survey.columns[1], missing=9, progress=False)


def test_codes_and_cuts_survive_every_change_of_metric(fit, survey):
    bank, data = fit.with_cuts(0.5).bank, survey[:30].replace({3: 9})
    expected = fit.with_cuts(0.5).scores(data)
    changed = [
        bank.rescale(lambda theta: 50 + 10 * theta).bank,
        bank.transform([-5, 0.1]),
        bank.transform([1, 2, 0, 1]).scaled(),
        bank.inverse_transform([50, 10]),
        irt.link(bank.scaled()[:4], bank.transform([1, 2])).bank,
        bank.scaled()[:3].joined(irt.link(bank.scaled(), bank).bank[2:]),
        irt.link(bank, bank.scaled(500, 100)).bank.standardized().scaled(),
    ]
    for other in changed:
        found = other.score(data)
        assert_allclose(found.theta, 50 + 10 * expected.theta, atol=1e-3)
        assert found.level.equals(expected.level)
    assert_allclose(changed[-1].coefficients, bank.coefficients, rtol=1e-4)


def test_a_grouped_fit_scores_under_the_pooled_prior(fixtures):
    fit = load(fixtures / "saved" / "version-2" / "groups-nuts.irt")
    groups, bank = fit.scaled().groups, fit.scaled().bank
    assert_allclose(groups.mean_theta, 50 + 10 * fit.groups.mean_theta)
    assert_allclose(groups.sd_theta_se, 10 * fit.groups.sd_theta_se)
    shares = groups.persons / groups.persons.sum()
    mean = shares @ groups.mean_theta
    sd = np.sqrt(shares @ (groups.sd_theta**2 + (groups.mean_theta - mean) ** 2))
    data = bank.simulate([30, 50, 70], seed=1)
    for method in "eap", "map":
        expected = bank.score(data, method, prior=stats.norm(mean, sd)).theta
        assert_allclose(fit.scaled().scores(data, method=method).theta, expected, atol=1e-4)
    assert_allclose(fit.scaled().plausible_values(2), 50 + 10 * fit.plausible_values(2))


def test_a_flexible_population_is_the_prior_everywhere(survey, tmp_path):
    fit = irt.fit_fmp(survey, distribution="flexible", progress=False).scaled()
    fit.bank[::-1].save(tmp_path / "bank.irt")
    bank, theta = irt.load(tmp_path / "bank.irt"), np.linspace(-20, 120, 2801)
    density = fit.distribution.pdf(theta)
    weights, data = density / density.sum(), survey[:20]
    assert [weights @ theta, weights @ (theta - 50) ** 2] == pytest.approx([50, 100], rel=1e-3)
    assert np.abs(density - stats.norm(50, 10).pdf(theta)).max() > 0.002
    assert_allclose(fit.distribution.cdf(theta), weights.cumsum() - weights / 2, atol=1e-4)
    table = fit.bank.probabilities(theta)
    joint = table[:, np.arange(8), data - 1].prod(axis=2).T * weights
    for score in fit.scores, bank.score:
        assert_allclose(score(data).theta, joint @ theta / joint.sum(axis=1), atol=0.01)
        assert_allclose(score(data, method="map").theta, theta[joint.argmax(axis=1)], atol=0.03)
    assert bank.score_table().share[0] == pytest.approx(weights @ table[..., 0].prod(axis=1), 1e-3)
    found = bank.classification(60, "sum")
    truly_above = (found.above - found.false_positive + found.false_negative).item()
    assert truly_above == pytest.approx(fit.distribution.sf(60), abs=1e-3)


def test_a_regression_is_on_the_scale_and_its_bank_needs_no_covariates(fit, survey):
    persons = irt.datasets.aggression().persons
    regressed = irt.fit_fmp(survey, covariates=persons, progress=False)
    table, scaled = regressed.summary().filter(like="coefficient", axis=0), regressed.scaled()
    assert_allclose(scaled.regression, 10 * table[["estimate", "se", "lower", "upper"]])
    assert scaled.distribution.std() > 10
    expected = scaled.bank.score(survey, prior=stats.norm(50, scaled.distribution.std()))
    assert_allclose(scaled.scores().theta, expected.theta, atol=1e-3)
    with pytest.raises(irt.SpecError, match="covariates="):
        _ = fit.regression


def test_draws_of_the_items_are_mixed_alike_for_few_persons_and_many(fixtures):
    fit = load(fixtures / "saved" / "version-2" / "fmp-nuts.irt")
    data = fit.bank.simulate(np.linspace(-2, 2, 40), seed=1)
    pd.testing.assert_frame_equal(fit.scores(data[:3]), fit.scores(data)[:3])


def test_tables_are_on_the_scale(fit, tmp_path):
    table, scaled = fit.item_table(), fit.scaled(100, 15)
    assert_allclose(scaled.item_table().threshold_2, 100 + 15 * table.threshold_2)
    assert_allclose(scaled.item_table()[["a", "a_se"]], table[["a", "a_se"]] / 15)
    assert scaled.reliability().se_at_115.item() == pytest.approx(
        15 * fit.reliability().se_at_1.item()
    )
    scaled.save(tmp_path / "items.irt", responses=False)
    pd.testing.assert_frame_equal(
        irt.load(tmp_path / "items.irt").item_table(), scaled.item_table()
    )
    published = ItemBank.from_abcd(scaled.bank.item_table())
    assert_allclose(published.probabilities([85, 130]), fit.bank.probabilities([-1, 2]))
    percent = fit.bank.rescale("percent")
    assert_allclose(percent.bank.item_table().threshold_1, percent.inverse(table.threshold_1))
    assert "100 + 15·θ" in repr(scaled)
    scaled.export_scores(tmp_path / "scores.csv", method="wle")
    assert_allclose(pd.read_csv(tmp_path / "scores.csv").theta, scaled.scores(method="wle").theta)


@pytest.mark.parametrize("metric", [lambda theta: 50 + 10 * theta, "percent"])
def test_a_written_bmat_keeps_its_population_and_codes(fit, survey, tmp_path, metric):
    bank, path = fit.bank.rescale(metric, k=int(metric == "percent")).bank, tmp_path / "b.csv"
    bank.write_bmat(path)
    bank.write_bmat(path)
    table = pd.read_csv(path, index_col=0)
    assert_allclose(table, bank.bmat)
    for source in path, table[::-1]:
        assert_allclose(ItemBank.from_bmat(source).score(survey), bank.score(survey), atol=1e-3)


def test_what_a_table_cannot_tell_is_asked_for(fit, survey):
    expected, data = fit.scaled().bank.with_codes(1), survey[:1] * 0 + 1
    bank = ItemBank.from_abcd(expected.item_table())
    with pytest.raises(irt.DataError, match=r"none of these answers is 0.*with_codes"):
        bank.score(data)
    with pytest.raises(irt.DataError, match="with_codes"):
        bank.score(survey)
    with pytest.raises(irt.SpecError, match="with_population"):
        bank.with_codes(1).score(data)
    assert_allclose(
        bank.with_codes(1).score(survey, "wle").theta,
        expected.score(survey, "wle").theta,
        atol=1e-4,
    )
    told = bank.with_codes(1).with_population(50, 10)
    assert_allclose(told.score(survey), expected.score(survey))
    assert_allclose(told.scaled(0, 1).item_table().a, fit.item_table().a)
    with pytest.raises(irt.SpecError, match="with_population"):
        ItemBank.from_abcd(1, [-1, 0, 1]).score_table()


def test_a_bank_and_a_fit_do_not_replace_each_other(fit, tmp_path):
    fit.save(tmp_path / "fit.irt")
    fit.bank.save(tmp_path / "bank.irt")
    fit.bank[:2].save(tmp_path / "bank.irt")
    with pytest.raises(irt.DataError, match="not a saved bank"):
        fit.bank.save(tmp_path / "fit.irt")
    with pytest.raises(irt.DataError, match="not a saved fit"):
        fit.save(tmp_path / "bank.irt")
    assert len(irt.load(tmp_path / "bank.irt")) == 2


@pytest.mark.parametrize(
    "name", ["bank-keyed", "bank-nuts", "bank-percent", "scaled", "scaled-items"]
)
def test_saved_scoring_files_still_give_their_scores(fixtures, name):
    """These files are never written again. Beside each is what the code that wrote it gave."""
    path = fixtures / "saved" / "version-2" / f"{name}.irt"
    loaded, expected = irt.load(path), json.loads(path.with_suffix(".json").read_text())
    score = loaded.score if isinstance(loaded, ItemBank) else loaded.scores
    for method, (values, levels) in expected["scores"].items():
        found = score(expected["answers"], method=method)
        assert_allclose(found.iloc[:, :2], values, rtol=1e-4)
        assert found.level.tolist() == levels


def mirt(itemtype):
    return partial(ItemBank.from_mirt, itemtype=itemtype)


R_TABLES = [
    ("ltm_gpcm_noIRT", partial(ItemBank.from_ltm, irt_param=False)),
    ("ltm_grm_noIRT", ItemBank.from_ltm),
    ("mirt_Pgraded_IRT", partial(ItemBank.from_abcd, family="graded")),
    ("mirt_Pgraded_IRT", mirt("graded")),
    ("mirt_Pgpcm_IRT", partial(ItemBank.from_abcd, family="gpcm")),
    ("mirt_Pgpcm_IRT", mirt("gpcm")),
    ("mirt_PgpcmIRT", mirt("gpcmIRT")),
    ("mirt_Prsm", mirt("rsm")),
    ("mirt_Pgrsm", mirt("grsm")),
    ("mirt_Pnominal", ItemBank.from_mirt),
    ("mirt_Mgraded", mirt(["2PL", "graded", "graded", "graded"])),
    ("mirt_Mgraded_IRT", mirt("graded")),
    ("mirt_Mgraded_IRT", partial(ItemBank.from_abcd, family="graded")),
]


@pytest.mark.parametrize(("name", "read"), R_TABLES)
def test_r_tables_have_rs_curves(fixtures, name, read):
    bank = read(fixtures / "r_tables" / f"{name}.csv")
    theirs = pd.read_csv(fixtures / "r_tables" / f"{name}.probabilities.csv")
    ours = bank.probabilities(theirs.theta)[range(len(theirs)), theirs["item"] - 1, theirs["cat"]]
    assert_allclose(ours, theirs.p, atol=1e-3 if "ltm" in name else 1e-6)  # ltm prints 3 decimals


@pytest.mark.parametrize(
    ("name", "read", "message"),
    [
        ("ltm_gpcm_noIRT", ItemBank.from_ltm, "irt_param=True"),
        ("ltm_quad", ItemBank.from_ltm, "squared term"),
        ("mirt_Bideal", ItemBank.from_mirt, "alike for '2PL', 'Rasch' and 'ideal'"),
        ("mirt_Bideal", mirt("ideal"), "cannot hold mirt's 'ideal'"),
        ("mirt_Pgraded_IRT", ItemBank.from_abcd, "family='graded'"),
        ("mirt_Pgraded_IRT", ItemBank.from_mirt, "itemtype='graded'"),
        ("mirt_Pgpcm_IRT", mirt("graded"), "out of order for 'P2'"),
        ("mirt_Prsm", ItemBank.from_mirt, "'gpcmIRT', 'rsm', 'grsm'"),
        ("mirt_Psequential", ItemBank.from_mirt, "'graded', 'sequential'"),
        ("mirt_Pnominal", mirt("graded"), "Drop itemtype="),
    ],
)
def test_r_tables_that_fit_two_models_are_asked_about(fixtures, name, read, message):
    with pytest.raises(irt.SpecError, match=message):
        read(fixtures / "r_tables" / f"{name}.csv")
