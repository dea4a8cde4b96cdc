"""Folds, repeats and sweeps, through joblib: here, in other processes or on a Dask cluster."""

import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from uuid import UUID, uuid4

import joblib
import sklearn
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from toolkit.runtime import threads
from toolkit.runtime.progress import Progress, followed_by

Heard = tuple[str, type[Warning], str, int, str]  # text, category, file, line and module

_awaited: set[UUID] = set()  # this process's parallel calls that have not ended
_libraries = cache(ThreadpoolController)


def run(
    task: str, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """`work(*job)` for each job, in order, with progress.

    Results and warnings are the same wherever the jobs run. To that end, linear algebra always
    takes one thread.
    """
    n_workers, results = min(joblib.effective_n_jobs(n_jobs), len(jobs)), []
    with Progress(task, len(jobs)) as progress, threads.serial_algebra():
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
    call, results = _Call(work, max(threads.count() // n_workers, 1) if on_this_machine else 1), []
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
            threads.limited(self.n_threads),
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
                self._held.enter_context(threads.serial_algebra())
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
