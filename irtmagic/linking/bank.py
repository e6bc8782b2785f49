"""A bank's items on its metric: as coefficients, on another metric, and beside other items."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from irtmagic.data import Coding
from irtmagic.data.options import find
from irtmagic.errors import SpecError, listing
from irtmagic.linking.items import BankItems
from irtmagic.linking.parameters import Parameters
from irtmagic.model.arguments import mean_and_sd
from irtmagic.model.metric import THETA, Composition, Metric, NormGroup, read_tvec, standardizing
from irtmagic.model.polynomials import ROUNDING, greek_parameters
from irtmagic.scoring.known_items import composed, known_items, side_by_side, types_at

FARTHEST = 5  # a ratio of two populations' SDs, or their gap in pairs of SDs, on one scale


class Bank(BankItems):
    """The numerical part of `ItemBank`."""

    @property
    def bmat(self) -> np.ndarray:
        """flexmet's matrix: a row per item of xi1, xi2, ... (NaN if absent) and b1, b2, ...

        It cannot hold graded or nominal items, for which see `to_frame`.
        """
        self.require_partial_credit()
        return np.hstack(self.bmat_parts)

    def require_partial_credit(self) -> None:
        """Raise a `SpecError` unless every item is a rising binary or partial credit item.

        Every reader of a bmat would take a graded item for a partial credit one.

        Examples
        --------
        >>> bank.require_partial_credit()
        """
        if others := [n for n, f in zip(self.names, self.families, strict=True) if f != "gpcm"]:
            raise SpecError(
                f"a bmat holds binary and partial credit items, and {listing(others)} would be "
                "misread as such. See .to_frame(), or keep the bank with .save()."
            )
        if (falling := self.coefficients[:, 0] < -ROUNDING).any():
            raise SpecError(
                f"the slope is negative for {listing(np.array(self.names)[falling])}, and a "
                "bmat's items rise with the trait. Fit again with reverse= for them, or without."
            )

    @property
    def bmat_parts(self) -> list[np.ndarray]:
        """The intercepts and the coefficients, on the bank's metric."""
        flat = self._flat
        return [flat.xi.copy(), flat.coefficients.copy()]

    @property
    def _flat(self) -> Self:
        if self._expanded is None:
            raise SpecError(
                f"multiplied out to degree {2 * self.k.max() + 1}, these items would lose their "
                "curves to rounding. The bank's own curves and scores are unaffected. For "
                "coefficients, change the metric with a lower k."
            )
        return self._expanded

    @cached_property
    def _expanded(self) -> Self | None:
        """The bank whose items' theta is this one's metric, if floating point can hold it."""
        flat = self._in_terms_of(self.metric.to_items.expanded(), Composition())
        if self.metric.to_items.degree > 1:
            span = self.metric.span()
            if not np.allclose(flat.expected_score(span), self.expected_score(span), atol=1e-3):
                return None
        return flat

    def _in_terms_of(self, theta: Polynomial, to_items: Composition) -> Self:
        """The items as polynomials in x, where their theta is `theta` and x is `to_items`."""
        estimates = known_items(self.names, self._types, composed(self._draws, theta))
        return self._with(estimates=estimates, metric=replace(self.metric, to_items=to_items))

    def _through(self, line: Composition) -> Self:
        """The same bank, whose items' theta is the `line` through its metric."""
        if line == self.metric.to_items:
            return self
        origin, one = line.inverse(np.array([0.0, 1.0]))
        bank = self if self.metric.to_items.degree == 1 else self._flat
        theta = bank.metric.to_items.expanded()(Polynomial([origin, one - origin]))
        return bank._in_terms_of(theta, line)

    def standardized(self) -> Self:
        """Write the items in terms of the standard scale, as a fit's are. Nothing else changes.

        After a link, `engine_items` are in the terms of the bank that they came from. This undoes
        that, unless the metric is curved.

        Returns
        -------
        ItemBank
            The same curves, on the same metric.

        Examples
        --------
        >>> irt.link(bank, bank.transform([0.5, 1.2])).bank.standardized().coefficients
        """
        return self._through(self.metric.to_normal) if self.metric.to_normal.degree == 1 else self

    def with_population(self, mean: float, sd: float) -> Self:
        """Say how the trait is distributed, which a table of items cannot.

        That normal distribution becomes the default prior, and `scaled` gives it its mean and SD.

        Parameters
        ----------
        mean, sd : float
            On the bank's metric.

        Returns
        -------
        ItemBank
            The same items, for that population.

        Examples
        --------
        >>> irt.ItemBank.from_abcd(a=[0.2, 0.3], b=[55, 62]).with_population(mean=50, sd=10)
        """
        line = Composition((standardizing(*mean_and_sd(mean, sd)),))
        bank = self.with_metric(replace(self.metric, to_normal=line, population=NormGroup()))
        return bank._through(line) if self.metric.to_items.degree == 1 else bank

    def joined(self, other: "Bank") -> Self:
        """Add the items of another bank that is on the same metric. To put it there, use `link`.

        Parameters
        ----------
        other : ItemBank
            Of an item that both banks name, this bank's parameters and coding are kept.

        Returns
        -------
        ItemBank
            This bank's items and then the others, with this bank's metric, population and cuts.

        Examples
        --------
        >>> bank[:10].joined(bank[5:20])
        """
        if not isinstance(other, Bank):
            raise SpecError("joined takes an ItemBank, such as fit.bank.")
        ours, theirs = (bank.metric.of_population(np.array([-1.0, 1])) for bank in (self, other))
        is_apart = abs(ours - theirs).min() > FARTHEST * np.ptp(ours)
        if is_apart or not 1 / FARTHEST < np.ptp(theirs) / np.ptp(ours) < FARTHEST:
            raise SpecError(
                f"these banks are on different scales: their persons have the means "
                f"{ours.mean():.3g} and {theirs.mean():.3g}. Use irt.link(...).merged, or fixed=."
            )
        spare = [name for name in self.names if name not in other]
        if not (new := [n for n in other.names if n not in self and not find(n, spare)]):
            return self
        first, second = self, other[new]
        if first.metric.to_items != second.metric.to_items:
            first = first if first.metric.to_items.degree == 1 else first._flat
            second = second._through(first.metric.to_items)
        types = types_at([first._types, second._types])
        items = side_by_side([first._draws, second._draws])
        return self._of(
            replace(
                first.calibration,
                estimates=known_items(first.names + second.names, types, items),
                coding=_joined(first.calibration.coding, second.calibration.coding),
                scoring_draws=max(bank.calibration.scoring_draws for bank in (first, second)),
            )
        )

    @property
    def greek(self) -> dict[str, np.ndarray]:
        """The arguments of `from_greek`: xi, omega, alpha and tau, each with a row per item."""
        self.require_partial_credit()
        xi, coefficients = self.bmat_parts
        omega, alpha, tau = map(np.array, zip(*map(greek_parameters, coefficients), strict=True))
        return {"xi": xi, "omega": omega, "alpha": alpha, "tau": tau}

    def transform(self, tvec: ArrayLike) -> Self:
        """Put the bank on the metric theta*, where theta = t0 + t1 theta* + t2 theta*^2 + ...

        Parameters
        ----------
        tvec : array
            The coefficients t0, t1, ... of a rising polynomial of odd degree.

        Returns
        -------
        ItemBank
            The same items on theta*. The default prior goes along, so the new bank describes the
            same population.

        Examples
        --------
        >>> t_scores = bank.transform([-5, 0.1])  # theta* has mean 50 and SD 10
        """
        return self.with_metric(self.metric.before(read_tvec(tvec)))

    def inverse_transform(self, tvec: ArrayLike) -> Self:
        """Undo `transform`.

        Parameters
        ----------
        tvec : array
            The coefficients t0, t1, ... of a rising polynomial of odd degree.

        Returns
        -------
        ItemBank
            The bank that ``transform(tvec)`` turns into this one. It is an error if there is none,
            which can happen when the polynomial is not linear.

        Examples
        --------
        >>> bank.transform([0.5, 1.2]).inverse_transform([0.5, 1.2])
        """
        step = read_tvec(tvec)
        if self.metric.to_items.steps[:1] == (step,) and (undone := self.metric.after(1)):
            return self.with_metric(undone)
        chain, theta = Composition((step,)), np.linspace(-4, 4, 201)
        old = chain.inverse(theta)
        if chain.degree == 1 and self.metric.population.is_known:
            return self.transform(Polynomial.fit(theta, old, 1).convert().coef)
        own, _ = self.metric.item_theta(self.engine_items, old)
        orders = np.maximum((2 * self.k + 1) // step.trim().degree(), 1)
        full, exact = np.zeros((len(self), orders.max() // 2 * 2 + 2)), []
        for row, coefficients, order in zip(full, self.coefficients, orders, strict=True):
            logits = Polynomial(np.r_[0, coefficients])(own)
            found = Polynomial.fit(theta, logits, order).convert()
            row[: len(found)] = found.coef
            exact.append(np.allclose(found(theta), logits, rtol=1e-3, atol=1e-2))
        if not all(exact):
            raise SpecError(
                f"no FMP item becomes {listing(np.array(self.names)[~np.array(exact)])} under this "
                "tvec: the inverse of a curved polynomial is no polynomial. Check the tvec, or "
                "approximate its inverse with rescale()."
            )
        weights = self.engine_items.weights
        xi = self.xi + full[:, :1] * (1 if weights is None else weights)
        parameters = Parameters(self.names, xi, full[:, 1:], self.c, self.d, self.families)
        metric = _carried(self.metric, chain, theta)
        bank = self.of(*parameters.checked(), metric, self._scoring)
        return bank._with(coding=self.calibration.coding)

    @property
    def _scoring(self) -> np.ndarray | None:
        """The scoring coefficients (item, category) of any nominal items, and NaN elsewhere."""
        return self.calibration.estimates.means(False).get("scoring")


def _carried(metric: Metric, chain: Composition, theta: np.ndarray) -> Metric:
    """The metric of `theta`, the values of `chain` on `metric`, for items written in it."""
    cuts = tuple(chain.forward(np.array(metric.cuts)).tolist())
    carried = replace(THETA, cuts=cuts, levels=metric.levels)
    if not metric.to_normal.steps:  # a table that has lost its population, which was theta's
        return carried
    standard = metric.to_normal.forward(chain.inverse(theta))
    line = Polynomial.fit(theta, standard, 1).convert()
    if not np.allclose(line(theta), standard, atol=1e-3):
        return replace(carried, population=NormGroup(is_known=False))
    return replace(carried, to_normal=Composition((line,)), population=metric.population)


def _joined(first: Coding, second: Coding) -> Coding:
    keyed = [own for own in (first, second) if any(item["key"] for item in own["items"].values())]
    if len({own["omitted"] for own in keyed}) > 1:
        raise SpecError(
            "one bank counts a blank as wrong and the other as no answer, and a bank has one rule. "
            "Calibrate both with the same omitted=."
        )
    options = [option for own in keyed for option in own["options"]]
    items = {n: item for n, item in first["items"].items() if n not in second["items"]}
    return {
        **first,
        "items": items | second["items"],
        "options": [*dict.fromkeys(options)] if all(own["options"] for own in keyed) else [],
        "omitted": [*keyed, first][0]["omitted"],
    }
