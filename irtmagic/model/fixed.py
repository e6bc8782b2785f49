"""Items that keep their values from an earlier calibration, and so give a fit its scale."""

from dataclasses import dataclass, replace

import numpy as np

from irtmagic.model.polynomials import MonotonePolynomials
from irtmagic.model.table import Block

SMALLEST_SLOPE = 1e-3  # of a polynomial at zero, by whose powers its coefficients are divided


@dataclass(frozen=True, eq=False)
class FixedItems:
    """The fields are saved under their own names. Each has a row for every item of the model.

    The values are in no paper's notation, since a model changes its form as priors come and go.
    """

    members: np.ndarray  # (item,), which ones are fixed
    thresholds: np.ndarray  # (item, step)
    coefficients: np.ndarray  # (item, degree), of the predictor as a polynomial in the trait
    asymptotes: np.ndarray  # (item, 2)
    scoring: np.ndarray  # (item, category), of nominal items

    def applied(
        self, blocks: dict[str, Block], thresholds: str, sign: int, polynomials: MonotonePolynomials
    ) -> dict[str, Block]:
        """A model's `blocks`, with these items' cells fixed.

        Where new items share one slope and so do these, as in a Rasch bank, it is the same slope.
        """
        slopes = self.coefficients[self.members, 0]
        is_rasch = np.ptp(slopes) < 1e-6 and not self.coefficients[:, 1:].any()
        coefficients = np.zeros(polynomials.powers.shape)
        coefficients[:, 0] = slopes[0]
        coefficients[self.members, : self.coefficients.shape[1]] = self.coefficients[self.members]
        values = {thresholds: sign * self.thresholds, "scoring": self.scoring}
        values |= {"c": self.asymptotes[:, :1], "d": self.asymptotes[:, 1:]}
        if not polynomials.scaled:
            first = coefficients[:, :1]
            values["a"] = first = np.where(np.abs(first) < SMALLEST_SLOPE, SMALLEST_SLOPE, first)
            coefficients = coefficients / first ** np.arange(1, coefficients.shape[1] + 1)
            coefficients[:, 0] = 1
        values |= polynomials.to_greek(coefficients) if "tau" in blocks else {}
        values[polynomials.name] = coefficients
        found = dict(blocks)
        for name in blocks.keys() & values.keys():
            block = blocks[name]
            shares_slope = np.greater_equal(block.equal, 0) & is_rasch
            cells = block.exists & (self.members[:, None] | shares_slope)
            found[name] = replace(
                block,
                value=np.where(cells, values[name], block.value),
                fixed=cells | block.fixed,
                equal=np.where(cells, -1, block.equal),
            )
        return found
