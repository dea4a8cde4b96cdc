"""The data structures that all the models share: a tree, its conditions and its training data.

A table is an array of columns × rows, in which a level is its code, an unseen level is -1 and a
missing value is NaN. Model files store `Tree` and `Condition` under their fields' names.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike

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
        """Make room for a tree. Memory that is never written to costs nothing."""
        return cls(
            column=np.zeros(n_nodes, dtype=np.int64),
            threshold=np.zeros(n_nodes),
            first_child=np.zeros(n_nodes, dtype=np.int64),
            n_children=np.zeros(n_nodes, dtype=np.int64),
            counts=np.zeros((n_nodes, n_classes)),
            groups=np.zeros((n_nodes, n_grouped_levels), dtype=np.int32),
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
    if np.isnan(value):
        return MISSING
    if not np.isnan(threshold):
        return int(exceeds(value, threshold))
    if groups.shape[1] and value >= 0:
        return groups[node, int(value)]
    return int(value)  # the code of an unseen level equals MISSING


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


# Training data
#
# Each numeric column is sorted once, into records. A record packs a row's rank in that column, its
# class and its number into one integer, so the search for a threshold reads memory in order.

_ROW_BITS = 26
_CLASS_BITS = 11
MAX_ROWS = (1 << _ROW_BITS) - 1
MAX_CLASSES = 1 << _CLASS_BITS
MISSING_RANK = MAX_ROWS


class TrainingData(NamedTuple):
    """A training table as the kernels read it."""

    values: np.ndarray  # columns × rows
    n_levels: np.ndarray  # by column, and 0 for a numeric or ordered one
    sorted_index: np.ndarray  # by numeric column: its index in `records`
    records: np.ndarray  # numeric columns × rows, sorted by value with missing values last
    classes: np.ndarray
    n_classes: int
    xlogx: np.ndarray  # x ln x for the whole numbers up to the number of rows

    @classmethod
    def presort(
        cls, columns: Sequence[Column], values: np.ndarray, classes: np.ndarray, n_classes: int
    ) -> Self:
        n_rows = values.shape[1]
        if n_rows > MAX_ROWS or n_classes > MAX_CLASSES:
            raise ValueError(
                f"A tree takes at most {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes, and this "
                f"table has {n_rows:,} and {n_classes:,}. Take a sample, or merge classes."
            )
        n_levels = np.array([len(c.levels) if c.kind == "nominal" else 0 for c in columns])
        numeric = np.flatnonzero(n_levels == 0)
        sorted_index = np.full(len(columns), -1)
        sorted_index[numeric] = np.arange(len(numeric))
        records = np.empty((len(numeric), n_rows), dtype=np.int64)

        def sort(start: int, stop: int) -> None:
            block = np.fmin(values[numeric[start:stop]], np.inf)  # NumPy sorts NaN slowly
            _pack_records(block, np.argsort(block, axis=1), classes, records[start:stop])

        parallel.in_chunks("Sorting", sort, len(numeric), cost=15 * n_rows)
        whole_numbers = np.arange(n_rows + 1.0)
        xlogx = whole_numbers * np.log(np.maximum(whole_numbers, 1))
        return cls(values, n_levels, sorted_index, records, classes, n_classes, xlogx)


@kernel
def _pack_records(
    values: np.ndarray, order: np.ndarray, classes: np.ndarray, records: np.ndarray
) -> None:
    for column in range(len(values)):
        rank = MISSING_RANK
        next_value = np.inf
        for position in range(values.shape[1] - 1, -1, -1):
            row = order[column, position]
            if exceeds(next_value, values[column, row]):
                rank = position
            next_value = values[column, row]
            records[column, position] = (((rank << _CLASS_BITS) | classes[row]) << _ROW_BITS) | row


@kernel(inner=True)
def row_of(record: int) -> int:
    return record & MAX_ROWS


@kernel(inner=True)
def class_of(record: int) -> int:
    return (record >> _ROW_BITS) & (MAX_CLASSES - 1)


@kernel(inner=True)
def rank_of(record: int) -> int:
    """The position, in the whole sorted column, of the last row with this record's value."""
    return record >> (_ROW_BITS + _CLASS_BITS)


@kernel(inner=True)
def threshold_at(data: TrainingData, column: int, node_records: np.ndarray, cut: int) -> float:
    """C4.5's threshold: the largest value in the whole table not above the midpoint of a cut."""
    values = data.values[column]
    records = data.records[data.sorted_index[column]]
    low = rank_of(node_records[cut - 1])
    high = rank_of(node_records[cut])
    below = values[row_of(records[low])]
    above = values[row_of(records[high])]
    midpoint = below + (above - below) * (0.5 + 1e-9)
    while high - low > 1:  # binary search
        middle = (low + high) // 2
        if values[row_of(records[rank_of(records[middle])])] <= midpoint:
            low = middle
        else:
            high = middle
    return round_threshold(values[row_of(records[low])], values[row_of(records[high])])


@kernel(inner=True)
def round_threshold(value: float, next_value: float) -> float:
    """Round up to six decimals or six digits, if that stays below the next training value.

    A printed tree then has exactly the thresholds that it predicts with.
    """
    scale = 10.0 ** max(6.0, 5 - np.floor(np.log10(abs(value))))
    digits = np.rint(value * scale)
    if exceeds(value, digits / scale):
        digits += 1
    rounded = digits / scale + 0.0  # adding 0.0 turns -0.0 into 0.0
    if exceeds(next_value, rounded) and not exceeds(value, rounded):
        return rounded
    return value


def row_weights(sample_weight: ColumnLike | None, frame: pd.DataFrame) -> np.ndarray:
    """Check the weights. Each counts as that many rows, so an average under 1 is scaled up to 1."""
    if sample_weight is None:
        return np.ones(len(frame))
    weights = one_a_row("sample_weight", sample_weight, frame).to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return weights / min(weights[weights > 0].mean(), 1)


# Sending training rows down a tree


class NodeRows(NamedTuple):
    """The training rows that reach a node."""

    number: int
    rows: np.ndarray
    weights: np.ndarray


class Partition(NamedTuple):
    """A node's rows, divided among its branches."""

    rows: np.ndarray  # those of the first branch, then those of the second, and so on
    weights: np.ndarray
    starts: np.ndarray  # where each branch's rows start, followed by where the last one's end
    branches: np.ndarray  # for each of the node's own rows: its branch, or MISSING
    fractions: np.ndarray  # by branch: its fraction of the weight whose value is known


@kernel(inner=True, allocates=True)
def partition(
    tree: Tree, node: NodeRows, values: np.ndarray, classes: np.ndarray, counts: np.ndarray
) -> Partition:
    """Divide a node's rows by their `values` in its column, and add them to the branches' counts.

    A row with a missing value goes down every branch, with that branch's fraction of its weight.
    """
    branches = np.empty(len(node.rows), dtype=np.int64)
    fractions = np.empty(len(counts))
    ends = np.empty(len(counts) + 1, dtype=np.int64)
    _count_branches(tree, node, values, classes, counts, branches, fractions, ends)
    size = ends[len(counts)]
    parts = Partition(np.empty(size, dtype=np.int64), np.empty(size), ends, branches, fractions)
    _fill_branches(node, parts)
    return parts


@kernel(inner=True)
def _count_branches(
    tree: Tree,
    node: NodeRows,
    values: np.ndarray,
    classes: np.ndarray,
    counts: np.ndarray,
    branches: np.ndarray,
    fractions: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill the last four arrays. `ends` says where each branch's rows will end."""
    rows, weights = node.rows, node.weights
    threshold = tree.threshold[node.number]
    for i in range(len(rows)):
        branches[i] = branch_for(values[rows[i]], threshold, tree.groups, node.number)

    ends[:] = 0
    n_missing = 0
    for i in range(len(rows)):
        if branches[i] == MISSING:
            n_missing += 1
        else:
            ends[branches[i]] += 1
            counts[branches[i], classes[rows[i]]] += weights[i]

    known_weight = 0.0
    for branch in range(len(counts)):
        known_weight += total(counts[branch])
    for branch in range(len(counts)):
        fraction = 1 / len(counts)
        if known_weight > TOLERANCE:
            fraction = total(counts[branch]) / known_weight
        fractions[branch] = 0.0
        if fraction > TOLERANCE:
            fractions[branch] = fraction
            ends[branch] += n_missing
        ends[branch + 1] += ends[branch]

    if n_missing:
        for i in range(len(rows)):
            if branches[i] == MISSING:
                for branch in range(len(counts)):
                    counts[branch, classes[rows[i]]] += weights[i] * fractions[branch]


@kernel(inner=True)
def _fill_branches(node: NodeRows, parts: Partition) -> None:
    """Fill each branch from its end, as counting sort does, which turns the ends into starts."""
    for i in range(len(node.rows) - 1, -1, -1):
        branch = parts.branches[i]
        if branch != MISSING:
            position = np.uint64(parts.starts[np.uint32(branch)] - 1)  # unsigned indices are faster
            parts.rows[position] = node.rows[i]
            parts.weights[position] = node.weights[i]
            parts.starts[np.uint32(branch)] = position
            continue
        for branch in range(len(parts.fractions)):
            if parts.fractions[branch]:
                position = np.uint64(parts.starts[branch] - 1)
                parts.rows[position] = node.rows[i]
                parts.weights[position] = node.weights[i] * parts.fractions[branch]
                parts.starts[branch] = position


@kernel
def recount(
    tree: Tree, values: np.ndarray, classes: np.ndarray, weights: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Count the rows into a tree again, and return each node's weighted sum of `targets`."""
    sums = np.zeros(len(tree.column))
    tree.counts[:] = 0.0
    for row in range(len(weights)):
        tree.counts[0, classes[row]] += weights[row]
    stack = [NodeRows(0, np.arange(len(weights)), weights)]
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
            part = slice(parts.starts[branch], parts.starts[branch + 1])
            stack.append(NodeRows(first + branch, parts.rows[part], parts.weights[part]))
    return sums
