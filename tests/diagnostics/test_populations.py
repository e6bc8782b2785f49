"""True models pass when the trait follows a covariate, or is skewed."""

import numpy as np
import pytest

import irtmagic as irt

PERSONS = 3000
SKEWED = np.random.default_rng(0).exponential(size=PERSONS) - 1


@pytest.mark.parametrize(
    ("noise", "options", "df"),
    [(0.8, {"covariates": SKEWED}, 20), (0.3, {"distribution": "flexible"}, 14)],
    ids=["covariate", "flexible"],
)
def test_a_true_model_passes(noise, options, df):
    rng = np.random.default_rng(1)
    theta = SKEWED + rng.normal(0, noise, PERSONS)
    scores = 2 * (theta[:, None] - np.linspace(-1, 2, 8)) + rng.logistic(size=(PERSONS, 8)) > 0
    fit = irt.fit_qmatrix(scores * 1, method="ml", progress=False, **options)
    for table in fit.item_fit(), fit.model_fit(), fit.local_dependence(), fit.predictive_checks(50):
        assert (table["flag"] == "").all()
    assert fit.model_fit()["df"].item() == df  # of 36 margins, 16 go to the items
    assert fit.check_q(progress=False).fit.log_likelihood == pytest.approx(fit.log_likelihood)
    assert (fit.dif(np.arange(PERSONS) % 2)["flag"] == "").all()
