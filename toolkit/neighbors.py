"""Classification by the nearest training rows."""

from typing import Self

import numpy as np

from toolkit.runtime.budget import quadratic
from toolkit.tables.checks import check_number
from toolkit.tables.distance import Space
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.nearest import Rows, Search, build_tree, search_cost
from toolkit.tables.types import ColumnLike, TableLike

__all__ = ["IBkClassifier"]


class IBkClassifier(TableClassifier):
    """Classify by the vote of the k nearest training rows (Aha, Kibler and Albert, 1991).

    The distance is Euclidean, on columns that are scaled to their training range. A nominal column
    adds 0 or 1, and an unseen level differs from every level. With missing values, the columns that
    both rows have stand for all of them.

    Every row that ties with the k-th nearest also votes, so the order of the training rows never
    matters. A row whose values are all missing gets the overall proportions of the classes.

    The fitted model holds the training rows.

    Parameters
    ----------
    n_neighbors : int, default=1
        The number of neighbours that vote, k. With 1, this is Weka's IB1. With
        fewer training rows than this, all of them vote.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all of them are text.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": [1, 2, 8, 9], "shape": ["rod", "rod", "round", None]})
    >>> y = ["malignant", "malignant", "benign", "benign"]
    >>> new = pd.DataFrame({"area": [3], "shape": ["rod"]})
    >>> IBkClassifier().fit(X, y).predict(new).tolist()
    ['malignant']

    Of this row's three nearest neighbours, one is benign and two are malignant.

    >>> IBkClassifier(n_neighbors=3).fit(X, y).predict_proba(new).round(2).tolist()
    [[0.33, 0.67]]
    """

    def __init__(self, n_neighbors: int = 1) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Learn each column's range, and store the scaled rows in a k-d tree.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The predictors. They may hold text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.

        Returns
        -------
        IBkClassifier
            The fitted model.
        """
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        values, classes = self._learn_table(X, y)
        self.space_ = Space.learn(values, self.encoder_.has_levels)
        self._store_rows(self.space_.place(values), classes.codes)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Give the proportion of each row's nearest neighbours that are in each class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The proportions, in the order of `classes_`.
        """
        values = self._encode(X)
        points = self.space_.place(values)
        metric = self.metric_._replace(
            n_complete=min(self.metric_.n_complete, self.space_.metric(points).n_complete),
            farthest=1e300,  # a new row can lie far outside the training range
        )
        positions = np.arange(len(self.codes_))
        search = Search(self.tree_, metric, Rows(positions, positions, self.codes_))
        steps = points.shape[1] * search_cost(len(positions), metric)
        advice = "Fewer training rows, as from X.sample(20_000, random_state=0), are quicker."
        with quadratic(steps, advice):
            return search.votes_for_new(points, self.n_neighbors)

    def _store_rows(self, points: np.ndarray, codes: np.ndarray) -> None:
        self.tree_ = build_tree(points)
        self.metric_ = self.space_.metric(points)
        self.codes_ = codes[self.tree_.order]

    def _used_positions(self) -> np.ndarray:
        return self.space_.columns

    def _to_save(self) -> dict[str, np.ndarray]:
        """A file holds the rows and not the tree, so that the tree's layout is free to change."""
        return {"points_": np.hstack(list(self.tree_.blocks))[:, : len(self.codes_)]}

    def _after_loading(self) -> None:
        self._store_rows(np.ascontiguousarray(self.__dict__.pop("points_")), self.codes_)
