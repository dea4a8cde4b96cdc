"""Dividing a node's rows among its branches, for growing, pruning and predicting.

A row with a missing value goes down every branch, with that branch's fraction of its weight.

Which branch a row takes cannot be foreseen by the processor, so an `if` on it is slow. The loops
for two branches therefore write every row to both, and move on only where the row belongs.
"""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.trees._data import row_of
from toolkit.trees._tree import LEAF, MISSING, TOLERANCE, Tree, branch_for, total

_N_TALLIES = 4  # neighbouring rows add to separate tallies, so that none waits for the one before


class NodeRows(NamedTuple):
    """The rows that reach a node."""

    number: int
    rows: np.ndarray  # unsigned, which spares numba its check for negative indices
    weights: np.ndarray


class Partition(NamedTuple):
    """A node's rows, divided among its branches."""

    rows: np.ndarray  # those of each branch in turn, with a spare element after each branch
    weights: np.ndarray
    starts: np.ndarray  # by branch: where its rows start
    stops: np.ndarray  # and where they stop
    branches: np.ndarray  # for each of the node's own rows: its branch, or MISSING
    fractions: np.ndarray  # by branch: its fraction of the weight whose value is known


def all_rows(weights: np.ndarray) -> NodeRows:
    """The root, with the rows whose weight is not 0."""
    rows = np.flatnonzero(weights > 0)
    return NodeRows(0, rows.astype(np.uint32), weights[rows])


@kernel(inner=True, allocates=True)
def partition(
    tree: Tree, node: NodeRows, values: np.ndarray, classes: np.ndarray, counts: np.ndarray
) -> Partition:
    """Divide training rows by their `values` in a node's column, and add them to the `counts`."""
    return divide_rows(node, branches_taken(tree, node, values), classes, counts)


@kernel(inner=True, allocates=True)
def branches_taken(tree: Tree, node: NodeRows, values: np.ndarray) -> np.ndarray:
    branches = np.empty(len(node.rows), dtype=np.int32)
    threshold = tree.threshold[node.number]
    find_branches(node.rows, values, threshold, tree.groups, node.number, branches)
    return branches


@kernel(inner=True, allocates=True)
def divide_rows(
    node: NodeRows, branches: np.ndarray, classes: np.ndarray, counts: np.ndarray
) -> Partition:
    """Divide training rows among the `branches` that they take, and add them to the `counts`."""
    n_branches, n_classes = counts.shape
    fractions = np.empty(n_branches)
    tallies = np.empty((_N_TALLIES, n_branches + 1, n_classes))
    _count_classes(node, branches, classes, tallies, counts, fractions)

    starts = np.empty(n_branches, dtype=np.int64)
    stops = np.empty(n_branches, dtype=np.int64)
    size = measure_branches(branches, fractions, starts)
    rows = np.empty(size, dtype=np.uint32)
    parts = Partition(rows, np.empty(size), starts, stops, branches, fractions)
    fill_branches(node, parts)
    return parts


@kernel(inner=True, allocates=True)
def rows_of_branch(parts: Partition, branch: int, first_child: int) -> NodeRows:
    part = slice(parts.starts[branch], parts.stops[branch])
    return NodeRows(first_child + branch, parts.rows[part], parts.weights[part])


@kernel(inner=True)
def find_branches(
    rows: np.ndarray,
    values: np.ndarray,
    threshold: float,
    groups: np.ndarray,
    group_row: int,
    branches: np.ndarray,
) -> None:
    if np.isnan(threshold):
        for i in range(len(rows)):
            branches[i] = branch_for(values[rows[i]], np.nan, groups, group_row)
    else:  # the same, but compiled without the code for levels
        for i in range(len(rows)):
            branches[i] = branch_for(values[rows[i]], threshold, groups, group_row)


@kernel(inner=True)
def _count_classes(
    node: NodeRows,
    branches: np.ndarray,
    classes: np.ndarray,
    tallies: np.ndarray,
    counts: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Add the rows to the branches' class counts, and find the branches' fractions."""
    tallies[:] = 0.0
    for i in range(len(branches)):
        label = classes[node.rows[i]]
        tallies[i & (_N_TALLIES - 1), np.uint32(branches[i] - MISSING), label] += node.weights[i]

    known_weight = 0.0
    for branch in range(len(counts)):
        for label in range(counts.shape[1]):
            counts[branch, label] += total(tallies[:, branch - MISSING, label])
        known_weight += total(counts[branch])

    for branch in range(len(counts)):
        fraction = 1 / len(counts)
        if known_weight > TOLERANCE:
            fraction = total(counts[branch]) / known_weight
        fractions[branch] = fraction if fraction > TOLERANCE else 0.0
        for label in range(counts.shape[1]):
            counts[branch, label] += fractions[branch] * total(tallies[:, 0, label])


@kernel(inner=True)
def measure_branches(branches: np.ndarray, fractions: np.ndarray, starts: np.ndarray) -> int:
    """Fill `Partition.starts`, and return the length that its rows and weights need."""
    n_missing = count_missing(branches)
    sizes = starts
    if len(fractions) == 2:
        sizes[0] = _count_equal(branches, 0)
        sizes[1] = len(branches) - n_missing - sizes[0]
    else:
        sizes[:] = 0
        for branch in branches:
            sizes[np.uint32(max(branch, 0))] += branch != MISSING
    length = 0
    for branch in range(len(fractions)):
        size = sizes[branch] + (n_missing if fractions[branch] else 0)
        starts[branch] = length
        length += size + 1
    return length


@kernel(inner=True)
def count_missing(branches: np.ndarray) -> int:
    return _count_equal(branches, MISSING)


@kernel(inner=True)
def _count_equal(branches: np.ndarray, branch: int) -> int:
    count = 0
    for i in range(len(branches)):
        count += branches[i] == branch
    return count


@kernel(inner=True)
def is_two_way(parts: Partition) -> bool:
    return len(parts.fractions) == 2 and parts.fractions[0] > 0 and parts.fractions[1] > 0


@kernel(inner=True)
def fill_branches(node: NodeRows, parts: Partition) -> None:
    """Copy the node's rows and weights to their branches, in their order, and fill `stops`."""
    if is_two_way(parts):
        _fill_two_branches(node, parts)
        return
    for branch in range(len(parts.fractions)):
        parts.stops[branch] = parts.starts[branch]
    for i in range(len(node.rows)):
        if parts.branches[i] != MISSING:
            _append(parts, parts.branches[i], node.rows[i], node.weights[i])
            continue
        for branch in range(len(parts.fractions)):
            if parts.fractions[branch]:
                _append(parts, branch, node.rows[i], node.weights[i] * parts.fractions[branch])


@kernel(inner=True)
def _append(parts: Partition, branch: int, row: int, weight: float) -> None:
    position = np.uint64(parts.stops[np.uint32(branch)])
    parts.rows[position] = row
    parts.weights[position] = weight
    parts.stops[np.uint32(branch)] = position + np.uint64(1)


@kernel(inner=True)
def _fill_two_branches(node: NodeRows, parts: Partition) -> None:
    left, right = parts.starts[0], parts.starts[1]
    left_fraction, right_fraction = parts.fractions[0], parts.fractions[1]
    for i in range(len(node.rows)):
        row, weight, branch = node.rows[i], node.weights[i], parts.branches[i]
        missing_weight = weight * (branch == MISSING)
        known_weight = weight - missing_weight
        parts.rows[np.uint64(left)] = row
        parts.rows[np.uint64(right)] = row
        parts.weights[np.uint64(left)] = known_weight + missing_weight * left_fraction
        parts.weights[np.uint64(right)] = known_weight + missing_weight * right_fraction
        left += branch != 1
        right += branch != 0
    parts.stops[0] = left
    parts.stops[1] = right


@kernel(inner=True)
def divide_records_in_two(
    records: np.ndarray, branch_of: np.ndarray, left: np.ndarray, right: np.ndarray
) -> None:
    """Give each of two branches the records of its rows. One of them may overwrite `records`."""
    n_left = 0
    n_right = 0
    for i in range(len(records)):
        record = records[i]
        branch = branch_of[row_of(record)]
        left[np.uint64(n_left)] = record
        right[np.uint64(n_right)] = record
        n_left += branch != 1
        n_right += branch != 0


@kernel(inner=True)
def divide_records(
    records: np.ndarray,
    branch_of: np.ndarray,
    fractions: np.ndarray,
    cursors: np.ndarray,
    result: np.ndarray,
) -> None:
    """Give each branch the records of its rows. `cursors` say where in `result` each one starts."""
    for i in range(len(records)):
        branch = branch_of[row_of(records[i])]
        if branch != MISSING:
            result[np.uint64(cursors[np.uint32(branch)])] = records[i]
            cursors[np.uint32(branch)] += 1
            continue
        for branch in range(len(cursors)):
            if fractions[branch]:
                result[cursors[branch]] = records[i]
                cursors[branch] += 1


@kernel
def recount(
    tree: Tree, root: NodeRows, values: np.ndarray, classes: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Count the rows into a tree again, and return each node's weighted sum of `targets`."""
    sums = np.zeros(len(tree.column))
    tree.counts[:] = 0.0
    for i in range(len(root.rows)):
        tree.counts[0, classes[root.rows[i]]] += root.weights[i]
    stack = [root]
    while len(stack):
        node = stack.pop()
        for i in range(len(node.rows)):
            sums[node.number] += node.weights[i] * targets[node.rows[i]]
        if tree.column[node.number] == LEAF:
            continue
        first = tree.first_child[node.number]
        counts = tree.counts[first : first + tree.n_children[node.number]]
        parts = partition(tree, node, values[tree.column[node.number]], classes, counts)
        for branch in range(len(counts)):
            stack.append(rows_of_branch(parts, branch, first))
    return sums
