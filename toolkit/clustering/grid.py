"""The sheet of cells under a Kohonen map. Cells are numbered row by row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, spatial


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
