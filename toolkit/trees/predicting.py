"""How new rows go down a finished tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.compiling import kernel
from toolkit.trees.structure import GAP, LEAF, TINY, Tree, branch_for


class Fitted(NamedTuple):
    tree: Tree  # compact
    estimates: np.ndarray  # nodes × outputs
    shares: np.ndarray  # each node's share of its parent: where a row with a gap goes

    @classmethod
    def of(cls, tree: Tree, sums: np.ndarray) -> "Fitted":
        """Estimates are `sums` over each node's weight. An empty leaf has its parent's."""
        weight, parents = tree.counts.sum(axis=1), tree.parents
        source = np.arange(len(weight))
        while (empty := (weight[source] < TINY) & (source > 0)).any():
            source[empty] = parents[source[empty]]
        shares = np.where(weight < TINY, 0, weight / weight[source[parents]])
        return cls(tree, sums[source] / weight[source, None], shares)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Each row's blend of the estimates of the leaves that it reaches."""
        blend = np.zeros((values.shape[1], self.estimates.shape[1]))
        threads.in_chunks("Predicting", _blend, len(blend), *self, values, blend, cost=200)
        return blend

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
def _blend(
    start: int,
    stop: int,
    tree: Tree,
    estimates: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    blend: np.ndarray,
) -> None:
    nodes, weights = np.empty(len(shares), dtype=np.int64), np.empty(len(shares))
    for row in range(start, stop):
        descend(0, tree, None, estimates, shares, values[:, row], nodes, weights, None, blend[row])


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
