"""Kohonen's self-organising map.

The map is a grid of cells, and each cell has a prototype: a value for every variable. An epoch of
training draws each prototype toward the rows that match it or its neighbours on the grid best. The
neighbourhood narrows from one epoch to the next, so the map is first ordered and then refined.
"""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import spatial
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.cluster import AgglomerativeClustering
from sklearn.utils.validation import check_is_fitted

from toolkit.clustering import _kernels
from toolkit.clustering._base import SAMPLE_SIZE, Grid, TableClusterer, empty_rows
from toolkit.clustering._blocks import NEGLIGIBLE_WEIGHT, Blocks, move_to_means
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import serial_algebra
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.coordinates import principal_axes
from toolkit.tables.types import TableLike

MAX_CELLS = 250_000
MAX_SIDE = 5000


class Epoch(NamedTuple):
    """The settings of one pass over the rows."""

    radius: float  # of the neighbourhood, in cells
    learning_rate: float  # for online training only
    fine_tuning: bool  # for batch training only


def batch_epoch(rows: Blocks, prototypes: np.ndarray, grid: Grid, epoch: Epoch) -> np.ndarray:
    """Update all prototypes at once, each to a weighted mean of the rows: Σ h·x / Σ h.

    A row's weight h is the `neighbourhood` of the distance, on the grid, between the prototype's
    cell and the row's best matching unit.
    """
    n_cells = len(prototypes)

    # 1. Assign each row to its best matching unit, and sum the rows in each cell.
    winners = best_matching_unit(rows, prototypes)
    cell_sums = _kernels.sum_by_cell(rows, winners, n_cells)

    # 2. Let every cell count the rows of the cells around it too. This gives Σ h·x and Σ h.
    sums = neighbourhood_sums(cell_sums, grid, epoch.radius)

    # Our addition to Kohonen's rule: a row also counts in full for the nearest cell that is
    # adjacent to its winner. That keeps the map ordered under a narrow radius. With nine cells or
    # fewer, one cell can be adjacent to all the others, and they would merge.
    if epoch.fine_tuning and n_cells > 9:
        runners_up = _kernels.nearest_adjacent_cells(rows, prototypes, winners, grid.adjacent)
        sums += _kernels.sum_by_cell(rows, runners_up, n_cells)

    # 3. Move each prototype to its weighted mean. In fine-tuning, one with hardly any rows stays.
    updated = prototypes.copy()
    min_weight = 0.5 if epoch.fine_tuning else NEGLIGIBLE_WEIGHT
    move_to_means(updated, sums, rows.layout, min_weight)
    return updated


def best_matching_unit(rows: Blocks, prototypes: np.ndarray) -> np.ndarray:
    """Find the cell whose prototype is nearest to each row, on the columns that the row has."""
    cells, _ = _kernels.nearest_cells(rows, prototypes)
    return cells


def neighbourhood(distance: np.ndarray, radius: float) -> np.ndarray:
    """Compute the Gaussian weight h = exp(−distance² / (2 radius²)) for distances on the grid."""
    exponent = distance**2 / (-2 * radius**2)
    return np.exp(np.maximum(exponent, -300))  # The floor prevents underflow.


def neighbourhood_sums(cell_sums: np.ndarray, grid: Grid, radius: float) -> np.ndarray:
    """For each cell, add up the sums of all cells, each weighted by the `neighbourhood`.

    A Gaussian of the distance is the product of Gaussians of its vertical and horizontal parts. So
    this sums vertically and then horizontally, and needs no matrix of cells × cells.
    """
    x = np.arange(grid.columns)
    y = np.arange(grid.rows) * grid.row_height
    vertical = neighbourhood(y[:, None] - y, radius)
    sums_by_grid_row = cell_sums.reshape(grid.rows, -1)
    result = np.zeros((grid.rows, grid.columns, cell_sums.shape[1]))

    # Odd rows of hexagons lie half a cell to the right, so even and odd rows are taken separately.
    step = 2 if grid.hexagonal else 1
    for source in range(step):
        vertical_sums = vertical[:, source::step] @ sums_by_grid_row[source::step]
        vertical_sums = vertical_sums.reshape(result.shape)
        for target in range(step):
            horizontal = neighbourhood(x[:, None] - x + (target - source) / 2, radius)
            result[target::step] += horizontal @ vertical_sums[target::step]
    return result.reshape(cell_sums.shape)


def online_epoch(
    points: np.ndarray, prototypes: np.ndarray, grid: Grid, epoch: Epoch
) -> np.ndarray:
    """Take the rows x one at a time, and move each prototype w by learning_rate · h · (x − w)."""
    updated = prototypes.T.copy()
    chunk_size = 1 + 10**8 // prototypes.size  # Short calls let an interrupt through.
    for start in range(0, points.shape[1], chunk_size):
        rows = np.ascontiguousarray(points[:, start : start + chunk_size].T)
        _kernels.update_online(rows, updated, grid.positions, epoch.radius, epoch.learning_rate)
    return updated.T.copy()


def pca_prototypes(grid: Grid, variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Lay the grid on the plane of two principal components, with its long side on the first."""
    positions = grid.positions if grid.columns >= grid.rows else grid.positions[:, ::-1]
    centred = positions - positions.mean(axis=0)
    standardised = centred / np.maximum(centred.std(axis=0), 0.5)
    return (standardised * np.sqrt(variances)) @ axes


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableClusterer):
    """Kohonen's self-organising map: a grid of cells on which similar patients lie close together.

    A row is matched on the columns that it has, and an unseen level is treated as missing. A row
    with only missing values is labelled -1. Of equally near cells, the first is chosen.

    Parameters
    ----------
    shape : (int, int), default=None
        The number of rows and columns of cells. By default, n patients get about 5√n cells, in a
        shape that follows the spread of the first two principal components.
    n_epochs : int, default=10
        The number of passes over the table.
    scale : {"standard", "range"} or None, default="standard"
        Whether to divide each column by its standard deviation or its range. None keeps its units.
    grid : {"rectangular", "hexagonal"}, default="rectangular"
        The shape of the cells.
    training : {"batch", "online"}, default="batch"
        Whether the prototypes are updated once in each epoch, or after each row.
    start : {"pca", "random"}, default="pca"
        Whether the prototypes start on the plane of two principal components, or at random rows.
    radius : (float, float), default=None
        The standard deviation of the neighbourhood, in cells, in the first and the last epoch. If
        it is given, training follows Kohonen's rule exactly. By default it shrinks to 1, and the
        last 30% of batch epochs fine-tune the map: the radius is narrow, and a row also attracts
        the nearest cell that is adjacent to its best match. That fits the training rows closely.
        For new rows, a smoother map, such as `radius=(3, 1)`, has a lower topographic error.
    n_clusters : int, default=None
        If given, `predict` and `labels_` give clusters of cells instead of cells.
    random_state : int or None, default=0
        The seed for a random start, the order of online training, and the sample of a large table.

    Attributes
    ----------
    shape_ : (int, int)
        The number of rows and columns of cells. Cells are numbered row by row.
    prototypes_ : ndarray of shape (n_cells, n_coordinates)
        The prototypes, in the table's units. `planes` gives them with their names.
    cells_ : ndarray of shape (n_rows,)
        The cell of each training row.
    labels_ : ndarray of shape (n_rows,)
        The same, or with `n_clusters`, the cluster of each training row.

    References
    ----------
    Kohonen, Self-Organizing Maps, Springer, 2001.

    Examples
    --------
    A map of three cells in a line puts three groups of patients in order.

    >>> X = pd.DataFrame({"age": [20, 22, 50, 52, 80, 82], "pulse": [60, 62, 70, 72, 80, 82]})
    >>> som = SOM(shape=(1, 3)).fit(X)
    >>> som.cells_.tolist()
    [0, 0, 1, 1, 2, 2]
    >>> som.planes().round()
           age  pulse
    cell
    0     21.0   61.0
    1     51.0   71.0
    2     81.0   81.0
    """

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        n_epochs: int = 10,
        scale: str | None = "standard",
        *,
        grid: str = "rectangular",
        training: str = "batch",
        start: str = "pca",
        radius: tuple[float, float] | None = None,
        n_clusters: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.shape = shape
        self.n_epochs = n_epochs
        self.scale = scale
        self.grid = grid
        self.training = training
        self.start = start
        self.radius = radius
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: TableLike, y: None = None) -> Self:
        """Train the map.

        Parameters
        ----------
        X : DataFrame or array
            The patients, with columns of any type and with missing values.
        y : None
            Ignored. It is accepted so that the map can be used in a pipeline.

        Returns
        -------
        SOM
            This map, fitted.
        """
        self._check_settings()
        random = np.random.default_rng(self.random_state)
        values = self._learn_coordinates(X, self.scale)
        rows = self._blocks(values)
        empty = empty_rows(X, rows.proportion_known)
        if empty.any():
            values = values[:, ~empty]
        n_rows = values.shape[1]

        with serial_algebra(), Progress("Map", self.n_epochs) as progress:
            prototypes = self._initialise(values, random)
            self.history_ = [prototypes]
            for epoch in self._schedule(rows_per_cell=n_rows / len(prototypes)):
                if self.training == "batch":
                    prototypes = batch_epoch(rows, prototypes, self.grid_, epoch)
                else:
                    order = self._random_rows(values, random, n_rows)
                    shuffled = self.coordinates_.place(values.take(order, axis=1))
                    prototypes = online_epoch(shuffled, prototypes, self.grid_, epoch)
                self.history_.append(prototypes)
                progress.advance()

        self._assign(np.where(empty, -1, best_matching_unit(rows, prototypes)))
        return self

    def _initialise(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Make the grid, and give the first prototypes."""
        n_rows = values.shape[1]
        sample = values
        if n_rows > SAMPLE_SIZE:
            sample = values.take(self._random_rows(values, random, SAMPLE_SIZE), axis=1)
        variances, axes = principal_axes(self.coordinates_.place(sample, missing=0), 2)

        height, width = _default_shape(n_rows, variances) if self.shape is None else self.shape
        self.shape_ = int(height), int(width)
        _check_size(*self.shape_, n_rows)
        n_cells = self.shape_[0] * self.shape_[1]
        n_bytes = 8 * n_cells * axes.shape[1] * (self.n_epochs + 8)
        check_memory(f"A map of {height:,} × {width:,}", n_bytes, "Give a smaller shape.")
        self.grid_ = Grid(*self.shape_, hexagonal=self.grid == "hexagonal")

        if self.start == "pca":
            return pca_prototypes(self.grid_, variances, axes)
        chosen = np.resize(self._random_rows(values, random, n_cells), n_cells)
        return np.ascontiguousarray(self.coordinates_.place(values[:, chosen], missing=0).T)

    def _schedule(self, rows_per_cell: float) -> list[Epoch]:
        """Plan the epochs. The radius and the learning rate decay geometrically."""
        side = max(self.shape_)
        n_fine_tuning = 0
        if self.radius is not None:
            radii = _decay(*self.radius, self.n_epochs)
        else:
            if self.training == "batch":
                n_fine_tuning = round(0.3 * self.n_epochs)
            # A random start has no order yet, so it needs a wide neighbourhood at first.
            first = max(side / 2 if self.start == "random" else side / 8, 1.5)
            last = 1.0 if self.training == "batch" else 0.6
            # Under the full radius, a small map would collapse to a point.
            radii = _decay(first, last, self.n_epochs - n_fine_tuning) * min(side / 6, 1)
        rates = _decay(0.5, 0.03, len(radii))
        ordering = [
            Epoch(float(radius), float(rate), fine_tuning=False)
            for radius, rate in zip(radii, rates, strict=True)
        ]

        # Cells with many rows drift out of order under a narrow radius, so theirs is wider.
        narrow_radius = np.interp(np.log(rows_per_cell), np.log([10, 250]), [0.3, 0.75])
        narrow_radius *= min(side / 8, 1)
        return ordering + [Epoch(float(narrow_radius), 0.0, fine_tuning=True)] * n_fine_tuning

    def _assign(self, cells: np.ndarray) -> None:
        self.cells_ = cells
        self.hits_ = self._count_hits(cells)
        self.labels_ = self._labels(cells)

    def _check_settings(self) -> None:
        check_number("n_epochs", self.n_epochs, 1, whole=True)
        check_choice("grid", self.grid, ["rectangular", "hexagonal"])
        check_choice("training", self.training, ["batch", "online"])
        check_choice("start", self.start, ["pca", "random"])
        _check_pair("shape", self.shape, 1, whole=True)
        _check_pair("radius", self.radius, 0.01, whole=False)

    def _to_save(self) -> dict[str, Any]:
        """Save only the last epoch, because a random start is a sample of the training rows."""
        return {"history_": self.history_[-1:]}

    def _match(self, X: Any) -> tuple[Blocks, np.ndarray, np.ndarray]:
        """Give the rows, their best matching units, and the squared distances to those."""
        rows = self._blocks(self._encode(X))
        cells, squared_distances = _kernels.nearest_cells(rows, self.history_[-1])
        cells[empty_rows(X, rows.proportion_known)] = -1
        return rows, cells, squared_distances

    def _labels(self, cells: np.ndarray) -> np.ndarray:
        if self.n_clusters is None:
            return cells
        return np.where(cells >= 0, self.clusters(self.n_clusters)[cells], -1)

    def _count_hits(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells[cells >= 0], minlength=np.prod(self.shape_)).reshape(self.shape_)

    @property
    def _n_features_out(self) -> int:
        return len(self.history_[-1])

    @property
    def prototypes_(self) -> np.ndarray:
        """The prototypes, in the table's units."""
        return self.coordinates_.restore(self.history_[-1])

    def cells(self, X: TableLike) -> np.ndarray:
        """Find each row's best matching unit: the cell with the nearest prototype.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            Cell numbers. `divmod(cell, som.shape_[1])` gives a cell's row and column.
        """
        _, cells, _ = self._match(X)
        return cells

    def predict(self, X: TableLike) -> np.ndarray:
        """Assign each row to a cell, or with `n_clusters`, to a cluster of cells.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's cell or cluster.
        """
        return self._labels(self.cells(X))

    def transform(self, X: TableLike) -> np.ndarray:
        """Measure the distance from each row to every cell's prototype, as `KMeans` does.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_cells)
            Distances between scaled values. A row's squared distances on the columns that it has
            are scaled up to all the columns. A row with only missing values gets NaN.
        """
        rows = self._blocks(self._encode(X))
        n_cells = len(self.history_[-1])
        task = f"A table of distances from {rows.n_rows:,} rows to {n_cells:,} cells"
        check_memory(task, 24 * rows.n_rows * n_cells, "Use cells(X), or fewer rows at a time.")
        known = np.where(empty_rows(X, rows.proportion_known), np.nan, rows.proportion_known)
        squared_distances = rows.squared_distances(self.history_[-1])
        return np.sqrt(squared_distances.clip(0) / known[:, None])

    def quantization_error(self, X: TableLike) -> float:
        """Measure how closely the map fits: the mean distance from a row to its nearest prototype.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        float
            The mean distance, measured as in `transform`.
        """
        rows, cells, squared_distances = self._match(X)
        matched = cells >= 0
        distances = np.sqrt(squared_distances[matched].clip(0) / rows.proportion_known[matched])
        return float(distances.mean())

    def topographic_error(self, X: TableLike) -> float:
        """Measure how far the map is twisted or folded.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        float
            The proportion of rows whose two nearest cells do not touch at a side or a corner.
        """
        rows, best, _ = self._match(X)
        second_best, _ = _kernels.nearest_cells(rows, self.history_[-1], excluded=best)
        separated = (self.grid_.adjacent[best] != second_best[:, None]).all(axis=1)
        return float(separated[best >= 0].mean())

    def planes(self) -> pd.DataFrame:
        """Give the component planes: the value of each variable in each cell.

        Returns
        -------
        DataFrame
            The prototypes, as cells × variables. A level's column holds its proportion.
        """
        check_is_fitted(self)
        return self.coordinates_.table(self.prototypes_, "cell")

    def u_matrix(self) -> np.ndarray:
        """Compute the U-matrix, whose ridges separate groups of similar patients.

        Returns
        -------
        ndarray of shape `shape_`
            The mean distance from each prototype to those of the cells that share a side with it.
        """
        check_is_fitted(self)
        prototypes = self.history_[-1]
        sides = self.grid_.sides()
        distances = np.linalg.norm(prototypes[sides.row] - prototypes[sides.col], axis=1)
        totals = np.bincount(sides.row, distances, len(prototypes))
        counts = np.bincount(sides.row, minlength=len(prototypes))
        return (totals / counts.clip(1)).reshape(self.shape_)

    def hits(self, X: TableLike | None = None) -> np.ndarray:
        """Count the rows in each cell.

        Parameters
        ----------
        X : DataFrame or array, default=None
            The patients to count. By default, those of the training table.

        Returns
        -------
        ndarray of shape `shape_`
            The counts.
        """
        return self.hits_.copy() if X is None else self._count_hits(self.cells(X))

    def clusters(self, n_clusters: int) -> np.ndarray:
        """Group the cells into connected regions, by Ward's method.

        Parameters
        ----------
        n_clusters : int
            The number of regions.

        Returns
        -------
        ndarray of shape (n_cells,)
            The cluster of each cell.
        """
        check_is_fitted(self)
        prototypes = self.history_[-1]
        check_number("n_clusters", n_clusters, 1, len(prototypes), whole=True)
        if n_clusters == 1:
            return np.zeros(len(prototypes), dtype=np.intp)
        occupied = np.flatnonzero(self.hits())
        if len(occupied) >= n_clusters:
            # An empty cell takes the prototype of the nearest occupied cell, and so its cluster.
            positions = self.grid_.positions
            _, nearest = spatial.KDTree(positions[occupied]).query(positions)
            prototypes = prototypes[occupied[nearest]]
        ward = AgglomerativeClustering(n_clusters, connectivity=self.grid_.sides())
        labels, _ = pd.factorize(ward.fit_predict(prototypes))
        return labels

    def at_epoch(self, epoch: int, X: TableLike) -> Self:
        """Give the map as it was part of the way through training.

        Parameters
        ----------
        epoch : int
            The number of completed epochs, from 0 to `n_epochs`.
        X : DataFrame or array
            The patients to assign to that map's cells.

        Returns
        -------
        SOM
            A copy of the map, whose `cells_`, `labels_` and `hits` describe X.
        """
        check_is_fitted(self)
        if not hasattr(self, "cells_"):
            raise ValueError(
                "A map from a file has only its last epoch. Fit it again for the others."
            )
        check_number("epoch", epoch, 0, len(self.history_) - 1, whole=True)
        earlier = copy(self)
        earlier.history_ = self.history_[: epoch + 1]
        earlier._assign(earlier.cells(X))
        return earlier


def _decay(first: float, last: float, n_epochs: int) -> np.ndarray:
    """Space values geometrically from first to last. A single epoch gets the last value."""
    return np.geomspace(last, first, n_epochs)[::-1]


def _default_shape(n_rows: int, variances: np.ndarray) -> tuple[int, int]:
    """Choose about 5√n cells, on a grid that is at most about 1.5 times as wide as it is high."""
    n_cells = 5 * np.sqrt(n_rows)
    aspect_ratio = min(np.sqrt(variances[0] / (variances[1] or 1e-300)), 1.5)
    height = round(np.sqrt(n_cells / aspect_ratio))
    return height, max(round(n_cells / height), height)


def _check_size(height: int, width: int, n_rows: int) -> None:
    if height * width > MAX_CELLS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"A map of {height:,} × {width:,} is past the limit of {MAX_CELLS:,} cells and "
            f"{MAX_SIDE:,} per side. About {5 * np.sqrt(n_rows):.0f} cells suit {n_rows:,} rows."
        )


def _check_pair(name: str, pair: Any, minimum: float, whole: bool) -> None:
    if pair is None:
        return
    if np.shape(pair) != (2,):
        raise ValueError(f"{name} must be two numbers, such as (10, 1), not {pair!r}.")
    for number in pair:
        check_number(f"Each part of {name}", number, minimum, whole=whole)
