"""Feeding kernels short jobs from Python threads, which gives progress and interrupts."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from toolkit.runtime.progress import Progress

Job = TypeVar("Job")
Done = TypeVar("Done")

_SHORTEST, _LONGEST = 1e6, 2e8  # steps of a nanosecond or so that make one job


_own = threading.local()


@cache
def _cores() -> int:
    return int(os.environ.get("NUMBA_NUM_THREADS") or joblib.cpu_count())


def count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS, or this thread's share of them."""
    return getattr(_own, "share", None) or _cores()


@contextmanager
def limited(n: int) -> Iterator[None]:
    """Kernels that this thread calls meanwhile take n threads at most."""
    before, _own.share = count(), max(1, min(n, count()))
    try:
        yield
    finally:
        _own.share = before


_libraries = cache(ThreadpoolController)
# All callers share these, so that several at once add no helpers.
_helpers = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


_limits: list[Any] = []  # one for each context that is open. The first knows the user's own.
_limiting = threading.Lock()


@contextmanager
def serial_algebra() -> Iterator[None]:
    """A context in which NumPy's linear algebra takes one thread.

    Its last digits then do not depend on the cores, and its idle threads do not spin on ours.
    """
    with _limiting:
        _limits.append(limit := _libraries().limit(limits=1, user_api="blas"))
    try:
        with limit:
            yield
    finally:
        with _limiting:
            if (last := _limits.pop()) is not limit and not _limits:
                with last:  # threads left in another order than they came, so restore the first's
                    pass


def drain(work: Callable[[Job], Done], jobs: list[Job]) -> Iterator[tuple[Job, Done]]:
    """Yield each job with its result, as they finish. The caller may append jobs meanwhile."""
    threads = count()
    running: dict[Future[Done], Job] = {}
    try:
        while jobs or running:
            if not running and (len(jobs) == 1 or threads == 1):
                job = jobs.pop()
                yield job, work(job)
                continue
            while jobs and len(running) < 2 * threads:
                job = jobs.pop()
                running[_helpers(threads).submit(work, job)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        wait([future for future in running if not future.cancel()])


def interruptibly(work: Callable[..., Done], *arguments: Any, cost: float) -> Done:
    """One job that cannot be cut short. If it is long, an interrupt leaves it to end alone."""
    if cost <= 2 * _LONGEST:
        return work(*arguments)
    pool = ThreadPoolExecutor(1)
    try:
        job = pool.submit(work, *arguments)
        while not wait([job], 0.1).done:  # Windows lets no interrupt into a wait without an end
            pass
        return job.result()
    finally:
        pool.shutdown(wait=False)


def in_chunks(
    task: str, work: Callable[..., Done], n: int, *arguments: Any, cost: float, multiple: int = 1
) -> list[Done]:
    """`work(start, stop, *arguments)` over `range(n)`, in order. One item takes `cost` steps."""
    if n <= multiple or n * cost <= _SHORTEST:
        return [interruptibly(work, 0, n, *arguments, cost=n * cost)]
    steps = min(max(n * cost / (8 * count()), _SHORTEST), _LONGEST)
    size = multiple * max(1, int(steps / max(cost, 1) / multiple))
    starts, results = list(range(0, n, size)), {}

    def take(advance: Callable[[int], None] = lambda _: None) -> None:
        while True:
            try:
                start = starts.pop()
            except IndexError:
                return
            stop = min(start + size, n)
            results[start] = interruptibly(work, start, stop, *arguments, cost=size * cost)
            advance(size * count())

    helping = [_helpers(count() - 1).submit(take) for _ in range(count() - 1)]
    try:
        with Progress(task, n) as progress:
            take(progress.advance)
        for helper in helping:
            if not helper.cancel():  # one that is busy elsewhere is not waited for
                helper.result()
    finally:
        starts.clear()
    return [results[start] for start in range(0, n, size)]
