"""Draw the manual's pictures again. It needs the test extra and Chromium.

python docs/site/pictures.py

A plot is the value of the cell that stands just above it in a guide.
The other pictures are screenshots of a real JupyterLab.
"""

import os
import re
import sys
import tempfile
from contextlib import chdir
from io import BytesIO
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from matplotlib.figure import Figure
from PIL import Image
from traitlets.config import Config

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
os.environ["PYTHONPATH"] = str(ROOT)  # so that the kernel, too, runs this checkout

import lab_driver  # noqa: E402
from widget_driver import bic, cell, opened, press  # noqa: E402

CELL = re.compile(r"(?ms)^```i?python\n(.*?)^```\n(?:\n!\[[^\]]*\]\(\.\./images/([\w-]+)\.png\))?")


def store(name, png):
    """A palette of 256 colours makes the file about a third of the size."""
    image = Image.open(BytesIO(png)).convert("RGB")
    palette = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    palette.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def cells(page):
    """Each cell's source, and the name of any picture just below it."""
    return CELL.findall((ROOT / page).read_text("utf-8"))


def plots():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    for page in sorted(ROOT.glob("docs/guide/*.md")):
        for source, name in cells(page):
            with capture_output():
                done = shell.run_cell(source)
            done.raise_error()
            if name and isinstance(done.result, Figure):
                done.result.savefig(png := BytesIO(), format="png", dpi=110)
                store(name, png.getvalue())


def start(lab, page, *more, width=1280):
    """Run a page's first cell in a new notebook, which has `more` cells after it."""
    lab.page.set_viewport_size({"width": width, "height": 1300})
    lab.notebook([cells(page)[0][0].strip(), *more])
    lab.run(0)
    lab.command("notebook:clear-cell-output")


def capture(lab, name, part, height=None):
    part.evaluate("part => part.scrollIntoView({block: 'center'})")
    lab.page.mouse.move(0, 0)
    lab.page.wait_for_timeout(1000)  # for the last redrawing
    box = part.bounding_box()
    store(name, lab.page.screenshot(clip=box | {"height": height or box["height"]}))


def screenshots(lab):
    start(lab, "README.md", cells("README.md")[1][0].strip(), width=1000)
    lab.run(1)
    capture(lab, "fit", lab.cell(1), height=554)

    start(lab, "README.md", cells("README.md")[2][0].strip())
    bic(editor := opened(lab, 1))
    editor.get_by_label("Correlated").click()
    bic(editor)
    cell(editor, 1, 0).click()
    bic(editor)
    press(editor, "Undo")
    bic(editor)
    press(editor, "Check Q")
    editor.get_by_role("button", name="Accept all").wait_for()
    capture(lab, "editor", editor)

    start(lab, "docs/guide/curves.md", "%fmp answers --k auto --interactive")
    bic(sliders := opened(lab, 1))
    capture(lab, "sliders", sliders)

    start(lab, "docs/guide/fairness.md", "%qmatrix answers --group gender --interactive")
    bic(groups := opened(lab, 1))
    groups.get_by_role("button", name="S2DoCurse: anchor").click()
    bic(groups)
    capture(lab, "groups", groups)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        plots()
        with (
            lab_driver.serve(Path(folder)) as server,
            lab_driver.chromium() as browser,
            lab_driver.open_lab(browser, server) as lab,
        ):
            screenshots(lab)
