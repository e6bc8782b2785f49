"""How quickly the widgets answer, timed inside Chromium on a real JupyterLab."""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import lab_driver

SETUP, EDITOR, SLIDER, LARGE = range(4)
CELLS = [
    """%load_ext irtmagic
import numpy as np, irtmagic as irt
ecpe, rng = irt.datasets.ecpe(), np.random.default_rng(0)
q = np.eye(12, dtype=int)[np.arange(200) % 12]
wide = 1 * (rng.normal(size=(1000, 12)) @ q.T > rng.logistic(size=(1000, 200)))""",
    "%qmatrix ecpe.responses --q ecpe.q --interactive",
    "%fmp ecpe.responses --interactive",
    "%qmatrix wide --q q --interactive",
]
# A task queued from an animation frame runs once that frame is painted.
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# From the next `event` to the first paint and, if asked, to the paint of the refit.
STOPWATCH = f"""(widget, [event, refit]) => {{
    window.timing = new Promise(stop => widget.addEventListener(event, async ({{ timeStamp }}) => {{
        {PAINTED};
        const shown = performance.now() - timeStamp;
        while (refit && !widget.querySelector('[data-status=fitted]')) {PAINTED};
        stop([shown, performance.now() - timeStamp]);
    }}, {{ once: true }}));
}}"""
OPEN = f"""async index => {{
    const notebook = jupyterapp.shell.currentWidget.content, start = performance.now();
    notebook.activeCellIndex = index;
    jupyterapp.commands.execute('notebook:run-cell');
    while (!notebook.activeCell.node.querySelector('[data-item="199"]')) {PAINTED};
    {PAINTED};
    return performance.now() - start;
}}"""
SCROLL = """async grid => {
    const times = [];
    for (let top = 0; top < grid.scrollHeight - grid.clientHeight; top += 40) {
        grid.scrollTop = top;
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def _fitted(lab: lab_driver.Lab, index: int):
    widget = lab.run(index).locator(".irt-widget")
    widget.locator("[data-status=fitted]").wait_for()
    return widget


def _toggles(lab: lab_driver.Lab) -> dict[str, float]:
    editor, times = _fitted(lab, EDITOR), []
    for item in range(0, 28, 2):  # each a new model, one cell away from the expert Q
        editor.evaluate(STOPWATCH, ["pointerup", True])
        editor.locator(f'[data-item="{item}"][aria-selected=false]').first.click()
        times.append(lab.page.evaluate("timing"))
        editor.get_by_role("button", name="Undo").click()
        editor.locator("[data-status=fitted]").wait_for()
    shown, refitted = map(median, zip(*times, strict=True))
    return {"toggle_shown_ms": shown, "toggle_refitted_ms": refitted}


def _slides(lab: lab_driver.Lab) -> dict[str, float]:
    slider, times = _fitted(lab, SLIDER), []
    for key in ["ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft"] * 4:
        slider.evaluate(STOPWATCH, ["keydown", False])
        slider.get_by_role("slider").press(key)
        times.append(lab.page.evaluate("timing")[0])
    slider.locator("[data-status=fitted]").wait_for()
    return {"k_redraw_ms": median(times)}


def _large_grid(lab: lab_driver.Lab) -> dict[str, float]:
    lab.cell(LARGE).scroll_into_view_if_needed()
    opening, grid = lab.page.evaluate(OPEN, LARGE), lab.output(LARGE).get_by_role("grid")
    grid.scroll_into_view_if_needed()
    frames = grid.evaluate(SCROLL)  # while the first fit runs
    return {
        "large_grid_open_ms": opening,
        "scroll_frame_ms": median(frames),
        "scroll_slowest_frame_ms": max(frames),
    }


def measure() -> dict[str, float]:
    """Median times on ECPE, and those of a grid of 200 items and 12 traits."""
    with (
        TemporaryDirectory() as folder,
        lab_driver.serve(Path(folder)) as server,
        lab_driver.chromium() as browser,
        lab_driver.open_lab(browser, server) as lab,
    ):
        lab.notebook(CELLS)
        lab.run(SETUP)
        times = _toggles(lab) | _slides(lab) | _large_grid(lab)
    return {name: round(time, 1) for name, time in times.items()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
