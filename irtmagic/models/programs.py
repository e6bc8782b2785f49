"""The models as plain NumPyro programs, with each person's traits sampled.

They state the same posterior that a fit samples, for users who want to run or extend it.
"""

from collections.abc import Callable, Mapping
from itertools import combinations

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy.sparse.csgraph import connected_components

from irtmagic.models.arrays import Array
from irtmagic.models.bends import Bends
from irtmagic.models.correlation import Pairs, correlation_factor, correlation_log_density
from irtmagic.models.curves import Curves
from irtmagic.models.fmpmodel import FmpModel
from irtmagic.models.items import UNUSED, Items
from irtmagic.models.polynomials import greek_coefficients
from irtmagic.models.priors import distribution
from irtmagic.models.qmodel import QModel
from irtmagic.spec import Prior

Program = Callable[..., None]


def q_program(model: QModel, priors: Mapping[str, Prior], scores: np.ndarray) -> Program:
    def m2pl_q(observed: bool = True) -> None:
        """The M2PL-Q model. With ``observed=False`` the responses `y` are drawn afresh."""
        if model.tied:
            a = numpyro.deterministic(
                "a", model.q * sample_vector("a_free", priors["a"], model.traits)
            )
        else:
            a = sample_table("a", priors["a"], model.q, 0.0)
        if model.steps.shape[1] == 1:
            b = sample_vector("b", priors["b"], len(a))[:, None]
        elif model.graded:
            unordered = sample_table("unordered", priors["b"], model.steps, UNUSED)
            b = numpyro.deterministic("steps", jnp.sort(unordered))
        else:
            b = sample_table("steps", priors["b"], model.steps, UNUSED)
        m = bounds = None
        if any(model.form.k):
            m = numpyro.deterministic("m", _polynomial(jnp.zeros(len(a)), model.bends, priors))
        if model.guessing.any():
            bounds = _asymptotes(model.guessing & [True, False], priors)
        with numpyro.plate("person", len(scores)):
            theta = numpyro.sample("z" if model.pairs else "theta", standard_normal(model.traits))
        if model.pairs:
            factor = _factor(model.pairs, model.traits, priors["correlation"])
            numpyro.deterministic("correlation", factor @ factor.T)
            theta = numpyro.deterministic("theta", theta @ factor.T)
        sample_responses(Items(a, b, m, bounds, model.graded), theta, scores, observed)

    return m2pl_q


def fmp_program(model: FmpModel, priors: Mapping[str, Prior], scores: np.ndarray) -> Program:
    def fmp(observed: bool = True) -> None:
        """The FMP model. With ``observed=False`` the responses `y` are drawn afresh."""
        xi = sample_table("xi", priors["xi"], model.steps, -UNUSED)
        omega = sample_vector("omega", priors["omega"], len(xi))
        b = numpyro.deterministic("b", _polynomial(omega, model.bends, priors))
        asymptotes = _asymptotes(model.bounded, priors) if model.asymptotes else None
        with numpyro.plate("person", len(scores)):
            theta = numpyro.sample("theta", standard_normal(1))
        sample_responses(Items(jnp.ones((len(xi), 1)), -xi, b, asymptotes), theta, scores, observed)

    return fmp


def _polynomial(omega: Array, bends: Bends, priors: Mapping[str, Prior]) -> Array:
    alpha = sample_table("alpha", priors["alpha"], bends.pairs, 0.0)
    tau = sample_table("tau", priors["tau"], bends.pairs, -jnp.inf)
    return greek_coefficients(omega, alpha, jnp.exp(tau))


def _asymptotes(free: np.ndarray, priors: Mapping[str, Prior]) -> Array:
    lower = sample_table("c", priors.get("c"), free[:, 0], 0.0)
    return jnp.stack([lower, sample_table("d", priors.get("d"), free[:, 1], 1.0)], axis=-1)


def sample_vector(name: str, prior: Prior, size: int) -> Array:
    return numpyro.sample(name, distribution(prior).expand([size]).to_event())


def standard_normal(traits: int) -> dist.Distribution:
    return dist.Normal(0, 1).expand([traits]).to_event()


def sample_table(name: str, prior: Prior | None, free: np.ndarray, fixed: float) -> Array:
    """A table whose `free` entries are the site ``<name>_free`` and whose others are `fixed`."""
    table = jnp.full(free.shape, fixed)
    if prior and free.any():
        table = table.at[free].set(sample_vector(f"{name}_free", prior, int(free.sum())))
    return numpyro.deterministic(name, table)


def sample_responses(items: Items, theta: Array, scores: np.ndarray, observed: bool) -> None:
    """The site `y` (person, item), given `theta` (person, trait). Missing responses are masked."""
    logits = Curves(items, theta.T).log_probabilities.T
    with numpyro.plate("respondent", len(scores), dim=-2), numpyro.plate("item", scores.shape[1]):
        responses = np.maximum(scores, 0).astype(int) if observed else None
        numpyro.sample("y", dist.Categorical(logits=logits).mask(scores >= 0), obs=responses)


def _factor(pairs: Pairs, traits: int, prior: Prior) -> Array:
    concentration = prior.arguments["concentration"]
    links = np.zeros((traits, traits))
    links[tuple(np.transpose(pairs))] = 1
    group_of = connected_components(links, directed=False)[1]
    groups = [np.flatnonzero(group_of == group) for group in np.unique(group_of)]
    if {pair for group in groups for pair in combinations(group, 2)} == set(pairs):
        factor = jnp.eye(traits)
        for number, group in enumerate(group for group in groups if len(group) > 1):
            block = numpyro.sample(f"factor_{number}", dist.LKJCholesky(len(group), concentration))
            factor = factor.at[np.ix_(group, group)].set(block)
        return factor
    # NumPyro has no LKJ with zeros, so normal coordinates are reweighted to it.
    coordinates = numpyro.sample("pairs", standard_normal(len(pairs)))
    factor = correlation_factor(coordinates, pairs, traits)
    density = sum(correlation_log_density(coordinates, factor, pairs, concentration))
    numpyro.factor("lkj", density - standard_normal(len(pairs)).log_prob(coordinates))
    return factor
