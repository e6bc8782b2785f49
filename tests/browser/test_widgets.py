"""The widgets under the mouse and the keyboard, in JupyterLab."""

import re

import numpy as np
import pytest
from lab_driver import PATIENCE
from playwright.sync_api import expect
from widget_driver import bic, cell, matrix, opened, press

import irtmagic as irt

NAMES = ["<img src=x onerror=alert(1)>", "$x_1$"]
STEM = "reading_comprehension_passage_question"
SETUP, EDITOR, BLANK, SLIDER, EXPLORER, ODD, FLAWED, ASK, REVERSED, SAMPLED, KEEP, LONG = range(12)
CELLS = [
    f"""%load_ext irtmagic
import numpy as np, irtmagic as irt
scores = irt.datasets.ecpe().responses.iloc[:1000, :10]
odd = scores.rename(columns=dict(zip(scores, {NAMES!r})))
odd = irt.read_responses(odd, items=list(odd))
rng = np.random.default_rng(0)
clear = 1 * (2 * rng.normal(size=(800, 2)).repeat(5, 1) > rng.logistic(size=(800, 10)))
turned = np.column_stack([1 - clear[:, 0], clear[:, 1:]])
wordy = scores.assign(E10=1).set_axis([f"{STEM}{{j:02}}" for j in range(1, 11)], axis=1)
fit = kept = None""",
    "%%qmatrix scores --interactive -o fit --draws 100000\nf: E1-E5\ng: E6-E10",
    "%qmatrix scores --interactive",
    "%fmp scores --interactive",
    "irt.CurveExplorer(k=2, categories=3)",
    f"display(irt.QMatrixEditor(odd, dict.fromkeys({NAMES[:1]!r}, 'all')), irt.KSlider(odd))",
    "%%qmatrix clear --interactive\nf: 2-5\ng: 1, 6-10",
    "print(f'{fit.bic:.1f}')",
    "%%qmatrix turned --interactive\nf: 1-5\ng: 1, 6-10",
    "%qmatrix scores --items E1-E4 --q one --interactive -o fit --draws 50",
    "print(kept is fit)\nkept = fit",
    "display(irt.QMatrixEditor(wordy, 'one'), irt.KSlider(wordy, max_k=1))",
]


@pytest.fixture(scope="module")
def lab(shared_lab):
    errors = []
    expect.set_options(timeout=PATIENCE * 1000)  # most assertions here wait for a fit
    shared_lab.page.on("pageerror", lambda error: errors.append(error.stack))
    shared_lab.notebook(CELLS)
    shared_lab.run(SETUP)
    yield shared_lab
    assert errors == []


def heights(curve):
    return np.array(re.findall(r",(-?[\d.]+)", curve.get_attribute("d")), dtype=float)


def test_a_toggle_changes_bic_and_can_be_undone_redone_and_restored(lab):
    editor = opened(lab, EDITOR)
    start = bic(editor)
    cell(editor, 0, 1).click()
    toggled = bic(editor)
    assert toggled != start
    expect(cell(editor, 0, 1)).to_have_text(re.compile(r"\d\.\d\d"))
    expect(lab.run(ASK)).to_contain_text(toggled)
    press(editor, "Undo")
    assert bic(editor) == start
    press(editor, "Redo")
    assert bic(editor) == toggled
    editor.get_by_role("button", name="Start:").click()
    expect(editor.locator("[data-figure=bic]")).to_have_text(start)


def test_traits_are_added_named_filled_and_removed(lab):
    editor = opened(lab, EDITOR)
    press(editor, "Add trait")
    editor.get_by_label("Name of trait 3").fill("new skill")
    lab.page.keyboard.press("Enter")
    expect(editor.locator(".irt-fit")).to_contain_text("The trait 'new skill' has no item")
    cell(editor, 3, 2).drag_to(cell(editor, 6, 2))
    for key in "ArrowDown", "Space", "ArrowDown", "1", "Control+z", "b":
        lab.page.keyboard.press(key)
    assert np.flatnonzero(matrix(editor)[:, 2]).tolist() == [3, 4, 5, 6, 7]
    assert lab.sources() == CELLS  # the notebook took none of those keys
    press(editor, "Remove new skill")
    editor.get_by_role("switch").check()
    expect(editor).to_contain_text("f with g")


def test_a_blank_grid_takes_a_paste_and_presets(lab):
    editor = opened(lab, BLANK)
    expect(editor).to_contain_text("Click or drag")
    rows = "".join(f"E{j}\t{int(j < 7)}\t{int(j > 4)}\n" for j in range(1, 11))
    lab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    lab.page.evaluate("text => navigator.clipboard.writeText(text)", f"item\tf\tg\n{rows}")
    cell(editor, 0, 0).focus()
    lab.page.keyboard.press("Control+v")
    expect(editor.get_by_label("Name of trait 2")).to_have_value("g")
    sizes = {"Add global": [10, 6, 6], "Exploratory": [10, 9, 8], "Full": [10, 10, 10]}
    for preset, expected in sizes.items():
        press(editor, preset)
        assert matrix(editor).sum(axis=0).tolist() == expected
    press(editor, "Bifactor")
    assert matrix(editor).sum(axis=1).tolist() == [2] * 10
    press(editor, "One trait")
    press(editor, "Copy")
    expect(editor).to_contain_text("Copied")
    assert "\ngeneral: E1, E2, " in lab.page.evaluate("navigator.clipboard.readText()")
    assert lab.sources() == CELLS


def test_nuts_shows_progress_leaves_the_notebook_usable_and_cancels(lab):
    editor = opened(lab, EDITOR)
    start = bic(editor)
    press(editor, "Run NUTS")
    expect(editor.locator(".irt-status")).to_have_text(re.compile("NUTS: (?!starting)"))
    expect(lab.run(ASK)).to_contain_text(start)
    press(editor, "Cancel")
    expect(editor.locator(".irt-status")).to_have_text("Fitted by ML")


def test_a_click_accepts_what_check_q_suggests(lab):
    editor = opened(lab, FLAWED)
    press(editor, "Check Q")
    expect(cell(editor, 0, 0)).to_contain_text("add?")
    cell(editor, 0, 0).click()
    expect(cell(editor, 0, 1)).to_contain_text("drop?")
    press(editor, "Accept all")
    assert (matrix(editor) == np.eye(2).repeat(5, 0)).all()


def test_moving_k_changes_the_curve(lab):
    slider = opened(lab, SLIDER)
    start = bic(slider)
    slider.get_by_role("button", name="E3: k = 0").click()
    curve = slider.locator(".irt-curve").first
    straight = heights(curve)
    slider.get_by_role("slider").press("ArrowRight")
    assert np.abs(heights(curve) - straight).max() > 2
    assert bic(slider) != start
    slider.get_by_label("Criterion").select_option("bic")
    press(slider, "Best k for all")
    assert bic(slider) == start


def test_the_explorer_draws_what_python_computes(lab):
    explorer, twin = opened(lab, EXPLORER), irt.CurveExplorer(k=2, categories=3)
    explorer.get_by_label("alpha 2").fill("0.5")
    explorer.get_by_label("omega prior SD").fill("0.25")
    twin.state["alpha"][1], twin.state["priors"]["omega"][1] = 0.5, 0.25
    expect(explorer.locator("pre")).to_contain_text(f"priors = {twin.priors}")
    theta = np.linspace(-3.5, 3.5, 141)
    drawn = irt.ItemBank.random(20, 2, 3, priors=twin.priors, seed=0)
    for curve, values in [
        (explorer.locator(".irt-curve").nth(1), twin.bank.probabilities(theta)[:, 0, 1]),
        (explorer.locator(".irt-curve").last, twin.bank.information(theta)[:, 0]),
        (explorer.locator(".irt-draw").last, drawn.expected_score(theta)[:, -1]),
    ]:
        assert np.corrcoef(heights(curve), values)[0, 1] < -0.9999


def test_names_stay_text(lab):
    widgets = opened(lab, ODD)
    editor, slider = widgets.nth(0), widgets.nth(1)
    assert bic(editor) == bic(slider)
    assert editor.get_by_role("rowheader").all_inner_texts()[:2] == NAMES
    assert slider.locator(".irt-tile > span").all_inner_texts()[:2] == NAMES
    expect(editor.get_by_label("Name of trait 1")).to_have_value(NAMES[0])
    expect(lab.output(ODD).locator("img, mjx-container")).to_have_count(0)


def has_focus(widget):
    return widget.evaluate("widget => widget.contains(document.activeElement)")


def test_one_trait_after_another_is_renamed_and_removed_without_losing_the_keyboard(lab):
    editor = opened(lab, EDITOR)
    for number, name in enumerate(["first", "second"], 1):
        editor.get_by_label(f"Name of trait {number}").click(click_count=3)
        lab.page.keyboard.type(name)
    lab.page.keyboard.press("Enter")
    expect(editor.locator("pre")).to_have_text(re.compile(r"first: +E1.*\s+second: +E6"))
    assert has_focus(editor)
    editor.get_by_role("button", name="Remove second").press("Enter")
    lab.page.keyboard.press("Control+z")
    expect(editor.get_by_label("Name of trait 2")).to_have_value("second")
    assert has_focus(editor)
    assert lab.sources() == CELLS


def test_check_q_works_by_keyboard_and_follows_a_rename(lab):
    editor = opened(lab, FLAWED)
    bic(editor)
    editor.get_by_role("button", name="Check Q").press("Enter")
    suggestions = editor.locator(".irt-suggestions button")
    expect(suggestions.first).to_have_text(re.compile(r"Add \w+ to fχ² = \d+\.\d, p < 0.001"))
    assert has_focus(editor)
    editor.get_by_label("Name of trait 2").fill("h")
    lab.page.keyboard.press("Enter")
    bic(editor)
    expect(suggestions).to_contain_text(["to f", "from h"])
    suggestions.first.press("Enter")
    expect(suggestions).to_be_focused()
    editor.get_by_role("button", name="Accept all").press("Enter")
    assert (matrix(editor) == np.eye(2).repeat(5, 0)).all()
    editor.get_by_role("button", name="Dismiss").press("Enter")
    expect(editor.locator(".irt-advice")).to_be_hidden()
    assert has_focus(editor)


def test_bifactor_keeps_the_larger_slope_whatever_its_sign(lab):
    editor = opened(lab, REVERSED)
    bic(editor)
    expect(cell(editor, 0, 0)).to_have_text(re.compile(r"^−[12]\."))
    expect(cell(editor, 0, 1)).to_have_text(re.compile(r"^−?0\."))
    press(editor, "Bifactor")
    assert matrix(editor)[0].tolist() == [1, 1, 0]


def test_undo_returns_to_the_sampled_fit(lab):
    editor = opened(lab, SAMPLED)
    status = editor.locator(".irt-status")
    press(editor, "Run NUTS")
    expect(status).to_have_text("Sampled by NUTS")
    lab.run(KEEP)
    press(editor, "Add trait")
    expect(status).to_have_text("No fit")
    press(editor, "Undo")
    expect(status).to_have_text("Sampled by NUTS")
    expect(lab.run(KEEP)).to_contain_text("True")


def test_long_names_are_shown_whole_and_so_are_the_notes(lab):
    widgets = opened(lab, LONG)
    editor, slider = widgets.nth(0), widgets.nth(1)
    bic(slider)
    is_cut = "all => all.map(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight)"
    for widget, names in [
        (editor, editor.get_by_role("rowheader")),
        (slider, slider.locator(".irt-tile > span")),
    ]:
        assert names.evaluate_all(is_cut) == [False] * 9
        expect(widget.get_by_label("Notes")).to_contain_text(f"constant or empty: '{STEM}10'")
