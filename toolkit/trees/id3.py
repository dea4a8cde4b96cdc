"""ID3 (Quinlan, 1986), the forerunner of C4.5.

1. Cut each numeric column into bins, because ID3 knows only nominal columns.
2. At each node, split on the column with the highest information gain, with a branch per level.
3. Stop when a node has one class or no column gains anything. Nothing is pruned.
4. Smooth the frequencies as `C45Classifier` does, so that they can be used as risks.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np

from toolkit.tables.binning import quantile_cuts
from toolkit.tables.checks import check_number
from toolkit.tables.encoding import Column
from toolkit.tables.smoothing import Smoothing
from toolkit.tables.thresholds import between_values
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.trees._data import TrainingData
from toolkit.trees._explain import SingleTreeClassifier
from toolkit.trees._grow import Grower
from toolkit.trees._partition import all_rows
from toolkit.trees._split import Settings
from toolkit.trees._tree import (
    compact,
    plus_rounding_error,
    value_text,
)


class ID3Classifier(SingleTreeClassifier):
    """Quinlan's tree of 1986: information gain, a branch for each level, and no pruning.

    A numeric column is cut into bins with about equally many rows, and the tree's text gives their
    limits. Missing values and unseen levels are treated as in `C45Classifier`.

    Parameters
    ----------
    n_bins : int, default=4
        The number of bins of a numeric column. Tied values share a bin, so there may be fewer. A
        column with no more distinct values than this gets a bin for each.
    smoothing : float or "auto", default="auto"
        As in `C45Classifier`. With 0, the probabilities are the leaves' frequencies. The tree and
        its predicted classes are the same whatever the value.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    bins_ : dict
        For each numeric column, the upper limits of all its bins but the last.
    n_leaves_ : int
        The number of leaves.
    n_nodes_ : int
        The number of nodes, including the leaves.

    Examples
    --------
    >>> import pandas as pd
    >>> model = ID3Classifier(n_bins=2).fit(pd.DataFrame({"age": [30, 40, 70, 80]}), [0, 0, 1, 1])
    >>> model.bins_
    {'age': [55.0]}
    >>> print(model.export_text())
    age <= 55: 0 (2.0)
    age > 55: 1 (2.0)
    """

    def __init__(self, n_bins: int = 4, *, smoothing: Smoothing = "auto") -> None:
        self.n_bins = n_bins
        self.smoothing = smoothing

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Bin the numeric columns and grow the tree.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.

        Returns
        -------
        ID3Classifier
            This estimator, fitted.
        """
        check_number("n_bins", self.n_bins, 2, whole=True)
        values, classes = self._learn_table(X, y)
        self._learn_bins(values)

        binned = self._tree_values(values)
        data = TrainingData.prepare(self.columns_, binned, classes.codes, len(self.classes_))
        settings = Settings(min_cases=1.0, use_gain_ratio=False)
        weights = np.ones(len(classes.codes))
        all_columns = np.ones(len(values), dtype=bool)
        tree = compact(Grower(data, settings, in_average=all_columns).grow(all_rows(weights)))
        self._store_classifier(tree)
        return self

    def _learn_bins(self, values: np.ndarray) -> None:
        self.edges_ = {}
        self.bins_ = {}
        nominal_columns = []
        for index, column in enumerate(self.encoder_.columns):
            if column.kind in ("number", "date", "duration"):
                edges = _bin_edges(values[index], self.n_bins)
                self.edges_[index] = edges
                self.bins_[column.name] = [column.decode(edge) for edge in edges]
                nominal_columns.append(_binned_column(column, edges))
            elif column.levels:
                nominal_columns.append(replace(column, kind="nominal"))
            else:
                nominal_columns.append(column)
        self.columns_ = tuple(nominal_columns)

    def _tree_values(self, values: np.ndarray) -> np.ndarray:
        for index, edges in self.edges_.items():
            bins = np.searchsorted(plus_rounding_error.py_func(edges), values[index])
            values[index] = np.where(np.isnan(values[index]), np.nan, bins)
        return values

    def _tree_columns(self) -> tuple[Column, ...]:
        return self.columns_


def _bin_edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Find the upper limits of all the bins but the last."""
    distinct = np.unique(values[~np.isnan(values)])
    differs_from_next = distinct[1:] > plus_rounding_error.py_func(distinct[:-1])
    distinct = distinct[np.append(differs_from_next, True)]
    if len(distinct) <= n_bins:
        positions = np.arange(len(distinct) - 1)
    else:
        # Each cut is a value of the column. One at the maximum would leave the last bin empty, so
        # it moves down to the value before.
        cuts = quantile_cuts(values, n_bins, method="inverted_cdf")
        positions = np.unique(np.searchsorted(distinct, cuts).clip(max=len(distinct) - 2))
    return between_values(distinct[positions], distinct, "readable")


def _binned_column(column: Column, edges: np.ndarray) -> Column:
    """Make a nominal column whose levels name the bins."""
    limits = [value_text(column, edge) for edge in edges]
    between = [f"in ({low}, {high}]" for low, high in pairwise(limits)]
    levels = (f"<= {limits[0]}", *between, f"> {limits[-1]}") if limits else ("",)
    return Column(column.name, "nominal", levels, binned=True)
