"""The Kohonen map, as an estimator."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import spatial
from sklearn.cluster import AgglomerativeClustering
from sklearn.utils.validation import check_is_fitted

from toolkit.clustering import _kernels
from toolkit.clustering._base import SAMPLE, Grid, TableClusterer, drawn, unplaced
from toolkit.clustering._kernels import Blocks
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import serial_algebra
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.coordinates import filled, principal_axes

MOST_CELLS = 250_000


class SOM(TableClusterer):
    """Kohonen's self-organising map: a sheet of cells on which like patients land close together.

    A row is matched on the columns that it has. An unseen level counts as a gap, and a row with
    nothing but gaps is labelled -1. Of equally near cells, the first wins.

    Parameters
    ----------
    shape : (rows, columns), by default about 5√n cells in the proportions of the data
    scale : "standard", "range", or None for the table's own units
    grid : "rectangular" or "hexagonal"
    training : "batch", or "online", which takes one row at a time
    start : "pca" lays the sheet on the first two principal components, and "random" on random rows
    radius : the neighbourhood's standard deviation, in cells, in the first and the last epoch
        Give it for Kohonen's plain rule. By default it shrinks to 1, and in the last 30% of batch
        epochs the map settles: the radius is narrow, and a row also pulls the nearest cell that
        touches its winner. That fits the training rows closely. To place new rows, a smoother
        sheet such as `radius=(3, 1)` keeps better order.
    n_clusters : if given, `predict` and `labels_` give clusters of cells instead of cells

    Attributes
    ----------
    shape_ : the rows and columns used. Cells are numbered row by row.
    prototypes_ : cells × `coordinates_.names`, in the table's units. `planes()` labels it.
    cells_, labels_ : each training row's cell, and its cell or cluster

    References
    ----------
    Kohonen, Self-Organizing Maps, Springer, 2001.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> X = make_icu().X
    >>> som = SOM((8, 12)).fit(X)
    >>> som.planes()["age"].shape, som.topographic_error(X) < 0.15
    ((96,), True)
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

    def fit(self, X: Any, y: Any = None) -> Self:
        self._check_settings()
        points, random = self._learn_points(X, self.scale), np.random.default_rng(self.random_state)
        blocks = self._blocks(points)
        if (empty := unplaced(X, blocks.known)).any():
            points = points[:, ~empty]
        n, online = points.shape[1], self.training == "online"
        with serial_algebra(), Progress("Map", self.n_epochs) as progress:
            sample = filled(points[:, drawn(points, random)] if n > SAMPLE else points)
            variances, axes = principal_axes(sample, 2)
            rows, columns = self.shape_ = _shape(self.shape, n, variances)
            size = 8 * rows * columns * len(points) * (self.n_epochs + 8)
            check_memory(f"A map of {rows:,} × {columns:,}", size, "Give a smaller shape.")
            self.grid_ = Grid(rows, columns, self.grid == "hexagonal")
            prototypes = _kernels.flat_start(self.grid_, variances, axes)
            if self.start == "random":
                chosen = np.resize(drawn(points, random, len(prototypes)), len(prototypes))
                prototypes = np.ascontiguousarray(filled(points[:, chosen]).T)
            self.history_ = [prototypes.copy()]
            for radius, rate, settle in self._schedule(n / len(prototypes)):
                if online:
                    shuffled = points[:, drawn(points, random, n)]
                    _kernels.online_epoch(shuffled, prototypes, self.grid_, radius, rate)
                else:
                    _kernels.batch_epoch(blocks, prototypes, self.grid_, radius, settle)
                self.history_.append(prototypes.copy())
                progress.advance()
        self.cells_ = np.where(empty, -1, _kernels.winners(blocks, prototypes)[0])
        self.hits_ = self._count(self.cells_)
        self.labels_ = self._labels(self.cells_)
        return self

    def _to_save(self) -> dict[str, Any]:
        """Only the last epoch: a random start is a sample of the training rows."""
        return {"history_": self.history_[-1:]}

    def _check_settings(self) -> None:
        check_number("n_epochs", self.n_epochs, 1, whole=True)
        check_choice("grid", self.grid, ["rectangular", "hexagonal"])
        check_choice("training", self.training, ["batch", "online"])
        check_choice("start", self.start, ["pca", "random"])
        for name, pair, least in [("shape", self.shape, 1), ("radius", self.radius, 0.01)]:
            if pair is not None and np.shape(pair) != (2,):
                raise ValueError(f"{name} must be two numbers, such as (10, 1), not {pair!r}.")
            for number in () if pair is None else pair:
                check_number(f"Each part of {name}", number, least, whole=name == "shape")

    def _schedule(self, rows_a_cell: float) -> list[tuple[float, float, bool]]:
        """Each epoch's radius, its rate if online, and whether it settles."""
        online, side = self.training == "online", max(self.shape_)
        settling = 0 if online or self.radius is not None else round(0.3 * self.n_epochs)
        usual = max(side / (2 if self.start == "random" else 8), 1.5), 0.6 if online else 1.0
        first, last = usual if self.radius is None else self.radius
        radii = np.geomspace(last, first, self.n_epochs - settling)[::-1]
        if self.radius is None:  # a small sheet would shrink to a point
            radii *= min(side / 6, 1)
        # Cells with many rows wander apart under a narrow radius.
        narrow = np.interp(np.log(rows_a_cell), np.log([10, 250]), [0.3, 0.75]) * min(side / 8, 1)
        rates = np.geomspace(0.03, 0.5, len(radii))[::-1]
        steps = [(float(r), float(rate), False) for r, rate in zip(radii, rates, strict=True)]
        return steps + [(float(narrow), 0.0, True)] * settling

    @property
    def prototypes_(self) -> np.ndarray:
        return self.coordinates_.restore(self.history_[-1])

    def planes(self) -> pd.DataFrame:
        """The component planes: each cell's value of each variable, or share of each level."""
        check_is_fitted(self)
        return self.coordinates_.table(self.prototypes_, "cell")

    def u_matrix(self) -> np.ndarray:
        """Each cell's mean distance to the cells beside it. Ridges part the kinds of patient."""
        check_is_fitted(self)
        sides, cells = self.grid_.sides(), self.history_[-1]
        apart = np.linalg.norm(cells[sides.row] - cells[sides.col], axis=1)
        counts = np.bincount(sides.row, minlength=len(cells))
        return (np.bincount(sides.row, apart, len(cells)) / counts.clip(1)).reshape(self.shape_)

    def hits(self, X: Any = None) -> np.ndarray:
        """How many rows land in each cell, by default of the training table."""
        return self.hits_.copy() if X is None else self._count(self.cells(X))

    def _count(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells[cells >= 0], minlength=np.prod(self.shape_)).reshape(self.shape_)

    def clusters(self, n_clusters: int) -> np.ndarray:
        """Each cell's cluster, by Ward's method among cells that share a side."""
        check_is_fitted(self)
        cells = self.history_[-1]
        check_number("n_clusters", n_clusters, 1, len(cells), whole=True)
        if n_clusters == 1:
            return np.zeros(len(cells), dtype=np.intp)
        places, held = self.grid_.positions, np.flatnonzero(self.hits())
        if len(held) >= n_clusters:  # an empty cell follows the nearest that has patients
            cells = cells[held[spatial.KDTree(places[held]).query(places)[1]]]
        ward = AgglomerativeClustering(n_clusters, connectivity=self.grid_.sides())
        return pd.factorize(ward.fit_predict(cells))[0]

    def at_epoch(self, epoch: int, X: Any) -> Self:
        """The map as it was after so many epochs, with X laid on it."""
        check_is_fitted(self)
        if not hasattr(self, "cells_"):
            raise ValueError(
                "A map from a file has only its last epoch. Fit it again for the rest."
            )
        check_number("epoch", epoch, 0, len(self.history_) - 1, whole=True)
        earlier = copy(self)
        earlier.history_ = self.history_[: epoch + 1]
        earlier.cells_ = earlier.cells(X)
        earlier.hits_ = self._count(earlier.cells_)
        earlier.labels_ = earlier._labels(earlier.cells_)
        return earlier

    def _match(self, X: Any) -> tuple[Blocks, np.ndarray, np.ndarray]:
        blocks = self._blocks(self._points(X))
        cells, distances = _kernels.winners(blocks, self.history_[-1])
        return blocks, np.where(unplaced(X, blocks.known), -1, cells), distances

    def cells(self, X: Any) -> np.ndarray:
        """Each row's winning cell. `divmod(cell, som.shape_[1])` gives its row and column."""
        return self._match(X)[1]

    def _labels(self, cells: np.ndarray) -> np.ndarray:
        if self.n_clusters is None:
            return cells
        return np.append(self.clusters(self.n_clusters), -1)[cells]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's cell, or with `n_clusters`, its cluster."""
        return self._labels(self.cells(X))

    def quantization_error(self, X: Any) -> float:
        """The mean scaled distance from a row to its cell. Its known columns stand for all."""
        blocks, cells, distances = self._match(X)
        return float(np.sqrt(distances[cells >= 0].clip(0) / blocks.known[cells >= 0]).mean())

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest cells do not touch, at a side or a corner."""
        blocks, cells, _ = self._match(X)
        second, _ = _kernels.winners(blocks, self.history_[-1], cells)
        return float((self.grid_.around[cells] != second[:, None]).all(axis=1)[cells >= 0].mean())


def _shape(shape: Any, n: int, variances: np.ndarray) -> tuple[int, int]:
    if shape is None:
        ratio = min(np.sqrt(variances[0] / (variances[1] or 1e-300)), 1.5)
        rows = round(np.sqrt(5 * np.sqrt(n) / ratio))
        shape = rows, max(round(5 * np.sqrt(n) / rows), rows)
    if shape[0] * shape[1] > MOST_CELLS or max(shape) > 5000:
        raise ValueError(
            f"A map of {shape[0]:,} × {shape[1]:,} is past the limit of {MOST_CELLS:,} cells and "
            f"5,000 a side. About {5 * np.sqrt(n):.0f} cells suit {n:,} rows."
        )
    return int(shape[0]), int(shape[1])
