"""The C4.5 decision tree (Quinlan, 1993), in its release 8, which Weka calls J48.

The tree is grown from the root down (`_grow.grow_subtree`). At each node:

1. Stop if the rows are all of one class, or too few for two branches.
2. Score each column's split: a branch for each level of a nominal column, or the best threshold of
   a numeric one. Each formula is a function of the same name in `_criteria`::

       entropy          = -sum(p log2 p) over the class proportions p
       information_gain = the entropy before the split - the mean entropy of its branches
       split_info       = the entropy of the branch sizes
       gain_ratio       = information_gain / split_info

3. Among the splits with at least the average gain, choose the one with the highest gain ratio
   (`_split.choose_by_gain_ratio`).
4. Divide the rows among the branches (`_partition.partition`), and repeat on each branch.

The full tree overfits, so it is then simplified from the leaves up (in `_prune`):

5. A subtree that makes no fewer training errors than a leaf becomes a leaf (`collapse`).
6. A subtree's errors on new patients are estimated by an upper confidence limit
   (`pessimistic_errors`). If a leaf would do as well, it takes the subtree's place
   (`subtree_replacement`). If the subtree's largest branch would, that does (`subtree_raising`).

A leaf's frequencies decide its class. As risks they are too extreme, so one step is added to C4.5:

7. Smooth each node's frequencies toward its parent's (`_smooth.smooth_toward_parents`).
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from toolkit.runtime import parallel
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable
from toolkit.tables.smoothing import Smoothing
from toolkit.tables.thresholds import Placement
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.trees._data import TrainingData, row_weights
from toolkit.trees._explain import SingleTreeClassifier
from toolkit.trees._grow import Grower
from toolkit.trees._partition import all_rows, recount
from toolkit.trees._predict import FittedTree
from toolkit.trees._prune import Confidence, collapse, estimated_errors, limit_leaves, prune_tree
from toolkit.trees._split import Settings
from toolkit.trees._tree import TOLERANCE, Tree, compact

ClassWeights: TypeAlias = Mapping[Hashable, float] | str
Costs: TypeAlias = ClassWeights | pd.DataFrame

WHY_NO_SPLIT = (
    "C4.5 keeps a split only if it should prevent errors of classification, and it found none. "
    "That is common when an outcome is rare, because even in a group at high risk most patients "
    "do not have it. To sort patients by risk, use trees.RiskTreeClassifier()."
)


def build_tree(
    problem: "Problem",
    confidence: Confidence,
    prune: bool = True,
    max_leaves: int | None = None,
    window_random: np.random.Generator | None = None,
) -> Tree:
    """Grow one C4.5 tree and simplify it. With a random generator, it is grown by windowing."""
    if window_random is None:
        tree = problem.grow(problem.cost_weights)  # steps 1 to 4
    else:
        tree = grow_by_windowing(problem, window_random)

    if max_leaves is None:
        collapse(tree)  # step 5
        if prune:
            prune_tree(tree, problem.data, problem.cost_weights, confidence)  # step 6
    else:
        tree = compact(tree)
        limit_leaves(tree, max_leaves)
    return compact(tree)


class Problem(NamedTuple):
    """The training rows and the settings that a C4.5 tree is grown from."""

    data: TrainingData
    settings: Settings
    group_levels: bool
    in_average: np.ndarray  # by column: whether it counts in the average gain of step 3
    weights: np.ndarray  # by row: the number of patients that it stands for
    cost_weights: np.ndarray  # those weights, scaled by the cost of misclassifying the row

    def grower(self) -> Grower:
        return Grower(
            self.data, self.settings, in_average=self.in_average, group_levels=self.group_levels
        )

    def grow(self, weights: np.ndarray) -> Tree:
        """Grow a full tree on the rows whose weight is not 0."""
        return self.grower().grow(all_rows(weights))

    def recount(self, tree: Tree, weights: np.ndarray) -> None:
        """Replace a tree's class counts with those of these row weights."""
        arguments = (tree, all_rows(weights), self.data.values, self.data.classes, weights)
        parallel.interruptibly(recount, *arguments, cost=1000 * len(weights))


class C45Family(TableClassifier):
    """The settings that C4.5's tree, its rules and its boosted trees share."""

    min_cases: float | str
    criterion: str
    group_levels: bool
    class_weight: ClassWeights | None
    costs: Costs | None
    _placement: Placement | None = None  # of an ensemble's thresholds, between bins of values

    def _prepare(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None) -> Problem:
        """Check the settings, encode the table and weight its rows."""
        check_choice("criterion", self.criterion, ["gain_ratio", "gain"])
        values, classes = self._learn_table(X, y)
        codes = classes.codes
        n_classes = len(self.classes_)

        weights = row_weights(sample_weight, as_frame(X))
        if not weights.all():
            kept = weights > 0
            values = values.compress(kept, axis=1)
            codes = codes[kept]
            weights = weights[kept]
        if self.class_weight is not None:
            totals = np.bincount(codes, weights, n_classes)
            factors = _class_factors("class_weight", self.class_weight, classes, totals)
            weights = _scale_by_class(weights, codes, factors)
        self.costs_ = None
        if self.costs is not None:
            self.costs_ = _cost_matrix(self.costs, classes, np.bincount(codes, weights, n_classes))

        columns = self.encoder_.columns
        data = TrainingData.prepare(columns, values, codes, n_classes, self._placement)
        settings = Settings(
            min_cases=self._min_cases(weights.sum()),
            n_declared_classes=len(classes.declared),
            use_gain_ratio=self.criterion == "gain_ratio",
        )
        # A column with nearly a level for each row would lift the average gain out of reach.
        in_average = data.n_levels < 0.3 * weights.sum() - TOLERANCE
        if self.group_levels or not in_average.any():
            in_average[:] = True
        cost_weights = self._cost_weights(weights, codes)
        return Problem(data, settings, self.group_levels, in_average, weights, cost_weights)

    def _min_cases(self, n_cases: float) -> float:
        """The weight that two branches of a split must hold, in a table of this total weight."""
        check_number("min_cases", self.min_cases, 1)
        return float(self.min_cases)

    def _cost_weights(self, weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if self.costs_ is None:
            return weights
        return _scale_by_class(weights, codes, self.costs_.sum(axis=1))

    def _with_soft_labels(self, problem: Problem, teacher: BaseEstimator, X: TableLike) -> Problem:
        """Repeat each row once for each class, weighted by a fitted teacher's probability of it."""
        probabilities = class_probabilities(teacher, X, self.classes_)
        n_rows, n_classes = probabilities.shape
        values = np.tile(problem.data.values, n_classes)
        codes = np.repeat(np.arange(n_classes), n_rows)
        weights = probabilities.T.ravel()
        return problem._replace(
            data=TrainingData.prepare(self.encoder_.columns, values, codes, n_classes),
            weights=weights,
            cost_weights=self._cost_weights(weights, codes),
        )

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Choose the most probable class or, with `costs`, the class of least expected cost.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            As returned by `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index in `classes_` of each row's predicted class.
        """
        if self.costs_ is None:
            return most_probable(probabilities, self.precedence_)
        expected_costs = probabilities @ self.costs_ / self.costs_.max()
        return most_probable(-expected_costs, self.precedence_)


class C45Classifier(SingleTreeClassifier, C45Family):
    """The decision tree of C4.5 release 8, which Weka calls J48.

    A nominal column gets a branch for each level, and a number or an ordered category is cut at a
    threshold. A row with a missing value, or with a level that was not seen in training, goes down
    every branch with a fraction of its weight. The earlier column wins a tie. Unlike J48's, the
    tree does not change when a column is rescaled.

    The probabilities are smoothed, so that they can be used as risks. If the outcome is rare, the
    tree is often pruned to a single leaf, and `RiskTreeClassifier` serves better.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence factor of the pruning, up to 0.5. Lower values prune more.
    min_cases : float, default=2
        At least two branches of a split must hold this many rows.
    prune : bool, default=True
        Whether to prune the tree.
    criterion : {"gain_ratio", "gain"}, default="gain_ratio"
        What a split maximises.
    max_leaves : int or None, default=None
        Instead of pruning, keep the subtree of least entropy that has at most this many leaves.
        This keeps splits that separate patients by risk even if both sides predict the same class.
    group_levels : bool, default=False
        Merge a nominal column's levels into a few branches. This helps with many diagnosis codes.
    costs : dict, "balanced", DataFrame or None, default=None
        The cost of misclassifying each class, such as ``{"died": 3}``, or a table of true classes
        (rows) by predicted classes (columns). Costs that are not given are 1. The costs guide the
        splits and the predicted class. The counts and probabilities remain the real patients'.
    class_weight : dict, "balanced" or None, default=None
        Count the rows of a class as if there were more. Unlike `costs`, this changes the
        probabilities.
    teacher : classifier or None, default=None
        A model that is fitted first. The splits are then chosen on its probabilities, which are
        less noisy than the outcomes. The leaves still count the real patients. It works well with
        `max_leaves`.
    windows : int, default=0
        The number of trials of windowing: grow a tree on a sample, add rows that it misclassifies,
        and repeat. The trial with the fewest estimated errors is kept. With 0, all the rows are
        used at once.
    smoothing : float or "auto", default="auto"
        How many cases' worth of its parent's probabilities each node gets. With "auto" that is 75,
        or a sixth of the rows if that is less. With 0, the probabilities are J48's frequencies.
        The tree and its predicted classes are the same whatever the value.
    positive : class label or None, default=None
        The class whose risk is shown. By default it is 1, True or yes, or else the rarest.
    random_state : int or None, default=0
        The seed for windowing.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_leaves_ : int
        The number of leaves.
    n_nodes_ : int
        The number of nodes, including the leaves.
    note_ : str
        If the tree is a single leaf, the reason and what to use instead. `fit` also warns of it.

    References
    ----------
    Quinlan, C4.5: Programs for Machine Learning, 1993.

    Examples
    --------
    A leaf shows its training rows and, after a slash, its errors. The last tumour has no area, so
    half of it goes to each leaf.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": [1, 2, 3, 7, 8, 9, None]})
    >>> y = ["malignant"] * 3 + ["benign"] * 4
    >>> print(C45Classifier().fit(X, y).export_text())
    area <= 3: malignant (3.5/0.5)
    area > 3: benign (3.5)

    No malignant tumour was large, but so few tumours do not make that risk 0.

    >>> print(C45Classifier().fit(X, y).export_text(risks=True))
    area <= 3: risk of malignant 75% (3 of 3.5 cases)
    area > 3: risk of malignant 11% (0 of 3.5 cases)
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
        costs: Costs | None = None,
        class_weight: ClassWeights | None = None,
        teacher: BaseEstimator | None = None,
        windows: int = 0,
        smoothing: Smoothing = "auto",
        positive: Hashable = None,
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
        self.smoothing = smoothing
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> Self:
        """Grow the tree and prune it.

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
        C45Classifier
            This estimator, fitted.
        """
        confidence = Confidence.at(self.confidence)
        if self.max_leaves is not None:
            check_number("max_leaves", self.max_leaves, 1, whole=True)
        problem = self._prepare(X, y, sample_weight)
        training = problem
        if self.teacher is not None:
            if sample_weight is not None or self.class_weight is not None:
                raise ValueError("A teacher cannot be combined with weights. Use costs instead.")
            training = self._with_soft_labels(problem, clone(self.teacher).fit(X, y), X)

        tree = best_of_trials(
            training, confidence, self.windows, self.random_state, self.prune, self.max_leaves
        )
        if self.costs_ is not None or self.teacher is not None:
            problem.recount(tree, problem.weights)  # so that the leaves count real patients
        self._store_classifier(tree)  # step 7
        return self

    def _why_one_leaf(self) -> str:
        if self.max_leaves is None:
            return WHY_NO_SPLIT
        return "" if self.max_leaves == 1 else super()._why_one_leaf()


# Windowing


def best_of_trials(
    problem: Problem,
    confidence: Confidence,
    windows: int,
    random_state: int | None,
    prune: bool = True,
    max_leaves: int | None = None,
) -> Tree:
    """Build a tree for each trial of windowing and keep the best, or build one on all the rows."""
    check_number("windows", windows, 0, whole=True)
    if not windows:
        return build_tree(problem, confidence, prune, max_leaves)
    generators = np.random.default_rng(random_state).spawn(windows)
    trees = [build_tree(problem, confidence, prune, max_leaves, random) for random in generators]
    return min(trees, key=lambda tree: estimated_errors(tree, confidence))


def grow_by_windowing(problem: Problem, random: np.random.Generator) -> Tree:
    """Grow on a sample, the window, and widen it until no row outside it is misclassified.

    The window starts with a fifth of the rows, or twice their square root if that is more, and its
    classes are as even as possible. Each round adds half of the misclassified rows, or a fifth of
    the first window's size if that is more.
    """
    data, weights = problem.data, problem.cost_weights
    n_rows = len(weights)
    # The rows are sorted by their content first, so that their order in the file does not matter.
    shuffled = random.permutation(np.argsort(content_codes([*data.values, data.classes, weights])))
    rank_in_class = pd.Series(shuffled).groupby(data.classes[shuffled]).cumcount()
    first_size = int(max(n_rows / 5, 2 * n_rows**0.5))
    in_window = np.zeros(n_rows, dtype=bool)
    in_window[shuffled[np.argsort(rank_in_class, kind="stable")[:first_size]]] = True

    with Progress("Windowing", None) as progress:
        while True:
            tree = compact(problem.grow(weights * in_window))
            predicted = FittedTree.from_sums(tree, tree.counts).predict(data.values).argmax(axis=1)
            is_mistake = (predicted != data.classes) & ~in_window
            mistakes = shuffled[is_mistake[shuffled]]
            if not len(mistakes):
                break
            n_added = max(len(mistakes) // 2, first_size // 5, 1)
            in_window[mistakes[:n_added]] = True
            progress.advance()
    problem.recount(tree, weights)
    return tree


# Class weights and costs


def _scale_by_class(weights: np.ndarray, codes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Multiply each weight by its class's factor, and keep the total weight as it was."""
    scaled = weights * factors[codes]
    return scaled * (weights.sum() / scaled.sum())


def _class_factors(
    name: str, given: ClassWeights, classes: Classes, totals: np.ndarray
) -> np.ndarray:
    """Turn "balanced", or a mapping in which absent classes count 1, into a factor per class."""
    if isinstance(given, str) and given == "balanced":
        return np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
    if not isinstance(given, Mapping):
        raise ValueError(
            f'{name} must be "balanced" or like {{{classes.declared[0]!r}: 3}}, not {given!r}.'
        )
    for label, factor in given.items():
        check_choice("class", label, classes.declared)
        check_number(f"{name} for {label!r}", factor, 1e-9, 1e9)
    return np.array([given.get(label, 1) for label in classes.labels.tolist()], dtype=float)


def _cost_matrix(costs: Costs, classes: Classes, totals: np.ndarray) -> np.ndarray:
    """Make the matrix with a row for each true class and a column for each predicted class."""
    unit_costs = 1 - np.eye(len(totals))
    if not isinstance(costs, pd.DataFrame):
        return unit_costs * _class_factors("costs", costs, classes, totals)[:, None]
    for label in [*costs.index, *costs.columns]:
        check_choice("class", label, classes.declared)
    matrix = costs.reindex(index=classes.labels, columns=classes.labels).to_numpy(float)
    matrix = np.where(np.isnan(matrix), unit_costs, matrix)
    if (
        not np.isfinite(matrix).all()
        or matrix.min() < 0
        or np.diag(matrix).any()
        or not matrix.any(axis=1).all()
    ):
        raise ValueError(
            "costs must be 0 for a correct prediction, and above 0 for misclassifying a class."
        )
    return matrix
