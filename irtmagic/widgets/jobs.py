"""Work in the background that can be called off."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from time import monotonic
from typing import Any

from irtmagic.progress import Progress
from irtmagic.threads import cancelled_by, one_blas_thread

SETTLE = 0.01  # seconds in which a burst of edits replaces a job before it has cost anything
REPORT_EVERY = 0.25


class Cancelled(Exception):
    """Unwinds a job whose result is no longer wanted."""


class Job(Progress):
    """Runs `work` on a thread of its own, so that a new job never waits for an old one."""

    def __init__(self, work: Callable[[Job], None], report: Callable[..., None]) -> None:
        self.cancelled, self._report, self._reported = Event(), report, monotonic()
        self._status: dict[str, Any] = {"stage": "", "done": 0, "steps": 0}
        self.finished = Event()
        Thread(target=self._run, args=[work], name="irtmagic-widget", daemon=True).start()

    def _run(self, work: Callable[[Job], None]) -> None:
        try:
            with suppress(Cancelled), cancelled_by(self.check), one_blas_thread():
                if not self.cancelled.wait(SETTLE):
                    work(self)
        finally:
            self.finished.set()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def stage(self, name: str, steps: int = 0) -> None:
        done = self._status["done"] if name == self._status["stage"] else 0
        self._status = {"stage": name, "done": done, "steps": done + steps}
        self.advance(0)

    def advance(self, steps: int) -> None:
        self.check()
        self._status["done"] += int(steps)
        if monotonic() > self._reported + REPORT_EVERY:
            self._reported = monotonic()
            self._report(self, dict(self._status))
