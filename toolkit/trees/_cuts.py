"""Finding the best cut of a numeric column, from a histogram of a node's rows.

A histogram is classes × bins, and holds the weight of the rows of each class in each bin. Most of a
fit's time is spent here, so the cuts of a block of `simd.WIDTH` bins are scored at once. Gains are
in the units of `_criteria.total_entropy`: nats times the number of rows.
"""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._criteria import xlogx
from toolkit.trees._data import TrainingData, class_of, rank_of, row_of
from toolkit.trees._tree import TOLERANCE

_ROWS_AHEAD = 12  # of the one being tallied, for fetching from memory
_FEW_CUTS = 4  # up to so many are faster one by one than as a vector
_FEW_BINS = 12 * simd.WIDTH  # up to so many are scanned sooner than their gains are bounded
WINDOW = simd.WIDTH * simd.WIDTH  # the most bins that are scanned at a time: a lane for each block


def new_histogram(n_classes: int, n_bins: int) -> np.ndarray:
    """Make an empty histogram, with room to load a whole vector from its last bin."""
    return np.zeros((n_classes, n_bins + simd.WIDTH))


@kernel(inner=True)
def tally(
    data: TrainingData,
    rows: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Make the histogram of some rows, in the bins of some columns."""
    all_columns = len(columns) == data.bins.shape[1]
    if all_columns:
        histogram[:] = 0.0
    else:
        for column in columns:
            first = data.first_bins[column]
            for label in range(len(histogram)):
                histogram[label][first : data.first_bins[column + 1]][:] = 0.0

    for i in range(len(rows) if len(columns) else 0):
        upcoming = data.bins[rows[min(i + _ROWS_AHEAD, len(rows) - 1)]]
        simd.prefetch(upcoming)
        simd.prefetch(upcoming[-1:])
        weight = weights[i]
        counts = histogram[data.classes[rows[i]]]
        bins = data.bins[rows[i]]
        if all_columns:  # which saves looking each one up
            for column in range(len(bins)):
                counts[bins[column]] += weight
        else:
            for j in range(len(columns)):
                counts[bins[columns[j]]] += weight


@kernel(inner=True)
def subtract(parent: np.ndarray, sibling: np.ndarray, result: np.ndarray) -> None:
    """Find a node's histogram without reading its rows. Rounding errors leave an empty bin at 0."""
    for label in range(len(parent)):
        for i in range(parent.shape[1]):
            difference = parent[label, i] - sibling[label, i]
            result[label, i] = difference if difference > 1e-9 * parent[label, i] else 0.0


@kernel(inner=True)
def tally_records(
    records: np.ndarray, weight_of: np.ndarray, all_one: bool, window: np.ndarray
) -> tuple[int, int]:
    """Make the histogram of the first `WINDOW` distinct values among some sorted records.

    Returns the numbers of records and of bins in it.
    """
    for label in range(len(window)):
        for first in range(0, min(len(records), WINDOW), simd.WIDTH):
            simd.store(window[label][first:], simd.broadcast(0.0))
    last_bin = 0
    last_rank = rank_of(records[0])
    for i in range(len(records)):
        record = records[i]
        last_bin += rank_of(record) != last_rank
        last_rank = rank_of(record)
        if last_bin == WINDOW:
            return i, WINDOW
        weight = 1.0 if all_one else weight_of[row_of(record)]
        window[class_of(record), np.uint32(last_bin)] += weight
    return len(records), last_bin + 1


class CutSearch(NamedTuple):
    """What is fixed while one column is searched, and the working arrays."""

    labels: np.ndarray  # the classes that occur at the node
    known: np.ndarray  # by class: the weight of the rows whose value is not missing
    known_weight: float
    entropy_before: float
    min_side: float  # the least weight on either side of a cut
    margin: float  # by which a later cut must beat an earlier one
    gain_to_beat: float  # no cut matters unless it gains more, after any penalty
    penalise: bool
    passed: np.ndarray  # by class: the weight in the bins that have been scanned
    left: np.ndarray  # classes × lanes: the weight left of each cut
    left_weights: np.ndarray  # by lane: the sum of those
    gains: np.ndarray  # by lane
    blocks: np.ndarray  # classes × blocks: the weight in each block of the window
    bounds: np.ndarray  # by block: no cut in it gains more


class Cut(NamedTuple):
    """The best cut so far."""

    gain: float
    last_bin: int  # on its left
    left_weight: float
    n_candidates: int  # the number of cuts that it was chosen from


@kernel(inner=True)
def scan_cuts(
    histogram: np.ndarray, start: int, stop: int, offset: int, search: CutSearch, best: Cut
) -> Cut:
    """Try a cut after each bin from `start` to `stop`. A bin's number is its index + `offset`.

    As in J48, a cut replaces the best one only if it gains more by a margin. So the result depends
    on the earlier cuts, and none may be passed over just because a later one is better.
    """
    best_gain, best_bin, best_left_weight, n_candidates = best
    min_left = search.min_side - TOLERANCE
    max_left = search.known_weight - min_left
    is_bounded = min(stop - start, search.known_weight) > _FEW_BINS
    if is_bounded:
        _bound_gains(histogram, start, stop, search)
    for block, first in enumerate(range(start, stop, simd.WIDTH)):
        # 1. There is a cut after each bin that has rows.
        in_bin = simd.broadcast(0.0)
        for label in search.labels:
            in_bin += simd.load(histogram[label][np.uint32(first) :])
        candidates = simd.bitmask(in_bin > 0)
        if not candidates:
            continue

        # 2. If no cut in this block can gain enough to matter, only count them.
        if is_bounded and search.bounds[block] < _gain_needed(search, n_candidates, best_gain):
            n_candidates += simd.count_bits(candidates)
            for label in search.labels:
                search.passed[label] += search.blocks[label, block]
            continue

        # 3. A cut must leave enough on both sides, which also rules out any lanes beyond the
        #    column's last known value. Logarithms are slow, so a cheaper test comes before them.
        left_weight = _accumulate(histogram, first, search)
        candidates &= simd.bitmask(left_weight > min_left) & simd.bitmask(left_weight < max_left)
        n_candidates += simd.count_bits(candidates)
        needed = _gain_needed(search, n_candidates, best_gain)
        candidates &= _chi_squared_exceeds(needed, left_weight, search)
        if not candidates:
            continue

        # 4. Compute the gains, and go through the cuts from left to right.
        simd.store(search.left_weights, left_weight)
        one_by_one = simd.count_bits(candidates) <= _FEW_CUTS
        if not one_by_one:
            gains = _gains(left_weight, search)
            simd.store(search.gains, gains)
            candidates &= simd.bitmask(gains > best_gain + search.margin)
        while candidates:
            lane = np.uint32(simd.first_set_bit(candidates))
            candidates &= candidates - 1
            gain = _gain(lane, search) if one_by_one else search.gains[lane]
            if gain > best_gain + search.margin:
                best_gain = gain
                best_bin = offset + first + int(lane)
                best_left_weight = search.left_weights[lane]
    return Cut(best_gain, best_bin, best_left_weight, n_candidates)


@kernel(inner=True)
def _gain_needed(search: CutSearch, n_candidates: int, best_gain: float) -> float:
    """The gain below which a cut cannot matter. The penalty will be at least what it is so far."""
    penalty = np.log(max(n_candidates, 1)) if search.penalise else 0.0
    return max(search.gain_to_beat + penalty, best_gain)


@kernel(inner=True)
def _bound_gains(histogram: np.ndarray, start: int, stop: int, search: CutSearch) -> None:
    """Fill `search.blocks` and `search.bounds`, from the cuts at the two ends of each block.

    A gain is a constant + sum(f(a class's left weight)) - f(the whole left weight), where f is the
    convex `_both_sides`. So the last f is no less than its tangent at the block's start, and each
    class's term is then largest at one end of the block.
    """
    n_blocks = (stop - start) // simd.WIDTH  # without any last, partial one
    weight_before = simd.broadcast(0.0)
    weight_after = simd.broadcast(0.0)
    for label in search.labels:
        simd.store(search.blocks[label], simd.broadcast(0.0))
        for block in range(n_blocks):
            first = np.uint32(start + block * simd.WIDTH)
            search.blocks[label, block] = simd.total(simd.load(histogram[label][first:]))
        in_block = simd.load(search.blocks[label])
        after = search.passed[label] + simd.cumsum(in_block)
        simd.store(search.left[label], after)
        weight_before += after - in_block
        weight_after += after

    n = search.known_weight
    slope = simd.log(weight_before / (n - weight_before))
    gains = search.entropy_before - _both_sides(weight_before, n)
    rise = simd.broadcast(0.0)
    for label in search.labels:
        in_block = simd.load(search.blocks[label])
        after = simd.load(search.left[label])
        at_start = _both_sides(after - in_block, search.known[label])
        at_end = _both_sides(after, search.known[label])
        gains += at_start
        rise += simd.maximum(at_end - at_start - slope * in_block, 0.0)

    # A block gets no bound if one of its cuts may leave too little on a side.
    min_left = search.min_side - TOLERANCE
    bounds = simd.where(weight_before > min_left, gains + rise, np.inf)
    simd.store(search.bounds, simd.where(weight_after < n - min_left, bounds, np.inf))
    search.bounds[n_blocks:] = np.inf


@kernel(inner=True)
def _accumulate(histogram: np.ndarray, first: int, search: CutSearch) -> simd.Vector:
    """Fill `search.left` for the next bins, and return its sum over the classes."""
    left_weight = simd.broadcast(0.0)
    for label in search.labels:
        left = search.passed[label] + simd.cumsum(simd.load(histogram[label][np.uint32(first) :]))
        search.passed[label] = simd.last(left)
        simd.store(search.left[label], left)
        left_weight += left
    return left_weight


@kernel(inner=True)
def _chi_squared_exceeds(limit: float, left_weight: simd.Vector, search: CutSearch) -> int:
    """Mark the cuts whose table of sides × classes has a Pearson's chi-squared above a limit.

    A cut's gain is sum(O ln(O / E)), which never exceeds its chi-squared, sum((O - E)² / E).
    The formula is rearranged so that no vector is divided.
    """
    n = search.known_weight
    squares = simd.broadcast(0.0)
    for label in search.labels:
        left = simd.load(search.left[label])
        squares += left * left * (n / max(search.known[label], TOLERANCE))
    excess = squares - left_weight * left_weight
    return simd.bitmask(excess > (limit / n) * left_weight * (n - left_weight))


@kernel(inner=True)
def _gain(lane: np.uint32, search: CutSearch) -> float:
    """The entropy before a cut, less the `total_entropy` of its left and its right side."""
    left_weight = search.left_weights[lane]
    after = xlogx(left_weight) + xlogx(search.known_weight - left_weight)
    for label in search.labels:
        left = search.left[label, lane]
        after -= xlogx(left) + xlogx(search.known[label] - left)
    return search.entropy_before - after


@kernel(inner=True)
def _gains(left_weight: simd.Vector, search: CutSearch) -> simd.Vector:
    """The `_gain` of every lane."""
    after = _both_sides(left_weight, search.known_weight)
    for label in search.labels:
        after -= _both_sides(simd.load(search.left[label]), search.known[label])
    return search.entropy_before - after


@kernel(inner=True)
def _both_sides(left: simd.Vector, whole: float) -> simd.Vector:
    """x ln x of a weight on the left of a cut, plus that of the rest on the right."""
    return _xlogx(left) + _xlogx(whole - left)


@kernel(inner=True)
def _xlogx(x: simd.Vector) -> simd.Vector:
    x = simd.where(x < TOLERANCE, 1.0, x)  # 1 ln 1 is 0, as 0 ln 0 should be
    return x * simd.log(x)
