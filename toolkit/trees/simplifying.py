"""From a tree's paths to rules: drop the conditions that are not needed, then the rules.

A set of rows is a bit for each row, 64 to a word.
"""

from collections.abc import Sequence
from math import lgamma

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.lanes import first_lane
from toolkit.trees.conditions import Condition
from toolkit.trees.pruning import Limit, pessimistic


def as_bits(rows: np.ndarray) -> np.ndarray:
    words = np.zeros(-(-len(rows) // 64), dtype=np.int64)
    packed = np.packbits(rows, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def simplify(
    paths: Sequence[list[Condition]],
    labels: np.ndarray,
    values: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    limit: Limit,
) -> tuple[list[tuple[Condition, ...]], np.ndarray, np.ndarray]:
    """Each path's needed conditions, the rows that meet them, and its pessimistic error rate."""
    check_memory(
        f"Turning {len(paths):,} leaves on {len(classes):,} rows into rules",
        len(paths) * len(classes) / 4,
        "Raise min_cases or lower confidence.",
    )
    everyone = as_bits(np.ones(len(classes), dtype=bool))
    covers, rates = np.empty((len(paths), len(everyone)), dtype=np.int64), np.empty(len(paths))
    rules: list[tuple[Condition, ...]] = [()] * len(paths)

    def work(start: int, stop: int) -> None:
        met: dict[Condition, np.ndarray] = {}
        for rule in range(start, stop):
            path = paths[rule]  # it shares most of its conditions with the one before
            met = {c: met[c] if c in met else as_bits(c.holds(values[c.column])) for c in path}
            failing, kept = everyone & ~np.array(list(met.values())), np.ones(len(path), dtype=bool)
            rates[rule] = _drop(
                failing, kept, everyone, classes, weights, labels[rule], limit, covers[rule]
            )
            rules[rule] = tuple(c for c, needed in zip(path, kept, strict=True) if needed)

    threads.in_chunks("Simplifying rules", work, len(paths), cost=5 * len(classes))
    return rules, covers, rates


@kernel(inner=True)
def _weigh(
    rows: np.ndarray, among: np.ndarray, classes: np.ndarray, weights: np.ndarray, label: int
) -> tuple[float, float]:
    """The weight of the rows in both sets, and of those that are not of this class."""
    cases, errors = 0.0, 0.0
    for word in range(len(rows)):
        bits = rows[word] & among[word]
        while bits:
            row = 64 * word + first_lane(bits)
            bits &= bits - 1
            cases, errors = cases + weights[row], errors + weights[row] * (classes[row] != label)
    return cases, errors


@kernel(inner=True)
def _rate(cases: float, errors: float, limit: Limit) -> float:
    return pessimistic(cases, errors, limit) / cases if cases > 1e-6 else 1.0


@kernel
def _drop(
    failing: np.ndarray,
    kept: np.ndarray,
    everyone: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
    limit: Limit,
    cover: np.ndarray,
) -> float:
    """Drop the condition whose loss gives the lowest rate, while that is no higher than before."""
    near = np.empty(len(cover), dtype=np.int64)  # rows that fail one condition at most
    for n_kept in range(len(kept), 0, -1):
        for word in range(len(cover)):
            cover[word] = near[word] = everyone[word]
        for condition in range(len(kept)):
            for word in range(len(cover) if kept[condition] else 0):
                near[word] &= cover[word] | ~failing[condition, word]
                cover[word] &= ~failing[condition, word]
        cases, errors = _weigh(cover, cover, classes, weights, label)
        rate, best, best_rate = _rate(cases, errors, limit), -1, np.inf
        for condition in range(len(kept) if n_kept > 1 else 0):
            if kept[condition]:
                more, wrong = _weigh(failing[condition], near, classes, weights, label)
                without = _rate(cases + more, errors + wrong, limit)
                if without < best_rate + 1e-12:
                    best, best_rate = condition, without
        if best_rate > rate + 1e-12:
            break
        kept[best] = False
    return rate


@kernel(inner=True)
def _ways(n: float, k: float) -> float:
    """The nats that it takes to name k of n."""
    k = min(max(k, 0.0), n)
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@kernel(inner=True)
def _toggle(
    cover: np.ndarray,
    step: int,
    times: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
) -> tuple[float, float]:
    """Add or take away a rule. Returns the change in the covered weight, and in its errors."""
    cases, errors = 0.0, 0.0
    for word in range(len(cover)):
        bits = cover[word]
        while bits:
            row = 64 * word + first_lane(bits)
            bits &= bits - 1
            change = step * weights[row] * (times[row] == (step < 0))
            times[row] += step
            cases, errors = cases + change, errors + change * (classes[row] != label)
    return cases, errors


@kernel
def select(
    covers: np.ndarray,
    candidates: np.ndarray,
    lengths: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
) -> np.ndarray:
    """Which of one class's rules to keep: the shortest description of them and their mistakes.

    Rules are tried in or out, in turn, until no change helps. `lengths` are theirs, in nats.
    """
    chosen, times = np.zeros(len(candidates), np.bool_), np.zeros(len(classes), np.int32)
    n, members, cases, errors = 0.0, 0.0, 0.0, 0.0
    for row in range(len(classes)):
        n, members = n + weights[row], members + weights[row] * (classes[row] == label)
    length, improved = _ways(n, members), True
    while improved:
        improved = False
        for place in range(len(candidates)):
            cover, step = covers[candidates[place]], -1 if chosen[place] else 1
            more, wrong = _toggle(cover, step, times, classes, weights, label)
            covered, mistaken = max(cases + more, 0.0), errors + wrong
            new = _ways(covered, mistaken) + _ways(
                max(n - covered, 0.0), members - covered + mistaken
            )
            if new + step * lengths[place] < length - 1e-6:
                cases, errors, length, improved, chosen[place] = (
                    covered,
                    mistaken,
                    new,
                    True,
                    step > 0,
                )
            else:
                _toggle(cover, -step, times, classes, weights, label)
    return chosen
