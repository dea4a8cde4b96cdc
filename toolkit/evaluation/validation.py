"""Scoring a model on patients that it has not seen."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.folds import Splitter, plan_folds
from toolkit.evaluation.metrics import Sample
from toolkit.evaluation.predicting import Predictions, check_memory_for_scores, predict_held_out
from toolkit.evaluation.result import (
    Evaluation,
    add_index_and_sites,
    class_fields,
    positive_in_words,
    rows_in_words,
    score_predictions,
)
from toolkit.tables.checks import as_column, check_columns
from toolkit.tables.outcomes import Classes, name_codes, one_a_row, split_groups
from toolkit.tables.roles import check_outcome, unknown_codes
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated


def evaluate(
    model: BaseEstimator,
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    positive: Hashable = None,
    *,
    sites: ColumnLike | Hashable = None,
    cv: Splitter | None = None,
    roles: Mapping[Hashable, str] | None = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a model by cross-validation, with each patient's rows kept in one fold.

    The intervals reflect the number of patients: neither repeats nor more rows from the same
    patients narrow them. "baseline_accuracy" is that of always predicting the commonest class.

    A regressor gets "mae" (the mean absolute error), "rmse" and Pearson's "r", beside
    "baseline_mae", that of always predicting the training median.

    Parameters
    ----------
    model : estimator
        Any scikit-learn classifier or regressor, which is cloned for each fold. A
        `FlattenedClassifier` is scored by patient, and any other model by row.
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables. Ids, names and free text are kept from the model.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids. By default they are found as by `studies.column_roles`. False states that
        every row is another patient.
    positive : label, optional
        By default the model's own; else 1, True or yes; else the rarest class. With more than two
        classes, it stands against the rest.
    sites : array-like or column name, optional
        Each row's hospital, which is then not a predictor. Each is held out in turn, or with over
        20, each of 10 groups of them. The intervals allow for the differences between sites.
    cv : splitter or list of (train, test) pairs, optional
        Any scikit-learn splitter, in place of the usual folds. Only the rows that it tests are
        scored, and a tested patient's other rows are left out of that fold's training.
    roles : dict, optional
        Roles that overrule those of `studies.column_roles`, by column.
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
    Evaluation
        The metrics with their 95% intervals, and the held-out predictions.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> result = evaluate(trees.C45Classifier(), data.X, data.y)
    >>> result.positive, result.metrics.loc["accuracy"].round(2).tolist()
    ('malignant', [0.93, 0.91, 0.95])
    """
    cohort = Cohort(model, X, y, groups, sites=sites, roles=roles)
    (result,) = evaluate_all(
        "Folds", [cohort], positive, n_jobs, n_splits, n_repeats, random_state, cv
    )
    return result


def evaluate_all(
    task: str,
    cohorts: Sequence[Cohort],
    positive: Hashable = None,
    n_jobs: int | None = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
    cv: Splitter | None = None,
) -> list[Evaluation]:
    """Evaluate several cohorts. Their folds form one queue, which keeps all workers busy."""
    if cv is not None and not isinstance(cv, int) and not hasattr(cv, "split"):
        cv = list(cv)  # a generator would serve the first cohort only
    plans = [plan_folds(cohort, cv, n_splits, n_repeats, random_state) for cohort in cohorts]
    predictions = predict_held_out(task, cohorts, plans, positive, n_jobs)
    return [
        score_predictions(cohort, own, positive)
        for cohort, own in zip(cohorts, predictions, strict=True)
    ]


def evaluate_fitted(
    model: BaseEstimator,
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    positive: Hashable = None,
    *,
    sites: ColumnLike | Hashable = None,
) -> Evaluation:
    """Score a fitted model on a separate cohort, with the metrics of `evaluate`.

    The cohort must share no patient with the one that the model was fitted or chosen on. The
    baseline for a number is this cohort's own median.

    Parameters
    ----------
    model : fitted estimator
        Any scikit-learn classifier or regressor.
    X : DataFrame or array of shape (n_rows, n_columns)
        The new cohort's variables.
    y : array-like of shape (n_rows,)
        Its outcomes.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    positive : label, optional
        By default the class that the model took for positive when it was fitted.
    sites : array-like or column name, optional
        Each row's hospital, to have results by site.

    Returns
    -------
    Evaluation
        The metrics with their 95% intervals, and the predictions.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> model = trees.C45Classifier().fit(data.X[:400], data.y[:400])
    >>> evaluate_fitted(model, data.X[400:], data.y[400:]).metrics.loc["accuracy"].round(2).tolist()
    [0.92, 0.87, 0.95]
    """
    check_is_fitted(model)
    cohort = Cohort(model, X, y, groups, fitted=True, sites=sites)
    check_memory_for_scores(cohort, 1)
    predicted, scores = cohort.predict(model)
    rows = cohort.scored
    baseline = np.full((1, len(rows)), np.median(cohort.truth))
    predictions = Predictions(
        rows, predicted[None, rows], scores[None, rows], baseline, False, "as a test cohort"
    )
    return score_predictions(cohort, predictions, positive)


def evaluate_risks(
    risks: ColumnLike | pd.DataFrame,
    y: ColumnLike,
    groups: Groups = None,
    positive: Hashable = None,
    sites: ColumnLike | None = None,
) -> Evaluation:
    """Score risks that come from elsewhere, such as APACHE IV's, with the metrics of `evaluate`.

    `calibration`, `decision_curve`, `by_subgroup` and `difference` all take the result. A risk of
    50% or more counts as a positive prediction. Rows with no risk are left out, and counted.

    Parameters
    ----------
    risks : array-like of shape (n_rows,), or a score's DataFrame
        The probability of the positive class, from 0 to 1. A score in whole points, such as
        SAPS-I, is taken too. It only ranks patients, so it gets an AUC but no calibration.
    y : array-like of shape (n_rows,)
        The outcome. With more than two classes, the positive one stands against the rest.
    groups : array-like of shape (n_rows,), optional
        The patient ids, if a patient has several rows.
    positive : label, optional
        The class whose risk it is. By default 1, True or yes, or else the rarest class.
    sites : array-like of shape (n_rows,), optional
        Each row's hospital, to have results by site.

    Returns
    -------
    Evaluation
        The metrics with their 95% intervals.

    Examples
    --------
    Of the four pairs of a death and a survivor, the death has the higher risk in three.

    >>> result = evaluate_risks([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> float(result.metrics.at["auc", "value"])
    0.75
    """
    if isinstance(risks, pd.DataFrame):
        check_columns(risks, "mortality")
        risks = risks["mortality"]
    table = as_column(risks)
    if isinstance(y, pd.Series) and not isinstance(risks, pd.Series) and len(y) == len(table):
        table = mark_simulated(table.set_axis(y.index), y)
    values, are_risks = _read_risks(table.iloc[:, 0])
    classes = Classes.learn(y, table)
    if positive is None:
        check_outcome(one_a_row("y", y, table))
    index = classes.positive(positive)
    label = classes.labels.tolist()[index]
    _, patients = split_groups(table, groups)
    site_codes, site_names = None, None
    if sites is not None:
        site_codes, site_names = name_codes(one_a_row("sites", sites, table), "site")

    rows = np.flatnonzero(~np.isnan(values))
    is_case = classes.codes == index
    sample = Sample(np.arange(len(table)) if patients is None else patients, site_codes).among(rows)
    labels = classes.labels
    truth = classes.codes[rows]
    if len(labels) > 2:
        labels = np.array(["any other", label], dtype=object)
        index = 1
        truth = is_case[rows].astype(int)
    scores = np.where(np.arange(2) == index, values[rows, None], 1 - values[rows, None])
    predicted = np.where(values[rows] >= 0.5, index, 1 - index)

    basis = rows_in_words(len(rows), sample, patients is not None, is_simulated(table))
    notes = [f"{basis}, with 95% intervals."]
    if len(rows) < len(table):
        notes.append(
            f"Left out as they have no risk: {counted(len(table) - len(rows), 'row')}, with "
            f"{counted(is_case.sum() - is_case[rows].sum(), 'event')}."
        )
    if not are_risks:
        notes.append("These are points and not risks, so there is no threshold or calibration.")
    fields = class_fields(
        predicted[None] if are_risks else None,
        scores[None],
        truth,
        sample,
        labels,
        index,
        are_risks,
    )
    notes.append(positive_in_words(label, truth == index, "row"))
    result = add_index_and_sites(fields, table.iloc[rows], site_names)
    name = table.columns[0] if isinstance(table.columns[0], str) else "The given risks"
    evaluation = Evaluation(
        **result, n_rows=len(rows), n_patients=sample.n_patients(), name=name, basis=" ".join(notes)
    )
    if positive is None and evaluation.metrics.at["auc", "high"] < 0.4:
        raise ValueError(
            f"A higher risk goes with less of {label!r}, so these seem to be the risks of another "
            "class. Name the event as positive=."
        )
    return evaluation


def _read_risks(column: pd.Series) -> tuple[np.ndarray, bool]:
    """Give the values, and whether they are probabilities and not points."""
    try:
        values = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            f"The risks must be numbers, and hold {listed(column.dropna().unique(), 3)}."
        ) from None
    known = values[~np.isnan(values)]
    if len(known) == 0:
        raise ValueError("Every risk is missing, so there is nothing to score.")
    if known.min() >= 0 and known.max() <= 1:
        return values, True
    if codes := unknown_codes(pd.Series(values)):
        raise ValueError(
            f"The risks hold {listed(codes)}, which looks like a code for unknown. Make it a "
            f"missing value, as with .replace({codes[0]}, float('nan'))."
        )
    if np.isfinite(known).all() and (known == np.round(known)).all():
        return values, False
    raise ValueError(
        f"The risks run from {known.min():g} to {known.max():g}, and must be probabilities from 0 "
        "to 1. If they are percentages, divide them by 100."
    )
