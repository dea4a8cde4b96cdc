"""Points laid out so that distances and means with gaps are both plain sums of products.

A point holds its coordinates (0 at a gap), a 0/1 for each column that has gaps, a 1, and its
squared length. Its product with a centre's `terms` is their squared distance on the known columns,
and a weighted sum of points holds both the totals and the weights that a mean needs.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from toolkit.runtime import lanes
from toolkit.runtime.compiling import kernel
from toolkit.runtime.lanes import WIDTH
from toolkit.runtime.threads import in_chunks


class Blocks(NamedTuple):
    cells: np.ndarray  # blocks × entries × WIDTH. Spare lanes are 0.
    flags: np.ndarray  # for each coordinate, the entry that says whether it is known
    known: np.ndarray  # the share of the columns that each row has

    @classmethod
    def of(cls, points: np.ndarray, sources: np.ndarray) -> Self:
        """`sources` numbers the column behind each coordinate."""
        (size, n), flags = points.shape, np.full(len(points), -2)
        gappy = np.isnan(points.sum(axis=1))
        _, first, which = np.unique(sources[gappy], return_index=True, return_inverse=True)
        flags[gappy] = size + which
        shape = -(-n // WIDTH), size + len(first) + 2, WIDTH
        room = np.empty(math.prod(shape) + 8)  # to start on a cache line, which loads faster
        cells = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(shape)
        flags %= cells.shape[1]
        in_chunks("Points", _fill, len(cells), points, flags, cells, cost=2 * cells[0].size)
        lacking = np.isnan(points[np.flatnonzero(gappy)[first]]).sum(axis=0)
        return cls(cells, flags, 1 - lacking / len(set(sources.tolist())))


@kernel
def _fill(start: int, stop: int, points: np.ndarray, flags: np.ndarray, cells: np.ndarray) -> None:
    for block in range(start, stop):
        cells[block] = 0
        for axis in range(len(points)):
            for lane in range(min(WIDTH, points.shape[1] - block * WIDTH)):
                value = points[axis, block * WIDTH + lane]
                if value == value:
                    cells[block, axis, lane] = value
                    cells[block, flags[axis], lane] = 1
                    cells[block, -1, lane] += value * value


@kernel
def terms(centres: np.ndarray, flags: np.ndarray, n_entries: int) -> np.ndarray:
    """Centres × entries."""
    result = np.zeros((len(centres), n_entries))
    for centre in range(len(centres)):
        result[centre, -1] = 1
        for axis in range(len(flags)):
            result[centre, axis] = -2 * centres[centre, axis]
            result[centre, flags[axis]] += centres[centre, axis] ** 2
    return result


@kernel(inner=True)
def to_centre(block: np.ndarray, own_terms: np.ndarray) -> Any:
    """Squared distances from the rows of a block. Rounding can leave them just under 0."""
    total = lanes.spread(0.0)
    for entry in range(len(block)):
        total = lanes.add_product(total, lanes.spread(own_terms[entry]), lanes.load(block[entry]))
    return total


@kernel
def move_to_means(centres: np.ndarray, sums: np.ndarray, flags: np.ndarray, least: float) -> float:
    """Gives the longest move. A coordinate without the `least` weight on it stays where it is."""
    longest = 0.0
    for centre in range(len(centres)):
        for axis in range(len(flags)):
            if sums[centre, flags[axis]] > least:
                mean = sums[centre, axis] / sums[centre, flags[axis]]
                longest = max(longest, abs(mean - centres[centre, axis]))
                centres[centre, axis] = mean
    return longest
