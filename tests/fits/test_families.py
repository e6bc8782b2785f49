"""Nominal and rating scale items, a family by item, and what each notation has from the other."""

import json
import re

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax

import irtmagic as irt

NODES = np.linspace(-6, 6, 121)
LOG_WEIGHTS = np.log(softmax(-(NODES**2) / 2))


def ml(data, q=None, **options):
    return irt.fit_qmatrix(data, q, method="ml", progress=False, **options)


def marginal(scores, curves):
    """The log-likelihood of complete `scores`, given each item's probabilities (node, category)."""
    joint = sum(np.log(curve.T[column]) for curve, column in zip(curves, scores.T, strict=True))
    return logsumexp(joint + LOG_WEIGHTS, axis=1).sum()


def drawn(probabilities, rng):
    return (probabilities.cumsum(axis=1) < rng.random((len(probabilities), 1))).sum(axis=1)


@pytest.fixture(scope="module")
def aggression():
    return irt.datasets.aggression().responses


@pytest.fixture(scope="module")
def peers(fixtures):
    return json.loads((fixtures / "aggression_peers.json").read_text())


@pytest.mark.parametrize("fit_function", [ml, irt.fit_fmp])
@pytest.mark.parametrize("family", ["nominal", "rating"])
def test_the_peers_are_matched(aggression, peers, family, fit_function):
    fit = fit_function(aggression, family=family)
    assert fit.converged and fit.n_parameters == peers[family]["parameters"]
    assert fit.log_likelihood == pytest.approx(peers[family]["log_likelihood"], abs=0.02)


def test_the_tables_follow_the_equations(aggression):
    fit = ml(aggression, family="nominal")
    curves = [
        softmax(
            np.outer(NODES, row.a_general * row.filter(like="scoring"))
            - np.r_[0, row.b1, row.b1 + row.b2],
            axis=1,
        )
        for _, row in fit.items.iterrows()
    ]
    assert marginal(fit.data.scores, curves) == pytest.approx(fit.log_likelihood, abs=0.01)
    items = ml(aggression, family="rating").items
    np.testing.assert_allclose(items.b1, items.b + items.offset1)
    np.testing.assert_allclose(items.b2, items.b - items.offset1.iloc[0])
    np.testing.assert_allclose(items.offset2, -items.offset1)
    assert items.a_general.nunique() == 1


def test_rating_scales_are_shared_by_items_with_the_same_labels(aggression):
    data = aggression.iloc[:, :6].copy()
    data.iloc[:, 3:] += 1
    labels = {name: sorted(set(data[name])) for name in data}
    offsets = ml(data, family="rating", labels=labels).items.offset1
    assert offsets.iloc[:3].nunique() == offsets.iloc[3:].nunique() == 1 < offsets.nunique()


def multiple_choice(persons, seed=0):
    """Letters in no order of ability, their key, the true traits and the options' slopes."""
    rng = np.random.default_rng(seed)
    theta, letters = rng.normal(size=persons), np.array(list("ABCD"))
    slopes = rng.permuted(np.tile([-1.0, -0.4, 0.1, 1.1], (14, 1)), axis=1)
    intercepts = rng.normal(0, 0.3, slopes.shape) + 0.6 * slopes
    columns = {
        f"Q{n + 1}": letters[drawn(softmax(np.outer(theta, a) + d, axis=1), rng)]
        for n, (a, d) in enumerate(zip(slopes, intercepts, strict=True))
    }
    return pd.DataFrame(columns), list(letters[slopes.argmax(axis=1)]), theta, slopes


def test_options_with_a_key_are_recovered_and_add_information(tmp_path):
    answers, key, theta, slopes = multiple_choice(3000)
    fit, binary = ml(answers, key=key, family="nominal"), ml(answers, key=key)
    assert [labels[-1] for labels in fit.data.labels] == key
    found = fit.items.filter(like="scoring").mul(fit.items.a_general, axis=0).to_numpy()
    true = np.array(
        [
            row[["ABCD".index(o) for o in own]]
            for row, own in zip(slopes, fit.data.labels, strict=True)
        ]
    )
    errors = (found - true) - (found - true).mean(axis=1, keepdims=True)
    assert np.sqrt(np.mean(errors**2)) < 0.07
    accuracy = [np.corrcoef(each.scores().general, theta)[0, 1] for each in (fit, binary)]
    assert accuracy[0] > accuracy[1] + 0.01
    fit.save(tmp_path / "items.irt", responses=False)
    again = irt.load(tmp_path / "items.irt").scores(answers[:50])
    pd.testing.assert_frame_equal(again, fit.scores()[:50])


@pytest.mark.parametrize("seed", range(3))
def test_without_a_key_the_order_of_the_labels_does_not_matter(seed):
    answers, key, *_ = multiple_choice(1000, seed)
    keyed = ml(answers, key=key, family="nominal")
    for labels in "ABCD", "CADB":
        fit = ml(answers, labels=list(labels), family="nominal")
        assert fit.converged and not fit.priors_from_data
        assert fit.log_likelihood == pytest.approx(keyed.log_likelihood, abs=0.02)


@pytest.fixture(scope="module")
def mixed():
    """Ten 3PL items, three graded and three partial credit ones."""
    rng = np.random.default_rng(1)
    theta, steps = rng.normal(size=3000), np.array([-1.0, 0.2, 1.3])
    right = 0.2 + 0.8 * expit(1.6 * theta[:, None] - np.linspace(-1, 2, 10))
    ordered = [drawn(brute_force.probabilities(1.3 * theta, steps, n < 3), rng) for n in range(6)]
    scores = np.c_[rng.random(right.shape) < right, np.transpose(ordered)]
    return pd.DataFrame(scores, columns=[f"i{n}" for n in range(1, 17)])


MIXED = {"i1-i10": "3pl", "i11-i13": "graded", "i14-i16": "gpcm"}


def test_families_mix(mixed):
    fit = ml(mixed, family=MIXED)
    curves = []
    for place, (_, row) in enumerate(fit.items.iterrows()):
        steps = row[["b1", "b2", "b3"]].dropna()
        curve = brute_force.probabilities(row.a_general * NODES, steps, 10 <= place < 13)
        curves.append(curve * (1 - row.c) + np.eye(len(steps) + 1)[1] * row.c)
    assert marginal(fit.data.scores, curves) == pytest.approx(fit.log_likelihood, abs=0.02)
    np.testing.assert_allclose(fit.items.a_general[10:], 1.3, atol=0.15)
    assert fit.items.c[:10].mean() == pytest.approx(0.2, abs=0.04) and not fit.items.c[10:].any()
    cell = ml(mixed, "general: all\ni1-i10: family=3pl\ni11-i13: family=graded")
    assert cell.log_likelihood == pytest.approx(fit.log_likelihood)
    assert "3PL, 10 items" in repr(fit) and "Graded response, 3 items" in repr(fit)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ({"i9-i12": "3pl"}, "family '3pl' is for binary items.*'i11' and 'i12'"),
        ({"i1": "nomnal"}, "Did you mean 'nominal'"),
        ({"i99": "3pl"}, "no item 'i99'"),
        (["3pl"], "there is no family"),
    ],
)
def test_families_that_do_not_suit_are_refused(mixed, family, message):
    with pytest.raises(irt.SpecError, match=message):
        ml(mixed, family=family)


@pytest.mark.parametrize("method", ["ml", "nuts"])
def test_every_family_joins_every_output(aggression, method, tmp_path):
    data = aggression.iloc[:, :14].copy()
    data.iloc[:, :4] = data.iloc[:, :4].clip(0, 1)
    family = {"1-2": "4pl", "3-4": "1pl", "5-7": "nominal", "8-10": "rating", "11-12": "graded"}
    q = "f: 1-9; g: 8-14; correlate: all; 13: k=1"
    options = {"draws": 30} if method == "nuts" else {}
    fit = irt.fit_qmatrix(data, q, family=family, method=method, progress=False, **options)
    page = fit.report(tmp_path / "report.html", groups=np.arange(len(data)) % 2).read_text()
    assert not re.findall("Not available: (?!checks of prior sensitivity need draws).*", page)
    assert fit.parameters.number.max() == fit.n_parameters
    assert fit.curves([0.5]).groupby("item").probability.sum().to_numpy() == pytest.approx(1)
    assert len(fit.evidence(1)) == 28 and len(fit.check_q(progress=False).evidence) == 28
    fit.save(tmp_path / "fit.irt")
    assert repr(irt.load(tmp_path / "fit.irt")) == repr(fit)


def test_graded_items_with_polynomials(aggression):
    data = aggression.iloc[:, :8]
    fit = irt.fit_fmp(data, 1, family="graded", progress=False)
    curves = [
        brute_force.probabilities(np.polyval([r.b3, r.b2, r.b1, 0], NODES), [-r.xi1, -r.xi2], True)
        for _, r in fit.items.iterrows()
    ]
    curves = [np.maximum(curve, 1e-300) for curve in curves]
    assert marginal(fit.data.scores, curves) == pytest.approx(fit.log_likelihood, abs=0.05)
    assert fit.log_likelihood == pytest.approx(
        ml(data, family="graded", k=1).log_likelihood, abs=0.05
    )
    pd.testing.assert_frame_equal(fit.bank.score(data), fit.scores()[["theta", "theta_sd"]])
    with pytest.raises(irt.SpecError, match="a bmat holds binary and partial credit items"):
        _ = fit.bank.bmat


@pytest.mark.parametrize("traits", [2, 5])
def test_k_is_chosen_under_a_q_matrix(traits):
    """Two traits are integrated on a grid, and five around each person."""
    rng = np.random.default_rng(0)
    theta = rng.multivariate_normal(np.zeros(traits), 0.4 + 0.6 * np.eye(traits), 4000)
    q = np.eye(traits, dtype=int).repeat(9, axis=0)
    z, curved = 1.5 * theta @ q.T, np.isin(range(len(q)), [2, 9])
    logits = np.where(curved, (z - 1) ** 3 / 4 + 0.5, z) - rng.uniform(-0.7, 0.7, len(q))
    fit = ml(rng.random(z.shape) < expit(logits), q, correlated=True, k="auto", max_k=1)
    assert fit.converged and fit.k.tolist() == curved.tolist()
    assert "chosen by BIC" in repr(fit)


def test_upper_asymptotes_under_a_q_matrix():
    rng = np.random.default_rng(0)
    q = np.eye(2, dtype=int).repeat(12, axis=0)
    logits = 2 * rng.normal(size=(4000, 2)) @ q.T - rng.uniform(-2, 2, 24)
    scores = rng.random(logits.shape) < 0.15 + 0.75 * expit(logits)
    fit = ml(scores, q, family="4pl")
    assert fit.items[["c", "d"]].mean().tolist() == pytest.approx([0.15, 0.9], abs=0.03)
    assert ml(scores, q, asymptotes="both").log_likelihood == pytest.approx(fit.log_likelihood)
    truth = irt.simulate(q, 10, parameters=fit.items)
    assert truth.family == "4pl" and truth.items.d.tolist() == fit.items.d.tolist()


def test_a_start_chooses_the_maximum_that_it_is_near(ecpe):
    data = ecpe.responses[:1500]
    first = ml(data, ecpe.q, correlated=True)
    again = ml(data, ecpe.q.iloc[::-1, ::-1], correlated=True, start=first)
    assert again.log_likelihood == pytest.approx(first.log_likelihood, abs=0.02)
    curved = irt.fit_fmp(data, 2, progress=False)
    for start in curved, curved.bank:
        assert ml(data, k=2, start=start).log_likelihood == pytest.approx(
            curved.log_likelihood, abs=0.1
        )
    with pytest.raises(irt.SpecError, match="start has the traits 'theta'"):
        ml(data, ecpe.q, start=curved)


@pytest.mark.parametrize("reverse", [None, ["item1"]])
def test_a_rating_item_keeps_a_category_that_nobody_chose(reverse):
    rng, offsets = np.random.default_rng(0), np.array([-2.5, 0.5, 2])
    steps = np.array([-1.2, -0.5, 0, 0.3, 0.5])[:, None] + offsets
    scores = brute_force.simulate(300, np.full((5, 1), 0.6), steps)[0]
    scores[:, 0] = np.where(scores[:, 0] == 0, rng.integers(1, 3, 300), scores[:, 0])
    given = np.c_[3 - scores[:, 0], scores[:, 1:]] if reverse else scores
    fit = ml(given, family="rating", reverse=reverse)
    assert fit.n_parameters == 8 and "nobody chose: 'item1'" in repr(fit)
    exact = brute_force.log_likelihood(scores, *brute_force.parameters(fit), points=61)
    assert fit.converged and fit.log_likelihood == pytest.approx(exact, abs=0.01)
    assert len(irt.compare(fit, ml(given, reverse=reverse))) == 2


def test_a_wrong_key_of_a_nominal_item_is_noted():
    answers, key, _, slopes = multiple_choice(1000)
    assert "Check the key" not in repr(ml(answers, key=key, family="nominal"))
    key[4] = "ABCD"[slopes[4].argmin()]
    assert "Check the key of 'Q5':" in repr(ml(answers, key=key, family="nominal"))


def test_asymptotes_for_all_leave_named_items_alone(ecpe):
    fit = ml(ecpe.responses.iloc[:500, :8], family={"E1-E3": "2pl"}, asymptotes="lower")
    assert (fit.items.c > 0).tolist() == [False] * 3 + [True] * 5
