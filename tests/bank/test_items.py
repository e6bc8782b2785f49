import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import irtmagic as irt
from irtmagic import ItemBank
from irtmagic.model.curves import Curves
from irtmagic.model.families.family import ItemTypes
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.model import Model
from irtmagic.spec import q_spec

TABLE_1 = {
    "xi": [[0.49], [-0.87], [-0.54], [0.58, 0.49, -0.05], [0.97, 0.38, -0.15], [0.79, 0.15, -1.2]],
    "omega": [0.25, -0.57, -0.24, -0.41, 0.58, 0.57],
    "alpha": [[], [-0.63], [1.13, -0.40], [], [0.45], [-0.22, -0.59]],
    "tau": [[], [-0.12], [-1.76, -1.14], [], [-1.42], [-1.57, -2.45]],
}


def test_table_1_in_both_directions(guide, six):
    assert_allclose(ItemBank.from_greek(**TABLE_1).bmat, guide["bmat"], atol=1e-9)
    assert_allclose(six.greek["alpha"][[1, 2, 5]], [[-0.63, 0], [1.13, -0.4], [-0.22, -0.59]])
    assert_allclose(six.greek["tau"][:2], [[-np.inf, -np.inf], [-0.12, -np.inf]], atol=1e-8)
    assert_allclose(ItemBank.from_greek(**six.greek).bmat, six.bmat, atol=1e-12)
    assert_array_equal(ItemBank.from_bmat(guide["bmat"].round(2), 4).k, [0, 1, 2, 0, 1, 2])
    one = ItemBank.from_greek(*(rows[5] for rows in TABLE_1.values()))
    assert_allclose(one.probabilities(-1)[0, 0], [0.4118, 0.3800, 0.1849, 0.0233], atol=5e-5)


def test_curves_match_flexmet(guide, six):
    expected = np.nan_to_num(guide["probabilities"])
    assert_allclose(six.probabilities(guide["theta"]), expected, atol=1e-9)
    assert_allclose(six.expected_score(guide["theta"]), expected @ np.arange(4), atol=1e-9)
    assert_allclose(six.information(guide["theta"]), guide["information"], atol=1e-8)


def test_information_with_an_upper_asymptote():
    bank = ItemBank.from_bmat([0, 1.2], c=0.1, d=0.9)
    assert bank.information(0.5).item() == pytest.approx(0.2040, abs=5e-5)  # flexmet: 0.3734


@pytest.mark.parametrize("tvec", [[0, 1], [0, 1, 0, 0, 0, 9]])
def test_steep_items_stay_finite(tvec):
    steep = ItemBank.from_greek([[0], [1, 0, -1]], [5, 5], [[3] * 5] * 2, [[3] * 5] * 2, c=[0.1, 0])
    bank, theta = steep.transform(tvec), [-np.inf, -1e200, -50, 0, 50, 1e200, np.inf]
    assert_allclose(bank.probabilities(theta).sum(axis=2), 1)
    assert_allclose(bank.expected_score(theta)[[0, -1]], [[0.1, 0], [1, 3]], atol=1e-12)
    assert np.isfinite(bank.information(theta)).all()
    for method in ("eap", "ml"):
        assert not bank.score(np.array([[0, 3], [1, 0], [1, 3]]), method).isna().any(axis=None)


def test_simulated_shares_follow_the_curves(six):
    data = six.simulate(np.full(20_000, 0.3), seed=1)
    shares = [np.bincount(data[name], minlength=4) / len(data) for name in six.names]
    assert_allclose(shares, six.probabilities(0.3)[0], atol=0.012)
    assert data.equals(six.simulate(np.full(20_000, 0.3), seed=1))


def test_selection_and_immutability(six):
    assert six["item2":"item4"].names == six[1:4].names == ("item2", "item3", "item4")
    assert six[["item6", 0]].names == ("item6", "item1")
    assert six[six.k == 0].names == ("item1", "item4")
    assert_allclose(six[0].bmat, [[0.49, np.exp(0.25)]])
    assert_allclose(pickle.loads(pickle.dumps(six)).bmat, six.bmat)
    with pytest.raises(ValueError, match="read-only"):
        six.xi[0, 0] = 1


def test_a_fits_slopes_are_folded_into_the_polynomials():
    model = Model(q_spec("one", ["a", "b"]), ItemTypes.of([2, 3]))
    thresholds, polynomial = np.array([[0.3, UNUSED], [-1, 1]]), np.array([[1, 0.2, 0.1]] * 2)
    items, theta = Items(np.array([[0.5], [2]]), thresholds, polynomial), np.linspace(-2, 2, 5)
    expected = Curves(items, theta[None]).probabilities.T
    assert_allclose(ItemBank.of_items(items, model).probabilities(theta), expected, atol=1e-12)
    with pytest.raises(irt.SpecError, match="negative for 'b'"):
        _ = ItemBank.of_items(Items(np.array([[1.0], [-0.1]]), thresholds), model).bmat


def test_files_round_trip_and_names_stay_text(six, tmp_path):
    names = ["=1+1", "007", "<b>x</b>", "$a$", "a,b", "'-q"]
    bank = ItemBank.from_bmat(six.bmat, 4, c={"007": 0.2}, names=names)
    bank.write_bmat(tmp_path / "bank.csv")
    assert (tmp_path / "bank.csv").read_text().splitlines()[1].startswith("'=1+1,0.49,NA,NA,")
    back = ItemBank.from_bmat(tmp_path / "bank.csv")
    pd.testing.assert_frame_equal(back.to_frame(), bank.to_frame())
    assert "<b>" not in bank._repr_html_() and "<b>x</b>" in repr(bank)


def test_an_unnamed_matrix_from_r(tmp_path):
    text = '"","V1","V2","V3"\n"1",0.5,NA,1.2\n"2",0.1,-0.4,0.8\n'
    (tmp_path / "b.csv").write_text(text)
    bank = ItemBank.from_bmat(tmp_path / "b.csv", maxncat=3)
    assert bank.names == ("item1", "item2")
    assert_allclose(bank.bmat, [[0.5, np.nan, 1.2], [0.1, -0.4, 0.8]])


def test_mirt_items_have_mirts_curves(fixtures):
    bank = ItemBank.from_mirt(fixtures / "mirt_items.csv")
    ours = bank.probabilities([-1.5, 0, 0.5, 2])[:, np.arange(4) < bank.categories[:, None]]
    assert_allclose(ours, pd.read_csv(fixtures / "mirt_probabilities.csv"), atol=1e-10)


@pytest.mark.parametrize(
    ("read", "row"),
    [
        (ItemBank.from_abcd, {"a": 2, "b": 0.5, "c": 0.2}),
        (ItemBank.from_mirt, {"a": 2, "b": 0.5, "g": 0.2, "u": 1}),
        (ItemBank.from_ltm, {"Gussng": 0.2, "Dffclt": 0.5, "Dscrmn": 2}),
        (ItemBank.from_ltm, {"c.i": 0.2, "beta.1i": -1, "beta.2i": 2}),
        (ItemBank.from_tam, {"item": "q", "guess": 0.2, "AXsi_.Cat1": 1, "B.Cat1.Dim1": 2}),
    ],
)
def test_one_3pl_item_in_each_dialect(read, row):
    bank = read(pd.DataFrame([row], index=["q"]))
    assert bank.names == ("q",)
    assert bank.expected_score(1).item() == pytest.approx(0.2 + 0.8 * expit(2 * (1 - 0.5)))


@pytest.mark.parametrize(
    ("read", "row"),
    [
        (partial(ItemBank.from_abcd, family="gpcm"), {"a": 2, "b1": -1, "b2": 0.5}),
        (partial(ItemBank.from_ltm, irt_param=True), {"Catgr.1": -1, "Catgr.2": 0.5, "Dscrmn": 2}),
        (
            ItemBank.from_tam,
            {"AXsi_.Cat1": -2, "AXsi_.Cat2": -1, "B.Cat1.Dim1": 2, "B.Cat2.Dim1": 4},
        ),
    ],
)
def test_one_partial_credit_item_in_each_dialect(read, row):
    assert_allclose(read(pd.DataFrame([row])).probabilities(1)[0, 0], softmax([0, 4, 5]))


def test_random_banks_follow_their_priors():
    greek = ItemBank.random(500, k=1, seed=1).greek
    moments = [(greek[name].mean(), greek[name].std()) for name in greek]
    assert_allclose(moments, [(0, 1), (-0.5, 1), (0, 0.5), (-3, 0.5)], atol=0.12)
    bank = ItemBank.random(3, [0, 2, 1], [2, 4, 2], priors="c ~ Uniform(0.1, 0.2)", seed=1)
    assert (bank.k.tolist(), bank.categories.tolist()) == ([0, 2, 1], [2, 4, 2])
    assert_allclose(bank.c, [0.15, 0, 0.15], atol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda six: ItemBank.from_bmat([[0, 1, 0, 0], [0, 1, 2, 1]]), "monotone for 'item2'"),
        (lambda six: ItemBank.from_bmat(six.bmat), "maxncat"),
        (lambda six: ItemBank.from_bmat(six.bmat, 3), "odd number"),
        (lambda six: ItemBank.from_bmat(six.bmat, 4, c=0.2), "Only binary"),
        (lambda six: ItemBank.from_bmat([0, 1], c=0.6, d=0.5), "impossible"),
        (lambda six: ItemBank.from_bmat([[0, 1], [0]]), "equal length"),
        (lambda six: ItemBank.from_bmat(pd.DataFrame({"a": [1], "b": [1]})), "from_abcd"),
        (lambda six: ItemBank.from_greek(0, 0, [1, 2], [1]), "pairs"),
        (lambda six: ItemBank.from_mirt(pd.DataFrame({"a1": [1], "d1": 1, "d2": 0})), "graded"),
        (lambda six: ItemBank.random(3, k=-1), "whole number"),
        (lambda six: six["itme2"], "Did you mean 'item2'"),
        (lambda six: six[[0, 0]], "twice"),
        (lambda six: six.probabilities([np.nan]), "none missing"),
        (lambda six: six.plot("info"), "there are 'curves'"),
    ],
)
def test_bad_input(six, call, message):
    with pytest.raises((irt.SpecError, irt.DataError), match=message):
        call(six)


def test_plots_draw_the_banks_curves(six):
    panels = six.plot().axes
    assert [len(panel.lines) for panel in panels] == [1, 1, 1, 4, 4, 4]
    theta, curve = panels[5].lines[2].get_data()
    assert_allclose(curve, six.probabilities(theta)[:, 5, 2])
    assert_allclose(six.plot("test").axes[1].lines[0].get_ydata(), six.information(theta).sum(1))
    assert len(irt.prior_predictive(seed=1).axes[0].lines) == 20
    assert six[:2].renamed([r"$\bad$", "_x"]).plot("information")._repr_png_()[0][1:4] == b"PNG"
