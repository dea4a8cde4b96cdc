"""The regression tree."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import numeric_outcome
from toolkit.trees._explain import SingleTree
from toolkit.trees._grow import grow
from toolkit.trees._split import Settings
from toolkit.trees._tree import compact, prepare, recount, row_weights


class RegressionTree(RegressorMixin, SingleTree):
    """A tree that predicts a number, such as days of stay. Nettleton's book calls it ID3.

    Each test is the one that most lowers the squared error, and a leaf predicts its mean. A
    nominal column gets a branch for each level, but a level with too few cases shares the branch
    of one with a like mean. Gaps and unseen levels are treated as in `C45Classifier`.

    Parameters
    ----------
    max_depth : int or None, default 4
    min_share : float, default 0.05
        The least share of all training cases that a branch must hold.

    Attributes
    ----------
    n_leaves_, n_nodes_ : int

    Examples
    --------
    >>> X = pd.DataFrame({"ventilated": [False, False, True, True]})
    >>> print(RegressionTree().fit(X, [2, 4, 10, 14]).export_text())
    ventilated = False: 3 (2.0)
    ventilated = True: 12 (2.0)
    """

    def __init__(self, max_depth: int | None = 4, min_share: float = 0.05) -> None:
        self.max_depth = max_depth
        self.min_share = min_share

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 2 counts a row twice."""
        check_number("min_share", self.min_share, 0, 0.5)
        targets = numeric_outcome(y, as_frame(X))
        weights, values = row_weights(sample_weight, as_frame(X)), self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, targets)
        if not weights.all():
            kept = weights > 0
            values, targets, weights = values.compress(kept, axis=1), targets[kept], weights[kept]
        data = prepare(self.encoder_.columns, values, np.zeros(len(targets), dtype=int), 1)
        settings = Settings(max(float(self.min_share * weights.sum()), 1.0))
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
            settings = settings._replace(max_depth=int(self.max_depth))
        tree = compact(grow(data, settings, weights, group_levels=True, targets=targets))
        self._keep(tree, recount(tree, values, data.classes, weights, targets)[:, None])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's leaf, or their blend where a gap sends it to several."""
        return self._blend(X)[:, 0]

    def _estimates(self, estimates: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"prediction": estimates[:, 0]})

    def _verdict(self, estimate: np.ndarray) -> str:
        return np.format_float_positional(estimate[0], 4, fractional=False, trim="-")

    def _leaf_texts(self) -> list[str]:
        leaves = zip(self.fitted_.estimates, self.tree_.counts[:, 0].tolist(), strict=True)
        return [f"{self._verdict(estimate)} ({round(cases, 2)})" for estimate, cases in leaves]
