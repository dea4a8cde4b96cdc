"""Repeated cross-validation of a classifier."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier

from toolkit.evaluation.folds import deal, numbered
from toolkit.evaluation.metrics import classification_figures
from toolkit.evaluation.result import Result
from toolkit.flattening import FlattenedClassifier
from toolkit.flattening.flatten import split_table
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import DataWarning, as_frame, is_simulated, listed
from toolkit.tables.encoding import Encoder
from toolkit.tables.leaks import LeakWarning, warn_of_leaks
from toolkit.tables.outcomes import Classes, class_probabilities, one_a_row, split_groups


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """What `evaluate` found.

    Attributes
    ----------
    metrics : a row for each figure, with its "value" and its 95% interval, "low" to "high"
    confusion : true classes down and predicted ones across, averaged over the repeats
    positive : the class that sensitivity, specificity, AUC and average precision are for
    n_rows, n_patients : what it was computed on
    """

    metrics: pd.DataFrame
    confusion: pd.DataFrame
    positive: Any
    n_rows: int
    n_patients: int
    summary: str

    def _parts(self) -> list[str | pd.DataFrame]:
        return [
            self.summary,
            self.metrics,
            "Confusion matrix, averaged over the repeats:",
            self.confusion.map("{:.1f}".format),
        ]


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    positive: Any = None,
    *,
    n_splits: int = 5,
    n_repeats: int = 3,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a classifier by repeated stratified folds that keep patients whole.

    The intervals reflect the number of patients: neither repeats nor more rows from the same
    patients narrow them. "baseline_accuracy" is that of always calling the commonest class.

    Parameters
    ----------
    model : any scikit-learn classifier
        It is cloned for each fold. A `FlattenedClassifier`, alone or in a search, is scored by
        patient, and its `by` column serves as `groups`. Any other model is scored by row.
    groups : patient ids, or the name of their column. By default, each row is another patient.
    positive : a class, by default the rarest. With more than two, it stands against the rest.
    n_jobs : folds to run at once, through joblib

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.load_wdbc()
    >>> result = evaluate(trees.C45Classifier(), data.X, data.y)
    >>> result.positive, result.metrics.loc["accuracy"].round(2).tolist()
    ('malignant', [0.93, 0.91, 0.95])
    """
    if is_regressor(model):
        raise ValueError(f"evaluate scores classifiers, and {type(model).__name__} is a regressor.")
    X = X if isinstance(X, pd.DataFrame | np.ndarray) else as_frame(X).infer_objects().to_numpy()
    y = one_a_row("y", y, as_frame(X))
    X, patients = split_groups(X, groups) if not _flattens(model, groups) else (X, None)
    features, scored, unit = X, np.arange(len(y)), "row"
    if flattener := _flattener(model):
        features, owners, _ = split_table(X, flattener.by, None, flattener.time, None)
        y = owners.labels(y, flattener.mixed_labels).iloc[owners.codes].set_axis(y.index)
        scored, unit = owners.one_each(scored), "patient"
        patients = owners.codes if patients is None else patients
        if (patients[scored][owners.codes] != patients).any():
            raise ValueError(f"groups would split the rows of a {flattener.by!r}. Leave it out.")
    classes = Classes.learn(y, as_frame(X))
    encoder, values = Encoder.learn(features)
    warn_of_leaks(encoder, values, classes.codes)
    patients = numbered(values, classes.codes) if patients is None else patients
    truth, labels = classes.codes[scored], classes.labels
    place = replace(classes, codes=truth).positive(positive)
    folds = deal(classes.codes, patients, n_splits, n_repeats, random_state)
    warn_of_small_classes(classes, patients, n_splits)

    tests = [(r, folds[r] == fold) for r in range(n_repeats) for fold in range(n_splits)]
    predicted, scores = np.empty(folds.shape, dtype=int), np.empty((*folds.shape, len(labels)))
    jobs = [(model, X, y, test, labels) for _, test in tests]
    for (r, test), done in zip(tests, run("Folds", _held_out, jobs, n_jobs), strict=True):
        predicted[r, test], scores[r, test] = done
    predicted, scores = predicted[:, scored], scores[:, scored]

    has_probabilities = hasattr(model, "predict_proba")
    metrics = classification_figures(
        predicted, scores, truth, patients[scored], place, has_probabilities
    )
    pairs = np.bincount((truth * len(labels) + predicted).ravel(), minlength=len(labels) ** 2)
    confusion = pd.DataFrame(
        pairs.reshape(len(labels), -1) / n_repeats,
        pd.Index(labels, name="true"),
        pd.Index(labels, name="predicted"),
    )
    positive, n_patients = labels.tolist()[place], int(patients.max()) + 1
    grouped = groups is not None or flattener is not None
    summary = (
        f"{type(model).__name__} on {len(y):,} {'simulated ' * is_simulated(X)}rows"
        + (f" from {n_patients:,} patients" if grouped else ", each taken to be another patient")
        + f", scored by {unit} in {n_repeats} × {n_splits} folds, with 95% intervals. The positive "
        f"class is {positive!r} ({np.mean(truth == place):.1%} of {unit}s)."
        + ("" if has_probabilities else " The model gives no probabilities, so there is no RMSE.")
    )
    return Evaluation(metrics, confusion, positive, len(y), n_patients, summary)


def _flattener(model: Any) -> FlattenedClassifier | None:
    parts = [model, *model.get_params().values()]
    return next((part for part in parts if isinstance(part, FlattenedClassifier)), None)


def _flattens(model: Any, groups: Any) -> bool:
    """Whether `groups` names the column that the model itself flattens by, and so needs."""
    flattener = _flattener(model)
    return flattener is not None and isinstance(groups, str) and groups == flattener.by


def warn_of_small_classes(classes: Classes, patients: np.ndarray, n_splits: int) -> None:
    sizes = pd.Series(patients).groupby(classes.codes).nunique().to_numpy()
    if (sizes < n_splits).any():
        warnings.warn(
            f"Class {listed(classes.labels[sizes < n_splits])} has fewer patients than the "
            f"{n_splits} folds, so its figures say little. Merge it with another, or add patients.",
            DataWarning,
            stacklevel=3,
        )


def run(
    task: str, work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """`work(*job)` for each job, in order, with progress."""
    results = []
    with Progress(task, len(jobs)) as progress:
        parallel = joblib.Parallel(n_jobs, return_as="generator")
        for result in parallel(joblib.delayed(work)(*job) for job in jobs):
            results.append(result)
            progress.advance()
    return results


def fit_fold(model: Any, X: Any, y: pd.Series) -> Any:
    """A fitted clone. A fold that is left with one class can only predict that class."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LeakWarning)  # the whole table has been checked
        return (clone(model) if y.nunique() > 1 else DummyClassifier()).fit(X, y)


def _held_out(
    model: Any, X: Any, y: pd.Series, test: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    fitted, X = fit_fold(model, X[~test], y[~test]), X[test]
    predicted = pd.Index(labels).get_indexer(fitted.predict(X))
    if hasattr(fitted, "predict_proba") or not hasattr(fitted, "decision_function"):
        return predicted, class_probabilities(fitted, X, labels)
    margins = fitted.decision_function(X)
    margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
    scores = np.full((len(X), len(labels)), margins.min())
    scores[:, pd.Index(labels).get_indexer(fitted.classes_)] = margins
    return predicted, scores
