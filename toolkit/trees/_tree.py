"""A tree as flat arrays, the conditions on its branches, and the training data that it reads."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import one_a_row

TINY = 1e-6  # gains and weights closer than this are equal, as in J48
LEAF = GAP = -1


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


class Condition(NamedTuple):
    column: int
    levels: tuple[int, ...] | None  # of a nominal column; or else
    threshold: float = 0.0
    above: bool = False

    @classmethod
    def into(cls, tree: Tree, parent: int, child: int, columns: Sequence[Column]) -> "Condition":
        column, branch = int(tree.column[parent]), int(child - tree.first_child[parent])
        if not np.isnan(tree.threshold[parent]):
            return cls(column, None, float(tree.threshold[parent]), bool(branch))
        if not tree.groups.shape[1]:
            return cls(column, (branch,))
        groups = tree.groups[parent, : len(columns[column].levels)]
        return cls(column, tuple(np.flatnonzero(groups == branch).tolist()))

    def edges(self) -> list[float]:
        """Whether it holds can change only just above these values."""
        if self.levels is None:
            return [limit_of.py_func(self.threshold)]
        return [edge for level in self.levels for edge in (level - 0.5, level)]

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """A gap meets no condition."""
        if self.levels is not None:
            return cells == self.levels[0] if len(self.levels) == 1 else np.isin(cells, self.levels)
        (limit,) = self.edges()
        return cells > limit if self.above else cells <= limit

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.column]
        if self.levels is None:
            return (
                f"{column.name} {'>' if self.above else '<='} {value_text(column, self.threshold)}"
            )
        levels = [str(column.levels[level]) for level in self.levels]
        if column.binned:
            return f"{column.name} {levels[0]}"
        return f"{column.name} " + (
            f"in {{{', '.join(levels)}}}" if levels[1:] else f"= {levels[0]}"
        )


def value_text(column: Column, value: float) -> str:
    """An encoded value in the user's terms, with every digit that counts."""
    return f"{value:.15g}" if column.kind == "number" else str(column.decode(value))


def tightest(path: Iterable[Condition]) -> list[Condition]:
    """A path's conditions, with one for each column and side."""
    kept: dict[tuple[int, bool], Condition] = {}
    for condition in path:
        key = condition.column, condition.above
        if condition.levels and key in kept:
            shared = set(condition.levels) & set(kept[key].levels or ())
            condition = condition._replace(levels=tuple(sorted(shared)) or condition.levels)
        elif key in kept and (condition.threshold < kept[key].threshold) == condition.above:
            continue
        kept[key] = condition
    return list(kept.values())


# An entry packs a row's rank in one column, its class and its number into 63 bits, so that a scan
# reads memory in order.
_ROW_BITS, _CLASS_BITS = 26, 11
MOST_ROWS, MOST_CLASSES = (1 << _ROW_BITS) - 1, 1 << _CLASS_BITS
UNRANKED = MOST_ROWS  # the rank of a gap


class Training(NamedTuple):
    values: np.ndarray  # columns × rows
    n_levels: np.ndarray  # 0 for a column that is cut at a threshold
    slots: np.ndarray  # such a column's place in `entries`, or else -1
    entries: np.ndarray  # slots × rows, sorted, gaps last
    classes: np.ndarray
    n_classes: int
    xlogx: np.ndarray  # x ln x for the whole numbers up to the number of rows


@kernel(inner=True)
def row_of(entry: int) -> int:
    return entry & MOST_ROWS


@kernel(inner=True)
def class_of(entry: int) -> int:
    return (entry >> _ROW_BITS) & (MOST_CLASSES - 1)


@kernel(inner=True)
def rank_of(entry: int) -> int:
    """The place, in the whole sorted column, of the last row with this value."""
    return entry >> (_ROW_BITS + _CLASS_BITS)


def prepare(
    columns: Sequence[Column], values: np.ndarray, classes: np.ndarray, n_classes: int
) -> Training:
    n = values.shape[1]
    if n > MOST_ROWS or n_classes > MOST_CLASSES:
        raise ValueError(
            f"A tree takes at most {MOST_ROWS:,} rows and {MOST_CLASSES:,} classes, and this "
            f"table has {n:,} and {n_classes:,}. Take a sample, or merge classes."
        )
    n_levels = np.array([len(c.levels) if c.kind == "nominal" else 0 for c in columns])
    numeric = np.flatnonzero(n_levels == 0)
    task = f"A tree on {n:,} rows by {len(columns):,} columns"
    check_memory(task, n * (32 * len(numeric) + 80), "Take a sample of the rows.")
    entries = np.empty((len(numeric), n), dtype=np.int64)

    def sort(start: int, stop: int) -> None:
        cells = np.fmin(values[numeric[start:stop]], np.inf)  # NumPy sorts NaN slowly
        _pack(cells, np.argsort(cells, axis=1), classes, entries[start:stop])

    parallel.in_chunks("Sorting", sort, len(numeric), cost=15 * n)
    slots = np.where(n_levels == 0, np.cumsum(n_levels == 0) - 1, -1)
    whole = np.arange(n + 1.0)
    xlogx = whole * np.log(np.maximum(whole, 1))
    return Training(values, n_levels, slots, entries, classes, n_classes, xlogx)


@kernel
def _pack(cells: np.ndarray, order: np.ndarray, classes: np.ndarray, entries: np.ndarray) -> None:
    for slot in range(len(cells)):
        rank, above = UNRANKED, np.inf
        for place in range(cells.shape[1] - 1, -1, -1):
            row = order[slot, place]
            if exceeds(above, cells[slot, row]):
                rank = place
            above = cells[slot, row]
            entries[slot, place] = (((rank << _CLASS_BITS) | classes[row]) << _ROW_BITS) | row


@kernel(inner=True)
def threshold_at(data: Training, column: int, entries: np.ndarray, cut: int) -> float:
    """The largest value in the whole table that is not above the midpoint of a node's cut."""
    low, high = rank_of(entries[cut - 1]), rank_of(entries[cut])
    cells, entries = data.values[column], data.entries[data.slots[column]]
    below, above = cells[row_of(entries[low])], cells[row_of(entries[high])]
    midpoint = below + (above - below) * (0.5 + 1e-9)
    while high - low > 1:
        middle = (low + high) // 2
        if cells[row_of(entries[rank_of(entries[middle])])] <= midpoint:
            low = middle
        else:
            high = middle
    return shortened(cells[row_of(entries[low])], cells[row_of(entries[high])])


@kernel
def shortened(value: float, following: float) -> float:
    """Rounded up to six decimals, or six digits, so that a printed tree is the tree itself."""
    scale = 10.0 ** max(6.0, 5 - np.floor(np.log10(abs(value))))
    short = np.rint(value * scale)
    short = (short + exceeds(value, short / scale)) / scale
    return short if exceeds(following, short) and not exceeds(value, short) else value


def row_weights(sample_weight: Any, frame: pd.DataFrame) -> np.ndarray:
    """A weight counts as that many rows. Weights that average under 1 are scaled up to do so."""
    if sample_weight is None:
        return np.ones(len(frame))
    weights = one_a_row("sample_weight", sample_weight, frame).to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return weights / min(weights[weights > 0].mean(), 1)
