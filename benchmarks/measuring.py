"""The time, memory and interruptibility of a call, on Linux."""

import ctypes
import itertools
import multiprocessing
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak, beyond what the process held before
    deaf: float  # the longest that an interrupt would have waited
    finished: bool


class _OutOfTime(BaseException):
    pass


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def cost(call: Callable[[], Any], limit: float = 1e9, budget: float = 0) -> Cost:
    """The best of as many runs as fit in `budget` seconds. A run is stopped at `limit`."""
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak
    before, times, deaf, finished = _megabytes("VmRSS"), [], 0.0, True

    def listen(*_: Any) -> None:
        heard.append(time.perf_counter())
        if heard[-1] - heard[0] > limit:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise _OutOfTime

    signal.signal(signal.SIGALRM, listen)
    while finished and (not times or (sum(times) < budget and len(times) < 50)):
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        heard = [time.perf_counter()]
        try:
            call()
        except _OutOfTime:
            finished = False
        finally:
            heard.append(time.perf_counter())
            signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(heard[-1] - heard[0])
        deaf = max(deaf, *(later - earlier for earlier, later in itertools.pairwise(heard)))
    return Cost(min(times), _megabytes("VmHWM") - before, deaf, finished)


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that no call inherits another's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(work, *arguments).result()
