"""The magics as a user meets them in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

NAMES = ["<img src=x onerror=alert(1)>", "$x_1$", r"\(y\)"]
SETUP, NUTS, ENDLESS, MISTAKE, ODD_NAMES = range(5)
CELLS = [
    """%load_ext irtmagic
import irtmagic as irt
scores = irt.datasets.ecpe().responses.iloc[:, :10]""",
    "%%qmatrix scores\nenglish: E1-E10",
    "%%qmatrix scores --draws 100000\nenglish: E1-E10",
    "%%qmatrix scores\nenglish: E1 E2 E81",
    f"""odd = scores.rename(columns=dict(zip(scores, {NAMES!r})))
columns = list(odd)
fit = %qmatrix odd --items columns --method ml
from IPython.display import Math
display(fit, Math("x"))""",
]


@pytest.fixture(scope="module")
def lab(shared_lab):
    shared_lab.notebook(CELLS)
    shared_lab.run(SETUP)
    return shared_lab


def test_a_progress_bar_gives_way_to_the_table(lab):
    output = lab.output(NUTS)
    lab.start(NUTS)
    expect(output).to_contain_text("00:0")  # the bar's clock
    lab.wait()
    display = output.locator(".irtmagic-fit")
    expect(display.locator(".scroll tbody th")).to_have_text([f"E{j}" for j in range(1, 11)])
    printed = output.locator(".jp-RenderedText").all_inner_texts()
    assert "".join(printed).strip() == ""


def test_an_interrupt_stops_a_fit_and_the_kernel_fits_again(lab):
    output = lab.output(ENDLESS)
    lab.start(ENDLESS)
    expect(output).to_contain_text("sampling")
    lab.interrupt()
    lab.wait()
    expect(output).to_have_text(re.compile(r"^\s*Interrupted[^\n]*\s*$"))
    expect(lab.run(NUTS).locator(".irtmagic-fit")).to_contain_text("difficulty")


def test_a_mistake_shows_its_line_and_no_traceback(lab):
    lines = lab.run(MISTAKE).inner_text().strip().splitlines()
    assert "there is no item 'E81'" in lines[0]
    assert lines[1:] == ["    english: E1 E2 E81", "                   ^^^"]


def test_item_names_are_shown_as_text(lab):
    display = lab.run(ODD_NAMES).locator(".irtmagic-fit")
    lab.output(ODD_NAMES).locator("mjx-container").first.wait_for()  # MathJax has had its turn
    assert display.locator(".scroll tbody th").all_inner_texts()[: len(NAMES)] == NAMES
    assert display.locator("img, mjx-container").count() == 0
