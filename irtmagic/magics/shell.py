"""The magics as IPython sees them: their names and their help."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any

from IPython.core.magic import (
    Magics,
    line_cell_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)

from irtmagic.magics.flags import describe


def _listing_flags(magic: Callable[..., Any]) -> Callable[..., Any]:
    magic.__doc__ = f"{cleandoc(magic.__doc__ or '')}\n\nFlags:\n\n{describe(magic.__name__)}"
    return magic


@magics_class
class IrtMagics(Magics):
    """Each magic returns its fit, which the notebook then displays."""

    @line_cell_magic
    @no_var_expand
    @needs_local_scope
    @_listing_flags
    def qmatrix(self, line: str, cell: str | None = None, local_ns: Any = None) -> Any:
        """Fit a model in which a Q-matrix says which items measure which traits::

            %%qmatrix ecpe.responses -o fit
            morphosyntactic: E1 E3 E7 E10-E14 E16 E20 E21 E25 E27
            cohesive:        E1 E2 E8 E17 E23 E24
            lexical:         E3-E7 E9 E11 E12 E15-E22 E26 E28
            correlate: all        # optional; or pairs, as in cohesive*lexical
            b ~ Normal(0, 2)      # optional; priors go on a, b and correlation

            wide = %qmatrix ecpe.responses --q ecpe.q --add-global --method ml
            %qmatrix ecpe.responses --q ecpe.q --interactive    # the Q-matrix editor
            found = %qmatrix ecpe.responses --explore 1-3       # with no Q yet

        Here ``ecpe = irtmagic.datasets.ecpe()``. The data are a variable or a
        file, quoted if its path has spaces.

        The body gives each trait its items, by name, position or range. It may
        instead be a pasted grid of 0 and 1, mirt syntax (F1 = 1,3,5-10) or
        lavaan syntax (f =~ x1 + x2). With --q, it holds only priors and
        correlate lines. With neither, one trait is fitted to every item.

        In a script, call irtmagic.fit_qmatrix: each flag is one of its keywords.
        For --explore, call irtmagic.explore.
        """
        return self._run("qmatrix", line, cell, local_ns)

    @line_cell_magic
    @no_var_expand
    @needs_local_scope
    @_listing_flags
    def fmp(self, line: str, cell: str | None = None, local_ns: Any = None) -> Any:
        """Fit filtered monotonic polynomial items, each of degree 2k + 1::

            %%fmp scores.csv --method nuts -o fit
            E1-E10: k=1
            E12:    k=auto          # items not named take --k, by default 0
            tau ~ Normal(-3, 0.5)   # optional; on xi, omega, alpha, tau, c and d

            curvy = %fmp ecpe.responses --k auto
            %fmp ecpe.responses --interactive    # a slider for each item's k

        Here ``ecpe = irtmagic.datasets.ecpe()``. The data are a variable or a
        file, quoted if its path has spaces. With k = 0 an item is a 2PL item,
        or a GPCM item if it has more than two scores.

        In a script, call irtmagic.fit_fmp: each flag is one of its keywords.
        """
        return self._run("fmp", line, cell, local_ns)

    def _run(self, magic: str, line: str, cell: str | None, local_ns: Any) -> Any:
        from irtmagic.magics.run import run  # brings in NumPy and pandas, so not at load

        assert self.shell is not None
        return run(magic, line, cell, local_ns or {}, self.shell.user_ns)
