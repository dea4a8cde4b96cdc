"""Times the whole product, and lists its shortfalls, worst first. See docs/speed.md."""

import argparse
import warnings
from collections.abc import Callable, Iterator

from benchmarks.growth import growth
from benchmarks.measuring import apart, cost
from benchmarks.r import InR
from benchmarks.races import RACES
from benchmarks.sweep import sweep
from benchmarks.tables import table
from benchmarks.tree_peers import accuracies
from benchmarks.waits import waits

PARTS = ["peers", "accuracy", "growth", "calls", "waits"]


def run(place: int) -> tuple[str, float, float]:
    """A row of the table, the target over the ratio, and the longest wait of an interrupt."""
    warnings.simplefilter("ignore")
    work, race, shape, target = RACES[place]
    X, y = table(*shape)
    race(X[:: len(X) // 200 + 1], y[:: len(X) // 200 + 1])[0]()  # loads the compiled code
    ours, peers = race(X, y)
    first = cost(ours)
    seconds = min(first.seconds, cost(ours, budget=1.5).seconds if first.seconds < 8 else 1e9)
    size = ", ".join([f"{len(X):,} × {X.shape[1]:,}", *shape[2:]])
    row, peak = f"| {work} | {size} | {seconds:.3g} |", f"| {first.megabytes:.0f} |"
    if not peers:
        return f"{row} not run | | {peak}", 0, first.deaf

    def timed(call: InR) -> float:
        if isinstance(call, InR):
            return call.seconds()
        return (
            once if (once := cost(call).seconds) > 8 else min(once, cost(call, budget=1.5).seconds)
        )

    best, name = min((timed(call), name) for name, call in peers.items())
    verdict = f"{target}×" if target else ""
    if best / seconds < target:
        verdict += ", missed"
    return (
        f"{row} {name}, {best:.3g} | {best / seconds:.3g}× | {verdict} {peak}",
        target * seconds / best,
        first.deaf,
    )


def all_rows(rows: Callable[[], Iterator[str]]) -> list[str]:
    warnings.simplefilter("ignore")
    return list(rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("words", nargs="*", help="run only the rows whose name has one of these")
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all of them")
    parser.add_argument("--limit", type=float, default=20, help="seconds before a call is stopped")
    asked, shortfalls = parser.parse_args(), []

    def wanted(name: str) -> bool:
        return not asked.words or any(word.lower() in name.lower() for word in asked.words)

    if "peers" in (parts := asked.part or PARTS):
        print("| Work | Table | Ours, s | Fastest peer, s | Ratio | Target | Peak MB |")
        print("|---" * 7 + "|")
        for place in [place for place, race in enumerate(RACES) if wanted(race[0])]:
            row, shortfall, deaf = apart(run, place)
            print(row, flush=True)
            text = row.strip("| ").replace(" |", ";")
            shortfalls += [(shortfall, text), (deaf / 2, f"Deaf for {deaf:.1f} s: {text}")]
    for part, rows in {"accuracy": accuracies, "growth": growth}.items():
        if part in parts and (asked.part or not asked.words):
            print("", *apart(all_rows, rows), sep="\n", flush=True)
    if "calls" in parts:
        sweep(wanted, asked.limit, shortfalls)
    if "waits" in parts and (asked.part or not asked.words):
        print("\n| Wait | Measured | Target |\n|---|---|---|")
        for name, took, target in waits():
            print(f"| {name} | {took:.2g} | {target}{', missed' * (took > target)} |", flush=True)
            shortfalls.append((took / target, f"{name}: {took:.2g} against {target}"))
    print("\nShortfalls, worst first, each with how many times over its mark it is\n")
    for excess, text in sorted(shortfalls, reverse=True):
        if excess > 1:
            print(f"- {excess:.1f}: {text}")
