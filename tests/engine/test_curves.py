import brute_force
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.model.curves import Curves
from irtmagic.model.families import family_named
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.links import ADJACENT, MixedLinks

GRADED = family_named("graded").link
LINKS = {False: ADJACENT, True: GRADED, "mixed": MixedLinks((ADJACENT, GRADED, ADJACENT))}


def random_items(seed, categories, graded, curved=False, bounded=False):
    rng = np.random.default_rng(seed)
    thresholds = np.sort(rng.normal(size=(3, categories - 1)))
    thresholds[0, 1:] = UNUSED
    polynomial = np.tile([1, 0.2, 0.1], (3, 1)) if curved else None
    asymptotes = np.array([[0.2, 0.9], [0, 1], [0, 1]]) if bounded else None
    weights = np.where(
        [[1], [bool(graded)], [graded is True]], 1, rng.normal(size=thresholds.shape)
    )
    parts = polynomial, asymptotes, LINKS[graded], weights if curved else None
    items = Items(rng.normal(size=(3, 2)), thresholds, *parts)
    return items, rng.normal(size=(2, 5))


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from(list(LINKS)))
def test_probabilities_follow_the_equations(seed, categories, graded):
    items, nodes = random_items(seed, categories, graded)
    found = Curves(items, nodes).probabilities
    for item, steps in enumerate(items.thresholds):
        expected = brute_force.probabilities(
            items.slopes[item] @ nodes,
            steps[steps < UNUSED],
            graded is True or (graded, item) == ("mixed", 1),
        )
        np.testing.assert_allclose(found[: expected.shape[1], item].T, expected, atol=1e-12)
    np.testing.assert_allclose(found.sum(axis=0), 1)


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize(
    ("categories", "graded"), [(2, False), (4, False), (4, True), (4, "mixed")]
)
def test_closed_form_gradients_equal_automatic_ones(categories, graded, extras):
    items, nodes = random_items(1, categories, graded, extras, extras)
    counts = np.random.default_rng(2).random((categories, 3, 5))
    counts[2:, 0] = 0

    def total(packed, nodes):
        return (counts * Curves(items.unpacked(packed), nodes).log_probabilities).sum()

    with jax.enable_x64(True):
        by_item, by_node = jax.jit(jax.grad(total, (0, 1)))(jnp.array(items.packed()), nodes)
    curves = Curves(items, nodes)
    np.testing.assert_allclose(curves.gradient(counts), by_item, atol=1e-9)
    np.testing.assert_allclose(
        items.slopes.T @ curves.composite_gradient(counts), by_node, atol=1e-9
    )


def test_information_of_a_binary_item_is_p_times_q():
    curves = Curves(*random_items(3, 2, False))
    np.testing.assert_allclose(curves.information(), curves.probabilities.prod(axis=0))


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_steep_items_stay_finite(graded, dtype):
    items = Items(
        np.ones((1, 1)), np.array([[-1.0, 1.0]]), np.full((1, 11), 50.0), None, LINKS[graded]
    )
    curves = Curves(items.astype(dtype), np.linspace(-8, 8, 33, dtype=dtype)[None])
    assert np.isfinite(curves.log_probabilities).all()
    assert np.isfinite(curves.information()).all()
    np.testing.assert_allclose(curves.probabilities.sum(axis=0), 1, atol=1e-4)
