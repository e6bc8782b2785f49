"""The result of a fit, and all that can be asked of it whatever the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtmagic.analysis import summary
from irtmagic.diagnostics.observed import curves_and_band
from irtmagic.diagnostics.criteria import NAMES, UNRELIABLE_K, Criteria, criteria
from irtmagic.diagnostics.sensitivity import prior_influence
from irtmagic.estimation.solution import Solution
from irtmagic.api.diagnostics import Diagnostics
from irtmagic.api.options import choice
from irtmagic.api.person_table import new_person_table, person_table, scoring_draws
from irtmagic.data import Responses
from irtmagic.errors import SpecError, listing
from irtmagic.estimation.empirical_priors import completed
from irtmagic.estimation.results import Sample
from irtmagic.threads import one_blas_thread
from irtmagic.model.arguments import numbers
from irtmagic.report import estimation
from irtmagic.report.display import Display, Displayed, Table
from irtmagic.report.export import export_table
from irtmagic.spec import Prior

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from irtmagic.api.bank import ItemBank


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Diagnostics, Displayed, ABC):
    """A fitted model. It never changes: every table that it returns is a new one.

    Attributes
    ----------
    data : Responses
        The scores that were fitted, with the notes on how they were read.
    seed : int
    priors_from_data : tuple of str
        The parameters whose priors are defaults, set from these data.
    """

    data: Responses
    solution: Solution
    seed: int = 0
    priors_from_data: tuple[str, ...] = ()

    @property
    @abstractmethod
    def items(self) -> pd.DataFrame:
        """The estimates by item: posterior means, or the maximum."""

    @property
    @abstractmethod
    def model(self) -> Callable[..., None]:
        """The model as a NumPyro function, for ``MCMC``, ``SVI`` and ``Predictive``.

        It needs no argument. With ``observed=False`` it draws the responses `y` afresh.

        JAX 0.12.2 leaks memory in a long ``MCMC`` run on a CPU, unless Python is started with
        ``XLA_FLAGS=--xla_cpu_experimental_ynn_fusion_type=`` in its environment.
        """

    @abstractmethod
    def _understood(self) -> tuple[str, dict[str, str], list[str], list[Table]]:
        """The model's name, its assumptions by label, notes, and tables of estimates."""

    @property
    def method(self) -> str:
        """How the items were estimated: ``nuts``, ``ml`` or ``fixed``."""
        result = self.solution.result
        return "nuts" if isinstance(result, Sample) else "ml" if result.theta is None else "fixed"

    @property
    def converged(self) -> bool:
        return self.solution.result.converged

    @property
    def traits(self) -> tuple[str, ...]:
        return tuple(map(str, self.solution.model.labels["trait"]))

    @property
    def n_parameters(self) -> int:
        return self.solution.model.size

    @property
    @one_blas_thread()
    def log_likelihood(self) -> float:
        """The marginal log-likelihood at the maximum or, for NUTS, at the posterior mean."""
        return self.solution.log_likelihood

    @property
    def aic(self) -> float:
        return -2 * self.log_likelihood + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        persons = self.solution.patterns.persons
        return -2 * self.log_likelihood + float(np.log(persons)) * self.n_parameters

    @cached_property
    def _estimates(self) -> dict[str, np.ndarray]:
        return summary.estimates(self.solution)

    @cached_property
    @one_blas_thread()
    def _statistics(self) -> summary.Statistics:
        return summary.statistics(self.solution)

    @property
    def _errors(self) -> dict[str, np.ndarray]:
        return self._statistics["sd" if self.method == "nuts" else "se"]

    def summary(self) -> pd.DataFrame:
        """A row for each parameter, with a 95% interval: HPD for NUTS, otherwise Wald."""
        return summary.summary_table(self.solution.model, self._statistics).dropna(
            subset="estimate"
        )

    @property
    def correlation(self) -> pd.DataFrame:
        """The traits' correlation matrix."""
        return pd.DataFrame(np.eye(len(self.traits)), self.traits, self.traits)

    @property
    def bank(self) -> "ItemBank":
        """The items of a one-trait fit, for curves, scoring and linking."""
        from irtmagic.api.bank import ItemBank

        if len(self.traits) > 1:
            raise SpecError(f"an item bank has one trait, and this fit has {len(self.traits)}.")
        if self.solution.items.graded and self.solution.patterns.width > 2:
            raise SpecError(
                "an item bank holds partial credit items, not graded ones. Use family 'gpcm'."
            )
        return ItemBank.from_items(self.solution.items, self.data.items)

    def _sample(self, wanted: str) -> Sample:
        if not isinstance(self.solution.result, Sample):
            raise SpecError(f"{wanted} need draws from the posterior. Fit with method 'nuts'.")
        return self.solution.result

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """The posterior draws by parameter, each of shape (chain, draw, ...)."""
        model = self.solution.model
        return model.drawn(model.point(self._sample("'.draws'").coordinates).values)

    @cached_property
    def _known_criteria(self) -> dict[str, Criteria]:
        return {}

    @one_blas_thread()
    def _criteria(self, unit: str) -> Criteria:
        unit = choice("unit", unit, ("person", "response"))
        if unit not in self._known_criteria:
            sample = self._sample("DIC, WAIC and LOO (unlike .aic and .bic)")
            self._known_criteria[unit] = criteria(self.solution, sample, unit)
        return self._known_criteria[unit]

    def criteria(self, unit: str = "person") -> pd.Series:
        """DIC, WAIC and PSIS-LOO on the deviance scale, where lower is better.

        Parameters
        ----------
        unit : {"person", "response"}
            What is predicted: a new person, which is the sound way to compare models, or one more
            response of the same persons, as in Table 4 of the M2PL-Q paper.

        Returns
        -------
        Series
            The criteria, their effective numbers of parameters ``p_<name>``, the largest Pareto
            k, and how many units have a k above 0.7. LOO is unreliable for those above
            ``pareto_k_limit``, which is lower when few draws are used.
        """
        found, counts = self._criteria(unit), self.solution.patterns.counts
        values = [*found.deviances @ counts, *found.parameters @ counts]
        labels = [*NAMES, *(f"p_{name}" for name in NAMES)]
        pareto = {"max": found.largest_k, f"above_{UNRELIABLE_K}": found.hopeless}
        pareto |= {"limit": found.k_limit, "above_limit": found.unreliable}
        labels += [f"pareto_k_{name}" for name in pareto]
        return pd.Series([*values, *pareto.values()], labels, name=unit).round(3)

    @cached_property
    def _own_scores(self) -> pd.DataFrame:
        solution = self.solution
        return person_table(solution, self.data, scoring_draws(solution), solution.patterns)

    def scores(self, new_data: Any = None, **reading: Any) -> pd.DataFrame:
        """Each person's posterior mean, SD and 95% HPD interval on each trait, in the rows' order.

        >>> fit.scores("next-year.csv", missing=99)

        Parameters
        ----------
        new_data : path, DataFrame or array, optional
            Other persons' answers, coded as the fitted ones were. By default, the fitted persons.
        **reading
            For `new_data`: the options ``items``, ``id``, ``long``, ``counts``, ``format``,
            ``encoding``, ``missing``, ``wrong`` and ``omitted`` of `read_responses`.

        Returns
        -------
        DataFrame
            The scores, then the columns that are not items. For `new_data`, ``.attrs["notes"]``
            says how they were read, and what was assumed or skipped also gives a warning.
        """
        if new_data is not None:
            draws = scoring_draws(self.solution)
            return new_person_table(self.solution, self.data, draws, new_data, reading)
        if reading:
            raise SpecError(
                f"scores of the fitted persons take no option {listing(reading)}. Its options say "
                "how to read new data, as in scores('new.csv', missing=99)."
            )
        return self._own_scores.copy()

    def export_scores(
        self, path: str | PathLike[str], new_data: Any = None, **reading: Any
    ) -> None:
        """Write `scores` to a .csv or .xlsx file, in which IDs and names stay text."""
        export_table(path, lambda: self.scores(new_data, **reading))

    def save(self, path: str | PathLike[str], responses: bool = True) -> None:
        """Write this fit to one file, for `load`.

        With ``responses=False`` the file holds nothing about any person. It loads as a
        `Calibration`: the item parameters, which can still score new persons.
        """
        from irtmagic.api.loading import save

        save(self, path, responses)

    def curves(self, theta: Any) -> pd.DataFrame:
        """Each category's probability by theta, item and score; for NUTS, with a 95% band.

        With several traits, theta runs along the direction that each item measures.
        """
        theta, rows = numbers(theta, "theta").ravel(), np.arange(len(self.data.items))
        mean, band = curves_and_band(self.solution, rows, theta, lambda at: at.probabilities)
        columns = {"probability": mean} | (
            {} if band is None else {"lower": band[0], "upper": band[1]}
        )
        axes = {"theta": theta, "item": self.data.items, "score": range(len(mean))}
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        exists = np.tile((np.arange(len(mean)) < self.data.categories[:, None]).ravel(), len(theta))
        return pd.DataFrame({name: v.T.ravel() for name, v in columns.items()}, index)[exists]

    def plot(self, kind: str | None = None, items: Sequence[str] | None = None) -> "Figure":
        """Draw the fit, or the chosen `items` of it.

        `kind` is "q" (the Q-matrix with its loadings), "discrimination", "difficulty" and
        "persons" (Figures 5 to 7 of the M2PL-Q paper), "curves" (over the observed proportions),
        "information", "trace" (the parameters that mix worst) or, for FMP, "k" (the evidence).
        The diagnostics add "local_dependence", "predictive_checks", "parallel_analysis" and
        "reliability".
        """
        from irtmagic.api.plots import plot_fit

        return plot_fit(self, kind, items)

    def to_datatree(self, log_likelihood: bool = False) -> "DataTree":
        """ArviZ's groups: posterior, sample_stats and observed_data.

        With `log_likelihood`, also each person's marginal log-likelihood under every draw.
        """
        from irtmagic.api.datatree import datatree

        return datatree(self, self._sample("ArviZ's groups"), log_likelihood)

    @cached_property
    @one_blas_thread()
    def _all_priors(self) -> dict[str, Prior]:
        """The fit's priors, and the defaults for any parameters without one."""
        return completed(self.solution.model, self.solution.patterns, lambda: None).model.priors

    def _prior_fact(self, names: Iterable[str]) -> str:
        priors = ", ".join(f"{name} ~ {self.solution.model.priors[name]}" for name in names)
        if self.priors_from_data:
            priors += f"\nSet from the data's scale: {', '.join(self.priors_from_data)}"
        if self.method != "nuts" and {"a", "omega"} & {*self.priors_from_data}:
            priors += ", since without priors some slope grows without end"
        return priors or "None"

    @cached_property
    @one_blas_thread()
    def _prior_notes(self) -> list[str]:
        moved = prior_influence(self.solution, self.priors_from_data, self._statistics)
        return [estimation.prior_note(*moved)] if moved else []

    def _caption(self, what: str) -> str:
        sampled = self.method == "nuts"
        return f"{what}: {'posterior mean (SD)' if sampled else 'estimate (standard error)'}"

    def _display(self) -> Display:
        result, scores = self.solution.result, self.data.scores
        title, assumptions, notes, tables = self._understood()
        size = f"{len(scores):,} persons × {scores.shape[1]:,} items"
        if missing := np.mean(scores < 0):
            size += f", {missing:.1%} of responses missing"
        facts = {"Data": size} | assumptions
        facts |= estimation.facts(result, bool(self.solution.model.priors), self.seed)
        facts["Fit"] = (
            f"Log-likelihood {self.log_likelihood:.1f}"
            + " at the posterior mean" * (self.method == "nuts")
            + f", {self.n_parameters:,} parameters, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        )
        if any((np.isnan(self._errors[n]) > np.isnan(v)).any() for n, v in self._estimates.items()):
            notes.append(
                "Some standard errors do not exist: the information matrix is singular there, or a "
                "curve's slope touches zero. Method 'nuts' gives intervals for everything."
            )
        problems = estimation.problems(result, self.data.items)
        return Display(
            title, problems, facts, [*notes, *self._prior_notes, *self.data.notes], tables
        )
