"""Which fits of a cross-validation share a job, and how many jobs run at once."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np

from toolkit.evaluation.cohort import Cohort, is_all_ours
from toolkit.evaluation.folds import Split
from toolkit.regression import AdditiveClassifier, PointsClassifier
from toolkit.regression._curves import SharedFits
from toolkit.runtime.parallel import n_threads, run
from toolkit.runtime.progress import is_followed, notices_shown
from toolkit.trees import RiskTreeClassifier

Predicted = tuple[np.ndarray, np.ndarray]  # as from `Cohort.held_out`

_START_FROM_CURVES = AdditiveClassifier, PointsClassifier, RiskTreeClassifier
_FEWEST_VALUES = 100_000  # a smaller table's folds are mostly Python, which threads cannot share
_MOST_VALUES = 20_000_000  # in all the folds that are in memory at once


class Fit(NamedTuple):
    """One model on one fold."""

    cohort: Cohort
    model: Any
    split: Split


def run_fits(task: str, fits: Sequence[Fit], n_jobs: int | None) -> list[Predicted]:
    """Fit each model on its training part and predict its test part. The results are in order."""
    members: dict[Hashable, list[int]] = {}
    for index, (_, model, split) in enumerate(fits):
        fold = split.train.tobytes() if isinstance(model, _START_FROM_CURVES) else index
        members.setdefault(fold, []).append(index)
    jobs = [tuple(fits[index] for index in indices) for indices in members.values()]

    is_left_to_us = n_jobs is None and joblib.effective_n_jobs(None) == 1
    if is_left_to_us and (n_workers := _n_useful_threads(fits, len(jobs))) > 1:
        work = partial(_fit_together, shows_notices=not is_followed())
        with joblib.parallel_config("threading"):
            results = run(task, work, jobs, n_workers)
    else:
        results = run(task, _fit_together, jobs, n_jobs)
    by_index: dict[int, Predicted] = {}
    for indices, predictions in zip(members.values(), results, strict=True):
        by_index.update(zip(indices, predictions, strict=True))
    return [by_index[index] for index in range(len(fits))]


def _fit_together(*fits: Fit, shows_notices: bool = False) -> list[Predicted]:
    with SharedFits().in_use(), notices_shown(shows_notices):
        return [cohort.held_out(model, split.test, split.train) for cohort, model, split in fits]


def _n_useful_threads(fits: Sequence[Fit], n_jobs: int) -> int:
    """Count the jobs to run at once, since no single fit keeps every core busy throughout."""
    cohorts = {fit.cohort for fit in fits}
    n_values = max((cohort.X.size for cohort in cohorts), default=0)
    if n_values < _FEWEST_VALUES or not all(is_all_ours(cohort.model) for cohort in cohorts):
        return 1
    return min(n_threads(), n_jobs // 2, _MOST_VALUES // n_values)
