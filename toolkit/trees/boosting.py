"""Boosted C4.5 trees: Real AdaBoost, or SAMME.R for more than two classes.

1. Start each row's score for each class at the class's log proportion.
2. Weight each row by exp(-its score for its own class), so that poorly fitted rows count more.
3. Grow a small tree with those weights. Each leaf votes the log proportions of its classes.
4. Add a fraction of the votes, the learning rate, to the scores, and repeat from step 2.

The softmax of a row's scores gives its class probabilities. That is the textbook's algorithm, and
`calibrate=False` stops there. With each round its probabilities grow more extreme, so by default:

5. Boost three times, each time without a third of the patients (`Fold`). The held-out patients
   choose the number of rounds, and the slope and intercepts that turn scores into risks
   (`stop_early`). The model is the mean of the three. On a long table, each tree is grown on a
   new sample of the rows, drawn by their weights.
"""

from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.constants import golden_ratio
from scipy.special import softmax

from toolkit.runtime import parallel, simd
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.explanation import Explanation, one_row
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import split_groups
from toolkit.tables.types import ColumnLike, Groups, RowLike, TableLike
from toolkit.trees._calibrate import Calibration, bounded_softmax, log_loss
from toolkit.trees._data import row_weights
from toolkit.trees._explain import MAX_PATHS, rule_text
from toolkit.trees._partition import NodeRows, all_rows
from toolkit.trees._predict import FittedTree
from toolkit.trees._reweight import (
    exponential_weights,
    log_proportions,
    sample_by_weight,
    turn_into_votes,
)
from toolkit.trees._tree import LEAF, TOLERANCE, Condition, merge_conditions
from toolkit.trees.c45 import C45Family, ClassWeights, Costs, Problem

_N_FOLDS = 3
_FEWEST_ROWS = 30  # distinct ones, below which none can be spared for holding out
_MANY_PATIENTS = 20_000  # beyond which it is enough to hold out one fifth of them, once
_SMALLEST_SAMPLE = 1000
_LARGEST_SAMPLE = 14_000  # rows, which are plenty for the few splits of one small tree
# Calibration repairs the overconfidence of later rounds, and the ranking still gains from them.
_EXTRA_ROUNDS = 1.5
_PATIENCE = 3
_ROUNDS_PER_JOB = 4  # between two chances for an interrupt


class Booster:
    """Boosting on some of the rows, with the scores that it gives all the rows so far."""

    def __init__(self, problem: Problem, weights: np.ndarray, learning_rate: float) -> None:
        self.data = problem.data
        self.grower = problem.grower()
        self.learning_rate = learning_rate
        self.training = all_rows(weights)
        self.total_weight = float(weights.sum())
        self.start = np.bincount(self.data.classes, weights, self.data.n_classes)
        log_proportions(self.start, 1.0)
        self.scores = np.tile(self.start, (len(weights), 1))  # step 1
        self.trees: list[FittedTree] = []
        self._weights = np.zeros(len(self.training.rows) + simd.WIDTH)

    def add_round(self) -> None:
        tree = self.grower.grow(self.weighted_rows(self.total_weight))  # steps 2 and 3
        fitted = FittedTree.from_sums(tree, tree.counts)
        turn_into_votes(fitted, self.learning_rate)
        fitted.add_predictions(self.data.values, self.scores)  # step 4
        self.trees.append(fitted)

    def weighted_rows(self, total_weight: float) -> NodeRows:
        training = self.training
        exponential_weights(training, self.scores, self.data.classes, total_weight, self._weights)
        return NodeRows(0, training.rows, self._weights[: len(training.rows)])


class Fold(Booster):
    """Boosting without some held-out rows, whose loss it notes after each round."""

    def __init__(
        self, problem: Problem, is_held_out: np.ndarray, learning_rate: float, uniform: np.ndarray
    ) -> None:
        super().__init__(problem, problem.weights * ~is_held_out, learning_rate)
        self.held_out = all_rows(problem.weights * is_held_out / problem.weights.mean())
        self.losses: list[float] = []
        self._uniform = uniform  # a random number for each row
        self._sampled_rows = np.empty_like(self.training.rows)
        # The weights make the classes about equal. In a large sample, a single row of a rare class
        # would therefore count as many, and could get a leaf to itself.
        class_sizes = np.bincount(self.data.classes[self.training.rows])
        n_rare = class_sizes.sum() - class_sizes.max()
        self._sample_size = float(np.clip(4 * n_rare, _SMALLEST_SAMPLE, _LARGEST_SAMPLE))

    def add_round(self) -> None:
        super().add_round()
        self.losses.append(log_loss(self.scores, self.data.classes, self.held_out))

    def weighted_rows(self, total_weight: float) -> NodeRows:
        """Take a new sample in each round, if there are many rows."""
        if len(self.training.rows) <= self._sample_size:
            return super().weighted_rows(total_weight)
        weighted = super().weighted_rows(self._sample_size)
        sample = weighted._replace(rows=self._sampled_rows)
        shift = len(self.trees) * golden_ratio  # whose multiples spread evenly between integers
        n_rows = sample_by_weight(weighted, self._uniform, shift, sample)
        return NodeRows(0, sample.rows[:n_rows], sample.weights[:n_rows])


def total_scores(start: np.ndarray, trees: list[FittedTree], values: np.ndarray) -> np.ndarray:
    scores = np.tile(start, (values.shape[1], 1))
    for fitted in trees:
        fitted.add_predictions(values, scores)
    return scores


def stop_early(folds: list[Fold], max_rounds: int) -> Calibration:
    """Boost the folds side by side, to somewhat past their least loss, and calibrate them there."""
    threads_per_fold = parallel.n_threads() // len(folds)

    def add_rounds(fold: Fold) -> None:
        with parallel.limit_threads(threads_per_fold):
            for _ in range(min(_ROUNDS_PER_JOB, n_rounds - len(fold.trees))):
                fold.add_round()

    best_round = 1
    with Progress("Choosing the number of trees", None) as progress:
        while True:
            n_rounds = min(int(_EXTRA_ROUNDS * best_round) + _PATIENCE, max_rounds)
            jobs = [fold for fold in folds if len(fold.trees) < n_rounds]
            if not jobs:
                break
            for fold, _ in parallel.drain(add_rounds, jobs):
                if len(fold.trees) < n_rounds:
                    jobs.append(fold)
                progress.advance()
            losses = np.sum([fold.losses for fold in folds], axis=0)
            best_round = int(np.argmin(losses.round(6))) + 1

    return Calibration.learn(
        np.concatenate([fold.scores[fold.held_out.rows] for fold in folds]),
        np.concatenate([fold.data.classes[fold.held_out.rows] for fold in folds]),
        np.concatenate([fold.held_out.weights for fold in folds]),
    )


def for_the_mean(calibration: Calibration, folds: list[Fold], problem: Problem) -> Calibration:
    """Adapt a calibration of single folds' scores to their mean, which has less noise.

    Noise flattens a regression's slope in proportion to the variance that it adds (regression
    dilution), so the slope is multiplied by the ratio of the two variances. The intercepts then
    make the mean risk equal to the observed proportion.
    """
    weights = problem.weights
    scores = [fold.scores for fold in folds]
    mean_scores = np.mean(scores, axis=0)
    centre = np.average(mean_scores, axis=0, weights=weights)

    def variance(each: np.ndarray) -> float:
        return np.average(((each - centre) ** 2).sum(axis=1), weights=weights) + TOLERANCE

    ratio = np.mean([variance(each) for each in scores]) / variance(mean_scores)
    slope = calibration.slope * min(ratio, len(folds))  # pure noise would give that many
    return Calibration.learn(mean_scores, problem.data.classes, weights / weights.mean(), slope)


def ranks_of(keys: np.ndarray) -> np.ndarray:
    """Number the keys from 0 in sorted order. Equal keys get different numbers."""
    ranks = np.empty(len(keys), dtype=np.int64)
    ranks[np.argsort(keys)] = np.arange(len(keys))
    return ranks


def shuffled_ranks(
    patients: np.ndarray, classes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Give each row its patient's rank in a random order, within which the classes are together.

    Dealing the ranks out in turn then makes folds of whole patients, with even classes.
    """
    n_patients = patients.max() + 1
    class_of_patient = np.zeros(n_patients, dtype=int)
    np.maximum.at(class_of_patient, patients, classes)
    return ranks_of(class_of_patient * n_patients + random.permutation(n_patients))[patients]


class BoostedC45Classifier(C45Family):
    """Many small C4.5 trees, each grown with more weight on the rows that earlier ones fit poorly.

    This is AdaBoost with real-valued votes. A leaf votes its log odds, so the sum of the votes
    gives a probability. By default, held-out patients choose the number of trees and calibrate that
    probability. Missing values and unseen levels are treated as in `C45Classifier`.

    For speed, a numeric column is cut only between bins of its values, 60 to 250 of them.

    Parameters
    ----------
    n_estimators : int, default=100
        The largest number of trees in all. With ``calibrate=False``, all of them are grown.
    learning_rate : float, default=0.2
        The fraction of each tree's vote that counts, up to 1.
    max_depth : int, default=3
        The largest number of tests on a path from the root to a leaf. The trees are not pruned.
    min_cases : float or "auto", default="auto"
        At least two branches of a split must hold this many rows. "auto" is a twentieth of the
        rows, from 2 to 20, or 2 with ``calibrate=False``.
    calibrate : bool, default=True
        Whether held-out patients choose the number of trees and the scale of their votes. False
        gives plain AdaBoost, whose probabilities are too extreme.
    criterion : {"gain", "gain_ratio"}, default="gain"
        What a split maximises.
    group_levels : bool, default=True
        Merge a nominal column's levels into a few branches.
    costs : dict, "balanced", DataFrame or None, default=None
        The costs of misclassification, given as for `C45Classifier`. They change only the predicted
        class, and not the trees or the probabilities.
    class_weight : dict, "balanced" or None, default=None
        Count the rows of a class as if there were more. This changes the probabilities.
    random_state : int or None, default=0
        The seed for choosing the held-out patients.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_estimators_ : int
        The number of trees that were kept.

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
    100 0.94
    """

    _placement = "midpoint"

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.2,
        max_depth: int = 3,
        min_cases: float | Literal["auto"] = "auto",
        *,
        calibrate: bool = True,
        criterion: str = "gain",
        group_levels: bool = True,
        costs: Costs | None = None,
        class_weight: ClassWeights | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_cases = min_cases
        self.calibrate = calibrate
        self.criterion = criterion
        self.group_levels = group_levels
        self.costs = costs
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: Groups = None,
    ) -> Self:
        """Grow the trees, one after another.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The predictors, which may include text, categories and missing values.
        y : array-like of shape (n_rows,)
            The class of each row.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            A weight of 2 counts a row twice.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A patient's rows are then held out together.

        Returns
        -------
        BoostedC45Classifier
            This estimator, fitted.
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-9, 1)
        check_number("max_depth", self.max_depth, 1, whole=True)
        X, patients = split_groups(X, groups)
        problem = self._prepare(X, y, sample_weight)
        settings = problem.settings._replace(
            max_depth=int(self.max_depth), subtract_histograms=True
        )
        problem = problem._replace(settings=settings)
        if patients is not None:  # rows with a weight of 0 have been dropped
            patients = patients[row_weights(sample_weight, as_frame(X)) > 0]

        if self.calibrate:
            self._boost_and_calibrate(problem, patients)
        else:
            self._boost(problem, self.n_estimators)
        return self

    def _min_cases(self, n_cases: float) -> float:
        if self.min_cases != "auto":
            return super()._min_cases(n_cases)
        return float(np.clip(round(n_cases) // 20, 2, 20)) if self.calibrate else 2.0

    def _boost(self, problem: Problem, n_rounds: int) -> None:
        booster = Booster(problem, problem.weights, float(self.learning_rate))
        with Progress("Boosting", n_rounds) as progress:
            for _ in range(n_rounds):
                booster.add_round()
                progress.advance()
        self.start_ = booster.start
        self.trees_ = booster.trees

    def _boost_and_calibrate(self, problem: Problem, patients: np.ndarray | None) -> None:
        data = problem.data
        # The rows are numbered by their content, so that their order in the file does not matter.
        contents = content_codes([*data.values, data.classes])
        ids = [] if patients is None else [patients]
        row_numbers = ranks_of(content_codes([contents, problem.weights, *ids]))
        patients = row_numbers if patients is None else content_codes(ids)
        if contents.max() + 1 < _FEWEST_ROWS or patients.max() < _N_FOLDS:
            n_rounds = max(round(problem.weights.sum()) // 4, 1)  # so a tiny table gets few
            self._boost(problem, min(n_rounds, self.n_estimators))
            return

        random = np.random.default_rng(self.random_state)
        ranks = shuffled_ranks(patients, data.classes, random)
        if patients.max() >= _MANY_PATIENTS:
            parts = [ranks % 5 == 0]
        else:
            parts = [ranks % _N_FOLDS == i for i in range(min(_N_FOLDS, self.n_estimators))]
        uniform = random.random(len(ranks))[row_numbers]
        folds = [Fold(problem, part, float(self.learning_rate), uniform) for part in parts]
        calibration = stop_early(folds, self.n_estimators // len(folds))
        if len(folds) > 1:
            calibration = for_the_mean(calibration, folds, problem)

        # The mean and the calibration are linear, so they become a part of the votes.
        self.start_ = calibration.apply(np.mean([fold.start for fold in folds], axis=0))
        self.trees_ = [fitted for fold in folds for fitted in fold.trees]
        for fitted in self.trees_:
            fitted.estimates[:] *= calibration.slope / len(folds)

    @property
    def n_estimators_(self) -> int:
        """The number of trees that were kept."""
        return len(self.trees_)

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
            return total_scores(self.start_, self.trees_, values)

        totals = self._by_parts(X, scores, 20 * self.n_estimators)
        return bounded_softmax(totals) if self.calibrate else softmax(totals, axis=1)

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
