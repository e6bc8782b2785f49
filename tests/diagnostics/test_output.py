"""The report, the plots, and what is refused."""

import re
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import irtmagic as irt

NAMES = ["<script>a</script>", "$x^$", "_b & c", "q4", "q5", "q6", "q7"]


@pytest.fixture(scope="module")
def fit(design):
    scores, groups = design(persons=150, items=7).simulate(0)
    frame = pd.DataFrame(scores, columns=NAMES)
    frame["id"] = [f"<i>pupil{number}" for number in range(150)]
    frame["home"] = [f"street{number}" for number in range(150)]
    frame["sex"] = np.where(groups, "<f>", "m")
    return irt.fit_qmatrix(frame, id="id", items=NAMES, method="ml", progress=False)


def test_a_report_stands_alone_and_names_no_one(fit, tmp_path):
    path = fit.report(tmp_path / "fit.html")
    page = path.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [path]
    assert "pupil" not in page and "street" not in page
    assert "<script" not in page and "&lt;script&gt;a" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert page.count("<img") == 7 and irt.__version__ in page and f"<dd>{fit.seed}</dd>" in page
    assert f"{fit.model_fit()['M2'].item():.2f}" in page and "Converged" in page
    assert "Fit with method &#39;nuts&#39;" in page and "Give them with groups=" in page


def test_a_report_has_persons_and_groups_when_asked(fit, tmp_path):
    page = fit.report(tmp_path / "fit.html", persons=True, groups="sex").read_text(encoding="utf-8")
    assert "&lt;i&gt;pupil149" in page and "street149" in page and "p_nonuniform" in page
    assert f"{fit.scores().iloc[149, 0]:.3f}" in page and "<f>" not in page


def test_a_sampled_fits_report_has_its_prior_sensitivity(sampled, tmp_path):
    page = sampled.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "the prior pulls against the data" in page and "R-hat" in page


def test_a_report_that_fails_leaves_the_old_one(fit, tmp_path):
    path = tmp_path / "fit.html"
    old = fit.report(path).read_bytes()
    with pytest.raises(irt.DataError, match="Did you mean 'sex'"):
        fit.report(path, groups="sx")
    with pytest.raises(irt.SpecError, match="True or False"):
        fit.report(path, persons="no")
    assert path.read_bytes() == old


def test_plots_show_the_tables(fit):
    chosen = NAMES[:3]
    figure = fit.plot("local_dependence", items=chosen)
    figure.savefig(BytesIO())  # a name read as mathematics would fail here
    excess = fit.local_dependence()["excess"]
    drawn = figure.axes[0].images[0].get_array()[2, :2].tolist()
    assert drawn == [excess[name, chosen[2]] for name in chosen[:2]]
    eigenvalues = fit.plot("parallel_analysis").axes[0].lines[0].get_ydata()
    assert list(eigenvalues) == list(fit.parallel_analysis()["eigenvalue"])
    theta, errors = fit.plot("reliability").axes[0].lines[0].get_data()
    assert np.interp(1, theta, errors) == pytest.approx(fit.reliability()["se_at_1"].item())
    pairs = fit.plot("predictive_checks", items=chosen).axes[1]
    assert sum(len(line.get_xdata()) for line in pairs.lines[1:]) == 3


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("home", "2 to 20 groups, and there are 150"),
        (["a"] * 150, "there are 1"),
        ([0, 1], "one value for each of the 150"),
        (pd.Series([0, 1] * 75), "lacks the IDs"),
        (pd.Series([0, 1], ["a", "a"]), "more than one value for 'a'"),
    ],
)
def test_bad_groups(fit, groups, message):
    with pytest.raises(irt.DataError, match=message):
        fit.dif(groups)


def test_persons_without_a_group_sit_out(fit):
    assert (fit.dif([None] * 50 + ["a", "b"] * 50)["n"] == 100).all()


def test_too_many_or_too_few_items(design):
    long, short = (design(persons=300, items=items) for items in (120, 3))
    with pytest.raises(irt.SpecError, match="at most 6,000 margins"):
        long.fit(long.simulate(0)[0]).model_fit()
    fit = short.fit(short.simulate(0)[0])
    with pytest.raises(irt.SpecError, match="more margins than parameters"):
        fit.model_fit()
    assert set(fit.item_fit()["flag"]) == {"too few items or persons to test"}


def test_a_report_shows_the_anchors(fit, tmp_path):
    page = fit.report(tmp_path / "fit.html", groups="sex", anchors="q4-q6").read_text("utf-8")
    assert "Anchors: 3." in page and ">anchor</th>" in page
    with pytest.raises(irt.SpecError, match="need groups="):
        fit.report(tmp_path / "fit.html", anchors="all")


def test_the_pareto_k_limit_follows_the_draws(sampled):
    sample = sampled.solution.result
    solution = replace(
        sampled.solution, result=replace(sample, parameters=sample.parameters[:2, :50])
    )
    few = replace(sampled, solution=solution).criteria()
    assert few["pareto_k_limit"] == 0.5  # 1 - 1 / log10(100)
    assert (few["pareto_k_above_limit"] > 0) == (few["pareto_k_max"] > 0.5)
    assert (few["pareto_k_above_0.7"] > 0) == (few["pareto_k_max"] > 0.7)
    assert sampled.criteria()["pareto_k_limit"] == 0.667  # 1,000 of its draws are used
