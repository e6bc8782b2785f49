"""The sampler's integrator, and what it assumes of NumPyro."""

import brute_force
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer import hmc_util

from irtmagic.estimation.chains import split_integrator
from irtmagic.estimation.targets import joint_target
from irtmagic.integration.patterns import Patterns
from irtmagic.model.items import UNUSED, Items


def normal(position):
    return (position**2).sum() / 2


def skewed(position):
    return (jnp.exp(position) - position).sum()


def state(energy, position, momentum):
    position, momentum = jnp.array(position), jnp.array(momentum)
    return position, momentum, *jax.value_and_grad(energy)(position)


def test_a_standard_normal_is_followed_exactly():
    position, momentum, _, _ = split_integrator(normal)(1.1, None, state(normal, [2.0], [0.0]))
    np.testing.assert_allclose([*position, *momentum], [2 * np.cos(1.1), -2 * np.sin(1.1)], 1e-6)


@pytest.mark.parametrize("pace", [1.0, np.array([1.0, 0.7])])
def test_a_step_is_reversible_and_keeps_volume(pace):
    step = split_integrator(skewed, pace)

    def move(both):
        return jnp.concat(step(0.7, None, state(skewed, both[:2], both[2:]))[:2])

    start, flip = jnp.array([0.3, -1.0, 0.5, 0.2]), jnp.array([1, 1, -1, -1])
    np.testing.assert_allclose(move(move(start) * flip) * flip, start, atol=1e-5)
    assert np.linalg.det(jax.jacobian(move)(start)) == pytest.approx(1, abs=1e-5)


def test_numpyros_tree_takes_our_integrator_and_leaves_the_target_as_it_is():
    """`build_tree` is undocumented: this pins its arguments and the fields that we read."""

    @jax.jit
    @jax.vmap
    def transition(position, momentum, key):
        start = state(skewed, position, momentum)
        kinetic, step = hmc_util.euclidean_kinetic_energy, split_integrator(skewed)
        return hmc_util.build_tree(
            step, kinetic, start, jnp.ones(1), 0.6, key, max_tree_depth=(4, 8)
        )

    rng, count = np.random.default_rng(0), 20_000
    before = np.log(rng.exponential(size=(count, 1)))  # exact draws from `skewed`
    keys = jax.random.split(jax.random.key(0), count)
    tree = transition(before, rng.normal(size=(count, 1)), keys)
    after = np.asarray(tree.z_proposal)
    assert after.mean() == pytest.approx(-np.euler_gamma, abs=0.03)
    assert after.std() == pytest.approx(np.pi / 6**0.5, abs=0.04)
    assert np.corrcoef(before.T, after.T)[0, 1] < 0.8
    np.testing.assert_allclose(tree.z_proposal_pe, (np.exp(after) - after)[:, 0], rtol=1e-4)
    np.testing.assert_allclose(tree.z_proposal_grad, np.expm1(after), atol=1e-4)
    assert (tree.z_proposal_energy >= tree.z_proposal_pe).all()
    assert tree.num_proposals.max() < 2**4
    assert 0.7 < (tree.sum_accept_probs / tree.num_proposals).mean() <= 1
    assert tree.diverging.mean() < 0.01


def test_linear_items_have_the_joint_density_that_any_items_have(monkeypatch):
    rng, steps = np.random.default_rng(0), [[-1, 0, 1], [0.5], [0.3, -0.3]] * 2
    slopes = rng.uniform(0.3, 1.5, (6, 2))
    scores, _ = brute_force.simulate(80, slopes, steps, missing=0.2)
    patterns = Patterns(np.nan_to_num(scores, nan=-1), np.array([4, 2, 3] * 2))
    items = Items(slopes, np.array([own + [UNUSED] * (3 - len(own)) for own in steps]))
    target = joint_target(items, patterns)
    point = items.packed() + rng.normal(0, 0.2, (6, 5)), rng.normal(size=target.latent)

    def found():
        def density(packed, persons):
            return target.likelihood(items.unpacked(packed), persons, target.data)

        return jax.tree.leaves(jax.jit(jax.value_and_grad(density, (0, 1)))(*point))

    shortcut = found()
    monkeypatch.setattr(Items, "is_linear", False)
    for ours, plain in zip(shortcut, found(), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-3)
