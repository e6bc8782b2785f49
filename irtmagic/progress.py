"""How a fit tells of its progress."""

from collections.abc import Callable

type Tick = Callable[[], object]
"""Called at every step of a fit. It may raise to cancel the fit."""


class Progress:
    """Ignores what it is told. A subclass shows it, and may raise anywhere to cancel the fit."""

    def stage(self, name: str, steps: int = 0) -> None:
        """A stage begins, of so many `steps` if they are known."""

    def advance(self, steps: int) -> None:
        """So many steps were made; none, when the fit only shows that it is alive."""

    def tick(self) -> None:
        self.advance(0)
