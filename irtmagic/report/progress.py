"""The progress bar of a fit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from irtmagic.progress import Progress


class _Bar(Progress):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def stage(self, name: str, steps: int = 0) -> None:
        bar = self.bar
        if bar.desc != name:
            bar.n = bar.last_print_n = 0
        bar.desc, bar.total = name, bar.n + steps
        bar.bar_format = "{desc} {bar:30} {n_fmt}/{total_fmt}" if steps else "{desc}..."
        bar.bar_format += "  {elapsed}"
        bar.update(0)

    def advance(self, steps: int) -> None:
        self.bar.update(steps)


@contextmanager
def progress_bar(wanted: bool | Progress) -> Iterator[Progress]:
    """A bar that appears after half a second and leaves nothing behind, or the caller's own."""
    if isinstance(wanted, Progress) or not wanted:
        yield wanted or Progress()
        return
    # It is text, since a widget would leave a dead view in a saved notebook. Notebooks paint
    # the error stream red.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    with tqdm(file=stream, leave=False, delay=0.5, miniters=0, mininterval=0.2) as bar:
        yield _Bar(bar)
