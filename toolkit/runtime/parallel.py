"""Parallel work: kernels on threads, and folds, repeats and sweeps through joblib."""

import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar
from uuid import UUID, uuid4

import joblib
import sklearn
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from toolkit.runtime.progress import Progress, followed_by

Job = TypeVar("Job")
Done = TypeVar("Done")

_SHORTEST, _LONGEST = 1e6, 2e8  # steps of a nanosecond or so that make one job


_own = threading.local()


@cache
def _cores() -> int:
    return int(os.environ.get("NUMBA_NUM_THREADS") or joblib.cpu_count())


def n_threads() -> int:
    """The usable cores, or NUMBA_NUM_THREADS, or this thread's share of them."""
    return getattr(_own, "share", None) or _cores()


@contextmanager
def limit_threads(n: int) -> Iterator[None]:
    """Kernels that this thread calls meanwhile take n threads at most."""
    before, _own.share = n_threads(), max(1, min(n, n_threads()))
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
    threads = n_threads()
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
    steps = min(max(n * cost / (8 * n_threads()), _SHORTEST), _LONGEST)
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
            advance(size * n_threads())

    helping = [_helpers(n_threads() - 1).submit(take) for _ in range(n_threads() - 1)]
    try:
        with Progress(task, n) as progress:
            take(progress.advance)
        for helper in helping:
            if not helper.cancel():  # one that is busy elsewhere is not waited for
                helper.result()
    finally:
        starts.clear()
    return [results[start] for start in range(0, n, size)]


Heard = tuple[str, type[Warning], str, int, str]  # text, category, file, line and module

_awaited: set[UUID] = set()  # this process's parallel calls that have not ended


def run(
    task: str, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """`work(*job)` for each job, in order, with progress.

    Results and warnings are the same wherever the jobs run. To that end, linear algebra always
    takes one thread.
    """
    n_workers, results = min(joblib.effective_n_jobs(n_jobs), len(jobs)), []
    with Progress(task, len(jobs)) as progress, serial_algebra():
        if n_workers > 1:
            return _in_parallel(work, jobs, n_jobs, n_workers, progress)
        for job in jobs:
            results.append(work(*job))
            progress.advance()
    return results


def _in_parallel(
    work: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    n_workers: int,
    progress: Progress,
) -> list[Any]:
    backend = get_active_backend()[0]
    on_this_machine = isinstance(backend, LokyBackend | ThreadingBackend)
    call, results = _Call(work, max(n_threads() // n_workers, 1) if on_this_machine else 1), []
    # A job is bound to its arguments, or Dask would keep the large ones on a single worker and
    # lose them with it. Shared arrays are writable, or numba would compile anew for them.
    tasks = (joblib.delayed(partial(call.do, job))() for job in jobs)
    parallel = joblib.Parallel(n_jobs, return_as="generator", mmap_mode="c")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())  # threads can leave the filters in disarray
        _awaited.add(call.name)
        stack.callback(_awaited.remove, call.name)
        finished = parallel(tasks)
        try:
            for result, heard in finished:
                _repeat(heard)
                results.append(result)
                progress.advance()
        except BaseException as error:
            _repeat(vars(error).pop("_heard", []))
            finished.throw(error)  # so that joblib drops the rest
    return results


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()


@dataclass(frozen=True)
class _Call:
    """What a worker must know of the caller."""

    work: Callable[..., Any]
    n_threads: int
    name: UUID = field(default_factory=uuid4)
    home: tuple[str, int] = field(default_factory=_process)
    settings: dict[str, Any] = field(default_factory=sklearn.get_config)

    def do(self, job: tuple[Any, ...]) -> tuple[Any, list[Heard]]:
        with (
            limit_threads(self.n_threads),
            _libraries().limit(limits=self.n_threads, user_api="openmp"),
            joblib.parallel_config(backend="sequential"),  # the other workers have their own jobs
            sklearn.config_context(**self.settings),
            followed_by(self._follow),
        ):
            if self.home == _process():
                return self.work(*job), []
            with _worker.listening() as heard:
                try:
                    return self.work(*job), heard
                except Exception as error:
                    vars(error)["_heard"] = heard
                    raise

    def _follow(self, task: str, share: float) -> None:
        """A thread cannot be killed, so it stops itself once its call has ended."""
        if self.name not in _awaited and self.home == _process():
            raise CancelledError


class _Worker:
    """The settings that belong to a whole process, held for as long as any thread has a job."""

    def __init__(self) -> None:
        self._lock, self._held = threading.Lock(), ExitStack()
        self._heard: dict[int, list[Heard]] = {}

    @contextmanager
    def listening(self) -> Iterator[list[Heard]]:
        with self._lock:
            if not self._heard:
                self._held.enter_context(serial_algebra())
                self._held.enter_context(warnings.catch_warnings(action="always"))
                warnings.showwarning = partial(self._hear, warnings.showwarning)
            heard = self._heard[threading.get_ident()] = []
        try:
            yield heard
        finally:
            with self._lock:
                del self._heard[threading.get_ident()]
                if not self._heard:
                    self._held.close()

    def _hear(self, show: Callable[..., None], *warning: Any) -> None:
        if (heard := self._heard.get(threading.get_ident())) is None:
            return show(*warning)
        (message, category, file, line), frame = warning[:4], sys._getframe()
        while frame.f_back and frame.f_code.co_filename != file:
            frame = frame.f_back
        heard.append((str(message), category, file, line, frame.f_globals.get("__name__", "")))


_worker = _Worker()


def _repeat(heard: list[Heard]) -> None:
    """A worker's warnings, put through this process's filters as if they had been raised here."""
    for text, category, file, line, module in heard:
        seen = vars(sys.modules.get(module, warnings)).setdefault("__warningregistry__", {})
        warnings.warn_explicit(text, category, file, line, module, seen)
