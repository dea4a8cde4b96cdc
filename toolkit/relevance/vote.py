"""The consensus of eight rankings, from section 10.2 of Nettleton's book."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge

from toolkit import association
from toolkit.clustering import SOM, CondorcetClustering
from toolkit.relevance.sensitivity import net_sensitivity
from toolkit.runtime.parallel import run
from toolkit.tables.checks import DataWarning, as_frame, check_columns, check_number
from toolkit.tables.coordinates import Coordinates, filled
from toolkit.tables.encoding import Encoder, kind_of
from toolkit.tables.leaks import already_checked
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, one_a_row
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.wording import is_simulated
from toolkit.trees import C45Classifier


def consensus(
    X: Any, y: Any, *, n_variables: int = 9, random_state: int | None = 0, n_jobs: int | None = None
) -> pd.DataFrame:
    """Each variable's rank by eight methods, with their consensus, the most relevant first.

    A Kohonen map, k-means and Condorcet clustering rank a variable by its association with their
    clusters, and never see the outcome. The others rank by Pearson's r with the outcome (or V, for
    a nominal variable), the standardised coefficients of a logistic and a linear regression, the
    cases that C4.5 tests it on, and a neural net's sensitivity.

    "relevance" is the mean rank, put on 0 (always last) to 1 (always first). "reliability" is the
    share of the methods that put it among their first `n_variables`. Constant variables get 0 for
    both. A numeric outcome of more than ten values is cut at its median.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()
    >>> consensus(data.X, data.y).columns[:4].tolist()
    ['relevance', 'reliability', 'kohonen', 'k-means']
    """
    check_number("n_variables", n_variables, 1, whole=True)
    whole = as_frame(X)
    check_columns(whole, *whole.columns)
    y = one_a_row("y", y, whole)
    if kind_of(y) == "number" and y.nunique() > 10:
        y = (y >= y.quantile(0.5, "higher")) & (y > y.min()) if y.notna().all() else y
    codes = Classes.learn(y, whole).codes
    X, _ = predictors_and_patients(X, codes, needs_patients=False)
    whole = as_frame(X)
    _, values = Encoder.learn(X)
    order = np.argsort(content_codes([*values, codes]))  # k-means and the net heed the rows' order
    space, points = Coordinates.of(whole.iloc[order])
    varied, sources = np.unique(space.sources[space.used], return_inverse=True)
    frame, codes, points = whole.iloc[order, varied], codes[order], filled(points).T

    def telling(labels: np.ndarray) -> np.ndarray:
        return association.with_outcome(frame, pd.Categorical(labels)).fillna(0).to_numpy()

    def sizes(model: Any, target: np.ndarray) -> np.ndarray:
        return np.bincount(
            sources, (np.atleast_2d(model.fit(points, target).coef_) ** 2).sum(axis=0)
        )

    def tested() -> np.ndarray:
        nodes = C45Classifier().fit(frame, codes)
        inner = nodes.tree_.column >= 0
        return np.bincount(nodes.tree_.column[inner], nodes.nodes()["cases"][inner], len(varied))

    seeded = {"random_state": random_state}
    methods = {
        "kohonen": lambda: telling(SOM(n_clusters=min(6, len(frame))).fit_predict(frame)),
        "k-means": lambda: telling(KMeans(2, n_init=4, **seeded).fit_predict(points)),
        "condorcet": lambda: telling(
            CondorcetClustering(random_state=random_state).fit_predict(frame)
        ),
        "pearson": lambda: telling(codes),
        "logistic": lambda: sizes(LogisticRegression(max_iter=1000), codes),
        "linear": lambda: sizes(Ridge(), np.eye(codes.max() + 1)[codes]),
        "c4.5": tested,
        "neural net": lambda: net_sensitivity(frame, codes, False, random_state)[frame.columns],
    }

    def strength(method: Callable[[], Any]) -> np.ndarray:
        with already_checked():
            return np.array(method())

    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of no use to a ranking
        found = run("Rankings", strength, [(method,) for method in methods.values()], n_jobs)
    strengths = pd.DataFrame(np.array(found).T.round(12), frame.columns, list(methods))
    ranks = strengths.rank(ascending=False)
    table = pd.DataFrame(
        {
            "relevance": (len(ranks) - ranks.mean(axis=1)) / (len(ranks) - 1)
            if len(ranks) > 1
            else 1.0,
            "reliability": ((ranks <= n_variables) & (strengths > 0)).mean(axis=1),
        }
    )
    table = pd.concat([table.reindex(whole.columns, fill_value=0.0), ranks], axis=1)
    table.attrs["simulated"] = is_simulated(X)
    return table.sort_values("relevance", ascending=False, kind="stable")


def consensus_importance(X: Any, y: Any, expert: Mapping[Any, float] | None = None) -> pd.Series:
    """Relevance times reliability, summing to 1, as a WOWA model's `importance`.

    Given an `expert`'s importances, it ranks their variables alone, and takes the mean of the two.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> data = make_apnea()
    >>> consensus_importance(data.X, data.y, {"neck": 1, "naps": 1}).index[0]
    'neck'
    """
    frame, theirs = as_frame(X), pd.Series(expert, dtype=float)
    check_columns(frame, *theirs.index)
    table = consensus(frame if expert is None else frame[theirs.index], y)
    importance = table["relevance"] * table["reliability"]
    importance /= importance.sum()
    if expert is not None:
        importance = (importance + theirs / theirs.sum()) / 2
    return importance.sort_values(ascending=False, kind="stable").rename("importance")
