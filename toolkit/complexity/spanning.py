"""The exact minimum spanning tree, by Borůvka's method.

Each round joins every part of the tree to its nearest other part. A row's list of nearest
neighbours nearly always holds its shortest link out; only rows whose list has run out, and that
might still hold their part's shortest link, are searched for again.
"""

from collections.abc import Callable

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.tables.distance import tied_up_to
from toolkit.tables.nearest import tie_order


def spanning_tree(
    distances: np.ndarray,
    places: np.ndarray,
    ranks: np.ndarray,
    nearest_outside: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """The n - 1 edges, as pairs of places, from each row's nearest neighbours (n × k).

    `nearest_outside(rows, parts, within)` searches for the rows' nearest in any other part.
    """
    n = len(ranks)
    parts, edges, n_edges = np.arange(n), np.empty((n - 1, 2), dtype=np.int64), 0
    # Each row's shortest link out of its part. With no target, its length is a bound from below.
    target, length = places[:, 0].copy(), distances[:, 0].copy()
    cursor = np.zeros(n, dtype=np.int64)
    while n_edges < n - 1:
        _advance(distances, places, parts, cursor, target, length)
        leader, shortest = _leaders(parts, target, length, ranks)
        within = shortest[parts]
        doubtful = (target < 0) & (length <= tied_up_to.py_func(within))
        if doubtful.any():
            # The largest part need not search: the others will find it.
            largest = np.bincount(parts).argmax()
            rows = np.flatnonzero(doubtful & (parts != largest))
            if len(rows):
                length[rows], target[rows] = nearest_outside(rows, parts, within[rows])
                leader, _ = _leaders(parts, target, length, ranks)
            leader[largest] = -1
        n_edges = _join(parts, leader, target, edges, n_edges)
    return edges


@kernel
def _advance(
    distances: np.ndarray,
    places: np.ndarray,
    parts: np.ndarray,
    cursor: np.ndarray,
    target: np.ndarray,
    length: np.ndarray,
) -> None:
    for row in range(len(parts)):
        while target[row] >= 0 and parts[target[row]] == parts[row]:
            cursor[row] += 1
            if cursor[row] < places.shape[1]:
                target[row], length[row] = places[row, cursor[row]], distances[row, cursor[row]]
            else:
                target[row] = -1


@kernel
def _leaders(
    parts: np.ndarray, target: np.ndarray, length: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each part, the row with the shortest known link out, and that link's length."""
    leader, shortest = np.full(len(parts), -1), np.full(len(parts), np.inf)
    for row in range(len(parts)):
        part, rival = parts[row], leader[parts[row]]
        if target[row] < 0 or length[row] > tied_up_to(shortest[part]):
            continue
        if tied_up_to(length[row]) < shortest[part] or tie_order(
            ranks[row], ranks[target[row]]
        ) < tie_order(ranks[rival], ranks[target[rival]]):
            leader[part], shortest[part] = row, length[row]
    return leader, shortest


@kernel
def _join(
    parts: np.ndarray, leader: np.ndarray, target: np.ndarray, edges: np.ndarray, n_edges: int
) -> int:
    for row in leader:
        if row >= 0:
            one, other = _root(parts, row), _root(parts, target[row])
            if one != other:
                parts[max(one, other)] = min(one, other)
                edges[n_edges, 0], edges[n_edges, 1] = row, target[row]
                n_edges += 1
    for row in range(len(parts)):  # a row's parent comes before it, so one pass finds every root
        parts[row] = parts[parts[row]]
    return n_edges


@kernel(inner=True)
def _root(parts: np.ndarray, row: int) -> int:
    while parts[row] != row:
        parts[row] = parts[parts[row]]
        row = parts[row]
    return row
