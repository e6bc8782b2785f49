from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.progress import Progress
from irtmagic.studies.replicates import Replicate
from irtmagic.studies.result import Study

EASY = {"a": (0.9, 1.7), "b": (-1, 1), "mdisc": None}
ONE = irt.simulate("one", 300, items=8, **EASY)
TWO = irt.simulate("f: 1-6; g: 6-12", 600, items=12, correlation=0.4, **EASY)
WRONG = "f: 1-5; g: 5-12"


def run(models=ONE, persons=None, replicates=3, **options):
    return irt.recovery_study(models, persons, replicates, **{"method": "ml"} | options)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.raw.estimates, second.raw.estimates, check_exact=True)


@pytest.fixture(scope="module")
def misspecified():
    return run(TWO, replicates=2, fitted={"right": TWO.spec, "wrong": WRONG})


@pytest.fixture
def fits(monkeypatch):
    """The numbers of the replicates that get fitted."""
    made, original = [], Replicate.run
    monkeypatch.setattr(Replicate, "run", lambda job: made.append(job.number) or original(job))
    return made


def test_statistics_against_hand_calculation():
    def result(estimate):
        true, estimate = [1.0, -2.0, 0.0], np.array(estimate)
        columns = {"true": true, "estimate": estimate, "lower": estimate - 1, "upper": estimate + 1}
        table = pd.DataFrame({"parameter": "b", "of": list("xyz"), "switching": False} | columns)
        table.attrs = {"converged": True}
        return table

    estimates = [1.3, -2.0, 0.5], [0.6, -4.0, 0.5]
    study = Study.of({("m", 10, "true", n): result(e) for n, e in enumerate(estimates)})
    found = study.table("rmse", "bias", "avrb", "coverage", "correlation", of="b").iloc[0]
    assert found["rmse", "b"] == pytest.approx((0.125**0.5 + 2**0.5 + 0.5) / 3)
    assert found["bias", "b"] == pytest.approx((-0.05 - 1 + 0.5) / 3)
    assert found["avrb", "b"] == pytest.approx((0.05 + 0.5) / 2)
    assert found["coverage", "b"] == pytest.approx(5 / 6)
    correlations = [np.corrcoef([1, -2, 0], estimate)[0, 1] for estimate in estimates]
    assert found["correlation", "b"] == pytest.approx(np.mean(correlations))


def test_errors_shrink_as_the_root_of_n_and_intervals_cover():
    study = run(persons=[300, 2700], replicates=12, new_persons=True)
    rmse = study.table("rmse").mean(axis=1)
    assert rmse[300] / rmse[2700] == pytest.approx(3, rel=0.25)
    coverage = study.table("coverage", of=["a", "b", "theta"]).mean()
    assert coverage.array == pytest.approx([0.95] * 3, abs=0.04)
    assert study.table("avrb", of="theta").isna().all(axis=None)


def test_a_wrong_q_is_scored_on_the_cells_of_either(misspecified):
    wrong = misspecified.where(fitted="wrong").parameters.droplevel([0, 1, 2])
    lost = TWO.items.at["item6", "a_f"]
    assert wrong.loc[("a_f", "item6"), ["estimate", "rmse", "coverage"]].tolist() == [0, lost, 0]
    assert wrong.at[("a_g", "item5"), "true"] == 0
    assert ("a_g", "item1") not in wrong.index
    bias = misspecified.table("bias", of="correlation").iloc[:, 0]
    assert bias["wrong"] == pytest.approx(-0.4) and abs(bias["right"]) < 0.15


def test_traits_are_matched_by_name_or_else_by_place():
    forms = {"named": "g: 6-12; f: 1-6", "placed": "x: 1-6; y: 6-12", "crossed": "x: 6-12; y: 1-6"}
    table = run(TWO, replicates=1, fitted=forms).table("rmse", of=["a", "theta"])
    assert table.loc["named"].array == pytest.approx(table.loc["placed"].array, abs=0.01)
    assert (table.loc["crossed"] > table.loc["placed"] + 0.3).all()


def test_a_condition_does_not_depend_on_the_others_or_on_the_order():
    alone = run({"one": ONE}, 200)
    with ThreadPoolExecutor(2) as pool:
        among = run({"two": TWO, "one": ONE}, [400, 200], executor=pool)
    found = among.where("one", 200).estimates.reset_index(drop=True)
    pd.testing.assert_frame_equal(found, alone.estimates, check_exact=True)
    assert not alone.estimates.equals(run({"one": ONE}, 200, seed=1).estimates)


def test_two_dask_workers_give_the_same_numbers():
    distributed = pytest.importorskip("distributed")
    designs = [{"models": TWO}, {"method": "nuts", "draws": 30, "replicates": 1}]
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for design in designs:
            assert_same(run(**design, executor=client.get_executor()), run(**design))


def test_an_interrupted_study_resumes(tmp_path, fits):
    class Interrupt(Progress):
        def advance(self, steps):
            if len(fits) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(replicates=4, folder=tmp_path, progress=Interrupt())
    resumed = run(replicates=4, folder=tmp_path)
    assert fits == [1, 2, 3, 4]
    assert resumed.fits["converged"].all()
    assert_same(resumed, run(replicates=4))


def test_a_failed_write_leaves_no_file(tmp_path, monkeypatch):
    def half_written(self, path):
        path.write_text("PAR1")
        raise OSError("the disk is full")

    monkeypatch.setattr(pd.DataFrame, "to_parquet", half_written)
    with pytest.raises(irt.DataError, match="full"):
        run(folder=tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_error_cancels_the_waiting_fits(fits):
    with ThreadPoolExecutor(1) as pool, pytest.raises(irt.SpecError, match="cannot identify"):
        run(replicates=300, fitted="full 2", executor=pool)
    assert len(fits) < 300


def test_another_design_never_reuses_a_replicate(tmp_path, fits):
    designs = [
        {},
        {"seed": 1},
        {"persons": 299},
        {"new_persons": True},
        {"family": "1pl"},
        {"fitted": "f: 1-7"},
        {"priors": "b ~ Normal(0, 2)"},
        {"priors": {"b": dist.Gumbel(0, 2)}},
        {"priors": {"b": dist.Gumbel(0, 3)}},
        {"models": irt.simulate("one", parameters=ONE.items, theta=-ONE.theta)},
        {"models": irt.simulate("one", parameters=ONE.items * 1.01, theta=ONE.theta)},
    ]
    for design in designs * 2:
        run(replicates=1, folder=tmp_path, **design)
    assert len(fits) == len(designs) == len(list(tmp_path.iterdir()))


def test_a_refused_replicate_is_reported_and_the_study_goes_on():
    falling = ONE.items.assign(a_general=[-2.0] + [1.5] * 7)
    truths = {"falling": irt.simulate("one", parameters=falling), "sound": ONE}
    study = run(truths, replicates=1, priors="a ~ HalfNormal(2)")
    assert study.fits["converged"].tolist() == [False, True]
    assert "'item1' runs against" in study.fits["problem"].iloc[0]
    assert study.table("coverage").isna().all(axis=1).tolist() == [True, False]
    assert "1 of 2 fits converged" in repr(study)


def test_a_full_q_is_rotated_to_the_truth():
    truth = irt.simulate("f: 1-4; g: 5-8", 600, items=8, a=(1.5, 2), b=(-1, 1), mdisc=None)
    study = run(truth, None, 1, fitted="full 2", method="nuts", draws=100)
    assert (study.table("correlation", of="a") > 0.9).all(axis=None)
    assert (study.table("coverage", of="theta") > 0.9).all(axis=None)


def test_switching_traits_are_blank_unless_asked_for_raw():
    truth = irt.simulate("f: 1-6; g: 1-6; h: 5-8", 100, items=8, **EASY)
    study = run(truth, None, 1, method="nuts", draws=40)
    blank = [True, True, False] * 2 + [False]
    assert study.table("rmse", of=["a", "theta", "MDISC"]).iloc[0].isna().tolist() == blank
    raw = study.raw.estimates
    assert ((raw["lower"] < raw["estimate"]) & (raw["estimate"] < raw["upper"])).all()
    assert (study.raw.table("coverage", of="theta") > 0.8).all(axis=None)


@pytest.mark.parametrize(
    ("kind", "panels"), [("avrb", 1), ("discrimination", 3), ("difficulty", 3), ("persons", 2)]
)
def test_plots_draw(misspecified, kind, panels):
    figure = misspecified.plot(kind)
    assert len(figure.axes) == panels
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: run(replicates=0), "replicates must be"),
        (lambda study: run(persons=[]), "at least one"),
        (lambda study: run(persons=2.5), "persons must be"),
        (lambda study: run(executor=2), "get_executor"),
        (lambda study: run(fitted="f: 1-20"), "20"),
        (lambda study: study.table("rsme"), "Did you mean 'rmse'"),
        (lambda study: study.table(of="slope"), "no parameter 'slope'"),
        (lambda study: study.where(persons=5), "among '600'"),
        (lambda study: study.plot("box"), "no kind 'box'"),
    ],
)
def test_mistakes_are_explained(misspecified, mistake, message):
    with pytest.raises(irt.SpecError, match=message):
        mistake(misspecified)
