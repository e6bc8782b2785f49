import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import irtmagic as irt

ECPE_Q = irt.datasets.ecpe().q
TWO = "f: 1-3; g: 3-5"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(0, 2**32))
def test_parameters_obey_the_papers_rules(traits, seed):
    q = np.random.default_rng(seed).random((8, traits)) < 0.5
    q[0] = q[:, 0] = True
    items = irt.simulate(q.astype(int), 5, seed=seed).items
    slopes = items.filter(like="a_").to_numpy()
    assert (slopes[~q] == 0).all()
    assert slopes[q].min() >= 0.25 and np.sqrt((slopes**2).sum(axis=1)).max() <= 1.75
    assert items["b"].between(-3, 3).all()


def test_slopes_are_distributed_as_by_rejection():
    items = irt.simulate("full 3", 1, items=2000).items
    tried = np.random.default_rng(1).uniform(0.25, 1.75, (20_000, 3))
    kept = tried[np.linalg.norm(tried, axis=1) < 1.75]
    for ours, theirs in zip(items.filter(like="a_").T.to_numpy(), kept.T, strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 0.001
    assert stats.ks_2samp(items["MDISC"], np.linalg.norm(kept, axis=1)).pvalue > 0.001
    assert stats.kstest(items["b"], stats.uniform(-3, 6).cdf).pvalue > 0.001


PARTIAL_CREDIT = np.exp([0, 1.4, 1.4 - 0.1])  # the composite is 0.4
AT_LEAST = np.array([1, expit(1.4), expit(-0.1), 0])


@pytest.mark.parametrize(
    ("columns", "family", "expected"),
    [
        ({"b": 1.0}, None, [expit(0.6), expit(-0.6)]),
        ({"b": 1.0, "c": 0.2}, None, [0.8 * expit(0.6), 0.2 + 0.8 * expit(-0.6)]),
        ({"b": 0.0, "m2": 1.0, "m3": 2.0}, None, [expit(-0.688), expit(0.688)]),
        ({"b1": -1.0, "b2": 0.5}, None, PARTIAL_CREDIT / PARTIAL_CREDIT.sum()),
        ({"b1": -1.0, "b2": 0.5}, "graded", -np.diff(AT_LEAST)),
    ],
)
def test_responses_follow_the_equations(columns, family, expected):
    parameters = pd.DataFrame({"a_F1": 1.0, "a_F2": 0.6} | columns, ["x"])
    theta = np.tile([1.0, -1.0], (100_000, 1))
    sim = irt.simulate("full 2", parameters=parameters, theta=theta, family=family)
    assert np.bincount(sim.responses["x"]) / len(theta) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("family", ["gpcm", "graded"])
def test_items_keep_to_their_own_categories(family):
    sim = irt.simulate("one", 5000, items=3, categories=[2, 5, 3], b=(-1, 1), family=family)
    assert sim.responses.max().tolist() == [1, 4, 2]
    assert sim.categories.tolist() == [2, 5, 3]


def test_one_trait_matches_an_item_bank():
    sim = irt.simulate("one", 300, items=6, categories=3)
    a = sim.items["a_general"]
    bank = irt.ItemBank.from_abcd(
        a, sim.items[["b1", "b2"]].div(a, axis=0).to_numpy(), family="gpcm"
    )
    same_stream = np.random.default_rng(5).spawn(2)[1]
    expected = bank.simulate(sim.theta["general"], same_stream)
    assert np.array_equal(sim.replicate(5).responses, expected)


def test_traits_correlate_as_asked():
    sim = irt.simulate(TWO, 50_000, items=5, add_global=True, correlation=0.6)
    expected = [[1, 0, 0], [0, 1, 0.6], [0, 0.6, 1]]
    assert sim.theta.cov().to_numpy() == pytest.approx(np.array(expected), abs=0.02)
    assert sim.spec.correlated == ((1, 2),)
    reordered = sim.correlation.iloc[::-1, ::-1]
    assert irt.simulate(sim.q, 1, correlation=reordered).correlation.equals(sim.correlation)


def test_more_persons_extend_the_same_simulation():
    small, large = irt.simulate(ECPE_Q, 50, seed=3), irt.simulate(ECPE_Q, 6000, seed=3)
    pd.testing.assert_frame_equal(small.items, large.items)
    pd.testing.assert_frame_equal(small.responses, large.responses.head(50))
    assert not small.items.equals(irt.simulate(ECPE_Q, 50, seed=4).items)


def test_a_replicate_keeps_the_persons_unless_told():
    sim = irt.simulate(ECPE_Q, 50)
    assert sim.replicate(1).theta.equals(sim.theta)
    assert not sim.replicate(1).responses.equals(sim.responses)
    assert not sim.replicate(1, new_persons=True).theta.equals(sim.theta)
    assert sim.replicate(1, 80).theta.head(50).equals(sim.theta)


def test_every_form_of_q_gives_the_same_data(tmp_path):
    sim = irt.simulate(ECPE_Q, 20)
    ECPE_Q.to_csv(tmp_path / "q.csv")
    text = irt.simulate(str(sim.spec), 20, items=ECPE_Q.index)
    for other in text, irt.simulate(tmp_path / "q.csv", 20), irt.simulate(sim.spec, 20):
        pd.testing.assert_frame_equal(other.responses, sim.responses)
    assert np.array_equal(irt.simulate(ECPE_Q.to_numpy(), 20).responses, sim.responses)


def test_a_fits_table_can_be_simulated_from():
    fit = irt.fit_qmatrix(irt.datasets.ecpe().responses, method="ml")
    sim = irt.simulate(fit.q, 20_000, parameters=fit.items[::-1])
    pd.testing.assert_frame_equal(sim.items, fit.items)
    assert sim.responses.mean().array == pytest.approx(fit.data.frame.mean().array, abs=0.015)


TABLE = pd.DataFrame({"a_f": [1, 1, 1, 0, 0], "a_g": [0, 0, 1, 1, 1], "b": 0.0})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": None}, "say which items"),
        ({"persons": 0}, "persons must be"),
        ({"a": (2, 1)}, "a is a range"),
        ({"a": (1.5, 1.7)}, "2 slopes from 1.5"),
        ({"categories": 1}, "categories must be"),
        ({"categories": 3, "family": "2pl"}, "more than two categories"),
        ({"family": "3pl", "c": (1, 2)}, "a c that is not"),
        ({"correlation": 1}, "positive definite"),
        ({"correlation": np.eye(3)}, "2 × 2"),
        ({"q": TWO + "; correlate: all"}, "Say how much"),
        ({"theta": np.zeros((4, 3))}, "a number for 'f' and 'g'"),
        ({"parameters": TABLE[:4]}, "one row for each"),
        ({"parameters": TABLE.drop(columns="b")}, "no column 'b'"),
        ({"parameters": TABLE.assign(a_f=1)}, "where the Q-matrix is 0, for 'item4' and 'item5'"),
        ({"parameters": TABLE.assign(b=np.nan)}, "missing or infinite"),
        ({"parameters": TABLE.assign(b1=1, b2=0), "family": "graded"}, "descend"),
        ({"parameters": TABLE, "family": "3pl"}, "column 'c'"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(irt.SpecError, match=message):
        irt.simulate(**{"q": TWO, "items": 5} | options)
