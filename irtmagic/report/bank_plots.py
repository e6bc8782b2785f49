"""Plots of a bank's curves, and of changes of its metric."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from irtmagic.errors import SpecError
from irtmagic.linking.bank import Bank
from irtmagic.report.figures import (
    COLOURS,
    MOST_PANELS,
    SHORT_NAME,
    enlarge,
    inches,
    new_figure,
    plain,
)
from irtmagic.report.item_curves import item_curves

PANEL = (4.2, 3.1)
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": 9}


def plot_maps(
    x: np.ndarray, curves: Mapping[str, np.ndarray], truth: np.ndarray | None, labels: list[str]
) -> Figure:
    """Changes of metric, beside the true one if it is known."""
    figure, (panel,) = new_figure()
    for label, y in curves.items():
        panel.plot(x, y, label=label)
    if truth is not None:
        panel.plot(x, truth, "--", color="black", linewidth=1.2, label="true")
    panel.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
    panel.legend(**_LEGEND)
    return figure


def plot_metrics(before: Bank, after: Bank, items: Any) -> Figure:
    """Some items' curves and the whole test's information, on two metrics side by side."""
    figure, panels = new_figure(4, 2, PANEL, sharex="col")
    for bank, top, bottom in zip((before, after), panels[:2], panels[2:], strict=True):
        theta, shown = bank.metric.span(401), bank[items]
        _lines(top, shown, theta, shown.expected_score(theta), _score_label(shown))
        _total(bottom, bank, theta, bank.information(theta), "test information")
        top.set_xlabel("")
    _legend(figure, before[items])
    return figure


def _curves(bank: Bank, theta: np.ndarray) -> Figure:
    if len(bank) > MOST_PANELS:
        raise SpecError(
            f"{len(bank)} panels are too many to read. Choose up to {MOST_PANELS} items, as in "
            "bank[:12].plot(), or draw all in one panel with kind='expected'."
        )
    coding, names = bank.calibration.coding["items"], zip(bank.names, bank.k, strict=True)
    labels = {f"{name} (k = {k})": coding[name]["labels"] for name, k in names}
    return item_curves(theta, bank.probabilities(theta).T, labels, None, None, bank.metric.label)


def _expected(bank: Bank, theta: np.ndarray) -> Figure:
    return _overlay(bank, theta, bank.expected_score(theta), _score_label(bank))


def _information(bank: Bank, theta: np.ndarray) -> Figure:
    return _overlay(bank, theta, bank.information(theta), "item information")


def _test(bank: Bank, theta: np.ndarray) -> Figure:
    figure, (left, right) = new_figure(2, size=PANEL)
    _total(left, bank, theta, bank.expected_score(theta), "expected sum score")
    _total(right, bank, theta, bank.information(theta), "test information")
    return figure


def _overlay(bank: Bank, theta: np.ndarray, values: np.ndarray, label: str) -> Figure:
    figure, (panel,) = new_figure()
    _lines(panel, bank, theta, values, label)
    _legend(figure, bank)
    return figure


def _lines(panel: Axes, bank: Bank, theta: np.ndarray, values: np.ndarray, label: str) -> None:
    crowd: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.5, "linewidth": 1}
    for item, line in enumerate(values.T):
        panel.plot(theta, line, **(_style(item) if _named(bank) else crowd))
    panel.set(xlabel=plain(bank.metric.label), ylabel=label)


def _total(panel: Axes, bank: Bank, theta: np.ndarray, values: np.ndarray, label: str) -> None:
    panel.plot(theta, values.sum(axis=1), color="black")
    for cut in bank.metric.cuts:
        panel.axvline(cut, color="grey", linestyle=":", linewidth=1)
    panel.set(xlabel=plain(bank.metric.label), ylabel=label, ylim=(0, None))


def _legend(figure: Figure, bank: Bank) -> None:
    if _named(bank):
        labels = [plain(name) for name in bank.names]
        figure.legend(figure.axes[0].lines, labels, loc="outside right upper", **_LEGEND)
        enlarge(figure.axes[0], width=max(max(inches(n, 9) for n in bank.names) - SHORT_NAME, 0))


def _named(bank: Bank) -> bool:
    """Whether the items are few enough to tell apart in one panel."""
    return len(bank) <= 2 * len(COLOURS)


def _style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[lap % 4]}


def _score_label(bank: Bank) -> str:
    return "probability" if bank.category_scores.max() == 1 else "expected item score"


KINDS: dict[str, Callable[[Bank, np.ndarray], Figure]] = {
    "curves": _curves,
    "expected": _expected,
    "information": _information,
    "test": _test,
}
