"""Whether predicted risks can be taken at their word, and how to correct them if not."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation import metrics
from toolkit.evaluation.analyses import held_out_classes
from toolkit.evaluation.result import Evaluation
from toolkit.tables.binning import quantile_cuts
from toolkit.tables.checks import as_frame
from toolkit.tables.estimators import columns_used_by, positive_class_of
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import is_simulated, listed, mark_simulated


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Result):
    """What `calibration` found.

    Parameters
    ----------
    metrics : DataFrame
        The "slope", the "intercept" and the "brier" score, each with its 95% interval.
    table : DataFrame
        The observed rate with its interval against the expected rate, in each tenth of the risks.
    curve : DataFrame
        The observed against the expected rate, smoothed by lowess.

    Examples
    --------
    >>> from toolkit.evaluation import evaluate_risks
    >>> result = evaluate_risks([0.2] * 5 + [0.6] * 5, [1, 0, 0, 0, 0, 1, 1, 1, 1, 0])
    >>> calibration(result).table[["expected_rate", "observed_rate"]]
       expected_rate  observed_rate
    0            0.2            0.2
    1            0.6            0.8
    """

    metrics: pd.DataFrame
    table: pd.DataFrame
    curve: pd.DataFrame

    _chart = "calibration"

    def _parts(self) -> list[str | pd.DataFrame]:
        explanation = (
            "The slope should be 1: below it, the risks are too extreme. The intercept should be "
            "0: below it, they are too high."
        )
        return [explanation, self.metrics]


def calibration(result: Evaluation) -> Calibration:
    """Compare the predicted risks with the rates that were observed.

    The slope is that of a logistic regression of the outcome on the log odds of the risks. The
    intercept is that of the same regression with its slope held at 1. A risk of 0 or 1 is moved in
    by half a patient, to have log odds. The slope is NaN if the risks are all alike, or separate
    the classes perfectly.

    Parameters
    ----------
    result : Evaluation
        Held-out risks, as returned by `evaluate`, `evaluate_fitted` or `evaluate_risks`.

    Returns
    -------
    Calibration
        The slope, the intercept, the Brier score and the calibration curve.

    References
    ----------
    Van Calster and others, BMC Medicine 17:230, 2019.

    Examples
    --------
    A logistic regression on two variables has a slope near 1 and an intercept near 0.

    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu()  # simulated
    >>> result = evaluation.evaluate(evaluation.logistic_regression(), icu.X[["gcs", "age"]], icu.y)
    >>> calibration(result).metrics["value"][["slope", "intercept"]].round(1).abs().to_dict()
    {'slope': 1.1, 'intercept': 0.0}
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess  # it takes a second to import

    estimates, table = calibration_by_tenths(result)
    held_out = held_out_classes(result, needs_risks=True)
    risks = held_out.scores[0]
    grid = np.linspace(*np.quantile(risks, [0.01, 0.99]))
    with np.errstate(all="ignore"):  # tied risks leave lowess no neighbourhood
        smoothed = lowess(held_out.truth.astype(float), risks, it=0, xvals=grid).clip(0, 1)
    curve = pd.DataFrame({"expected_rate": grid, "observed_rate": smoothed}).dropna()
    return Calibration(estimates, table, curve)


def calibration_estimates(result: Evaluation) -> pd.DataFrame:
    """Give the `metrics` of `calibration` alone."""
    held_out = held_out_classes(result, needs_risks=True)
    estimates = metrics.calibration_metrics(held_out.scores, held_out.truth, held_out.sample)
    return metrics.frame(estimates)


def calibration_by_tenths(result: Evaluation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the `metrics` and the `table` of `calibration`, without its slower smooth curve."""
    held_out = held_out_classes(result, needs_risks=True)
    is_case = held_out.truth
    risks = held_out.scores[0]
    tenths = np.searchsorted(quantile_cuts(risks, 10), risks)
    rows = []
    for tenth in np.unique(tenths):
        observed = metrics.proportion(is_case[None], held_out.sample, tenths == tenth)
        rows.append((risks[tenths == tenth].mean(), *observed))
    table = pd.DataFrame(rows, columns=["expected_rate", "observed_rate", "low", "high"])
    return calibration_estimates(result), mark_simulated(table, result.predictions)


def recalibrate(
    model: BaseEstimator, X: TableLike, y: ColumnLike, *, slope: bool = True
) -> "RecalibratedClassifier":
    """Update a fitted model's risks for another hospital, or a later period.

    The new log odds are an intercept plus a slope times the old ones, fitted by logistic
    regression on the new patients. The order of the patients, and so the AUC, stays as it was.

    Parameters
    ----------
    model : fitted classifier
        A model of two classes that gives probabilities. It is copied, and not changed.
    X : DataFrame or array of shape (n_rows, n_columns)
        New patients, who must not be those that the model was fitted on.
    y : array-like of shape (n_rows,)
        Their outcomes.
    slope : bool, default=True
        Whether to fit the slope too. With False it stays 1, which is safer with few events.

    Returns
    -------
    RecalibratedClassifier
        A fitted model with `intercept_` and `slope_`, which `io.save_model` can save. `evaluate`
        cross-validates the update alone.

    Examples
    --------
    A model that was fitted where few die is used where many do.

    >>> from toolkit import datasets, evaluation
    >>> icu = datasets.make_icu(2000)  # simulated
    >>> X, died = icu.X[["gcs", "age"]], icu.y == "died"
    >>> model = evaluation.logistic_regression().fit(X[:1000], died[:1000])
    >>> sicker = (died | (X.index.to_numpy() > X.index[1700]))[1000:]
    >>> X_new, y_new = X[1000:][sicker], died[1000:][sicker]
    >>> updated = recalibrate(model, X_new, y_new)
    >>> [round(float(each.predict_proba(X_new)[:, 1].mean()), 2) for each in (model, updated)]
    [0.27, 0.5]
    >>> round(float(y_new.mean()), 2)
    0.5
    """
    check_is_fitted(model)
    if not hasattr(model, "predict_proba") or len(model.classes_) != 2:
        raise ValueError("Only a classifier of two classes that gives probabilities has a risk.")
    updated = RecalibratedClassifier(slope)
    updated.estimator_ = deepcopy(model)
    return updated.fit(X, y)


class RecalibratedClassifier(ClassifierMixin, BaseEstimator):
    """A fitted model whose log odds pass through a straight line. `recalibrate` makes one."""

    estimator_: Any

    def __init__(self, slope: bool = True) -> None:
        self.slope = slope

    def __sklearn_clone__(self) -> Self:
        """A clone keeps the fitted model, and forgets only the line."""
        twin = type(self)(self.slope)
        twin.estimator_ = self.estimator_
        return twin

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Fit the line to new patients."""
        outcomes = one_a_row("y", y, as_frame(X))
        classes = Classes.learn(outcomes, as_frame(X))
        self.classes_ = self.estimator_.classes_
        labels = self.classes_.tolist()
        if set(classes.labels.tolist()) != set(labels):
            raise ValueError(
                f"The model knows the classes {listed(labels)}, and these patients have "
                f"{listed(classes.labels)}. Spell them alike, or leave those rows out."
            )
        named = positive_class_of(self.estimator_)
        self.positive_class_ = classes.labels.tolist()[classes.positive(named)]
        self.n_rows_ = len(outcomes)
        self.simulated_ = is_simulated(X) or is_simulated(self.estimator_)

        logits = self._logits(X)
        is_case = (outcomes == self.positive_class_).to_numpy(bool)
        if self.slope and np.ptp(logits) > 0:
            self.intercept_, self.slope_ = metrics.fit_line(logits, is_case)
        else:
            self.intercept_, self.slope_ = metrics.fit_intercept(logits, is_case), 1.0
        if not self.slope_ > 0:
            raise ValueError(
                "No slope can be fitted, since the model's risks separate these patients perfectly "
                "or point the wrong way. Use more patients, or pass slope=False."
            )
        return self

    @property
    def used_columns_(self) -> list[Any]:
        """The names of the columns that new rows need."""
        return columns_used_by(self.estimator_, getattr(self.estimator_, "feature_names_in_", []))

    @property
    def _positive_index(self) -> int:
        return self.classes_.tolist().index(self.positive_class_)

    def _logits(self, X: TableLike) -> np.ndarray:
        risks = self.estimator_.predict_proba(X)[:, self._positive_index]
        return metrics.logits_of(risks, self.n_rows_)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Give each row's updated probability of each class."""
        risks = special.expit(self.intercept_ + self.slope_ * self._logits(X))
        return np.where(np.arange(2) == self._positive_index, risks[:, None], 1 - risks[:, None])

    def predict(self, X: TableLike) -> np.ndarray:
        """Give each row's more probable class."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
