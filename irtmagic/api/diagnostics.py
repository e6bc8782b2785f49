"""The methods of a fit that judge it. docs/api/diagnostics.md gives their sources and limits."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtmagic.api.fitted import Fitted
from irtmagic.api.grouping import anchor_items, linked
from irtmagic.api.options import whole
from irtmagic.data import ItemsLike, Responses
from irtmagic.data.design import GroupLike, by_person, group_codes
from irtmagic.diagnostics import k_evidence
from irtmagic.errors import DataError, SpecError, listing
from irtmagic.integration.groups import pooled
from irtmagic.model.groups import Groups
from irtmagic.model.metric import THETA
from irtmagic.spec import MAX_K
from irtmagic.threads import one_blas_thread

if TYPE_CHECKING:
    from irtmagic.diagnostics.context import DiagnosticContext

MOST_GROUPS = 20
MOST_REPLICATES = 10_000


class Diagnostics(Fitted):
    """The part of `Fit` that judges it. A table's ``flag`` is empty unless its row needs a look."""

    @cached_property
    def _context(self) -> "DiagnosticContext":
        from irtmagic.diagnostics.context import context_of

        return context_of(self.solution)

    @property
    def _scales(self) -> pd.DataFrame:
        """Q or, where traits are rotated, each item on the trait of its largest loading."""
        if not self.solution.model.rotation:
            return self.q
        sizes = self.loadings.abs()
        scales = sizes.eq(sizes.max(axis=1), axis=0).astype(int)
        return scales.loc[:, scales.any()]

    @one_blas_thread()
    def item_fit(self) -> pd.DataFrame:
        """Test whether each item follows its curve.

        Returns
        -------
        DataFrame
            By item: a chi-square with its ``df``, ``RMSEA`` and ``p``, and a ``flag`` that is empty
            unless the item needs a look. The statistic is ``S_X2``, which groups persons by total
            score. If answers are missing it is ``R_X2``, which groups them by their other answers.
            ``infit`` and ``outfit`` are mean squares: about 1 if the item fits, higher if its
            answers are noisier than the model expects, and lower if they are more predictable.

        Examples
        --------
        >>> table = fit.item_fit()
        >>> table[table.flag != ""]
        """
        from irtmagic.diagnostics.item_fit import item_fit

        return item_fit(self._context)

    @one_blas_thread()
    def local_dependence(self, matrix: bool = False) -> pd.DataFrame:
        """Find pairs of items that share more than the traits.

        Parameters
        ----------
        matrix : bool
            Whether to return Q3 alone, as a square table of item by item.

        Returns
        -------
        DataFrame
            A row for each pair, the clearest case first. ``Q3`` is the correlation of their
            residuals, which is a little negative under a true model. ``excess`` is free of that
            bias, and ``p`` tests it. ``flag`` is empty unless the pair needs a look.

        Examples
        --------
        >>> fit.local_dependence().head()
        """
        from irtmagic.diagnostics.dependence import local_dependence, square

        table = local_dependence(self._context)
        return square(table["Q3"], self._context.names) if matrix else table

    @one_blas_thread()
    def person_fit(self) -> pd.DataFrame:
        """Measure how likely each person's answers are, given their traits.

        Returns
        -------
        DataFrame
            A row for each person, in which a negative statistic means unlikely answers. ``lz`` is
            mirt's Zh, which is too close to zero because the traits are estimated. ``lz_star``
            corrects that, and ``p`` is its lower tail.

        Examples
        --------
        >>> fit.person_fit().nsmallest(5, "lz_star")
        """
        from irtmagic.diagnostics.person_fit import person_fit

        return person_fit(self._context.items, self.solution.patterns, self.data.index)

    @one_blas_thread()
    def model_fit(self) -> pd.DataFrame:
        """Test the fit of the whole model. The limit is about 100 items.

        Returns
        -------
        DataFrame
            One row: ``M2`` and its test, ``RMSEA`` with a 90% interval, ``SRMSR``, ``TLI`` and
            ``CFI``. For ordered items the statistic is the form known as C2.

        Examples
        --------
        >>> fit.model_fit()
        """
        from irtmagic.diagnostics.model_fit import model_fit

        return model_fit(self._context)

    @one_blas_thread()
    def reliability(self) -> pd.DataFrame:
        """Estimate how precisely each trait is measured.

        Returns
        -------
        DataFrame
            By trait: the empirical ``reliability`` of the scores and their typical error ``se``.
            ``se_at_-2`` to ``se_at_2`` are the errors of persons at those levels of the trait.
            After `scaled`, the errors and the levels are on that scale.
            ``separation`` is the persons' true spread in units of their error. Likewise
            ``item_reliability`` and ``item_separation`` say how well the items' difficulties are
            told apart.

        Examples
        --------
        >>> fit.reliability()
        """
        from irtmagic.diagnostics.reliability import reliability

        on_theta = self if self.metric.is_theta else self._on(THETA)
        return reliability(self.solution, on_theta.scores(), self.traits, self.metric)

    @one_blas_thread()
    def predictive_checks(self, replicates: int = 200, seed: int | None = None) -> pd.DataFrame:
        """Compare total scores and the correlations of item pairs with data drawn from the model.

        Replicates come from the posterior for NUTS, and otherwise from the estimates.

        Parameters
        ----------
        replicates : int
            How many data sets to draw, from 20 to 10,000.
        seed : int, optional
            The seed of those draws; by default the fit's.

        Returns
        -------
        DataFrame
            A row for each statistic. ``lower`` and ``upper`` enclose 95% of the replicates.

        Examples
        --------
        >>> checks = fit.predictive_checks()
        >>> checks[checks.flag != ""]
        """
        from irtmagic.diagnostics.predictive import predictive_checks

        return predictive_checks(self._context, *self._replication(replicates, seed))

    @one_blas_thread()
    def parallel_analysis(self, replicates: int = 100, seed: int | None = None) -> pd.DataFrame:
        """Count the dimensions in the data, from the eigenvalues of the items' correlations.

        Parameters
        ----------
        replicates : int
            How many data sets to draw, from 20 to 10,000.
        seed : int, optional
            The seed of those draws; by default the fit's.

        Returns
        -------
        DataFrame
            The leading eigenvalues; ``retained`` counts the dimensions. ``chance`` and ``model``
            are their 95th percentiles in shuffled data and in data drawn from the model.

        Examples
        --------
        >>> fit.parallel_analysis()
        """
        from irtmagic.diagnostics.predictive import parallel_analysis

        return parallel_analysis(self._context, *self._replication(replicates, seed))

    def _compared(self, wanted: str) -> Groups:
        """The fit's groups, if there are several. Fixed items alone make one."""
        if (groups := self.solution.model.groups) and len(groups) > 1:
            return groups
        raise SpecError(f"{wanted} is for a fit with groups. Name them with group= in the fit.")

    def _replication(self, replicates: int, seed: int | None) -> tuple[int, int]:
        seed = self.seed if seed is None else whole("seed", seed, 0, 2**64 - 1)
        return whole("replicates", replicates, 20, MOST_REPLICATES), seed

    @one_blas_thread()
    def dif(
        self, groups: GroupLike | None = None, anchors: ItemsLike | None = None
    ) -> pd.DataFrame:
        """Test each item for working differently in groups of persons with the same traits.

        A fit with groups compares those, by likelihood ratio and on all of an item's parameters.
        Other `groups` get quicker tests, of a shift and a slope.

        Parameters
        ----------
        groups : str, Series or array, optional
            The name of a column of ``.data.extra``, a Series indexed by the persons' IDs, or a
            value for each row. Persons without a group are left out. By default, the fit's groups.
        anchors : list of items or "all", optional
            The items that are taken to be fair, and so put the groups on one scale. By default
            they are chosen from the data, unless the fit names some. With "all", each item is
            tested against all the others.

        Returns
        -------
        DataFrame
            ``chi2``, ``df`` and ``p`` test for any DIF. The column ``anchor`` marks the anchors,
            and ``.attrs["anchors"]`` lists them.

            For the fit's groups, ``signed`` is how far the expected score of a ``group`` is above
            the reference's at the same traits, and ``unsigned`` the mean distance. The group is
            the one that differs most. ``.attrs["test"]`` has both for each group's total score.

            For other groups, ``p_uniform`` and ``p_nonuniform`` test the two kinds of DIF. The
            sizes are ``delta_R2`` (Nagelkerke's) and ``log_odds``, by which the group that the
            item ``favours`` leads the last.

        Examples
        --------
        >>> table = fit.dif("gender")
        >>> table[table.flag != ""]
        >>> fit.dif("gender", anchors="E1-E10")
        """
        from irtmagic.diagnostics.dif import dif
        from irtmagic.diagnostics.invariance import likelihood_ratios, with_chosen_anchors

        solution, chosen = self.solution, _anchors(anchors, self)
        if groups is None:
            own = self._compared("dif() without groups=")
            if chosen is None and any(own.anchors) and not all(own.anchors):
                chosen = np.array(own.anchors)
            own = own.with_anchors(anchor_items("all", self.data) if chosen is None else chosen)
            linked(solution.model.with_groups(own))
            return (with_chosen_anchors if chosen is None else likelihood_ratios)(solution, own)
        if solution.design:
            raise SpecError(
                "only DIF between a fit's own groups allows for weights and clusters. Fit with "
                "group=, and call dif() without groups."
            )
        codes, labels = _group_codes(groups, self.data)
        if solution.model.groups:
            self._shared("a test of other groups than the fit's")
        items = None if solution.model.is_standard else solution.estimates.for_scoring(0).items
        patterns, names = pooled(solution.patterns), self.data.items
        return dif(items or self._context.items, patterns, names, codes, labels, chosen)

    @one_blas_thread()
    def invariance(self) -> pd.DataFrame:
        """Test whether the fit's groups share the items' slopes, and then their thresholds too.

        If the fit names anchors, only those are held equal, which is partial invariance.

        Returns
        -------
        DataFrame
            The models ``configural`` (nothing equal), ``metric`` (all but the thresholds) and
            ``scalar`` (everything), each with its ``log_likelihood``, ``parameters``, ``AIC`` and
            ``BIC``. ``chi2``, ``df`` and ``p`` test a row against the one above.

        Examples
        --------
        >>> survey = irt.datasets.aggression()
        >>> irt.fit_fmp(survey.responses, group=survey.persons.gender).invariance()
        """
        from irtmagic.diagnostics.invariance import invariance

        groups = self._compared("invariance()")
        if groups.fixed:
            raise SpecError(
                "the bank sets the scale of every group, so the three models would not be nested. "
                "Test invariance in a fit without fixed=, or use dif()."
            )
        if not any(groups.anchors):
            groups = groups.with_anchors(anchor_items("all", self.data))
        linked(self.solution.model.with_groups(groups))
        return invariance(self.solution, groups)

    @one_blas_thread()
    def prior_sensitivity(self) -> pd.DataFrame:
        """Measure how much each parameter depends on the priors, by power-scaling. NUTS only.

        Returns
        -------
        DataFrame
            By parameter, its dependence on the ``prior`` and on the ``likelihood``, which matters
            from 0.05. ``shift`` is about how far the estimate would move, in posterior SDs, if the
            prior counted twice. Priors set from the data raise no ``flag``.

        Examples
        --------
        >>> fit.prior_sensitivity().nlargest(5, "prior")
        """
        from irtmagic.diagnostics.sensitivity import prior_sensitivity

        return prior_sensitivity(self.solution, self._sample("checks of prior sensitivity"))

    @one_blas_thread()
    def evidence(self, max_k: int | None = None) -> pd.DataFrame:
        """Compare the values of k for each item, by log-likelihood, AIC and BIC.

        Parameters
        ----------
        max_k : int, optional
            The highest k to try. By default as far as ``k="auto"`` looked, or else 2.

        Returns
        -------
        DataFrame
            By item and k: ``log_likelihood``, ``AIC``, ``BIC``, and which k is ``chosen``. With
            fixed effects these are the item's own. Otherwise they are the whole model's when that
            item is refitted and the others stay.

        Examples
        --------
        >>> fit.evidence(max_k=1)
        """
        solution = self.solution
        values = solution.selection if max_k is None else None
        if values is None:
            most = whole("max_k", 2 if max_k is None else max_k, 0, MAX_K)
            values = k_evidence.alternatives(solution, most).values
            values = values + (self.log_likelihood if solution.theta is None else 0)
        return k_evidence.k_evidence(solution, values)


def _group_codes(groups: Any, data: Responses) -> tuple[np.ndarray, list[str]]:
    """Each person's place among the groups' names, or -1."""
    codes, labels = group_codes(by_person(groups, data, None, "groups"))
    if not 2 <= len(labels) <= MOST_GROUPS:
        message = f"DIF compares 2 to {MOST_GROUPS} groups, and there are {len(labels):,}."
        if len(labels) > 2:
            message += " Cut a measure such as age into bands, with pandas.cut."
        raise DataError(message)
    return codes, [str(label) for label in labels]


def _anchors(anchors: Any, fit: Fitted) -> np.ndarray | None:
    """Which items (item,) the user named as anchors, if any."""
    if anchors is None:
        return None
    chosen = anchor_items(anchors, fit.data)
    if bare := np.array(fit.traits)[~fit.spec.matrix[chosen].any(axis=0)].tolist():
        raise SpecError(
            f"no anchor measures {listing(bare)}, so the groups have no common scale there. "
            "Name an anchor for every trait, or leave anchors= out to have them chosen."
        )
    return chosen
