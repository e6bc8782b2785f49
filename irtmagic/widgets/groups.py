"""The group editor: which items are anchors, and how far apart that leaves the groups."""

import os
from collections.abc import Callable
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from irtmagic.api.fit import Fit
from irtmagic.api.fitting import FitOptions, fit_fmp, fit_qmatrix
from irtmagic.api.grouping import anchor_items
from irtmagic.api.options import choice
from irtmagic.api.reading import is_path, opened
from irtmagic.api.skill_fit import SkillFit
from irtmagic.data import DataLike, ItemsLike
from irtmagic.data.design import GroupLike
from irtmagic.diagnostics.invariance import expected_scores
from irtmagic.errors import SpecError
from irtmagic.model.skills import not_for_skills
from irtmagic.spec import KLike, QMatrixLike
from irtmagic.widgets import assets
from irtmagic.widgets.base import State
from irtmagic.widgets.jobs import Job
from irtmagic.widgets.lines import Line
from irtmagic.widgets.refitting import FitWidget

THETA = np.linspace(-3.5, 3.5, 71)  # the range of the browser's charts
FITS: dict[str, Callable[..., Fit]] = {"qmatrix": fit_qmatrix, "fmp": fit_fmp}


class GroupEditorOptions(FitOptions, total=False):
    """The keywords that `GroupEditor` passes on to its fit function."""

    q: QMatrixLike | os.PathLike[str]
    k: KLike
    reference: str | float
    weights: GroupLike
    cluster: GroupLike


class GroupEditor(FitWidget):
    """Free or anchor items with the mouse, and see the groups' curves, their gap and BIC follow.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    group : str, Series or array
        Each person's group, as for `fit_qmatrix`.
    anchors : str or list of str, optional
        The starting anchors. By default, all items.
    model : {"qmatrix", "fmp"}
        Whether to fit with `fit_qmatrix` or with `fit_fmp`.
    method : {"ml", "nuts"}
        With "nuts", the starting model is sampled and edits are fitted by ML.
    line : Line, optional
        How a magic's user typed the data and the options, for `cell`.
    **options
        Other options of that function.

    Examples
    --------
    >>> survey = irt.datasets.aggression()
    >>> editor = irt.GroupEditor(survey.responses, survey.persons.gender)
    >>> editor.anchors, editor.fit, editor.cell
    """

    _esm = assets.script("groups.js")
    _css = assets.styles("curves.css")

    def __init__(
        self,
        data: DataLike,
        group: GroupLike,
        *,
        anchors: ItemsLike | None = None,
        model: Literal["qmatrix", "fmp"] = "qmatrix",
        method: Literal["ml", "nuts"] = "ml",
        line: Line | None = None,
        **options: Unpack[GroupEditorOptions],
    ) -> None:
        keywords: dict[str, Any] = {"group": group, **options}
        self._magic, method = (
            choice("model", model, list(FITS)),
            choice("method", method, ("ml", "nuts")),
        )
        if group is None:
            raise SpecError("the group editor needs group=.")
        typed = line.flags if line else {}
        texts = [name for name in ("text", "settings", "q") if name not in typed]
        body = [n for n in texts if isinstance(keywords.get(n), str) and not is_path(keywords[n])][
            :1
        ]
        self._body = keywords[body[0]] if body else None
        line = (line or Line.of(data, keywords)).without([*body, "anchors", "method"])
        if isinstance(data, str | os.PathLike):  # which is read only once
            data, keywords = opened(data, keywords, ())
        self._data = data.copy() if isinstance(data, pd.DataFrame | np.ndarray) else data
        quick = keywords | {"method": "ml", "cache": False, "progress": False}
        first = FITS[self._magic](self._data, anchors=anchors, **quick)
        self._responses = first.data
        setup = {"items": list(first.data.items), "tops": (first.data.categories - 1).tolist()}
        names = {"groups": list(map(str, first._groups("this widget").names)), "method": "ml"}
        state = {"anchors": anchor_items(anchors, first.data).tolist(), "method": method}
        super().__init__(setup | names, state, line, keywords)

    @property
    def anchors(self) -> list[str]:
        """The items that are equal in all groups. Assign what `fit_qmatrix` takes, to refit."""
        return self._named(self.state)

    @anchors.setter
    def anchors(self, anchors: ItemsLike) -> None:
        self.state = {"anchors": anchor_items(anchors, self._responses).tolist(), "method": "ml"}

    @property
    def cell(self) -> str:
        """The cell that gives the same fit."""
        line = self._line
        if not all(self.state["anchors"]):
            own = Line.of("", {"anchors": self.anchors or "none"})
            if own.unnamed:
                raise SpecError(
                    "a cell cannot name an item that has both kinds of quote in its name."
                )
            line = Line(line.data, line.flags | own.flags)
        cell = line.cell(self._magic, self.state["method"], self._body or "")
        return cell.rstrip() if self._body else cell[1:].rstrip()

    def _named(self, state: State) -> list[str]:
        return [
            name for name, kept in zip(self.setup["items"], state["anchors"], strict=True) if kept
        ]

    def _fitted(self, state: State, **options: Any) -> Fit:
        return FITS[self._magic](self._data, anchors=self._named(state) or "none", **options)

    def _details(self, fit: Any, job: Job) -> dict[str, Any]:
        if isinstance(fit, SkillFit):
            raise not_for_skills("this widget", "Fit with group= and anchors=, and see .dif().")
        groups, table = fit.solution.model.groups, fit.groups
        scores = expected_scores(fit.solution.estimates, THETA).round(3).swapaxes(0, 1)
        curves = [[None if np.isnan(c[0]) else c.tolist() for c in own] for own in scores]
        traits = []
        for name in fit.traits:
            own = table[[f"mean_{name}", f"mean_{name}_se", f"sd_{name}"]]
            own = own.set_axis(["mean", "se", "sd"], axis=1).astype(object)
            traits.append({"name": name, "groups": own.where(own.notna(), None).to_dict("records")})
        return {
            "curves": [
                own if differs else [next(filter(None, own))]
                for own, differs in zip(curves, groups.differing, strict=True)
            ],
            "traits": traits,
        }

    def _label(self, state: State, before: State | None) -> str:
        anchors, items = np.array(state["anchors"]), self.setup["items"]
        if before and len(moved := np.flatnonzero(anchors != before["anchors"])) == 1:
            return f"{'anchor' if anchors[moved[0]] else 'free'} {items[moved[0]]}"
        return "all anchors" if anchors.all() else f"{(~anchors).sum()} of {len(items)} items free"

    def _summary(self) -> tuple[str, pd.DataFrame]:
        traits = self.view.get("fit", {}).get("traits", [])
        columns = {
            f"{key}_{trait['name']}": [group[key] for group in trait["groups"]]
            for trait in traits
            for key in ("mean", "sd")
        }
        table = pd.DataFrame(columns, pd.Index(self.setup["groups"], name="group")).round(2)
        return self._headline(f"Groups, with {self._label(self.state, None)}"), table
