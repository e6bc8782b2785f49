import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from irtmagic.diagnostics.psis import leave_one_out


@pytest.mark.parametrize("draws", [200, 1000])
def test_it_agrees_with_arviz(draws):
    rng = np.random.default_rng(0)
    log_likelihood = -np.abs(rng.standard_t(5, (40, draws))) * rng.uniform(0.1, 1.5, (40, 1))
    log_weights, shapes = array_stats.psislw(log_likelihood)
    density, k = leave_one_out(log_likelihood)
    np.testing.assert_allclose(k, shapes, atol=1e-6)
    np.testing.assert_allclose(density, logsumexp(log_weights + log_likelihood, axis=1), atol=1e-6)


def test_a_likelihood_that_never_varies_is_its_own_prediction():
    density, k = leave_one_out(np.full((2, 200), -1.5))
    np.testing.assert_allclose(density, -1.5)
    assert (k < 0.7).all()
