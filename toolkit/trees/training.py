"""A training table as the grower reads it: each numeric column sorted once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Column
from toolkit.trees.structure import exceeds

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

    threads.in_chunks("Sorting", sort, len(numeric), cost=15 * n)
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
