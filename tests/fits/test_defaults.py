"""Default fits against the truth, on the kinds of test in benchmarks/designs.py."""

import re
from importlib import import_module
from pathlib import Path

import brute_force
import numpy as np
import pandas as pd
import pytest

import irtmagic as irt

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    designs, defaults = map(import_module, ["designs", "defaults"])


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def simulated(name, seed=0):
    rng = np.random.default_rng([seed, list(designs.DESIGNS).index(name)])
    test = designs.DESIGNS[name](rng)
    return test, test.responses(rng)


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_a_design_is_recovered(name):
    persons = len(simulated(name)[1])
    # One class's own mean and SD move all its intervals together, so small samples are pooled.
    data = [simulated(name, seed) for seed in range(max(160 // persons, 1))]
    for method in ["ml"] * (persons >= 200) + ["nuts"] * (persons <= 600):
        runs = [defaults.recovery(*each, defaults.fitted(*each, method)) for each in data]
        found = pd.DataFrame(runs).mean()
        assert found["converged"] == 1
        assert found["r"] > found["r of the true items"] - 0.02
        assert abs(found["mean score"]) < 0.1
        assert min(found["slopes"], found["thresholds"]) >= 0.8  # of as few as 12
        assert found["persons"] >= 0.87


def test_the_default_fit_of_a_clinical_scale_is_the_maximum_likelihoods(shared_data):
    options = {"items": "R1-R29", "family": "graded", "progress": False}
    default = irt.fit_qmatrix(shared_data / "anxiety.csv", draws=200, **options)
    best = irt.fit_qmatrix(shared_data / "anxiety.csv", method="ml", **options)
    assert abs(default.scores()["general"].mean()) < 0.05
    assert default.log_likelihood == pytest.approx(best.log_likelihood, abs=10)
    assert "Set from the data's scale: a, b" in repr(default)


def test_a_trait_of_two_items_neither_inflates_nor_shrinks_the_slopes():
    rng = np.random.default_rng(0)
    test = designs.binary(rng, 600, 14)
    slopes = np.column_stack([1.5 * test.slopes, np.arange(14) < 2])
    test = test._replace(slopes=slopes, theta=rng.normal(size=(600, 2)))
    responses = test.responses(rng)
    fit = irt.fit_qmatrix(responses, test.q, progress=False)
    found = defaults.recovery(test, responses, fit)
    scale = float(re.search(r"a ~ HalfNormal\((.+?)\)", repr(fit))[1])
    assert scale == pytest.approx(slopes[slopes > 0].mean(), rel=0.15)
    assert found["converged"] and min(found["slopes"], found["thresholds"]) >= 0.85
    assert fit.items["a_trait0"].mean() == pytest.approx(slopes[:, 0].mean(), rel=0.1)


def test_the_prior_of_steep_slopes_leaves_their_common_scale_free():
    test, responses = simulated("steep graded items, a floor")
    fit = ml(responses, family="graded")
    prior = fit._with_all_priors.priors["a"].arguments
    assert prior["loc"] == pytest.approx(test.slopes.mean(), rel=0.15)
    # Twelve such priors bear on the slopes' mean, of which the data know about 0.17.
    assert prior["scale"] / np.sqrt(12) > 0.2


def test_a_prior_that_moves_the_estimates_is_named():
    responses = simulated("very easy exam")[1]
    assert "The priors on a, b move" in repr(ml(responses, priors="paper"))
    assert "move" not in repr(ml(responses, priors={"b": "Normal(-2, 3)"}))


def test_priors_from_the_data_are_saved_as_such(tmp_path):
    fit = ml(simulated("3PL, 500 persons")[1], family="3pl")
    fit.save(tmp_path / "fit.irt")
    assert irt.load(tmp_path / "fit.irt").priors_from_data == fit.priors_from_data == ("c",)


def test_intervals_for_guessing_cover_and_stay_probabilities():
    fits = (ml(simulated("3PL, 500 persons", seed)[1], family="3pl") for seed in range(3))
    rows = pd.concat(fit.summary().filter(like="c[", axis=0) for fit in fits)
    assert rows["lower"].min() > 0 and rows["upper"].max() < 1
    assert ((rows["lower"] < 0.2) & (rows["upper"] > 0.2)).mean() > 0.9


def test_no_order_of_persons_items_or_traits_changes_the_maximum():
    data, rng = irt.datasets.aggression(), np.random.default_rng(0)
    values = []
    for _ in range(2):
        q = data.q.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        responses = data.responses.sample(frac=1, random_state=rng)[q.index]
        values.append(ml(responses, q).log_likelihood)
    assert min(values) > -6053.8  # a lower maximum is at -6059.9
    assert np.ptp(values) < 1  # the tolerance of importance sampling


def test_sound_items_of_an_adaptive_test_are_not_called_reversed():
    responses = simulated("adaptive test")[1]
    assert (ml(responses).items["a_general"] > 0).all()
    assert irt.fit_fmp(responses, progress=False).converged
    assert not irt.read_responses(responses).item_statistics()["flag"].str.contains("revers").any()


def two_forms(gap, common):
    scores = [
        brute_force.simulate(500, np.full((30, 1), 1.4), np.full((30, 1), -1.4 * mean), seed=seed)[
            0
        ]
        for seed, mean in enumerate([-gap / 2, gap / 2])
    ]
    scores[0][:, 15 + common :] = scores[1][:, :15] = np.nan
    return np.vstack(scores)


def test_forms_that_nothing_links_are_refused():
    scores = two_forms(0, 0)
    for fit in ml, irt.fit_fmp:
        with pytest.raises(irt.DataError, match="no person or item links"):
            fit(scores)
    assert ml(scores, one_population=True).converged


def test_forms_whose_persons_differ_become_groups():
    scores = two_forms(1.3, 6)
    for fit in ml(scores), irt.fit_fmp(scores):
        assert fit.groups.iloc[1, 1] == pytest.approx(1.3, abs=0.2)
        assert "2 forms, whose persons differ" in repr(fit)
    assert "Groups" not in repr(ml(scores, one_population=True))
    with pytest.raises(irt.DataError, match="groups of different ability"):
        irt.fit_fmp(scores, method="fixed")


def test_forms_given_at_random_are_one_population():
    assert ml(two_forms(0, 6)).items["a_general"].mean() == pytest.approx(1.4, abs=0.1)


@pytest.mark.parametrize("method", ["nuts", "ml"])
def test_a_duplicated_column_is_refused(ecpe, method):
    responses = ecpe.responses.iloc[:200, :8].assign(E9=ecpe.responses["E7"])
    with pytest.raises(irt.DataError, match="'E9' repeats 'E7'"):
        irt.fit_qmatrix(responses, method=method)


def test_a_floor_on_four_traits_converges():
    rng = np.random.default_rng(0)
    test = designs.floor(rng, 800, traits=4)
    assert ml(test.responses(rng), test.q, family="graded", correlated=True).converged


@pytest.mark.parametrize("seed", range(5))
def test_25_persons_get_a_fit(seed):
    rng = np.random.default_rng(seed)
    fit = ml(designs.binary(rng, 25, 15, sd=0.7).responses(rng))
    assert fit.converged
    assert fit.items["MDISC"].max() < 10


def test_a_correlation_near_one_has_an_interval_near_one():
    q = np.eye(2)[np.arange(16) % 2]
    scores, _ = brute_force.simulate(600, 1.3 * q, np.zeros((16, 1)), correlation=0.9999)
    row = ml(scores, q, correlated=True).summary().iloc[-1]
    assert 0.8 < row["lower"] < 0.99 < row["upper"] <= 1


def test_alpha_of_booklets_is_the_reliability_of_a_booklet():
    responses = simulated("random booklets")[1]
    reliability = ml(responses).reliability()["reliability"].item()
    assert irt.read_responses(responses).alpha == pytest.approx(reliability, abs=0.04)
