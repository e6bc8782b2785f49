"""Finding Q from the magic's line, and in the editor."""

import numpy as np
import pytest

import irtmagic as irt

TRUE = "f: 1-4; g: 5-8"


@pytest.fixture(scope="module")
def truth():
    return irt.simulate(TRUE, 1000, items=8, a=(1.5, 2), b=(-1, 1), mdisc=None, correlation=0.3)


def suggested(editor, traits):
    editor._on_message({"do": "suggest", "traits": traits})
    assert editor._job.finished.wait(60)


def test_suggest_q_fills_a_blank_grid_whatever_the_family(run, truth):
    editor = run("%qmatrix answers --interactive --family 1pl", answers=truth.responses)
    suggested(editor, 9)
    assert "at most 4 traits" in editor.notice
    suggested(editor, None)
    assert sorted(map(tuple, editor.q.T.to_numpy())) == sorted(map(tuple, truth.q.T.to_numpy()))
    assert editor.advice["summary"].startswith("Suggested 2 traits")
    assert run(editor.cell).bic == pytest.approx(editor.fit.bic)
    assert editor.fit.spec.correlated
    editor.close()


def test_the_magic_explores(run, truth):
    run("%qmatrix answers --explore 1-2 --rotation varimax -o found", answers=truth.responses)
    expected = irt.explore(truth.responses, [1, 2], "varimax")[2].loadings
    np.testing.assert_allclose(run("found[2].loadings"), expected)
    assert list(run("%qmatrix --items item1-item5 --explore answers")) == [1, 2]
    assert run(f"%%qmatrix answers --explore 2\n{TRUE}")[2].traits == ("f", "g")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--explore many", "numbers of traits"),
        ("--rotation geomin", "goes with --explore"),
        ("--explore --method nuts", "takes no 'method'"),
        ("--explore --interactive", "press Suggest Q"),
        ("--explore 2 --q one --rotation geomin", "not both"),
    ],
)
def test_flags_that_do_not_go_with_exploring_say_why(run, flags, message):
    with pytest.raises(irt.SpecError, match=message):
        run(f"%qmatrix scores {flags}")
