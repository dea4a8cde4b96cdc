"""Flattening as part of a model, so that it is chosen and validated with the rest."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from toolkit.flattening.flatten import Flattening, split_table
from toolkit.flattening.patients import Patients
from toolkit.tables.checks import as_frame, check_columns, warn
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable, one_a_row


class FlattenedClassifier(ClassifierMixin, BaseEstimator):
    """Flattens each patient's rows, then classifies the patients.

    X holds the `by` column, and y has a label for each row. Every row gets its patient's
    prediction; with `method="all"`, that is the mean of the probabilities of the patient's rows.
    The other settings are `flatten`'s.

    Folds must keep patients whole. `evaluation.evaluate` sees to that by itself; give
    `GridSearchCV` `cv=evaluation.PatientFolds()`.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from toolkit import datasets, evaluation, trees
    >>> data = datasets.make_microcalcifications()
    >>> search = GridSearchCV(
    ...     FlattenedClassifier(trees.C45Classifier()),
    ...     {"method": ["mean", "random"]},
    ...     cv=evaluation.PatientFolds(by="patient"),
    ... )
    >>> search.fit(data.frame.drop(columns="diagnosis"), data.y).best_params_
    {'method': 'mean'}
    """

    def __init__(
        self,
        estimator: Any,
        by: Hashable = "patient",
        method: str = "mean",
        *,
        column: Hashable = None,
        columns: Sequence[Hashable] | str | None = None,
        time: Hashable = None,
        mixed_labels: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.by = by
        self.method = method
        self.column = column
        self.columns = columns
        self.time = time
        self.mixed_labels = mixed_labels
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan, tags.input_tags.string = inner.allow_nan, inner.string
        return tags

    def _split(self, X: Any) -> tuple[pd.DataFrame, Patients]:
        return split_table(X, self.by, None, self.time, None)[:2]

    def _choose(
        self, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> tuple[Flattening, Any]:
        """The flattening, and the columns of its table to use."""
        return Flattening(self.method, self.column, self.columns, self.random_state), slice(None)

    def fit(self, X: Any, y: Any) -> Self:
        features, patients = self._split(X)
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        self.flattening_, used = self._choose(features, patients, labels)
        self.scale_ = self.flattening_.learn_scale(features)
        flat = self.flattening_.apply(features, patients, self.scale_).loc[:, used]
        if self.flattening_.method == "all":
            labels = labels.iloc[patients.codes]
        classes = Classes.learn(labels, flat)
        self.classes_, self.precedence_ = classes.labels, classes.precedence
        self.estimator_ = clone(self.estimator).fit(flat, labels)
        self.n_features_in_ = as_frame(X).shape[1]
        self.flat_columns_, self.blank_ = flat.columns, features.isna().all()
        self.seen_ = _fingerprints(features, patients)
        return self

    def _flatten_new(self, X: Any) -> tuple[Patients, pd.DataFrame]:
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) and as_frame(X).shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {as_frame(X).shape[1]} features, but FlattenedClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        features, patients = self._split(X)
        check_columns(features, *self.blank_.index)
        features = features.loc[:, self.blank_.index]
        new = _fingerprints(features, patients)
        new, seen = new.align(getattr(self, "seen_", new.iloc[:0]), join="inner")  # files hold none
        if n_split := (new != seen).sum():
            warn(
                f"{n_split} of these {len(patients.ids)} patients had other rows in training, "
                f"which flatters any score. Use cv=evaluation.PatientFolds(by={self.by!r})."
            )
        flat = self.flattening_.apply(features, patients, self.scale_)
        if (
            self.flattening_.method == "summary"
        ):  # a blank column does not show whether it is numbers or text
            blank = set(map(str, features.columns[features.isna().all() | self.blank_]))
            check_columns(
                flat, *(c for c in self.flat_columns_ if c.rsplit("_", 1)[0] not in blank)
            )
        return patients, flat.reindex(columns=self.flat_columns_)

    def _probabilities(self, patients: Patients, flat: pd.DataFrame) -> np.ndarray:
        probabilities = class_probabilities(self.estimator_, flat, self.classes_)
        return patients.mean(probabilities) if self.flattening_.method == "all" else probabilities

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, its patient's probabilities."""
        patients, flat = self._flatten_new(X)
        return self._probabilities(patients, flat)[patients.codes]

    def _classify(self, X: Any) -> tuple[Patients, np.ndarray]:
        patients, flat = self._flatten_new(X)
        if self.flattening_.method != "all":
            return patients, np.asarray(self.estimator_.predict(flat))
        decide = getattr(self.estimator_, "decide", lambda p: most_probable(p, self.precedence_))
        return patients, self.classes_[decide(self._probabilities(patients, flat))]

    def predict(self, X: Any) -> np.ndarray:
        """For each row, its patient's class."""
        patients, predicted = self._classify(X)
        return predicted[patients.codes]

    def predict_patients(self, X: Any) -> pd.Series:
        """Each patient's class, indexed by patient."""
        patients, predicted = self._classify(X)
        return pd.Series(predicted, patients.ids)

    def score(self, X: Any, y: Any) -> float:
        """The share of patients, not of rows, that are classified right."""
        patients, predicted = self._classify(X)
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        return float(np.mean(predicted == labels.to_numpy()))


def _fingerprints(features: pd.DataFrame, patients: Patients) -> pd.Series:
    """A hash of each patient's rows, indexed by a hash of their id."""
    rows = pd.util.hash_pandas_object(features, index=False, categorize=False)
    sums = np.zeros(len(patients.ids), dtype=np.uint64)
    np.add.at(sums, patients.codes, rows.to_numpy())
    return pd.Series(sums, pd.util.hash_pandas_object(patients.ids).to_numpy())
