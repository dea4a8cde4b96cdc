"""The regression tree.

1. At each node, choose the split that most reduces the squared error
   (`_split.choose_by_squared_error`).
2. Stop at the maximum depth, or when no split leaves enough rows on each branch.
3. Predict the mean outcome of the training rows in a leaf.
"""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.thresholds import move_thresholds
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.trees._data import TrainingData, row_weights
from toolkit.trees._explain import SingleTree
from toolkit.trees._grow import Grower
from toolkit.trees._partition import all_rows, recount
from toolkit.trees._split import Settings
from toolkit.trees._tree import compact


class RegressionTree(RegressorMixin, SingleTree):
    """A tree that predicts a number, such as days of stay.

    Each split is the one that most reduces the squared error, and a leaf predicts its mean. A
    nominal column gets a branch for each level, but a level with too few rows joins the branch of
    one with a similar mean. Missing values and unseen levels are treated as in `C45Classifier`.
    Nettleton's book calls this tree ID3.

    Parameters
    ----------
    max_depth : int or None, default=4
        The largest number of tests on a path from the root to a leaf. None sets no limit.
    min_share : float, default=0.05
        The smallest proportion of all the training rows that a branch may hold.

    Attributes
    ----------
    n_leaves_ : int
        The number of leaves.
    n_nodes_ : int
        The number of nodes, including the leaves.

    Examples
    --------
    A leaf shows its mean and, in brackets, its training rows.

    >>> X = pd.DataFrame({"ventilated": [False, False, True, True]})
    >>> print(RegressionTree().fit(X, [2, 4, 10, 14]).export_text())
    ventilated = False: 3 (2.0)
    ventilated = True: 12 (2.0)
    """

    def __init__(self, max_depth: int | None = 4, min_share: float = 0.05) -> None:
        self.max_depth = max_depth
        self.min_share = min_share

    def fit(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The numeric outcome of each row.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        RegressionTree
            This estimator, fitted.
        """
        check_number("min_share", self.min_share, 0, 0.5)
        targets = numeric_outcome(y, as_frame(X))
        weights = row_weights(sample_weight, as_frame(X))
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, targets)
        if not weights.all():
            kept = weights > 0
            values = values.compress(kept, axis=1)
            targets = targets[kept]
            weights = weights[kept]

        settings = Settings(min_cases=max(float(self.min_share * weights.sum()), 1.0))
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
            settings = settings._replace(max_depth=int(self.max_depth))
        one_class = np.zeros(len(targets), dtype=int)  # so that a node's count is its weight
        data = TrainingData.prepare(self.encoder_.columns, values, one_class, 1)
        grower = Grower(data, settings, targets=targets, group_levels=True)
        tree = compact(grower.grow(all_rows(weights)))
        move_thresholds([tree], self.encoder_.columns, values, "readable")
        sums = recount(tree, all_rows(weights), values, data.classes, targets)
        self._store_tree(tree, sums[:, None])
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the outcome.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows,)
            The mean of each row's leaf. If a missing value sends a row to several leaves, it gets
            their weighted mean.
        """
        return self._estimate(X)[:, 0]

    def _estimate_table(self, estimates: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"prediction": estimates[:, 0]})

    def _estimate_text(self, estimate: np.ndarray) -> str:
        return np.format_float_positional(estimate[0], 4, fractional=False, trim="-")

    def _leaf_texts(self) -> list[str]:
        nodes = zip(self.fitted_.estimates, self.tree_.counts[:, 0].tolist(), strict=True)
        return [f"{self._estimate_text(mean)} ({round(cases, 2)})" for mean, cases in nodes]
