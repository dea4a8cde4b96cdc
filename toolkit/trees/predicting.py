"""How new rows go down a finished tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.compiling import kernel
from toolkit.trees.structure import GAP, LEAF, TINY, Tree, branch_for

EVERYONE = np.ones((0, 0), dtype=bool)
_BATCH = 128  # rows that go down a tree side by side


class Fitted(NamedTuple):
    tree: Tree  # compact
    estimates: np.ndarray  # nodes × outputs
    shares: np.ndarray  # each node's share of its parent: where a row with a gap goes

    @classmethod
    def of(cls, tree: Tree, sums: np.ndarray) -> "Fitted":
        """Estimates are `sums` over each node's weight. An empty leaf has its parent's."""
        weight, parents = np.einsum("ij->i", tree.counts), tree.parents
        source = np.arange(len(weight))
        while (empty := (weight[source] < TINY) & (source > 0)).any():
            source[empty] = parents[source[empty]]
        shares = np.where(weight < TINY, 0, weight / weight[source[parents]])
        estimates = sums.take(source, axis=0)
        estimates /= weight[source, None]
        return cls(tree, estimates, shares)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Each row's blend of the estimates of the leaves that it reaches."""
        blend, root = np.zeros((1, values.shape[1], self.estimates.shape[1])), np.arange(1)
        arguments = *self, root, None, values, EVERYONE, blend
        threads.in_chunks("Predicting", add_votes, values.shape[1], *arguments, cost=60)
        return blend[0]

    def visits(self, row: np.ndarray) -> Iterator[tuple[int, float]]:
        """Each node that one row reaches, in reading order, with the share of the row."""
        tree, stack = self.tree, [(0, 1.0)]
        while stack:
            node, share = stack.pop()
            yield node, share
            if tree.column[node] != LEAF:
                children = tree.children(node)
                branch = _branch(row[tree.column[node]], tree.threshold[node], tree.groups, node)
                ways = [(c, share * self.shares[c]) for c in children[::-1] if self.shares[c]]
                stack += ways if branch == GAP else [(children[branch], share)]

    def reach(self, values: np.ndarray, node: int) -> np.ndarray:
        """The share of each row that reaches a node."""
        column, only = self.tree.column.copy(), np.zeros((len(self.shares), 1))
        column[node], only[node] = LEAF, 1
        return Fitted(self.tree._replace(column=column), only, self.shares).predict(values)[:, 0]


@kernel
def _branch(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    return branch_for(value, threshold, groups, node)


@kernel
def add_votes(
    start: int,
    stop: int,
    tree: Tree,
    estimates: np.ndarray,
    shares: np.ndarray,
    roots: np.ndarray,
    grouping: np.ndarray | None,
    values: np.ndarray,
    voters: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add the estimates of the trees at `roots` to `votes`: trees, or their sum, × rows × outputs.

    `voters` is trees × rows, or `EVERYONE`.
    """
    nodes, weights = np.empty(len(shares), dtype=np.int64), np.empty(len(shares))
    batch, places = np.empty(_BATCH, dtype=np.uint32), np.empty(_BATCH, dtype=np.uint32)
    for number in range(len(roots)):
        own = votes[min(number, len(votes) - 1)]
        for first in range(start, stop, _BATCH):
            size, n = min(_BATCH, stop - first), 0
            for i in range(size):
                batch[n], places[i] = i, roots[number]
                n += not len(voters) or voters[number, first + i]
            _hurry(tree, grouping, values, first, batch[:n], places)
            for row in range(first, first + size):
                if not len(voters) or voters[number, row]:
                    node, cells = np.int64(places[row - first]), values[:, row]
                    descend(
                        node,
                        tree,
                        grouping,
                        estimates,
                        shares,
                        cells,
                        nodes,
                        weights,
                        None,
                        own[row],
                    )


@kernel(inner=True)
def _hurry(
    tree: Tree,
    grouping: np.ndarray | None,
    values: np.ndarray,
    first: int,
    batch: np.ndarray,
    places: np.ndarray,
) -> None:
    """Move rows a level at a time to a leaf or a gap. One alone would wait for each load."""
    n = len(batch) if len(batch) and tree.column[places[batch[0]]] != LEAF else 0
    while n:
        moving = np.uint32(0)
        for i in range(n):
            row = batch[i]
            node = places[row]
            cell = values[np.uint32(tree.column[node]), np.uint64(first + row)]
            own = node if grouping is None else grouping[node]
            branch = branch_for(cell, tree.threshold[node], tree.groups, own)
            if branch != GAP:
                places[row] = node = np.uint32(tree.first_child[node] + branch)
                batch[moving], moving = row, np.uint32(moving + (tree.column[node] != LEAF))
        n = int(moving)


@kernel(inner=True)
def descend(
    root: int,
    tree: Tree,
    grouping: np.ndarray | None,
    estimates: np.ndarray,
    shares: np.ndarray,
    cells: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    tested: np.ndarray | None,
    blend: np.ndarray,
) -> None:
    """Add one row's estimates to `blend`, and mark the columns `tested` on its way.

    `grouping` gives each node's row of `tree.groups`, if that has fewer rows than there are nodes.
    """
    column, threshold, first_child, n_children, _, groups = tree
    nodes[0], weights[0], waiting = root, 1.0, 1
    while waiting:
        waiting -= 1
        node, weight = nodes[waiting], weights[waiting]
        while column[node] != LEAF:
            if tested is not None:
                tested[column[node]] = True
            own = node if grouping is None else grouping[node]
            branch = branch_for(cells[column[node]], threshold[node], groups, own)
            if branch == GAP:
                break
            node = first_child[node] + branch
        if column[node] == LEAF:
            for label in range(len(blend)):
                blend[label] += weight * estimates[node, label]
            continue
        for child in range(first_child[node], first_child[node] + n_children[node]):
            if shares[child]:
                nodes[waiting], weights[waiting] = child, weight * shares[child]
                waiting += 1
