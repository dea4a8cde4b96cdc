"""Flattening as part of a model, so that it is chosen and validated with the rest."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from toolkit.flattening.flatten import Flattening, split_table
from toolkit.flattening.patients import Patients
from toolkit.tables.checks import as_frame, check_columns
from toolkit.tables.leaks import LeakWarning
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

    def fit(self, X: Any, y: Any) -> Self:
        self.flattening_ = Flattening(self.method, self.column, self.columns, self.random_state)
        features, patients = self._split(X)
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        self.scale_ = self.flattening_.learn_scale(features)
        flat = self.flattening_.apply(features, patients, self.scale_)
        if self.method == "all":
            labels = labels.iloc[patients.codes]
        classes = Classes.learn(labels, flat)
        self.classes_, self.precedence_ = classes.labels, classes.precedence
        self.estimator_ = clone(self.estimator).fit(flat, labels)
        self.n_features_in_, self.features_ = as_frame(X).shape[1], features.columns
        self.seen_ = _fingerprints(patients)
        return self

    def _predict_patients(self, X: Any) -> tuple[Patients, np.ndarray]:
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) and as_frame(X).shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {as_frame(X).shape[1]} features, but FlattenedClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        features, patients = self._split(X)
        check_columns(features, *self.features_)
        flat = self.flattening_.apply(features.loc[:, self.features_], patients, self.scale_)
        probabilities = class_probabilities(self.estimator_, flat, self.classes_)
        return patients, patients.mean(probabilities) if self.method == "all" else probabilities

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, its patient's probabilities."""
        patients, probabilities = self._predict_patients(X)
        return probabilities[patients.codes]

    def predict(self, X: Any) -> np.ndarray:
        """For each row, its patient's likeliest class."""
        probabilities = self.predict_proba(X)
        return self.classes_[most_probable(probabilities, self.precedence_)]

    def predict_patients(self, X: Any) -> pd.Series:
        """Each patient's likeliest class, indexed by patient."""
        patients, probabilities = self._predict_patients(X)
        return pd.Series(
            self.classes_[most_probable(probabilities, self.precedence_)], patients.ids
        )

    def score(self, X: Any, y: Any) -> float:
        """The share of patients, not of rows, that are classified right."""
        predicted, (_, patients) = self.predict_patients(X), self._split(X)
        if n_seen := np.isin(_fingerprints(patients), self.seen_).sum():
            warnings.warn(
                f"{n_seen} of these {len(patients.ids)} patients also had rows in training, which "
                f"flatters the score. Use cv=evaluation.PatientFolds(by={self.by!r}).",
                LeakWarning,
                stacklevel=2,
            )
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        return float(np.mean(predicted.to_numpy() == labels.to_numpy()))


def _fingerprints(patients: Patients) -> np.ndarray:
    return pd.util.hash_pandas_object(patients.ids).to_numpy()
