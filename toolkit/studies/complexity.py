"""Complexity as a guide: to the classifier that will do best, and to the best flattening."""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from toolkit import complexity
from toolkit.clustering import principal_components
from toolkit.complexity import Geometry
from toolkit.complexity.measures import LABEL_BLIND, MEASURES, values_or_nan
from toolkit.datasets import Dataset
from toolkit.evaluation import logistic_regression, metrics
from toolkit.evaluation.cohort import cohorts
from toolkit.evaluation.folds import plan_folds
from toolkit.evaluation.predicting import predict_held_out
from toolkit.flattening import FlattenedClassifier, Flattening
from toolkit.flattening.patients import Patients
from toolkit.neighbors import IBkClassifier
from toolkit.runtime.parallel import run
from toolkit.runtime.progress import Progress
from toolkit.studies import flattenings
from toolkit.studies.comparisons import Models, named
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.leaks import already_checked
from toolkit.tables.results import Result
from toolkit.tables.types import ColumnLike, Groups, TableLike
from toolkit.tables.wording import is_simulated
from toolkit.trees import C45Classifier, ForestClassifier

Problems: TypeAlias = Mapping[tuple[str, str], Dataset]


@dataclass(frozen=True, repr=False, eq=False)
class Competence(Result):
    """What `competence` found.

    Parameters
    ----------
    problems : dict
        The problems that were studied.
    measures : DataFrame
        Each problem's complexity.
    errors : DataFrame
        Each model's cross-validated error on each problem.
    table : DataFrame
        Each problem's "winner", its "error", whether it is "clear" of every other model by paired
        tests at 5%, and its "x" and "y" on the measures' first two principal components.
    axes : DataFrame
        Each measure's loadings on those components.
    foresight : DataFrame
        How well the measures predict each model's error: the mean absolute error, on problems that
        were held out at random or with their whole family. "regret" is the accuracy that is lost by
        using the predicted winner in place of the real one.
    summary : str
        What it was computed on.
    margins : ndarray of shape (n_models,)
        The absolute error that nine in ten of the held-out families' problems stayed within.

    Examples
    --------
    >>> from toolkit.datasets import make_problems
    >>> competence(make_problems(2), {"IB1": IBkClassifier()}).errors.shape
    (10, 1)
    """

    problems: Problems
    measures: pd.DataFrame
    errors: pd.DataFrame
    table: pd.DataFrame
    axes: pd.DataFrame
    foresight: pd.DataFrame
    summary: str
    margins: np.ndarray

    _chart = "competence_map"

    def _parts(self) -> list[str | pd.DataFrame]:
        wins = pd.crosstab(self.table.index.get_level_values(0), self.table["winner"].to_numpy())
        wins = wins.reindex(columns=self.errors.columns, fill_value=0)
        return [self.summary, wins.rename_axis(index=None, columns="wins")]

    def predict(
        self, X: TableLike, y: ColumnLike, groups: Groups = None, *, sample: int | None = None
    ) -> pd.DataFrame:
        """Predict each model's error on a new problem from its complexity, with no model trained.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The new problem's variables.
        y : array-like of shape (n_rows,)
            Its classes.
        groups : array-like, column name or False, optional
            The patient ids, as for `evaluate`.
        sample : int, optional
            Measure the complexity on only so many patients, drawn at random.

        Returns
        -------
        DataFrame
            Each model's "error", with a 90% prediction interval from "low" to "high". That does not
            hold for a problem that is unlike all of those that were studied.
        """
        measures = complexity.measure(X, y, "all", groups, sample=sample)
        new = measures.replace(np.inf, np.nan).to_frame().T
        model = _error_regression(self.measures).fit(self.measures, self.errors.to_numpy())
        error = np.ravel(model.predict(new)).clip(0, 1)
        columns = {"error": error, "low": error - self.margins, "high": error + self.margins}
        return pd.DataFrame(columns, self.errors.columns).clip(0, 1)


def competence(
    problems: Problems,
    models: Models | None = None,
    *,
    n_splits: int = 5,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Competence:
    """Find the domains of competence: which classifier does best at which complexity.

    Parameters
    ----------
    problems : dict
        A Dataset for each pair of a family and a name, as from `make_problems` and
        `flattened_problems`. Problems that share their patients or their recipe are one family.
    models : estimator or dict of estimators, optional
        The classifiers, by name. By default IB3, C4.5, logistic regression and a forest of 100.
    n_splits : int, default=5
        The number of folds.
    sample : int, optional
        Measure a larger problem's complexity on only so many patients, drawn at random.
    random_state : int or None, default=0
        The seed of the folds and the samples.
    n_jobs : int, optional
        The number of problems to run at once, through joblib.

    Returns
    -------
    Competence
        Each problem's complexity and errors, and how well the one predicts the other.

    Examples
    --------
    >>> from toolkit.datasets import make_problems
    >>> models = {"C4.5": C45Classifier(), "Logistic": logistic_regression(1)}
    >>> competence(make_problems(2), models).table.loc[("plane", "plane 1"), "winner"]
    'Logistic'
    """
    _check_problems(problems)
    if models is None:
        models = {
            "IB3": IBkClassifier(3),
            "C4.5": C45Classifier(),
            "Logistic": logistic_regression(1),
            "Forest": ForestClassifier(100, calibrate=False),
        }
    models = named(models)
    jobs = [
        (name, problem, models, n_splits, sample, random_state)
        for (_, name), problem in problems.items()
    ]
    results = run("Problems", _try_problem, jobs, n_jobs)
    index = pd.MultiIndex.from_tuples(list(problems), names=["family", "problem"])
    measures = pd.DataFrame([result.measures for result in results]).set_axis(index)
    measures = measures.replace(np.inf, np.nan)
    errors = pd.DataFrame([result.errors for result in results], index, list(models))

    coordinates, axes, _ = principal_components(measures)
    signs = np.where(axes.max() >= -axes.min(), 1, -1)  # so that the largest loading is positive
    table = pd.DataFrame({"winner": errors.idxmin(axis=1), "error": errors.min(axis=1)})
    table["clear"] = [result.has_clear_winner for result in results]
    table[["x", "y"]] = coordinates * signs

    n_simulated = sum(is_simulated(problem.frame) for problem in problems.values())
    summary = (
        f"{len(index)} problems, {n_simulated} of them simulated, each scored in {n_splits} folds. "
        f"The winner is clear of all other models in {table['clear'].sum()}."
    )
    if sample:
        summary += f" Complexity is measured on at most {sample:,} patients of each."
    foresight, margins = _cross_validate_errors(measures, errors, random_state)
    return Competence(
        dict(problems), measures, errors, table, axes * signs, foresight, summary, margins
    )


def _check_problems(problems: Any) -> None:
    is_well_formed = isinstance(problems, Mapping) and all(
        isinstance(key, tuple) and len(key) == 2 and isinstance(problem, Dataset)
        for key, problem in problems.items()
    )
    if not is_well_formed:
        raise ValueError(
            'Give the problems as {("family", "name"): dataset}. For a table of your own, the '
            'dataset is Dataset(table, "outcome", "", simulated=False).'
        )
    if len(problems) < 10 or len({family for family, _ in problems}) < 2:
        raise ValueError(
            "It takes 10 problems, of two families or more, to hold some out. Add some, as in "
            "problems | datasets.make_problems()."
        )


def expecting_no_leaks(problem: Dataset) -> AbstractContextManager[Any]:
    """Skip the check for leaks in a simulated problem, which one column may well solve."""
    return already_checked(problem.simulated)


class _ProblemResult(NamedTuple):
    measures: pd.Series
    errors: np.ndarray
    has_clear_winner: bool


def _try_problem(
    name: str,
    problem: Dataset,
    models: Mapping[str, Any],
    n_splits: int,
    sample: int | None,
    seed: int | None,
) -> _ProblemResult:
    """Measure one problem's complexity, and cross-validate every model on it."""
    X, y, groups = problem.X, problem.y, problem.groups
    with expecting_no_leaks(problem):
        try:
            measures = complexity.measure(X, y, "all", groups, sample=sample, random_state=seed)
            ready = cohorts((model, X, y, groups) for model in models.values())
            plan = plan_folds(ready[0], None, n_splits, 1, seed)
            predictions = predict_held_out("Folds", ready, [plan] * len(ready))
        except ValueError as error:
            raise ValueError(f"Problem {name!r}: {error}") from error

    rows = predictions[0].rows
    is_wrong = np.array([own.predicted[0] != ready[0].truth[rows] for own in predictions], float)
    errors = is_wrong.mean(axis=1)
    winner = errors.argmin()
    patients = metrics.Sample(ready[0].patients).among(rows)
    excess_errors = np.delete(is_wrong - is_wrong[winner], winner, axis=0)
    is_worse = [metrics.mean(excess[None], patients).low > 0 for excess in excess_errors]
    return _ProblemResult(measures, errors, len(is_worse) > 0 and all(is_worse))


def _error_regression(measures: pd.DataFrame) -> Pipeline:
    """Give the paper's linear regression for its two measures, and ridge regression for more.

    A new problem's measures are clipped to the range that was seen.
    """
    is_few = measures.shape[1] <= len(flattenings.MEASURES)
    regression = LinearRegression() if is_few else Ridge(0.3)
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), MinMaxScaler(clip=True), regression
    )


def _cross_validate_errors(
    measures: pd.DataFrame, errors: pd.DataFrame, seed: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Give the `foresight` and the `margins` of a `Competence`."""
    truth = errors.to_numpy()
    schemes = {
        "problems": list(KFold(10, shuffle=True, random_state=seed).split(truth)),
        "families": list(LeaveOneGroupOut().split(truth, groups=errors.index.codes[0])),
    }
    sources = {
        "no measure": pd.DataFrame(np.zeros(len(truth))),
        "the paper's two": measures[list(flattenings.MEASURES)],
        "all measures": measures,
    }
    rows = {}
    absolute_errors = {}
    for scheme, folds in schemes.items():
        for source, table in sources.items():
            predicted = cross_val_predict(_error_regression(table), table, truth, cv=folds)
            predicted = predicted.reshape(truth.shape).clip(0, 1)
            error_of_choice = truth[np.arange(len(truth)), predicted.argmin(axis=1)]
            regret = error_of_choice - truth.min(axis=1)
            absolute_errors[scheme, source] = abs(predicted - truth)
            rows[scheme, source] = [*absolute_errors[scheme, source].mean(axis=0), regret.mean()]
    foresight = pd.DataFrame(rows, [*errors.columns, "regret"]).T
    margins = np.quantile(absolute_errors["families", "all measures"], 0.9, axis=0, method="higher")
    return foresight.rename_axis(["held out", "predicted from"]), margins


class _Candidate(NamedTuple):
    complexity: float
    flattening: Flattening
    columns: list[Hashable]


class ComplexitySearch(FlattenedClassifier):
    """A `FlattenedClassifier` that chooses the flattening and the columns of least complexity.

    Each flattening is measured with all its columns. For the best few, forward selection then adds
    columns while the measure falls. The search is part of `fit`, so `evaluate` repeats it inside
    each fold, which makes it nested cross-validation.

    Parameters
    ----------
    estimator : classifier
        What is trained on the chosen flattening.
    by : column name, default="patient"
        The patient id.
    measure : str, default="boundary"
        The measure of complexity to minimise.
    n_best : int, default=3
        The number of flattenings whose columns are searched.
    max_columns : int, default=6
        The most columns that forward selection adds.
    extremes : dict, optional
        The lowest and highest rows to try, as for `compare_flattenings`.
    time : column name, optional
        What orders a patient's rows.
    mixed_labels : str or label, optional
        What to do if a patient's rows differ in the outcome, as for `flatten`.
    sample : int, optional
        Measure the complexity on only so many patients, drawn at random.
    random_state : int or None, default=0
        The seed of the sample and of the random flattening.
    n_jobs : int, optional
        The number of flattenings to measure at once, through joblib.

    Attributes
    ----------
    search_ : DataFrame
        Every "flattening" and set of "columns" that was kept, the least complex first. These values
        are optimistic: the least of many is low even when there is nothing to find.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.make_microcalcifications()  # simulated
    >>> search = ComplexitySearch(trees.C45Classifier(), max_columns=2)
    >>> len(search.fit(data.frame.drop(columns="diagnosis"), data.y).flat_columns_)
    2
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        by: Hashable = "patient",
        measure: str = "boundary",
        *,
        n_best: int = 3,
        max_columns: int = 6,
        extremes: Mapping[Hashable, str] | None = None,
        time: Hashable = None,
        mixed_labels: Hashable = None,
        sample: int | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.by = by
        self.measure = measure
        self.n_best = n_best
        self.max_columns = max_columns
        self.extremes = extremes
        self.time = time
        self.mixed_labels = mixed_labels
        self.sample = sample
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _choose(
        self, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> tuple[Flattening, Any]:
        check_choice(
            "measure", self.measure, [name for name in MEASURES if name not in LABEL_BLIND]
        )
        check_number("n_best", self.n_best, 1, whole=True)
        check_number("max_columns", self.max_columns, 0, whole=True)

        def with_all_columns(flattening: Flattening) -> _Candidate:
            flat = flattening.apply(features, patients)
            value = self._complexity(self._geometry(flat, labels))
            return _Candidate(value, flattening, list(flat.columns))

        def with_selected_columns(flattening: Flattening) -> list[_Candidate]:
            flat = flattening.apply(features, patients)
            path = self._forward_selection(self._geometry(flat, labels))
            return [_Candidate(value, flattening, list(flat.columns[kept])) for value, kept in path]

        tried = flattenings.one_row_each(features, self.extremes, self.random_state)
        candidates = run("Flattenings", with_all_columns, [(each,) for each in tried], self.n_jobs)
        best = sorted(candidates, key=lambda candidate: candidate.complexity)[: self.n_best]
        jobs = [(candidate.flattening,) for candidate in best]
        for path in run("Searching", with_selected_columns, jobs, self.n_jobs):
            candidates += path
        candidates.sort(key=lambda candidate: (candidate.complexity, len(candidate.columns)))
        rows = [(each.flattening.name, each.columns, each.complexity) for each in candidates]
        self.search_ = pd.DataFrame(rows, columns=["flattening", "columns", self.measure])
        return candidates[0].flattening, candidates[0].columns

    def _geometry(self, flat: pd.DataFrame, labels: pd.Series) -> Geometry:
        with already_checked():  # the classifier warns of leaks when it is fitted
            return Geometry(flat, labels, None, self.random_state, self.sample)

    def _complexity(self, geometry: Geometry) -> float:
        return float(np.nan_to_num(values_or_nan(geometry, [self.measure])[0], nan=np.inf))

    def _forward_selection(self, geometry: Geometry) -> list[tuple[float, list[int]]]:
        """Give the complexity and the columns after each step, for as long as it falls."""
        columns = geometry.space.columns.tolist()
        path: list[tuple[float, list[int]]] = []
        kept: list[int] = []
        least = np.inf
        with Progress("Searching", None) as progress:
            for _ in range(min(self.max_columns, len(columns))):
                steps = []
                for column in columns:
                    if column not in kept:
                        extended = [*kept, column]
                        steps.append((self._complexity(geometry.part(columns=extended)), extended))
                        progress.advance()
                value, kept = min(steps)
                if value >= least:
                    break
                least = value
                path.append((value, kept))
        return path
