"""Domains of competence: which classifier wins where among many problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from toolkit import complexity
from toolkit.clustering import principal_components
from toolkit.datasets import Dataset
from toolkit.evaluation import logistic_regression, metrics
from toolkit.evaluation.cohort import Cohort
from toolkit.neighbors import IBkClassifier
from toolkit.runtime.parallel import run
from toolkit.studies.comparison import named
from toolkit.studies.flattening_trial import MEASURES
from toolkit.tables.leaks import already_checked
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated
from toolkit.trees import C45Classifier, ForestClassifier

Problems = Mapping[tuple[str, str], Dataset]


def _foreteller(measures: pd.DataFrame) -> Pipeline:
    """The paper's line for its two measures, and a ridge for the many, held to the range seen."""
    line = LinearRegression() if measures.shape[1] <= len(MEASURES) else Ridge(0.3)
    return make_pipeline(SimpleImputer(keep_empty_features=True), MinMaxScaler(clip=True), line)


@dataclass(frozen=True, repr=False, eq=False)
class Competence(Result):
    """What `competence` found.

    Attributes
    ----------
    measures, errors : each problem's complexity, and each model's error by cross-validation
    table : the "winner", its "error", whether it is "clear" of every other model by paired tests at
        5%, and the problem's place, "x" and "y", on the measures' first two principal components
    axes : each measure's loadings on those
    foresight : the mean miss of each model's error, foretold from the measures, for problems that
        were held out at random or with their whole family. "regret" is the error that is lost by
        using the model foretold to win, against the real winner.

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
    _misses: np.ndarray

    _chart = "competence_map"

    def _parts(self) -> list[str | pd.DataFrame]:
        wins = pd.crosstab(self.table.index.get_level_values(0), self.table["winner"].to_numpy())
        wins = wins.reindex(columns=self.errors.columns, fill_value=0)
        return [self.summary, wins.rename_axis(index=None, columns="wins")]

    def predict(
        self, X: Any, y: Any, groups: Any = None, *, sample: int | None = None
    ) -> pd.DataFrame:
        """Each model's expected "error" on a new problem, with no model trained.

        From "low" to "high" is as far as nine in ten of the held-out families' problems were
        missed by. It does not hold for a problem that is like none of them.
        """
        measures = complexity.measure(X, y, "all", groups, sample=sample)
        new = measures.replace(np.inf, np.nan).to_frame().T
        model = _foreteller(self.measures).fit(self.measures, self.errors.to_numpy())
        error = np.ravel(model.predict(new)).clip(0, 1)
        reach = np.quantile(self._misses, 0.9, axis=0, method="higher")
        columns = {"error": error, "low": error - reach, "high": error + reach}
        return pd.DataFrame(columns, self.errors.columns).clip(0, 1)


def competence(
    problems: Problems,
    models: Any = None,
    *,
    n_splits: int = 5,
    sample: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Competence:
    """Measure many problems, try named classifiers on each, and relate the two.

    Parameters
    ----------
    problems : {(family, name): Dataset}, as from `make_problems` and `flattened_problems`
        Problems that share their patients or their recipe belong in one family.
    models : by default IB3, C4.5, logistic regression and a forest of 100 trees
    sample : measure a larger problem's complexity on only so many patients, drawn at random

    Examples
    --------
    >>> from toolkit.datasets import make_problems
    >>> models = {"C4.5": C45Classifier(), "Logistic": logistic_regression(1)}
    >>> competence(make_problems(2), models).table.loc[("plane", "plane 1"), "winner"]
    'Logistic'
    """
    _check(problems)
    if models is None:
        models = {"IB3": IBkClassifier(3), "C4.5": C45Classifier()}
        models |= {"Logistic": logistic_regression(1), "Forest": ForestClassifier(100)}
    models = named(models)
    settings = models, n_splits, sample, random_state
    jobs = [(name, problem, *settings) for (_, name), problem in problems.items()]
    found, missed, clear = zip(*run("Problems", _try, jobs, n_jobs), strict=True)
    index = pd.MultiIndex.from_tuples(list(problems), names=["family", "problem"])
    measures = pd.DataFrame(found).set_axis(index).replace(np.inf, np.nan)
    errors = pd.DataFrame(missed, index, list(models))
    places, axes, _ = principal_components(measures)
    turn = np.where(axes.max() >= -axes.min(), 1, -1)
    table = pd.DataFrame({"winner": errors.idxmin(axis=1), "error": errors.min(axis=1)})
    table["clear"], table[["x", "y"]] = clear, places * turn
    simulated = sum(is_simulated(each.frame) for each in problems.values())
    summary = (
        f"{len(index)} problems, {simulated} of them simulated, each scored in {n_splits} folds. "
        f"The winner is clear of all other models in {sum(clear)}."
    ) + (f" Complexity is measured on at most {sample:,} patients of each." if sample else "")
    foresight, misses = _foresee(measures, errors, random_state)
    return Competence(
        dict(problems), measures, errors, table, axes * turn, foresight, summary, misses
    )


def _check(problems: Any) -> None:
    if not isinstance(problems, Mapping) or not all(
        isinstance(key, tuple) and len(key) == 2 and isinstance(each, Dataset)
        for key, each in problems.items()
    ):
        raise ValueError(
            'Give the problems as {("family", "name"): dataset}. For a table of your own, the '
            'dataset is Dataset(table, "outcome", "", simulated=False).'
        )
    if len(problems) < 10 or len({family for family, _ in problems}) < 2:
        raise ValueError(
            "It takes 10 problems, of two families or more, to hold some out. Add some, as in "
            "problems | datasets.make_problems()."
        )


def expecting_no_leaks(problem: Dataset) -> Any:
    """In a simulated problem, one column may well tell the classes apart."""
    return already_checked(problem.simulated)


def _try(
    name: str,
    problem: Dataset,
    models: Mapping[str, Any],
    n_splits: int,
    sample: int | None,
    seed: int | None,
) -> tuple[pd.Series, np.ndarray, bool]:
    X, y, groups = problem.X, problem.y, problem.groups
    with expecting_no_leaks(problem):
        try:
            measures = complexity.measure(X, y, "all", groups, sample=sample, random_state=seed)
            cohort = Cohort(next(iter(models.values())), X, y, groups)
            folds, wrong = cohort.folds(n_splits, 1, seed)[0], np.empty((len(models), len(y)))
            for own, model in zip(wrong, models.values(), strict=True):
                for test in folds == np.arange(n_splits)[:, None]:
                    own[test] = cohort.held_out(model, test)[0] != cohort.truth[test]
        except ValueError as error:
            raise ValueError(f"Problem {name!r}: {error}") from error
    errors = wrong.mean(axis=1)
    leads = np.delete(wrong - wrong[errors.argmin()], errors.argmin(), axis=0)
    reach = stats.t.ppf(0.975, cohort.patients.max())
    clear = len(leads) > 0 and all(
        lead.mean()
        > reach
        * metrics.Sample(cohort.patients).variance((lead - lead.mean())[None] / len(y)) ** 0.5
        for lead in leads
    )
    return measures, errors, clear


def _foresee(
    measures: pd.DataFrame, errors: pd.DataFrame, seed: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """`Competence.foresight`, and all measures' misses on held-out families."""
    truth, each, rows = errors.to_numpy(), np.arange(len(errors)), {}
    ways: dict[str, Sequence[Any]] = {
        "problems": list(KFold(10, shuffle=True, random_state=seed).split(truth)),
        "families": list(LeaveOneGroupOut().split(truth, groups=errors.index.codes[0])),
    }
    sources = {
        "no measure": pd.DataFrame(np.zeros(len(truth))),
        "the paper's two": measures[list(MEASURES)],
        "all measures": measures,
    }
    for way, folds in ways.items():
        for source, table in sources.items():
            told = cross_val_predict(_foreteller(table), table, truth, cv=folds)
            told = told.reshape(truth.shape).clip(0, 1)
            misses, regret = abs(told - truth), truth[each, told.argmin(axis=1)] - truth.min(axis=1)
            rows[way, source] = [*misses.mean(axis=0), regret.mean()]
    table = pd.DataFrame(rows, [*errors.columns, "regret"]).T
    return table.rename_axis(["held out", "foretold from"]), misses
