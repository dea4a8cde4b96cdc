"""A table as the plain numbers that scikit-learn's models need."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from toolkit.runtime.budget import check_memory
from toolkit.tables.estimators import TableEstimator


class DesignMatrix(TransformerMixin, TableEstimator):
    """Numbers are standardised and held within 5 deviations, and each level gets a 0/1 column.

    A gap in a number takes the training median and sets a 0/1 column of its own. A gap or an
    unseen level in a nominal column sets none of its columns.

    Attributes
    ----------
    sources_ : the position in the table of the column behind each output

    Examples
    --------
    >>> DesignMatrix().fit_transform([[1, "a"], [3, "b"]]).tolist()
    [[-1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        values = self._learn_columns(X)
        self.statistics_ = {}
        for place, (column, cells) in enumerate(zip(self.encoder_.columns, values, strict=True)):
            if column.kind != "nominal" and len(known := cells[~np.isnan(cells)]):
                self.statistics_[place] = (
                    np.median(known),
                    known.std() or 1,
                    len(known) < len(cells),
                )
        self.sources_ = np.repeat(
            np.arange(len(values)), [len(part) for part in self._parts(values[:, :1])]
        )
        return self

    def _parts(self, values: np.ndarray) -> list[np.ndarray]:
        parts = []
        for place, (column, cells) in enumerate(zip(self.encoder_.columns, values, strict=True)):
            if place in self.statistics_:
                centre, spread, has_gaps = self.statistics_[place]
                scaled = np.nan_to_num((cells - centre) / spread).clip(-5, 5)
                parts.append(np.array([scaled, np.isnan(cells)][: 1 + has_gaps]))
            else:
                parts.append(cells == np.arange(len(column.levels))[:, None])
        return parts

    def transform(self, X: Any) -> np.ndarray:
        values = self._encode(X)
        task = f"A matrix of {values.shape[1]:,} rows by {len(self.sources_):,} numbers and levels"
        way_out = "Drop ids and free text, or merge rare levels."
        check_memory(task, 18 * values.shape[1] * len(self.sources_), way_out)
        return np.vstack(self._parts(values)).T.astype(float, order="C")
