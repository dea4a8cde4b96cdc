"""The random forest."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import (
    most_probable,
    split_groups,
)
from toolkit.tables.wording import listed
from toolkit.trees._grow import plant
from toolkit.trees._tree import prepare


class ForestClassifier(TableClassifier):
    """Breiman's random forest: unpruned trees, each on a bootstrap sample of the patients.

    A node takes the test of most information gain among a few columns drawn by lot. A text
    column's levels are grouped as by `C45Classifier` with `group_levels`. In training, a row with a
    gap follows a row drawn by lot. In prediction it goes down every branch, so a tree may split its
    vote, as it does at a mixed leaf.

    Parameters
    ----------
    max_features : the columns drawn at a node: a number, a share, or "sqrt" of those that vary
    min_cases : the least cases on a branch
    importance : also work out `importances_`, which takes longer than the fit
    threshold, positive : call the positive class, by default the rarest, from this share of the
        votes. With no threshold, the most votes win.

    Attributes
    ----------
    oob_votes_ : for each training row, the votes of the trees that never saw its patient
    oob_error_ : the share of the rows with such votes that they call wrongly
    importances_ : how much those trees' error grows when a column's values are swapped among the
        rows that they have not seen, largest first

    References
    ----------
    Breiman, Machine Learning 45:5, 2001.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> forest = ForestClassifier().fit(data.X, data.y)
    >>> forest.oob_error_ < 0.05, forest.votes(data.X).sum(axis=1).unique().tolist()
    (True, [500.0])
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: float | str = "sqrt",
        min_cases: float = 1,
        *,
        importance: bool = False,
        threshold: float | None = None,
        positive: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_cases = min_cases
        self.importance = importance
        self.threshold = threshold
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """With `groups`, patient ids or the name of their column, whole patients are sampled."""
        check_number("n_estimators", self.n_estimators, 1, 100_000, whole=True)
        check_number("min_cases", self.min_cases, 1)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, 1)
        X, patients = split_groups(X, groups)
        values, classes = self._learn_table(X, y)
        self.place_ = classes.positive(self.positive)
        self.positive_ = self.classes_.tolist()[self.place_]
        varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        self.used_ = np.flatnonzero(varies) if varies.any() else np.array([0])
        # Two levels are cut like a number, which is the same test and quicker.
        columns = [self.encoder_.columns[place] for place in self.used_]
        columns = [replace(c, kind="ordered") if len(c.levels) == 2 else c for c in columns]
        self.paired_ = self.used_[[len(column.levels) == 2 for column in columns]]

        ids = [] if patients is None else [patients]
        order = np.argsort(content_codes([*values[self.used_], classes.codes, *ids]))
        values, codes = values[self.used_].take(order, axis=1), classes.codes[order]
        data = prepare(columns, values, codes, len(self.classes_))
        seeds = np.random.default_rng(self.random_state).integers(
            2**64, size=self.n_estimators, dtype=np.uint64
        )
        patients = np.arange(len(order)) if patients is None else patients[order]
        self.max_features_ = _how_many(self.max_features, len(columns))
        self.woods_, unseen = plant(
            data, float(self.min_cases), self.max_features_, patients, seeds
        )

        votes, voters = self.woods_.votes(values, unseen)[0], unseen.sum(axis=0)
        self.oob_votes_ = pd.DataFrame(votes[np.argsort(order)], as_frame(X).index, self.classes_)
        wrong = (self.decide(votes / voters.clip(1)[:, None]) != codes)[voters > 0]
        self.oob_error_ = float(wrong.mean()) if len(wrong) else np.nan
        self.__dict__.pop("importances_", None)
        if self.importance:
            losses = np.zeros(self.n_features_in_)
            losses[self.used_] = self.woods_.losses(data, unseen, seeds).sum(axis=0) / max(
                voters.sum(), 1
            )
            ranking = pd.Series(losses, as_frame(X).columns, name="importance")
            self.importances_ = ranking.sort_values(ascending=False, kind="stable")
        return self

    def _summed(self, X: Any) -> np.ndarray:
        return self._by_parts(X, lambda values: self._votes(values)[0], 40 * self.n_estimators)

    def _votes(self, values: np.ndarray, apart: bool = False) -> np.ndarray:
        values[self.paired_] = np.where(values[self.paired_] < 0, np.nan, values[self.paired_])
        return self.woods_.votes(values[self.used_], apart=apart)

    def votes(self, X: Any) -> pd.DataFrame:
        """The trees that vote for each class."""
        return pd.DataFrame(self._summed(X), as_frame(X).index, self.classes_)

    def running_shares(self, X: Any) -> np.ndarray:
        """Trees × rows × classes: what `predict_proba` would be with 1, 2, 3 and more trees."""
        votes = self._votes(self._encode(X), apart=True)
        return votes.cumsum(axis=0, out=votes) / np.arange(1, len(votes) + 1)[:, None, None]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the votes."""
        return (self._summed(X) / (len(self.woods_.roots) - 1)).clip(0, 1)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The place in `classes_` of each row's class."""
        if self.threshold is None:
            return super().decide(probabilities)
        others = np.where(np.arange(len(self.classes_)) == self.place_, -1, probabilities)
        called = probabilities[:, self.place_] >= self.threshold - 1e-9
        return np.where(called, self.place_, most_probable(others, self.precedence_))


def _how_many(wanted: Any, size: int) -> int:
    if wanted == "sqrt":
        return int(np.sqrt(size))
    if isinstance(wanted, Integral) and int(wanted) >= 1:
        return min(int(wanted), size)
    if isinstance(wanted, float) and 0 < wanted <= 1:
        return max(int(wanted * size), 1)
    raise ValueError(
        f'max_features is "sqrt", a count, or a share up to 1.0, not {listed([wanted])}.'
    )
