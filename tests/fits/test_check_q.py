import brute_force
import numpy as np
import pytest

import irtmagic as irt
from irtmagic.model.identification import why_unidentified

Q = np.eye(3, dtype=int)[np.arange(18) % 3]
Q[12:] += np.roll(Q[12:], 1, axis=1)


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, **{"method": "ml", "progress": False} | options)


def responses(seed, steps=(0,), **options):
    return brute_force.simulate(1500, 1.3 * Q, [steps] * 18, 0.4, seed=seed, **options)[0]


def spoilt():
    q = Q.copy()
    q[0], q[1], q[12] = [0, 1, 0], [1, 1, 0], [1, 0, 0]  # a wrong trait, a spare one, a lost one
    return q


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({}, {"correlated": True}),
        (
            {"missing": 0.2, "steps": (-0.7, 0.7), "graded": True},
            {"correlated": True, "family": "graded"},
        ),
        ({}, {"correlated": True, "method": "nuts", "draws": 20}),
        ({}, {"correlated": True, "family": "1pl"}),
        ({}, {}),
    ],
)
def test_a_spoilt_q_is_repaired(data, options):
    check = ml(responses(0, **data), spoilt(), **options).check_q(progress=False)
    np.testing.assert_array_equal(check.q, Q)
    assert check.table["action"].tolist() == ["add", "drop", "drop", "add"]
    assert check.bic_gain > 0
    assert len(check.spec.correlated) == 3
    assert ("Letting the traits correlate" in repr(check)) == (not options)


def test_a_true_q_is_left_alone():
    checks = [ml(responses(seed), Q, correlated=True).check_q(progress=False) for seed in range(5)]
    assert all(check.table.empty for check in checks)
    zeros = np.concatenate([check.evidence.query("q == 0")["chi2"] for check in checks])
    assert zeros.mean() == pytest.approx(1, abs=0.35)
    assert "No change" in repr(checks[0])


def test_the_score_test_foretells_the_refit():
    data, freed = responses(1), Q.copy()
    fit = ml(data, Q, correlated=True)
    cell = fit.check_q(progress=False).evidence.query("q == 0").nlargest(1, "chi2")
    freed.flat[cell.index[0]] = 1
    refit = ml(data, freed, correlated=True)
    assert cell["chi2"].item() == pytest.approx(
        2 * (refit.log_likelihood - fit.log_likelihood), rel=0.15
    )
    assert cell["slope"].item() == pytest.approx(
        refit.items.iloc[:, :3].to_numpy().flat[cell.index[0]], rel=0.2
    )


def test_want_of_evidence_drops_nothing():
    check = ml(responses(2)[:250], Q, correlated=True).check_q(progress=False)
    assert (check.q.to_numpy() >= Q).all()


def test_no_suggestion_loses_identification(ecpe):
    check = ml(ecpe.responses, "general: all\nspare: E4 E5 E6\nreal: E12 E20 E27 E3").check_q(
        progress=False
    )
    assert why_unidentified(check.fit.solution.model) is None


def test_what_cannot_be_checked_says_why(ecpe):
    with pytest.raises(irt.SpecError, match="every item on every trait"):
        ml(ecpe.responses[:100], "full 2", method="nuts", draws=10).check_q()
    with pytest.raises(irt.SpecError, match="no Q-matrix"):
        irt.fit_fmp(ecpe.responses).check_q()


def test_a_q_that_only_priors_identify_is_checked():
    options = {"a": (1.2, 2), "b": (-1, 1), "mdisc": None}
    truth = irt.simulate("f: 1-6; g: 6-10; pair: 1 10", 1000, items=10, **options)
    check = ml(truth.responses, "f: 1-6; g: 7-10; pair: 1 10", method="nuts", draws=10).check_q()
    assert check.q.equals(truth.q)
    assert "weak prior" in check.notes[0]
    assert check.spec.modifiers == ()


def test_an_item_on_the_wrong_trait_is_moved():
    rng = np.random.default_rng(1)
    scores = 1 * (1.8 * rng.normal(size=(700, 2)).repeat(6, 1) > rng.logistic(size=(700, 12)))
    fit = irt.fit_qmatrix(scores, "f: 2-6; g: 1 7-12", method="ml", progress=False)
    assert fit.check_q(progress=False).q.to_numpy().tolist() == [[1, 0]] * 6 + [[0, 1]] * 6
