"""Classification by the nearest training rows."""

from typing import Self

import numpy as np

from toolkit.runtime.budget import quadratic
from toolkit.tables.checks import check_number
from toolkit.tables.distance import Space
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.nearest import Rows, Search, build_tree, search_cost
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import split_groups
from toolkit.tables.smoothing import Smoothing, check_smoothing, keep_classes, m_estimate
from toolkit.tables.types import ColumnLike, Groups, TableLike

__all__ = ["IBkClassifier"]

_MOST_LEFT_OUT = 500  # the number of training rows on which the smoothing is chosen


class IBkClassifier(TableClassifier):
    """Classify by the vote of the k nearest training rows (Aha, Kibler and Albert, 1991).

    The distance is Euclidean, on columns that are scaled to their training range. A nominal column
    adds 0 or 1, and an unseen level differs from every level. With missing values, the columns that
    both rows have stand for all of them.

    Every row that ties with the k-th nearest also votes, so the order of the training rows never
    matters. A row whose values are all missing gets the overall proportions of the classes.

    The votes of a few neighbours are too extreme to serve as risks, so they are drawn toward the
    overall proportions. That never changes the predicted class.

    The fitted model holds the training rows.

    Parameters
    ----------
    n_neighbors : int, default=1
        The number of neighbours that vote, k. With 1, this is Weka's IB1. With
        fewer training rows than this, all of them vote.
    smoothing : float or "auto", default="auto"
        How many neighbours' worth of the overall class proportions is added to the k votes. "auto"
        chooses the number that best predicts training patients from the others.
        With 0, the probabilities are the proportions of the votes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    smoothing_ : float
        The smoothing that is used.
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

    >>> IBkClassifier(3, smoothing=0).fit(X, y).predict_proba(new).round(2).tolist()
    [[0.33, 0.67]]
    """

    def __init__(self, n_neighbors: int = 1, *, smoothing: Smoothing = "auto") -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Learn each column's range, store the scaled rows in a k-d tree, and choose the smoothing.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The predictors. They may hold text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. The smoothing is then chosen without a patient's own other rows.

        Returns
        -------
        IBkClassifier
            The fitted model.
        """
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_smoothing(self.smoothing)
        X, patients = split_groups(X, groups)
        values, classes = self._learn_table(X, y)
        self.space_ = Space.learn(values, self.encoder_.has_levels)
        points = self.space_.place(values)
        self._store_rows(points, classes.codes)
        if self.smoothing == "auto":
            self.smoothing_ = self._choose_smoothing(points, classes.codes, patients)
        else:
            self.smoothing_ = float(self.smoothing)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Give the proportion of each row's nearest neighbours that are in each class, smoothed.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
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
            votes = search.votes_for_new(points, self.n_neighbors)
        if not self.smoothing_:
            return votes
        smoothed = m_estimate(self.n_neighbors * votes, self._prior(), self.smoothing_)
        return keep_classes(smoothed, votes, self.decide(votes))

    def _prior(self) -> np.ndarray:
        return np.bincount(self.codes_) / len(self.codes_)

    def _choose_smoothing(
        self, points: np.ndarray, codes: np.ndarray, patients: np.ndarray | None
    ) -> float:
        """Find the m under which training patients' classes are likeliest, given the others."""
        n_rows = len(codes)
        indices = np.arange(n_rows)
        if patients is None or not patients.any():
            patients = indices
        # The sample is spread over the rows sorted by content, so their order does not matter.
        by_content = np.argsort(content_codes([*points, codes]))
        sample = by_content[:: n_rows // _MOST_LEFT_OUT + 1]
        rows = Rows(patients, indices, codes)
        search = Search(self.tree_, self.metric_, rows.at(self.tree_.order))
        votes = search.votes(points, sample, rows, self.n_neighbors)[sample]

        true_classes = codes[sample]
        own_votes = votes[np.arange(len(sample)), true_classes]
        own_priors = self._prior()[true_classes]
        # The candidates for m / k. No sample can vouch for a risk much under one in its size.
        ratios = np.geomspace(2 / (len(sample) + 1), 20, 50)[:, None]
        log_likelihoods = np.log((own_votes + ratios * own_priors) / (1 + ratios)).sum(axis=1)
        return float(self.n_neighbors * ratios[log_likelihoods.round(9).argmax(), 0])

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
