"""The parts that the clusterers are built from: a base class, a map's grid, and whitening.

Points are arrays of coordinates × rows, as `tables.coordinates` makes them. The field names of
`Grid` and `Whitening` are keys in model files, so they must not change.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse, spatial
from sklearn.base import ClusterMixin

from toolkit.clustering._blocks import Blocks
from toolkit.tables.checks import as_frame, warn
from toolkit.tables.coordinates import Coordinates, filled
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.ordering import content_codes
from toolkit.tables.wording import listed

SAMPLE_SIZE = 8192  # A start is chosen on at most this many rows.


class TableClusterer(ClusterMixin, TableEstimator):
    """A clusterer that can turn the rows of a mixed table into points."""

    def _learn_coordinates(self, X: Any, scale: str | None) -> np.ndarray:
        """Learn the columns and their coordinates, and give the encoded values."""
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values)
        self.coordinates_ = Coordinates.learn(self.encoder_, values, scale)
        return values

    def _used_positions(self) -> np.ndarray:
        return self.coordinates_.sources[self.coordinates_.used]

    def _blocks(self, values: np.ndarray) -> Blocks:
        return Blocks.from_values(self.coordinates_, values)

    def _random_rows(
        self, values: np.ndarray, random: np.random.Generator, size: int
    ) -> np.ndarray:
        return random_rows(self.coordinates_.sort_keys(values), random, size)


def random_rows(points: Iterable[np.ndarray], random: np.random.Generator, size: int) -> np.ndarray:
    """Draw up to `size` rows at random, in a way that does not depend on the file's order."""
    codes = content_codes(points)
    n_rows = len(codes)
    if codes.max() + 1 < n_rows:
        by_content = np.argsort(codes)
    else:  # All rows differ, so the codes are a permutation, and inverting it beats sorting.
        by_content = np.empty_like(codes)
        by_content[codes] = np.arange(n_rows)
    return by_content[random.choice(n_rows, min(size, n_rows), replace=False)]


def empty_rows(X: Any, amount_known: np.ndarray) -> np.ndarray:
    """Find the rows that have no known value, and warn of them."""
    empty = amount_known == 0
    if empty.any():
        warn(
            f"{empty.sum()} row(s) have a missing value in every column that is used: "
            f"{listed(as_frame(X).index[empty], 3)}. They are labelled -1 and affect no cluster."
        )
    return empty


@dataclass(frozen=True)
class Grid:
    """The cells of a Kohonen map, numbered row by row."""

    rows: int
    columns: int
    hexagonal: bool

    @property
    def row_height(self) -> float:
        return np.sqrt(0.75) if self.hexagonal else 1.0

    @cached_property
    def positions(self) -> np.ndarray:
        """Each cell's x and y. Cells that share a side are 1 apart."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        # Odd rows of hexagons lie half a cell to the right.
        x = column + (row % 2) / 2 if self.hexagonal else column
        return np.column_stack([x, row * self.row_height])

    @cached_property
    def adjacent(self) -> np.ndarray:
        """The cells that touch each cell at a side or a corner.

        A cell at the edge has fewer, and its own number fills the rest of its list.
        """
        n_cells = len(self.positions)
        n_adjacent = 6 if self.hexagonal else 8
        ranks = range(2, 2 + n_adjacent)  # The nearest cell of all is the cell itself.
        tree = spatial.KDTree(self.positions)
        distances, cells = tree.query(self.positions, ranks, distance_upper_bound=1.5)
        return np.where(np.isfinite(distances), cells, np.arange(n_cells)[:, None])

    def sides(self) -> sparse.coo_matrix:
        """Make a matrix of cells × cells, with a 1 for each pair that shares a side."""
        n_cells = len(self.positions)
        distances = np.linalg.norm(self.positions[self.adjacent] - self.positions[:, None], axis=2)
        cell, index = np.nonzero(np.isclose(distances, 1))
        pairs = cell, self.adjacent[cell, index]
        return sparse.coo_matrix((np.ones(len(cell)), pairs), (n_cells, n_cells))


@dataclass(frozen=True)
class Whitening:
    """The change of coordinates that turns the Mahalanobis distance into the Euclidean distance.

    Directions in which the rows do not vary are left out, so a copied column changes nothing.
    """

    axes: np.ndarray  # the principal axes, as coordinates × directions
    spreads: np.ndarray  # the standard deviation along each
    precision: np.ndarray  # the inverse of the covariance matrix

    @classmethod
    def learn(cls, points: np.ndarray) -> Self:
        n_coordinates, n_rows = points.shape
        complete = filled(points)
        root_counts = np.sqrt((~np.isnan(points)).sum(axis=1))
        covariance = complete @ complete.T / np.outer(root_counts, root_counts)
        variances, axes = np.linalg.eigh(covariance)
        negligible = 1e-9 * variances[-1]
        kept = variances > negligible
        if kept.sum() >= n_rows - 1:
            raise ValueError(
                f"The covariance is singular: with {n_coordinates} coordinates and only {n_rows} "
                "rows, all rows are equally far apart in the Mahalanobis norm. "
                'Use norm="diagonal", or fewer columns.'
            )
        precision = axes / variances.clip(negligible) @ axes.T
        return cls(axes[:, kept], np.sqrt(variances[kept]), precision)

    def transform(self, points: np.ndarray) -> np.ndarray:
        """Whiten points. A missing value is first predicted from the row's other values."""
        missing = np.isnan(points).T
        n_missing = missing.sum(axis=1)
        rows = filled(points).T
        # Rows with equally many missing values are solved together, in parts of limited size.
        for count in np.unique(n_missing[n_missing > 0]):
            group = np.flatnonzero(n_missing == count)
            n_parts = 1 + len(group) * count * len(points) // 10**7
            for part in np.array_split(group, n_parts):
                unknown = np.nonzero(missing[part])[1].reshape(-1, count)
                rows[part[:, None], unknown] = self._conditional_means(rows[part], unknown)
        whitened = (self.axes / self.spreads).T @ rows.T
        whitened[:, n_missing == len(points)] = np.nan
        return whitened

    def _conditional_means(self, rows: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Solve P[unknown, unknown] x = −P[unknown, known] row[known], for the precision P."""
        from_known = np.take_along_axis(rows @ self.precision, unknown, axis=1)
        among_unknown = self.precision[unknown[:, :, None], unknown[:, None]]
        return -np.linalg.solve(among_unknown, from_known[..., None])[..., 0]

    def inverse_transform(self, centres: np.ndarray) -> np.ndarray:
        """Undo the whitening of centres (centres × directions)."""
        return centres * self.spreads @ self.axes.T
