"""Tests of fit, of Q and of groups for skills, on data whose faults are known."""

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt

LISTS = "a: 1-4 13-17; b: 5-8 13 14 17-19; c: 9-12 15-19"


def ml(data, q, **options):
    return irt.fit_qmatrix(data, q, method="ml", progress=False, **options)


def simulated(family, persons=2000, **options):
    return irt.simulate(LISTS, persons, items=19, family=family, correlation=0.3, **options)


def flagged(table):
    return [*table.index[table["flag"] != ""]]


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_true_model_passes_and_a_dependent_pair_is_found(gaps):
    truth, rng = simulated("lcdm"), np.random.default_rng(0)
    answers = truth.responses.mask(rng.random(truth.responses.shape) < gaps)
    fit = ml(answers, truth.spec)
    overall = fit.model_fit().iloc[0]
    assert overall["df"] - (19 * 20 // 2 - fit.n_parameters) in (0, 1)  # one effect may be at 0
    assert overall["p"] > 0.01
    assert (
        not flagged(fit.item_fit())
        + flagged(fit.local_dependence())
        + flagged(fit.predictive_checks())
    )
    answers["item2"] = answers["item2"].mask(rng.random(2000) < 0.3, answers["item6"])
    fit = ml(answers, truth.spec)
    assert fit.model_fit()["p"].item() < 1e-4
    assert flagged(fit.local_dependence())[0] == ("item2", "item6")


def test_item_fit_finds_an_item_of_the_wrong_family():
    truth = simulated({f"item{j}": "dino" if j == 17 else "dina" for j in range(1, 20)})
    table = ml(truth.responses, truth.q, family="dina").item_fit()
    assert table["p"].idxmin() == "item17"
    assert "item17" in flagged(table)


@pytest.mark.parametrize("family", ["dina", "dino", "additive", "lcdm"])
def test_check_q_mends_a_missing_and_a_needless_cell(family):
    truth = simulated(family, 4000, guess=(0.05, 0.15), slip=(0.05, 0.15))
    wrong = truth.q
    wrong.loc["item13", "b"], wrong.loc["item9", "a"] = 0, 1
    fit = ml(truth.responses, wrong, family=family)
    check = fit.check_q(progress=False)
    assert check.table[["item", "trait", "action"]].values.tolist() == [
        ["item9", "a", "drop"],
        ["item13", "b", "add"],
    ]
    assert check.bic_gain == pytest.approx(fit.bic - ml(truth.responses, check.spec).bic, abs=0.1)


def test_groups_have_their_own_shares_and_dif_finds_the_biased_item(tmp_path):
    first = simulated("dina", mastery=0.4)
    items = first.items[["guess", "slip"]]
    items.loc["item5", "guess"] += 0.25
    second = simulated("dina", mastery=[0.7, 0.4, 0.6], parameters=items, seed=1)
    answers = pd.concat([first.responses, second.responses], ignore_index=True)
    group = np.repeat(["first", "second"], 2000)
    equal = ml(answers, first.spec, group=group)
    assert flagged(table := equal.dif()) == ["item5"]
    assert table.loc["item5", "signed"] == pytest.approx(0.25 * 0.6, abs=0.04)
    tests = equal.invariance()
    apart = sum(ml(own.responses, own.spec).log_likelihood for own in (first, second))
    assert tests["log_likelihood"].tolist() == pytest.approx(
        [apart, equal.log_likelihood], abs=0.02
    )
    assert tests.loc["scalar", "df"] == 38
    fit = ml(answers, first.spec, group=group, anchors="item1-item4 item6-item19")
    shares = fit.groups[["mastery_a", "mastery_b", "mastery_c"]].to_numpy()
    assert shares == pytest.approx(np.array([first.theta.mean(), second.theta.mean()]), abs=0.03)
    assert fit.mastery.tolist() == pytest.approx(shares.mean(axis=0))
    fit.save(tmp_path / "items.irt", responses=False)
    again = irt.load(tmp_path / "items.irt").scores(answers[1995:2005], group=group[1995:2005])
    pd.testing.assert_frame_equal(again, fit.scores()[1995:2005])
    for kind in "profiles", "groups", "items", "q", "options", "local_dependence":
        assert fit.plot(kind).axes


def test_the_plot_of_a_class_shows_each_person_by_name():
    truth = simulated("dina", 300)
    fit = ml(truth.responses.add_prefix("$pupil ", axis=0), truth.spec)
    chosen = fit.scores().iloc[:20]
    (panel,) = fit.plot("profiles", persons=[*chosen.index]).axes
    order = chosen[["a", "b", "c"]].sum(axis=1).sort_values(ascending=False, kind="stable").index
    assert [label.get_text() for label in panel.get_yticklabels()] == [
        "\\" + name for name in order
    ]
    assert f"{(chosen['a'] >= 0.75).sum()}/20" in [text.get_text() for text in panel.texts]
    with pytest.raises(irt.DataError, match="do not include 'nobody'"):
        fit.plot("profiles", persons=["nobody"])


def test_the_editor_switches_between_the_two_kinds_and_keeps_both():
    truth = simulated("dina", 500)
    editor = irt.QMatrixEditor(truth.responses, f"{LISTS}; 1: a=1", correlated=True)
    continuous = editor.fit
    editor.state = editor.state | {"family": "dina"}
    assert editor.fit.log_likelihood == ml(truth.responses, truth.spec).log_likelihood
    editor.q = "requires: b needs a"
    assert len(editor.fit.profiles) == 6
    assert "--family dina" in editor.cell
    assert editor.cell.endswith("requires: b needs a")
    editor.state = editor.state | {"family": ""}
    assert editor.fit.log_likelihood == continuous.log_likelihood
    assert "requires" not in editor.cell
    assert [entry["label"] for entry in editor.history[1:]] == [
        "mastery, DINA",
        "another hierarchy",
        "continuous traits",
    ]


def test_dif_warns_where_skills_cannot_hold_a_gap_in_ability():
    group = np.arange(4000) % 2
    theta = np.random.default_rng(0).normal(1.5 * group)
    answers = irt.simulate("one", items=8, theta=theta, a=(1, 1.7), b=(-1, 2)).responses
    answers.iloc[:, :3] |= (group[:, None] & (theta[:, None] > 1)).astype(int)
    with pytest.warns(UserWarning, match="most are fair") as caught:
        ml(answers, "one", family="dina", group=group).dif()
    assert caught[0].filename == __file__
