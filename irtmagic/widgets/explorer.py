"""The curve explorer."""

from typing import Any

import numpy as np
import pandas as pd

from irtmagic.api.bank import ItemBank
from irtmagic.api.options import whole
from irtmagic.model.polynomials import GUIDE_PRIORS
from irtmagic.spec import MAX_K
from irtmagic.widgets import assets
from irtmagic.widgets.base import Widget

MOST_CATEGORIES = 7
CURVES = 20
SEED = 0


class CurveExplorer(Widget):
    """See what each parameter of an FMP item does, and what curves the priors expect.

    Parameters
    ----------
    k : int
        The starting k, from 0 to 5. The item's polynomial is of degree 2k + 1.
    categories : int
        The starting number of categories, from 2 to 7.

    Examples
    --------
    >>> explorer = irt.CurveExplorer(k=1)
    >>> explorer.bank, explorer.priors, explorer.cell
    """

    _esm = assets.script("explorer.js")
    _css = assets.styles("curves.css")

    def __init__(self, k: int = 1, categories: int = 2) -> None:
        # The stream that `prior_predictive` draws on. The browser shifts and scales it.
        noise = np.random.default_rng(SEED).normal(size=CURVES * (MOST_CATEGORIES + 2 * MAX_K))
        # Values past the present k and categories are kept, for when those grow.
        state = {
            "k": whole("k", k, 0, MAX_K),
            "categories": whole("categories", categories, 2, MOST_CATEGORIES),
            "xi": [0.5 - step for step in range(MOST_CATEGORIES - 1)],
            "omega": 0.0,
            "alpha": [0.6, -0.4, 0.2, -0.2, 0.0],
            "tau": [-3.0] * MAX_K,
            "c": 0.0,
            "d": 1.0,
            "priors": {name: list(p.arguments.values()) for name, p in GUIDE_PRIORS.items()},
        }
        super().__init__({"noise": noise.round(4).tolist(), "curves": CURVES}, state)

    @property
    def bank(self) -> ItemBank:
        """The item as shown, as a bank of one."""
        return ItemBank.from_greek(**self._greek())

    @property
    def priors(self) -> dict[str, str]:
        """The priors as shown, ready for ``fit_fmp(priors=)``."""
        shown = self.state["priors"].items()
        return {name: f"Normal({mean:g}, {sd:g})" for name, (mean, sd) in shown}

    @property
    def cell(self) -> str:
        """Python that makes the same item and draws the same prior predictive curves."""
        greek = ", ".join(f"{name}={value}" for name, value in self._greek().items())
        k, categories = self.state["k"], self.state["categories"]
        return (
            f"import irtmagic as irt\n\nitem = irt.ItemBank.from_greek({greek})\n"
            f"priors = {self.priors}\ndisplay(item.plot())\n"
            f"irt.prior_predictive({k}, priors, categories={categories}, seed={SEED})"
        )

    def _greek(self) -> dict[str, Any]:
        state, k = self.state, self.state["k"]
        greek = {"xi": state["xi"][: state["categories"] - 1], "omega": state["omega"]}
        if k:
            greek |= {"alpha": state["alpha"][:k], "tau": state["tau"][:k]}
        if state["categories"] == 2 and (state["c"], state["d"]) != (0, 1):
            greek |= {"c": state["c"], "d": state["d"]}
        return greek

    def _summary(self) -> tuple[str, pd.DataFrame]:
        return f"An FMP item with k = {self.state['k']}", self.bank.to_frame().round(3)
