"""Exploratory fits, their rotations and loadings, and the Q-matrices that they suggest."""

import json

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, linear_sum_assignment, minimize, root
from scipy.special import logsumexp, ndtr
from scipy.stats import multivariate_normal

import irtmagic as irt
from irtmagic.diagnostics.dimensionality import Polychoric, parallel_analysis
from irtmagic.integration.patterns import Patterns
from irtmagic.model.identification import why_unidentified
from irtmagic.model.loadings import comparable_loadings
from irtmagic.model.rotation import Rotation

TRUE = "f: 1-5; g: 5-9; h: 10-14"
CLEAR = {"a": (1.2, 2), "b": (-1, 1), "mdisc": None}


def explore(*given, **options):
    return irt.explore(*given, progress=False, **options)


def ml(*given, **options):
    return irt.fit_qmatrix(*given, method="ml", progress=False, **options)


def like(theirs, ours):
    """The signed permutation that puts `ours` in the order and direction of `theirs`."""
    products = np.asarray(ours).T @ np.asarray(theirs)
    cells, turn = linear_sum_assignment(-np.abs(products)), np.zeros(products.shape)
    turn[cells] = np.sign(products[cells])
    return turn


@pytest.fixture(scope="module")
def truth():
    return irt.simulate(TRUE, 1200, items=14, correlation=0.4, **CLEAR)


@pytest.fixture(scope="module")
def found(truth):
    return explore(truth.responses, range(1, 5))


@pytest.fixture(scope="module")
def mirt(fixtures):
    return json.loads((fixtures / "bfi_exploratory.json").read_text())


@pytest.mark.parametrize(
    ("ours", "theirs"), [("oblimin", "oblimin"), ("geomin", "geominQ"), ("varimax", "Varimax")]
)
def test_rotations_agree_with_gparotation(mirt, ours, theirs):
    unrotated, expected = np.array(mirt["unrotated"]), mirt[theirs]
    turn = Rotation(ours).best_turn(unrotated)
    turn = turn @ like(expected["loadings"], unrotated @ np.linalg.inv(turn).T)
    np.testing.assert_allclose(unrotated @ np.linalg.inv(turn).T, expected["loadings"], atol=1e-4)
    np.testing.assert_allclose(turn.T @ turn, expected.get("correlation", np.eye(3)), atol=1e-4)


def test_bfi_is_fitted_as_by_mirt_and_better(mirt, shared_data):
    answers = pd.read_csv(shared_data / "bfi.csv").filter(regex=r"^[ACN]\d")
    fit, theirs = explore(answers, 3, family="graded")[3], mirt["oblimin"]["loadings"]
    assert 0 < fit.log_likelihood - mirt["log_likelihood"] < 4  # mirt has 15 nodes a trait
    np.testing.assert_allclose(fit.loadings @ like(theirs, fit.loadings), theirs, atol=0.03)


@pytest.mark.parametrize("name", ["bifactor", "target", "oblique target"])
def test_an_exact_structure_is_found_from_any_turn(name):
    q = np.column_stack([np.ones(9), np.eye(3).repeat(3, axis=0)])[:, name == "oblique target" :]
    rng, traits = np.random.default_rng(1), q.shape[1]
    loadings, correlation = q * rng.uniform(0.3, 0.6, q.shape), 0.5 * (traits == 3)
    mixed = loadings @ np.linalg.cholesky(correlation + (1 - correlation) * np.eye(traits))
    mixed = mixed @ np.linalg.qr(rng.normal(size=(traits, traits))).Q
    target = tuple(map(tuple, q > 0)) if "target" in name else ()
    rotated = mixed @ np.linalg.inv(Rotation(name.split()[-1], target).best_turn(mixed)).T
    order = np.eye(traits) if target else like(loadings, rotated)
    assert order[0, 0] == 1
    np.testing.assert_allclose(rotated @ order, loadings, atol=1e-4)


@pytest.mark.parametrize("rotation", ["oblimin", "varimax"])
def test_estimates_and_errors_agree_with_a_plain_fit_and_the_delta_method(rotation):
    answers = irt.simulate("f: 1-3; g: 4-6", 3000, items=6, correlation=0.3, **CLEAR).responses
    patterns, counts = np.unique(answers.to_numpy(float), axis=0, return_counts=True)

    def slopes(x):
        return np.insert(x[:11], 1, 0).reshape(6, 2)

    def loss(x):
        joint = brute_force.joint_on_grid(patterns, slopes(x), x[11:, None], np.eye(2), 15)[1]
        return -logsumexp(joint, axis=1) @ counts

    def pattern(x, angles):
        first, second = angles if rotation == "oblimin" else (*angles, angles[0] + np.pi / 2)
        unrotated = slopes(x) / np.hypot(1.702, np.linalg.norm(slopes(x), axis=1))[:, None]
        return unrotated @ np.linalg.inv([np.cos([first, second]), np.sin([first, second])]).T

    def criterion(angles, x):
        squares = pattern(x, angles) ** 2
        return squares.prod(axis=1).sum() if rotation == "oblimin" else -squares.var(axis=0).sum()

    def central(function, x, step):
        return (approx_fprime(x, function, step) + approx_fprime(x, function, -step)) / 2

    def loadings(x):
        start = [0, 1.3] if rotation == "oblimin" else [0]
        angles = root(lambda at: central(lambda a: criterion(a, x), at, 1e-5), start).x
        return pattern(x, angles).ravel()

    best = minimize(loss, np.r_[1.5, [1.5, 0] * 2, [0.5, 1.5] * 3, [0] * 6], method="L-BFGS-B")
    hessian = approx_fprime(best.x, lambda x: approx_fprime(x, loss, 1e-4), 1e-4)
    jacobian, expected = central(loadings, best.x, 1e-3), loadings(best.x).reshape(6, 2)
    errors = np.sqrt(np.diag(jacobian @ np.linalg.solve(hessian, jacobian.T))).reshape(6, 2)

    fit = explore(answers, 2, rotation)[2]
    turn, table = like(expected, fit.loadings), fit.loading_table()
    assert (fit.n_parameters, fit.model_fit()["df"].item()) == (17, 21 - 17)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.1)
    np.testing.assert_allclose(fit.loadings @ turn, expected, atol=0.004)
    np.testing.assert_allclose(table[["F1_se", "F2_se"]] @ np.abs(turn), errors, rtol=0.04)


def test_the_number_of_traits_and_q_are_recovered(truth, found):
    assert (found.best, list(found)) == (3, [1, 2, 3, 4])
    assert found.table["parameters"].tolist() == [28, 41, 53, 64]
    assert "3 traits. It has the lowest BIC. Parallel analysis keeps 3" in repr(found)
    q = found[3].suggest_q(progress=False)
    np.testing.assert_array_equal(q @ like(truth.q, q), truth.q)


def test_a_heywood_case_is_flagged_and_not_recommended():
    found = explore(irt.datasets.fractions().responses, [1, 2])
    assert found.table["flag"].tolist() == ["", "Heywood case"]
    assert (found.best, found[2].converged) == (1, False)
    assert "BIC prefers 2, but that fit did not converge" in found.reason


def test_too_many_traits_still_give_an_identified_q(truth, found):
    q = found[4].suggest_q(progress=False)
    assert why_unidentified(ml(truth.responses, q, correlated=True).solution.model) is None


def test_a_target_names_the_traits_and_changes_no_fit(truth, found):
    fit = explore(truth.responses, 3, TRUE)[3]
    assert fit.traits == ("f", "g", "h")
    assert fit.bic == pytest.approx(found[3].bic, abs=1)
    parameters = brute_force.parameters(fit)
    plain = brute_force.log_likelihood(truth.responses.to_numpy(float), *parameters, points=17)
    assert fit.log_likelihood == pytest.approx(plain, abs=1)
    np.testing.assert_allclose(fit.correlation, truth.correlation, atol=0.12)
    agreement = fit.scores()[list(fit.traits)].corrwith(truth.theta)
    assert (agreement > 0.75).all()


def test_a_rotated_fit_is_saved_whole(found, tmp_path):
    for responses in True, False:
        found[3].save(tmp_path / "fit.irt", responses=responses)
        loaded = irt.load(tmp_path / "fit.irt")
        pd.testing.assert_frame_equal(loaded.loading_table(), found[3].loading_table(), atol=1e-6)
        assert "oblimin rotation" in repr(loaded)


@pytest.mark.parametrize("family", ["3pl", "nominal", "graded"])
def test_families_and_gaps(family):
    options = {} if family == "3pl" else {"family": "gpcm", "categories": 3}
    truth = irt.simulate("f: 1-4; g: 5-8", 700, items=8, correlation=0.3, **CLEAR, **options)
    answers = truth.responses.mask(np.random.default_rng(0).random((700, 8)) < 0.1)
    found = explore(answers, [1, 2], family=family)
    q = found[found.best].suggest_q(progress=False)
    np.testing.assert_array_equal(q @ like(truth.q, q), truth.q)
    assert found.table["chance"].isna().all() == (family == "nominal")


def test_partial_credit_loadings_are_judged_as_graded_ones_are():
    ratings = {"family": "gpcm", "categories": 6, "a": (0.4, 0.5), "b": (0, 0), "mdisc": None}
    answers = irt.simulate("one", 1500, items=6, **ratings).responses
    partial, graded = (explore(answers, 1, family=name) for name in ("gpcm", "graded"))
    assert (partial[1].loadings < 0.3).all(axis=None)
    assert partial.table["fewest_items"].item() == 6
    judged = comparable_loadings(partial[1].solution.estimates)
    np.testing.assert_allclose(judged, graded[1].loadings, atol=0.04)


def test_weights_count_as_repeated_persons(truth):
    answers = truth.responses.iloc[:600, :9]
    weights = 1 + 2 * answers.iloc[:, 0].to_numpy()
    weighted = explore(answers, 2, weights=weights)[2]
    repeated = explore(answers.loc[answers.index.repeat(weights)].reset_index(drop=True), 2)[2]
    np.testing.assert_allclose(weighted.loadings, repeated.loadings, atol=0.01)
    assert 26 < (weighted.aic / 2 + weighted.log_likelihood) < 26 * 1.6


def test_polychoric_correlations_invert_the_bivariate_normal():
    cuts = np.array([-9, -0.5, 0.3, 1.4, 9]), np.array([-9, 1.2, 9, 9, 9])
    corners = np.stack(np.meshgrid(*cuts, indexing="ij"), axis=-1)
    below = multivariate_normal(cov=[[1, 0.7], [0.7, 1]]).cdf(corners)
    cells = np.diff(np.diff(below, axis=0), axis=1).clip(0).ravel()
    covariance = np.cov(np.indices((4, 4)).reshape(2, -1), aweights=cells)
    pearson = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    assert Polychoric(np.diff(ndtr(cuts)).T)(pearson)[0, 1] == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("booklets", [False, True])
def test_parallel_analysis_finds_no_trait_in_difficulty_or_in_booklets(booklets):
    steps = np.tile([[-4.0], [4.0]], (12, 1)) if not booklets else np.zeros((24, 1))
    scores = brute_force.simulate(3000, np.full((24, 1), 3.0), steps)[0]
    if booklets:
        scores[:1500, :9] = scores[1500:, 15:] = -1
    assert np.linalg.eigvalsh(pd.DataFrame(scores)[scores >= 0].corr().fillna(0))[-2] > 1.5
    assert parallel_analysis(Patterns(scores, np.full(24, 2)), None)["retained"].sum() == 1


def test_loadings_of_a_q_fit_follow_their_formula(truth):
    fit = ml(truth.responses[:500], TRUE, correlated=True)
    slopes, _, correlation = brute_force.parameters(fit)
    common = np.diag(slopes @ correlation @ slopes.T)
    np.testing.assert_allclose(fit.loadings, slopes / np.sqrt(1.702**2 + common)[:, None])
    table, (slope, error) = fit.loading_table(), fit.summary().loc["a[item1, f]"][:2]
    np.testing.assert_allclose(table["communality"], common / (1.702**2 + common))
    assert table["f_se"].iloc[0] == pytest.approx(error * 1.702**2 / np.hypot(1.702, slope) ** 3)
    assert table["f_se"].isna().tolist() == (truth.q["f"] == 0).tolist()
    assert len(fit.plot("loadings").axes[0].texts) == truth.q.sum(axis=None)


def test_loadings_are_standardised_within_each_group(truth):
    answers = truth.responses.iloc[:, 9:]
    fit = ml(answers, group=np.arange(1200) % 2, anchors=list(answers)[:3])
    slopes = fit.items["a_general"] * fit.groups["sd_general"].repeat(5).to_numpy()
    np.testing.assert_allclose(fit.loadings["general"], slopes / np.hypot(1.702, slopes))
    assert len(fit.plot("loadings").axes[0].texts) == 7


def test_bifactor_indices_follow_their_formulas():
    halves = "f: 1-4; g: 5-8; h: 9-12"
    truth = irt.simulate(halves, 1500, items=12, add_global=True, **CLEAR)
    fit = ml(truth.responses.assign(item2=1 - truth.responses["item2"]), halves, bifactor=True)
    loadings, indices = fit.loadings.abs(), fit.bifactor_indices()
    unique, sums = 1 - (loadings**2).sum(axis=1), loadings.sum() ** 2
    total, general = sums.sum() + unique.sum(), loadings["global"] ** 2
    expected = [general.sum() / (1 - unique).sum(), sums.sum() / total, sums["global"] / total]
    expected += [1 - 3 * 6 / 66, 1 / (1 + 1 / (general / (1 - general)).sum())]
    np.testing.assert_allclose(indices.loc["global"], expected)
    own = (loadings[:4].sum() ** 2).sum() + unique[:4].sum()
    assert indices.at["f", "omega_hierarchical"] == pytest.approx(sums["f"] / own)
    explored = explore(truth.responses, 4, "bifactor")[4]
    np.testing.assert_allclose(explored.bifactor_indices().iloc[0], expected, atol=0.1)
    q = explored.suggest_q(progress=False)
    np.testing.assert_array_equal(q @ like(truth.q * [0.4, 1, 1, 1], q * [0.4, 1, 1, 1]), truth.q)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": "oblimn"}, "Did you mean 'oblimin'"),
        ({"traits": 0}, "whole number from 1"),
        ({"traits": []}, "no number"),
        ({"traits": 12}, "at most 9 traits"),
        ({"family": "1pl"}, "makes slopes equal"),
        ({"group": "x"}, "takes no 'group'"),
        ({"traits": 2, "rotation": TRUE}, "the target has 3 traits"),
        ({"rotation": "full 2"}, "too few zeros"),
    ],
)
def test_what_cannot_be_explored_says_why(truth, options, message):
    with pytest.raises((irt.SpecError, irt.DataError), match=message):
        explore(truth.responses, **options)


def test_what_a_rotated_fit_cannot_do_says_why(found):
    for call, message in [
        (lambda: found[7], "These were tried"),
        (found[3].check_q, "use .suggest_q"),
        (found[3].bifactor_indices, "one trait on every item"),
        (lambda: found[3].suggest_q(cutoff=30), "standardised loading"),
    ]:
        with pytest.raises(irt.SpecError, match=message):
            call()


def test_scales_that_correlate_negatively_keep_their_signs_and_their_own_statistics():
    q = np.eye(2)[np.arange(12) // 6] * 1.8
    q[0, 1] = -1.2
    scores, _ = brute_force.simulate(1000, q, [[0.3]] * 12, correlation=-0.5)
    found = irt.explore(scores, traits=2, progress=False)[2]
    statistics = found.item_statistics()
    assert len(statistics) == 12
    assert (statistics["flag"] == "").all()
    for spec in found.suggest_q(progress=False), "full 2":
        fit = irt.fit_qmatrix(scores, spec, correlated=True, draws=100, progress=False)
        assert fit.log_likelihood == pytest.approx(found.log_likelihood, abs=12)
        assert fit.loadings.iloc[0].min() < -0.25


def test_the_bifactor_rotation_counts_its_general_trait():
    slopes = np.c_[np.linspace(1, 2, 15), 1.4 * np.eye(3).repeat(5, axis=0)]
    scores, _ = brute_force.simulate(1500, slopes, [[0.3]] * 15)
    assert irt.explore(scores, range(2, 5), "bifactor", progress=False).best == 4
