"""The C4.5 estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from toolkit.tables.outcomes import class_probabilities
from toolkit.trees import training, weighting
from toolkit.trees.family import C45Family, Problem
from toolkit.trees.single import SingleTreeClassifier


class C45Classifier(SingleTreeClassifier, C45Family):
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
    criterion : "gain_ratio" or "gain"
    max_leaves : int, optional
        Takes the place of pruning: keep the subtree of at most this many leaves that has the least
        entropy. It keeps tests that sort patients by risk even if both sides predict one class.
    group_levels : bool, default False
        Merge a nominal column's levels into a few branches, as many diagnosis codes need.
    costs : {class: cost of missing it}, "balanced", or a DataFrame of true × predicted classes
        The tree is grown with these stakes and predicts the class of least expected cost. Its
        cases and probabilities stay those of the real patients. Costs that are left out are 1.
    class_weight : {class: weight} or "balanced"
        Counts rows as if there were more of them. Unlike `costs`, it moves the probabilities.
    teacher : a classifier, optional
        It is fitted first, and the tests are chosen on its probabilities, which are less noisy
        than the outcomes. The leaves still count the real patients. It suits `max_leaves`.
    windows : int, default 0
        Trials of windowing: grow on a sample, add rows that the tree gets wrong, and repeat.
        The trial with the fewest estimated errors is kept. With 0, all rows are used at once.
    random_state : int, default 0
        Seeds the windows.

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

    def __init__(
        self,
        confidence: float = 0.25,
        min_cases: float = 2,
        prune: bool = True,
        *,
        criterion: str = "gain_ratio",
        max_leaves: int | None = None,
        group_levels: bool = False,
        costs: Any = None,
        class_weight: Any = None,
        teacher: Any = None,
        windows: int = 0,
        random_state: int | None = 0,
    ) -> None:
        self.confidence = confidence
        self.min_cases = min_cases
        self.prune = prune
        self.criterion = criterion
        self.max_leaves = max_leaves
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight
        self.teacher = teacher
        self.windows = windows
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 2 counts a row twice."""
        problem = self._pose(X, y, sample_weight)
        lesson = problem if self.teacher is None else self._taught(problem, X, y, sample_weight)
        tree = self._best_tree(lesson, self.windows, self.random_state, self.prune, self.max_leaves)
        if self.costs_ is not None or self.teacher is not None:
            problem.recount(tree, problem.weights)
        self._keep(tree, tree.counts)
        return self

    def _taught(self, problem: Problem, X: Any, y: Any, sample_weight: Any) -> Problem:
        """Each row once for each class, weighted by the teacher's probability of that class."""
        if sample_weight is not None or self.class_weight is not None:
            raise ValueError("A teacher cannot be combined with weights. Use costs instead.")
        shares = class_probabilities(clone(self.teacher).fit(X, y), X, self.classes_)
        n, k = shares.shape
        values, classes = np.tile(problem.data.values, k), np.repeat(np.arange(k), n)
        stakes = weights = shares.T.ravel()
        if self.costs_ is not None:
            stakes = weighting.by_class(weights, classes, self.costs_.sum(axis=1))
        data = training.prepare(self.encoder_.columns, values, classes, k)
        return problem._replace(data=data, weights=weights, stakes=stakes)
