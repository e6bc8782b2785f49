"""Each way of saving work gives what the plain computation gives."""

from dataclasses import replace

import brute_force
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import irtmagic as irt
from irtmagic.diagnostics.k_evidence import alternatives
from irtmagic.estimation import chains, targets
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.information import information
from irtmagic.estimation.separable import OthersHeld
from irtmagic.integration.adaptive import adaptive_quadrature, laplace
from irtmagic.integration.grid import Grid, shaped_grid
from irtmagic.integration.groups import Quadratures
from irtmagic.integration.lookup import Logistic
from irtmagic.integration.patterns import Patterns
from irtmagic.model.curves import Curves, draw_responses
from irtmagic.model.families import family_named
from irtmagic.model.items import UNUSED, Items
from irtmagic.progress import Progress


def problem(seed, traits, categories, missing, kind="linear", count=30):
    """Items of mixed lengths, and answers that need not follow them."""
    rng = np.random.default_rng(seed)
    lengths = np.append(rng.integers(2, categories + 1, count - 1), categories)
    steps = np.sort(rng.normal(size=(count, categories - 1)))
    steps[np.arange(1, categories) >= lengths[:, None]] = UNUSED
    bent = np.tile([1, 0.1, 0.05], (count, 1)) if kind == "polynomial" else None
    items = Items(
        rng.uniform(-0.2, 0.7, (count, traits)),
        steps,
        bent,
        link=family_named(kind if kind == "graded" else "gpcm").link,
    )
    scores = rng.integers(0, lengths, (120, count))
    scores[:, 1:][rng.random((120, count - 1)) < missing] = -1
    return items, Patterns(scores, lengths)


def plain(items, patterns, grid):
    """Log-likelihoods and the gradient, from every response at every node."""
    curves, chosen = Curves(items, grid.nodes), patterns.one_hot()
    joint = np.einsum("cpj,cjn->pn", chosen, curves.log_probabilities) + grid.log_weights
    counts = np.einsum("cpj,pn,p->cjn", chosen, softmax(joint, axis=1), patterns.counts)
    return logsumexp(joint, axis=1), curves.gradient(counts)


KINDS = st.sampled_from(["linear", "graded", "polynomial"])


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 2), st.integers(2, 4), st.sampled_from([0, 0.4]), KINDS)
def test_a_product_is_the_plain_sum(seed, traits, categories, missing, kind):
    items, patterns = problem(seed, traits, categories, missing, kind)
    grid = shaped_grid(items, patterns, -1, 10**5).fixed(items)
    values, gradient = plain(items, patterns, grid)
    np.testing.assert_allclose(grid.log_likelihoods(items, patterns), values, atol=1e-9)
    value, found = grid.expectation(items, patterns)
    assert value == pytest.approx(values @ patterns.counts, abs=2e-3)
    np.testing.assert_allclose(found, gradient, atol=2e-3, rtol=1e-4)


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 4), st.integers(2, 4), st.sampled_from([0, 0.02]))
def test_the_factored_kernel_is_the_plain_sum(seed, traits, categories, missing):
    items, patterns = problem(seed, traits, categories, missing, count=12)
    grid = shaped_grid(items, patterns, -1, 10**5).fixed(items)
    values, gradient = plain(items, patterns, grid)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("irtmagic.integration.grid.FACTORED_FROM", 1)
        if not missing:
            patch.delattr(Grid, "_product")  # so that the general path cannot stand in
        np.testing.assert_allclose(grid.log_likelihoods(items, patterns), values, atol=1e-9)
        value, found = grid.expectation(items, patterns)
    assert value == pytest.approx(values @ patterns.counts, abs=2e-3)
    np.testing.assert_allclose(found, gradient, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("steepness", [60, 2000])
def test_items_too_steep_to_factor_take_the_general_path(steepness, monkeypatch):
    items, patterns = problem(0, 2, 2, 0)
    grid = shaped_grid(items, patterns, -1, 10**5).fixed(items)
    items = Items(steepness * items.slopes, items.thresholds)
    values = grid.log_likelihoods(items, patterns)  # too few patterns to be factored
    monkeypatch.setattr("irtmagic.integration.grid.FACTORED_FROM", 1)
    np.testing.assert_allclose(grid.log_likelihoods(items, patterns), values, rtol=1e-9)
    assert grid.expectation(items, patterns)[0] == pytest.approx(values @ patterns.counts, rel=1e-4)


@pytest.mark.parametrize("missing", [0, 0.02])
def test_the_samplers_gradient_is_the_plain_sums(missing, monkeypatch):
    monkeypatch.setattr(targets, "BOTH_KERNELS_FROM", 0)
    items, patterns = problem(1, 3, 3, missing, count=12)
    grid = shaped_grid(items, patterns, 0, 10**5)
    target = targets.marginal_target(items, patterns, grid)
    assert target.data[3] is not None  # the factored kernel's part
    slope = jax.grad(lambda packed: target.likelihood(items.unpacked(packed), None, target.data))
    expected = plain(items, patterns, grid.fixed(items))[1]
    np.testing.assert_allclose(jax.jit(slope)(items.packed()), expected, atol=5e-3)


@pytest.mark.parametrize("among", [np.ones(6, bool), np.arange(6) % 3 == 1])
def test_an_item_gains_what_changing_it_alone_would(among):
    old, patterns = problem(0, 1, 3, 0.4, "polynomial", count=6)
    new, grid = old.unpacked(old.packed() + 0.1), shaped_grid(old, patterns, 0, 10**5)
    held = OthersHeld(old, patterns, among)
    gains, (pooled, gradient) = held.values(new), held.by_item(new)
    np.testing.assert_allclose(pooled, gains, atol=0.01)
    for item, scored in enumerate(among):
        alone = np.where(np.arange(6)[:, None] == item, new.packed(), old.packed())
        values, slopes = plain(old.unpacked(alone), patterns, grid)
        gain = (values - plain(old, patterns, grid)[0]) @ patterns.counts
        assert gains[item] == pytest.approx(gain * scored, abs=1e-3)
        np.testing.assert_allclose(gradient[item], slopes[item] * scored, atol=0.02, rtol=0.01)


def test_pooled_persons_lead_to_the_gains_that_single_persons_would(monkeypatch):
    bank = irt.ItemBank.random(8, k=1, seed=0)
    scores = bank.simulate(np.random.default_rng(0).normal(size=2000), seed=0)
    solution = irt.fit_fmp(scores, progress=False).solution
    gains = alternatives(solution, 1).values
    monkeypatch.setattr("irtmagic.estimation.separable.POOLS", (1000, 1000))
    np.testing.assert_allclose(gains, alternatives(solution, 1).values, atol=0.02)


@pytest.mark.parametrize(("kind", "missing"), [("polynomial", 0), ("graded", 0.3)])
@pytest.mark.parametrize("in_band", [1e-13, 0.5])  # the second leaves persons at the edges
def test_a_band_of_nodes_gives_the_plain_sum(kind, missing, in_band, monkeypatch):
    items, patterns = problem(0, 1, 3, 0, kind, count=80)
    items, rng = replace(items, slopes=1 + items.slopes), np.random.default_rng(0)
    scores = draw_responses(items, rng.normal(size=(1500, 1)), rng)
    scores[rng.random(scores.shape) < missing] = -1
    patterns = Patterns(scores, patterns.categories)
    grid = shaped_grid(items, patterns, 0, 10**5)
    values, gradient = plain(items, patterns, grid)
    monkeypatch.setattr("irtmagic.integration.grid.BANDED_FROM", (1, 1))
    monkeypatch.setattr("irtmagic.integration.contrasts.IN_BAND", in_band)
    value, found = grid.expectation(items, patterns)
    assert value == pytest.approx(values @ patterns.counts, abs=0.02)
    np.testing.assert_allclose(found, gradient, atol=0.02, rtol=1e-4)


@pytest.mark.parametrize("kind", ["linear", "graded"])
def test_a_sparse_product_is_the_plain_sum(kind):
    items, patterns = problem(0, 1, 3, 0.99, kind, count=300)
    grid = shaped_grid(items, patterns, 0, 10**5)
    values, gradient = plain(items, patterns, grid)
    np.testing.assert_allclose(grid.expectation(items, patterns)[1], gradient, atol=1e-4)
    np.testing.assert_allclose(grid.log_likelihoods(items, patterns), values, atol=1e-9)
    assert not isinstance(patterns._blocks[1][0][1], np.ndarray)


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([0, 0.8]), KINDS)
def test_tabulated_curves_give_the_integral_and_its_gradient(seed, categories, missing, kind):
    items, patterns = problem(seed, 2, categories, missing, kind)
    values, gradient = plain(items, patterns, shaped_grid(items, patterns, 2, 10**5).fixed(items))
    value, found = adaptive_quadrature(items, patterns, 3).expectation(items, patterns)
    assert value == pytest.approx(values @ patterns.counts, abs=0.15)
    np.testing.assert_allclose(found, gradient, atol=0.3, rtol=0.03)


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("spread", [1, 12])  # with the second, products of odds overflow
def test_computed_2pl_curves_give_the_plain_sums(missing, spread):
    items, patterns = problem(0, 3, 2, missing)
    rng, given = np.random.default_rng(0), patterns.one_hot().astype(float)[..., None]
    nodes, weights = spread * rng.normal(size=(120, 3, 5)), rng.random((120, 4, 5))
    curves, kernel = Curves(items, nodes), Logistic(items)
    joint, *found = kernel.at(patterns.scores, nodes)
    np.testing.assert_allclose(joint, (given * curves.log_probabilities).sum((0, 2)), rtol=1e-5)
    sums = np.einsum("pjn,pwn->jw", curves.composite_gradient(given), weights)
    found = kernel.score_sums(weights, *found)
    np.testing.assert_allclose(found, np.dstack([sums, -sums]), atol=1e-3)


def test_the_nodes_of_a_skewed_posterior_lie_around_its_mean():
    items, patterns = problem(0, 2, 2, 0, count=8)
    items = Items(3 * items.slopes, items.thresholds + 1)
    grid = shaped_grid(items, patterns, 2, 10**5).fixed(items)
    means = np.vstack(list(grid.each(items, patterns, lambda c: c.weights @ grid.nodes.T)))
    rule = adaptive_quadrature(items, patterns, 0)
    gaps = means - rule.modes
    assert np.linalg.norm(gaps - rule.shifts) < 0.3 * np.linalg.norm(gaps)


def test_laplace_finds_the_modes_and_their_covariances():
    items, patterns = problem(3, 4, 2, 0.3)
    modes, factors = laplace(items, patterns)
    right = Curves(items, modes.T.astype(float)).probabilities[1].T
    answered = patterns.scores >= 0
    slope = ((patterns.scores - right) * answered) @ items.slopes - modes
    assert np.abs(slope).max() < 0.03
    weights = right * (1 - right) * answered
    precisions = np.eye(4) + np.einsum("pj,jd,je->pde", weights, items.slopes, items.slopes)
    np.testing.assert_allclose(factors @ factors.mT, np.linalg.inv(precisions), atol=0.02)


@pytest.mark.parametrize("family", ["gpcm", "graded"])
def test_the_information_around_persons_is_the_grids(family, monkeypatch):
    if family == "graded":  # a parameter at a time, as with many categories
        monkeypatch.setattr("irtmagic.estimation.information.HELD_NUMBERS", 1)
    q = np.eye(2)[np.arange(10) % 2]
    scores, _ = brute_force.simulate(1500, 1.2 * q, np.tile([-0.6, 0.6], (10, 1)), 0.4, 0.2)
    fit = irt.fit_qmatrix(scores, q, method="ml", family=family, correlated=True, progress=False)
    items, patterns, chain = (
        fit.solution.items,
        fit.solution.patterns,
        ChainRule(fit.solution.mapping),
    )
    rules = (
        shaped_grid(items, patterns, 1, 10**5).fixed(items),
        adaptive_quadrature(items, patterns, 4),
    )
    matrices = (information(chain, fit.solution.mode, Quadratures((r,)), patterns) for r in rules)
    exact, found = (np.sqrt(np.diag(np.linalg.inv(matrix))) for matrix in matrices)
    np.testing.assert_allclose(found, exact, rtol=0.01)


@given(st.integers(0, 999), st.sampled_from([3, 70]))
def test_patterns_restore_the_scores(seed, count):
    scores = np.random.default_rng(seed).integers(-1, 2, (20, count)).repeat([1, 3] * 10, axis=0)
    patterns = Patterns(scores, np.full(count, 2))
    assert (patterns.scores[patterns.of_person] == scores).all()
    assert len(patterns) == len(np.unique(scores, axis=0))
    assert (patterns.totals == [(scores == c).sum(axis=0) for c in (0, 1)]).all()


def test_a_thinned_sample_keeps_the_proportions():
    scores, _ = brute_force.simulate(20_000, np.ones((20, 1)), np.linspace(-2, 2, 20)[:, None])
    sample = Patterns(scores, np.full(20, 2)).thinned(1000)
    assert sample.persons == 1000
    np.testing.assert_allclose(sample.totals[1] / 1000, scores.mean(axis=0), atol=0.04)


def test_a_long_test_takes_few_steps():
    class Steps(Progress):
        made = 0

        def tick(self):
            self.made += 1

    rng = np.random.default_rng(0)
    scores, _ = brute_force.simulate(600, rng.uniform(1, 2, (200, 1)), rng.normal(size=(200, 1)))
    assert irt.fit_qmatrix(scores, method="ml", progress=(steps := Steps())).converged
    assert steps.made <= 12


def test_the_samplers_likelihood_of_many_persons_is_smooth():
    rng = np.random.default_rng(0)
    items = Items(rng.uniform(1, 2, (40, 1)), np.sort(rng.normal(size=(40, 3))))
    scores, _ = brute_force.simulate(30_000, items.slopes, items.thresholds)
    patterns = Patterns(scores, np.full(40, 4))
    grid = shaped_grid(items, patterns, 0, 10**5)
    target, errors = targets.marginal_target(items, patterns, grid), []
    found = jax.jit(lambda packed: target.likelihood(items.unpacked(packed), None, target.data))
    for packed in items.packed() + 0.005 * rng.normal(size=(8, 40, 4)):
        exact = grid.log_likelihoods(items.unpacked(packed), patterns) @ patterns.counts
        with jax.enable_x64(True):
            errors.append(float(found(packed)) - exact)
    assert np.std(errors) < 0.001  # single precision would give 0.1


@pytest.mark.parametrize("way", ["grid", "grid in double precision", "joint"])
def test_every_matrix_product_of_the_sampler_asks_for_full_precision(way, ecpe, monkeypatch):
    """A GPU would otherwise round them to ten bits."""
    real, programs = chains._transitions, []

    class Seen(Exception):
        pass

    def spy(*key):
        def transition(*arguments):
            programs.append(real(*key).lower(*arguments).as_text())
            raise Seen

        return transition

    monkeypatch.setattr(chains, "_transitions", spy)
    monkeypatch.setattr(targets, "BEARABLE", float(way == "grid"))
    if way == "joint":
        monkeypatch.setattr("irtmagic.estimation.nuts.MOST_NODES", 0)
    with pytest.raises(Seen):
        irt.fit_qmatrix(ecpe.responses[:99], ecpe.q, correlated=True, chains=1, progress=False)
    products = [line for line in programs[0].splitlines() if "dot_general" in line]
    assert len(products) > 5
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)
    assert ("xf64>" in programs[0]) == ("double" in way)
