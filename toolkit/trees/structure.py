"""A tree as flat arrays, and how training rows go down it."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel

TINY = 1e-6  # gains and weights closer than this are equal, as in J48
LEAF = GAP = -1
_XLOGX = np.arange(256.0) * np.log(np.arange(256.0).clip(1))  # most counts are small and whole


class Tree(NamedTuple):
    """Node 0 is the root. A node's children are consecutive and come after it."""

    column: np.ndarray  # the column that a node tests, or LEAF
    threshold: np.ndarray  # NaN for a test with a branch for each level
    first_child: np.ndarray
    n_children: np.ndarray
    counts: np.ndarray  # nodes × classes: the weight of the training rows that reach a node
    groups: np.ndarray  # nodes × levels: each level's branch. With no columns, a level is a branch

    def children(self, node: int) -> range:
        first = self.first_child[node]
        return range(first, first + self.n_children[node])

    @property
    def parents(self) -> np.ndarray:
        """A root is its own parent."""
        parents = np.arange(len(self.column))
        sizes = np.where(self.column == LEAF, 0, self.n_children)
        children = np.repeat(self.first_child - sizes.cumsum() + sizes, sizes) + np.arange(
            sizes.sum()
        )
        parents[children] = np.repeat(parents, sizes)
        return parents


def compact(tree: Tree) -> Tree:
    """The nodes that can still be reached, numbered level by level."""
    n_children = np.where(tree.column == LEAF, 0, tree.n_children)
    kept = _reachable(tree.first_child, n_children)
    n_children = n_children[kept]
    first_child = 1 + np.cumsum(n_children) - n_children
    return Tree(*(array[kept] for array in tree))._replace(
        first_child=first_child, n_children=n_children
    )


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
def limit_of(value: float) -> float:
    """The most that equals a value but for rounding, on any scale."""
    return value + 1e-14 * abs(value)


@kernel(inner=True)
def exceeds(value: float, other: float) -> bool:
    """0.1 + 0.2 does not exceed 0.3."""
    return value > limit_of(other)


@kernel(inner=True)
def branch_for(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    """An unseen level is encoded as -1, so it counts as a gap."""
    if np.isnan(value):
        return GAP
    if not np.isnan(threshold):
        return int(exceeds(value, threshold))
    return groups[node, int(value)] if groups.shape[1] and value >= 0 else int(value)


@kernel(inner=True)
def total(weights: np.ndarray) -> float:
    result = 0.0
    for i in range(len(weights)):
        result += weights[i]
    return result


@kernel(inner=True)
def xlogx(x: float) -> float:
    if 0 <= x < len(_XLOGX) and x == int(x):
        return _XLOGX[np.uint32(x)]
    return x * np.log(x) if x >= TINY else 0.0


@kernel(inner=True)
def entropy(counts: np.ndarray) -> float:
    """In nats, times the weight."""
    result = xlogx(total(counts))
    for i in range(len(counts)):
        result -= xlogx(counts[i])
    return result


@kernel(inner=True)
def leaf_errors(counts: np.ndarray) -> float:
    """The weight outside the largest class."""
    largest = 0.0
    for i in range(len(counts)):
        largest = max(largest, counts[i])
    return total(counts) - largest


@kernel(inner=True, allocates=True)
def divide(
    tree: Tree,
    node: int,
    cells: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Send training rows down a node's test of these `cells`, and add them to `counts`.

    A row with a gap goes down every branch, with that branch's share of the known weight.
    Returns the branches' rows and weights end to end, where each branch starts, the branch of
    each given row, and the shares.
    """
    n_branches = len(counts)
    branches, shares = np.empty(len(rows), dtype=np.int64), np.empty(n_branches)
    starts = np.empty(n_branches + 2, dtype=np.int64)
    size = _count(tree, node, cells, rows, weights, classes, counts, branches, shares, starts)
    new_rows, new_weights = np.empty(size, dtype=np.int64), np.empty(size)
    _deal(rows, weights, branches, shares, starts[1:], new_rows, new_weights)
    return new_rows, new_weights, starts[:-1], branches, shares


@kernel(inner=True)
def _count(
    tree: Tree,
    node: int,
    cells: np.ndarray,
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
    threshold = tree.threshold[node]
    for i in range(len(rows)):
        branches[i] = branch_for(cells[rows[i]], threshold, tree.groups, node)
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


@kernel
def recount(
    tree: Tree, values: np.ndarray, classes: np.ndarray, weights: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """Fill the counts anew from these weights. Returns each node's weighted sum of `amounts`."""
    sums, rows = np.zeros(len(tree.column)), np.arange(len(weights))
    tree.counts[:] = 0.0
    for row in rows:
        tree.counts[0, classes[row]] += weights[row]
    stack = [(0, rows, weights)]
    while len(stack):
        node, rows, weights = stack.pop()
        for i in range(len(rows)):
            sums[node] += weights[i] * amounts[rows[i]]
        if tree.column[node] != LEAF:
            first = tree.first_child[node]
            counts = tree.counts[first : first + tree.n_children[node]]
            rows, weights, starts, _, _ = divide(
                tree, node, values[tree.column[node]], rows, weights, classes, counts
            )
            for branch in range(len(counts)):
                start, stop = starts[branch], starts[branch + 1]
                stack.append((first + branch, rows[start:stop], weights[start:stop]))
    return sums
