"""The ID3 estimator."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from toolkit.tables.checks import check_number
from toolkit.tables.encoding import Column
from toolkit.trees._explain import SingleTreeClassifier
from toolkit.trees._grow import grow
from toolkit.trees._split import Settings
from toolkit.trees._tree import compact, limit_of, prepare, shortened, value_text


class ID3Classifier(SingleTreeClassifier):
    """Quinlan's tree of 1986: information gain, a branch for each level, and no pruning.

    ID3 knows only levels, so a numeric column is cut into bins with about as many rows each. The
    tree's text gives their limits. Gaps and unseen levels are treated as in `C45Classifier`.

    Parameters
    ----------
    n_bins : int, default 4
        A column with no more values than this keeps a bin for each.

    Attributes
    ----------
    bins_ : {column: its bins' upper limits, but for the last bin, which has none}
    n_leaves_, n_nodes_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> model = ID3Classifier(n_bins=2).fit(pd.DataFrame({"age": [30, 40, 70, 80]}), [0, 0, 1, 1])
    >>> model.bins_
    {'age': [40.0]}
    >>> print(model.export_text())
    age <= 40: 0 (2.0)
    age > 40: 1 (2.0)
    """

    def __init__(self, n_bins: int = 4) -> None:
        self.n_bins = n_bins

    def fit(self, X: Any, y: Any) -> Self:
        check_number("n_bins", self.n_bins, 2, whole=True)
        values, classes = self._learn_table(X, y)
        self.edges_ = {
            place: _edges(values[place], self.n_bins)
            for place, column in enumerate(self.encoder_.columns)
            if column.kind in ("number", "date", "duration")
        }
        columns = self.encoder_.columns
        self.bins_ = {columns[p].name: [*map(columns[p].decode, e)] for p, e in self.edges_.items()}
        self.columns_ = tuple(_as_levels(c, self.edges_.get(p)) for p, c in enumerate(columns))
        data = prepare(self.columns_, self._as_tested(values), classes.codes, len(self.classes_))
        settings, every = Settings(1.0, by_ratio=False), np.ones(len(values), dtype=bool)
        tree = grow(data, settings, np.ones(len(classes.codes)), in_average=every)
        tree = compact(tree)
        self._keep(tree, tree.counts)
        return self

    def _as_tested(self, values: np.ndarray) -> np.ndarray:
        for place, edges in self.edges_.items():
            bins = np.searchsorted(limit_of.py_func(edges), values[place])
            values[place] = np.where(np.isnan(values[place]), np.nan, bins)
        return values

    def _tested_columns(self) -> tuple[Column, ...]:
        return self.columns_


def _edges(cells: np.ndarray, n_bins: int) -> np.ndarray:
    cells = cells[~np.isnan(cells)]
    distinct = np.unique(cells)
    distinct = distinct[np.r_[distinct[1:] > limit_of.py_func(distinct[:-1]), True]]
    places = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        quantiles = np.quantile(cells, np.arange(1, n_bins) / n_bins, method="inverted_cdf")
        places = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
    return np.array([shortened(distinct[p], distinct[p + 1]) for p in places])


def _as_levels(column: Column, edges: np.ndarray | None) -> Column:
    if edges is None:
        return replace(column, kind="nominal") if column.levels else column
    limits = [value_text(column, edge) for edge in edges]
    between = [f"in ({low}, {high}]" for low, high in pairwise(limits)]
    levels = (f"<= {limits[0]}", *between, f"> {limits[-1]}") if limits else ("",)
    return Column(column.name, "nominal", levels, binned=True)
