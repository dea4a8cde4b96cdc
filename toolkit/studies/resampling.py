"""A model that trains on only some of its rows, so that its test rows are left as they are."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from toolkit.evaluation.folds import numbered
from toolkit.tables.encoding import Encoder
from toolkit.tables.estimators import positive_class_of


class TrainedOnPart(BaseEstimator):
    """`keep(y)` says which rows to train on."""

    def __init__(self, estimator: Any, keep: Callable[[pd.Series], np.ndarray]) -> None:
        self.estimator = estimator
        self.keep = keep

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def fit(self, X: Any, y: pd.Series) -> Self:
        order = np.argsort(numbered(Encoder.learn(X)[1], pd.factorize(y, sort=True)[0]))
        rows = np.empty(len(y), dtype=bool)
        rows[order] = self.keep(y.iloc[order])  # so that the file's order cannot sway a draw
        self.estimator_ = clone(self.estimator).fit(X[rows], y[rows])
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def positive_class_(self) -> Any:
        return positive_class_of(self.estimator_)

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)


def equal_classes(y: pd.Series, random_state: int | None) -> np.ndarray:
    """As many rows of each class as the rarest has, at random."""
    codes = pd.factorize(y)[0]
    turn = pd.Series(np.random.default_rng(random_state).random(len(y))).groupby(codes).rank()
    return (turn <= np.bincount(codes).min()).to_numpy()
