"""A separate model for each group of patients."""

from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from toolkit.clustering.som import SOM
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.encoding import factorize
from toolkit.tables.estimators import (
    TableEstimator,
    columns_used_by,
    forget_id_columns,
    positive_class_of,
    positive_label,
)
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import Classes, class_probabilities, numeric_outcome, one_a_row
from toolkit.tables.types import ColumnLike, TableLike


class LocalModels(MetaEstimatorMixin, TableEstimator):
    """A classifier or regressor fitted separately to each cluster, or to each level of a column.

    A model of all patients is used for a group that is too small, has only one outcome or was not
    seen in training, and for a patient whose group is missing.

    Parameters
    ----------
    estimator : classifier or regressor
        The model to copy and fit for each group.
    by : column name or clusterer, default=None
        What defines the groups. By default, a Kohonen map is cut into 3 clusters. A clusterer needs
        a `predict` method. It is fitted with the models, so it never sees held-out patients.
    min_cases : int, default=50
        The minimum number of patients for a group to have its own model.

    Attributes
    ----------
    models_ : dict
        The model of each group that has its own.
    overall_ : estimator
        The model of all patients.
    clusterer_ : estimator or None
        The fitted clusterer, or None if `by` is a column.
    sizes_ : Series
        The number of training patients in each group.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()  # simulated
    >>> model = LocalModels(trees.C45Classifier(), by="admission_type").fit(icu.X, icu.y)
    >>> list(model.models_)
    ['planned surgery', 'emergency surgery', 'medical']
    """

    def __init__(
        self, estimator: BaseEstimator, by: Hashable | BaseEstimator = None, min_cases: int = 50
    ) -> None:
        self.estimator = estimator
        self.by = by
        self.min_cases = min_cases

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Find the groups, and fit their models and the overall model.

        Parameters
        ----------
        X : DataFrame or array
            The patients' variables.
        y : Series or array
            The outcome of each patient.

        Returns
        -------
        LocalModels
            This model, fitted.
        """
        check_number("min_cases", self.min_cases, 1, whole=True)
        frame = as_frame(X)
        outcomes = one_a_row("y", y, frame)
        self._learn_columns(X)
        if is_classifier(self):
            classes = Classes.learn(outcomes, frame)
            self.classes_ = classes.labels
        else:
            numeric_outcome(outcomes, frame)  # This refuses an outcome that is not numeric.
        self.overall_ = clone(self.estimator).fit(_select_rows(X, slice(None)), outcomes)
        if is_classifier(self):
            self.positive_class_ = positive_label(classes, positive_class_of(self.overall_))

        by = SOM(n_clusters=3) if self.by is None else self.by
        with already_checked():
            self.clusterer_ = clone(by).fit(X) if hasattr(by, "fit") else None
            codes, groups = self._groups(X)
            self.sizes_ = pd.Series(np.bincount(codes[codes >= 0], minlength=len(groups)), groups)
            self.models_ = {}
            for code in np.flatnonzero(self.sizes_ >= self.min_cases):
                rows = codes == code
                if outcomes[rows].nunique() > 1:
                    model = clone(self.estimator).fit(_select_rows(X, rows), outcomes[rows])
                    forget_id_columns(model)
                    self.models_[groups.tolist()[code]] = model
        return self

    def _used_positions(self) -> list[int]:
        names = self.encoder_.names
        used = (
            {self.by} if self.clusterer_ is None else set(columns_used_by(self.clusterer_, names))
        )
        for model in [self.overall_, *self.models_.values()]:
            used.update(columns_used_by(model, names))
        return [position for position, name in enumerate(names) if name in used]

    def _groups(self, X: Any) -> tuple[np.ndarray, pd.Index]:
        """Give each row's group as a code, which is -1 if it has none, and the groups' names."""
        if self.clusterer_ is None:
            frame = as_frame(X)
            check_columns(frame, self.by)
            column = self.encoder_.columns[self.encoder_.names.index(self.by)]
            return factorize(column.respell(frame[self.by]))
        labels = self.clusterer_.predict(X)
        return labels, pd.RangeIndex(labels.max() + 1)

    def _predict_by_group(self, X: Any, predict: Callable[[Any, Any], np.ndarray]) -> np.ndarray:
        """Predict with the overall model, then replace the rows of groups that have their own."""
        self._check_table(X)
        with already_checked():  # A group's model has seen only a part of the training table.
            predictions = np.array(predict(self.overall_, X))
            codes, groups = self._groups(X)
            for code, group in enumerate(groups.tolist()):
                if group in self.models_:
                    rows = codes == code
                    if rows.any():
                        predictions[rows] = predict(self.models_[group], _select_rows(X, rows))
        return predictions

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict each patient's outcome with the model of their group.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted classes or numbers.
        """
        return self._predict_by_group(X, lambda model, rows: model.predict(rows))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict each patient's class probabilities with the model of their group.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._predict_by_group(
            X, lambda model, rows: class_probabilities(model, rows, self.classes_)
        )

    def score(self, X: TableLike, y: ColumnLike) -> float:
        """Score the predictions against known outcomes.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.
        y : Series or array
            Their outcomes.

        Returns
        -------
        float
            The accuracy of a classifier, or the R² of a regressor.
        """
        predicted = self.predict(X)
        observed = one_a_row("y", y, as_frame(X)).to_numpy()
        if is_classifier(self):
            return float(np.mean(predicted == observed))
        return float(r2_score(observed, predicted))


def _select_rows(X: Any, rows: np.ndarray | slice) -> pd.DataFrame | np.ndarray:
    """Select rows as a DataFrame if X is one, and otherwise as an array."""
    return X[rows] if isinstance(X, pd.DataFrame) else as_frame(X).to_numpy()[rows]
