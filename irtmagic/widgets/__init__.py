"""Widgets that change a model with the mouse. Their browser side is in the top-level widgets/."""

from irtmagic.widgets.editor import QMatrixEditor
from irtmagic.widgets.explorer import CurveExplorer
from irtmagic.widgets.kslider import KSlider

__all__ = ["CurveExplorer", "KSlider", "QMatrixEditor"]
