"""Models and data that cannot be fitted, and columns that must not be."""

import brute_force
import numpy as np
import pandas as pd
import pytest

import irtmagic as irt

GUTTMAN = np.tile(np.tril(np.ones((5, 4), int), -1), (20, 1))


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


@pytest.mark.parametrize(
    ("q", "message"),
    [
        ("full 3", "have the same items"),
        ("f: E1-E10\ng: E11 E12", "'g' has only 2 items"),
        ("f: E1-E10\ng: E1-E5\ncorrelate: all", "can change together"),
        ("f: E1 E2", "only 2 items"),
    ],
)
def test_ml_says_why_it_cannot_identify_a_model(ecpe, q, message):
    with pytest.raises(irt.SpecError, match=f"cannot identify.*{message}"):
        ml(ecpe.responses, q)


def test_two_items_serve_a_trait_that_correlates_or_has_one_slope(ecpe):
    assert ml(ecpe.responses, "f: E10-E20\ng: E23 E24\ncorrelate: all").converged
    assert ml(ecpe.responses, "f: E10-E20\ng: E23 E24", family="1pl").converged


def test_ml_refuses_the_fractions_q_for_its_two_item_skill():
    fractions = irt.datasets.fractions()
    with pytest.raises(irt.SpecError, match="'alpha6' has only 2 items"):
        ml(fractions.responses, fractions.q)


def test_a_slope_that_a_users_prior_lets_run_away_is_named():
    fit = ml(GUTTMAN, priors={"a": "Normal(0, 1000)"})
    assert not fit.converged
    assert repr(fit).startswith("This fit has not converged")
    assert "'item2'" in repr(fit).partition("so steep")[0]


def test_an_item_against_its_trait_is_refused_with_remedies(ecpe):
    flipped = ecpe.responses.assign(E22=1 - ecpe.responses["E22"])
    with pytest.raises(irt.DataError, match=r"'E22' runs against.*reverse=\['E22'\].*Normal"):
        irt.fit_qmatrix(flipped, ecpe.q)


def test_bfi_names_its_reversed_items_and_then_fits(shared_data):
    q = "\n".join(f"{trait}: {trait}1-{trait}5" for trait in "ACENO")
    with pytest.raises(irt.DataError, match="'A1', 'C4', 'C5', 'E1', 'E2', 'O2' and 'O5' run"):
        irt.fit_qmatrix(shared_data / "bfi.csv", q, correlated=True)
    fit = ml(shared_data / "bfi.csv", q, correlated=True, reverse="A1 C4 C5 E1 E2 O2 O5")
    assert fit.converged
    assert fit.correlation.loc["A", "E"] > 0.5 > 0 > fit.correlation.loc["N", "E"]
    assert list(fit.scores())[-3:] == ["gender", "education", "age"]


def test_weak_items_in_small_classes_are_not_taken_for_reversed():
    for seed in range(20):
        scores, _ = brute_force.simulate(30, np.full((20, 1), 0.3), np.zeros((20, 1)), seed=seed)
        assert len(irt.fit_fmp(scores, method="fixed", progress=False).items) == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mcmc"}, "there is no method 'mcmc'"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"chain": 4}, "Did you mean 'chains'"),
        ({"family": "2pl"}, "more than two categories"),
        ({"family": "3pl"}, "more than two categories"),
        ({"k": "auto", "max_k": 9}, "max_k must be"),
        ({"priors": {"c": "Beta(2, 8)"}}, "family '3pl'"),
        ({"items": ["S1WantCurse"]}, "at least 2 items"),
        ({"q": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises((irt.SpecError, irt.DataError), match=message):
        irt.fit_qmatrix(irt.datasets.aggression().responses, **options)


def test_too_many_parameters_are_refused():
    scores = np.random.default_rng(0).integers(0, 5, (60, 1300))
    with pytest.raises(irt.SpecError, match="limit is 6,000"):
        irt.fit_qmatrix(scores)


@pytest.fixture(scope="module")
def survey(ecpe):
    table = ecpe.responses.iloc[:400, :8].copy()
    table.insert(0, "age", np.arange(400) % 30 + 18)
    return table.assign(gender=np.tile(["f", "m"], 200))


@pytest.mark.parametrize("q", [None, "f: all", "f: E1-E8", np.ones((8, 1))])
def test_age_and_gender_are_never_items(survey, q):
    fit = ml(survey, q)
    assert list(fit.items.index) == [f"E{n}" for n in range(1, 9)]
    pd.testing.assert_frame_equal(fit.scores()[["age", "gender"]], survey[["age", "gender"]])


def test_columns_that_no_trait_names_are_listed(ecpe):
    assert "Left out, as no trait names them: 'E27' and 'E28'." in repr(
        ml(ecpe.responses, "f: E1-E26")
    )


def test_a_constant_item_goes_with_its_q_row_and_a_silent_person_stays(ecpe):
    data = ecpe.responses[:600].astype(float).assign(E4=1)
    data.iloc[3] = np.nan
    fit = ml(data, ecpe.q[::-1].rename(index=str.lower))
    pd.testing.assert_frame_equal(fit.q, ecpe.q.drop("E4"), check_names=False, check_dtype=False)
    assert "constant or empty: 'E4'" in repr(fit)
    assert fit.scores().iloc[3, :12].isna().all()
    assert fit.scores()["flag"].tolist()[2:5] == ["", "no answers", ""]
    assert fit.bic == pytest.approx(ml(data.drop(3), ecpe.q).bic)


def test_q_may_be_a_file(ecpe, tmp_path):
    ecpe.q.to_csv(tmp_path / "q.csv", sep=";")
    assert (
        ml(ecpe.responses[:600], str(tmp_path / "q.csv")).spec
        == ml(ecpe.responses[:600], ecpe.q).spec
    )


def test_compare_needs_the_same_responses(ecpe):
    data = ecpe.responses[:300]
    fit = ml(data)
    for other in data[:200], data.iloc[:, :9], data[::-1]:
        with pytest.raises(irt.DataError, match="not comparable"):
            irt.compare(fit, ml(other))
    with pytest.raises(irt.SpecError, match="method 'nuts'"):
        irt.compare(fit, fit, criterion="loo")


def test_compare_gives_the_standard_error_over_persons(ecpe):
    data = ecpe.responses[:500]
    fits = {"rasch": ml(data, family="1pl"), "two": ml(data[data.columns[::-1]])}
    table = irt.compare(**fits)
    rasch, two = (
        np.log(
            np.exp(
                brute_force.joint_on_grid(
                    f.data.frame.to_numpy(), *brute_force.parameters(f), points=61
                )[1]
            ).sum(axis=1)
        )
        for f in fits.values()
    )
    assert table["difference"].tolist() == [
        0,
        pytest.approx(abs(fits["two"].aic - fits["rasch"].aic), abs=0.01),
    ]
    assert table["difference_se"].iloc[1] == pytest.approx(
        2 * np.sqrt(500) * np.std(two - rasch), abs=0.02
    )


def test_a_guttman_scale_has_no_maximum_and_gets_priors():
    for fit in ml(GUTTMAN), irt.fit_fmp(GUTTMAN, 1, progress=False):
        assert fit.converged
        assert "without priors some slope grows without end" in " ".join(repr(fit).split())


@pytest.mark.parametrize("q", ["F = 1-8", "f: E1-E8"])
def test_positions_and_ranges_pass_over_covariates(survey, q):
    amid = survey[["age", "E1", "E2", "gender", *(f"E{n}" for n in range(3, 9))]]
    assert list(ml(amid, q).items.index) == [f"E{n}" for n in range(1, 9)]
    assert ml(amid, items="E1-E8").data.items == ml(amid, q).data.items


def test_an_option_in_the_body_is_no_trait(ecpe):
    with pytest.raises(irt.SpecError, match=r"line 2.*--reverse"):
        ml(ecpe.responses, "f: E1-E9\nreverse: E1 E2 E3")
    assert ml(ecpe.responses, 'f: E1-E9\n"reverse": E10-E14').traits == ("f", "reverse")


def test_traits_that_nobody_answered_together_cannot_correlate(ecpe):
    data = ecpe.responses.iloc[:, :12].astype(float)
    data.iloc[:1400, :6] = data.iloc[1400:, 6:] = np.nan
    with pytest.raises(irt.SpecError, match="nobody answered items of both 'f' and 'g'"):
        ml(data, "f: 1-6\ng: 7-12", correlated=True)


def test_a_slip_in_a_binary_test_is_no_category(ecpe):
    data = ecpe.responses.copy()
    data.iloc[5, 2] = 2
    with pytest.raises(irt.DataError, match="'E3' has the value 2 in 1 of 2,922 rows"):
        ml(data)


def test_scoring_never_guesses_which_column_is_which(ecpe):
    fit, new = ml(ecpe.responses), ecpe.responses[:3]
    for scorer in fit.scores, fit.bank.score:
        with pytest.raises(irt.DataError, match="lack 'E1' and have 'E01'"):
            scorer(new.rename(columns={"E1": "E01"}))
        with pytest.raises(irt.DataError, match="none of the columns"):
            scorer(new.add_prefix("T2_"))
        with pytest.raises(irt.DataError, match="'reverse' cannot be given"):
            scorer(new, reverse="E1")


def test_a_bank_refuses_responses_that_were_coded_on_fewer_categories():
    data = irt.datasets.aggression().responses.iloc[:, :4]
    bank, high = ml(data).bank, irt.read_responses(data[(data > 0).all(axis=1)])
    with pytest.raises(
        irt.DataError, match="has 3 categories, and these responses were coded with 2"
    ):
        bank.with_codes(0).score(high)
    pd.testing.assert_frame_equal(bank.score(high), bank.score(data).loc[high.index])


def test_a_plot_that_cannot_be_drawn_says_why(ecpe):
    fit = irt.fit_fmp(ecpe.responses.iloc[:300, :5], k="auto", max_k=0, progress=False)
    with pytest.raises(irt.SpecError, match=r"trace plots need draws.*'nuts'"):
        fit.plot("trace")
    with pytest.raises(irt.SpecError, match="larger max_k"):
        fit.plot("k")
    with pytest.raises(irt.SpecError, match="'reliability'") as caught:
        fit.plot("nothing")
    assert " more" not in str(caught.value)
