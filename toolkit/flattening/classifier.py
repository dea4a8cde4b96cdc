"""Flattening as part of a model, so that it is chosen and validated with the rest."""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from toolkit.flattening.flatten import SUMMARIES, Flattening, split_table
from toolkit.flattening.laboratory import check_column_units, unit_columns
from toolkit.flattening.patients import Patients
from toolkit.tables.checks import as_frame, check_columns, warn
from toolkit.tables.estimators import (
    ColumnsMixin,
    columns_used_by,
    positive_class_of,
    positive_label,
)
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import Classes, class_probabilities, most_probable, one_a_row
from toolkit.tables.types import ColumnLike, TableLike


class FlattenedClassifier(ClassifierMixin, ColumnsMixin, BaseEstimator):
    """Flatten each patient's rows, then classify the patients.

    Every row gets its patient's prediction. With `method="all"`, that is the mean of the
    probabilities of the patient's rows. To use only a window of time, give it the rows that
    `flatten(table, method="all", time=..., window=...)` keeps.

    Folds must keep a patient's rows together. `evaluation.evaluate` does so by itself, and
    `GridSearchCV` needs `cv=evaluation.PatientFolds()`.

    Parameters
    ----------
    estimator : classifier
        The model that is fitted to the flattened table.
    by : column name, default="patient"
        The column of X that holds the patient id.
    method : str, default="mean"
        One of `METHODS`, which `flatten` describes.
    column : column name, optional
        The column that "lowest" and "highest" go by.
    columns : list of column names or "reduced", optional
        The columns to keep. The default is all but the id and the time.
    time : column name, optional
        The column that puts a patient's rows in order.
    mixed_labels : class, "first", "last", "lowest" or "highest", optional
        The label of a patient whose rows have different ones, as in `flatten`.
    random_state : int or None, default=0
        The seed for "random" and for the choice among tied rows.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    flattening_ : Flattening
        The flattening that was used.
    flat_columns_ : Index
        The columns of the flattened table that the model sees.
    classes_ : ndarray
        The class labels, sorted.
    n_features_in_ : int
        The number of columns of X, including the id.

    Examples
    --------
    A search finds that the mean of a patient's rows predicts better than a random one.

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
        estimator: BaseEstimator,
        by: Hashable = "patient",
        method: str = "mean",
        *,
        column: Hashable = None,
        columns: Sequence[Hashable] | str | None = None,
        time: Hashable = None,
        mixed_labels: Hashable = None,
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

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Flatten the table, and fit the estimator to the result.

        Parameters
        ----------
        X : DataFrame or array
            Several rows for each patient, with the patient id.
        y : array-like
            A label for each row.

        Returns
        -------
        self
            The fitted model.
        """
        features, patients = self._split(X)
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        self.flattening_, used = self._choose(features, patients, labels)
        units = unit_columns(features, None, ignored=())
        check_column_units(features, units, self.flattening_.kept(features).columns)
        self.scale_ = self.flattening_.learn_scale(features)
        flat = self.flattening_.apply(features, patients, self.scale_).loc[:, used]
        if self.flattening_.method == "all":
            labels = labels.iloc[patients.codes]

        classes = Classes.learn(labels, flat)
        self.classes_ = classes.labels
        self.precedence_ = classes.precedence
        self.estimator_ = clone(self.estimator).fit(flat, labels)
        self.n_features_in_ = as_frame(X).shape[1]
        self.flat_columns_ = flat.columns
        self.blank_ = features.isna().all()
        self.positive_class_ = positive_label(classes, positive_class_of(self.estimator_))
        self._remember_columns(features)
        self.id_columns_ = [name for name in self.id_columns_ if name in self.used_columns_]
        self.seen_ = _fingerprints(features.loc[:, self._used], patients)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            Several rows for each patient, with the patient id.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            For each row, its patient's probabilities, in the order of `classes_`.
        """
        patients, flat = self._flatten_new(X)
        return self._probabilities(patients, flat)[patients.codes]

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the class of each row's patient.

        Parameters
        ----------
        X : DataFrame or array
            Several rows for each patient, with the patient id.

        Returns
        -------
        ndarray of shape (n_rows,)
            For each row, its patient's class.
        """
        patients, predicted = self._classify(X)
        return predicted[patients.codes]

    def predict_patients(self, X: TableLike) -> pd.Series:
        """Predict the class of each patient, once.

        Parameters
        ----------
        X : DataFrame or array
            Several rows for each patient, with the patient id.

        Returns
        -------
        Series
            The classes, indexed by patient.
        """
        patients, predicted = self._classify(X)
        return pd.Series(predicted, patients.ids)

    def score(self, X: TableLike, y: ColumnLike) -> float:
        """Compute the accuracy over patients, and not over rows.

        Parameters
        ----------
        X : DataFrame or array
            Several rows for each patient, with the patient id.
        y : array-like
            A label for each row.

        Returns
        -------
        float
            The proportion of patients who are classified correctly.
        """
        patients, predicted = self._classify(X)
        labels = patients.labels(one_a_row("y", y, as_frame(X)), self.mixed_labels)
        return float(np.mean(predicted == labels.to_numpy()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner.allow_nan
        tags.input_tags.string = inner.string
        return tags

    def _split(self, X: TableLike) -> tuple[pd.DataFrame, Patients]:
        features, patients, _ = split_table(X, self.by, None, self.time, None)
        return features, patients

    def _choose(
        self, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> tuple[Flattening, Any]:
        """Give the flattening and which of its columns to use. A subclass may search for them."""
        return Flattening(self.method, self.column, self.columns, self.random_state), slice(None)

    def _used_positions(self) -> list[int]:
        """The columns that the classifier's columns are made from, and those that choose a row."""
        names, flattening = self.encoder_.names, self.flattening_
        used = set(columns_used_by(self.estimator_, self.flat_columns_))
        if flattening.method == "summary":
            sources = {str(name).rsplit("_", 1)[0] for name in used}
            used = {name for name in names if str(name) in sources}
        elif flattening.method in ("medoid", "random"):
            used = set(flattening.kept(self.blank_.to_frame().T))
        elif flattening.method in ("lowest", "highest"):
            used.add(flattening.column)
        return [position for position, name in enumerate(names) if name in used]

    def _as_in_training(self, features: pd.DataFrame) -> pd.DataFrame:
        """Check new rows before they are flattened, which could hide a code such as -1."""
        check_columns(features, *self.used_columns_)
        # The choice among tied rows is seeded by all of their columns, where they are given.
        chooses_a_row = self.flattening_.method not in ("all", *SUMMARIES)
        kept = self.blank_.index if chooses_a_row else self.used_columns_
        features = features.loc[:, features.columns.isin(kept)].reindex(columns=self.blank_.index)
        self._check_table(features)
        for position in np.flatnonzero(self._used & self.encoder_.has_levels):
            column = self.encoder_.columns[position]
            features.isetitem(position, column.respell(features.iloc[:, position]))
        return features

    def _rows_were_checked(self) -> AbstractContextManager[None]:
        """A model from a file of version 1 leaves the warnings to its classifier."""
        return already_checked(self.training_summary_ is not None)

    def _flatten_new(self, X: TableLike) -> tuple[Patients, pd.DataFrame]:
        """Flatten new patients into the columns that the estimator was fitted to."""
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame) and as_frame(X).shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {as_frame(X).shape[1]} features, but FlattenedClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        features, patients = self._split(X)
        features = self._as_in_training(features)
        self._warn_of_split_patients(features.loc[:, self._used], patients)
        flat = self.flattening_.apply(features, patients, self.scale_)
        if self.flattening_.method == "summary":
            # A blank column does not show whether it holds numbers or text, so its summaries may
            # have other names than in training.
            blank = set(map(str, features.columns[features.isna().all() | self.blank_]))
            needed = [name for name in self.flat_columns_ if name.rsplit("_", 1)[0] not in blank]
            check_columns(flat, *needed)
        return patients, flat.reindex(columns=self.flat_columns_)

    def _warn_of_split_patients(self, features: pd.DataFrame, patients: Patients) -> None:
        if not hasattr(self, "seen_"):  # a saved model holds nothing about its training patients
            return
        new, seen = _fingerprints(features, patients).align(self.seen_, join="inner")
        n_split = (new != seen).sum()
        if n_split:
            warn(
                f"{n_split} of these {len(patients.ids)} patients had other rows in training, "
                f"which makes any score optimistic. Use cv=evaluation.PatientFolds(by={self.by!r})."
            )

    def _probabilities(self, patients: Patients, flat: pd.DataFrame) -> np.ndarray:
        with self._rows_were_checked():
            probabilities = class_probabilities(self.estimator_, flat, self.classes_)
        return patients.mean(probabilities) if self.flattening_.method == "all" else probabilities

    def _classify(self, X: TableLike) -> tuple[Patients, np.ndarray]:
        patients, flat = self._flatten_new(X)
        if self.flattening_.method != "all":
            with self._rows_were_checked():
                return patients, np.asarray(self.estimator_.predict(flat))
        probabilities = self._probabilities(patients, flat)
        if hasattr(self.estimator_, "decide"):  # it may weigh the costs of errors
            return patients, self.classes_[self.estimator_.decide(probabilities)]
        return patients, self.classes_[most_probable(probabilities, self.precedence_)]


def _fingerprints(features: pd.DataFrame, patients: Patients) -> pd.Series:
    """Give a hash of each patient's rows, indexed by a hash of their id."""
    features = features.assign(_row=1)  # a model may use no column at all
    rows = pd.util.hash_pandas_object(features, index=False, categorize=False)
    sums = np.zeros(len(patients.ids), dtype=np.uint64)
    np.add.at(sums, patients.codes, rows.to_numpy())
    return pd.Series(sums, pd.util.hash_pandas_object(patients.ids).to_numpy())
