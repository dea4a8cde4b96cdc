"""WOWA as a classifier: a score, a logistic curve and a threshold."""

import re
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation.learning import Genetic
from toolkit.aggregation.model import WOWAModel
from toolkit.aggregation.operators import ByVariable
from toolkit.tables.checks import check_number, warn
from toolkit.tables.coordinates import filled
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.flags import plain
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import counted, listed, percent


class WOWAClassifier(WOWAModel, TableClassifier):
    """Classifier for two classes that predicts from a WOWA score of the patient's answers.

    Each variable is scaled from 0 to 1 so that it rises with the risk, and passes through its
    reliability curve. `wowa` combines these values into a score, and a logistic curve turns the
    score into a probability.

    A missing value is dropped, and the other importances are rescaled. If under half of the
    importance is answered, the probability is shrunk toward the prevalence in training. A patient
    with no answers has no score, and gets that prevalence, with a warning.

    Labels match in any letter case. Ordered categories keep their order, as do never, rarely,
    sometimes, often and always, and an unknown label among them is an error in training. Other
    levels are ordered by their risk in training. An unseen level is treated as missing, with a
    warning.

    Parameters
    ----------
    importance : list, dict or callable, default=None
        The expert's importance of each variable, as in `wowa`. By default, all are equal. A
        variable with no importance is not used. A function of X and y, such as
        `relevance.consensus_importance`, is called on the training rows alone.
    curves : str, list or dict, default=None
        The expert's reliability curve for each variable, as in `wowa`. By default, all are even.
    weights : list, default=None
        The expert's rank weights, from the largest value down. By default, all are equal.
    directions : list or dict, default=None
        For each variable, 1 if the risk rises with it and -1 if it falls, or the riskier of its two
        levels. By default, this is the sign of its rank correlation with the outcome.
    ranges : list or dict, default=None
        For each variable, the low and high numbers that are the ends of its scale. Levels count
        from 1. By default, the ends are the first and last level, or the 1st and 99th centile
        unless those are far outliers.
    learner : {"optimiser", "genetic"}, Genetic or None, default="optimiser"
        "optimiser" learns the importances, the curves and the orness. The genetic algorithm learns
        only the importances. None keeps the expert's weights.
    shrinkage : float, default=2.0
        How strongly the learned weights are pulled toward the expert's. 0 uses the data alone.
    calibrate : bool, default=True
        Whether to cross-validate in five folds, to correct probabilities that are too extreme and
        to set the threshold on held-out patients. It does not change the order of the scores.
    threshold : float, default=0.5
        A patient with at least this probability is classified as positive.
    sensitivity : float, default=None
        If given, the threshold is chosen to reach this sensitivity on new patients.
    positive : label, default=None
        The class that a high score indicates. By default, it is the class that the `directions`
        point to. Without them it is 1, True or yes for such an outcome, and else the rarer class.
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
    positive_ : label
        The positive class.
    threshold_, cut_ : float
        The probability, and the score, from which a patient is classified as positive.
    loss_ : float
        The loss that the learner reached, per patient.
    history_ : DataFrame or None
        The "best" and the "mean" loss of each generation of the genetic algorithm.

    Examples
    --------
    >>> from toolkit.datasets import apnea_expert, make_apnea
    >>> clinic = make_apnea()  # simulated
    >>> model = WOWAClassifier(**apnea_expert(), positive="apnea", learner=None)
    >>> model = model.fit(clinic.X, clinic.y)
    >>> explanation = model.explain({"neck": 46, "snoring": "Always", "pauses": "often"})
    >>> explanation.prediction
    'apnea'
    >>> explanation.table.head(3).round(2)
             answer  value  weight  points  share
    neck         46   0.92    0.34    0.31   0.36
    snoring  Always   1.00    0.29    0.29   0.34
    pauses    often   0.70    0.37    0.26   0.30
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
        threshold: float = 0.5,
        sensitivity: float | None = None,
        positive: Hashable = None,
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
        self.threshold = threshold
        self.sensitivity = sensitivity
        self.positive = positive
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Learn the scales, the weights and the threshold.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers: numbers, labels or missing values.
        y : Series or array
            The class of each patient.

        Returns
        -------
        WOWAClassifier
            This model, fitted.
        """
        check_number("threshold", self.threshold, 0, 1)
        _, classes = self._learn_table(X, y)
        if len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported, and the outcome has "
                f"{listed(self.classes_)}. Merge them into two, or use WOWARegressor on a grade."
            )
        self.place_ = classes.positive(self.positive)  # the positive class's index in `classes_`
        target = (classes.codes == self.place_).astype(float)
        log_odds = self._fit_wowa(X, y, target, binary=True)
        self.positive_class_ = self.positive_  # The directions may have decided it.

        self.threshold_ = float(self.threshold)
        if self.sensitivity is not None:
            self._warn_if_positive_sounds_negative()
            of_positives = log_odds[(classes.codes == self.place_) & ~np.isnan(log_odds)]
            self.threshold_ = _threshold_for_sensitivity(expit(of_positives), self.sensitivity)
        line = self.fit_.line
        self.cut_ = float((logit(self.threshold_) - line.intercept) / line.slope)
        return self

    @property
    def positive_(self) -> Hashable:
        """The class that a high score indicates."""
        return self.classes_.tolist()[self.place_]

    def _orient_target(
        self, numbers: np.ndarray, target: np.ndarray, directions: np.ndarray
    ) -> np.ndarray:
        """Unless the user named it, the positive class is the one that the directions point to."""
        if self.positive is not None or np.isnan(directions).all():
            return target
        ranks = pd.DataFrame(numbers).rank(pct=True)
        covariances = (target - target.mean()) @ filled((ranks - ranks.mean()).to_numpy())
        if np.nansum(covariances * directions) >= 0:
            return target
        self.place_ = 1 - self.place_
        return 1 - target

    def _warn_if_positive_sounds_negative(self) -> None:
        if self.positive is None and re.match(r"(0|false|no|non?_.*)$", plain(self.positive_)):
            warn(
                f"The sensitivity is for finding {self.positive_!r}, taken as the positive class. "
                "If you meant the other, name it as positive=."
            )

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            The patients' answers.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        risks = expit(self._linear_predictor(X, average=logit(self.usual_)))
        if self.place_ == 1:
            return np.column_stack([1 - risks, risks])
        return np.column_stack([risks, 1 - risks])

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Classify as positive each row whose probability is at least `threshold_`.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, 2)
            The output of `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index of each row's class in `classes_`.
        """
        is_positive = probabilities[:, self.place_] >= self.threshold_ - 1e-12
        return np.where(is_positive, self.place_, 1 - self.place_)

    def _describe_prediction(self, patient: Any) -> tuple[Any, str]:
        probabilities = self.predict_proba(patient)
        label = self.classes_.tolist()[self.decide(probabilities)[0]]
        risk = percent(probabilities[0, self.place_])
        threshold = percent(self.threshold_)
        return label, f"{label} (probability of {self.positive_} {risk}, threshold {threshold})"


def _threshold_for_sensitivity(risks: np.ndarray, sensitivity: float) -> float:
    """Choose a threshold from the risks of n positive patients.

    A new positive patient is equally likely to fall in any of the n + 1 intervals that they define,
    so the k-th lowest risk has an expected sensitivity of 1 − k / (n + 1).
    """
    check_number("sensitivity", sensitivity, 0.01, 1)
    n = len(risks)
    k = int((n + 1) * (1 - sensitivity) + 1e-9)
    if k == 0:
        warn(
            f"A sensitivity of {sensitivity:.0%} cannot be assured with "
            f"{counted(n, 'positive patient')}. The threshold finds all of them, which gives an "
            f"expected sensitivity of {n / (n + 1):.1%}."
        )
    return float(np.sort(risks)[np.clip(k, 1, n) - 1])
