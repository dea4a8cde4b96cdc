"""Boosted C4.5 trees: Real AdaBoost, or SAMME.R for more than two classes.

1. Start each row's score for each class at the class's log proportion.
2. Weight each row by exp(-its score for its own class), so that poorly fitted rows count more.
3. Grow a small tree with those weights. Each leaf votes the log proportions of its classes.
4. Add a fraction of the votes, the learning rate, to the scores, and repeat from step 2.

The softmax of a row's scores gives its class probabilities.
"""

from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.thresholds import move_thresholds
from toolkit.tables.types import ColumnLike, RowLike, TableLike
from toolkit.trees._explain import MAX_PATHS, rule_text
from toolkit.trees._predict import FittedTree
from toolkit.trees._tree import LEAF, Condition, compact, merge_conditions
from toolkit.trees.c45 import C45Family, ClassWeights, Costs, Problem


def boost(
    problem: Problem, n_estimators: int, learning_rate: float
) -> tuple[np.ndarray, list[FittedTree]]:
    """Return the starting scores, and the trees whose estimates are added to them."""
    data = problem.data
    rows = np.arange(len(problem.weights))
    start = log_proportions(np.bincount(data.classes, problem.weights, data.n_classes))
    margins = start[data.classes]  # each row's score for its own class
    trees = []
    with Progress("Boosting", n_estimators) as progress:
        for _ in range(n_estimators):
            # Relative to the worst row and with a floor, so that no weight overflows or vanishes.
            weights = problem.weights * np.exp(np.maximum(margins.min() - margins, -30))
            weights *= problem.weights.sum() / weights.sum()

            tree = compact(problem.grow(weights))
            fitted = FittedTree.from_sums(tree, tree.counts)
            counts = fitted.estimates * tree.counts.sum(axis=1, keepdims=True)
            fitted = fitted._replace(estimates=learning_rate * log_proportions(counts))

            trees.append(fitted)
            margins = margins + fitted.predict(data.values)[rows, data.classes]
            progress.advance()
    return start, trees


def log_proportions(counts: np.ndarray) -> np.ndarray:
    """Log class proportions, centred on 0. One case is added to each class to keep them finite."""
    logarithms = np.log(counts + 1)
    return logarithms - logarithms.mean(axis=-1, keepdims=True)


class BoostedC45Classifier(C45Family):
    """Many small C4.5 trees, each grown with more weight on the rows that earlier ones fit poorly.

    This is AdaBoost with real-valued votes. A leaf votes its log odds, so the sum of the votes
    gives a probability, though a somewhat overconfident one. Missing values and unseen levels are
    treated as in `C45Classifier`.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    learning_rate : float, default=0.2
        The fraction of each tree's vote that counts, up to 1.
    max_depth : int, default=3
        The largest number of tests on a path from the root to a leaf. The trees are not pruned.
    min_cases : float, default=2
        At least two branches of a split must hold this many rows.
    criterion : {"gain", "gain_ratio"}, default="gain"
        What a split maximises.
    group_levels : bool, default=True
        Merge a nominal column's levels into a few branches.
    costs : dict, "balanced", DataFrame or None, default=None
        The costs of misclassification, given as for `C45Classifier`. They change only the predicted
        class, and not the trees or the probabilities.
    class_weight : dict, "balanced" or None, default=None
        Count the rows of a class as if there were more. This changes the probabilities.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.

    References
    ----------
    Friedman, Hastie and Tibshirani, Additive logistic regression, 2000.

    Examples
    --------
    On held-out tumours, a hundred small trees are more accurate than one of them.

    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> for n_trees in (1, 100):
    ...     model = BoostedC45Classifier(n_trees).fit(data.X[::2], data.y[::2])
    ...     print(n_trees, round(model.score(data.X[1::2], data.y[1::2]), 2))
    1 0.89
    100 0.96
    """

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.2,
        max_depth: int = 3,
        min_cases: float = 2,
        *,
        criterion: str = "gain",
        group_levels: bool = True,
        costs: Costs | None = None,
        class_weight: ClassWeights | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_cases = min_cases
        self.criterion = criterion
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight

    def fit(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> Self:
        """Grow the trees, one after another.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        BoostedC45Classifier
            This estimator, fitted.
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-9, 1)
        check_number("max_depth", self.max_depth, 1, whole=True)
        problem = self._prepare(X, y, sample_weight)
        settings = problem.settings._replace(max_depth=int(self.max_depth))
        problem = problem._replace(settings=settings)
        self.start_, self.trees_ = boost(problem, self.n_estimators, self.learning_rate)
        trees = [fitted.tree for fitted in self.trees_]
        move_thresholds(trees, self.encoder_.columns, problem.data.values, "midpoint")
        return self

    def _used_positions(self) -> np.ndarray:
        tested = np.concatenate([fitted.tree.column for fitted in self.trees_])
        return tested[tested != LEAF]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The softmax of the sum of the trees' votes.
        """

        def scores(values: np.ndarray) -> np.ndarray:
            return sum((tree.predict(values) for tree in self.trees_), self.start_)

        return softmax(self._by_parts(X, scores, 20 * self.n_estimators), axis=1)

    def explain(self, row: RowLike) -> Explanation:
        """Show the paths that count most for or against one patient's predicted class.

        Parameters
        ----------
        row : Series, dict, list or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text to print. Its `.table` has a row for each leaf that the patient reaches, with its
            "tree", the fraction of the patient that reaches it ("share") and the "path". The
            column "push" is what the leaf adds to the log odds of the predicted class against the
            most probable other class.
        """
        patient = one_row(row)
        probabilities = self.predict_proba(patient)
        predicted = self.decide(probabilities)[0]
        other = next(label for label in np.argsort(-probabilities[0]) if label != predicted)
        table = self._contributions(self._encode(patient)[:, 0], predicted, other)

        by_path = table.groupby("path")["push"].sum().sort_values(key=abs, ascending=False)
        partial_paths = set(table.loc[table["share"] < 1, "path"])
        lines = [
            f"Prediction: {self._verdict(probabilities[0])}",
            f"Log odds of {self.classes_[predicted]} against {self.classes_[other]}:",
            f"  {self.start_[predicted] - self.start_[other]:+.2f}  for all patients",
        ]
        for path, contribution in by_path[:MAX_PATHS].items():
            note = "  (in part: a value is missing)" if path in partial_paths else ""
            lines.append(f"  {contribution:+.2f}  {path}{note}")
        rest = by_path[MAX_PATHS:]
        lines.append(f"  {rest.sum():+.2f}  from {len(rest)} other paths")
        return Explanation.of(lines, self.classes_.tolist()[predicted], table)

    def _contributions(self, row: np.ndarray, label: int, other: int) -> pd.DataFrame:
        """What each leaf that a row reaches adds to the log odds of one class against another."""
        columns = self.encoder_.columns
        leaves = []
        for number, fitted in enumerate(self.trees_, 1):
            tree = fitted.tree
            parents = tree.parents
            paths: dict[int, list[Condition]] = {0: []}
            for node, fraction in fitted.visits(row):
                if node:
                    condition = Condition.of_branch(tree, parents[node], node, columns)
                    paths[node] = [*paths[parents[node]], condition]
                if tree.column[node] == LEAF:
                    path = rule_text(merge_conditions(paths[node]), columns)
                    log_odds = fitted.estimates[node, label] - fitted.estimates[node, other]
                    leaves.append((number, fraction, path or "always", fraction * log_odds))
        return pd.DataFrame(leaves, columns=["tree", "share", "path", "push"])
