"""Covariates and the flexible distribution, against mirt, brute force and a known truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import irtmagic as irt
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.information import information
from irtmagic.estimation.targets import potential, target_on
from irtmagic.integration.adaptive import adaptive_quadrature
from irtmagic.integration.grid import shaped_grid
from irtmagic.integration.groups import Quadratures, by_group
from irtmagic.integration.quadrature import choose_quadratures
from irtmagic.model import program

ITEMS = [f"i{n}" for n in range(1, 13)]
SLOPES, THRESHOLDS = np.linspace(1, 2, 12), np.tile([-1, 0, 0.5, 1.2], 3)
TWO = "f =~ i1-i6\ng =~ i7-i12"


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def answers(theta, rng, slopes=SLOPES, thresholds=THRESHOLDS):
    latent = theta * slopes - thresholds
    return pd.DataFrame(latent + rng.logistic(size=latent.shape) > 0, columns=ITEMS).astype(int)


@pytest.fixture(scope="module")
def data():
    """Two traits, whose residuals correlate 0.5. The south is 0.5 higher, and born later."""
    rng, count = np.random.default_rng(0), 1500
    south = rng.random(count) < 0.4
    born, female = rng.normal(1990 + 8 * south, 10), rng.integers(2, size=count)
    theta = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], count) + 0.5 * south[:, None]
    theta += np.outer(born - 1993, [0.1, -0.05]) + np.outer(female - 0.5, [0.4, 0])
    region = np.where(south, "south", "north")
    frame = answers(theta.repeat(6, axis=1), rng).assign(born=born, female=female, region=region)
    return frame, theta


@pytest.fixture(scope="module")
def regressed(data):
    return ml(data[0], TWO, covariates=["born", "female"], group="region")


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(1)
    theta = (rng.chisquare(4, 4000) - 4) / np.sqrt(8)
    frame = answers(theta[:, None], rng, 2 * SLOPES, np.linspace(-3, 9, 12))
    return ml(frame, distribution="flexible"), frame, theta


def test_bfi_on_gender_and_age_agrees_with_mirt(shared_data):
    bfi = pd.read_csv(shared_data / "bfi.csv").assign(female=lambda frame: frame.gender == 2)
    fit = ml(bfi, items="N1-N5", family="graded", covariates=["female", "age"])
    assert fit.log_likelihood == pytest.approx(-21681.835, abs=0.02)
    assert_allclose(fit.regression["estimate"], [0.270744, -0.012438], rtol=0.002)
    assert fit.regression.index.tolist() == [("general", "female"), ("general", "age")]
    assert fit.regression.columns.tolist() == ["estimate", "se", "lower", "upper"]
    same = irt.fit_fmp(bfi, items="N1-N5", family="graded", covariates=bfi[["female", "age"]])
    assert_allclose(same.regression, fit.regression, atol=2e-3)


def test_the_likelihood_with_groups_and_covariates_is_that_of_brute_force(regressed, data):
    frame, items, total = data[0], regressed.items, 0
    nodes = np.array(list(product(np.linspace(-10, 10, 51), repeat=2)))
    right = expit(items[["a_f", "a_g"]].to_numpy() @ nodes.T - items[["b"]].to_numpy())
    terms = frame[["born", "female"]]
    means = (terms - terms.mean()) @ regressed.regression["estimate"].unstack(0)
    for name, row in regressed.groups.iterrows():
        own, sds = frame["region"] == name, row[["sd_f", "sd_g"]].to_numpy(float)
        normal = stats.multivariate_normal(
            row[["mean_f", "mean_g"]], regressed.correlation.loc[name] * np.outer(sds, sds)
        )
        prior = normal.logpdf(nodes - means[own].to_numpy()[:, None]) + 2 * np.log(0.4)
        y = frame.loc[own, ITEMS].to_numpy()
        total += logsumexp(y @ np.log(right) + (1 - y) @ np.log1p(-right) + prior, axis=1).sum()
    assert regressed.log_likelihood == pytest.approx(total, abs=0.05)


def test_coefficients_and_adjusted_means_are_recovered(regressed):
    table = regressed.regression
    assert (abs(table["estimate"] - [0.1, 0.4, -0.05, 0]) < 3 * table["se"]).all()
    assert_allclose(regressed.groups.loc["south", ["mean_f", "mean_g"]], 0.5, atol=0.2)


def test_plausible_values_keep_the_regression_and_scores_ignore_it(regressed, data):
    frame, theta = data
    values = regressed.plausible_values(5).filter(like="f_")
    slope = np.polyfit(frame["born"], values, 1)[0].mean()
    assert slope == pytest.approx(np.polyfit(frame["born"], theta[:, 0], 1)[0], rel=0.1)
    scores = regressed.scores()
    assert scores.groupby([frame[item] for item in ITEMS])["f"].std().max() < 1e-6
    assert_allclose(regressed.scores(frame[ITEMS])["f"], scores["f"], atol=1e-6)
    assert scores["f"].mean() == pytest.approx(values.to_numpy().mean(), abs=0.03)
    assert "Scores do not depend on them" in str(regressed)


@pytest.mark.parametrize("kind", ["grid", "adaptive", "shape"])
def test_gradient_and_information_are_those_of_differences(kind, regressed, skewed):
    solution = (skewed[0] if kind == "shape" else regressed).solution
    patterns, chain = solution.patterns, ChainRule(solution.mapping)
    rng = np.random.default_rng(0)
    point = solution.mode + rng.normal(0, 0.03, solution.model.size)
    linear = chain.linearize(point)
    used = exact = choose_quadratures(linear.items, patterns, 2)
    if kind == "adaptive":
        each = (adaptive_quadrature(*own, 3) for own in by_group(linear.items, patterns))
        used = Quadratures(tuple(each))

    def height(coordinates):
        at = solution.mapping.at(coordinates)
        return exact.log_likelihoods(at.items, patterns) @ patterns.counts + at.log_prior.sum()

    gradient = chain.collect(linear.pull(*used.expectation(linear.items, patterns)[1:]))
    matrix = information(chain, point, used, patterns)
    last = np.arange(len(point)) >= len(point) - 4
    for step in 0.003 * rng.normal(size=(3, len(point))) * [last, last, last + 1]:
        up, here, down = (height(point + side * step) for side in (1, 0, -1))
        assert gradient @ step == pytest.approx((up - down) / 2, rel=0.02, abs=0.003)
        assert step @ matrix @ step == pytest.approx(2 * here - up - down, rel=0.02)


@pytest.mark.parametrize("kind", ["regression", "shape"])
def test_the_sampler_has_the_same_density(kind, regressed, skewed):
    import jax

    solution = (skewed[0] if kind == "shape" else regressed).solution
    model, patterns, mapping = solution.model, solution.patterns, solution.mapping
    grids = [shaped_grid(*own, 1, 10**4) for own in by_group(solution.items, patterns)]
    target = target_on(grids, solution.items, patterns)
    energy = potential(model, target.likelihood, target.data, solution.mode, np.eye(model.size))
    step = np.random.default_rng(0).normal(0, 0.03, model.size)
    (first, _), (second, slope) = map(jax.jit(jax.value_and_grad(energy)), (0 * step, step))
    exact, chain = choose_quadratures(solution.items, patterns, 1), ChainRule(mapping, True)
    linear = [chain.linearize(solution.mode + own) for own in (0, step)]
    (here, *_), (there, *gradient) = (exact.expectation(own.items, patterns) for own in linear)
    change = there - here + (linear[1].log_prior - linear[0].log_prior).sum()
    assert first - second == pytest.approx(change, abs=0.2)
    assert_allclose(-slope, chain.collect(linear[1].pull(*gradient)), atol=0.3)


def test_text_products_and_lavaan_lines_give_the_columns_that_they_stand_for(data):
    frame = data[0].assign(
        region=lambda f: f["region"].where(f.index % 2 > 0, f["region"].str.upper())
    )
    south = data[0]["region"] == "south"
    columns = pd.DataFrame({"x": frame["born"], "y": south, "z": frame["born"] * south})
    expected = ml(frame, items="i1-i6", covariates=columns).regression
    named = ml(frame, items="i1-i6", covariates=["born", "Region", "born:region"]).regression
    assert_allclose(named, expected, rtol=1e-3)
    assert named.index[-1][1].casefold() == "born:region=south"
    fit = ml(frame, TWO + "\nf + g ~ born\nf ~ female")
    assert fit.regression.index.tolist() == [("f", "born"), ("f", "female"), ("g", "born")]
    assert ml(frame, str(fit.spec)).log_likelihood == pytest.approx(fit.log_likelihood, abs=0.01)
    assert "female" not in ml(frame.drop(columns="region"), "one\ngeneral ~ female").data.items


def test_a_grade_explains_the_forms_of_a_vertical_scale():
    rng = np.random.default_rng(2)
    grade = np.arange(4).repeat(500)
    theta, b = 1.3 * grade + rng.normal(size=2000), np.linspace(-1.5, 5.5, 50)
    scores = (theta[:, None] - b + rng.logistic(size=(2000, 50)) / 1.3 > 0).astype(float)
    scores[abs(np.arange(50) - 9.5 - 10 * grade[:, None]) > 10] = np.nan
    fit = irt.fit_fmp(scores, covariates={"grade": grade}, progress=False)
    assert fit.regression["estimate"].item() == pytest.approx(1.3, abs=0.12)
    assert np.corrcoef(fit.scores()["theta"], theta)[0, 1] > 0.95
    other = irt.fit_fmp(scores, covariates=rng.normal(size=2000), progress=False)
    assert len(other.groups) == 4


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        ({"born": lambda f: f.born.mask(f.index == 3)}, {}, "'born' is missing for 1 of"),
        ({"born": lambda f: f.born.mask(f.index == 3, -99)}, {"missing": -99}, "is missing for 1"),
        ({"born": lambda f: f.born.astype(object).mask(f.index == 3, "199O")}, {}, "also '199O'"),
        ({"born": lambda f: f.born.mask(f.index < 3, 9999)}, {}, "is 9999 for 3 of"),
        ({"born": 1990}, {}, "'born' is the same for everyone"),
        ({"born": lambda f: 1 - f.female}, {}, "'female' is collinear with 'born'"),
        ({"born": lambda f: f.region}, {"group": "region"}, "collinear with the groups"),
        ({"born": lambda f: f[ITEMS].sum(axis=1) == 0}, {}, "no finite estimate"),
        ({"born": lambda f: "id" + f.index.astype(str)}, {}, "use cluster="),
        ({}, {"covariates": "bron"}, "Did you mean 'born'"),
        ({}, {"covariates": "__import__('os')"}, "no such column"),
        ({}, {"covariates": []}, "takes names of columns"),
        ({}, {"covariates": np.ones((5, 2))}, "one value for each"),
        ({}, {"q": "full 2"}, "have the same items"),
        ({}, {"q": "f =~ i1-i6\nf ~ born"}, "one or the other"),
        ({}, {"distribution": "flexible"}, "no covariates"),
        ({}, {"distribution": "flexible", "covariates": None, "q": TWO}, "for one trait"),
        ({}, {"distribution": "flexible", "covariates": None, "k": 1}, "cannot be told apart"),
    ],
)
def test_what_cannot_be_fitted_is_named(data, change, options, says):
    options = {"covariates": ["born", "female"], "items": "i1-i12"} | options
    with pytest.raises((irt.DataError, irt.SpecError), match=says):
        ml(data[0].assign(**change), **options)


def test_a_skewed_trait_is_recovered(skewed):
    fit, frame, theta = skewed
    normal, nodes = ml(frame), np.linspace(-12, 12, 2401)
    assert fit.bic < normal.bic - 20
    assert fit.summary().loc["skewness[general]", "estimate"] == pytest.approx(1.41, abs=0.4)
    errors = [np.std(each.scores()["general"] - theta) for each in (fit, normal)]
    assert errors[0] < errors[1] - 0.01
    assert stats.ks_2samp(fit.plausible_values(1)["general_1"], theta).statistic < 0.05
    density = fit.solution.estimates.shape.pdf(nodes) / 100
    assert_allclose(density @ np.vander(nodes, 3), [1, 0, 1], atol=1e-4)
    right = expit(np.outer(fit.items["a_general"], nodes) - fit.items[["b"]].to_numpy())
    joint = np.exp(frame @ np.log(right) + (1 - frame) @ np.log1p(1e-300 - right * (1 - 1e-15)))
    assert fit.log_likelihood == pytest.approx(np.log(joint @ density).sum(), abs=0.05)
    means = joint @ (density * nodes) / (joint @ density)
    assert_allclose(fit.scores()["general"], means, atol=2e-3, rtol=2e-3)


def test_the_flexible_fit_of_anxiety_is_above_the_normal_one(shared_data):
    options = {"items": "R1-R29", "family": "graded"}
    fit = ml(shared_data / "anxiety.csv", distribution="flexible", **options)
    assert fit.converged
    assert fit.log_likelihood > ml(shared_data / "anxiety.csv", **options).log_likelihood + 3


def test_saved_fits_keep_their_population(regressed, skewed, data, tmp_path):
    for fit, frame in (regressed, data[0]), skewed[:2]:
        fit.save(tmp_path / "whole.irt")
        fit.save(tmp_path / "items.irt", responses=False)
        whole, items = (irt.load(tmp_path / name) for name in ("whole.irt", "items.irt"))
        pd.testing.assert_frame_equal(whole.plausible_values(2), fit.plausible_values(2))
        for same in whole, items:
            pd.testing.assert_frame_equal(same.summary(), fit.summary())
            pd.testing.assert_frame_equal(same.scores(frame[:9]), fit.scores(frame[:9]))


def traced(fit, z):
    """The NumPyro program's values at the fit's estimates, given the persons' normal scores."""
    import jax
    from numpyro import handlers

    model, parameters = fit._with_all_priors, fit.solution.result.parameters
    sites = program.site_values(model, parameters, model.values(parameters)) | {"z": z}
    run = handlers.trace(handlers.substitute(fit.model, data=jax.tree.map(np.float32, sites)))
    return jax.jit(lambda: {n: run.get_trace()[n]["value"] for n in ("theta", "a", "b")})()


def test_the_numpyro_program_has_the_same_population(regressed, skewed, data):
    frame, z = data[0], np.random.default_rng(0).normal(size=(4000, 2))
    values, groups = traced(regressed, z[:1500]), regressed.groups.loc[frame["region"]]
    terms = frame[["born", "female"]]
    means = (terms - terms.mean()) @ regressed.regression["estimate"].unstack(0)
    r = regressed.correlation.xs("f", level=1)["g"][frame["region"]].to_numpy()
    second = r * z[:1500, 0] + np.sqrt(1 - r**2) * z[:1500, 1]
    expected = means["g"].to_numpy() + groups["mean_g"] + groups["sd_g"] * second
    assert_allclose(values["theta"][:, 1], expected, atol=1e-4)
    assert_allclose(values["b"], regressed.items["b"], atol=1e-5)
    expected = skewed[0].distribution.ppf(stats.norm.cdf(z[:, :1]))
    assert_allclose(traced(skewed[0], z[:, :1])["theta"], expected, atol=2e-3)
    assert "def model(y=None, persons=1500, *, group, x):" in regressed.model_code()


def test_covariates_are_matched_by_their_ids_and_are_never_taken_for_them(data):
    frame = data[0][ITEMS[:6]].assign(id=np.arange(101, 1601))
    expected = ml(frame, covariates=data[0]["born"].to_numpy()).regression
    table = pd.DataFrame({"ID": frame["id"], "born": data[0]["born"]}).sample(
        frac=1, random_state=0
    )
    assert_allclose(ml(frame, covariates=table.reset_index(drop=True)).regression, expected)
    named = frame.drop(columns="id").assign(x=data[0]["born"])
    assert_allclose(ml(named, "f =~ i1-i6\nf ~ x").regression, expected)


def test_a_level_needs_several_persons_and_clusters(data):
    frame, school = data[0][ITEMS[:6]], np.arange(1500) % 50
    with pytest.raises(irt.DataError, match="fewer than 5 persons have 'b'"):
        ml(frame, covariates={"kind": np.where(frame.index == 0, "b", "a")})
    for options in {"group": school == 0}, {"covariates": school == 0}:
        with pytest.raises(irt.DataError, match="fewer than 5 clusters"):
            ml(frame, cluster=school, **options)


def test_invariance_with_covariates_is_that_without(data):
    options = {"items": "i1-i6", "group": "region"}
    ours, plain = (ml(data[0], covariates=c, **options).invariance() for c in ("born", None))
    assert_allclose(ours["log_likelihood"], plain["log_likelihood"], atol=0.05)


def test_shares_and_accuracy_are_those_of_the_mixture_of_groups():
    rng, group = np.random.default_rng(0), np.arange(2).repeat(4000)
    theta = rng.normal(2.4 * group - 1.2, 0.6)
    frame = answers(theta[:, None], rng)
    fit, truth = ml(frame, group=group), (theta + 1.2) / 0.6
    cut = fit.groups["mean_general"].mean()
    right = (fit.scores()["general"] > cut) == (truth > 2)
    assert fit.classification([cut])["accuracy"].item() == pytest.approx(right.mean(), abs=0.01)
    assert fit.distribution.cdf(0) == pytest.approx(0.25, abs=0.005)
    assert fit.distribution.mean() == pytest.approx(cut, abs=1e-3)
    observed = np.bincount(frame.sum(axis=1)) / len(frame)
    assert_allclose(fit.score_table()["share"], observed, atol=0.01)
