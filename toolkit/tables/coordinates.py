"""A table as points in a space where rows can be averaged, for maps, clusters and components.

A number or an ordered column is one coordinate, and so is a column of two levels. Any other has a
0/1 coordinate for each of its `MOST_LEVELS` commonest levels. A gap or an unseen level is NaN.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.tables.checks import check_choice, safe_to_name
from toolkit.tables.encoding import Column, Encoder

MOST_LEVELS = 100


@dataclass(frozen=True)
class Coordinates:
    """Scaled "standard", each column has a variance of 1, summed over its coordinates.

    Scaled by "range" or not at all, two different levels are 1 apart.
    """

    encoder: Encoder
    lookups: dict[int, np.ndarray]  # of nominal columns: coordinates × levels, then a gap
    names: list[Hashable]
    sources: np.ndarray  # the position of the column behind each coordinate
    centre: np.ndarray
    spread: np.ndarray  # what each is divided by
    deviation: np.ndarray  # what it would be divided by, scaled "standard"
    used: np.ndarray  # those that vary. Points have these alone.

    @classmethod
    def learn(cls, encoder: Encoder, values: np.ndarray, scale: str | None) -> Self:
        check_choice("scale", scale, ["standard", "range", None])
        lookups, names, sources = {}, [], []
        for place, column in enumerate(encoder.columns):
            own = [column.name]
            if column.kind == "nominal":
                lookups[place], own = _indicators(column, values[place])
            names += own
            sources += [place] * len(own)
        low, high, centre, variance = _moments(_expand(lookups, values))
        used = high - low > 1e-14 * np.abs(high)
        several = np.bincount(sources)[sources] > 1
        spread = deviation = np.sqrt(np.bincount(sources, variance)[sources])
        if scale != "standard":
            spread = np.where(several, np.sqrt(2), high - low if scale else 1)
        return cls(encoder, lookups, names, np.array(sources), centre, spread, deviation, used)

    @classmethod
    def of(cls, X: Any) -> tuple[Self, np.ndarray]:
        """The standard coordinates of a table, and its points."""
        encoder, values = Encoder.learn(X)
        coordinates = cls.learn(encoder, values, "standard")
        return coordinates, coordinates.place(values)

    @property
    def used_names(self) -> list[Hashable]:
        return [self.names[place] for place in np.flatnonzero(self.used)]

    def place(self, values: np.ndarray) -> np.ndarray:
        """Encoded values as points, coordinates × rows. The values may be overwritten."""
        if not self.used.any():
            raise ValueError(
                f"No column varies among these {values.shape[1]} sample(s), so there is nothing "
                "to tell the rows apart by. Check the filter that the table came from."
            )
        points = _expand(self.lookups, values)
        points = points if self.used.all() else points[self.used]
        points -= self.centre[self.used, None]
        points /= self.spread[self.used, None]
        return points

    def restore(self, centres: np.ndarray) -> np.ndarray:
        """Centres × used coordinates, in the user's units and with the constant columns back."""
        raw = np.tile(self.centre, (len(centres), 1))
        raw[:, self.used] += centres * self.spread[self.used]
        return raw

    def table(self, raw: np.ndarray, what: str) -> pd.DataFrame:
        """Restored centres with their names. A level's column holds its share."""
        table = pd.DataFrame(
            raw, pd.RangeIndex(len(raw), name=what), pd.Index(self.names, tupleize_cols=False)
        )
        for place, source in enumerate(self.sources):
            if (column := self.encoder.columns[source]).kind in ("date", "duration"):
                table.isetitem(place, [column.decode(value) for value in raw[:, place]])
        return table


def _indicators(column: Column, codes: np.ndarray) -> tuple[np.ndarray, list[Hashable]]:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.levels) + 1)
    present = np.flatnonzero(safe_to_name(counts))
    kept = np.sort(present[np.argsort(-counts[present], kind="stable")[:MOST_LEVELS]])
    if column.levels == (False, True) or not len(kept):
        kept, names = np.array([1 if len(kept) else -1]), [column.name]
    else:
        kept = kept[1:] if np.count_nonzero(counts) == 2 else kept
        names = [f"{column.name} = {column.levels[level]}" for level in kept]
    return np.where(counts, kept[:, None] == np.arange(len(counts)), np.nan), names


def _expand(lookups: dict[int, np.ndarray], values: np.ndarray) -> np.ndarray:
    if not lookups:
        return values
    ends = np.cumsum([len(lookups[p]) if p in lookups else 1 for p in range(len(values))])
    task = f"Placing {values.shape[1]:,} rows on {ends[-1]:,} numbers and levels"
    check_memory(task, 24 * ends[-1] * values.shape[1], "Merge rare levels, or use fewer rows.")
    raw = np.empty((ends[-1], values.shape[1]))
    for place, (cells, rows) in enumerate(zip(values, np.split(raw, ends[:-1]), strict=True)):
        if place in lookups:
            np.take(lookups[place], np.fmax(cells, -1).astype(np.intp), 1, rows, "wrap")
        else:
            rows[0] = cells
    return raw


@kernel
def _moments(raw: np.ndarray) -> np.ndarray:
    """The lowest, highest, mean and variance of each coordinate's known cells."""
    result = np.empty((4, len(raw)))
    for axis, cells in enumerate(raw):
        low, high, total, n, squares = np.inf, -np.inf, 0.0, 0, 0.0
        for cell in cells:
            low, high = cell if cell < low else low, cell if cell > high else high
            total, n = total + (cell if cell == cell else 0.0), n + (cell == cell)
        for cell in cells:
            squares += (cell - total / n) ** 2 if cell == cell else 0.0
        result[0, axis], result[1, axis] = low, high
        result[2, axis], result[3, axis] = total / n if low != high else low, squares / max(n, 1)
    return result


def filled(points: np.ndarray) -> np.ndarray:
    """Points with each gap at its coordinate's mean."""
    return np.where(np.isnan(points), 0, points)


def principal_axes(points: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances along the first n axes of complete, centred points, and the axes as rows.

    Each axis points the way of its first large loading. Axes past the last are 0.
    """
    wide, variances, axes = len(points) > points.shape[1], np.zeros(n), np.zeros((n, len(points)))
    size, products = min(points.shape), points.T @ points if wide else points @ points.T
    found, vectors = linalg.eigh(products, subset_by_index=[max(size - n, 0), size - 1])
    if wide:  # the smaller matrix has the same variances, and gives the rows' scores
        vectors = points @ vectors / np.sqrt(np.where(found > 1e-12 * found[-1], found, np.inf))
    variances[:size], axes[:size] = found[::-1].clip(0) / points.shape[1], vectors.T[::-1]
    large = np.abs(axes) >= 0.61 * np.abs(axes).max(axis=1, keepdims=True)
    return variances, axes * np.sign(axes[np.arange(n), large.argmax(axis=1)])[:, None]
