"""Reading and pressing the widgets on a page of `lab_driver`."""

import numpy as np

# A notebook's first cell. In `scores`, E1-E5 measure one trait and E6-E10 another.
SIMULATE = """%load_ext irtmagic
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
right = 2 * rng.normal(size=(800, 2)).repeat(5, 1) > rng.logistic(size=(800, 10))
scores = pd.DataFrame(1 * right, columns=[f"E{j}" for j in range(1, 11)])"""


def opened(lab, index):
    widget = lab.run(index).locator(".irt-widget")
    widget.first.wait_for()
    return widget


def cell(editor, item, trait):
    return editor.locator(f'[data-item="{item}"][data-trait="{trait}"]')


def press(widget, name):
    widget.get_by_role("button", name=name, exact=True).click()


def bic(widget):
    widget.locator("[data-status=fitted]").wait_for()
    return widget.locator("[data-figure=bic]").inner_text()


def matrix(editor):
    script = "rows => rows.map(r => [...r.children].slice(1).map(c => +(c.ariaSelected == 'true')))"
    return np.array(editor.locator("[role=rowgroup] [role=row]").evaluate_all(script))
