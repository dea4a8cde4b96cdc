"""A tree as flat arrays, and how rows go down it."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.compiling import kernel

TINY = 1e-6  # gains and weights closer than this are equal, as in J48
LEAF = GAP = -1


class Tree(NamedTuple):
    """Node 0 is the root. A node's children are consecutive and come after it."""

    column: np.ndarray  # the column that a node tests, or LEAF
    threshold: np.ndarray  # NaN for a test with a branch for each level
    first_child: np.ndarray
    n_children: np.ndarray
    counts: np.ndarray  # nodes × classes: the weight of the training rows that reach a node

    def children(self, node: int) -> range:
        first = self.first_child[node]
        return range(first, first + self.n_children[node])


def compact(tree: Tree) -> Tree:
    """The nodes that can still be reached, numbered level by level."""
    n_children = np.where(tree.column == LEAF, 0, tree.n_children)
    kept = _reachable(tree.first_child, n_children)
    n_children = n_children[kept]
    first_child = 1 + np.cumsum(n_children) - n_children
    return Tree(tree.column[kept], tree.threshold[kept], first_child, n_children, tree.counts[kept])


@kernel
def _reachable(first_child: np.ndarray, n_children: np.ndarray) -> np.ndarray:
    kept = np.empty(len(first_child), dtype=np.int64)
    kept[0], done, found = 0, 0, 1
    while done < found:
        for branch in range(n_children[kept[done]]):
            kept[found] = first_child[kept[done]] + branch
            found += 1
        done += 1
    return kept[:found]


@kernel(inner=True)
def exceeds(value: float, other: float) -> bool:
    """Greater by more than rounding, on any scale: 0.1 + 0.2 does not exceed 0.3."""
    return value > other + 1e-14 * abs(other)


@kernel(inner=True)
def branch_for(value: float, threshold: float) -> int:
    """An unseen level is encoded as -1, so it counts as a gap."""
    if np.isnan(value):
        return GAP
    return int(value) if np.isnan(threshold) else int(exceeds(value, threshold))


@kernel(inner=True)
def total(weights: np.ndarray) -> float:
    result = 0.0
    for i in range(len(weights)):
        result += weights[i]
    return result


@kernel(inner=True)
def leaf_errors(counts: np.ndarray) -> float:
    """The weight outside the largest class."""
    largest = 0.0
    for i in range(len(counts)):
        largest = max(largest, counts[i])
    return total(counts) - largest


@kernel
def divide(
    cells: np.ndarray,
    threshold: float,
    rows: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Send training rows down a test, and add them to `counts` (branches × classes).

    A row with a gap goes down every branch, with that branch's share of the known weight.
    Returns the branches' rows and weights end to end, where each branch starts, the branch of
    each given row, and the shares.
    """
    n_branches = len(counts)
    branches, shares = np.empty(len(rows), dtype=np.int64), np.empty(n_branches)
    starts = np.empty(n_branches + 2, dtype=np.int64)
    size = _count(cells, threshold, rows, weights, classes, counts, branches, shares, starts)
    new_rows, new_weights = np.empty(size, dtype=np.int64), np.empty(size)
    _deal(rows, weights, branches, shares, starts[1:], new_rows, new_weights)
    return new_rows, new_weights, starts[:-1], branches, shares


@kernel(inner=True)
def _count(
    cells: np.ndarray,
    threshold: float,
    rows: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
    branches: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
) -> int:
    n_branches = len(counts)
    starts[:] = 0
    n_gaps, known = 0, 0.0
    for i in range(len(rows)):
        branches[i] = branch_for(cells[rows[i]], threshold)
    for i in range(len(rows)):
        if branches[i] == GAP:
            n_gaps += 1
        else:
            starts[branches[i] + 2] += 1
            counts[branches[i], classes[rows[i]]] += weights[i]
    for branch in range(n_branches):
        known += total(counts[branch])
    for branch in range(n_branches):
        share = total(counts[branch]) / known if known > TINY else 1 / n_branches
        shares[branch] = share if share > TINY else 0.0
        starts[branch + 2] += starts[branch + 1] + n_gaps * (share > TINY)
    for i in range(len(rows) if n_gaps else 0):
        if branches[i] == GAP:
            for branch in range(n_branches):
                counts[branch, classes[rows[i]]] += weights[i] * shares[branch]
    return starts[n_branches + 1]


@kernel(inner=True)
def _deal(
    rows: np.ndarray,
    weights: np.ndarray,
    branches: np.ndarray,
    shares: np.ndarray,
    cursors: np.ndarray,
    new_rows: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    for i in range(len(rows)):
        if branches[i] != GAP:
            place = cursors[branches[i]]
            new_rows[place], new_weights[place] = rows[i], weights[i]
            cursors[branches[i]] = place + 1
            continue
        for branch in range(len(shares)):
            if shares[branch]:
                place = cursors[branch]
                new_rows[place], new_weights[place] = rows[i], weights[i] * shares[branch]
                cursors[branch] = place + 1


def node_estimates(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Each node's class shares (an empty leaf has its parent's) and its share of its parent."""
    weight = tree.counts.sum(axis=1)
    parent = np.r_[0, np.repeat(np.arange(len(weight)), tree.n_children)]
    source = np.arange(len(weight))
    while (empty := (weight[source] < TINY) & (source > 0)).any():
        source[empty] = parent[source[empty]]
    share = np.where(weight < TINY, 0, weight / weight[source[parent]])
    return tree.counts[source] / weight[source, None], share


def predict(
    tree: Tree, estimates: np.ndarray, shares: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Each row's blend of the estimates of the leaves that it reaches."""
    blend = np.zeros((values.shape[1], estimates.shape[1]))
    arguments = tree, estimates, shares, values, blend
    threads.in_chunks("Predicting", _blend, len(blend), *arguments, cost=200)
    return blend


@kernel
def _blend(
    start: int,
    stop: int,
    tree: Tree,
    estimates: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    blend: np.ndarray,
) -> None:
    column, threshold, first_child, n_children, _ = tree
    nodes, weights = np.empty(len(column), dtype=np.int64), np.empty(len(column))
    for row in range(start, stop):
        nodes[0], weights[0], waiting = 0, 1.0, 1
        while waiting:
            waiting -= 1
            node, weight = nodes[waiting], weights[waiting]
            while column[node] != LEAF:
                branch = branch_for(values[column[node], row], threshold[node])
                if branch == GAP:
                    break
                node = first_child[node] + branch
            if column[node] == LEAF:
                for label in range(blend.shape[1]):
                    blend[row, label] += weight * estimates[node, label]
                continue
            for child in range(first_child[node], first_child[node] + n_children[node]):
                if shares[child]:
                    nodes[waiting], weights[waiting] = child, weight * shares[child]
                    waiting += 1
