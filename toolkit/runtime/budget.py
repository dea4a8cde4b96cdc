"""What a call will cost in memory or time, said before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from toolkit.runtime import parallel
from toolkit.runtime.progress import StatusLine

_SMALL = 1e8  # bytes that are not worth checking
LONG = 10.0  # seconds of work that are announced


def check_memory(task: str, n_bytes: float, way_out: str) -> None:
    """Refuse work that needs more memory than is free.

    Call it only where the need can far exceed the size of the user's table, as when it grows with
    the product of two counts.
    """
    if n_bytes <= _SMALL:
        return
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {way_out}"
        )


@contextmanager
def quadratic(steps: float, way_out: str) -> Iterator[None]:
    """While long work on all pairs of rows runs, show a line that says how long it may take.

    A step is about a nanosecond of one core.
    """
    seconds = steps / 1e9 / parallel.n_threads()
    line = StatusLine()
    if seconds > LONG:
        duration = _rough_duration(seconds)
        line.write(f"This compares all pairs of rows, and may take about {duration}. {way_out}")
    try:
        yield
    finally:
        line.clear()


def _rough_duration(seconds: float) -> str:
    """A duration to one significant digit."""
    if seconds > 7200:
        amount, unit = seconds / 3600, "hours"
    elif seconds > 90:
        amount, unit = seconds / 60, "minutes"
    else:
        amount, unit = seconds, "seconds"
    rounded = float(f"{amount:.1g}")
    return f"{rounded:,.0f} {unit}"
