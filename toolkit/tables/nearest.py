"""Exact nearest neighbours from a k-d tree, with no rows × rows matrix.

Each leaf of the tree is one block of `WIDTH` rows, and queries go down the tree a block at a time.
With few columns, most of the tree is skipped. With many, the search becomes a scan of all pairs
that stays in the processor's cache.

A row's *position* is its index in the tree's order, which is not its index in the table.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, pack, tied_up_to, to_block, to_box

# What a search finds besides the k nearest rows: nothing, the nearest row with another label than
# the query's, the nearest with the same label, or how many rows of each label are within a radius.
NOTHING, OTHER_LABEL, SAME_LABEL, COUNTS = range(4)

_MIXED = -1  # the label of a node whose rows differ in label


class KdTree(NamedTuple):
    """The nodes are numbered so that a node's left child is the next node."""

    order: np.ndarray  # the row at each position
    blocks: np.ndarray  # the points in that order
    right: np.ndarray  # each node's right child. A leaf has ~block, which is negative.
    column: np.ndarray  # the column that a node splits
    cut: np.ndarray  # the value at which its right child starts
    boxes: np.ndarray  # nodes × columns × (low, high), unbounded where a value is missing


class Rows(NamedTuple):
    """What is known about each row, besides its values."""

    groups: np.ndarray  # rows of one group are never neighbours
    ranks: np.ndarray  # these break ties
    labels: np.ndarray  # a class, or a component of a spanning tree

    def at(self, indices: np.ndarray) -> "Rows":
        return Rows(self.groups[indices], self.ranks[indices], self.labels[indices])


class Neighbors(NamedTuple):
    """Queries × (k + 1): the k nearest rows in order, and then the extra one."""

    distances: np.ndarray  # squared
    positions: np.ndarray  # -1 where no row was found within the distance
    counts: np.ndarray  # queries × labels, for `COUNTS`


@dataclass(frozen=True)
class Search:
    """The rows to search among. `rows` is in the tree's order."""

    tree: KdTree
    metric: Metric
    rows: Rows

    def with_labels(self, labels: np.ndarray) -> Self:
        return type(self)(self.tree, self.metric, self.rows._replace(labels=labels))

    def run(
        self,
        blocks: np.ndarray,
        queries: Rows,
        k: int = 0,
        extra: int = NOTHING,
        radius: np.ndarray | float = np.inf,
    ) -> Neighbors:
        """Find each query's k nearest rows, and the `extra` among those within a squared radius."""
        n = len(queries.labels)
        n_labels = self.rows.labels.max() + 1 if extra == COUNTS else 0
        found = Neighbors(
            distances=np.full((n, k + 1), np.inf),
            positions=np.full((n, k + 1), -1),
            counts=np.zeros((n, n_labels)),
        )
        found.distances[:, k] = -1 if extra == NOTHING else radius
        node_labels = _node_labels(self.tree.right, self.rows.labels)
        task = _Task(self.tree, self.metric, self.rows, node_labels, blocks, queries, extra, found)
        cost = search_cost(len(self.tree.order), self.metric)
        parallel.in_chunks("Finding neighbours", _search, n, task, cost=cost, multiple=WIDTH)
        return found

    def votes(self, points: np.ndarray, order: np.ndarray, queries: Rows, k: int) -> np.ndarray:
        """Points × labels: the proportions among the k nearest rows and any that tie with the k-th.

        Only the points in `order` are searched for. It should put similar ones together.
        """
        k = min(k, len(self.rows.labels))
        queries = queries.at(order)
        distances, positions, _ = self.run(pack(points, order), queries, k + 1)
        labels = np.append(self.rows.labels, -1)[positions[:, :k], None]
        votes = (labels == np.arange(self.rows.labels.max() + 1)).sum(axis=1)

        kth_distance = distances[:, k - 1]
        tied = np.flatnonzero(distances[:, k] <= tied_up_to.py_func(kth_distance))
        if len(tied):
            blocks = pack(points, order[tied])
            votes[tied] = self.run(blocks, queries.at(tied), 0, COUNTS, kth_distance[tied]).counts

        proportions = np.zeros((points.shape[1], votes.shape[1]))
        proportions[order] = votes / votes.sum(axis=1, keepdims=True)
        return proportions

    def votes_for_new(self, points: np.ndarray, k: int) -> np.ndarray:
        """The same for points that are not in the tree, and belong to none of its groups."""
        unknown = np.full(points.shape[1], -1)
        return self.votes(points, build_tree(points).order, Rows(unknown, unknown, unknown), k)


def search_cost(n_rows: int, metric: Metric) -> float:
    """The steps of one query. With fewer than 2 ** columns leaves, almost none is skipped."""
    n_columns = len(metric.caps)
    n_leaves = n_rows / WIDTH
    if metric.n_complete == n_columns:
        n_leaves = min(n_leaves, 2 ** min(n_columns, 40))
    steps_per_leaf = 2 * (metric.n_complete + 2 * (n_columns - metric.n_complete) + 5)
    return 300 + n_leaves * steps_per_leaf


# Searching the tree


class _Task(NamedTuple):
    tree: KdTree
    metric: Metric
    rows: Rows
    node_labels: np.ndarray
    blocks: np.ndarray  # of the queries
    queries: Rows
    extra: int
    found: Neighbors


@kernel
def _search(start: int, stop: int, task: _Task) -> None:
    scratch = np.empty((5, WIDTH))
    stack = np.empty(64, dtype=np.int64)
    for first in range(start, stop, WIDTH):
        _search_block(task, first, min(WIDTH, stop - first), scratch, stack)


@kernel(inner=True)
def _search_block(
    task: _Task, first: int, n_queries: int, scratch: np.ndarray, stack: np.ndarray
) -> None:
    """Take one block of queries through the tree, depth first. Sets of lanes are held as bits."""
    tree = task.tree
    queries = task.blocks[first // WIDTH]
    radius = scratch[0]  # a row within this can be among a query's k nearest
    extra_radius = scratch[1]  # a row within this can matter, if it has the right label
    query_labels = scratch[2]
    leaf_labels = scratch[3]
    distances = scratch[4]
    for lane in range(WIDTH):
        query = first + min(lane, n_queries - 1)
        radius[lane], extra_radius[lane] = _radii(task.found, query)
        query_labels[lane] = task.queries.labels[query]

    stack[0] = 0
    depth = 1
    while depth:
        depth -= 1
        node = stack[depth]

        # 1. Skip the node if its box is too far from every query.
        bound = to_box(queries, tree.boxes[node], task.metric)
        active = simd.bitmask(bound <= simd.load(extra_radius)) & ((1 << n_queries) - 1)
        if task.node_labels[node] != _MIXED:
            wanted = _label_qualifies(query_labels, task.node_labels[node], task.extra)
            active &= simd.bitmask(bound <= simd.load(radius)) | wanted
        if not active:
            continue

        # 2. At a split, go first to the side that a typical query is on.
        if tree.right[node] >= 0:
            middle = WIDTH // 2
            lane = middle if (active >> middle) & 1 else simd.first_set_bit(active)
            left_first = queries[tree.column[node], lane] < tree.cut[node]
            stack[depth + left_first] = node + 1
            stack[depth + 1 - left_first] = tree.right[node]
            depth += 2
            continue

        # 3. At a leaf, measure the distances, and offer each query the rows that are near enough.
        leaf = tree.blocks[~tree.right[node]]
        offset = ~tree.right[node] * WIDTH
        n_rows = min(WIDTH, len(tree.order) - offset)
        for row in range(n_rows):
            leaf_labels[row] = task.rows.labels[offset + row]
        while active:
            lane = simd.first_set_bit(active)
            active &= active - 1
            to_leaf = to_block(queries, lane, leaf, task.metric, True)
            near = simd.bitmask(to_leaf <= extra_radius[lane]) & ((1 << n_rows) - 1)
            if not near:
                continue
            simd.store(distances, to_leaf)
            wanted = _label_qualifies(leaf_labels, query_labels[lane], task.extra)
            near &= simd.bitmask(to_leaf <= radius[lane]) | wanted
            while near:
                row = simd.first_set_bit(near)
                near &= near - 1
                _offer(task, first + lane, offset + row, distances[row])
            radius[lane], extra_radius[lane] = _radii(task.found, first + lane)


@kernel(inner=True)
def _radii(found: Neighbors, query: int) -> tuple[float, float]:
    """How far away a row can be and still be among the k nearest, or matter at all."""
    k = found.distances.shape[1] - 1
    kth_distance = found.distances[query, k - 1] if k else -1.0
    return tied_up_to(kth_distance), tied_up_to(max(kth_distance, found.distances[query, k]))


@kernel(inner=True)
def _label_qualifies(labels: np.ndarray, label: float, extra: int) -> int:
    """The lanes whose label, compared with this one, is what `extra` asks for."""
    if extra == COUNTS:
        return -1  # every bit
    same = simd.bitmask(simd.load(labels) == label)
    return same if extra == SAME_LABEL else ~same


@kernel(inner=True)
def _offer(task: _Task, query: int, position: int, distance: float) -> None:
    """Record a row for a query, if it is nearer than those that were found before."""
    rows = task.rows
    if rows.groups[position] == task.queries.groups[query]:
        return
    distances = task.found.distances[query]
    positions = task.found.positions[query]
    rank = task.queries.ranks[query]
    k = len(positions) - 1

    # One step of insertion sort.
    slot = k
    while slot and _is_nearer(
        distance, position, distances[slot - 1], positions[slot - 1], rank, rows.ranks
    ):
        if slot < k:
            distances[slot] = distances[slot - 1]
            positions[slot] = positions[slot - 1]
        slot -= 1
    if slot < k:
        distances[slot] = distance
        positions[slot] = position

    label = rows.labels[position]
    if task.extra == COUNTS:
        task.found.counts[query, label] += distance <= tied_up_to(distances[k])
        return
    qualifies = (label == task.queries.labels[query]) == (task.extra == SAME_LABEL)
    if qualifies and _is_nearer(distance, position, distances[k], positions[k], rank, rows.ranks):
        distances[k] = distance
        positions[k] = position


@kernel(inner=True)
def _is_nearer(
    distance: float, position: int, other_distance: float, other: int, rank: int, ranks: np.ndarray
) -> bool:
    """Whether one row is nearer than another to the query that has this rank."""
    if distance > tied_up_to(other_distance):
        return False
    if other < 0 or tied_up_to(distance) < other_distance:
        return True
    return tie_order(rank, ranks[position]) < tie_order(rank, ranks[other])


@kernel(inner=True)
def tie_order(rank: int, other: int) -> int:
    """A key that orders equally long links. Identical rows form a chain, in the order of rank."""
    return (abs(rank - other) << 31) + min(rank, other)


@kernel
def _node_labels(right: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each node, the label that all its rows have, or `_MIXED`."""
    common = np.empty(len(right), dtype=np.int64)
    for node in range(len(right) - 1, -1, -1):
        if right[node] < 0:
            start = ~right[node] * WIDTH
            common[node] = labels[start]
            for label in labels[start : start + WIDTH]:
                if label != labels[start]:
                    common[node] = _MIXED
        elif common[node + 1] == common[right[node]]:
            common[node] = common[node + 1]
        else:
            common[node] = _MIXED
    return common


# Building the tree


class _Nodes(NamedTuple):
    right: np.ndarray
    column: np.ndarray
    cut: np.ndarray
    first_block: np.ndarray
    n_blocks: np.ndarray


def build_tree(points: np.ndarray) -> KdTree:
    """Halve the points (columns × rows) along a wide column, until each part is one block."""
    n_blocks = (points.shape[1] + WIDTH - 1) // WIDTH
    n_nodes = 2 * n_blocks - 1
    order = np.arange(points.shape[1])
    nodes = _Nodes(
        right=np.empty(n_nodes, dtype=np.int64),
        column=np.zeros(n_nodes, dtype=np.int64),
        cut=np.zeros(n_nodes),
        first_block=np.zeros(n_nodes, dtype=np.int64),
        n_blocks=np.full(n_nodes, n_blocks),
    )

    def split(span: tuple[int, int]) -> None:
        _split_nodes(*span, points, order, nodes)

    if n_nodes < 500:
        split((0, n_nodes))
    else:  # the two halves of a large tree are built at the same time
        split((0, 1))
        right = int(nodes.right[0])
        list(parallel.drain(split, [(1, right), (right, n_nodes)]))
    blocks = pack(points, order)
    return KdTree(order, blocks, nodes.right, nodes.column, nodes.cut, _boxes(blocks, nodes.right))


@kernel
def _split_nodes(
    start: int, stop: int, points: np.ndarray, order: np.ndarray, nodes: _Nodes
) -> None:
    keys = np.empty(nodes.n_blocks[start] * WIDTH)
    for node in range(start, stop):
        first = nodes.first_block[node]
        n_blocks = nodes.n_blocks[node]
        if n_blocks == 1:
            nodes.right[node] = ~first
            continue
        half = n_blocks // 2
        left = node + 1
        right = node + 2 * half
        nodes.right[node] = right
        nodes.first_block[left] = first
        nodes.n_blocks[left] = half
        nodes.first_block[right] = first + half
        nodes.n_blocks[right] = n_blocks - half

        rows = order[first * WIDTH : (first + n_blocks) * WIDTH]
        nodes.column[node] = _widest_column(points, rows)
        values = points[nodes.column[node]]
        for i in range(len(rows)):
            keys[i] = np.inf if np.isnan(values[rows[i]]) else values[rows[i]]
        nodes.cut[node] = _quickselect(keys, rows, half * WIDTH)


@kernel(inner=True)
def _widest_column(points: np.ndarray, rows: np.ndarray) -> int:
    """The column in which 24 pairs of these rows differ most."""
    widest = 0
    largest_total = -1.0
    step = len(rows) // 25
    for column in range(len(points)):
        total = 0.0
        for i in range(24):
            difference = abs(points[column, rows[i * step]] - points[column, rows[(i + 1) * step]])
            total += 0.0 if np.isnan(difference) else min(difference, 1.0)
        if total > largest_total:
            widest = column
            largest_total = total
    return widest


@kernel(inner=True)
def _quickselect(keys: np.ndarray, rows: np.ndarray, n_smallest: int) -> float:
    """Move the smallest keys to the front, with their rows, and return the next key."""
    start = 0
    stop = len(rows)
    state = 12345  # of a linear congruential generator, which chooses the pivots
    while stop - start > 1:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = keys[start + (state >> 4) % (stop - start)]
        middle = _partition(keys, rows, start, stop, pivot)
        if middle == start:  # nothing is smaller, so set aside the keys that equal the pivot
            middle = _partition(keys, rows, start, stop, np.nextafter(pivot, np.inf))
            if n_smallest < middle or middle == start:
                break
        if n_smallest < middle:
            stop = middle
        else:
            start = middle
    return keys[n_smallest]


@kernel(inner=True)
def _partition(keys: np.ndarray, rows: np.ndarray, start: int, stop: int, pivot: float) -> int:
    """Move the keys below the pivot to the front, and return where the others start."""
    # Unsigned indices need no check for a negative one, and always swapping needs no branch.
    middle = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        key = keys[i]
        keys[i], keys[middle] = keys[middle], key
        rows[i], rows[middle] = rows[middle], rows[i]
        middle += np.uint64(key < pivot)
    return np.intp(middle)  # type: ignore[return-value]


@kernel
def _boxes(blocks: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each node's bounding box, from the leaves up."""
    boxes = np.empty((len(right), blocks.shape[1], 2))
    for node in range(len(right) - 1, -1, -1):
        for column in range(blocks.shape[1]):
            low, high = np.inf, -np.inf
            if right[node] < 0:
                for value in blocks[~right[node], column]:
                    low = min(low, value)
                    high = max(high, value)
                    if np.isnan(value):
                        low, high = -np.inf, np.inf
                        break
            else:
                for child in (node + 1, right[node]):
                    low = min(low, boxes[child, column, 0])
                    high = max(high, boxes[child, column, 1])
            boxes[node, column, 0] = low
            boxes[node, column, 1] = high
    return boxes
