"""The consensus of eight rankings, from section 10.2 of Nettleton's book."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge

from toolkit import association
from toolkit.clustering import SOM, CondorcetClustering
from toolkit.relevance.selection import net_sensitivity
from toolkit.runtime.parallel import run
from toolkit.tables.checks import DataWarning, as_frame, check_columns, check_number
from toolkit.tables.coordinates import Coordinates, filled
from toolkit.tables.encoding import Encoder, kind_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import mark_simulated
from toolkit.trees import C45Classifier


def consensus(
    X: TableLike,
    y: ColumnLike,
    *,
    n_variables: int = 9,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Rank the variables by eight methods, and combine the rankings.

    A Kohonen map, k-means and Condorcet clustering rank a variable by its association with their
    clusters, and never see the outcome. The others rank by Pearson's r with the outcome (or
    Cramér's V, for a nominal variable), the standardised coefficients of a logistic and a linear
    regression, the cases that C4.5 tests it on, and a neural net's sensitivity.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome. A number with more than ten values is cut at its median.
    n_variables : int, default=9
        How many of a method's first variables count towards the reliability.
    random_state : int or None, default=0
        The seed.
    n_jobs : int, optional
        The number of jobs to run at once, through joblib.

    Returns
    -------
    DataFrame
        A row for each variable, the most relevant first, with its rank by each method. "relevance"
        is the mean rank, from 0 (always last) to 1 (always first). "reliability" is the proportion
        of the methods that put it among their first. A constant variable gets 0 for both.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()  # simulated
    >>> consensus(data.X, data.y).columns[:4].tolist()
    ['relevance', 'reliability', 'kohonen', 'k-means']
    """
    check_number("n_variables", n_variables, 1, whole=True)
    check_columns(as_frame(X), *as_frame(X).columns)
    y = one_a_row("y", y, as_frame(X))
    if kind_of(y) == "number" and y.nunique() > 10 and y.notna().all():
        y = (y >= y.quantile(0.5, "higher")) & (y > y.min())
    classes = Classes.learn(y, as_frame(X)).codes
    X, roles = predictors_and_patients(X, classes, needs_patients=False)
    roles.warn_of_ids()
    table = as_frame(X)

    strengths = _strengths(table, classes, random_state, n_jobs)
    ranks = strengths.rank(ascending=False)
    votes = pd.DataFrame({"relevance": 1.0}, ranks.index)
    if len(ranks) > 1:
        votes["relevance"] = (len(ranks) - ranks.mean(axis=1)) / (len(ranks) - 1)
    votes["reliability"] = ((ranks <= n_variables) & (strengths > 0)).mean(axis=1)
    result = pd.concat([votes.reindex(table.columns, fill_value=0.0), ranks], axis=1)
    return mark_simulated(result, X).sort_values("relevance", ascending=False, kind="stable")


def _strengths(
    table: pd.DataFrame, classes: np.ndarray, random_state: int | None, n_jobs: int | None
) -> pd.DataFrame:
    """Give each variable that varies its strength by each of the eight methods."""
    # k-means and the net depend on the order of the rows, so it must not be the file's.
    order = np.argsort(content_codes([*Encoder.learn(table)[1], classes]))
    space, points = Coordinates.of(table.iloc[order])
    varying, variable_of_coordinate = np.unique(space.sources[space.used], return_inverse=True)
    frame = table.iloc[order, varying]
    classes = classes[order]
    points = filled(points).T

    def association_with(labels: np.ndarray) -> np.ndarray:
        return association.with_outcome(frame, pd.Categorical(labels)).fillna(0).to_numpy()

    def squared_coefficients(model: Any, target: np.ndarray) -> np.ndarray:
        coefficients = np.atleast_2d(model.fit(points, target).coef_)
        return np.bincount(variable_of_coordinate, (coefficients**2).sum(axis=0))

    def cases_tested() -> np.ndarray:
        tree = C45Classifier().fit(frame, classes)
        is_test = tree.tree_.column >= 0
        return np.bincount(tree.tree_.column[is_test], tree.nodes()["cases"][is_test], len(varying))

    kohonen = SOM(n_clusters=min(6, len(frame)))
    k_means = KMeans(2, n_init=4, random_state=random_state)
    condorcet = CondorcetClustering(random_state=random_state)
    methods = {
        "kohonen": lambda: association_with(kohonen.fit_predict(frame)),
        "k-means": lambda: association_with(k_means.fit_predict(points)),
        "condorcet": lambda: association_with(condorcet.fit_predict(frame)),
        "pearson": lambda: association_with(classes),
        "logistic": lambda: squared_coefficients(LogisticRegression(max_iter=1000), classes),
        "linear": lambda: squared_coefficients(Ridge(), np.eye(classes.max() + 1)[classes]),
        "c4.5": cases_tested,
        "neural net": lambda: net_sensitivity(frame, classes, False, random_state)[frame.columns],
    }

    def strength(method: Callable[[], Any]) -> np.ndarray:
        with already_checked():
            return np.array(method())

    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of no use to a ranking
        found = run("Rankings", strength, [(method,) for method in methods.values()], n_jobs)
    return pd.DataFrame(np.array(found).T.round(12), frame.columns, list(methods))


def consensus_importance(
    X: TableLike, y: ColumnLike, expert: Mapping[Hashable, float] | None = None
) -> pd.Series:
    """Turn the `consensus` into importances for a WOWA model: relevance times reliability.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    expert : dict, optional
        An expert's importances. Only those variables are then ranked, and the result is the mean of
        the expert's importances and the consensus's.

    Returns
    -------
    Series
        Importances that sum to 1, the largest first.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()  # simulated
    >>> consensus_importance(data.X, data.y, {"neck": 1, "naps": 1}).index[0]
    'neck'
    """
    frame = as_frame(X)
    given = pd.Series(expert, dtype=float)
    check_columns(frame, *given.index)
    table = consensus(frame if expert is None else frame[given.index], y)
    importance = table["relevance"] * table["reliability"]
    importance /= importance.sum()
    if expert is not None:
        importance = (importance + given / given.sum()) / 2
    return importance.sort_values(ascending=False, kind="stable").rename("importance")
