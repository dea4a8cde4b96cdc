"""Breiman's random forest.

1. For each tree, draw a bootstrap sample of the patients (`_grow.grow_bootstrap_trees`).
2. Grow a tree on it, without pruning. At each node, split on the column of most information gain
   among a few that are drawn at random (`_grow.choose_split`).
3. To predict, let the trees vote.

The rows that a tree's sample left out are "out of bag". That tree's votes on them estimate the
error on new patients, with no test set.

That is Breiman's forest, and `calibrate=False` stops there. Its proportion of the votes is a poor
risk: too extreme on a narrow table, and too timid on a wide one. So the out-of-bag rows also choose

4. how far each leaf's frequencies are smoothed toward its parent's (`choose_smoothing`), and
5. the slope and intercepts that turn the trees' mean probabilities into risks (`Calibration`).
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.encoding import Column
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import most_probable, split_groups
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import listed
from toolkit.trees._calibrate import Calibration, bounded_softmax, log_loss
from toolkit.trees._criteria import Grouping
from toolkit.trees._data import TrainingData
from toolkit.trees._grow import FeatureSampler, grow_bootstrap_trees
from toolkit.trees._partition import all_rows
from toolkit.trees._predict import Ensemble, FittedTree
from toolkit.trees._smooth import smooth_toward_parents
from toolkit.trees._split import Settings, Workspace
from toolkit.trees._tree import LEAF, Tree

SMOOTHINGS = (0.0, 20.0, 100.0)  # the values of m that the out-of-bag rows choose among


class ForestClassifier(TableClassifier):
    """Breiman's random forest: unpruned trees, each grown on a bootstrap sample of the patients.

    A node takes the split of most information gain among a few columns drawn at random. A text
    column's levels are grouped as by `C45Classifier` with `group_levels`. In training, a row with a
    missing value follows a random row at the same node. In prediction it goes down every branch, so
    a tree may divide its vote, as it also does at a leaf with several classes.

    By default the out-of-bag rows calibrate the probabilities, so that they can be used as risks.
    For speed, a numeric column is cut only between bins of its values, 60 to 250 of them.

    Parameters
    ----------
    n_estimators : int, default=500
        The number of trees.
    max_features : int, float or "sqrt", default="sqrt"
        How many columns are drawn at each node: a number, a proportion, or the square root of the
        number of columns. Constant columns are not counted.
    min_cases : float or "auto", default="auto"
        At least two branches of a split must hold this many rows. "auto" is a hundredth of the
        rows, from 1 to 5, or 1 with ``calibrate=False``.
    calibrate : bool, default=True
        Whether to smooth the leaves and calibrate the probabilities on the out-of-bag rows. False
        gives Breiman's own forest, in which a probability is a proportion of the votes.
    importance : bool, default=False
        Whether to compute `importances_`, which takes longer than growing the trees.
    threshold : float or None, default=None
        Predict the positive class when its probability is at least this. With None, the most
        probable class wins.
    positive : class label or None, default=None
        The class that `threshold` applies to. By default it is the rarest.
    random_state : int or None, default=0
        The seed for the samples of patients and of columns.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    positive_ : class label
        The positive class.
    oob_votes_ : DataFrame
        For each training row, the votes of the trees whose sample left its patient out.
    oob_error_ : float
        The proportion of rows that those trees misclassify, among the rows that have any votes.
    importances_ : Series
        Only with ``importance=True``. The permutation importance of each column, largest first: how
        much a tree's out-of-bag error rises when the column's values are shuffled.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's mean decrease in impurity, as in scikit-learn.

    References
    ----------
    Breiman, Machine Learning 45:5, 2001.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> forest = ForestClassifier().fit(data.X, data.y)
    >>> round(forest.oob_error_, 2)
    0.04

    The trees agree on the first of these two tumours, and are divided on the second.

    >>> forest.predict_proba(data.X.iloc[[2, 40]]).round(1)
    array([[0. , 1. ],
           [0.7, 0.3]])
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: float | str = "sqrt",
        min_cases: float | Literal["auto"] = "auto",
        *,
        calibrate: bool = True,
        importance: bool = False,
        threshold: float | None = None,
        positive: Hashable = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_cases = min_cases
        self.calibrate = calibrate
        self.importance = importance
        self.threshold = threshold
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Grow the trees, calibrate them on the out-of-bag rows, and measure their error there.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A bootstrap sample then takes all of a patient's rows or none.

        Returns
        -------
        ForestClassifier
            This estimator, fitted.
        """
        check_number("n_estimators", self.n_estimators, 1, 100_000, whole=True)
        if self.min_cases != "auto":
            check_number("min_cases", self.min_cases, 1)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, 1)
        X, patients = split_groups(X, groups)
        values, classes = self._learn_table(X, y)
        self.place_ = classes.positive(self.positive)
        self.positive_ = self.classes_.tolist()[self.place_]
        columns = self._select_columns(values)
        self.max_features_ = _count_features(self.max_features, len(columns))

        # The rows are sorted by their content, so that their order in the file does not matter.
        ids = [] if patients is None else [patients]
        order = np.argsort(content_codes([*values[self.used_], classes.codes, *ids]))
        values = values[self.used_].take(order, axis=1)
        patients = np.arange(len(order)) if patients is None else patients[order]
        codes = classes.codes[order]
        data = TrainingData.prepare(columns, values, codes, len(self.classes_), "blurred")

        random = np.random.default_rng(self.random_state)
        seeds = random.integers(2**64, size=self.n_estimators, dtype=np.uint64)
        self.woods_, out_of_bag = grow_forest(
            data, self._min_cases(len(order)), self.max_features_, patients, seeds
        )

        frame = as_frame(X)
        n_voters = out_of_bag.sum(axis=0)
        votes, probabilities = self._predict_out_of_bag(data, out_of_bag, n_voters)
        self.oob_votes_ = pd.DataFrame(votes[np.argsort(order)], frame.index, self.classes_)
        wrong = self.decide(probabilities) != data.classes
        self.oob_error_ = float(wrong[n_voters > 0].mean()) if n_voters.any() else np.nan

        self.__dict__.pop("importances_", None)  # from an earlier fit
        if self.importance:
            added_errors = self.woods_.permutation_errors(data, out_of_bag, seeds).sum(axis=0)
            importances = pd.Series(0.0, frame.columns, name="importance")
            importances.iloc[self.used_] = added_errors / max(n_voters.sum(), 1)
            self.importances_ = importances.sort_values(ascending=False, kind="stable")
        return self

    def _min_cases(self, n_rows: int) -> float:
        if self.min_cases != "auto":
            return float(self.min_cases)
        return float(np.clip(n_rows // 100, 1, 5)) if self.calibrate else 1.0

    def _predict_out_of_bag(
        self, data: TrainingData, out_of_bag: np.ndarray, n_voters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Carry out steps 4 and 5, and give the training rows' votes and probabilities."""
        smoothings = SMOOTHINGS if self.calibrate else (0.0,)
        # One pass down the trees serves all the smoothings. The first is 0, which gives the votes.
        sums = smoothed(self.woods_, smoothings).votes(data.values, out_of_bag)
        means = np.hsplit(sums / n_voters.clip(1)[:, None], len(smoothings))

        best = 0
        self.calibration_ = None
        if self.calibrate:
            scores = [vote_scores(mean, self.woods_.n_trees) for mean in means]
            best, self.calibration_ = choose_smoothing(scores, data.classes, n_voters > 0)
        self.smoothing_ = smoothings[best]
        self._smoothed = smoothed(self.woods_, [self.smoothing_])
        return sums[:, : data.n_classes], self._probabilities(means[best])

    def _after_loading(self) -> None:
        self._smoothed = smoothed(self.woods_, [self.smoothing_])

    def _probabilities(self, means: np.ndarray) -> np.ndarray:
        """Turn the mean of the trees' estimates into the forest's probabilities."""
        if self.calibration_ is None:
            return means.clip(0, 1)
        return bounded_softmax(self.calibration_.apply(vote_scores(means, self.woods_.n_trees)))

    def _used_positions(self) -> np.ndarray:
        tested = self.woods_.fitted.tree.column
        return self.used_[tested[tested >= 0]]

    def _select_columns(self, values: np.ndarray) -> list[Column]:
        """Note the columns that vary in `used_`, and those of them with two levels in `paired_`."""
        varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        self.used_ = np.flatnonzero(varies) if varies.any() else np.array([0])
        columns = [self.encoder_.columns[index] for index in self.used_]
        self.paired_ = self.used_[[len(column.levels) == 2 for column in columns]]
        # Two levels are cut like a number, which gives the same split and is faster.
        return [replace(c, kind="ordered") if len(c.levels) == 2 else c for c in columns]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean decrease in impurity, in the order of the columns and summing to 1.

        It is measured on the training rows, so it favours columns with many values or levels even
        if they are noise. The permutation importance, `importances_`, does not.
        """
        check_is_fitted(self)
        importances = np.zeros(self.n_features_in_)
        importances[self.used_] = mean_decrease_in_impurity(self.woods_, len(self.used_))
        return importances

    def _votes(self, trees: Ensemble, values: np.ndarray, by_tree: bool = False) -> np.ndarray:
        # In a column that is cut like a number, the code of an unseen level would pass for a value.
        two_levels = values[self.paired_]
        values[self.paired_] = np.where(two_levels < 0, np.nan, two_levels)
        return trees.votes(values[self.used_], by_tree=by_tree)

    def _total_votes(self, trees: Ensemble, X: TableLike) -> np.ndarray:
        work = partial(self._votes, trees)
        return self._by_parts(X, work, 40 * self.n_estimators, trees.block_size)

    def votes(self, X: TableLike) -> pd.DataFrame:
        """Count the trees that vote for each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to vote on.

        Returns
        -------
        DataFrame
            A column for each class. Each row sums to the number of trees. A leaf divides its vote
            by its frequencies, which are neither smoothed nor calibrated.
        """
        check_is_fitted(self)
        return pd.DataFrame(self._total_votes(self.woods_, X), as_frame(X).index, self.classes_)

    def running_shares(self, X: TableLike) -> np.ndarray:
        """Predict the class probabilities with the first tree, the first two trees, and so on.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_estimators, n_rows, n_classes)
            Element i is what `predict_proba` would give with i + 1 trees and the same calibration.
        """
        values = self._encode(X)
        votes = self._votes(self._smoothed, values, by_tree=True)
        n_trees = np.arange(1, len(votes) + 1)
        return self._probabilities(votes.cumsum(axis=0, out=votes) / n_trees[:, None, None])

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The calibrated probabilities or, with ``calibrate=False``, the proportions of the votes.
        """
        check_is_fitted(self)
        return self._probabilities(self._total_votes(self._smoothed, X) / self.woods_.n_trees)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Choose the positive class if it reaches `threshold`, and otherwise the most probable.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            As returned by `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index in `classes_` of each row's predicted class.
        """
        if self.threshold is None:
            return super().decide(probabilities)
        positive = self.place_
        is_positive = probabilities[:, positive] >= self.threshold - 1e-9
        others = np.where(np.arange(len(self.classes_)) == positive, -1, probabilities)
        return np.where(is_positive, positive, most_probable(others, self.precedence_))


def grow_forest(
    data: TrainingData, min_cases: float, max_features: int, patients: np.ndarray, seeds: np.ndarray
) -> tuple[Ensemble, np.ndarray]:
    """Grow a tree for each seed. Also returns which rows are out of bag, as trees × rows."""
    n_rows = len(patients)
    n_patients = patients.max() + 1
    n_trees = len(seeds)
    max_levels = data.n_levels.max()
    max_nodes = 3 * n_rows + max_levels + 8  # in one tree
    check_memory(
        f"A forest on {n_rows:,} rows with a column of {max_levels:,} levels",
        4 * max_nodes * max_levels,
        "Drop ids and free text, or merge rare levels.",
    )
    settings = Settings(min_cases, use_gain_ratio=False, penalise_thresholds=False)

    def grow_batch(start: int, stop: int) -> tuple[Tree, np.ndarray, np.ndarray]:
        trees = Tree.allocate((stop - start) * max_nodes, data.n_classes, max_levels)
        out_of_bag = np.empty((stop - start, n_rows), dtype=bool)
        sizes = grow_bootstrap_trees(
            data,
            settings,
            patients,
            n_patients,
            seeds[start:stop],
            trees,
            out_of_bag,
            Workspace.allocate(data),
            Grouping.allocate(data),
            FeatureSampler.allocate(data, max_features),
        )
        trees = Tree(*(array[: sizes.sum()] for array in trees))
        trees = trees._replace(groups=trees.groups[np.isnan(trees.threshold)])  # of nominal tests
        return Tree(*(array.copy() for array in trees)), sizes, out_of_bag

    # If the forest may be large, grow one tree first and estimate the memory from it.
    batches = []
    if n_trees * max_nodes * (data.n_classes + max_levels + 8) > 1e8:
        batches.append(grow_batch(0, 1))
        tree_bytes = sum(array.nbytes for array in batches[0][0])
        check_memory(
            f"A forest of {n_trees:,} trees on {n_rows:,} rows",
            n_trees * (3 * tree_bytes + 2 * n_rows),
            "Raise min_cases, or lower n_estimators.",
        )
    n_grown = len(batches)
    if n_grown < n_trees:
        batches += parallel.in_chunks(
            "Growing trees",
            lambda start, stop: grow_batch(n_grown + start, n_grown + stop),
            n_trees - n_grown,
            cost=max(40 * n_rows * max_features, 4 * max_nodes * max_levels),
        )

    trees, sizes, out_of_bag = zip(*batches, strict=True)
    nodes = Tree.concatenate(trees)
    roots = np.concatenate([[0], *sizes]).cumsum()
    nodes.first_child[:] += np.repeat(roots[:-1], np.diff(roots))
    group_rows = np.isnan(nodes.threshold).cumsum() - 1
    fitted = FittedTree.from_sums(nodes, nodes.counts)
    return Ensemble(fitted, roots, group_rows), np.concatenate(out_of_bag)


def smoothed(ensemble: Ensemble, priors: Sequence[float]) -> Ensemble:
    """The same trees, whose nodes give the classes' probabilities for each value of m in turn."""
    if not any(priors):
        return ensemble
    estimates = smooth_toward_parents(ensemble.fitted.tree, ensemble.roots, priors)
    estimates = estimates.reshape(len(estimates), -1)
    return ensemble._replace(fitted=ensemble.fitted._replace(estimates=estimates))


def vote_scores(proportions: np.ndarray, n_trees: int) -> np.ndarray:
    """The log proportions of the votes. Each class gets half a vote more, to keep them finite."""
    return np.log(proportions + 0.5 / n_trees)


def choose_smoothing(
    scores: list[np.ndarray], classes: np.ndarray, has_votes: np.ndarray
) -> tuple[int, Calibration]:
    """Calibrate each smoothing's out-of-bag scores, and find the one with the least log loss."""
    weights = has_votes.astype(float)
    calibrations = [Calibration.learn(each, classes, weights) for each in scores]
    losses = [
        round(log_loss(calibration.apply(each), classes, all_rows(weights)), 6)
        for calibration, each in zip(calibrations, scores, strict=True)
    ]
    best = int(np.argmin(losses))
    return best, calibrations[best]


def mean_decrease_in_impurity(ensemble: Ensemble, n_columns: int) -> np.ndarray:
    """Each column's proportion of the entropy that a tree's splits remove, averaged over trees."""
    nodes = ensemble.fitted.tree
    weights = nodes.counts.sum(axis=1)
    entropies = xlogy(weights, weights) - xlogy(nodes.counts, nodes.counts).sum(axis=1)
    in_children = entropies.copy()
    in_children[ensemble.roots[:-1]] = 0  # a root is its own parent, and no node's child
    decreases = entropies - np.bincount(nodes.parents, in_children, len(entropies))

    splits = np.flatnonzero(nodes.column != LEAF)
    if not len(splits):
        return np.zeros(n_columns)
    tree_of_split = np.searchsorted(ensemble.roots, splits, side="right") - 1
    tree_totals = np.bincount(tree_of_split, decreases[splits])
    proportions = decreases[splits] / tree_totals[tree_of_split]
    importances = np.bincount(nodes.column[splits], proportions, n_columns)
    return importances / importances.sum()


def _count_features(max_features: float | str, n_columns: int) -> int:
    if max_features == "sqrt":
        return int(np.sqrt(n_columns))
    if isinstance(max_features, Integral) and int(max_features) >= 1:
        return min(int(max_features), n_columns)
    if isinstance(max_features, float) and 0 < max_features <= 1:
        return max(int(max_features * n_columns), 1)
    raise ValueError(
        'max_features must be "sqrt", a number of columns, or a proportion up to 1.0, not '
        f"{listed([max_features])}."
    )
