"""Prints the tables of docs/speed.md. Words on the command line choose rows by their name."""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.r import InR
from benchmarks.races import RACES
from benchmarks.tables import table
from benchmarks.waits import waits


def seconds(call: Callable[[], Any]) -> float:
    """The best of as many runs as fit in three seconds, and of two at least."""
    if isinstance(call, InR):
        return call.seconds()
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 3 and len(times) < 50):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def run(place: int) -> str:
    warnings.simplefilter("ignore")
    work, race, shape, target = RACES[place]
    ours, peers = race(*table(*shape))
    own = seconds(ours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # before any peer has run
    size = ", ".join([f"{shape[0]:,} × {shape[1]}", *shape[2:]])
    if not peers:
        return f"| {work} | {size} | {own:.3g} | not run | | | {peak:.0f} |"
    best, name = min((seconds(call), name) for name, call in peers.items())
    verdict = f"{target}×" + ", missed" * (best / own < target)
    times = f"{own:.3g} | {name}, {best:.3g} | {best / own:.1f}×"
    return f"| {work} | {size} | {times} | {verdict} | {peak:.0f} |"


def wanted(name: str) -> bool:
    return not sys.argv[1:] or any(word.lower() in name.lower() for word in sys.argv[1:])


if __name__ == "__main__":
    print(
        "| Work | Table | Ours, s | Fastest peer, s | Ratio | Target | Peak MB |\n"
        + "|---" * 7
        + "|"
    )
    for place, (work, *_) in enumerate(RACES):
        if wanted(work):  # each in a process of its own, for its peak memory
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                print(child.submit(run, place).result(), flush=True)
    if wanted("waits"):
        print("\n| Wait | Seconds | Target |\n|---|---|---|")
        for name, took, target in waits():
            print(f"| {name} | {took:.2g} | {target}{', missed' * (took > target)} |", flush=True)
