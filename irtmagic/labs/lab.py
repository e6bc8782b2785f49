"""What the labs share: a student's ID, and the one-line check."""

import sys
import unicodedata
from abc import ABC, abstractmethod
from numbers import Real

from irtmagic.errors import SpecError, suggestion
from irtmagic.labs.answers import NotYet, require
from irtmagic.labs.draws import Draws

MOST_SAMPLES = 20  # about 1 in 15 or fewer is drawn again, so only a fault reaches this


class Lab(ABC):
    """One student's data for a lab. The method ``_check_x`` judges the notebook's variable x."""

    number: int
    contents: str

    def __init__(self, student: object) -> None:
        typed = "" if student in (..., None) else str(student)
        typed = unicodedata.normalize("NFKC", typed).strip().casefold()
        draws = Draws(f"{self.number}/{typed}")
        for _ in range(MOST_SAMPLES):
            self._simulate(draws)
            if self._shows_the_lesson():
                self.student = typed
                return
            vars(self).clear()  # with the cached fits of that sample
        raise RuntimeError(f"no sample for '{typed}' shows what lab {self.number} teaches.")

    @abstractmethod
    def _simulate(self, draws: Draws) -> None:
        """Make the data. Any change here gives every student new data and new answers."""

    @abstractmethod
    def _shows_the_lesson(self) -> bool:
        """Whether the notebook's statements that chance could overturn hold in this sample.

        Rest only on statistics and on maximum likelihood in large samples, which are the same on
        every machine: a different verdict gives the student different data.
        """

    @property
    def exercises(self) -> list[str]:
        """The variables that can be checked."""
        return [n.removeprefix("_check_") for n in vars(type(self)) if n.startswith("_check_")]

    def check(self, variable: str) -> None:
        """Say whether the notebook's `variable` is right, or else give a hint.

        >>> lab.check("easiest")
        """
        answer = sys._getframe(1).f_globals.get(str(variable), ...)
        if hint := self.hint(variable, answer):
            # nbgrader gives no points for a cell that writes to stderr, and Run All goes on.
            print(f"✗ {variable}: {hint}", file=sys.stderr)
        else:
            value = f" = {answer:.4g}" if isinstance(answer, Real) else ""
            print(f"✓ {variable}{value} is right.")

    def hint(self, variable: str, answer: object) -> str:
        """What is wrong with `answer`, or an empty string if it is right."""
        if not isinstance(variable, str) or variable not in self.exercises:
            near = suggestion(variable, self.exercises)
            raise SpecError(f"give the name of an exercise's variable, in quotes.{near}")
        try:
            require(self.student, "Put your ID in the first code cell, then run all cells again.")
            require(
                answer is not ...,
                "No answer yet. Replace the ... in the cell above, run it, then check again.",
            )
            getattr(self, f"_check_{variable}")(answer)
        except NotYet as wrong:
            return str(wrong)
        return ""

    def __repr__(self) -> str:
        if not self.student:
            return "No ID yet. Put yours in the cell above, then run that cell and this one again."
        return f"Lab {self.number}, simulated for '{self.student}':\n{self.contents}"
