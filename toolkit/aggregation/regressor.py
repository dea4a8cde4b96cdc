"""WOWA as a regressor: a score, and a straight line from it to the outcome."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation.learning import Genetic
from toolkit.aggregation.model import WOWAModel
from toolkit.aggregation.operators import ByVariable
from toolkit.tables.checks import as_frame
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.thresholds import inward
from toolkit.tables.types import ColumnLike, TableLike


class WOWARegressor(RegressorMixin, WOWAModel):
    """Regressor that predicts a number, such as the AHI, by a straight line through a WOWA score.

    Predictions stay within the range of the training outcomes. `WOWAClassifier` describes how
    answers are read, and gives more detail on each parameter.

    Parameters
    ----------
    importance : list, dict or callable, default=None
        The expert's importance of each variable. By default, all are equal.
    curves : str, list or dict, default=None
        The expert's reliability curve for each variable. By default, all are even.
    weights : list, default=None
        The expert's rank weights, from the largest value down. By default, all are equal.
    directions : list or dict, default=None
        For each variable, 1 if the outcome rises with it and -1 if it falls. By default, learned.
    ranges : list or dict, default=None
        For each variable, the low and high ends of its scale. By default, learned.
    learner : {"optimiser", "genetic"}, Genetic or None, default="optimiser"
        How to learn the weights. None keeps the expert's.
    shrinkage : float, default=2.0
        How strongly the learned weights are pulled toward the expert's. 0 uses the data alone.
    calibrate : bool, default=True
        Whether to cross-validate in five folds, to correct predictions that are too extreme.
    random_state : int or None, default=0
        The seed of the genetic algorithm.

    Attributes
    ----------
    importance_, directions_ : Series
        The importance and the direction of each variable in use.
    curves_ : DataFrame
        The five weights of each variable's reliability curve.
    weights_ : ndarray
        The rank weights.
    loss_ : float
        The loss that the learner reached, per patient.
    history_ : DataFrame or None
        The "best" and the "mean" loss of each generation of the genetic algorithm.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> clinic = make_apnea()  # simulated
    >>> model = WOWARegressor().fit(clinic.X, clinic.frame["ahi"])
    >>> model.importance_.nlargest(2).index.tolist()  # the most important questions
    ['pauses', 'neck']
    """

    def __init__(
        self,
        importance: ByVariable | Callable[..., ByVariable] | None = None,
        curves: ByVariable | None = None,
        weights: ColumnLike | None = None,
        *,
        directions: ByVariable | None = None,
        ranges: ByVariable | None = None,
        learner: str | Genetic | None = "optimiser",
        shrinkage: float = 2.0,
        calibrate: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.importance = importance
        self.curves = curves
        self.weights = weights
        self.directions = directions
        self.ranges = ranges
        self.learner = learner
        self.shrinkage = shrinkage
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Learn the scales, the weights and the line.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers: numbers, labels or missing values.
        y : Series or array
            The numeric outcome of each patient.

        Returns
        -------
        WOWARegressor
            This model, fitted.
        """
        outcomes = numeric_outcome(y, as_frame(X))
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, outcomes)
        # In this unit the outcome varies about as much as log odds do, so `shrinkage` has about the
        # same effect as in the classifier.
        self.unit_ = outcomes.std() / 2 or 1
        self.limits_ = inward((outcomes.min(), outcomes.max()), outcomes)
        self._fit_wowa(X, y, outcomes / self.unit_, binary=False)
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the outcome.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the units of the outcome.
        """
        check_is_fitted(self)
        predicted = self._linear_predictor(X, average=self.usual_) * self.unit_
        return predicted.clip(*self.limits_)

    def _describe_prediction(self, patient: Any) -> tuple[Any, str]:
        number = float(self.predict(patient)[0])
        return number, f"predicts {number:.3g}"
