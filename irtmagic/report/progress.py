"""The progress bar of a fit."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from tqdm import tqdm

from irtmagic.progress import Progress

INTERVAL = 0.2  # seconds between redrawings


class _Bar(Progress):
    def __init__(self, bar: tqdm) -> None:
        self.bar, self._lock = bar, threading.Lock()
        self.ended = threading.Event()

    def stage(self, name: str, steps: int = 0) -> None:
        bar = self.bar
        with self._lock:
            if bar.desc != name:
                bar.n = bar.last_print_n = 0
            bar.desc, bar.total = name, bar.n + steps
            bar.bar_format = "{desc} {bar:30} {n_fmt}/{total_fmt}" if steps else "{desc}..."
            bar.bar_format += "  {elapsed}"
            bar.update(0)

    def advance(self, steps: int) -> None:
        with self._lock:
            self.bar.update(steps)

    def keep_time(self) -> None:
        """Move the clock on during steps that report nothing, such as one long matrix operation."""
        while not self.ended.wait(INTERVAL):
            if self.bar.desc:
                self.tick()


@contextmanager
def progress_bar(wanted: bool | Progress) -> Iterator[Progress]:
    """A bar that appears after half a second and leaves nothing behind, or the caller's own."""
    if isinstance(wanted, Progress) or not wanted:
        yield wanted or Progress()
        return
    # It is text, since a widget would leave a dead view in a saved notebook. Notebooks paint
    # the error stream red.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    with tqdm(file=stream, leave=False, delay=0.5, miniters=0, mininterval=INTERVAL) as line:
        bar = _Bar(line)
        clock = threading.Thread(target=bar.keep_time, daemon=True, context=copy_context())
        try:
            clock.start()
            yield bar
        finally:
            bar.ended.set()
            clock.join()
