"""The Q-matrix editor."""

import json
import os
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from traitlets import Dict, Unicode

from irtmagic.api.exploration import explore
from irtmagic.api.fit import Fit
from irtmagic.api.fitting import FitOptions, fit_qmatrix
from irtmagic.api.fixed_items import fixed_bank
from irtmagic.api.options import choice
from irtmagic.api.reading import opened, read_model, regressed_on
from irtmagic.api.skill_fit import SkillFit
from irtmagic.data import DataLike, Responses
from irtmagic.data.design import GroupLike
from irtmagic.errors import SpecError, UserError
from irtmagic.model.families import SKILL_FAMILIES, family_named
from irtmagic.model.skill_reporting import skill_gains
from irtmagic.spec import MAX_TRAITS, CorrelatedLike, KLike, QMatrixLike, QSpec
from irtmagic.widgets import assets, qstate
from irtmagic.widgets.base import State
from irtmagic.widgets.jobs import Job
from irtmagic.widgets.lines import Line, body_priors
from irtmagic.widgets.refitting import FitWidget, explained, matched, named_columns, take_reading

IN_THE_SPEC = ("correlated", "add_global", "bifactor", "priors", "settings")
EXPLORING = ("weights", "cluster", "one_population")


class EditorOptions(FitOptions, total=False):
    """The keywords that `QMatrixEditor` passes on to `fit_qmatrix`."""

    correlated: CorrelatedLike
    add_global: bool
    bifactor: bool
    settings: str | None
    k: KLike
    max_k: int
    criterion: Literal["bic", "aic"]
    weights: GroupLike
    cluster: GroupLike


class QMatrixEditor(FitWidget):
    """Edit a Q-matrix with the mouse, and see the fit follow.

    A switch makes the traits continuous, or skills that a person has or lacks.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    q : str, DataFrame, array, dict or path, optional
        The starting Q-matrix, as for `fit_qmatrix`. With none the grid starts blank, and a table
        may be unfinished.
    method : {"ml", "nuts"}
        How the starting model is fitted. Edits are always fitted by ML.
    line : Line, optional
        How a magic's user typed the data and the options, for `cell`.
    **options
        Other options of `fit_qmatrix`.

    Examples
    --------
    >>> editor = irt.QMatrixEditor(ecpe.responses, ecpe.q)
    >>> editor.q, editor.fit, editor.cell
    """

    _esm = assets.script("editor.js")
    _css = assets.styles("editor.css")
    advice = Dict().tag(sync=True)  # what Check Q or Suggest Q found
    notice = Unicode().tag(sync=True)  # what became of a paste or a check

    def __init__(
        self,
        data: DataLike,
        q: QMatrixLike | os.PathLike[str] = None,
        *,
        method: Literal["ml", "nuts"] = "ml",
        line: Line | None = None,
        **options: Unpack[EditorOptions],
    ) -> None:
        keywords: dict[str, Any] = dict(options)
        line = line or Line.of(data, keywords)
        reading = take_reading(keywords, fit_qmatrix)
        model = {name: keywords.pop(name) for name in IN_THE_SPEC if name in keywords}
        others = [*named_columns(keywords), *regressed_on(q, model.get("settings"))]
        table, coding = opened(data, reading, others)
        table = fixed_bank(keywords.get("fixed"), table, coding)[1]  # which knows its coding
        self._responses, spec, state = _opening(table, q, coding, model)
        keywords = matched(keywords, self._responses, data)
        state = qstate.with_family(state, keywords.get("family"), self._responses)
        if state["family"]:  # which the switch now holds
            keywords.pop("family", None)
            line = line.without(["family"])
        stated, line = body_priors(spec.priors, model.get("priors"), line)
        self._flagged = {name: prior for name, prior in spec.priors.items() if name not in stated}
        line = line.without({"q", "method", *IN_THE_SPEC} - {"priors"})
        setup = {"items": list(spec.items), "method": "ml", "most_traits": MAX_TRAITS}
        setup["families"] = [[name, family_named(name).title] for name in SKILL_FAMILIES]
        state["priors"] = {name: str(prior) for name, prior in stated.items()}
        state["method"] = choice("method", method, ("ml", "nuts"))
        super().__init__(setup | {"notes": spec.notes}, state, line, keywords)

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix as shown. Assign any form that `fit_qmatrix` takes, to refit."""
        return pd.DataFrame(self.state["q"], self.setup["items"], self.state["traits"])

    @q.setter
    def q(self, q: QMatrixLike | os.PathLike[str]) -> None:
        with self._lock:
            state, notes = qstate.replaced(self.state, q, self._responses)
            for name, prior in self._flagged.items():
                if state["priors"].pop(name, str(prior)) != str(prior):
                    raise SpecError(
                        f"the prior on {name} is among this editor's options. Change it there, "
                        "and run the editor's cell again."
                    )
            self.state = state
            self.notice = " ".join(notes)

    @property
    def cell(self) -> str:
        """The ``%%qmatrix`` cell that gives the same fit."""
        spec = qstate.spec_of(self.state, self.setup["items"], {})
        line, family = self._line, self.state["family"]
        if family:
            line = line.without(["family"])
            line = replace(line, flags={"family": f"--family {family}"} | line.flags)
        return line.cell("qmatrix", self.state["method"], spec)

    def _fitted(self, state: State, **options: Any) -> Fit:
        spec = qstate.spec_of(state, self.setup["items"], self._flagged)
        options |= {"family": state["family"]} if state["family"] else {}
        return fit_qmatrix(self._responses, spec, **options)

    def _details(self, fit: Any, job: Job) -> dict[str, Any]:
        if isinstance(fit, SkillFit):
            model = fit._model
            chances = np.atleast_2d(fit.solution.estimates.means()["probability"])[0]
            known = fit.mastery.mask(model.population.undetermined.any(axis=0))
            return {"slopes": _plain(skill_gains(model, chances)), "mastery": _plain(known)}
        return {
            "slopes": _plain(
                fit.items[[f"a_{trait}" for trait in fit.traits]].where(fit.spec.matrix)
            ),
            "correlations": [
                [fit.traits[i], fit.traits[j], float(fit.correlation.iloc[i, j])]
                for i, j in fit.spec.correlated
                if np.isfinite(fit.correlation.iloc[i, j])
            ],
        }

    def _label(self, state: State, before: State | None) -> str:
        return qstate.change(state, before, self.setup["items"])

    def _summary(self) -> tuple[str, pd.DataFrame]:
        if not (fit := self.view.get("fit")):
            return self._headline("Q-matrix"), self.q
        slopes = np.char.mod("%.2f", np.array(fit["slopes"], dtype=float))
        table = pd.DataFrame(np.where(self.q, slopes, ""), self.q.index, self.q.columns)
        title = (
            "The most that a skill adds to the chance"
            if self.state["family"]
            else "Slopes where Q is 1"
        )
        return self._headline(title), table

    def _respond(self) -> None:
        self.notice = ""
        if "cells" not in self.advice:  # the edit stops a check that is under way
            self.advice = {}
        super()._respond()

    def _on_message(self, message: dict[str, Any]) -> None:
        with self._lock:
            if message["do"] == "paste":
                try:
                    self.q = message["text"]
                except UserError as error:
                    self.notice = f"That could not be pasted. {explained(error)}"
            elif message["do"] == "check" and isinstance(fit := self._outcome, Fit):
                self.advice, self.notice = {"checking": True}, ""
                self._begin(lambda job: self._check(fit, job))
            elif message["do"] == "suggest":
                if self._outcome is not None:  # or else a refit is under way
                    self.advice, self.notice = {"checking": True, "exploring": True}, ""
                    self._begin(lambda job: self._suggest(message["traits"], job))
            elif message["do"] == "dismiss":
                if "checking" in self.advice:
                    self._cancel()
                self.advice = {}
            else:
                super()._on_message(message)

    def _check(self, fit: Any, job: Job) -> None:
        try:
            check, notice = fit.check_q(progress=job), ""
            cells = json.loads(check.table.to_json(orient="records"))
            advice = {"cells": cells, "notes": list(check.notes)}
        except Exception as error:
            advice, notice = {}, f"Q could not be checked. {explained(error)}"
        with self._lock:
            job.check()
            self.advice = advice and advice | {"entry": self.view["entry"]}
            self.notice, self.progress = notice, {}

    def _suggest(self, traits: int | None, job: Job) -> None:
        """Fill the grid from an exploratory fit with so many `traits`, or the best number."""
        options = {name: self._options[name] for name in EXPLORING if name in self._options}
        family = qstate.exploring_families(self.state, self._options.get("family"), self._responses)
        try:
            counts = traits or range(1, 7)
            found = explore(self._responses, counts, family=family, progress=job, **options)
            count = traits or found.best
            reason = "" if traits else f" {found.reason}"
            q = found[count].suggest_q(progress=job)
        except Exception as error:
            with self._lock:
                job.check()
                self.advice, self.progress = {}, {}
                self.notice = f"No Q could be suggested. {explained(error)}"
            return
        with self._lock:
            job.check()
            state = qstate.replaced(self.state, q, self._responses)[0] | {"correlated": count > 1}
            self.state, self.progress = state | {"method": "ml"}, {}
            self.advice = {
                "summary": f"Suggested {count} trait{'' if count == 1 else 's'}.{reason}",
                "notes": ["Read each trait's items and name it. Confirm it on other persons."],
            }


def _plain(values: Any) -> list:
    """Numbers for the browser, with None for NaN."""
    return np.where(np.isnan(values), None, np.round(values, 6)).tolist()


def _opening(
    data: Any, q: Any, reading: dict[str, Any], model: dict[str, Any]
) -> tuple[Responses, QSpec, State]:
    """The responses, a spec with their items and the priors, and the first state."""
    if q is not None:
        try:
            responses, spec = read_model(data, q, reading, **model)
            return responses, spec, qstate.state_of(spec)
        except SpecError:
            table = np.asarray(q) == 0
            if table.ndim != 2 or not (table.all(axis=0).any() or table.all(axis=1).any()):
                raise
    responses, spec = read_model(data, "full 2", reading, **model | {"bifactor": False})
    state, notes = qstate.blank_state(spec.items), spec.notes
    if q is not None:
        state, notes = qstate.replaced(state, q, responses)
    if model.get("add_global") or model.get("bifactor"):
        state |= {"traits": ["global", *state["traits"]], "q": [[1, *row] for row in state["q"]]}
    return responses, replace(spec, notes=notes), state | {"correlated": bool(spec.correlated)}
