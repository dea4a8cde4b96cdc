"""What a call will cost in memory or time, said before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from toolkit.runtime import parallel
from toolkit.runtime.progress import StatusLine

_SMALL = 1e8  # bytes that are not worth checking
LONG = 10.0  # seconds of work that are announced

# Linux limits the memory of a container, or of one user of JupyterHub, through control groups,
# which psutil does not see. Their two versions name things differently: the controller, the files
# of the limit and of the usage, and the prefix of the statistics that include subgroups.
_CONTROL_GROUPS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_ROOT = Path("/")


def check_memory(task: str, n_bytes: float, way_out: str) -> None:
    """Refuse work that needs more memory than is free, on the machine or in the container.

    Call it only where the need can far exceed the size of the user's table, as when it grows with
    the product of two counts.
    """
    if n_bytes <= _SMALL:
        return
    free = min([psutil.virtual_memory().available, *_free_in_control_groups()])
    if n_bytes > free:
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are "
            f"free. {way_out}"
        )


def _free_in_control_groups() -> Iterator[int]:
    """The bytes that are left under each limit on this process's group and on those above it."""
    memberships = _ROOT / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller in _CONTROL_GROUPS:
            limit_file, usage_file, prefix = _CONTROL_GROUPS[controller]
            group = Path(path.lstrip("/"))
            for name in (group, *group.parents):
                folder = _ROOT / "sys/fs/cgroup" / controller / name
                # A container sees only some of the groups, and a limit may be the word "max".
                with suppress(OSError, ValueError):
                    limit = int((folder / limit_file).read_text())
                    usage = int((folder / usage_file).read_text())
                    yield max(limit - usage + _file_cache(folder, prefix), 0)


def _file_cache(folder: Path, prefix: str) -> int:
    """The bytes of cached files, which count as used but are given up when memory is needed."""
    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    return sum(int(statistics.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))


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
