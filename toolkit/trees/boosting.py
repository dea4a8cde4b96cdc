"""Boosted C4.5."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.tables.explanation import Explanation, one_row
from toolkit.trees._predict import Fitted
from toolkit.trees._tree import LEAF, Condition, compact, tightest
from toolkit.trees.c45 import C45Family


class BoostedC45Classifier(C45Family):
    """Many small C4.5 trees, each grown with more weight on the rows that the others get wrong.

    This is AdaBoost with real-valued votes (Friedman, Hastie and Tibshirani, 2000; SAMME.R for
    more than two classes). A leaf votes its log odds, so the sum gives a probability, though a
    somewhat overconfident one. The other settings are `C45Classifier`'s; `costs` moves only the
    decision.

    Parameters
    ----------
    n_estimators : int, default 100
    learning_rate : float up to 1, default 0.2
        The share of each tree's vote that counts.
    max_depth : int, default 3

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> model = BoostedC45Classifier().fit(data.X[::2], data.y[::2])
    >>> model.score(data.X[1::2], data.y[1::2]) > 0.94
    True
    """

    confidence = 0.25  # unused: the depth limits the trees

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.2,
        max_depth: int = 3,
        min_cases: float = 2,
        *,
        criterion: str = "gain",
        group_levels: bool = True,
        costs: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_cases = min_cases
        self.criterion = criterion
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 2 counts a row twice."""
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-9, 1)
        check_number("max_depth", self.max_depth, 1, whole=True)
        problem = self._pose(X, y, sample_weight)
        problem = problem._replace(
            settings=problem.settings._replace(max_depth=int(self.max_depth))
        )
        data, rows = problem.data, np.arange(len(problem.weights))
        self.start_ = _votes(np.bincount(data.classes, problem.weights, data.n_classes))
        self.trees_, own = [], self.start_[data.classes]  # each row's votes for its own class
        with Progress("Boosting", self.n_estimators) as progress:
            for _ in range(self.n_estimators):
                weights = problem.weights * np.exp(np.maximum(own.min() - own, -30))
                weights *= problem.weights.sum() / weights.sum()
                tree = compact(self._grow(problem, weights))
                fitted = Fitted.of(tree, tree.counts)
                counts = fitted.estimates * tree.counts.sum(axis=1, keepdims=True)
                self.trees_.append(fitted._replace(estimates=self.learning_rate * _votes(counts)))
                own = own + self.trees_[-1].predict(data.values)[rows, data.classes]
                progress.advance()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities that the summed votes stand for."""

        def summed(values: np.ndarray) -> np.ndarray:
            return sum((tree.predict(values) for tree in self.trees_), self.start_)

        return softmax(self._by_parts(X, summed, 20 * self.n_estimators), axis=1)

    def explain(self, row: Any) -> Explanation:
        """The paths that push hardest for or against one patient's predicted class.

        Its `.table` has a row for each leaf that they reach, with its "tree", their "share", the
        "path", and its "push" on the log odds of that class against the likeliest other.
        """
        row = one_row(row)
        probabilities, values = self.predict_proba(row), self._encode(row)[:, 0]
        winner, columns = self.decide(probabilities)[0], self.encoder_.columns
        rival = next(c for c in np.argsort(-probabilities[0]) if c != winner)
        leaves = []
        for number, fitted in enumerate(self.trees_, 1):
            tree, parents = fitted.tree, fitted.tree.parents
            paths: dict[int, list[Condition]] = {0: []}
            for node, share in fitted.visits(values):
                if node:
                    paths[node] = [
                        *paths[parents[node]],
                        Condition.into(tree, parents[node], node, columns),
                    ]
                if tree.column[node] == LEAF:
                    path = " and ".join(c.text(columns) for c in tightest(paths[node])) or "always"
                    push = share * (fitted.estimates[node, winner] - fitted.estimates[node, rival])
                    leaves.append((number, share, path, push))
        table = pd.DataFrame(leaves, columns=["tree", "share", "path", "push"])
        pushes = table.groupby("path")["push"].sum().sort_values(key=abs, ascending=False)
        blended = set(table.loc[table["share"] < 1, "path"])
        lines = [
            f"Prediction: {self._verdict(probabilities[0])}",
            f"Log odds of {self.classes_[winner]} against {self.classes_[rival]}:",
            f"  {self.start_[winner] - self.start_[rival]:+.2f}  for all patients",
            *(
                f"  {push:+.2f}  {path}{'  (in part: a value is missing)' * (path in blended)}"
                for path, push in pushes[:8].items()
            ),
            f"  {pushes[8:].sum():+.2f}  from {len(pushes[8:])} other paths",
        ]
        return Explanation.of(lines, self.classes_.tolist()[winner], table)


def _votes(counts: np.ndarray) -> np.ndarray:
    """Centred log shares, with one more case of each class so that none is infinite."""
    logs = np.log(counts + 1)
    return logs - logs.mean(axis=-1, keepdims=True)
