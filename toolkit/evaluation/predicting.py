"""Fitting a model on each fold of a cross-validation, and collecting its held-out predictions."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.folds import Plan
from toolkit.evaluation.scheduling import Fit, run_fits
from toolkit.runtime.budget import check_memory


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
        check_memory_for_scores(cohort, plan.n_repeats, len(cohorts))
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


def check_memory_for_scores(cohort: Cohort, n_repeats: int, n_cohorts: int = 1) -> None:
    """Refuse an outcome of so many classes that their probabilities would not fit in memory."""
    n_rows = len(cohort.y)
    n_classes = len(cohort.classes.labels) if cohort.classes else 1
    check_memory(
        f"Scoring {n_rows:,} rows in {n_classes:,} classes, {n_repeats:,} time(s),",
        8 * n_repeats * n_rows * (n_classes * (n_cohorts + 2) + 8),
        "Merge rare classes, or use fewer repeats or rows.",
    )
