"""Choosing a node's test among a few columns drawn by lot, as a forest does.

Few columns are read at a node, so each is put in order when it is drawn, where a single tree
keeps them all in order.
"""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import lanes
from toolkit.runtime.compiling import kernel
from toolkit.trees.merging import Merging
from toolkit.trees.settings import Scratch, Settings
from toolkit.trees.splitting import spread_weights, try_column
from toolkit.trees.structure import LEAF, TINY
from toolkit.trees.training import Training, row_of


class Lottery(NamedTuple):
    """Working space for one thread."""

    state: np.ndarray  # of the random numbers
    n_drawn: int
    places: np.ndarray  # slots × rows: where each row stands in `Training.entries`
    columns: np.ndarray
    marks: np.ndarray  # a bit for each place
    entries: np.ndarray  # of the column at hand
    best: np.ndarray  # and of the best so far
    cells: np.ndarray  # by row

    @classmethod
    def make(cls, data: Training, places: np.ndarray, n_drawn: int) -> "Lottery":
        size, n = data.values.shape
        marks, lists = np.zeros(n // 64 + 1, dtype=np.int64), np.empty((2, n), dtype=np.int64)
        return cls(
            np.zeros(1, dtype=np.uint64),
            n_drawn,
            places,
            np.arange(size),
            marks,
            lists[0],
            lists[1],
            np.empty(n),
        )


@kernel(inner=True)
def below(state: np.ndarray, n: int) -> int:
    """A random whole number under n, by SplitMix64: a tree's draws depend on its seed alone."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)))


@kernel(inner=True)
def choose(
    data: Training,
    settings: Settings,
    rows: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    scratch: Scratch,
    merging: Merging | None,
    lottery: Lottery,
) -> int:
    """The drawn column of most gain. If none has a test, more are drawn."""
    unit, whole = spread_weights(data, rows, weights, scratch)
    columns, own, best, most = lottery.columns, lottery.entries[: len(rows)], LEAF, 0.0
    for drawn in range(len(columns)):
        if drawn >= lottery.n_drawn and best != LEAF:
            break
        other = drawn + below(lottery.state, len(columns) - drawn)
        column, columns[other] = columns[other], columns[drawn]
        columns[drawn] = column
        if not data.n_levels[column]:
            _in_order(
                data.entries[data.slots[column]],
                lottery.places[data.slots[column]],
                rows,
                lottery.marks,
                own,
            )
        gain, _ = try_column(
            data, settings, column, rows, weights, own, counts, unit, whole, scratch, merging
        )
        if gain > most + TINY:
            best, most = column, gain
            for i in range(len(rows)):
                lottery.best[i] = own[i]
    return best


@kernel(inner=True)
def without_gaps(cells: np.ndarray, rows: np.ndarray, lottery: Lottery) -> None:
    """A row with a gap follows a row drawn by lot. Sent down every branch, it would multiply."""
    for row in rows:
        cell = cells[row]
        while np.isnan(cell):
            cell = cells[rows[below(lottery.state, len(rows))]]
        lottery.cells[row] = cell


@kernel(inner=True)
def _in_order(
    entries: np.ndarray, places: np.ndarray, rows: np.ndarray, marks: np.ndarray, own: np.ndarray
) -> None:
    """These rows' entries: marked at their places and read off, or if they are few, inserted."""
    if len(rows) ** 2 < len(marks):
        for i in range(len(rows)):
            place, slot = places[rows[i]], i
            while slot and places[row_of(own[slot - 1])] > place:
                own[slot], slot = own[slot - 1], slot - 1
            own[slot] = entries[place]
        return
    for row in rows:
        place = np.uint32(places[np.uint32(row)])
        marks[place >> 6] |= 1 << (place & 63)
    found = np.uint32(0)
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            own[found] = entries[np.uint32(64 * word + lanes.first_lane(bits))]
            bits, found = bits & (bits - 1), np.uint32(found + 1)
