"""A fit's progress bar and interrupts, where no step of the fit reports."""

import _thread
import io
import signal
import threading

import pytest
from tqdm import tqdm

import irtmagic as irt
from irtmagic.api import fitted
from irtmagic.interrupts import Interrupted
from irtmagic.report.progress import progress_bar
from irtmagic.threads import parallel

PATIENCE = 30  # seconds, which only a failing test waits


class Screen(io.StringIO):
    def __init__(self):
        super().__init__()
        self.lines = threading.Semaphore(0)

    def write(self, text):
        self.lines.release()
        return super().write(text)


@pytest.fixture
def screen(monkeypatch):
    """Where bars are drawn, without their delays."""
    shown, prompt = Screen(), {"delay": 0, "mininterval": 0}
    monkeypatch.setattr(
        "irtmagic.report.progress.tqdm", lambda **own: tqdm(**own | prompt | {"file": shown})
    )
    return shown


def test_the_clock_runs_during_a_step_that_reports_nothing(screen):
    with progress_bar(True) as bar:
        bar.stage("waiting")
        while screen.getvalue().count("waiting") < 2:
            assert screen.lines.acquire(timeout=PATIENCE)


@pytest.mark.parametrize("progress", [True, False])
def test_the_bar_runs_from_the_data_to_the_errors_if_wanted(ecpe, screen, progress):
    repr(irt.fit_fmp(ecpe.responses.iloc[:300, :8], progress=progress).scaled())
    for stage in "reading the data", "finding the mode", "computing standard errors":
        assert (stage in screen.getvalue()) == progress


@pytest.fixture
def interrupts():
    """A job that a shell starts in the background would ignore them."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_abandons_the_errors_and_keeps_the_fit(ecpe, monkeypatch, interrupts):
    fit = irt.fit_fmp(ecpe.responses.iloc[:300, :8], progress=False)
    released, ended, done = threading.Event(), threading.Event(), []

    def endless(_):
        try:
            _thread.interrupt_main()
            released.wait(PATIENCE)
            list(parallel(done.append, range(5)))
        finally:
            ended.set()

    with monkeypatch.context() as patch:
        patch.setattr(fitted, "statistics", endless)
        with pytest.raises(Interrupted, match="computing standard errors was stopped"):
            fit.summary()
    assert not ended.is_set()
    released.set()
    assert ended.wait(PATIENCE) and not done
    assert fit.summary()["se"].notna().all()
