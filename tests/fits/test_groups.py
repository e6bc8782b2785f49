"""Fits with groups, against mirt, against brute force and against a known truth."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp

import irtmagic as irt

ITEMS = [f"i{n}" for n in range(1, 13)]
SLOPES, THRESHOLDS = np.linspace(1, 2, 12), np.tile([-1, 0, 0.5, 1.2], 3)
MEANS, SDS = {"north": 0, "south": 0.8, "west": -0.5}, {"north": 1, "south": 1.3, "west": 0.8}


def ml(*arguments, **options):
    return irt.fit_qmatrix(*arguments, method="ml", progress=False, **options)


def simulated(persons=1000, shifted=(), seed=0, steps=1):
    """Three regions. The `shifted` items are harder in the south, by 0.9 in log-odds."""
    rng = np.random.default_rng(seed)
    region = pd.Series(rng.permutation(np.repeat(list(MEANS), persons)))
    theta = rng.normal(region.map(MEANS), region.map(SDS))
    shifts = 0.9 * np.outer(region == "south", np.isin(ITEMS, shifted))
    latent = np.outer(theta, SLOPES) - THRESHOLDS - shifts + rng.logistic(size=shifts.shape)
    scores = sum(latent > cut for cut in np.arange(steps) - (steps - 1) / 2)
    return pd.DataFrame(scores, columns=ITEMS).assign(region=region), theta


@pytest.fixture(scope="module")
def data():
    return simulated(shifted=["i2", "i7"])[0]


@pytest.fixture(scope="module")
def equal():
    return ml(simulated()[0], group="region")


@pytest.fixture(scope="module")
def freed(data):
    return ml(data, group="region", anchors="i1, i3-i6, i8-i12")


@pytest.fixture(scope="module")
def sampled():
    return irt.fit_qmatrix(simulated()[0], group="region", progress=False)


def by_brute_force(fit, data):
    """The joint log density (person, node) of binary answers and one trait, and the nodes."""
    nodes, joint = np.linspace(-9, 9, 721), np.empty((len(data), 721))
    for name, (_, mean, _, sd, _) in fit.groups.iterrows():
        items = fit.items.loc[name] if fit.items.index.nlevels > 1 else fit.items
        right = expit(np.outer(items["a_general"], nodes) - items[["b"]].to_numpy())
        scores = data.loc[data["region"] == name, items.index].to_numpy()
        prior = -(((nodes - mean) / sd) ** 2) / 2
        likelihood = (scores == 1) @ np.log(right) + (scores == 0) @ np.log1p(-right)
        joint[data["region"] == name] = likelihood + prior - logsumexp(prior)
    return joint, nodes


def test_bfi_by_gender_agrees_with_mirt(shared_data):
    options = {"items": "N1-N5", "family": "graded", "group": "gender"}
    fit = ml(shared_data / "bfi.csv", **options)
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(-21703.672, abs=0.05), 32)
    _, mean, mean_se, sd, sd_se = fit.groups.loc[2]
    assert_allclose([mean, sd**2], [0.260758, 1.088575], atol=0.003)
    assert_allclose([mean_se, 2 * sd * sd_se], [0.044771, 0.078597], rtol=0.02)
    apart = ml(shared_data / "bfi.csv", anchors="none", **options)
    assert (apart.log_likelihood, apart.n_parameters) == (pytest.approx(-21621.089, abs=0.05), 60)
    table = fit.invariance()
    assert_allclose(table["log_likelihood"].iloc[[0, 2]], [-21621.089, -21703.672], atol=0.05)
    assert table["parameters"].tolist() == [60, 56, 32]
    tests = fit.dif(anchors="all")
    assert_allclose(tests["chi2"], [43.974, 3.845, 20.398, 21.696, 101.493], atol=0.1)
    assert (tests["df"] == 6).all()


def test_the_likelihood_is_that_of_brute_force(data, freed):
    assert freed.converged
    exact = logsumexp(by_brute_force(freed, data)[0], axis=1).sum()
    assert freed.log_likelihood == pytest.approx(exact, abs=0.01)
    assert freed.n_parameters == 24 + 2 * 2 * 2 + 4


@pytest.mark.parametrize("name", ["equal", "freed", "sampled"])
def test_means_and_sds_are_recovered(name, request):
    groups = request.getfixturevalue(name).groups
    assert groups["persons"].tolist() == [1000] * 3
    for column, truth in ("mean_general", MEANS), ("sd_general", SDS):
        misses = (groups[column] - pd.Series(truth)).abs()
        assert misses.iloc[0] == 0
        assert (misses < 3 * groups[f"{column}_se"]).iloc[1:].all()


def test_the_posterior_is_near_the_maximum(equal, sampled):
    assert sampled.converged
    ours, theirs = equal.summary(), sampled.summary()
    assert ((ours["estimate"] - theirs["estimate"]).abs() < 0.6 * ours["se"]).all()
    assert_allclose(theirs["sd"], ours["se"], rtol=0.2)
    assert sampled.criteria()["LOO"] == pytest.approx(equal.aic, abs=6)
    assert sampled.to_datatree()["posterior"]["mean"].dims[2:] == ("group", "trait")
    assert not (sampled.prior_sensitivity()["flag"] != "").any()


def test_groups_without_anchors_are_fits_of_their_own(data):
    joint = ml(data, group="region", anchors="none")
    apart = {name: ml(rows[ITEMS]) for name, rows in data.groupby("region")}
    total = sum(fit.log_likelihood for fit in apart.values())
    assert joint.log_likelihood == pytest.approx(total, abs=0.01)
    assert_allclose(joint.items.loc["west"], apart["west"].items, atol=0.005)
    errors = joint.summary().filter(like="[west,", axis=0)["se"]
    assert_allclose(errors, apart["west"].summary()["se"], rtol=0.01)
    assert joint.model_fit().loc["model", ["M2", "df"]].tolist() == pytest.approx(
        sum(fit.model_fit().loc["model", ["M2", "df"]] for fit in apart.values()).tolist(), abs=0.2
    )
    assert_allclose(
        joint.item_fit()["df"].tolist(), sum(f.item_fit()["df"] for f in apart.values()).tolist()
    )


def test_another_reference_is_the_same_model_on_another_scale(equal):
    other = ml(simulated()[0], group="Region", reference="SOUTH")
    assert other.groups.index.tolist() == ["south", "north", "west"]
    assert other.log_likelihood == pytest.approx(equal.log_likelihood, abs=0.01)
    mean, sd = equal.groups.loc["south", ["mean_general", "sd_general"]]
    assert_allclose(mean + sd * other.scores()["general"], equal.scores()["general"], atol=0.005)


def test_the_same_answers_get_the_same_score(equal, sampled, freed, data):
    for fit in equal, sampled:
        by_answers = fit.scores()["general"].groupby(list(fit.data.scores.T))
        assert (by_answers.max() == by_answers.min()).all()
    # Without the freed items, no answer tells the groups apart.
    same = pd.DataFrame([[1, np.nan, 0, 1]] * 3, columns=ITEMS[:4]).reindex(columns=ITEMS)
    assert freed.scores(same, group=list(MEANS))["general"].std() < 1e-6
    scores = freed.scores(same.assign(i2=1, region=list(MEANS)))["general"]
    assert scores[1] > scores[0]
    assert_allclose(freed.scores(data[:50])["general"], freed.scores()["general"][:50], atol=1e-5)


def test_scores_have_the_prior_of_all_persons_together(equal):
    groups, nodes = equal.groups, np.linspace(-9, 9, 721)
    mean = groups["mean_general"].mean()
    variance = (groups["sd_general"] ** 2 + (groups["mean_general"] - mean) ** 2).mean()
    logits = np.outer(equal.items["a_general"], nodes) - equal.items[["b"]].to_numpy()
    density = equal.data.scores @ logits - np.logaddexp(0, logits).sum(axis=0)
    weights = np.exp(density - (nodes - mean) ** 2 / (2 * variance))
    assert_allclose(equal.scores()["general"], weights @ nodes / weights.sum(axis=1), atol=1e-3)


def test_plausible_values_follow_each_persons_posterior(data, freed):
    values = freed.plausible_values(100)
    joint, nodes = by_brute_force(freed, data)
    weights = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    mean = weights @ nodes
    z = values.sub(mean, axis=0).div(np.sqrt(weights @ nodes**2 - mean**2), axis=0)
    assert_allclose(z.stack().agg(["mean", "std"]), [0, 1], atol=0.01)
    assert z.mean(axis=1).abs().max() < 0.5
    assert values.equals(freed.plausible_values(100))
    assert list(values)[:2] == ["general_1", "general_2"]


def test_dif_finds_the_shifted_items_and_not_the_gap(freed):
    fit = ml(simulated(10_000, ["i2", "i7"])[0], group="region")
    table = fit.dif()
    assert table.index[table["flag"] != ""].tolist() == ["i2", "i7"]
    assert not {"i2", "i7"} & set(table.attrs["anchors"])
    theta = np.random.default_rng(0).normal(0.8, 1.3, 100_000)
    true = [(expit(SLOPES[j] * theta - THRESHOLDS[j] - [[0.9], [0]]).mean(axis=1)) for j in (1, 6)]
    assert_allclose(table.loc[["i2", "i7"], "signed"], -np.diff(true).ravel(), atol=0.02)
    assert table.attrs["test"]["south"]["signed"] == pytest.approx(-np.diff(true).sum(), abs=0.03)
    assert freed.dif().attrs["anchors"] == [name for name in ITEMS if name not in ("i2", "i7")]
    assert fit.invariance()["flag"].tolist()[2] == "thresholds differ by group"
    assert freed.invariance()["p"].min() > 0.01


def test_an_item_that_one_group_always_passes_is_no_anchor():
    data = simulated()[0].iloc[:, 4:]
    table = ml(data.assign(i8=data["i8"].mask(data["region"] == "west", 1)), group="region").dif()
    assert table.loc["i8", ["anchor", "flag"]].tolist() == [False, "large DIF"]
    assert table["unsigned"].drop("i8").max() < 0.08


@pytest.mark.parametrize("line", ["i4: b=1.2", "i4: a=1"])
def test_invariance_needs_a_free_scale(data, line):
    with pytest.raises(irt.SpecError, match="would not be nested"):
        ml(data, f"f: i1-i12\n{line}", group="region").invariance()


def two_stages(rng, theta):
    return (
        1.4 * theta[:, None] - rng.normal(0, 0.7, 18) + rng.logistic(size=(len(theta), 18)) > 0
    ) * 1.0


@pytest.mark.parametrize(("noise", "omitted"), [(0, 0.08), (1, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_rough_routing_is_one_population(noise, omitted, seed):
    rng = np.random.default_rng(seed)
    scores = two_stages(rng, rng.normal(size=2000))
    high = scores[:, 6:12].sum(axis=1) + noise * rng.normal(size=2000) > 3.2
    scores[high, :6] = scores[~high, 12:] = scores[rng.random(scores.shape) < omitted] = np.nan
    assert "Groups" not in repr(ml(scores))


@pytest.mark.parametrize("hurried", [0.3, 0.6])
@pytest.mark.parametrize("seed", range(3))
def test_forms_are_found_though_their_ends_are_not_reached(hurried, seed):
    rng, form = np.random.default_rng(seed), np.arange(2).repeat(500)[:, None]
    scores, place = two_stages(rng, rng.normal(form[:, 0])), np.arange(18) - 6 * form
    end = 12 - rng.integers(1, 5, form.shape) * (rng.random(form.shape) < hurried)
    scores[(place < 0) | (place >= end)] = np.nan
    groups = ml(scores).groups
    assert groups["persons"].tolist() == [500, 500]
    assert groups.iloc[1, 1] == pytest.approx(1, abs=0.3)


def test_polynomial_items_show_a_difference_of_shape():
    rng = np.random.default_rng(1)
    group = np.repeat([0, 1], 4000)
    theta = rng.normal(0.4 * group)
    logits = np.outer(theta, np.full(12, 1.6))
    logits[:, 0] = np.where(group, 0.15 * theta + 0.6 * theta**3, 1.1 * theta)
    scores = (logits - THRESHOLDS * (np.arange(12) > 0) + rng.logistic(size=logits.shape) > 0) * 1
    tables = [
        irt.fit_fmp(scores, [k] + [0] * 11, group=group).dif(anchors="item2-item12") for k in (0, 1)
    ]
    assert [table["flag"].iloc[0] != "" for table in tables] == [False, True]
    chosen = irt.fit_fmp(
        scores, "auto", max_k=1, criterion="aic", group=group, anchors="item2-item12"
    )
    assert chosen.k.iloc[0] == 1
    assert chosen.n_parameters == 28 + 2 * chosen.k.sum() + 2


@pytest.mark.parametrize("family", ["gpcm", "graded", "rating", "nominal", "1pl", "3pl"])
def test_every_family_has_groups_in_both_notations(family):
    data = simulated(700, steps=1 if family.endswith("pl") else 3)[0]
    options = {"family": family, "group": "region", "anchors": "i3-i12"}
    fits = ml(data, **options), irt.fit_fmp(data, **options)
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood, abs=0.5)
    for fit in fits:
        assert fit.converged
        assert_allclose(fit.groups.iloc[:, 1], list(MEANS.values()), atol=0.2)
        assert "i1 (south)" in repr(fit)
    assert fits[0].invariance()["log_likelihood"].diff().max() < 0.01


@pytest.mark.parametrize("method", ["ml", "nuts"])
def test_each_group_has_its_own_means_and_correlation(method):
    rng, group = np.random.default_rng(0), np.repeat(["a", "b"], 1200)
    theta = np.vstack(
        [
            rng.multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]], 1200),
            rng.multivariate_normal([0.6, -0.4], [[1.44, 0.6], [0.6, 0.64]], 1200),
        ]
    )
    logits = theta.repeat(6, axis=1) * 1.7 - THRESHOLDS + rng.logistic(size=(2400, 12))
    data = pd.DataFrame((logits > 0) * 1, columns=ITEMS)
    q = "f =~ i1-i6\ng =~ i7-i12"
    fit = irt.fit_qmatrix(data, q, correlated=True, group=group, method=method, progress=False)
    assert fit.converged
    assert_allclose(fit.groups.loc["b"].iloc[1::2], [0.6, 1.2, -0.4, 0.8], atol=0.13)
    assert_allclose(fit.correlation["g"].xs("f", level=1), [0.2, 0.625], atol=0.1)
    values = fit.plausible_values(20)[group == "b"]
    means = values.to_numpy().reshape(1200, 2, 20).mean(axis=(0, 2))
    assert_allclose(means, fit.groups.loc["b", ["mean_f", "mean_g"]], atol=0.04)
    assert values["f_2"].corr(values["g_2"]) == pytest.approx(0.625, abs=0.1)
    assert np.corrcoef(fit.scores()["f"], theta[:, 0])[0, 1] > 0.8
    assert "Correlations in b" in repr(fit)
    assert fit.plot("curves").axes


def test_groups_may_take_different_items_and_leave_categories_unused():
    data = simulated(steps=2)[0]
    data.loc[data["region"] == "south", ITEMS[:3]] = np.nan
    data.loc[data["region"] == "north", ITEMS[9:]] = np.nan
    data.loc[(data["region"] == "west") & (data["i5"] == 2), "i5"] = 1
    for family in "graded", "gpcm":
        fit = ml(data, group="region", anchors="i2-i4, i6-i11", family=family)
        assert fit.converged
        assert fit.n_parameters == 3 * (12 + 1 + 2 + 1) + 4
        assert_allclose(fit.groups["mean_general"], list(MEANS.values()), atol=0.15)
        assert ("south", "i1") not in fit.items.index
        assert "i5 = 2 in west" in " ".join(repr(fit).split())
    assert fit.dif()["flag"].ne("").idxmax() == "i5"


@pytest.mark.parametrize("name", ["equal", "freed", "sampled"])
def test_diagnostics_pass_a_true_model_and_make_a_report(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    assert fit.model_fit()["p"].item() > 0.001
    for table in fit.item_fit(), fit.local_dependence(), fit.predictive_checks():
        assert (table["flag"] != "").mean() < 0.1
    assert fit.person_fit()["lz_star"].std() == pytest.approx(1, abs=0.1)
    assert fit.parallel_analysis()["retained"].sum() == 1
    assert (fit.evidence(1).groupby("item")["BIC"].idxmin().str[1] == 0).all()
    page = fit.report(tmp_path / "fit.html").read_text()
    assert "Flagged: " in page.rpartition("Differential item functioning")[2][:300]


@pytest.mark.parametrize("name", ["equal", "freed", "sampled"])
def test_a_saved_fit_keeps_its_groups(name, request, data, tmp_path):
    fit = request.getfixturevalue(name)
    for responses in True, False:
        fit.save(tmp_path / "fit.irt", responses=responses)
        again = irt.load(tmp_path / "fit.irt")
        for member in "groups", "items", "parameters":
            pd.testing.assert_frame_equal(getattr(again, member), getattr(fit, member))
        pd.testing.assert_frame_equal(again.scores(data[:20]), fit.scores(data[:20]))
        assert "3 by region" in repr(again)


def test_the_cache_tells_groupings_apart(data, tmp_path):
    first = ml(data[ITEMS], group=data["region"], cache=tmp_path)
    assert ml(data[ITEMS], group=data["region"], cache=tmp_path).groups.equals(first.groups)
    shuffled = ml(data[ITEMS], group=data["region"].to_numpy()[::-1], cache=tmp_path)
    assert shuffled.groups["mean_general"].abs().max() < 0.15


def test_groups_as_people_type_them(data, tmp_path):
    clean, typed = ml(data, group="region").groups, data.copy()
    typed.loc[::7, "region"] = " " + typed["region"].str.upper()
    typed.to_csv(tmp_path / "typed.csv", sep=";", index=False)
    pd.testing.assert_frame_equal(ml(tmp_path / "typed.csv", group="region").groups, clean)
    # A column of zeros and ones is no item, and a column beside shuffled IDs goes by its rows.
    coded = data[ITEMS].assign(i13=(data["region"] == "south") * 1, id=range(len(data))[::-1])
    by_name = ml(coded, group="i13")
    assert by_name.data.items == tuple(ITEMS)
    assert ml(coded, items=ITEMS, group=coded["i13"]).groups.equals(by_name.groups)
    mixed = data.sample(frac=1, random_state=0)
    assert_allclose(ml(mixed[ITEMS].to_numpy(), group=mixed["region"]).groups, clean, atol=1e-3)
    order = pd.Categorical(data["region"], ["west", "unused", "south", "north"])
    assert ml(data[ITEMS], group=order).groups.index.tolist() == ["west", "south", "north"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"region": lambda d: d["region"].mask(d.index == 5)}, {}, "no group for 1 of the persons"),
        ({"region": lambda d: d["region"].mask(d.index < 3, "esat")}, {}, "fewer in 'esat (3)'"),
        ({"region": "north"}, {}, "2 to 200 groups, and got 1"),
        ({}, {"group": "regoin", "items": ITEMS}, "Did you mean 'region'"),
        ({}, {"group": [1, 2]}, "one value for each of the 3,000"),
        ({}, {"reference": "east"}, "names the group 'east'"),
        ({}, {"anchors": "i99"}, "i99"),
        ({}, {"group": None, "items": ITEMS, "anchors": "i1"}, "is for a fit with groups"),
        (
            {name: lambda d, name=name: d[name].mask(d["region"] == "west", 1) for name in ITEMS},
            {},
            "everyone in 'west' has the lowest or the highest",
        ),
        ({}, {"q": "full 2"}, "groups cannot be compared"),
        (
            {"i1": lambda d: d["i1"].mask(d["region"] == "west")},
            {"anchors": "i1"},
            "no anchor item links 'west' with 'north'",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused(data, change, options, message):
    with pytest.raises((irt.DataError, irt.SpecError), match=re.escape(message)):
        ml(data.assign(**change), **{"group": "region"} | options)


def test_what_needs_one_set_of_items_is_refused(data, equal, freed):
    assert_allclose(equal.bank.bmat[:, 1], equal.items["a_general"])
    for refused in (
        lambda: freed.bank,
        lambda: freed.model,
        equal.check_q,
        lambda: equal.scores(data, group="region"),
        lambda: irt.fit_fmp(data, group="region", method="fixed"),
        lambda: irt.QMatrixEditor(data, group="region"),
        lambda: ml(data[ITEMS]).groups,
    ):
        with pytest.raises(irt.SpecError, match="group"):
            refused()
    with pytest.raises(irt.DataError, match="lack the column 'region'"):
        freed.scores(data[ITEMS])
