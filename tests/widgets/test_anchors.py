"""The group editor's cell gives the fit that it shows."""

import numpy as np
import pytest

import irtmagic as irt


@pytest.mark.parametrize(
    ("magic", "flags", "body"),
    [
        ("qmatrix", "--reference M --family graded", None),
        ("qmatrix", "--anchors none", "f: 1-4\ng: 5-8"),
        ("fmp", "--k 0", None),
        ("fmp", "", "2: k=1"),
    ],
)
@pytest.mark.parametrize("anchors", ["all", "none", slice(1, 7)])
def test_the_cell_gives_the_same_fit(run, tmp_path, magic, flags, body, anchors):
    survey = irt.datasets.aggression()
    data = survey.responses.iloc[:, :8].add_prefix("it's, ").assign(sex=survey.persons["gender"])
    data.to_csv(tmp_path / "data.csv", index=False)
    line = f'"{tmp_path / "data.csv"}" --group sex --interactive {flags}'
    editor = run(f"%%{magic} {line}\n{body}" if body else f"%{magic} {line}")
    editor.anchors = anchors if isinstance(anchors, str) else list(data)[anchors]
    again = run(editor.cell)
    assert again.n_parameters == editor.fit.n_parameters
    assert again.log_likelihood == pytest.approx(editor.fit.log_likelihood)
    shown = [group["mean"] for group in editor.view["fit"]["traits"][0]["groups"]]
    np.testing.assert_allclose(shown, again.groups.iloc[:, 1])


def test_anchors_that_link_nothing_are_explained(ecpe):
    editor = irt.GroupEditor(ecpe.responses[:600], [0, 1] * 300, q="f: E1-E14\ng: E15-E28")
    editor.anchors = "E1-E3"
    with pytest.raises(irt.DataError, match="no anchor item of 'g'"):
        _ = editor.fit
    assert editor.view["error"].startswith("No anchor item")


def test_a_word_that_is_a_column_and_a_variable_is_refused(run, scores):
    data = scores.assign(half=np.arange(len(scores)) % 2)
    with pytest.raises(irt.SpecError, match="both a column and a variable"):
        run("%fmp data --group half", data=data, half=np.sort(data["half"]))
    by_column = run('%fmp data --group "half"')
    assert run("%fmp data --group half", half=data["half"]).groups.equals(by_column.groups)
