"""The C4.5 estimator."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from toolkit.tables.checks import check_number
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.outcomes import most_probable
from toolkit.trees import growing, pruning, structure, text, training
from toolkit.trees.splitting import Rules


class C45Classifier(TableClassifier):
    """The tree of C4.5 release 8 (Quinlan, 1993), which Weka calls J48.

    A nominal column gets a branch for each level, and a number or an ordered category is cut at
    a threshold. A row with a gap, or with a level that was not seen in training, goes down every
    branch with a fraction of its weight. The earlier column wins a tie. Unlike J48's, the tree
    does not change when a column is rescaled.

    Parameters
    ----------
    confidence : float up to 0.5, default 0.25
        Lower values prune more.
    min_cases : float, default 2
        At least two branches of a test must hold this many rows.
    prune : bool, default True

    Attributes
    ----------
    n_leaves_, n_nodes_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": [1, 2, 3, 7, 8, 9, None]})
    >>> y = ["malignant"] * 3 + ["benign"] * 4
    >>> print(C45Classifier().fit(X, y).export_text())
    area <= 3: malignant (3.5/0.5)
    area > 3: benign (3.5)
    """

    def __init__(self, confidence: float = 0.25, min_cases: float = 2, prune: bool = True) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.prune = prune

    def fit(self, X: Any, y: Any) -> Self:
        check_number("confidence", self.confidence, 1e-9, 0.5)
        check_number("min_cases", self.min_cases, 1)
        values, classes = self._learn_table(X, y)
        data = training.prepare(self.encoder_, values, classes.codes)
        # A column with nearly a level for each row would lift the average gain out of reach.
        few_levels = data.n_levels < 0.3 * len(classes.codes) - structure.TINY
        rules = Rules(float(self.min_cases), classes.n_declared, few_levels | ~few_levels.any())
        weights = np.ones(len(classes.codes))
        tree = growing.grow(data, rules, weights)
        pruning.collapse(tree)
        if self.prune:
            pruning.prune(tree, data, weights, self.confidence)
        self.tree_ = structure.compact(tree)
        self.estimates_, self.shares_ = structure.node_estimates(self.tree_)
        self.n_nodes_ = len(self.tree_.column)
        self.n_leaves_ = int((self.tree_.column == structure.LEAF).sum())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The class shares of each row's leaf, or their blend where a gap sends it to several."""
        values = self._encode(X)
        return structure.predict(self.tree_, self.estimates_, self.shares_, values)

    def export_text(self) -> str:
        """The tree as J48 prints it: each leaf has its class and (rows/errors) from training."""
        check_is_fitted(self)
        winners = most_probable(self.estimates_, self.precedence_)

        def leaf(node: int) -> str:
            cases = self.tree_.counts[node].sum()
            errors = cases - self.tree_.counts[node, winners[node]]
            wrong = f"/{round(errors, 2)}" if errors > structure.TINY else ""
            return f"{self.classes_[winners[node]]} ({round(cases, 2)}{wrong})"

        return text.outline(self.tree_, self.encoder_, leaf)
