"""Dimension reduction, against the whole integral by brute force."""

from dataclasses import replace

import numpy as np
import pytest
from brute_force import joint_on_grid, parameters, simulate
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import irtmagic as irt
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.estimation.information import information
from irtmagic.estimation.targets import potential, target_on
from irtmagic.integration.grid import demands, shaped_grid
from irtmagic.integration.groups import Quadratures
from irtmagic.integration.structure import structure_of
from irtmagic.integration.two_tier import two_tier

BLOCKS = np.eye(2, dtype=int).repeat(4, axis=0)
DESIGNS = {  # Q, and the traits that correlate
    "apart": (np.eye(3, dtype=int).repeat(3, axis=0), []),
    "a pair apart": (np.eye(3, dtype=int).repeat(3, axis=0), [("F1", "F3")]),
    "testlets": (np.c_[np.ones(10, int), np.pad(BLOCKS, [(0, 2), (0, 0)])][:, [1, 0, 2]], []),
    "two-tier": (
        np.c_[np.tile(np.eye(2, dtype=int), (6, 1)), np.pad(BLOCKS, [(0, 4), (0, 0)])],
        [("F1", "F2")],
    ),
}


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


@pytest.fixture(scope="module", params=DESIGNS)
def case(request):
    q, pairs = DESIGNS[request.param]
    rng = np.random.default_rng(0)
    steps = [np.sort(rng.normal(size=1 + j % 2)) for j in range(len(q))]
    scores, _ = simulate(1500, q * rng.uniform(0.9, 1.4, q.shape), steps, 0.2, 0.1, graded=True)
    fit = ml(scores, q, family="graded", correlated=pairs)
    items, patterns = fit.solution.items, fit.solution.patterns
    level = 1 if q.shape[1] > 3 else 3
    rule = two_tier(items, structure_of(items.support), *demands(patterns, level), level, 10**5)
    return fit, scores, rule


def test_likelihoods_and_scores_are_those_of_brute_force(case):
    fit, scores, rule = case
    points = 31 if len(fit.traits) < 4 else 17
    nodes, joint = joint_on_grid(scores[:40], *parameters(fit), points=points, graded=True)
    patterns, weights = fit.solution.patterns, softmax(joint, axis=1)
    ours = rule.log_likelihoods(fit.solution.items, patterns)[patterns.of_person[:40]]
    assert_allclose(ours, logsumexp(joint, axis=1), atol=3e-4)
    table, means = fit.scores()[:40], weights @ nodes
    assert_allclose(table[list(fit.traits)], means, atol=1e-3)
    assert_allclose(table.filter(like="_sd") ** 2, weights @ nodes**2 - means**2, atol=2e-3)


def test_gradient_and_information_are_those_of_the_whole_grid(case):
    fit, _, rule = case
    solution, chain = fit.solution, ChainRule(fit.solution.mapping)
    point = solution.mode + np.random.default_rng(0).normal(0, 0.02, fit.n_parameters)
    linear, patterns = chain.linearize(point), solution.patterns.part(slice(0, None, 12))
    grid = shaped_grid(linear.items, patterns, rule.level, 10**5).fixed(linear.items)
    ours, theirs = (
        chain.collect(linear.pull(each.expectation(linear.items, patterns)[1]))
        for each in (rule, grid)
    )
    assert_allclose(ours, theirs, atol=0.02)
    scores = []
    ours, theirs = (
        information(
            chain, point, Quadratures((each,)), patterns, lambda _, s, j: scores.append(s @ j)
        )
        for each in (rule, grid)
    )
    assert_allclose(ours, theirs, atol=0.1)
    assert_allclose(*scores, atol=0.02)


def test_draws_from_the_posterior_have_its_moments(case):
    fit, _, rule = case
    items, patterns = fit.solution.items, fit.solution.patterns
    nodes = np.concatenate(list(rule.each(items, patterns, lambda chunk: chunk.curves.nodes)))
    assert np.std(nodes.mean(axis=2) - rule.means(items, patterns, rule.nodes)) < 0.25 / 128**0.5
    second = np.einsum("p,pan,pbn->ab", patterns.counts, nodes, nodes) / nodes.shape[2] / 1500
    grid = shaped_grid(items, patterns, -1, 10**5).fixed(items)
    persons = sum(grid.each(items, patterns, lambda c: patterns.counts[c.rows] @ c.weights))
    assert_allclose(second, grid.nodes * persons @ grid.nodes.T / 1500, atol=0.02)


@pytest.mark.parametrize("case", ["testlets"], indirect=True)
def test_the_sampler_has_the_same_density(case):
    import jax

    fit, _, rule = case
    solution, size = fit.solution, fit.n_parameters
    target = target_on([rule], solution.items, solution.patterns)
    energy = potential(solution.model, *target[:2], solution.mode, np.eye(size))
    step, chain = np.random.default_rng(0).normal(0, 0.05, size), ChainRule(solution.mapping, True)
    slope = jax.jit(jax.grad(energy))(step)
    linear = chain.linearize(solution.mode + step)
    _, gradient = rule.expectation(linear.items, solution.patterns)
    assert_allclose(-slope, chain.collect(linear.pull(gradient)), atol=0.02)


def test_long_data_are_cut_into_chunks_with_the_same_result(case, monkeypatch):
    fit, _, rule = case
    given = fit.solution.items, fit.solution.patterns
    whole = rule.expectation(*given)
    monkeypatch.setattr(
        "irtmagic.integration.two_tier.HELD_NUMBERS", len(given[1]) // 2 * len(rule.of_general)
    )
    assert len(replace(rule).splits(given[1])) > 1
    assert rule.expectation(*given)[0] == pytest.approx(whole[0], abs=0.01)
    assert_allclose(rule.expectation(*given)[1], whole[1], atol=0.01)


def test_pisa_testlets_better_mirt(shared_data):
    data = irt.read_responses(shared_data / "pisa_reading.csv", items="R040Q02-R236Q02")
    units = data.frame.columns.str[:4]
    q = {unit: list(data.frame.columns[units == unit]) for unit in units if sum(units == unit) > 2}
    fit = ml(data, q | {"reading": list(data.items)}, family="graded")
    assert fit.converged
    assert -16212.823 < fit.log_likelihood < -16212.6
    assert "Dimension reduction to 5 grids" in str(fit)


def test_over_thirty_traits_need_structure():
    q = np.c_[np.ones(96, int), np.eye(32, dtype=int).repeat(3, axis=0)]
    scores, theta = simulate(600, 1.2 * q, [[0]] * 96)
    fit = ml(scores, q, family="1pl")
    assert fit.converged
    assert np.corrcoef(fit.scores()["F1"], theta[:, 0])[0, 1] > 0.93
    with pytest.raises(irt.SpecError, match="over 30 traits"):
        ml(scores, q, correlated=True)
