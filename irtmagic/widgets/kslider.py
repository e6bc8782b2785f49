"""The k sliders."""

from collections.abc import Iterator
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.bank import ItemBank
from irtmagic.api.fit import Fit
from irtmagic.api.fitting import FitOptions, fit_fmp
from irtmagic.api.options import choice, whole
from irtmagic.api.reading import opened
from irtmagic.data import DataLike, read_responses
from irtmagic.data.design import GroupLike
from irtmagic.diagnostics.k_evidence import alternatives, k_evidence
from irtmagic.diagnostics.observed import observed_proportions
from irtmagic.errors import SpecError, listing
from irtmagic.integration.groups import pooled
from irtmagic.model.items import Items
from irtmagic.model.model import Model
from irtmagic.spec import MAX_K, FmpSpec, KLike, fmp_spec
from irtmagic.widgets import assets
from irtmagic.widgets.base import State
from irtmagic.widgets.jobs import Job
from irtmagic.widgets.lines import Line, body_priors, writable
from irtmagic.widgets.refitting import FitWidget, matched, named_columns, take_reading

SLOW_MARKS = 500_000  # responses; from so many on, the fit is shown before the items' marks


class SliderOptions(FitOptions, total=False):
    """The keywords that `KSlider` passes on to `fit_fmp`."""

    text: str | None
    theta: ArrayLike | pd.Series | None
    weights: GroupLike
    cluster: GroupLike


class KSlider(FitWidget):
    """Choose each item's k by eye and by evidence.

    Parameters
    ----------
    data : path, DataFrame, array or Responses
        A row per person and a column per item.
    k : int, list, dict by item or "auto"
        The starting k, as for `fit_fmp`.
    method : {"ml", "fixed", "nuts"}
        With "nuts", the starting model is sampled and edits are fitted by ML.
    max_k : int
        Where the slider ends.
    criterion : {"bic", "aic"}
        What marks the items that gain from a higher k, at first.
    line : Line, optional
        How a magic's user typed the data and the options, for `cell`.
    **options
        Other options of `fit_fmp`.

    Examples
    --------
    >>> slider = irt.KSlider(ecpe.responses)
    >>> slider.k, slider.fit, slider.cell
    """

    _esm = assets.script("kslider.js")
    _css = assets.styles("curves.css")

    def __init__(
        self,
        data: DataLike,
        k: KLike = 0,
        *,
        method: Literal["ml", "fixed", "nuts"] = "ml",
        max_k: int = 2,
        criterion: Literal["bic", "aic"] = "bic",
        line: Line | None = None,
        **options: Unpack[SliderOptions],
    ) -> None:
        keywords: dict[str, Any] = dict(options)
        line = line or Line.of(data, keywords)
        method = choice("method", method, ("ml", "fixed", "nuts"))
        self._quick = "ml" if method == "nuts" else method
        self._max_k = whole("max_k", max_k, 0, MAX_K)
        self._criterion = choice("criterion", criterion, ("aic", "bic"))
        if keywords.get("fixed") is not None:
            raise SpecError(
                "the sliders take no fixed=. Use %fmp without --interactive, where k=auto chooses "
                "the k of each new item."
            )
        reading = take_reading(keywords, fit_fmp)
        table, coding = opened(data, reading, named_columns(keywords))
        self._responses = responses = read_responses(table, **coding)
        keywords = matched(keywords, responses, data)
        self._options, given = keywords, keywords.pop("priors", None)
        text = keywords.pop("text", None)
        spec = fmp_spec(k, list(responses.coding["items"]), priors=given, text=text)
        self._priors = spec.priors
        self._modifiers = writable(spec.without(responses.dropped).modifiers)
        self._stated, line = body_priors(spec.priors, given, line)
        setup = {
            "items": list(responses.items),
            "labels": [list(map(str, labels)) for labels in responses.labels],
            "method": self._quick,
            "criterion": self._criterion,
            "max_k": self._max_k,
        }
        state = {"k": self._settled(spec.without(responses.dropped)), "method": method}
        line = line.without(["k", "text", "method", "max_k", "criterion"])
        super().__init__(setup, state, line, keywords)

    @property
    def k(self) -> pd.Series:
        """Each item's k. Assign a number, a list or "auto", or a dict of the items to change."""
        return pd.Series(self.state["k"], pd.Index(self.setup["items"], name="item"), name="k")

    @k.setter
    def k(self, k: KLike) -> None:
        k = self.k.to_dict() | k if isinstance(k, dict) else k
        self.state = {"k": self._settled(fmp_spec(k, self.setup["items"])), "method": self._quick}

    @property
    def cell(self) -> str:
        """The ``%%fmp`` cell that gives the same fit."""
        spec = FmpSpec(self._responses.items, tuple(self.state["k"]), self._stated, self._modifiers)
        return self._line.cell("fmp", self.state["method"], spec)

    def _settled(self, spec: FmpSpec) -> list[Any]:
        """The k of `spec`, chosen from the data where it says "auto"."""
        if None not in spec.k:
            return list(spec.k)
        choosing = {"method": self._quick, "max_k": self._max_k, "criterion": self._criterion}
        return self._fitted({"k": spec.k}, **self._options | choosing).k.tolist()

    def _fitted(self, state: State, **options: Any) -> Fit:
        text = str(FmpSpec(self._responses.items, tuple(state["k"]), {}, self._modifiers))
        return fit_fmp(self._responses, text=text, priors=self._priors, **options)

    def _details(self, fit: Any, job: Job) -> dict[str, Any]:
        solution = fit.solution
        if solution.model.groups:
            raise SpecError(
                "the persons of these forms differ in ability, and the sliders fit one population. "
                "Use %fmp without --interactive, where k=auto chooses each k."
            )
        details = {"curves": self._curves(solution.items, solution.model)}
        if solution.patterns.answers.sum() < SLOW_MARKS:
            *_, marks = self._later(fit, details, job)
            details |= marks
        return details

    def _later(self, fit: Any, details: dict[str, Any], job: Job) -> Iterator[dict[str, Any]]:
        """Each item's curves and criteria at every k; and then those with what was observed."""
        if "observed" in details.get("items", [{}])[0]:
            return
        solution, own = fit.solution, details["curves"]
        found = alternatives(solution, self._max_k, job.tick)
        evidence = k_evidence(solution, found.values)[["AIC", "BIC"]]
        evidence -= evidence.groupby("item").transform("first")  # against k = 0
        curves = [self._curves(each.items, each.model) for each in found.fits]
        items = [
            {
                "curves": [own[j] if k == chosen else at[j] for k, at in enumerate(curves)],
                "aic": evidence["AIC"][name].tolist(),
                "bic": evidence["BIC"][name].tolist(),
            }
            for j, (name, chosen) in enumerate(fit.k.items())
        ]
        yield {"items": items}
        observed = _observed(fit, [each.items for each in found.fits])
        yield {"items": [each | {"observed": observed[j]} for j, each in enumerate(items)]}

    def _curves(self, items: Items, model: Model) -> list[dict[str, Any]]:
        """Each item in the form that the browser draws."""
        if model.items_where("unordered").any():
            raise SpecError(
                "the sliders cannot draw nominal items. Choose k with k='auto' instead."
            )
        bank = ItemBank.of_items(items, model)
        if others := set(bank.families) - {"gpcm", "graded"}:
            raise SpecError(f"the sliders cannot draw family {listing(others)}. Use k=auto.")
        return [
            {"xi": xi[np.isfinite(xi)].tolist(), "b": b.tolist(), "c": c, "d": d, "family": family}
            for xi, b, (c, d), family in zip(
                bank.xi, bank.coefficients, bank.asymptotes.tolist(), bank.families, strict=True
            )
        ]

    def _label(self, state: State, before: State | None) -> str:
        k = np.array(state["k"])
        if before and 0 < len(moved := np.flatnonzero(k != before["k"])) < 3:
            return ", ".join(f"{self.setup['items'][j]}: k = {k[j]}" for j in moved)
        if np.ptp(k) == 0:
            return f"k = {k[0]} for all"
        return f"k > 0 for {np.count_nonzero(k)} of {len(k)} items"

    def _summary(self) -> tuple[str, pd.DataFrame]:
        table, name = self.k.to_frame(), self._criterion
        if "items" not in (fit := self.view.get("fit", {})):
            return self._headline("k by item"), table
        gains = -pd.DataFrame([item[name] for item in fit["items"]], table.index)
        gains = gains.drop(columns=0).add_prefix("gain at k = ")
        title = f"k by item, and the {name.upper()} gained over k = 0"
        return self._headline(title), table.join(gains.round(1))


def _observed(fit: Any, alternatives: list[Items]) -> list[list[dict[str, Any]]]:
    """By item and group of persons: theta, the proportions, and those expected at each k."""
    items, patterns = fit.solution.items, pooled(fit.solution.patterns)
    found = observed_proportions(items, patterns, fit._context.adaptive, [*alternatives, items])
    theta, proportions, expected = (part.round(4) for part in found)
    chosen = np.arange(len(theta[0])), fit.k.to_numpy()
    expected[:, *chosen] = expected[:, :, -1]
    return [
        [
            {
                "theta": theta[group, j].item(),
                "proportions": proportions[group, j, :count].tolist(),
                "expected": expected[group, j, :-1, :count].tolist(),
            }
            for group in np.flatnonzero(np.isfinite(theta[:, j]))
        ]
        for j, count in enumerate(fit.data.categories)
    ]
