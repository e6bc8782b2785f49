"""Suggest Q under the mouse, in JupyterLab."""

from lab_driver import PATIENCE
from playwright.sync_api import expect
from widget_driver import SIMULATE, bic, matrix, opened, press


def test_suggest_q_fills_the_grid_and_works_again_after_a_reload(lab):
    expect.set_options(timeout=PATIENCE * 1000)
    lab.notebook([SIMULATE, "%qmatrix scores --interactive"])
    lab.run(0)
    editor = opened(lab, 1)
    press(editor, "Suggest Q")
    expect(editor).to_contain_text("Suggested 2 traits")
    assert sorted(matrix(editor).T.tolist()) == [[0] * 5 + [1] * 5, [1] * 5 + [0] * 5]
    bic(editor)
    lab.command("docmanager:save")
    lab.reload()
    editor = lab.output(1).locator(".irt-widget")
    editor.get_by_label("Number of traits to suggest").select_option("1")
    press(editor, "Suggest Q")
    expect(editor).to_contain_text("Suggested 1 trait.")
    assert matrix(editor).tolist() == [[1]] * 10
    press(editor, "Undo")
    expect(editor.locator('[data-item="0"]')).to_have_count(2)
