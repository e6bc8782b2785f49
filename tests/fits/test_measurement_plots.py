"""The Wright map, the test's curves and the option curves draw the right numbers."""

import numpy as np
import pytest

import irtmagic as irt


def ml(data, q=None, **options):
    return irt.fit_qmatrix(data, q, method="ml", progress=False, **options)


@pytest.fixture(scope="module")
def survey():
    return irt.datasets.aggression()


@pytest.fixture(scope="module")
def letters(ecpe):
    right = ecpe.responses.iloc[:600, :8]
    wrong = np.random.default_rng(1).integers(2, 4, right.shape)
    return right.where(right == 1, wrong).map(" ABC".__getitem__)


@pytest.fixture(scope="module")
def grouped(survey):
    return ml(survey.responses.iloc[:, :4], group=survey.persons.gender)


def marks(figure):
    """By item, the locations on a Wright map."""
    panel = figure.axes[1]
    points = np.vstack([line.get_xydata() for line in panel.lines])
    names = [label.get_text() for label in panel.get_xticklabels()]
    return {name: points[points[:, 0] == place, 1] for place, name in enumerate(names)}


@pytest.mark.parametrize("family", ["gpcm", "graded", "rating", "nominal"])
def test_the_test_curves_and_the_map_follow_the_probabilities(survey, family):
    fit = ml(survey.responses.iloc[:, :6], family=family)
    (theta, information), (_, error), (_, expected) = (
        panel.lines[0].get_data() for panel in fit.plot("test").axes
    )
    p, beside = (fit.curves(theta + step).probability for step in (0, 1e-6))
    fisher = ((beside.to_numpy() - p) / 1e-6) ** 2 / p
    assert information == pytest.approx(fisher.groupby("theta").sum().to_numpy(), rel=1e-4)
    assert error == pytest.approx(information**-0.5)
    points = p * p.index.get_level_values("score")
    assert expected == pytest.approx(points.groupby("theta").sum().to_numpy())
    for item, (first, second) in marks(fit.plot("wright")).items():
        at = fit.curves([first, second]).probability.xs(item, level="item")
        assert (at[first, 0], at[second, 2]) == pytest.approx((0.5, 0.5), abs=1e-3)


def test_keyed_options_count_as_right_or_wrong(letters):
    fit = ml(letters, key="A" * 7 + "B", family="nominal")
    theta, expected = fit.plot("test", "E1-E3").axes[2].lines[0].get_data()
    right = fit.curves(theta).probability.unstack()[2].unstack()
    assert expected == pytest.approx(right[["E1", "E2", "E3"]].sum(axis=1).to_numpy())
    assert [name for name in marks(fit.plot("wright")) if "falls" in name] == ["E8 (falls)"]

    panel = fit.plot("options", "E8").axes[0]
    assert panel.get_title() == "E8 (key B)"
    assert np.sum([line.get_ydata() for line in panel.lines], axis=0) == pytest.approx(1)
    shares = {line.get_linewidth() > 2: line.get_ydata() for line in panel.lines[:2]}
    assert shares[True].mean() == pytest.approx((letters.E8 == "B").mean(), abs=0.03)


def test_a_guessed_item_is_mapped_at_its_difficulty(ecpe):
    fit = ml(ecpe.responses.iloc[:600, :8], family="3pl")
    for item, (location,) in marks(fit.plot("wright")).items():
        assert location == pytest.approx(fit.items.MDIFF[item], abs=1e-3)


def test_each_trait_has_the_curves_of_its_own_items(survey):
    answers = survey.responses.iloc[:, :8]
    names = list(answers)
    fit = ml(answers, f"f: {' '.join(names[:4])}\ng: {' '.join(names[4:])}\ncorrelate: all")
    information = fit.plot("test").axes[3].lines[0].get_ydata()
    own = [panel.lines[0].get_ydata() for panel in fit.plot("information", names[4:]).axes]
    assert information == pytest.approx(np.sum(own, axis=0), rel=1e-6)
    assert len(fit.plot("wright").axes) == 4


def test_an_item_that_differs_is_drawn_for_each_group(survey):
    answers = survey.responses.iloc[:, :5]
    first, *anchors = answers
    fit = ml(answers, family="graded", group=survey.persons.gender, anchors=anchors)
    figure = fit.plot("curves")
    assert [panel.get_title() for panel in figure.axes] == [
        f"{first} (F)",
        f"{first} (M)",
        *anchors,
    ]
    theta, lowest = figure.axes[1].lines[0].get_data()
    assert lowest == pytest.approx(fit.curves(theta).probability["M", :, first, 0].to_numpy())
    own = fit.items.loc["M", first]
    thresholds = own[["b1", "b2"]].to_numpy(float) / own.a_general
    assert marks(fit.plot("wright"))[f"{first} (M)"] == pytest.approx(thresholds, abs=1e-3)
    assert fit.plot("difficulty").axes[0].lines[0].get_ydata()[1] == pytest.approx(own.b)
    assert len(fit.plot("test").axes[0].lines) == 2
    assert len(fit.plot("q").axes[0].get_yticklabels()) == 6


@pytest.mark.parametrize(
    ("kind", "panel", "x", "y"),
    [
        ("curves", 0, (50, 10), (0, 1)),
        ("information", 0, (50, 10), (0, 0.01)),
        ("test", 1, (50, 10), (0, 10)),
        ("reliability", 0, (50, 10), (0, 10)),
        ("wright", 1, (0, 1), (50, 10)),
        ("discrimination", 0, (0, 1), (0, 0.1)),
        ("difficulty", 1, (0, 1), (50, 10)),
        ("groups", 0, (50, 10), (0, 1)),
        ("dif", 0, (50, 10), (0, 1)),
    ],
)
def test_a_scaled_fit_is_drawn_on_its_scale(grouped, kind, panel, x, y):
    plain, scaled = (fit.plot(kind).axes[panel].lines for fit in (grouped, grouped.scaled(50, 10)))
    origin, unit = np.transpose([x, y])
    before, after = (np.vstack([line.get_xydata() for line in lines]) for lines in (plain, scaled))
    assert after == pytest.approx(origin + unit * before, nan_ok=True)


def test_curves_take_scaled_values(grouped):
    assert grouped.scaled().curves(60).to_numpy() == pytest.approx(grouped.curves(1).to_numpy())


def test_a_flexible_distribution_is_drawn_over_the_scores(survey):
    fit = ml(survey.responses.iloc[:, :6], distribution="flexible").scaled(50, 10)
    panel = fit.plot("persons").axes[0]
    levels, heights = panel.lines[0].get_data()
    persons_a_point = heights / panel.patches[0].get_width()
    assert persons_a_point == pytest.approx(316 * fit.distribution.pdf(levels), rel=1e-6)
