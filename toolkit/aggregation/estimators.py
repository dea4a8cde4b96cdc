"""WOWA as a classifier and as a regressor."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.aggregation.model import WOWAModel
from toolkit.tables.checks import as_frame, check_number, warn
from toolkit.tables.coordinates import filled
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.flags import plain
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import numeric_outcome
from toolkit.tables.wording import listed, percent


class WOWAClassifier(WOWAModel, TableClassifier):
    """A WOWA score of a raw table, turned into the probability of one of two classes.

    Each variable is put on 0 to 1, rising with the risk, and goes through its reliability curve.
    A gap is dropped and the other importances are rescaled. With under half of the importance
    answered, the probability is drawn toward the training patients' share. A patient with no
    answers has no score, and gets that share with a warning.

    Labels match in any letter case. Ordered categories keep their order, as do never, rarely,
    sometimes, often and always, and an unknown label among them is an error. Other levels are
    ordered by their risk in training, and an unseen one is a gap.

    Parameters
    ----------
    importance, curves, weights : the expert's, as in `wowa`. By default, all are even.
        A variable of no importance is not used. `importance` may also be a function of X and y,
        such as `relevance.consensus_importance`, which is then called on the training rows alone.
    directions : by variable, 1 or -1 for whether the risk rises with it, or the riskier of two
        levels. By default, the sign of its rank correlation with the outcome.
    ranges : by variable, the low and high that become 0 and 1. Levels count from 1. By default,
        the first and last level, or the 1st and 99th centile, short of any far outliers.
    learner : "optimiser" learns the importances, the curves and the orness. "genetic", or a
        `Genetic`, learns the importances. None keeps the expert's weights.
    shrinkage : how firmly learning is held to the expert's weights. 0 trusts the data alone.
    calibrate : refit in five folds, to temper the probabilities and to set the threshold on
        patients that were held out. It does not change how patients rank.
    threshold, sensitivity : call the positive class from this probability, or from the one that
        will find this share of it
    positive : the class that a high score points to. By default, the one that the `directions`
        point to, or with none, the rarer.

    Attributes
    ----------
    importance_, curves_, weights_, directions_ : what is in use
    positive_, threshold_, cut_ : the class, and the probability and the score that call it
    loss_, history_ : what the learner reached, for each patient, and the genetic one's progress

    Examples
    --------
    >>> from toolkit.datasets import apnea_expert, make_apnea
    >>> data = make_apnea()
    >>> model = WOWAClassifier(**apnea_expert(), positive="apnea", learner=None).fit(data.X, data.y)
    >>> model.explain({"neck": 46, "snoring": "Always", "pauses": "often"}).prediction
    'apnea'
    """

    def __init__(
        self,
        importance: Any = None,
        curves: Any = None,
        weights: Any = None,
        *,
        directions: Any = None,
        ranges: Any = None,
        learner: Any = "optimiser",
        shrinkage: float = 2.0,
        calibrate: bool = True,
        threshold: float = 0.5,
        sensitivity: float | None = None,
        positive: Any = None,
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

    def fit(self, X: Any, y: Any) -> Self:
        check_number("threshold", self.threshold, 0, 1)
        _, classes = self._learn_table(X, y)
        if len(self.classes_) > 2:
            raise ValueError(
                "Only binary classification is supported, and the outcome has "
                f"{listed(self.classes_)}. Merge them into two, or use WOWARegressor on a grade."
            )
        self.place_ = classes.positive(self.positive)
        held_out = self._learn(X, y, 1.0 * (classes.codes == self.place_), binary=True)
        held_out, name = held_out[classes.codes == self.place_], plain(self.positive_)
        if self.positive is None and self.sensitivity and re.match(r"(0|false|no|non?_.*)$", name):
            warn(
                f"The sensitivity is for finding {self.positive_!r}, the rarer class. "
                "If you meant the other, name it as positive=."
            )
        self.threshold_ = float(self.threshold)
        if self.sensitivity is not None:
            self.threshold_ = _finding(expit(held_out[~np.isnan(held_out)]), self.sensitivity)
        self.cut_ = float(
            (logit(self.threshold_) - self.fit_.line.intercept) / self.fit_.line.slope
        )
        return self

    @property
    def positive_(self) -> Any:
        return self.classes_.tolist()[self.place_]

    def _aim(self, numbers: np.ndarray, target: np.ndarray, turns: np.ndarray) -> np.ndarray:
        if self.positive is not None or np.isnan(turns).all():
            return target
        ranks = pd.DataFrame(numbers).rank(pct=True)
        trend = np.nansum(
            (target - target.mean()) @ filled((ranks - ranks.mean()).to_numpy()) * turns
        )
        self.place_ = self.place_ if trend >= 0 else 1 - self.place_
        return target if trend >= 0 else 1 - target

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        risk = expit(self._along_the_line(X, logit(self.usual_)))
        return np.c_[1 - risk, risk] if self.place_ else np.c_[risk, 1 - risk]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """A probability at the threshold calls the positive class."""
        called = probabilities[:, self.place_] >= self.threshold_ - 1e-12
        return np.where(called, self.place_, 1 - self.place_)

    def _outcome(self, row: Any) -> tuple[Any, str]:
        probabilities = self.predict_proba(row)
        called = self.classes_.tolist()[self.decide(probabilities)[0]]
        risk, threshold = percent(probabilities[0, self.place_]), percent(self.threshold_)
        return called, f"{called} (chance of {self.positive_} {risk}, called from {threshold})"


def _finding(risks: np.ndarray, sensitivity: float) -> float:
    """A new case is as likely to fall in any of the n + 1 spaces among n old ones."""
    check_number("sensitivity", sensitivity, 0.01, 1)
    spared = int((len(risks) + 1) * (1 - sensitivity) + 1e-9)
    if not spared:
        warn(
            f"{len(risks)} positive patients cannot vouch for a sensitivity of {sensitivity:.0%}. "
            f"The threshold finds them all, which promises {len(risks) / (len(risks) + 1):.1%}."
        )
    return float(np.sort(risks)[np.clip(spared, 1, len(risks)) - 1])


class WOWARegressor(RegressorMixin, WOWAModel):
    """A WOWA score of a raw table, turned by a straight line into a number such as the AHI.

    Predictions stay within the training range. All else is as in `WOWAClassifier`.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()
    >>> WOWARegressor().fit(data.X, data.frame["ahi"]).score(data.X, data.frame["ahi"]) > 0.3
    True
    """

    def __init__(
        self,
        importance: Any = None,
        curves: Any = None,
        weights: Any = None,
        *,
        directions: Any = None,
        ranges: Any = None,
        learner: Any = "optimiser",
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

    def fit(self, X: Any, y: Any) -> Self:
        numbers, values = numeric_outcome(y, as_frame(X)), self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, numbers)
        self.unit_, self.limits_ = numbers.std() / 2 or 1, (numbers.min(), numbers.max())
        self._learn(X, y, numbers / self.unit_, binary=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (self._along_the_line(X, self.usual_) * self.unit_).clip(*self.limits_)

    def _outcome(self, row: Any) -> tuple[Any, str]:
        number = float(self.predict(row)[0])
        return number, f"predicts {number:.3g}"
