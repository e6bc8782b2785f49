"""A change of metric, which links and rescalings both are."""

from typing import Any

import numpy as np

from irtmagic.errors import SpecError
from irtmagic.models.arguments import numbers
from irtmagic.models.metrics import Chain, Series, read_tvec
from irtmagic.report.shown import number


class Transformation:
    """A change of metric, theta = t0 + t1 theta* + t2 theta*^2 + ..., from its `tvec`."""

    _step: Series

    def __init__(self, tvec: Any) -> None:
        self._step = read_tvec(tvec)

    @property
    def tvec(self) -> np.ndarray:
        """The coefficients t0, t1, ..."""
        if not has_tvec(self._step):
            raise SpecError(
                f"as coefficients of powers, this polynomial of degree {2 * self.k + 1} would be "
                "lost to rounding. Use .bank, .forward and .inverse, or a lower k."
            )
        tvec = Chain((self._step,)).expanded().coef
        return np.pad(tvec, (0, len(self._step) - len(tvec)))

    @property
    def k(self) -> int:
        """The polynomial is of degree 2k + 1."""
        return self._step.degree() // 2

    def forward(self, theta_star: Any) -> np.ndarray:
        """From the new metric to the old: flexmet's ``fw_poly``."""
        values = numbers(theta_star, "theta*")
        return np.where(np.isinf(values), values, Chain((self._step,)).forward(values))[()]

    def inverse(self, theta: Any) -> np.ndarray:
        """From the old metric to the new: flexmet's ``inv_poly``."""
        return Chain((self._step,)).inverse(numbers(theta, "theta"))[()]

    def __repr__(self) -> str:
        return f"Transformation([{', '.join(map(number, self.tvec))}])"


def has_tvec(step: Series) -> bool:
    """Whether `step` survives rounding when it is written as coefficients of powers."""
    return Chain((step,)).expands(step.linspace()[0])
