"""Pruning trees by C4.5's pessimistic estimate of their errors on new patients."""

from itertools import product
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.trees._data import TrainingData
from toolkit.trees._partition import (
    NodeRows,
    Partition,
    all_rows,
    count_missing,
    partition,
    rows_of_branch,
)
from toolkit.trees._tree import LEAF, TOLERANCE, Tree, leaf_errors, total

_SLACK = 0.1 + TOLERANCE  # a simpler tree is preferred even if it adds this many errors
_ROWS_PER_CALL = 50_000_000  # the work between two chances for an interrupt
_UNVISITED, _VISITED, _PRUNED = range(3)


class Confidence(NamedTuple):
    """C4.5's confidence factor, and the normal quantile that goes with it."""

    level: float
    z: float

    @classmethod
    def at(cls, level: float) -> Self:
        check_number("confidence", level, 1e-9, 0.5)
        return cls(float(level), NormalDist().inv_cdf(1 - level))


@kernel(inner=True)
def pessimistic_errors(n: float, errors: float, confidence: Confidence) -> float:
    """The upper confidence limit of the number of errors among n rows.

    The limit is exact for no errors and a normal approximation from one error up. In between, it
    is interpolated.
    """
    if n < TOLERANCE:
        return 0.0
    if errors >= 1:
        return _wilson_limit(n, errors, confidence.z)
    at_zero = n * (1 - confidence.level ** (1 / n))
    at_one = max(_wilson_limit(n, 1.0, confidence.z), 1.0)
    return at_zero + errors * (at_one - at_zero)


@kernel(inner=True)
def _wilson_limit(n: float, errors: float, z: float) -> float:
    """The upper end of Wilson's score interval, with a continuity correction, times n."""
    if errors + 0.5 >= n:
        return max(n, errors)
    rate = (errors + 0.5) / n
    half_width = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    return n * (rate + z * z / (2 * n) + half_width) / (1 + z * z / n)


@kernel(inner=True)
def errors_as_leaf(counts: np.ndarray, confidence: Confidence) -> float:
    return pessimistic_errors(total(counts), leaf_errors(counts), confidence)


@kernel
def estimated_errors(tree: Tree, confidence: Confidence) -> float:
    """The pessimistic errors of all the leaves of a compact tree."""
    errors = 0.0
    for node in range(len(tree.column)):
        if tree.column[node] == LEAF:
            errors += errors_as_leaf(tree.counts[node], confidence)
    return errors


@kernel
def collapse(tree: Tree) -> None:
    """Make a leaf of every subtree that makes no fewer training errors than a leaf would."""
    errors = np.empty(len(tree.column))
    for node in range(len(errors) - 1, -1, -1):
        as_leaf = leaf_errors(tree.counts[node])
        errors[node] = as_leaf
        if tree.column[node] != LEAF:
            first = tree.first_child[node]
            errors[node] = total(errors[first : first + tree.n_children[node]])
            if errors[node] >= as_leaf - 0.001:
                tree.column[node] = LEAF


class _Pruning(NamedTuple):
    """The state of the pruning, with an element for each node."""

    status: np.ndarray
    errors: np.ndarray  # the pessimistic errors of its pruned subtree
    has_missing: np.ndarray  # whether a test in that subtree met a missing value
    confidence: Confidence


def prune_tree(tree: Tree, data: TrainingData, weights: np.ndarray, confidence: Confidence) -> None:
    """Prune a tree in place, from the leaves up."""
    n_nodes = len(tree.column)
    status = np.full(n_nodes, _UNVISITED)
    pruning = _Pruning(status, np.zeros(n_nodes), np.zeros(n_nodes, dtype=bool), confidence)
    arguments = (tree, data, all_rows(weights), pruning, _ROWS_PER_CALL)
    with Progress("Pruning", None) as progress:
        while status[0] != _PRUNED:
            parallel.interruptibly(_prune_bottom_up, *arguments, cost=5000 * len(weights))
            progress.advance()


@kernel
def _prune_bottom_up(
    tree: Tree, data: TrainingData, root: NodeRows, pruning: _Pruning, max_work: int
) -> None:
    """Prune until `max_work` rows have been handled. The next call goes on from there."""
    status, errors = pruning.status, pruning.errors
    work = 0
    stack = [root]
    partitions = []  # of the nodes on the stack whose children are being pruned
    has_partition = np.zeros(len(status), dtype=np.bool_)
    while len(stack) and work < max_work:
        node = stack[-1]
        number = node.number
        if tree.column[number] == LEAF:
            status[number] = _PRUNED
            errors[number] = errors_as_leaf(tree.counts[number], pruning.confidence)
            stack.pop()
            continue

        # 1. Send the node's rows down its branches. Prune the children first, and then come back.
        first = tree.first_child[number]
        children = slice(first, first + tree.n_children[number])
        counts = tree.counts[children]
        if not has_partition[number]:
            counts[:] = 0.0
            parts = partition(tree, node, data.values[tree.column[number]], data.classes, counts)
            partitions.append(parts)
            has_partition[number] = True
            if status[number] == _UNVISITED:
                status[number] = _VISITED
                status[children] = _UNVISITED
            for branch in range(len(counts)):
                if status[first + branch] != _PRUNED:
                    stack.append(rows_of_branch(parts, branch, first))
            continue
        parts = partitions.pop()
        has_partition[number] = False

        # 2. Estimate the errors of the subtree as it is, of a leaf, and of its largest branch.
        as_subtree = total(errors[children])
        as_leaf = errors_as_leaf(tree.counts[number], pruning.confidence)
        as_raised = as_leaf
        largest = first + _largest_branch(counts)
        if tree.column[largest] != LEAF:
            if pruning.has_missing[largest]:
                raised = NodeRows(largest, node.rows, node.weights)
            else:  # its own rows would take the same paths again, so send only its siblings'
                n_rows = _remove_branch(parts, largest - first)
                raised = NodeRows(largest, parts.rows[:n_rows], parts.weights[:n_rows])
            too_many = min(as_subtree, as_leaf) + _SLACK
            as_raised, n_handled = errors_if_raised(tree, data, raised, pruning, too_many)
            work += n_handled + 1

        # 3. Keep the best of the three, and prefer the simpler ones.
        status[number] = _PRUNED
        if as_leaf < min(as_subtree, as_raised) + _SLACK:
            subtree_replacement(tree, number)
            errors[number] = as_leaf
            pruning.has_missing[number] = False
        elif as_raised < as_subtree + _SLACK:
            subtree_raising(tree, number, largest)
            status[number] = _UNVISITED  # it stays on the stack, to be pruned with its new rows
            continue
        else:
            errors[number] = as_subtree
            pruning.has_missing[number] = _met_missing(parts, pruning.has_missing[children])
        stack.pop()


@kernel(inner=True)
def subtree_replacement(tree: Tree, node: int) -> None:
    """Replace a node's subtree with a leaf."""
    tree.column[node] = LEAF


@kernel(inner=True)
def subtree_raising(tree: Tree, node: int, child: int) -> None:
    """Replace a node's subtree with that of one of its children."""
    tree.column[node] = tree.column[child]
    tree.threshold[node] = tree.threshold[child]
    tree.first_child[node] = tree.first_child[child]
    tree.n_children[node] = tree.n_children[child]
    for level in range(tree.groups.shape[1]):
        tree.groups[node, level] = tree.groups[child, level]


@kernel(inner=True, allocates=True)
def errors_if_raised(
    tree: Tree, data: TrainingData, top: NodeRows, pruning: _Pruning, too_many: float
) -> tuple[float, int]:
    """The pessimistic errors of a subtree that gets its parent's rows, and the work that it took.

    If the subtree met a missing value, `top` has all those rows and it is counted from zero.
    Otherwise `top` has only the new rows, which are added to its counts. Either way the errors only
    rise as the rows reach their leaves, so the counting stops once there are `too_many`.
    """
    from_zero = pruning.has_missing[top.number]
    errors = 0.0 if from_zero else pruning.errors[top.number]
    work = 0
    stack = [top]
    while len(stack) and errors < too_many:
        node = stack.pop()
        work += len(node.rows)
        first = tree.first_child[node.number]
        counts = tree.counts[first : first + tree.n_children[node.number]].copy()
        if from_zero:
            counts[:] = 0.0
        parts = partition(tree, node, data.values[tree.column[node.number]], data.classes, counts)
        for branch in range(len(counts)):
            child = first + branch
            if parts.starts[branch] == parts.stops[branch]:
                continue
            if tree.column[child] == LEAF:
                before = 0.0 if from_zero else pruning.errors[child]
                errors += errors_as_leaf(counts[branch], pruning.confidence) - before
            else:
                stack.append(rows_of_branch(parts, branch, first))
    return errors, work


@kernel(inner=True)
def _largest_branch(counts: np.ndarray) -> int:
    """The branch with the most weight. The last one wins a tie, as in J48."""
    largest = 0
    largest_weight = 0.0
    for branch in range(len(counts)):
        if total(counts[branch]) > largest_weight - TOLERANCE:
            largest = branch
            largest_weight = total(counts[branch])
    return largest


@kernel(inner=True)
def _remove_branch(parts: Partition, branch: int) -> int:
    """Move the rows of all branches but one to the front, and count them."""
    n_rows = 0
    for other in range(len(parts.starts)):
        if other != branch:
            for i in range(parts.starts[other], parts.stops[other]):
                parts.rows[n_rows] = parts.rows[i]
                parts.weights[n_rows] = parts.weights[i]
                n_rows += 1
    return n_rows


@kernel(inner=True)
def _met_missing(parts: Partition, in_children: np.ndarray) -> bool:
    """Tell whether a node's test, or any test below it, met a missing value."""
    found = count_missing(parts.branches) > 0
    for branch in range(len(in_children)):
        found |= in_children[branch]
    return found


def limit_leaves(tree: Tree, max_leaves: int) -> None:
    """Cut a compact tree back to the subtree of least entropy that has at most `max_leaves`."""
    weights = tree.counts.sum(axis=1)
    counts = np.maximum(tree.counts, 0)
    entropies = (xlogy(weights, weights) - xlogy(counts, counts).sum(axis=1)).tolist()

    # Dynamic programming, from the leaves up. `least[node][n]` is the least entropy of that node's
    # subtree with n leaves. If a child and its earlier siblings have n leaves between them,
    # `allotted[child][n]` of those are the child's.
    least: dict[int, dict[int, float]] = {}
    allotted: dict[int, dict[int, int]] = {}
    for node in reversed(range(len(entropies))):
        so_far = {0: 0.0}
        for child in tree.children(node):
            combined: dict[int, float] = {}
            allotted[child] = {}
            options = product(so_far.items(), least.pop(child).items())
            for (n_earlier, earlier_entropy), (n_child, child_entropy) in options:
                n = n_earlier + n_child
                entropy = earlier_entropy + child_entropy
                if n <= max_leaves and (n not in combined or entropy < combined[n] - TOLERANCE):
                    combined[n] = entropy
                    allotted[child][n] = n_child
            so_far = combined
        least[node] = so_far if tree.children(node) else {}
        least[node][1] = entropies[node]

    stack = [(0, min(least[0], key=lambda n: least[0][n]))]
    while stack:
        node, n = stack.pop()
        if n == 1:
            tree.column[node] = LEAF
            continue
        for child in reversed(tree.children(node)):
            stack.append((child, allotted[child][n]))
            n -= allotted[child][n]
