"""The editor's switch between continuous traits and mastery, in JupyterLab."""

from lab_driver import PATIENCE
from playwright.sync_api import expect
from widget_driver import SIMULATE, bic, opened, press


def test_the_history_holds_both_kinds_of_trait(shared_lab):
    expect.set_options(timeout=PATIENCE * 1000)
    shared_lab.notebook([SIMULATE, "%%qmatrix scores --interactive\nf: E1-E5\ng: E6-E10"])
    shared_lab.run(0)
    editor = opened(shared_lab, 1)
    continuous, switch = bic(editor), editor.get_by_label("Kind of trait")
    switch.select_option("dina")
    expect(editor).to_contain_text("Have the skill")
    assert bic(editor) != continuous
    expect(editor.locator(".irt-history button")).to_contain_text(["mastery, DINA", "2 traits"])
    press(editor, "Undo")
    expect(switch).to_have_value("")
    assert bic(editor) == continuous
