"""A mixed table as the matrix of numbers that scikit-learn's models need."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.estimators import TableEstimator, positive_label
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.types import ColumnLike, TableLike

_LIMIT = 5  # standard deviations from the median, at which a number is clipped
_BLOCK_SIZE = 64  # rows of the matrix that fit in the processor's cache
_MOST_CLASSES = 20  # an outcome with more whole numbers than this is a measurement


class DesignMatrix(TransformerMixin, TableEstimator):
    """Standardise the numeric columns, and give each level of the others a 0/1 column.

    A number is centred on its training median, divided by its standard deviation and clipped to
    ±5. A missing number takes the median and sets a 0/1 column of its own, if the training column
    had missing values. In a nominal column, a missing value or an unseen level sets none of the
    0/1 columns. Constant and empty columns are left out.

    Parameters
    ----------
    max_levels : int or None, default=100
        A nominal column with more levels keeps at most this many: the most common, of those that
        have several rows. The rest share one 0/1 column. With None, every level has its own.

    Attributes
    ----------
    sources_ : ndarray of shape (n_outputs,)
        The position in the table of the column behind each output.
    used_columns_ : list
        The columns that new rows must have.
    positive_class_ : label or None
        The positive class, if it was fitted with class labels.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [40, 60, None], "sex": ["female", "male", "male"]})
    >>> DesignMatrix().set_output(transform="pandas").fit_transform(X)
       age  age is missing  sex = female  sex = male
    0 -1.0             0.0           1.0         0.0
    1  1.0             0.0           0.0         1.0
    2  0.0             1.0           0.0         1.0
    """

    def __init__(self, max_levels: int | None = 100) -> None:
        self.max_levels = max_levels

    def fit(self, X: TableLike, y: ColumnLike | None = None) -> Self:
        """Learn each column's levels, or its median and standard deviation.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training table.
        y : array-like of shape (n_rows,), default=None
            The outcome. It is read only to record the positive class.

        Returns
        -------
        DesignMatrix
            This transformer, fitted.
        """
        self._learn(X, y)
        return self

    def fit_transform(self, X: TableLike, y: ColumnLike | None = None) -> np.ndarray:
        """Fit to a table, and transform it.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training table.
        y : array-like of shape (n_rows,), default=None
            The outcome. It is read only to record the positive class.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The design matrix.
        """
        return self.expand(self._learn(X, y))

    def transform(self, X: TableLike) -> np.ndarray:
        """Turn new rows into the design matrix.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows, with the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The design matrix.
        """
        return self.expand(self._encode(X))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the columns of the design matrix, such as "age" and "sex = male".

        Parameters
        ----------
        input_features : sequence of str, default=None
            Names for the columns of the array that it was fitted on, which are otherwise x0, x1
            and so on. After a fit on named columns, they must be those names.

        Returns
        -------
        ndarray of str, of shape (n_outputs,)
            A name for each output.
        """
        check_is_fitted(self)
        names = self._input_names(input_features)
        outputs = []
        for position in np.unique(self.sources_).tolist():
            name = names[position]
            if position not in self.statistics_:
                levels = self.encoder_.columns[position].levels
                if position in self.common_levels_:
                    common = [levels[code] for code in self.common_levels_[position]]
                    levels = (*common, "(a rare level)")
                outputs += [f"{name} = {level}" for level in levels]
                continue
            _, _, has_missing = self.statistics_[position]
            outputs += [name, f"{name} is missing"] if has_missing else [name]
        return np.array(outputs, dtype=object)

    def _input_names(self, given: Sequence[str] | None) -> list[str]:
        if given is None:
            prefix = "" if self.encoder_.named else "x"
            return [f"{prefix}{name}" for name in self.encoder_.names]
        if list(given) != list(getattr(self, "feature_names_in_", given)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to the number of features "
                f"({self.n_features_in_}), not {len(given)}."
            )
        return [str(name) for name in given]

    def _learn(self, X: TableLike, y: ColumnLike | None) -> np.ndarray:
        if self.max_levels is not None:
            check_number("max_levels", self.max_levels, 1, whole=True)
        if isinstance(X, pd.DataFrame) and isinstance(y, pd.Series) and len(y) == len(X):
            # The next step of a Pipeline gets y as it is, and pairs it with the rows by position.
            positions = one_a_row("y", pd.Series(range(len(y)), y.index, name=y.name), X)
            if not positions.is_monotonic_increasing:
                raise ValueError(
                    "X and y have the same index in another order, and a Pipeline would pair them "
                    "by position. Pass y.loc[X.index]."
                )
        values = self._learn_columns(X)
        self.positive_class_ = _positive_class(X, y)
        # For each numeric column: its median, its standard deviation, and whether any is missing.
        self.statistics_: dict[int, tuple[float, float, bool]] = {}
        # For each column whose rare levels are pooled: the codes of the other levels.
        self.common_levels_: dict[int, np.ndarray] = {}
        n_outputs = np.zeros(len(values), dtype=int)
        for position, column in enumerate(self.encoder_.columns):
            known = values[position][~np.isnan(values[position])]
            has_missing = len(known) < values.shape[1]
            if not has_missing and len(column.levels) < 2 and np.ptp(known) == 0:
                continue
            if column.kind == "nominal" or len(known) == 0:
                n_outputs[position] = len(column.levels)
                if self.max_levels is not None and len(column.levels) > self.max_levels:
                    self.common_levels_[position] = _most_common(known, self.max_levels)
                    n_outputs[position] = len(self.common_levels_[position]) + 1
                continue
            deviation = known.std() or 1
            known.sort()  # faster than np.median
            median = (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2
            self.statistics_[position] = median, deviation, has_missing
            n_outputs[position] = 2 if has_missing else 1
        if not n_outputs.any():  # scikit-learn's models need a column, so they get one of zeros
            n_outputs[0] = 1
            self.statistics_[0] = 0.0, np.inf, False
        self.sources_ = np.repeat(np.arange(len(values)), n_outputs)
        return values

    def _after_loading(self) -> None:
        if "common_levels_" not in vars(self):  # older files pooled nothing
            self.common_levels_ = {}

    def _used_positions(self) -> np.ndarray:
        return self.sources_

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Transform rows that are already encoded.

        Parameters
        ----------
        values : ndarray of shape (n_columns, n_rows)
            The rows as `encoder_` encodes them.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The design matrix.
        """
        sources = self.sources_
        n_rows = values.shape[1]
        check_memory(
            f"A matrix of {n_rows:,} rows by {len(sources):,} numbers and levels",
            8 * n_rows * len(sources),
            "Drop ids and free text, or lower max_levels.",
        )
        # An output is a standardised number, or else marks one code of its source, or a NaN.
        marked = np.arange(len(sources), dtype=float) - np.searchsorted(sources, sources)
        medians, deviations = np.zeros((2, len(sources)))
        for position, (median, deviation, has_missing) in self.statistics_.items():
            output = np.searchsorted(sources, position)
            medians[output] = median
            deviations[output] = deviation
            if has_missing:
                marked[output + 1] = np.nan
        pooled = np.require(self._pool_rare_levels(values), float, ["C", "W"])
        matrix = np.empty((n_rows, len(sources)))
        arguments = pooled, sources.astype(np.intp), marked, medians, deviations, matrix
        in_chunks("Preparing", _expand, n_rows, *arguments, cost=len(sources))
        return matrix

    def _pool_rare_levels(self, values: np.ndarray) -> np.ndarray:
        """Number the common levels of a pooled column from 0, and give the rest the next code."""
        pooled = values.copy() if self.common_levels_ else values
        for position, common in self.common_levels_.items():
            codes = values[position]
            ranks = np.where(np.isin(codes, common), np.searchsorted(common, codes), len(common))
            pooled[position] = np.where(codes >= 0, ranks, codes)
        return pooled


@kernel
def _expand(
    start: int,
    stop: int,
    values: np.ndarray,
    sources: np.ndarray,
    marked: np.ndarray,
    medians: np.ndarray,
    deviations: np.ndarray,
    matrix: np.ndarray,
) -> None:
    for first in range(start, stop, _BLOCK_SIZE):
        last = min(first + _BLOCK_SIZE, stop)
        for output in range(len(sources)):
            given = values[sources[output], first:last]
            block = matrix[first:last]
            if deviations[output] != 0:
                for row in range(len(given)):
                    standardised = (given[row] - medians[output]) / deviations[output]
                    clipped = min(max(standardised, -_LIMIT), _LIMIT)
                    block[row, output] = 0 if np.isnan(standardised) else clipped
            elif np.isnan(marked[output]):
                for row in range(len(given)):
                    block[row, output] = np.isnan(given[row])
            else:
                for row in range(len(given)):
                    block[row, output] = given[row] == marked[output]


def _most_common(codes: np.ndarray, most: int) -> np.ndarray:
    """Find the commonest levels that have several rows. A tie goes to the level that is first."""
    counts = np.bincount(codes.astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:most]
    return np.sort(commonest[counts[commonest] > 1])


def _positive_class(X: TableLike, y: ColumnLike | None) -> Hashable:
    """Find the positive class, or None if the outcome is not one column of class labels."""
    if y is None or getattr(y, "ndim", 1) != 1:
        return None
    try:
        classes = Classes.learn(y, as_frame(X))
    except ValueError:  # the next step of the Pipeline decides what outcomes it takes
        return None
    if classes.labels.dtype.kind in "iuf" and len(classes.labels) > _MOST_CLASSES:
        return None
    return positive_label(classes)
