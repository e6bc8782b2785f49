"""An item bank from a table of its parameters, and as one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtmagic.api.options import flag
from irtmagic.linking import r_tables, tables
from irtmagic.linking.bank import Bank
from irtmagic.linking.bmat import read_bmat, with_caption, write_table
from irtmagic.linking.codes import score_coding
from irtmagic.linking.items import NamesLike, SeedLike
from irtmagic.linking.parameters import Parameters
from irtmagic.model.metric import THETA, NormGroup
from irtmagic.spec import KLike, PriorsLike

type TableLike = str | os.PathLike[str] | pd.DataFrame  # a row for each item
type ByItem = ArrayLike | pd.Series | Mapping[str, float]  # one for all, a list, or by name


class BankTables(Bank):
    """The part of `ItemBank` that reads and writes tables."""

    @classmethod
    def _from(cls, parameters: Parameters, names: Any = None) -> Self:
        parameters = parameters if names is None else parameters._replace(names=names)
        return cls.of(*parameters.checked(), scoring=parameters.scoring)

    @classmethod
    def _imported(cls, parameters: Parameters, names: Any = None, from_zero: bool = False) -> Self:
        """The bank of a table, which tells neither its population nor how answers are coded."""
        bank = cls._from(parameters, names)
        coding = score_coding(bank.names, bank.categories, "scores" if from_zero else "assumed")
        metric = replace(THETA, population=NormGroup(is_known=parameters.is_standard))
        return bank._with(coding=coding, metric=metric)

    @classmethod
    def from_bmat(
        cls,
        bmat: TableLike | ArrayLike,
        maxncat: int = 2,
        c: ByItem | None = None,
        d: ByItem | None = None,
        *,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank from flexmet's matrix of item parameters.

        Parameters
        ----------
        bmat : array, DataFrame or path
            A row for each item: its intercepts xi1, xi2, ..., then its coefficients b1, b2, ...
            A file may be one saved by R's ``write.csv``.
        maxncat : int
            The most categories of any item. The first ``maxncat - 1`` columns are intercepts;
            column names such as xi1 and xi2 say so too.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default a table's, or else 0 and 1.
        names : list of str, optional
            The items' names; by default a table's row names, or else item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_bmat([[0.5, 1.2], [-0.3, 0.8]], names=["easy", "hard"])
        """
        table = tables.Columns(bmat)
        parameters = read_bmat(table, maxncat, c, d)
        bank = cls._imported(parameters, names, from_zero=True)
        return with_caption(bank, table.caption, table.names or bank.names)

    @classmethod
    def from_greek(
        cls,
        xi: ArrayLike,
        omega: ArrayLike,
        alpha: ArrayLike | None = None,
        tau: ArrayLike | None = None,
        *,
        c: ByItem | None = None,
        d: ByItem | None = None,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank from the FMP model's Greek-letter parameters.

        Rows may differ in length or be padded with NaN. For a single item, give its values alone.

        Parameters
        ----------
        xi : array (item, step)
            The intercepts: one for a binary item, and one for each step of an ordered item.
        omega : array (item,)
            The logarithm of each item's slope at theta = 0.
        alpha, tau : array (item, k), optional
            The shape of the polynomial, with k values of each for an item. By default k is 0.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default 0 and 1.
        names : list of str, optional
            The items' names; by default item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_greek(xi=0.5, omega=0, alpha=0.6, tau=-3)
        """
        return cls._from(tables.read_greek(xi, omega, alpha, tau)._replace(c=c, d=d), names)

    @classmethod
    def from_abcd(
        cls,
        a: TableLike | ArrayLike,
        b: ArrayLike | None = None,
        c: ByItem | None = None,
        d: ByItem | None = None,
        *,
        D: float = 1,
        family: Literal["graded", "gpcm"] | Sequence[str] | None = None,
        names: NamesLike | None = None,
    ) -> Self:
        """Build a bank of items whose logits are ``D * a * (theta - b)``.

        Parameters
        ----------
        a : array (item,), DataFrame or path
            The discriminations. Without `b`, one table with the columns a, b, and any c and d.
        b : array (item,) or (item, step), optional
            The difficulties. A row of them, or a table's columns b1, b2, ..., are the
            thresholds of an ordered item. The columns of `item_table` serve too.
        c, d : float, list or dict by item, optional
            The lower and upper asymptotes of binary items; by default a table's, or else 0 and 1.
        D : float
            The scaling constant, such as 1.702 for parameters on the normal ogive's scale.
        family : {"graded", "gpcm"} or list, optional
            The model of ordered items, which their table does not show; by default its column
            ``family``. Binary items need none.
        names : list of str, optional
            The items' names; by default a table's row names, or else item1, item2, ...

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.from_abcd(a=[1.2, 0.8], b=[-0.5, 1.0], c=0.2, D=1.702)
        >>> irt.ItemBank.from_abcd(a=[2.1, 1.7], b=[[0.4, 1.3], [-0.2, 0.9]], family="graded")
        """
        return cls._imported(tables.read_abcd(a, b, c, d, D, family), names)

    @classmethod
    def from_mirt(cls, table: TableLike, itemtype: str | Sequence[str] | None = None) -> Self:
        """Build a bank from the item parameters of the R package mirt.

        Parameters
        ----------
        table : DataFrame or path
            ``coef(model, simplify = TRUE)$items``, for one trait.
        itemtype : str or list of str, optional
            As it was given to mirt, such as "graded". It is asked for where two types of item have
            the same columns.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_mirt("mirt-items.csv")
        """
        return cls._imported(r_tables.read_mirt(table, itemtype))

    @classmethod
    def from_ltm(cls, table: TableLike, irt_param: bool | None = None) -> Self:
        """Build a bank from the item parameters of the R package ltm.

        Parameters
        ----------
        table : DataFrame or path
            ``coef(model)``, for a model by rasch, ltm, tpm, grm or gpcm, with one trait.
        irt_param : bool, optional
            For gpcm alone: its ``IRT.param``, which the table does not show.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_ltm("ltm-items.csv")
        """
        irt_param = None if irt_param is None else flag("irt_param", irt_param)
        return cls._imported(r_tables.read_ltm(table, irt_param))

    @classmethod
    def from_tam(cls, table: TableLike) -> Self:
        """Build a bank from the item parameters of the R package TAM.

        Parameters
        ----------
        table : DataFrame or path
            ``model$item``, for one trait and one slope an item.

        Returns
        -------
        ItemBank
            The items, under the table's row names.

        Examples
        --------
        >>> irt.ItemBank.from_tam("tam-items.csv")
        """
        return cls._imported(r_tables.read_tam(table))

    @classmethod
    def random(
        cls,
        items: int | NamesLike,
        k: KLike = 0,
        categories: ByItem = 2,
        *,
        priors: PriorsLike = None,
        seed: SeedLike = None,
    ) -> Self:
        """Draw a bank of FMP items from priors.

        Parameters
        ----------
        items : int or list of str
            The number of items, or their names.
        k : int, list or dict by item
            An item's polynomial is of degree 2k + 1.
        categories : int, list or dict by item
            An item's number of categories.
        priors : dict or str, optional
            For ``xi``, ``omega``, ``alpha`` and ``tau``, as for `fit_fmp`; by default the flexmet
            guide's. A prior on ``c`` or ``d`` adds that asymptote to binary items.
        seed : int or numpy.random.Generator, optional
            By default, each call gives other items.

        Returns
        -------
        ItemBank
            The items.

        Examples
        --------
        >>> irt.ItemBank.random(20, k=1, seed=1)
        """
        return cls._from(tables.draw_parameters(items, k, categories, priors, seed))

    def to_frame(self, greek: bool = False) -> pd.DataFrame:
        """List the item parameters, on the bank's metric.

        Parameters
        ----------
        greek : bool
            Whether to give xi, omega, alpha and tau, in place of the columns of `bmat`.

        Returns
        -------
        DataFrame
            A row for each item: ``xi1``, ... and ``b1``, ..., or the Greek-letter parameters. Then
            come any asymptotes ``c`` and ``d`` and, if some item is graded or nominal, any
            ``scoring0``, ... and the ``family``.

        Examples
        --------
        >>> bank.to_frame(greek=True)
        """
        xi, coefficients = self.bmat_parts
        columns: dict[str, np.ndarray] = {}
        for name, block in (self.greek if greek else {"xi": xi, "b": coefficients}).items():
            numbered = {f"{name}{place}": column for place, column in enumerate(block.T, 1)}
            columns |= numbered if block.ndim == 2 else {name: block}
        if self.has_asymptotes:
            columns |= {"c": self.c, "d": self.d}
        if (scoring := self._scoring) is not None:
            columns |= {f"scoring{category}": own for category, own in enumerate(scoring.T)}
        table = pd.DataFrame(columns, pd.Index(self.names, name="item"))
        return table if set(self.families) == {"gpcm"} else table.assign(family=self.families)

    def write_bmat(self, path: str | os.PathLike[str]) -> None:
        """Save `to_frame` as CSV, for `from_bmat` or flexmet. Graded and nominal items are refused.

        In R, ``as.matrix(read.csv(path, row.names = 1))`` reads it. The first cell, which R skips,
        tells `from_bmat` the population and the codes. To keep a key or cuts too, use `save`.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced only if this method wrote it.

        Examples
        --------
        >>> bank.write_bmat("bmat.csv")
        """
        self.require_partial_credit()
        write_table(self.to_frame(), self, path)
