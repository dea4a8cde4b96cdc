"""A k-d tree whose leaves are the distance's blocks."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import pack

MIXED = -1


class KdTree(NamedTuple):
    """A row's *place* is its position in `order`. A node's left child is the next node."""

    order: np.ndarray
    blocks: np.ndarray
    right: np.ndarray  # the right child, or ~block for a leaf
    column: np.ndarray  # the column that a node splits,
    cut: np.ndarray  # and the value at which its right child starts
    boxes: np.ndarray  # nodes × columns × (low, high); unbounded where a row has a gap


def build(points: np.ndarray) -> KdTree:
    n_nodes = 2 * -(-points.shape[1] // WIDTH) - 1
    order, right = np.arange(points.shape[1]), np.empty(n_nodes, dtype=np.int64)
    column, cut = np.zeros(n_nodes, dtype=np.int64), np.zeros(n_nodes)
    spans = np.empty((n_nodes, 2), dtype=np.int64)  # each node's first block and number of blocks
    spans[0] = 0, (n_nodes + 1) // 2
    arguments = points, order, right, column, cut, spans
    if n_nodes < 500:
        _split(0, n_nodes, *arguments)
    else:
        _split(0, 1, *arguments)
        halves = [(1, int(right[0])), (int(right[0]), n_nodes)]
        list(parallel.drain(lambda nodes: _split(*nodes, *arguments), halves))
    blocks = pack(points, order)
    return KdTree(order, blocks, right, column, cut, _boxes(blocks, right))


@kernel
def _split(
    start: int,
    stop: int,
    points: np.ndarray,
    order: np.ndarray,
    right: np.ndarray,
    column: np.ndarray,
    cut: np.ndarray,
    spans: np.ndarray,
) -> None:
    keys = np.empty(spans[start, 1] * WIDTH)
    for node in range(start, stop):
        block, n_blocks = spans[node, 0], spans[node, 1]
        if n_blocks == 1:
            right[node] = ~block
            continue
        half = n_blocks // 2
        right[node] = node + 2 * half
        spans[node + 1, 0], spans[node + 1, 1] = block, half
        spans[right[node], 0], spans[right[node], 1] = block + half, n_blocks - half
        rows = order[block * WIDTH : (block + n_blocks) * WIDTH]
        column[node] = _widest(points, rows)
        cells = points[column[node]]
        for i in range(len(rows)):
            keys[i] = np.inf if np.isnan(cells[rows[i]]) else cells[rows[i]]
        cut[node] = _select(keys, rows, half * WIDTH)


@kernel(inner=True)
def _widest(points: np.ndarray, rows: np.ndarray) -> int:
    """The column in which some pairs of these rows lie farthest apart."""
    widest, most = 0, -1.0
    step = len(rows) // 25
    for column in range(len(points)):
        total = 0.0
        for i in range(24):
            apart = abs(points[column, rows[i * step]] - points[column, rows[(i + 1) * step]])
            total += 0.0 if np.isnan(apart) else min(apart, 1.0)
        if total > most:
            widest, most = column, total
    return widest


@kernel(inner=True)
def _select(keys: np.ndarray, rows: np.ndarray, rank: int) -> float:
    """Move the `rank` smallest keys to the front, with their rows, and return the next key."""
    start, stop, state = 0, len(rows), 12345
    while stop - start > 1:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = keys[start + (state >> 4) % (stop - start)]
        middle = _partition(keys, rows, start, stop, pivot)
        if middle == start:  # nothing is smaller, so set the pivot's equals aside
            middle = _partition(keys, rows, start, stop, np.nextafter(pivot, np.inf))
            if rank < middle or middle == start:
                break
        start, stop = (start, middle) if rank < middle else (middle, stop)
    return keys[rank]


@kernel(inner=True)
def _partition(keys: np.ndarray, rows: np.ndarray, start: int, stop: int, pivot: float) -> int:
    # Unsigned indices need no check for a negative one. Always swapping needs no branch.
    middle = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[middle], rows[middle]
        keys[middle], rows[middle] = key, row
        middle += np.uint64(key < pivot)
    return np.intp(middle)  # type: ignore[return-value]


@kernel
def _boxes(blocks: np.ndarray, right: np.ndarray) -> np.ndarray:
    boxes = np.empty((len(right), blocks.shape[1], 2))
    for node in range(len(right) - 1, -1, -1):
        for column in range(blocks.shape[1]):
            low, high = np.inf, -np.inf
            if right[node] < 0:
                for cell in blocks[~right[node], column]:
                    low, high = min(low, cell), max(high, cell)
                    if np.isnan(cell):
                        low, high = -np.inf, np.inf
                        break
            else:
                for child in (node + 1, right[node]):
                    low, high = (
                        min(low, boxes[child, column, 0]),
                        max(high, boxes[child, column, 1]),
                    )
            boxes[node, column, 0], boxes[node, column, 1] = low, high
    return boxes


@kernel
def node_tags(right: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """For each node, the tag that all its places share, or `MIXED`."""
    shared = np.empty(len(right), dtype=np.int64)
    for node in range(len(right) - 1, -1, -1):
        if right[node] < 0:
            start = ~right[node] * WIDTH
            shared[node] = tags[start]
            for tag in tags[start : start + WIDTH]:
                if tag != tags[start]:
                    shared[node] = MIXED
        else:
            shared[node] = shared[node + 1] if shared[node + 1] == shared[right[node]] else MIXED
    return shared
