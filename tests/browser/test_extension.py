"""The JupyterLab extension: highlighting, completion, the launcher card, and styles."""

import shutil

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from playwright.sync_api import expect

from irtmagic.report.display import Display, Table
from irtmagic.report.page import Rows, Section, page
from irtmagic.tutorials import SOURCE

# The words of a cell that are in one of the theme's colours.
PAINTED = """(cell, role) => {
    const probe = cell.appendChild(document.createElement('i'));
    probe.style.color = `var(--jp-mirror-editor-${role}-color)`;
    const wanted = getComputedStyle(probe).color;
    probe.remove();
    return [...cell.querySelectorAll('.cm-line span')]
        .filter(span => getComputedStyle(span).color === wanted)
        .map(span => span.textContent).join(' ');
}"""
CELLS = {
    """%%qmatrix "my data.csv" --add-global --seed 3 -o fit  # first try
algebra: q1 class, q5-q9,
         import
"plane geometry": 3-4 q#2  # for now
correlate: algebra*"plane geometry"
b ~ Normal(0, 2.5); a ~ HalfNormal(scale=1)""": {
        "keyword": "%%qmatrix correlate Normal HalfNormal",
        "property": "--add-global --seed -o b a scale",
        "header": 'algebra "plane geometry" algebra "plane geometry"',
        "comment": "# first try # for now",
        "string": '"my data.csv"',
    },
    """
%%qmatrix scores
correlate: all
| item | algebra | geometry |
|------|---------|----------|
| q1   | 1       | 0        |
| q10  | 1       | 1        |""": {
        "keyword": "%%qmatrix correlate all 1 1 1",
        "header": "item algebra geometry",
    },
    "%%qmatrix scores\nF1 = 1,3-5\nF2 = 2\nCOV = F1*F2": {
        "keyword": "%%qmatrix COV",
        "header": "F1 F2 F1 F2",
    },
    "%%qmatrix scores\nf =~ x1 + x2\ng =~ x3 + x4\nf ~~ 0*g": {"header": "f g f g"},
    "%%qmatrix scores\nfull 3": {"keyword": "%%qmatrix full"},
    "%%fmp scores --k 1\nall: k=auto\nE3-E5: k=2\ntau ~ Normal(-3, 0.5)": {
        "keyword": "%%fmp all auto Normal",
        "property": "--k k k tau",
        "header": "",
    },
    "import os  # %%qmatrix\nalgebra: x": {"keyword": "import", "header": ""},
    "%%fmpx\nimport os": {"keyword": "import"},
}


def test_magic_cells_take_the_themes_colours(shared_lab):
    shared_lab.notebook(list(CELLS))
    for index, expected in enumerate(CELLS.values()):
        cell = shared_lab.cell(index)
        cell.locator(".cm-line span").first.wait_for(state="attached")
        assert {role: cell.evaluate(PAINTED, role) for role in expected} == expected


def test_highlighting_follows_the_first_line(shared_lab):
    shared_lab.notebook(["%%qmatri\nalgebra: import"])
    cell, keyboard = shared_lab.cell(0), shared_lab.page.keyboard
    editor = cell.locator(".cm-content")
    cell.locator(".cm-line").first.click()
    keyboard.press("End")

    keyboard.type("x")
    expect(editor).to_have_attribute("data-language", "irtmagic")
    assert cell.evaluate(PAINTED, "keyword") == "%%qmatrix"

    keyboard.press("Backspace")
    expect(editor).to_have_attribute("data-language", "python")
    assert cell.evaluate(PAINTED, "keyword") == "import"


def test_a_spec_line_can_be_commented_out(shared_lab):
    shared_lab.notebook(["%%fmp scores\nE1: k=1"])
    shared_lab.cell(0).locator(".cm-line").last.click()
    shared_lab.command("codemirror:toggle-comment")
    assert shared_lab.sources() == ["%%fmp scores\n# E1: k=1"]


# What is typed, with | for the cursor, and the cell after Tab.
COMPLETED = {
    "%%qmatrix marks\nf: M2 m1|": "%%qmatrix marks\nf: M2 M1",
    "%%qmatrix marks --family GP|\nf: M1": "%%qmatrix marks --family gpcm\nf: M1",
    "%%qmatrix marks\nf: Ma|": '%%qmatrix marks\nf: "Math 1"',
    '%%qmatrix marks\nf: "Math |" M1': '%%qmatrix marks\nf: "Math 1" M1',
    "%%qmatrix marks\nf: M1\ncorr|": "%%qmatrix marks\nf: M1\ncorrelate:",
    "%%qmatrix marks\nf: pri|": "%%qmatrix marks\nf: pri",
    '%%fmp "year 7.csv"\nM1-re|: k=1': '%%fmp "year 7.csv"\nM1-Reading: k=1',
    '%%fmp "year |': '%%fmp "year 7.csv"',
}


def test_tab_completes_the_word_at_the_cursor(shared_lab):
    (shared_lab.server.root / "year 7.csv").write_text("M1,Reading\n0,1\n1,0\n")
    setup = """%load_ext irtmagic
import pandas
marks = pandas.DataFrame(columns=["M1", "M2", "Math 1"])"""
    shared_lab.notebook([setup, ""])
    expect(shared_lab.run(0)).to_have_text("")
    page, menu = shared_lab.page, shared_lab.page.locator(".jp-Completer:visible")
    # JupyterLab drops an answer that takes over a second, as one can on a busy machine.
    page.evaluate(
        """async () => {
            const id = '@jupyterlab/completer-extension:manager';
            const registry = await jupyterapp.resolveRequiredService(
                [...jupyterapp.pluginRegistry._services.keys()]
                    .find(token => token.name.endsWith(':ISettingRegistry')));
            await registry.set(id, 'providerTimeout', 60000);
        }"""
    )

    def press_tab(typed):
        page.evaluate(
            """([source, offset]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = 1;
                notebook.mode = 'edit';
                const { model, editor } = notebook.activeCell;
                model.sharedModel.setSource(source);
                editor.focus();
                editor.setCursorPosition(editor.getPositionAt(offset));
            }""",
            [typed.replace("|", ""), typed.index("|")],
        )
        page.keyboard.press("Tab")

    def accept():
        menu.wait_for()
        offered = menu.locator(".jp-Completer-match").all_inner_texts()
        page.keyboard.press("Enter")
        menu.wait_for(state="hidden")
        return offered

    for typed, completed in COMPLETED.items():
        press_tab(typed)
        assert len(accept()) == 1
        assert shared_lab.sources()[1] == completed

    press_tab("%%qmatrix marks --family G|\ngeneral: M1")
    assert accept() == ["gpcm", "graded"]
    assert shared_lab.sources()[1] == "%%qmatrix marks --family gpcm\ngeneral: M1"


def test_the_launcher_card_opens_the_tutorials(shared_lab):
    (shared_lab.server.root / "my course").mkdir()
    shared_lab.command("launcher:create", cwd="my course")
    shared_lab.page.locator(".jp-LauncherCard:visible", has_text="IRT Tutorials").click()
    shared_lab.page.wait_for_function(
        "path => jupyterapp.shell.currentWidget.context?.path === path",
        arg="my course/irtmagic-tutorials/00-start-here.ipynb",
    )
    copies = (shared_lab.server.root / "my course/irtmagic-tutorials").glob("*.ipynb")
    assert {path.name for path in copies} == {path.name for path in SOURCE.glob("*.ipynb")}
    expect(
        shared_lab.page.locator(".jp-DirListing-item:visible", has_text="01-quick")
    ).to_have_count(1)


# How far each table of estimates sticks out of the page, or of the box that holds it.
OVERFLOW = """boxes => boxes.map(box => Math.max(
    box.scrollWidth - box.clientWidth,
    box.getBoundingClientRect().right - document.documentElement.clientWidth))"""


@pytest.mark.parametrize(("traits", "steps"), [(1, 0), (3, 0), (3, 4), (5, 10)])
def test_no_estimate_is_cut_off_in_a_notebook_or_in_print(shared_lab, browser, traits, steps):
    names = [f"How often did you feel this last week {n}" for n in range(10, 14)]
    slopes = [f"a_morphosyntactic{trait**3}" for trait in range(traits)]
    columns = [*slopes, *(f"b{step + 1}" for step in range(steps)), "b", "MDISC", "MDIFF"]
    values = pd.DataFrame(-1.23, names, columns)
    table = Table("Items", values, -values, tuple(slopes))
    display = Display("Model", [], {"Data": "none"}, [], [table])

    with browser.new_page(viewport={"width": 700, "height": 900}) as paper:  # A4 less its margins
        paper.emulate_media(media="print")
        sections = [Section("Items", content=[table])]
        paper.set_content(page("Report", display, Rows(pd.DataFrame()), sections, {}))
        assert max(paper.locator(".scroll").evaluate_all(OVERFLOW)) <= 0
        assert paper.locator(".scroll td").count() == values.size

    output = new_output("display_data", {"text/html": display.html()})
    path = shared_lab.server.root / f"{traits} by {steps}.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell(outputs=[output])]), path)
    shared_lab.command("filebrowser:activate")
    shared_lab.command("docmanager:open", path=path.name, kernelPreference={"shouldStart": False})
    boxes = shared_lab.output(0).locator(".scroll")
    expect(boxes.first).to_have_css("overflow-x", "auto")
    assert max(boxes.evaluate_all(OVERFLOW)) <= 0


def test_a_stored_fit_is_styled_though_its_notebook_is_not_trusted(shared_lab):
    shutil.copy(SOURCE / "01-quick-start.ipynb", shared_lab.server.root)
    shared_lab.command("docmanager:open", path="01-quick-start.ipynb")
    display = shared_lab.page.locator(".irtmagic-fit").first
    expect(display.locator(".facts td").first).to_have_css("white-space", "pre-line")
    assert display.locator("style").count() == 0


@pytest.fixture
def copy(browser, lab_server):
    """Ask the server for the tutorials, from a client that has not logged in."""
    with browser.new_context() as client:
        yield lambda folder, token=lab_server.token: client.request.post(
            f"{lab_server.url}/irtmagic/tutorials",
            data={"folder": folder},
            headers={"Authorization": f"token {token}"},
        )


def test_copying_again_keeps_changes_and_restores_what_is_missing(copy, lab_server):
    start = lab_server.root / copy("again").json()["path"]
    start.write_text("mine")
    start.with_name("01-quick-start.ipynb").unlink()

    answer = copy("again/irtmagic-tutorials").json()  # from inside, it makes no second copy

    assert lab_server.root / answer["path"] == start
    assert start.read_text() == "mine"
    assert start.with_name("01-quick-start.ipynb").exists()


def test_the_card_in_a_copys_labs_opens_that_copy(copy, lab_server):
    start = copy("nested").json()["path"]
    assert copy("nested/irtmagic-tutorials/labs").json()["path"] == start
    assert len(list((lab_server.root / "nested").rglob("00-start-here.ipynb"))) == 1


def test_copying_needs_the_token_and_stays_under_the_root(copy, lab_server):
    assert copy("refused", token="wrong").status == 403
    assert copy("../refused").status == 404
    assert not list(lab_server.root.parent.rglob("refused"))


def test_a_failed_copy_is_explained(shared_lab):
    (shared_lab.server.root / "a file").touch()
    shared_lab.page.evaluate(
        "void jupyterapp.commands.execute('irtmagic:open-tutorials', {cwd: 'a file'})"
    )
    dialog = shared_lab.page.locator(".jp-Dialog")
    expect(dialog).to_contain_text("Try from another folder")
    dialog.locator("button").last.click()
