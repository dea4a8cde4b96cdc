"""A table as points in a space where rows can be averaged, for maps, clusters and components.

A numeric or ordered column is one coordinate, and so is a column with two levels. Any other column
has a 0/1 coordinate for each of its `MOST_LEVELS` most common levels. A missing value or an unseen
level is NaN.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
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
        for index, column in enumerate(encoder.columns):
            column_names = [column.name]
            if column.kind == "nominal":
                lookups[index], column_names = _indicators(column, values[index])
            names += column_names
            sources += [index] * len(column_names)

        low, high, centre, variance = _moments(_expand(lookups, values))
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

    def place(self, values: np.ndarray) -> np.ndarray:
        """Turn encoded values into points, coordinates × rows. The values may be overwritten."""
        if not self.used.any():
            raise ValueError(
                f"No column varies among these {values.shape[1]} sample(s), so there is nothing "
                "to tell the rows apart by. Check the filter that the table came from."
            )
        points = _expand(self.lookups, values)
        if not self.used.all():
            points = points[self.used]
        points -= self.centre[self.used, None]
        points /= self.spread[self.used, None]
        return points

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


def _indicators(column: Column, codes: np.ndarray) -> tuple[np.ndarray, list[Hashable]]:
    """A nominal column's lookup table, and the names of its coordinates."""
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.levels) + 1)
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


def _expand(lookups: dict[int, np.ndarray], values: np.ndarray) -> np.ndarray:
    """Replace each nominal column by its 0/1 coordinates."""
    if not lookups:
        return values
    n_columns, n_rows = values.shape
    ends = np.cumsum([len(lookups[index]) if index in lookups else 1 for index in range(n_columns)])
    task = f"Encoding {n_rows:,} rows as {ends[-1]:,} numbers and levels"
    check_memory(task, 24 * ends[-1] * n_rows, "Merge rare levels, or use fewer rows.")
    expanded = np.empty((ends[-1], n_rows))
    for index, coordinates in enumerate(np.split(expanded, ends[:-1])):
        if index in lookups:
            codes = np.fmax(values[index], -1).astype(np.intp)  # -1 reads the last entry, NaN
            np.take(lookups[index], codes, axis=1, out=coordinates, mode="wrap")
        else:
            coordinates[0] = values[index]
    return expanded


@kernel
def _moments(points: np.ndarray) -> np.ndarray:
    """The minimum, maximum, mean and variance of each coordinate's known values."""
    result = np.empty((4, len(points)))
    for coordinate, values in enumerate(points):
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
        result[0, coordinate] = low
        result[1, coordinate] = high
        result[2, coordinate] = low if low == high else mean
        result[3, coordinate] = sum_of_squares / max(n_known, 1)
    return result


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
