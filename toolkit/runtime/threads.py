"""Feeding kernels short jobs from Python threads, which gives progress and interrupts."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numba

from toolkit.runtime.progress import Progress

Job = TypeVar("Job")
Done = TypeVar("Done")

_SHORTEST, _LONGEST = 1e6, 2e8  # steps of a nanosecond or so that make one job


def count() -> int:
    """The usable cores, or NUMBA_NUM_THREADS, which joblib lowers in its workers."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def drain(work: Callable[[Job], Done], jobs: list[Job]) -> Iterator[tuple[Job, Done]]:
    """Yield each job with its result, as they finish. The caller may append jobs meanwhile."""
    threads = count()
    running: dict[Future[Done], Job] = {}
    with ThreadPoolExecutor(threads) as pool:
        while jobs or running:
            if not running and (len(jobs) == 1 or threads == 1):
                job = jobs.pop()
                yield job, work(job)
                continue
            while jobs and len(running) < 2 * threads:
                job = jobs.pop()
                running[pool.submit(work, job)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def in_chunks(
    task: str, work: Callable[..., Any], n: int, *arguments: Any, cost: float, multiple: int = 1
) -> None:
    """Call `work(start, stop, *arguments)` over `range(n)`. One item takes `cost` steps."""
    steps = min(max(n * cost / (8 * count()), _SHORTEST), _LONGEST)
    size = multiple * max(1, int(steps / max(cost, 1) / multiple))
    if size >= n:
        work(0, n, *arguments)
        return
    spans = [(start, min(start + size, n)) for start in range(0, n, size)]
    with Progress(task, n) as progress:
        for (start, stop), _ in drain(lambda span: work(*span, *arguments), spans):
            progress.advance(stop - start)
