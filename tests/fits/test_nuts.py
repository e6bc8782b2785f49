"""The sampler: exactness, repeatability, stopping, and leaving the process as it was."""

import _thread
import importlib.util
import signal
import subprocess
import sys
import threading
from pathlib import Path

import brute_force
import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide
from numpyro.optim import Adam
from scipy.special import logsumexp
from threadpoolctl import threadpool_info

import irtmagic as irt
from irtmagic.estimation import nuts
from irtmagic.progress import Progress


def fit(*arguments, **options):
    return irt.fit_qmatrix(*arguments, **{"progress": False} | options)


def assert_same_posterior(ours, exact):
    """Draws (chain, draw, ...) agree within Monte Carlo error."""
    pair = [
        np.moveaxis(np.reshape(d, (*d.shape[:2], -1)), -1, 0).astype(float) for d in (ours, exact)
    ]
    noise = np.hypot(*map(array_stats.mcse, pair))
    assert (np.abs(pair[0].mean(axis=(1, 2)) - pair[1].mean(axis=(1, 2))) < 4.5 * noise).all()
    np.testing.assert_allclose(pair[0].std(axis=(1, 2)), pair[1].std(axis=(1, 2)), rtol=0.15)


def run_program(model, draws=2500):
    @jax.jit  # NumPyro's set-up otherwise compiles every operation by itself
    def sample(key):
        mcmc = MCMC(NUTS(model), num_warmup=400, num_samples=draws, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    sites = jax.device_get(sample(jax.random.key(0)))
    return {name: v.reshape(2, -1, *v.shape[1:]) for name, v in sites.items()}


@pytest.fixture(scope="module")
def classroom():
    """40 students, two correlated traits, three categories and gaps, sampled in plain NumPyro."""
    path = Path(__file__).resolve().parents[2] / "benchmarks" / "plain_numpyro.py"
    spec = importlib.util.spec_from_file_location("plain_numpyro", path)
    plain = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(plain)
    q = np.array([[1, 0]] * 4 + [[0, 1]] * 4 + [[1, 1]] * 2, dtype=bool)
    scores, _ = brute_force.simulate(40, 1.0 * q, np.tile([-0.4, 0.4], (10, 1)), 0.5, missing=0.1)
    return scores, q, run_program(lambda: plain.model(scores, q, correlated=True), draws=4000)


@pytest.mark.parametrize("integration", ["A grid", "sampled jointly"])
def test_a_class_of_forty_agrees_with_plain_numpyro(classroom, integration, monkeypatch):
    scores, q, exact = classroom
    if integration != "A grid":
        monkeypatch.setattr(nuts, "MOST_NODES", 1)
    ours = fit(scores, q, correlated=True, priors="paper", draws=2000)
    assert integration in repr(ours)
    assert ours.converged
    assert_same_posterior(ours.draws["a"][..., q], exact["a"])
    assert_same_posterior(ours.draws["steps"], exact["b"])
    assert_same_posterior(ours.draws["correlation"][..., 0, 1], exact["correlation"])
    theta, found = (
        exact["theta"].reshape(-1, 40, 2),
        ours.scores().iloc[:, :8].to_numpy().reshape(40, 2, 4),
    )
    gaps = found[..., 0] - theta.mean(axis=0)  # each has a Monte Carlo error of about 0.02
    assert np.sqrt(np.mean(gaps**2)) < 0.03
    assert np.abs(gaps).max() < 4.5 * 0.02
    np.testing.assert_allclose(found[..., 1], theta.std(axis=0), rtol=0.08)
    inside = (theta >= found[..., 2]) & (theta <= found[..., 3])
    np.testing.assert_allclose(inside.mean(axis=0), 0.95, atol=0.02)
    np.testing.assert_allclose(
        ours.criteria("response")["WAIC"], conditional_waic(*classroom), atol=3
    )
    tree = ours.to_datatree(log_likelihood=True)
    a, b, r = (tree.posterior[name].values[1, 7] for name in ("a", "steps", "correlation"))
    by_person = logsumexp(brute_force.joint_on_grid(scores, a, b, r, points=61)[1], axis=1)
    np.testing.assert_allclose(tree.log_likelihood["y"][1, 7], by_person, atol=0.1)


def conditional_waic(scores, q, exact):
    slopes = np.zeros((4000, *q.shape))
    slopes[:, q] = exact["a"].reshape(4000, -1)
    composite = exact["theta"].reshape(4000, 40, 2) @ slopes.swapaxes(1, 2)
    table = brute_force.probabilities(composite, exact["b"].reshape(4000, 1, 10, 2))
    person, item = np.nonzero(~np.isnan(scores))
    given = table[:, person, item, scores[person, item].astype(int)]
    return -2 * (np.log(given.mean(axis=0)) - np.log(given).var(axis=0)).sum()


PROGRAMS = {
    "graded, chosen pairs": {"family": "graded", "correlated": "f*g, f*h"},
    "3pl, bent, own priors": {"family": "3pl", "k": 1, "priors": {"a": dist.Weibull(1.0, 2.0)}},
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_numpyro_program_has_the_posterior_that_was_sampled(name):
    steps = [[0.2]] * 4 + [[-0.6, 0.6]] * 5
    scores, _ = brute_force.simulate(50, np.eye(3)[np.arange(9) % 3], steps, 0.3, missing=0.1)
    ours = fit(scores, "f: 1 4 7\ng: 2 5 8\nh: 3 6 9", draws=1500, **PROGRAMS[name])
    exact = run_program(ours.model)
    for site in {"a", "steps", "correlation", "c"} & ours.draws.keys():
        moving = ours.draws[site].std(axis=(0, 1)) > 1e-6
        assert_same_posterior(ours.draws[site][..., moving], exact[site][..., moving])


def test_the_fmp_program_has_the_posterior_that_was_sampled(ecpe):
    data = ecpe.responses.iloc[:80, 9:17]
    ours = irt.fit_fmp(
        data, [0, 1] * 4, method="nuts", asymptotes="lower", draws=1500, progress=False
    )
    exact = run_program(ours.model)
    for site in "xi", "omega", "c":
        assert_same_posterior(ours.draws[site], exact[site])
    assert_same_posterior(ours.draws["alpha"][:, :, 1::2], exact["alpha"][:, :, 1::2])


@pytest.fixture(scope="module")
def small(ecpe):
    return ecpe.responses.iloc[:200, :10]


def test_the_program_serves_predictive_and_svi(small):
    ours = fit(small, draws=50)
    predict = Predictive(ours.model, num_samples=3)
    fresh = jax.jit(lambda key: predict(key, observed=False))(jax.random.key(0))
    assert fresh["y"].shape == (3, 200, 10)
    assert (fresh["y"][0] != small.to_numpy()).any()

    @jax.jit  # as in `run_program`
    def median(key):
        guide = autoguide.AutoNormal(ours.model)
        result = SVI(ours.model, guide, Adam(0.03), Trace_ELBO()).run(key, 2000, progress_bar=False)
        return guide.median(result.params)["b"]

    np.testing.assert_allclose(median(jax.random.key(0)), ours.items["b"], atol=0.3)


def test_a_seed_gives_the_same_draws_whatever_jax_is_set_to(small):
    first = fit(small, draws=50, seed=3).draws["a"]
    jax.config.update("jax_enable_x64", True)
    try:
        np.testing.assert_array_equal(fit(small, draws=50, seed=3).draws["a"], first)
        assert jax.config.jax_enable_x64
    finally:
        jax.config.update("jax_enable_x64", False)
    assert (fit(small, draws=50, seed=4).draws["a"] != first).all()


def test_global_settings_are_left_as_found(small):
    fit(small, method="ml")
    before = dict(jax.config.values), threadpool_info(), np.random.get_state()[1].tolist()  # noqa: NPY002
    fit(small, draws=50, chains=3).scores()
    assert (dict(jax.config.values), threadpool_info(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_loading_imports_no_numerics_and_ml_no_jax():
    code = """
import sys, IPython
IPython.InteractiveShell.instance().run_line_magic("load_ext", "irtmagic")
assert not {"numpy", "pandas", "jax"} & set(sys.modules)
import irtmagic as irt
repr(irt.fit_qmatrix(irt.datasets.ecpe().responses, method="ml"))
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("chains", [1, 2])
def test_an_unconverged_fit_says_so_first(small, chains):
    ours = fit(small, draws=50, chains=chains)
    assert not ours.converged
    assert repr(ours).startswith("This fit has not converged")
    html = ours._repr_html_()
    assert html.index("has not converged") < html.index("2PL model")


def test_sampling_stops_at_the_cap(small, monkeypatch):
    monkeypatch.setattr(nuts, "FIRST_DRAWS", 50)
    monkeypatch.setattr(nuts, "MOST_DRAWS", 100)
    ours = fit(small)
    assert ours.draws["b"].shape[1] == 100
    assert not ours.converged


def test_a_grid_that_fails_its_check_after_sampling_is_replaced(ecpe, monkeypatch):
    adequate, levels = nuts._adequate_grid, []

    def coarse_at_first(check, level):
        levels.append(level)
        if len(levels) == 1:
            return nuts.shared_rule(check.items, check.patterns, -2, 10**4)
        return adequate(check, level)

    monkeypatch.setattr(nuts, "_adequate_grid", coarse_at_first)
    sample = fit(ecpe.responses[:500], ecpe.q, draws=50).solution.result
    assert sample.level > -2
    assert sample.integration_error <= nuts.GRID_TOLERANCE


def test_an_interrupt_stops_the_chains_and_the_next_fit_is_sound(small, request):
    # A process started in the background ignores interrupts.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    class Interrupter(Progress):
        def stage(self, name, steps=0):
            if name == "sampling":
                threading.Timer(0.2, _thread.interrupt_main).start()

    expected = fit(small, draws=50).draws["b"]
    with pytest.raises(KeyboardInterrupt):
        fit(small, draws=100_000, progress=Interrupter())
    chains = [thread for thread in threading.enumerate() if "irtmagic-chain" in thread.name]
    for thread in chains:
        thread.join(10)
    assert not any(thread.is_alive() for thread in chains)
    np.testing.assert_array_equal(fit(small, draws=50).draws["b"], expected)


def test_a_full_q_is_rotated_as_its_exploratory_fit_is():
    items = {"a": (1.2, 2), "b": (-1, 1), "mdisc": None}
    data = irt.simulate("f: 1-6; g: 6-10", 600, items=10, correlation=0.4, **items).responses
    full, best = fit(data, "full 2", correlated=True), irt.explore(data, 2, progress=False)[2]
    assert full.converged and full.n_parameters == best.n_parameters
    np.testing.assert_allclose(full.loadings, best.loadings, atol=0.07)
    np.testing.assert_allclose(full.correlation, best.correlation, atol=0.1)
    ratios = full.loading_table().filter(like="_se") / best.loading_table().filter(like="_se")
    assert ratios.median(axis=None) == pytest.approx(1, abs=0.15)
    assert (full.scores(data[:50])[["F1", "F2"]].corrwith(best.scores()) > 0.99).sum() == 2
    np.testing.assert_allclose(full.draws["a"].mean(axis=(0, 1)), full.items.filter(like="a_"))
    assert not np.allclose(full.draws["a_unrotated"], full.draws["a"], atol=0.1)
    assert 20 < full.criteria()["p_DIC"] < 1.1 * full.n_parameters


def test_identical_columns_hide_what_label_switching_spoils(ecpe):
    data = ecpe.responses.iloc[:300, :8]
    twins = fit(data, "f: 1-6; g: 1-6; h: 5-8", draws=30)
    assert twins.items[["a_f", "a_g"]][:6].isna().all(axis=None)
    assert twins.loadings[["f", "g"]][:6].isna().all(axis=None)
    assert twins.scores().iloc[:, :8].isna().all(axis=None)
    assert not twins.summary().index.str.contains(", [fg]").any()
    assert "labels can switch" in " ".join(repr(twins).split())


def test_a_symmetric_prior_allows_a_falling_item(small):
    ours = fit(small.assign(E7=1 - small["E7"]), priors={"a": "Normal(0, 1)"})
    assert ours.converged
    assert ours.summary().loc["a[E7, general]", "upper"] < 0 < ours.items["a_general"].sum()
