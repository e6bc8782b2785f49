"""Keeping long computations open to an interrupt, and what a notebook shows of one."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextvars import copy_context

from irtmagic.threads import cancelled_by


class Interrupted(KeyboardInterrupt):
    """Still an error, so that Run All stops, but shown as its message and without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"Interrupted: {self}"]


def interruptible[Result](work: Callable[[], Result]) -> Result:
    """Do `work` in another thread, since an interrupt would have to wait for a call of LAPACK.

    After an interrupt the work is abandoned, and ends at its next task for `parallel`.
    """
    if threading.current_thread() is not threading.main_thread():  # which alone gets interrupts
        return work()
    future: Future[Result] = Future()
    abandoned = threading.Event()

    def check() -> None:
        if abandoned.is_set():
            raise CancelledError

    def run() -> None:
        try:
            with cancelled_by(check):
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True, context=copy_context()).start()
        while wait([future], timeout=0.1).not_done:  # on Windows no interrupt ends a wait
            pass
    finally:
        abandoned.set()
    return future.result()
