"""Fixed and equal parameters, start values and priors by item."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import irtmagic as irt


def ml(data, q=None, **options):
    return irt.fit_qmatrix(data, q, method="ml", progress=False, **options)


@pytest.fixture(scope="module")
def binary(ecpe):
    return ecpe.responses.iloc[:1000, :12]


@pytest.fixture(scope="module")
def ordered():
    return irt.datasets.aggression().responses.iloc[:, :6].set_axis(list("uvwxyz"), axis=1)


@pytest.mark.parametrize("graded", [False, True])
def test_the_maximum_and_its_errors_are_those_of_a_direct_search(ordered, graded):
    text = "f: 1.5*u s*v s*w x y z; u v: b1=t; w: b2=2; x y: b=same"
    fit = ml(ordered, text, family="graded" if graded else "gpcm")
    table, scores = fit.parameters, fit.data.frame.to_numpy()
    free, numbers = table.free.to_numpy(), table.number.to_numpy()

    def loss(parameters):
        cells = np.where(free, parameters[numbers - 1], table.value).reshape(6, 3)
        return -brute_force.log_likelihood(
            scores, cells[:, :1], cells[:, 1:], np.eye(1), points=61, graded=graded
        )

    ours = table[free].groupby("number").value.first().to_numpy()
    assert len(ours) == fit.n_parameters == 12
    best = minimize(loss, ours + 0.1)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.01)
    np.testing.assert_allclose(ours, best.x, atol=0.01)
    steps = 1e-3 * np.eye(12)
    hessian = [
        [
            loss(ours + a + b) - loss(ours + a - b) - loss(ours - a + b) + loss(ours - a - b)
            for a in steps
        ]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))
    summary, number = fit.summary(), table.set_index(["item", "name"]).number
    for row, cell in {
        "a[w, f]": ("w", "a"),
        "steps[v, 1]": ("v", "b1"),
        "steps[y, 2]": ("y", "b2"),
    }.items():
        assert summary.se[row] == pytest.approx(errors[number[cell] - 1], rel=0.01)
    assert "a[u, f]" not in summary.index and fit.items.a_f["u"] == 1.5
    assert "2 parameters fixed; 8 parameters held equal in 4 sets" in repr(fit)
    assert "do not exist" not in repr(fit)


def test_equal_slopes_are_the_1pl(binary):
    rasch = ml(binary, family="1pl")
    for fit in ml(binary, "general: s*all"), irt.fit_fmp(binary, text="all: omega=s"):
        assert fit.log_likelihood == pytest.approx(rasch.log_likelihood, abs=0.001)
        assert fit.n_parameters == 13
    slope = rasch.items.a_general.iloc[0]
    for fit in (
        ml(binary, f"f: {slope}*all"),
        irt.fit_fmp(binary, text=f"all: omega={np.log(slope)}"),
    ):
        assert fit.log_likelihood == pytest.approx(rasch.log_likelihood, abs=0.001)
        assert fit.n_parameters == 12


def test_the_three_syntaxes_agree(binary):
    texts = [
        "f: 1.2*E1 s*E2-E4 E5-E12\nE5: b=-2",
        "f =~ 1.2*E1 + s*E2 + s*E3 + t*E4 + "
        + " + ".join(binary.columns[4:])
        + "\ns == t\nE5 | -2*t1",
        "f = 1-12\nCONSTRAIN = (2-4, a1)\nSTART = (1, a1, 1.2), (5, d, 2)\nFIXED = (1, a1), (5, d)",
    ]
    ours, *others = (ml(binary, text) for text in texts)
    assert (ours.items.a_f["E1"], ours.items.b["E5"], ours.n_parameters) == (1.2, -2, 20)
    for other in *others, ml(binary, str(ours.spec)):
        pd.testing.assert_frame_equal(other.items, ours.items)


def test_a_fixed_slope_sets_the_traits_direction(binary):
    up, down = (ml(binary, f"f: {value}*E1 E2-E12") for value in (0.8, -0.8))
    assert down.log_likelihood == pytest.approx(up.log_likelihood, abs=0.001)
    np.testing.assert_allclose(down.items.a_f, -up.items.a_f, atol=0.005)


def test_constraints_can_identify(binary):
    with pytest.raises(irt.SpecError, match="cannot identify"):
        ml(binary, "f: all; g: E3 E12")
    assert ml(binary, "f: all; g: s*E3 s*E12").n_parameters == 25
    assert not ml(binary, "f: all; g: 0*E1 E2-E12").items.a_g.isna().any()


def test_fixed_guessing(binary):
    fit = ml(binary, "one; all: family=3pl; E1-E6: c=0.2; E7-E12: c=g")
    assert (fit.items.c[:6] == 0.2).all() and fit.items.c[6:].nunique() == 1
    assert fit.n_parameters == 25 and fit.converged


def test_a_prior_by_item_moves_only_its_items(binary):
    plain, fit = ml(binary), ml(binary, priors={"a[E1-E3]": "LogNormal(0.7, 0.01)"})
    np.testing.assert_allclose(fit.items.a_general[:3], np.exp(0.7), atol=0.03)
    assert (
        fit.parameters.query("name == 'a'").prior.tolist()
        == ["LogNormal(0.7, 0.01)"] * 3 + [""] * 9
    )
    np.testing.assert_allclose(fit.items.b[3:], plain.items.b[3:], atol=0.15)
    assert "a[E1, E2, E3] ~ LogNormal(0.7, 0.01)" in repr(fit) and "The priors on a move" in repr(
        fit
    )


def test_the_sampler_keeps_the_constraints(ordered):
    text = "f: 1.5*u s*v s*w x y z; u v: b1=t; w: b2=2; b[z] ~ Normal(0, 0.3)"
    fit = irt.fit_qmatrix(ordered, text, family="graded", progress=False)
    a, steps = fit.draws["a"][..., 0], fit.draws["steps"]
    assert fit.converged and (np.diff(steps) > 0).all()
    assert (
        (a[..., 0] == 1.5).all()
        and (a[..., 1] == a[..., 2]).all()
        and (steps[..., 2, 1] == 2).all()
    )
    mode = ml(ordered, text, family="graded")
    np.testing.assert_allclose(fit.items.b, mode.items.b, atol=0.12)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("f: 1*u v-z\nu: a=2", 2, r"a of 'u' is fixed at 1 already \(line 1\)"),
        ("f: s*u s*v w-z\nu: a=1\nv: a=2", 3, "equal to that of 'u', which is fixed at 1"),
        ("f: s*u v-z\nv: b1=s", 2, "would make b equal to a"),
        ("f: s*u s*v w-z\na[u] ~ N(1, 1)\na[v] ~ N(2, 1)", 3, "has the prior Normal"),
        ("f: 1*u v-z\na[u] ~ N(1, 1)", 2, "a prior has no effect"),
        ("f: all\nu: b3=0", 2, "there is no b3 in 'u'"),
        ("f: all\nu: c=0.2", 2, "there is no c in 'u'"),
        ("f: all\nu: a=0", 2, "measures no trait"),
        ("f: all\nu: family=graded, b1=1\nu: b2=0", 3, "must ascend"),
        ("f: all\nu: family=graded\nu: b1=t, b2=t", 3, "must ascend"),
        ("f: all\nall: a=1\nall: b=0", 3, "nothing to fit"),
        ("f: all\ng: u-x\nu: a_g=0\nv: a_g=0\nz: a=1", 4, "unidentified: the trait 'g' has only 2"),
        ("F = 1-6\nCONSTRAIN = (1-2, d2)", 2, "sums of steps"),
    ],
)
@pytest.mark.parametrize("method", ["ml", "nuts"])
def test_impossible_constraints_are_refused_with_their_line(ordered, text, line, message, method):
    with pytest.raises(irt.SpecError, match=f"(?s)^line {line}: .*{message}.*\\^"):
        irt.fit_qmatrix(ordered, text, method=method)


@pytest.mark.parametrize(
    "text", ["f: start(0)*all", "f: start(50)*E1 E2-E12", "one; E1: b=start(99)"]
)
def test_a_poor_start_still_finds_the_maximum(binary, text):
    assert ml(binary, text).log_likelihood == pytest.approx(ml(binary).log_likelihood, abs=0.01)


def test_a_fixed_slope_against_the_data(binary):
    turned = binary.assign(E1=1 - binary.E1)
    assert (ml(turned, "f: 1*E1 E2-E12").items.a_f[1:] < 0).all()
    with pytest.raises(irt.DataError, match=r"'E1' runs against.*leave it out\.$"):
        ml(turned, "f: 1*all")
    with pytest.raises(irt.SpecError, match="'E4' is fixed below zero"):
        irt.fit_qmatrix(binary, "f: -1*E4 E1-E3 E5-E12")
    with pytest.raises(irt.SpecError, match="makes the curve a step"):
        ml(binary, "f: 50*E1 E2-E12")


def test_a_fixed_intercept_is_no_stuck_chain(binary):
    assert irt.fit_fmp(binary.iloc[:300, :5], text="E3: xi=0.5", method="nuts").converged


def test_a_fits_spec_and_its_checks_spec_are_the_whole_model(ordered):
    fit = ml(ordered, "f: 1.5*u s*v s*w x-z; u: b1=-1", family="graded", k={"z": 1})
    for spec in fit.spec, str(fit.spec), fit.check_q(progress=False).spec:
        assert ml(ordered, spec).log_likelihood == pytest.approx(fit.log_likelihood)
    assert "Graded" not in repr(ml(ordered, fit.spec, family="gpcm"))
    assert irt.simulate(fit.spec, 10, parameters=fit.items).family == "graded"
