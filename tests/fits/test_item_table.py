"""The item table gives the fit's curves by the textbooks' formulas, and errors that match."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax

import irtmagic as irt

THETA = np.linspace(-6, 6, 61)


def ml(data, q=None, **options):
    return irt.fit_qmatrix(data, q, method="ml", progress=False, **options)


def estimates(row, prefix):
    return row.filter(regex=rf"^{prefix}_\d+$").dropna().to_numpy(float)


def graded(a, thresholds, theta):
    return -np.diff(expit(a * (theta[:, None] - thresholds)), prepend=1, append=0)


def textbook(row, family, theta, centre=0):
    """The probabilities (theta, category) from one row of the table."""
    if family == "nominal":
        logits = np.outer(theta - centre, estimates(row, "slope")) + estimates(row, "intercept")
        return softmax(logits, axis=1)
    if family == "graded":
        return graded(row.a, estimates(row, "threshold"), theta)
    steps = row.a * (theta[:, None] - estimates(row, "threshold"))
    return softmax(np.insert(steps, 0, 0, axis=1).cumsum(axis=1), axis=1)


@pytest.fixture(scope="module")
def survey():
    return irt.datasets.aggression()


@pytest.mark.parametrize("function", [ml, irt.fit_fmp])
@pytest.mark.parametrize("family", ["graded", "gpcm", "rating", "nominal"])
def test_the_table_gives_the_curves_on_any_scale(survey, family, function):
    fit = function(survey.responses.iloc[:, :5], family=family)
    curves = fit.curves(THETA)["probability"].unstack()
    for item, row in fit.scaled(50, 10).item_table().iterrows():
        found = textbook(row, family, 50 + 10 * THETA, 50)
        assert found == pytest.approx(curves.xs(item, level="item").to_numpy(), abs=1e-9)


def test_a_mixed_test_has_difficulties_and_thresholds(survey):
    answers = survey.responses.iloc[:, :6].copy()
    answers.iloc[:, :3] = answers.iloc[:, :3].clip(upper=1)
    first, second = answers.columns[:2]
    fit = ml(answers, family={first: "3pl", second: "nominal"})
    table = fit.item_table()
    assert list(table)[::2] == ["a", "difficulty", "threshold_1", "threshold_2", "c"]
    assert table.difficulty.notna().tolist() == table.threshold_1.isna().tolist()
    right = fit.curves(THETA)["probability"].unstack()[1].unstack()
    for item, row in table.head(3).fillna({"c": 0}).iterrows():
        curve = row.c + (1 - row.c) * expit(row.a * (THETA - row.difficulty))
        assert curve == pytest.approx(right[item].to_numpy())


def test_the_published_thresholds_of_an_anxiety_item(shared_data):
    row = ml(shared_data / "anxiety.csv", items="R1-R29", family="graded").item_table().loc["R1"]
    assert (row.threshold_1, row.threshold_4) == pytest.approx((0.49, 2.81), abs=0.006)


def test_a_polynomial_item_is_described_where_it_passes_one_half(ecpe):
    fit = irt.fit_fmp(ecpe.responses.iloc[:800, :6], k=1, progress=False)
    for item, row in fit.item_table().iterrows():
        around = row.difficulty + np.array([-1e-4, 0, 1e-4])
        low, half, high = fit.curves(around)["probability"].xs((item, 1), level=[1, 2])
        assert (row.k, half, 4 * (high - low) / 2e-4) == pytest.approx((1, 0.5, row.a), rel=1e-5)


def test_several_traits_are_described_along_each_item(ecpe):
    fit = ml(ecpe.responses.head(600), ecpe.q)
    table = fit.item_table()
    assert table.difficulty.abs().to_numpy() == pytest.approx(fit.items.MDIFF.abs().to_numpy())
    assert table.a_lexical.fillna(0).to_numpy() == pytest.approx(fit.items.a_lexical.to_numpy())
    errors = fit.summary().se.filter(like="MDIFF").to_numpy()
    assert table.difficulty_se.to_numpy() == pytest.approx(errors, rel=1e-4)


def test_items_that_differ_have_a_row_for_each_group(survey):
    answers = survey.responses.iloc[:, :6]
    fit = ml(answers, family="graded", group=survey.persons.gender, anchors=list(answers)[1:])
    curves = fit.curves(THETA)["probability"].unstack()
    for (group, item), row in fit.item_table().iterrows():
        own = curves.loc[group].xs(item, level="item").to_numpy()
        assert textbook(row, "graded", THETA) == pytest.approx(own, abs=1e-9)


def test_draws_give_posterior_sds(fixtures):
    fit = irt.load(fixtures / "saved" / "version-2" / "groups-nuts.irt")
    ratio = -fit.draws["xi"][..., 1] / fit.draws["b"][..., 0]
    assert fit.item_table().threshold_2_se.to_numpy() == pytest.approx(ratio.std((0, 1), ddof=1))


def test_an_older_file_without_responses_has_the_errors_that_it_can(fixtures):
    whole, items = (irt.load(fixtures / "saved" / f"{n}.irt") for n in ("graded", "no-responses"))
    known = ["a", "a_se", "threshold_1", "threshold_2"]
    pd.testing.assert_frame_equal(items.item_table()[known], whole.item_table()[known], rtol=1e-3)
    assert items.item_table().threshold_1_se.isna().all()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_errors_are_those_of_a_likelihood_written_in_these_parameters(survey, weighted):
    answers = survey.responses.iloc[:, 1::6]
    weights = np.random.default_rng(0).uniform(0.2, 1.8, len(answers)) ** weighted
    table = ml(answers, family="graded", weights=weights if weighted else None).item_table()
    point, shifts = table.iloc[:, ::2].to_numpy().ravel(), 1e-4 * np.eye(12)

    def by_person(values):
        curves = (graded(a, np.array(b), THETA) for a, *b in values.reshape(4, 3))
        joint = sum(np.log(p.T[x]) for p, x in zip(curves, answers.to_numpy(int).T, strict=True))
        return weights / weights.mean() * logsumexp(joint - THETA**2 / 2, axis=1)

    def scores(at):
        return np.array([by_person(at + s) - by_person(at - s) for s in shifts]) / 2e-4

    hessian = np.array([(scores(point + s) - scores(point - s)).sum(1) for s in shifts]) / 2e-4
    covariance = np.linalg.inv(-hessian)
    if weighted:
        covariance = covariance @ scores(point) @ scores(point).T @ covariance
    errors = table.iloc[:, 1::2].to_numpy().ravel()
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.01)


def test_a_file_without_responses_keeps_the_errors(survey, tmp_path):
    fit = ml(survey.responses.iloc[:, :4], "general: 1*S1WantCurse S1WantScold-S2WantCurse")
    fit.save(tmp_path / "items.irt", responses=False)
    table = irt.load(tmp_path / "items.irt").item_table()
    pd.testing.assert_frame_equal(table, fit.item_table())
    assert table.isna().sum().sum() == 1 and np.isnan(table.a_se.iloc[0])  # which is fixed
