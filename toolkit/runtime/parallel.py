"""Parallel work of two kinds.

Kernels release the GIL, so Python threads can feed them short jobs (`in_chunks`, `drain`,
`interruptibly`). Between two jobs there is time to show progress and to notice an interrupt.

Folds, repeats and sweeps go through joblib (`run`): in this process, in others or on a Dask
cluster.

A `cost` is counted in steps, and a step is about a nanosecond of one core.
"""

import math
import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from uuid import UUID, uuid4

import joblib
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from toolkit.runtime.progress import Progress, followed_by

Job = TypeVar("Job")
Result = TypeVar("Result")

_MIN_JOB_COST = 1e6
_MAX_JOB_COST = 2e8

_this_thread = threading.local()
_native_pools = cache(ThreadpoolController)

# All callers share one pool of each size, so that several callers at once add no threads.
_thread_pool = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_thread_pool.cache_clear)


# How many threads


@cache
def _n_cores() -> int:
    return int(os.environ.get("NUMBA_NUM_THREADS") or joblib.cpu_count())


def n_threads() -> int:
    """The usable cores, or NUMBA_NUM_THREADS, or the limit that `limit_threads` has set."""
    return getattr(_this_thread, "limit", None) or _n_cores()


@contextmanager
def limit_threads(n: int) -> Iterator[None]:
    """A context in which the kernels that this thread calls use at most n threads."""
    before = n_threads()
    _this_thread.limit = max(1, min(n, before))
    try:
        yield
    finally:
        _this_thread.limit = before


_blas_limits: list[Any] = []  # one for each open context. The first holds the user's setting.
_blas_lock = threading.Lock()


@contextmanager
def serial_algebra() -> Iterator[None]:
    """A context in which NumPy's linear algebra uses one thread.

    Its last digits then do not depend on the cores, and its idle threads do not compete with ours.
    """
    with _blas_lock:
        limit = _native_pools().select(user_api="blas").limit(limits=1)
        _blas_limits.append(limit)
    try:
        yield
    finally:
        # Threads may leave in any order. The last one to leave restores the user's setting.
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


# Kernels on threads


def in_chunks(
    task: str, work: Callable[..., Result], n: int, *arguments: Any, cost: float, multiple: int = 1
) -> list[Result]:
    """Call `work(start, stop, *arguments)` on chunks of `range(n)`. The results are in order.

    `cost` is that of one item, and every chunk starts at a `multiple`.
    """
    if n <= multiple or n * cost <= _MIN_JOB_COST:
        return [interruptibly(work, 0, n, *arguments, cost=n * cost)]
    chunk_cost = min(max(n * cost / (8 * n_threads()), _MIN_JOB_COST), _MAX_JOB_COST)
    chunks_per_thread = math.ceil(n * cost / chunk_cost / n_threads())
    size = multiple * math.ceil(n / (chunks_per_thread * n_threads() * multiple))
    starts = list(range(0, n, size))
    results = {}

    def take_chunks(progress: Progress | None = None) -> None:
        while True:
            try:
                start = starts.pop()
            except IndexError:
                return
            stop = min(start + size, n)
            results[start] = interruptibly(work, start, stop, *arguments, cost=size * cost)
            if progress:
                progress.advance(size * n_threads())

    n_others = n_threads() - 1
    others = [_thread_pool(n_others).submit(take_chunks) for _ in range(n_others)]
    try:
        with Progress(task, n) as progress:
            take_chunks(progress)
        for other in others:
            if not other.cancel():  # a thread that is busy for another caller is not waited for
                other.result()
    finally:
        starts.clear()
    return [results[start] for start in range(0, n, size)]


def together(task: str, *calls: Callable[[], Any], cost: float) -> list[Any]:
    """Make a few different calls at once, if each one's `cost` is worth a thread."""

    def work(start: int, stop: int) -> list[Any]:
        return [call() for call in calls[start:stop]]

    return list(chain(*in_chunks(task, work, len(calls), cost=cost)))


def drain(work: Callable[[Job], Result], jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its result, as they finish. The caller may append jobs meanwhile."""
    n_workers = n_threads()
    running: dict[Future[Result], Job] = {}
    try:
        while jobs or running:
            if not running and (len(jobs) == 1 or n_workers == 1):
                job = jobs.pop()
                yield job, work(job)
                continue
            while jobs and len(running) < 2 * n_workers:
                job = jobs.pop()
                running[_thread_pool(n_workers).submit(work, job)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        wait([future for future in running if not future.cancel()])


def interruptibly(work: Callable[..., Result], *arguments: Any, cost: float) -> Result:
    """Do one job that cannot be divided. If it is long, an interrupt does not wait for its end."""
    if cost <= 2 * _MAX_JOB_COST:
        return work(*arguments)
    pool = ThreadPoolExecutor(1)
    try:
        job = pool.submit(work, *arguments)
        while not wait([job], 0.1).done:  # on Windows, a wait with no timeout ignores interrupts
            pass
        return job.result()
    finally:
        pool.shutdown(wait=False)


# Jobs through joblib


def run(
    task: str, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """Call `work(*job)` for each job, with a progress bar. The results are in order.

    Results and warnings are the same wherever the jobs run. For that reason, linear algebra always
    uses one thread.
    """
    n_workers = min(joblib.effective_n_jobs(n_jobs), len(jobs))
    with Progress(task, len(jobs)) as progress, serial_algebra():
        if n_workers > 1:
            on_this_machine = isinstance(get_active_backend()[0], LokyBackend | ThreadingBackend)
            call = _Call(work, max(n_threads() // n_workers, 1) if on_this_machine else 1)
            return _run_on_workers(call, jobs, n_jobs, progress)
        results = []
        for job in jobs:
            results.append(work(*job))
            progress.advance()
        return results


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


_open_calls: set[UUID] = set()  # this process's parallel calls that have not ended


@dataclass(frozen=True)
class _Call:
    """What a worker must know about the caller, beyond the settings that scikit-learn sends."""

    work: Callable[..., Any]
    n_threads: int
    name: UUID = field(default_factory=uuid4)
    caller: tuple[str, int] = field(default_factory=_this_process)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # This runs when the call arrives in a worker. Any later would be too late, because
        # scikit-learn puts `showwarning` back after each job, under the worker's other threads.
        vars(self).update(state)
        if self.caller != _this_process():
            _record_warnings_of_jobs()

    def run_job(self, job: tuple[Any, ...]) -> tuple[Any, list["_Warning"]]:
        recorded: list[_Warning] = []
        _this_thread.warnings = recorded
        try:
            with (
                limit_threads(self.n_threads),
                serial_algebra(),
                _native_pools().select(user_api="openmp").limit(limits=self.n_threads),
                joblib.parallel_config(backend="sequential"),  # the other workers are busy too
                followed_by(self._stop_if_abandoned),
            ):
                return self.work(*job), recorded
        except Exception as error:
            vars(error)["_warnings"] = recorded
            raise
        finally:
            del _this_thread.warnings

    def _stop_if_abandoned(self, task: str, proportion: float) -> None:
        """A thread cannot be killed, so it stops itself once its call has ended."""
        if self.name not in _open_calls and self.caller == _this_process():
            raise CancelledError


def _run_on_workers(
    call: _Call, jobs: Sequence[tuple[Any, ...]], n_jobs: int | None, progress: Progress
) -> list[Any]:
    # A job is bound to its arguments, or Dask would keep the large ones on a single worker and
    # lose them with it. Shared arrays are writable, or numba would compile again for them.
    tasks = (delayed(partial(call.run_job, job))() for job in jobs)
    results = []
    raised: list[_Warning] = []
    _open_calls.add(call.name)
    try:
        with warnings.catch_warnings():
            _record_warnings_of_jobs()
            finished = Parallel(n_jobs, return_as="generator", mmap_mode="c")(tasks)
            try:
                for result, recorded in finished:
                    results.append(result)
                    raised += recorded
                    progress.advance()
            except BaseException as error:
                raised += vars(error).pop("_warnings", [])
                finished.throw(error)  # so that joblib drops the remaining jobs
    finally:
        _open_calls.remove(call.name)
        for warning in raised:
            warning.repeat()
    return results


# A job's warnings are recorded and repeated by the caller. A worker has nowhere to show them.


class _Warning(NamedTuple):
    text: str
    category: type[Warning]
    file: str
    line: int
    module: str

    def repeat(self) -> None:
        """Put the warning through this process's filters, as if it had been raised here."""
        module = sys.modules.get(self.module, warnings)
        already_shown = vars(module).setdefault("__warningregistry__", {})
        warnings.warn_explicit(*self, already_shown)


def _record_warnings_of_jobs() -> None:
    if getattr(warnings.showwarning, "func", None) is not _record_or_show:
        warnings.showwarning = partial(_record_or_show, warnings.showwarning)


def _record_or_show(show: Callable[..., None], *warning: Any) -> None:
    if not hasattr(_this_thread, "warnings"):  # this thread is not running a job
        show(*warning)
        return
    message, category, file, line = warning[:4]
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename != file:
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    _this_thread.warnings.append(_Warning(str(message), category, file, line, module))
