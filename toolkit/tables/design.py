"""A table as the plain numbers that scikit-learn's models need."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import in_chunks
from toolkit.tables.estimators import TableEstimator


class DesignMatrix(TransformerMixin, TableEstimator):
    """Numbers are standardised and held within 5 deviations, and each level gets a 0/1 column.

    A gap in a number takes the training median and sets a 0/1 column of its own. A gap or an
    unseen level in a nominal column sets none of its columns. Constant and empty columns get none.

    Attributes
    ----------
    sources_ : the position in the table of the column behind each output

    Examples
    --------
    >>> DesignMatrix().fit_transform([[1, "a"], [3, "b"]]).tolist()
    [[-1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.expand(self._learn(X))

    def transform(self, X: Any) -> np.ndarray:
        return self.expand(self._encode(X))

    def _learn(self, X: Any) -> np.ndarray:
        values, widths, self.statistics_ = self._learn_columns(X), [], {}
        for place, (column, cells) in enumerate(zip(self.encoder_.columns, values, strict=True)):
            n = len(known := cells[~np.isnan(cells)])
            if n == len(cells) and len(column.levels) < 2 and not np.ptp(cells):
                widths.append(0)
            elif column.kind != "nominal" and n:
                spread, has_gaps = known.std() or 1, n < len(cells)
                known.sort()  # quicker than np.median
                self.statistics_[place] = (known[n // 2] + known[~(n // 2)]) / 2, spread, has_gaps
                widths.append(1 + has_gaps)
            else:
                widths.append(len(column.levels))
        if not any(widths):  # scikit-learn's models need a column, so they get one of zeros
            widths[0], self.statistics_[0] = 1, (0.0, np.inf, False)
        self.sources_ = np.repeat(np.arange(len(values)), widths)
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        """`transform` for rows that are already encoded."""
        sources, n = self.sources_, values.shape[1]
        task = f"A matrix of {n:,} rows by {len(sources):,} numbers and levels"
        check_memory(task, 8 * n * len(sources), "Drop ids and free text, or merge rare levels.")
        numbers = np.array(list(self.statistics_), dtype=int)
        centre, spread, has_gaps = np.reshape(list(self.statistics_.values()), (-1, 3)).T
        levels = np.arange(len(sources)) - np.searchsorted(sources, sources)
        places, matrix = np.searchsorted(sources, numbers), np.empty((n, len(sources)))

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, size):
                cells = values[:, first : min(first + size, stop)]
                block = (cells[sources] == levels[:, None]).astype(float)
                scaled = ((cells[numbers] - centre[:, None]) / spread[:, None]).clip(-5, 5)
                gaps = np.isnan(scaled)
                block[places] = np.where(gaps, 0, scaled)
                block[places[has_gaps > 0] + 1] = gaps[has_gaps > 0]
                matrix[first : first + block.shape[1]] = block.T

        size = max(50_000 // max(len(sources), 1), 64)  # rows that stay in the processor's cache
        in_chunks("Preparing", fill, n, cost=5 * len(sources), multiple=size)
        return matrix
