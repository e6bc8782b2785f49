"""What a testing programme does with calibrated items, whether it holds them in a fit or a bank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.options import choice, whole
from irtmagic.errors import SpecError, listing
from irtmagic.estimation.item_table import item_table
from irtmagic.linking.bank import Bank
from irtmagic.model.arguments import mean_and_sd, numbers
from irtmagic.model.arrays import Values
from irtmagic.model.estimates import Estimates
from irtmagic.model.metric import Metric
from irtmagic.report.shown import Shown
from irtmagic.scoring import short_forms
from irtmagic.scoring.calibration import METHODS, level_column
from irtmagic.scoring.classification import classification
from irtmagic.scoring.sum_scores import sum_score_table
from irtmagic.threads import one_blas_thread

LABELS = {(0.0, 1.0): "θ", (50.0, 10.0): "T score"}


@dataclass(frozen=True, eq=False, repr=False)
class ShortForm[AnyBank: Bank](Shown):
    """What `short_form` chose.

    Attributes
    ----------
    items : list of str
        The items' names, in the test's order.
    bank : ItemBank
        Those items, which score persons on the whole test's scale.
    precision : DataFrame
        For the short form and for all items: the marginal ``reliability``, the typical posterior
        ``sd`` in the population, and the standard error at each value of `at`.
    """

    items: list[str]
    bank: AnyBank
    precision: pd.DataFrame

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        headline = f"Short form: {len(self.items)} of {self.precision['items'].iloc[-1]} items"
        return headline, ", ".join(self.items), self.precision


class Scales[AnyBank: Bank]:
    """The methods that fits and banks share. All but the first two need one trait."""

    @property
    def metric(self) -> Metric:
        """The scale of the scores, with any cuts."""
        raise NotImplementedError

    def _on(self, metric: Metric) -> Self:
        raise NotImplementedError

    def _bank(self, wanted: str) -> AnyBank:
        """The items as a bank, or else an error that says why what is `wanted` needs one."""
        raise NotImplementedError

    @property
    def _trait(self) -> str:
        return "theta"

    def scaled(self, mean: float = 50, sd: float = 10, *, label: str | None = None) -> Self:
        """Report the trait as ``mean + sd * theta``. The defaults give T scores.

        This replaces any scale that was set before, and cut scores go along. With groups, it is
        the reference group that has this mean and SD.

        Parameters
        ----------
        mean, sd : float
            The mean and the standard deviation of the scale.
        label : str, optional
            The scale's name in plots; by default "T score" or "scale score".

        Returns
        -------
        Fit or ItemBank
            The same items, whose scores, item table, plots and saved file are on that scale.

        Examples
        --------
        >>> fit.scaled(mean=500, sd=100).scores()
        """
        moments = mean_and_sd(mean, sd)
        label = LABELS.get(moments, "scale score") if label is None else str(label)
        return self._on(self.metric.scaled(*moments, label))

    def with_cuts(self, cuts: ArrayLike, levels: Sequence[str] | None = None) -> Self:
        """Set cut scores, so that every score comes with its ``level``.

        Parameters
        ----------
        cuts : float or list
            In ascending order, on the scale of the scores. A score at a cut has reached it. An
            empty list removes the cuts.
        levels : list of str, optional
            A name for the lowest level and for the one above each cut; by default 0, 1, ...

        Returns
        -------
        Fit or ItemBank
            The same items. The cuts are saved with them, and follow any change of scale.

        Examples
        --------
        >>> fit.scaled().with_cuts([45, 60], ["basic", "proficient", "advanced"]).scores()
        """
        return self._on(_with_cuts(self.metric, cuts, levels))

    @one_blas_thread()
    def score_table(self) -> pd.DataFrame:
        """Convert each sum score to the trait, by the recursion of Lord and Wingersky (1984).

        The table holds for persons who answered every item.

        Returns
        -------
        DataFrame
            By sum score, with categories counted from 0: the posterior mean and SD, the ``share``
            of the population expected to get that sum, and any ``level``. Where codes do not start
            at 0, ``sum_of_codes`` is the sum as it is added up by hand, after any reversals.

        Examples
        --------
        >>> fit.scaled().score_table()
        """
        bank = self._bank("a table of sum scores")
        table = sum_score_table(bank.calibration, _points(bank))
        if bank.metric.cuts:
            table["level"] = level_column(bank.metric, table["theta"].to_numpy())
        if lowest := _lowest_sum(bank):
            table["sum_of_codes"] = table.index + lowest
        return table.rename(columns={"theta": self._trait, "theta_sd": f"{self._trait}_sd"})

    @one_blas_thread()
    def classification(
        self,
        cuts: ArrayLike | None = None,
        method: Literal["eap", "map", "ml", "wle", "sum"] = "eap",
    ) -> pd.DataFrame:
        """Tell how well cut scores sort the population, if everyone answers every item.

        Parameters
        ----------
        cuts : float or list, optional
            In ascending order, on the scale of the scores; by default those of `with_cuts`.
        method : {"eap", "map", "ml", "wle", "sum"}
            The score that is held against the cuts; "sum" is that of `score_table`. That one is
            exact, and the others come from a fixed simulation with an error of about 0.002.

        Returns
        -------
        DataFrame
            By cut, as shares of all persons: ``accuracy`` (on the side of their true trait),
            ``consistency`` (on the same side in two sittings) with its ``kappa``,
            ``false_positive``, ``false_negative``, and ``above`` (who reach the cut). ``.attrs``
            has the accuracy and the consistency of all levels together.

        Examples
        --------
        >>> fit.scaled().classification([45, 60])
        """
        method, bank = choice("method", method, [*METHODS, "sum"]), self._bank("classification")
        metric = bank.metric if cuts is None else _with_cuts(bank.metric, cuts, None)
        if not metric.cuts:
            raise SpecError("give the cut scores, as in classification([55, 60]).")
        points = _points(bank) if method == "sum" else bank.category_scores
        return classification(replace(bank.calibration, metric=metric), method, points)

    @one_blas_thread()
    def short_form(self, n: int, at: ArrayLike | None = None) -> ShortForm[AnyBank]:
        """Choose the items that keep the most precision. Their content is for you to check.

        Parameters
        ----------
        n : int
            How many items to keep.
        at : float or list, optional
            Where precision matters, such as at a cut score, on the scale of the scores. By default,
            over the whole population.

        Returns
        -------
        ShortForm
            The ``.items``, their ``.bank``, and their ``.precision`` beside the whole test's.

        Examples
        --------
        >>> fit.short_form(10).items
        >>> fit.scaled().short_form(5, at=60).precision
        """
        bank = self._bank("a short form")
        values = None if at is None else _on_scale(bank.metric, at, "at")
        if values is not None and not len(values):
            raise SpecError("at= is empty. Give a score, or leave it out.")
        chosen = short_forms.best_items(bank.calibration, whole("n", n, 1, len(bank)), values)
        short = bank[chosen]
        precision = short_forms.precision(bank.calibration, chosen, values)
        return ShortForm(list(short.names), short, precision)


def item_table_on(metric: Metric, estimates: Estimates, errors: Values) -> pd.DataFrame:
    """The item table on any metric. On a curved one, a slope is that at the item's location."""
    if metric.to_items.degree == 1:
        origin, one = metric.to_items.inverse(np.array([0.0, 1.0]))
        return item_table(estimates, errors, origin, one - origin)
    table, degree = item_table(estimates, errors), metric.to_items.degree
    places = table.filter(regex=r"^(difficulty|threshold_\d+)$")
    middle = places.mean(axis=1).fillna(0).to_numpy()
    slopes = table.filter(regex=r"^(a|slope_\d+)(_se)?$")
    table[slopes.columns] = slopes.div(metric.unit(middle), axis=0)
    for name, own in places.items():
        theta = own.fillna(0).to_numpy()
        table[name] = pd.Series(metric.to_items.inverse(theta), own.index).mask(own.isna())
        table[f"{name}_se"] *= metric.unit(theta)
    table.insert(0, "k", (2 * (table.pop("k") if "k" in table else 0) + 1) * degree // 2)
    return table


def _on_scale(metric: Metric, given: Any, name: str) -> np.ndarray:
    """A user's scores, unless they are so far out that they must be on another scale."""
    values = numbers(given, name).ravel()
    if not np.isfinite(values).all():
        raise SpecError(f"{name} must be finite numbers.")
    low, high = metric.of_population(np.array([-7.0, 7.0])).clip(*metric.limits)
    if metric.population.is_known and len(far := values[(values < low) | (values > high)]):
        span = metric.span()
        raise SpecError(
            f"{name} has {far[0]:g}, and nearly everyone is between {span[0]:.4g} and "
            f"{span[-1]:.4g} on this scale ({metric.label}). For another, call scaled() first."
        )
    return values


def _with_cuts(metric: Metric, cuts: Any, levels: Any) -> Metric:
    values = _on_scale(metric, cuts, "cuts")
    if (np.diff(values) <= 0).any():
        raise SpecError(f"cuts must ascend, with none twice: {values.tolist()} do not.")
    count = len(values) + 1
    names = range(count) if levels is None else [*map(str, np.ravel(levels))]
    if not len(names) == len(set(names)) == count:
        raise SpecError(
            f"these cuts make {count} levels, so give {count} different names, from the lowest up."
        )
    return replace(metric, cuts=tuple(values.tolist()), levels=tuple(names) if count > 1 else ())


def _points(bank: Bank) -> np.ndarray:
    """The categories' scores, provided that it makes sense to add them up."""
    coding = bank.calibration.coding["items"]
    nominal = (
        n for n, family in zip(bank.names, bank.families, strict=True) if family == "nominal"
    )
    if unkeyed := [name for name in nominal if not coding[name]["key"]]:
        raise SpecError(
            f"a sum score needs categories in order, or a key, and {listing(unkeyed, 4)} are "
            "nominal with no key. Score whole patterns instead."
        )
    return bank.category_scores


def _lowest_sum(bank: Bank) -> int:
    """The least sum of the answers' codes, if each item's are whole numbers in a run; else 0."""
    total = 0
    for name in bank.names:
        item = bank.calibration.coding["items"][name]
        codes = sorted(label for label in item["labels"] if isinstance(label, int))
        if item["key"] or not codes or codes != [*range(codes[0], codes[0] + len(item["labels"]))]:
            return 0
        scale = [code for code in item.get("scale", codes) if isinstance(code, int)]
        total += min(scale) + max(scale) - codes[-1] if item["reversed"] else codes[0]
    return total
