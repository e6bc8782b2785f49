"""Work on all cores, by threads of our own in place of BLAS's.

The matrix products here are small and alternate with elementwise work. BLAS's threads spin
between them, which makes a fit several times slower than with one thread.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from operator import add

from threadpoolctl import ThreadpoolController

from irtmagic.progress import Tick

CORES = os.process_cpu_count() or 1
_lock = threading.Lock()
_limit = ExitStack()
_users = 0
_checkpoint: ContextVar[Tick | None] = ContextVar("checkpoint", default=None)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that it is found too)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread until the last of the computations that overlap has ended."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a `process`: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(min(CORES, 8), thread_name_prefix="irtmagic-core")


@contextmanager
def cancelled_by(check: Tick) -> Iterator[None]:
    """Have `parallel` call `check` before each task, so that unwanted work frees the cores."""
    with _checkpoint.set(check):
        yield


def parallel[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task]
) -> Iterator[Result]:
    """Like ``map``. Results keep their order, so sums do not depend on the number of cores."""
    tasks, check = list(tasks), _checkpoint.get()

    def run(task: Task) -> Result:
        if check:
            check()
        return work(task)

    if len(tasks) < 3 or CORES == 1 or threading.current_thread().name.startswith("irtmagic-core"):
        return map(run, tasks)
    context = copy_context()  # which holds the caller's np.errstate
    return _pool(os.getpid()).map(lambda task: context.copy().run(run, task), tasks)


def add_up(results: Iterable[tuple], *start: tuple) -> tuple:
    """The sum of each place of these tuples."""
    return reduce(
        lambda total, result: tuple(map(add, total, result, strict=True)), results, *start
    )
