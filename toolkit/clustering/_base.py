"""The parts that the clusterers are built from: a base class, a map's grid, and whitening."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse, spatial
from sklearn.base import ClusterMixin

from toolkit.clustering._kernels import Blocks
from toolkit.tables.checks import as_frame, warn
from toolkit.tables.coordinates import Coordinates, filled
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.ordering import content_codes
from toolkit.tables.wording import listed

SAMPLE = 8192  # rows that a start is worked out on


class TableClusterer(ClusterMixin, TableEstimator):
    def _learn_points(self, X: Any, scale: str | None) -> np.ndarray:
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values)
        self.coordinates_ = Coordinates.learn(self.encoder_, values, scale)
        return self.coordinates_.place(values)

    def _points(self, X: Any) -> np.ndarray:
        values = self._encode(X)
        return self.coordinates_.place(values)

    def _blocks(self, points: np.ndarray) -> Blocks:
        return Blocks.of(points, self.coordinates_.sources[self.coordinates_.used])


def drawn(points: np.ndarray, random: np.random.Generator, most: int = SAMPLE) -> np.ndarray:
    """Up to so many rows in a random order, whatever their order in the file."""
    codes = content_codes(points)
    if codes.max() + 1 < len(codes):
        order = np.argsort(codes)
    else:
        (order := np.empty_like(codes))[codes] = np.arange(len(codes))
    return order[random.choice(len(order), min(most, len(order)), replace=False)]


def unplaced(X: Any, known: np.ndarray) -> np.ndarray:
    """Which rows have nothing to go by, with a warning that names them."""
    if (empty := known == 0).any():
        warn(
            f"{empty.sum()} row(s) have a gap in every column that counts: "
            f"{listed(as_frame(X).index[empty], 3)}. They are labelled -1 and move no centre."
        )
    return empty


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int
    hexagonal: bool

    @cached_property
    def positions(self) -> np.ndarray:
        """Each cell's x and y. Cells that share a side are 1 apart."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        if self.hexagonal:
            return np.c_[column + row % 2 / 2, row * np.sqrt(0.75)]
        return np.c_[column, row].astype(float)

    @cached_property
    def around(self) -> np.ndarray:
        """The cells that touch each, at a side or a corner. At an edge, itself fills the list."""
        ranks = range(2, 8 if self.hexagonal else 10)
        _, cells = spatial.KDTree(self.positions).query(
            self.positions, ranks, distance_upper_bound=1.5
        )
        return np.where(cells < len(cells), cells, np.arange(len(cells))[:, None])

    def sides(self) -> sparse.coo_matrix:
        """A 1 for each pair of cells that share a side."""
        apart = np.linalg.norm(self.positions[self.around] - self.positions[:, None], axis=2)
        cell, place = np.nonzero(np.isclose(apart, 1))
        pairs = cell, self.around[cell, place]
        return sparse.coo_matrix((np.ones(len(cell)), pairs), (len(apart), len(apart)))

    def blur(self, sums: np.ndarray, radius: float) -> np.ndarray:
        """Each cell's row, plus the others' weighed by a bell curve of their distance.

        The curve is taken down the sheet and then across, so no cells × cells matrix is made.
        """

        def bell(apart: np.ndarray) -> np.ndarray:
            return np.exp(np.maximum(apart**2 / (-2 * radius**2), -300))

        sheet, stride = sums.reshape(self.rows, self.columns, -1), 1 + self.hexagonal
        y, x = np.arange(self.rows) * (1 - self.hexagonal / 4) ** 0.5, np.arange(self.columns)
        down, across, result = bell(y[:, None] - y), x[:, None] - x, np.zeros(sheet.shape)
        for source in range(stride):  # odd rows of hexagons lie half a cell to the right
            reached = down[:, source::stride] @ sums.reshape(self.rows, -1)[source::stride]
            reached = reached.reshape(sheet.shape)
            for target in range(stride):
                weights = bell(across + (target - source) / 2)
                result[target::stride] += weights @ reached[target::stride]
        return result.reshape(sums.shape)


@dataclass(frozen=True)
class Whitening:
    """Directions in which the rows do not vary are left out, so a copied column changes nothing."""

    axes: np.ndarray  # coordinates × directions
    spreads: np.ndarray
    precision: np.ndarray

    @classmethod
    def learn(cls, points: np.ndarray) -> Self:
        complete, known = filled(points), np.sqrt((~np.isnan(points)).sum(axis=1))
        covariance = complete @ complete.T / np.outer(known, known)
        variances, axes = np.linalg.eigh(covariance)
        kept = variances > 1e-9 * variances[-1]
        if kept.sum() >= points.shape[1] - 1:
            raise ValueError(
                f"The covariance is singular: with {len(points)} coordinates and only "
                f"{points.shape[1]} rows, all rows are equally far apart in Mahalanobis's norm. "
                'Use norm="diagonal", or fewer columns.'
            )
        precision = axes / variances.clip(1e-9 * variances[-1]) @ axes.T
        return cls(axes[:, kept], np.sqrt(variances[kept]), precision)

    def forth(self, points: np.ndarray) -> np.ndarray:
        """A gap takes the value that the row's other columns lead one to expect."""
        gaps, rows = np.isnan(points).T, filled(points).T
        counts = gaps.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in np.array_split(alike, 1 + len(alike) * count * len(points) // 10**7):
                own = np.nonzero(gaps[part])[1].reshape(-1, count)
                pull = np.take_along_axis(rows[part] @ self.precision, own, axis=1)
                inner = self.precision[own[:, :, None], own[:, None]]
                rows[part[:, None], own] = -np.linalg.solve(inner, pull[..., None])[..., 0]
        white = (self.axes / self.spreads).T @ rows.T
        white[:, counts == len(points)] = np.nan
        return white

    def back(self, centres: np.ndarray) -> np.ndarray:
        return centres * self.spreads @ self.axes.T
