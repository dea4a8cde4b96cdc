"""Rows in the layout that the Kohonen map and fuzzy c-means compute on.

Both need squared distances and weighted means that skip missing values. `Blocks` stores each row x
as a list of entries, so that both become plain sums of products:

    entries of a row:     x (0 if missing)  |  known (0 or 1)  |  1  |  Σ x²
    terms of a centre c:  −2c               |  Σ c²            |     |  1

Their dot product is Σ (x − c)² over the known coordinates. There is one "known" entry for each
column that has missing values, and the constant 1 serves for all the other columns. A weighted sum
of rows holds both Σ w·x and Σ w·known, whose ratio is the weighted mean.

A nominal column with several coordinates follows with an entry for each of them, and one for all
its rarer levels. Only one of these is 1 in any row, so the row stores just which one that is. A
level's term is then the whole squared distance from that level to the centre, and the column costs
one addition however many levels it has. A missing level is the very last entry, whose term is 0.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH, Vector, intrinsic
from toolkit.tables.coordinates import Coordinates, look_up

NEGLIGIBLE_WEIGHT = 1e-290  # A mean with less weight than this would be lost to underflow.
GROUP = 8  # A level's terms, or its sums, are added for this many centres at once.


class Layout(NamedTuple):
    """Where each coordinate is among the entries."""

    entry: np.ndarray
    known_entry: np.ndarray  # for a level, the entry of its column's rarer levels
    absent: np.ndarray  # a level's coordinate in a row that has another level, or 0 for a number
    step: np.ndarray  # how much higher it is in a row that has this level, or 1 for a number
    n_stored: int  # the entries before those of the levels
    n_entries: int


class Blocks(NamedTuple):
    """Rows in blocks of `WIDTH`, so that one vector holds one entry of every row in a block."""

    entries: np.ndarray  # blocks × stored entries × WIDTH, with zeros after the last row
    levels: np.ndarray  # blocks × nominal columns × WIDTH: each row's level, counted among levels
    layout: Layout
    proportion_known: np.ndarray  # for each row, the proportion of the columns that it has

    @classmethod
    def from_points(cls, points: np.ndarray, columns: np.ndarray) -> Self:
        """Lay out points (coordinates × rows). `columns` gives each coordinate's column."""
        n_coordinates, n_rows = points.shape
        incomplete = np.flatnonzero(np.isnan(points.sum(axis=1)))
        is_first = np.diff(columns[incomplete], prepend=-1) != 0
        n_stored = n_coordinates + np.count_nonzero(is_first) + 2
        known_entry = np.full(n_coordinates, n_stored - 2)
        known_entry[incomplete] = n_coordinates + np.cumsum(is_first) - 1

        n_blocks = math.ceil(n_rows / WIDTH)
        entries = _aligned_empty((n_blocks, n_stored, WIDTH))
        cost = 2 * n_stored * WIDTH
        in_chunks("Points", _fill_blocks, n_blocks, points, known_entry, entries, cost=cost)

        n_columns = len(set(columns.tolist()))
        is_known = entries[:, n_coordinates:-2]
        n_missing = is_known.shape[1] - is_known.sum(axis=1).ravel()[:n_rows]
        unscaled = np.zeros(n_coordinates), np.ones(n_coordinates)
        layout = Layout(np.arange(n_coordinates), known_entry, *unscaled, n_stored, n_stored)
        levels = np.empty((n_blocks, 0, WIDTH), np.uint32)
        return cls(entries, levels, layout, 1 - n_missing / max(n_columns, 1))

    @classmethod
    def from_values(cls, coordinates: Coordinates, values: np.ndarray) -> Self:
        """Lay out encoded values (columns × rows), without expanding the nominal columns."""
        sources = coordinates.sources
        is_level = coordinates.used & (np.bincount(sources)[sources] > 1)
        is_stored = coordinates.used & ~is_level
        stored = cls.from_points(coordinates.place(values, is_stored), sources[is_stored])
        return stored._with_levels(coordinates, values, is_level) if is_level.any() else stored

    def _with_levels(
        self, coordinates: Coordinates, values: np.ndarray, is_level: np.ndarray
    ) -> Self:
        """Add the nominal columns whose coordinates are marked True."""
        columns, sizes = np.unique(coordinates.sources[is_level], return_counts=True)
        rarer = np.cumsum(sizes + 1) - 1  # each column's own levels come just before
        missing = rarer[-1] + 1

        levels = np.empty((len(self.entries), len(columns), WIDTH), np.uint32)
        of_rows = np.full(len(levels) * WIDTH, missing, np.uint32)
        n_known = np.rint(self.proportion_known * len(self.layout.entry))
        for index, column in enumerate(columns):
            lookup = coordinates.lookups[column][is_level[coordinates.sources == column]]
            before_rarer = np.arange(len(lookup), 0, -1) @ lookup
            level_of_code = np.where(np.isnan(before_rarer), missing, rarer[index] - before_rarer)
            of_rows[: self.n_rows] = look_up(level_of_code, values[column])
            levels[:, index] = of_rows.reshape(-1, WIDTH)
        n_known += (levels != missing).sum(axis=1, dtype=np.int32).ravel()[: self.n_rows]

        def merged(of_stored: np.ndarray, of_levels: np.ndarray) -> np.ndarray:
            result = np.empty(np.count_nonzero(coordinates.used), of_stored.dtype)
            result[~is_level[coordinates.used]] = of_stored
            result[is_level[coordinates.used]] = of_levels
            return result

        n_stored = self.layout.n_stored
        spread = coordinates.spread[is_level]
        layout = Layout(
            merged(self.layout.entry, n_stored + np.delete(np.arange(missing), rarer)),
            merged(self.layout.known_entry, n_stored + np.repeat(rarer, sizes)),
            merged(self.layout.absent, -coordinates.centre[is_level] / spread),
            merged(self.layout.step, 1 / spread),
            n_stored,
            int(n_stored + missing + 1),
        )
        n_columns = len(self.layout.entry) + len(columns)
        return type(self)(self.entries, levels, layout, n_known / n_columns)

    @property
    def n_rows(self) -> int:
        return len(self.proportion_known)

    @property
    def row_cost(self) -> int:
        """The number of values that are stored for a row."""
        return self.entries.shape[1] + self.levels.shape[1]

    def terms(self, centres: np.ndarray) -> np.ndarray:
        """Give the terms of each centre, as centres × entries."""
        return centre_terms(centres, self.layout)

    def squared_distances(self, centres: np.ndarray) -> np.ndarray:
        """Give rows × centres. Rounding can leave a distance slightly below 0."""
        stored_terms, level_terms = np.hsplit(self.terms(centres), [self.layout.n_stored])
        distances = self.by_row(stored_terms @ self.entries)
        for levels in self.by_row(self.levels).T:
            distances += level_terms.T[levels]
        return distances

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Rearrange values from blocks × centres × WIDTH to rows × centres."""
        n_places = len(values) * WIDTH
        return values.transpose(0, 2, 1).reshape(n_places, values.shape[1])[: self.n_rows]


def _aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate an array that starts on a 64-byte cache line, from which vectors load faster."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    start = (-buffer.ctypes.data % 64) // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


@kernel
def _fill_blocks(
    start: int, stop: int, points: np.ndarray, known_entry: np.ndarray, entries: np.ndarray
) -> None:
    padded = np.full(WIDTH, np.nan)
    for block in range(start, stop):
        simd.store(entries[block, -2], simd.broadcast(0.0))
        squared_length = simd.broadcast(0.0)
        for axis in range(len(points)):
            values = points[axis, block * WIDTH :]
            if len(values) < WIDTH:
                for lane in range(len(values)):
                    padded[lane] = values[lane]
                values = padded
            x = simd.load(values)
            is_known = x == x  # NaN differs from itself
            x = simd.where(is_known, x, 0.0)
            simd.store(entries[block, axis], x)
            simd.store(entries[block, known_entry[axis]], simd.where(is_known, 1.0, 0.0))
            squared_length += x * x
        simd.store(entries[block, -1], squared_length)


# Between centres and entries


@kernel
def centre_terms(centres: np.ndarray, layout: Layout) -> np.ndarray:
    """Give the terms of each centre, as centres × entries."""
    terms = np.zeros((len(centres), layout.n_entries))
    for centre in range(len(centres)):
        terms[centre, layout.n_stored - 1] = 1
        for axis in range(len(layout.entry)):
            c = centres[centre, axis] - layout.absent[axis]
            terms[centre, layout.entry[axis]] = -2 * c * layout.step[axis]
            terms[centre, layout.known_entry[axis]] += c**2
        # A level's one entry stands for its "known" and its x² too.
        for axis in range(len(layout.entry)):
            if layout.entry[axis] >= layout.n_stored:
                known_term = terms[centre, layout.known_entry[axis]]
                terms[centre, layout.entry[axis]] += known_term + layout.step[axis] ** 2
    return terms


@kernel
def move_to_means(
    centres: np.ndarray, sums: np.ndarray, layout: Layout, min_weight: float
) -> float:
    """Move each centre to the mean that its weighted sum of rows gives. Return the largest shift.

    A coordinate whose total weight is `min_weight` or less stays where it is.
    """
    largest_shift = 0.0
    for centre in range(len(centres)):
        weights = sums[centre].copy()
        for axis in range(len(layout.entry)):
            if layout.entry[axis] >= layout.n_stored:
                weights[layout.known_entry[axis]] += sums[centre, layout.entry[axis]]
        for axis in range(len(layout.entry)):
            weight = weights[layout.known_entry[axis]]
            if weight > min_weight:
                mean = sums[centre, layout.entry[axis]] / weight
                mean = layout.absent[axis] + layout.step[axis] * mean
                largest_shift = max(largest_shift, abs(mean - centres[centre, axis]))
                centres[centre, axis] = mean
    return largest_shift


# Distances and sums of one block


@kernel(inner=True)
def squared_distance(block: np.ndarray, terms: np.ndarray, of_levels: np.ndarray) -> Vector:
    """From each row of a block to one centre. Rounding can leave it slightly below 0."""
    total = simd.load(of_levels)
    for entry in range(len(block)):
        total = simd.add_product(total, terms[entry], simd.load(block[entry]))
    return total


@intrinsic
def _add_group(_: Any, totals: Any, values: Any) -> Any:
    """`totals[:GROUP] += values[:GROUP]` as one addition. numba would make `GROUP` of them."""
    pointer = ir.VectorType(ir.DoubleType(), GROUP).as_pointer()

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (
            builder.bitcast(context.make_array(kind)(context, builder, array).data, pointer)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        total = builder.fadd(builder.load(target, align=8), builder.load(source, align=8))
        builder.store(total, target, align=8)

    return types.void(totals, values), emit


@kernel(inner=True, allocates=True)
def group_table(n_centres: int, n_items: int) -> np.ndarray:
    """Make zeros for groups of centres × items × GROUP. Each group fills one cache line."""
    n_groups = (n_centres + GROUP - 1) // GROUP
    buffer = np.zeros((n_groups * n_items + 1) * GROUP)
    start = (64 - np.int64(buffer.ctypes.data) % 64) % 64 // 8
    return buffer[start : start + len(buffer) - GROUP].reshape(n_groups, n_items, GROUP)


@kernel(inner=True, allocates=True)
def grouped_level_terms(terms: np.ndarray, n_stored: int) -> np.ndarray:
    """Rearrange the terms of the levels as groups of centres × levels × GROUP."""
    grouped = group_table(len(terms), terms.shape[1] - n_stored)
    for centre in range(len(terms)):
        for level in range(grouped.shape[1]):
            grouped[centre // GROUP, level, centre % GROUP] = terms[centre, n_stored + level]
    return grouped


@kernel(inner=True)
def level_distances(
    levels: np.ndarray, level_terms: np.ndarray, by_row: np.ndarray, by_centre: np.ndarray
) -> None:
    """Sum a block's squared distances in the nominal columns to one group of centres.

    They are written to `by_centre`, GROUP × WIDTH. `by_row` is room to work in, WIDTH × GROUP, and
    holds zeros before and after.
    """
    for lane in range(WIDTH):
        for column in range(len(levels)):
            _add_group(by_row[lane], level_terms[levels[column, lane]])
    for lane in range(WIDTH):
        for centre in range(GROUP):
            by_centre[centre, lane] = by_row[lane, centre]
            by_row[lane, centre] = 0


@kernel(inner=True)
def add_to_levels(
    levels: np.ndarray, weights: np.ndarray, by_row: np.ndarray, sums: np.ndarray
) -> None:
    """Add a block's weights, centres × WIDTH, to the sums of its rows' levels.

    `by_row` is room to work in, as groups of centres × WIDTH × GROUP.
    """
    for centre in range(len(weights)):
        for lane in range(WIDTH):
            by_row[centre // GROUP, lane, centre % GROUP] = weights[centre, lane]
    for group in range(len(sums)):
        for lane in range(WIDTH):
            for column in range(len(levels)):
                _add_group(sums[group, levels[column, lane]], by_row[group, lane])
