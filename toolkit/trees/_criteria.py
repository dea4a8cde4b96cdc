"""The criteria that say how good a split is, all computed from tables of class counts.

A count is a sum of row weights, so it need not be a whole number. The first part of this file has
the textbook formulas, in bits. The second uses them to group the levels of a nominal column.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.trees._data import TrainingData
from toolkit.trees._tree import MISSING, TOLERANCE, total

LN2 = np.log(2.0)
NO_SPLIT = (np.nan, 0.0)  # the gain and split information of a column that cannot be split

_SMALL_XLOGX = np.arange(1024.0) * np.log(np.arange(1024.0).clip(1))


@kernel(inner=True)
def entropy(counts: np.ndarray) -> float:
    """The uncertainty about a row's class: -sum(p log2 p) over the class proportions p."""
    return total_entropy(counts) / (total(counts) * LN2)


@kernel(inner=True)
def conditional_entropy(table: np.ndarray, weight: float) -> float:
    """The weighted mean of the branches' entropies. The table is branches × classes."""
    result = 0.0
    for branch in range(len(table)):
        result += total_entropy(table[branch])
    return result / (weight * LN2)


@kernel(inner=True)
def information_gain(entropy_before: float, entropy_after: float, known_fraction: float) -> float:
    """How much a split lowers the entropy. Rows with a missing value gain nothing."""
    return known_fraction * (entropy_before - entropy_after)


@kernel(inner=True)
def split_info(branch_weights: np.ndarray, weight: float) -> float:
    """The entropy of the branch sizes, which is high for a split into many small branches.

    The rows with a missing value, which make up the rest of `weight`, count as one more branch.
    """
    missing_weight = weight - total(branch_weights)
    result = xlogx(weight) - xlogx(missing_weight)
    for branch in range(len(branch_weights)):
        result -= xlogx(branch_weights[branch])
    return result / (weight * LN2)


@kernel(inner=True)
def gain_ratio(gain: float, split_information: float) -> float:
    """The gain per bit of split information. Gain alone would favour columns with many levels."""
    return gain / split_information if split_information > 0 else 0.0


@kernel(inner=True)
def total_entropy(counts: np.ndarray) -> float:
    """The entropy in nats times the number of rows n, which is n ln n - sum(c ln c).

    This form needs no division, and it can be added up over branches.
    """
    result = xlogx(total(counts))
    for label in range(len(counts)):
        result -= xlogx(counts[label])
    return result


@kernel(inner=True)
def xlogx(x: float) -> float:
    """x ln x, which is 0 at 0. Most counts are small whole numbers, and those are looked up."""
    if 0 <= x < len(_SMALL_XLOGX) and x == int(x):
        return _SMALL_XLOGX[np.uint32(x)]
    return x * np.log(x) if x >= TOLERANCE else 0.0


# Grouping the levels of a nominal column.
#
# The levels at a node are sorted by their class proportion or mean outcome, and the two
# neighbouring groups that differ least are merged, again and again. A level that no row at the
# node has gets no branch, so it is treated as a missing value.
#
# The table has a row for each level, which holds its class counts or, for regression, its weight
# and its weighted sum of outcomes. A group's totals are kept in the row of its first level.

WEIGHT, SUM = 0, 1  # the columns of the table for regression


class Grouping(NamedTuple):
    """One thread's working arrays for grouping levels."""

    branches: np.ndarray  # the result, columns × levels: each level's branch
    levels: np.ndarray  # the levels that occur at the node, sorted
    first_levels: np.ndarray  # the first level of each group
    merged_at: np.ndarray  # by level: the number of groups just before it joined its neighbour
    losses: np.ndarray  # by group: the rise in impurity if it were merged with the next
    pooled: np.ndarray  # a sum of several rows of the table
    regression: bool

    @classmethod
    def allocate(cls, data: TrainingData) -> Self:
        n_levels = data.n_levels.max()
        return cls(
            branches=np.empty((len(data.values), n_levels), dtype=np.int32),
            levels=np.empty(n_levels, dtype=np.int64),
            first_levels=np.empty(n_levels, dtype=np.int64),
            merged_at=np.empty(n_levels, dtype=np.int64),
            losses=np.empty(n_levels),
            pooled=np.empty(max(2, data.n_classes)),
            regression=data.n_classes == 1,
        )


@kernel(inner=True)
def group_by_gain_ratio(
    table: np.ndarray,
    counts: np.ndarray,
    min_cases: float,
    gain_to_beat: float,
    grouping: Grouping,
    column: int,
) -> tuple[float, float]:
    """Find the grouping with the best gain ratio, and return its gain and split information.

    Among many levels, some grouping always looks good by chance. So k levels in g groups pay a
    penalty of (k - 2) log g, which is about what it takes to name each level's branch.
    """
    weight = total(counts)
    min_weight = min_cases - TOLERANCE

    # Start with a branch for each level. A merge changes only a few terms of the gain and the
    # split information, so both are kept as running totals, in the units of `total_entropy`.
    gain = 0.0
    information = xlogx(weight)
    n_large = 0
    known = grouping.pooled
    known[:] = 0.0
    n_levels = 0
    for level in range(len(table)):
        gain -= total_entropy(table[level])
        information -= xlogx(total(table[level]))
        n_levels += total(table[level]) >= TOLERANCE
        n_large += total(table[level]) > min_weight
        for label in range(len(counts)):
            known[label] += table[level, label]
    gain += total_entropy(known)
    information -= xlogx(weight - total(known))

    # A merge never adds to the gain, and two groups pay the smallest penalty.
    most_gain = gain - (n_levels - 2) * LN2
    if n_levels < 2 or most_gain < (gain_to_beat - TOLERANCE) * weight * LN2:
        return NO_SPLIT

    commonest = 0
    for label in range(len(counts)):
        if counts[label] > counts[commonest] + TOLERANCE:
            commonest = label
    _sort_levels(table, commonest, grouping)
    best_gain, best_information = NO_SPLIT
    best_ratio = 0.0
    best_n_groups = 0
    for n_groups in range(n_levels, 1, -1):
        penalised_gain = gain - (n_levels - 2) * np.log(n_groups)
        ratio = gain_ratio(penalised_gain, information)
        if n_large >= 2 and ratio > best_ratio - TOLERANCE:
            best_gain = penalised_gain
            best_information = information
            best_ratio = ratio
            best_n_groups = n_groups

        closest = _first_minimum(grouping.losses[: n_groups - 1])
        left = total(table[grouping.first_levels[closest]])
        right = total(table[grouping.first_levels[closest + 1]])
        gain -= grouping.losses[closest]
        information -= xlogx(left + right) - xlogx(left) - xlogx(right)
        n_large += int(left + right > min_weight) - int(left > min_weight) - int(right > min_weight)
        _merge_with_next(table, closest, n_groups, grouping)

    _assign_branches(n_levels, best_n_groups, column, grouping)
    return best_gain / (weight * LN2), best_information / (weight * LN2)


@kernel(inner=True)
def group_small_levels(
    table: np.ndarray, min_cases: float, grouping: Grouping, column: int
) -> tuple[float, int]:
    """For regression, give each level a branch, except that small levels join a neighbour.

    Returns the reduction in squared error, and the number of levels that occur at the node.
    """
    n_levels = _sort_levels(table, SUM, grouping)
    n_groups = n_levels
    while n_groups > 1:
        closest = -1
        for group in range(n_groups - 1):
            left = table[grouping.first_levels[group], WEIGHT]
            right = table[grouping.first_levels[group + 1], WEIGHT]
            too_small = min(left, right) < min_cases - TOLERANCE
            if too_small and (closest < 0 or grouping.losses[group] < grouping.losses[closest]):
                closest = group
        if closest < 0:
            break
        _merge_with_next(table, closest, n_groups, grouping)
        n_groups -= 1
    if n_groups < 2:
        return np.nan, n_levels

    _assign_branches(n_levels, n_groups, column, grouping)
    known = grouping.pooled
    known[:] = 0.0
    error_after = 0.0
    for level in grouping.first_levels[:n_groups]:
        error_after += _impurity(table[level], grouping)
        known[WEIGHT] += table[level, WEIGHT]
        known[SUM] += table[level, SUM]
    return _impurity(known, grouping) - error_after, n_levels


@kernel(inner=True)
def _first_minimum(losses: np.ndarray) -> int:
    smallest = 0
    for group in range(len(losses)):
        if losses[group] < losses[smallest] - TOLERANCE:
            smallest = group
    return smallest


@kernel(inner=True)
def _impurity(totals: np.ndarray, grouping: Grouping) -> float:
    """The total entropy or, for regression, the squared error less a term that no split changes."""
    if grouping.regression:
        return -totals[SUM] * totals[SUM] / totals[WEIGHT]
    return total_entropy(totals)


@kernel(inner=True)
def _sort_levels(table: np.ndarray, key: int, grouping: Grouping) -> int:
    """Make a group of each level that occurs, sorted by `table[level, key]` per unit of weight.

    Returns the number of these levels.
    """
    rates = grouping.losses  # which is free until the levels are sorted
    n_levels = 0
    for level in range(len(table)):
        weight = table[level, WEIGHT] if grouping.regression else total(table[level])
        if weight < TOLERANCE:
            continue
        rate = table[level, key] / weight
        position = n_levels
        while position and rates[position - 1] > rate + 1e-12:  # insertion sort
            rates[position] = rates[position - 1]
            grouping.levels[position] = grouping.levels[position - 1]
            position -= 1
        rates[position] = rate
        grouping.levels[position] = level
        grouping.merged_at[level] = 0
        n_levels += 1
    for group in range(n_levels):
        grouping.first_levels[group] = grouping.levels[group]
    for group in range(n_levels - 1):
        grouping.losses[group] = _merging_loss(table, group, grouping)
    return n_levels


@kernel(inner=True)
def _merging_loss(table: np.ndarray, group: int, grouping: Grouping) -> float:
    """The rise in impurity if a group were merged with the next."""
    left = table[grouping.first_levels[group]]
    right = table[grouping.first_levels[group + 1]]
    merged = grouping.pooled
    for i in range(len(left)):
        merged[i] = left[i] + right[i]
    return _impurity(merged, grouping) - _impurity(left, grouping) - _impurity(right, grouping)


@kernel(inner=True)
def _merge_with_next(table: np.ndarray, group: int, n_groups: int, grouping: Grouping) -> None:
    kept = grouping.first_levels[group]
    absorbed = grouping.first_levels[group + 1]
    for i in range(table.shape[1]):
        table[kept, i] += table[absorbed, i]
    grouping.merged_at[absorbed] = n_groups
    for later in range(group + 1, n_groups - 1):
        grouping.first_levels[later] = grouping.first_levels[later + 1]
        grouping.losses[later] = grouping.losses[later + 1]
    for neighbour in range(max(group - 1, 0), min(group + 1, n_groups - 2)):
        grouping.losses[neighbour] = _merging_loss(table, neighbour, grouping)


@kernel(inner=True)
def _assign_branches(n_levels: int, n_groups: int, column: int, grouping: Grouping) -> None:
    """Write each level's branch as it was when `n_groups` groups were left."""
    grouping.branches[column, :] = MISSING
    branch = -1
    for level in grouping.levels[:n_levels]:
        if grouping.merged_at[level] <= n_groups:  # it was still the first level of a group
            branch += 1
        grouping.branches[column, level] = branch
