"""Infit, outfit and separation, against TAM and against their definitions."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import irtmagic as irt


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def test_infit_and_outfit_agree_with_tam(fixtures):
    theirs = json.loads((fixtures / "aggression_peers.json").read_text())["partial_credit"]
    fit = ml(irt.datasets.aggression().responses, family="1pl")
    assert fit.log_likelihood == pytest.approx(theirs["log_likelihood"], abs=0.01)
    table = fit.item_fit().loc[theirs["item"]]
    assert_allclose(table["infit"], theirs["infit"], atol=0.001)
    assert_allclose(table["outfit"], theirs["outfit"], atol=0.002)


@pytest.mark.parametrize(("family", "traits"), [("3pl", 1), ("nominal", 1), ("graded", 5)])
def test_mean_squares_are_one_under_a_true_model_with_gaps(family, traits):
    rng, steps = np.random.default_rng(0), [0] if family == "3pl" else [-1, 1]
    q = np.eye(traits, dtype=int).repeat(15 // traits, axis=0)
    latent = 1.3 * rng.normal(size=(600, traits)) @ q.T + rng.logistic(size=(600, 15))
    scores = np.where(rng.random((600, 15)) < 0.1, np.nan, np.digitize(latent, steps))
    table = ml(scores, q, family=family).item_fit()
    assert_allclose(table[["infit", "outfit"]], 1, atol=0.08)


def test_whole_weights_give_the_mean_squares_of_repeated_rows():
    survey = irt.datasets.aggression()
    data = survey.responses.iloc[:, :8].assign(sex=survey.persons["gender"])
    weights = np.random.default_rng(0).integers(1, 4, len(data))
    rows = data.iloc[np.arange(len(data)).repeat(weights)].reset_index(drop=True)
    tables = [
        fit.item_fit()[["infit", "outfit"]]
        for fit in (
            ml(data, family="1pl", group="sex", weights=weights),
            ml(rows, family="1pl", group="sex"),
        )
    ]
    assert_allclose(*tables, atol=0.002)


def test_separation_follows_its_definition(ecpe):
    fit = ml(ecpe.responses[:300], family="1pl")
    row, items = fit.reliability().iloc[0], fit.items
    assert row["separation"] ** 2 == pytest.approx(row["reliability"] / (1 - row["reliability"]))
    p = expit(np.outer(fit.scores()["general"], items["a_general"]) - items["b"].to_numpy())
    error = np.mean(1 / (p * (1 - p)).sum(axis=0))
    true = pd.Series(items["b"]).var() - error
    assert row["item_separation"] == pytest.approx(np.sqrt(true / error), rel=1e-3)
    assert row["item_reliability"] == pytest.approx(true / (true + error), rel=1e-4)
