"""Choosing the split of one node."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.simd import WIDTH
from toolkit.trees._criteria import Merging, entropy, merge_by_ratio, merge_small, xlogx
from toolkit.trees._tree import LEAF, TINY, UNRANKED, Training, class_of, rank_of, row_of, total


class Settings(NamedTuple):
    min_cases: float
    n_declared: int = 1  # classes, counting those with no row
    by_ratio: bool = True  # or else by gain alone
    max_depth: int = 2**62
    wary: bool = True  # C4.5's guards against small branches and lucky thresholds
    piece: int = 1_000_000  # cells that a thread reads before it hands back the nodes still open


class Scratch(NamedTuple):
    weight_of: np.ndarray  # by row, for the node at hand
    branch_of: np.ndarray  # likewise
    by_level: np.ndarray  # levels × classes, or levels × (weight, weighted sum)
    gains: np.ndarray  # by column, in bits; NaN where it has no test
    ratios: np.ndarray
    cuts: np.ndarray  # the entries below a column's best threshold, or its number of branches
    ahead: np.ndarray  # the logarithms for the next few cuts

    @classmethod
    def make(cls, data: Training) -> "Scratch":
        n_columns, n = data.values.shape
        by_level = np.empty((max(4, data.n_levels.max()), max(2, data.n_classes)))
        by_column = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns, dtype=np.int64)
        return cls(
            np.empty(n), np.empty(n, dtype=np.int32), by_level, *by_column, np.ones((4, WIDTH))
        )


_LN2 = np.log(2.0)


@kernel(inner=True)
def choose_by_gain_ratio(
    data: Training,
    settings: Settings,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
    counts: np.ndarray,
    in_average: np.ndarray,
    scratch: Scratch,
    merging: Merging | None,
) -> int:
    """The column of best gain ratio, among tests of at least the average gain of `in_average`."""
    unit, whole = spread_weights(data, rows, weights, scratch)
    weight, gains, ratios = total(counts), scratch.gains, scratch.ratios
    gain_sum, n_tests = 0.0, 0
    for column in range(len(gains)):
        start = data.slots[column] * len(rows)
        own = entries[start : start + len(rows)]
        gain, spread = try_column(
            data, settings, column, rows, weights, own, counts, unit, whole, scratch, merging
        )
        information = xlogx(weight) - spread
        gains[column] = gain / weight / _LN2
        ratios[column] = gain / information if information > TINY * _LN2 else 0.0
        if not settings.by_ratio:
            ratios[column] = gains[column]
        if in_average[column] and not np.isnan(gain):
            gain_sum, n_tests = gain_sum + gains[column], n_tests + 1
    best, best_ratio = LEAF, 0.0
    for column in range(len(gains) if n_tests else 0):
        if gains[column] >= gain_sum / n_tests - 0.001 and ratios[column] > best_ratio + TINY:
            best, best_ratio = column, ratios[column]
    return best


@kernel(inner=True)
def spread_weights(
    data: Training, rows: np.ndarray, weights: np.ndarray, scratch: Scratch
) -> tuple[bool, bool]:
    """Note each row's weight. Says if all are 1, and if their sums can be looked up in a table."""
    unit = whole = True
    for i in range(len(rows)):
        scratch.weight_of[rows[i]] = weights[i]
        unit &= weights[i] == 1.0
        whole &= weights[i] == np.floor(weights[i])
    return unit, unit or (whole and total(weights) < len(data.xlogx))


@kernel(inner=True)
def try_column(
    data: Training,
    settings: Settings,
    column: int,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
    counts: np.ndarray,
    unit: bool,
    whole: bool,
    scratch: Scratch,
    merging: Merging | None,
) -> tuple[float, float]:
    """The gain and the spread of a column's best test, which goes to `scratch.cuts`."""
    if not data.n_levels[column]:
        gain, spread, scratch.cuts[column] = _numeric(
            entries, counts, unit, whole, data, settings, scratch
        )
        return gain, spread
    by_level = scratch.by_level[: data.n_levels[column]]
    _tally(data.values[column], data.classes, rows, weights, by_level)
    if merging is None:
        scratch.cuts[column] = len(by_level)
        return _nominal(by_level, total(counts), settings.min_cases)
    gain, spread, scratch.cuts[column] = merge_by_ratio(
        by_level, counts, settings.min_cases, merging, column
    )
    return gain, spread


@kernel(inner=True)
def _tally(
    cells: np.ndarray,
    classes: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    by_level: np.ndarray,
) -> None:
    by_level[:] = 0.0
    for i in range(len(rows)):
        if not np.isnan(cells[rows[i]]):
            by_level[int(cells[rows[i]]), classes[rows[i]]] += weights[i]


@kernel(inner=True)
def _nominal(by_level: np.ndarray, weight: float, min_cases: float) -> tuple[float, float]:
    """The fall in entropy, and the sum of x ln x over the branches' weights and the gaps'."""
    n_large = 0
    for level in range(len(by_level)):
        n_large += total(by_level[level]) > min_cases - TINY
    if n_large < 2:
        return np.nan, 0.0
    gain, spread = 0.0, 0.0
    for level in range(len(by_level)):
        spread += xlogx(total(by_level[level]))
        for label in range(by_level.shape[1]):
            gain += xlogx(by_level[level, label])
            if level:
                by_level[0, label] += by_level[level, label]
    gain += entropy(by_level[0]) - spread
    return gain, spread + xlogx(weight - total(by_level[0]))


@kernel(inner=True)
def _numeric(
    entries: np.ndarray,
    counts: np.ndarray,
    unit: bool,
    whole: bool,
    data: Training,
    settings: Settings,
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
    least = max(
        settings.min_cases, min(0.1 * known_weight / settings.n_declared, 25.0) * settings.wary
    )
    if known_weight < 2 * (least - TINY):
        return np.nan, 0.0, 0
    for label in range(len(counts)):
        terms[label] = _both_sides(0.0, known[label], whole, table)
    purity = total(terms)
    before = _both_sides(0.0, known_weight, whole, table) - purity
    margin = TINY * weight * _LN2
    best, best_cut, best_below, n_cuts, below = before, 0, 0.0, 0, 0.0
    tied = False  # whether `terms` lags behind a run of equal values
    # Fractions of rows need logarithms, which pay to take in bulk unless most values are tied.
    bulk = not whole and n > 8 and rank_of(entries[n // 2]) != rank_of(entries[n // 2 + 1])
    ahead = scratch.ahead
    for i in range(n - 1):
        lane = np.uint32(i & (WIDTH - 1))
        if bulk and not lane:
            _look_ahead(entries[i : min(i + WIDTH, n)], below, known_weight, scratch)
        own = np.uint32(class_of(entries[i]))
        moved = 1.0 if unit else weight_of[np.uint32(row_of(entries[i]))]
        below += moved
        left[own] += moved
        if rank_of(entries[i]) == rank_of(entries[i + 1]):
            tied = True
            continue
        if tied:
            for other in range(len(counts)):
                terms[other] = _both_sides(left[other], known[other], whole, table)
            purity, tied = total(terms), False
        else:
            term = (
                ahead[0, lane] + ahead[1, lane]
                if bulk
                else _both_sides(left[own], known[own], whole, table)
            )
            purity += term - terms[own]
            terms[own] = term
        if min(below, known_weight - below) > least - TINY:
            n_cuts += 1
            after = (
                ahead[2, lane] + ahead[3, lane]
                if bulk
                else _both_sides(below, known_weight, whole, table)
            ) - purity
            if after < best - margin:
                best, best_cut, best_below = after, i + 1, below
    gain = before - best - (np.log(n_cuts) if settings.wary else 0.0)
    if not n_cuts or gain < margin:
        return np.nan, 0.0, 0
    spread = _both_sides(best_below, known_weight, whole, table) + xlogx(weight - known_weight)
    return gain, spread, best_cut


@kernel(inner=True)
def _look_ahead(entries: np.ndarray, below: float, known_weight: float, scratch: Scratch) -> None:
    """x ln x of each side of the cut after each entry: for the entry's class, and for all."""
    known, left, ahead = scratch.by_level[0], scratch.by_level[3], scratch.ahead
    for label in range(len(left)):
        left[label] = scratch.by_level[1, label]
    for lane in range(len(entries)):
        own = np.uint32(class_of(entries[lane]))
        moved = scratch.weight_of[np.uint32(row_of(entries[lane]))]
        below, left[own] = below + moved, left[own] + moved
        ahead[0, lane], ahead[1, lane] = left[own], known[own] - left[own]
        ahead[2, lane], ahead[3, lane] = below, known_weight - below
    for side in range(len(ahead)):
        x = simd.load(ahead[side])
        x = simd.where(x < TINY, 1.0, x)
        simd.store(ahead[side], x * simd.log(x))


@kernel(inner=True)
def _both_sides(part: float, of: float, whole: bool, table: np.ndarray) -> float:
    if whole:
        return table[np.uint32(part)] + table[np.uint32(of - part)]
    return xlogx(part) + xlogx(of - part)


@kernel(inner=True)
def choose_by_variance(
    data: Training,
    settings: Settings,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
    targets: np.ndarray,
    scratch: Scratch,
    merging: Merging,
) -> int:
    """Only the rows that have a value count toward a column's fall."""
    weight, mean, squares = 0.0, 0.0, 0.0
    for i in range(len(rows)):
        scratch.weight_of[rows[i]] = weights[i]
        weight, mean = (
            weight + weights[i],
            mean + weights[i] * (targets[rows[i]] - targets[rows[0]]),
        )
    mean = mean / weight + targets[rows[0]]
    for i in range(len(rows)):
        squares += weights[i] * (targets[rows[i]] - mean) ** 2
    best, best_gain, margin = LEAF, 0.0, 1e-10 * squares
    for column in range(len(data.values) if squares else 0):
        if data.n_levels[column]:
            cells, by_level = data.values[column], scratch.by_level[: data.n_levels[column]]
            by_level[:] = 0.0
            for i in range(len(rows)):
                if not np.isnan(cells[rows[i]]):
                    by_level[int(cells[rows[i]]), 0] += weights[i]
                    by_level[int(cells[rows[i]]), 1] += weights[i] * (targets[rows[i]] - mean)
            gain, cut, n_levels = merge_small(by_level, settings.min_cases, merging, column)
            gain -= (n_levels - 2) * squares / weight  # what each further level gains by chance
        else:
            own = entries[data.slots[column] * len(rows) : (data.slots[column] + 1) * len(rows)]
            gain, cut = _numeric_variance(
                own, scratch.weight_of, targets, mean, weight, settings.min_cases, margin
            )
        scratch.cuts[column] = cut
        if gain > best_gain + margin:
            best, best_gain = column, gain
    return best


@kernel(inner=True)
def _numeric_variance(
    entries: np.ndarray,
    weight_of: np.ndarray,
    targets: np.ndarray,
    mean: float,
    weight: float,
    min_cases: float,
    margin: float,
) -> tuple[float, int]:
    n, excess = len(entries), 0.0  # sums are of the excess over the node's mean
    while n and rank_of(entries[n - 1]) == UNRANKED:
        n -= 1
        row = row_of(entries[n])
        weight, excess = weight - weight_of[row], excess - weight_of[row] * (targets[row] - mean)
    mean += excess / weight
    best, best_cut, below, excess = 0.0, 0, 0.0, 0.0
    for i in range(n - 1):
        row = row_of(entries[i])
        below, excess = below + weight_of[row], excess + weight_of[row] * (targets[row] - mean)
        if (
            excess * excess * weight > (best + margin) * below * (weight - below)
            and rank_of(entries[i]) != rank_of(entries[i + 1])
            and min(below, weight - below) > min_cases - TINY
        ):
            best, best_cut = excess * excess * weight / (below * (weight - below)), i + 1
    return best, best_cut


class Lottery(NamedTuple):
    """Working space for one thread."""

    state: np.ndarray  # of the random numbers
    n_drawn: int
    places: np.ndarray  # slots × rows: where each row stands in `Training.entries`
    columns: np.ndarray
    marks: np.ndarray  # a bit for each place
    entries: np.ndarray  # of the column at hand
    best: np.ndarray  # and of the best so far
    cells: np.ndarray  # by row

    @classmethod
    def make(cls, data: Training, places: np.ndarray, n_drawn: int) -> "Lottery":
        size, n = data.values.shape
        marks, lists = np.zeros(n // 64 + 1, dtype=np.int64), np.empty((2, n), dtype=np.int64)
        return cls(
            np.zeros(1, dtype=np.uint64),
            n_drawn,
            places,
            np.arange(size),
            marks,
            lists[0],
            lists[1],
            np.empty(n),
        )


@kernel(inner=True)
def below(state: np.ndarray, n: int) -> int:
    """A random whole number under n, by SplitMix64: a tree's draws depend on its seed alone."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)))


@kernel(inner=True)
def choose_by_sampling(
    data: Training,
    settings: Settings,
    rows: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    scratch: Scratch,
    merging: Merging | None,
    lottery: Lottery,
) -> int:
    """The drawn column of most gain. If none has a test, more are drawn."""
    unit, whole = spread_weights(data, rows, weights, scratch)
    columns, own, best, most = lottery.columns, lottery.entries[: len(rows)], LEAF, 0.0
    for drawn in range(len(columns)):
        if drawn >= lottery.n_drawn and best != LEAF:
            break
        other = drawn + below(lottery.state, len(columns) - drawn)
        column, columns[other] = columns[other], columns[drawn]
        columns[drawn] = column
        if not data.n_levels[column]:
            _in_order(
                data.entries[data.slots[column]],
                lottery.places[data.slots[column]],
                rows,
                lottery.marks,
                own,
            )
        gain, _ = try_column(
            data, settings, column, rows, weights, own, counts, unit, whole, scratch, merging
        )
        if gain > most + TINY:
            best, most = column, gain
            for i in range(len(rows)):
                lottery.best[i] = own[i]
    return best


@kernel(inner=True)
def without_gaps(cells: np.ndarray, rows: np.ndarray, lottery: Lottery) -> None:
    """A row with a gap follows a row drawn by lot. Sent down every branch, it would multiply."""
    for row in rows:
        cell = cells[row]
        while np.isnan(cell):
            cell = cells[rows[below(lottery.state, len(rows))]]
        lottery.cells[row] = cell


@kernel(inner=True)
def _in_order(
    entries: np.ndarray, places: np.ndarray, rows: np.ndarray, marks: np.ndarray, own: np.ndarray
) -> None:
    """These rows' entries: marked at their places and read off, or if they are few, inserted."""
    if len(rows) ** 2 < len(marks):
        for i in range(len(rows)):
            place, slot = places[rows[i]], i
            while slot and places[row_of(own[slot - 1])] > place:
                own[slot], slot = own[slot - 1], slot - 1
            own[slot] = entries[place]
        return
    for row in rows:
        place = np.uint32(places[np.uint32(row)])
        marks[place >> 6] |= 1 << (place & 63)
    found = np.uint32(0)
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            own[found] = entries[np.uint32(64 * word + simd.first_set_bit(bits))]
            bits, found = bits & (bits - 1), np.uint32(found + 1)
