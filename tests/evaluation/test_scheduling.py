"""Sharing a fit between models, and running folds in threads, change no result."""

import threading
from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from toolkit import datasets, evaluation, studies
from toolkit.evaluation import scheduling
from toolkit.evaluation.cohort import Cohort
from toolkit.regression import AdditiveClassifier, PointsClassifier, _curves
from toolkit.runtime import progress
from toolkit.trees import RiskTreeClassifier

ICU = datasets.make_icu(300)
X = ICU.X[["age", "gcs", "shock", "admission_type", "bilirubin"]]


@pytest.fixture
def solved(monkeypatch):
    """The inputs of each additive model that was really fitted."""
    calls = []
    solve = _curves._solve_afresh
    monkeypatch.setattr(_curves, "_solve_afresh", lambda given: calls.append(given) or solve(given))
    return calls


def test_models_that_start_from_the_same_curves_fit_them_once(solved):
    models = {
        "additive": AdditiveClassifier(),
        "best two": AdditiveClassifier(n_variables=2),
        "points": PointsClassifier(),
        "tree": RiskTreeClassifier(),
        "falling": AdditiveClassifier(directions={"age": -1}),
    }
    together = studies.validate(X, ICU.y, models=models, n_splits=3, n_repeats=1)
    assert len(solved) == 3 * 2  # in each fold, one with a direction and one without
    for name, model in models.items():
        alone = evaluation.evaluate(model, X, ICU.y, n_splits=3, n_repeats=1)
        assert alone.predictions.equals(together.evaluations[name].predictions)


def test_a_fit_is_shared_only_for_the_same_values_and_outcomes(solved):
    changed = X.assign(age=X["age"].mask(np.arange(300) == 7))
    with _curves.SharedFits().in_use():
        for table, y in [(X, ICU.y), (X.copy(), ICU.y), (changed, ICU.y), (X, ICU.y.array[::-1])]:
            AdditiveClassifier().fit(table, y)
    assert len(solved) == 3
    AdditiveClassifier().fit(X, ICU.y)
    assert len(solved) == 4


@pytest.mark.parametrize(
    ("model", "n_jobs", "uses_threads"),
    [
        (AdditiveClassifier(), None, True),
        (evaluation.logistic_regression(), None, True),
        (AdditiveClassifier(), 1, False),
        (make_pipeline(evaluation.DesignMatrix(), GaussianNB()), None, False),
    ],
)
def test_a_large_tables_folds_of_our_models_run_in_threads(
    monkeypatch, model, n_jobs, uses_threads
):
    expected = evaluation.evaluate(model, X, ICU.y, n_repeats=1)
    threads = set()
    held_out = Cohort.held_out

    def noting_the_thread(*arguments):
        threads.add(threading.current_thread())
        return held_out(*arguments)

    monkeypatch.setattr(Cohort, "held_out", noting_the_thread)
    monkeypatch.setattr(scheduling, "_FEWEST_VALUES", X.size)
    monkeypatch.setattr(scheduling, "n_threads", lambda: 2)
    result = evaluation.evaluate(model, X, ICU.y, n_repeats=1, n_jobs=n_jobs)
    assert result.predictions.equals(expected.predictions)
    assert (threads != {threading.current_thread()}) == uses_threads


@pytest.mark.parametrize("is_for_a_widget", [False, True])
def test_a_fold_in_a_thread_says_that_it_compiles_unless_a_widget_waits(
    monkeypatch, capsys, is_for_a_widget
):
    held_out = Cohort.held_out

    def announcing(*arguments):
        progress.StatusLine(is_notice=True).write("Compiling")
        progress.StatusLine().write("A bar of its own")
        return held_out(*arguments)

    monkeypatch.setattr(Cohort, "held_out", announcing)
    monkeypatch.setattr(scheduling, "_n_useful_threads", lambda *_: 2)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with progress.followed_by(lambda *_: None) if is_for_a_widget else nullcontext():
        evaluation.evaluate(evaluation.logistic_regression(), X, ICU.y, n_repeats=1)
    written = capsys.readouterr().err
    assert ("Compiling" in written) != is_for_a_widget and "of its own" not in written
