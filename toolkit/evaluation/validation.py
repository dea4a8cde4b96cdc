"""Scoring a model on patients that it has not seen."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation import metrics
from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.folds import Plan, Splitter, plan_folds
from toolkit.evaluation.metrics import Estimate, Sample
from toolkit.evaluation.scheduling import Fit, run_fits
from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import as_column, check_columns
from toolkit.tables.outcomes import Classes, name_codes, one_a_row, split_groups
from toolkit.tables.results import Result
from toolkit.tables.roles import check_outcome, unknown_codes
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import counted, interval_text, is_simulated, listed, mark_simulated

POOLED = "All sites"
_MOST_SITES_SHOWN = 20


class HeldOut(NamedTuple):
    """Every repeat's predictions, for the positive class against the rest."""

    scores: np.ndarray  # repeats × rows; for a numeric outcome, the predicted numbers
    is_predicted_case: np.ndarray | None  # likewise; None for a points score, with no threshold
    truth: np.ndarray  # whether each row is a case, or its true number
    sample: Sample
    are_risks: bool


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Result):
    """What `evaluate` found.

    Parameters
    ----------
    metrics : DataFrame
        A row for each metric, with its "value" and its 95% interval from "low" to "high".
    predictions : DataFrame
        The "true" and "predicted" outcome of each row in the first repeat, and for classes the
        "score" of the positive one.
    n_rows : int
        The number of rows that the metrics come from.
    n_patients : int
        The number of their patients.
    name : str
        What was evaluated.
    basis : str
        The rows, patients, sites and folds, in words.
    held_out : HeldOut
        Every repeat's predictions, for `calibration` and the other analyses.
    warnings : tuple of str
        A sentence for each column that was used although it gives the outcome away.
    positive : label, optional
        The class that the sensitivity, specificity, AUC and average precision are for.
    confusion : DataFrame, optional
        True classes down and predicted ones across, averaged over the repeats.
    found : DataFrame, optional
        The proportion of each class that was classified correctly, with its interval.
    n_sites : int, optional
        The number of sites, if `sites` was given.
    by_site : DataFrame, optional
        If `sites` was given, a row for each site and a last one for "All sites". It has the numbers
        of "patients" and "events", and the "auc", the calibration "slope" and "intercept" and
        "observed_over_expected", each with its "_low" and "_high". For a number it has the errors.

    Attributes
    ----------
    table : DataFrame
        The same as `metrics`.
    summary : str
        The name and the basis, in a few sentences.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> result = evaluate(trees.C45Classifier(), data.X, data.y)
    >>> result.n_patients, result.confusion.sum(axis=1).to_dict()
    (569, {'benign': 357.0, 'malignant': 212.0})
    """

    metrics: pd.DataFrame
    predictions: pd.DataFrame
    n_rows: int
    n_patients: int
    name: str
    basis: str
    held_out: HeldOut
    warnings: tuple[str, ...] = ()
    positive: Hashable = None
    confusion: pd.DataFrame | None = None
    found: pd.DataFrame | None = None
    n_sites: int | None = None
    by_site: pd.DataFrame | None = None

    @property
    def table(self) -> pd.DataFrame:
        """The same as `metrics`."""
        return self.metrics

    @property
    def summary(self) -> str:
        """The name and the basis, in a few sentences."""
        return f"{self.name} on {self.basis}"

    @property
    def _chart(self) -> str | None:  # type: ignore[override]
        return None if self.by_site is None else "by_site"

    def _parts(self) -> list[str | pd.DataFrame]:
        parts = [self.summary, *self.warnings, self.metrics.dropna(how="all")]
        if self.confusion is not None:
            parts.append("Confusion matrix, for one pass over the patients:")
            parts.append(self.confusion.map(lambda count: f"{round(count, 1):.10g}"))
        if self.by_site is not None:
            parts += _site_parts(self.by_site)
        return parts


def _site_parts(table: pd.DataFrame) -> list[str | pd.DataFrame]:
    heading = "By site:"
    if len(table) > _MOST_SITES_SHOWN + 1:
        largest = table["patients"][:-1].nlargest(_MOST_SITES_SHOWN).index
        table = table.loc[[*largest, POOLED]]
        heading = f"The {_MOST_SITES_SHOWN} largest sites. All are in .by_site."
    shown = table.filter(["patients", "events"])
    for name in (name for name in table if f"{name}_low" in table):
        estimates = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        shown[name] = ["–" if np.isnan(each[0]) else interval_text(*each) for each in estimates]
    return [heading, shown]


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
        _evaluation(cohort, own, positive) for cohort, own in zip(cohorts, predictions, strict=True)
    ]


class Predictions(NamedTuple):
    """What the folds predicted for the rows that they tested."""

    rows: np.ndarray  # the positions of those rows
    predicted: np.ndarray  # repeats × rows: class codes or numbers
    scores: np.ndarray  # repeats × rows × classes
    baseline: np.ndarray  # repeats × rows: the training median of a number
    is_cross_validated: bool  # whether the tested rows were also trained on
    description: str


def predict_held_out(
    task: str,
    cohorts: Sequence[Cohort],
    plans: Sequence[Plan],
    positive: Hashable = None,
    n_jobs: int | None = None,
) -> list[Predictions]:
    """Fit each cohort's model on each training part of its plan, and predict the test part."""
    fits = []
    for cohort, plan in zip(cohorts, plans, strict=True):
        model = cohort.model
        if cohort.classes:
            # It is settled on the whole table, so that every fold's threshold serves one class.
            label = cohort.classes.labels.tolist()[cohort.positive_index(positive)]
            if model.get_params(deep=False).get("positive", 0) is None:
                model = clone(model).set_params(positive=label)
        _check_memory(cohort, plan.n_repeats, len(cohorts))
        fits += [Fit(cohort, model, split) for split in plan.splits]
    results = iter(run_fits(task, fits, n_jobs))
    return [
        _gather(cohort, plan, [next(results) for _ in plan.splits])
        for cohort, plan in zip(cohorts, plans, strict=True)
    ]


def _gather(
    cohort: Cohort, plan: Plan, results: list[tuple[np.ndarray, np.ndarray]]
) -> Predictions:
    """Arrange predictions as repeats: each row's first prediction, its second, and so on."""
    shape = plan.n_repeats, len(cohort.y)
    predicted = np.zeros(shape, cohort.truth.dtype)
    scores = np.zeros((*shape, results[0][1].shape[1]))
    baseline = np.zeros(shape)
    n_tests = np.zeros(len(cohort.y), dtype=int)
    was_trained_on = np.zeros(len(cohort.y), dtype=bool)
    for split, (own_predicted, own_scores) in zip(plan.splits, results, strict=True):
        tested = np.flatnonzero(split.test)
        is_wanted = n_tests[tested] < plan.n_repeats
        target = n_tests[tested][is_wanted], tested[is_wanted]
        predicted[target] = own_predicted[is_wanted]
        scores[target] = own_scores[is_wanted]
        if not cohort.classes:
            baseline[target] = np.median(cohort.truth[split.train])
        n_tests[tested] += 1
        was_trained_on |= split.train

    rows = cohort.scored[n_tests[cohort.scored] > 0]
    return Predictions(
        rows,
        predicted[:, rows],
        scores[:, rows],
        baseline[:, rows],
        bool(was_trained_on[rows].all()),
        plan.description,
    )


def _check_memory(cohort: Cohort, n_repeats: int, n_cohorts: int = 1) -> None:
    """Refuse an outcome of so many classes that their probabilities would not fit in memory."""
    n_rows = len(cohort.y)
    n_classes = len(cohort.classes.labels) if cohort.classes else 1
    check_memory(
        f"Scoring {n_rows:,} rows in {n_classes:,} classes, {n_repeats:,} time(s),",
        8 * n_repeats * n_rows * (n_classes * (n_cohorts + 2) + 8),
        "Merge rare classes, or use fewer repeats or rows.",
    )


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
    _check_memory(cohort, 1)
    predicted, scores = cohort.predict(model)
    rows = cohort.scored
    baseline = np.full((1, len(rows)), np.median(cohort.truth))
    predictions = Predictions(
        rows, predicted[None, rows], scores[None, rows], baseline, False, "as a test cohort"
    )
    return _evaluation(cohort, predictions, positive)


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

    basis = _rows_in_words(len(rows), sample, patients is not None, is_simulated(table))
    notes = [f"{basis}, with 95% intervals."]
    if len(rows) < len(table):
        notes.append(
            f"Left out as they have no risk: {counted(len(table) - len(rows), 'row')}, with "
            f"{counted(is_case.sum() - is_case[rows].sum(), 'event')}."
        )
    if not are_risks:
        notes.append("These are points and not risks, so there is no threshold or calibration.")
    fields = _class_fields(
        predicted[None] if are_risks else None,
        scores[None],
        truth,
        sample,
        labels,
        index,
        are_risks,
    )
    notes.append(_positive_in_words(label, truth == index, "row"))
    result = _finish(fields, table.iloc[rows], site_names)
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


# From predictions to a result


def _evaluation(cohort: Cohort, predictions: Predictions, positive: Hashable) -> Evaluation:
    model = cohort.model
    rows = predictions.rows
    truth = cohort.truth[rows]
    sample = Sample(cohort.patients, cohort.sites, predictions.is_cross_validated).among(rows)
    n_rows = int(np.isin(cohort.patients, cohort.patients[rows]).sum())
    if cohort.unit == "row":
        n_rows = len(rows)
    basis = _rows_in_words(n_rows, sample, cohort.grouped, is_simulated(cohort.X))
    notes = [f"{basis}, scored by {cohort.unit} {predictions.description}, with 95% intervals."]
    notes.append(cohort.roles.summary())

    if cohort.classes:
        index = cohort.positive_index(positive)
        labels = cohort.classes.labels
        are_risks = hasattr(model, "predict_proba")
        fields = _class_fields(
            predictions.predicted, predictions.scores, truth, sample, labels, index, are_risks
        )
        fields["found"] = fields["found"].loc[labels[cohort.classes.precedence]]
        notes.append(_positive_in_words(fields["positive"], truth == index, cohort.unit))
        if not are_risks:
            notes.append("The model gives no probabilities, so there is no RMSE.")
    else:
        predicted = predictions.predicted
        fields = {
            "metrics": metrics.regression_metrics(predicted, predictions.baseline, truth, sample),
            "predictions": pd.DataFrame({"true": truth, "predicted": predicted[0]}),
            "held_out": HeldOut(predicted, None, truth, sample, are_risks=False),
        }
    source = mark_simulated(pd.DataFrame(index=cohort.y.index[rows]), cohort.X)
    return Evaluation(
        **_finish(fields, source, cohort.site_names, predictions.baseline),
        n_rows=n_rows,
        n_patients=sample.n_patients(),
        name=type(model[-1] if isinstance(model, Pipeline) else model).__name__,
        basis=" ".join(filter(None, notes)),
        warnings=tuple(cohort.warnings),
    )


def _rows_in_words(n_rows: int, sample: Sample, is_grouped: bool, simulated: bool) -> str:
    words = counted(n_rows, "row", simulated=simulated)
    if is_grouped:
        words += f" from {counted(sample.n_patients(), 'patient')}"
    if sample.sites is not None:
        words += f" at {counted(len(np.unique(sample.sites)), 'site')}"
    return words if is_grouped else f"{words}, each row taken to be another patient"


def _positive_in_words(label: Hashable, is_case: np.ndarray, unit: str) -> str:
    return f"The positive class is {label!r} ({is_case.mean():.1%} of {unit}s)."


def _class_fields(
    predicted: np.ndarray | None,
    scores: np.ndarray,
    truth: np.ndarray,
    sample: Sample,
    labels: np.ndarray,
    positive: int,
    are_risks: bool,
) -> dict[str, Any]:
    """Work out the fields of an `Evaluation` of classes. Points have no `predicted` classes."""
    label = labels.tolist()[positive]
    is_case = truth == positive
    if not is_case.any():
        raise ValueError(f"No row is of the positive class, {label!r}. Name another.")
    classified = truth[None] if predicted is None else predicted
    table = metrics.classification_metrics(classified, scores, truth, sample, positive, are_risks)
    predictions = pd.DataFrame(
        {"true": labels[truth], "predicted": labels[classified[0]], "score": scores[0, :, positive]}
    )
    is_predicted_case = None if predicted is None else predicted == positive
    held_out = HeldOut(scores[:, :, positive], is_predicted_case, is_case, sample, are_risks)
    fields = {"metrics": table, "predictions": predictions, "held_out": held_out, "positive": label}
    if predicted is None:
        table.loc[["accuracy", "balanced_accuracy", "sensitivity", "specificity"]] = np.nan
        predictions["predicted"] = None
        return fields

    n_classes = len(labels)
    pairs = np.bincount((truth * n_classes + predicted).ravel(), minlength=n_classes**2)
    fields["confusion"] = pd.DataFrame(
        pairs.reshape(n_classes, n_classes) / len(predicted),
        pd.Index(labels, name="true"),
        pd.Index(labels, name="predicted"),
    )
    is_right = predicted == truth
    recalls = [metrics.proportion(is_right, sample, truth == code) for code in range(n_classes)]
    fields["found"] = pd.DataFrame(recalls, labels)
    return fields


def _finish(
    fields: dict[str, Any],
    source: pd.DataFrame,
    site_names: pd.Index | None,
    baseline: np.ndarray | None = None,
) -> dict[str, Any]:
    """Give the predictions the index of their `source`, and add the results by site."""
    fields["predictions"] = mark_simulated(fields["predictions"].set_axis(source.index), source)
    if site_names is not None:
        table = _by_site(fields["held_out"], site_names, baseline)
        fields["by_site"] = mark_simulated(table, source)
        fields["n_sites"] = len(table) - 1
    return fields


def _by_site(held_out: HeldOut, names: pd.Index, baseline: np.ndarray | None) -> pd.DataFrame:
    sites = held_out.sample.sites
    assert sites is not None
    members = {names[code]: np.flatnonzero(sites == code) for code in np.unique(sites)}
    members[POOLED] = np.arange(len(sites))
    table = []
    for name, rows in members.items():
        sample = held_out.sample.among(rows)
        if name != POOLED:  # a site's patients did not train each other's model
            sample = Sample(sample.patients)
        scores = held_out.scores[:, rows]
        truth = held_out.truth[rows]
        row: dict[str, float] = {"patients": sample.n_patients()}
        if truth.dtype == bool:
            row["events"] = int(truth.sum())
            estimates = {"auc": metrics.auc(scores, truth, sample)}
            if held_out.are_risks:
                estimates |= metrics.calibration_metrics(scores, truth, sample)
                ratio = metrics.observed_over_expected(scores, truth, sample)
                estimates["observed_over_expected"] = ratio
        else:
            assert baseline is not None
            errors = metrics.regression_metrics(scores, baseline[:, rows], truth, sample)
            estimates = {metric: Estimate(*ends) for metric, ends in errors.iterrows()}
        for metric, (value, low, high) in estimates.items():
            row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
        table.append(row)
    return pd.DataFrame(table, pd.Index(list(members), dtype=object, name="site"))
