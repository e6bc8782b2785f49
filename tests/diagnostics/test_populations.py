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


def test_fixed_items_set_the_scale_and_are_not_tested_for_dif(ecpe):
    scores, halves = ecpe.responses.iloc[:1000, :6], np.arange(1000) % 2
    bank = irt.fit_fmp(scores, progress=False).bank[["E1", "E2", "E3"]]
    alone, grouped = (
        irt.fit_fmp(scores, fixed=bank, group=g, progress=False) for g in (None, halves)
    )
    for refused in alone.dif, alone.invariance:
        with pytest.raises(irt.SpecError, match="Name them with group="):
            refused()
    with pytest.raises(irt.SpecError, match="the bank sets the scale"):
        grouped.invariance()
    assert grouped.dif()["flag"].tolist() == ["not tested"] * 3 + [""] * 3
    assert (alone.dif(halves)["flag"] == "").all() and alone.model_fit()["df"].item() == 21 - 8
