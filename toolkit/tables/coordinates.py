"""A table as points in a space where rows can be averaged, for maps, clusters and components.

A numeric or ordered column is one coordinate, and so is a column with two levels. Any other column
has a 0/1 coordinate for each of its `MOST_LEVELS` most common levels. A missing value or an unseen
level is NaN.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.tables.checks import check_choice, safe_to_name
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.types import TableLike

MOST_LEVELS = 100


@dataclass(frozen=True)
class Coordinates:
    """The centring and scaling that were learned from a table.

    With the scale "standard", each column has a variance of 1, summed over its coordinates. With
    "range" or no scale, two different levels are 1 apart.
    """

    encoder: Encoder
    lookups: dict[int, np.ndarray]  # by nominal column: coordinates × (levels, then missing)
    names: list[Hashable]
    sources: np.ndarray  # the position of the column behind each coordinate
    centre: np.ndarray
    spread: np.ndarray  # what each coordinate is divided by
    deviation: np.ndarray  # what it would be divided by with the scale "standard"
    used: np.ndarray  # whether it varies. Points have only the coordinates that do.

    @classmethod
    def learn(cls, encoder: Encoder, values: np.ndarray, scale: str | None) -> Self:
        """Learn from encoded values, columns × rows."""
        check_choice("scale", scale, ["standard", "range", None])
        lookups = {}
        names = []
        sources = []
        moments = []
        of_columns = np.empty((len(values), 4))
        in_chunks("Scaling", _moments, len(values), values, of_columns, cost=3 * values.shape[1])
        for index, column in enumerate(encoder.columns):
            column_names = [column.name]
            if column.kind == "nominal":
                counts = _count_levels(values[index], len(column.levels))
                lookups[index], column_names = _indicators(column, counts)
                moments.append(_indicator_moments(lookups[index], counts))
            else:
                moments.append(of_columns[index : index + 1])
            names += column_names
            sources += [index] * len(column_names)

        low, high, centre, variance = np.concatenate(moments).T.copy()
        used = high - low > 1e-14 * np.abs(high)
        deviation = np.sqrt(np.bincount(sources, variance)[sources])
        if scale == "standard":
            spread = deviation
        else:
            is_one_of_several = np.bincount(sources)[sources] > 1
            spread = np.where(is_one_of_several, np.sqrt(2), high - low if scale else 1)
        return cls(encoder, lookups, names, np.array(sources), centre, spread, deviation, used)

    @classmethod
    def of(cls, X: TableLike) -> tuple[Self, np.ndarray]:
        """The standardised coordinates of a table, and its points."""
        encoder, values = Encoder.learn(X)
        coordinates = cls.learn(encoder, values, "standard")
        return coordinates, coordinates.place(values)

    @property
    def used_names(self) -> list[Hashable]:
        return [self.names[index] for index in np.flatnonzero(self.used)]

    def place(
        self, values: np.ndarray, chosen: np.ndarray | None = None, missing: float = np.nan
    ) -> np.ndarray:
        """Turn encoded values into points, coordinates × rows.

        They have the `chosen` coordinates, by default all that are used. `missing=0` puts each
        missing value at its coordinate's mean.
        """
        if not self.used.any():
            raise ValueError(
                f"No column varies among these {values.shape[1]} sample(s), so there is nothing "
                "to tell the rows apart by. Check the filter that the table came from."
            )
        chosen = self.used if chosen is None else chosen
        sources, centre, spread = self.sources[chosen], self.centre[chosen], self.spread[chosen]
        n_rows = values.shape[1]
        if len(sources) > len(values):
            task = f"Encoding {n_rows:,} rows as {len(sources):,} numbers and levels"
            check_memory(task, 24 * len(sources) * n_rows, "Merge rare levels, or use fewer rows.")

        values = np.ascontiguousarray(values)
        points = np.empty((len(sources), n_rows))
        is_number = np.ones(len(sources), dtype=bool)
        for source in self.lookups.keys() & set(sources.tolist()):
            own = slice(*np.searchsorted(sources, [source, source + 1]))
            lookup = self.lookups[source][chosen[self.sources == source]]
            levels = (lookup - centre[own, None]) / spread[own, None]
            _look_up(np.where(np.isnan(levels), missing, levels), values[source], points[own])
            is_number[own] = False
        axes = np.flatnonzero(is_number)
        arguments = axes, values, sources, centre, spread, float(missing), points
        in_chunks("Scaling", _scale, len(axes), *arguments, cost=n_rows)
        return points

    def sort_keys(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield a key for each used column, by which rows sort as they do by its coordinates."""
        for source in np.unique(self.sources[self.used]):
            if source in self.lookups:
                lookup = self.lookups[source]
                yield look_up(np.arange(len(lookup), 0, -1) @ lookup, values[source])
            else:
                yield values[source]

    def restore(self, centres: np.ndarray) -> np.ndarray:
        """Turn centres × used coordinates into the user's units, with the constant columns."""
        restored = np.tile(self.centre, (len(centres), 1))
        restored[:, self.used] += centres * self.spread[self.used]
        return restored

    def table(self, restored: np.ndarray, what: str) -> pd.DataFrame:
        """Restored centres with their names. A level's column holds its proportion."""
        rows = pd.RangeIndex(len(restored), name=what)
        table = pd.DataFrame(restored, rows, pd.Index(self.names, tupleize_cols=False))
        for index, source in enumerate(self.sources):
            column = self.encoder.columns[source]
            if column.kind in ("date", "duration"):
                table.isetitem(index, [column.decode(value) for value in restored[:, index]])
        return table


def look_up(lookup: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Read a lookup table at each code. A missing value or an unseen level reads its last entry."""
    result = np.empty((1, len(codes)))
    _look_up(np.array(lookup[None], dtype=float), np.ascontiguousarray(codes), result)
    return result[0]


@kernel
def _look_up(lookups: np.ndarray, codes: np.ndarray, results: np.ndarray) -> None:
    last = float(lookups.shape[1] - 1)
    indices = np.empty(len(codes), np.uint32)
    for row in range(len(codes)):
        indices[row] = codes[row] if codes[row] >= 0 else last
    for axis in range(len(lookups)):
        for row in range(len(codes)):
            results[axis, row] = lookups[axis, indices[row]]


def _count_levels(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """Count the rows of each level. A last count of 0 stands for the missing values."""
    counts = np.bincount(np.fmin(codes, n_levels).astype(np.intp), minlength=n_levels + 1)
    counts[-1] = 0
    return counts


def _indicators(column: Column, counts: np.ndarray) -> tuple[np.ndarray, list[Hashable]]:
    """A nominal column's lookup table, and the names of its coordinates."""
    present = np.flatnonzero(safe_to_name(counts))
    kept = np.sort(present[np.argsort(-counts[present], kind="stable")[:MOST_LEVELS]])
    names = [column.name]
    if not len(kept):
        kept = np.array([-1])  # one coordinate that is always 0
    elif column.levels == (False, True):
        kept = np.array([1])
    else:
        if np.count_nonzero(counts) == 2:
            kept = kept[1:]
        names = [f"{column.name} = {column.levels[level]}" for level in kept]
    is_level = kept[:, None] == np.arange(len(counts))
    return np.where(counts > 0, is_level, np.nan), names


def _indicator_moments(lookup: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What `_moments` would give for a nominal column's 0/1 coordinates."""
    if not counts.any():
        return np.array([[np.inf, -np.inf, np.nan, 0]])
    proportion = (lookup == 1) @ counts / counts.sum()
    variance = proportion * (1 - proportion)
    return np.column_stack([proportion == 1, proportion > 0, proportion, variance])


@kernel
def _scale(
    start: int,
    stop: int,
    axes: np.ndarray,
    values: np.ndarray,
    sources: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    missing: float,
    points: np.ndarray,
) -> None:
    """Fill in the numeric coordinates `axes[start:stop]` of the points."""
    for axis in axes[start:stop]:
        column, coordinate = values[sources[axis]], points[axis]
        mean, divisor = centre[axis], spread[axis]
        for row in range(len(column)):
            scaled = (column[row] - mean) / divisor
            coordinate[row] = missing if np.isnan(scaled) else scaled


@kernel
def _moments(start: int, stop: int, columns: np.ndarray, result: np.ndarray) -> None:
    """Fill in the minimum, maximum, mean and variance of each column's known values."""
    for index in range(start, stop):
        values = columns[index]
        low, high = np.inf, -np.inf
        total = 0.0
        n_known = 0
        for value in values:
            low = value if value < low else low
            high = value if value > high else high
            total += 0.0 if np.isnan(value) else value
            n_known += not np.isnan(value)
        mean = total / n_known
        sum_of_squares = 0.0
        for value in values:
            sum_of_squares += 0.0 if np.isnan(value) else (value - mean) ** 2
        result[index, 0] = low
        result[index, 1] = high
        result[index, 2] = low if low == high else mean
        result[index, 3] = sum_of_squares / max(n_known, 1)


def filled(points: np.ndarray) -> np.ndarray:
    """Centred points with each missing value at its coordinate's mean, which is 0."""
    return np.where(np.isnan(points), 0, points)


def principal_axes(points: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances along the first n axes of complete, centred points, and the axes as rows.

    Each axis has the sign that makes its first large loading positive. Axes past the last are 0.
    """
    n_coordinates, n_rows = points.shape
    size = min(n_coordinates, n_rows)
    is_wide = n_coordinates > n_rows
    products = points.T @ points if is_wide else points @ points.T
    eigenvalues, vectors = linalg.eigh(products, subset_by_index=[max(size - n, 0), size - 1])
    if is_wide:  # the smaller matrix has the same eigenvalues, and its vectors are the rows' scores
        is_nonzero = eigenvalues > 1e-12 * eigenvalues[-1]
        vectors = points @ vectors / np.sqrt(np.where(is_nonzero, eigenvalues, np.inf))

    variances = np.zeros(n)
    variances[:size] = eigenvalues[::-1].clip(0) / n_rows
    axes = np.zeros((n, n_coordinates))
    axes[:size] = vectors.T[::-1]
    is_large = np.abs(axes) >= 0.61 * np.abs(axes).max(axis=1, keepdims=True)
    signs = np.sign(axes[np.arange(n), is_large.argmax(axis=1)])
    return variances, axes * signs[:, None]
