"""A link through chosen anchors, with those that have drifted named."""

import numpy as np
import pytest

import irtmagic as irt

SLOPES, DIFFICULTIES = np.linspace(0.8, 1.6, 10), np.resize([-1.2, 0.3, 1, -0.4], 10)


def bank(drift=(), unit=1.0, origin=0.0):
    """The items on ``origin + unit * theta``, the first ones having become easier by `drift`."""
    difficulties = origin + unit * (DIFFICULTIES - np.pad(drift, (0, 10 - len(drift))))
    return irt.ItemBank.from_bmat(np.c_[-difficulties * SLOPES / unit, SLOPES / unit])


@pytest.mark.parametrize("method", ["stocking-lord", "haebara"])
def test_drifted_anchors_are_named_and_can_be_left_out(method):
    first, second = bank(), bank([0.6, 1, 0.8], 1.3, -0.5)
    dragged = irt.link(first, second, method=method)
    assert dragged.drifted == ("item2", "item3", "item1")
    assert "Drifted: 'item2', 'item3' and 'item1'" in repr(dragged)
    assert abs(dragged.tvec[0] + 0.5) > 0.15
    for anchors in "stable", "item4-item10":
        link = irt.link(first, second, anchors=anchors, method=method)
        assert link.tvec == pytest.approx([-0.5, 1.3], abs=1e-5)
        assert link.anchors == first.names[3:]
        assert (link.rimse > 0.01).tolist() == [True] * 3 + [False] * 7


def test_noise_in_every_item_is_no_drift():
    assert irt.link(bank(), bank(np.resize([0.4, -0.4], 10))).drifted == ()
    assert irt.link(bank(), bank([0.1])).drifted == ()


@pytest.mark.parametrize(
    ("anchors", "message"),
    [(["item1", "item9"], "'item9', which only one"), ([], "no item"), ("itme1", "Did you mean")],
)
def test_anchors_are_common_items(anchors, message):
    with pytest.raises(ValueError, match=message):
        irt.link(bank(), bank()[:5], anchors=anchors)


@pytest.mark.parametrize("method", ["stocking-lord", "haebara"])
def test_a_category_that_one_sample_lacks_joins_its_neighbour(method):
    """A graded item keeps its other thresholds when two categories merge, so the link is exact."""
    thresholds = np.array([[-1.0, 0, 1, 2], [-0.5, 0.5, 1.2, 2.5], [-1.5, -0.2, 0.8, 1.9]])
    slopes, ends, names = np.array([[1.5], [2], [1.2]]), np.tile([0.0, 1], (3, 1)), ("u", "v", "w")
    fewer = np.where([[0, 0, 0, 1], [0] * 4, [0] * 4], np.nan, 0.4 + 0.8 * thresholds)
    first = irt.ItemBank.of(names, -slopes * thresholds, slopes, ends, ["graded"] * 3)
    second = irt.ItemBank.of(names, -slopes / 0.8 * fewer, slopes / 0.8, ends, ["graded"] * 3)
    link = irt.link(first, second, method=method)
    assert link.tvec == pytest.approx([0.4, 0.8], abs=1e-5) and link.rimse.max() < 1e-5
    assert "categories that both have: 'u'" in repr(link)


def test_the_merged_bank_scores_the_takers_of_either_form():
    link = irt.link(bank()[:7], bank((), 1.3, -0.5)[3:])
    theta, answers = np.linspace(-3, 3, 7), bank().simulate(np.linspace(-2, 2, 20), seed=0)
    assert link.merged.names == bank().names
    assert link.merged.probabilities(theta) == pytest.approx(bank().probabilities(theta), abs=1e-5)
    assert link.merged.score(answers).theta.to_numpy() == pytest.approx(
        bank().score(answers).theta.to_numpy(), abs=1e-4
    )


@pytest.mark.parametrize("lacking", [(1, 4), (2, 3), (1, 2)], ids=["ends", "inner", "lowest"])
def test_two_samples_that_used_other_categories_are_linked(lacking):
    rng, banks = np.random.default_rng(0), []
    for mean, unused in zip((0, 0.5), lacking, strict=True):
        latent = 2 * rng.normal(mean, 1, (2000, 1)) + rng.logistic(size=(2000, 6))
        answers = 1 + np.digitize(latent, [-4, -1, 1, 4])
        answers[answers[:, 0] == unused, 0] += 1
        banks.append(irt.fit_qmatrix(answers, family="graded", method="ml", progress=False).bank)
    link = irt.link(*banks)
    assert link.inverse([0, 1]) == pytest.approx([0.5, 1.5], abs=0.12)
    assert "both have: 'item1'" in repr(link)
