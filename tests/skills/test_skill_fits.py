"""Skill models against R's CDM, and against sums over profiles that are written out here."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

import irtmagic as irt
from irtmagic.estimation.em import EM, monotone_chances
from irtmagic.model.profiles import permissible
from irtmagic.model.skills import SkillItems
from irtmagic.spec import q_spec

FAMILIES = ("dina", "dino", "additive", "lcdm")


def ml(data, q, family, **options):
    return irt.fit_qmatrix(data, q, family=family, method="ml", progress=False, **options)


def random_q(skills, items, seed=0):
    rng = np.random.default_rng(seed)
    rest = rng.random((items - 2 * skills, skills)) < 1.2 / skills
    rest[range(len(rest)), rng.integers(skills, size=len(rest))] = True
    q = np.vstack([np.eye(skills), np.eye(skills), rest]).astype(int)
    return pd.DataFrame(q, [f"i{j}" for j in range(items)], list("abcdefghijklmnop")[:skills])


def chances_of(fit):
    """The chance (profile, item) of a right answer, read from the table that users see."""
    table, rows = fit.item_probabilities()["probability"], []
    for name in fit.profiles.index:
        had = [skill for skill, digit in zip(fit.traits, name, strict=True) if digit == "1"]
        own = [" + ".join(s for s in had if fit.q.loc[j, s]) or "none" for j in fit.q.index]
        rows.append(table[list(zip(fit.q.index, own, strict=True))])
    return np.array(rows)


def joint_of(fit):
    """P(answers, profile), as (person, profile)."""
    scores, chances = fit.data.scores, chances_of(fit)
    logs = (scores == 1) @ np.log(chances).T + (scores == 0) @ np.log(1 - chances).T
    return np.exp(logs) * fit.profiles.to_numpy()


@pytest.fixture(scope="module")
def cdm(fixtures):
    return json.loads((fixtures / "cdm.json").read_text())


@pytest.fixture(scope="module")
def fractions():
    data = irt.datasets.fractions()
    return ml(data.responses, data.q, "dina")


@pytest.fixture(scope="module")
def mixed():
    """Every family, a hierarchy, and missing answers."""
    q = random_q(3, 18)
    family = dict(zip(q.index, FAMILIES * 5, strict=False))
    truth = irt.simulate(q, 800, family=family, correlation=0.4, seed=1)
    answers = truth.responses.mask(np.random.default_rng(0).random((800, 18)) < 0.2)
    answers.iloc[0] = np.nan
    return ml(answers, q, family, settings="requires: c needs a")


@pytest.mark.parametrize(
    ("family", "name"), [*zip(FAMILIES, ["DINA", "DINO", "ACDM", "GDINA"], strict=True)]
)
def test_ecpe_matches_cdm(ecpe, cdm, family, name):
    fit, peer = ml(ecpe.responses, ecpe.q, family), cdm["ecpe_classes"][name]
    assert fit.converged
    assert fit.n_parameters == peer["parameters"]
    short = peer["log_likelihood"] - fit.log_likelihood
    assert (0 < short < 3) if family == "lcdm" else (-0.2 < short < 0.01)  # CDM's is not monotone
    assert fit.mastery.tolist() == pytest.approx(peer["mastery"], abs=0.02)


def test_fractions_match_cdm(fractions, cdm):
    peer = cdm["fractions_dina"]
    assert fractions.log_likelihood == pytest.approx(peer["log_likelihood"], abs=0.02)
    for name in "guess", "slip":
        assert fractions.items[name].tolist() == pytest.approx(peer[name], abs=0.005)


@pytest.mark.parametrize("family", ["additive", "lcdm"])
def test_a_fit_with_estimates_at_their_bounds_is_a_maximum(family):
    data = irt.datasets.fractions()
    fit = ml(data.responses[:100], data.q.iloc[:, [1, 3, 4, 6]], family)
    assert fit.items["guess"].min() < 1e-4
    em = EM(fit.solution.model, fit.solution.patterns, lambda: None)
    point = em.point(fit.solution.mapping.values(fit.solution.mode))
    for _ in range(200):
        value, point, _ = em.step(point)
    assert value == pytest.approx(fit.log_likelihood, abs=0.02)


def test_profiles_that_q_cannot_tell_apart_are_named(fractions):
    q, classes = fractions.q.to_numpy(), {}
    for has in product([0, 1], repeat=8):
        classes.setdefault(tuple((q <= has).all(axis=1)), set()).add("".join(map(str, has)))
    table = fractions.profile_table()
    assert {frozenset(own.split()) for own in table["profiles"]} == {
        *map(frozenset, classes.values())
    }
    assert fractions.n_parameters == 40 + len(classes) - 1
    scores = fractions.scores()
    weakest = scores[fractions.data.scores.sum(axis=1) == 0].iloc[0]
    assert weakest["profile"] == "?0????0?"
    assert "cannot tell: alpha1, alpha3" in weakest["flag"]
    shares = fractions.mastery_table()
    assert shares["se"].notna().tolist() == [
        skill in ("alpha2", "alpha7") for skill in fractions.traits
    ]
    assert (
        shares.loc["alpha3", "lower"]
        < shares.loc["alpha3", "least"]
        < 0.5
        < 0.95
        < shares.loc["alpha3", "most"]
    )
    assert "cannot tell all profiles apart" in repr(fractions)


def test_likelihood_and_scores_equal_the_sum_over_profiles(mixed):
    joint, scores = joint_of(mixed), mixed.scores()
    assert [*mixed.profiles.index] == ["000", "100", "010", "110", "101", "111"]
    assert mixed.log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum())
    posterior = (joint / joint.sum(axis=1, keepdims=True))[1:]
    has = np.array([[*map(int, name)] for name in mixed.profiles.index])
    assert scores[["a", "b", "c"]][1:].to_numpy() == pytest.approx(posterior @ has)
    assert scores["profile"][1:].tolist() == mixed.profiles.index[posterior.argmax(axis=1)].tolist()
    assert scores["profile_probability"][1:].to_numpy() == pytest.approx(posterior.max(axis=1))
    assert mixed.profiles.to_numpy() == pytest.approx(posterior.mean(axis=0), abs=1e-4)  # a maximum
    assert scores.iloc[0].isna().sum() == 5
    assert scores["flag"].iloc[0] == "no answers"


def test_the_coefficients_give_the_probabilities(mixed):
    has = pd.DataFrame(
        [[d == "1" for d in name] for name in mixed.profiles.index], columns=mixed.traits
    )
    logits = mixed.items["intercept"].to_numpy()
    for name, effects in mixed.items.filter(like="effect_").items():
        term = has.eval(name.removeprefix("effect_").replace("×", "and"))
        logits = logits + np.outer(term, effects)
    assert expit(logits) == pytest.approx(chances_of(mixed))


def test_a_skill_never_lowers_a_chance_even_on_a_reversed_item(ecpe):
    fit = ml(ecpe.responses.assign(E3=1 - ecpe.responses["E3"]), ecpe.q, "lcdm")
    chances = dict(zip(fit.profiles.index, chances_of(fit), strict=True))
    for low, high in combinations(sorted(chances), 2):
        if all(map(str.__le__, low, high, strict=True)):
            assert (chances[low] <= chances[high] + 1e-9).all()
    assert "The skills do not help on 'E3'" in repr(fit)


@given(st.sampled_from(FAMILIES), st.integers(1, 3), st.booleans(), st.integers(0, 99))
@settings(max_examples=30)
def test_the_m_step_reaches_the_constrained_maximum(family, skills, ordered, seed):
    rng = np.random.default_rng(seed)
    profiles = permissible(skills, [(1, 0)] * (ordered and skills > 1))
    rules = SkillItems([family], np.ones((1, skills), dtype=bool), profiles)
    design = np.insert(rules.design[0], 0, 1, axis=1)
    total = rng.uniform(5, 50, (1, len(design)))
    right, found = total * rng.uniform(0.05, 0.95, total.shape), 0.5 + 0 * total
    for _ in range(30):
        found = monotone_chances(rules, np.zeros(1, int), right, total, found)
    levels = rules.each[0].levels
    rising = [
        design[i] - design[j] for i, j in np.argwhere(levels[:, None] & levels == levels) if i != j
    ]
    best = minimize(
        lambda x: total[0] @ np.logaddexp(0, design @ x) - right[0] @ design @ x,
        np.zeros(design.shape[1]),
        constraints={"type": "ineq", "fun": lambda x: rising @ x},
        tol=1e-10,
    )
    assert found[0] == pytest.approx(expit(design @ best.x), abs=1e-3)


def test_standard_errors_equal_those_of_the_exact_fisher_information():
    truth = irt.simulate(random_q(2, 8), 4000, family="dina", seed=2)
    fit = ml(truth.responses, truth.q, "dina")
    able = np.array([(truth.q <= [*map(int, name)]).all(axis=1) for name in fit.profiles.index])
    answers = np.array([*product([0, 1], repeat=8)])[:, None]

    def each(x):
        chances, shares = np.where(able, 1 - x[8:16], x[:8]), np.r_[1 - x[16:].sum(), x[16:]]
        return np.where(answers, chances, 1 - chances).prod(axis=2) @ shares

    at = np.r_[fit.items["guess"], fit.items["slip"], fit.profiles[1:]]
    slopes = np.array([(each(at + step) - each(at - step)) / 2e-6 for step in 1e-6 * np.eye(19)])
    exact = np.sqrt(np.diag(np.linalg.inv(4000 * slopes / each(at) @ slopes.T)))
    table = fit.item_table()
    ours = np.r_[table["guess_se"], table["slip_se"], fit.profile_table()["se"][1:]]
    assert ours == pytest.approx(exact, rel=0.04)


def test_an_estimate_at_a_bound_keeps_its_uncertainty(ecpe):
    chances = ml(ecpe.responses, ecpe.q, "lcdm").item_probabilities().loc["E12"]
    assert chances["probability"]["morphosyntactic"] == pytest.approx(
        chances["probability"]["none"]
    )
    assert chances["se"]["morphosyntactic"] > 5 * chances["se"]["none"]  # 1% have that profile


@pytest.mark.parametrize("skills", [4, 10])
def test_probabilities_of_mastery_are_calibrated(skills):
    truth = irt.simulate(random_q(skills, 4 * skills), 3000, family="lcdm", correlation=0.5)
    fit = ml(truth.responses, truth.q, "lcdm")
    assert fit.solution.model.population.size == {4: 15, 10: 10 + 45}[skills]
    stated, had = fit.scores()[list(fit.traits)].to_numpy(), truth.theta.to_numpy()
    by_fifth = pd.Series((had - stated).ravel()).groupby(stated.ravel() // 0.2001).mean()
    assert by_fifth.abs().max() < 0.05
    accuracy = fit.classification()["accuracy"]
    assert accuracy[:-1].to_numpy() == pytest.approx(
        ((stated > 0.5) == had).mean(axis=0), abs=0.025
    )
    assert accuracy["profile"] == pytest.approx(
        (fit.scores()["profile"] == truth.theta.astype(str).sum(axis=1)).mean(), abs=0.035
    )


def test_a_hierarchy_of_fifteen_skills_is_small():
    q = random_q(15, 40)
    truth = irt.simulate(irt.simulate(q).spec, 300, family="dina", mastery=0.9)
    fit = ml(truth.responses, q, "dina", settings=f"requires: {' needs '.join(q.columns[::-1])}")
    assert [*fit.profiles.index] == [("1" * n).ljust(15, "0") for n in range(16)]


def test_a_small_class_with_long_names_and_partial_credit():
    survey = irt.datasets.aggression()
    answers, q = survey.responses[:60], survey.q.add_suffix(" when frustrated by others")
    first, second, *_ = q
    fit = ml(
        answers, q, "additive", key=answers.max(), settings=f'requires: "{first}" needs "{second}"'
    )
    assert (fit.data.scores == (answers == answers.max())).all(axis=None)
    pd.testing.assert_frame_equal(fit.scores(answers), fit.scores())
    assert f"2. {second}" in repr(fit)
    assert "maximum likelihood is too sure" in fit._repr_html_()
    assert fit.classification()["flag"].str.startswith("too high").all()


def test_counts_equal_repeated_rows_and_weights(ecpe):
    some, times = ecpe.responses[:600], np.arange(600) % 3 + 1
    repeated = ml(some.loc[some.index.repeat(times)].reset_index(drop=True), ecpe.q, "dina")
    weighted = ml(some, ecpe.q, "dina", weights=times)
    assert weighted.items.to_numpy() == pytest.approx(repeated.items.to_numpy(), abs=0.01)
    ratio = weighted.item_table()["guess_se"] / repeated.item_table()["guess_se"]
    assert ratio.median() == pytest.approx((2 * 7 / 6) ** 0.5, rel=0.1)  # by size, and by Kish


def test_compare_ranks_skills_beside_continuous_traits(ecpe):
    fits = {family: ml(ecpe.responses, ecpe.q, family) for family in ("dina", "lcdm")}
    table = irt.compare(**fits, traits=ml(ecpe.responses, ecpe.q, None, correlated=True))
    assert [*table.index] == ["traits", "lcdm", "dina"]
    assert (table["difference"][1:] > 3 * table["difference_se"][1:]).all()


def test_saved_files_score_new_persons_alike(mixed, fractions, tmp_path):
    for fit, responses in product([mixed, fractions], [True, False]):
        fit.save(tmp_path / "skills.irt", responses)
        again = irt.load(tmp_path / "skills.irt")
        pd.testing.assert_frame_equal(again.scores(fit.data.frame[5:25]), fit.scores()[5:25])
        pd.testing.assert_frame_equal(
            again.item_probabilities(), fit.item_probabilities(), atol=1e-4
        )
        pd.testing.assert_frame_equal(again.parameters, fit.parameters)
        assert repr(again).splitlines()[0] == repr(fit).splitlines()[0]
        assert all(again.plot(kind).axes for kind in ("profiles", "items", "mastery", "q"))
        assert again.plot(persons=again.scores(fit.data.frame[:9])).axes
        assert len(again.classification()) == len(fit.traits) + 1
    assert ml(mixed.data, mixed.spec, None).log_likelihood == pytest.approx(mixed.log_likelihood)
    for _ in range(2):  # it knows its own file
        mixed.export_scores(tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["a"][1] == pytest.approx(
        mixed.scores()["a"].iloc[1]
    )


def test_simulation_follows_a_fit(mixed):
    truth = irt.simulate(mixed.spec, 40_000, parameters=mixed.items, profiles=mixed.profiles)
    names = truth.theta.astype(str).sum(axis=1)
    assert names.value_counts(normalize=True)[mixed.profiles.index].tolist() == pytest.approx(
        mixed.profiles.tolist(), abs=0.01
    )
    seen = truth.responses.groupby(names).mean().loc[mixed.profiles.index]
    assert seen.to_numpy() == pytest.approx(chances_of(mixed), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k is for continuous"),
        ({"k": "auto"}, "k is for continuous"),
        ({"correlated": True}, "correlated= is for continuous"),
        ({"add_global": True}, "add_global= is for continuous"),
        ({"asymptotes": "lower"}, "asymptotes is for continuous"),
        ({"distribution": "flexible"}, "distribution= is for continuous"),
        ({"covariates": pd.DataFrame({"x": np.arange(2922) % 7})}, "covariates is for continuous"),
        ({"priors": "paper"}, "is for continuous"),
        ({"priors": {"effect": "Normal(0, 1)"}}, "never lowers"),
        ({"settings": "E1: b=0"}, "no constraints"),
        ({"settings": "correlate: lexical*cohesive"}, "traits that correlate"),
        ({"settings": "E1: family=2pl"}, "A model has one kind"),
        ({"settings": "requires: lexical needs cohesive needs lexical"}, "goes in a circle"),
        ({"settings": "requires: lexical needs cohesiv"}, "Did you mean 'cohesive'"),
        ({"settings": "require: lexical -> cohesive"}, "write a hierarchy as"),
        ({"family": "G-DINA"}, "Here that is 'lcdm'"),
        ({"settings": "requires: lexical needs"}, "write a hierarchy as"),
        (
            {"settings": "requires: lexical needs cohesive", "family": None},
            "'requires:' is for skills",
        ),
        ({"priors": {"effect": "HalfNormal(1)"}, "family": None}, "prior on effect"),
        ({"q": "full 2"}, "have the same items"),
        ({"q": "profile: E1-E28"}, "Rename the skill"),
        ({"q": "; ".join(f"s{n}: E{n + 1}" for n in range(16))}, "at most 15 skills"),
        ({"q": "; ".join(f"s{n}: E1 E{n + 2}" for n in range(9))}, "at most 8 skills"),
    ],
)
def test_what_does_not_suit_skills_is_refused(ecpe, options, message):
    with pytest.raises(irt.SpecError, match=message):
        ml(ecpe.responses, **{"q": ecpe.q, "family": "dina"} | options)


def test_other_entrances_refuse_clearly(ecpe, mixed):
    survey, plain = irt.datasets.aggression(), ml(ecpe.responses, None, None)
    for call, message in [
        (lambda: ml(survey.responses, survey.q, "dina"), "is for binary items"),
        (lambda: irt.fit_fmp(ecpe.responses, family="dina"), "need a Q-matrix"),
        (lambda: irt.explore(ecpe.responses, family="dina"), "is for continuous"),
        (lambda: irt.recovery_study(ecpe.q, family="dina"), "is for continuous"),
        (lambda: irt.simulate(ecpe.q, family="dina", a=(1, 2)), "a= is for continuous"),
        (lambda: irt.simulate(ecpe.q, guess=(0, 0.1)), "guess= is for skills"),
        (lambda: ml(mixed.data, None, None, start=mixed), "no slopes"),
        (lambda: ml(mixed.data, None, None, fixed=mixed), "is for continuous"),
        (lambda: mixed.scores(method="wle"), "one kind of score"),
        (lambda: mixed.plot("wright"), "Its plots are"),
        (lambda: plain.mastery, "is for skills"),
        (lambda: plain.plot("profiles"), "is for skills"),
    ]:
        with pytest.raises(irt.SpecError, match=message):
            call()


def test_every_member_works_or_says_why_not(mixed):
    needs_arguments = {"save", "export_scores"}
    arguments = {"short_form": [3], "curves": [0], "report": ["x.html"], "with_cuts": [0]}
    refused = set()
    for name in {name for name in dir(mixed) if name[0] != "_"} - needs_arguments - {"model"}:
        try:
            member = getattr(mixed, name)
            repr(member(*arguments.get(name, ())) if callable(member) else member)
        except irt.SpecError:
            refused.add(name)
    assert refused.isdisjoint(
        [
            "item_fit",
            "model_fit",
            "local_dependence",
            "check_q",
            "model_code",
            "predictive_checks",
            "summary",
        ]
    )
    assert refused >= {"bank", "scaled", "loadings", "reliability", "score_table"}


@pytest.mark.parametrize(
    ("line", "pairs"),
    [
        ("requires: b needs a", ["ba"]),
        ("Requires: B NEEDS A", ["ba"]),
        ("requires: c needs a and b, b needs a", ["ca", "cb", "ba"]),
        ("requires: b, c need a", ["ba", "ca"]),
        ("hierarchy: c requires a, b", ["ca", "cb"]),
        ("requires: c needs b needs a", ["cb", "ba"]),
    ],
)
def test_a_hierarchy_is_read_and_written(line, pairs):
    columns = ["x", "y", "z"]
    spec = q_spec(f"a: x; b: y; c: z\n{line}", columns)
    assert spec.requires == tuple(map(tuple, pairs))
    assert q_spec(str(spec), columns) == spec
    assert q_spec("requires: x y z", columns).traits == ("requires",)
