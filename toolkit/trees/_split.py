"""Choosing the split of one node: by gain ratio for classes, and by squared error for numbers.

Each `choose_` function returns the column to test, or `LEAF`. It leaves a numeric column's best cut
in `workspace.cuts`, and a nominal column's groups of levels in `grouping.branches`.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._criteria import (
    LN2,
    NO_SPLIT,
    SUM,
    WEIGHT,
    Grouping,
    conditional_entropy,
    entropy,
    gain_ratio,
    group_by_gain_ratio,
    group_small_levels,
    information_gain,
    split_info,
    xlogx,
)
from toolkit.trees._tree import (
    LEAF,
    MISSING_RANK,
    TOLERANCE,
    TrainingData,
    class_of,
    rank_of,
    row_of,
    total,
)

UNLIMITED = 2**62

# The kinds of row weights at a node. The simpler they are, the faster the search for a threshold.
_ALL_ONE, _WHOLE_NUMBERS, _FRACTIONS = range(3)


class Settings(NamedTuple):
    """What limits and guides the growth of a tree."""

    min_cases: float  # the weight that at least two branches of a split must hold
    n_declared_classes: int = 1  # including any class that no row has
    use_gain_ratio: bool = True  # or else the gain itself
    max_depth: int = UNLIMITED
    penalise_thresholds: bool = True  # C4.5 does, and a random forest does not


class Node(NamedTuple):
    """A node that is waiting to be split, with the training rows that reach it."""

    number: int
    depth: int
    rows: np.ndarray
    weights: np.ndarray  # of those rows
    records: np.ndarray  # those rows' sorted records, one numeric column after another
    counts: np.ndarray  # the weight of each class


class Workspace(NamedTuple):
    """One thread's working arrays, allocated once and used again at every node."""

    weight_of: np.ndarray  # by row: its weight at this node
    gains: np.ndarray  # by column: the gain of its best split, or NaN if it has none
    scores: np.ndarray  # by column: that split's gain ratio
    cuts: np.ndarray  # by numeric column: the number of records below its best threshold
    table: np.ndarray  # levels × classes, for one nominal column
    branch_weights: np.ndarray
    known: np.ndarray  # by class: the weight of the rows whose value is not missing
    scan: np.ndarray  # 3 × classes, for `_scan_cuts`
    logarithms: np.ndarray  # 4 × `simd.WIDTH`, for `_scan_cuts`

    @classmethod
    def allocate(cls, data: TrainingData) -> Self:
        n_columns, n_rows = data.values.shape
        max_branches = max(2, data.n_levels.max())
        width = max(2, data.n_classes)
        return cls(
            weight_of=np.empty(n_rows),
            gains=np.empty(n_columns),
            scores=np.empty(n_columns),
            cuts=np.empty(n_columns, dtype=np.int64),
            table=np.empty((max_branches, width)),
            branch_weights=np.empty(max_branches),
            known=np.zeros(width),
            scan=np.zeros((3, width)),
            logarithms=np.ones((4, simd.WIDTH)),
        )


@kernel(inner=True)
def choose_by_gain_ratio(
    data: TrainingData,
    settings: Settings,
    node: Node,
    in_average: np.ndarray,
    workspace: Workspace,
    grouping: Grouping | None,
) -> int:
    """Choose a node's split as C4.5 release 8 does."""
    gains, scores = workspace.gains, workspace.scores
    weight_kind = load_weights(data, node, workspace)

    # 1. Find each column's best split, with its information gain and its gain ratio.
    for column in range(len(gains)):
        if data.n_levels[column]:
            gain, information = nominal_split(data, settings, node, column, workspace, grouping)
        else:
            start = data.sorted_index[column] * len(node.rows)
            records = node.records[start : start + len(node.rows)]
            gain, information = threshold_split(
                data, settings, node, column, records, weight_kind, workspace
            )
        gains[column] = gain
        scores[column] = gain_ratio(gain, information) if settings.use_gain_ratio else gain

    # 2. A very uneven split has so little split information that its ratio is high even if it
    #    gains almost nothing. So only the splits with at least the average gain take part.
    min_gain = average_gain(gains, in_average) - 0.001

    # 3. The highest gain ratio wins, and the earlier column wins a tie.
    best_column = LEAF
    best_score = 0.0
    for column in range(len(gains)):
        if gains[column] >= min_gain and scores[column] > best_score + TOLERANCE:
            best_column = column
            best_score = scores[column]
    return best_column


@kernel(inner=True)
def average_gain(gains: np.ndarray, in_average: np.ndarray) -> float:
    """The mean gain of the marked columns that can be split. It is infinite if none can."""
    gain_sum = 0.0
    n_splits = 0
    for column in range(len(gains)):
        if in_average[column] and not np.isnan(gains[column]):
            gain_sum += gains[column]
            n_splits += 1
    return gain_sum / n_splits if n_splits else np.inf


@kernel(inner=True)
def nominal_split(
    data: TrainingData,
    settings: Settings,
    node: Node,
    column: int,
    workspace: Workspace,
    grouping: Grouping | None,
) -> tuple[float, float]:
    """The gain and split information of a branch for each level, or for each group of levels."""
    values = data.values[column]
    table = workspace.table[: data.n_levels[column]]
    table[:] = 0.0
    for i in range(len(node.rows)):
        row = node.rows[i]
        if not np.isnan(values[row]):
            table[int(values[row]), data.classes[row]] += node.weights[i]
    if grouping is not None:
        return group_by_gain_ratio(table, node.counts, settings.min_cases, grouping, column)

    branch_weights = workspace.branch_weights[: len(table)]
    n_large = 0
    for level in range(len(table)):
        branch_weights[level] = total(table[level])
        n_large += branch_weights[level] > settings.min_cases - TOLERANCE
    if n_large < 2:
        return NO_SPLIT

    known = workspace.known
    for label in range(len(known)):
        known[label] = 0.0
        for level in range(len(table)):
            known[label] += table[level, label]
    weight = total(node.counts)
    known_weight = total(known)
    entropy_after = conditional_entropy(table, known_weight)
    gain = information_gain(entropy(known), entropy_after, known_weight / weight)
    if not settings.use_gain_ratio:  # which saves a logarithm for each level
        return gain, np.nan
    return gain, split_info(branch_weights, weight)


@kernel(inner=True)
def threshold_split(
    data: TrainingData,
    settings: Settings,
    node: Node,
    column: int,
    records: np.ndarray,
    weight_kind: int,
    workspace: Workspace,
) -> tuple[float, float]:
    """The gain and split information of a numeric column's best cut into two branches."""
    # Set aside the rows with a missing value, which are sorted last.
    known = workspace.known
    for label in range(len(node.counts)):
        known[label] = node.counts[label]
    n_known = len(records)
    while n_known and rank_of(records[n_known - 1]) == MISSING_RANK:
        n_known -= 1
        known[class_of(records[n_known])] -= workspace.weight_of[row_of(records[n_known])]
    weight = total(node.counts)
    known_weight = total(known)

    # C4.5 asks for a tenth of the average class on each side, though never for more than 25 rows.
    min_side = settings.min_cases
    if settings.penalise_thresholds:
        min_side = max(min_side, min(0.1 * known_weight / settings.n_declared_classes, 25.0))
    if known_weight < 2 * (min_side - TOLERANCE):
        return NO_SPLIT

    cut = _scan_cuts(records[:n_known], weight, min_side, weight_kind, data.xlogx, workspace)
    if not cut.n_candidates:
        return NO_SPLIT
    gain = information_gain(cut.entropy_before, cut.entropy_after, known_weight / weight)

    # The best of many cuts gains something by chance, so it pays for the bits that name it.
    if settings.penalise_thresholds:
        gain -= np.log2(cut.n_candidates) / weight
    if gain < TOLERANCE:
        return NO_SPLIT

    workspace.cuts[column] = cut.n_left
    branch_weights = workspace.branch_weights[:2]
    branch_weights[0] = cut.left_weight
    branch_weights[1] = known_weight - cut.left_weight
    return gain, split_info(branch_weights, weight)


class _Cut(NamedTuple):
    """The best cut of a numeric column."""

    entropy_before: float
    entropy_after: float
    n_left: int  # the number of records below it
    left_weight: float
    n_candidates: int  # the number of cuts that it was chosen from


@kernel(inner=True)
def _scan_cuts(
    records: np.ndarray,
    node_weight: float,
    min_side: float,
    weight_kind: int,
    lookup: np.ndarray,
    workspace: Workspace,
) -> _Cut:
    """Move the sorted rows from right to left one by one, and find the cut of least entropy.

    Most of a fit's time is spent here, so speed has bent the formula. With f(x) = x ln x, the two
    sides' `total_entropy` is a term for their sizes, f(left) + f(right), less a term for each
    class, f(its left) + f(its right). Moving a row changes the term of only one class.
    """
    known = workspace.known
    batch_class_terms = workspace.logarithms[0]
    batch_size_terms = workspace.logarithms[2]
    left = workspace.scan[0]
    class_terms = workspace.scan[1]
    known_weight = total(known)
    all_one = weight_kind == _ALL_ONE
    whole = weight_kind != _FRACTIONS
    for k in range(len(known)):
        left[k] = 0.0
        class_terms[k] = _both_sides(0.0, known[k], whole, lookup)
    class_sum = total(class_terms)
    before = _both_sides(0.0, known_weight, whole, lookup) - class_sum

    # Fractions cannot be looked up. Their logarithms are taken many at a time, unless the median
    # is tied, which suggests that there are few cuts to try.
    n = len(records)
    in_batches = not whole and n > 8 and rank_of(records[n // 2]) != rank_of(records[n // 2 + 1])

    min_left = min_side - TOLERANCE
    max_left = known_weight - min_left
    margin = TOLERANCE * node_weight * LN2
    best_after = before
    best_n_left = 0
    best_left_weight = 0.0
    n_candidates = 0
    left_weight = 0.0
    terms_are_stale = False
    for i in range(n - 1):
        lane = np.uint32(i & (simd.WIDTH - 1))
        if in_batches and lane == 0:
            batch = records[i : min(i + simd.WIDTH, n)]
            _batch_logarithms(batch, left_weight, known_weight, workspace)

        # Move one row. Unsigned indices spare numba its check for negative ones.
        record = records[np.uint32(i)]
        label = np.uint32(class_of(record))
        moved = 1.0 if all_one else workspace.weight_of[np.uint32(row_of(record))]
        left_weight += moved
        left[label] += moved
        if rank_of(record) == rank_of(records[np.uint32(i + 1)]):  # no cut between equal values
            terms_are_stale = True
            continue

        if terms_are_stale:
            for k in range(len(known)):
                class_terms[k] = _both_sides(left[k], known[k], whole, lookup)
            class_sum = total(class_terms)
            terms_are_stale = False
        else:
            if in_batches:
                term = batch_class_terms[lane]
            else:
                term = _both_sides(left[label], known[label], whole, lookup)
            class_sum += term - class_terms[label]
            class_terms[label] = term

        if min_left < left_weight < max_left:
            n_candidates += 1
            if in_batches:
                size_term = batch_size_terms[lane]
            else:
                size_term = _both_sides(left_weight, known_weight, whole, lookup)
            after = size_term - class_sum
            if after < best_after - margin:
                best_after = after
                best_n_left = i + 1
                best_left_weight = left_weight

    to_bits = 1 / (known_weight * LN2)
    return _Cut(before * to_bits, best_after * to_bits, best_n_left, best_left_weight, n_candidates)


@kernel(inner=True)
def _both_sides(left: float, both: float, whole: bool, lookup: np.ndarray) -> float:
    """x ln x of the weight left of a cut, plus that of the weight right of it."""
    if whole:
        return lookup[np.uint32(left)] + lookup[np.uint32(both - left)]
    return xlogx(left) + xlogx(both - left)


@kernel(inner=True)
def _batch_logarithms(
    records: np.ndarray, left_weight: float, known_weight: float, workspace: Workspace
) -> None:
    """Compute `_both_sides` for the cut after each of the next records.

    Row 0 of `workspace.logarithms` gets the term for the record's class, and row 2 the term for the
    sides' sizes. Each is the sum of a left part in that row and a right part in the next.
    """
    known, result = workspace.known, workspace.logarithms
    left = workspace.scan[2]
    for k in range(len(left)):
        left[k] = workspace.scan[0, k]
    for lane in range(len(records)):
        label = np.uint32(class_of(records[lane]))
        moved = workspace.weight_of[np.uint32(row_of(records[lane]))]
        left_weight += moved
        left[label] += moved
        result[0, lane] = left[label]
        result[1, lane] = known[label] - left[label]
        result[2, lane] = left_weight
        result[3, lane] = known_weight - left_weight
    for side in range(len(result)):
        x = simd.load(result[side])
        x = simd.where(x < TOLERANCE, 1.0, x)  # 1 ln 1 is 0, as 0 ln 0 should be
        simd.store(result[side], x * simd.log(x))
    simd.store(result[0], simd.load(result[0]) + simd.load(result[1]))
    simd.store(result[2], simd.load(result[2]) + simd.load(result[3]))


@kernel(inner=True)
def load_weights(data: TrainingData, node: Node, workspace: Workspace) -> int:
    """Copy the node's weights to `workspace.weight_of`, and return their kind."""
    all_one = True
    whole = True
    for i in range(len(node.rows)):
        weight = node.weights[i]
        workspace.weight_of[node.rows[i]] = weight
        all_one &= weight == 1.0
        whole &= weight == np.floor(weight)
    if all_one:
        return _ALL_ONE
    if whole and total(node.weights) < len(data.xlogx):  # so that every sum can be looked up
        return _WHOLE_NUMBERS
    return _FRACTIONS


@kernel(inner=True)
def choose_by_squared_error(
    data: TrainingData,
    settings: Settings,
    node: Node,
    targets: np.ndarray,
    workspace: Workspace,
    grouping: Grouping,
) -> int:
    """Choose the split that most reduces the squared error of the rows whose value is known."""
    rows, weights = node.rows, node.weights

    # Summing differences from the first target makes the mean of equal targets exact.
    weight = 0.0
    difference = 0.0
    for i in range(len(rows)):
        workspace.weight_of[rows[i]] = weights[i]
        weight += weights[i]
        difference += weights[i] * (targets[rows[i]] - targets[rows[0]])
    mean = difference / weight + targets[rows[0]]
    squared_error = 0.0
    for i in range(len(rows)):
        squared_error += weights[i] * (targets[rows[i]] - mean) ** 2
    if squared_error == 0:
        return LEAF

    margin = 1e-10 * squared_error
    best_column = LEAF
    best_reduction = 0.0
    for column in range(len(data.values)):
        if data.n_levels[column]:
            values = data.values[column]
            table = workspace.table[: data.n_levels[column]]
            table[:] = 0.0
            for i in range(len(rows)):
                if not np.isnan(values[rows[i]]):
                    level = int(values[rows[i]])
                    table[level, WEIGHT] += weights[i]
                    table[level, SUM] += weights[i] * (targets[rows[i]] - mean)
            reduction, n_levels = group_small_levels(table, settings.min_cases, grouping, column)
            # Each level after the second gains one variance by chance alone.
            reduction -= (n_levels - 2) * squared_error / weight
        else:
            start = data.sorted_index[column] * len(rows)
            records = node.records[start : start + len(rows)]
            reduction, workspace.cuts[column] = _best_regression_cut(
                records, workspace.weight_of, targets, mean, weight, settings.min_cases, margin
            )
        if reduction > best_reduction + margin:
            best_column = column
            best_reduction = reduction
    return best_column


@kernel(inner=True)
def _best_regression_cut(
    records: np.ndarray,
    weight_of: np.ndarray,
    targets: np.ndarray,
    mean: float,
    weight: float,
    min_cases: float,
    margin: float,
) -> tuple[float, int]:
    """The largest reduction in squared error, and the number of records below that cut.

    If the residuals on the left sum to r, a cut reduces the squared error by
    r² × weight / (left weight × right weight).
    """
    # Take the rows with a missing value, which are sorted last, out of the weight and the mean.
    n_known = len(records)
    residual_sum = 0.0
    while n_known and rank_of(records[n_known - 1]) == MISSING_RANK:
        n_known -= 1
        row = row_of(records[n_known])
        weight -= weight_of[row]
        residual_sum -= weight_of[row] * (targets[row] - mean)
    mean += residual_sum / weight

    best_reduction = 0.0
    best_n_left = 0
    left_weight = 0.0
    residual_sum = 0.0
    for i in range(n_known - 1):
        row = row_of(records[i])
        left_weight += weight_of[row]
        right_weight = weight - left_weight
        residual_sum += weight_of[row] * (targets[row] - mean)
        numerator = residual_sum * residual_sum * weight
        if (
            numerator > (best_reduction + margin) * left_weight * right_weight  # spares a division
            and rank_of(records[i]) != rank_of(records[i + 1])
            and min(left_weight, right_weight) > min_cases - TOLERANCE
        ):
            best_reduction = numerator / (left_weight * right_weight)
            best_n_left = i + 1
    return best_reduction, best_n_left
