"""What a call will cost, said before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from toolkit.runtime import parallel
from toolkit.runtime.progress import StatusLine

_SMALL = 1e8  # bytes that are not worth asking about
LONG = 10.0  # seconds of work that are announced


def check_memory(task: str, n_bytes: float, way_out: str) -> None:
    """Refuse work that needs more memory than is free."""
    if n_bytes > _SMALL and n_bytes > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {way_out}"
        )


@contextmanager
def quadratic(steps: float, way_out: str) -> Iterator[None]:
    """While long work on all pairs of rows runs, a line says how long it takes.

    A step is a nanosecond or so of one core.
    """
    seconds, line = steps / 1e9 / parallel.n_threads(), StatusLine()
    if seconds > LONG:
        size, unit = (
            (3600, "hours")
            if seconds > 7200
            else (60, "minutes")
            if seconds > 90
            else (1, "seconds")
        )
        took = f"{float(f'{seconds / size:.1g}'):,.0f} {unit}"
        line.write(f"This compares all pairs of rows, and may take about {took}. {way_out}")
    try:
        yield
    finally:
        line.clear()
