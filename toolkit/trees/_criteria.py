"""The criteria that say how good a split is."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.trees._tree import GAP, TINY, Training, total

_XLOGX = np.arange(256.0) * np.log(np.arange(256.0).clip(1))  # most counts are small and whole


@kernel(inner=True)
def xlogx(x: float) -> float:
    if 0 <= x < len(_XLOGX) and x == int(x):
        return _XLOGX[np.uint32(x)]
    return x * np.log(x) if x >= TINY else 0.0


@kernel(inner=True)
def entropy(counts: np.ndarray) -> float:
    """In nats, times the weight."""
    result = xlogx(total(counts))
    for i in range(len(counts)):
        result -= xlogx(counts[i])
    return result


class Merging(NamedTuple):
    """Working space for one thread. A group's totals are in the row of its first level."""

    groups: np.ndarray  # columns × levels: the result
    order: np.ndarray  # the levels that are present, lined up
    heads: np.ndarray  # the first level of each group
    lasted: np.ndarray  # by level: the fewest groups at which it still headed one
    losses: np.ndarray  # what it would cost to merge each group with the next
    both: np.ndarray

    @classmethod
    def make(cls, data: Training) -> "Merging":
        k = data.n_levels.max()
        groups, lists = np.empty((len(data.values), k), dtype=np.int32), np.empty((3, k), dtype=int)
        return cls(
            groups, lists[0], lists[1], lists[2], np.empty(k), np.empty(max(2, data.n_classes))
        )


@kernel(inner=True)
def _weight(totals: np.ndarray, numbers: bool) -> float:
    return totals[0] if numbers else total(totals)


@kernel(inner=True)
def _impurity(totals: np.ndarray, numbers: bool) -> float:
    """For numbers, the sum of squared errors, less a part that no split changes."""
    return -totals[1] * totals[1] / totals[0] if numbers else entropy(totals)


@kernel(inner=True)
def _line_up(by_level: np.ndarray, key: int, numbers: bool, work: Merging) -> int:
    k, rates = 0, work.losses
    for level in range(len(by_level)):
        if _weight(by_level[level], numbers) >= TINY:
            rate, place = by_level[level, key] / _weight(by_level[level], numbers), k
            while place and rates[place - 1] > rate + 1e-12:
                rates[place], work.order[place] = rates[place - 1], work.order[place - 1]
                place -= 1
            rates[place], work.order[place], work.lasted[level] = rate, level, 0
            k += 1
    for place in range(k):
        work.heads[place] = work.order[place]
    for place in range(k - 1):
        _price(by_level, place, numbers, work)
    return k


@kernel(inner=True)
def _price(by_level: np.ndarray, place: int, numbers: bool, work: Merging) -> None:
    one, other = by_level[work.heads[place]], by_level[work.heads[place + 1]]
    for i in range(len(one)):
        work.both[i] = one[i] + other[i]
    work.losses[place] = (
        _impurity(work.both, numbers) - _impurity(one, numbers) - _impurity(other, numbers)
    )


@kernel(inner=True)
def _merge(by_level: np.ndarray, place: int, n_groups: int, numbers: bool, work: Merging) -> float:
    """Merge a group with the next, and return the loss."""
    loss, head, gone = work.losses[place], work.heads[place], work.heads[place + 1]
    for i in range(by_level.shape[1]):
        by_level[head, i] += by_level[gone, i]
    work.lasted[gone] = n_groups
    for later in range(place + 1, n_groups - 1):
        work.heads[later], work.losses[later] = work.heads[later + 1], work.losses[later + 1]
    for near in range(max(place - 1, 0), min(place + 1, n_groups - 2)):
        _price(by_level, near, numbers, work)
    return loss


@kernel(inner=True)
def _write(k: int, n_groups: int, column: int, work: Merging) -> None:
    work.groups[column, :] = GAP
    branch = -1
    for level in work.order[:k]:
        branch += work.lasted[level] <= n_groups
        work.groups[column, level] = branch


@kernel(inner=True)
def merge_by_ratio(
    by_level: np.ndarray, counts: np.ndarray, min_cases: float, work: Merging, column: int
) -> tuple[float, float, int]:
    """The grouping of best gain ratio: its gain, its sum of x ln x, and its number of branches.

    Some grouping of many levels always looks good, so the gain pays for naming each one's branch.
    """
    commonest = 0
    for label in range(len(counts)):
        commonest = label if counts[label] > counts[commonest] + TINY else commonest
    k, weight = _line_up(by_level, commonest, False, work), total(counts)
    work.both[:], gain, spread, n_large = 0.0, 0.0, 0.0, 0
    for level in work.order[:k]:
        gain, spread = gain - entropy(by_level[level]), spread + xlogx(total(by_level[level]))
        n_large += total(by_level[level]) > min_cases - TINY
        for label in range(len(counts)):
            work.both[label] += by_level[level, label]
    gain, spread = gain + entropy(work.both), spread + xlogx(weight - total(work.both))
    best, best_ratio = (np.nan, 0.0, 0), 0.0
    for n_groups in range(k, 1, -1):
        paid = gain - (k - 2) * np.log(n_groups)
        if n_large >= 2 and paid / (xlogx(weight) - spread) > best_ratio - TINY:
            best, best_ratio = (paid, spread, n_groups), paid / (xlogx(weight) - spread)
        place = 0
        for other in range(n_groups - 1):
            place = other if work.losses[other] < work.losses[place] - TINY else place
        one, two = total(by_level[work.heads[place]]), total(by_level[work.heads[place + 1]])
        spread += xlogx(one + two) - xlogx(one) - xlogx(two)
        least = min_cases - TINY
        n_large += int(one + two > least) - int(one > least) - int(two > least)
        gain -= _merge(by_level, place, n_groups, False, work)
    _write(k, best[2], column, work)
    return best


@kernel(inner=True)
def merge_small(
    by_level: np.ndarray, min_cases: float, work: Merging, column: int
) -> tuple[float, int, int]:
    """A branch a level, but for those too small: the fall in squared error, branches, levels."""
    k = n_groups = _line_up(by_level, 1, True, work)
    while n_groups > 1:
        place = -1
        for other in range(n_groups - 1):
            lighter = min(by_level[work.heads[other], 0], by_level[work.heads[other + 1], 0])
            if lighter < min_cases - TINY and (
                place < 0 or work.losses[other] < work.losses[place]
            ):
                place = other
        if place < 0:
            break
        _merge(by_level, place, n_groups, True, work)
        n_groups -= 1
    _write(k, n_groups, column, work)
    work.both[:], gain = 0.0, 0.0
    for level in work.heads[:n_groups]:
        gain -= _impurity(by_level[level], True)
        work.both[0], work.both[1] = (
            work.both[0] + by_level[level, 0],
            work.both[1] + by_level[level, 1],
        )
    return gain + _impurity(work.both, True) if n_groups > 1 else np.nan, n_groups, k
