"""Scoring a model on patients that it has not seen."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation import metrics
from toolkit.evaluation.cohort import Cohort
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import run
from toolkit.tables.checks import check_number
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated


class HeldOut(NamedTuple):
    """The positive class against the rest."""

    scores: np.ndarray  # repeats × rows
    called: np.ndarray  # likewise
    cases: np.ndarray
    patients: np.ndarray
    are_risks: bool


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """What `evaluate` found.

    Attributes
    ----------
    metrics : a row for each figure, with its "value" and its 95% interval, "low" to "high"
    predictions : the "true" and "predicted" outcome of each row, in the first repeat, and for
        classes the "score" of the positive one
    n_rows, n_patients : what it was computed on
    warnings : each column that was used although it gives the outcome away

    These are None for a numeric outcome:

    positive : the class that sensitivity, specificity, AUC and average precision are for
    confusion : true classes down and predicted ones across, averaged over the repeats
    found : the share of each class that was found, with its interval
    held_out : every repeat's predictions, for `calibration` and its kin

    Examples
    --------
    >>> from toolkit import neighbors
    >>> X, y = np.arange(20)[:, None], ["well"] * 10 + ["ill"] * 10
    >>> result = evaluate(neighbors.IBkClassifier(), X, y)
    >>> result.n_patients, result.confusion.sum(axis=1).tolist()
    (20, [10.0, 10.0])
    """

    metrics: pd.DataFrame
    predictions: pd.DataFrame
    n_rows: int
    n_patients: int
    summary: str
    positive: Any = None
    confusion: Any = None
    found: Any = None
    held_out: HeldOut | None = None
    warnings: tuple[str, ...] = ()

    @property
    def basis(self) -> str:
        """The summary without the model's name."""
        return self.summary.split(" on ", 1)[1]

    def _parts(self) -> list[str | pd.DataFrame]:
        if self.confusion is None:
            return [self.summary, *self.warnings, self.metrics]
        confusion = self.confusion.map(lambda count: f"{round(count, 1):.10g}")
        return [
            self.summary,
            *self.warnings,
            self.metrics,
            "Confusion matrix, for one pass over the patients:",
            confusion,
        ]


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    positive: Any = None,
    *,
    roles: Mapping[Hashable, str] | None = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a model by repeated stratified folds that keep patients whole.

    The intervals reflect the number of patients: neither repeats nor more rows from the same
    patients narrow them. "baseline_accuracy" is that of always calling the commonest class.

    A regressor gets "mae" (mean absolute error), "rmse" and Pearson's "r", beside "baseline_mae",
    that of always predicting the training median.

    Parameters
    ----------
    model : any scikit-learn classifier or regressor
        It is cloned for each fold. A `FlattenedClassifier`, alone or in a search, is scored by
        patient, and its `by` column serves as `groups`. Any other model is scored by row.
    groups : patient ids, or the name of their column. By default the patient id is found as by
        `studies.column_roles`. False states that every row is another patient.
    positive : a class. By default it is the model's own; else 1, True or yes; else the rarest. With
        more than two, it stands against the rest.
    roles : roles that overrule those of `studies.column_roles`, by column. Ids are never
        predictors, and a column whose missingness gives the outcome away is refused.
    n_jobs : folds to run at once, through joblib

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> result = evaluate(trees.C45Classifier(), data.X, data.y)
    >>> result.positive, result.metrics.loc["accuracy"].round(2).tolist()
    ('malignant', [0.93, 0.91, 0.95])
    """
    cohorts = [Cohort(model, X, y, groups, roles=roles)]
    (result,) = evaluate_all("Folds", cohorts, positive, n_jobs, n_splits, n_repeats, random_state)
    return result


def evaluate_all(
    task: str,
    cohorts: Sequence[Cohort],
    positive: Any = None,
    n_jobs: int | None = None,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
) -> list[Evaluation]:
    """`evaluate` for several cohorts. Their folds form one queue, which keeps all workers busy."""
    dealt, jobs = [], []
    for cohort in cohorts:
        model = cohort.model
        if cohort.classes:
            # It is settled on the whole table, so that every fold's threshold serves one class.
            label = cohort.classes.labels.tolist()[cohort.positive_index(positive)]
            if model.get_params(deep=False).get("positive", 0) is None:
                model = clone(model).set_params(positive=label)
        _check_memory(cohort, n_repeats, len(cohorts))
        dealt.append(cohort.folds(n_splits, n_repeats, random_state))
        jobs += [(cohort, model, own == fold) for own in dealt[-1] for fold in range(n_splits)]
    done, results = run(task, Cohort.held_out, jobs, n_jobs)[::-1], []
    for cohort, folds in zip(cohorts, dealt, strict=True):
        predicted, baseline = np.empty(folds.shape, cohort.truth.dtype), np.empty(folds.shape)
        scores = np.empty((*folds.shape, done[-1][1].shape[1]))
        for repeat, fold in np.ndindex(n_repeats, n_splits):
            test = folds[repeat] == fold
            predicted[repeat, test], scores[repeat, test] = done.pop()
            if not cohort.classes:
                baseline[repeat, test] = np.median(cohort.truth[~test])
        how = f"in {n_repeats} × {n_splits} folds"
        results.append(_report(cohort, predicted, scores, baseline, positive, how))
    return results


def _check_memory(cohort: Cohort, n_repeats: int, n_cohorts: int = 1) -> None:
    check_number("n_repeats", n_repeats, 1, whole=True)
    n, k = len(cohort.y), len(cohort.classes.labels) if cohort.classes else 1
    check_memory(
        f"Scoring {n:,} rows{f' in {k:,} classes' * (k > 1)}, {n_repeats:,} time(s),",
        8 * n_repeats * n * (k * (n_cohorts + 2) + 8),
        "Merge rare classes, or use fewer repeats or rows.",
    )


def evaluate_fitted(
    model: Any, X: Any, y: Any, groups: Any = None, positive: Any = None
) -> Evaluation:
    """Score a fitted model on a separate cohort, with `evaluate`'s figures.

    The cohort must share no patient with the one that the model was fitted or chosen on. The
    baseline for a number is this cohort's own median.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> model = trees.C45Classifier().fit(data.X[:400], data.y[:400])
    >>> evaluate_fitted(model, data.X[400:], data.y[400:]).n_patients
    169
    """
    check_is_fitted(model)
    cohort = Cohort(model, X, y, groups, fitted=True)
    _check_memory(cohort, 1)
    predicted, scores = cohort.predict(model)
    baseline = np.full((1, len(predicted)), np.median(cohort.truth))
    return _report(cohort, predicted[None], scores[None], baseline, positive, "as a test cohort")


def _report(
    cohort: Cohort,
    predicted: np.ndarray,
    scores: np.ndarray,
    baseline: np.ndarray,
    positive: Any,
    how: str,
) -> Evaluation:
    """The arrays are repeats × rows."""
    model, rows = cohort.model, cohort.scored
    n_rows, n_patients = len(cohort.y), int(cohort.patients.max()) + 1
    truth, patients, index = cohort.truth[rows], cohort.patients[rows], cohort.y.index[rows]
    if cohort.unit == "patient":
        predicted, scores = predicted[:, rows], scores[:, rows]
    name = type(model[-1] if isinstance(model, Pipeline) else model).__name__
    whose = (
        f" from {n_patients:,} patients" if cohort.grouped else ", each taken to be another patient"
    )
    summary = (
        f"{name} on {n_rows:,} {'simulated ' * is_simulated(cohort.X)}rows{whose}, scored by "
        f"{cohort.unit} {how}, with 95% intervals. {cohort.roles.summary()}"
    ).strip()
    warnings = tuple(cohort.warnings)
    if not cohort.classes:
        predictions = pd.DataFrame({"true": truth, "predicted": predicted[0]}, index)
        predictions.attrs["simulated"] = is_simulated(cohort.X)
        figures = metrics.regression_figures(predicted, baseline[:, rows], truth, patients)
        return Evaluation(figures, predictions, n_rows, n_patients, summary, warnings=warnings)

    labels, place = cohort.classes.labels, cohort.positive_index(positive)
    positive, has_probabilities = labels.tolist()[place], hasattr(model, "predict_proba")
    if not (truth == place).any():
        raise ValueError(f"No row is of the positive class, {positive!r}. Name another.")
    summary += (
        f" The positive class is {positive!r} ({np.mean(truth == place):.1%} of {cohort.unit}s)."
    )
    summary += (
        "" if has_probabilities else " The model gives no probabilities, so there is no RMSE."
    )
    figures = metrics.classification_figures(
        predicted, scores, truth, patients, place, has_probabilities
    )
    predictions = pd.DataFrame(
        {"true": labels[truth], "predicted": labels[predicted[0]], "score": scores[0, :, place]},
        index,
    )
    predictions.attrs["simulated"] = is_simulated(cohort.X)
    pairs = np.bincount((truth * len(labels) + predicted).ravel(), minlength=len(labels) ** 2)
    confusion = pd.DataFrame(
        pairs.reshape(len(labels), -1) / len(predicted),
        pd.Index(labels, name="true"),
        pd.Index(labels, name="predicted"),
    )
    present, hits = cohort.classes.precedence, predicted == truth
    found = pd.DataFrame(
        [metrics.share(hits, patients, truth == c) for c in present], labels[present]
    )
    held = HeldOut(
        scores[:, :, place], predicted == place, truth == place, patients, has_probabilities
    )
    return Evaluation(
        figures,
        predictions,
        n_rows,
        n_patients,
        summary,
        positive,
        confusion,
        found,
        held,
        warnings,
    )
