"""Additive models: an intercept plus a smooth curve for each variable.

Hastie and Tibshirani, Generalized Additive Models (1990); Wood, Generalized Additive Models (2017).
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from toolkit.regression._curves import AdditiveFit, fit_curves
from toolkit.regression._risks import OneAgainstRest
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.encoding import Column
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.explanation import Explanation, answer_text, one_row
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import (
    has_usual_positive,
    numeric_outcome,
    positive_index,
    split_groups,
)
from toolkit.tables.types import ColumnLike, Groups, RowLike, TableLike
from toolkit.tables.wording import counted, listed, mark_simulated, percent

_Z = 1.959964  # standard errors to each side of a 95% band
_LARGEST_LOG_ODDS = 30  # beyond this, a risk would round to exactly 1
_MOST_EXPLAINED = 10


class _AdditiveModel(TableEstimator):
    """What the classifier and the regressor share: the curves, and how they are read."""

    directions: Mapping[Hashable, int] | None
    n_variables: int | None
    fit_: AdditiveFit

    def _fit_curves(
        self, values: np.ndarray, outcomes: np.ndarray, patients: np.ndarray | None, is_binary: bool
    ) -> AdditiveFit:
        if self.n_variables is not None:
            check_number("n_variables", self.n_variables, 1, whole=True)
        columns = self.encoder_.columns
        directions = directions_by_position(self.directions, columns, len(outcomes))
        return fit_curves(
            columns, values, outcomes, is_binary, directions, self.n_variables, patients
        )

    def _used_positions(self) -> list[int]:
        return [curve.term.position for curve in self.fit_.curves]

    @property
    def importances_(self) -> pd.Series:
        """Each variable's mean absolute effect on the training patients, the largest first."""
        check_is_fitted(self)
        names = pd.Index(self.used_columns_, name="variable", tupleize_cols=False)
        if "importances" not in self._cache:
            self._cache["importances"] = [curve.importance for curve in self.fit_.curves]
        importances = pd.Series(self._cache["importances"], names, dtype=float, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def _effects(self, outcome: int) -> pd.DataFrame:
        key = f"effects {outcome}"  # a report asks again for each picture
        if key not in self._cache:
            self._cache[key] = self._list_effects(outcome)
        return mark_simulated(self._cache[key].copy(), self)

    def _list_effects(self, outcome: int) -> pd.DataFrame:
        rows = []
        for curve in self.fit_.curves:
            column = self.encoder_.columns[curve.term.position]
            kind = "level" if column.levels or curve.term.is_yes_no else "curve"
            slots = [(kind, column.decode(knot)) for knot in curve.term.knots]
            if curve.counts[curve.term.missing_slot]:
                slots.append(("missing", "missing"))
            for slot, (kind, value) in enumerate(slots):
                effect = curve.effects[outcome, slot]
                margin = _Z * curve.errors[outcome, slot]
                band = effect - margin, effect + margin
                rows.append((column.name, kind, value, effect, *band, curve.counts[slot]))
        types = {"effect": float, "low": float, "high": float, "patients": int}
        table = pd.DataFrame(rows, columns=["variable", "kind", "value", *types], dtype=object)
        return table.astype(types)

    def _contributions(self, row: TableLike, values: np.ndarray, outcome: int) -> pd.DataFrame:
        """List one patient's values and their effects, the largest first."""
        given = self.encoder_.align(row, type(self).__name__, self._used)
        rows = []
        for curve in self.fit_.curves:
            position = curve.term.position
            value = given.iloc[0, position]
            effect = curve.at(values[position])[outcome, 0]
            name = self.encoder_.columns[position].name
            rows.append((name, "missing" if pd.isna(value) else value, effect))
        table = pd.DataFrame(rows, columns=["variable", "value", "effect"], dtype=object)
        table = table.astype({"effect": float})
        table = table.sort_values("effect", key=abs, ascending=False, kind="stable")
        return mark_simulated(table.reset_index(drop=True), self)


class AdditiveClassifier(_AdditiveModel, OneAgainstRest):
    """Logistic regression with a smooth curve for each variable, which needs no tuning.

    The log odds of the positive class are an intercept plus one effect for each variable. A number
    has a curve, which is flat beyond its 0.5th and 99.5th percentiles, and a level has an effect of
    its own. The data decide how far each curve bends, and a useless variable shrinks toward flat.

    A missing value has an effect of its own. A level that was not seen in training has an effect of
    0, which is the average, and so has a missing value in a column that had none. With more than
    two classes, each is modelled against the rest, and the risks are divided by their sum.

    Parameters
    ----------
    directions : dict, default=None
        For some columns, 1 if the risk must not fall as the value rises, or -1 if it must not
        rise. An ordered category rises through its levels, and a yes/no variable from no to yes.
    n_variables : int, default=None
        Use only this many variables, chosen by forward selection. By default, all are used.
    positive : label, default=None
        The class whose risk the curves show. By default it is 1, True or yes, or else the rarest.

    Attributes
    ----------
    effects_ : DataFrame
        The whole model: a row for each knot of a curve, each level and each missing value, as
        "kind" says. It has the "variable", the "value", the "effect" on the log odds, its 95% band
        from "low" to "high", and the training "patients" at or near that value. A curve is straight
        between knots. With more than two classes, there is also a "class".
    intercept_ : float or ndarray of shape (n_classes,)
        The log odds of a patient whose effects are all 0.
    importances_ : Series
        Each variable's mean absolute effect, the largest first.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    positive_class_ : label
        The positive class.
    used_columns_ : list
        The columns that new rows must have.

    Examples
    --------
    >>> from toolkit import datasets
    >>> data = datasets.load_wdbc()
    >>> model = AdditiveClassifier(n_variables=3).fit(data.X, data.y)
    >>> model.explain(data.X.iloc[19])
    Prediction: benign (benign 97%, malignant 3%)
    Log odds of malignant:
      -0.92  a typical patient (risk 28%)
      -1.69  worst texture: 19.26
      -0.82  worst perimeter: 99.7
      -0.10  worst concave points: 0.1288
      -3.54  this patient (risk 3%)
    """

    def __init__(
        self,
        *,
        directions: Mapping[Hashable, int] | None = None,
        n_variables: int | None = None,
        positive: Hashable = None,
    ) -> None:
        self.directions = directions
        self.n_variables = n_variables
        self.positive = positive

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Fit the curves, and choose how smooth each is.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training table. It may hold text, categories, dates and missing values.
        y : array-like of shape (n_rows,)
            Each row's class.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A patient's similar rows then do not count as independent evidence.

        Returns
        -------
        AdditiveClassifier
            This model, fitted.
        """
        X, patients = split_groups(X, groups)
        values, classes = self._learn_table(X, y)
        self.fit_ = self._fit_curves(
            values, self._outcomes(classes.codes), patients, is_binary=True
        )
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict each row's probability of each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`. None is exactly 0 or 1.
        """
        return self._by_parts(X, self._predict_encoded)

    def _predict_encoded(self, values: np.ndarray) -> np.ndarray:
        log_odds = self.fit_.predictor(values).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        return self._probabilities(expit(log_odds))

    @property
    def intercept_(self) -> float | np.ndarray:
        """The log odds of a patient whose effects are all 0."""
        check_is_fitted(self)
        return self.fit_.intercepts if len(self.classes_) > 2 else float(self.fit_.intercepts[0])

    @property
    def effects_(self) -> pd.DataFrame:
        """Every variable's effects on the log odds, with 95% bands."""
        check_is_fitted(self)
        return self._by_class([self._effects(index) for index in range(len(self._modelled))])

    def explain(self, row: RowLike) -> Explanation:
        """Show what each of one patient's values adds to the log odds.

        Parameters
        ----------
        row : Series, dict or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text. Its `.table` has each "variable", "value" and "effect", and its `.prediction` is
            the predicted class. With more than two classes, the effects are for that class.
        """
        row = one_row(row)
        values = self._encode(row)
        probabilities = self._predict_encoded(values)
        predicted = self.decide(probabilities)[0]
        outcome = predicted if len(self.classes_) > 2 else 0
        table = self._contributions(row, values, outcome)
        intercept = self.fit_.intercepts[outcome]
        total = intercept + table["effect"].sum()
        lines = [
            f"Prediction: {self._verdict(probabilities[0])}",
            f"Log odds of {self._modelled[outcome]}:",
            f"  {intercept:+.2f}  a typical patient (risk {percent(expit(intercept))})",
            *_effect_lines(table, "+.2f"),
            f"  {total:+.2f}  this patient (risk {percent(expit(total))})",
        ]
        return Explanation.of(lines, self.classes_[predicted], table)


class AdditiveRegressor(RegressorMixin, _AdditiveModel):
    """Regression with a smooth curve for each variable, which also suits a skewed outcome.

    The curves, levels and missing values are those of `AdditiveClassifier`. A skewed outcome, such
    as length of stay, is modelled on the log scale. The effects then multiply, and the prediction
    is the median for such patients, which a few very long stays do not move. It is below the mean.

    Parameters
    ----------
    directions : dict, default=None
        For some columns, 1 if the outcome must not fall as the value rises, or -1 if it must not
        rise.
    n_variables : int, default=None
        Use only this many variables, chosen by forward selection. By default, all are used.
    scale : {"auto", "log", "linear"}, default="auto"
        The scale on which the effects add up. If the outcome is never negative, "auto" takes the
        scale that fits better, after Box and Cox. "linear" predicts the mean.

    Attributes
    ----------
    effects_ : DataFrame
        As in `AdditiveClassifier`, in the outcome's unit or on the log scale.
    intercept_ : float
        The prediction, on that scale, for a patient whose effects are all 0.
    scale_ : {"log", "linear"}
        The scale that was used.
    offset_ : float
        What is added to an outcome that has zeros before its logarithm is taken: a tenth of the
        mean. Otherwise it is 0.
    importances_ : Series
        Each variable's mean absolute effect, the largest first.
    used_columns_ : list
        The columns that new rows must have.

    Examples
    --------
    >>> from toolkit import datasets
    >>> icu = datasets.make_icu()  # simulated
    >>> model = AdditiveRegressor(n_variables=3).fit(icu.X, icu.frame["icu_days"])
    >>> model.explain(icu.X.iloc[0])
    Prediction: 17.58
    On the log scale:
      +1.79  a typical patient (5.981)
      +0.74  ventilation_hours: 24
      +0.21  probable_infection: yes
      +0.12  admission_type: medical
      +2.87  this patient (17.58)
    """

    def __init__(
        self,
        *,
        directions: Mapping[Hashable, int] | None = None,
        n_variables: int | None = None,
        scale: Literal["auto", "log", "linear"] = "auto",
    ) -> None:
        self.directions = directions
        self.n_variables = n_variables
        self.scale = scale

    def fit(self, X: TableLike, y: ColumnLike, groups: Groups = None) -> Self:
        """Choose the scale, and fit the curves.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training table. It may hold text, categories, dates and missing values.
        y : array-like of shape (n_rows,)
            Each row's outcome, a number.
        groups : array-like of shape (n_rows,), column name or None, default=None
            Each row's patient. A patient's similar rows then do not count as independent evidence.

        Returns
        -------
        AdditiveRegressor
            This model, fitted.
        """
        X, patients = split_groups(X, groups)
        outcome = numeric_outcome(y, as_frame(X))
        scales = self._candidate_scales(outcome)
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values, outcome)
        offset = 0.0 if outcome.min() > 0 else float(outcome.mean() / 10)

        fits = {}
        errors = {}
        for scale in scales:
            transformed = np.log(outcome + offset) if scale == "log" else outcome
            fits[scale] = self._fit_normal(values, transformed, patients)
            errors[scale] = np.abs(transformed - fits[scale].predictor(values)[0]).mean()
            if scale == "log":  # times the geometric mean, it is in the outcome's unit again
                errors[scale] *= np.exp(transformed.mean())
        self.scale_ = min(scales, key=errors.__getitem__)
        self.offset_ = offset if self.scale_ == "log" else 0.0
        self.fit_ = fits[self.scale_]
        return self

    def _candidate_scales(self, outcome: np.ndarray) -> list[str]:
        check_choice("scale", self.scale, ["auto", "log", "linear"])
        has_logarithm = outcome.min() >= 0 and outcome.max() > 0
        if self.scale == "log" and not has_logarithm:
            raise ValueError(
                f"The outcome runs from {outcome.min():g} to {outcome.max():g}, so it has no "
                'logarithm. Use scale="linear".'
            )
        if self.scale != "auto":
            return [self.scale]
        has_many_values = len(np.unique(outcome)) > 2  # a 0/1 outcome has no skew to remove
        return ["linear", "log"] if has_logarithm and has_many_values else ["linear"]

    def _fit_normal(
        self, values: np.ndarray, outcome: np.ndarray, patients: np.ndarray | None
    ) -> AdditiveFit:
        """Fit to the standardised outcome, so that its unit does not matter."""
        mean = outcome.mean()
        deviation = outcome.std()
        standardised = (outcome - mean) / (deviation or 1)
        fit = self._fit_curves(values, standardised[None], patients, is_binary=False)
        curves = [
            replace(curve, effects=curve.effects * deviation, errors=curve.errors * deviation)
            for curve in fit.curves
        ]
        return AdditiveFit(mean + deviation * fit.intercepts, curves)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict each row's outcome.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the outcome's unit.
        """
        return self._by_parts(X, lambda values: self._in_units(self.fit_.predictor(values)[0]))

    def _in_units(self, predictor: np.ndarray) -> np.ndarray:
        if self.scale_ == "linear":
            return predictor
        return np.maximum(np.exp(predictor) - self.offset_, 0)

    @property
    def intercept_(self) -> float:
        """The prediction, on the model's scale, for a patient whose effects are all 0."""
        check_is_fitted(self)
        return float(self.fit_.intercepts[0])

    @property
    def effects_(self) -> pd.DataFrame:
        """Every variable's effects on the model's scale, with 95% bands."""
        check_is_fitted(self)
        return self._effects(0)

    def explain(self, row: RowLike) -> Explanation:
        """Show what each of one patient's values adds to the prediction.

        Parameters
        ----------
        row : Series, dict or DataFrame of one row
            The patient.

        Returns
        -------
        Explanation
            Text. Its `.table` has each "variable", "value" and "effect", and its `.prediction` is
            the predicted outcome.
        """
        row = one_row(row)
        values = self._encode(row)
        table = self._contributions(row, values, 0)
        total = self.fit_.predictor(values)[0]
        prediction = float(self._in_units(total)[0])
        typical = self._in_units(self.fit_.intercepts)[0]
        is_log = self.scale_ == "log"
        layout = "+.2f" if is_log else "+.4g"
        lines = [
            f"Prediction: {prediction:.4g}",
            "On the log scale:" if is_log else "In the outcome's unit:",
            f"  {self.intercept_:{layout}}  a typical patient ({typical:.4g})",
            *_effect_lines(table, layout),
            f"  {total[0]:{layout}}  this patient ({prediction:.4g})",
        ]
        return Explanation.of(lines, prediction, table)


def _effect_lines(contributions: pd.DataFrame, layout: str) -> list[str]:
    """Write the largest contributions a line each, and the sum of the rest."""
    lines = [
        f"  {effect:{layout}}  {variable}: {answer_text(value)}"
        for variable, value, effect in contributions[:_MOST_EXPLAINED].itertuples(index=False)
    ]
    rest = contributions["effect"][_MOST_EXPLAINED:]
    if len(rest):
        lines.append(f"  {rest.sum():{layout}}  {counted(len(rest), 'other variable')}")
    return lines


def directions_by_position(
    directions: Mapping[Hashable, int] | None, columns: tuple[Column, ...], n_outcomes: int
) -> dict[int, int]:
    """Check the directions that a user asked for, and key them by the columns' positions."""
    if directions is None:
        return {}
    if not isinstance(directions, Mapping):
        raise ValueError(f"directions must be a dict, such as {{'age': 1}}, not {directions!r}.")
    if directions and n_outcomes > 1:
        raise ValueError(
            f"directions needs two classes, and the outcome has {n_outcomes}: the risks of all "
            "cannot rise together. Model one class against the rest, as with y == 'died'."
        )
    names = [column.name for column in columns]
    by_position = {}
    for name, direction in directions.items():
        check_choice("column", name, names)
        column = columns[names.index(name)]
        if direction not in (1, -1):
            raise ValueError(
                f"The direction of {name!r} must be 1 (rising) or -1 (falling), not {direction!r}."
            )
        sign = int(direction)
        if column.kind == "nominal":
            sign *= _order_of_levels(column)
        by_position[names.index(name)] = sign
    return by_position


def _order_of_levels(column: Column) -> int:
    """Give 1 if a yes/no column's levels run from no to yes, and -1 for the reverse."""
    if len(column.levels) < 2:
        return 1
    if not has_usual_positive(column.levels):
        raise ValueError(
            f"Column {column.name!r} cannot have a direction, since its levels "
            f"({listed(column.levels, 4)}) have no order. Make it an ordered categorical."
        )
    return 1 if positive_index(column.levels, np.ones(2)) == 1 else -1
