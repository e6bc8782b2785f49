"""Saved fits and the cache."""

import json
import zipfile

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.api import running
from irtmagic.storage.archive import read_archive


def exam():
    """Keyed answers with IDs, a group, a blank and an item that everyone gets right."""
    scores = irt.datasets.ecpe().responses.iloc[:120, 9:18]
    answers = scores.map(lambda right: "A" if right else "B").assign(E99="A")
    answers.iloc[2, 3] = None
    answers.insert(0, "id", [f"{n:04}" for n in range(120)])
    return answers.assign(group=pd.Categorical(np.tile(["x", "y"], 60)))


def survey():
    return irt.datasets.aggression().responses.iloc[:150, 8:16] + 1


KEYED = {"key": {name: "A" for name in exam() if name.startswith("E")}}
TWO = "f: 1-5\ng: 4-8\ncorrelate: all"
FITS = {
    "nuts": lambda: irt.fit_qmatrix(
        exam(),
        TWO,
        family="3pl",
        k=1,
        priors={"a": dist.Weibull(1.0, 2.0)},
        draws=20,
        seed=5,
        **KEYED,
    ),
    "graded": lambda: irt.fit_qmatrix(
        survey(), TWO, family="graded", method="ml", priors={"a": "HalfNormal(2)"}
    ),
    "1pl": lambda: irt.fit_qmatrix(survey(), TWO, family="1pl", method="ml"),
    "fmp-auto": lambda: irt.fit_fmp(survey(), "auto", max_k=1),
    "fmp-fixed": lambda: irt.fit_fmp(survey(), 1, method="fixed"),
    "fmp-nuts": lambda: irt.fit_fmp(exam(), 1, method="nuts", asymptotes="both", draws=20, **KEYED),
}


SINCE_VERSION_2 = {
    "mixed": lambda: irt.fit_qmatrix(
        survey(),
        "f: 1*1 s*2 s*3 4; g: 4-6; h: 6-8; correlate: f*g, f*h; 5: k=1; b[1] ~ Normal(0, 3)",
        family={"1-2": "nominal", "3-5": "graded", "6-8": "rating"},
        draws=20,
    ),
    "options": lambda: irt.fit_qmatrix(survey(), key="1" * 8, family="nominal", method="ml"),
    "fmp-graded": lambda: irt.fit_fmp(survey(), [0, 1] * 4, family="graded", text="1 3: omega=s"),
}


@pytest.fixture(scope="module", params=FITS | SINCE_VERSION_2)
def fit(request):
    return (FITS | SINCE_VERSION_2)[request.param]()


def answers_to(fit):
    return exam() if "E10" in fit.items.index else survey()


def test_a_loaded_fit_does_what_the_original_did(fit, tmp_path):
    fit.save(tmp_path / "fit.irt")
    loaded = irt.load(tmp_path / "fit.irt")
    assert loaded._repr_html_() == fit._repr_html_()
    new = answers_to(fit)[:3]
    asks = [
        lambda f: f.summary(),
        lambda f: f.scores(),
        lambda f: f.scores(new),
        lambda f: f.data.item_statistics(),
        lambda f: f.item_fit(),
        lambda f: f.evidence(),
        lambda f: f.parameters,
    ]
    asks += [lambda f: f.criteria().to_frame()] * (fit.method == "nuts")
    for ask in asks:
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))


def test_parameters_can_be_shared_without_any_person(fit, tmp_path):
    fit.save(tmp_path / "items.irt", responses=False)
    with zipfile.ZipFile(tmp_path / "items.irt") as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if ".npy" in name]
        assert b'"0007"' not in archive.read("irtmagic.json")
    assert all(len(fit.data.scores) not in array.shape for array in arrays)
    shared = irt.load(tmp_path / "items.irt")
    new = answers_to(fit)[:3]
    pd.testing.assert_frame_equal(shared.scores(new), fit.scores(new))
    pd.testing.assert_frame_equal(shared.summary(), fit.summary())
    pd.testing.assert_frame_equal(shared.items, fit.items)
    assert "not in this file" in repr(shared)
    with pytest.raises(irt.DataError, match="without its responses"):
        shared.scores()


@pytest.mark.parametrize("name", [*FITS, "no-responses"])
def test_files_of_version_1_still_open(fixtures, name):
    """These files are never written again: they hold later releases to what this one saved."""
    expected = json.loads((fixtures / "saved" / "version-1.json").read_text())[name]
    loaded = irt.load(fixtures / "saved" / f"{name}.irt")
    scores = loaded.scores(survey()) if name == "no-responses" else loaded.scores()
    found = loaded.summary()["estimate"][list(expected["estimates"])]
    np.testing.assert_allclose(found, list(expected["estimates"].values()), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(scores.iloc[:5, 0], expected["scores"], atol=0.02)
    assert list(map(str, scores.index[:5])) == expected["ids"]


LATER_FILES = [f"version-1/{name}" for name in ("chosen-pairs", "polynomials")]
LATER_FILES += [
    f"version-2/{name}" for name in (*SINCE_VERSION_2, "fmp-fixed", "fmp-nuts", "no-responses")
]
LATER_FILES += ["version-2/groups", "version-2/groups-nuts"]
LATER_FILES += ["version-2/covariates", "version-2/flexible", "version-2/fixed-items"]
LATER_FILES += ["version-2/rotated", "version-2/rotated-nuts"]
LATER_FILES += ["version-2/skills", "version-2/skills-nuts"]


@pytest.mark.parametrize("name", LATER_FILES)
def test_later_files_open_with_the_same_numbers(fixtures, name):
    """As above. Beside each file are the numbers that the code which wrote it gave."""
    loaded = irt.load(fixtures / "saved" / f"{name}.irt")
    expected = json.loads((fixtures / "saved" / f"{name}.json").read_text())
    summary = loaded.summary()
    assert list(summary.index) == expected["names"]
    np.testing.assert_allclose(summary["estimate"], expected["estimates"], rtol=1e-7, atol=1e-9)
    errors = np.array(expected["errors"], dtype=float)
    np.testing.assert_allclose(summary.iloc[:, 1], errors, rtol=0.01)
    answers = irt.datasets.aggression().responses if "version-1" in name else answers_to(loaded)
    theirs = {"group": [*"FMFMF"]} if loaded.items.index.nlevels > 1 else {}
    scores = loaded.scores(answers[list(loaded.items.index.unique("item"))][:5], **theirs)
    sampled = len(loaded.traits) > 1  # the recorded scores then have Monte Carlo error
    np.testing.assert_allclose(
        scores.iloc[:, 0], expected["scores"], atol=0.03 if sampled else 1e-3
    )


def test_files_hold_named_parameters_on_their_natural_scale(tmp_path):
    fit = FITS["graded"]()
    fit.save(tmp_path / "fit.irt")
    (group,) = read_archive(tmp_path / "fit.irt")["groups"]
    np.testing.assert_array_equal(group["items"]["a"], fit.items[["a_f", "a_g"]])
    np.testing.assert_array_equal(group["items"]["b"], fit.items[["b1", "b2"]])
    np.testing.assert_allclose(group["population"]["correlation"], fit.correlation)


def test_bad_files_are_explained(fixtures, tmp_path):
    good = (fixtures / "saved" / "1pl.irt").read_bytes()
    flipped = bytearray(good)
    flipped[100] ^= 0xFF
    for content in good[: len(good) // 2], b"", b"a,b\n1,0\n", bytes(flipped):
        (tmp_path / "bad.irt").write_bytes(content)
        with pytest.raises(irt.DataError, match="not a fit that irtmagic saved, or it is damaged"):
            irt.load(tmp_path / "bad.irt")
    with zipfile.ZipFile(tmp_path / "new.irt", "w") as archive:
        archive.writestr(
            "irtmagic.json", '{"format": "irtmagic fit", "version": 99, "written_by": "7.0"}'
        )
    with pytest.raises(irt.DataError, match=r"newer irtmagic \(7.0\)"):
        irt.load(tmp_path / "new.irt")
    with pytest.raises(irt.DataError, match="cannot open"):
        irt.load(tmp_path / "absent.irt")


@pytest.mark.parametrize(
    "own",
    [
        dist.TruncatedCauchy(low=-9.0),
        dist.TransformedDistribution(dist.Normal(), dist.transforms.AffineTransform(0, 2)),
    ],
)
def test_a_failed_save_keeps_the_old_file(tmp_path, own):
    fit = irt.fit_qmatrix(survey(), method="ml", priors={"b": own})
    (tmp_path / "fit.irt").write_text("kept")
    with pytest.raises(irt.SpecError, match="cannot be saved"):
        fit.save(tmp_path / "fit.irt")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_the_cache_refits_only_when_something_changes(tmp_path, monkeypatch):
    calls, real_fit = [], running.fit_model
    monkeypatch.setattr(running, "fit_model", lambda *a, **k: calls.append(1) or real_fit(*a, **k))

    def fit(data=None, **options):
        return irt.fit_qmatrix(
            survey() if data is None else data, method="ml", cache=tmp_path, **options
        )

    first, renamed = fit(), fit(survey().rename(index="p{}".format))
    assert len(calls) == 1
    assert repr(renamed) == repr(first)
    assert renamed.scores().index[0].startswith("p")
    for file in tmp_path.iterdir():
        file.write_bytes(b"damaged")
    changed = survey()
    changed.iloc[0, 0] = changed.iloc[0, 0] % 3 + 1
    fit(), fit(changed), fit(family="graded"), fit(q=TWO), fit(priors={"b": "Normal(0, 3)"})
    monkeypatch.setattr("irtmagic.storage.cache.__version__", "99")
    fit()
    assert len(calls) == 7


def test_cached_draws_are_the_same_draws(tmp_path):
    first, second = (
        irt.fit_fmp(survey(), method="nuts", draws=20, cache=tmp_path) for _ in range(2)
    )
    np.testing.assert_array_equal(first.draws["b"], second.draws["b"])
    assert len(list(tmp_path.iterdir())) == 1


def test_typed_answers_stay_out_of_shared_parameters(tmp_path):
    answers = exam().filter(like="E1").replace({"A": "Paris", "B": "Rome"})
    answers.iloc[0, 0] = "call me on 555 0100"
    fit = irt.fit_qmatrix(answers, method="ml", key=dict.fromkeys(answers, "Paris"))
    fit.save(tmp_path / "items.irt", responses=False)
    assert b"call me" not in zipfile.ZipFile(tmp_path / "items.irt").read("irtmagic.json")
    found = irt.load(tmp_path / "items.irt").scores(answers[:4].replace("Rome", "Lyon"))
    pd.testing.assert_frame_equal(found, fit.scores()[:4])
    with pytest.raises(irt.SpecError, match="True or False"):
        fit.save(tmp_path / "items.irt", responses="no")


def test_age_bands_are_saved(tmp_path):
    fit = irt.fit_fmp(survey().assign(group=pd.cut(np.arange(150), 3)))
    fit.save(tmp_path / "fit.irt")
    pd.testing.assert_frame_equal(irt.load(tmp_path / "fit.irt").dif("group"), fit.dif("group"))
