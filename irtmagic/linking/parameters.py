"""Item parameters on their way from a table or a draw to a `Bank`, and their checks."""

from typing import Any, NamedTuple

import numpy as np

from irtmagic.errors import SpecError, listing
from irtmagic.model.arguments import by_item, item_names
from irtmagic.model.metric import solve
from irtmagic.model.polynomials import is_monotone

# A table whose median item is further out or flatter is on another scale, such as T scores.
FARTHEST = 5.0
FLATTEST = 0.15


class Parameters(NamedTuple):
    """What a bank is made of, before it is checked."""

    names: Any
    xi: np.ndarray
    coefficients: np.ndarray
    c: Any = None
    d: Any = None
    families: Any = "gpcm"  # one for all, or one for each item
    scoring: np.ndarray | None = None  # of nominal items
    free_variance: bool = False  # whether slopes of 1 mean that the trait's variance was estimated

    @property
    def is_standard(self) -> bool:
        """Whether the values can be those of a standard normal trait, as by convention they are."""
        slopes, several = self.coefficients[:, 0], len(self.xi) > 2
        if several and self.free_variance and (slopes == 1).all():
            return False
        rising = self.coefficients.any(axis=1)
        if not rising.any():
            return True
        locations = solve(self.coefficients[rising], -np.nanmean(self.xi[rising], axis=1))
        flat = several and self.coefficients.shape[1] == 1 and np.median(slopes) < FLATTEST
        return not (flat or abs(np.median(locations)) > FARTHEST)

    def checked(self) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, np.ndarray, list[str]]:
        """The first arguments of `Bank.of`, if these are valid items."""
        xi, coefficients = self.xi, self.coefficients
        names = item_names(self.names, len(xi))
        asymptotes = np.c_[by_item(self.c, names, "c", 0.0), by_item(self.d, names, "d", 1.0)]
        lower, upper = asymptotes.T
        absent = np.isnan(xi)

        def refuse(bad: Any, fault: str, remedy: str) -> None:
            if np.any(bad):
                raise SpecError(f"{fault} for {listing(np.array(names)[bad])}. {remedy}")

        refuse(
            absent[:, 0] | (absent[:, :-1] > absent[:, 1:]).any(axis=1) | np.isinf(xi).any(axis=1),
            "an intercept (xi) is missing or infinite",
            "Only those after an item's last category may be missing.",
        )
        refuse(
            ~np.isfinite(coefficients).all(axis=1),
            "a coefficient is missing or infinite",
            "Write 0 for the powers that an item lacks. In a bmat with items of more than two "
            "categories, give the most as maxncat=.",
        )
        refuse(
            [not is_monotone(row) for row in coefficients],
            "the polynomial is not monotone",
            "An FMP item rises everywhere. Check the signs and the order of the columns, and "
            "give more decimals if the values are rounded.",
        )
        refuse(
            ~((lower >= 0) & (lower < upper) & (upper <= 1)),
            "the asymptotes are impossible",
            "They are probabilities, with 0 <= c < d <= 1.",
        )
        refuse(
            ((~absent).sum(axis=1) > 1) & (upper - lower < 1),
            "there are asymptotes and more than two categories",
            "Only binary items have asymptotes: give the others c = 0 and d = 1.",
        )
        families = np.broadcast_to(self.families, len(names))
        refuse(
            (families == "graded") & (np.diff(xi) >= 0).any(axis=1),
            "the thresholds are out of order",
            "A graded item's thresholds ascend, so these may be partial credit items.",
        )
        return names, xi, coefficients, asymptotes, families.tolist()
