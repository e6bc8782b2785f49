"""The ``-o`` variable, which a widget shares with the notebook's cells."""

from typing import Any

from irtmagic.api.fit import Fit


class Variable:
    """Holds the result of whatever the user did last: an edit in the widget, or a cell.

    It starts as `fit`, since running the widget's own cell is an assignment like any other.
    """

    def __init__(self, namespace: dict[str, Any], name: str, fit: Fit | None) -> None:
        self._namespace, self._name = namespace, name
        self._stored = self._replaceable = namespace[name] = fit

    def claim(self) -> None:
        """Note an edit. Its fit may replace the present value, but none that is assigned later."""
        self._replaceable = self._namespace.get(self._name)

    def store(self, fit: Fit) -> None:
        if self._namespace.get(self._name) is self._replaceable:
            self._stored = self._replaceable = self._namespace[self._name] = fit

    def withdraw(self) -> None:
        """Take back the widget's fit, whose model has left the screen. Any other value stays."""
        if self._namespace.get(self._name) is self._stored:
            self._stored = self._replaceable = self._namespace[self._name] = None
