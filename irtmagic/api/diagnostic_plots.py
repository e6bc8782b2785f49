"""From a fit to the plots of its diagnostics."""

from collections.abc import Callable

from matplotlib.figure import Figure

KINDS: dict[str, Callable[..., Figure]] = {}
