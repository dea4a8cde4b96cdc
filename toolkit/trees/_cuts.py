"""Finding the best cut of a numeric column, from a histogram of a node's rows.

A histogram is classes × bins, and holds the weight of the rows of each class in each bin. Most of a
fit's time is spent here, so `simd.WIDTH` cuts are scored at once. Gains are in the units of
`_criteria.total_entropy`: nats times the number of rows.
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
WINDOW = 4 * simd.WIDTH  # the number of a sorted column's values that are tallied at a time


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
    """Try a cut after each bin from `start` to `stop`. A bin's number is its index + `offset`."""
    best_gain, best_bin, best_left_weight, n_candidates = best
    min_left = search.min_side - TOLERANCE
    max_left = search.known_weight - min_left
    for first in range(start, stop, simd.WIDTH):
        # 1. There is a cut after each bin that has rows, if it leaves enough on both sides. That
        #    also rules out any lanes beyond the column's last known value.
        in_bin = simd.broadcast(0.0)
        for label in search.labels:
            in_bin += simd.load(histogram[label][np.uint32(first) :])
        candidates = simd.bitmask(in_bin > 0)
        if not candidates:
            continue
        left_weight = _accumulate(histogram, first, search)
        candidates &= simd.bitmask(left_weight > min_left) & simd.bitmask(left_weight < max_left)
        n_candidates += simd.count_bits(candidates)

        # 2. Logarithms are slow. Skip them if no cut here can gain enough to matter.
        needed = search.gain_to_beat
        if search.penalise:
            needed += np.log(max(n_candidates, 1))
        candidates &= _chi_squared_exceeds(max(needed, best_gain), left_weight, search)
        if not candidates:
            continue

        # 3. Compute the gains, and go through the cuts from left to right.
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
    after = _xlogx(left_weight) + _xlogx(search.known_weight - left_weight)
    for label in search.labels:
        left = simd.load(search.left[label])
        after -= _xlogx(left) + _xlogx(search.known[label] - left)
    return search.entropy_before - after


@kernel(inner=True)
def _xlogx(x: simd.Vector) -> simd.Vector:
    x = simd.where(x < TOLERANCE, 1.0, x)  # 1 ln 1 is 0, as 0 ln 0 should be
    return x * simd.log(x)
