"""A training table as the grower reads it: each numeric column sorted once."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Encoder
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


def prepare(encoder: Encoder, values: np.ndarray, classes: np.ndarray) -> Training:
    n, n_classes = values.shape[1], int(classes.max()) + 1
    if n > MOST_ROWS or n_classes > MOST_CLASSES:
        raise ValueError(
            f"A tree takes at most {MOST_ROWS:,} rows and {MOST_CLASSES:,} classes, and this "
            f"table has {n:,} and {n_classes:,}. Take a sample, or merge classes."
        )
    n_levels = np.array([len(c.levels) if c.kind == "nominal" else 0 for c in encoder.columns])
    numeric = np.flatnonzero(n_levels == 0)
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
