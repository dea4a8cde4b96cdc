"""A training table, prepared once so that no node has to sort its rows.

To find a column's best threshold, a node needs its rows in the order of their values.

- A column with few distinct values gets a bin for each. A node tallies its rows into a histogram,
  whose bins are in order. The levels of a nominal column are bins too.
- Any other column is sorted, into records. A node passes them on to its children in order.

Both ways are exact. For an ensemble, neighbouring values share a bin, so every column has few.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.thresholds import Placement, cuts_between
from toolkit.tables.types import ColumnLike
from toolkit.trees._tree import exceeds

# A record packs a row's rank in its column, its class and its number into one integer, so the
# search for a threshold reads memory in order.
_ROW_BITS = 26
_CLASS_BITS = 11
MAX_ROWS = (1 << _ROW_BITS) - 1
MAX_CLASSES = 1 << _CLASS_BITS
MISSING_RANK = MAX_ROWS

NOT_SORTED = -1


class TrainingData(NamedTuple):
    """A training table as the kernels read it.

    The bins of all the columns are numbered in one sequence. A column's last bin is for its missing
    values.
    """

    values: np.ndarray  # columns × rows
    n_levels: np.ndarray  # by column, and 0 for a numeric or ordered one
    classes: np.ndarray
    n_classes: int
    binned_columns: np.ndarray
    first_bins: np.ndarray  # by column, followed by the number of bins. A sorted column has none.
    upper_edges: np.ndarray  # by bin: its largest value, or else a threshold just above that
    bins: np.ndarray  # rows × columns: each value's bin
    sorted_index: np.ndarray  # by column: its index in `records`, or NOT_SORTED
    records: np.ndarray  # sorted columns × rows, with missing values last
    is_exact: bool  # whether every distinct value can be a threshold

    @classmethod
    def prepare(
        cls,
        columns: Sequence[Column],
        values: np.ndarray,
        classes: np.ndarray,
        n_classes: int,
        placement: Placement | None = None,
    ) -> Self:
        """Bin or sort each column. An ensemble gives the `placement` of its thresholds."""
        n_columns, n_rows = values.shape
        if n_rows > MAX_ROWS or n_classes > MAX_CLASSES:
            raise ValueError(
                f"A tree takes at most {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes, and this "
                f"table has {n_rows:,} and {n_classes:,}. Take a sample, or merge classes."
            )
        n_levels = np.array([len(c.levels) if c.kind == "nominal" else 0 for c in columns])
        is_exact = placement is None
        max_bins = _few_values(n_rows, n_classes) if is_exact else ensemble_bins(n_rows, n_columns)
        candidates = np.arange(n_columns)
        if is_exact:  # the first rows rule out most columns that have too many values for bins
            first_rows = values[:, : 2 * max_bins + 3]
            n_bins, _, _ = _choose_bins(first_rows, candidates, n_levels, max_bins, is_exact)
            candidates = np.flatnonzero(n_bins)
        n_bins = np.zeros(n_columns, dtype=np.int64)
        n_bins[candidates], upper_edges, next_values = _choose_bins(
            values, candidates, n_levels, max_bins, is_exact
        )
        first_bins = np.append(0, n_bins.cumsum())
        if placement is not None:
            column_of_bin = np.repeat(np.arange(n_columns), n_bins)
            has_levels = np.array([len(column.levels) > 0 for column in columns])
            is_cut = np.isfinite(next_values) & ~has_levels[column_of_bin]
            upper_edges[is_cut] = cuts_between(
                upper_edges[is_cut], next_values[is_cut], placement, column_of_bin[is_cut]
            )

        binned_columns = np.flatnonzero(n_bins).astype(np.uint32)
        bins = np.empty((n_rows, n_columns), dtype=np.uint32)
        arguments = (values, binned_columns, first_bins, upper_edges, bins)
        parallel.in_chunks("Binning", _bin_rows, n_rows, *arguments, cost=4 * len(binned_columns))

        classes = classes.astype(np.uint16)
        is_sorted = n_bins == 0
        sorted_index = np.where(is_sorted, is_sorted.cumsum() - 1, NOT_SORTED)
        records = _sorted_records(values, np.flatnonzero(is_sorted), classes)
        return cls(
            values,
            n_levels,
            classes,
            n_classes,
            binned_columns,
            first_bins,
            upper_edges,
            bins,
            sorted_index,
            records,
            is_exact,
        )


def row_weights(sample_weight: ColumnLike | None, frame: pd.DataFrame) -> np.ndarray:
    """Check the weights. Each counts as that many rows, so an average under 1 is scaled up to 1."""
    if sample_weight is None:
        return np.ones(len(frame))
    weights = one_a_row("sample_weight", sample_weight, frame).to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return weights / min(weights[weights > 0].mean(), 1)


# Bins


def _few_values(n_rows: int, n_classes: int) -> int:
    """The number of distinct values up to which a histogram is faster than sorted records."""
    if n_classes == 1:  # a regression tree sums its targets along records
        return -1
    return min(max(n_rows // 8, 32), 8192 // n_classes)


def ensemble_bins(n_rows: int, n_columns: int) -> int:
    """About how many bins a column gets: more in a long table, and in one with few columns."""
    wanted = max(3 * n_rows ** (1 / 3), 1000 / n_columns)
    n_vectors = np.clip(round(wanted / simd.WIDTH), 2, 8)  # bins are scanned a vector at a time
    return int(n_vectors * simd.WIDTH) - 4  # ties can add a few


def _choose_bins(
    values: np.ndarray, columns: np.ndarray, n_levels: np.ndarray, max_bins: int, is_exact: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give some columns' numbers of bins, and each bin's largest value and the value after it."""

    def choose(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        block = _missing_as_infinity(values[columns[start:stop]])
        block.sort()
        levels = n_levels[columns[start:stop]]
        n_bins = np.empty(stop - start, dtype=np.int64)
        largest, following = np.full((2, (levels + 2 * max_bins + 3).sum()), np.inf)
        _divide_into_bins(block, levels, max_bins, is_exact, n_bins, largest, following)
        return n_bins, largest[: n_bins.sum()], following[: n_bins.sum()]

    chunks = parallel.in_chunks("Binning", choose, len(columns), cost=5 * values.shape[1])
    n_bins, largest, following = map(np.concatenate, zip(*chunks, strict=True))
    return n_bins, largest, following


def _missing_as_infinity(values: np.ndarray) -> np.ndarray:
    return np.fmin(values, np.inf, order="C")  # NumPy sorts NaN slowly


@kernel
def _divide_into_bins(
    columns: np.ndarray,
    n_levels: np.ndarray,
    max_bins: int,
    is_exact: bool,
    n_bins: np.ndarray,
    largest: np.ndarray,
    following: np.ndarray,
) -> None:
    """Fill the last three arrays, for some sorted columns."""
    ends = np.empty(columns.shape[1] + 1, dtype=np.int64)
    first = 0
    for column in range(len(columns)):
        values = columns[column]
        if n_levels[column]:
            n_bins[column] = n_levels[column] + 1
            for level in range(n_levels[column]):
                largest[first + level] = level
            first += n_bins[column]
            continue

        n_runs = _find_ties(values, ends)
        if is_exact and n_runs > max_bins:
            n_bins[column] = 0
            continue
        if n_runs > max_bins:
            n_runs = _join_runs(ends[:n_runs], max_bins)
        for run in range(n_runs):
            largest[first + run] = values[ends[run] - 1]
            if run + 1 < n_runs:
                following[first + run] = values[ends[run]]
        n_bins[column] = n_runs + 1
        first += n_bins[column]


@kernel(inner=True)
def _find_ties(values: np.ndarray, ends: np.ndarray) -> int:
    """Write where each run of equal values ends, and count the runs. Infinity makes none."""
    n_runs = np.uint32(0)
    for i in range(1, len(values)):
        ends[n_runs] = i
        n_runs = np.uint32(n_runs + exceeds(values[i], values[i - 1]))
    ends[n_runs] = len(values)
    return int(n_runs) + (values[-1] < np.inf)


@kernel(inner=True)
def _join_runs(ends: np.ndarray, max_bins: int) -> int:
    """Join neighbouring runs into bins of about equally many rows, and count the bins.

    A very common value, such as a dose of 0, gets one bin and leaves the rest to the other values.
    """
    most_rows = ends[-1] / max_bins
    n_counted = min(ends[0], most_rows)
    for run in range(1, len(ends)):
        n_counted += min(ends[run] - ends[run - 1], most_rows)
    rows_per_bin = n_counted / max_bins

    n_bins = 0
    bin_start = 0
    for run in range(len(ends) - 1):
        middle_of_next = (ends[run] + ends[run + 1]) / 2
        if middle_of_next - bin_start > rows_per_bin:
            bin_start = ends[run]
            ends[n_bins] = bin_start
            n_bins += 1
    ends[n_bins] = ends[-1]
    return n_bins + 1


@kernel
def _bin_rows(
    start: int,
    stop: int,
    values: np.ndarray,
    columns: np.ndarray,
    first_bins: np.ndarray,
    upper_edges: np.ndarray,
    bins: np.ndarray,
) -> None:
    found = np.empty(64, dtype=np.uint32)
    for row in range(start, stop, len(found)):
        for column in columns:
            batch = values[column][row : min(row + len(found), stop)]
            find_bins(batch, upper_edges, first_bins[column], first_bins[column + 1], found)
            for i in range(len(batch)):
                bins[row + i, column] = found[i]


@kernel(inner=True)
def find_bins(
    values: np.ndarray, upper_edges: np.ndarray, start: int, stop: int, bins: np.ndarray
) -> None:
    """Find each value's bin among those from `start` to `stop`. NaN gets the last.

    The binary searches run side by side and without branching.
    """
    bins[:] = start
    n_left = stop - start
    while n_left > 1:
        step = np.uint32(n_left // 2)
        for i in range(len(values)):
            beyond = not values[i] <= upper_edges[np.uint32(bins[i] + step - 1)]
            bins[i] += step * np.uint32(beyond)
        n_left -= int(step)


# Records


def _sorted_records(values: np.ndarray, columns: np.ndarray, classes: np.ndarray) -> np.ndarray:
    records = np.empty((len(columns), values.shape[1]), dtype=np.int64)

    def sort(start: int, stop: int) -> None:
        block = _missing_as_infinity(values[columns[start:stop]])
        rows = _roughly_sorted_rows(block)
        for column, own_rows in zip(block, rows, strict=True):
            column[:] = column.take(own_rows)
        order = np.argsort(block, kind="stable")  # which is quick when little is out of place
        _pack_records(block, rows, order, classes, records[start:stop])

    parallel.in_chunks("Sorting", sort, len(columns), cost=15 * values.shape[1])
    return records


def _roughly_sorted_rows(values: np.ndarray) -> np.ndarray:
    """Order each column's rows by about the first eight digits of their values.

    NumPy sorts integers three times as fast as it finds their order, so a value's last bits make
    way for the number of its row.
    """
    keys = values.view(np.int64)
    keys = keys ^ (keys >> 63 & np.iinfo(np.int64).max)  # or negative values would run backward
    keys &= ~MAX_ROWS
    keys |= np.arange(values.shape[1])
    keys.sort()
    return keys.astype(np.uint32) & MAX_ROWS


@kernel
def _pack_records(
    values: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    classes: np.ndarray,
    records: np.ndarray,
) -> None:
    """Fill `records`, from some values with their `rows` and the `order` that sorts both."""
    for column in range(len(values)):
        rank = MISSING_RANK
        next_value = np.inf
        for position in range(values.shape[1] - 1, -1, -1):
            index = np.uint32(order[column, position])
            value = values[column, index]
            row = rows[column, index]
            if exceeds(next_value, value):
                rank = position
            next_value = value
            records[column, position] = (((rank << _CLASS_BITS) | classes[row]) << _ROW_BITS) | row


@kernel(inner=True)
def row_of(record: int) -> np.uint32:
    return np.uint32(record & MAX_ROWS)  # an unsigned index spares numba's check for negative ones


@kernel(inner=True)
def class_of(record: int) -> np.uint32:
    return np.uint32((record >> _ROW_BITS) & (MAX_CLASSES - 1))


@kernel(inner=True)
def rank_of(record: int) -> int:
    """The position, in the whole sorted column, of the last row with this record's value."""
    return record >> (_ROW_BITS + _CLASS_BITS)


# Thresholds


@kernel(inner=True)
def threshold_between(data: TrainingData, column: int, low: int, high: int) -> float:
    """C4.5's threshold: the largest value in the whole table not above the midpoint of a cut.

    `low` and `high` are the bins, or the ranks, of a node's values on either side of the cut.
    """
    below = _value_at(data, column, low)
    midpoint = below + (_value_at(data, column, high) - below) * (0.5 + 1e-9)
    while high - low > 1:  # binary search
        middle = (low + high) // 2
        if _value_at(data, column, middle) <= midpoint:
            low = middle
        else:
            high = middle
    if not data.is_exact:
        return _value_at(data, column, low)
    return round_threshold(_value_at(data, column, low), _value_at(data, column, high))


@kernel(inner=True)
def _value_at(data: TrainingData, column: int, position: int) -> float:
    if data.sorted_index[column] == NOT_SORTED:
        return data.upper_edges[position]
    records = data.records[data.sorted_index[column]]
    return data.values[column, row_of(records[rank_of(records[position])])]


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
