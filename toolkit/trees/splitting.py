"""Choosing a node's test as C4.5 release 8 does. Sums of x ln x are entropy times weight."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.trees.structure import LEAF, TINY, exceeds, total
from toolkit.trees.training import UNRANKED, Training, class_of, rank_of, row_of

_LN2 = np.log(2.0)


class Rules(NamedTuple):
    min_cases: float
    n_declared: int  # classes, counting those with no row
    in_average: np.ndarray  # the columns whose gains make up the average


class Scratch(NamedTuple):
    """Working space for one thread."""

    weight_of: np.ndarray  # by row, for the node at hand
    branch_of: np.ndarray  # likewise
    by_level: np.ndarray  # levels × classes, at least three of them
    gains: np.ndarray  # by column, in bits; NaN where it has no test
    ratios: np.ndarray
    cuts: np.ndarray  # the number of entries below the best threshold

    @classmethod
    def make(cls, data: Training) -> "Scratch":
        n_columns, n = data.values.shape
        by_level = np.empty((max(3, data.n_levels.max()), data.n_classes))
        by_column = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns, dtype=np.int64)
        return cls(np.empty(n), np.empty(n, dtype=np.int32), by_level, *by_column)


@kernel(inner=True)
def _xlogx(x: float) -> float:
    return x * np.log(x) if x >= TINY else 0.0


@kernel(inner=True)
def _entropy(counts: np.ndarray) -> float:
    result = _xlogx(total(counts))
    for i in range(len(counts)):
        result -= _xlogx(counts[i])
    return result


@kernel(inner=True)
def choose(
    data: Training,
    rules: Rules,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
    counts: np.ndarray,
    scratch: Scratch,
) -> tuple[int, float]:
    """The column and threshold of best gain ratio, among tests of at least average gain."""
    whole = True
    for i in range(len(rows)):
        scratch.weight_of[rows[i]] = weights[i]
        whole &= weights[i] == 1.0
    weight, gains, ratios = total(counts), scratch.gains, scratch.ratios
    gain_sum, n_tests = 0.0, 0
    for column in range(len(gains)):
        if data.n_levels[column]:
            by_level = scratch.by_level[: data.n_levels[column]]
            gain, spread = _nominal(
                data.values[column], data.classes, rows, weights, rules, by_level, counts
            )
        else:
            start = data.slots[column] * len(rows)
            own = entries[start : start + len(rows)]
            gain, spread, scratch.cuts[column] = _numeric(own, counts, whole, data, rules, scratch)
        information = _xlogx(weight) - spread
        gains[column] = gain / weight / _LN2
        ratios[column] = gain / information if information > TINY * _LN2 else 0.0
        if rules.in_average[column] and not np.isnan(gain):
            gain_sum, n_tests = gain_sum + gains[column], n_tests + 1
    best, best_ratio = LEAF, 0.0
    for column in range(len(gains) if n_tests else 0):
        if gains[column] >= gain_sum / n_tests - 0.001 and ratios[column] > best_ratio + TINY:
            best, best_ratio = column, ratios[column]
    if best == LEAF or data.n_levels[best]:
        return best, np.nan
    place = data.slots[best] * len(rows) + scratch.cuts[best]
    return best, _threshold(data, best, rank_of(entries[place - 1]), rank_of(entries[place]))


@kernel(inner=True)
def _nominal(
    cells: np.ndarray,
    classes: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    rules: Rules,
    by_level: np.ndarray,
    counts: np.ndarray,
) -> tuple[float, float]:
    """The fall in entropy, and the sum of x ln x over the branches' weights and the gaps'."""
    by_level[:] = 0.0
    for i in range(len(rows)):
        if not np.isnan(cells[rows[i]]):
            by_level[int(cells[rows[i]]), classes[rows[i]]] += weights[i]
    n_large = 0
    for level in range(len(by_level)):
        n_large += total(by_level[level]) > rules.min_cases - TINY
    if n_large < 2:
        return np.nan, 0.0
    gain, spread = 0.0, 0.0
    for level in range(len(by_level)):
        spread += _xlogx(total(by_level[level]))
        for label in range(len(counts)):
            gain += _xlogx(by_level[level, label])
            if level:
                by_level[0, label] += by_level[level, label]
    gain += _entropy(by_level[0]) - spread
    return gain, spread + _xlogx(total(counts) - total(by_level[0]))


@kernel(inner=True)
def _numeric(
    entries: np.ndarray,
    counts: np.ndarray,
    whole: bool,
    data: Training,
    rules: Rules,
    scratch: Scratch,
) -> tuple[float, float, int]:
    """As `_nominal`, for the best cut, less the cost of saying which cut it is."""
    known, left, terms = scratch.by_level[0], scratch.by_level[1], scratch.by_level[2]
    weight_of, table = scratch.weight_of, data.xlogx
    for label in range(len(counts)):
        known[label], left[label] = counts[label], 0.0
    n = len(entries)
    while n and rank_of(entries[n - 1]) == UNRANKED:
        n -= 1
        known[class_of(entries[n])] -= weight_of[row_of(entries[n])]
    weight, known_weight = total(counts), total(known)
    least = max(rules.min_cases, min(0.1 * known_weight / rules.n_declared, 25.0))
    if n < 2 * least - TINY:
        return np.nan, 0.0, 0
    for label in range(len(counts)):
        terms[label] = _xlogx(known[label])
    purity = total(terms)
    before = _xlogx(known_weight) - purity
    margin = TINY * weight * _LN2
    best, best_cut, best_below, n_cuts, below = before, 0, 0.0, 0, 0.0
    for i in range(n - 1):
        label = class_of(entries[i])
        moved = 1.0 if whole else weight_of[row_of(entries[i])]
        below += moved
        left[label] += moved
        term = _both_sides(left[label], known[label], whole, table)
        purity += term - terms[label]
        terms[label] = term
        if (
            rank_of(entries[i]) != rank_of(entries[i + 1])
            and min(below, known_weight - below) > least - TINY
        ):
            n_cuts += 1
            after = _both_sides(below, known_weight, whole, table) - purity
            if after < best - margin:
                best, best_cut, best_below = after, i + 1, below
    gain = before - best - np.log(n_cuts)
    if not n_cuts or gain < margin:
        return np.nan, 0.0, 0
    spread = _both_sides(best_below, known_weight, whole, table) + _xlogx(weight - known_weight)
    return gain, spread, best_cut


@kernel(inner=True)
def _both_sides(part: float, of: float, whole: bool, table: np.ndarray) -> float:
    if whole:
        return table[np.uint32(part)] + table[np.uint32(of - part)]
    return _xlogx(part) + _xlogx(of - part)


@kernel(inner=True)
def _threshold(data: Training, column: int, low: int, high: int) -> float:
    """The largest value in the whole table that is not above the midpoint of two ranks."""
    cells, entries = data.values[column], data.entries[data.slots[column]]
    below, above = cells[row_of(entries[low])], cells[row_of(entries[high])]
    midpoint = below + (above - below) * (0.5 + 1e-9)
    while high - low > 1:
        middle = (low + high) // 2
        if cells[row_of(entries[rank_of(entries[middle])])] <= midpoint:
            low = middle
        else:
            high = middle
    return _short(cells[row_of(entries[low])], cells[row_of(entries[high])])


@kernel(inner=True)
def _short(value: float, following: float) -> float:
    """Rounded up to six decimals, or six digits, so that a printed tree is the tree itself."""
    scale = 10.0 ** max(6.0, 5 - np.floor(np.log10(abs(value))))
    short = np.rint(value * scale)
    short = (short + exceeds(value, short / scale)) / scale
    return short if exceeds(following, short) and not exceeds(value, short) else value
