"""Choosing a node's test for a numeric outcome: the greatest fall in squared error."""

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.trees.merging import Merging, merge_small
from toolkit.trees.settings import Scratch, Settings
from toolkit.trees.structure import LEAF, TINY
from toolkit.trees.training import UNRANKED, Training, rank_of, row_of


@kernel(inner=True)
def choose(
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
            gain, cut = _numeric(
                own, scratch.weight_of, targets, mean, weight, settings.min_cases, margin
            )
        scratch.cuts[column] = cut
        if gain > best_gain + margin:
            best, best_gain = column, gain
    return best


@kernel(inner=True)
def _numeric(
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
