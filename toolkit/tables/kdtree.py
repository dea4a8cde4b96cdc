"""A k-d tree whose leaves are the distance's blocks."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.runtime.lanes import WIDTH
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
    _split(points, order, right, column, cut)
    blocks = pack(points, order)
    return KdTree(order, blocks, right, column, cut, _boxes(blocks, right))


@kernel
def _split(
    points: np.ndarray, order: np.ndarray, right: np.ndarray, column: np.ndarray, cut: np.ndarray
) -> None:
    keys = np.empty(len(order))
    n_blocks = np.empty(len(right), dtype=np.int64)
    n_blocks[0], block = (len(right) + 1) // 2, 0
    for node in range(len(right)):
        if n_blocks[node] == 1:
            right[node] = ~block
            block += 1
            continue
        half = n_blocks[node] // 2
        right[node] = node + 2 * half
        n_blocks[node + 1], n_blocks[right[node]] = half, n_blocks[node] - half
        rows = order[block * WIDTH : (block + n_blocks[node]) * WIDTH]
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
    middle = start
    for i in range(start, stop):  # swapping every time avoids a branch that cannot be predicted
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[middle], rows[middle]
        keys[middle], rows[middle] = key, row
        middle += key < pivot
    return middle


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
