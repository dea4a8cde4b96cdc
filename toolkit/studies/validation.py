"""Models beside a regression baseline and existing scores, with all that a reviewer asks."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from toolkit import evaluation
from toolkit.evaluation import Evaluation
from toolkit.evaluation.calibration import calibration_estimates
from toolkit.evaluation.cohort import Cohort, cohorts
from toolkit.evaluation.folds import Splitter, training_part
from toolkit.evaluation.validation import evaluate_all
from toolkit.regression import AdditiveClassifier, AdditiveRegressor
from toolkit.studies.comparisons import Models, are_regressors, named
from toolkit.studies.description import is_measurement
from toolkit.studies.preparing import recording_warnings
from toolkit.tables.checks import as_frame, check_choice, check_columns
from toolkit.tables.design import DesignMatrix
from toolkit.tables.encoding import Encoder, kind_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import interval_text, listed, mark_simulated
from toolkit.trees import ForestClassifier, RegressionTree, RiskTreeClassifier

BASELINE = "Logistic regression"
METRIC_TITLES = {
    "auc": "AUC",
    "auc_gain": "Difference in AUC from the baseline",
    "slope": "Calibration slope",
    "intercept": "Calibration intercept",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "mae": "Mean absolute error",
    "mae_gain": "Difference in error from the baseline",
    "rmse": "Root mean squared error",
    "r": "Correlation",
}
_TRAINING_PROPORTION = 0.7


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Result):
    """What `validate` found.

    Parameters
    ----------
    models : dict
        The models by name, not fitted. The first is the baseline.
    evaluations : dict
        The `Evaluation` of each model, and then of each rival.
    figures : DataFrame
        The "value", "low" and "high" of each model and metric.
    differences : DataFrame
        Each "model" minus the baseline and minus each rival ("against"), by "metric", with the
        "value", "low", "high", "p" and the "patients" on whom both were scored.
    summary : str
        What it was computed on, and whether the cohort is large enough.
    warnings : tuple of str
        Every warning about the data, above all of a column that gives the outcome away.
    cohorts : dict
        Each model's patients, from which `final_model` fits it.
    site_column : column name, optional
        The column that the sites came from, if it is known.

    Attributes
    ----------
    table : DataFrame
        The same as `figures`.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> models = {"tree": RiskTreeClassifier()}
    >>> list(validate(data.X, data.y, models=models, n_repeats=1).evaluations)
    ['Logistic regression', 'tree']
    """

    models: dict[str, BaseEstimator]
    evaluations: dict[str, Evaluation]
    figures: pd.DataFrame
    differences: pd.DataFrame
    summary: str
    warnings: tuple[str, ...]
    cohorts: dict[str, Cohort]
    site_column: Hashable = None

    @property
    def table(self) -> pd.DataFrame:
        """The same as `figures`."""
        return self.figures

    @property
    def baseline(self) -> str:
        """The name of the regression that the other models are compared with."""
        return next(iter(self.models))

    @property
    def rivals(self) -> list[str]:
        """The names of the existing scores."""
        return [name for name in self.evaluations if name not in self.models]

    @property
    def positive(self) -> Hashable:
        """The positive class, or None if the outcome is a number."""
        return self.evaluations[self.baseline].positive

    def final_model(self, name: str) -> BaseEstimator:
        """Fit one of the models on all patients, and on the columns that it was validated with.

        Parameters
        ----------
        name : str
            One of `models`.

        Returns
        -------
        estimator
            The fitted model. The validation estimates how well it will do on new patients.
        """
        check_choice("model", name, self.models)
        cohort = self.cohorts[name]
        model = cohort.model
        if model.get_params(deep=False).get("positive", False) is None:
            model = clone(model).set_params(positive=self.positive)
        return cohort.fit(model, np.ones(len(cohort.y), dtype=bool))

    def _metrics_as_text(self) -> pd.DataFrame:
        """Give a row for each of the main metrics, and a column for each model."""
        known = self.figures.dropna()
        layout = ".3f" if self.positive is not None else decimals_for(known["value"].max())
        texts = pd.Series([estimate_text(row, layout) for _, row in known.iterrows()], known.index)
        shown = [name for name in METRIC_TITLES if name in known.index.unique(1)]
        if self.positive is not None:
            shown.remove("rmse")  # the Brier score says the same
        table = texts.unstack(0).reindex(index=shown, columns=list(self.evaluations))
        return table.rename(METRIC_TITLES).fillna("–")

    def _differences_as_text(self) -> pd.DataFrame:
        """Give the paired differences in the main metric."""
        metric = "mae" if self.positive is None else "auc"
        rows = self.differences.xs(metric, level="metric")
        layout = ".3f" if metric == "auc" else decimals_for(self.figures["value"].max())
        title = "Difference in AUC" if metric == "auc" else "Difference in mean absolute error"
        columns = {
            title: [estimate_text(row, layout) for _, row in rows.iterrows()],
            "p": ["<0.001" if p < 0.001 else f"{p:.3f}" for p in rows["p"]],
            "Patients": [f"{n:,}" for n in rows["patients"]],
        }
        return pd.DataFrame(columns, [f"{model} minus {other}" for model, other in rows.index])

    def _parts(self) -> list[str | pd.DataFrame]:
        parts = [self.summary, *self.warnings, self._metrics_as_text()]
        if self.rivals:
            parts += [self.evaluations[name].summary for name in self.rivals]
            parts.append(self._differences_as_text())
        return parts


def estimate_text(row: pd.Series, layout: str) -> str:
    """Write a row that has a "value", a "low" and a "high"."""
    return interval_text(row["value"], row["low"], row["high"], layout)


def decimals_for(largest: float) -> str:
    """Give a format with enough decimals for errors up to this size."""
    return ",.2f" if largest >= 2 else ".3f"


def validate(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    positive: Hashable = None,
    *,
    models: Models | None = None,
    rivals: Mapping[str, ColumnLike | Hashable] | Sequence[Hashable] | Hashable = None,
    sites: ColumnLike | Hashable = None,
    cv: Splitter | None = None,
    roles: Mapping[Hashable, str] | None = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Validation:
    """Cross-validate models beside a regression baseline and existing scores, on the same patients.

    The baseline is ridge logistic regression, or ridge linear regression for a number. Every
    classifier gets its calibration, and every model a paired comparison with the baseline and with
    each rival.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome. Numbers with fractions or with over ten values are predicted as numbers, unless
        `positive` or the `models` say otherwise.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    positive : label, optional
        By default 1, True or yes, or else the rarest class.
    models : estimator or dict of estimators, optional
        Regressors, or classifiers that give probabilities, by name. By default they are an additive
        model, a small tree and, for classes, a forest of 200 trees.
    rivals : column name, list of column names or dict, optional
        Existing risks, or scores in whole points, of the positive class. A dict gives each a name,
        and holds column names or the values. A column that is named here is not a predictor.
    sites : array-like or column name, optional
        Each row's hospital. Each is held out in turn, as by `evaluate`.
    cv : splitter or list of (train, test) pairs, optional
        Any scikit-learn splitter, in place of the usual folds.
    roles : dict, optional
        Roles that overrule those of `column_roles`, by column.
    n_splits : int, default=5
        The number of stratified folds.
    n_repeats : int, default=3
        How often the patients are dealt into folds. With `sites` or `cv`, neither number is used.
    random_state : int or None, default=0
        The seed of the folds.
    n_jobs : int, optional
        The number of folds to run at once, through joblib.

    Returns
    -------
    Validation
        The metrics and differences with their 95% intervals, which `report.html` writes up.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> validation = validate(data.X, data.y, n_repeats=1)
    >>> validation.figures.at[("Additive model", "auc"), "value"].round(2).item()
    0.99
    """
    outcome = one_a_row("y", y, as_frame(X))
    all_models = _with_baseline(models, outcome, positive)
    X, scores = _take_rivals(X, rivals, all_models)
    if roles:
        roles = {name: role for name, role in roles.items() if name not in _names_in(rivals)}
    with recording_warnings() as warnings:
        ready = cohorts([(model, X, y, groups) for model in all_models.values()], roles, sites)
        if ready[0].classes:  # all models are scored for the same class
            positive = ready[0].classes.labels.tolist()[ready[-1].positive_index(positive)]
        results = evaluate_all(
            "Validating", ready, positive, n_jobs, n_splits, n_repeats, random_state, cv
        )
    evaluations = dict(zip(all_models, results, strict=True))
    # To be paired, the predictions are numbered, since the table's own index may repeat.
    paired = {
        name: _numbered(result, np.arange(len(result.predictions)))
        for name, result in evaluations.items()
    }
    for name, values in scores.items():
        rows = _tested_rows(results[0], outcome.index)
        evaluations[name] = _evaluate_rival(values.rename(name), outcome, ready[0], rows, positive)
        paired[name] = _numbered(evaluations[name], np.flatnonzero(values.iloc[rows].notna()))

    differences = _differences(paired, list(all_models))
    baseline = next(iter(all_models))
    figures = {}
    for name, result in evaluations.items():
        parts = [result.metrics]
        if result.held_out.are_risks or (name in all_models and positive is not None):
            parts.append(calibration_estimates(result))
        if name != baseline:
            gain = evaluation.difference(paired[name], paired[baseline])[:1]
            parts.append(gain[["value", "low", "high"]].add_suffix("_gain", axis=0))
        figures[name] = pd.concat(parts)
    return Validation(
        models=all_models,
        evaluations=evaluations,
        figures=mark_simulated(pd.concat(figures), X),
        differences=mark_simulated(differences, X),
        summary=f"Compared on {results[0].basis} {describe_context(ready[0], results[0])}",
        warnings=tuple(dict.fromkeys([*results[0].warnings, *warnings])),
        cohorts=dict(zip(all_models, ready, strict=True)),
        site_column=_column_of(sites),
    )


def _with_baseline(models: Models | None, y: pd.Series, positive: Hashable) -> dict[str, Any]:
    """Put the baseline before the user's models, or before the default ones."""
    is_number = positive is None and (is_measurement(y) or kind_of(y) == "duration")
    if models is None and is_number:
        models = {"Additive model": AdditiveRegressor(), "Regression tree": RegressionTree()}
    elif models is None:
        models = {
            "Additive model": AdditiveClassifier(),
            "Risk tree": RiskTreeClassifier(),
            "Random forest": ForestClassifier(200),
        }
    given = models.values() if isinstance(models, Mapping) else [models]
    if any(isinstance(model, pd.Series | np.ndarray | str) for model in given):
        raise ValueError("models takes estimators. Pass existing risks or points as rivals=.")
    if are_regressors(models):
        return {"Linear regression": make_pipeline(DesignMatrix(), Ridge(20)), **named(models)}
    return {BASELINE: evaluation.logistic_regression(), **named(models)}


def _column_of(sites: Any) -> Hashable:
    return getattr(sites, "name", None) if pd.api.types.is_list_like(sites) else sites


def _by_name(rivals: Any) -> dict[str, Any]:
    if rivals is None:
        return {}
    if isinstance(rivals, Mapping):
        return dict(rivals)
    if isinstance(rivals, pd.Series | pd.DataFrame | np.ndarray):
        return {str(getattr(rivals, "name", None) or "The given risks"): rivals}
    return {str(name): name for name in (rivals if isinstance(rivals, list | tuple) else [rivals])}


def _names_in(rivals: Any) -> list[Hashable]:
    """List the rivals that are given as the names of columns."""
    return [rival for rival in _by_name(rivals).values() if not pd.api.types.is_list_like(rival)]


def _take_rivals(
    X: Any, rivals: Any, models: Mapping[str, Any]
) -> tuple[Any, dict[str, pd.Series]]:
    """Give the table without the rivals' columns, and each rival's value for each row."""
    table = as_frame(X)
    columns = _names_in(rivals)
    check_columns(table, *columns)
    scores = {}
    for name, rival in _by_name(rivals).items():
        if are_regressors(models):
            raise ValueError("Rivals are risks or points, so they need an outcome of classes.")
        if name in models:
            raise ValueError(f"{name!r} is the name of a model. Give the rival another.")
        if isinstance(rival, pd.DataFrame):  # as the functions of `scores` return it
            check_columns(rival, "mortality")
            rival = rival["mortality"]
        is_values = pd.api.types.is_list_like(rival)
        scores[name] = one_a_row(name, rival, table) if is_values else table[rival]
    return (as_frame(table.drop(columns=columns)) if columns else X), scores


def _numbered(result: Evaluation, numbers: np.ndarray) -> Evaluation:
    return replace(result, predictions=result.predictions.set_axis(numbers))


def _tested_rows(result: Evaluation, index: pd.Index) -> np.ndarray:
    """Give the positions of the rows that have a prediction, which with `cv` may not be all."""
    if len(result.predictions) == len(index):
        return np.arange(len(index))
    if not index.is_unique:
        raise ValueError("Only some rows are tested, so the index must not repeat. Reset it.")
    return index.get_indexer(result.predictions.index)


def _evaluate_rival(
    values: pd.Series, y: pd.Series, cohort: Cohort, rows: np.ndarray, positive: Hashable
) -> Evaluation:
    """Score an existing risk on the rows that the models were tested on."""
    sites = None
    if cohort.site_names is not None:
        sites = cohort.site_names[cohort.sites][rows]
    result = evaluation.evaluate_risks(
        mark_simulated(values.iloc[rows], cohort.X),
        y.iloc[rows],
        cohort.patients[rows] if cohort.grouped else False,
        positive,
        sites,
    )
    if result.metrics.at["auc", "high"] < 0.4:
        raise ValueError(
            f"A higher {values.name!r} goes with less of {result.positive!r}, so it would lose "
            "unfairly. Turn it round, or name the class that it predicts as positive=."
        )
    return result


def _difference(result: Evaluation, other: Evaluation) -> pd.DataFrame:
    table = evaluation.difference(result, other)
    return table.assign(patients=table.attrs["n_patients"])


def _differences(evaluations: dict[str, Evaluation], models: list[str]) -> pd.DataFrame:
    """Compare each model with the baseline, which comes first, and with each rival."""
    references = [models[0], *(name for name in evaluations if name not in models)]
    tables = {
        (model, reference): _difference(evaluations[model], evaluations[reference])
        for reference in references
        for model in models
        if model != reference
    }
    if not tables:  # the only model took the baseline's name, and so its place
        raise ValueError(f"{listed(models)} is the baseline's name. Give your model another.")
    return pd.concat(tables, names=["model", "against", "metric"])


def describe_context(cohort: Cohort, result: Evaluation) -> str:
    """Say how well no model at all does, and whether the cohort is large enough."""
    if result.positive is None:
        error = result.metrics.at["baseline_mae", "value"]
        text = format(error, decimals_for(error))
        return f"Always predicting the median has a mean absolute error of {text}."
    columns = Encoder.learn(cohort.X)[0].columns
    sizes = [len(column.levels) - 1 if column.kind == "nominal" else 1 for column in columns]
    n_parameters = max(sum(sizes), 1)
    prevalence = np.mean(cohort.truth == cohort.positive_index(result.positive))
    needed = evaluation.patients_needed(n_parameters, prevalence)["needed"]
    is_too_small = needed > cohort.patients.max() + 1
    return (
        "Always predicting the commonest class has an accuracy of "
        f"{result.metrics.at['baseline_accuracy', 'value']:.1%}. By Riley's criteria, a regression "
        f"of modest strength on these {n_parameters:,} parameters needs {needed:,} patients, "
        + ("so this cohort is too small." if is_too_small else "which this cohort has.")
    )


class Holdout:
    """One fixed split, for metrics that must follow a control at once.

    Rows with no outcome are left out of both parts, and `n_left_out` counts them.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: Hashable,
        features: Sequence[Hashable],
        groups: Hashable,
        positive: Any = None,
    ) -> None:
        known = frame[frame[outcome].notna()]
        y = known[outcome]
        self.n_left_out = len(frame) - len(known)
        self.numeric = is_measurement(y)
        model = DummyRegressor() if self.numeric else DummyClassifier()
        cohort = Cohort(model, known[list(features)], y, False if groups is None else known[groups])
        self.train = training_part(cohort.strata, cohort.patients, _TRAINING_PROPORTION, 0)
        self.parts = [
            (cohort.X[rows], y[rows], cohort.patients[rows]) for rows in (self.train, ~self.train)
        ]
        self.positive = None
        if cohort.classes:
            self.positive = cohort.classes.labels.tolist()[cohort.classes.positive(positive)]

    def try_out(self, model: Any, features: Sequence[Hashable]) -> tuple[Any, Evaluation]:
        """Fit a model on these variables of the training part, and score it on the test part."""
        if len(features) == 0:
            raise ValueError("No variable is chosen. Choose at least one.")
        (X, y, _), test = self.parts
        model.fit(X[list(features)], y)
        with already_checked():
            return model, evaluation.evaluate_fitted(model, *test, self.positive)
