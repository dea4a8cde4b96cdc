"""A model for each kind of patient."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from toolkit.clustering.som import SOM
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.encoding import factorize
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import Classes, class_probabilities, numeric_outcome, one_a_row


class LocalModels(MetaEstimatorMixin, TableEstimator):
    """Fits a classifier or a regressor for each cluster, or each level of a column.

    A model of all patients serves groups that are small, unseen or missing, or of one class.

    Parameters
    ----------
    by : a column's name, or a clusterer with `predict`. By default, a map cut into 3 clusters.
        The clusterer is fitted with the models, so in a fold it never sees the held-out patients.
    min_cases : the least patients for a model of their own

    Attributes
    ----------
    models_ : the model of each group that has one
    overall_, clusterer_ : the model of all patients, and the fitted clusterer or None
    sizes_ : the training patients in each group

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> icu = datasets.make_icu()
    >>> list(LocalModels(trees.C45Classifier(), by="admission_type").fit(icu.X, icu.y).models_)
    ['planned surgery', 'emergency surgery', 'medical']
    """

    def __init__(self, estimator: Any, by: Any = None, min_cases: int = 50) -> None:
        self.estimator = estimator
        self.by = by
        self.min_cases = min_cases

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def fit(self, X: Any, y: Any) -> Self:
        check_number("min_cases", self.min_cases, 1, whole=True)
        frame = as_frame(X)
        y = one_a_row("y", y, frame)
        self._learn_columns(X)
        if is_classifier(self):
            self.classes_ = Classes.learn(y, frame).labels
        else:
            numeric_outcome(y, frame)
        self.overall_ = clone(self.estimator).fit(_rows(X, slice(None)), y)
        by, self.models_ = SOM(n_clusters=3) if self.by is None else self.by, {}
        with already_checked():
            self.clusterer_ = clone(by).fit(X) if hasattr(by, "fit") else None
            codes, levels = self._groups(X)
            self.sizes_ = pd.Series(np.bincount(codes + 1, None, len(levels) + 1)[1:], levels)
            for code in np.flatnonzero(self.sizes_ >= self.min_cases):
                if y[rows := codes == code].nunique() > 1:
                    model = clone(self.estimator).fit(_rows(X, rows), y[rows])
                    self.models_[levels.tolist()[code]] = model
        return self

    def _groups(self, X: Any) -> tuple[np.ndarray, pd.Index]:
        if self.clusterer_ is None:
            check_columns(as_frame(X), self.by)
            return factorize(as_frame(X)[self.by])
        labels = self.clusterer_.predict(X)
        return labels, pd.RangeIndex(labels.max() + 1)

    def _each(self, X: Any, call: Callable[[Any, Any], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        result, (codes, levels) = np.array(call(self.overall_, X)), self._groups(X)
        for code, level in enumerate(levels.tolist()):
            if level in self.models_ and (rows := codes == code).any():
                result[rows] = call(self.models_[level], _rows(X, rows))
        return result

    def predict(self, X: Any) -> np.ndarray:
        return self._each(X, lambda model, rows: model.predict(rows))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._each(X, lambda model, rows: class_probabilities(model, rows, self.classes_))

    def score(self, X: Any, y: Any) -> float:
        """The accuracy, or for a number, R²."""
        predicted, y = self.predict(X), one_a_row("y", y, as_frame(X)).to_numpy()
        return float(np.mean(predicted == y) if is_classifier(self) else r2_score(y, predicted))


def _rows(X: Any, rows: Any) -> Any:
    return X[rows] if isinstance(X, pd.DataFrame) else as_frame(X).to_numpy()[rows]
