"""What is done in a widget outlasts reloads, restarts and Run All."""

import pytest
from playwright.sync_api import expect
from widget_driver import SIMULATE, bic, cell, opened, press

SETUP, EDITOR = range(2)
CELLS = [
    SIMULATE,
    "%%qmatrix scores --interactive -o fit\nf: E1-E5\ng: E6-E10",
    "print(fit.spec)",
]


@pytest.fixture(scope="module")
def lab(shared_lab):
    shared_lab.notebook(CELLS)
    shared_lab.run(SETUP)
    return shared_lab


def saved_text(lab):
    """What the editor's cell shows when the saved file is opened with no kernel."""
    lab.command("docmanager:save")
    name, root = lab.name, lab.server.root
    (root / "copy.ipynb").write_bytes((root / name).read_bytes())
    lab.command("docmanager:open", path="copy.ipynb", kernelPreference={"shouldStart": False})
    output = lab.output(EDITOR)
    expect(output.get_by_text("Slopes where Q is 1")).to_be_visible()
    expect(output.locator(".irt-widget")).to_have_count(0)
    text = output.inner_text()
    lab.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    lab.command("docmanager:open", path=name)
    return text


def test_a_saved_notebook_has_the_last_model_even_after_a_reload(lab):
    editor = opened(lab, EDITOR)
    cell(editor, 0, 1).click()
    first = f"BIC {bic(editor)}"
    expect(lab.output(EDITOR).get_by_text(first)).to_be_attached()
    expect(lab.output(EDITOR).get_by_text(first)).to_be_hidden()
    assert first in saved_text(lab)

    lab.reload()
    editor = lab.output(EDITOR).locator(".irt-widget")
    cell(editor, 7, 0).click()
    second = f"BIC {bic(editor)}"
    expect(lab.output(EDITOR).get_by_text(second)).to_be_attached()
    text = saved_text(lab)
    assert second in text
    assert first not in text
    assert "f: E1, E2, E3, E4, E5, E8\ng: E1, E6" in text


def test_run_all_ends_on_the_newest_inserted_model_even_after_a_restart(lab):
    editor = opened(lab, EDITOR)
    cell(editor, 7, 0).click()
    bic(editor)
    editor.get_by_role("button", name="Insert cell").dblclick()
    expect(editor).to_contain_text("Inserted below")
    press(editor, "Insert cell")
    expect(editor).to_contain_text("below already")
    assert lab.sources() == [
        *CELLS[:2],
        "%%qmatrix scores --method ml -o fit\nf: E1, E2, E3, E4, E5, E8\ng: E6, E7, E8, E9, E10",
        CELLS[2],
    ]

    cell(editor, 8, 0).click()
    figure = f"BIC {bic(editor)}"
    lab.restart()
    expect(editor).to_contain_text("this widget has ended")
    expect(lab.output(EDITOR).get_by_text(figure)).to_be_visible()
    press(editor, "Insert cell")
    lab.command("notebook:run-all-cells")
    expect(lab.output(3)).to_contain_text(figure)
    expect(lab.output(4)).to_contain_text("f: E1, E2, E3, E4, E5, E8, E9")

    # With a cell in between, only the inserted cells' metadata says where the next belongs.
    lab.cell(EDITOR).locator(".jp-InputPrompt").click()
    lab.command("notebook:insert-cell-below")
    cell(editor, 0, 1).click()
    bic(editor)
    press(editor, "Insert cell")
    lab.command("notebook:run-all-cells")
    expect(lab.output(6)).to_contain_text("E5 g: E1, E6")
