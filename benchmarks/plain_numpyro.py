"""The model as a user would write it in NumPyro, with theta sampled. It uses none of irtmagic."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS


def model(scores: np.ndarray, q: np.ndarray, correlated: bool) -> None:
    (persons, items), traits, steps = scores.shape, q.shape[1], int(np.nanmax(scores))
    a = numpyro.sample("a", dist.HalfNormal(1).expand([q.sum()]))
    b = numpyro.sample("b", dist.Normal(0, 1).expand([items, steps]))
    theta = numpyro.sample("z", dist.Normal(0, 1).expand([persons, traits]))
    if correlated:
        factor = numpyro.sample("factor", dist.LKJCholesky(traits))
        numpyro.deterministic("correlation", (factor @ factor.T)[np.triu_indices(traits, 1)])
        theta = theta @ factor.T
    composite = numpyro.deterministic("theta", theta) @ jnp.zeros(q.shape).at[q].set(a).T
    if steps == 1:
        response = dist.Bernoulli(logits=composite - b[:, 0])
    else:
        logits = jnp.cumsum(composite[..., None] - b, axis=-1)
        response = dist.Categorical(logits=jnp.pad(logits, [(0, 0), (0, 0), (1, 0)]))
    if np.isnan(scores).any():
        response = response.mask(~np.isnan(scores))
    numpyro.sample("y", response, obs=np.nan_to_num(scores).astype(int))


def sample(
    scores: np.ndarray, q: np.ndarray, correlated: bool, seed: int = 0
) -> dict[str, np.ndarray]:
    """Two chains, side by side if JAX was started with two devices."""
    how = "parallel" if jax.local_device_count() > 1 else "sequential"
    mcmc = MCMC(
        NUTS(lambda: model(scores, q, correlated)),
        num_warmup=500,
        num_samples=1000,
        num_chains=2,
        chain_method=how,
        progress_bar=False,
    )
    mcmc.run(jax.random.key(seed))
    return jax.device_get(mcmc.get_samples(group_by_chain=True))
