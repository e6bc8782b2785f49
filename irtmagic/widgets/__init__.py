"""Edits with the mouse in; a fit, and the cell that reproduces it, out.

    browser -> state -> refitting (in a job) -> view -> browser

The browser side is in the top-level widgets/.
"""

from irtmagic.widgets.editor import QMatrixEditor
from irtmagic.widgets.explorer import CurveExplorer
from irtmagic.widgets.groups import GroupEditor
from irtmagic.widgets.kslider import KSlider

__all__ = ["CurveExplorer", "GroupEditor", "KSlider", "QMatrixEditor"]
