"""The observed information and its inverse: each shortcut gives what the plain sums give."""

import brute_force
import numpy as np
import pytest

import irtmagic as irt
from irtmagic.estimation import information, summary
from irtmagic.estimation.chain_rule import ChainRule
from irtmagic.integration.quadrature import choose_quadratures


@pytest.mark.parametrize(("traits", "missing"), [(1, 0), (1, 0.03), (2, 0.03)])
def test_the_information_of_complete_patterns_is_the_gradients_derivative(
    traits, missing, monkeypatch
):
    q = np.eye(traits)[np.arange(8) % traits]
    steps = [[-0.6, 0.6], [0.2], [-1, 0, 1], [0.0]] * 2
    scores, _ = brute_force.simulate(3000, 1.2 * q, steps, 0.4, missing)
    options = {"correlated": True} if traits > 1 else {}
    solution = irt.fit_qmatrix(scores, q, method="ml", progress=False, **options).solution
    chain, patterns, mode = ChainRule(solution.mapping), solution.patterns, solution.mode
    rule = choose_quadratures(solution.items, patterns, 0)

    def gradient(point):
        linear = chain.linearize(point)
        _, curves, counts = rule.members[0].expected_counts(linear.items, patterns)
        return chain.collect(linear.pull(curves.gradient(counts)))

    calls, shortcut = [], information._of_complete_patterns
    monkeypatch.setattr(
        information, "_of_complete_patterns", lambda *given: calls.append(1) or shortcut(*given)
    )
    plain = [(gradient(mode - h) - gradient(mode + h)) / 2e-4 for h in 1e-4 * np.eye(len(mode))]
    found = information.information(chain, mode, rule, patterns)
    assert calls
    np.testing.assert_allclose(found, plain, atol=0.02)


def test_principal_components_keep_a_long_tests_errors(monkeypatch):
    steps = np.linspace(-1, 1, 100)[:, None] + [-0.5, 0.5]
    scores, _ = brute_force.simulate(400, np.full((100, 1), 1.5), steps, missing=0.1, graded=True)
    solution = irt.fit_qmatrix(scores, method="ml", family="graded", progress=False).solution
    plain = summary.statistics(solution)["se"]
    monkeypatch.setattr(information, "MANY_PARAMETERS", 0)
    found = summary.statistics(solution)["se"]
    assert (found["a"] != plain["a"]).any()
    for name, errors in plain.items():
        np.testing.assert_allclose(found[name], errors, rtol=1e-3)


@pytest.mark.parametrize("smallest", [1e-4, 1e-6, -1e-4])
def test_the_inverse_sets_apart_the_directions_without_information(smallest):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(211, 211))).Q
    sizes = np.r_[smallest, np.linspace(0.5, 2, 210)]
    rows, is_regular = summary._inverse_root(axes * sizes @ axes.T, summary.SINGULAR)
    kept = sizes > summary.SINGULAR
    expected = axes[:, kept] / sizes[kept] @ axes[:, kept].T
    np.testing.assert_allclose(rows[is_regular].T @ rows[is_regular], expected, atol=1e-6)
