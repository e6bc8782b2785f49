"""A widget whose every state is fitted in the background. The latest state wins."""

import json
from collections.abc import Callable, Iterator, Mapping
from inspect import signature
from typing import Any

import pandas as pd
from traitlets import Dict, List

from irtmagic.api.fit import Fit
from irtmagic.api.options import check_reading
from irtmagic.data import Responses
from irtmagic.data.covariates import possible_columns
from irtmagic.data.design import by_person
from irtmagic.errors import SpecError, UserError
from irtmagic.report.estimation import problems
from irtmagic.widgets.base import State, Widget
from irtmagic.widgets.jobs import Cancelled, Job
from irtmagic.widgets.lines import Line
from irtmagic.widgets.variable import Variable

KEPT_FITS = 30  # and every sampled one; older models are fitted again when restored
SAMPLING = ("weights", "cluster")  # the options that rule out NUTS


def take_reading(options: dict[str, Any], fit_function: Callable[..., Fit]) -> dict[str, Any]:
    """Remove from `options` those that say how to read the data, and return them."""
    if options.get("group") is not None:
        raise SpecError("this widget takes no group=. For groups there is GroupEditor.")
    own = signature(fit_function).parameters
    reading = {name: options.pop(name) for name in list(options) if name not in own}
    check_reading(reading, fit_function)
    return reading


def named_columns(options: dict[str, Any]) -> list[Any]:
    """What among `options` may name columns of the data that are no items."""
    return [*map(options.get, SAMPLING), *possible_columns(options.get("covariates"))]


def matched(options: dict[str, Any], responses: Responses, data: object) -> dict[str, Any]:
    """`options`, with their values by person indexed as the `responses` that `data` gave."""

    def in_order(given: Any, name: str) -> Any:
        if isinstance(given, pd.Series):
            return by_person(given, responses, data, name).set_axis(responses.index)
        if isinstance(given, pd.DataFrame):
            return pd.concat([in_order(own, name) for _, own in given.items()], axis=1)
        if isinstance(given, Mapping):
            return {key: in_order(own, name) for key, own in given.items()}
        if isinstance(given, list | tuple):
            return [in_order(own, name) for own in given]
        return given

    names = options.keys() & {*SAMPLING, "covariates"}
    return options | {name: in_order(options[name], name) for name in names}


def explained(error: Exception) -> str:
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return text[:1].upper() + text[1:]


class FitWidget(Widget):
    """A state has a ``method``: the NUTS button is an edit like any other, and so is Cancel."""

    history = List(Dict()).tag(sync=True)
    progress = Dict().tag(sync=True)
    _responses: Responses

    def __init__(
        self, setup: dict[str, Any], state: State, line: Line, options: dict[str, Any]
    ) -> None:
        self._line, self._options = line, options
        self._start = state | {"method": setup["method"]}
        self._tried: list[State] = []
        self._shown: int | None = None  # the entry of the history that was last on screen
        self._fits: dict[str, tuple[Fit, dict[str, Any]]] = {}
        self._outcome: Fit | Exception | None = None
        self._job: Job | None = None
        self._variable = Variable({}, "fit", None)  # nobody's, until `store_in` names one
        notes = [*self._responses.notes, *setup.get("notes", ())]
        has_nuts = all(options.get(name) is None for name in SAMPLING)
        super().__init__(setup | {"note": line.note, "notes": notes, "nuts": has_nuts}, state)
        self.on_msg(lambda _, message, buffers: self._on_message(message))

    @property
    def fit(self) -> Fit:
        """The fit of the present state. It waits for a refit, and raises what stopped one."""
        while (outcome := self._outcome) is None:
            assert self._job is not None
            self._job.finished.wait(0.1)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def store_in(self, namespace: dict[str, Any], name: str) -> None:
        """Keep the fit of the present state in the variable `name`, as ``-o`` does."""
        with self._lock:
            fit = self._outcome if isinstance(self._outcome, Fit) else None
            self._variable = Variable(namespace, name, fit)

    def close(self) -> None:
        if getattr(self, "_job", None):
            with self._lock:
                self._cancel()
                self._outcome = self._outcome or Cancelled("the widget was closed.")
        super().close()

    def _fitted(self, state: State, **options: Any) -> Fit:
        """Fit `state` through the public function, as its cell would."""
        raise NotImplementedError

    def _details(self, fit: Any, job: Job) -> dict[str, Any]:
        """What the browser draws of `fit`."""
        raise NotImplementedError

    def _later(self, fit: Any, details: dict[str, Any], job: Job) -> Iterator[dict[str, Any]]:
        """What these `details` lack, in parts that are too slow for the fit to wait for."""
        return iter(())

    def _label(self, state: State, before: State | None) -> str:
        """A few words for the history, on `state` as it follows the one `before`."""
        raise NotImplementedError

    def _on_message(self, message: dict[str, Any]) -> None:
        if message["do"] == "restore":
            self.state = self._tried[message["entry"]]

    def _cancel(self) -> None:
        if self._job:
            self._job.cancelled.set()
        self.progress = {}

    def _begin(self, work: Callable[[Job], None]) -> None:
        self._cancel()
        self._job = Job(work, self._report)

    def _report(self, job: Job, status: dict[str, Any]) -> None:
        with self._lock:
            job.check()
            self.progress = status

    def _respond(self) -> None:
        state, self._outcome = self.state, None
        self._variable.claim()
        self._begin(lambda job: self._refit(state, job))
        if state | {"method": ""} != self.view.get("state", {}) | {"method": ""}:
            self._variable.withdraw()
        try:
            self._show(cell=self.cell)
        except UserError as error:
            self._cancel()
            self._fail(error, "")

    def _fail(self, error: Exception, cell: str) -> None:
        self._show(cell=cell, error=explained(error))
        self._variable.withdraw()
        self._outcome = error

    def _refit(self, state: State, job: Job) -> None:
        try:
            fit, details = self._known(state, job)
        except Exception as error:
            with self._lock:
                job.check()
                self._fail(error, self.view["cell"])
            return
        with self._lock:
            job.check()
            if state not in self._tried:
                self._record(state, details)
            self._shown, self.progress = self._tried.index(state), {}
            self._variable.store(fit)
            self._show(cell=self.view["cell"], fit=details, entry=self._shown)
            self._outcome = fit
        self._fit_start(job)
        self._complete(state, fit, details, job)

    def _complete(self, state: State, fit: Fit, details: dict[str, Any], job: Job) -> None:
        """Show the later details as they come. The fit stands whatever becomes of them."""
        try:
            for more in self._later(fit, details, job):
                with self._lock:
                    job.check()
                    details, self.progress = details | more, {}
                    self._fits[_key(state)] = fit, details
                    self._show(**self.view | {"fit": details})
        except Exception as error:
            with self._lock:
                job.check()
                self._show(**self.view | {"error": explained(error)})

    def _fit_start(self, job: Job) -> None:
        """Fit the starting model if an early edit overtook it: the others are measured by it."""
        if self._start and self._start not in self._tried:
            try:
                details = self._known(self._start, job)[1]
            except UserError:
                self._start = {}
                return
            with self._lock:
                job.check()
                self._record(self._start, details)

    def _known(self, state: State, job: Job) -> tuple[Fit, dict[str, Any]]:
        if not (known := self._fits.get(key := _key(state))):
            options = self._options | {"method": state["method"], "progress": job}
            if state["method"] != "nuts":
                options.pop("cache", None)  # not a file for every click
            fit = self._fitted(state, **options)
            known = fit, self._details(fit, job) | _figures(fit)
            with self._lock:
                self._fits[key] = known
                quick = [each for each, (kept, _) in self._fits.items() if kept.method != "nuts"]
                for old in quick[:-KEPT_FITS]:
                    del self._fits[old]
        return known

    def _record(self, state: State, details: dict[str, Any]) -> None:
        start = state == self._start
        before = None if start or self._shown is None else self._tried[self._shown]
        if before and before | {"method": "nuts"} == state:
            label = "the same, by NUTS"
        else:
            label = self._label(state, before)
        if before and before != self._tried[-1]:
            label += f" (from {self._tried.index(before) + 1})"
        self._tried.append(state)
        entry = {"label": label, "start": start, "aic": details["aic"], "bic": details["bic"]}
        self.history = [*self.history, entry]

    def _headline(self, title: str) -> str:
        if not (fit := self.view.get("fit")):
            return f"{title}. {self.view.get('error', 'Not fitted yet.')}"
        figures = f"AIC {fit['aic']:.1f}, BIC {fit['bic']:.1f}"
        return " ".join([f"{title}. Method {fit['method']}: {figures}.", *fit["problems"]])


def _key(state: State) -> str:
    return json.dumps(state, sort_keys=True)


def _figures(fit: Fit) -> dict[str, Any]:
    return {
        "method": fit.method,
        "aic": fit.aic,
        "bic": fit.bic,
        "log_likelihood": fit.log_likelihood,
        "parameters": int(fit.n_parameters),
        "problems": problems(fit.solution.result, fit.data.items),
    }
