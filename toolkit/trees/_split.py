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
    total_entropy,
)
from toolkit.trees._cuts import WINDOW, Cut, CutSearch, new_histogram, scan_cuts, tally_records
from toolkit.trees._data import MISSING_RANK, NOT_SORTED, TrainingData, class_of, rank_of, row_of
from toolkit.trees._tree import LEAF, TOLERANCE, total

UNLIMITED = 2**62


class Settings(NamedTuple):
    """What limits and guides the growth of a tree."""

    min_cases: float  # the weight that at least two branches of a split must hold
    n_declared_classes: int = 1  # including any class that no row has
    use_gain_ratio: bool = True  # or else the gain itself
    max_depth: int = UNLIMITED
    penalise_thresholds: bool = True  # C4.5 does, and a random forest does not
    subtract_histograms: bool = False  # boosting does, though it leaves rounding errors


class Node(NamedTuple):
    """The node that is being split, with the training rows that reach it."""

    number: int
    rows: np.ndarray
    weights: np.ndarray  # of those rows
    records: np.ndarray  # those rows' sorted records, one sorted column after another
    counts: np.ndarray  # the weight of each class
    histogram: np.ndarray


class Workspace(NamedTuple):
    """One thread's working arrays, allocated once and used again at every node."""

    weight_of: np.ndarray  # by row: its weight at this node
    branch_of: np.ndarray  # by row: the branch that it takes
    side_of: np.ndarray  # the same for two branches, in bytes, so that it fits the cache
    columns: np.ndarray  # all the columns, in the order in which they are tried
    gains: np.ndarray  # by column: the gain of its best split, or NaN if it has none
    scores: np.ndarray  # by column: that split's gain ratio
    cuts: np.ndarray  # by numeric column: the last bin on the left of its best cut
    histogram: np.ndarray  # of all the binned columns
    window: np.ndarray  # the histogram of a part of one sorted column
    table: np.ndarray  # levels × classes, for one nominal column
    branch_weights: np.ndarray
    labels: np.ndarray  # this and the rest are for `CutSearch`
    known: np.ndarray
    passed: np.ndarray
    left: np.ndarray
    blocks: np.ndarray
    lanes: np.ndarray

    @classmethod
    def allocate(cls, data: TrainingData) -> Self:
        n_columns, n_rows = data.values.shape
        max_branches = max(2, data.n_levels.max())
        return cls(
            weight_of=np.empty(n_rows),
            branch_of=np.empty(n_rows, dtype=np.int32),
            side_of=np.empty(n_rows, dtype=np.int8),
            columns=np.arange(n_columns, dtype=np.uint32),
            gains=np.empty(n_columns),
            scores=np.empty(n_columns),
            cuts=np.empty(n_columns, dtype=np.int64),
            histogram=new_histogram(data.n_classes, len(data.upper_edges)),
            window=new_histogram(data.n_classes, WINDOW),
            table=np.empty((max_branches, max(2, data.n_classes))),
            branch_weights=np.empty(max_branches),
            labels=np.empty(data.n_classes, dtype=np.uint32),
            known=np.empty(data.n_classes),
            passed=np.empty(data.n_classes),
            left=np.empty((data.n_classes, simd.WIDTH)),
            blocks=np.empty((data.n_classes, simd.WIDTH)),
            lanes=np.empty((3, simd.WIDTH)),
        )


class _NodeFacts(NamedTuple):
    """What the searches of all the columns of a node share."""

    labels: np.ndarray  # the classes that occur
    weight: float
    entropy: float  # its `total_entropy`
    all_one: bool  # whether every row has a weight of 1


@kernel(inner=True)
def choose_by_gain_ratio(
    data: TrainingData,
    settings: Settings,
    node: Node,
    columns: np.ndarray,
    in_average: np.ndarray,
    workspace: Workspace,
    grouping: Grouping | None,
) -> int:
    """Choose a node's split among some columns, as C4.5 release 8 does."""
    gains, scores = workspace.gains, workspace.scores
    facts = _describe(node, workspace)

    # 1. Find each column's best split, with its information gain and its gain ratio.
    gain_to_beat = 0.0
    for column in columns:
        if data.n_levels[column]:
            gain, information = nominal_split(
                data, settings, node, column, gain_to_beat, workspace, grouping
            )
        else:
            gain, information = threshold_split(
                data, settings, node, facts, column, gain_to_beat, workspace
            )
        gains[column] = gain
        scores[column] = gain_ratio(gain, information) if settings.use_gain_ratio else gain
        if not settings.use_gain_ratio and in_average[column] and gain > gain_to_beat:
            gain_to_beat = gain  # a later column with less need not be searched in full

    # 2. A very uneven split has so little split information that its ratio is high even if it
    #    gains almost nothing. So only the splits with at least the average gain take part.
    min_gain = average_gain(gains, columns, in_average) - 0.001

    # 3. The highest gain ratio wins, and the earlier column wins a tie.
    best_column = LEAF
    best_score = 0.0
    for column in columns:
        if gains[column] >= min_gain and scores[column] > best_score + TOLERANCE:
            best_column = int(column)
            best_score = scores[column]
    return best_column


@kernel(inner=True)
def _describe(node: Node, workspace: Workspace) -> _NodeFacts:
    """Also copy the rows' weights to where their records can look them up."""
    n_labels = 0
    for label in range(len(node.counts)):
        workspace.labels[n_labels] = label
        n_labels += node.counts[label] > 0
    all_one = True
    if len(node.records):
        for i in range(len(node.rows)):
            workspace.weight_of[node.rows[i]] = node.weights[i]
            all_one &= node.weights[i] == 1.0
    labels = workspace.labels[:n_labels]
    return _NodeFacts(labels, total(node.counts), total_entropy(node.counts), all_one)


@kernel(inner=True)
def average_gain(gains: np.ndarray, columns: np.ndarray, in_average: np.ndarray) -> float:
    """The mean gain of the marked columns that can be split. It is infinite if none can."""
    gain_sum = 0.0
    n_splits = 0
    for column in columns:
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
    gain_to_beat: float,
    workspace: Workspace,
    grouping: Grouping | None,
) -> tuple[float, float]:
    """The gain and split information of a branch for each level, or for each group of levels."""
    table = workspace.table[: data.n_levels[column]]
    for level in range(len(table)):
        for label in range(table.shape[1]):
            table[level, label] = node.histogram[label, data.first_bins[column] + level]
    if grouping is not None:
        return group_by_gain_ratio(
            table, node.counts, settings.min_cases, gain_to_beat, grouping, column
        )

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
    facts: _NodeFacts,
    column: int,
    gain_to_beat: float,
    workspace: Workspace,
) -> tuple[float, float]:
    """The gain and split information of a numeric column's best cut into two branches."""
    known = workspace.known
    records = node.records[_span_of(data, node, column)]
    records = records[: _set_aside_missing(data, node, column, records, workspace)]
    known_weight = total(known)

    # C4.5 asks for a tenth of the average class on each side, though never for more than 25 rows.
    min_side = settings.min_cases
    if settings.penalise_thresholds:
        min_side = max(min_side, min(0.1 * known_weight / settings.n_declared_classes, 25.0))
    if known_weight < 2 * (min_side - TOLERANCE):
        return NO_SPLIT

    one_bit = facts.weight * LN2  # the search's gains are totals over the rows, in nats
    search = CutSearch(
        facts.labels,
        known,
        known_weight,
        facts.entropy if known_weight == facts.weight else total_entropy(known),
        min_side,
        TOLERANCE * one_bit,
        gain_to_beat * one_bit,
        settings.penalise_thresholds,
        workspace.passed,
        workspace.left,
        workspace.lanes[0],
        workspace.lanes[1],
        workspace.blocks,
        workspace.lanes[2],
    )
    cut = _best_cut(data, node, column, records, facts.all_one, search, workspace)
    if not cut.gain:
        return NO_SPLIT
    gain = cut.gain / one_bit

    # The best of many cuts gains something by chance, so it pays for the bits that name it.
    if settings.penalise_thresholds:
        gain -= np.log2(cut.n_candidates) / facts.weight
    if gain < TOLERANCE:
        return NO_SPLIT

    workspace.cuts[column] = cut.last_bin
    if not settings.use_gain_ratio:
        return gain, np.nan
    branch_weights = workspace.branch_weights[:2]
    branch_weights[0] = cut.left_weight
    branch_weights[1] = known_weight - cut.left_weight
    return gain, split_info(branch_weights, facts.weight)


@kernel(inner=True)
def _span_of(data: TrainingData, node: Node, column: int) -> slice:
    """Where a column is in a node's records. A binned column has none."""
    if data.sorted_index[column] == NOT_SORTED:
        return slice(0, 0)
    start = data.sorted_index[column] * len(node.rows)
    return slice(start, start + len(node.rows))


@kernel(inner=True)
def _set_aside_missing(
    data: TrainingData, node: Node, column: int, records: np.ndarray, workspace: Workspace
) -> int:
    """Fill `workspace.known`, and count the records whose value is known."""
    known = workspace.known
    for label in range(len(known)):
        known[label] = node.counts[label]
        if not len(records):
            known[label] -= node.histogram[label, data.first_bins[column + 1] - 1]
    n_known = len(records)
    while n_known and rank_of(records[n_known - 1]) == MISSING_RANK:  # they are sorted last
        n_known -= 1
        known[class_of(records[n_known])] -= workspace.weight_of[row_of(records[n_known])]
    return n_known


@kernel(inner=True)
def _best_cut(
    data: TrainingData,
    node: Node,
    column: int,
    records: np.ndarray,
    all_one: bool,
    search: CutSearch,
    workspace: Workspace,
) -> Cut:
    """Scan a column's bins, one window after another.

    The bins of a sorted column are its distinct values at this node, numbered from 0. They are
    tallied as they are needed.
    """
    search.passed[:] = 0.0
    best = Cut(0.0, 0, 0.0, 0)
    is_sorted = len(records) > 0
    histogram = workspace.window if is_sorted else node.histogram
    first_bin = 0 if is_sorted else data.first_bins[column]
    missing_bin = data.first_bins[column + 1] - 1
    is_last = False
    while not is_last:
        if is_sorted:
            n_tallied, stop = tally_records(records, workspace.weight_of, all_one, histogram)
            start = 0
            records = records[n_tallied:]
            is_last = len(records) == 0
        else:
            start = first_bin
            stop = min(first_bin + WINDOW, missing_bin)
            is_last = stop == missing_bin
        best = scan_cuts(histogram, start, stop, first_bin - start, search, best)
        first_bin += WINDOW
    return best


@kernel(inner=True)
def either_side(data: TrainingData, node: Node, column: int, last_bin: int) -> tuple[int, int]:
    """The bins, or the ranks, of the node's values just below and just above a cut."""
    if data.sorted_index[column] == NOT_SORTED:
        next_bin = last_bin + 1
        missing_bin = data.first_bins[column + 1] - 1
        while next_bin < missing_bin and not total(node.histogram[:, next_bin]):
            next_bin += 1
        return last_bin, next_bin
    records = node.records[_span_of(data, node, column)]
    i = 0
    n_cuts = 0
    while n_cuts <= last_bin:
        i += 1
        n_cuts += rank_of(records[i]) != rank_of(records[i - 1])
    return rank_of(records[i - 1]), rank_of(records[i])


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
            records = node.records[_span_of(data, node, column)]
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
    """The largest reduction in squared error, and the last bin on the left of that cut.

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
    best_bin = 0
    n_cuts = 0
    left_weight = 0.0
    residual_sum = 0.0
    for i in range(n_known - 1):
        row = row_of(records[i])
        left_weight += weight_of[row]
        right_weight = weight - left_weight
        residual_sum += weight_of[row] * (targets[row] - mean)
        numerator = residual_sum * residual_sum * weight
        is_cut = rank_of(records[i]) != rank_of(records[i + 1])
        if (
            numerator > (best_reduction + margin) * left_weight * right_weight  # spares a division
            and is_cut
            and min(left_weight, right_weight) > min_cases - TOLERANCE
        ):
            best_reduction = numerator / (left_weight * right_weight)
            best_bin = n_cuts
        n_cuts += is_cut
    return best_reduction, best_bin
