"""The points, legends and names of plots."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from pytest import approx
from scipy.special import expit

import irtmagic as irt

LONG = [f"reading_comprehension_passage_one_item{number:02}" for number in range(12)]


def points(fit, item):
    """Theta, the observed proportion and the expected one, as they are drawn."""
    _, seen, expected = fit.plot("curves", item).axes[0].lines
    table = np.array([*seen.get_data(), expected.get_ydata()])
    return table[:, np.isfinite(table[0])]


def simulated(persons, items, traits=1):
    rng = np.random.default_rng(0)
    theta = rng.normal(size=(persons, traits))[:, np.arange(items) % traits]
    return (rng.logistic(size=theta.shape) < 1.5 * theta - np.linspace(-1, 1, items)).astype(float)


def test_points_are_those_of_the_other_items():
    answers = irt.datasets.ecpe().responses.iloc[:, :5]
    fit = irt.fit_fmp(answers, progress=False)
    rest, nodes = answers.drop(columns="E3"), np.linspace(-7, 7, 281)
    chances = expit(fit.items[["xi1"]].to_numpy() + fit.items[["b1"]].to_numpy() * nodes)
    each = np.where(
        rest.to_numpy(bool)[..., None], *(np.delete(p, 2, 0) for p in (chances, 1 - chances))
    )
    weights = each.prod(axis=1) * np.exp(-(nodes**2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    persons = pd.DataFrame({"theta": weights @ nodes, "y": answers["E3"].to_numpy(float)})
    persons["expected"] = weights @ chances[2]
    groups = np.maximum(rest.sum(axis=1).to_numpy(int), 1)  # under 2% score 0
    assert points(fit, "E3") == approx(persons.groupby(groups).mean().to_numpy().T, abs=1e-6)


def test_points_do_not_follow_the_curve():
    answers = irt.datasets.ecpe().responses.iloc[:, 6:18]
    line, wiggly = (points(irt.fit_fmp(answers, {"E12": k}, progress=False), "E12") for k in (0, 2))
    assert list(line[1]) == list(wiggly[1]) and abs(line[2] - wiggly[2]).max() > 0.005


@pytest.mark.parametrize("traits", [1, 2])
@pytest.mark.parametrize("adaptive", [False, True])
def test_a_true_model_expects_its_points(traits, adaptive):
    scores = simulated(20_000, 10, traits)
    if adaptive:
        high = scores[:, :4].sum(axis=1) > 2
        scores[high, 4:6] = scores[~high, 8:] = np.nan
    q = (np.arange(10)[:, None] % traits == np.arange(traits)).astype(int)
    fit = irt.fit_qmatrix(scores, q, method="ml", progress=False)
    for item in "item1", "item6":
        theta, seen, expected = points(fit, item)
        assert seen == approx(expected, abs=0.04) and np.ptp(seen) > 0.4 and np.ptp(theta) > 1.5


def test_each_curve_has_its_own_key():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(500, 1)) + rng.logistic(size=(500, 5))
    scores = np.digitize(latent, np.linspace(-2.5, 2.5, 9))
    scores[:, 0] = latent[:, 0] > 0
    figure = irt.fit_qmatrix(scores, family="graded", method="ml", progress=False).plot()
    (legend,) = figure.legends
    keys = zip(legend.legend_handles, legend.texts, strict=True)
    names = {to_hex(line.get_color()): text.get_text() for line, text in keys}
    binary, ordered = (
        [names[to_hex(line.get_color())] for line in panel.lines[::3]] for panel in figure.axes[:2]
    )
    assert binary == ["1\n(binary item)"] and ordered == list("0123456789")


@pytest.mark.parametrize("kind", ["curves", "q", "difficulty", "local_dependence"])
def test_long_names_are_whole_and_apart(kind):
    fit = irt.fit_qmatrix(pd.DataFrame(simulated(200, 12), columns=LONG), method="ml")
    figure = fit.plot(kind)
    FigureCanvasAgg(figure).draw()
    texts = [
        text
        for panel in figure.axes
        for text in (panel.title, *panel.get_xticklabels(), *panel.get_yticklabels())
        if text.get_text().startswith("reading")
    ]
    assert {text.get_text().replace("\n", "") for text in texts} == set(LONG)
    boxes = [text.get_window_extent() for text in texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert figure.axes[0].bbox.height > 0.8 * figure.dpi
