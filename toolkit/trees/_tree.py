"""The data structures that all the models share: a tree and its conditions.

A table is an array of columns × rows, in which a level is its code, an unseen level is -1 and a
missing value is NaN. Model files store `Tree` and `Condition` under their fields' names.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Column

TOLERANCE = 1e-6  # gains and weights that differ by less are equal, as in J48
LEAF = -1  # the column of a node that tests none
MISSING = -1  # the branch of a row whose value is missing


class Tree(NamedTuple):
    """A tree as arrays with an element for each node.

    Node 0 is the root. A node's children are consecutive, and come after it.
    """

    column: np.ndarray  # the column that a node tests, or LEAF
    threshold: np.ndarray  # NaN where the column is nominal
    first_child: np.ndarray
    n_children: np.ndarray
    counts: np.ndarray  # nodes × classes: the weight of the training rows that reach a node
    groups: np.ndarray  # nodes × levels: each level's branch. It is empty without grouping.

    @classmethod
    def allocate(cls, n_nodes: int, n_classes: int, n_grouped_levels: int) -> Self:
        """Make room for a tree. `make_leaf` must then be called on each node that is used."""
        return cls(
            column=np.empty(n_nodes, dtype=np.int64),
            threshold=np.empty(n_nodes),
            first_child=np.empty(n_nodes, dtype=np.int64),
            n_children=np.empty(n_nodes, dtype=np.int64),
            counts=np.empty((n_nodes, n_classes)),
            groups=np.empty((n_nodes, n_grouped_levels), dtype=np.int32),
        )

    @classmethod
    def concatenate(cls, trees: Iterable["Tree"]) -> Self:
        """Put several trees' nodes one after another, without renumbering their children."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))

    def children(self, node: int) -> range:
        first = self.first_child[node]
        return range(first, first + self.n_children[node])

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent. A root is its own parent."""
        n_children = np.where(self.column == LEAF, 0, self.n_children)
        n_earlier = n_children.cumsum() - n_children
        children = np.repeat(self.first_child - n_earlier, n_children) + np.arange(n_children.sum())
        parents = np.arange(len(self.column))
        parents[children] = np.repeat(parents, n_children)
        return parents


@kernel(inner=True)
def make_leaf(tree: Tree, node: int) -> None:
    """Start a new node, which tests nothing and has no rows yet."""
    tree.column[node] = LEAF
    tree.threshold[node] = 0.0
    tree.first_child[node] = 0
    tree.n_children[node] = 0
    tree.counts[node, :] = 0.0
    tree.groups[node, :] = 0


def compact(tree: Tree) -> Tree:
    """Drop the nodes that can no longer be reached, and number the rest breadth first."""
    n_children = np.where(tree.column == LEAF, 0, tree.n_children)
    kept = _breadth_first(tree.first_child, n_children)
    n_children = n_children[kept]
    first_child = 1 + np.cumsum(n_children) - n_children
    tree = Tree(*(array[kept] for array in tree))
    return tree._replace(first_child=first_child, n_children=n_children)


@kernel
def _breadth_first(first_child: np.ndarray, n_children: np.ndarray) -> np.ndarray:
    queue = np.empty(len(first_child), dtype=np.int64)
    queue[0] = 0
    n_queued = 1
    n_visited = 0
    while n_visited < n_queued:
        node = queue[n_visited]
        for branch in range(n_children[node]):
            queue[n_queued] = first_child[node] + branch
            n_queued += 1
        n_visited += 1
    return queue[:n_queued]


@kernel(inner=True)
def total(weights: np.ndarray) -> float:
    """The sum of an array. This compiles much faster than numba's own."""
    result = 0.0
    for i in range(len(weights)):
        result += weights[i]
    return result


@kernel(inner=True)
def leaf_errors(counts: np.ndarray) -> float:
    """The weight that a leaf misclassifies, which is all that is outside its largest class."""
    largest = 0.0
    for label in range(len(counts)):
        largest = max(largest, counts[label])
    return total(counts) - largest


# Tests and conditions


@kernel(inner=True)
def plus_rounding_error(value: float) -> float:
    """The largest number that still counts as equal to a value, on any scale."""
    return value + 1e-14 * abs(value)


@kernel(inner=True)
def exceeds(value: float, other: float) -> bool:
    """Compare two numbers so that 0.1 + 0.2 does not exceed 0.3."""
    return value > plus_rounding_error(other)


@kernel(inner=True)
def branch_for(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    """The branch that a value takes at a node, or MISSING for a missing value or unseen level."""
    # These are sums and products, since an `if` on the value would be slow.
    if not np.isnan(threshold):
        return int(exceeds(value, threshold)) + MISSING * int(np.isnan(value))
    is_level = int(value >= 0)
    level = int(value if value >= 0 else 0.0)
    branch = groups[node, np.uint32(level)] if groups.shape[1] else level
    return branch * is_level + MISSING * (1 - is_level)


class Condition(NamedTuple):
    """What a row must satisfy to take one branch."""

    column: int
    levels: tuple[int, ...] | None  # None where the column is compared with a threshold
    threshold: float = 0.0
    above: bool = False

    @classmethod
    def of_branch(cls, tree: Tree, parent: int, child: int, columns: Sequence[Column]) -> Self:
        column = int(tree.column[parent])
        branch = int(child - tree.first_child[parent])
        if not np.isnan(tree.threshold[parent]):
            return cls(column, None, float(tree.threshold[parent]), above=branch == 1)
        if not tree.groups.shape[1]:
            return cls(column, (branch,))
        branches = tree.groups[parent, : len(columns[column].levels)]
        return cls(column, tuple(np.flatnonzero(branches == branch).tolist()))

    def edges(self) -> list[float]:
        """The values just above which the condition can change between true and false."""
        if self.levels is None:
            return [plus_rounding_error.py_func(self.threshold)]
        return [edge for level in self.levels for edge in (level - 0.5, level)]

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Tell which values satisfy the condition. A missing value never does."""
        if self.levels is None:
            (edge,) = self.edges()
            return values > edge if self.above else values <= edge
        if len(self.levels) == 1:
            return values == self.levels[0]
        return np.isin(values, self.levels)

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.column]
        if self.levels is None:
            sign = ">" if self.above else "<="
            return f"{column.name} {sign} {value_text(column, self.threshold)}"
        levels = [str(column.levels[level]) for level in self.levels]
        if column.binned:
            return f"{column.name} {levels[0]}"
        if len(levels) == 1:
            return f"{column.name} = {levels[0]}"
        return f"{column.name} in {{{', '.join(levels)}}}"


def value_text(column: Column, value: float) -> str:
    """Write an encoded value in the user's terms, with all its significant digits."""
    return f"{value:.15g}" if column.kind == "number" else str(column.decode(value))


def merge_conditions(path: Iterable[Condition]) -> list[Condition]:
    """Keep only the strictest condition of a path for each column and direction."""
    kept: dict[tuple[int, bool], Condition] = {}
    for condition in path:
        key = (condition.column, condition.above)
        earlier = kept.get(key)
        if earlier is None:
            kept[key] = condition
        elif condition.levels:
            shared = tuple(sorted(set(condition.levels) & set(earlier.levels or ())))
            kept[key] = condition._replace(levels=shared or condition.levels)
        else:
            strictest = max if condition.above else min
            threshold = strictest(earlier.threshold, condition.threshold)
            kept[key] = condition._replace(threshold=threshold)
    return list(kept.values())
